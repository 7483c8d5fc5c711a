package dryrun

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// AddColumns implements [endpoint.Widener].
func (d destination) AddColumns(_ context.Context, columns data.Schema) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, f := range columns {
		if d.schema.Index(f.Name) < 0 {
			d.table.schema = append(slices.Clip(d.schema), f)
			d.bottom.added.Store(f.Name, true)
		}
	}
	return nil
}

// A widened is a real table, with null in the columns that the run would have added.
type widened struct {
	view
	added sync.Map // by name
}

func (w *widened) isAdded(column string) bool {
	_, ok := w.added.Load(column)
	return ok
}

// pad returns the wanted columns of rows that have only the real ones.
func (w *widened) pad(rows *data.Batch, want []string) *data.Batch {
	if len(rows.Cols) == len(want) {
		return rows
	}
	padded, real := *rows, rows.Cols
	padded.Cols = nil
	for _, name := range want {
		if w.isAdded(name) {
			padded.Cols = append(padded.Cols, new(data.Column).Spread(nil, rows.Len()))
		} else {
			padded.Cols, real = append(padded.Cols, real[0]), real[1:]
		}
	}
	return &padded
}

func (w *widened) Find(ctx context.Context, by []string, keys *data.Batch, want []string) (endpoint.Matches, error) {
	if slices.ContainsFunc(by, w.isAdded) {
		return nothing{}.Find(ctx, by, keys, want)
	}
	found, err := w.view.Find(ctx, by, keys, slices.DeleteFunc(slices.Clone(want), w.isAdded))
	if err == nil {
		found.Rows = w.pad(found.Rows, want)
	}
	return found, err
}

func (w *widened) Rows(ctx context.Context, want []string) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		for rows, err := range w.view.Rows(ctx, slices.DeleteFunc(slices.Clone(want), w.isAdded)) {
			if err == nil {
				rows = w.pad(rows, want)
			}
			if !yield(rows, err) {
				return
			}
		}
	}
}
