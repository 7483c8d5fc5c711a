package connector

import (
	"context"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// Records implements [endpoint.Ledger].
func (d *destination) Records(ctx context.Context, book uuid.UUID, visit func(endpoint.Record) error) error {
	return d.store.retry(ctx, func() error {
		return call(ctx, d.store, wire.Records, wire.Book{Table: d.table, Book: book}, nil, func(records []endpoint.Record, _ *data.Batch) error {
			for _, r := range records {
				if err := visit(r); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// Amend implements [endpoint.Ledger].
func (d *destination) Amend(ctx context.Context, a endpoint.Amendment) error {
	_, err := ask(ctx, d.store, wire.Amend, wire.Amending{Table: d.table, Amendment: a})
	return err
}
