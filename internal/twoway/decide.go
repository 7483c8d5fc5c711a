package twoway

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/twoway/record"
)

// A decider turns records into the writes that they need.
type decider struct {
	*cycle
	// links has what the references of a field on a side come to on the other.
	links  map[place]map[string]link
	writes [2][]*outgoing
}

func (d *decider) decide(ctx context.Context, items []*item) error {
	needed := func(it *item, f int) bool { return it.Paired() && !d.untouched(it, f) || !it.Paired() && it.create }
	if err := d.followReferences(ctx, items, data.Span(0, len(d.Plan.fields)), needed); err != nil {
		return err
	}
	for _, it := range items {
		it.problems, it.waits = nil, false
		switch {
		case it.Paired():
			d.copyFields(it)
		case it.First() == record.Neither:
		case it.remove:
			d.remove(it)
		case it.create && !it.Is(record.Deleted):
			d.create(it)
		}
	}
	return nil
}

func (d *decider) untouched(it *item, f int) bool {
	return it.Bases[f].Untouched(it.hashes(f)) && !d.Full
}

// followReferences works out what the references in some fields come to, where that is needed.
func (d *decider) followReferences(ctx context.Context, items []*item, fields []int, needed func(it *item, f int) bool) (err error) {
	d.links = map[place]map[string]link{}
	for _, f := range fields {
		field := &d.Plan.fields[f]
		for i := 0; field.parent != nil && i < len(record.Sides); i++ {
			s := record.Sides[i]
			var values []data.Value
			for _, it := range items {
				if it.rows[s] != nil && !isBlank(it.rows[s].values[f]) && needed(it, f) {
					values = append(values, it.rows[s].values[f])
				}
			}
			if values == nil {
				continue
			}
			d.links[place{s, f}], err = field.parent.follow(ctx, d.parents[field.parent.plan], s, values)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// carry returns one side's value of a field as the other would hold it.
func (d *decider) carry(it *item, from record.Side, f int) (data.Value, error) {
	field, v := &d.Plan.fields[f], it.rows[from].values[f]
	if field.parent == nil || isBlank(v) || v.Kind() == data.Bad {
		return field.into[from.Other()].carry(v)
	}
	l := d.links[place{from, f}][encode([]data.Value{v}, []int{0})]
	if l.err != nil || l.value == newRow || l.value.Kind() == data.UUID {
		return l.value, l.err
	}
	return field.into[from.Other()].converter.Convert(l.value)
}

// copyFields decides each field of a pair by itself.
func (d *decider) copyFields(it *item) {
	var writes [2]*outgoing
	for f := range d.Plan.fields {
		if d.untouched(it, f) {
			continue
		}
		verdict, value := d.judge(it, f)
		if verdict.Action != record.Copy {
			continue
		}
		to := verdict.From.Other()
		if writes[to] == nil {
			writes[to] = d.newWrite(it, to, endpoint.Update)
			d.writes[to] = append(d.writes[to], writes[to])
		} else if it.trouble != nil && it.trouble.singly[to] {
			continue
		}
		writes[to].set(f, value, verdict.Overwrites)
	}
}

// judge returns what to do about a field and, if that is to copy it, the value to write. It rejects what cannot be done.
func (d *decider) judge(it *item, f int) (verdict record.Verdict, value data.Value) {
	var carried [2]data.Value // by the side that it comes from
	var errs [2]error
	var alike, nearlyAlike bool
	for _, s := range record.Sides {
		held := it.rows[s.Other()].values[f]
		carried[s], errs[s] = d.carry(it, s, f)
		if errs[s] != nil {
			continue
		}
		column := d.Plan.column(s.Other(), f)
		alike = alike || same(carried[s], held) || !column.StoresIsGuess && column.Holds(carried[s], held)
		nearlyAlike = nearlyAlike || d.Full && (isRounded(carried[s], held) || isRespelled(carried[s], held))
	}
	base, now := &it.Bases[f], it.hashes(f)
	if base.Untouched(now) && !alike && !nearlyAlike {
		base.Standing = record.Contested // under Full: a map has changed, say
	}
	for _, s := range record.Sides {
		// Whether two references differ shows only once their rows have partners.
		if !alike && errors.Is(errs[s], errWaiting) && base.Edited(s, now[s]) && d.Plan.fields[f].Rule.Owner != s.Other() {
			it.reject(place{s.Other(), f}, it.rows[s].values[f], errs[s])
			return record.Verdict{}, value
		}
	}
	verdict = base.Decide(d.Plan.fields[f].Rule, now, alike)
	if verdict.Action == record.Conflict {
		verdict = d.conflict(it, f)
	}
	if verdict.Action != record.Copy {
		return verdict, value
	}
	at := place{verdict.From.Other(), f}
	if err := cmp.Or(errs[verdict.From], it.refusal(at), d.unwritable(it, at)); err != nil {
		it.reject(at, it.rows[verdict.From].values[f], err)
		return record.Verdict{}, value
	}
	return verdict, carried[verdict.From]
}

func (d *decider) unwritable(it *item, at place) error {
	if why := d.Plan.fixed(at.side, at.field); why != "" {
		return fault.Rowf("the column cannot be changed: %s", why)
	}
	if held := it.rows[at.side].values[at.field]; held.Kind() == data.Bad {
		return fault.Rowf("what the row holds cannot be read, and is left: %s", held.Reason())
	}
	return nil
}

// conflict returns the verdict that somebody has picked, or else rejects the field.
func (d *decider) conflict(it *item, f int) record.Verdict {
	for _, s := range record.Sides {
		if err := it.refusal(place{s, f}); err != nil {
			it.reject(place{s, f}, it.rows[s.Other()].values[f], err)
			return record.Verdict{}
		}
	}
	first, cause := d.Plan.first, CauseBothEdited
	if it.Bases[f].Standing != record.Agreed {
		cause = CauseNoBase
	}
	has := func(s record.Side) string { return d.Plan.tables[s].name + " has " + quote(it.rows[s].values[f]) }
	p := problem{place{first, f}, it.rows[first].values[f], &fault.Error{Class: fault.BadRow, Msg: cause, Detail: has(first) + ", and " + has(first.Other()), Fix: fixConflict}}
	if side := d.tally.picked(it, p); side != record.Neither {
		return record.Verdict{Action: record.Copy, From: side, Overwrites: true}
	}
	it.problems = append(it.problems, p)
	return record.Verdict{}
}

// create makes the missing row of all that the other holds.
func (d *decider) create(it *item) {
	from, to := it.First(), it.First().Other()
	if err := cmp.Or(it.refusal(place{to, wholeRow}), d.awaitEarlier(it)); err != nil {
		it.reject(place{to, d.Plan.tables[to].columns[:len(d.Plan.fields)].Index(fault.As(err).Column)}, data.Value{}, err)
		return
	}
	w, waits := d.newWrite(it, to, endpoint.Create), false
	for f, field := range d.Plan.fields {
		column, v := d.Plan.column(to, f), it.rows[from].values[f]
		carried, err := d.carry(it, from, f)
		switch deferred := errors.Is(err, errWaiting) && d.upcoming[field.parent.plan] && !column.NotNull && !field.Pairs; {
		case column.ReadOnly != "", isBlank(v) && (field.Pairs || column.NotNull && !column.Needed || d.Plan.tables[to].versioned()):
			w.Cells = append(w.Cells, record.Cell{Field: f, From: it.rows[from].Fields[f], Sent: record.Null})
		case column.UpdateOnly, deferred: // it follows as an edit
			w.Cells = append(w.Cells, record.Cell{Field: f, From: record.Null, Sent: record.Any})
			waits = waits || deferred
		case err != nil:
			it.reject(place{to, f}, v, err)
			return
		default:
			w.set(f, carried, false)
		}
	}
	it.waits = waits
	d.writes[to] = append(d.writes[to], w)
}

var errMayLand = &fault.Error{Class: fault.BadRow, Msg: "an earlier create of the row got no reply, and may still land", Fix: "run again later"}

// awaitEarlier fails if another create could double one that is in doubt.
func (d *decider) awaitEarlier(it *item) error {
	for _, w := range it.Creating() {
		t := d.Plan.tables[w.To]
		if t.ID != "" || w.Pair != "" && t.isUnique(t.pair) {
			continue
		}
		// Its row, if it has one, was not there when this cycle looked.
		if until := time.UnixMilli(w.Until); until.After(d.began) || !it.unsure {
			d.lookAgain = write.Later(d.lookAgain, until)
		}
		if it.unsure {
			return endpoint.ErrMayExist
		}
		return errMayLand
	}
	return nil
}

// remove deletes the remaining row, unless it has been edited since that was decided.
func (d *decider) remove(it *item) {
	s := it.First()
	if err := it.refusal(place{s, wholeRow}); err != nil {
		it.reject(place{s, wholeRow}, data.Value{}, err)
		return
	}
	if p, edited := d.deletedAndEdited(it); edited && d.tally.picked(it, p) != s.Other() {
		it.problems = append(it.problems, p)
		return
	}
	d.writes[s] = append(d.writes[s], d.newWrite(it, s, endpoint.Delete))
}

func (d *decider) newWrite(it *item, to record.Side, op endpoint.Op) *outgoing {
	w := &outgoing{item: it, op: op, Write: record.Write{To: to, Creates: op == endpoint.Create}}
	w.values = slices.Repeat([]data.Value{data.UnsetValue()}, len(d.Plan.tables[to].columns))
	if read := it.rows[to]; read != nil {
		w.Version, w.Sum = read.Version, read.Sum()
	}
	return w
}
