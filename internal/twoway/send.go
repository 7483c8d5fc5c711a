package twoway

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/twoway/record"
)

// An outgoing is a write to one row.
type outgoing struct {
	record.Write
	item *item
	op   endpoint.Op
	// values has a cell for each column, which is unset if it is not written.
	values []data.Value
	// overwrites counts the edits that it replaces.
	overwrites int
	// doubt is its place among the item's doubts, once it has been announced.
	doubt int
}

func (w *outgoing) set(f int, v data.Value, overwrites bool) {
	c := record.Cell{Field: f, From: w.item.rows[w.To.Other()].Fields[f], Sent: record.HashOf(v)}
	if read := w.item.rows[w.To]; read != nil {
		c.Was = read.Fields[f]
	}
	w.Cells, w.values[f] = append(w.Cells, c), v
	if overwrites {
		w.overwrites++
	}
}

// rehearse notes what the write would change.
func (w *outgoing) rehearse() {
	for _, c := range w.Cells {
		if w.op == endpoint.Update {
			w.item.changes = append(w.item.changes, Change{To: w.To, Field: c.Field, Value: w.values[c.Field]})
		}
	}
	w.item.waits = w.item.waits && w.op != endpoint.Create
}

// A sender writes to one side.
type sender struct {
	side        record.Side
	table       *table
	destination endpoint.Destination
	book        *book
	ledgers     *ledgers
	progress    *progress.Tracker
	sink        endpoint.Sink // nil until it is needed
}

func (s *sender) open(ctx context.Context) (err error) {
	if s.sink != nil {
		return nil
	}
	t := s.table
	load := endpoint.Load{Mode: endpoint.Upsert, Schema: t.columns, Key: t.id, Newest: -1, BatchSize: t.batchSize, Conditional: true}
	if t.ID != "" {
		load.Schema, load.Key = t.columns[:t.fields], t.pair
	} else {
		load.Returns = t.columns.Project(t.id).Names()
	}
	sink, err := s.destination.Open(ctx, load)
	if err != nil {
		return err
	}
	s.sink = sink
	route := sink.Route(endpoint.Update)
	s.progress.Watch(cmp.Or(route.Bulk, route.Each).Pacer)
	return nil
}

func (s *sender) commit(ctx context.Context) error {
	if s.sink == nil {
		return nil
	}
	notes, err := s.sink.Commit(s.progress.Metered(ctx))
	s.progress.Note(notes...)
	return err
}

func (s *sender) close() error {
	if s.sink == nil {
		return nil
	}
	return s.sink.Close()
}

// send makes one try at each write, and marks its row to be read again. landed is told of each that is confirmed.
func (s *sender) send(ctx context.Context, writes []*outgoing, landed func(*outgoing)) error {
	ctx = s.progress.Metered(ctx)
	if err := s.open(ctx); err != nil {
		return err
	}
	workers := pace.NewWorkers(ctx)
	var err error
	for _, op := range []endpoint.Op{endpoint.Delete, endpoint.Update, endpoint.Create} {
		todo := slices.DeleteFunc(slices.Clone(writes), func(w *outgoing) bool { return w.op != op })
		for len(todo) > 0 && err == nil {
			route := s.sink.Route(op)
			lane := cmp.Or(route.Bulk, route.Each)
			r := &request{sender: s, op: op, writes: todo[:fitting(todo, lane.Next(), route.MaxBytes)], landed: landed}
			todo = todo[len(r.writes):]
			err = workers.Start(lane.Width, r.deliver)
		}
	}
	return workers.Finish(err)
}

// fitting returns how many of the writes go in one request.
func fitting(writes []*outgoing, most, maxBytes int) (n int) {
	for size := 0; n < min(len(writes), most) && size < maxBytes; n++ {
		for _, v := range writes[n].values {
			size += 2 * (16 + len(v.Raw())) // the cell that is expected may go with it
		}
	}
	return n
}

// A request is writes of one kind that travel together.
type request struct {
	*sender
	op     endpoint.Op
	writes []*outgoing // those that have no outcome yet
	landed func(*outgoing)
	// suspect is set once one of them is known to be refused.
	suspect bool
}

// deliver sends the request, and splits it as failures demand.
func (r *request) deliver(ctx context.Context) error {
	route := r.sink.Route(r.op)
	lane := route.Bulk
	if lane == nil || r.suspect && route.Each != nil && len(r.writes) <= route.EachBelow {
		lane = route.Each
	}
	each := lane == route.Each
	if len(r.writes) > 2*lane.Size() {
		return r.inHalves(ctx)
	}
	err := lane.Do(ctx, len(r.writes), func(user int) error { return r.attempt(ctx, user, each, route.Linger) })
	switch class := fault.As(err).Class; {
	case err == nil, len(r.writes) == 0 && class == fault.TimedOut:
		return nil
	case class == fault.Rerouted:
		return r.deliver(ctx)
	case class != fault.BadRow && class != fault.TooLarge:
		return err
	case len(r.writes) == 1:
		r.refuse(r.writes[0], err)
		return nil
	case class == fault.BadRow && !r.suspect:
		r.suspect = true
		if !each && route.Each != nil && len(r.writes) <= route.EachBelow {
			return r.deliver(ctx)
		}
	}
	return r.inHalves(ctx)
}

func (r *request) inHalves(ctx context.Context) error {
	first, second := *r, *r
	first.writes, second.writes = r.writes[:len(r.writes)/2], r.writes[len(r.writes)/2:]
	if err := first.deliver(ctx); err != nil {
		return err
	}
	return second.deliver(ctx)
}

// attempt records the writes as in doubt, and sends them. It leaves in the request those that were
// certainly not applied and may be sent again. What may have been applied is never sent again unread.
func (r *request) attempt(ctx context.Context, user int, each bool, linger time.Duration) error {
	// Where a ledger shows what has landed, nothing lingers. Elsewhere a commit may still be on its way.
	const commitTime = 5 * time.Second
	deadline := time.Now().Add(max(linger+linger/10, commitTime))
	payload := r.payload(user, each)
	if err := r.announce(ctx, deadline); err != nil {
		return err
	}
	if linger > 0 { // a process that was frozen meanwhile sends nothing once its doubts have expired
		var cancel func()
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	r.progress.Sent.Store(true)
	result, err := r.sink.Write(ctx, payload)
	errs := slices.Repeat([]error{err}, len(r.writes))
	for _, f := range result.Failed {
		errs[f.Row] = f.Err
	}
	var again []*outgoing
	for i, w := range r.writes {
		if r.settle(w, errs[i], err != nil, result.Returned, i) {
			again = append(again, w)
			err = cmp.Or(err, errs[i])
		}
	}
	r.writes = again
	if class := fault.As(err).Class; class == fault.Unknown || class == fault.Partial {
		return nil
	}
	return err
}

// announce puts the writes among their records' doubts, and makes those durable.
func (r *request) announce(ctx context.Context, until time.Time) error {
	items := make([]*item, len(r.writes))
	for i, w := range r.writes {
		it := w.item
		items[i], it.stale[r.side] = it, true
		it.Set(record.Open, true)
		if r.op != endpoint.Delete {
			w.Until, w.doubt = until.UnixMilli(), len(it.Doubts)
			it.Doubts = append(it.Doubts, w.Write)
		}
	}
	if r.op == endpoint.Delete { // which needs no doubt, but must still be fenced
		return r.book.confirm(ctx, items)
	}
	return r.book.store(ctx, items)
}

// settle notes what became of one write, and reports whether to send it again. whole means that err is the whole request's.
func (r *request) settle(w *outgoing, err error, whole bool, returned *data.Batch, i int) (again bool) {
	doubt := new(record.Write)
	if r.op != endpoint.Delete {
		doubt = &w.item.Doubts[w.doubt]
	}
	switch e := fault.As(err); {
	case err == nil:
		doubt.Landed, w.item.answered[r.side] = record.Yes, true
		if r.op == endpoint.Create && returned != nil && i < returned.Len() {
			doubt.ID = cmp.Or(encode(returned.Row(i, nil), data.Span(0, len(r.table.id))), doubt.ID)
		}
		r.progress.Wrote.Store(true)
		r.landed(w)
		return false
	case e.Class == fault.Unknown, e.Class == fault.TimedOut, e.Class == fault.Partial, e.Class == fault.Fatal:
		if e.Over {
			doubt.Until = time.Now().UnixMilli()
		}
		r.progress.Wrote.Store(true)
		w.item.unanswered[r.side] = w
		return e.Class == fault.Fatal // which ends the run
	case e.Class == fault.BadRow && !whole:
		doubt.Landed = record.No
		r.refuse(w, err)
		return false
	}
	doubt.Landed = record.No
	return true
}

// refuse keeps a value that the side has refused from being sent again. Of several, each gets its own try.
func (r *request) refuse(w *outgoing, err error) {
	switch {
	case errors.Is(err, endpoint.ErrChanged):
	case r.op != endpoint.Update:
		w.item.troubled().refused[place{r.side, wholeRow}] = err
	case len(w.Cells) == 1:
		w.item.troubled().refused[place{r.side, w.Cells[0].Field}] = err
	default:
		w.item.troubled().singly[r.side] = true
	}
}
