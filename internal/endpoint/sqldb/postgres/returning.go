package postgres

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// InsertReturning implements [dialect.Returner]. The server returns each row as it inserts it, and so in their order.
func (c *conn) InsertReturning(ctx context.Context, t *dialect.Table, rows dialect.Rows, want []dialect.Column, yield func(int, []data.Value)) error {
	w, err := c.Stage(ctx, rows)
	if err != nil {
		return err
	}
	returned := data.NewBatch(len(want))
	q := dialect.Query{SQL: insert(t, rows.Columns, w) + " ORDER BY w.n" + dialect.Returning(want), Columns: want}
	err = c.Query(ctx, q, func(values []data.Value) bool {
		returned.Append(data.Origin{}, values)
		return true
	})
	if err != nil || returned.Len() != len(rows.Pick) {
		return err
	}
	for i, row := range slices.Sorted(slices.Values(rows.Pick)) {
		yield(row, returned.Row(i, nil))
	}
	return nil
}
