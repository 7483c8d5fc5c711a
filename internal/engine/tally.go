package engine

import (
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/loads"
)

// A tally is what one file of the source gave.
type tally struct {
	file string
	// content is that of an append's rows. For any other load it only counts them.
	content loads.Content
	// passed counts the rows that came through the mapper, of which first and last are numbers in the row file.
	passed, first, last int
	// ends is set if the last of them is the file's last row with a key.
	ends bool
	// order has the last of the keys, in order, of a transfer with deletes. keys counts them all.
	order []shortKey
	keys  int
}

type tallies []*tally

// tallies reports whether the run needs to know what each file gave.
func (sc *scanner) tallies() bool {
	return sc.appending() || sc.Once != nil || sc.Plan.Job.Deletes && sc.Plan.Job.From.File != ""
}

// of returns a file's tally, which it adds if need be.
func (all *tallies) of(file string) *tally {
	for _, t := range slices.Backward(*all) {
		if t.file == file {
			return t
		}
	}
	*all = append(*all, &tally{file: file})
	return (*all)[len(*all)-1]
}

func (all *tallies) countRows(b *data.Batch) {
	for _, origin := range b.Origins {
		all.of(origin.File).content.Rows++
	}
	for _, reject := range b.Rejects {
		all.of(reject.Origin.File).content.Rows++
	}
}

// countKey counts a row that has a key and is not filtered. number is the one that it gets unless it is rejected.
func (t *tally) countKey(o *mapper.Outcome, number int, ordered bool) {
	t.ends = o.Reject == nil
	if t.ends {
		if t.passed == 0 {
			t.first = number
		}
		t.passed, t.last = t.passed+1, number
	}
	if ordered {
		t.order, t.keys = append(t.order, shorten(o.Key)), t.keys+1
	}
}

// add takes in a chunk's tallies. Its rows are numbered from offset.
func (all *tallies) add(more tallies, offset int) {
	for _, m := range more {
		t := all.of(m.file)
		t.content = t.content.Plus(m.content)
		if m.passed > 0 {
			if t.passed == 0 {
				t.first = offset + m.first
			}
			t.passed, t.last = t.passed+m.passed, offset+m.last
		}
		if m.keys > 0 {
			t.order, t.keys, t.ends = append(t.order, m.order...), t.keys+m.keys, m.ends
		}
		if keep := tailSize(t.keys); len(t.order) > 2*keep {
			t.order = slices.Clone(t.order[len(t.order)-keep:])
		}
	}
}

// contentOf hashes each row of an append's batch, and counts it in the chunk.
func (sc *scanner) contentOf(b *data.Batch, c *chunk) []data.Key {
	keys, columns := make([]data.Key, b.Len()), sc.Plan.Source.Schema().Project(sc.Plan.Columns)
	buf := make([]byte, 0, 1<<10)
	var t *tally
	var file File
	for i, origin := range b.Origins {
		if t == nil || t.file != origin.File {
			t, file = c.files.of(origin.File), sc.onceFile(origin.File)
		}
		if file.Name != "" && file.Label == "" {
			buf = appendFilled(append(buf[:0], file.Name...), b, i, columns)
		} else {
			buf = append(data.AppendRow(buf[:0], b.Cols[:len(columns)], i), file.Label...)
		}
		keys[i] = data.HashKey(buf, 0)
		t.content.Add(keys[i])
	}
	for _, reject := range b.Rejects {
		c.files.of(reject.Origin.File).content.Add(data.HashKey([]byte(reject.Value), 1))
	}
	return keys
}

// appendFilled spells a row of a file that is taken once. The spelling does not depend on the
// columns and types of the rows that are read along with it, which differ from run to run.
func appendFilled(buf []byte, b *data.Batch, row int, columns data.Schema) []byte {
	for c := range columns {
		if v := b.Cols[c].At(row); !v.Absent() {
			buf = append(append(append(buf, 0xff), columns[c].Name...), 0xff) // no UTF-8 holds 0xff
			buf = v.AppendText(buf)
		}
	}
	return buf
}
