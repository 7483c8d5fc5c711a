package dialect

import (
	"context"

	"github.com/sluice/sluice/internal/data"
)

// A Returner is a Writer that can say what the database assigned to new rows.
type Returner interface {
	// InsertReturning adds the rows, and calls yield with the columns want of each, and its number
	// in its batch. It leaves out a row that a trigger dropped or, if it cannot tell which that was, all.
	InsertReturning(ctx context.Context, t *Table, rows Rows, want []Column, yield func(row int, values []data.Value)) error
}

// Returning returns the clause by which an insert gives back those columns.
func Returning(want []Column) string {
	return " RETURNING " + List(want, func(_ int, c Column) string { return c.Select.Of(Quote(c.Name)) })
}
