package undo

import (
	"context"
	"iter"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

const (
	// chunkRows is how many rows are read back together, and chunksAtOnce how many such sets at once.
	chunkRows    = 498
	chunksAtOnce = 8
)

// sideBySide calls f for each set, several at once.
func sideBySide[T any](ctx context.Context, sets iter.Seq[[]T], f func(context.Context, []T) error) error {
	g, working := errgroup.WithContext(ctx)
	g.SetLimit(chunksAtOnce)
	for set := range sets {
		g.Go(func() error { return f(working, set) })
		if working.Err() != nil {
			break
		}
	}
	if err := g.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

func idKeys(ids []uuid.UUID) *data.Batch {
	keys := data.NewBatch(1)
	for i := range ids {
		keys.Append(data.Origin{}, []data.Value{data.Borrow(data.UUID, ids[i][:])})
	}
	return keys
}

// held is what the destination holds of the rows that were asked for.
type held struct {
	rows *data.Batch
	// at has one more than each row's index in rows, or 0 for one that is not there.
	at []int
}

func (h held) has(i int) bool { return h.at[i] > 0 }

// cell returns one column of a row, or null if the row is not there.
func (h held) cell(i, column int) data.Value {
	if !h.has(i) {
		return data.Value{}
	}
	return h.rows.Cols[column].At(h.at[i] - 1)
}

func (h held) anyTrue(column int) bool {
	for i := range h.at {
		if h.cell(i, column).Bool() {
			return true
		}
	}
	return false
}

// lookByID reads those columns of each row.
func lookByID(ctx context.Context, d endpoint.Destination, ids []uuid.UUID, want []string) (held, error) {
	return look(ctx, d, []string{d.Describe().ID}, idKeys(ids), want)
}

func look(ctx context.Context, d endpoint.Destination, by []string, keys *data.Batch, want []string) (held, error) {
	matches, err := d.Features().Finder.Find(ctx, by, keys, want)
	h := held{matches.Rows, make([]int, keys.Len())}
	for i, k := range matches.Keys {
		h.at[k] = i + 1
	}
	return h, err
}

// look reads those columns of some of a transfer's rows. Of a link it finds only whether it is there.
func (u *Undo) look(ctx context.Context, t *transfer, rows []int, want []string) (held, error) {
	if t.table.ID != "" {
		return lookByID(ctx, t.Destination, u.idsOf(rows), want)
	}
	pairs := data.NewBatch(len(t.key))
	err := u.locked(func() {
		for _, n := range rows {
			key := keyOf(u.store.first(n))
			if u.store.err() != nil {
				return
			}
			pairs.Append(data.Origin{}, key)
		}
	})
	if err != nil {
		return held{}, err
	}
	return look(ctx, t.Destination, t.key, pairs, nil)
}

func (u *Undo) idsOf(rows []int) []uuid.UUID {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.store.idsOf(rows)
}
