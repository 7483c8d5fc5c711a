package runner

import (
	"context"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/state"
)

// knownDatabases notices when a location leads to another database than it did in earlier runs.
type knownDatabases struct {
	job string
	// accept lets it do so.
	accept bool
	// state returns the run's state, or nil until that is open. location is where it is kept.
	state    func() *state.Store
	location string
	// recording is set once a run that writes has claimed its transfers.
	recording bool
}

// databasesByJob are those that one location led to.
type databasesByJob map[string]string

// admits reports whether a job may use the database. One that is new or renamed may use any that the others do.
func (d databasesByJob) admits(job, database string) bool {
	own, ok := d[job]
	if ok {
		return own == database
	}
	return len(d) == 0 || slices.Contains(slices.Collect(maps.Values(d)), database)
}

func databasesSetting(id *driver.Identity) string { return "databases of " + id.Location }

// check refuses a database that has changed. One with no identity passes.
func (k *knownDatabases) check(ctx context.Context, id *driver.Identity) error {
	if id == nil {
		return nil
	}
	store := k.state()
	if store == nil {
		var err error
		store, err = state.OpenExisting(ctx, k.location)
		if err != nil {
			return err
		}
		defer store.Close()
	}
	var known databasesByJob
	err := store.Setting(ctx, databasesSetting(id), &known)
	if err != nil {
		return err
	}
	if !k.accept && !known.admits(k.job, id.Database) {
		return fault.Invalidf(fault.Pos{}, "%s leads to another database than before", id.Location).
			WithFix("stop any second connector that has its name and token; if the database was moved or replaced on purpose, run the job once with --accept-database")
	}
	return k.record(ctx, id)
}

func (k *knownDatabases) record(ctx context.Context, id *driver.Identity) error {
	if id == nil || !k.recording {
		return nil
	}
	var known databasesByJob
	err := k.state().Setting(ctx, databasesSetting(id), &known)
	if err != nil || known[k.job] == id.Database {
		return err
	}
	if known == nil {
		known = databasesByJob{}
	}
	known[k.job] = id.Database
	return k.state().SetSetting(ctx, databasesSetting(id), known)
}
