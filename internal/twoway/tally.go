package twoway

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/twoway/record"
	"github.com/sluice/sluice/internal/words"
)

// A tally accounts for a run's records. A record may be looked at several times, and the last counts.
type tally struct {
	plan    *Plan
	sides   [2]Side
	options Options
	picks   picks
	// open has the records that have work left, by the key of each of their rows.
	open map[data.Key]*openRecord
	// read counts the rows that each side has given, and nameless those that have no id.
	read, nameless [2]int64
	// held is why the first delete from each side was held back.
	held [2]*fault.Error

	// previews has what a rehearsal would write to each field.
	previews map[place]*preview
}

// An openRecord is what is kept of an item that has work left.
type openRecord struct {
	ids     [2]string
	done    [2]deed
	rejects [2][]data.Reject
	held    [2]*fault.Error
	report  *Report
	at      time.Time
}

func newTally(p *Plan, sides [2]Side, o Options) *tally {
	return &tally{plan: p, sides: sides, options: o, open: map[data.Key]*openRecord{}, previews: map[place]*preview{}}
}

func (t *tally) begin(phase progress.Phase, rows int) {
	for _, side := range t.sides {
		side.Progress.BeginPhase(phase, int64(rows))
	}
}

func (t *tally) scanned(read, nameless [2]int64) {
	for s := range read {
		t.read[s], t.nameless[s] = max(t.read[s], read[s]), nameless[s]
	}
}

// earlier returns what the run has kept of an item, or nil.
func (t *tally) earlier(it *item) *openRecord {
	for i := 0; len(t.open) > 0 && i < 2*len(record.Sides); i++ {
		s, ids := record.Sides[i%2], [2][2]string{it.IDs, it.stored.ids}[i/2]
		if r := t.open[keyOf(s, ids[s])]; r != nil {
			return r
		}
	}
	return nil
}

func (t *tally) lookedAtSince(it *item, since time.Time) bool {
	r := t.earlier(it)
	return r != nil && !r.at.Before(since)
}

// recall gives an item what the run has done to it, so that it is not counted twice.
func (t *tally) recall(it *item) {
	if r := t.earlier(it); r != nil {
		it.done = [2]deed{cmp.Or(it.done[0], r.done[0]), cmp.Or(it.done[1], r.done[1])}
	}
}

// wrote counts a write that has landed. It is safe for concurrent use with different items.
func (t *tally) wrote(w *outgoing) {
	counts, done := t.sides[w.To].Progress, &w.item.done[w.To]
	counts.Overwritten.Add(int64(w.overwrites))
	switch {
	case w.op == endpoint.Delete:
		*done = deleted
		counts.Deleted.Add(1)
	case *done != untouched:
	case w.op == endpoint.Create:
		*done = created
		counts.Seen.Add(1)
		counts.Created.Add(1)
	default:
		*done = updated
		counts.Seen.Add(1)
		counts.Updated.Add(1)
	}
}

// count takes in a record that a cycle has done with.
func (t *tally) count(it *item) error {
	for _, s := range record.Sides {
		for _, id := range [2]string{it.IDs[s], it.stored.ids[s]} {
			t.forget(s, id)
		}
		if it.done[s] == left {
			t.sides[s].Progress.Seen.Add(1)
			t.sides[s].Progress.Filtered.Add(1)
		}
	}
	if it.First() == record.Neither {
		return nil
	}
	var report *Report
	if t.options.Rehearse {
		report = t.reportOf(it)
	}
	if !it.Is(record.Open) {
		return t.tell(report)
	}
	r := &openRecord{ids: it.IDs, done: it.done, report: report, at: time.Now()}
	for _, p := range it.problems {
		r.rejects[p.side] = append(r.rejects[p.side], t.rejectOf(it, p))
		if h, ok := p.err.(heldDelete); ok {
			r.held[p.side] = h.why
		}
	}
	for _, s := range record.Sides {
		if it.IDs[s] != "" {
			t.open[keyOf(s, it.IDs[s])] = r
		}
	}
	return nil
}

func (t *tally) forget(s record.Side, id string) {
	if len(t.open) == 0 {
		return
	}
	if r := t.open[keyOf(s, id)]; r != nil {
		delete(t.open, keyOf(record.Left, r.ids[record.Left]))
		delete(t.open, keyOf(record.Right, r.ids[record.Right]))
	}
}

// label returns what people know a record by.
func (t *tally) label(it *item) string {
	for _, s := range [2]record.Side{t.plan.first, t.plan.first.Other()} {
		if it.rows[s] != nil {
			return t.plan.tables[s].label(it.rows[s])
		}
	}
	return ""
}

func (t *tally) rejectOf(it *item, p problem) data.Reject {
	if h, ok := p.err.(heldDelete); ok {
		return data.Reject{Key: t.label(it), Cause: h.Error()}
	}
	column := ""
	if p.field != wholeRow {
		column = t.plan.column(p.side, p.field).Name
	}
	r := progress.NewReject(data.Origin{}, t.label(it), column, p.value, p.err)
	if it.remove && !IsConflict(r) {
		r.Cause = "not deleted: " + r.Cause
	}
	return r
}

// records returns each open record once, in the order of their ids.
func (t *tally) records() []*openRecord {
	all := slices.SortedFunc(maps.Values(t.open), func(a, b *openRecord) int { return slices.Compare(a.ids[:], b.ids[:]) })
	return slices.Compact(all)
}

// openIDs returns the first row of each open record, unless they are too many to keep in the header.
func (t *tally) openIDs() (ids [2][][]byte, all bool) {
	const most = 2000
	if len(t.open) > 2*most {
		return ids, false
	}
	for _, r := range t.records() {
		s := (&record.Record{IDs: r.ids}).First()
		ids[s] = append(ids[s], []byte(r.ids[s]))
	}
	return ids, true
}

// publish lists the rejects in place of those of earlier runs, and completes the counts.
func (t *tally) publish(ctx context.Context) error {
	records := t.records()
	for _, r := range records {
		if err := t.tell(r.report); err != nil {
			return err
		}
	}
	for _, s := range record.Sides {
		if err := t.listRejects(ctx, s, records); err != nil {
			return err
		}
		counts := t.sides[s].Progress
		unchanged := max(t.read[s.Other()]-counts.Seen.Load(), 0)
		counts.Seen.Add(unchanged)
		counts.Unchanged.Add(unchanged)
		if n := counts.Overwritten.Load(); n > 0 {
			counts.Note(fmt.Sprintf("%s in %s gave way to an owner, a rule or a pick", words.Plural(n, "edit"), t.plan.tables[s].name))
		}
		counts.Note(t.previewNotes(s)...)
	}
	return t.dropPicks(ctx)
}

func (t *tally) listRejects(ctx context.Context, s record.Side, records []*openRecord) error {
	side := t.sides[s]
	var all []data.Reject
	for _, r := range records {
		all = append(all, r.rejects[s]...)
		switch {
		case r.held[s] != nil:
			t.held[s] = cmp.Or(t.held[s], r.held[s])
			side.Progress.DeletesHeld.Add(1)
		case r.rejects[s] != nil:
			side.Progress.Seen.Add(1)
			side.Progress.Rejected.Add(1)
		}
	}
	if n, other := t.nameless[s.Other()], t.plan.tables[s.Other()]; n > 0 {
		side.Progress.Seen.Add(n)
		side.Progress.Rejected.Add(n)
		all = append(all, data.Reject{
			Cause:  "the row has no id to be known by",
			Detail: fmt.Sprintf("%s of %s lack %s", words.Plural(n, "row"), other.name, strings.Join(other.columns.Project(other.id).Names(), " or ")),
		})
	}
	list := progress.NewRejects(side.State.AddRejects, side.Progress)
	for _, r := range all {
		if err := list.List(ctx, r); err != nil {
			return err
		}
	}
	if err := list.Flush(ctx); err != nil {
		return err
	}
	return side.State.Finish(ctx, func(data.Reject) bool { return true })
}

// heldError fails a run that has done all else, and has held deletes back.
func (t *tally) heldError() error {
	for s, why := range t.held {
		if why != nil {
			held := words.Plural(t.sides[s].Progress.DeletesHeld.Load(), "delete")
			return engine.HeldError{Err: &fault.Error{
				Pos: t.plan.job.At("deletes"), Msg: fmt.Sprintf("%s from %s held back", held, t.plan.tables[s].Place), Detail: why.Msg, Fix: why.Fix,
			}}
		}
	}
	return nil
}
