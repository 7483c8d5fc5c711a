package sqlserver

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// InsertReturning implements [dialect.Returner].
func (c *conn) InsertReturning(ctx context.Context, t *dialect.Table, rows dialect.Rows, want []dialect.Column, yield func(int, []data.Value)) error {
	w, err := c.Stage(ctx, rows)
	if err != nil {
		return err
	}
	q := dialect.Query{SQL: insertReturning(t, rows.Columns, w, want), Columns: append([]dialect.Column{dialect.Plain(data.Int)}, want...)}
	q.Args = []data.Value{data.IntValue(0)} // a parameter opens a scope, which ends IDENTITY_INSERT
	return c.Query(ctx, q, func(values []data.Value) bool {
		yield(int(values[0].Int()), values[1:])
		return true
	})
}

// insertReturning uses MERGE, whose OUTPUT alone can name the row of w. A table with triggers allows OUTPUT only INTO another.
func insertReturning(t *dialect.Table, columns []dialect.Column, from string, want []dialect.Column) string {
	var b strings.Builder
	fmt.Fprintf(&b, "DECLARE @created TABLE (%s); ", dialect.Layout(want, func(c dialect.Column) string { return c.SQL + " " + c.Collation }))
	if slices.ContainsFunc(columns, func(c dialect.Column) bool { return c.Identity }) {
		fmt.Fprintf(&b, "SET IDENTITY_INSERT %s ON; ", t.SQL)
	}
	values := "DEFAULT VALUES"
	if len(columns) > 0 {
		values = fmt.Sprintf("(%s) VALUES (%s)", dialect.Names(columns, quote), dialect.Slots(columns))
	}
	inserted := dialect.List(want, func(_ int, c dialect.Column) string { return "inserted." + quote(c.Name) })
	fmt.Fprintf(&b, "MERGE %s USING %s w ON 1 = 0 WHEN NOT MATCHED THEN INSERT %s OUTPUT w.n, %s INTO @created; ", t.SQL, from, values, inserted)
	fmt.Fprintf(&b, "SELECT n, %s FROM @created", dialect.List(want, func(i int, c dialect.Column) string { return c.Select.Of(dialect.Slot(i)) }))
	return b.String()
}
