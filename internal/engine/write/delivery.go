package write

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/mirror"
)

// A delivery is the attempts to write one batch in one way.
type delivery struct {
	*Writer
	op    endpoint.Op
	batch *Batch // the rows that have not settled
	route endpoint.Route
	each  bool
	token uuid.UUID
	Merger
	row []data.Value
	// refusals may need requests of their own, and so wait until this one has given up its slot.
	refusals []refusal
}

// A refusal is rows that failed by themselves, each with its error.
type refusal struct {
	batch *Batch
	errs  map[int]error
}

// attempt marks the rows in doubt, writes them, and records what came of it.
// Its error is that of the rows that are left.
func (d *delivery) attempt(ctx context.Context, user int) error {
	p := d.batch
	if p.anyLost() {
		return errLookFirst
	}
	write := endpoint.Write{Op: d.op, Rows: p.payload(), Each: d.each, Token: d.token, User: user}
	if d.Plan.ID != "" {
		write.IDs = p.IDs()
	}
	if d.appending() {
		write.Receipts = d.Appender.Receipts(p)
	}
	for i := 0; d.op == endpoint.Create && i < len(d.Nests); i++ {
		children, err := d.Nests[i].of(p)
		if err != nil {
			return err
		}
		write.Children = append(write.Children, children)
	}
	sending, until := d.Sending, int64(0)
	if d.route.Linger > 0 {
		// A process that was frozen meanwhile sends nothing once its doubts have expired.
		deadline := time.Now().Add(d.route.Linger + d.route.Linger/10)
		var cancel func()
		sending, cancel = context.WithDeadline(sending, deadline)
		defer cancel()
		until = deadline.UnixMilli()
	}
	pages, err := d.announce(ctx, write, time.UnixMilli(until))
	if err != nil {
		return err
	}
	record := sync.OnceValues(func() (mirror.PendingPage, error) { return d.recordDoubts(ctx, until) })
	cleared := func() error {
		_, err := record()
		return err
	}
	if d.route.Drafts {
		write.Cleared = cleared
		go cleared() // so that the state and the draft are written side by side
	} else if err := cleared(); err != nil {
		return err
	}

	d.Progress.Sent.Store(true)
	result, err := d.Sink.Write(sending, write)
	pending, unrecorded := record()
	switch {
	case unrecorded != nil:
		return unrecorded
	case err == nil:
		d.token = uuid.New()
		if allRefused(result, p.Len()) {
			if err := pages.withdraw(ctx); err != nil {
				return err
			}
		}
		return d.settle(ctx, pending, result, until)
	case !fault.MayHaveApplied(err):
		return cmp.Or(pending.Settle(ctx, mirror.Page{}), pages.withdraw(ctx), err)
	}
	d.Progress.Wrote.Store(true)
	for i := range p.States {
		d.lose(i, err, until)
	}
	return err
}

// recordDoubts marks the batch's rows in doubt, until that time if it is not 0.
func (d *delivery) recordDoubts(ctx context.Context, until int64) (mirror.PendingPage, error) {
	switch {
	case d.Log != nil:
		doubts := mirror.NewPage(d.batch.Len(), 0)
		for i := range d.batch.Len() {
			d.logRow(&doubts, i, d.doubt(), until, false)
		}
		return d.Log.Record(ctx, doubts)
	case d.Fence != nil:
		return mirror.PendingPage{}, d.Fence.Confirm(ctx) // as recording the doubts would have
	}
	return mirror.PendingPage{}, nil
}

func allRefused(r endpoint.Result, rows int) bool {
	return len(r.Failed) == rows && !slices.ContainsFunc(r.Failed, func(f endpoint.Failure) bool { return fault.MayHaveApplied(f.Err) })
}

func (d *delivery) doubt() mirror.Standing {
	if d.op == endpoint.Create {
		return mirror.Creating
	}
	return mirror.Changing
}

// confirmed returns the standing of a row that the destination has taken.
func (d *delivery) confirmed(i int) mirror.Standing {
	switch {
	case d.op == endpoint.Delete:
		return mirror.Gone
	case d.Log == nil || !d.batch.States[i].owed:
		return mirror.Known
	case d.batch.States[i].created && d.Plan.ID != "":
		return mirror.Creating // so that it keeps its id until it is complete
	case d.Plan.ByField:
		return mirror.Unfinished
	}
	return mirror.Stale
}

// logRow adds a statement about one of the batch's rows to a page.
func (d *delivery) logRow(page *mirror.Page, i int, s mirror.Standing, until int64, landed bool) {
	if d.Log == nil {
		return
	}
	t := &d.batch.States[i]
	e := mirror.Entry{Key: t.Key, Standing: s, Hash: t.Hash, Was: t.was, ID: t.id, Until: until}
	if s.InDoubt() && d.appending() && d.Plan.ID == "" || s == mirror.Creating && d.assigns {
		e.ID = d.token
	}
	key := d.Load.Key
	if d.op == endpoint.Delete {
		key = data.Span(0, len(key))
	} else if d.Plan.ByField {
		e.Fields = d.givenFields(i, landed)
	}
	page.AddRow(&e, d.batch.Rows, i, key)
}

// givenFields returns the fields of row i that the destination has certainly been given, if it has the row.
func (d *delivery) givenFields(i int, landed bool) mirror.Fields {
	t := &d.batch.States[i]
	whole := landed || d.op == endpoint.Create && !t.Loaded
	if !whole && t.Base == nil {
		return nil
	}
	d.row = d.batch.Rows.Row(i, d.row)
	if whole && !t.owed {
		return d.AllFields(d.row)
	}
	withheld := d.withheld(d.row, new(*t))
	return d.someFields(d.row, func(c int) bool {
		asBefore := t.Base != nil && d.fields.Has(t.Base.Fields, c, d.row[c])
		if slices.Contains(withheld, c) {
			return asBefore && !t.created
		}
		return whole || asBefore
	})
}

// What a write did to one row.
const (
	applied = iota
	superseded
	filtered
	failed
)

// settle records a write's result, and leaves in the batch the rows to try again.
func (d *delivery) settle(ctx context.Context, pending mirror.PendingPage, result endpoint.Result, until int64) error {
	p := d.batch
	fates := make([]uint8, p.Len())
	for _, i := range result.Superseded {
		fates[i] = superseded
	}
	for _, i := range result.Filtered {
		fates[i] = filtered
	}
	var page mirror.Page
	if d.Log != nil && d.Plan.ByField {
		page = mirror.NewPage(p.Len(), len(d.Load.Schema))
	} else if d.Log != nil {
		page = mirror.NewPage(p.Len(), 0)
	}
	var again, refused []int
	var worst error
	refusals := map[int]error{}
	slices.SortFunc(result.Failed, func(a, b endpoint.Failure) int { return a.Row - b.Row })
	for _, f := range result.Failed {
		fates[f.Row] = failed
		if fault.Is(f.Err, fault.BadRow) {
			refused, refusals[len(refused)] = append(refused, f.Row), f.Err
			continue
		}
		again, worst = append(again, f.Row), worse(worst, f.Err)
		if fault.MayHaveApplied(f.Err) && p.States != nil {
			landsBy := d.lose(f.Row, f.Err, until)
			d.logRow(&page, f.Row, d.doubt(), landsBy, false)
		}
	}

	done := make([]int, 0, p.Len())
	for i, fate := range fates {
		if fate == applied {
			done = append(done, i)
		}
	}
	if d.Log != nil {
		for _, i := range done {
			d.logRow(&page, i, d.confirmed(i), 0, true)
		}
	}
	d.Progress.Wrote.Store(true)
	if err := pending.Settle(ctx, page); err != nil {
		return err
	}
	if err := d.count(ctx, done, result); err != nil {
		return err
	}

	if len(refused) > 0 {
		d.refusals = append(d.refusals, refusal{p.take(refused), refusals})
	}
	d.batch = p.take(again)
	return worst
}

// worse picks the error that decides how a write goes on.
func worse(a, b error) error {
	if a == nil {
		return b
	}
	weight := func(e *fault.Error) int {
		return slices.Index([]fault.Class{fault.Contended, fault.Transient, fault.Unknown, fault.Throttled, fault.Invalid, fault.Fatal}, e.Class)
	}
	x, y := fault.As(a), fault.As(b)
	if cmp.Or(cmp.Compare(weight(y), weight(x)), cmp.Compare(y.Wait, x.Wait)) > 0 {
		return b
	}
	return a
}

// count accounts for the rows of a write that settled.
func (d *delivery) count(ctx context.Context, done []int, result endpoint.Result) error {
	p, counts := d.batch, d.Progress
	if good := p.Len() - len(result.Failed); good > 0 {
		d.badRows.count(good, 0)
		d.Rejects.Passed()
	}
	counts.Filtered.Add(int64(len(result.Filtered)))
	switch {
	case d.op == endpoint.Delete:
		counts.Deleted.Add(int64(len(done)))
	case p.matched:
		for _, i := range done {
			d.settled(&p.States[i])
		}
	default:
		counts.Created.Add(int64(result.Created))
		counts.Updated.Add(int64(result.Updated))
		counts.Unchanged.Add(int64(result.Unchanged))
	}
	var row []data.Value
	for _, i := range result.Superseded {
		row = p.Rows.Row(i, row)
		if err := d.lostToDestination(ctx, p.Rows.Origins[i], row); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) lostToDestination(ctx context.Context, origin data.Origin, row []data.Value) error {
	w.Progress.Superseded.Add(1)
	return w.Rejects.Lost(ctx, origin, data.KeyText(row, w.Load.Key), "the row in the destination is newer")
}
