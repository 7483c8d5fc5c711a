package engine

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/inorder"
)

const (
	// matchRows is how many keys are looked up together, and matchAhead how many such sets at once.
	matchRows  = 498
	matchAhead = 4
	// mergedRows takes the place of matchRows where the destination can merge, and so join.
	mergedRows = 10_000
)

// found is what the destination holds for the rows of a batch.
type found struct {
	*writeBatch
	// held has the load's columns and then, if rows have one, the id and, for the journal, the version and authors.
	held *data.Batch
	// at is each row's index in held, or none or several.
	at []int
	// authors is nil unless some row's differences depend on who made them.
	authors map[int]author
}

// queueWinners queues the rows to send.
//
// A merge cannot say what it did with each row, nor write only some of its
// fields. So a row that will be owed a second write, or has a base, is matched first.
func (w *writer) queueWinners(planned *plannedRows) error {
	if w.Plan.Matches {
		return w.matchAndQueue(planned, func(n int) bool { return planned.refused[n] == nil })
	}
	needsMatch := func(n int) bool { return planned.rows.waiting[n] || planned.decided.Compares(n) }
	queue, anyNeedsMatch := w.queue(queueKey{op: endpoint.Merge}), false
	for row, err := range planned.winners(func(n int) bool {
		matched := needsMatch(n)
		anyNeedsMatch = anyNeedsMatch || matched
		return !matched && planned.refused[n] == nil
	}) {
		if err == nil {
			err = queue.add(row.origin, row.values, nil, &row.rowState)
		}
		if err != nil {
			return err
		}
	}
	if !anyNeedsMatch {
		return nil
	}
	return w.matchAndQueue(planned, func(n int) bool { return needsMatch(n) && planned.refused[n] == nil })
}

// matchAndQueue finds each row in the destination, and queues what it needs.
//
// A lost update may still land. Until it cannot, a row that differs from it is
// neither compared nor written, since it could be overwritten afterwards. Such
// rows go last.
func (w *writer) matchAndQueue(planned *plannedRows, want func(n int) bool) error {
	held := map[int]bool{}
	var until time.Time
	size := matchRows
	if !w.Plan.Matches {
		size = mergedRows
	}
	sweep := func(rows iter.Seq2[*storedRow, error]) error {
		return inorder.Work(w.workers.ctx, matchAhead, func(context.Context) iter.Seq2[*writeBatch, error] {
			return inBatches(rows, size, func(row *storedRow) bool {
				d := planned.decided.Doubt(row.key)
				row.id, row.uncertain = d.ID, d.ID != uuid.Nil
				if w.appending() && !row.uncertain {
					row.id, row.derived = derivedID(w.intake.loadOf(row.origin.File).Seed, row.key), true
				}
				if d.Overwrites && d.Hash != row.hash && d.Until.After(time.Now()) && !held[row.number] {
					held[row.number], until = true, later(until, d.Until)
					return false
				}
				return true
			})
		}, w.match, w.dispatch)
	}
	if err := sweep(planned.winners(want)); err != nil || len(held) == 0 {
		return err
	}
	if err := w.flush(); err != nil {
		return err
	}
	if err := w.Progress.Outwait(w.workers.ctx, until); err != nil {
		return err
	}
	return sweep(planned.winners(func(n int) bool { return held[n] }))
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (w *writer) match(ctx context.Context, p *writeBatch) (f found, err error) {
	f.writeBatch = p
	switch {
	case len(w.load.Key) > 0 && (!w.empty || w.load.Finishing):
		f.held, f.at, err = w.look(ctx, w.keyNames(), p.rows.Project(w.load.Key), w.load.Schema.Names())
		if err == nil {
			f.authors, err = w.findAuthors(ctx, f)
		}
	case w.load.Finishing, w.appending() && !w.empty && w.intake.found:
		f.held, f.at, err = w.lookByID(ctx, p.ids(), w.load.Schema.Names())
	default:
		f.at = slices.Repeat([]int{none}, p.len())
	}
	return f, err
}

// settleLanded settles the rows of a failed write that an earlier attempt has applied. It returns
// the indexes of the others, and the update of any that were created from an earlier state of the source.
func (w *writer) settleLanded(ctx context.Context, op endpoint.Op, p *writeBatch) (left []int, next []request, err error) {
	if op != endpoint.Create && op != endpoint.Update || !slices.ContainsFunc(p.states, func(t rowState) bool { return t.uncertain || t.derived }) {
		return data.Span(0, p.len()), nil, nil
	}
	f := found{writeBatch: p}
	if f.held, f.at, err = w.lookByID(ctx, p.ids(), w.load.Schema.Names()); err != nil {
		return nil, nil, err
	}
	c, updates := w.newComparer(f), &writeBatch{matched: true}
	for i := range p.len() {
		if f.at[i] < 0 {
			left = append(left, i)
			continue
		}
		c.move(i)
		switch changes, _ := c.compare(i); { // a row that is being written is not held back
		case changes == nil:
			c.keep(i)
		case op == endpoint.Create:
			updates.add(p.rows.Origins[i], c.row, changes, &p.states[i])
		default:
			left = append(left, i)
		}
	}
	if updates.rows != nil {
		next = []request{{op: endpoint.Update, batch: updates}}
	}
	return left, next, c.record(ctx)
}
