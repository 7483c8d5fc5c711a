package lookup

import (
	"context"
	"iter"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
)

// Fingerprint reads the tables of those groups, and returns a number, never 0,
// that changes whenever one of their answers may have.
func (f *Fetcher) Fingerprint(ctx context.Context, groups []int) (uint64, error) {
	var sum uint64
	var buf []byte
	for n, i := range groups {
		g := f.groups[i]
		columns := slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.Keys.Names(), g.Fields))))
		for b, err := range g.table.Reader.Rows(ctx, columns) {
			if err != nil {
				return 0, err
			}
			for row := range b.Len() {
				buf = buf[:0]
				for c := range b.Cols {
					buf = data.AppendValue(buf, b.Cols[c].At(row))
				}
				sum += xxh3.HashSeed(buf, uint64(n))
			}
		}
	}
	return sum | 1, nil
}

// Rows implements [endpoint.Reader].
func (l *SourceFinder) Rows(ctx context.Context, names []string) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		rows, err := l.load(ctx)
		var columns []int
		if err == nil {
			columns, err = l.columns(names)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		yield(rows.Project(columns), nil)
	}
}
