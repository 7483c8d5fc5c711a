package engine

import (
	"cmp"
	"context"
	"sync"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// A writer sends rows until each has settled.
type writer struct {
	*run
	workers    *workerPool
	queues     map[queueKey]*queue
	queueOrder []*queue
	// left counts the rows that are not yet queued. It is negative if that is not known.
	left    int
	badRows badRows
	ids     ids
	// last are the columns that may have to be set last, and together those that name a parent created with the row.
	last, together []int
	// sharedRows returns the rows that the state's other transfers have loaded.
	sharedRows func() (map[uuid.UUID]sharedRow, error)
}

func (r *run) newWriter(ctx context.Context, rows int) *writer {
	w := &writer{run: r, workers: newWorkerPool(ctx), left: rows, queues: map[queueKey]*queue{}}
	for i, f := range r.load.Schema {
		if f.Last != nil {
			w.last = append(w.last, i)
		}
	}
	for i, f := range r.Plan.Fields {
		if f.Reference != nil && f.Reference.Together {
			w.together = append(w.together, i)
		}
	}
	w.sharedRows = sync.OnceValues(func() (map[uuid.UUID]sharedRow, error) { return w.neighboursRows(ctx) })
	route := r.sink.Route(endpoint.Delete)
	r.Progress.update(func() { r.Progress.pacer = cmp.Or(route.Bulk, route.Each).Pacer })
	return w
}

func (w *writer) flush() error {
	for _, q := range w.queueOrder {
		if err := q.flush(); err != nil {
			return err
		}
	}
	return nil
}

// finish sends what is queued, unless err is set, and waits for every write.
func (w *writer) finish(err error) error {
	if err == nil {
		err = w.flush()
	}
	return w.workers.finish(err)
}

// send writes a batch, splitting it as failures demand. suspect means that it
// is part of a write that failed for a bad row.
func (w *writer) send(ctx context.Context, op endpoint.Op, p *writeBatch, suspect bool) error {
	route := w.sink.Route(op)
	lane, _ := w.badRows.choose(route)
	if suspect && route.Each != nil && p.len() <= route.EachBelow {
		lane = route.Each
	}
	// The lane may have changed or learned better since the batch was made.
	if size := lane.Size(); p.len() > 2*size {
		return w.split(ctx, op, p, size, suspect)
	}

	d := &delivery{writer: w, op: op, batch: p, route: route, each: lane == route.Each, token: uuid.New(), merger: newMerger(w.Plan)}
	err := lane.Do(ctx, p.len(), func(user int) error { return d.attempt(ctx, user) })
	for _, next := range d.afterwards {
		if err := next(); err != nil {
			return err
		}
	}
	switch class := fault.As(err).Class; {
	case err == nil:
		return nil
	case class == fault.Rerouted:
		return w.send(ctx, op, d.batch, suspect)
	case class != fault.BadRow && class != fault.Partial && class != fault.TooLarge && class != fault.TimedOut:
		return err
	}

	switch rest, _, lookErr := w.recover(ctx, op, d.batch); {
	case lookErr != nil || rest.len() == 0:
		return lookErr
	case rest.len() < p.len(): // the verdict was on more rows than are left
		return w.send(ctx, op, rest, suspect)
	case p.len() == 1:
		return w.reject(ctx, op, p, 0, err)
	}
	return w.split(ctx, op, d.batch, (p.len()+1)/2, suspect || fault.Is(err, fault.BadRow) || fault.Is(err, fault.Partial))
}

func (w *writer) split(ctx context.Context, op endpoint.Op, p *writeBatch, size int, suspect bool) error {
	for from := 0; from < p.len(); from += size {
		if err := w.send(ctx, op, p.slice(from, min(from+size, p.len())), suspect); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) reject(ctx context.Context, op endpoint.Op, p *writeBatch, i int, err error) error {
	w.badRows.count(0, 1)
	if op != endpoint.Delete {
		return w.rejects.add(ctx, w.rejection(p, i, err))
	}
	w.Progress.deletesRejected.Add(1)
	key := p.rows.Row(i, nil)
	reject := newReject(p.rows.Origins[i], keyText(key, span(0, len(key))), "", data.Value{}, err)
	reject.Cause = "not deleted: " + reject.Cause
	return w.rejects.list(ctx, reject)
}

// rejection describes a row that will not be written, and has it read again by the next run.
func (w *writer) rejection(p *writeBatch, i int, err error) data.Reject {
	row, column := p.rows.Row(i, nil), fault.As(err).Column
	var value data.Value
	if c := w.load.Schema.Index(column); c >= 0 {
		value = row[c]
	}
	if p.states != nil {
		w.watermark.retry(p.states[i].mark)
	}
	return newReject(p.rows.Origins[i], keyText(row, w.load.Key), column, value, err)
}
