package state

import (
	"context"
	"database/sql"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
)

// Records implements [endpoint.Ledger], for a destination that can keep none.
func (st *Stream) Records(ctx context.Context, book uuid.UUID, visit func(endpoint.Record) error) error {
	var records []endpoint.Record
	err := st.store.read(ctx, func(q querier) error {
		records = nil
		return q.each("SELECT name, value FROM records WHERE stream = ?1 AND book = ?2", []any{st.id, book.String()}, func(rows *sql.Rows) error {
			r := endpoint.Record{Book: book}
			err := rows.Scan(&r.Name, &r.Value)
			records = append(records, r)
			return err
		})
	})
	for i := 0; i < len(records) && err == nil; i++ {
		err = visit(records[i])
	}
	return err
}

// Amend implements [endpoint.Ledger].
func (st *Stream) Amend(ctx context.Context, a endpoint.Amendment) error {
	return st.transact(ctx, func(tx querier) (err error) {
		for _, book := range a.Drop {
			if _, err := tx.Exec("DELETE FROM records WHERE stream = ?1 AND book = ?2", st.id, book.String()); err != nil {
				return err
			}
		}
		for _, r := range a.Put {
			if r.Value == "" {
				_, err = tx.Exec("DELETE FROM records WHERE stream = ?1 AND book = ?2 AND name = ?3", st.id, r.Book.String(), r.Name.String())
			} else {
				_, err = tx.Exec(`INSERT INTO records (stream, book, name, value) VALUES (?1, ?2, ?3, ?4)
					ON CONFLICT (stream, book, name) DO UPDATE SET value = excluded.value`, st.id, r.Book.String(), r.Name.String(), r.Value)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
