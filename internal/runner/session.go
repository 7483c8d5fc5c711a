package runner

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/journal"
	"github.com/sluice/sluice/internal/state"
)

// A session is a run's hold on the state: it opens that, and claims the transfers.
type session struct {
	job           *job.Job
	opts          Options
	selection     *selection
	opener        *opener
	neighbourhood *neighbourhood

	// These are set when it begins.
	state *state.Store
	id    string
	// cycle is set if an earlier run has handed it the job.
	cycle *Cycle
}

// begin opens the state, claims every transfer before any writes, and gives the run its id.
func (ss *session) begin(ctx context.Context) (err error) {
	if ss.cycle != nil {
		err = ss.beginCycle(ctx)
	} else {
		err = ss.claimAll(ctx)
	}
	for _, t := range ss.selection.transfers {
		// A copy has no job to be undone by.
		if keep := ss.job.Connection(t.Job.To.Connection).UndoFor(); err == nil && keep > 0 && t.Job.Sync == nil && ss.job.File != "" && !ss.opts.DryRun {
			t.journal = &journal.Journal{Stream: t.stream, Run: ss.id, Keep: keep}
		}
	}
	return err
}

func (ss *session) claimAll(ctx context.Context) (err error) {
	switch {
	case ss.opts.DryRun:
		ss.id = "dry-run"
		ss.state, err = ss.scratch(ctx)
	case ss.opts.Within != nil:
		ss.id, ss.state = ss.opts.Within.Run, ss.opts.Within.Store
	default:
		ss.state, err = state.Open(ctx, ss.opts.State)
	}
	if err == nil && !ss.opts.DryRun {
		err = followRenames(ctx, ss.state, ss.job, state.IsShared(ss.opts.State))
	}
	if err == nil && !ss.opts.DryRun {
		err = ss.neighbourhood.findOtherJobs(ctx, ss.state)
	}
	if err == nil {
		err = ss.state.Prune(ctx)
	}
	for i := 0; i < len(ss.selection.transfers) && err == nil; i++ {
		t := ss.selection.transfers[i]
		t.stream, err = ss.state.Claim(ctx, ss.claim(t))
	}
	if err == nil && !ss.opts.DryRun {
		err = ss.opener.connections.remember(ctx)
	}
	if err == nil && ss.id == "" {
		ss.id, err = ss.state.BeginRun(ctx, ss.job.Name, ss.runName())
	}
	if err == nil {
		err = ss.warnOfStrays(ctx)
	}
	return err
}

func (ss *session) claim(t *Transfer) state.Claim {
	c := state.Claim{Name: ss.selection.stateName(t), Shard: ss.opts.Shard, Reshard: ss.opts.Full}
	if ss.opener.readsMessages(t) {
		c.Shard = data.Shard{}
	}
	return c
}

// runName is the same for a run and the one that resumes it.
func (ss *session) runName() string {
	name := fmt.Sprintf("%s %s", ss.job.Name, ss.opts.Shard)
	for _, t := range ss.selection.transfers {
		name += fmt.Sprintf(" %q %q", ss.selection.stateName(t).Transfer, ss.job.Address(t.Job.Destination()))
	}
	return name
}

func (ss *session) release() {
	for _, t := range ss.selection.transfers {
		if t.stream != nil {
			t.stream.Release()
		}
	}
}

// current returns the state that the run has open or is a step within, or nil.
func (ss *session) current() *state.Store {
	if ss.state == nil && ss.opts.Within != nil {
		return ss.opts.Within.Store
	}
	return ss.state
}

// read calls f with the job's state, which the run need not have opened.
func (ss *session) read(ctx context.Context, f func(*state.Store) error) error {
	if ss.opts.Within != nil {
		return f(ss.opts.Within.Store)
	}
	return peekState(ctx, ss.job, ss.opts.State, f)
}

// withReal calls f with the job's own state, which in a dry run is not the one that the run has open.
func (ss *session) withReal(ctx context.Context, f func(*state.Store) error) error {
	if ss.state != nil && !ss.opts.DryRun {
		return f(ss.state)
	}
	return ss.read(ctx, f)
}

func peekState(ctx context.Context, j *job.Job, location string, f func(*state.Store) error) error {
	store, err := ReadState(ctx, j, location)
	if err != nil {
		return err
	}
	defer store.Close()
	return f(store)
}
