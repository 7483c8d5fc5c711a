package data

import "slices"

// A Joiner spells the rows of one batch as fixed text with cells in between.
// It settles how to spell each column once, so that a row is only copied together.
type Joiner struct {
	parts []joined
	// fixed is the text since the last of the parts.
	fixed []byte
}

// joined is a column's text, and what stands before it in each row.
type joined struct {
	before []byte
	text   Column
	// own is kept from batch to batch, for its memory.
	own Column
}

// Reset forgets what the rows consist of.
func (j *Joiner) Reset() { j.parts, j.fixed = j.parts[:0], j.fixed[:0] }

// Fixed adds text that is the same in every row.
func (j *Joiner) Fixed(text string) { j.fixed = append(j.fixed, text...) }

// Raw adds a column's text as it is. Each cell must be absent, or else a Text or Decimal.
func (j *Joiner) Raw(cells *Column) { j.next().text = *cells }

// Spelled adds what spell appends for each of a column's cells.
func (j *Joiner) Spelled(cells *Column, spell func([]byte, Value) []byte) {
	p := j.next()
	spelled, text := slices.Grow(p.own.cells[:0], cells.Len())[:cells.Len()], p.own.bytes[:0]
	for i := range spelled {
		start := len(text)
		text = spell(text, cells.At(i))
		spelled[i] = cell{n: int64(start), aux: uint32(len(text) - start), kind: Text}
	}
	p.own = Column{cells: spelled, bytes: text}
	p.text = p.own
}

func (j *Joiner) next() *joined {
	j.parts = slices.Grow(j.parts, 1)[:len(j.parts)+1]
	p := &j.parts[len(j.parts)-1]
	p.before = append(slices.Grow(p.before[:0], short), j.fixed...)
	j.fixed = j.fixed[:0]
	return p
}

// AppendRow appends row i. It may overwrite b's spare capacity.
func (j *Joiner) AppendRow(b []byte, i int) []byte {
	parts := j.parts
	for n := range parts {
		p := &parts[n]
		from, size := int(p.text.cells[i].n), int(p.text.cells[i].aux)
		if len(p.before) <= short && len(b)+2*short <= cap(b) && isShort(b, p.text.bytes, from, size) {
			b = appendShort(b, p.before, 0, len(p.before))
			b = appendShort(b, p.text.bytes, from, size)
		} else {
			b = p.appendLong(b, i)
		}
	}
	if len(j.fixed) > 0 {
		b = append(b, j.fixed...)
	}
	return b
}

// appendLong is out of line for the same reason as the function of that name.
//
//go:noinline
func (p *joined) appendLong(b []byte, i int) []byte {
	return append(append(b, p.before...), p.text.At(i).s...)
}
