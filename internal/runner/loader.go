package runner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/dryrun"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/lookup"
	"github.com/sluice/sluice/internal/state"
)

// A loader brings one transfer's plan up to date, and hands it to the engine.
type loader struct {
	job           *job.Job
	opts          Options
	selection     *selection
	session       *session
	opener        *opener
	planner       *planner
	neighbourhood *neighbourhood
	// admitted is set once the desk has decided on the run's messages.
	admitted bool
}

func (ld *loader) load(ctx context.Context, t *Transfer, awaitOthers func(context.Context) error) error {
	if t.rests {
		return t.restingErr
	}
	t.began = time.Now()
	defer func() { t.seconds = time.Since(t.began).Seconds() }()
	err := ld.refresh(ctx, t)
	if err == nil {
		err = ld.planner.addColumns(ctx, t)
	}
	if feeder := ld.opener.dry.blindTo(t); feeder != nil {
		t.Progress.Warn("its counts leave out what " + feeder.Job.Name + " would add to its source")
		if fault.Is(err, fault.Invalid) {
			return nil // the source is not there yet
		}
	}
	if err != nil {
		return err
	}
	if !ld.opts.Follow {
		defer t.inputs.close()
	}
	if t.Plan == nil {
		return t.stream.Finish(ctx, func(data.Reject) bool { return false })
	}
	if err := ld.follow(ctx, t, ld.opts.DryRun); err != nil {
		return err
	}
	run := ld.forEngine(t)
	run.AwaitOthers = awaitOthers
	for _, c := range t.children {
		if err := ld.refresh(ctx, c.Transfer); err != nil {
			return err
		}
		if c.Plan != nil {
			run.Children = append(run.Children, engine.Child{Transfer: ld.forEngine(c.Transfer), Field: c.Plan.Load.Schema.Index(c.field)})
		}
	}
	return engine.Run(dryrun.Counting(ctx, &t.operations), run)
}

// refresh plans a transfer again if an earlier one may have created or replaced
// what it was planned against, or if it is only now known which files it takes.
func (ld *loader) refresh(ctx context.Context, t *Transfer) error {
	stale := t.outdated || slices.ContainsFunc(t.waits[0], func(w wait) bool { return ld.opts.DryRun || w.widened || w.destination.Describe().Schema == nil })
	if stale {
		fresh, err := ld.opener.openDestination(ctx, t.Job)
		if err != nil {
			return err
		}
		t.target, t.outdated = fresh, false
	}
	if t.Job.From.Once {
		if stale {
			t.Plan = nil
		}
		return ld.chooseFiles(ctx, t, false)
	}
	if stale || t.Plan == nil {
		return ld.planner.plan(ctx, t, false)
	}
	return nil
}

// forEngine returns a transfer as the engine runs it.
func (ld *loader) forEngine(t *Transfer) engine.Transfer {
	run := forReading(ld.job, ld.session.state, t)
	run.Run, run.Journal, run.State, run.Options, run.Deferred = ld.session.id, t.journal, t.stream, ld.opts.Options, t.Deferred
	run.Following = &t.following
	run.Once, run.Files, run.Surroundings = t.untaken.files, t.inputs.files, ld.neighbourhood.surroundings(t, ld.session.state)
	if c := ld.job.Connection(t.Job.To.Connection); c != nil {
		run.Plan.Load.BatchSize = cmp.Or(run.Plan.Load.BatchSize, c.BatchSize)
	}
	ld.adaptToMessages(t, &run)
	if run.Plan.Share != nil {
		run.Plan.Source = t.inputs.remote.Computing(t.Plan, t.inputs.tables, t.lookups)
	}
	return run
}

// deferredCacheBytes is the cache for rows that refer to each other. They have about as many parents
// as they are, so a larger one would spare few queries, and their transfers are under way together.
const deferredCacheBytes = 8 << 20

// forReading returns as much of a transfer as the engine needs to map its rows.
func forReading(j *job.Job, store *state.Store, t *Transfer) engine.Transfer {
	run := engine.Transfer{
		Plan: new(*t.Plan), Progress: &t.Progress,
		Rejects: func(ctx context.Context, name string) ([]data.Reject, error) {
			return Rejects(ctx, store, j, j.Transfer(name), false)
		},
	}
	if t.Plan.Lookups != nil {
		c := lookup.Config{Groups: t.Plan.Lookups, Tables: t.inputs.tables, Options: t.Plan.Options}
		if t.Deferred != nil {
			c.WrittenCacheBytes = deferredCacheBytes
		}
		t.lookups = lookup.New(c)
		run.Fetcher = t.lookups
	}
	return run
}
