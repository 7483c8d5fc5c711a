package odata

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/pace"
)

const maxBytes = 4 << 20

// A sink writes one load. Each row is one call of a $batch, and fails by itself.
type sink struct {
	table *table
	load  endpoint.Load
	// loaded are the columns of a batch, key those of the load's key, and returns those that a create gives back.
	loaded, key, returns []*column
	// order has the loaded columns in the order of the metadata, since one property's validation may set another.
	order    []int
	lanes    map[endpoint.Op]*pace.Lane
	oneRow   *pace.Lane
	evidence *evidence
	// callTime is what a call took in the last request, with its share of the way there, or 0.
	callTime atomic.Int64
	// flat is set if the service takes no rows inside a new one.
	flat atomic.Bool
}

// Open implements [endpoint.Destination].
func (t *table) Open(_ context.Context, l endpoint.Load) (endpoint.Sink, error) {
	columns, err := t.named(slices.Concat(l.Schema.Names(), l.Returns))
	if err != nil {
		return nil, err
	}
	s := &sink{table: t, load: l, loaded: columns[:len(l.Schema)], returns: columns[len(l.Schema):], evidence: newEvidence()}
	for _, k := range l.Key {
		s.key = append(s.key, s.loaded[k])
	}
	for _, c := range t.columns {
		if i := slices.Index(s.loaded, c); i >= 0 {
			s.order = append(s.order, i)
		}
	}
	api, d := t.client.api, t.client.dialect
	s.flat.Store(d.flat)
	s.lanes, s.oneRow = map[endpoint.Op]*pace.Lane{}, api.Lane(1, 1, 1)
	for _, op := range []endpoint.Op{endpoint.Merge, endpoint.Create, endpoint.Update, endpoint.Delete} {
		s.lanes[op] = api.Lane(d.firstCalls, d.maxCalls, min(l.BatchSize, d.maxCalls))
	}
	return s, nil
}

// maxCalls returns how many calls the next request may have. One that outlasts the timeout leaves its creates in doubt.
func (s *sink) maxCalls() int {
	const untimed = 100
	client, each := s.table.client, time.Duration(s.callTime.Load())
	if each == 0 {
		return min(client.batcher.maxCalls(), untimed)
	}
	return min(client.batcher.maxCalls(), int(client.api.Timeout/2/each))
}

func (s *sink) Route(op endpoint.Op) endpoint.Route {
	route := endpoint.Route{Each: s.lanes[op], MaxBytes: maxBytes, Linger: s.table.client.api.Timeout}
	if s.table.client.batcher.maxCalls() == 1 {
		route.Each = s.oneRow
	}
	return route
}

func (s *sink) Write(ctx context.Context, w endpoint.Write) (endpoint.Result, error) {
	ctx = pace.InSlot(ctx, w.User)
	a := newAttempt(s, w)
	changes, err := a.decide(ctx)
	if err == nil {
		err = a.deliver(ctx, changes)
	}
	if err != nil {
		return endpoint.Result{}, err
	}
	return a.result(), nil
}

func (s *sink) Commit(context.Context) ([]string, error) {
	return s.evidence.notes(s.table.set.Name), nil
}

func (s *sink) Deferred() bool            { return false }
func (s *sink) Deduper() endpoint.Deduper { return nil }
func (s *sink) Close() error              { return nil }
