package engine

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// A rowFinder looks rows up in a destination.
type rowFinder struct {
	finder endpoint.Finder // nil for a file
	// id is the column that rows are addressed by, if there is one.
	id string
	// extra are the columns that follow those wanted: the id and, for the journal, the version and the authors.
	extra []string
}

func newRowFinder(t *Transfer) rowFinder {
	f := rowFinder{finder: t.Plan.Destination.Features().Finder, id: t.Plan.ID}
	if f.id != "" {
		f.extra = []string{f.id}
	}
	if f.id != "" && t.Journal != nil {
		f.extra = append(f.extra, endpoint.Version, endpoint.CreatedByUs, endpoint.ChangedByUs)
	}
	return f
}

// What a key may find, other than the index of its row.
const (
	none    = -1
	several = -2
)

// look finds the rows whose columns by equal those of keys.
func (f *rowFinder) look(ctx context.Context, by []string, keys *data.Batch, want []string) (held *data.Batch, at []int, err error) {
	at = slices.Repeat([]int{none}, keys.Len())
	if keys.Len() == 0 {
		return nil, at, nil
	}
	matches, err := f.finder.Find(ctx, by, keys, slices.Concat(want, f.extra))
	for row, key := range matches.Keys {
		if at[key] == none {
			at[key] = row
		} else {
			at[key] = several
		}
	}
	return matches.Rows, at, err
}

func (f *rowFinder) lookByID(ctx context.Context, ids []uuid.UUID, want []string) (*data.Batch, []int, error) {
	return f.look(ctx, []string{f.id}, idBatch(ids), want)
}

func idBatch(ids []uuid.UUID) *data.Batch {
	keys := data.NewBatch(1)
	for _, id := range ids {
		keys.Append(data.Origin{}, []data.Value{data.UUIDValue(id)})
	}
	return keys
}
