package undo

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/journal"
)

func (t *transfer) journal(run string) *journal.Journal {
	return &journal.Journal{Stream: t.Stream, Run: run, Keep: t.Keep}
}

func (t *transfer) idOf(e journal.Entry) rowID {
	if t.table.ID == "" {
		if key := keyOf(e); len(key) == 2 {
			return linkID(t.tableName, key[0].UUID(), key[1].UUID())
		}
	}
	return rowID{table: t.tableName, id: e.ID}
}

func (u *Undo) load(ctx context.Context) error {
	for i, t := range u.transfers {
		t.firstRow = u.store.rows.Len() + 1
		// A note follows a write of its row in the same journal, although an earlier transfer may have written the row first.
		err := t.journal(u.run).Replay(ctx, func(h *journal.Header, e journal.Entry) {
			if e.Kind <= journal.Delete {
				u.addWrite(i, h, e)
			} else if n := u.store.rows.Find(t.idOf(e)); n != 0 {
				u.store.change(n, func(r *row) { r.addNote(h, e) })
			}
		})
		if err != nil {
			return err
		}
		t.lastRow = u.store.rows.Len()
	}
	for _, t := range u.transfers {
		err := t.journal("").Replay(ctx, func(h *journal.Header, e journal.Entry) {
			if n := u.store.rows.Find(t.idOf(e)); n != 0 {
				u.store.change(n, func(r *row) { r.addRestore(h, e) })
			}
		})
		if err != nil {
			return err
		}
	}
	return u.store.err()
}

// addWrite takes in a write of the transfer with that index.
func (u *Undo) addWrite(index int, h *journal.Header, e journal.Entry) {
	t := u.transfers[index]
	t.touched = true
	if h.Until.After(u.until) {
		u.until = h.Until
	}
	if t.key == nil {
		for _, k := range h.Key {
			t.key = append(t.key, h.Columns[k])
		}
	}
	n := u.store.rows.Add(t.idOf(e))
	r := u.store.get(n)
	isFirst := r.lastWrite == 0
	if isFirst {
		r = row{transfer: int32(index), kind: e.Kind, before: versionOf(e.Before)}
		t.firstWrites[e.Kind]++
	}
	r.version = 0 // the run may have been resumed after it had stamped the row
	if e.Kind != journal.Delete {
		r.addWrite(h, e)
		u.transfers[r.transfer].addWritten(h)
	}
	// A row that was written and then deleted is gone as it should be, or is found gone.
	if isFirst || e.Kind != journal.Delete {
		u.store.addWrite(&r, h, e)
	}
	u.store.rows.SetValue(n, r)
}

func (t *transfer) addWritten(h *journal.Header) {
	if t.lastHeader != h {
		t.lastHeader, t.written = h, slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.written, h.Columns))))
	}
}
