package write

import (
	"iter"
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
	// decimals are the columns in which zeros at the end do not count.
	decimals []int
	buf      []byte
}

// NewHasher returns one for the rows of a plan.
func NewHasher(p *plan.Transfer) Hasher {
	h := Hasher{seed: xxh3.HashString(strings.Join(p.Load.Schema.Names(), "\x00"))}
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

// Sum hashes a row.
func (h *Hasher) Sum(row []data.Value) uint64 {
	h.buf = h.buf[:0]
	for c, v := range row {
		if h.counts(c) {
			h.buf = data.AppendValue(h.buf, h.counted(c, v))
		}
	}
	return h.sum()
}

// SumEach yields the number and the Sum of each of a batch's rows.
func (h *Hasher) SumEach(rows *data.Batch) iter.Seq2[int, uint64] {
	h.buf = slices.Grow(h.buf[:0], 1<<10) // AppendRow is quickest with room to spare
	var columns []data.Column
	for c, cells := range rows.Cols {
		if !h.counts(c) {
			continue
		}
		if slices.Contains(h.decimals, c) || cells.Has(data.UUID) {
			cells, _ = cells.Map(func(v data.Value) (data.Value, error) { return h.counted(c, v), nil })
		}
		columns = append(columns, cells)
	}
	return func(yield func(int, uint64) bool) {
		for i := range rows.Len() {
			h.buf = data.AppendRow(h.buf[:0], columns, i)
			if !yield(i, h.sum()) {
				return
			}
		}
	}
}

func (h *Hasher) counts(column int) bool { return h.stable == nil || slices.Contains(h.stable, column) }

// counted returns as much of a value as counts, which its label does not.
func (h *Hasher) counted(column int, v data.Value) data.Value {
	if v.Kind() == data.Decimal && slices.Contains(h.decimals, column) {
		return data.DecimalValue(data.TrimZeros(v.Raw()))
	}
	return v.Unlabelled()
}

func (h *Hasher) sum() uint64 { return xxh3.HashSeed(h.buf, h.seed) | 1 } // 0 stands for no hash
