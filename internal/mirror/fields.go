package mirror

import (
	"bytes"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
)

// Fields is a set of short hashes, one for each field of a row. A field that is
// not in the set has changed, is new to the mapping, or may not have been written.
type Fields []byte

// A field's hash starts with a tag of its name, so the set needs no list of columns beside it.
const (
	tagSize   = 2
	fieldSize = 7
)

// find returns the hashes' place that starts with the prefix, or -1. It is likely to be the nth.
func (f Fields) find(prefix []byte, n int) int {
	if at := n * fieldSize; at < len(f) && bytes.HasPrefix(f[at:], prefix) {
		return at
	}
	for at := 0; at < len(f); at += fieldSize {
		if bytes.HasPrefix(f[at:], prefix) {
			return at
		}
	}
	return -1
}

// A FieldHasher hashes the fields of rows with one schema. It is not safe for concurrent use.
type FieldHasher struct {
	seeds []uint64
	buf   []byte
	hash  [8]byte
}

// NewFieldHasher returns a FieldHasher for rows with those columns.
func NewFieldHasher(columns data.Schema) *FieldHasher {
	h := &FieldHasher{}
	for _, c := range columns {
		h.seeds = append(h.seeds, xxh3.HashString(c.Name))
	}
	return h
}

func (h *FieldHasher) sum(column int, v data.Value) []byte {
	if v.Kind() == data.UUID {
		v = data.UUIDValue(v.UUID()) // a reference that is read back does not name its table
	}
	h.buf = data.AppendValue(h.buf[:0], v)
	seed := h.seeds[column]
	le.PutUint64(h.hash[:], xxh3.HashSeed(h.buf, seed)<<(8*tagSize)|uint64(uint16(seed)))
	return h.hash[:fieldSize]
}

// Append adds a column's value to the set.
func (h *FieldHasher) Append(f Fields, column int, v data.Value) Fields {
	return append(f, h.sum(column, v)...)
}

// Has reports whether the set has that value for the column.
func (h *FieldHasher) Has(f Fields, column int, v data.Value) bool {
	return f.find(h.sum(column, v), column) >= 0
}

// Covers reports whether the set has any value for the column.
func (h *FieldHasher) Covers(f Fields, column int) bool {
	return f.find(h.sum(column, data.Value{})[:tagSize], column) >= 0
}
