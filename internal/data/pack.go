package data

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A Packed is a column in about the room that its text would take in a file. Any cell can be read without the others.
// The form is for temporary files, and is trusted.
//
// It starts with the numbers of cells, of bytes of text and of bytes in the longest text, and two widths.
// Each cell is then its kind and its two numbers in those widths. The text comes last.
type Packed struct {
	records, text  []byte
	count, longest int
	// stride is the size of a record, and nAt where its n starts.
	stride, nAt    int
	auxMask, nMask uint64
}

const (
	packedHeader = 4 + 8 + 4 + 2
	// packedSlack follows the records, so that a number of any width can be moved as eight bytes.
	packedSlack = 8
)

var le = binary.LittleEndian

// AppendPacked appends the column, for [Packed.Open] to read.
func (c *Column) AppendPacked(b []byte) []byte {
	// A column that was taken from a longer one still has all the text of that.
	if len(c.bytes) > 0 && len(c.bytes) > 2*textSize(c.cells) {
		own := &Column{cells: slices.Clone(c.cells)}
		own.copyText(own.cells, c.bytes)
		c = own
	}
	var anyN uint64
	var longest uint32
	for _, x := range c.cells {
		anyN, longest = anyN|uint64(x.n), max(longest, x.aux)
	}
	auxWidth, nWidth := (bits.Len32(longest)+7)/8, (bits.Len64(anyN)+7)/8
	b = le.AppendUint32(b, uint32(len(c.cells)))
	b = le.AppendUint64(b, uint64(len(c.bytes)))
	b = le.AppendUint32(b, min(longest, uint32(len(c.bytes)))) // aux may also be nanoseconds
	b = append(b, byte(auxWidth), byte(nWidth))

	at, nAt, stride := len(b), 1+auxWidth, 1+auxWidth+nWidth
	size := len(c.cells)*stride + packedSlack
	b = slices.Grow(b, size+len(c.bytes))[:at+size]
	for _, x := range c.cells {
		le.PutUint64(b[at:at+8], uint64(x.kind)|uint64(x.aux)<<8)
		le.PutUint64(b[at+nAt:at+nAt+8], uint64(x.n))
		at += stride
	}
	return append(b, c.bytes...)
}

// Open makes p the column at the start of b, whose memory it shares, and returns the bytes after it.
func (p *Packed) Open(b []byte) (rest []byte) {
	count, textSize, auxWidth, nWidth := int(le.Uint32(b)), int(le.Uint64(b[4:])), int(b[16]), int(b[17])
	*p = Packed{
		count: count, longest: int(le.Uint32(b[12:])),
		stride: 1 + auxWidth + nWidth, nAt: 1 + auxWidth,
		auxMask: 1<<(8*auxWidth) - 1, nMask: 1<<(8*nWidth) - 1,
	}
	size := count*p.stride + packedSlack
	b = b[packedHeader:]
	p.records, p.text = b[:size], b[size:size+textSize]
	return b[size+textSize:]
}

// Len returns the number of cells.
func (p *Packed) Len() int { return p.count }

// Widest returns the most that one of the cells can add to a batch's [Batch.Size].
func (p *Packed) Widest() int { return cellBytes + p.longest }

func (p *Packed) cell(i int) cell {
	at := i * p.stride
	head := le.Uint64(p.records[at : at+8])
	at += p.nAt
	return cell{n: int64(le.Uint64(p.records[at:at+8]) & p.nMask), aux: uint32(head >> 8 & p.auxMask), kind: Kind(head)}
}

// At returns cell i.
func (p *Packed) At(i int) Value { return p.cell(i).value(p.text) }

// AppendUnpacked adds a copy of the given cells of a packed column, in that order.
func (c *Column) AppendUnpacked(source *Packed, picks []int32) {
	cells := c.extend(len(picks))
	for i, pick := range picks {
		cells[i] = source.cell(int(pick))
	}
	c.copyText(cells, source.text)
}
