package runner

import (
	"context"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/connector"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/state"
)

// A name and a token can be copied to a connector in front of a test database.
// So the state remembers the database that each of a connector's connections led to.

// knownDatabases are those of one connection, by the job that used it.
type knownDatabases map[string]string

// admits reports whether a job may use the database. One that is new or renamed may use any that the others do.
func (k knownDatabases) admits(job, database string) bool {
	if own, ok := k[job]; ok {
		return own == database
	}
	return len(k) == 0 || slices.Contains(slices.Collect(maps.Values(k)), database)
}

func knownSetting(remote *connector.Store) string { return "databases of " + remote.Location() }

// openRemote opens a connection through its connector, unless that serves another database than before.
func (r *Run) openRemote(ctx context.Context, c *job.Connection) (*connector.Store, error) {
	remote, err := r.hubs.Open(ctx, r.job, c)
	if err != nil {
		return nil, err
	}
	if err := r.recognise(ctx, remote); err != nil {
		remote.Close()
		return nil, err
	}
	return remote, nil
}

func (r *Run) recognise(ctx context.Context, remote *connector.Store) error {
	store := r.state
	switch {
	case store != nil:
	case r.opts.Within != nil:
		store = r.opts.Within.Store
	default:
		var err error
		store, err = state.OpenExisting(ctx, r.opts.State)
		if err != nil {
			return err
		}
		defer store.Close()
	}
	var known knownDatabases
	if err := store.Setting(ctx, knownSetting(remote), &known); err != nil {
		return err
	}
	if !r.opts.AcceptDatabase && !known.admits(r.job.Name, remote.Database()) {
		return fault.Invalidf(fault.Pos{}, "%s leads to another database than before", remote.Location()).
			WithFix("stop any second connector that has its name and token; if the database was moved or replaced on purpose, run the job once with --accept-database")
	}
	if r.begun {
		return r.rememberDatabase(ctx, remote)
	}
	return nil
}

// rememberDatabases records those that are open, and from now on each as it is opened.
func (r *Run) rememberDatabases(ctx context.Context) error {
	r.begun = true
	for _, store := range r.stores.Values() {
		if remote, ok := store.(*connector.Store); ok {
			if err := r.rememberDatabase(ctx, remote); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Run) rememberDatabase(ctx context.Context, remote *connector.Store) error {
	var known knownDatabases
	if err := r.state.Setting(ctx, knownSetting(remote), &known); err != nil || known[r.job.Name] == remote.Database() {
		return err
	}
	if known == nil {
		known = knownDatabases{}
	}
	known[r.job.Name] = remote.Database()
	return r.state.SetSetting(ctx, knownSetting(remote), known)
}
