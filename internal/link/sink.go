package link

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/pace"
)

// A sink writes rows that are known by a system's ids. The destination's own is open on the table's id in their place.
type sink struct {
	endpoint.Sink
	table *Table
	load  endpoint.Load
	pairs *Pairs
	// key is the column of the ids.
	key int
	// unanswered has the source's ids whose creates this load has lost, which the user has yet to hear of.
	unanswered sync.Map
	// guarded holds back all creates until the first has shown that the pairs were not lost.
	guard   chan struct{}
	guarded bool
}

// Open implements [endpoint.Destination].
func (t *Table) Open(ctx context.Context, l endpoint.Load) (endpoint.Sink, error) {
	if len(l.Key) != 1 || t.pairs[l.Schema[l.Key[0]].Name] == nil {
		return t.Destination.Open(ctx, l)
	}
	s := &sink{table: t, load: l, key: l.Key[0], guard: make(chan struct{}, 1), pairs: t.pairs[l.Schema[l.Key[0]].Name]}
	for _, pairs := range t.pairs {
		if err := pairs.loadToWrite(ctx); err != nil {
			return nil, err
		}
	}
	s.guarded = t.outside == nil || !s.pairs.isEmpty() || l.InDoubt == endpoint.Resend
	l.Schema, l.Returns, l.ExactKey = slices.Clone(l.Schema), []string{t.identity().Name}, false
	l.Schema[s.key] = t.identity()
	var err error
	s.Sink, err = t.Destination.Open(ctx, l)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Commit implements [endpoint.Sink].
func (s *sink) Commit(ctx context.Context) ([]string, error) {
	notes, err := s.Sink.Commit(ctx)
	if err == nil && s.table.outside != nil {
		err = s.table.outside.seal(ctx)
	}
	return notes, err
}

// Write implements [endpoint.Sink].
func (s *sink) Write(ctx context.Context, w endpoint.Write) (r endpoint.Result, err error) {
	ctx = pace.InSlot(ctx, w.User)
	if w.Op == endpoint.Delete {
		return s.remove(ctx, w)
	}
	ids, err := s.liveIDs(ctx, w)
	if err != nil {
		return r, err
	}
	var fresh, there []int
	for row, id := range ids {
		switch exists := !id.Absent(); {
		case exists && s.load.Mode == endpoint.InsertOnly && w.Op == endpoint.Merge, !exists && (s.load.Mode == endpoint.UpdateOnly || w.Op == endpoint.Update):
			r.Filtered = append(r.Filtered, row)
		case exists:
			there = append(there, row)
		default:
			fresh = append(fresh, row)
		}
	}
	// New rows go first. If the rest then fail, the pairs keep those from being created again.
	if err := s.create(ctx, w, fresh, &r); err != nil {
		return endpoint.Result{}, err
	}
	if err := s.mark(ctx, w, there); err != nil {
		return endpoint.Result{}, err
	}
	if there != nil {
		update := s.part(w, there, ids)
		update.Op, update.Each = endpoint.Update, w.Each || fresh != nil
		updated, err := s.send(ctx, update)
		if err != nil {
			return endpoint.Result{}, err
		}
		addResult(&r, updated, there)
	}
	return r, nil
}

// send writes to the destination, unless a pair that the write rests on may have been lost.
func (s *sink) send(ctx context.Context, w endpoint.Write) (endpoint.Result, error) {
	if err := s.table.err(); err != nil {
		return endpoint.Result{}, err
	}
	return s.Sink.Write(ctx, w)
}

// pairOf returns a row's pair with an id. A service that assigns ids is not known to reuse them, so its pairs have no marks.
func (s *sink) pairOf(w endpoint.Write, row int, id data.Value) Pair {
	pair := Pair{Source: s.sourceID(w, row), ID: id.Clone()}
	if s.table.outside == nil {
		pair.marks = pair.marks.with(marksOf(s.load.Schema, s.key, w.Rows, row))
	}
	return pair
}

// mark adds to their pairs the values that some rows are about to be given.
func (s *sink) mark(ctx context.Context, w endpoint.Write, rows []int) error {
	var changed []Pair
	for _, row := range rows {
		sent := s.pairOf(w, row, data.Value{})
		pair, known := s.pairs.pairOf(sent.Source)
		if all := pair.marks.with(sent.marks); known && all != pair.marks {
			pair.marks = all
			changed = append(changed, pair)
		}
	}
	return s.pairs.amend(ctx, changed, nil)
}

func (s *sink) sourceID(w endpoint.Write, row int) string {
	return strings.Clone(w.Rows.Cols[s.key].At(row).Raw())
}

// liveIDs returns the id of each row that is in the destination, and null for the others.
func (s *sink) liveIDs(ctx context.Context, w endpoint.Write) ([]data.Value, error) {
	ids := make([]data.Value, w.Rows.Len())
	if w.Op != endpoint.Merge { // the engine has just looked
		for row := 0; w.Op == endpoint.Update && row < len(ids); row++ {
			ids[row], _ = s.pairs.idOf(s.sourceID(w, row))
		}
		return ids, s.pairs.err()
	}
	found, err := s.table.Find(ctx, []string{s.load.Schema[s.key].Name}, w.Rows.Project(s.load.Key), []string{s.table.identity().Name})
	for i, row := range found.Keys {
		ids[row] = found.Rows.Cols[0].At(i)
	}
	return ids, err
}

// part returns some rows of a write, with the table's ids in the key. With no ids, that is left unset.
func (s *sink) part(w endpoint.Write, rows []int, ids []data.Value) endpoint.Write {
	w.Rows = w.Rows.Take(rows)
	w.Rows.Cols[s.key] = data.Column{}
	for _, row := range rows {
		id := data.UnsetValue()
		if ids != nil {
			id = ids[row]
		}
		w.Rows.Cols[s.key].Append(id)
	}
	w.Children = slices.Clone(w.Children)
	for i, c := range w.Children {
		w.Children[i].Rows, w.Children[i].IDs = nil, nil
		for _, row := range rows {
			w.Children[i].Rows, w.Children[i].IDs = append(w.Children[i].Rows, c.Rows[row]), append(w.Children[i].IDs, c.IDs[row])
		}
	}
	return w
}

// addResult adds the result of a write of some rows to that of all.
func addResult(all *endpoint.Result, part endpoint.Result, rows []int) {
	all.Created, all.Updated, all.Unchanged = all.Created+part.Created, all.Updated+part.Updated, all.Unchanged+part.Unchanged
	for _, i := range part.Superseded {
		all.Superseded = append(all.Superseded, rows[i])
	}
	for _, i := range part.Filtered {
		all.Filtered = append(all.Filtered, rows[i])
	}
	for _, f := range part.Failed {
		all.Failed = append(all.Failed, endpoint.Failure{Row: rows[f.Row], Err: f.Err})
	}
}

// remove deletes rows, and then their pairs. The write holds only the source's ids.
func (s *sink) remove(ctx context.Context, w endpoint.Write) (r endpoint.Result, err error) {
	sources := w.Rows.Cols[0]
	var rows []int
	_, w.Rows, rows, err = s.table.search(ctx, []string{s.load.Schema[s.key].Name}, w.Rows)
	if err != nil || rows == nil {
		return r, err
	}
	deleted, err := s.send(ctx, w)
	if err != nil {
		return r, err
	}
	addResult(&r, deleted, rows)
	failed := map[int]bool{}
	for _, f := range r.Failed {
		failed[f.Row] = true
	}
	var gone []string
	for _, row := range rows {
		if !failed[row] {
			gone = append(gone, strings.Clone(sources.At(row).Raw()))
		}
	}
	return r, s.pairs.amend(ctx, nil, gone)
}
