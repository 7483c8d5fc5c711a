package undo

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/journal"
)

// Apply carries out what was decided: it restores rows, and then deletes
// children before their parents. It looks at each row again just before.
func (u *Undo) Apply(ctx context.Context) error {
	err := u.resetState(ctx, false)
	for _, t := range slices.Backward(u.transfers) {
		if err == nil {
			err = u.restore(ctx, t)
		}
	}
	for err == nil {
		t, rows := u.nextDeletes()
		if rows == nil {
			return u.resetState(ctx, true)
		}
		err = u.delete(ctx, t, rows)
	}
	return err
}

// reversal writes to a transfer's key, and to those other columns.
func (t *transfer) reversal(columns []string) engine.Reversal {
	l := endpoint.Load{Mode: endpoint.UpdateOnly, Newest: -1, Finishing: true}
	for i, name := range slices.Concat(t.key, columns) {
		if c := t.table.Schema.Index(name); c >= 0 && l.Schema.Index(name) < 0 {
			l.Schema = append(l.Schema, t.table.Schema[c])
			if i < len(t.key) {
				l.Key = append(l.Key, len(l.Schema)-1)
			}
		}
	}
	return engine.Reversal{Destination: t.Destination, Load: l, State: t.Stream, Progress: &t.Progress}
}

// send writes the changes that prepare makes of each chunk of rows, and leaves the rows that are refused.
func send(ctx context.Context, v engine.Reversal, op endpoint.Op, rows []*row, prepare func(context.Context, []*row) ([]*row, []engine.Change, error)) (sent []*row, err error) {
	refused, err := v.Send(ctx, op, func(ctx context.Context) iter.Seq2[engine.Change, error] {
		return func(yield func(engine.Change, error) bool) {
			for chunk := range slices.Chunk(rows, chunkRows) {
				rows, changes, err := prepare(ctx, chunk)
				if err != nil {
					yield(engine.Change{}, err)
					return
				}
				sent = append(sent, rows...)
				if slices.ContainsFunc(changes, func(c engine.Change) bool { return !yield(c, nil) }) {
					return
				}
			}
		}
	})
	for i, reject := range refused {
		sent[i].leave("Dataverse refused: " + strings.TrimPrefix(reject.Reason(), "not deleted: "))
	}
	return stillOpen(sent), err
}

func stillOpen(rows []*row) []*row {
	return slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return !r.open() })
}

// nextDeletes returns rows of one transfer that no row which is yet to be
// deleted refers to. In a cycle, the transfer that ran last goes first.
func (u *Undo) nextDeletes() (*transfer, []*row) {
	for _, inCycle := range []bool{false, true} {
		for _, t := range slices.Backward(u.transfers) {
			rows := slices.DeleteFunc(stillOpen(t.created()), func(r *row) bool { return !inCycle && slices.ContainsFunc(r.children, (*row).open) })
			if len(rows) > 0 {
				return t, rows
			}
		}
	}
	return nil, nil
}

func (u *Undo) delete(ctx context.Context, t *transfer, rows []*row) error {
	deleted, err := send(ctx, t.reversal(nil), endpoint.Delete, rows, func(ctx context.Context, rows []*row) (_ []*row, changes []engine.Change, err error) {
		references, err := u.referencesTo(ctx, t, rows)
		if err == nil {
			err = u.inspect(ctx, t, rows)
		}
		for _, ref := range references {
			if ref.from == nil || !ref.from.created() || ref.from.left != "" {
				ref.to.keep(ref.Table)
			}
		}
		rows = stillOpen(rows)
		for _, r := range rows {
			e := r.first().Entry
			changes = append(changes, engine.Change{ID: e.ID, Key: e.Key, Row: keyOf(e)})
		}
		return rows, changes, cmp.Or(err, u.disturb(ctx, rows))
	})
	for _, r := range deleted {
		r.gone = true
	}
	// One that went meanwhile with its parent, in a cycle, was deleted all the same.
	for _, r := range rows {
		r.gone, r.already = r.gone || r.already, false
	}
	return err
}

// disturb records that deleting the rows may change those that are related to them.
func (u *Undo) disturb(ctx context.Context, rows []*row) error {
	pages, until := map[*transfer]*journal.Page{}, time.Now().Add(longestWrite)
	for _, r := range rows {
		for _, related := range slices.Concat(r.parents, r.children) {
			if !related.open() || related.until.Equal(until) || related.transfer.table.ID == "" {
				continue
			}
			if pages[related.transfer] == nil {
				pages[related.transfer] = &journal.Page{Header: journal.Header{Until: until}}
			}
			e := journal.Entry{Kind: journal.Disturb, ID: related.first().ID}
			pages[related.transfer].Add(e, nil, nil)
			related.addNote(&pages[related.transfer].Header, e)
		}
	}
	for t, page := range pages {
		if _, err := t.journal(u.run).Record(ctx, page); err != nil {
			return err
		}
	}
	return nil
}
