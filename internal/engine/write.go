package engine

import (
	"cmp"
	"context"
	"sync"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/progress"
)

// writerParts are what a writer is given.
type writerParts struct {
	*task
	condition
	sink endpoint.Sink
	// sending outlives the writer's context by the grace period.
	sending   context.Context
	written   *written
	watermark *watermark
	witnesses *witnesses
	intake    *intake // nil unless the transfer appends, or takes files once
	nests     []*nest
}

// written is what writers leave for the steps after them.
type written struct {
	ids     ids
	created createdRows
	owed    secondPassRows
}

// A writer sends rows until each has settled. A row's way through it is:
//
//	match.go      find it in the destination, unless that can merge
//	dispatch.go   decide whether to create, update, keep or reject it
//	queue.go      gather it into a batch
//	write.go      send the batch, and split it as failures demand
//	delivery.go   for each attempt: mark in doubt, write, record the outcome
type writer struct {
	writerParts
	workers    *workerPool
	queues     map[queueKey]*queue
	queueOrder []*queue
	// left counts the rows that are not yet queued. It is negative if that is not known.
	left    int
	badRows badRows
	// last are the columns that may have to be set last, and together those that name a parent created with the row.
	last, together []int
	// sharedRows returns the rows that the state's other transfers have loaded.
	sharedRows func() (map[uuid.UUID]sharedRow, error)
}

func newWriter(ctx context.Context, rows int, parts writerParts) *writer {
	w := &writer{writerParts: parts, workers: newWorkerPool(ctx), left: rows, queues: map[queueKey]*queue{}}
	for i, f := range w.load.Schema {
		if f.Last != nil {
			w.last = append(w.last, i)
		}
	}
	for i, f := range w.Plan.Fields {
		if f.Reference != nil && f.Reference.Together {
			w.together = append(w.together, i)
		}
	}
	w.sharedRows = sync.OnceValues(func() (map[uuid.UUID]sharedRow, error) { return w.neighboursRows(ctx) })
	route := w.sink.Route(endpoint.Delete)
	w.Progress.Watch(cmp.Or(route.Bulk, route.Each).Pacer)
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

// A request is a batch that is yet to be written.
type request struct {
	op    endpoint.Op
	batch *writeBatch
	// suspect means that it is part of a write that failed for a bad row.
	suspect bool
}

// split returns the request in parts of that size.
func (r request) split(size int) (parts []request) {
	for from := 0; from < r.batch.len(); from += size {
		parts = append(parts, request{r.op, r.batch.slice(from, min(from+size, r.batch.len())), r.suspect})
	}
	return parts
}

// send writes a batch, and then whatever that leaves to be written, until every row has settled.
func (w *writer) send(ctx context.Context, first request) error {
	for todo := []request{first}; len(todo) > 0; {
		next, err := w.sendOnce(ctx, todo[0])
		if err != nil {
			return err
		}
		todo = append(next, todo[1:]...)
	}
	return nil
}

// sendOnce writes a batch, with the lane's retries, and returns the requests that must follow.
func (w *writer) sendOnce(ctx context.Context, r request) (next []request, _ error) {
	route := w.sink.Route(r.op)
	lane, _ := w.badRows.choose(route)
	if r.suspect && route.Each != nil && r.batch.len() <= route.EachBelow {
		lane = route.Each
	}
	// The lane may have changed or learned better since the batch was made.
	if size := lane.Size(); r.batch.len() > 2*size {
		return r.split(size), nil
	}

	d := &delivery{writer: w, op: r.op, batch: r.batch, route: route, each: lane == route.Each, token: uuid.New(), merger: newMerger(w.Plan)}
	failure := lane.Do(ctx, r.batch.len(), func(user int) error { return d.attempt(ctx, user) })
	for _, refused := range d.refusals {
		updates, err := w.rejectRefused(ctx, r.op, refused)
		if err != nil {
			return nil, err
		}
		next = append(next, updates...)
	}
	if failure == nil {
		return next, nil
	}
	retries, err := w.afterFailure(ctx, r, d.batch, failure)
	return append(next, retries...), err
}

// rejectRefused rejects rows that failed by themselves, unless our own earlier attempt is what they ran into.
func (w *writer) rejectRefused(ctx context.Context, op endpoint.Op, refused refusal) (updates []request, err error) {
	left, updates, err := w.settleLanded(ctx, op, refused.batch)
	for _, i := range left {
		err = cmp.Or(err, w.reject(ctx, op, refused.batch, i, refused.errs[i]))
	}
	return updates, err
}

// afterFailure returns the requests that take the place of one which failed for its unsettled rows.
func (w *writer) afterFailure(ctx context.Context, r request, unsettled *writeBatch, failure error) ([]request, error) {
	again := request{r.op, unsettled, r.suspect}
	switch fault.As(failure).Class {
	case fault.Rerouted:
		return []request{again}, nil
	case fault.BadRow, fault.Partial:
		again.suspect = true
	case fault.TooLarge, fault.TimedOut:
	default:
		return nil, failure
	}

	left, updates, err := w.settleLanded(ctx, r.op, unsettled)
	switch sent := r.batch.len(); {
	case err != nil || len(left) == 0:
		return updates, err
	case len(left) < sent: // the verdict was on more rows than are left
		return append(updates, request{r.op, unsettled.take(left), r.suspect}), nil
	case sent == 1:
		return nil, w.reject(ctx, r.op, r.batch, 0, failure)
	default:
		return again.split((sent + 1) / 2), nil
	}
}

func (w *writer) reject(ctx context.Context, op endpoint.Op, p *writeBatch, i int, err error) error {
	w.badRows.count(0, 1)
	if op != endpoint.Delete {
		return w.rejects.Add(ctx, w.rejection(p, i, err))
	}
	w.Progress.DeletesRejected.Add(1)
	key := p.rows.Row(i, nil)
	reject := progress.NewReject(p.rows.Origins[i], data.KeyText(key, data.Span(0, len(key))), "", data.Value{}, err)
	reject.Cause = "not deleted: " + reject.Cause
	return w.rejects.List(ctx, reject)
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
	return progress.NewReject(p.rows.Origins[i], data.KeyText(row, w.load.Key), column, value, err)
}
