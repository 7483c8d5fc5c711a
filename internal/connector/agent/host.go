package agent

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/memo"
	"github.com/sluice/sluice/internal/pace"
)

// A host answers the calls of one session.
type host struct {
	file *job.Connector
	log  *slog.Logger

	mu     sync.Mutex
	visits map[uuid.UUID]*visit
}

// A visit is the databases that the hub has open for one connection of one
// run. Its formulas may look things up in others.
type visit struct {
	calls     sync.WaitGroup
	timeout   time.Duration
	databases memo.Map[*database]
}

// maxVisits is far above the connections of all the jobs that one hub runs at once.
const maxVisits = 1000

func (h *host) handlers() []wire.Handler {
	return []wire.Handler{
		answer(h, wire.Enter, (*database).enter),
		wire.Leave.Handle(func(_ context.Context, r wire.Request[wire.None], _ func(wire.None, *data.Batch) error) error {
			h.leave(r.Visit)
			return nil
		}),

		answer(h, wire.DescribeSource, (*database).describeSource),
		answer(h, wire.Mark, (*database).mark),
		handle(h, wire.Read, (*database).read),
		answer(h, wire.Changed, (*database).changed),
		answer(h, wire.Pending, (*database).pending),
		answer(h, wire.Confirm, (*database).confirm),
		answer(h, wire.Backlog, (*database).backlog),
		answer(h, wire.Unsubscribe, (*database).unsubscribe),

		answer(h, wire.DescribeTable, (*database).describeTable),
		answer(h, wire.Propose, (*database).propose),
		answer(h, wire.AddColumns, (*database).addColumns),
		answer(h, wire.Empty, (*database).empty),
		handle(h, wire.Look, (*database).look),
		handle(h, wire.Cascade, (*database).cascade),
		handle(h, wire.Rows, (*database).rows),
		handle(h, wire.Normalize, (*database).respell),

		answer(h, wire.Open, (*database).open),
		handle(h, wire.Write, (*database).write),
		handle(h, wire.Records, (*database).records),
		answer(h, wire.Amend, (*database).amend),
		answer(h, wire.Landed, (*database).landed),
		answer(h, wire.Forget, (*database).forget),
		answer(h, wire.Commit, (*database).commit),
		answer(h, wire.Close, (*database).closeSink),

		answer(h, wire.CheckView, (*database).checkView),
		answer(h, wire.EnsureView, (*database).ensureView),
		answer(h, wire.Waiting, (*database).waiting),
	}
}

// handle has the database that a call is for answer it.
func handle[Q, R any](h *host, p wire.Procedure[Q, R], f func(*database, context.Context, Q, *data.Batch, func(R, *data.Batch) error) error) wire.Handler {
	return p.Handle(func(ctx context.Context, r wire.Request[Q], reply func(R, *data.Batch) error) error {
		v, err := h.enter(r.Target)
		if err != nil {
			return err
		}
		defer v.calls.Done()
		ctx = pace.WithNotices(ctx, func(notice string) {
			h.log.Warn(notice, "connection", r.Connection)
			r.Notice(h.maskedNotice(notice))
		})
		d, err := h.database(ctx, v, r.Connection, r.Database)
		if err != nil {
			return err
		}
		return f(d, ctx, r.Body, r.Rows, reply)
	})
}

// answer is handle for a call with one reply and no rows.
func answer[Q, R any](h *host, p wire.Procedure[Q, R], f func(*database, context.Context, Q) (R, error)) wire.Handler {
	return handle(h, p, func(d *database, ctx context.Context, request Q, _ *data.Batch, reply func(R, *data.Batch) error) error {
		result, err := f(d, ctx, request)
		if err != nil {
			return err
		}
		return reply(result, nil)
	})
}

// enter returns a visit, with one more call under way.
func (h *host) enter(t wire.Target) (*visit, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.visits[t.Visit] == nil {
		if len(h.visits) >= maxVisits {
			return nil, wire.Malformedf("the hub has opened more than %d connections", maxVisits)
		}
		h.visits[t.Visit] = &visit{timeout: max(t.Timeout, 0)}
	}
	h.visits[t.Visit].calls.Add(1)
	return h.visits[t.Visit], nil
}

func (h *host) leave(id uuid.UUID) {
	h.mu.Lock()
	v := h.visits[id]
	delete(h.visits, id)
	h.mu.Unlock()
	if v == nil {
		return
	}
	v.calls.Wait()
	for _, d := range v.databases.Values() {
		d.close()
	}
}

// close is called once every call has returned.
func (h *host) close() {
	for id := range h.visits {
		h.leave(id)
	}
}

// database returns a connection that the file lists, if it is the database that the hub expects, or the hub expects none.
func (h *host) database(ctx context.Context, v *visit, name, expected string) (*database, error) {
	d, err := v.databases.Get(name, func() (*database, error) { return h.open(ctx, v, name) })
	if err == nil && expected != "" && d.identity != expected {
		return nil, fault.Invalidf(fault.Pos{}, "%s leads to another database than when the run began", h.location(name)).
			WithFix("stop any second connector that has its name and token, and run again")
	}
	return d, err
}

func (h *host) open(ctx context.Context, v *visit, name string) (*database, error) {
	var names []string
	for _, offer := range h.file.Connections {
		names = append(names, offer.Name)
	}
	i := slices.Index(names, name)
	if i < 0 {
		return nil, fault.NoSuch(fault.Pos{}, "connector "+h.file.Name, "connection", name, names)
	}
	// Such an error speaks of logins and hosts, so all of it stays here.
	cannotOpen := func(err error) error {
		return &fault.Error{Msg: "connector " + h.file.Name + " cannot open " + name, Err: err}
	}
	offer := &h.file.Connections[i]
	store, err := sqldb.Open(ctx, h.file.Location(offer), v.timeout)
	if err != nil {
		return nil, cannotOpen(err)
	}
	identity, err := identify(ctx, store)
	if err != nil {
		store.Close()
		return nil, cannotOpen(err)
	}
	return &database{
		host: h, visit: v, offer: offer, store: store, identity: identity,
		tables: map[string]table{}, sinks: map[uuid.UUID]*sink{},
	}, nil
}

// location is how the hub knows one of the connections.
func (h *host) location(connection string) string {
	return "connector://" + h.file.Name + "/" + connection
}

// maskedNotice returns a notice without any database's address. It may be about one that is still being opened.
func (h *host) maskedNotice(notice string) string {
	for i := range h.file.Connections {
		offer := &h.file.Connections[i]
		if place := sqldb.PlaceOf(h.file.Location(offer)); place != "" {
			notice = strings.ReplaceAll(notice, place, h.location(offer.Name))
		}
	}
	return notice
}

// explain logs an error, and returns as much of it as may leave the machine.
func (h *host) explain(target wire.Target, err error) *wire.Failure {
	var open []*database
	h.mu.Lock()
	v := h.visits[target.Visit]
	h.mu.Unlock()
	if v != nil {
		open = v.databases.Values()
	}
	failure := failureOf(err, open...)
	if failure.Class != fault.BadRow { // that is the data's fault, and may quote it
		h.log.Warn("a call failed", "connection", target.Connection, "why", err)
	}
	return &failure
}

// failureOf keeps Sluice's own words and the database's verdict on a statement.
// It leaves out where the database is, and what a driver said while reaching it.
func failureOf(err error, from ...*database) wire.Failure {
	e := fault.As(err)
	f := wire.Failure{Class: e.Class, Msg: e.Msg, Detail: e.Detail, Fix: e.Fix, Column: e.Column, Wait: e.Wait}
	if e.Err != nil {
		f.Msg, f.Fix = cmp.Or(f.Msg, "the connector failed"), "the connector's log says more"
	}
	if e.Class == fault.BadRow { // it speaks of the row alone, and there may be millions
		return f
	}
	for _, d := range from {
		f.Msg, f.Detail, f.Fix = d.masked(f.Msg), d.masked(f.Detail), d.masked(f.Fix)
	}
	return f
}
