package serve

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/state"
)

// standing is what the workers agree on about a job. It is stored, so that a
// schedule keeps its place through restarts and changes of leader, which River's
// periodic jobs do not.
type standing struct {
	// Schedule has been in force Since it was set or resumed, and last came due at Ticked.
	Schedule      string
	Since, Ticked time.Time
	Paused        bool
	// Wanted is set from when somebody asks for a run until one begins.
	Wanted bool
	// Asked is when they last did, and Decision what they gave with it, if anything.
	Asked    time.Time
	Decision *decision `json:",omitempty"`

	// Run is the one under way, if any.
	Run     string
	Started time.Time

	// CaughtUp is a time before which a follower has sent every change.
	CaughtUp time.Time `json:",omitzero"`
	// Backlogged are the replication slots that have been alerted on.
	Backlogged []string `json:",omitempty"`
	// Unacknowledged are the interchanges that have been, each with its state.
	Unacknowledged []string `json:",omitempty"`

	// Noted is the version of the history that has been alerted on. Last, Success and Wrong are what it said.
	Noted         string
	Last, Success ending
	Wrong         int64
	// Counted is the end of the last run by hand that the metrics have counted.
	Counted time.Time
	// Alerted is the last deadline that was reported as missed, and Stalled the last run that stalled.
	Alerted time.Time
	Stalled string
	// Alerts counts those that were raised. The Outbox has those that are yet to be queued.
	Alerts int64
	Outbox []alert `json:",omitempty"`
}

// An ending is how a run ended. It holds no value of a row.
type ending struct {
	Run     string        `json:"run"`
	Status  runner.Status `json:"status"`
	Started time.Time     `json:"started"`
	Ended   time.Time     `json:"ended"`
	Error   string        `json:"error,omitempty"`
}

func (e ending) failed() bool { return e.Run != "" && e.Status != runner.OK }

// with returns the standing as the history now has it.
func (s standing) with(f findings) standing {
	// A run that is being resumed has put its progress in the place of its failure.
	if !slices.ContainsFunc(f.byHand, func(r runner.Record) bool { return r.Summary.Run == s.Last.Run }) {
		s.Last = f.last
	}
	// A success outlasts its record, and the adding of a transfer.
	if f.success.Started.After(s.Success.Started) {
		s.Success = f.success
	}
	s.Wrong = f.verification.Wrong
	return s
}

// due returns when the schedule next starts a run, or zero if it does not. Times
// that were missed, behind a long run or with no worker up, come to one run.
func (s standing) due(j *job.Job) time.Time {
	if s.Paused {
		return time.Time{}
	}
	return j.NextRun(later(s.Since, s.Ticked))
}

// deadline returns when the job is overdue unless a run succeeds, or zero if it
// never is. By default, a run that is due has until the one after it is.
func (s standing) deadline(j *job.Job) time.Time {
	const leastGrace, liveGrace = time.Minute, 30 * time.Minute
	since := later(s.Since, s.arrived())
	if j.Live() && !s.Paused {
		return since.Add(cmp.Or(j.Overdue, liveGrace))
	}
	switch next := j.NextRun(since); {
	case s.Paused, j.Overdue == 0 && next.IsZero():
		return time.Time{}
	case j.Overdue > 0:
		return since.Add(j.Overdue)
	default:
		return later(j.NextRun(next), next.Add(leastGrace))
	}
}

// arrived returns a time before which every change is sure to have arrived, or zero.
func (s standing) arrived() time.Time { return later(s.Success.Started, s.CaughtUp) }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// passed reports whether a time is set, and has come.
func passed(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

func (j *served) standing(ctx context.Context) (s standing, err error) {
	err = j.shared.Standing(ctx, &s)
	return s, err
}

func (j *served) change(ctx context.Context, edit func(*standing)) error {
	var s standing
	return j.shared.Change(ctx, &s, func(state.JobEditor) error {
		edit(&s)
		return nil
	})
}
