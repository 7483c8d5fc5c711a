// Package pretend stands between a dry run and its destinations. It reads them
// and never writes: it answers each write as the destination would, and shows
// later readers what the writes would have left.
package pretend

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/loads"
)

// A World is the tables of one dry run. The zero World is ready.
type World struct {
	mu     sync.Mutex
	tables map[endpoint.Place]*table
}

// A table is a destination as the run would have left it so far.
type table struct {
	real endpoint.Destination

	mu sync.Mutex
	// schema is that of the real table or, once the run would have created it, of the first load.
	schema data.Schema
	top    view
	bottom widened
	// remembers is set if the run may look at the table after it has written it.
	remembers bool
	loaded    bool
	ledger    *loads.Overlay
}

// A view is the rows of a table at some point.
type view interface {
	endpoint.Looker
	endpoint.Reader
}

func (w *World) table(real endpoint.Destination) *table {
	w.mu.Lock()
	defer w.mu.Unlock()
	d := real.Describe()
	if w.tables[d.Place] == nil {
		t := &table{real: real, schema: d.Schema, top: nothing{}}
		if existing, ok := real.(view); ok && d.Schema != nil {
			t.bottom.view = existing
			t.top = &t.bottom
		}
		if w.tables == nil {
			w.tables = map[endpoint.Place]*table{}
		}
		w.tables[d.Place] = t
	}
	return w.tables[d.Place]
}

// Remember keeps in memory the rows that are written to a place, for those who read it later.
func (w *World) Remember(place endpoint.Place) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tables[place].remembers = true
}

// Destination returns a stand-in for a destination, as it would be by now.
func (w *World) Destination(real endpoint.Destination) endpoint.Destination {
	t := w.table(real)
	d := destination{table: t, description: real.Describe()}
	t.mu.Lock()
	defer t.mu.Unlock()
	if isTable := d.description.Place.Table != ""; isTable && d.description.Schema == nil && t.loaded {
		d.description.Schema = t.schema
		if key := t.top.(*layer).identity; len(key) == 1 {
			d.description.Identity = key[0]
		}
	}
	if wider := d.description.Schema != nil && len(t.schema) > len(d.description.Schema); wider {
		d.description.Schema = t.schema
	}
	if ledger, ok := real.(endpoint.Ledger); ok {
		if t.ledger == nil {
			t.ledger = loads.NewOverlay(ledger)
		}
		return ledgered{searchable{d}, t.ledger}
	}
	if _, ok := real.(endpoint.Looker); ok {
		return searchable{d}
	}
	return d
}

func (t *table) view() view {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.top
}

type destination struct {
	*table
	description endpoint.Description
}

func (d destination) Describe() endpoint.Description { return d.description }

func (d destination) Propose(wanted data.Schema, key []int) (data.Schema, error) {
	return d.real.Propose(wanted, key)
}

func (d destination) RowCheck(columns data.Schema) func([]data.Value) (int, error) {
	if checker, ok := d.real.(endpoint.RowChecker); ok {
		return checker.RowCheck(columns)
	}
	return nil
}

type searchable struct{ destination }

// A folder of chunks has no table, and only it can tell what it holds.
func (s searchable) looker() endpoint.Looker {
	if s.description.Place.Table == "" {
		return s.real.(endpoint.Looker)
	}
	return s.view()
}

func (s searchable) Empty(ctx context.Context) (bool, error) { return s.looker().Empty(ctx) }

func (s searchable) Look(ctx context.Context, by []string, keys *data.Batch, want []string) (endpoint.Matches, error) {
	if slices.Contains(want, endpoint.CreatedByUs) || slices.Contains(want, endpoint.Version) { // only the real rows have authors and versions
		return s.real.(endpoint.Looker).Look(ctx, by, keys, want)
	}
	return s.looker().Look(ctx, by, keys, want)
}

func (s searchable) Rows(ctx context.Context, columns []string) iter.Seq2[*data.Batch, error] {
	return s.view().Rows(ctx, columns)
}

func (s searchable) Cascade(ctx context.Context, by []string, keys *data.Batch, want map[string][]string) ([]endpoint.Dependents, error) {
	if cascader, ok := s.real.(endpoint.Cascader); ok {
		return cascader.Cascade(ctx, by, keys, want)
	}
	return nil, nil
}

func (s searchable) Given(ctx context.Context, source uuid.UUID) (endpoint.Portion, error) {
	if register, ok := s.real.(endpoint.Register); ok {
		return register.Given(ctx, source)
	}
	return "", nil
}

func (searchable) SetGiven(context.Context, uuid.UUID, endpoint.Portion) error { return nil }

type ledgered struct {
	searchable
	endpoint.Ledger
}

// nothing is a table that is missing, or has been emptied.
type nothing struct{}

func (nothing) Empty(context.Context) (bool, error) { return true, nil }

func (nothing) Look(_ context.Context, _ []string, _ *data.Batch, want []string) (endpoint.Matches, error) {
	return endpoint.Matches{Rows: data.NewBatch(len(want))}, nil
}

func (nothing) Rows(context.Context, []string) iter.Seq2[*data.Batch, error] {
	return func(func(*data.Batch, error) bool) {}
}
