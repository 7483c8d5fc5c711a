package twoway

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/twoway/record"
)

// A table is one side of a sync.
type table struct {
	endpoint.Description
	// name is that of its connection.
	name        string
	destination endpoint.Destination
	// catalog may be nil, and outline is until the catalog has been asked.
	catalog endpoint.Catalog
	outline *endpoint.Outline
	// source is nil unless its log of changes is read. logged has the log's columns for the id.
	source     endpoint.Source
	logged     []int
	subscribes bool
	// columns are the sync's fields, then those of the id that are not among them.
	columns data.Schema
	fields  int
	// id has the columns that a row is known by for good, and pair those that make it one record with another.
	id, pair  []int
	creates   bool
	batchSize int
}

// A row is one of a table's, as it was read.
type row struct {
	record.View
	id      string
	values  []data.Value // by column
	version string
}

// versioned reports whether writes are conditional on a row's version, and not on its cells.
func (t *table) versioned() bool { return t.ID != "" || t.Assigns }

// versionsRise reports whether its rows' versions are numbers that only rise.
func (t *table) versionsRise() bool { return t.ID != "" }

// pairIsID reports whether a row whose pair changes thereby gets another id.
func (t *table) pairIsID() bool {
	return slices.ContainsFunc(t.id, func(c int) bool { return slices.Contains(t.pair, c) })
}

func (t *table) isUnique(columns []int) bool {
	names := t.columns.Project(columns).Names()
	return slices.ContainsFunc(t.Unique, func(set []string) bool {
		return !slices.ContainsFunc(set, func(name string) bool { return !slices.Contains(names, name) })
	})
}

// encode returns some cells as one text, or "" if one of them is blank or unreadable.
func encode(values []data.Value, columns []int) string {
	return string(appendCells(nil, values, columns))
}

func appendCells(b []byte, values []data.Value, columns []int) []byte {
	start := len(b)
	for _, c := range columns {
		if v := values[c]; isBlank(v) || v.Kind() == data.Bad {
			return b[:start]
		}
		b = data.AppendValue(b, record.Canonical(values[c]))
	}
	return b
}

func isBlank(v data.Value) bool { return v.Absent() || v.Kind() == data.Text && v.Raw() == "" }

// decode returns the cells that encode was given, or nil for "" or for what is not that many cells.
func decode(encoded string, cells int) []data.Value {
	values := make([]data.Value, cells)
	rest, err := data.DecodeRow(values, []byte(encoded))
	if err != nil || len(rest) > 0 {
		return nil
	}
	return values
}

// label returns what people know a row by: its pair, or else its id.
func (t *table) label(r *row) string {
	if encode(r.values, t.pair) == "" {
		return data.KeyText(r.values, t.id)
	}
	return data.KeyText(r.values, t.pair)
}

// find returns, for each key, the rows that have it in those columns. A key may be "", which finds none.
func (t *table) find(ctx context.Context, by []int, keys []string) ([][]*row, error) {
	want := t.columns.Names()
	if t.versioned() {
		want = append(want, endpoint.Version)
	}
	found := make([][]*row, len(keys))
	err := t.search(ctx, t.columns.Project(by).Names(), keys, want, func(key int, values []data.Value) {
		found[key] = append(found[key], t.newRow(values))
	})
	return found, err
}

// search calls visit with the columns want of each row that has one of the keys. The calls for one key never overlap.
func (t *table) search(ctx context.Context, by, keys, want []string, visit func(key int, values []data.Value)) error {
	size := write.MergedRows
	if t.versioned() {
		size = write.MatchRows
	}
	asked := slices.DeleteFunc(data.Span(0, len(keys)), func(i int) bool { return keys[i] == "" })
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(write.MatchAhead)
	for some := range slices.Chunk(asked, size) {
		g.Go(func() error {
			batch := data.NewBatch(len(by))
			for _, i := range some {
				key := decode(keys[i], len(by))
				if key == nil {
					return data.ErrCorrupt
				}
				batch.Append(data.Origin{}, key)
			}
			matches, err := t.destination.Features().Finder.Find(ctx, by, batch, want)
			for i := 0; err == nil && i < len(matches.Keys); i++ {
				visit(some[matches.Keys[i]], matches.Rows.Row(i, nil))
			}
			return err
		})
	}
	return g.Wait()
}

func (t *table) newRow(values []data.Value) *row {
	r := &row{id: encode(values, t.id), values: values[:len(t.columns)]}
	r.Fields = make([]record.Hash, t.fields)
	for f := range r.Fields {
		r.Fields[f] = record.HashOf(values[f])
	}
	if version := values[len(values)-1]; t.versioned() && !isBlank(version) {
		r.version, r.Version = version.String(), record.HashOf(version)
	}
	return r
}
