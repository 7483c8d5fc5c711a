package sqlite

import (
	"cmp"
	"context"

	"github.com/ncruces/go-sqlite3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// InsertReturning implements [dialect.Returner]. It goes row by row, since SQLite promises no order of what it returns.
func (c *conn) InsertReturning(ctx context.Context, t *dialect.Table, rows dialect.Rows, want []dialect.Column, yield func(int, []data.Value)) error {
	w, err := c.Stage(ctx, rows)
	if err != nil {
		return err
	}
	insert := syntax.Insert(t, rows.Columns, "(SELECT * FROM "+w+" WHERE rowid = ?1)") + dialect.Returning(want)
	returned := newRowReader(dialect.Query{Columns: want})
	return c.prepared(ctx, insert, nil, func(stmt *sqlite3.Stmt) (err error) {
		for i := 0; i < len(rows.Pick) && err == nil; i++ {
			if len(rows.Columns) > 0 {
				err = stmt.BindInt(1, i+1)
			}
			if err == nil {
				err = returned.read(stmt, func(values []data.Value) bool {
					yield(rows.Pick[i], values)
					return true
				})
			}
			err = cmp.Or(err, stmt.Reset())
		}
		return err
	})
}
