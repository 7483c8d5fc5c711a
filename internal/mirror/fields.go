package mirror

import (
	"bytes"
	"slices"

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

// contains reports whether a hash starts with the low bytes of sum. It is likely to be the nth.
func (f Fields) contains(sum uint64, size, n int) bool {
	var b [8]byte
	prefix := le.AppendUint64(b[:0], sum)[:size]
	if at := n * fieldSize; at < len(f) && bytes.HasPrefix(f[at:], prefix) {
		return true
	}
	for at := 0; at < len(f); at += fieldSize {
		if bytes.HasPrefix(f[at:], prefix) {
			return true
		}
	}
	return false
}

// Without returns a copy of the set that lacks those columns.
func (f Fields) Without(columns []string) (rest Fields) {
	for hash := range slices.Chunk(f, fieldSize) {
		tagged := func(name string) bool { return hash.contains(seedOf(name), tagSize, 0) }
		if !slices.ContainsFunc(columns, tagged) {
			rest = append(rest, hash...)
		}
	}
	return rest
}

func seedOf(column string) uint64 { return xxh3.HashString(column) }

// A FieldHasher hashes the fields of rows with one schema.
type FieldHasher struct{ seeds []uint64 }

// NewFieldHasher returns a FieldHasher for rows with those columns.
func NewFieldHasher(columns data.Schema) *FieldHasher {
	h := &FieldHasher{}
	for _, c := range columns {
		h.seeds = append(h.seeds, seedOf(c.Name))
	}
	return h
}

// sum returns the tag in the low bytes, and the hash above it.
func (h *FieldHasher) sum(column int, v data.Value) uint64 {
	if v.Kind() == data.UUID {
		v = data.UUIDValue(v.UUID()) // a reference that is read back does not name its table
	}
	seed := h.seeds[column]
	return v.Hash(seed)<<(8*tagSize) | uint64(uint16(seed))
}

// Append adds a column's value to the set.
func (h *FieldHasher) Append(f Fields, column int, v data.Value) Fields {
	return le.AppendUint64(f, h.sum(column, v))[:len(f)+fieldSize]
}

// Has reports whether the set has that value for the column.
func (h *FieldHasher) Has(f Fields, column int, v data.Value) bool {
	return f.contains(h.sum(column, v), fieldSize, column)
}

// Covers reports whether the set has any value for the column.
func (h *FieldHasher) Covers(f Fields, column int) bool {
	return f.contains(h.seeds[column], tagSize, column)
}
