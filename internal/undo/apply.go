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
	"github.com/sluice/sluice/internal/inorder"
)

// longestWrite is how long an undo's write is taken to last, with its waits.
const longestWrite = 10 * time.Minute

// Apply carries out what was decided: it restores rows, and then deletes
// children before their parents. It looks at each row again just before.
func (u *Undo) Apply(ctx context.Context) error {
	if err := u.resetState(ctx, false); err != nil {
		return err
	}
	for _, t := range slices.Backward(u.transfers) {
		if err := u.restore(ctx, t); err != nil {
			return err
		}
	}
	if err := u.deleteAll(ctx); err != nil {
		return err
	}
	return u.resetState(ctx, true)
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

// A preparer returns those of some rows that are to be written, each with its change.
type preparer func(context.Context, []int) ([]int, []engine.Change, error)

// send writes the changes that prepare makes of each chunk of rows, and leaves the rows that are refused. It yields the others.
func (u *Undo) send(ctx context.Context, v engine.Reversal, op endpoint.Op, rows iter.Seq[int], prepare preparer) (iter.Seq[int], error) {
	first := u.sent.Len()
	refused, err := v.Send(ctx, op, func(ctx context.Context) iter.Seq2[engine.Change, error] {
		return func(yield func(engine.Change, error) bool) {
			for chunk := range inorder.Chunks(rows, chunkRows) {
				chunk, changes, err := prepare(ctx, chunk)
				if err := cmp.Or(u.store.err(), err); err != nil {
					yield(engine.Change{}, err)
					return
				}
				for i, n := range chunk {
					u.sent.add(n)
					if !yield(changes[i], nil) {
						return
					}
				}
			}
		}
	})
	if err := cmp.Or(err, u.store.err()); err != nil {
		return nil, err
	}
	for i, reject := range refused {
		u.store.leave(int(u.sent.Get(first+i)), "Dataverse refused: "+strings.TrimPrefix(reject.Reason(), "not deleted: "))
	}
	return u.passing(u.sent.between(first, u.sent.Len()), row.open), u.store.err()
}
