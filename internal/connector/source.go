package connector

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/lookup"
	"github.com/sluice/sluice/internal/plan"
)

// A Source is a table or a query behind a connector.
type Source struct {
	store     *Store
	ref       wire.Source
	described wire.Described

	// These are set if it has a share of a transfer's formulas.
	work    *wire.Work
	plan    *plan.Transfer
	lookups *lookup.Fetcher
}

// Source describes a table or, if table is empty, a query.
func (s *Store) Source(ctx context.Context, table, query string) (endpoint.Source, error) {
	source := &Source{store: s, ref: wire.Source{Table: table, Query: query}}
	var err error
	if source.described, err = ask(ctx, s, wire.DescribeSource, source.ref); err != nil {
		return nil, err
	}
	if !wire.Within(len(source.Schema()), source.described.Log.Key...) {
		return nil, wire.Malformedf("the key is not among the columns")
	}
	source.ref.Columns = source.Schema().Names()
	return source, nil
}

func (s *Source) Place() endpoint.Place { return s.described.Place }
func (s *Source) Schema() data.Schema   { return data.Schema(s.described.Schema) }
func (s *Source) Close() error          { return nil }

func (s *Source) Features() endpoint.SourceFeatures {
	return endpoint.SourceFeatures{Feed: s.feed(), NullReader: s}
}

// WithNulls implements [endpoint.NullReader]. The connector applies them, so that its formulas see null too.
func (s *Source) WithNulls(words []string) endpoint.Source {
	with := *s
	with.ref.Nulls = words
	return &with
}

// Mark implements [endpoint.Marker].
func (s *Source) Mark(ctx context.Context, column int, previous []byte) (endpoint.Marked, error) {
	return ask(ctx, s.store, wire.Mark, wire.Marking{Source: s.ref, Column: column, Previous: previous})
}

// Computes reports whether the job lets formulas run on the source's connector.
func (s *Source) Computes() bool { return !s.store.central }

// Near returns the connections whose tables the source's connector can search
// by itself. One that the run writes is left to the hub, which knows when it does.
func (s *Source) Near(tables map[formula.Table]lookup.Table) (near []string) {
	far := map[string]bool{}
	for name, t := range tables {
		remote, ok := t.Finder.(*destination)
		far[name.Connection] = far[name.Connection] || !ok || t.Written || remote.store.link != s.store.link || remote.store.central
	}
	for _, connection := range slices.Sorted(maps.Keys(far)) {
		if !far[connection] {
			near = append(near, connection)
		}
	}
	return near
}

// Computing returns the source with the plan's share of the formulas handed to
// it. What the connector looks up is counted in lookups, which may be nil if the plan has none.
func (s *Source) Computing(p *plan.Transfer, tables map[formula.Table]lookup.Table, lookups *lookup.Fetcher) endpoint.Source {
	spec := p.Formulas.Spec()
	work := &wire.Work{
		Where: spec.Where, Fields: spec.Fields, Now: spec.Now, DateOrder: spec.Options.DateOrder, DecimalMark: spec.Options.DecimalMark,
		Near: p.Share.Near(), Digest: p.Formulas.Digest(),
	}
	if zone := spec.Options.Zone; zone != nil {
		work.Zone = zone.String()
	}
	work.Passing, work.Every = p.Needed()
	for table, schema := range p.Formulas.Tables() {
		searched := wire.Searched{Table: table, Schema: wire.Schema(schema)}
		if slices.Contains(work.Near, table.Connection) {
			in := tables[table].Finder.(*destination).store.target
			searched = wire.Searched{Table: table, In: in.Connection, Database: in.Database}
		}
		work.Tables = append(work.Tables, searched)
	}
	computing := *s
	computing.work, computing.plan, computing.lookups = work, p, lookups
	return &computing
}

// Read fails with a Transient error if the link is lost. A scan cannot be taken
// up half way, since a new query may give the rows in another order.
func (s *Source) Read(ctx context.Context, scan endpoint.Scan) iter.Seq2[*data.Batch, error] {
	if scan.KeyColumns == nil {
		return s.read(ctx, scan)
	}
	const keysAtOnce = 20_000
	return func(yield func(*data.Batch, error) bool) {
		some := scan
		for some.Keys = range slices.Chunk(scan.Keys, keysAtOnce) {
			for b, err := range s.read(ctx, some) {
				if !yield(b, err) || err != nil {
					return
				}
			}
		}
	}
}

func (s *Source) read(ctx context.Context, scan endpoint.Scan) iter.Seq2[*data.Batch, error] {
	request := wire.Reading{Source: s.ref, Scan: scan}
	computed, groups := 0, 0
	if scan.Computed && s.work != nil {
		request.Work, computed, groups = s.work, s.plan.Share.Len(), len(s.plan.Formulas.Groups())
	}
	return stream(ctx, s.store, wire.Read, request, func(counts []lookup.Counts, b *data.Batch) error {
		if extra := len(b.Cols) - len(scan.Columns); extra != 0 && extra != computed || len(counts) > groups {
			return wire.Malformedf("it is not a batch of this scan")
		}
		if len(counts) > 0 {
			s.lookups.Add(counts)
		}
		return nil
	})
}

var errEnough = errors.New("no more rows are wanted")

// stream makes one attempt at a call, and yields the rows of each reply that passes the check.
func stream[Q, R any](ctx context.Context, s *Store, p wire.Procedure[Q, R], request Q, check func(R, *data.Batch) error) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		err := call(ctx, s, p, request, nil, func(reply R, b *data.Batch) error {
			err := check(reply, b)
			if err == nil && !yield(b, nil) {
				return errEnough
			}
			return err
		})
		if err != nil && err != errEnough {
			yield(nil, err)
		}
	}
}
