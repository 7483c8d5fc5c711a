package sqldb

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// The ledger is a table beside the one appended to. It has a row for each write
// of a load that is under way, committed together with the write's rows.
const ledgerName = "sluice_ledger"

var ledgerFields = data.Schema{
	{Name: "owner", Type: data.Type{Kind: data.UUID}},
	{Name: "token", Type: data.Type{Kind: data.UUID}},
	{Name: "result", Type: data.Type{Kind: data.Text}},
}

// An entry is the result of a write, as the ledger keeps it.
type entry struct {
	Created int
	Failed  []refusal `json:",omitempty"`
}

type refusal struct {
	Row                 int
	Msg, Detail, Column string
}

// An appendSink adds rows that have no key. It implements [endpoint.Ledger].
type appendSink struct {
	*loading
	ledger *dialect.Table
	owner  uuid.UUID
}

func newAppendSink(ctx context.Context, l *loading) (*appendSink, error) {
	t := l.target
	ledger, err := l.store.describe(ctx, dialect.JoinName(t.table.Schema, ledgerName))
	if err == nil && ledger.Missing {
		ledger, err = l.store.create(ctx, ledger, ledgerFields, []int{0, 1})
	}
	if err != nil {
		return nil, err
	}
	if ledger.Columns, err = columnsOf(ledger, ledgerFields.Names()); err != nil {
		return nil, err
	}
	l.route = l.store.newRoute(t.table, batchSizes(t.load, t.table.MaxRows), 1) // so that rows land in the order of the source
	return &appendSink{loading: l, ledger: ledger, owner: t.load.Owner}, nil
}

// lock is held by each write, so whoever gets it knows that none is under way.
func (s *appendSink) lock() string { return s.owner.String() }

func (s *appendSink) Write(ctx context.Context, w endpoint.Write) (endpoint.Result, error) {
	m := &merge{target: s.target, write: w}
	err := s.store.transact(ctx, func(tx dialect.Writer) error {
		if err := tx.Lock(ctx, s.lock(), true); err != nil {
			return err
		}
		var landed bool
		var err error
		if m.result, landed, err = s.recall(ctx, tx, w.Token); landed || err != nil {
			return err
		}
		m.tx = tx
		if err := m.add(ctx); err != nil {
			return err
		}
		return s.record(ctx, tx, w.Token, m.result)
	})
	return s.settle(w, m.result, err)
}

func (s *appendSink) record(ctx context.Context, tx dialect.Writer, token uuid.UUID, r endpoint.Result) error {
	e := entry{Created: r.Created}
	for _, f := range r.Failed {
		why := fault.As(f.Err)
		e.Failed = append(e.Failed, refusal{f.Row, why.Msg, why.Detail, why.Column})
	}
	result, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return tx.Append(ctx, s.ledger, s.row(data.UUIDValue(s.owner), data.UUIDValue(token), data.Borrow(data.Text, result)))
}

// row returns values as the first columns of a row of the ledger.
func (s *appendSink) row(values ...data.Value) dialect.Rows {
	b := data.NewBatch(len(values))
	b.Append(data.Origin{}, values)
	return dialect.Rows{Columns: s.ledger.Columns[:len(values)], Cells: b.Cols, Pick: []int{0}}
}

func (s *appendSink) recall(ctx context.Context, tx dialect.Writer, token uuid.UUID) (r endpoint.Result, landed bool, err error) {
	key := s.row(data.UUIDValue(s.owner), data.UUIDValue(token))
	f, err := newFinder(ctx, tx, s.store.db, s.ledger, key.Columns)
	if err != nil {
		return r, false, err
	}
	from, args, err := tx.Keys(ctx, key)
	if err != nil {
		return r, false, err
	}
	result := s.ledger.Columns[2:]
	var stored []byte
	err = tx.Query(ctx, dialect.Query{SQL: "SELECT " + selectList(f.db, result) + " FROM " + f.join(from), Args: args, Columns: result}, func(row []data.Value) bool {
		stored = row[0].AppendText(nil)
		return true
	})
	if err != nil || stored == nil {
		return r, false, err
	}
	var e entry
	if err := json.Unmarshal(stored, &e); err != nil {
		return r, false, fmt.Errorf("reading %s: %w", s.ledger.Name, err)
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

func (s *appendSink) Forget(ctx context.Context) error {
	db, owner := s.store.db, s.ledger.Columns[0]
	return s.store.locked(ctx, s.lock(), func(tx dialect.Writer) error {
		_, err := tx.Exec(ctx, "DELETE FROM "+s.ledger.SQL+" WHERE "+db.Quote(owner.Name)+" = "+db.Param(owner, 1), data.UUIDValue(s.owner))
		return err
	})
}
