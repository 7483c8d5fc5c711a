package data

import (
	"slices"
	"strconv"
	"unsafe"
)

// A cell is a Value without pointers, so the collector never scans a column.
type cell struct {
	n    int64  // as in Value, or the offset of the bytes
	aux  uint32 // nanoseconds, or the length of the bytes
	kind Kind
}

const cellBytes = int(unsafe.Sizeof(cell{}))

// value returns a cell of a column that has that text.
func (x cell) value(text []byte) Value {
	if x.kind.inBytes() {
		return Borrow(x.kind, text[x.n:x.n+int64(x.aux)])
	}
	return Value{kind: x.kind, n: x.n, nanos: x.aux}
}

// A Column is a sequence of cells. It only grows, so a Value taken from it
// stays valid. The zero Column is empty and ready to use.
type Column struct {
	cells []cell
	bytes []byte
}

// Len returns the number of cells.
func (c *Column) Len() int { return len(c.cells) }

// At returns cell i.
func (c *Column) At(i int) Value { return c.cells[i].value(c.bytes) }

// RawAt returns the bytes of cell i, which must be a Text. They, and any capacity beyond them, must only be read.
func (c *Column) RawAt(i int) []byte {
	x := c.cells[i]
	return c.bytes[x.n : x.n+int64(x.aux)]
}

// Append adds a copy of v.
func (c *Column) Append(v Value) {
	if v.kind.inBytes() {
		c.cells = append(c.cells, cell{n: int64(len(c.bytes)), aux: uint32(len(v.s)), kind: v.kind})
		c.bytes = append(c.bytes, v.s...)
		return
	}
	c.cells = append(c.cells, cell{n: v.n, aux: v.nanos, kind: v.kind})
}

// AppendText adds a copy of text, which must be valid UTF-8. Unlike Append, it is small enough to be inlined.
func (c *Column) AppendText(text []byte) {
	c.cells = append(c.cells, cell{n: int64(len(c.bytes)), aux: uint32(len(text)), kind: Text})
	c.bytes = append(c.bytes, text...)
}

// Only reports whether every cell is of that kind, or null.
func (c *Column) Only(k Kind) bool {
	return !slices.ContainsFunc(c.cells, func(x cell) bool { return x.kind != k && x.kind != Null })
}

// All reports whether every cell is of that kind.
func (c *Column) All(k Kind) bool {
	return !slices.ContainsFunc(c.cells, func(x cell) bool { return x.kind != k })
}

// Bytes returns memory, not to be changed, that has the text of every cell and perhaps more.
// A search of it is much quicker than a look at each cell.
func (c *Column) Bytes() []byte { return c.bytes }

// Map returns what f makes of each cell, unless it fails for one. Text that f leaves as it is, or cuts short, is not copied.
func (c *Column) Map(f func(Value) (Value, error)) (Column, error) {
	cells, text := make([]cell, len(c.cells)), []byte(nil)
	for i := range cells {
		from := c.At(i)
		v, err := f(from)
		if err != nil {
			return Column{}, err
		}
		if !v.kind.inBytes() {
			cells[i] = cell{n: v.n, aux: v.nanos, kind: v.kind}
			continue
		}
		if text == nil {
			text = slices.Clip(c.bytes)
		}
		offset := c.cells[i].n
		if v.s == "" || unsafe.StringData(v.s) != unsafe.StringData(from.s) {
			offset, text = int64(len(text)), append(text, v.s...)
		}
		cells[i] = cell{n: offset, aux: uint32(len(v.s)), kind: v.kind}
	}
	return Column{cells: cells, bytes: text}, nil
}

// Has reports whether any cell is of that kind.
func (c *Column) Has(k Kind) bool {
	return slices.ContainsFunc(c.cells, func(x cell) bool { return x.kind == k })
}

// Grow makes room for more cells, and for the bytes of their text.
func (c *Column) Grow(cells, bytes int) {
	c.cells = slices.Grow(c.cells, cells)
	c.bytes = slices.Grow(c.bytes, bytes)
}

// Take returns the given cells, in that order, without copying their text.
func (c *Column) Take(rows []int) Column {
	cells := make([]cell, len(rows))
	for i, r := range rows {
		cells[i] = c.cells[r]
	}
	return Column{cells: cells, bytes: slices.Clip(c.bytes)}
}

// Spread returns a column of that length with c's cells at the given rows, and
// null in the others. It does not copy their text.
func (c *Column) Spread(rows []int, length int) Column {
	cells := make([]cell, length)
	for i, r := range rows {
		cells[r] = c.cells[i]
	}
	return Column{cells: cells, bytes: slices.Clip(c.bytes)}
}

// An Origin is where a row came from: a line of a file or, with no File, the
// row's number in a table or query. Both count from 1.
type Origin struct {
	File string
	Line int64
}

// OriginBytes is what a row adds to a batch's [Batch.Size], apart from its cells.
const OriginBytes = int(unsafe.Sizeof(Origin{}))

func (o Origin) String() string {
	switch {
	case o.Line == 0:
		return o.File
	case o.File == "":
		return "row " + strconv.FormatInt(o.Line, 10)
	}
	return o.File + ":" + strconv.FormatInt(o.Line, 10)
}

// A Reject is a row that was set aside, and why.
type Reject struct {
	Origin Origin
	Key    string
	Column string
	Value  string
	// Cause holds nothing particular to the row, so that rejects can be grouped by it.
	Cause  string
	Detail string
}

// Reason returns the cause with its detail.
func (r Reject) Reason() string {
	if r.Detail == "" {
		return r.Cause
	}
	return r.Cause + ": " + r.Detail
}

// A Batch is a set of rows, stored by column. Once handed on it is not changed.
type Batch struct {
	Cols    []Column
	Origins []Origin // one for each row
	// Rejects are rows that a source met among these but could not split into columns.
	Rejects []Reject
}

// The size at which a source hands on a batch: large enough to make the
// hand-over free, and small enough to stay in the processor's cache.
const (
	batchRows  = 2048
	batchBytes = 1 << 20
)

// NewBatch returns an empty batch of that many columns.
func NewBatch(columns int) *Batch { return &Batch{Cols: make([]Column, columns)} }

// Next returns an empty batch with room for as many rows as b holds.
func (b *Batch) Next() *Batch { return b.Sized(b.Len()) }

// Sized returns an empty batch with room for that many rows like b's.
func (b *Batch) Sized(rows int) *Batch {
	next := &Batch{Cols: make([]Column, len(b.Cols)), Origins: make([]Origin, 0, rows)}
	for i := range b.Cols {
		bytes := len(b.Cols[i].bytes) * rows / max(b.Len(), 1)
		next.Cols[i].Grow(rows, bytes+bytes/16)
	}
	return next
}

// Len returns the number of rows.
func (b *Batch) Len() int { return len(b.Origins) }

// Size returns about how many bytes of memory the rows take.
func (b *Batch) Size() int {
	size := b.Len() * (OriginBytes + len(b.Cols)*cellBytes)
	for i := range b.Cols {
		size += len(b.Cols[i].bytes)
	}
	return size
}

// Widest returns the most that one of the rows can add to another batch's Size.
func (b *Batch) Widest() int {
	size := OriginBytes + len(b.Cols)*cellBytes
	for i := range b.Cols {
		var longest uint32
		for _, x := range b.Cols[i].cells {
			longest = max(longest, x.aux)
		}
		size += min(int(longest), len(b.Cols[i].bytes)) // aux may also be nanoseconds
	}
	return size
}

// Full reports whether a source should hand the batch on and start another.
func (b *Batch) Full() bool { return b.FullAt(b.Size()) }

// FullAt is Full for a source that already knows about how many bytes it has added.
func (b *Batch) FullAt(bytes int) bool {
	return b.Len()+len(b.Rejects) >= batchRows || bytes >= batchBytes
}

// Room returns how many more rows would make the batch full, however short they were.
func (b *Batch) Room() int { return batchRows - b.Len() - len(b.Rejects) }

// Append adds a copy of one row, which has a value for each column.
func (b *Batch) Append(from Origin, row []Value) {
	b.Origins = append(b.Origins, from)
	for i, v := range row {
		b.Cols[i].Append(v)
	}
}

// Row returns the values of row i, reusing buf.
func (b *Batch) Row(i int, buf []Value) []Value {
	buf = buf[:0]
	for c := range b.Cols {
		buf = append(buf, b.Cols[c].At(i))
	}
	return buf
}

// Take returns the given rows, in that order.
func (b *Batch) Take(rows []int) *Batch {
	out := &Batch{Cols: make([]Column, len(b.Cols)), Origins: make([]Origin, len(rows))}
	for i, r := range rows {
		out.Origins[i] = b.Origins[r]
	}
	for c := range b.Cols {
		out.Cols[c] = b.Cols[c].Take(rows)
	}
	return out
}

// Project returns the given columns, in that order.
func (b *Batch) Project(columns []int) *Batch {
	out := &Batch{Cols: make([]Column, len(columns)), Origins: b.Origins}
	for i, c := range columns {
		out.Cols[i] = b.Cols[c]
	}
	return out
}

// Reserve makes room for that many rows in all, if the rest are like those so far.
func (b *Batch) Reserve(rows int) {
	more := rows - b.Len()
	if more <= 0 || b.Len() == 0 {
		return
	}
	for i := range b.Cols {
		bytes := len(b.Cols[i].bytes) * more / b.Len()
		b.Cols[i].Grow(more, bytes+bytes/8)
	}
	b.Origins = slices.Grow(b.Origins, more)
}
