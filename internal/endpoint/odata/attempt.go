package odata

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/fault"
)

// An attempt is one try at a write. It may take several requests, but sends no call twice that may have been applied.
type attempt struct {
	*sink
	w endpoint.Write
	// lastCall is when it starts no more requests. A lost one must land within the time that the caller allows for.
	lastCall time.Time
	// settled has the rows that needed no call, and changes the others.
	settled endpoint.Result
	changes []*change
}

func newAttempt(s *sink, w endpoint.Write) *attempt {
	api := s.table.client.api
	return &attempt{sink: s, w: w, lastCall: time.Now().Add(api.Timeout / 10)}
}

var errNotRun error = &fault.Error{Class: fault.Rerouted, Msg: "the $batch stopped before the row"}

// deliver sends the changes, and gives each its outcome. It fails only if the error holds for every row of the write.
func (a *attempt) deliver(ctx context.Context, changes []*change) error {
	a.changes = changes
	for _, c := range changes {
		c.err = errNotRun
	}
	for todo := changes; len(todo) > 0; {
		size, release := a.admit(ctx, todo)
		if size == 0 {
			return nil
		}
		sent := todo[:size]
		err := a.exchange(ctx, sent)
		release()
		if err != nil && size == a.w.Rows.Len() {
			return err
		}
		if err != nil {
			for _, c := range sent {
				c.err = err
			}
			return nil
		}
		left := slices.DeleteFunc(slices.Clone(todo), func(c *change) bool { return c.err != errNotRun })
		needsPause := slices.ContainsFunc(sent, func(c *change) bool { return c.err != nil && c.err != errNotRun && !fault.Is(c.err, fault.BadRow) })
		if needsPause || time.Now().After(a.lastCall) {
			return nil
		}
		todo = left
	}
	return nil
}

// admit returns how many of the changes go in the next request, or 0 if they must wait for another attempt.
//
// Until a kind of create has been seen to work, one row goes alone and all else waits. If the
// service then turns out not to keep its key or its children, there is only that row to take back.
func (a *attempt) admit(ctx context.Context, todo []*change) (size int, release func()) {
	batcher := a.table.client.batcher
	untried := func() bool { return !batcher.knowsFormat() || slices.ContainsFunc(todo, a.untriedCreate) }
	if untried() {
		release = a.evidence.awaitTurn(ctx, a.lastCall)
		if release == nil {
			return 0, nil
		}
		outdated := a.flat.Load() && slices.ContainsFunc(todo, func(c *change) bool { return c.nested != nil })
		if !outdated && untried() {
			return 1, release
		}
		release()
		if outdated {
			return 0, nil
		}
	}
	size = 1
	for calls, most := len(todo[0].calls), a.maxCalls(); size < len(todo); size++ {
		calls += len(todo[size].calls)
		if calls > most {
			break
		}
	}
	return size, func() {}
}

func (a *attempt) untriedCreate(c *change) bool {
	return c.op == endpoint.Create && slices.ContainsFunc(a.claimsOf(c, false), func(claim claim) bool { return !a.evidence.has(claim) })
}

// exchange makes one request, and judges each part of its answer.
func (a *attempt) exchange(ctx context.Context, changes []*change) error {
	batcher, groups := a.table.client.batcher, make([][]webapi.Call, len(changes))
	for i, c := range changes {
		groups[i] = c.calls
	}
	began := time.Now()
	parts, err := batcher.send(ctx, a.w.User, groups)
	if fault.Is(err, fault.BadRow) {
		return a.refusedWhole(changes, err)
	} else if err != nil {
		return err
	}
	culprit := slices.IndexFunc(parts, atFault)
	if culprit < 0 {
		a.callTime.Store(max(int64(time.Since(began))/int64(len(slices.Concat(groups...))), 1))
	}
	// A part that is missing was not run only if the answer ends at a failure. Otherwise it may have been, and the order of the others tells nothing.
	halted := culprit >= 0 && !slices.ContainsFunc(parts[culprit+1:], func(p webapi.Part) bool { return p.OK() || atFault(p) })
	hasGaps := !halted && slices.ContainsFunc(parts, func(p webapi.Part) bool { return p.Replies == 0 })
	for i, c := range changes {
		switch p := parts[i]; {
		case halted && i > culprit, p.Status == http.StatusFailedDependency && culprit >= 0:
			c.err = errNotRun
		case p.Replies == 0, hasGaps && p.ContentID == 0, p.OK() && p.Replies < len(c.calls):
			c.err = &fault.Error{Class: fault.Unknown, Over: true, Msg: "the answer to a $batch leaves a request out"}
		case p.OK():
			c.accept(p.Reply, a.table)
		default:
			c.err = a.explain(c, classify(p.Reply))
		}
	}
	a.check(ctx, changes, culprit >= 0, batcher.isolated(groups))
	return nil
}

// atFault reports whether a part failed for a reason of its own.
func atFault(p webapi.Part) bool {
	return p.Replies > 0 && !p.OK() && p.Status != http.StatusFailedDependency
}

// refusedWhole handles a $batch that was not taken apart. It may be too long, or one of its rows may not be understood.
func (a *attempt) refusedWhole(changes []*change, err error) error {
	if len(changes) == 1 {
		changes[0].err = a.explain(changes[0], fault.As(err))
		return nil
	}
	e := *fault.As(err)
	e.Class, e.Msg = fault.TooLarge, "the service refused a whole $batch"
	return &e
}

// accept takes from a success what it says of the row.
func (c *change) accept(got webapi.Reply, t *table) {
	c.err, c.after = nil, nil
	var row webapi.Record
	_ = got.Decode(&row) // a service need not send the row back
	key, hasKey := t.predicate(row)
	if hasKey {
		c.after = row
	}
	if c.op != endpoint.Create {
		return
	}
	location := cmp.Or(got.Header.Get("OData-EntityId"), got.Header.Get("Location"))
	location, _, _ = strings.Cut(location, "?")
	if at := strings.LastIndex(location, t.set.Name+"("); !hasKey && at >= 0 {
		key, hasKey = strings.ReplaceAll(location[at+len(t.set.Name):], " ", "%20"), true
	}
	if hasKey {
		c.address = t.path + key
	}
}

// explain says what a part's failure means for its row.
func (a *attempt) explain(c *change, e *fault.Error) error {
	switch {
	case c.op != endpoint.Create && changed(e) && a.conditional() && webapi.Refused(e).Status != http.StatusNotFound:
		return endpoint.ErrChanged
	// The next attempt finds the row again, and sees what it still needs.
	case c.op != endpoint.Create && (changed(e) || e.Class == fault.Unknown && e.Over):
		e.Class = fault.Contended
	}
	if a.load.Schema.Index(e.Column) < 0 {
		e.Column = a.mentioned(e.Detail)
	}
	return e
}

// mentioned returns the loaded column that the service's words name, if any.
func (s *sink) mentioned(message string) (column string) {
	words := strings.FieldsFunc(message, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, c := range s.loaded {
		if len(c.Name) > len(column) && slices.Contains(words, c.Name) {
			column = c.Name
		}
	}
	return column
}

// result accounts for every row of the write.
func (a *attempt) result() endpoint.Result {
	r, created := a.settled, make([]webapi.Record, a.w.Rows.Len())
	for _, c := range a.changes {
		switch {
		case c.err != nil:
			r.Failed = append(r.Failed, endpoint.Failure{Row: c.row, Err: c.err})
		case c.op == endpoint.Create:
			r.Created++
			created[c.row] = c.after
		case c.op == endpoint.Update:
			r.Updated++
		}
	}
	if len(a.returns) > 0 {
		r.Returned = data.NewBatch(len(a.returns))
		for _, row := range created {
			r.Returned.Append(data.Origin{}, appendCells(nil, row, a.returns))
		}
	}
	return r
}
