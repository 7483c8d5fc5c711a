package lookup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// MaxSourceBytes is the most memory that the rows of a [SourceFinder] may take.
const MaxSourceBytes = 256 << 20

// A SourceFinder searches a source that cannot be searched, such as a CSV file.
// It reads the source into memory on first use. Text keys match exactly.
type SourceFinder struct {
	source endpoint.Source
	limit  int

	mu      sync.Mutex
	rows    *data.Batch      // nil until read
	indexes map[string]index // by the names of their columns
}

// An index is the rows that have a key, in the order of the keys' hashes.
type index []indexed

type indexed struct {
	key data.Key
	row int
}

// OverSource returns a Finder for the source, which the caller still closes.
func OverSource(s endpoint.Source) *SourceFinder {
	return &SourceFinder{source: s, limit: MaxSourceBytes, indexes: map[string]index{}}
}

// Empty implements [endpoint.Finder].
func (l *SourceFinder) Empty(ctx context.Context) (bool, error) {
	rows, err := l.load(ctx)
	return err == nil && rows.Len() == 0, err
}

// Find implements [endpoint.Finder].
func (l *SourceFinder) Find(ctx context.Context, by []string, keys *data.Batch, want []string) (endpoint.Matches, error) {
	rows, err := l.load(ctx)
	if err != nil {
		return endpoint.Matches{}, err
	}
	wanted, err := l.columns(want)
	if err != nil {
		return endpoint.Matches{}, err
	}
	idx, err := l.index(by)
	if err != nil {
		return endpoint.Matches{}, err
	}
	if len(by) == 0 {
		idx = idx[:min(len(idx), 2)] // enough to tell one row from several
	}

	var m endpoint.Matches
	var found []int
	var h hasher
	var row []data.Value
	for k := range keys.Len() {
		row = keys.Row(k, row)
		key := h.key(row)
		for i, _ := slices.BinarySearchFunc(idx, indexed{key: key}, byKey); i < len(idx) && idx[i].key == key; i++ {
			found, m.Keys = append(found, idx[i].row), append(m.Keys, k)
		}
	}
	m.Rows = rows.Project(wanted).Take(found)
	return m, nil
}

func (l *SourceFinder) columns(names []string) ([]int, error) {
	schema, columns := l.source.Schema(), make([]int, len(names))
	for i, name := range names {
		columns[i] = schema.Index(name)
		if columns[i] < 0 {
			return nil, fault.NoSuch(fault.Pos{}, l.source.Place().String(), "column", name, schema.Names())
		}
	}
	return columns, nil
}

func (l *SourceFinder) load(ctx context.Context) (*data.Batch, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.rows != nil {
		return l.rows, nil
	}
	var scan endpoint.Scan
	for c := range l.source.Schema() {
		scan.Columns = append(scan.Columns, c)
	}
	rows := data.NewBatch(len(scan.Columns))
	var row []data.Value
	for b, err := range l.source.Read(ctx, scan) {
		if err != nil {
			return nil, err
		}
		if len(b.Rejects) > 0 {
			return nil, unreadable(b.Rejects[0].Origin, b.Rejects[0].Reason())
		}
		for i, from := range b.Origins {
			row = b.Row(i, row)
			rows.Append(from, row)
		}
		if rows.Size() > l.limit {
			return nil, &fault.Error{
				Msg: fmt.Sprintf("%s needs more than %d MiB of memory as a lookup table", l.source.Place(), l.limit>>20),
				Fix: "copy it into a database, such as a SQLite file, and look the rows up there",
			}
		}
	}
	l.rows = rows
	return rows, nil
}

// unreadable stops the run, since the row's key would otherwise pass for a miss.
func unreadable(at data.Origin, why string) error {
	return &fault.Error{Msg: "a row of the lookup table cannot be read", Detail: at.String() + ": " + why, Fix: "mend or remove that row"}
}

// index returns the index of the loaded rows by those columns.
func (l *SourceFinder) index(by []string) (index, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	name := strings.Join(by, "\x00")
	if idx, ok := l.indexes[name]; ok {
		return idx, nil
	}
	columns, err := l.columns(by)
	if err != nil {
		return nil, err
	}
	keys, idx := l.rows.Project(columns), make(index, 0, l.rows.Len())
	var h hasher
	var row []data.Value
	for i := range keys.Len() {
		row = keys.Row(i, row)
		for _, v := range row {
			if v.Kind() == data.Bad {
				return nil, unreadable(keys.Origins[i], v.Reason())
			}
		}
		if !slices.ContainsFunc(row, data.Value.Absent) {
			idx = append(idx, indexed{h.key(row), i})
		}
	}
	slices.SortFunc(idx, byKey)
	l.indexes[name] = idx
	return idx, nil
}

func byKey(a, b indexed) int {
	return cmp.Or(cmp.Compare(a.key.Hi, b.key.Hi), cmp.Compare(a.key.Lo, b.key.Lo))
}

// A hasher hashes keys by their spelling, because a column of JSON or of a
// spreadsheet may hold 7 where the key is '7'.
type hasher struct{ buf []byte }

func (h *hasher) key(row []data.Value) data.Key {
	h.buf = h.buf[:0]
	for _, v := range row {
		if v.Kind() == data.Decimal {
			v = data.DecimalValue(data.TrimZeros(v.Raw()))
		}
		h.buf = append(v.AppendText(h.buf), 0xff) // no UTF-8 holds 0xff
	}
	return data.HashKey(h.buf, 0)
}
