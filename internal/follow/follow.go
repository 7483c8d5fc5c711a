// Package follow runs a job over and over, as its sources change.
//
// Each cycle is a run like any other, of the transfers that are due. The
// connections, the plans and the claims on the state are kept between cycles.
// After a failure everything is opened anew.
package follow

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/runner"
)

// A Config says what to follow.
type Config struct {
	Job     *job.Job
	Options runner.Options
	// Execute runs a cycle. first is set for the first since the job was opened. If it is nil, [runner.Run.Execute] does.
	Execute func(ctx context.Context, r *runner.Run, first bool) (runner.Summary, error)
	// CaughtUp, unless it is nil, is told often of a time before which every change has been sent.
	CaughtUp func(time.Time)
	// Failed is told of each failure, and whether the history has it. Unless it returns an error, the job is opened again.
	Failed func(err error, recorded bool) error
}

const (
	// cycleEvery is the least time from one cycle to the next, in which changes gather.
	cycleEvery = 100 * time.Millisecond
	// quietPoll is how often the sources are asked, once nothing has happened for quietAfter.
	quietPoll, quietAfter = 250 * time.Millisecond, 10 * time.Second
	// replanEvery is how often the tables are described anew, for a change that no log shows.
	replanEvery = 5 * time.Minute
	// finishing is how long a cycle has to end once the follower is told to stop.
	finishing = 3 * time.Second
	// The wait after a failure doubles from the first to the longest.
	firstWait, longestWait = 250 * time.Millisecond, 30 * time.Second
)

type follower struct {
	Config
	allowance allowance
	// wait is that after the next failure.
	wait time.Duration
	// last is the error of the last cycle.
	last error
}

// Run follows the job until ctx ends. It then returns the error of the last cycle, such as that of deletes that are held back.
func Run(ctx context.Context, c Config) error {
	selected, err := runner.Select(c.Job, c.Options.Transfers)
	if err == nil {
		err = runner.CheckFollows(selected)
	}
	if err != nil {
		return err
	}
	c.Options.Follow = true
	f := &follower{Config: c, wait: firstWait}
	for {
		recorded, err := f.session(ctx)
		if ctx.Err() != nil {
			return err
		}
		if err := f.Failed(err, recorded); err != nil {
			return err
		}
		if pace.Sleep(ctx, f.wait) != nil {
			return err
		}
		f.wait = min(2*f.wait, longestWait)
	}
}

// session opens the job and runs cycles, until one fails or ctx ends.
func (f *follower) session(ctx context.Context) (recorded bool, err error) {
	r, err := runner.Prepare(ctx, f.Job, f.Options)
	if err != nil {
		return false, err
	}
	defer func() { r.Close() }()
	began := time.Now()
	summary, err := f.execute(ctx, r, true)
	if summary.Run != "" {
		f.Options.Options = engine.Options{} // a decision is given once
	}
	s := newSchedule(f.Job, r.Transfers, &f.allowance)
	for cycle, planned := (runner.Cycle{}), began; err == nil || r.Held(); {
		f.wait, f.last = firstWait, err
		s.note(r.Transfers, summary, cycle, began)
		cycle, began, err = f.await(ctx, s, began)
		if ctx.Err() != nil {
			return true, f.last
		} else if err != nil {
			return false, err
		}
		if cycle.Thorough && began.Sub(planned) > replanEvery {
			cycle.Replan, planned = true, began
		}
		r, summary, err = f.again(ctx, r, cycle)
	}
	return summary.Run != "", err
}

func (f *follower) again(ctx context.Context, r *runner.Run, cycle runner.Cycle) (_ *runner.Run, summary runner.Summary, err error) {
	r, err = r.Again(ctx, cycle)
	if err == nil {
		summary, err = f.execute(ctx, r, false)
	}
	if errors.Is(err, runner.ErrAltered) && !cycle.Replan {
		cycle.Replan = true
		return f.again(ctx, r, cycle)
	}
	return r, summary, err
}

// execute lets a short cycle end although ctx has.
func (f *follower) execute(ctx context.Context, r *runner.Run, first bool) (runner.Summary, error) {
	lasting, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer end(nil)
	stop := context.AfterFunc(ctx, func() {
		_ = pace.Sleep(lasting, finishing) // the cycle may end sooner
		end(context.Cause(ctx))
	})
	defer stop()
	if f.Execute != nil {
		return f.Execute(lasting, r, first)
	}
	return r.Execute(lasting)
}

// await returns the next cycle that has anything to do, and when it fell due.
func (f *follower) await(ctx context.Context, s *schedule, last time.Time) (cycle runner.Cycle, now time.Time, err error) {
	for now = last; len(cycle.Due) == 0 && err == nil; {
		if f.CaughtUp != nil {
			f.CaughtUp(s.caughtUp())
		}
		pause := cycleEvery
		if now.Sub(s.active()) > quietAfter {
			pause = quietPoll
		}
		if err := pace.Sleep(ctx, time.Until(now.Add(pause))); err != nil {
			return cycle, now, err
		}
		now = time.Now()
		cycle, err = s.due(ctx, now)
	}
	return cycle, now, cmp.Or(err, context.Cause(ctx))
}
