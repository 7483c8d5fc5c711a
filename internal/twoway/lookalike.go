package twoway

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/twoway/record"
)

// A lone row need not be new. It may be one that was renamed, or that was created with no reply, or whose
// partner was renamed while the state was lost. Only their other fields can tell.

// sortOutLookalikes pairs the lone rows that certainly belong to a record, and holds back those that may.
func (c *cycle) sortOutLookalikes(ctx context.Context) error {
	for _, s := range record.Sides {
		if err := c.findRenamed(ctx, s); err != nil {
			return err
		}
		if err := c.findCreated(ctx, s); err != nil {
			return err
		}
	}
	return c.findSuspects(ctx)
}

// eachLone calls visit with the lone rows of a side that pass, as they are now.
func (c *cycle) eachLone(ctx context.Context, s record.Side, pass func(*item) bool, visit func(*item) error) error {
	only, t := newLists(c.file), c.Plan.tables[s]
	only[s] = c.lone[s]
	return c.eachBatch(ctx, only, func(ctx context.Context, items []*item) error {
		items = pick(items, func(it *item) bool { return it.lone() && pass(it) })
		found, err := t.find(ctx, t.id, each(items, func(it *item) string { return it.IDs[s] }))
		for i := 0; err == nil && i < len(items); i++ {
			if len(found[i]) == 1 {
				items[i].attach(s, found[i][0])
				err = visit(items[i])
			}
		}
		return err
	})
}

func anyItem(*item) bool { return true }

// adopt gives a record the lone row that it has been found to be, and brings it up to date.
func (c *cycle) adopt(ctx context.Context, s record.Side, adopted map[*item]*item) error {
	var items []*item
	for it, lone := range adopted {
		it.attach(s, lone.rows[s])
		it.stored.ids[s], it.unsure = lone.stored.ids[s], false
		it.Set(record.Deleted|record.Held, false)
		items = append(items, it)
	}
	if err := c.reconcile(ctx, items); err != nil {
		return err
	}
	return c.sortOut(ctx, items)
}

// findRenamed follows the rows whose pair is their id. A new row is one that has just gone,
// if it has the same values in all other fields, and no other row of the table has those.
func (c *cycle) findRenamed(ctx context.Context, s record.Side) error {
	t := c.Plan.tables[s]
	if !t.pairIsID() || c.lone[s].count == 0 {
		return nil
	}
	content := func(hash func(f int) record.Hash) (sum record.Hash) {
		for f := len(t.pair); f < t.fields; f++ {
			sum = record.Mix(sum, hash(f))
		}
		return sum
	}
	gone, only := map[record.Hash][]*item{}, newLists(c.file)
	only[s.Other()] = c.bereft[s.Other()]
	err := c.eachBatch(ctx, only, func(_ context.Context, items []*item) error {
		for _, it := range pick(items, func(it *item) bool { return it.Is(record.Deleted) && !it.Is(record.Buried) }) {
			sum := content(func(f int) record.Hash { return it.Bases[f].Held[s] })
			gone[sum] = append(gone[sum], it)
		}
		return nil
	})
	if err != nil || len(gone) == 0 {
		return err
	}
	adopted := map[*item]*item{}
	err = c.eachLone(ctx, s, anyItem, func(lone *item) error {
		was := gone[content(func(f int) record.Hash { return lone.rows[s].Fields[f] })]
		if len(was) != 1 {
			return nil
		}
		distinct, err := t.isDistinct(ctx, lone.rows[s])
		if distinct {
			adopted[was[0]] = lone
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.adopt(ctx, s, adopted)
}

// isDistinct reports whether a row has text outside its pair, and no other row has the same.
func (t *table) isDistinct(ctx context.Context, r *row) (bool, error) {
	by := slices.DeleteFunc(data.Span(len(t.pair), t.fields), func(f int) bool { return r.values[f].Kind() != data.Text || isBlank(r.values[f]) })
	if len(by) == 0 {
		return false, nil
	}
	found, err := t.find(ctx, by, []string{encode(r.values, by)})
	return err == nil && len(found[0]) == 1, err
}

// findCreated looks among a side's lone rows for those whose create got no reply. One that
// holds all that was sent is taken. One that holds some of it is held back until the user decides.
func (c *cycle) findCreated(ctx context.Context, s record.Side) error {
	unsure := pick(c.unsure, func(it *item) bool { return it.unsure && it.IDs[s] == "" && it.Creating() != nil })
	if unsure == nil {
		return nil
	}
	adopted, strangers := map[*item]*item{}, 0
	err := c.eachLone(ctx, s, func(it *item) bool { return !it.stored.known() || it.Is(record.Open) }, func(lone *item) error {
		resembles := false
		for _, it := range unsure {
			shared, sent := sharedCells(it.Creating(), lone.rows[s])
			if shared == sent && sent > 0 && adopted[it] == nil {
				adopted[it] = lone
				return nil
			}
			resembles = resembles || shared > 0
		}
		strangers++
		if resembles && c.InDoubt == "" {
			c.heldBack[keyOf(s, lone.IDs[s])] = errMayBeCreated
		}
		return nil
	})
	if err == nil {
		err = c.adopt(ctx, s, adopted)
	}
	if err != nil {
		return err
	}
	return c.decideUnsure(ctx, pick(unsure, func(it *item) bool { return adopted[it] == nil }), strangers)
}

var errMayBeCreated = &fault.Error{
	Class: fault.BadRow, Msg: "the row may be one that was created with no reply", Fix: "give its pair to the row that may have been created, or see that row's reject",
}

// sharedCells counts the values that the last create sent, and those of them that a row holds.
func sharedCells(creates []*record.Write, r *row) (shared, sent int) {
	for _, c := range creates[len(creates)-1].Cells {
		if c.Sent == record.Any || c.Sent.Blank() {
			continue
		}
		sent++
		if r.Fields[c.Field] == c.Sent {
			shared++
		}
	}
	return shared, sent
}

// decideUnsure ends the doubts of creates that can no longer land, if no new row is there that could be theirs, or if the user has decided.
func (c *cycle) decideUnsure(ctx context.Context, unsure []*item, strangers int) error {
	for _, it := range unsure {
		over := !slices.ContainsFunc(it.Creating(), func(w *record.Write) bool { return time.UnixMilli(w.Until).After(c.began) })
		switch {
		case c.InDoubt == endpoint.Skip:
			it.Doubts = nil
			it.Set(record.Deleted, true)
			if err := c.bereft.add(it); err != nil {
				return err
			}
		case over && (strangers == 0 || c.InDoubt == endpoint.Resend):
			it.Doubts = nil
		}
	}
	return c.book.store(ctx, unsure)
}

// findSuspects holds back the rows that had no partner when the state was lost, and share most of their text with such a row of the other side.
func (c *cycle) findSuspects(ctx context.Context) error {
	if c.lone[0].count == 0 || c.lone[1].count == 0 || c.InDoubt == endpoint.Resend {
		return nil
	}
	type text struct {
		field int
		hash  record.Hash
	}
	textsOf := func(r *row) (texts []text) {
		for f := len(c.Plan.tables[0].pair); f < len(r.Fields); f++ {
			if r.values[f].Kind() == data.Text && !isBlank(r.values[f]) {
				texts = append(texts, text{f, r.Fields[f]})
			}
		}
		return texts
	}
	isSuspect := func(it *item) bool { return it.Is(record.Suspect) }
	holders := map[text][]*row{}
	err := c.eachLone(ctx, record.Left, isSuspect, func(it *item) error {
		for _, t := range textsOf(it.rows[record.Left]) {
			holders[t] = append(holders[t], it.rows[record.Left])
		}
		return nil
	})
	if err != nil || len(holders) == 0 {
		return err
	}
	return c.eachLone(ctx, record.Right, isSuspect, func(it *item) error {
		texts, shared := textsOf(it.rows[record.Right]), map[*row]int{}
		for _, t := range texts {
			if len(holders[t]) == 1 {
				shared[holders[t][0]]++
			}
		}
		for left, n := range shared {
			if 2*n >= len(texts) {
				c.holdBackTwins([2]*row{left, it.rows[record.Right]})
			}
		}
		return nil
	})
}

func (c *cycle) holdBackTwins(rows [2]*row) {
	for _, s := range record.Sides {
		other := c.Plan.tables[s.Other()]
		c.heldBack[keyOf(s, rows[s].id)] = &fault.Error{
			Class: fault.BadRow, Msg: "the state was lost, and the row may be one that the other side has under another pair",
			Detail: "it is like " + other.label(rows[s.Other()]) + " in " + other.name,
			Fix:    "give both the same pair or, if they are two records, run with --in-doubt resend",
		}
	}
}
