package files

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
)

// A ledger is one producer's record of its chunks. It lies hidden among them,
// and outlasts them.
//
// A chunk is added in three steps: its draft is made durable, the ledger lists
// it, and the draft is published. The second decides. After a kill before it,
// the draft is dropped; after a kill behind it, the next run takes the third.
type ledger struct {
	entries
	store             storage.Store
	folder, path, tag string
}

// entries are what a ledger stores.
type entries struct {
	// Number is that of the latest chunk.
	Number int64 `json:"number"`
	// Sent identifies the chunks that the producer may try to send again.
	Sent []uuid.UUID `json:"sent"`
	// Pending is the last of Sent, until that is known to be published.
	Pending *pending `json:"pending,omitzero"`
}

type pending struct {
	Name    string `json:"name"`
	Receipt string `json:"receipt"`
}

func ledgerPath(folder, owner string) string { return path.Join(folder, ".spool", owner+".ledger") }

// openLedger completes or undoes whatever the producer's last run left half done.
func openLedger(ctx context.Context, store storage.Store, folder string, load endpoint.Load) (*ledger, error) {
	l := &ledger{store: store, folder: folder, path: ledgerPath(folder, load.Owner.String()), tag: tagOf(load)}
	err := l.read(ctx)
	if err == nil {
		err = l.settle(ctx)
	}
	if err == nil {
		err = store.Sweep(folder, l.tag)
	}
	return l, err
}

func (l *ledger) read(ctx context.Context) error {
	stored, err := storage.ReadSmall(ctx, l.store, l.path)
	if stored == nil || err != nil {
		return err
	}
	if err := json.Unmarshal(stored, &l.entries); err != nil {
		return fmt.Errorf("cannot read the ledger %s: %w", l.store.Address(l.path), err)
	}
	return nil
}

// save leaves no trace of a producer that has never had a chunk to publish.
func (l *ledger) save(ctx context.Context) error {
	if l.Number == 0 {
		return nil
	}
	encoded, err := json.Marshal(l.entries)
	if err != nil {
		return err
	}
	return storage.Replace(ctx, l.store, l.path, l.tag, encoded)
}

// add lists a finished draft, and publishes it.
func (l *ledger) add(ctx context.Context, next entries) error {
	l.entries = next
	if err := l.save(ctx); err != nil {
		return err
	}
	return l.settle(ctx)
}

// settle publishes the pending chunk, unless that has been done.
func (l *ledger) settle(ctx context.Context) error {
	if l.Pending == nil {
		return nil
	}
	switch err := l.store.Publish(ctx, path.Join(l.folder, l.Pending.Name), l.Pending.Receipt, false); {
	case errors.Is(err, storage.ErrExpired):
		// Nothing tells whether it was published, and a repeat does less harm than a loss.
		l.Sent = l.Sent[:max(len(l.Sent)-1, 0)]
	case err != nil && !errors.Is(err, storage.ErrPublished):
		return err
	}
	l.Pending = nil
	return nil
}
