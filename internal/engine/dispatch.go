package engine

import (
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/merge"
)

var errSeveral = &fault.Error{
	Class: fault.BadRow, Msg: "several rows in the destination have this key", Fix: "merge them, or choose a key that is unique",
}

// dispatch queues or settles each row of a matched batch.
func (w *writer) dispatch(f found) error {
	c := w.newComparer(f)
	for i := range f.at {
		left := w.left
		if err := w.dispatchRow(c, i); err != nil {
			return err
		}
		w.left = left - 1 // whether or not it was queued
	}
	return c.record(w.workers.ctx)
}

func (w *writer) dispatchRow(c *comparer, i int) error {
	ctx, t, origin := w.workers.ctx, &c.states[i], c.rows.Origins[i]
	c.move(i)
	if c.at[i] >= 0 {
		if err := c.misspelledKey(t); err != nil {
			return w.reject(ctx, endpoint.Update, c.writeBatch, i, err)
		}
	}
	switch at := c.at[i]; {
	case at == several:
		return w.reject(ctx, endpoint.Update, c.writeBatch, i, errSeveral)
	case at == none && w.load.Finishing:
		return w.reject(ctx, endpoint.Update, c.writeBatch, i, errVanished)
	case at == none && w.load.Mode == endpoint.UpdateOnly,
		at != none && w.load.Mode == endpoint.InsertOnly && (t.id == uuid.Nil || c.id(i) != t.id):
		w.Progress.Filtered.Add(1)
		return nil
	case at == none:
		return w.create(c, i)
	case c.rule.Winner(c.row, c.old) == merge.HeldWins:
		return w.lostToDestination(ctx, origin, c.row)
	}

	if t.uncertain && !w.load.Finishing && c.id(i) == t.id {
		w.Progress.Landed.Add(1)
	}
	changes, held := c.compare(i)
	if held != nil {
		c.hold(i)
		return w.rejects.Add(ctx, w.rejection(c.writeBatch, i, held))
	}
	if changes == nil {
		c.keep(i)
		return nil
	}
	t.updated = true
	return w.queue(queueKey{op: endpoint.Update, matched: true}).add(origin, c.row, changes, t)
}

// create fixes a new row's id, and queues it.
func (w *writer) create(c *comparer, i int) error {
	t, row := &c.states[i], c.row
	for _, n := range w.nests {
		if err := n.broken[mapper.KeyAsID(t.key)]; err != nil {
			return w.rejects.Add(w.workers.ctx, w.rejection(c.writeBatch, i, err))
		}
	}
	key := queueKey{op: endpoint.Create, matched: true}
	t.was, t.created = 0, true
	switch {
	case w.Plan.ID == "":
		key.op = endpoint.Merge
	case w.Plan.IDIsKey:
		t.id = row[w.load.Key[0]].UUID()
	case t.id == uuid.Nil:
		t.id = w.written.ids.next()
	}
	withheld := w.withheld(row, t)
	for column, f := range w.load.Schema {
		if f.UpdateOnly {
			withheld = append(withheld, column)
		}
		if f.Groups {
			key.group += row[column].String()
		}
	}
	return w.queue(key).add(c.rows.Origins[i], row, without(row, withheld), t)
}

// without returns the row with those columns unset, or nil if there are none.
func without(row []data.Value, columns []int) []data.Value {
	if columns == nil {
		return nil
	}
	row = slices.Clone(row)
	for _, c := range columns {
		row[c] = data.UnsetValue()
	}
	return row
}

// settled gives its outcome to a matched row that is now as this pass wants it.
func (w *writer) settled(t *rowState) {
	if t.created && !w.load.Finishing {
		for _, n := range w.nests {
			n.Progress.Nested.Add(int64(len(n.children[mapper.KeyAsID(t.key)])))
		}
	}
	w.Progress.Overwritten.Add(int64(t.overwrites))
	switch {
	case t.owed:
		w.written.owed.add(t)
	case t.created:
		w.Progress.Created.Add(1)
		w.written.created.add(t.number)
	case t.updated:
		w.Progress.Updated.Add(1)
		w.witnesses.update(witness{ID: t.id, Key: t.key})
	default:
		w.Progress.Unchanged.Add(1)
	}
}
