package connector

import (
	"context"
	"iter"
	"slices"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// A destination is a table behind a connector, to search or to load.
type destination struct {
	store     *Store
	table     string
	described wire.Described
}

// Destination describes a table. It takes no mode unless the connector allows writes.
func (s *Store) Destination(ctx context.Context, table string) (endpoint.Destination, error) {
	described, err := ask(ctx, s, wire.DescribeTable, table)
	if err != nil {
		return nil, err
	}
	return &destination{s, table, described}, nil
}

func (s *Store) Features() endpoint.StoreFeatures {
	return endpoint.StoreFeatures{}
}

func (d *destination) Describe() endpoint.Description {
	t := d.described
	return endpoint.Description{
		Place: t.Place, Schema: data.Schema(t.Schema), Modes: t.Modes, Parents: t.Parents,
		Identity: t.Identity, ReusesIDs: t.ReusesIDs, Primary: t.Primary, Unique: t.Unique,
	}
}

func (d *destination) Features() endpoint.Features {
	return endpoint.Features{Finder: d, Reader: d, Ledger: d, Normalizer: d, Cascader: d, Widener: d}
}

func (d *destination) Propose(wanted data.Schema, key []int) (data.Schema, error) {
	// Planning takes no context. The hub's wait and the link's pings bound the call.
	proposed, err := ask(context.Background(), d.store, wire.Propose, wire.Proposal{Table: d.table, Wanted: wire.Schema(wanted), Key: key})
	if err == nil && len(proposed) != len(wanted) {
		return nil, wire.Malformedf("it proposes %d columns for %d", len(proposed), len(wanted))
	}
	return data.Schema(proposed), err
}

// AddColumns implements [endpoint.Widener].
func (d *destination) AddColumns(ctx context.Context, columns data.Schema) error {
	_, err := ask(ctx, d.store, wire.AddColumns, wire.Proposal{Table: d.table, Wanted: wire.Schema(columns)})
	return err
}

func (d *destination) Empty(ctx context.Context) (bool, error) {
	return ask(ctx, d.store, wire.Empty, d.table)
}

func (d *destination) Find(ctx context.Context, by []string, keys *data.Batch, want []string) (found endpoint.Matches, err error) {
	err = d.store.retry(ctx, func() error {
		found = endpoint.Matches{Rows: data.NewBatch(len(want))}
		return call(ctx, d.store, wire.Look, wire.Search{Table: d.table, By: by, Want: want}, keys, func(matched []int, b *data.Batch) error {
			return addMatches(&found, keys.Len(), matched, b)
		})
	})
	return found, err
}

// addMatches adds a reply to a search for that many keys.
func addMatches(found *endpoint.Matches, keys int, matched []int, b *data.Batch) error {
	if len(b.Cols) != len(found.Rows.Cols) || len(matched) != b.Len() || !wire.Within(keys, matched...) {
		return wire.Malformedf("its rows do not answer the lookup")
	}
	var row []data.Value
	for i := range b.Len() {
		row = b.Row(i, row)
		found.Rows.Append(data.Origin{}, row)
	}
	found.Keys = append(found.Keys, matched...)
	return nil
}

// Cascade implements [endpoint.Cascader].
func (d *destination) Cascade(ctx context.Context, by []string, keys *data.Batch, want map[string][]string) (all []endpoint.Dependents, err error) {
	if !d.described.Cascades {
		return nil, nil
	}
	err = d.store.retry(ctx, func() error {
		all = nil
		return call(ctx, d.store, wire.Cascade, wire.Cascading{Table: d.table, By: by, Want: want}, keys, func(r wire.Cascaded, b *data.Batch) error {
			if len(all) == 0 || all[len(all)-1].Table != r.Table {
				all = append(all, endpoint.Dependents{Table: r.Table, Matches: endpoint.Matches{Rows: data.NewBatch(len(want[r.Table]))}})
			}
			return addMatches(&all[len(all)-1].Matches, keys.Len(), r.Keys, b)
		})
	})
	return all, err
}

// Rows implements [endpoint.Reader].
func (d *destination) Rows(ctx context.Context, columns []string) iter.Seq2[*data.Batch, error] {
	return stream(ctx, d.store, wire.Rows, wire.Search{Table: d.table, Want: columns}, func(_ wire.None, b *data.Batch) error {
		if len(b.Cols) != len(columns) {
			return wire.Malformedf("it is not a batch of this table")
		}
		return nil
	})
}

// Normalizes implements [endpoint.Normalizer].
func (d *destination) Normalizes(columns []string) bool {
	return slices.ContainsFunc(columns, func(name string) bool { return slices.Contains(d.described.Respelled, name) })
}

// Normalize implements [endpoint.Normalizer].
func (d *destination) Normalize(ctx context.Context, columns []string, rows *data.Batch) (*data.Batch, error) {
	out := &data.Batch{Cols: rows.Cols, Origins: rows.Origins}
	err := d.store.retry(ctx, func() error {
		return call(ctx, d.store, wire.Normalize, wire.Search{Table: d.table, By: columns}, rows, func(_ wire.None, b *data.Batch) error {
			if len(b.Cols) != len(columns) || b.Len() != rows.Len() {
				return wire.Malformedf("its rows are not those that were sent")
			}
			out.Cols = b.Cols
			return nil
		})
	})
	return out, err
}
