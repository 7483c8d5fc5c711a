package connector

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// A sink is a load behind a connector. Its pacing and its retries stay on the hub.
type sink struct {
	store *Store
	ref   wire.Sink
	route endpoint.Route
}

func (d *destination) Open(ctx context.Context, l endpoint.Load) (endpoint.Sink, error) {
	s := &sink{store: d.store, ref: wire.Sink{ID: uuid.New(), Table: d.table, Load: l, Schema: wire.Schema(l.Schema)}}
	opened, err := ask(ctx, d.store, wire.Open, s.ref)
	if err != nil {
		return nil, err
	}
	if opened.Bulk == nil && opened.Each == nil || opened.Width < 1 || opened.Ledger != (l.Mode == endpoint.Append && l.Returns == nil) {
		return nil, wire.Malformedf("it gives no way to write the load")
	}
	s.ref.Deferred, s.route = opened.Deferred, endpoint.Route{EachBelow: opened.EachBelow, MaxBytes: opened.MaxBytes}
	pacer := d.store.pacer(min(opened.Width, maxCalls))
	if opened.Bulk != nil {
		s.route.Bulk = pacer.Lane(*opened.Bulk)
	}
	if opened.Each != nil {
		s.route.Each = pacer.Lane(*opened.Each)
	}
	if opened.Ledger {
		return ledger{s}, nil
	}
	return s, nil
}

func (s *sink) Route(endpoint.Op) endpoint.Route { return s.route }
func (s *sink) Deferred() bool                   { return s.ref.Deferred }

func (s *sink) Deduper() endpoint.Deduper { return nil }

func (s *sink) Write(ctx context.Context, w endpoint.Write) (result endpoint.Result, err error) {
	answered := false
	request := wire.Writing{Sink: s.ref, Op: w.Op, Each: w.Each, Token: w.Token, Receipts: w.Receipts, Pairings: w.Pairings}
	rows := w.Rows
	if w.Expected != nil {
		request.Expects, rows = true, &data.Batch{Cols: slices.Concat(rows.Cols, w.Expected.Cols), Origins: rows.Origins}
	}
	err = call(ctx, s.store, wire.Write, request, rows, func(written wire.Written, returned *data.Batch) (err error) {
		result, err = resultOf(written, w.Rows.Len())
		answered = true
		if returns := len(s.ref.Load.Returns); w.Op == endpoint.Create && returns > 0 && !written.Withheld {
			if len(returned.Cols) != returns || returned.Len() != w.Rows.Len() {
				return wire.Malformedf("it does not say what the rows were assigned")
			}
			result.Returned = returned
		}
		return err
	})
	if err == nil && !answered {
		err = &fault.Error{Class: fault.Unknown, Err: wire.Malformedf("it does not say what became of the rows")}
	}
	return result, err
}

// errWithheld has a row sent again without those that did not fit. A write is
// never cut down on the way, since a ledger knows its rows by their places.
var errWithheld = &fault.Error{Class: fault.Transient, Msg: "the row was held back with others that do not fit the table"}

func resultOf(w wire.Written, rows int) (endpoint.Result, error) {
	r := endpoint.Result{Created: w.Created, Updated: w.Updated, Unchanged: w.Unchanged, Superseded: w.Superseded, Filtered: w.Filtered}
	if !wire.Within(rows, slices.Concat(w.Superseded, w.Filtered)...) {
		return r, wire.Malformedf("it speaks of rows that were not sent")
	}
	next := 0
	withhold := func(upTo int) {
		for ; w.Withheld && next < upTo; next++ {
			r.Failed = append(r.Failed, endpoint.Failure{Row: next, Err: errWithheld})
		}
	}
	for _, f := range w.Failed {
		if f.Row < next || f.Row >= rows {
			return r, wire.Malformedf("it speaks of rows that were not sent")
		}
		withhold(f.Row)
		failure := endpoint.Failure{Row: f.Row, Err: f.Err()}
		if f.Changed {
			failure.Err = endpoint.ErrChanged
		}
		r.Failed, next = append(r.Failed, failure), f.Row+1
	}
	withhold(rows)
	return r, nil
}

func (s *sink) Commit(ctx context.Context) (notes []string, err error) {
	return ask(ctx, s.store, wire.Commit, s.ref)
}

func (s *sink) Close() error {
	tell(s.store, wire.Close, s.ref.ID)
	return nil
}

// A ledger is a sink that appends. It implements [endpoint.Deduper].
type ledger struct{ *sink }

func (l ledger) Landed(ctx context.Context, token uuid.UUID) (landed bool, failed []int, err error) {
	landing, err := ask(ctx, l.store, wire.Landed, wire.Writing{Sink: l.ref, Token: token})
	return landing.Landed, landing.Failed, err
}

func (l ledger) Deduper() endpoint.Deduper { return l }

func (l ledger) Forget(ctx context.Context) error {
	_, err := ask(ctx, l.store, wire.Forget, l.ref)
	return err
}
