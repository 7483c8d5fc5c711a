package write

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/inorder"
	"github.com/sluice/sluice/internal/mirror"
)

const (
	// MatchRows is how many keys are looked up together, and matchAhead how many such sets at once.
	MatchRows  = 498
	MatchAhead = 4
	// MergedRows takes the place of matchRows where the destination can merge, and so join.
	MergedRows = 10_000
)

// Found is what the destination holds for the rows of a batch.
type Found struct {
	*Batch
	// Held has the load's columns and then, if rows have one, the id and, for the journal, the version and authors.
	Held *data.Batch
	// At is each row's index in held, or none or several.
	At []int
	// authors is nil unless some row's differences depend on who made them.
	authors map[int]author
}

// QueueWinners queues the rows to send.
//
// A merge cannot say what it did with each row, nor write only some of its
// fields. So a row that will be owed a second write, or has a base, is matched first.
func (w *Writer) QueueWinners(planned *Selection) error {
	if w.Plan.Matches {
		return w.matchAndQueue(planned, func(n int) bool { return planned.Refused[n] == nil })
	}
	needsMatch := func(n int) bool { return planned.Waiting.Has(n) || planned.Decided.Compares(n) }
	queue, anyNeedsMatch := w.queue(queueKey{op: endpoint.Merge}), false
	for rows, err := range planned.Packed(func(n int) bool {
		if planned.Decided.Fate(n) != mirror.Send {
			return false
		}
		matched := needsMatch(n)
		anyNeedsMatch = anyNeedsMatch || matched
		return !matched && planned.Refused[n] == nil
	}) {
		if err == nil {
			err = queue.addPacked(rows)
		}
		if err != nil {
			return err
		}
	}
	if !anyNeedsMatch {
		return nil
	}
	return w.matchAndQueue(planned, func(n int) bool { return needsMatch(n) && planned.Refused[n] == nil })
}

// matchAndQueue finds each row in the destination, and queues what it needs.
//
// A lost update may still land. Until it cannot, a row that differs from it is
// neither compared nor written, since it could be overwritten afterwards. Such
// rows go last, and so do those whose lost create may have to be waited for.
func (w *Writer) matchAndQueue(planned *Selection, want func(n int) bool) error {
	held := map[int]bool{}
	var until time.Time
	size := MatchRows
	if !w.Plan.Matches {
		size = MergedRows
	}
	sweep := func(rows iter.Seq2[*Row, error]) error {
		return inorder.Work(w.workers.Context(), MatchAhead, func(context.Context) iter.Seq2[*Batch, error] {
			return InBatches(rows, size, func(row *Row) bool {
				d := planned.Decided.Doubt(row.Key)
				row.id, row.uncertain = d.ID, d.ID != uuid.Nil
				switch {
				case w.assigns && row.uncertain:
					row.id, row.lost = uuid.Nil, &loss{until: d.Until}
				case w.appending() && !row.uncertain && !w.assigns:
					row.id, row.derived = w.Appender.ID(row.Origin, row.Key), true
				}
				overwritable := d.Overwrites && d.Hash != row.Hash
				if !overwritable && row.lost == nil || !d.Until.After(time.Now()) || held[row.Number] {
					return true
				}
				held[row.Number] = true
				if overwritable {
					until = Later(until, d.Until)
				}
				return false
			})
		}, w.match, w.dispatch)
	}
	if err := sweep(planned.winners(want)); err != nil || len(held) == 0 {
		return err
	}
	if err := w.flush(); err != nil {
		return err
	}
	if err := w.Progress.Outwait(w.workers.Context(), until); err != nil {
		return err
	}
	return sweep(planned.winners(func(n int) bool { return held[n] }))
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (w *Writer) match(ctx context.Context, p *Batch) (f Found, err error) {
	f.Batch = p
	switch {
	case len(w.Load.Key) > 0 && (!w.Empty || w.Load.Finishing):
		f.Held, f.At, err = w.lookByKey(ctx, p)
		if err == nil {
			f.authors, err = w.findAuthors(ctx, f)
		}
	case w.Load.Finishing, w.appending() && !w.Empty && w.Appender.MayBeThere():
		f.Held, f.At, err = w.LookByID(ctx, p.IDs(), w.Load.Schema.Names())
	default:
		f.At = slices.Repeat([]int{None}, p.Len())
	}
	return f, err
}

func (w *Writer) lookByKey(ctx context.Context, p *Batch) (held *data.Batch, at []int, err error) {
	return w.Look(ctx, w.Load.Schema.Project(w.Load.Key).Names(), p.Rows.Project(w.Load.Key), w.Load.Schema.Names())
}

// settleLanded settles the rows of a failed write that an earlier attempt has applied. It returns
// the indexes of the others, and the update of any that were created from an earlier state of the source.
func (w *Writer) settleLanded(ctx context.Context, op endpoint.Op, p *Batch) (left []int, next []request, err error) {
	if op != endpoint.Create && op != endpoint.Update || !slices.ContainsFunc(p.States, func(t RowState) bool { return t.uncertain || t.derived }) {
		return data.Span(0, p.Len()), nil, nil
	}
	f := Found{Batch: p}
	switch {
	case !w.assigns:
		f.Held, f.At, err = w.LookByID(ctx, p.IDs(), w.Load.Schema.Names())
	case len(w.Load.Key) > 0:
		f.Held, f.At, err = w.lookByKey(ctx, p)
	default:
		return data.Span(0, p.Len()), nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	c, updates := w.newComparer(f), &Batch{matched: true}
	for i := range p.Len() {
		if f.At[i] < 0 {
			left = append(left, i)
			continue
		}
		c.move(i)
		switch changes, _ := c.compare(i); { // a row that is being written is not held back
		case changes == nil:
			c.keep(i)
		case op == endpoint.Create:
			updates.add(p.Rows.Origins[i], c.row, changes, &p.States[i])
		default:
			left = append(left, i)
		}
	}
	if updates.Rows != nil {
		next = []request{{op: endpoint.Update, batch: updates}}
	}
	return left, next, c.record(ctx)
}
