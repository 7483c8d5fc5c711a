package write

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// minShare is the size below which the last rows are not spread over more requests.
const minShare = 100

// probeRows show how much room the rest of a batch will need. Growing to it would copy them all twice.
const probeRows = 256

// A queueKey tells the rows that can share a write.
type queueKey struct {
	op      endpoint.Op
	matched bool
	lost    bool   // they must be looked for first
	group   string // the values of the columns that a create groups by
}

// A queue gathers rows into writes.
type queue struct {
	queueKey
	w       *Writer
	tracked bool
	open    *Batch
	route   endpoint.Route
	size    int // the rows that the open batch should have
	// spare has the row states of a batch that has settled, for their memory.
	spare chan []RowState
}

func (w *Writer) queue(key queueKey) *queue {
	if w.queues[key] == nil {
		w.queues[key] = &queue{queueKey: key, w: w, tracked: key.matched || w.Log != nil || w.appending() || w.Plan.Watermark >= 0}
		w.queues[key].spare = make(chan []RowState, 1)
		w.queueOrder = append(w.queueOrder, w.queues[key])
	}
	return w.queues[key]
}

// add queues a row, and sends the write that it completes.
func (q *queue) add(origin data.Origin, row, changes []data.Value, t *RowState) error {
	if q.open == nil {
		q.begin()
	}
	if !q.tracked {
		t = nil
	}
	q.open.add(origin, row, changes, t)
	return q.added(1)
}

// addPacked queues many rows, in the same writes as add would.
func (q *queue) addPacked(rows *PackedRows) error {
	return q.addMany(len(rows.Picks), rows.widest(), func(from, to int) error {
		return q.open.addPacked(rows, rows.Picks[from:to], q.tracked)
	})
}

// addMany queues that many rows, none of which adds more than widest bytes.
// add appends those from one index up to another to the open batch.
func (q *queue) addMany(rows, widest int, add func(from, to int) error) error {
	for from := 0; from < rows; {
		if q.open == nil {
			q.begin()
		}
		wanted, room := min(q.size, probeRows), q.route.MaxBytes
		if q.open.Rows != nil {
			wanted, room = q.size-q.open.Len(), room-q.open.bytes()
		}
		count := max(min(rows-from, wanted, room/widest), 1)
		if err := add(from, from+count); err != nil {
			return err
		}
		if err := q.added(count); err != nil {
			return err
		}
		from += count
	}
	return nil
}

// added counts rows that have joined the open batch, and sends it if they complete it.
func (q *queue) added(count int) error {
	q.w.left -= count
	switch n := q.open.Len(); {
	case n >= q.size, q.open.bytes() >= q.route.MaxBytes:
		return q.flush()
	case n >= probeRows && n-count < probeRows:
		q.open.reserve(min(q.size, q.route.MaxBytes/(q.open.bytes()/n)+probeRows))
	}
	return nil
}

// addBatch queues rows that need no row states.
func (q *queue) addBatch(b *data.Batch) error {
	if q.open == nil {
		q.begin()
	}
	// A sink that takes small writes gets the batch as it is.
	if q.open.Rows == nil && b.Len() > 0 && b.Len() <= q.size && q.size <= 2*b.Len() {
		q.open.Rows = b
		return q.flush()
	}
	return q.addMany(b.Len(), b.Widest(), func(from, to int) error {
		if q.open.Rows == nil {
			q.open.Rows = data.NewBatch(len(b.Cols))
		}
		q.open.Rows.AppendRows(b, from, to)
		return nil
	})
}

func (q *queue) begin() {
	q.open, q.route = &Batch{matched: q.matched}, q.w.Sink.Route(q.op)
	select {
	case q.open.States = <-q.spare:
	default:
	}
	lane, most := q.w.badRows.choose(q.route)
	q.size = lane.Next()
	if lane.Pinned() {
		return
	}
	q.size = min(q.size, most)
	// Where requests run side by side, the last rows finish soonest spread over all of them.
	if q.w.left > 0 && q.w.Plan.Matches {
		slots := lane.Width()
		if q.w.begun < slots { // the first writes start together, and so should end together
			slots -= q.w.begun
		}
		q.size = min(q.size, max((q.w.left+slots-1)/slots, minShare))
		q.w.begun++
	} else if q.w.left > 0 {
		q.size = min(q.size, q.w.left)
	}
}

func (q *queue) flush() error {
	p := q.open
	q.open = nil
	if p == nil || p.Rows == nil {
		return nil
	}
	return q.w.workers.Start(cmp.Or(q.route.Bulk, q.route.Each).Width, func(ctx context.Context) error {
		defer q.recycle(p)
		return q.w.send(ctx, request{op: q.op, batch: p})
	})
}

// recycle keeps the memory of a batch's row states for the next, unless something may still refer to those of rows that were matched.
func (q *queue) recycle(p *Batch) {
	if q.matched {
		return
	}
	select {
	case q.spare <- p.States[:0]:
	default:
	}
}
