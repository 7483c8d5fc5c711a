package write

import (
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/plan"
)

// A Hasher makes the hash that the mirror keeps of a mapped row.
type Hasher struct {
	seed uint64
	// stable are the columns that count, if some are volatile and do not.
	stable []int
	// labelled is set if the key may hold labels, which do not count either.
	labelled bool
	// decimals are the columns in which zeros at the end do not count.
	decimals []int
	buf      []byte
}

// NewHasher returns one for the rows of a plan.
func NewHasher(p *plan.Transfer) Hasher {
	h := Hasher{seed: xxh3.HashString(strings.Join(p.Load.Schema.Names(), "\x00"))}
	for i, f := range p.Fields {
		h.labelled = h.labelled || f.Link != nil || f.Reference != nil && slices.Contains(p.Load.Key, i)
	}
	if slices.ContainsFunc(p.Fields, func(f plan.Field) bool { return f.Info.Volatile }) {
		h.stable = []int{}
		for i, f := range p.Fields {
			if !f.Info.Volatile {
				h.stable = append(h.stable, i)
			}
		}
	}
	return h
}

// ByValue returns a Hasher for which 1.50 and 1.5 are one number, as they are to a database. Its hashes are not for storing.
func (h Hasher) ByValue(schema data.Schema) Hasher {
	for i, f := range schema {
		if f.Kind == data.Decimal {
			h.decimals = append(h.decimals, i)
		}
	}
	return h
}

// Sum hashes a row. encoded, if not nil, is the row as AppendValue spells it.
func (h *Hasher) Sum(row []data.Value, encoded []byte) uint64 {
	padded := slices.ContainsFunc(h.decimals, func(c int) bool { return strings.HasSuffix(row[c].Raw(), "0") })
	if encoded == nil || h.stable != nil || h.labelled || padded {
		h.buf = h.buf[:0]
		for i, v := range row {
			if padded && v.Kind() == data.Decimal && slices.Contains(h.decimals, i) {
				v = data.DecimalValue(data.TrimZeros(v.Raw()))
			}
			if h.stable == nil || slices.Contains(h.stable, i) {
				h.buf = data.AppendValue(h.buf, v.Unlabelled())
			}
		}
		encoded = h.buf
	}
	return xxh3.HashSeed(encoded, h.seed) | 1 // 0 stands for no hash
}
