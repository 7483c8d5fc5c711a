package sqldb

import (
	"context"
	"errors"
	"sync"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/fence"
)

// A joint is one transaction that several loads share. While a store has one, its
// writes and searches all use that session in turn, and their own commits are put off.
type joint struct {
	store *Store
	tx    dialect.Writer
	hold  func(context.Context) error

	// turn is held while the session is in use.
	turn sync.Mutex
	// owners are those whom its commit is made for.
	owners map[uuid.UUID]fence.Owner
	// lost is why it cannot be committed.
	lost  error
	ended bool
}

// Begin implements [endpoint.Transactor].
func (s *Store) Begin(ctx context.Context, hold func(context.Context) error) (endpoint.Transaction, error) {
	j := &joint{store: s, hold: hold, owners: map[uuid.UUID]fence.Owner{}}
	err := s.retry(ctx, func() (err error) {
		j.tx, err = s.begin(ctx)
		if err != nil || !s.db.Serial {
			return err
		}
		err = j.tx.Lock(ctx, "", true)
		if err != nil {
			s.end(j.tx)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.joint.Store(j)
	return j, nil
}

// use calls f with the session. If f fails, the transaction is taken for lost, as it is in most databases.
func (j *joint) use(f func(dialect.Writer) error) error {
	j.turn.Lock()
	defer j.turn.Unlock()
	if j.lost != nil {
		return j.lost
	}
	err := f(j.tx)
	if err != nil && !errors.Is(err, errUndone) {
		j.lost = &fault.Error{Msg: "the load into " + j.store.db.Place + " was undone as a whole", Err: err, Fix: "run again"}
		if fault.Is(err, fault.Invalid) || errors.Is(err, context.Canceled) {
			j.lost = err
		}
	}
	return j.lost
}

// errUndone says that what failed has been undone, and the transaction goes on.
var errUndone = errors.New("undone")

// try is use for a step that the user may lack the rights for. f must not itself call Try.
func (j *joint) try(ctx context.Context, f func(dialect.Writer) error) (refusal error) {
	err := j.use(func(tx dialect.Writer) error {
		refusal = tx.Try(ctx, func() error { return f(tx) })
		if fault.Is(refusal, fault.Invalid) {
			return errUndone
		}
		return refusal
	})
	if err != nil {
		return err
	}
	return refusal
}

// enlist makes the transaction an owner's too, after ending those that its predecessors have left open.
func (j *joint) enlist(ctx context.Context, s *Store) error {
	return j.use(func(tx dialect.Writer) error {
		if j.owners[s.owner.Owner()] != nil {
			return nil
		}
		j.owners[s.owner.Owner()] = s.owner
		err := s.owner.Confirm(ctx)
		if e, evicts := tx.(dialect.Evicter); evicts && err == nil {
			err = e.Evict(ctx, tagOf(s.owner))
		}
		if err != nil {
			return err
		}
		return s.tag(ctx, tx)
	})
}

// Commit implements [endpoint.Transaction].
func (j *joint) Commit(ctx context.Context) error {
	defer j.Rollback()
	j.turn.Lock()
	defer j.turn.Unlock()
	if j.lost != nil {
		return j.lost
	}
	for _, owner := range j.owners {
		if err := owner.Confirm(ctx); err != nil {
			return err
		}
	}
	if err := j.tx.Commit(ctx); err != nil {
		return &fault.Error{Msg: "the load into " + j.store.db.Place + " was committed whole or not at all", Err: err, Fix: "run again"}
	}
	return nil
}

// Rollback implements [endpoint.Transaction].
func (j *joint) Rollback() {
	j.turn.Lock()
	defer j.turn.Unlock()
	if !j.ended {
		j.ended, j.lost = true, errors.New("the transaction has ended")
		j.store.joint.Store(nil)
		j.store.end(j.tx)
	}
}

// A jointSink merges rows within a joint. Each bad row fails alone, since a write that failed whole would end the transaction.
type jointSink struct {
	*heldSink
	joint *joint
}

func newJointSink(j *joint, s *Store, t *dialect.Table, l endpoint.Load) (*jointSink, error) {
	held, err := newHeldSink(s, t, l)
	if err != nil {
		return nil, err
	}
	held.route.Bulk = nil
	return &jointSink{held, j}, nil
}

// within calls f once the table is there, and locked.
func (s *jointSink) within(ctx context.Context, f func(dialect.Writer) error) error {
	return s.joint.use(func(tx dialect.Writer) error {
		if s.target == nil {
			if err := s.prepare(ctx, tx); err != nil {
				return err
			}
		}
		return f(tx)
	})
}

func (s *jointSink) Write(ctx context.Context, w endpoint.Write) (res endpoint.Result, err error) {
	err = s.within(ctx, func(tx dialect.Writer) (err error) {
		res, err = s.apply(ctx, tx, w)
		return err
	})
	return s.settle(w, res, err)
}

func (s *jointSink) Commit(ctx context.Context) ([]string, error) {
	err := s.within(ctx, func(tx dialect.Writer) error { return s.store.addKey(ctx, tx, s.target.table, s.load.Key) })
	if err == nil {
		err = s.joint.hold(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s.loading.Commit(ctx)
}

// A jointAppendSink appends rows within a joint, with their receipts.
type jointAppendSink struct {
	*appendSink
	joint *joint
}

func (s jointAppendSink) Deferred() bool { return true }

func (s jointAppendSink) Route(op endpoint.Op) endpoint.Route {
	route := s.appendSink.Route(op)
	route.Bulk = nil
	return route
}

func (s jointAppendSink) Commit(ctx context.Context) ([]string, error) {
	if err := s.joint.hold(ctx); err != nil {
		return nil, err
	}
	return s.appendSink.Commit(ctx)
}
