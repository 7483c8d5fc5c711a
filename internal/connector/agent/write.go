package agent

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
)

// A sink is a load that a hub has open.
type sink struct {
	endpoint.Sink
	load endpoint.Load
	// inUse is shared by writes. A write that the hub gave up may still be ending when it commits or closes.
	inUse sync.RWMutex
}

var errDropped = &fault.Error{
	Msg: "the link to the connector was lost during a load that is published all at once",
	Fix: "run again; the table holds all of it or none",
}

// sink returns an open load. One that commits each write by itself is opened
// again on a new session, but one that held its rows back has lost them.
func (d *database) sink(ctx context.Context, ref wire.Sink, first bool) (*sink, error) {
	d.opening.Lock()
	defer d.opening.Unlock()
	if s := d.sinks[ref.ID]; s != nil {
		return s, nil
	}
	if ref.Deferred {
		return nil, errDropped
	}
	t, load, err := d.load(ctx, ref)
	if err != nil {
		return nil, err
	}
	opened, err := t.Open(ctx, load)
	if err != nil {
		return nil, err
	}
	if opened.Deferred() && !first {
		opened.Close()
		return nil, errDropped
	}
	d.sinks[ref.ID] = &sink{Sink: opened, load: load}
	return d.sinks[ref.ID], nil
}

// load returns a load's table, and the load with the table's own checks on its columns.
func (d *database) load(ctx context.Context, ref wire.Sink) (t table, load endpoint.Load, err error) {
	if err := d.checkWritable(); err != nil {
		return nil, load, err
	}
	if t, err = d.table(ctx, ref.Table); err != nil {
		return nil, load, err
	}
	load = ref.Load
	load.Schema = data.Schema(ref.Schema)
	found, keyless := t.Describe(), load.Mode == endpoint.Append || load.Mode == endpoint.Replace
	if n := len(load.Schema); n == 0 || !wire.Within(n, load.Key...) || !wire.Within(n+1, load.Newest+1) || len(load.Key) == 0 && !keyless {
		return nil, load, wire.Malformedf("the load's key is not among its columns")
	}
	if !slices.Contains(found.Modes, load.Mode) {
		return nil, load, fault.Invalidf(fault.Pos{}, "table %s does not take mode %s", ref.Table, load.Mode)
	}
	if err := d.checkJoins(load.Schema); err != nil {
		return nil, load, err
	}
	columns := found.Schema
	if columns == nil {
		if columns, err = t.Propose(load.Schema, load.Key); err != nil {
			return nil, load, err
		}
	}
	for i, f := range load.Schema {
		if at := columns.Index(f.Name); at >= 0 {
			load.Schema[i].Check = columns[at].Check
		}
	}
	return t, load, nil
}

func (d *database) open(ctx context.Context, ref wire.Sink) (wire.Opened, error) {
	s, err := d.sink(ctx, ref, true)
	if err != nil {
		return wire.Opened{}, err
	}
	route := s.Route(endpoint.Merge) // a database has one for every operation
	opened := wire.Opened{Deferred: s.Deferred(), EachBelow: route.EachBelow, MaxBytes: route.MaxBytes}
	opened.Ledger = s.Deduper() != nil
	sizesOf := func(lane *pace.Lane) *pace.Sizes {
		if lane == nil {
			return nil
		}
		opened.Width = lane.Width()
		return new(lane.Sizes())
	}
	opened.Bulk, opened.Each = sizesOf(route.Bulk), sizesOf(route.Each)
	return opened, nil
}

func (d *database) write(ctx context.Context, w wire.Writing, rows *data.Batch, reply func(wire.Written, *data.Batch) error) error {
	s, err := d.sink(ctx, w.Sink, false)
	if err != nil {
		return err
	}
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	refused := map[int]error{}
	write, err := s.unpack(w, rows, refused)
	if err != nil {
		return err
	}
	var result endpoint.Result
	for _, row := range slices.Sorted(maps.Keys(refused)) {
		result.Failed = append(result.Failed, endpoint.Failure{Row: row, Err: refused[row]})
	}
	if len(refused) == 0 {
		result, err = s.Write(ctx, write)
		if err != nil {
			return err
		}
	}
	written := wire.Written{
		Created: result.Created, Updated: result.Updated, Unchanged: result.Unchanged,
		Superseded: result.Superseded, Filtered: result.Filtered, Withheld: len(refused) > 0,
	}
	slices.SortFunc(result.Failed, func(a, b endpoint.Failure) int { return a.Row - b.Row })
	for _, f := range result.Failed {
		written.Failed = append(written.Failed, wire.FailedRow{Row: f.Row, Failure: failureOf(f.Err, d), Changed: errors.Is(f.Err, endpoint.ErrChanged)})
	}
	return reply(written, result.Returned)
}

// unpack returns a write with its cells as the columns take them. It adds to refused the rows with one that does not fit.
func (s *sink) unpack(w wire.Writing, rows *data.Batch, refused map[int]error) (write endpoint.Write, err error) {
	columns, keyed := s.load.Schema, len(s.load.Key) > 0
	switch {
	case w.Op == endpoint.Delete && keyed:
		columns = columns.Project(s.load.Key)
	case w.Op == endpoint.Merge, w.Op == endpoint.Update && keyed, w.Op == endpoint.Create && s.load.Returns != nil:
	default:
		return write, wire.Malformedf("the load does not take that operation")
	}
	changes := w.Op == endpoint.Update || w.Op == endpoint.Delete
	if w.Expects && !(changes && s.load.Conditional) || w.Pairings != nil && len(w.Pairings) != rows.Len() {
		return write, wire.Malformedf("the write's conditions do not fit it")
	}
	sent := len(columns)
	if w.Expects {
		// What a row was found to hold need not pass the checks of a value that is written.
		columns = slices.Clone(columns)
		for _, f := range s.load.Schema {
			columns = append(columns, data.Field{Name: f.Name, Type: data.Type{Kind: f.Kind}})
		}
	}
	rows, err = fit(rows, columns, func(row, column int, err error) {
		if refused[row] == nil {
			e := *fault.As(err)
			e.Class, e.Column, refused[row] = fault.BadRow, columns[column].Name, &e
		}
	})
	if err != nil {
		return write, err
	}
	write = endpoint.Write{Op: w.Op, Rows: rows.Project(data.Span(0, sent)), Each: w.Each, Token: w.Token, Receipts: w.Receipts, Pairings: w.Pairings}
	if w.Expects {
		write.Expected = rows.Project(data.Span(sent, len(columns)))
	}
	return write, nil
}

func (d *database) ledger(ctx context.Context, ref wire.Sink) (endpoint.Deduper, error) {
	s, err := d.sink(ctx, ref, false)
	if err != nil {
		return nil, err
	}
	ledger := s.Deduper()
	if ledger == nil {
		return nil, wire.Malformedf("the load is not an append")
	}
	return ledger, nil
}

func (d *database) landed(ctx context.Context, w wire.Writing) (landing wire.Landing, err error) {
	ledger, err := d.ledger(ctx, w.Sink)
	if err == nil {
		landing.Landed, landing.Failed, err = ledger.Landed(ctx, w.Token)
	}
	return landing, err
}

func (d *database) forget(ctx context.Context, ref wire.Sink) (wire.None, error) {
	ledger, err := d.ledger(ctx, ref)
	if err == nil {
		err = ledger.Forget(ctx)
	}
	return wire.None{}, err
}

func (d *database) commit(ctx context.Context, ref wire.Sink) ([]string, error) {
	s, err := d.sink(ctx, ref, false)
	if err != nil {
		return nil, err
	}
	s.inUse.Lock()
	defer s.inUse.Unlock()
	notes, err := s.Commit(ctx)
	for i := range notes {
		notes[i] = d.masked(notes[i])
	}
	if e := fault.As(err); s.Deferred() && (e.Class == fault.Transient || e.Class == fault.Unknown || e.Class == fault.Contended) {
		// The hub would try again, on a transaction that is over.
		return nil, &fault.Error{Msg: "the load could not be published", Err: err}
	}
	return notes, err
}

func (d *database) closeSink(_ context.Context, id uuid.UUID) (wire.None, error) {
	d.opening.Lock()
	s := d.sinks[id]
	delete(d.sinks, id)
	d.opening.Unlock()
	if s == nil {
		return wire.None{}, nil
	}
	s.inUse.Lock()
	defer s.inUse.Unlock()
	return wire.None{}, s.Close()
}
