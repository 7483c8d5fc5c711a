package engine

import (
	"iter"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine/ancestry"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/spill"
)

// A rowFile keeps the mapped rows between the scan and the writes.
type rowFile struct {
	file   *spill.File
	logged bool
	width  int
	blocks []rowBlock
	count  int
	// waiting has the rows with references that wait for the second pass.
	waiting  mirror.RowSet
	ancestry *ancestry.Graph
}

type rowBlock struct {
	spill.Block
	files []string
	first int // the number of its first row
	count int
}

func (t *task) newRowFile(f *spill.File) *rowFile {
	return &rowFile{file: f, logged: t.recordsKeys(), width: len(t.load.Schema), ancestry: ancestry.New(f)}
}

// add keeps a chunk's rows, and counts them in the change planner if there is one.
func (s *rowFile) add(c *chunk, planner *mirror.ChangePlanner) error {
	for i := 0; planner != nil && i < len(c.facts); i++ {
		if err := planner.AddRow(&c.facts[i]); err != nil {
			return err
		}
	}
	for _, n := range c.waiting {
		s.waiting.Add(s.count + n)
	}
	for _, e := range c.parentEdges {
		e.Number += s.count
		if err := s.ancestry.Add(e); err != nil {
			return err
		}
	}
	for _, key := range c.present {
		if err := planner.AddPresent(key.Key, key.filtered); err != nil {
			return err
		}
	}
	block, err := s.file.Put(c.encodedRows.bytes)
	spare.Put(new(c.encodedRows.bytes))
	s.blocks, s.count = append(s.blocks, rowBlock{block, c.encodedRows.files, s.count, len(c.facts)}), s.count+len(c.facts)
	return err
}

// rows yields the rows that want picks by their number. The rest are not decoded.
func (s *rowFile) rows(want func(number int) bool) iter.Seq2[*write.Row, error] {
	return s.rowsFrom(0, want)
}

// rowsFrom is rows, for those from that number on.
func (s *rowFile) rowsFrom(first int, want func(number int) bool) iter.Seq2[*write.Row, error] {
	return func(yield func(*write.Row, error) bool) {
		r, row := s.newReader(), write.Row{Values: make([]data.Value, s.width)}
		for b := range s.blocks {
			block := &s.blocks[b]
			for i := max(first-block.first, 0); i < block.count; i++ {
				if !want(block.first + i) {
					continue
				}
				if err := r.open(block); err != nil {
					yield(nil, err)
					return
				}
				r.describe(&row, i)
				for c := range r.columns {
					row.Values[c] = r.columns[c].At(i)
				}
				if !yield(&row, nil) {
					return
				}
			}
		}
	}
}

// packed is rows for those who take them a column at a time. complete may add to each row's state.
func (s *rowFile) packed(want func(number int) bool, complete func(*write.Row) error) iter.Seq2[*write.PackedRows, error] {
	return func(yield func(*write.PackedRows, error) bool) {
		r := s.newReader()
		rows := write.PackedRows{Columns: r.columns, Describe: func(row *write.Row, pick int32) error {
			r.describe(row, int(pick))
			return complete(row)
		}}
		for b := range s.blocks {
			block := &s.blocks[b]
			rows.Picks = rows.Picks[:0]
			for i := range block.count {
				if want(block.first + i) {
					rows.Picks = append(rows.Picks, int32(i))
				}
			}
			if len(rows.Picks) == 0 {
				continue
			}
			if err := r.open(block); err != nil {
				yield(nil, err)
				return
			}
			if !yield(&rows, nil) {
				return
			}
		}
	}
}
