package write

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
)

// Where the destination assigns ids, a create that is sent twice adds its rows twice. So one
// that went unanswered is looked for until it can no longer land, and only then sent again.

// A loss is a create that may have been applied, in this run or an earlier one.
type loss struct {
	// until is when it can no longer land.
	until time.Time
	// cause is nil if it was an earlier run's.
	cause error
}

const (
	// maxLosses is enough to halve a write down to the row that fails it.
	maxLosses = 12
	// firstLook and longestLook bound the pauses between looks.
	firstLook, longestLook = 50 * time.Millisecond, 15 * time.Second
	// enforcedWait replaces the whole wait where the destination would refuse a second row. It spares it a batch of duplicates.
	enforcedWait = 5 * time.Second
)

// errLookFirst takes a write out of its lane, which would repeat it.
var errLookFirst = &fault.Error{Class: fault.Rerouted, Msg: "rows whose create was lost must be looked for"}

func (p *Batch) anyLost() bool {
	return slices.ContainsFunc(p.States, func(t RowState) bool { return t.lost != nil })
}

// lose notes that the write of row i may have been applied. It returns until when it may still land.
func (d *delivery) lose(i int, cause error, until int64) int64 {
	t := &d.batch.States[i]
	t.uncertain = true
	if fault.As(cause).Over {
		until = 0
	}
	if d.assigns && d.op == endpoint.Create {
		t.lost = &loss{time.UnixMilli(until), cause}
		t.losses++
	}
	return until
}

// identifiers returns the columns that a new row can be found by, and whether the destination keeps them unique.
func (w *Writer) identifiers() (columns []int, enforced bool) {
	for _, names := range w.Plan.Destination.Describe().Unique {
		var unique []int
		for _, name := range names {
			unique = append(unique, w.Load.Schema.Index(name))
		}
		switch {
		case slices.Contains(unique, -1):
		case len(w.Load.Key) == 0:
			return unique, true
		case !slices.ContainsFunc(unique, func(c int) bool { return !slices.Contains(w.Load.Key, c) }):
			return w.Load.Key, true
		}
	}
	return w.Load.Key, false
}

// recoverLost settles or rejects a create's lost rows, and returns the requests that the rest need.
func (w *Writer) recoverLost(ctx context.Context, p *Batch) (next []request, err error) {
	by, enforced := w.identifiers()
	var resend, sought, unknown []int
	for i, t := range p.States {
		switch {
		case t.lost == nil:
			resend = append(resend, i)
		case len(by) == 0, slices.ContainsFunc(by, func(c int) bool { return p.Rows.Cols[c].At(i).Absent() }):
			unknown = append(unknown, i)
		default:
			sought = append(sought, i)
		}
	}
	decided, err := w.askUser(ctx, p, unknown)
	if err != nil {
		return nil, err
	}
	absent, updates, err := w.seek(ctx, p, sought, by, enforced)
	if err != nil {
		return nil, err
	}
	if updates.Rows != nil {
		next = append(next, request{op: endpoint.Update, batch: updates})
	}
	again, err := w.retryLost(ctx, p, slices.Concat(resend, decided, absent))
	return append(next, again...), err
}

// askUser deals with the rows that nothing could identify. It returns those that the user has asked to send again.
func (w *Writer) askUser(ctx context.Context, p *Batch, rows []int) (resend []int, err error) {
	c := w.newComparer(Found{Batch: p, At: slices.Repeat([]int{None}, p.Len())})
	for _, i := range rows {
		// The user has not seen what this run loses.
		switch t := &p.States[i]; {
		case t.lost.cause == nil && w.Load.InDoubt == endpoint.Resend:
			resend = append(resend, i)
			err = w.Progress.Outwait(ctx, w.landsBy(t.lost))
		case t.lost.cause == nil && w.Load.InDoubt == endpoint.Skip:
			t.created = false
			c.move(i)
			c.keep(i)
		default:
			err = w.Rejects.Add(ctx, w.rejection(p, i, endpoint.ErrMayExist))
		}
		if err != nil {
			return nil, err
		}
	}
	return resend, c.record(ctx)
}

// landsBy returns the time to wait for. A sink whose writes do not linger is a dry run's.
func (w *Writer) landsBy(l *loss) time.Time {
	if w.Sink.Route(endpoint.Create).Linger == 0 {
		return time.Time{}
	}
	return l.until
}

// seek looks for rows until each is found or cannot land. It returns those that are absent, and the updates that the others need.
func (w *Writer) seek(ctx context.Context, p *Batch, rows, by []int, enforced bool) (absent []int, updates *Batch, err error) {
	updates = &Batch{matched: true}
	var until time.Time
	for _, i := range rows {
		until = Later(until, w.landsBy(p.States[i].lost))
	}
	if soon := time.Now().Add(enforcedWait); enforced && until.After(soon) {
		until = soon
	}
	for pause, told := firstLook, false; len(rows) > 0; pause = min(2*pause, longestLook) {
		// Only a look that starts after the time is up shows that a row will never come.
		final := time.Now().After(until)
		rows, err = w.settleFound(ctx, p, rows, by, updates)
		if err != nil || final || len(rows) == 0 {
			break
		}
		if left := time.Until(until); !told && pause > time.Second && left > pace.LongWait {
			pace.Notice(ctx, "waiting: a request that got no answer may still create its rows; they are sent again in "+left.Round(time.Second).String())
			told = true
		}
		err = pace.Sleep(ctx, min(pause, time.Until(until)+time.Millisecond))
		if err != nil {
			break
		}
	}
	return rows, updates, err
}

// settleFound looks for some rows once, and returns those that are not there.
func (w *Writer) settleFound(ctx context.Context, p *Batch, rows, by []int, updates *Batch) (left []int, err error) {
	f := Found{Batch: p.take(rows)}
	f.Held, f.At, err = w.Look(ctx, w.Load.Schema.Project(by).Names(), f.Rows.Project(by), w.Load.Schema.Names())
	if err != nil {
		return nil, err
	}
	c := w.newComparer(f)
	for k, i := range rows {
		c.move(k)
		f.States[k].lost = nil
		switch at := f.At[k]; {
		case at == Several:
			err = cmp.Or(err, w.reject(ctx, endpoint.Create, f.Batch, k, errSeveral))
		case at == None:
			left = append(left, i)
		case !w.appending():
			c.finishLanded(k, updates)
		case c.findDifferences(c.withoutDefaults(), c.old):
			left = append(left, i) // it is somebody else's row, and the destination will say so
		default:
			c.keep(k)
		}
	}
	return left, cmp.Or(err, c.record(ctx))
}

// withoutDefaults returns the current row without the nulls, which a destination may fill in when it creates a row.
func (c *comparer) withoutDefaults() []data.Value {
	row := slices.Clone(c.row)
	for column, v := range row {
		if v.Kind() == data.Null {
			row[column] = data.UnsetValue()
		}
	}
	return row
}

// finishLanded settles a row whose lost create has been found, or adds the update that it needs if the source has changed since.
func (c *comparer) finishLanded(i int, updates *Batch) {
	if c.States[i].losses > 0 {
		c.row = c.withoutDefaults()
	}
	changes, _ := c.compare(i) // a row that is being written is not held back
	c.move(i)
	if changes == nil {
		c.keep(i)
		return
	}
	updates.add(c.Rows.Origins[i], c.row, changes, &c.States[i])
}

// retryLost returns the requests for rows that are known not to have been created, but for those that keep failing.
func (w *Writer) retryLost(ctx context.Context, p *Batch, rows []int) (next []request, err error) {
	var again []int
	var pause time.Duration
	split := false
	for _, i := range rows {
		t := &p.States[i]
		l := t.lost
		t.lost = nil
		switch {
		case l == nil || l.cause == nil:
			again = append(again, i)
		case t.losses >= maxLosses && fault.As(l.cause).Over && fault.As(l.cause).Wait == 0: // the service is up, and fails on this row
			err = cmp.Or(err, w.reject(ctx, endpoint.Create, p, i, l.cause))
		case t.losses >= maxLosses:
			final := *fault.As(l.cause)
			final.Class, final.Fix = fault.Fatal, "it kept failing; run again to resume"
			return nil, &final
		default:
			again = append(again, i)
			// One row may be what fails the whole write.
			split = split || t.losses > 1
			pause = max(pause, time.Duration(t.losses-1)*firstLook)
		}
	}
	if err != nil || again == nil {
		return nil, err
	}
	r := request{op: endpoint.Create, batch: p.take(again)}
	if split {
		return r.split((len(again) + 1) / 2), pace.Sleep(ctx, pause)
	}
	return []request{r}, pace.Sleep(ctx, pause)
}
