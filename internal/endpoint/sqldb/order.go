package sqldb

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// sortedRows is the size from which a write is worth sorting. A smaller one keeps the order of the source.
const sortedRows = 10_000

// anyOrder reports whether the table ends with the same rows, whichever are written first. It does
// not if it numbers them, runs code for them, or refuses one for another's sake.
func (t *target) anyOrder() bool {
	inKey := func(name string) bool {
		return slices.ContainsFunc(t.load.Key, func(c int) bool { return t.columns[c].Name == name })
	}
	numbers := func(c dialect.Column) bool { return c.Identity && !inKey(c.Name) }
	rivals := func(x dialect.Index) bool {
		return x.Unique && (len(t.load.Key) == 0 || !covers(x, pick(t.columns, t.load.Key)))
	}
	return !t.ordered() && !slices.ContainsFunc(t.table.Columns, numbers) && !slices.ContainsFunc(t.table.Indexes, rivals)
}

func covers(x dialect.Index, columns []dialect.Column) bool {
	return !slices.ContainsFunc(columns, func(c dialect.Column) bool { return !slices.Contains(x.Columns, c.Name) })
}

// sortColumn returns the column of the load that its writes are best sorted by, or -1.
func (t *target) sortColumn() int {
	if !t.unique || !t.anyOrder() {
		return -1
	}
	unique := slices.IndexFunc(t.table.Indexes, func(x dialect.Index) bool { return x.Unique })
	return dialect.Fields(t.columns).Index(t.table.Indexes[unique].Columns[0])
}

// inKeyOrder makes a merge with its rows sorted. Keys that come in the order of their
// index find its pages in the cache, which halves what the index costs a large write.
func (t *target) inKeyOrder(w endpoint.Write, write func(endpoint.Write) (endpoint.Result, error)) (endpoint.Result, error) {
	column := t.sortColumn()
	if w.Op != endpoint.Merge || w.Rows.Len() < sortedRows || column < 0 {
		return write(w)
	}
	order := byValue(&w.Rows.Cols[column])
	if slices.IsSorted(order) {
		return write(w)
	}
	w.Rows = w.Rows.Gather(order)
	r, err := write(w)
	r.Superseded, r.Filtered = pick(order, r.Superseded), pick(order, r.Filtered)
	slices.Sort(r.Superseded)
	for i, f := range r.Failed {
		r.Failed[i].Row = order[f.Row]
	}
	return r, err
}

// byValue returns the numbers of the cells, about as a database would sort them. Equal cells keep their order.
func byValue(cells *data.Column) []int {
	type entry struct {
		head uint64
		row  int
	}
	shared := sharedStart(cells)
	entries := make([]entry, cells.Len())
	for i := range entries {
		entries[i] = entry{head(cells.At(i), shared), i}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return cmp.Or(strings.Compare(cells.At(a.row).Raw(), cells.At(b.row).Raw()), a.row-b.row)
	})
	order := make([]int, len(entries))
	for i, e := range entries {
		order[i] = e.row
	}
	return order
}

// sharedStart returns the number of bytes that every cell starts with.
func sharedStart(cells *data.Column) int {
	start := cells.At(0).Raw()
	for i := range cells.Len() {
		for text := cells.At(i).Raw(); !strings.HasPrefix(text, start); {
			start = start[:len(start)-1]
		}
	}
	return len(start)
}

// head returns a number that rises with the value, of which it leaves out that many bytes.
func head(v data.Value, skip int) uint64 {
	const sign = 1 << 63
	switch kind := v.Kind(); {
	case kind == data.Int:
		return uint64(v.Int()) ^ sign
	case kind.IsTime():
		seconds, _ := v.Unix()
		return uint64(seconds) ^ sign
	case kind == data.Decimal:
		return uint64(len(v.Raw())) // whole numbers of one length then sort as text
	}
	var b [8]byte
	copy(b[:], v.Raw()[skip:])
	return binary.BigEndian.Uint64(b[:])
}
