package state

import (
	"context"
	"database/sql"
	"strings"
)

// CopyTo gives a scratch store what this one holds of every transfer into an address, apart from its journal.
func (s *Store) CopyTo(ctx context.Context, scratch *Store, address string) error {
	const ofAddress = " WHERE stream IN (SELECT id FROM streams WHERE address = ?1)"
	const secondLogs = " WHERE stream IN (SELECT -id FROM streams WHERE address = ?1)"
	for _, table := range [][2]string{
		{"streams", " WHERE address = ?1"},
		{"facts", ofAddress},
		{"blocks", ofAddress},
		{"blocks", secondLogs},
		{"files", ofAddress},
		{"records", ofAddress},
		{"rejects", ofAddress},
	} {
		err := s.read(ctx, func(from querier) error {
			return scratch.transact(ctx, func(to querier) error {
				return from.each("SELECT * FROM "+table[0]+table[1], []any{address}, func(rows *sql.Rows) error { return copyRow(rows, to, table[0]) })
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func copyRow(rows *sql.Rows, to querier, table string) error {
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	cells, pointers := make([]any, len(columns)), make([]any, len(columns))
	for i := range cells {
		pointers[i] = &cells[i]
	}
	if err := rows.Scan(pointers...); err != nil {
		return err
	}
	_, err = to.Exec("INSERT OR REPLACE INTO "+table+" VALUES (?"+strings.Repeat(", ?", len(cells)-1)+")", cells...)
	return err
}
