package twoway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/explain"
	"github.com/sluice/sluice/internal/twoway/record"
	"github.com/sluice/sluice/internal/verify"
	"github.com/sluice/sluice/internal/words"
)

// A Report is what a rehearsal has found of one record.
type Report struct {
	plan *Plan
	key  string
	// rows has each side's values, or nil.
	rows    [2][]data.Value
	done    [2]deed
	changes []Change
	// problems has what cannot be done, with its reject.
	problems []reported
	deleted  bool
}

type reported struct {
	place
	data.Reject
}

// A Change is one cell that a rehearsal would write.
type Change struct {
	To    record.Side
	Field int
	Value data.Value
}

func (t *tally) reportOf(it *item) *Report {
	r := &Report{plan: t.plan, key: t.label(it), done: it.done, changes: it.changes, deleted: it.Is(record.Deleted)}
	for s, read := range it.rows {
		if read != nil {
			r.rows[s] = read.values
		}
	}
	for _, p := range it.problems {
		r.problems = append(r.problems, reported{p.place, t.rejectOf(it, p)})
	}
	return r
}

// A preview is what a rehearsal would write to one field of one side.
type preview struct {
	rows     int
	examples []string
}

// tell takes in the last word on a record, which is nil outside a rehearsal.
func (t *tally) tell(r *Report) error {
	if r == nil {
		return nil
	}
	const examples = 3
	for _, c := range r.changes {
		at := place{c.To, c.Field}
		p := cmp.Or(t.previews[at], new(preview))
		t.previews[at] = p
		p.rows++
		if p.rows <= examples {
			p.examples = append(p.examples, fmt.Sprintf("%s from %s to %s", r.key, quote(r.rows[c.To][c.Field]), quote(c.Value)))
		}
	}
	if t.options.Watch == nil {
		return nil
	}
	return t.options.Watch(*r)
}

func (t *tally) previewNotes(s record.Side) (notes []string) {
	for f := range t.plan.fields {
		if p := t.previews[place{s, f}]; p != nil {
			notes = append(notes, fmt.Sprintf("%s would change in %s, such as %s", t.plan.column(s, f).Name, words.Plural(p.rows, "row"), strings.Join(p.examples, "; ")))
		}
	}
	return notes
}

// valueFor returns the other side's value of a field as a side would hold it or, where that is not known, as it is.
func (r Report) valueFor(s record.Side, f int) data.Value {
	if i := slices.IndexFunc(r.changes, func(c Change) bool { return c.To == s && c.Field == f }); i >= 0 {
		return r.changes[i].Value
	}
	field, read := &r.plan.fields[f], r.rows[s.Other()][f]
	if carried, err := field.into[s].carry(read); err == nil && field.parent == nil {
		return carried
	}
	return read
}

// Verify adds the record to the verdict on a side, and returns its differences there.
func (r Report) Verify(side string, v *verify.Verdict) (differences []verify.Difference) {
	s := r.plan.sideNamed(side)
	var fields []int
	for _, c := range r.changes {
		if c.To == s {
			fields = append(fields, c.Field)
		}
	}
	rejected, extra := false, r.done[s] == deleted
	for _, p := range r.problems {
		switch {
		case p.Cause == CauseDeletedAndEdited, strings.HasPrefix(p.Cause, engine.CauseDeleteHeld):
			extra = r.rows[s] != nil
		case p.side != s:
		case IsConflict(p.Reject):
			fields = append(fields, p.field)
		default:
			rejected = true
		}
	}
	if r.rows[s.Other()] != nil {
		v.Read++
	}
	switch {
	case extra:
		v.Extra++
		return []verify.Difference{{Kind: "extra", Key: r.key}}
	case r.rows[s.Other()] == nil:
	case r.done[s] == created:
		v.Missing++
		return []verify.Difference{{Kind: "missing", Key: r.key}}
	case fields != nil:
		v.Different++
	case rejected:
		v.Rejected++
	case r.rows[s] == nil:
		v.Filtered++
	default:
		v.Matching++
	}
	for _, f := range fields {
		column := r.plan.column(s, f).Name
		v.Columns[column]++
		differences = append(differences, verify.Difference{
			Kind: "different", Key: r.key, Column: column, Source: verify.Spell(r.valueFor(s, f)), Destination: verify.Spell(r.rows[s][f]),
		})
	}
	return differences
}

// Explain tells the record's story as it bears on a side. With no side, that is one where something is to be done.
func (r Report) Explain(side string) explain.Explanation {
	s := r.plan.sideNamed(side)
	if s == record.Neither {
		s = r.plan.first.Other()
		if r.problems != nil {
			s = r.problems[0].side
		} else if r.done[s] == untouched && (r.done[s.Other()] != untouched || r.rows[s.Other()] == nil) {
			s = s.Other()
		}
	}
	own, other := r.plan.tables[s], r.plan.tables[s.Other()]
	e := explain.Explanation{InDestination: r.rows[s] != nil, Position: other.Place.Table + " in " + other.name}
	e.Outcome, e.Reason = r.outcome(s)
	for f := range r.plan.fields {
		from := other.columns[f].Name
		field := explain.Field{Name: own.columns[f].Name, From: from + " in " + other.name, Source: map[string]*string{}}
		if r.rows[s] != nil {
			field.Destination = verify.Spell(r.rows[s][f])
		}
		if r.rows[s.Other()] != nil {
			read := r.rows[s.Other()][f]
			field.Source[from], e.Line = verify.Spell(read), append(e.Line, explain.Cell{Name: from, Value: verify.Spell(read)})
			field.Value = verify.Spell(r.valueFor(s, f))
		}
		field.Differs = slices.ContainsFunc(r.changes, func(c Change) bool { return c.Field == f })
		for _, p := range r.problems {
			if p.field == f && IsConflict(p.Reject) {
				field.Differs = true
			} else if p.field == f {
				field.Problem = p.Reason()
			}
		}
		e.Fields = append(e.Fields, field)
	}
	return e
}

func (r Report) outcome(s record.Side) (outcome, reason string) {
	own, other := r.plan.tables[s].name, r.plan.tables[s.Other()].name
	var reasons []string
	for _, p := range r.problems {
		reasons = append(reasons, strings.TrimPrefix(p.Column+": "+p.Reason(), ": "))
	}
	switch {
	case reasons != nil:
		return "rejected", strings.Join(reasons, "; ")
	case r.done[s] == created:
		return "absent", "only " + other + " has it, and the next run creates it in " + own
	case r.done[s] == updated:
		return "updated", "the next run writes the fields that differ to " + own
	case r.done[s] == deleted:
		return "deleted", other + " has deleted it, and the next run deletes it in " + own
	case r.deleted && r.rows[s] == nil:
		return "deleted", own + " has deleted it, so it is not made again"
	case r.deleted:
		return "deleted", other + " has deleted it, so it is not made again there"
	case r.rows[s] == nil:
		return "filtered", "only " + other + " has it, and create leaves out " + own
	}
	return "unchanged", own + " needs nothing from " + other
}
