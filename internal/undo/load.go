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
	// Every write comes first, since a stamp may speak of another transfer's.
	for i, t := range u.transfers {
		t.firstRow = u.store.rows.Len() + 1
		err := t.journal(u.run).Replay(ctx, func(h *journal.Header, e journal.Entry) {
			if e.Kind <= journal.Delete {
				u.addWrite(i, h, e)
			}
		})
		if err != nil {
			return err
		}
		t.lastRow = u.store.rows.Len()
	}
	if err := u.replay(ctx, u.run, (*row).addNote); err != nil {
		return err
	}
	return u.replay(ctx, "", (*row).addRestore)
}

// replay tells each row what a run's journals say of it.
func (u *Undo) replay(ctx context.Context, run string, tell func(*row, *journal.Header, journal.Entry)) error {
	var r row
	for _, t := range u.transfers {
		err := t.journal(run).Replay(ctx, func(h *journal.Header, e journal.Entry) {
			if n := u.store.rows.Find(t.idOf(e)); n != 0 {
				r = u.store.get(n)
				tell(&r, h, e)
				u.store.rows.SetValue(n, r)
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
	if r.lastWrite == 0 {
		r = row{transfer: int32(index), kind: e.Kind, before: versionOf(e.Before)}
		if e.Kind == journal.Update {
			t.updates++
		}
	} else if e.Kind == journal.Delete {
		return // it is gone as it should be, or found gone
	}
	u.store.addWrite(&r, h, e)
	if e.Kind != journal.Delete {
		r.addWrite(h, e)
		u.transfers[r.transfer].addWritten(h)
	}
	u.store.rows.SetValue(n, r)
}

func (t *transfer) addWritten(h *journal.Header) {
	if t.lastHeader != h {
		t.lastHeader, t.written = h, slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.written, h.Columns))))
	}
}
