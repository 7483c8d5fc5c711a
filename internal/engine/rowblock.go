package engine

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/mirror"
)

var le = binary.LittleEndian

// encodedRows is a chunk's mapped rows as the row file keeps them. A label for each row comes first, with its
// line and file and, if writes are logged, its key and hash. What the rows carry follows, and then their columns, all packed.
type encodedRows struct {
	bytes []byte
	files []string
}

const (
	originBytes = 8 + 4
	keyBytes    = 16 + 8
)

// carried has the rows' watermarks, and their references that wait. A column ends with its last cell that is not null.
type carried struct{ marks, waiting data.Column }

func (c *carried) set(row int, mark, waiting data.Value) {
	setCell(&c.marks, row, mark)
	setCell(&c.waiting, row, waiting)
}

func setCell(cells *data.Column, row int, v data.Value) {
	if v.Kind() == data.Null {
		return
	}
	for cells.Len() < row {
		cells.Append(data.Value{})
	}
	cells.Append(v)
}

// spare holds the buffers of rows that have been put away, which are the bulk of a scan's garbage.
var spare = sync.Pool{New: func() any { return new([]byte) }}

// encodeRows gives each of the rows' facts its hash, and returns the rows for the row file.
func (t *task) encodeRows(rows *data.Batch, facts []mirror.Row, with *carried) (e encodedRows) {
	// An appended row that has landed is never sent again, whatever the mapping
	// now makes of it. So it needs no hash of its values.
	if t.appending() {
		for i := range facts {
			facts[i].Hash = 1
		}
	} else {
		h := t.newHasher()
		for i, hash := range h.SumEach(rows) {
			facts[i].Hash = hash
		}
	}

	b, logged := slices.Grow((*spare.Get().(*[]byte))[:0], rows.Size()*3/4), t.recordsKeys()
	for i, origin := range rows.Origins {
		if n := len(e.files); n == 0 || e.files[n-1] != origin.File {
			e.files = append(e.files, origin.File)
		}
		b = le.AppendUint32(le.AppendUint64(b, uint64(origin.Line)), uint32(len(e.files)-1))
		if f := &facts[i]; logged {
			b = le.AppendUint64(le.AppendUint64(le.AppendUint64(b, f.Key.Hi), f.Key.Lo), f.Hash)
		}
	}
	b = with.waiting.AppendPacked(with.marks.AppendPacked(b))
	for c := range rows.Cols {
		b = rows.Cols[c].AppendPacked(b)
	}
	e.bytes = b
	return e
}

// A blockReader reads the blocks of a row file, one at a time.
type blockReader struct {
	*rowFile
	block          *rowBlock
	buf, labels    []byte
	labelBytes     int
	marks, waiting data.Packed
	columns        []data.Packed
}

func (s *rowFile) newReader() *blockReader {
	r := &blockReader{rowFile: s, labelBytes: originBytes, columns: make([]data.Packed, s.width)}
	if s.logged {
		r.labelBytes += keyBytes
	}
	return r
}

// open makes that block the current one.
func (r *blockReader) open(block *rowBlock) error {
	if r.block == block {
		return nil
	}
	b, err := r.file.Get(block.Block, &r.buf)
	if err != nil {
		return err
	}
	size := block.count * r.labelBytes
	r.block, r.labels = block, b[:size]
	b = r.waiting.Open(r.marks.Open(b[size:]))
	for c := range r.columns {
		b = r.columns[c].Open(b)
	}
	return nil
}

// describe gives row all but the values of the current block's row i.
func (r *blockReader) describe(row *write.Row, i int) {
	label := r.labels[i*r.labelBytes:]
	row.Origin = data.Origin{File: r.block.files[le.Uint32(label[8:])], Line: int64(le.Uint64(label))}
	row.RowState = write.RowState{Number: r.block.first + i}
	if r.logged {
		key := label[originBytes:][:keyBytes]
		row.Key, row.Hash = data.Key{Hi: le.Uint64(key), Lo: le.Uint64(key[8:])}, le.Uint64(key[16:])
	}
	if i < r.marks.Len() || i < r.waiting.Len() {
		row.Carry(cellOrNull(&r.marks, i), cellOrNull(&r.waiting, i))
	}
}

func cellOrNull(cells *data.Packed, i int) data.Value {
	if i >= cells.Len() {
		return data.Value{}
	}
	return cells.At(i)
}
