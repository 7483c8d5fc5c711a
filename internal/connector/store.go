package connector

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/pace/stall"
)

const (
	// maxCalls is how many short calls are under way at once. They spend their time on the link.
	maxCalls = 32
	// farewell bounds a call whose only work is to free what the end of the session would.
	farewell = 30 * time.Second
)

// A Store is a database behind a connector. It implements [endpoint.Store].
type Store struct {
	link     *link
	wait     time.Duration
	target   wire.Target
	calls    *pace.Lane
	writable bool
	// central keeps the formulas that use it on the hub.
	central bool
}

// Open waits for the connector that one of a job's connections leads through, and has it open the database.
func (h *Hubs) Open(ctx context.Context, j *job.Job, c *job.Connection) (*Store, error) {
	name, connection := splitLocation(c)
	l, err := h.link(j, name)
	if err != nil {
		return nil, err
	}
	s := &Store{
		link: l, wait: j.Hub.Patience(), target: wire.Target{Visit: uuid.New(), Connection: connection, Timeout: c.Timeout},
		central: job.SettingsOf[settings](c).Formulas == "central",
	}
	s.calls = s.pacer(maxCalls).Lane(pace.Sizes{})
	entered, err := ask(ctx, s, wire.Enter, wire.None{})
	if err != nil {
		s.Close()
		return nil, err
	}
	s.writable, s.target.Database = entered.Writable, entered.Database
	return s, nil
}

// Location names the connector and its connection.
func (s *Store) Location() string { return "connector://" + s.link.name + "/" + s.target.Connection }

// Database tells the database from any other, without saying where it is. Every
// call fails that reaches another, as after a second connector has taken over.
func (s *Store) Database() string { return s.target.Database }

// pacer returns one for that many calls at once. It gives up on a link that keeps breaking as it does on a lock.
func (s *Store) pacer(width int) *pace.Pacer {
	return pace.New(pace.Config{Parallel: width, Patience: cmp.Or(s.target.Timeout, stall.DefaultTimeout), Punctual: true})
}

// Writable reports whether the connector's file allows writes.
func (s *Store) Writable() bool { return s.writable }

// Close has the connector close the database.
func (s *Store) Close() error {
	tell(s, wire.Leave, wire.None{})
	return nil
}

// call makes one attempt, once the connector is there.
func call[Q, R any](ctx context.Context, s *Store, p wire.Procedure[Q, R], request Q, rows *data.Batch, use func(R, *data.Batch) error) error {
	session, err := s.link.await(ctx, s.wait)
	if err != nil {
		return err
	}
	return p.Call(ctx, session, s.target, request, rows, use)
}

// retry repeats an attempt while it fails for a passing cause, such as a lost link.
func (s *Store) retry(ctx context.Context, attempt func() error) error {
	return s.calls.Do(ctx, 0, func(int) error { return attempt() })
}

// ask makes a call that is safe to repeat, and has one reply and no rows.
func ask[Q, R any](ctx context.Context, s *Store, p wire.Procedure[Q, R], request Q) (reply R, err error) {
	err = s.retry(ctx, func() error {
		return call(ctx, s, p, request, nil, func(r R, _ *data.Batch) error {
			reply = r
			return nil
		})
	})
	return reply, err
}

// tell has the connector free something. If it is away, it has done so already.
func tell[Q any](s *Store, p wire.Procedure[Q, wire.None], request Q) {
	if session := s.link.current(); session != nil {
		ctx, cancel := context.WithTimeout(context.Background(), farewell)
		defer cancel()
		_ = p.Call(ctx, session, s.target, request, nil, func(wire.None, *data.Batch) error { return nil })
	}
}

// CheckView is [sqldb.Store.CheckView].
func (s *Store) CheckView(ctx context.Context, v endpoint.View) error {
	_, err := ask(ctx, s, wire.CheckView, v)
	return err
}

// EnsureView is [sqldb.Store.EnsureView].
func (s *Store) EnsureView(ctx context.Context, v endpoint.View) (exists bool, err error) {
	return ask(ctx, s, wire.EnsureView, v)
}

// Waiting is [sqldb.Store.Waiting].
func (s *Store) Waiting(ctx context.Context, v endpoint.View) (int64, error) {
	return ask(ctx, s, wire.Waiting, v)
}
