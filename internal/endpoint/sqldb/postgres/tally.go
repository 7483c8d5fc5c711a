package postgres

import (
	"context"

	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// Tally implements [dialect.Tallier]. A trigger that routes a row to an heir of
// the table leaves it out of the statement's count, but not out of the session's statistics.
func (c *conn) Tally(ctx context.Context, t *dialect.Table, insert func() (int, error)) (int, error) {
	before, err := c.changes(ctx, t)
	if err != nil {
		return 0, err
	}
	counted, err := insert()
	if err != nil {
		return 0, err
	}
	after, err := c.changes(ctx, t)
	if err != nil {
		return 0, err
	}
	if after.deleted > before.deleted { // which may be the new rows, or older ones
		recent, err := dialect.Words(ctx, c, "SELECT count(*) FROM "+t.SQL+" WHERE age(xmin) <= "+savepointAge)
		if err != nil {
			return 0, err
		}
		return dialect.Number(recent[0]), nil
	}
	inserted := after.inserted - before.inserted
	if t.Indirect { // a rule answers with the count of its own statement, whichever table that wrote
		return inserted, nil
	}
	return max(counted, inserted), nil
}

// savepointAge is the age of the innermost savepoint that is open and has written, or else of the transaction.
const savepointAge = `(SELECT min(age(transactionid)) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'transactionid')`

type changes struct{ inserted, deleted int }

func (c *conn) changes(ctx context.Context, t *dialect.Table) (changes, error) {
	rows, err := dialect.Strings(ctx, c, 2,
		"SELECT sum(pg_stat_get_xact_tuples_inserted(oid)), sum(pg_stat_get_xact_tuples_deleted(oid)) FROM ("+family("$1::regclass::oid")+") family", t.SQL)
	if err != nil {
		return changes{}, err
	}
	return changes{dialect.Number(rows[0][0]), dialect.Number(rows[0][1])}, nil
}
