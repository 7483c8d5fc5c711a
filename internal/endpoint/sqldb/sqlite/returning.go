package sqlite

import (
	"context"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// InsertReturning implements [dialect.Returner]. It goes row by row, since SQLite promises no order of what it returns.
func (c *conn) InsertReturning(ctx context.Context, t *dialect.Table, rows dialect.Rows, want []dialect.Column, yield func(int, []data.Value)) error {
	w, err := c.Stage(ctx, rows)
	if err != nil {
		return err
	}
	q := dialect.Query{SQL: syntax.Insert(t, rows.Columns, "(SELECT * FROM "+w+" WHERE rowid = ?1)") + dialect.Returning(want), Columns: want}
	for i, row := range rows.Pick {
		if len(rows.Columns) > 0 {
			q.Args = []data.Value{data.IntValue(int64(i + 1))}
		}
		err = c.Query(ctx, q, func(values []data.Value) bool {
			yield(row, values)
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}
