package sqldb

import (
	"context"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fence"
)

// A transaction whose owner can be taken over bears the owner's tag from its
// beginning, and confirms the owner before its commit. If the confirmation came
// before a takeover, so did the tag, and the successor ends the transaction.
//
// Where the database cannot do that, the successor's first write waits for the
// transaction's lock, and so still comes after it.

func tagOf(o fence.Owner) string { return "writes of " + o.Owner().String() }

// fenced returns a destination for the same table, whose transactions are the owner's.
func (d *destination) fenced(o fence.Owner) endpoint.Destination {
	store := *d.store
	store.owner = o
	d.mu.Lock()
	defer d.mu.Unlock()
	return &destination{store: &store, found: d.found, current: d.current}
}

func (s *Store) tag(ctx context.Context, tx dialect.Writer) error {
	if _, evicts := tx.(dialect.Evicter); evicts && s.owner != nil {
		return tx.Lock(ctx, tagOf(s.owner), false)
	}
	return nil
}

func (s *Store) commit(ctx context.Context, tx dialect.Writer) error {
	if s.owner != nil {
		if err := s.owner.Confirm(ctx); err != nil {
			return err
		}
	}
	return tx.Commit(ctx)
}

// evict ends the transactions that earlier owners have left open. The caller must have none.
func (s *Store) evict(ctx context.Context) error {
	owner := s.owner
	if j := s.joint.Load(); j != nil && owner != nil {
		return j.enlist(ctx, s)
	}
	if owner == nil || s.db.Serial {
		return nil
	}
	if err := owner.Confirm(ctx); err != nil { // or it would end those of its successor
		return err
	}
	return s.read(ctx, func(c dialect.Conn) error {
		if e, ok := c.(dialect.Evicter); ok {
			return e.Evict(ctx, tagOf(owner))
		}
		return nil
	})
}
