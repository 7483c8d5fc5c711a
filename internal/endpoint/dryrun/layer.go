package dryrun

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// A layer is what one load would have done to the rows below it.
type layer struct {
	below view
	table data.Schema
	// columns are those of its rows, and identity the ones that they are addressed by.
	columns  data.Schema
	identity []string
	// forgetful layers only count their rows.
	forgetful bool

	mu      sync.Mutex
	created int
	rows    []write
	indexes map[string]*index // by the names of their columns
}

// A write is one row's cells, encoded. An unset one is left as it is below.
type write struct {
	op    endpoint.Op
	cells []byte
}

// An index finds a layer's rows by some columns. It catches up when it is used.
type index struct {
	keyer *data.Keyer
	rows  map[data.Key][]int
	upTo  int
}

func (l *layer) add(op endpoint.Op, row []data.Value) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if op == endpoint.Create {
		l.created++
	}
	if !l.forgetful {
		var cells []byte
		for _, v := range row {
			cells = data.AppendValue(cells, v)
		}
		l.rows = append(l.rows, write{op, cells})
	}
}

// patch lays a write over a row that has those columns.
func (l *layer) patch(row []data.Value, columns []string, w write) {
	cells := make([]data.Value, len(l.columns))
	_, _ = data.DecodeRow(cells, w.cells) // add encoded it
	for i, name := range columns {
		if c := l.columns.Index(name); c >= 0 && cells[c].Kind() != data.Unset {
			row[i] = cells[c]
			if row[i].Kind() == data.UUID {
				row[i] = data.UUIDValue(row[i].UUID()) // as it would be read back
			}
		}
	}
}

// find returns the writes that give those values to those columns.
func (l *layer) find(by []string, key []data.Value) (found []write) {
	l.mu.Lock()
	defer l.mu.Unlock()
	name := strings.Join(by, "\x00")
	x := l.indexes[name]
	if x == nil {
		x = &index{keyer: l.keyer(by), rows: map[data.Key][]int{}}
		l.indexes[name] = x
	}
	for row := make([]data.Value, len(by)); x.upTo < len(l.rows); x.upTo++ {
		clear(row)
		l.patch(row, by, l.rows[x.upTo])
		if !slices.ContainsFunc(row, data.Value.Absent) {
			k := keyOf(x.keyer, row)
			x.rows[k] = append(x.rows[k], x.upTo)
		}
	}
	for _, i := range x.rows[keyOf(x.keyer, key)] {
		found = append(found, l.rows[i])
	}
	return found
}

func (l *layer) keyer(by []string) *data.Keyer {
	var fields data.Schema
	var all []int
	for i, name := range by {
		fields, all = append(fields, l.table[l.table.Index(name)]), append(all, i)
	}
	return data.NewKeyer(fields, all)
}

// keyOf gives all rows one key where there are no columns to go by.
func keyOf(k *data.Keyer, row []data.Value) data.Key {
	if len(row) == 0 {
		return data.Key{}
	}
	return k.Key(row)
}

// overlay applies the layer to a row from below, whose columns end with the
// identity. It reports whether the row is still there.
func (l *layer) overlay(row []data.Value, columns []string) bool {
	if l.identity == nil {
		return true
	}
	for _, w := range l.find(l.identity, row[len(row)-len(l.identity):]) {
		if w.op == endpoint.Delete {
			return false
		}
		l.patch(row, columns, w)
	}
	return true
}

func (l *layer) Empty(ctx context.Context) (bool, error) {
	l.mu.Lock()
	created := l.created
	l.mu.Unlock()
	if created > 0 {
		return false, nil
	}
	return l.below.Empty(ctx)
}

func (l *layer) Find(ctx context.Context, by []string, keys *data.Batch, want []string) (endpoint.Matches, error) {
	found := endpoint.Matches{Rows: data.NewBatch(len(want))}
	columns, keyer := slices.Concat(by, want, l.identity), l.keyer(by)
	var key, row []data.Value
	has := func(row []data.Value, k int) bool {
		key = keys.Row(k, key)
		return keyOf(keyer, row[:len(by)]) == keyOf(keyer, key)
	}
	offer := func(k int) {
		found.Rows.Append(data.Origin{}, row[len(by):][:len(want)])
		found.Keys = append(found.Keys, k)
	}

	// The rows that match below, unless this layer has changed that.
	below, err := l.below.Find(ctx, by, keys, columns)
	if err != nil {
		return found, err
	}
	for i, k := range below.Keys {
		row = below.Rows.Row(i, row)
		if before := keyOf(keyer, row[:len(by)]); l.overlay(row, columns) && keyOf(keyer, row[:len(by)]) == before {
			offer(k)
		}
	}

	// The rows that match only because of this layer.
	moved, movedTo := data.NewBatch(len(l.identity)), []int(nil)
	for k := range keys.Len() {
		for _, w := range l.find(by, keys.Row(k, nil)) {
			row = make([]data.Value, len(columns))
			l.patch(row, columns, w)
			if w.op == endpoint.Create {
				offer(k)
			} else if w.op == endpoint.Update && !slices.Equal(by, l.identity) {
				moved.Append(data.Origin{}, row[len(by)+len(want):])
				movedTo = append(movedTo, k)
			}
		}
	}
	if movedTo == nil {
		return found, nil
	}
	below, err = l.below.Find(ctx, l.identity, moved, columns)
	for i, m := range below.Keys {
		row = below.Rows.Row(i, row)
		if !has(row, movedTo[m]) && l.overlay(row, columns) {
			offer(movedTo[m])
		}
	}
	return found, err
}

func (l *layer) Rows(ctx context.Context, want []string) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		columns := slices.Concat(want, l.identity)
		out, row := data.NewBatch(len(want)), make([]data.Value, len(columns))
		emit := func() bool {
			out.Append(data.Origin{}, row[:len(want)])
			if !out.Full() {
				return true
			}
			full := out
			out = out.Next()
			return yield(full, nil)
		}
		for b, err := range l.below.Rows(ctx, columns) {
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range b.Len() {
				row = b.Row(i, row)
				if l.overlay(row, columns) && !emit() {
					return
				}
			}
		}
		for _, w := range l.rows { // its load has ended
			clear(row)
			l.patch(row, columns, w)
			if w.op == endpoint.Create && !emit() {
				return
			}
		}
		yield(out, nil)
	}
}
