package loads

import (
	"context"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// A Fallback is a ledger that uses a second one where the user may not use the first.
type Fallback struct {
	First, Second endpoint.Ledger
	// InSecond is set once a record has been found there.
	InSecond bool
}

// Records implements [endpoint.Ledger].
func (f *Fallback) Records(ctx context.Context, book uuid.UUID, visit func(endpoint.Record) error) error {
	err := f.Second.Records(ctx, book, func(r endpoint.Record) error {
		f.InSecond = true
		return visit(r)
	})
	if err != nil {
		return err
	}
	if err := f.First.Records(ctx, book, visit); !fault.Is(err, fault.Invalid) {
		return err
	}
	return nil
}

// Amend implements [endpoint.Ledger].
func (f *Fallback) Amend(ctx context.Context, a endpoint.Amendment) error {
	if err := f.First.Amend(ctx, a); !fault.Is(err, fault.Invalid) {
		return err
	}
	return f.Second.Amend(ctx, a)
}
