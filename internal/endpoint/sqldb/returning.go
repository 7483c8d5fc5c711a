package sqldb

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// A creation is a write of new rows that gives back what the database assigned to them.
type creation struct {
	*merge
	returns []dialect.Column
	ledger  *ledger // nil unless the write has pairings
	// assigned is nil for a row that has not been created.
	assigned [][]data.Value
}

func (c *creation) run(ctx context.Context) error {
	c.assigned = make([][]data.Value, c.write.Rows.Len())
	if err := c.recall(ctx); err != nil {
		return err
	}
	rows := c.rows(c.order)
	rows.Pick = slices.DeleteFunc(rows.Pick, func(row int) bool { return c.assigned[row] != nil })
	for _, alike := range shapes(rows) {
		if err := c.insert(ctx, alike); err != nil {
			return err
		}
	}
	c.result.Returned = data.NewBatch(len(c.returns))
	for _, cells := range c.assigned {
		if cells == nil {
			cells = make([]data.Value, len(c.returns))
		} else {
			c.result.Created++
		}
		c.result.Returned.Append(data.Origin{}, cells)
	}
	return c.record(ctx, rows.Pick)
}

// recall finds the rows that an earlier write has created.
func (c *creation) recall(ctx context.Context) error {
	const namesAtOnce = 500
	rows, names := map[endpoint.Record]int{}, map[uuid.UUID][]uuid.UUID{}
	for row, p := range c.write.Pairings {
		rows[endpoint.Record{Book: p.Book, Name: p.Name}] = row
		names[p.Book] = append(names[p.Book], p.Name)
	}
	for book := range names {
		slices.SortFunc(names[book], compareIDs)
		for some := range slices.Chunk(names[book], namesAtOnce) {
			err := c.ledger.read(ctx, c.tx, func(name uuid.UUID, value string) error {
				row := rows[endpoint.Record{Book: book, Name: name}]
				c.assigned[row] = make([]data.Value, len(c.returns))
				_, err := endpoint.ReadPairing(endpoint.Record{Value: value}, c.assigned[row])
				return err
			}, c.ledger.owner(book), some...)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// insert adds rows that set the same columns. In an Each write, it halves them until a bad row fails alone.
func (c *creation) insert(ctx context.Context, rows dialect.Rows) error {
	if !c.write.Each {
		return c.insertAll(ctx, rows)
	}
	err := c.tx.Try(ctx, func() error { return c.insertAll(ctx, rows) })
	switch {
	case !fault.Is(err, fault.BadRow), errors.Is(err, dialect.ErrRolledBack):
		return err
	case len(rows.Pick) == 1:
		c.assigned[rows.Pick[0]] = nil
		c.fail(rows.Pick[0], err)
		return nil
	}
	for _, half := range halves(rows.Pick) {
		if err := c.insert(ctx, rows.Only(half)); err != nil {
			return err
		}
	}
	return nil
}

var errNotAssigned = fault.Rowf("the row has no key, and the table assigns none")

func (c *creation) insertAll(ctx context.Context, rows dialect.Rows) error {
	added, blank := 0, false
	err := c.tx.(dialect.Returner).InsertReturning(ctx, c.table, rows, c.returns, func(row int, values []data.Value) {
		added++
		c.assigned[row] = make([]data.Value, len(values))
		for i, v := range values {
			c.assigned[row][i], blank = v.Clone(), blank || v.Absent()
		}
	})
	switch {
	case err != nil:
		return err
	case added != len(rows.Pick):
		return errNotAdded
	case blank:
		return errNotAssigned
	}
	return nil
}

// record stores the pairings of those rows that have been created.
func (c *creation) record(ctx context.Context, rows []int) error {
	if c.write.Pairings == nil {
		return nil
	}
	var records []endpoint.Record
	for _, row := range rows {
		if c.assigned[row] != nil {
			records = append(records, endpoint.Paired(c.write.Pairings[row], c.assigned[row]))
		}
	}
	return c.ledger.insert(ctx, c.tx, c.ledger.owned(records))
}
