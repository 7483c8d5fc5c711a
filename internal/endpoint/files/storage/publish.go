package storage

import (
	"context"
	"errors"
	"io"
	"path"

	"github.com/google/uuid"
)

// A Batch publishes small files in one folder of any store. Each appears whole or not at all.
// On a disk they share one flush, which is many times quicker than one each.
type Batch struct {
	store       Store
	folder, tag string
	drafts      []Draft
	staged      []Staged
}

// A Staged file is a finished draft. Any process can publish it.
type Staged struct{ Name, Receipt string }

// NewBatch returns an empty batch. Its drafts are told from those of any other.
func NewBatch(store Store, folder string) *Batch {
	if store == Disk {
		store = disk{unsynced: true}
	}
	return &Batch{store: store, folder: folder, tag: uuid.NewString()[:8]}
}

// Len returns how many files wait.
func (b *Batch) Len() int { return len(b.staged) }

// Add writes the draft of a file.
func (b *Batch) Add(ctx context.Context, name string, content []byte) error {
	draft, receipt, err := finished(ctx, b.store, path.Join(b.folder, name), b.tag, content)
	if err == nil {
		b.drafts, b.staged = append(b.drafts, draft), append(b.staged, Staged{name, receipt})
	}
	return err
}

// Stage makes the drafts durable, and hands them over. The batch is then empty.
func (b *Batch) Stage() ([]Staged, error) {
	staged := b.staged
	if _, local := b.store.(disk); local && len(staged) > 0 {
		var drafts []string
		for _, d := range b.drafts {
			drafts = append(drafts, d.(*diskDraft).file.Name())
		}
		err := syncFiles(drafts)
		if err != nil {
			return nil, err
		}
		syncFolder(drafts[0])
	}
	b.drafts, b.staged = nil, nil
	return staged, nil
}

// Publish gives staged files their names, in order. Unless replace is set, it passes over those that have been published before.
func (b *Batch) Publish(ctx context.Context, staged []Staged, replace bool) error {
	for _, s := range staged {
		err := b.store.Publish(ctx, path.Join(b.folder, s.Name), s.Receipt, replace)
		if err != nil && !errors.Is(err, ErrPublished) {
			return err
		}
	}
	if _, local := b.store.(disk); local && len(staged) > 0 {
		syncFolder(path.Join(b.folder, staged[0].Name))
	}
	return nil
}

// Flush publishes what has been added, in the place of any files of those names.
func (b *Batch) Flush(ctx context.Context) error {
	staged, err := b.Stage()
	if err != nil {
		return err
	}
	return b.Publish(ctx, staged, true)
}

// Sweep removes the staged drafts that were not published.
func (b *Batch) Sweep() error { return b.store.Sweep(b.folder, b.tag) }

// Discard drops the drafts that have not been staged.
func (b *Batch) Discard() {
	for _, d := range b.drafts {
		d.Discard()
	}
	b.drafts, b.staged = nil, nil
}

func finished(ctx context.Context, store Store, path, tag string, content []byte) (_ Draft, receipt string, _ error) {
	draft, err := store.Create(ctx, path, tag)
	if err != nil {
		return nil, "", err
	}
	_, err = draft.Write(content)
	if err == nil {
		receipt, err = draft.Finish()
	}
	if err != nil {
		draft.Discard()
	}
	return draft, receipt, err
}

// Replace gives a small file its content in one step.
func Replace(ctx context.Context, store Store, path, tag string, content []byte) error {
	draft, receipt, err := finished(ctx, store, path, tag, content)
	if err != nil {
		return err
	}
	defer draft.Discard()
	return store.Publish(ctx, path, receipt, true)
}

// ReadSmall returns the content of a small file, or nil if there is none.
func ReadSmall(ctx context.Context, store Store, path string) (content []byte, err error) {
	const tries = 3 // another process may replace it between the listing and the reading
	for range tries {
		content, err = readSmall(ctx, store, path)
		if err == nil {
			break
		}
	}
	return content, err
}

func readSmall(ctx context.Context, store Store, path string) ([]byte, error) {
	found, err := store.Glob(ctx, path)
	if len(found) == 0 {
		return nil, err
	}
	object, err := store.Open(found[0])
	if err != nil {
		return nil, err
	}
	defer object.Close()
	content := make([]byte, object.Size())
	n, err := object.ReadAt(ctx, content, 0)
	if err == io.EOF {
		err = nil
	}
	return content[:n], err
}
