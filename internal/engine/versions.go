package engine

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
)

// A row's version only ever rises, whoever edits it. One that has fallen shows a
// restore, however long ago the backup was made and whatever the row then held.

// lastUpdates are the ids of the last rows that a run has updated.
type lastUpdates struct {
	mu    sync.Mutex
	ids   [keptRows]uuid.UUID
	count int
}

func (l *lastUpdates) add(id uuid.UUID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ids[l.count%keptRows] = id
	l.count++
}

func (r *run) versionsFact() string { return "versions " + r.load.Shard.String() }

// versionsOf returns the versions of those of the rows that exist, and have one.
func (r *run) versionsOf(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID]uint64, error) {
	found, err := r.looker.Look(ctx, []string{r.Plan.ID}, idBatch(ids), []string{endpoint.Version})
	versions := map[uuid.UUID]uint64{}
	for row, k := range found.Keys {
		digits := strings.Trim(found.Rows.Cols[0].At(row).Raw(), `W/"`)
		if version, err := strconv.ParseUint(digits, 10, 64); err == nil {
			versions[ids[k]] = version
		}
	}
	return versions, err
}

func (r *run) rememberVersions(ctx context.Context) error {
	if r.Plan.ID == "" || !r.Plan.Mirror || r.updates.count == 0 {
		return nil
	}
	versions, err := r.versionsOf(ctx, r.updates.ids[:min(r.updates.count, keptRows)])
	if err != nil {
		return err
	}
	return r.State.SetFact(ctx, r.versionsFact(), versions)
}

// wentBack reports whether a row that was last updated has an earlier version now.
func (r *run) wentBack(ctx context.Context) (bool, error) {
	var then map[uuid.UUID]uint64
	if err := r.State.Fact(ctx, r.versionsFact(), &then); err != nil || len(then) == 0 {
		return false, err
	}
	now, err := r.versionsOf(ctx, slices.Collect(maps.Keys(then)))
	for id, version := range now {
		if version < then[id] {
			return true, err
		}
	}
	return false, err
}
