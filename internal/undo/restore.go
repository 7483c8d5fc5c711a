package undo

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/journal"
)

// restore gives back their old values to the rows that the run overwrote.
func (u *Undo) restore(ctx context.Context, t *transfer) error {
	if t.firstWrites[journal.Update] == 0 {
		return nil
	}
	v := t.reversal(t.written)
	sent, err := u.send(ctx, v, endpoint.Update, u.rowsOf(t, row.toRestore), func(ctx context.Context, rows []int) ([]int, []engine.Change, error) {
		if err := u.inspectAgain(ctx, t, rows); err != nil {
			return nil, nil, err
		}
		rows, changes, err := u.restorations(ctx, t, v.Load, u.store.those(rows, row.open))
		if err != nil {
			return nil, nil, err
		}
		return rows, changes, u.announceRestores(ctx, t, rows)
	})
	if err != nil {
		return err
	}
	err = recordVersions(ctx, t.journal(""), t.Destination, func(yield func(journal.Entry) bool) {
		for n := range sent {
			e := u.store.first(n)
			if u.store.err() != nil || !yield(journal.Entry{Kind: journal.Restore, ID: e.ID, Before: e.Before}) {
				return
			}
		}
	})
	return cmp.Or(err, u.store.err())
}

func (u *Undo) announceRestores(ctx context.Context, t *transfer, rows []int) error {
	page := journal.Page{Header: journal.Header{Until: time.Now().Add(longestWrite)}}
	for _, n := range rows {
		e := u.store.first(n)
		page.Add(journal.Entry{Kind: journal.Restore, ID: e.ID, Before: e.Before, Foreign: e.Foreign}, nil, nil)
	}
	if err := u.store.err(); err != nil {
		return err
	}
	_, err := t.journal("").Record(ctx, &page)
	return err
}

// restorations returns the rows that can be restored, each with its change.
func (u *Undo) restorations(ctx context.Context, t *transfer, l endpoint.Load, rows []int) (kept []int, changes []engine.Change, err error) {
	cells := make([][]data.Value, len(rows))
	var h history
	for i, n := range rows {
		h = u.store.history(h[:0], n)
		cells[i] = slices.Repeat([]data.Value{data.UnsetValue()}, len(l.Schema))
		for c, f := range l.Schema {
			if original, written := h.original(f.Name); written {
				cells[i][c] = original
			}
		}
	}
	for c, f := range l.Schema {
		if f.Targets != nil {
			if err := t.findTargets(ctx, f, c, cells); err != nil {
				return nil, nil, err
			}
		}
	}
	for i, n := range rows {
		if c := slices.IndexFunc(cells[i], func(v data.Value) bool { return v.Kind() == data.Bad }); c >= 0 {
			u.store.leave(n, "what "+l.Schema[c].Name+" held cannot be put back: "+cells[i][c].Reason())
			continue
		}
		e := u.store.first(n)
		row := slices.Clone(cells[i])
		copy(row, keyOf(e)) // the mirror knows a row by the key that the source gave it
		kept, changes = append(kept, n), append(changes, engine.Change{ID: e.ID, Key: e.Key, Row: row, Cells: cells[i]})
	}
	return kept, changes, nil
}

// findTargets gives the references in column c their tables, which a row that is read does not name.
func (t *transfer) findTargets(ctx context.Context, f data.Field, c int, cells [][]data.Value) error {
	if list := t.table.Rules[f.Name].List; list != nil {
		for _, row := range cells {
			for _, table := range list.Tables(row[c]) {
				if _, err := t.Store.Destination(ctx, table); err != nil { // which a write needs to have been described
					return err
				}
			}
		}
		return nil
	}
	open := slices.DeleteFunc(slices.Clone(cells), func(row []data.Value) bool { return row[c].Kind() != data.UUID })
	for i := 0; i < len(f.Targets) && len(open) > 0; i++ {
		target, err := t.Store.Destination(ctx, f.Targets[i])
		if err != nil {
			return err
		}
		var ids []uuid.UUID
		for _, row := range open {
			ids = append(ids, row[c].UUID())
		}
		held, err := lookByID(ctx, target, ids, nil)
		if err != nil {
			return err
		}
		for k, row := range open {
			if held.has(k) {
				row[c] = data.RefValue(ids[k], f.Targets[i])
			}
		}
		open = slices.DeleteFunc(open, func(row []data.Value) bool { return row[c].Table() != "" })
	}
	for _, row := range open {
		row[c] = data.BadValue("the row that it referred to no longer exists", "")
	}
	return nil
}
