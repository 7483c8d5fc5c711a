package loads

import (
	"context"
	"maps"
	"sync"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
)

// An Overlay is a ledger that keeps its changes in memory, and leaves the one below as it is.
type Overlay struct {
	below endpoint.Ledger

	mu      sync.Mutex
	dropped map[uuid.UUID]bool
	books   map[uuid.UUID]map[uuid.UUID]string
}

// NewOverlay returns an Overlay with no changes yet.
func NewOverlay(below endpoint.Ledger) *Overlay {
	return &Overlay{below: below, dropped: map[uuid.UUID]bool{}, books: map[uuid.UUID]map[uuid.UUID]string{}}
}

// Records implements [endpoint.Ledger].
func (o *Overlay) Records(ctx context.Context, book uuid.UUID, visit func(endpoint.Record) error) (err error) {
	o.mu.Lock()
	dropped, changed := o.dropped[book], maps.Clone(o.books[book])
	o.mu.Unlock()
	if !dropped {
		err = o.below.Records(ctx, book, func(r endpoint.Record) error {
			if _, replaced := changed[r.Name]; replaced {
				return nil
			}
			return visit(r)
		})
	}
	for name, value := range changed {
		if value != "" && err == nil {
			err = visit(endpoint.Record{Book: book, Name: name, Value: value})
		}
	}
	return err
}

// Amend implements [endpoint.Ledger].
func (o *Overlay) Amend(_ context.Context, a endpoint.Amendment) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, book := range a.Drop {
		o.dropped[book] = true
		delete(o.books, book)
	}
	for _, r := range a.Put {
		if o.books[r.Book] == nil {
			o.books[r.Book] = map[uuid.UUID]string{}
		}
		o.books[r.Book][r.Name] = r.Value
	}
	return nil
}
