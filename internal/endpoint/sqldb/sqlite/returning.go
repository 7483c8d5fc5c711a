package sqlite

import (
	"context"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// InsertReturning implements [dialect.Returner]. It goes row by row, since SQLite promises no order of what it returns.
func (c *conn) InsertReturning(ctx context.Context, t *dialect.Table, rows dialect.Rows, want []dialect.Column, yield func(int, []data.Value)) error {
	for _, row := range rows.Pick {
		w, err := c.Stage(ctx, rows.Only([]int{row}))
		if err != nil {
			return err
		}
		q := dialect.Query{SQL: syntax.Insert(t, rows.Columns, w) + dialect.Returning(want), Columns: want}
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
