package runner

import (
	"context"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/memo"
	"github.com/sluice/sluice/internal/state"
)

// connections opens each of a job's connections when it is first needed.
type connections struct {
	env    driver.Env
	known  *knownDatabases
	opened memo.Map[*driver.Connection]
}

// driverEnv returns what the drivers are given for a run of the selected transfers.
func driverEnv(s *selection, opts Options) driver.Env {
	env := driver.Env{
		Job: s.job, Dir: opts.State,
		Inspecting: opts.ReadOnly, Rehearsing: opts.DryRun || opts.verifying, Full: opts.Full,
		Resume: opts.Resume, Adopting: opts.Adopt,
		Resources: &driver.Resources{Lent: opts.Resources},
		Stdin:     opts.Stdin, Stdout: opts.Stdout, Prompt: opts.Prompt, Transport: opts.Transport,
	}
	for _, t := range s.transfers {
		env.Transfers = append(env.Transfers, t.Job)
	}
	if state.IsShared(opts.State) {
		env.Dir = DefaultState(s.job)
	}
	env.Peers = func(connection string) int {
		if opts.Within != nil {
			return opts.Within.Peers(connection)
		}
		return opts.Shard.Of() // shards that a scheduler starts are taken to run together
	}
	return env
}

func (cs *connections) open(ctx context.Context, name string) (*driver.Connection, error) {
	return cs.opened.Get(name, func() (*driver.Connection, error) {
		c := cs.env.Job.Connection(name)
		opened, err := driver.Open(ctx, cs.env, c)
		if err != nil {
			return nil, fault.At(c.Pos, err)
		}
		err = cs.known.check(ctx, opened.Identity)
		if err != nil {
			opened.Close()
			return nil, fault.At(c.Pos, err)
		}
		return opened, nil
	})
}

// store is open for a caller that needs only the tables.
func (cs *connections) store(ctx context.Context, name string) (endpoint.Store, error) {
	opened, err := cs.open(ctx, name)
	if err != nil {
		return nil, err
	}
	return opened.Store, nil
}

// remember records the databases that are open, and from now on each as it is opened.
func (cs *connections) remember(ctx context.Context) error {
	cs.known.recording = true
	for _, opened := range cs.opened.Values() {
		err := cs.known.record(ctx, opened.Identity)
		if err != nil {
			return err
		}
	}
	return nil
}

func (cs *connections) close() {
	for _, opened := range cs.opened.Values() {
		opened.Close()
	}
	cs.env.Resources.Close()
}
