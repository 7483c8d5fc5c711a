package sqldb

import (
	"context"
	"errors"
	"strings"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// heldRows is the size of a write that commits nothing and fills no index, and so gains nothing by being large.
const heldRows = 20_000

// A heldSink loads in one transaction, which Commit ends. It replaces a table's
// rows or fills an empty one, and indexes a new one afterwards. The transaction
// starts with the first write, so that an open sink keeps nobody waiting.
type heldSink struct {
	*loading
	found *dialect.Table
	load  endpoint.Load
	tx    dialect.Writer
	// allNew is set if the table was empty as the transaction began.
	allNew bool
	lost   error // why the transaction is gone
}

func newHeldSink(s *Store, t *dialect.Table, l endpoint.Load) (*heldSink, error) {
	switch {
	case !l.Shard.Whole():
		return nil, fault.Invalidf(fault.Pos{}, "a table cannot be replaced in shards").WithFix("run it whole, or use mode upsert with deletes")
	case len(t.Dependents()) > 0 && l.Mode == endpoint.Replace:
		return nil, fault.Invalidf(fault.Pos{}, "replacing %s would delete or change rows of %s", t.Name, strings.Join(t.Dependents(), " and ")).WithFix(useUpsert)
	}
	most := heldRows
	if len(t.Indexes) > 0 {
		most = 0 // a sorted write passes over the index once, however large it is
	}
	route := s.newRoute(t, batchSizes(l, most), 1)
	if !t.Missing {
		route.Bulk = nil // a write that failed as a whole would end the transaction
	}
	return &heldSink{loading: &loading{store: s, route: route}, found: t, load: l}, nil
}

const useUpsert = "use mode upsert, with deletes if rows should go"

func (s *heldSink) Deferred() bool { return true }

// start begins the transaction, unless it has begun. If it fails it may be tried again.
func (s *heldSink) start(ctx context.Context) error {
	if s.tx != nil || s.lost != nil {
		return s.lost
	}
	tx, err := s.store.begin(ctx)
	if err != nil {
		return err
	}
	if err := s.prepare(ctx, tx); err != nil {
		s.store.end(tx)
		return err
	}
	s.tx = tx
	return nil
}

func (s *heldSink) prepare(ctx context.Context, tx dialect.Writer) error {
	if err := tx.Lock(ctx, s.found.SQL, true); err != nil {
		return err
	}
	t, err := s.store.ensure(ctx, tx, s.found.Name, s.load.Schema, s.load.Key)
	if err != nil {
		return err
	}
	if s.load.Mode == endpoint.Replace && !t.Fresh {
		// TRUNCATE would block readers, or show them an empty table.
		err := tx.Try(ctx, func() error {
			_, err := tx.Exec(ctx, "DELETE FROM "+t.SQL)
			return err
		})
		if fault.Is(err, fault.BadRow) {
			return dialect.Mistake("the rows of "+t.Name+" cannot be deleted, so it cannot be replaced", fault.As(err).Detail).WithFix(useUpsert)
		} else if err != nil {
			return err
		}
	}
	occupied, err := exists(ctx, tx, s.store.db, t.SQL) // by another process that came first
	if err != nil {
		return err
	}
	if occupied && s.load.Mode == endpoint.Replace && t.Meddles() {
		return fault.Invalidf(fault.Pos{}, "a trigger, a rule or row security keeps rows of %s from being deleted, so it cannot be replaced", t.Name).
			WithFix("use mode upsert")
	}
	s.allNew = !occupied
	s.target, err = newTarget(ctx, tx, s.store.db, t, s.load)
	return err
}

func (s *heldSink) Write(ctx context.Context, w endpoint.Write) (endpoint.Result, error) {
	if err := s.start(ctx); err != nil {
		return endpoint.Result{}, err
	}
	res, err := s.target.inKeyOrder(w, func(w endpoint.Write) (endpoint.Result, error) { return s.apply(ctx, s.tx, w) })
	if err != nil {
		return endpoint.Result{}, s.abandon(err)
	}
	return s.settle(w, res, nil)
}

func (s *heldSink) apply(ctx context.Context, tx dialect.Writer, w endpoint.Write) (endpoint.Result, error) {
	w.Each = true
	m := &merge{target: s.target, tx: tx, write: w}
	how := m.merge
	if w.Op == endpoint.Delete {
		how = m.remove
	} else if w.Op == endpoint.Merge && s.allNew && s.load.Mode != endpoint.UpdateOnly && !m.loose {
		how = m.add
	}
	err := how(ctx)
	return m.result, err
}

// abandon ends a load that cannot go on, because its earlier writes went with its transaction.
func (s *heldSink) abandon(cause error) error {
	s.lost = cause
	if !errors.Is(cause, context.Canceled) {
		s.lost = &fault.Error{Msg: "the load of " + s.found.Name + " was undone as a whole", Err: cause, Fix: "run again"}
	}
	s.store.end(s.tx)
	s.tx = nil
	return s.lost
}

func (s *heldSink) Commit(ctx context.Context) ([]string, error) {
	if err := s.route.Each.Do(ctx, 0, func(int) error { return s.start(ctx) }); err != nil {
		return nil, err
	}
	err := s.store.addKey(ctx, s.tx, s.target.table, s.load.Key)
	if err == nil {
		err = s.store.commit(ctx, s.tx)
	}
	if fault.Is(err, fault.Unknown) {
		return nil, &fault.Error{Msg: "the load of " + s.found.Name + " was committed whole or not at all", Err: err, Fix: "run again"}
	} else if err != nil {
		return nil, s.abandon(err)
	}
	s.store.end(s.tx)
	s.tx = nil
	return s.loading.Commit(ctx)
}

func (s *heldSink) Close() error {
	if s.tx != nil {
		s.store.end(s.tx)
		s.tx = nil
	}
	return nil
}
