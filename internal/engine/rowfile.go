package engine

import (
	"encoding/binary"
	"iter"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/spill"
)

var le = binary.LittleEndian

// encodedRows is mapped rows, encoded. Each is its length, then its key and hash if
// writes are logged, then as values its file, line, watermark, waiting references and columns.
type encodedRows struct {
	bytes []byte
	files []string
}

// spare holds the buffers of rows that have been put away, which are the bulk of a scan's garbage.
var spare = sync.Pool{New: func() any { return new([]byte) }}

// leading is the number of values before a stored row's columns.
const leading = 4

type rowWriter struct {
	write.Hasher
	to     *encodedRows
	logged bool
	// An appended row that has landed is never sent again, whatever the mapping
	// now makes of it. So it needs no hash of its values.
	appending bool
}

func (t *task) newRowWriter(to *encodedRows, like *data.Batch) *rowWriter {
	to.bytes = slices.Grow((*spare.Get().(*[]byte))[:0], like.Size()*3/4)
	return &rowWriter{t.newHasher(), to, t.recordsKeys(), t.appending()}
}

// add encodes a row, and returns its hash.
func (w *rowWriter) add(origin data.Origin, key data.Key, mark, waiting data.Value, row []data.Value) uint64 {
	if n := len(w.to.files); n == 0 || w.to.files[n-1] != origin.File {
		w.to.files = append(w.to.files, origin.File)
	}
	start := len(w.to.bytes)
	b := le.AppendUint32(w.to.bytes, 0)
	if w.logged {
		b = le.AppendUint64(le.AppendUint64(le.AppendUint64(b, key.Hi), key.Lo), 0)
	}
	values := len(b)
	b = data.AppendValue(b, data.IntValue(int64(len(w.to.files)-1)))
	b = data.AppendValue(data.AppendValue(b, data.IntValue(origin.Line)), mark)
	b = data.AppendValue(b, waiting)
	columns := len(b)
	for _, v := range row {
		b = data.AppendValue(b, v)
	}
	hash := uint64(1)
	if !w.appending {
		hash = w.Sum(row, b[columns:])
	}
	if w.logged {
		le.PutUint64(b[values-8:], hash)
	}
	le.PutUint32(b[start:], uint32(len(b)-start-4))
	w.to.bytes = b
	return hash
}

// A rowFile keeps the mapped rows between the scan and the writes.
type rowFile struct {
	file   *spill.File
	logged bool
	width  int
	blocks []rowBlock
	count  int
	// waiting has the rows with references that wait for the second pass.
	waiting     map[int]bool
	parentEdges []parentEdge
}

type rowBlock struct {
	spill.Block
	files []string
	first int // the number of its first row
}

func (t *task) newRowFile(f *spill.File) *rowFile {
	return &rowFile{file: f, logged: t.recordsKeys(), width: len(t.load.Schema), waiting: map[int]bool{}}
}

// add keeps a chunk's rows, and counts them in the change planner if there is one.
func (s *rowFile) add(c *chunk, planner *mirror.ChangePlanner) error {
	for i := 0; planner != nil && i < len(c.facts); i++ {
		if err := planner.AddRow(&c.facts[i]); err != nil {
			return err
		}
	}
	for _, n := range c.waiting {
		s.waiting[s.count+n] = true
	}
	for _, d := range c.parentEdges {
		d.number += s.count
		s.parentEdges = append(s.parentEdges, d)
	}
	for _, key := range c.present {
		if err := planner.AddPresent(key.Key, key.filtered); err != nil {
			return err
		}
	}
	block, err := s.file.Put(c.encodedRows.bytes)
	spare.Put(new(c.encodedRows.bytes))
	s.blocks, s.count = append(s.blocks, rowBlock{block, c.encodedRows.files, s.count}), s.count+len(c.facts)
	return err
}

// rows yields the rows that want picks by their number. The rest are not decoded.
func (s *rowFile) rows(want func(number int) bool) iter.Seq2[*write.Row, error] {
	return s.rowsFrom(0, want)
}

// rowsFrom is rows, for those from that number on.
func (s *rowFile) rowsFrom(first int, want func(number int) bool) iter.Seq2[*write.Row, error] {
	return func(yield func(*write.Row, error) bool) {
		var buf []byte
		values := make([]data.Value, leading+s.width)
		row := write.Row{Values: values[leading:]}
		for i, block := range s.blocks {
			if i+1 < len(s.blocks) && s.blocks[i+1].first <= first {
				continue
			}
			number := block.first - 1
			b, err := s.file.Get(block.Block, &buf)
			for err == nil && len(b) > 0 {
				end := 4 + le.Uint32(b)
				encoded := b[4:end]
				b = b[end:]
				number++
				if number < first || !want(number) {
					continue
				}
				row.RowState = (write.RowState{Number: number})
				if s.logged {
					row.Key, row.Hash = data.Key{Hi: le.Uint64(encoded), Lo: le.Uint64(encoded[8:])}, le.Uint64(encoded[16:])
					encoded = encoded[24:]
				}
				if _, err = data.DecodeRow(values, encoded); err != nil {
					break
				}
				row.Origin = data.Origin{File: block.files[values[0].Int()], Line: values[1].Int()}
				row.Carry(values[2], values[3])
				if !yield(&row, nil) {
					return
				}
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
	}
}
