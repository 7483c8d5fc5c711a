package undo

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/journal"
)

// A rowID is a row of a table or, with both ids, a link of a relationship.
type rowID struct {
	table     string
	id, other uuid.UUID
}

// linkID is the same whichever end is named first.
func linkID(relationship string, a, b uuid.UUID) rowID {
	if bytes.Compare(a[:], b[:]) > 0 {
		a, b = b, a
	}
	return rowID{relationship, a, b}
}

// A row is all that the run did to one row, and what becomes of it.
type row struct {
	transfer *transfer
	writes   []write
	// version is the one that it has if nobody else has touched it. Without
	// one, only its cells, and the time and author of its last change, tell.
	version string
	// restoring is the version that the undo of a later run set out to bring back.
	restoring string
	// until is the latest that a change of ours can have landed.
	until time.Time
	// disturbed is set if an undo may have cleared one of its references.
	disturbed bool
	// rewritten is set if the undo of a later run has written to it.
	rewritten bool
	// foreign is set if somebody else is known to have changed it after the run's first write.
	foreign bool

	already bool
	left    string // why
	// parents are the rows created by the run that it refers to, and children those that refer to it.
	parents, children []*row
	gone              bool
}

type write struct {
	*journal.Header
	journal.Entry
}

func (r *row) first() *write { return &r.writes[0] }
func (r *row) created() bool { return r.first().Kind == journal.Create }

// open reports whether the row is still to be taken back.
func (r *row) open() bool { return !r.already && !r.gone && r.left == "" }

func keyOf(e journal.Entry) (key []data.Value) {
	for b := []byte(e.KeyValues); len(b) > 0; {
		var v [1]data.Value
		b, _ = data.DecodeRow(v[:], b) // on damage nothing is left, and the key is short
		key = append(key, v[0])
	}
	return key
}

// A history is every cell that the run wrote to a row, oldest first.
type history []journal.Cell

// history appends the row's to h.
func (r *row) history(h history) (_ history, err error) {
	for i := 0; i < len(r.writes) && err == nil; i++ {
		h, err = r.writes[i].AppendCells(h, r.writes[i].Header)
	}
	return h, err
}

// original returns what a column held before the run. It is unset in a row that the run created.
func (h history) original(column string) (_ data.Value, written bool) {
	for i := range h {
		if h[i].Column == column {
			return h[i].Old, true
		}
	}
	return data.Value{}, false
}

// has reports whether the column has held v, as far as the run knows.
func (h history) has(column string, v data.Value) bool {
	digest := journal.Digest(v)
	return slices.ContainsFunc(h, func(c journal.Cell) bool {
		// The journals of 0.1.0 have an empty attachment as it was sent, although it is stored as null.
		isEmpty := v.Absent() && c.Digest.Kind() == data.Bytes && c.Digest.Raw() == ""
		return c.Column == column && (isEmpty || digest.Equal(c.Digest) || digest.Equal(journal.Digest(c.Old)))
	})
}

func (t *transfer) journal(run string) *journal.Journal {
	return &journal.Journal{Stream: t.Stream, Run: run, Keep: t.Keep}
}

func (t *transfer) idOf(e journal.Entry) rowID {
	if t.table.ID == "" {
		if key := keyOf(e); len(key) == 2 {
			return linkID(t.table.Place.Table, key[0].UUID(), key[1].UUID())
		}
	}
	return rowID{table: t.table.Place.Table, id: e.ID}
}

func (u *Undo) load(ctx context.Context) error {
	// Every write comes first, since a stamp may speak of another transfer's.
	for _, writes := range []bool{true, false} {
		for _, t := range u.transfers {
			err := t.journal(u.run).Replay(ctx, func(h *journal.Header, e journal.Entry) {
				if isWrite := e.Kind <= journal.Delete; isWrite && writes {
					u.addWrite(t, h, e)
				} else if r := u.rows[t.idOf(e)]; r != nil && !writes {
					r.addNote(h, e)
				}
			})
			if err != nil {
				return err
			}
		}
	}
	for _, t := range u.transfers {
		err := t.journal("").Replay(ctx, func(h *journal.Header, e journal.Entry) {
			if r := u.rows[t.idOf(e)]; r != nil {
				r.addRestore(h, e)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (u *Undo) addWrite(t *transfer, h *journal.Header, e journal.Entry) {
	t.touched = true
	if h.Until.After(u.until) {
		u.until = h.Until
	}
	if t.key == nil {
		for _, k := range h.Key {
			t.key = append(t.key, h.Columns[k])
		}
	}
	id := t.idOf(e)
	r := u.rows[id]
	if e.Kind == journal.Delete {
		if r == nil { // or else it is gone as it should be, or found gone
			u.rows[id] = &row{transfer: t, writes: []write{{h, e}}}
			t.doomed = append(t.doomed, u.rows[id])
		}
		return
	}
	if r == nil {
		r = &row{transfer: t}
		u.rows[id], t.rows = r, append(t.rows, r)
	}
	// The first write may be repeated, and what it found was there before the run.
	r.foreign = r.foreign || e.Foreign && len(r.writes) > 0 && e.Before != r.first().Before
	r.writes = append(r.writes, write{h, e})
	if h.Until.After(r.until) {
		r.until = h.Until
	}
	if owner := r.transfer; owner.lastHeader != h {
		owner.lastHeader, owner.written = h, slices.Compact(slices.Sorted(slices.Values(slices.Concat(owner.written, h.Columns))))
	}
}

func (r *row) addNote(h *journal.Header, e journal.Entry) {
	switch {
	case e.Kind == journal.Stamp && !r.disturbed:
		r.version = strings.Clone(e.Version) // and not its whole page
		r.foreign = r.foreign || e.Foreign
	case e.Kind == journal.Disturb:
		r.version, r.disturbed, r.until = "", true, h.Until
	case e.Kind <= journal.Delete: // the run was resumed after it had stamped the row
		r.version = ""
	}
}

// addRestore keeps the undo of a later run from passing for somebody's edit.
func (r *row) addRestore(h *journal.Header, e journal.Entry) {
	switch {
	case e.Version == "" && cmp.Or(r.version, e.Before) == e.Before && h.Until.After(r.until):
		r.foreign = r.foreign || e.Foreign && r.version == ""
		r.version, r.restoring, r.until, r.rewritten = "", e.Before, h.Until, true
	case e.Version != "" && r.restoring == e.Before && !r.disturbed:
		r.version, r.restoring = e.Version, ""
	}
}
