package link

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fence"
)

// NeedsPairs reports whether a table's rows can be linked only by keeping pairs: whether it assigns their ids itself.
func NeedsPairs(table endpoint.Description) bool {
	i := table.Schema.Index(table.Identity)
	return i >= 0 && DerivedColumn(table) == "" && (table.Assigns || !table.Schema[i].Needed)
}

// A Table is a destination that assigns its ids, with one more column for each system, which holds that system's ids.
// A load whose key is such a column finds its rows through the pairs, and adds a pair for each row that it creates.
type Table struct {
	endpoint.Destination
	// pairs has those of each system, by its column.
	pairs map[string]*Pairs
	// outside is set if they are kept outside the destination, and so cannot share a transaction with its rows.
	outside *StateLedger
	// inDoubt is the user's decision on rows that may not be their pairs' any more.
	inDoubt endpoint.InDoubt
}

// NewTable keeps its pairs in the destination's own ledger or, where there is none, in the state.
// dir gives the folder for its working copy of them.
func NewTable(real endpoint.Destination, systems []System, inState *StateLedger, inDoubt endpoint.InDoubt, dir func() string) *Table {
	t, ledger := &Table{Destination: real, inDoubt: inDoubt, pairs: map[string]*Pairs{}}, real.Features().Ledger
	if ledger == nil {
		ledger, t.outside = inState, inState
	}
	for _, s := range systems {
		pairs := newPairs(ledger, s, dir)
		pairs.vet = t.vet
		t.pairs[s.Column()] = pairs
	}
	return t
}

// Close frees the disk space.
func (t *Table) Close() {
	for _, pairs := range t.pairs {
		pairs.close()
	}
}

// err is [Pairs.err] for every system.
func (t *Table) err() (err error) {
	for _, pairs := range t.pairs {
		err = cmp.Or(err, pairs.err())
	}
	return err
}

// Pairs returns those of a system.
func (t *Table) Pairs(s System) *Pairs { return t.pairs[s.Column()] }

// Over returns the table over a later description of its destination.
func (t *Table) Over(real endpoint.Destination) *Table {
	return &Table{real, t.pairs, t.outside, t.inDoubt}
}

// Describe implements [endpoint.Destination].
func (t *Table) Describe() endpoint.Description {
	d := t.Destination.Describe()
	d.Schema, d.Unique = slices.Clone(d.Schema), slices.Clone(d.Unique)
	for _, name := range slices.Sorted(maps.Keys(t.pairs)) {
		d.Schema, d.Unique = append(d.Schema, data.Field{Name: name, Type: data.Type{Kind: data.Text}}), append(d.Unique, []string{name})
	}
	return d
}

// Features implements [endpoint.Destination].
func (t *Table) Features() endpoint.Features {
	can := t.Destination.Features()
	can.Finder, can.Reader = t, t
	can.Lister = nil                        // the table lacks the load's key
	can.RowChecker, can.Screener = nil, nil // the destination still refuses what they would have
	if can.Normalizer != nil {
		can.Normalizer = normalizer{t, can.Normalizer}
	}
	if can.Cascader != nil {
		can.Cascader = cascader{t, can.Cascader}
	}
	if fenced := can.Fenced; fenced != nil {
		can.Fenced = func(o fence.Owner) endpoint.Destination { return t.Over(fenced(o)) }
	}
	return can
}

func (t *Table) identity() data.Field {
	d := t.Destination.Describe()
	return d.Schema[d.Schema.Index(d.Identity)]
}

// stored returns the columns with the table's id in the place of each system's.
func (t *Table) stored(ctx context.Context, columns []string) ([]string, error) {
	columns = slices.Clone(columns)
	for i, name := range columns {
		if pairs := t.pairs[name]; pairs != nil {
			if err := pairs.load(ctx); err != nil {
				return nil, err
			}
			columns[i] = t.identity().Name
		}
	}
	return columns, nil
}

// shown returns rows that were read as their stored columns, with the systems' ids back in their places.
func (t *Table) shown(rows *data.Batch, columns []string) *data.Batch {
	out := *rows
	out.Cols = slices.Clone(rows.Cols)
	for c, name := range columns {
		pairs := t.pairs[name]
		if pairs == nil {
			continue
		}
		out.Cols[c] = data.Column{}
		for i := range rows.Len() {
			out.Cols[c].Append(pairs.sourceOf(rows.Cols[c].At(i)))
		}
	}
	return &out
}

// search turns a search by a system's ids into one by the table's. It returns, for each of the new keys, the index of the old.
func (t *Table) search(ctx context.Context, by []string, keys *data.Batch) (_ []string, _ *data.Batch, asked []int, err error) {
	if len(by) != 1 || t.pairs[by[0]] == nil {
		return by, keys, data.Span(0, keys.Len()), nil
	}
	stored, err := t.stored(ctx, by)
	ids := data.NewBatch(1)
	for i := 0; err == nil && i < keys.Len(); i++ {
		if id, _ := t.pairs[by[0]].idOf(keys.Cols[0].At(i).Raw()); !id.Absent() {
			ids.Append(data.Origin{}, []data.Value{id})
			asked = append(asked, i)
		}
	}
	return stored, ids, asked, cmp.Or(err, t.err())
}

func renumber(keys, asked []int) {
	for i, k := range keys {
		keys[i] = asked[k]
	}
}

// Empty implements [endpoint.Finder].
func (t *Table) Empty(ctx context.Context) (bool, error) {
	return t.Destination.Features().Finder.Empty(ctx)
}

// Find implements [endpoint.Finder].
func (t *Table) Find(ctx context.Context, by []string, keys *data.Batch, want []string) (endpoint.Matches, error) {
	none := endpoint.Matches{Rows: data.NewBatch(len(want))}
	by, keys, asked, err := t.search(ctx, by, keys)
	if err != nil || keys.Len() == 0 {
		return none, err
	}
	stored, err := t.stored(ctx, want)
	if err != nil {
		return none, err
	}
	found, err := t.Destination.Features().Finder.Find(ctx, by, keys, stored)
	if err != nil {
		return none, err
	}
	renumber(found.Keys, asked)
	found.Rows = t.shown(found.Rows, want)
	return found, t.err()
}

// Rows implements [endpoint.Reader].
func (t *Table) Rows(ctx context.Context, columns []string) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		stored, err := t.stored(ctx, columns)
		if err != nil {
			yield(nil, err)
			return
		}
		for rows, err := range t.Destination.Features().Reader.Rows(ctx, stored) {
			if err == nil {
				rows = t.shown(rows, columns)
				err = t.err()
			}
			if !yield(rows, err) {
				return
			}
		}
	}
}

// ownColumns returns those of the columns that the destination has, and their indexes.
func (t *Table) ownColumns(columns []string) (names []string, indexes []int) {
	for i, name := range columns {
		if t.pairs[name] == nil {
			names, indexes = append(names, name), append(indexes, i)
		}
	}
	return names, indexes
}

type normalizer struct {
	table *Table
	real  endpoint.Normalizer
}

func (n normalizer) Normalizes(columns []string) bool {
	names, _ := n.table.ownColumns(columns)
	return n.real.Normalizes(names)
}

func (n normalizer) Normalize(ctx context.Context, columns []string, rows *data.Batch) (*data.Batch, error) {
	names, indexes := n.table.ownColumns(columns)
	normal, err := n.real.Normalize(ctx, names, rows.Project(indexes))
	if err != nil {
		return nil, err
	}
	out := rows.Project(data.Span(0, len(columns)))
	for i, c := range indexes {
		out.Cols[c] = normal.Cols[i]
	}
	return out, nil
}

type cascader struct {
	table *Table
	real  endpoint.Cascader
}

func (c cascader) Cascade(ctx context.Context, by []string, keys *data.Batch, want map[string][]string) ([]endpoint.Dependents, error) {
	by, keys, asked, err := c.table.search(ctx, by, keys)
	if err != nil || keys.Len() == 0 {
		return nil, err
	}
	all, err := c.real.Cascade(ctx, by, keys, want)
	for _, d := range all {
		renumber(d.Keys, asked)
	}
	return all, err
}
