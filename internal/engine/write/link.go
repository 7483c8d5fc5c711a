package write

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/inorder"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/spill"
)

// A row may have to go without some of its cells at first: a reference to a row
// that is yet to come, or a state that would lock it. It is then owed a second
// write, and has no outcome until it has had it.

// OwedRows are the rows that are owed a second write, by their numbers.
type OwedRows struct {
	mu    sync.Mutex
	space *spill.Space
	rows  mirror.RowSet
	count int
	// first has what the first pass did with each.
	first *spill.Array[firstPass]
}

// owedMemory is the most that OwedRows take, apart from a bit for each row.
const owedMemory = 2 << 20

// A firstPass is what the first pass did with a row.
type firstPass struct {
	id               uuid.UUID
	was              uint64
	created, updated bool
}

// Begin gives the rows a place to be kept.
func (d *OwedRows) Begin(space *spill.Space) {
	d.space, d.first = space, spill.NewArray[firstPass](space, owedMemory)
}

// Len counts the rows, once the first pass has ended.
func (d *OwedRows) Len() int { return d.count }

// Add notes that a row is owed a second write.
func (d *OwedRows) Add(t *RowState) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.rows.Has(t.Number) {
		d.rows.Add(t.Number)
		d.count++
	}
	d.first.Set(t.Number, firstPass{t.id, t.was, t.created, t.updated})
}

// of yields those of a selection's rows that are owed, each as the first pass left it.
func (d *OwedRows) of(planned *Selection) iter.Seq2[*Row, error] {
	return func(yield func(*Row, error) bool) {
		for row, err := range planned.Rows(d.rows.Has) {
			if err == nil {
				first := d.first.Get(row.Number)
				row.id, row.was, row.created, row.updated = first.id, first.was, first.created, first.updated
				err = d.space.Err()
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

// withheld returns the columns that a row goes without in this pass, and notes whether it is owed them.
func (w *Writer) withheld(row []data.Value, t *RowState) (columns []int) {
	if w.Load.Finishing {
		return nil
	}
	if slices.ContainsFunc(w.last, func(c int) bool { return w.rules[c].Waits(row[c]) }) {
		columns = slices.Clone(w.last)
	}
	mapper.EachWaiting(w.Plan, t.Waiting(), func(field int, _ []data.Value) { columns = append(columns, field) })
	t.owed = columns != nil
	return columns
}

// QueueOwed queues the second write of each row that is owed one.
func (w *Writer) QueueOwed(planned *Selection, resolver *mapper.Resolver) error {
	batches := func(context.Context) iter.Seq2[*Batch, error] {
		return InBatches(w.Written.Owed.of(planned), MatchRows, func(*Row) bool { return true })
	}
	linkAndMatch := func(ctx context.Context, b *Batch) (Found, error) {
		linked, err := w.link(ctx, resolver, b, planned.Decided)
		if err != nil || linked.Rows == nil {
			return Found{}, err
		}
		return w.match(ctx, linked)
	}
	return inorder.Work(w.workers.Context(), MatchAhead, batches, linkAndMatch, w.dispatch)
}

// link fills in the references that waited. It returns the rows that may need a write.
func (w *Writer) link(ctx context.Context, resolver *mapper.Resolver, p *Batch, decided *mirror.Result) (*Batch, error) {
	rows := make([][]data.Value, p.Len())
	asking, inputs := make([][]int, len(w.Load.Schema)), make([][][]data.Value, len(w.Load.Schema))
	for i := range rows {
		rows[i] = p.Rows.Row(i, nil)
		mapper.EachWaiting(w.Plan, p.States[i].Waiting(), func(field int, in []data.Value) {
			asking[field], inputs[field] = append(asking[field], i), append(inputs[field], in)
		})
	}
	failures := make([]*data.Reject, p.Len())
	for field, column := range w.Load.Schema {
		if asking[field] == nil {
			continue
		}
		answers, err := resolver.Resolve(ctx, field, inputs[field])
		if err != nil {
			return nil, err
		}
		converter := convert.New(column, w.Plan.Options)
		for k, i := range asking[field] {
			w.Progress.Misses.Add(answers[k].Misses...)
			if rows[i][field], err = converter.Convert(answers[k].Value); err != nil {
				failures[i] = new(progress.NewReject(p.Rows.Origins[i], data.KeyText(rows[i], w.Load.Key), column.Name, answers[k].Value, err))
			}
		}
	}

	linked, h := &Batch{}, NewHasher(w.Plan)
	for i, t := range p.States {
		if failures[i] != nil {
			w.Retry(t.Mark())
			if err := w.Rejects.Add(ctx, *failures[i]); err != nil {
				return nil, err
			}
			continue
		}
		before := t.Hash
		if !t.Waiting().Absent() {
			t.Hash = h.Sum(rows[i])
		}
		if t.Hash == before && decided.Fate(t.Number) == mirror.Unchanged {
			w.Progress.Unchanged.Add(1)
		} else {
			linked.add(p.Rows.Origins[i], rows[i], nil, &t)
		}
	}
	return linked, nil
}

var errVanished = fault.Rowf("the row was deleted before it could be finished")
