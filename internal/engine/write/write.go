// Package write sends rows to a sink until each has settled. It is given a sink and a log, never the run.
//
// A row is marked in doubt in the log before it is sent, and becomes known once
// the destination confirms. So a crash can repeat a write, but not lose one.
package write

import (
	"cmp"
	"context"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/fence"
	"github.com/sluice/sluice/internal/journal"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/progress"
)

// A Config is what a Writer is given.
type Config struct {
	Plan *plan.Transfer
	// Load is the plan's, as Sink was opened with it.
	Load endpoint.Load
	Sink endpoint.Sink
	// Log and Journal are nil unless writes, and what they replace, are recorded.
	Log     *mirror.Log
	Journal *journal.Journal
	// Fence is nil unless another process can take the transfer over.
	Fence fence.Owner
	// Sending outlives the writer's context by the grace period.
	Sending context.Context

	Progress *progress.Tracker
	Rejects  *progress.Rejects
	// Retry is given the watermark of each rejected row.
	Retry   func(mark data.Value)
	Written *Written

	// Only a writer that matches rows needs the rest.

	// Full overwrites, and Resume keeps, what may be a person's edit.
	Full, Resume bool
	// Empty is set if the destination held no row, and Rewound if the machine has seen a later state.
	Empty, Rewound bool
	Witnesses      Witnesses
	// Appender is nil unless the load appends.
	Appender Appender
	Nests    []*Nest
	// SharedRows returns, by id, the rows that the state's other transfers have loaded.
	SharedRows func(context.Context) (map[uuid.UUID]SharedRow, error)
}

// Witnesses hear of the rows whose versions could later show a restore.
type Witnesses interface {
	Saw(id uuid.UUID, key data.Key, version data.Value)
	Updated(id uuid.UUID, key data.Key)
}

// An Appender tells the rows of an append from those that were added before.
type Appender interface {
	// Receipts returns what the destination is to record along with a batch's rows, if it keeps a ledger.
	Receipts(*Batch) []endpoint.Receipt
	// ID returns the id that a row derives from its source and its content.
	ID(origin data.Origin, key data.Key) uuid.UUID
	// MayBeThere reports whether some of the rows may have been added under those ids.
	MayBeThere() bool
}

// A Selection is the source's rows, with what has been decided for each. They go by their numbers.
type Selection struct {
	Decided *mirror.Result
	// Refused has the rows that must not be written after all, and Waiting those with references that wait for the second pass.
	Refused map[int]error
	Waiting mirror.RowSet
	// Rows yields the rows that want picks, with what is known of their keys.
	Rows func(want func(number int) bool) iter.Seq2[*Row, error]
	// Packed yields the same, many at a time.
	Packed func(want func(number int) bool) iter.Seq2[*PackedRows, error]
}

// winners yields the rows to send, of those that want picks.
func (s *Selection) winners(want func(int) bool) iter.Seq2[*Row, error] {
	return s.Rows(func(n int) bool { return s.Decided.Fate(n) == mirror.Send && want(n) })
}

// Written is what writers leave for the steps after them.
type Written struct {
	// IDs is nil unless rows are addressed by id.
	IDs     endpoint.IDSeries
	Created CreatedRows
	Owed    OwedRows
}

// NewIDs returns a series of a plan's destination, or nil if it assigns its ids or has none.
func NewIDs(p *plan.Transfer) endpoint.IDSeries {
	switch series := p.Destination.Features().NewIDs; {
	case p.ID == "":
		return nil
	case series == nil:
		return randomIDs{}
	default:
		return series()
	}
}

type randomIDs struct{}

func (randomIDs) Next() uuid.UUID                     { return uuid.New() }
func (randomIDs) Alone(context.Context) (bool, error) { return false, nil }

// A Writer sends rows until each has settled. A row's way through it is:
//
//	match.go      find it in the destination, unless that can merge
//	dispatch.go   decide whether to create, update, keep or reject it
//	queue.go      gather it into a batch
//	write.go      send the batch, and split it as failures demand
//	delivery.go   for each attempt: mark in doubt, write, record the outcome
//	lost.go       look for a create that went unanswered, where a second would double it
type Writer struct {
	Config
	Finder
	workers    *pace.Workers
	queues     map[queueKey]*queue
	queueOrder []*queue
	// left counts the rows that are not yet queued. It is negative if that is not known.
	left int
	// begun counts the batches that have been given their size.
	begun int
	// assigns is set if the destination chooses the ids of new rows.
	assigns bool
	badRows badRows
	rules   []endpoint.ColumnRule // by column
	// last are the columns that may have to be set last, and together those that name a parent created with the row.
	last, together []int
	// shared is SharedRows, asked once.
	shared func() (map[uuid.UUID]SharedRow, error)
}

// New returns a writer for that many rows, or -1 if that is not known.
func New(ctx context.Context, rows int, c Config) *Writer {
	w := &Writer{Config: c, workers: pace.NewWorkers(ctx), left: rows, queues: map[queueKey]*queue{}}
	w.Finder = NewFinder(w.Plan, w.Journal != nil)
	table := w.Plan.Destination.Describe()
	w.rules, w.assigns = table.Rules.Of(w.Load.Schema), table.Assigns
	for i, rule := range w.rules {
		if rule.Waits != nil {
			w.last = append(w.last, i)
		}
	}
	for i, f := range w.Plan.Fields {
		if f.Reference != nil && f.Reference.Together {
			w.together = append(w.together, i)
		}
	}
	w.shared = sync.OnceValues(func() (map[uuid.UUID]SharedRow, error) { return w.SharedRows(ctx) })
	route := w.Sink.Route(endpoint.Delete)
	w.Progress.Watch(cmp.Or(route.Bulk, route.Each).Pacer)
	return w
}

func (w *Writer) appending() bool { return w.Load.Mode == endpoint.Append }

// Context ends with the first write that fails for good.
func (w *Writer) Context() context.Context { return w.workers.Context() }

// MergeBatch queues rows that need neither matching nor recording.
func (w *Writer) MergeBatch(b *data.Batch) error {
	return w.queue(queueKey{op: endpoint.Merge}).addBatch(b)
}

// Delete queues the delete of a row, of which it is given the key's columns.
func (w *Writer) Delete(row []data.Value, key data.Key, id uuid.UUID) error {
	return w.queue(queueKey{op: endpoint.Delete}).add(data.Origin{}, row, nil, &RowState{Key: key, id: id})
}

// Revert queues an update or a delete that takes back an earlier write. cells are those of the row to write.
func (w *Writer) Revert(op endpoint.Op, origin data.Origin, row, cells []data.Value, key data.Key, id uuid.UUID) error {
	return w.queue(queueKey{op: op, matched: true}).add(origin, row, cells, &RowState{Key: key, id: id, updated: true})
}

func (w *Writer) flush() error {
	for _, q := range w.queueOrder {
		if err := q.flush(); err != nil {
			return err
		}
	}
	return nil
}

// Finish sends what is queued, unless err is set, and waits for every write.
func (w *Writer) Finish(err error) error {
	if err == nil {
		err = w.flush()
	}
	return w.workers.Finish(err)
}

// A request is a batch that is yet to be written.
type request struct {
	op    endpoint.Op
	batch *Batch
	// suspect means that it is part of a write that failed for a bad row.
	suspect bool
}

// split returns the request in parts of that size.
func (r request) split(size int) (parts []request) {
	for from := 0; from < r.batch.Len(); from += size {
		parts = append(parts, request{r.op, r.batch.slice(from, min(from+size, r.batch.Len())), r.suspect})
	}
	return parts
}

// send writes a batch, and then whatever that leaves to be written, until every row has settled.
func (w *Writer) send(ctx context.Context, first request) error {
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
func (w *Writer) sendOnce(ctx context.Context, r request) (next []request, _ error) {
	if r.batch.anyLost() {
		return w.recoverLost(ctx, r.batch)
	}
	route := w.Sink.Route(r.op)
	lane, _ := w.badRows.choose(route)
	if r.suspect && route.Each != nil && r.batch.Len() <= route.EachBelow {
		lane = route.Each
	}
	// The lane may have changed or learned better since the batch was made.
	if size := lane.Size(); r.batch.Len() > 2*size {
		return r.split(size), nil
	}

	d := &delivery{Writer: w, op: r.op, batch: r.batch, route: route, each: lane == route.Each, token: uuid.New(), Merger: NewMerger(w.Plan)}
	failure := lane.Do(ctx, r.batch.Len(), func(user int) error { return d.attempt(ctx, user) })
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
func (w *Writer) rejectRefused(ctx context.Context, op endpoint.Op, refused refusal) (updates []request, err error) {
	left, updates, err := w.settleLanded(ctx, op, refused.batch)
	for _, i := range left {
		err = cmp.Or(err, w.reject(ctx, op, refused.batch, i, refused.errs[i]))
	}
	return updates, err
}

// afterFailure returns the requests that take the place of one which failed for its unsettled rows.
func (w *Writer) afterFailure(ctx context.Context, r request, unsettled *Batch, failure error) ([]request, error) {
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
	if unsettled.anyLost() {
		return []request{again}, nil
	}

	left, updates, err := w.settleLanded(ctx, r.op, unsettled)
	switch sent := r.batch.Len(); {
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

func (w *Writer) reject(ctx context.Context, op endpoint.Op, p *Batch, i int, err error) error {
	w.badRows.count(0, 1)
	if op != endpoint.Delete {
		return w.Rejects.Add(ctx, w.rejection(p, i, err))
	}
	w.Progress.DeletesRejected.Add(1)
	key := p.Rows.Row(i, nil)
	reject := progress.NewReject(p.Rows.Origins[i], data.KeyText(key, data.Span(0, len(key))), "", data.Value{}, err)
	reject.Cause = "not deleted: " + reject.Cause
	return w.Rejects.List(ctx, reject)
}

// rejection describes a row that will not be written, and has it read again by the next run.
func (w *Writer) rejection(p *Batch, i int, err error) data.Reject {
	row, column := p.Rows.Row(i, nil), fault.As(err).Column
	var value data.Value
	if c := w.Load.Schema.Index(column); c >= 0 {
		value = row[c]
	}
	if p.States != nil {
		w.Retry(p.States[i].Mark())
	}
	return progress.NewReject(p.Rows.Origins[i], data.KeyText(row, w.Load.Key), column, value, err)
}

// CreatedRows is the set of rows that the run has created, by their numbers.
type CreatedRows []atomic.Uint64

func (w *CreatedRows) Begin(rows int) { *w = make(CreatedRows, (rows+63)/64) }

func (w CreatedRows) add(n int) { w[n/64].Or(1 << (n % 64)) }

func (w CreatedRows) Has(n int) bool { return w[n/64].Load()>>(n%64)&1 == 1 }
