package write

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
func (w *Writer) dispatch(f Found) error {
	c := w.newComparer(f)
	for i := range f.At {
		left := w.left
		if err := w.dispatchRow(c, i); err != nil {
			return err
		}
		w.left = left - 1 // whether or not it was queued
	}
	return c.record(w.workers.Context())
}

func (w *Writer) dispatchRow(c *comparer, i int) error {
	ctx, t, origin := w.workers.Context(), &c.States[i], c.Rows.Origins[i]
	c.move(i)
	if c.At[i] >= 0 {
		if err := c.misspelledKey(t); err != nil {
			return w.reject(ctx, endpoint.Update, c.Batch, i, err)
		}
	}
	switch at := c.At[i]; {
	case at == Several:
		return w.reject(ctx, endpoint.Update, c.Batch, i, errSeveral)
	case at == None && w.Load.Finishing:
		return w.reject(ctx, endpoint.Update, c.Batch, i, errVanished)
	case at == None && w.Load.Mode == endpoint.UpdateOnly,
		at != None && w.Load.Mode == endpoint.InsertOnly && (t.id == uuid.Nil && t.lost == nil || c.id(i) != t.id):
		w.Progress.Filtered.Add(1)
		return nil
	case at == None:
		return w.create(c, i)
	case c.rule.Winner(c.row, c.old) == merge.HeldWins:
		return w.lostToDestination(ctx, origin, c.row)
	}

	t.lost = nil
	if t.uncertain && !w.Load.Finishing && c.id(i) == t.id {
		w.Progress.Landed.Add(1)
	}
	changes, held := c.compare(i)
	if held != nil {
		c.hold(i)
		return w.Rejects.Add(ctx, w.rejection(c.Batch, i, held))
	}
	if changes == nil {
		c.keep(i)
		return nil
	}
	t.updated = true
	return w.queue(queueKey{op: endpoint.Update, matched: true}).add(origin, c.row, changes, t)
}

// create queues a new row, with its id unless the destination assigns that.
func (w *Writer) create(c *comparer, i int) error {
	t, row := &c.States[i], c.row
	for _, n := range w.Nests {
		if err := n.broken[mapper.KeyAsID(t.Key)]; err != nil {
			return w.Rejects.Add(w.workers.Context(), w.rejection(c.Batch, i, err))
		}
	}
	key := queueKey{op: endpoint.Create, matched: true}
	t.was, t.created = 0, true
	switch {
	case w.assigns:
		key.lost = t.lost != nil
	case w.Plan.ID == "":
		key.op = endpoint.Merge
	case w.Plan.IDIsKey:
		t.id = row[w.Load.Key[0]].UUID()
	case t.id == uuid.Nil:
		t.id = w.Written.IDs.Next()
	}
	withheld := w.withheld(row, t)
	for column, f := range w.Load.Schema {
		if f.UpdateOnly {
			withheld = append(withheld, column)
		}
		if w.rules[column].Uniform {
			key.group += row[column].String()
		}
	}
	return w.queue(key).add(c.Rows.Origins[i], row, without(row, withheld), t)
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
func (w *Writer) settled(t *RowState) {
	if t.created && !w.Load.Finishing {
		for _, n := range w.Nests {
			n.Progress.Nested.Add(int64(len(n.children[mapper.KeyAsID(t.Key)])))
		}
	}
	w.Progress.Overwritten.Add(int64(t.overwrites))
	switch {
	case t.owed:
		w.Written.Owed.Add(t)
	case t.created:
		w.Progress.Created.Add(1)
		w.Written.Created.add(t.Number)
	case t.updated:
		w.Progress.Updated.Add(1)
		if w.Witnesses != nil {
			w.Witnesses.Updated(t.id, t.Key)
		}
	default:
		w.Progress.Unchanged.Add(1)
	}
}
