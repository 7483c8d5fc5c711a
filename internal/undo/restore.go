package undo

import (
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
	rows := slices.DeleteFunc(slices.Clone(t.rows), (*row).created)
	if len(rows) == 0 {
		return nil
	}
	v := t.reversal(t.written)
	sent, err := send(ctx, v, endpoint.Update, stillOpen(rows), func(ctx context.Context, rows []*row) ([]*row, []engine.Change, error) {
		if err := u.inspect(ctx, t, rows); err != nil {
			return nil, nil, err
		}
		rows, changes, err := t.restorations(ctx, v.Load, stillOpen(rows))
		page := journal.Page{Header: journal.Header{Until: time.Now().Add(longestWrite)}}
		for _, r := range rows {
			page.Add(journal.Entry{Kind: journal.Restore, ID: r.first().ID, Before: r.first().Before, Foreign: r.first().Foreign}, nil, nil)
		}
		if err == nil {
			_, err = t.journal("").Record(ctx, &page)
		}
		return rows, changes, err
	})
	if err != nil {
		return err
	}
	restored := idSet{}
	for _, r := range sent {
		restored[r.first().ID] = struct{}{}
	}
	return recordVersions(ctx, t.journal(""), t.Destination, restored, func(id uuid.UUID) journal.Entry {
		return journal.Entry{Kind: journal.Restore, ID: id, Before: u.rows[rowID{table: t.table.Place.Table, id: id}].first().Before}
	})
}

// restorations returns the rows that can be restored, each with its change.
func (t *transfer) restorations(ctx context.Context, l endpoint.Load, rows []*row) (kept []*row, changes []engine.Change, err error) {
	cells := make([][]data.Value, len(rows))
	for i, r := range rows {
		history, err := r.history(nil)
		if err != nil {
			return nil, nil, err
		}
		cells[i] = slices.Repeat([]data.Value{data.UnsetValue()}, len(l.Schema))
		for c, f := range l.Schema {
			if original, written := history.original(f.Name); written {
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
	for i, r := range rows {
		if c := slices.IndexFunc(cells[i], func(v data.Value) bool { return v.Kind() == data.Bad }); c >= 0 {
			r.leave("what " + l.Schema[c].Name + " held cannot be put back: " + cells[i][c].Reason())
			continue
		}
		e := r.first().Entry
		row := slices.Clone(cells[i])
		copy(row, keyOf(e)) // the mirror knows a row by the key that the source gave it
		kept, changes = append(kept, r), append(changes, engine.Change{ID: e.ID, Key: e.Key, Row: row, Cells: cells[i]})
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
			if held[k] != nil {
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
