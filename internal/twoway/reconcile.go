package twoway

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/twoway/record"
)

// sparePasses is how often a record's writes may meet an edit, or go unanswered, before it is left for the next run.
const sparePasses = 8

var errRestless = &fault.Error{Class: fault.BadRow, Msg: "the row kept changing, or its writes got no reply", Fix: "run again"}

// reconcile reads records, and writes to them until each side holds what it should or has refused it.
func (c *cycle) reconcile(ctx context.Context, items []*item) error {
	for _, it := range items {
		c.tally.recall(it)
		for _, s := range record.Sides {
			it.stale[s] = it.rows[s] == nil
		}
	}
	for pass := 0; len(items) > 0; pass++ {
		if err := (&observer{cycle: c}).observe(ctx, items); err != nil {
			return err
		}
		d := &decider{cycle: c}
		if err := d.decide(ctx, items); err != nil {
			return err
		}
		if pass == sparePasses+len(c.Plan.fields) {
			for _, w := range slices.Concat(d.writes[:]...) {
				w.item.reject(place{w.To, wholeRow}, data.Value{}, errRestless)
			}
			return nil
		}
		for _, s := range record.Sides {
			if err := c.send(ctx, s, d.writes[s]); err != nil {
				return err
			}
		}
		items = pick(items, func(it *item) bool { return it.stale != [2]bool{} })
	}
	return nil
}

func (c *cycle) send(ctx context.Context, s record.Side, writes []*outgoing) error {
	if len(writes) == 0 {
		return nil
	}
	if c.Rehearse {
		for _, w := range writes {
			w.rehearse()
			c.tally.wrote(w)
		}
		return nil
	}
	if err := c.beginChange(ctx); err != nil {
		return err
	}
	return c.senders[s].send(ctx, writes, c.tally.wrote)
}
