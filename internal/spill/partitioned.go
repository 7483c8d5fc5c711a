package spill

import (
	"context"
	"slices"
)

// Parts is the number of parts in a Partitioned.
const Parts = 256

// partBuffer is how much of a part gathers before it is put away.
const partBuffer = 16 << 10

// Partitioned sorts records into parts, each of which can then be worked on in
// memory by itself. A part keeps its records whole and in order.
type Partitioned struct {
	file   *File
	open   [Parts][]byte
	blocks [Parts][]Block
}

// NewPartitioned returns an empty Partitioned that stores its blocks in f.
func NewPartitioned(f *File) *Partitioned { return &Partitioned{file: f} }

// Add appends a record to a part.
func (p *Partitioned) Add(part uint8, record []byte) error {
	room, err := p.Extend(part, len(record))
	copy(room, record)
	return err
}

// Extend appends a record of that size to a part, and returns it to be filled in.
// For a small one that is quicker than to build it elsewhere and add it.
func (p *Partitioned) Extend(part uint8, size int) ([]byte, error) {
	open := p.open[part]
	if len(open)+size > partBuffer {
		block, err := p.file.Put(open)
		if err != nil {
			return nil, err
		}
		p.blocks[part], open = append(p.blocks[part], block), open[:0]
	}
	p.open[part] = slices.Grow(open, size)[:len(open)+size]
	return p.open[part][len(open):], nil
}

// Empty reports whether a part has no records.
func (p *Partitioned) Empty(part uint8) bool { return len(p.open[part]) == 0 && p.blocks[part] == nil }

// Read appends all the records of a part to dst.
func (p *Partitioned) Read(dst []byte, part uint8) ([]byte, error) {
	var buf []byte
	for _, block := range p.blocks[part] {
		b, err := p.file.Get(block, &buf)
		if err != nil {
			return nil, err
		}
		dst = append(dst, b...)
	}
	return append(dst, p.open[part]...), nil
}

// Join calls visit with each part of left and the same part of right. They last until it returns.
func Join(ctx context.Context, left, right *Partitioned, visit func(left, right []byte) error) error {
	var l, r []byte
	for part := range Parts {
		err := context.Cause(ctx)
		if err == nil {
			l, err = left.Read(l[:0], uint8(part))
		}
		if err == nil {
			r, err = right.Read(r[:0], uint8(part))
		}
		if err == nil {
			err = visit(l, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
