package sqldb

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// An exactSink accounts for each row by itself: it says what a new row was assigned,
// and changes a row only if that is as it was read. Its writes take turns.
type exactSink struct {
	*loading
	destination *destination
	returns     []dialect.Column
}

func newExactSink(ctx context.Context, d *destination, t *dialect.Table, l endpoint.Load) (*exactSink, error) {
	s := &exactSink{loading: &loading{store: d.store}, destination: d}
	err := d.store.read(ctx, func(c dialect.Conn) (err error) {
		s.target, err = newTarget(ctx, c, d.store.db, t, l)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.route = d.store.newRoute(t, batchSizes(l, t.MaxRows), 1)
	s.returns, err = columnsOf(t, l.Returns)
	return s, err
}

func (s *exactSink) Write(ctx context.Context, w endpoint.Write) (endpoint.Result, error) {
	var book *ledger
	if w.Receipts != nil || w.Pairings != nil {
		var err error
		book, err = s.destination.openLedger(ctx, true)
		if err != nil {
			return endpoint.Result{}, err
		}
	}
	m := &merge{target: s.target, write: w}
	err := s.store.transact(ctx, func(tx dialect.Writer) error {
		m.tx = tx
		if err := tx.Lock(ctx, m.table.SQL, true); err != nil {
			return err
		}
		if book == nil {
			return s.apply(ctx, m, nil)
		}
		if err := tx.Lock(ctx, book.lock(), false); err != nil {
			return err
		}
		if err := s.apply(ctx, m, book); err != nil {
			return err
		}
		return book.insert(ctx, tx, book.owned(receipted(w, m.result)))
	})
	return s.settle(w, m.result, err)
}

func (s *exactSink) apply(ctx context.Context, m *merge, book *ledger) error {
	switch w := m.write; {
	case w.Expected != nil:
		return m.changeIfExpected(ctx)
	case w.Op == endpoint.Create && len(s.returns) > 0:
		return (&creation{merge: m, returns: s.returns, ledger: book}).run(ctx)
	case w.Op == endpoint.Delete:
		return m.remove(ctx)
	}
	return m.merge(ctx)
}

// receipted returns the records of the rows that a write has changed.
func receipted(w endpoint.Write, r endpoint.Result) []endpoint.Record {
	untouched := slices.Clone(r.Failed)
	for _, row := range slices.Concat(r.Filtered, r.Superseded) {
		untouched = append(untouched, endpoint.Failure{Row: row})
	}
	return endpoint.Receipted(w, untouched)
}
