package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/write"
)

// A row's version only ever rises, whoever edits it. One that has fallen shows a restore, however
// long ago the backup was made. The rows with the highest versions are the first to show it.

// A witness is a row, and the version that it was seen with.
type witness struct {
	ID      uuid.UUID
	Key     data.Key
	Version uint64
}

const keptWitnesses = 24

// witnesses are the rows with the highest versions that have been seen. It is safe for concurrent use.
type witnesses struct {
	*task
	mu sync.Mutex
	// seen has the highest first.
	seen    []witness
	changed bool
	// updated are the last rows that the run has updated, whose versions are yet to be read.
	updated []witness
}

func (all *witnesses) see(w witness, version data.Value) {
	var numbered bool
	w.Version, numbered = endpoint.VersionNumber(version.Raw())
	if !numbered {
		return // the table keeps none
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.seen) == keptWitnesses && w.Version <= all.seen[keptWitnesses-1].Version || slices.Contains(all.seen, w) {
		return
	}
	all.seen = slices.DeleteFunc(all.seen, func(other witness) bool { return other.ID == w.ID })
	at, _ := slices.BinarySearchFunc(all.seen, w, func(a, b witness) int { return cmp.Compare(b.Version, a.Version) })
	all.seen = slices.Insert(all.seen, at, w)
	all.seen, all.changed = all.seen[:min(len(all.seen), keptWitnesses)], true
}

// Saw implements [write.Witnesses].
func (all *witnesses) Saw(id uuid.UUID, key data.Key, version data.Value) {
	all.see(witness{ID: id, Key: key}, version)
}

// Updated implements [write.Witnesses].
func (all *witnesses) Updated(id uuid.UUID, key data.Key) {
	w := witness{ID: id, Key: key}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.updated = append(all.updated[max(len(all.updated)+1-keptWitnesses, 0):], w)
}

// dismiss drops the rows that are no longer the transfer's.
func (all *witnesses) dismiss(keys map[data.Key]bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	before := len(all.seen)
	all.seen = slices.DeleteFunc(all.seen, func(w witness) bool { return keys[w.Key] })
	all.changed = all.changed || len(all.seen) < before
}

func (all *witnesses) kept() bool { return all.Plan.ID != "" && all.Plan.ByField }

func (all *witnesses) fact() string { return "witnesses " + all.load.Shard.String() }

// versionsOf returns the versions of some rows: null for one that is missing.
func (all *witnesses) versionsOf(ctx context.Context, rows []witness) ([]data.Value, error) {
	ids, versions := make([]uuid.UUID, len(rows)), make([]data.Value, len(rows))
	for i, w := range rows {
		ids[i] = w.ID
	}
	if len(ids) == 0 {
		return nil, nil
	}
	found, err := all.Destination.Find(ctx, []string{all.Plan.ID}, write.IDBatch(ids), []string{endpoint.Version})
	for row, k := range found.Keys {
		versions[k] = data.TextValue(found.Rows.Cols[0].At(row).Raw())
	}
	return versions, err
}

// ask reports whether a row has an earlier version than it was seen with.
// lost are the keys of the latest, as far as they are all missing.
func (all *witnesses) ask(ctx context.Context) (wentBack bool, lost []data.Key, err error) {
	var then []witness
	if err := all.State.Fact(ctx, all.fact(), &then); err != nil {
		return false, nil, err
	}
	versions, err := all.versionsOf(ctx, then)
	if err != nil {
		return false, nil, err
	}
	for i, w := range then {
		if versions[i].Absent() && len(lost) == i {
			lost = append(lost, w.Key)
		}
		all.see(w, versions[i])
	}
	all.changed = !slices.Equal(all.seen, then)
	return slices.ContainsFunc(all.seen, func(now witness) bool {
		return slices.ContainsFunc(then, func(w witness) bool { return w.ID == now.ID && w.Version > now.Version })
	}), lost, nil
}

// remember is called once the run has written all that it will.
func (all *witnesses) remember(ctx context.Context) error {
	if !all.kept() {
		return nil
	}
	versions, err := all.versionsOf(ctx, all.updated)
	if err != nil {
		return err
	}
	for i, w := range all.updated {
		all.see(w, versions[i])
	}
	if !all.changed {
		return nil
	}
	return all.State.SetFact(ctx, all.fact(), all.seen)
}
