package undo

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/journal"
)

// A deleteQueue has the rows of one transfer whose turn has come.
type deleteQueue struct {
	rowList
	taken int
}

// take yields all that are in the queue now, and empties it.
func (q *deleteQueue) take() iter.Seq[int] {
	from := q.taken
	q.taken = q.Len()
	return q.between(from, q.taken)
}

// deleteAll deletes the rows that the run created, each after those that refer to it.
func (u *Undo) deleteAll(ctx context.Context) error {
	s := u.store
	for ref := range s.allReferences() {
		if from := int(ref.from); from != 0 && s.get(from).toDelete() {
			s.change(int(ref.to), func(r *row) { r.awaited++ })
		}
	}
	for _, t := range u.transfers {
		t.due = &deleteQueue{rowList: s.newList()}
		for n := range u.rowsOf(t, func(r row) bool { return r.toDelete() && r.awaited == 0 }) {
			t.due.add(n)
		}
	}
	for t := u.nextToDelete(); t != nil; t = u.nextToDelete() {
		if err := u.delete(ctx, t); err != nil {
			return err
		}
	}
	return s.err()
}

// nextToDelete returns a transfer that has rows due, or nil. In a cycle, all the rows of the one that ran last become due.
func (u *Undo) nextToDelete() *transfer {
	for _, inCycle := range []bool{false, true} {
		for _, t := range slices.Backward(u.transfers) {
			if inCycle {
				for n := range u.rowsOf(t, row.toDelete) {
					t.due.add(n)
				}
			}
			if t.due.taken < t.due.Len() {
				return t
			}
		}
	}
	return nil
}

// delete deletes the rows of a transfer that are due, which may make their parents due.
func (u *Undo) delete(ctx context.Context, t *transfer) error {
	s, due := u.store, t.due.take()
	deleted, err := u.send(ctx, t.reversal(nil), endpoint.Delete, u.passing(due, row.open), func(ctx context.Context, rows []int) ([]int, []engine.Change, error) {
		return u.deletions(ctx, t, rows)
	})
	if err != nil {
		return err
	}
	for n := range deleted {
		s.change(n, func(r *row) { r.gone = true })
	}
	for n := range u.passing(due, func(r row) bool { return r.gone || r.already }) {
		// One that went meanwhile with its parent, in a cycle, was deleted all the same.
		s.change(n, func(r *row) { r.gone, r.already = true, false })
		for parent := range s.parents(n) {
			s.change(parent, func(r *row) { r.awaited-- })
			if r := s.get(parent); r.awaited == 0 && r.open() {
				u.transfers[r.transfer].due.add(parent)
			}
		}
	}
	return s.err()
}

// deletions looks at some rows and for their children once more, and returns those that may still go.
func (u *Undo) deletions(ctx context.Context, t *transfer, rows []int) ([]int, []engine.Change, error) {
	s := u.store
	var references []reference
	err := u.eachReferenceTo(ctx, t, rows, func(ref reference) { references = append(references, ref) })
	if err != nil {
		return nil, nil, err
	}
	if err := u.inspectAgain(ctx, t, rows); err != nil {
		return nil, nil, err
	}
	for _, ref := range references {
		if from := s.get(int(ref.from)); ref.from == 0 || !from.created() || from.left != 0 {
			s.keep(int(ref.to), ref.table)
		}
	}
	rows = s.those(rows, row.open)
	changes := make([]engine.Change, len(rows))
	for i, n := range rows {
		e := s.first(n)
		changes[i] = engine.Change{ID: e.ID, Key: e.Key, Row: keyOf(e)}
	}
	return rows, changes, u.disturb(ctx, rows)
}

// disturb records that deleting the rows may change those that are related to them.
func (u *Undo) disturb(ctx context.Context, rows []int) error {
	s, pages, until := u.store, map[*transfer]*journal.Page{}, time.Now().Add(longestWrite)
	note := func(related iter.Seq[int]) {
		for n := range related {
			r := s.get(n)
			t := u.transfers[r.transfer]
			if !r.open() || r.until == until.UnixNano() || t.table.ID == "" {
				continue
			}
			if pages[t] == nil {
				pages[t] = &journal.Page{Header: journal.Header{Until: until}}
			}
			e := journal.Entry{Kind: journal.Disturb, ID: s.idOf(n)}
			pages[t].Add(e, nil, nil)
			r.addNote(&pages[t].Header, e)
			s.rows.SetValue(n, r)
		}
	}
	for _, n := range rows {
		if r := s.get(n); r.parents != 0 || r.children != 0 {
			note(s.parents(n))
			note(s.children(n))
		}
	}
	if err := s.err(); err != nil {
		return err
	}
	for t, page := range pages {
		if _, err := t.journal(u.run).Record(ctx, page); err != nil {
			return err
		}
	}
	return nil
}
