package twoway

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine"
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
			Kind: "different", Key: r.key, Column: column, Source: verify.Spell(r.rows[s.Other()][f]), Destination: verify.Spell(r.rows[s][f]),
		})
	}
	return differences
}
