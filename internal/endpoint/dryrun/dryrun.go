// Package dryrun stands between a dry run and its destinations. It reads them
// and never writes: it answers each write as the destination would, and shows
// later readers what the writes would have left.
package dryrun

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

// An Overlay is the tables of one dry run. The zero Overlay is ready.
type Overlay struct {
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
	endpoint.Finder
	endpoint.Reader
}

type realView struct {
	endpoint.Finder
	endpoint.Reader
}

func (o *Overlay) table(real endpoint.Destination) *table {
	o.mu.Lock()
	defer o.mu.Unlock()
	d := real.Describe()
	if o.tables[d.Place] == nil {
		t := &table{real: real, schema: d.Schema, top: nothing{}}
		if can := real.Features(); can.Finder != nil && can.Reader != nil && d.Schema != nil {
			t.bottom.view = realView{can.Finder, can.Reader}
			t.top = &t.bottom
		}
		if o.tables == nil {
			o.tables = map[endpoint.Place]*table{}
		}
		o.tables[d.Place] = t
	}
	return o.tables[d.Place]
}

// Remember keeps in memory the rows that are written to a place, for those who read it later.
func (o *Overlay) Remember(place endpoint.Place) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tables[place].remembers = true
}

// Destination returns a stand-in for a destination, as it would be by now.
func (o *Overlay) Destination(real endpoint.Destination) endpoint.Destination {
	t := o.table(real)
	if real.Features().Rehearses {
		return real
	}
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
	if ledger := real.Features().Ledger; ledger != nil && t.ledger == nil {
		t.ledger = loads.NewOverlay(ledger)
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

// Features are those of the real destination, with a stand-in for each that writes or shows what was written.
func (d destination) Features() endpoint.Features {
	can := d.real.Features()
	can.Fenced = nil // nothing is committed
	can.Lister = nil // it would not show what was written
	if can.Finder != nil {
		can.Finder, can.Reader = d, d
	}
	if can.Ledger != nil {
		can.Ledger = d.ledger
	}
	if can.Register != nil {
		can.Register = readOnlyRegister{can.Register}
	}
	if can.Widener != nil {
		can.Widener = d
	}
	return can
}

// A folder of chunks has no table, and only it can tell what it holds.
func (d destination) finder() endpoint.Finder {
	if d.description.Place.Table == "" {
		return d.real.Features().Finder
	}
	return d.view()
}

func (d destination) Empty(ctx context.Context) (bool, error) { return d.finder().Empty(ctx) }

func (d destination) Find(ctx context.Context, by []string, keys *data.Batch, want []string) (endpoint.Matches, error) {
	if slices.Contains(want, endpoint.CreatedByUs) || slices.Contains(want, endpoint.Version) { // only the real rows have authors and versions
		return d.real.Features().Finder.Find(ctx, by, keys, want)
	}
	return d.finder().Find(ctx, by, keys, want)
}

func (d destination) Rows(ctx context.Context, columns []string) iter.Seq2[*data.Batch, error] {
	return d.view().Rows(ctx, columns)
}

type readOnlyRegister struct{ endpoint.Register }

func (readOnlyRegister) SetGiven(context.Context, uuid.UUID, endpoint.Portion) error { return nil }

// nothing is a table that is missing, or has been emptied.
type nothing struct{}

func (nothing) Empty(context.Context) (bool, error) { return true, nil }

func (nothing) Find(_ context.Context, _ []string, _ *data.Batch, want []string) (endpoint.Matches, error) {
	return endpoint.Matches{Rows: data.NewBatch(len(want))}, nil
}

func (nothing) Rows(context.Context, []string) iter.Seq2[*data.Batch, error] {
	return func(func(*data.Batch, error) bool) {}
}
