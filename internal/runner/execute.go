package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/dryrun"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/journal"
	"github.com/sluice/sluice/internal/lookup"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/undo"
)

// runsAtOnce is how many transfers run side by side. Each takes memory of its own.
const runsAtOnce = 4

// Execute runs the transfers. The summary is whole even when there is an error.
func (r *Run) Execute(ctx context.Context) (Summary, error) {
	if !r.opts.Follow {
		defer r.release()
	}
	err := r.begin(ctx)
	var stopRecording func()
	if err == nil {
		ctx, stopRecording, err = r.recorder.keepRecorded(ctx, r.state, r.id)
	}
	if err != nil {
		return r.summarise(ctx, nil, err), err
	}
	turns := &turns{job: r.job, selection: r.selection, stateName: r.state.Name()}
	defer turns.release()
	if !r.opts.DryRun {
		err = turns.take(ctx, r.opts.Machine)
	}
	r.neighbourhood.machine = turns.machine
	if err == nil && len(r.Transfers) > 1 && r.cycle == nil {
		err = r.preflight(ctx, false)
	}
	var held error
	if err == nil {
		stopWatching := r.recorder.watch()
		err = r.runAll(ctx)
		stopWatching()
		// Deletes that are held back fail the run, but only once all else is done.
		if !slices.ContainsFunc(r.Transfers, func(t *Transfer) bool { return stops(t.err) }) {
			held, err = err, nil
		}
	}

	var views []ViewSummary
	// An earlier attempt at the run may have written any table.
	err = cmp.Or(err, r.views.outdate(ctx, r.state, r.recorder.earlier != nil || r.opts.Full))
	if err == nil && !r.opts.DryRun && (r.cycle == nil || r.cycle.Thorough) {
		views, err = r.finishViews(ctx)
	}
	for _, t := range r.Transfers {
		if t.rests {
			continue
		}
		rejects, readErr := r.Rejects(ctx, t)
		t.causes, err = Causes(rejects), cmp.Or(err, readErr)
		if t.journal != nil && ctx.Err() == nil && err == nil {
			err = undo.Stamp(t.Progress.Metered(ctx), t.journal, t.target)
		}
		if err == nil && !r.opts.DryRun && (r.cycle == nil || t.Progress.Rejected.Load() > 0) {
			err = r.labelRejects(ctx, t)
		}
	}
	if err == nil && r.cycle == nil {
		err = r.recordRates(ctx)
	}
	r.held = err == nil && held != nil && ctx.Err() == nil
	err = cmp.Or(err, held)
	stopRecording()
	s := r.summarise(ctx, views, err)
	unrecorded := r.recorder.record(ctx, r.state, r.id, s, err)
	r.held = r.held && unrecorded == nil
	return s, cmp.Or(err, unrecorded)
}

// begin opens the state, claims every transfer before any writes, and gives the run its id.
func (r *Run) begin(ctx context.Context) (err error) {
	r.recorder.work = r.runName()
	if r.cycle != nil {
		err = r.beginCycle(ctx)
	} else {
		err = r.claimAll(ctx)
	}
	for _, t := range r.Transfers {
		// A copy has no job to be undone by.
		if keep := r.job.Connection(t.Job.To.Connection).UndoFor(); err == nil && keep > 0 && t.Job.Sync == nil && r.job.File != "" && !r.opts.DryRun {
			t.journal = &journal.Journal{Stream: t.stream, Run: r.id, Keep: keep}
		}
	}
	return err
}

func (r *Run) release() {
	for _, t := range r.Transfers {
		if t.stream != nil {
			t.stream.Release()
		}
	}
}

func (r *Run) claimAll(ctx context.Context) (err error) {
	switch {
	case r.opts.DryRun:
		r.id = "dry-run"
		r.state, err = r.scratchState(ctx)
	case r.opts.Within != nil:
		r.id, r.state = r.opts.Within.Run, r.opts.Within.Store
	default:
		r.state, err = state.Open(ctx, r.opts.State)
	}
	if err == nil && !r.opts.DryRun {
		err = followRenames(ctx, r.state, r.job, state.IsShared(r.opts.State))
	}
	if err == nil && !r.opts.DryRun {
		err = r.neighbourhood.findOtherJobs(ctx, r.state)
	}
	if err == nil {
		err = r.state.Prune(ctx)
	}
	for i := 0; i < len(r.Transfers) && err == nil; i++ {
		t := r.Transfers[i]
		t.stream, err = r.state.Claim(ctx, r.claim(t))
	}
	if err == nil && !r.opts.DryRun {
		err = r.opener.connections.remember(ctx)
	}
	if err == nil && r.id == "" {
		r.id, err = r.state.BeginRun(ctx, r.job.Name, r.recorder.work)
	}
	if err == nil {
		err = r.warnOfStrays(ctx)
	}
	return err
}

func (r *Run) claim(t *Transfer) state.Claim {
	c := state.Claim{Name: r.selection.stateName(t), Shard: r.opts.Shard, Reshard: r.opts.Full}
	if r.readsMessages(t) {
		c.Shard = data.Shard{}
	}
	return c
}

// runName is the same for a run and the one that resumes it.
func (r *Run) runName() string {
	name := fmt.Sprintf("%s %s", r.job.Name, r.opts.Shard)
	for _, t := range r.Transfers {
		name += fmt.Sprintf(" %q %q", r.selection.stateName(t).Transfer, r.job.Address(t.Job.Destination()))
	}
	return name
}

// runSome runs transfers that wait for none but each other, and those that have ended.
func (r *Run) runSome(ctx context.Context, transfers []*Transfer) {
	room := make(chan struct{}, runsAtOnce)
	runSync := r.runSyncs(ctx)
	var wg sync.WaitGroup
	for _, t := range transfers {
		wg.Go(func() {
			defer close(t.done)
			loaded := sync.OnceFunc(func() {
				t.loadErr = t.err
				close(t.loaded)
			})
			defer loaded()
			t.err = await(ctx, t.waits[0])
			if t.err != nil {
				return
			}
			if t.Job.Sync != nil && !t.rests {
				t.err = t.timed(func() error { return runSync(t) })
				return
			}
			room <- struct{}{}
			defer func() { <-room }()
			t.err = r.runOne(ctx, t, func(ctx context.Context) error {
				loaded()
				<-room // the transfers that it waits for may need the place
				defer func() { room <- struct{}{} }()
				return await(ctx, t.waits[1])
			})
		})
	}
	wg.Wait()
}

// problems joins the errors of the transfers.
func (r *Run) problems(ctx context.Context) error {
	var problems []error
	for _, t := range r.Transfers {
		if t.err != nil && t.err != errSkipped {
			problems = append(problems, fmt.Errorf("%s: %w", t.Job.Title(), t.err))
		}
	}
	if problems != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return joinDistinct(problems)
}

// timed notes when a transfer's work begins, and how long it takes.
func (t *Transfer) timed(work func() error) error {
	t.began = time.Now()
	defer func() { t.seconds = time.Since(t.began).Seconds() }()
	return work()
}

func (r *Run) runOne(ctx context.Context, t *Transfer, awaitOthers func(context.Context) error) error {
	if t.rests {
		return t.restingErr
	}
	t.began = time.Now()
	defer func() { t.seconds = time.Since(t.began).Seconds() }()
	err := r.refresh(ctx, t)
	if err == nil {
		err = r.planner.addColumns(ctx, t)
	}
	if feeder := r.dry.blindTo(t); feeder != nil {
		t.Progress.Warn("its counts leave out what " + feeder.Job.Name + " would add to its source")
		if fault.Is(err, fault.Invalid) {
			return nil // the source is not there yet
		}
	}
	if err != nil {
		return err
	}
	if !r.opts.Follow {
		defer t.inputs.close()
	}
	if t.Plan == nil {
		return t.stream.Finish(ctx, func(data.Reject) bool { return false })
	}
	if err := r.follow(ctx, t, r.opts.DryRun); err != nil {
		return err
	}
	run := r.forEngine(t)
	run.AwaitOthers = awaitOthers
	for _, c := range t.children {
		if err := r.refresh(ctx, c.Transfer); err != nil {
			return err
		}
		if c.Plan != nil {
			run.Children = append(run.Children, engine.Child{Transfer: r.forEngine(c.Transfer), Field: c.Plan.Load.Schema.Index(c.field)})
		}
	}
	return engine.Run(dryrun.Counting(ctx, &t.operations), run)
}

// refresh plans a transfer again if an earlier one may have created or replaced
// what it was planned against, or if it is only now known which files it takes.
func (r *Run) refresh(ctx context.Context, t *Transfer) error {
	stale := t.outdated || slices.ContainsFunc(t.waits[0], func(w wait) bool { return r.opts.DryRun || w.widened || w.destination.Describe().Schema == nil })
	if stale {
		fresh, err := r.opener.openDestination(ctx, t.Job)
		if err != nil {
			return err
		}
		t.target, t.outdated = fresh, false
	}
	if t.Job.From.Once {
		if stale {
			t.Plan = nil
		}
		return r.chooseFiles(ctx, t, false)
	}
	if stale || t.Plan == nil {
		return r.planner.plan(ctx, t, false)
	}
	return nil
}

// forEngine returns a transfer as the engine runs it.
func (r *Run) forEngine(t *Transfer) engine.Transfer {
	run := forReading(r.job, r.state, t)
	run.Run, run.Journal, run.State, run.Options, run.Deferred = r.id, t.journal, t.stream, r.opts.Options, t.Deferred
	run.Following = &t.following
	run.Once, run.Files, run.Surroundings = t.untaken.files, t.inputs.files, r.neighbourhood.surroundings(t, r.state)
	if c := r.job.Connection(t.Job.To.Connection); c != nil {
		run.Plan.Load.BatchSize = cmp.Or(run.Plan.Load.BatchSize, c.BatchSize)
	}
	r.adaptToMessages(t, &run)
	if run.Plan.Share != nil {
		run.Plan.Source = t.inputs.remote.Computing(t.Plan, t.inputs.tables, t.lookups)
	}
	return run
}

// forReading returns as much of a transfer as the engine needs to map its rows.
func forReading(j *job.Job, store *state.Store, t *Transfer) engine.Transfer {
	run := engine.Transfer{
		Plan: new(*t.Plan), Progress: &t.Progress,
		Rejects: func(ctx context.Context, name string) ([]data.Reject, error) {
			return Rejects(ctx, store, j, j.Transfer(name), false)
		},
	}
	if t.Plan.Lookups != nil {
		t.lookups = lookup.New(lookup.Config{Groups: t.Plan.Lookups, Tables: t.inputs.tables, Options: t.Plan.Options})
		run.Fetcher = t.lookups
	}
	return run
}
