package sqldb

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// An entry is the result of a write, as the ledger keeps it while its load is under way.
type entry struct {
	Created int
	Failed  []refusal `json:",omitempty"`
}

type refusal struct {
	Row                 int
	Msg, Detail, Column string
}

// An appendSink adds rows that have no key. It implements [endpoint.Deduper].
type appendSink struct {
	*loading
	ledger *ledger
	owner  uuid.UUID
}

func newAppendSink(ctx context.Context, l *loading) (*appendSink, error) {
	t := l.target
	ledger, err := l.store.openLedger(ctx, t.table, true)
	if err != nil {
		return nil, err
	}
	width := 1 // so that rows land in the order of the source
	if t.anyOrder() && l.store.db.Overlaps {
		width = 2 // one write copies while the other commits
	}
	l.route = l.store.newRoute(t.table, batchSizes(t.load, t.table.MaxRows), width)
	return &appendSink{loading: l, ledger: ledger, owner: t.load.Owner}, nil
}

// lock is shared by the writes, so whoever has it to themselves knows that none is under way.
func (s *appendSink) lock() string { return s.owner.String() }

func (s *appendSink) Write(ctx context.Context, w endpoint.Write) (endpoint.Result, error) {
	m := &merge{target: s.target, write: w}
	err := s.store.transact(ctx, func(tx dialect.Writer) error {
		if err := tx.Lock(ctx, s.lock(), false); err != nil {
			return err
		}
		// An earlier attempt at this write may still be under way.
		if err := tx.Lock(ctx, w.Token.String(), true); err != nil {
			return err
		}
		if err := tx.Lock(ctx, s.ledger.lock(), false); err != nil {
			return err
		}
		var landed bool
		var err error
		m.result, landed, err = s.recall(ctx, tx, w.Token)
		if landed || err != nil {
			return err
		}
		m.tx = tx
		if err := m.add(ctx); err != nil {
			return err
		}
		return s.record(ctx, tx, w, m.result)
	})
	return s.settle(w, m.result, err)
}

func (s *appendSink) record(ctx context.Context, tx dialect.Writer, w endpoint.Write, r endpoint.Result) error {
	e := entry{Created: r.Created}
	for _, f := range r.Failed {
		why := fault.As(f.Err)
		e.Failed = append(e.Failed, refusal{f.Row, why.Msg, why.Detail, why.Column})
	}
	result, err := json.Marshal(e)
	if err != nil {
		return err
	}
	receipts := s.ledger.owned(endpoint.Receipted(w, r.Failed))
	return s.ledger.insert(ctx, tx, append(receipts, endpoint.Record{Book: s.owner, Name: w.Token, Value: string(result)}))
}

func (s *appendSink) recall(ctx context.Context, tx dialect.Writer, token uuid.UUID) (r endpoint.Result, landed bool, err error) {
	var stored []byte
	err = s.ledger.read(ctx, tx, func(_ uuid.UUID, value string) error {
		stored = []byte(value)
		return nil
	}, s.owner, token)
	if err != nil || stored == nil {
		return r, false, err
	}
	var e entry
	if err := json.Unmarshal(stored, &e); err != nil {
		return r, false, fmt.Errorf("reading %s: %w", s.ledger.table.Name, err)
	}
	r.Created = e.Created
	for _, f := range e.Failed {
		r.Failed = append(r.Failed, endpoint.Failure{Row: f.Row, Err: dialect.Refused(f.Msg, f.Column, f.Detail)})
	}
	return r, true, nil
}

func (s *appendSink) Landed(ctx context.Context, token uuid.UUID) (landed bool, failed []int, err error) {
	var r endpoint.Result
	err = s.store.locked(ctx, s.lock(), func(tx dialect.Writer) (err error) {
		r, landed, err = s.recall(ctx, tx, token)
		return err
	})
	for _, f := range r.Failed {
		failed = append(failed, f.Row)
	}
	return landed, failed, err
}

func (s *appendSink) Deduper() endpoint.Deduper { return s }

func (s *appendSink) Forget(ctx context.Context) error {
	return s.store.locked(ctx, s.lock(), func(tx dialect.Writer) error { return s.ledger.remove(ctx, tx, s.owner) })
}
