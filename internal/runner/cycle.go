package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/engine/changes"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/state"
)

// A Cycle says what a further run of a job that stays open is to do. See [Run.Again].
type Cycle struct {
	// Due names the transfers to run. The others rest.
	Due map[string]bool
	// Retry names those that are to read their rejected rows again.
	Retry map[string]bool
	// Thorough also does what costs more than the changes, and need not be done at once: it looks after the views and the journal.
	Thorough bool
	// Replan describes every table anew.
	Replan bool
}

// cycling is what a transfer has of an earlier cycle.
type cycling struct {
	// rests is set if it is not to run, and restingErr is then how it last ended.
	rests      bool
	restingErr error
	// outdated is set if it must be planned again before it runs, and reused if it need not.
	outdated, reused bool
}

// ErrAltered is in the error of a cycle that must be repeated with Replan.
var ErrAltered = changes.ErrAltered

// CheckFollows fails if the transfers cannot be run over and over.
func CheckFollows(transfers []*job.Transfer) error {
	for _, t := range transfers {
		if t.From.File == job.Stdio || isWrittenAnew(t) {
			return fault.Invalidf(t.Pos, "transfer %s cannot be followed, since each run of it writes everything anew or reads standard input", t.Name).
				WithFix("give it a key and a table, or run it from another job")
		}
	}
	return nil
}

// Again returns the next run of a job that was prepared with [Options.Follow] and has
// been executed. That takes over the connections, the state and the plans, even if it fails.
func (r *Run) Again(ctx context.Context, c Cycle) (*Run, error) {
	opts := r.opts
	opts.Options = engine.Options{} // a decision is given once
	var selected []*job.Transfer
	for _, t := range r.Transfers {
		selected = append(selected, t.Job)
	}
	next := newRun(r.job, selected, opts)
	next.opener.connections, next.opener.files = r.opener.connections, r.opener.files
	next.opener.files.Desk().Renew()
	next.opener.connections.known.state = next.session.current
	next.session.state, next.session.cycle, next.recorder.cycle = r.session.state, &c, true
	next.recorder.previous = r.recorder.outcome
	for i, t := range next.Transfers {
		was := r.Transfers[i]
		t.stream, t.following, t.causes, t.keyLabels = was.stream, was.following, was.causes, was.keyLabels
		t.rests, t.restingErr = !c.Due[t.Job.Name], was.err
		c.Replan = c.Replan || was.widened || was.Job.To.Table != "" && was.destination.Describe().Schema == nil && was.Plan != nil
	}
	if c.Replan {
		for _, t := range r.Transfers {
			t.inputs.close()
		}
		r.syncs.close()
		if err := next.prepare(ctx); err != nil {
			return next, err
		}
	} else {
		next.adopt(r)
	}
	for _, t := range next.Transfers {
		for _, child := range t.children {
			child.rests = child.rests && t.rests
		}
		for _, other := range next.Transfers {
			if t.Job.Sync != nil && other.Job.Sync == t.Job.Sync || next.opener.readsMessages(t) && next.opener.readsMessages(other) {
				other.rests = other.rests && t.rests
			}
		}
	}
	return next, nil
}

// adopt takes over what an earlier cycle has planned.
func (r *Run) adopt(earlier *Run) {
	successor := func(was *Transfer) *Transfer { return r.Transfers[slices.Index(earlier.Transfers, was)] }
	r.syncs.plans, r.syncs.sources = earlier.syncs.plans, earlier.syncs.sources
	for _, was := range earlier.Transfers {
		t := successor(was)
		t.sync = was.sync
		t.destination, t.target, t.impliedKey, t.inputs, t.Plan, t.Deferred = was.destination, was.target, was.impliedKey, was.inputs, was.Plan, was.Deferred
		t.outdated = t.agesQuickly()
		t.reused = !t.outdated
		for pass, waits := range was.waits {
			for _, w := range waits {
				t.waits[pass] = append(t.waits[pass], wait{successor(w.Transfer), w.second})
			}
		}
		for _, c := range was.children {
			t.children = append(t.children, child{successor(c.Transfer), c.field})
		}
	}
	for _, v := range earlier.views.views {
		v.loaders = slices.Clone(v.loaders)
		for i, loader := range v.loaders {
			v.loaders[i] = successor(loader)
		}
		r.views.views = append(r.views.views, v)
	}
}

// agesQuickly reports whether a plan holds what files were like, or what time it was.
func (t *Transfer) agesQuickly() bool {
	if t.Plan == nil || t.Job.From.File != "" || t.Job.To.File != "" || len(t.inputs.sources) > 1 {
		return true
	}
	return slices.ContainsFunc(t.Plan.Fields, func(f plan.Field) bool { return f.Info.Volatile }) || t.Plan.Formulas != nil && t.Plan.Formulas.Where().Volatile
}

// beginCycle is [session.begin] for a run whose transfers an earlier one has claimed.
func (ss *session) beginCycle(ctx context.Context) error {
	ss.id = state.NewRunID()
	if err := ss.neighbourhood.findOtherJobs(ctx, ss.state); err != nil {
		return err
	}
	for _, t := range ss.selection.transfers {
		if t.rests {
			continue
		}
		if err := t.stream.Restart(ctx); err != nil {
			return err
		}
	}
	if ss.cycle.Thorough {
		return ss.state.Prune(ctx)
	}
	return nil
}

// More asks whether the transfer's source has changed since it was last read. It is nil if only a run can tell.
// With polls, a run may find more than it does.
func (t *Transfer) More() (ask func(context.Context) (bool, error), polls bool) {
	return t.following.More, t.following.More == nil || t.following.Polls
}

// Rested reports whether the transfer was left out of a cycle.
func (t *Transfer) Rested() bool { return t.rests }

// HasRejects reports whether the transfer has any open, or deletes that are held back.
func (t *Transfer) HasRejects() bool { return len(t.causes) > 0 }

// Idle reports whether a cycle that has been executed changed nothing, and so has left no record.
func (r *Run) Idle() bool { return r.recorder.cycle && !r.recorder.listed }

// Held reports whether all that is wrong with a run is that deletes are held back.
func (r *Run) Held() bool { return r.held }

// An outcome is as much of a run as a cycle must change to be worth a record.
type outcome struct {
	problem string
	causes  string
}

func outcomeOf(s Summary) outcome {
	o := outcome{problem: s.Error}
	for _, t := range s.Transfers {
		for _, c := range t.Causes {
			o.causes += fmt.Sprintln(t.Name, c.Column, c.Cause, c.Rows)
		}
	}
	return o
}

// keepCycleRecorded is [recorder.keepRecorded] for a cycle, which enters the history only once it has sent something or stalls.
func (rc *recorder) keepCycleRecorded(ctx context.Context, store *state.Store, id string) (_ context.Context, stop func()) {
	stalls := new(pace.Stalls)
	snapshot := func() Record {
		record := rc.soFar()
		record.Stall = stalls.Reason()
		return record
	}
	return pace.WithStalls(ctx, stalls), KeepTelling(ctx, snapshot, func(record Record) {
		sent := slices.ContainsFunc(rc.transfers, func(t *Transfer) bool { return t.Progress.Wrote.Load() || t.journal != nil && t.Progress.Sent.Load() })
		// The run itself meets any failure.
		if rc.listed {
			_ = store.RecordProgress(ctx, id, record.encode())
		} else if sent || record.Stall != "" {
			rc.listed = store.AddRun(ctx, id, rc.job.Name, rc.work, record.encode(), false) == nil
		}
	})
}

// recordCycle stores how a cycle has ended, unless it was idle.
func (rc *recorder) recordCycle(ctx context.Context, store *state.Store, id string, record Record) error {
	if rc.listed {
		return store.RecordRun(ctx, id, record.encode(), true)
	}
	total := record.Summary.Total()
	if total.Created+total.Updated+total.Deleted == 0 && (rc.outcome == rc.previous || ctx.Err() != nil) {
		return nil
	}
	rc.listed = true
	return store.AddRun(ctx, id, rc.job.Name, rc.work, record.encode(), true)
}

// IsRunning reports whether any process has the first of a job's transfers.
func IsRunning(ctx context.Context, store *state.Store, j *job.Job) (bool, error) {
	return store.IsOwned(ctx, stateNameOf(j, &j.Transfers[0]), data.Shard{})
}

// RecordFailure enters in a job's history a run that could not be prepared.
func RecordFailure(ctx context.Context, store *state.Store, j *job.Job, failure error) error {
	record := Record{Summary: FailedSummary(ctx, failure), Problem: fault.Brief(failure), Ended: time.Now().UTC()}
	record.Summary.Started = record.Ended
	return store.AddRun(ctx, state.NewRunID(), j.Name, "failure", record.encode(), true)
}
