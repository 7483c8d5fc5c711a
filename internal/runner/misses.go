package runner

import (
	"context"

	"github.com/sluice/sluice/internal/lookup/valuemap"
	"github.com/sluice/sluice/internal/misses"
)

// Misses returns all the values that the run's transfers missed, once it has been executed.
func (r *Run) Misses() []misses.List {
	var lists []misses.List
	for _, t := range r.Transfers {
		lists = append(lists, t.Progress.Misses.Lists()...)
	}
	return misses.Merge(lists...)
}

// ValueMap returns one of the job's, as the run read it.
func (r *Run) ValueMap(ctx context.Context, name string) (*valuemap.Map, error) {
	return r.opener.maps.Open(ctx, name)
}
