package dryrun

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/merge"
	"github.com/sluice/sluice/internal/pace"
)

type sink struct {
	destination
	load  endpoint.Load
	layer *layer
	route endpoint.Route
	// fresh is set if no row of the load can be there already.
	fresh bool
	// generated is the column that the destination fills in by itself, after the load's, or -1.
	generated int
	serial    atomic.Int64
	// lacking refuses a new row for a column that the load leaves out.
	lacking error
	// screen, if set, refuses the writes that the destination can tell would fail.
	screen func(endpoint.Write) error
}

// Operations counts what a dry run's writes would be charged.
type Operations struct {
	// Writes were not sent. Rows counts the rows in them.
	Writes, Rows atomic.Int64
}

type operationsKey struct{}

// Counting returns a context under which writes count on o.
func Counting(ctx context.Context, o *Operations) context.Context {
	return context.WithValue(ctx, operationsKey{}, o)
}

func (d destination) Open(ctx context.Context, l endpoint.Load) (_ endpoint.Sink, err error) {
	lane := pace.New(pace.Config{Parallel: 2}).Lane(pace.Sizes{Pinned: 5000})
	s := &sink{destination: d, load: l, generated: -1, route: endpoint.Route{Each: lane, MaxBytes: 4 << 20}}

	d.mu.Lock()
	if d.schema == nil {
		d.table.schema = l.Schema
	}
	s.layer = &layer{
		below: d.top, table: d.schema, columns: l.Schema, indexes: map[string]*index{},
		forgetful: !d.remembers && !d.description.Rules.AnyWaits(l.Schema),
	}
	d.mu.Unlock()
	if id := d.description.Identity; id != "" && l.Schema.Index(id) < 0 {
		s.generated, s.layer.columns = len(l.Schema), append(slices.Clip(l.Schema), s.layer.table[s.layer.table.Index(id)])
	}
	s.layer.identity = l.Schema.Project(l.Key).Names()
	if d.description.ID != "" {
		s.layer.identity = []string{d.description.ID}
	} else if len(l.Key) == 0 {
		s.layer.identity = nil
	}
	for _, f := range d.description.Schema {
		if f.Needed && l.Schema.Index(f.Name) < 0 {
			s.lacking = &fault.Error{Class: fault.BadRow, Msg: "the column does not take null", Column: f.Name}
		}
	}

	if screener := d.real.Features().Screener; screener != nil {
		s.screen, err = screener.Screen(ctx, l.Schema)
		if err != nil {
			return nil, err
		}
	}

	if l.Mode == endpoint.Replace {
		s.layer.below = nothing{} // and it shows only once it is committed
	} else {
		s.show()
	}
	// The engine has matched the rows itself where the destination has a Key.
	s.fresh = len(l.Key) == 0 || d.description.Key != nil || d.description.ID != "" || d.description.Assigns
	if !s.fresh {
		s.fresh, err = s.layer.below.Empty(ctx)
	}
	return s, err
}

func (s *sink) show() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.top, s.loaded = s.layer, true
}

func (s *sink) Route(endpoint.Op) endpoint.Route { return s.route }
func (s *sink) Deferred() bool                   { return s.load.Mode == endpoint.Replace }

func (s *sink) Deduper() endpoint.Deduper { return s }
func (s *sink) Close() error              { return nil }

func (s *sink) Commit(context.Context) ([]string, error) {
	if s.Deferred() {
		s.show()
	}
	return nil, nil
}

func (s *sink) Write(ctx context.Context, w endpoint.Write) (endpoint.Result, error) {
	if s.screen != nil {
		if err := s.screen(w); err != nil {
			return endpoint.Result{}, err
		}
	}
	rows := w.Rows.Len()
	for _, children := range w.Children {
		for _, batch := range children.Rows {
			rows += batch.Len()
		}
	}
	if o, ok := ctx.Value(operationsKey{}).(*Operations); ok {
		o.Writes.Add(1)
		o.Rows.Add(int64(rows))
	}
	if w.Op == endpoint.Merge {
		return s.merge(ctx, w.Rows)
	}
	for i := range w.Rows.Len() {
		row, id := w.Rows.Row(i, nil), uuid.Nil
		if w.Op == endpoint.Delete {
			key := row
			row = slices.Repeat([]data.Value{data.UnsetValue()}, len(s.load.Schema))
			for k, column := range s.load.Key {
				row[column] = key[k]
			}
		}
		if w.IDs != nil {
			id = w.IDs[i]
		}
		s.noteChildren(w.Children, i, s.note(w.Op, row, id))
	}
	return endpoint.Result{}, nil
}

// noteChildren adds the rows that are created with row i of a write, which now has those cells.
func (s *sink) noteChildren(all []endpoint.Children, i int, parent []data.Value) {
	for _, children := range all {
		given := s.layer.columns.Index(children.Gives)
		for k, id := range children.IDs[i] {
			row := children.Rows[i].Row(k, nil)
			if given >= 0 {
				row[children.Column] = parent[given]
			}
			children.Sink.(*sink).note(endpoint.Create, row, id)
		}
	}
}

// note adds a write to the layer, and gives a new row the id that it would get. It returns the row as it was added.
func (s *sink) note(op endpoint.Op, row []data.Value, id uuid.UUID) []data.Value {
	if s.generated >= 0 {
		generated := data.UnsetValue()
		switch kind := s.layer.columns[s.generated].Kind; {
		case id != uuid.Nil:
			generated = data.UUIDValue(id)
		case op == endpoint.Create && kind == data.UUID:
			generated = data.UUIDValue(uuid.New())
		case op == endpoint.Create:
			generated, _ = convert.Plain(kind).Convert(data.IntValue(s.serial.Add(-1))) // no counter gives these
		}
		row = append(row, generated)
	} else if id != uuid.Nil {
		row[s.layer.columns.Index(s.description.ID)] = data.UUIDValue(id)
	}
	s.layer.add(op, row)
	return row
}

// merge works out what the destination's own merge would do.
func (s *sink) merge(ctx context.Context, rows *data.Batch) (r endpoint.Result, err error) {
	if s.fresh && s.layer.forgetful && s.lacking == nil && s.load.Mode != endpoint.UpdateOnly {
		s.layer.add(endpoint.Create, nil)
		return endpoint.Result{Created: rows.Len()}, nil
	}
	names := s.load.Schema.Names()
	if normalizer := s.real.Features().Normalizer; normalizer != nil && normalizer.Normalizes(names) {
		if rows, err = normalizer.Normalize(ctx, names, rows); err != nil {
			return r, err
		}
	}
	var held endpoint.Matches
	if !s.fresh {
		if held, err = s.layer.below.Find(ctx, s.layer.identity, rows.Project(s.load.Key), names); err != nil {
			return r, err
		}
	}
	at, matches := make([]int, rows.Len()), make([]int, rows.Len())
	for i, k := range held.Keys {
		at[k], matches[k] = i, matches[k]+1
	}

	var row, old []data.Value
	rule, differs := merge.Rule{Columns: merge.Updatable(s.load.Schema), Newest: s.load.Newest}, make([]bool, len(names))
	for i := range rows.Len() {
		var refusal error
		row = rows.Row(i, row)
		switch {
		case matches[i] > 1:
			refusal = endpoint.ErrSeveral
		case matches[i] == 0 && s.load.Mode == endpoint.UpdateOnly, matches[i] == 1 && s.load.Mode == endpoint.InsertOnly:
			r.Filtered = append(r.Filtered, i)
		case matches[i] == 1:
			old = held.Rows.Row(at[i], old)
			refusal = s.update(&r, i, row, rule.Decide(row, old, differs))
		case s.lacking != nil:
			refusal = s.lacking
		default:
			r.Created++
			s.note(endpoint.Create, row, uuid.Nil)
		}
		if refusal != nil {
			r.Failed = append(r.Failed, endpoint.Failure{Row: i, Err: refusal})
		}
	}
	return r, nil
}

func (s *sink) update(r *endpoint.Result, i int, row []data.Value, outcome merge.Outcome) error {
	switch outcome {
	case merge.Same:
		r.Unchanged++
	case merge.Unranked:
		return endpoint.ErrUnranked
	case merge.HeldWins:
		r.Superseded = append(r.Superseded, i)
	case merge.SourceWins:
		r.Updated++
		s.note(endpoint.Update, row, uuid.Nil)
	}
	return nil
}

// Landed implements [endpoint.Deduper], for the writes that a real run left in doubt.
func (s *sink) Landed(ctx context.Context, token uuid.UUID) (bool, []int, error) {
	if s.real.Describe().Schema == nil {
		return false, nil, nil // asking a folder would publish what is pending
	}
	real, err := s.real.Open(ctx, s.load) // the table and its ledger are there, so this makes neither
	if err != nil {
		return false, nil, err
	}
	defer real.Close()
	return real.Deduper().Landed(ctx, token)
}

// Forget implements [endpoint.Deduper].
func (s *sink) Forget(context.Context) error { return nil }
