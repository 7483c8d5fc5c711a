package engine

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/inorder"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/progress"
)

// A row may have to go without some of its cells at first: a reference to a row
// that is yet to come, or a state that would lock it. It is then owed a second
// write, and has no outcome until it has had it.

// secondPassRows are the rows that are owed a second write, by their numbers.
type secondPassRows struct {
	mu   sync.Mutex
	rows map[int]firstPass
}

// A firstPass is what the first pass did with a row.
type firstPass struct {
	id               uuid.UUID
	was              uint64
	created, updated bool
}

func (d *secondPassRows) add(t *rowState) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.rows == nil {
		d.rows = map[int]firstPass{}
	}
	d.rows[t.number] = firstPass{t.id, t.was, t.created, t.updated}
}

// withheld returns the columns that a row goes without in this pass, and notes whether it is owed them.
func (w *writer) withheld(row []data.Value, t *rowState) (columns []int) {
	if w.load.Finishing {
		return nil
	}
	if slices.ContainsFunc(w.last, func(c int) bool { return w.load.Schema[c].Last(row[c]) }) {
		columns = slices.Clone(w.last)
	}
	mapper.EachWaiting(w.Plan, t.waiting, func(field int, _ []data.Value) { columns = append(columns, field) })
	t.owed = columns != nil
	return columns
}

// secondPass writes what the first pass withheld, once the transfers that they wait for have loaded their rows.
func (r *run) secondPass(ctx context.Context, planned *plannedRows) (err error) {
	owed := r.written.owed.rows
	if len(owed) == 0 {
		return nil
	}
	r.Progress.BeginPhase(progress.Linking, int64(len(owed)))
	// The others tell a parent that was rejected from one that does not exist by the rejects.
	if err := r.rejects.Flush(ctx); err != nil {
		return err
	}
	if err := r.AwaitOthers(ctx); err != nil {
		return err
	}
	if err := r.output.close(); err != nil {
		return err
	}

	second := *r.task
	second.load.Finishing = true
	if !second.appending() {
		second.load.Mode = endpoint.UpdateOnly
	}
	out := &output{task: &second}
	out.sink, err = r.Plan.Destination.Open(ctx, second.load)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, out.close()) }()
	w := r.newWriter(ctx, out, len(owed))
	if err := w.finish(w.queueOwed(planned, owed)); err != nil {
		return err
	}
	return out.commit(ctx)
}

func (w *writer) queueOwed(planned *plannedRows, owed map[int]firstPass) error {
	isOwed := func(n int) bool {
		_, ok := owed[n]
		return ok
	}
	batches := func(context.Context) iter.Seq2[*writeBatch, error] {
		return inBatches(planned.recalled(isOwed), matchRows, func(row *storedRow) bool {
			first := owed[row.number]
			row.id, row.was, row.created, row.updated = first.id, first.was, first.created, first.updated
			return true
		})
	}
	final := w.mapperConfig()
	final.Deferred = nil
	resolver := mapper.NewResolver(final)
	linkAndMatch := func(ctx context.Context, b *writeBatch) (found, error) {
		linked, err := w.link(ctx, resolver, b, planned.decided)
		if err != nil || linked.rows == nil {
			return found{}, err
		}
		return w.match(ctx, linked)
	}
	return inorder.Work(w.workers.ctx, matchAhead, batches, linkAndMatch, w.dispatch)
}

// link fills in the references that waited. It returns the rows that may need a write.
func (w *writer) link(ctx context.Context, resolver *mapper.Resolver, p *writeBatch, decided *mirror.Result) (*writeBatch, error) {
	rows := make([][]data.Value, p.len())
	asking, inputs := make([][]int, len(w.load.Schema)), make([][][]data.Value, len(w.load.Schema))
	for i := range rows {
		rows[i] = p.rows.Row(i, nil)
		mapper.EachWaiting(w.Plan, p.states[i].waiting, func(field int, in []data.Value) {
			asking[field], inputs[field] = append(asking[field], i), append(inputs[field], in)
		})
	}
	failures := make([]*data.Reject, p.len())
	for field, column := range w.load.Schema {
		if asking[field] == nil {
			continue
		}
		answers, err := resolver.Resolve(ctx, field, inputs[field])
		if err != nil {
			return nil, err
		}
		converter := convert.New(column, w.Plan.Options)
		for k, i := range asking[field] {
			if rows[i][field], err = converter.Convert(answers[k].Value); err != nil {
				failures[i] = new(progress.NewReject(p.rows.Origins[i], data.KeyText(rows[i], w.load.Key), column.Name, answers[k].Value, err))
			}
		}
	}

	linked, h := &writeBatch{}, newHasher(w.Plan)
	for i, t := range p.states {
		if failures[i] != nil {
			w.watermark.retry(t.mark)
			if err := w.rejects.Add(ctx, *failures[i]); err != nil {
				return nil, err
			}
			continue
		}
		before := t.hash
		if !t.waiting.Absent() {
			t.hash = h.sum(rows[i], nil)
		}
		if t.hash == before && decided.Fate(t.number) == mirror.Unchanged {
			w.Progress.Unchanged.Add(1)
		} else {
			linked.add(p.rows.Origins[i], rows[i], nil, &t)
		}
	}
	return linked, nil
}

var errVanished = fault.Rowf("the row was deleted before it could be finished")
