package engine

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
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
	mu sync.Mutex
	// seen has the highest first.
	seen    []witness
	changed bool
	// updated are the last rows that the run has updated, whose versions are yet to be read.
	updated []witness
}

func (all *witnesses) see(w witness, version data.Value) {
	var err error
	if w.Version, err = strconv.ParseUint(strings.Trim(version.Raw(), `W/"`), 10, 64); err != nil {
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

func (all *witnesses) update(w witness) {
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

func (r *run) keepsWitnesses() bool { return r.Plan.ID != "" && r.Plan.ByField }

func (r *run) witnessesFact() string { return "witnesses " + r.load.Shard.String() }

// versionsOf returns the versions of some rows: null for one that is missing.
func (r *run) versionsOf(ctx context.Context, rows []witness) ([]data.Value, error) {
	ids, versions := make([]uuid.UUID, len(rows)), make([]data.Value, len(rows))
	for i, w := range rows {
		ids[i] = w.ID
	}
	if len(ids) == 0 {
		return nil, nil
	}
	found, err := r.looker.Look(ctx, []string{r.Plan.ID}, idBatch(ids), []string{endpoint.Version})
	for row, k := range found.Keys {
		versions[k] = data.TextValue(found.Rows.Cols[0].At(row).Raw())
	}
	return versions, err
}

// askWitnesses reports whether a row has an earlier version than it was seen with.
// lost are the keys of the latest, as far as they are all missing.
func (r *run) askWitnesses(ctx context.Context) (wentBack bool, lost []data.Key, err error) {
	var then []witness
	if err := r.State.Fact(ctx, r.witnessesFact(), &then); err != nil {
		return false, nil, err
	}
	versions, err := r.versionsOf(ctx, then)
	if err != nil {
		return false, nil, err
	}
	for i, w := range then {
		if versions[i].Absent() && len(lost) == i {
			lost = append(lost, w.Key)
		}
		r.witnesses.see(w, versions[i])
	}
	r.witnesses.changed = !slices.Equal(r.witnesses.seen, then)
	return slices.ContainsFunc(r.witnesses.seen, func(now witness) bool {
		return slices.ContainsFunc(then, func(w witness) bool { return w.ID == now.ID && w.Version > now.Version })
	}), lost, nil
}

// rememberWitnesses is called once the run has written all that it will.
func (r *run) rememberWitnesses(ctx context.Context) error {
	all := &r.witnesses
	if !r.keepsWitnesses() {
		return nil
	}
	versions, err := r.versionsOf(ctx, all.updated)
	if err != nil {
		return err
	}
	for i, w := range all.updated {
		all.see(w, versions[i])
	}
	if !all.changed {
		return nil
	}
	return r.State.SetFact(ctx, r.witnessesFact(), all.seen)
}
