package data

import "slices"

// A Cut is where a cell's text stands in a longer text. The zero Cut is null.
type Cut struct {
	At, Len uint32
	Kind    Kind
}

// AppendCuts adds a copy of the first of the cuts of text, and of each that is a multiple
// of step after it. So it takes one column from rows of that many cuts.
// Each must be null, or else a Text or Decimal.
func (c *Column) AppendCuts(text []byte, cuts []Cut, step int) {
	cells, bytes := c.extend((len(cuts)+step-1)/step), c.bytes
	for i := range cells {
		cut, offset := cuts[i*step], len(bytes)
		if cut.Kind == Null {
			offset = 0
		}
		cells[i] = cell{n: int64(offset), aux: cut.Len, kind: cut.Kind}
		if from, size := int(cut.At), int(cut.Len); isShort(bytes, text, from, size) {
			bytes = appendShort(bytes, text, from, size)
		} else {
			bytes = appendLong(bytes, text[from:from+size])
		}
	}
	c.bytes = bytes
}

// AppendPicks adds a copy of the given cells of another column, in that order.
func (c *Column) AppendPicks(source *Column, picks []int32) {
	cells := c.extend(len(picks))
	for i, pick := range picks {
		cells[i] = source.cells[pick]
	}
	c.copyText(cells, source.bytes)
}

// AppendRows adds a copy of another batch's rows, from one index up to another.
func (b *Batch) AppendRows(source *Batch, from, to int) {
	b.Origins = append(b.Origins, source.Origins[from:to]...)
	for i := range b.Cols {
		c := &b.Cols[i]
		cells := c.extend(to - from)
		copy(cells, source.Cols[i].cells[from:to])
		c.copyText(cells, source.Cols[i].bytes)
	}
}

// copyText gives the column its own copy of the text of its last cells, which still point into another's.
func (c *Column) copyText(cells []cell, text []byte) {
	if len(text) == 0 {
		return
	}
	bytes := c.bytes
	if len(bytes) == 0 {
		bytes = slices.Grow(bytes, textSize(cells)+short)
	}
	for i := range cells {
		x := &cells[i]
		if !x.kind.inBytes() {
			continue
		}
		from, size := int(x.n), int(x.aux)
		x.n = int64(len(bytes))
		if isShort(bytes, text, from, size) {
			bytes = appendShort(bytes, text, from, size)
		} else {
			bytes = appendLong(bytes, text[from:from+size])
		}
	}
	c.bytes = bytes
}

func textSize(cells []cell) (size int) {
	for _, x := range cells {
		if x.kind.inBytes() {
			size += int(x.aux)
		}
	}
	return size
}

// extend adds that many cells, and returns them to be filled in.
func (c *Column) extend(count int) []cell {
	c.cells = slices.Grow(c.cells, count)[:len(c.cells)+count]
	return c.cells[len(c.cells)-count:]
}

// Most text is no longer than short. Copying just that many bytes, whatever its
// length, takes no call and no branch, and so is three times as quick as append.
const short = 32

// isShort reports whether [appendShort] can take that part of the text.
func isShort(b, text []byte, from, size int) bool {
	return size <= short && from+short <= cap(text) && len(b)+short <= cap(b)
}

// appendShort appends part of a text, and overwrites some of the capacity beyond it.
func appendShort(b, text []byte, from, size int) []byte {
	const half = short / 2
	to, source := b[len(b):len(b)+short], text[from:from+short]
	*(*[half]byte)(to) = [half]byte(source)
	*(*[half]byte)(to[half:]) = [half]byte(source[half:])
	return b[:len(b)+size]
}

// appendLong is append, out of line so that a loop which seldom needs it can keep its variables in registers.
//
//go:noinline
func appendLong(b, text []byte) []byte { return append(b, text...) }
