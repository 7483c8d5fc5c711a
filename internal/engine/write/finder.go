package write

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/plan"
)

// A Finder looks rows up in a destination.
type Finder struct {
	Destination endpoint.Finder // nil for a file
	// id is the column that rows are addressed by, if there is one.
	id string
	// extra are the columns that follow those wanted: the id and, for the journal, the version and the authors.
	extra []string
}

// NewFinder returns the finder of a plan's destination. journalled asks for what a journal records too.
func NewFinder(p *plan.Transfer, journalled bool) Finder {
	f := Finder{Destination: p.Destination.Features().Finder, id: p.ID}
	if f.id != "" {
		f.extra = []string{f.id}
	}
	if f.id != "" && journalled {
		f.extra = append(f.extra, endpoint.Version, endpoint.CreatedByUs, endpoint.ChangedByUs)
	}
	return f
}

// What a key may find, other than the index of its row.
const (
	None    = -1
	Several = -2
)

// Look finds the rows whose columns by equal those of keys.
func (f *Finder) Look(ctx context.Context, by []string, keys *data.Batch, want []string) (held *data.Batch, at []int, err error) {
	at = slices.Repeat([]int{None}, keys.Len())
	if keys.Len() == 0 {
		return nil, at, nil
	}
	matches, err := f.Destination.Find(ctx, by, keys, slices.Concat(want, f.extra))
	for row, key := range matches.Keys {
		if at[key] == None {
			at[key] = row
		} else {
			at[key] = Several
		}
	}
	return matches.Rows, at, err
}

// LookByID finds rows by their ids.
func (f *Finder) LookByID(ctx context.Context, ids []uuid.UUID, want []string) (*data.Batch, []int, error) {
	return f.Look(ctx, []string{f.id}, IDBatch(ids), want)
}

// IDBatch returns the ids as keys to look for.
func IDBatch(ids []uuid.UUID) *data.Batch {
	keys := data.NewBatch(1)
	for _, id := range ids {
		keys.Append(data.Origin{}, []data.Value{data.UUIDValue(id)})
	}
	return keys
}
