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
	count := (len(cuts) + step - 1) / step
	c.cells = slices.Grow(c.cells, count)[:len(c.cells)+count]
	cells, bytes := c.cells[len(c.cells)-count:], c.bytes
	for i := range cells {
		cut, offset := cuts[i*step], len(bytes)
		if cut.Kind == Null {
			offset = 0
		}
		cells[i] = cell{n: int64(offset), aux: cut.Len, kind: cut.Kind}
		bytes = appendShort(bytes, text[cut.At:cut.At+cut.Len])
	}
	c.bytes = bytes
}

// short is the most bytes that are copied without a call.
const short = 32

// appendShort is append for text that is mostly short. Where both have the
// capacity it copies a fixed number of bytes, which takes no call and no branch on the length.
func appendShort(b, text []byte) []byte {
	if len(text) > short || cap(text) < short || cap(b)-len(b) < short {
		return append(b, text...)
	}
	moved := [short]byte(text[:short])
	*(*[short]byte)(b[len(b) : len(b)+short]) = moved
	return b[:len(b)+len(text)]
}
