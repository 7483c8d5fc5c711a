package serve

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/endpoint/edi"
	"github.com/sluice/sluice/internal/runner"
)

// A status is a job at one moment, as the console, the API and the metrics show it.
type status struct {
	Name string `json:"name"`
	// Health is healthy, rejects, stalled, failing, overdue or paused.
	Health string `json:"health"`
	// Stall is why the run under way is getting nowhere, if it is.
	Stall    string    `json:"stalled,omitempty"`
	Schedule string    `json:"schedule,omitempty"`
	Paused   bool      `json:"paused"`
	Overdue  bool      `json:"overdue"`
	NextRun  time.Time `json:"next_run,omitzero"`
	// Requested is set while a run that somebody asked for has yet to begin.
	Requested   bool   `json:"requested,omitempty"`
	LastRun     ending `json:"last_run,omitzero"`
	LastSuccess ending `json:"last_success,omitzero"`
	// Lag is the age of the newest change that is sure to have arrived: the last success read the source after it began.
	Lag         float64 `json:"lag_seconds,omitempty"`
	OpenRejects int64   `json:"open_rejects"`
	// Interchanges are those that a partner has refused, or is late to acknowledge.
	Interchanges []edi.Outstanding `json:"interchanges,omitempty"`
	// Slots are the job's replication slots.
	Slots []runner.Backlog `json:"slots,omitempty"`
	// Live is set if it is followed, and Backlogged if one of its slots has been alerted on.
	Live       bool `json:"-"`
	Backlogged bool `json:"backlogged,omitempty"`
	// FileError is why this worker runs an earlier version of the job file.
	FileError string `json:"file_error,omitempty"`

	Verification verification `json:"verification,omitzero"`
	// Verifying is set while this worker is, and VerifyError is why it could not.
	Verifying   bool                 `json:"verifying,omitempty"`
	VerifyError string               `json:"verify_error,omitempty"`
	Caveat      string               `json:"caveat,omitempty"`
	Decisions   []decision           `json:"decisions,omitempty"`
	Views       []runner.ViewSummary `json:"views,omitempty"`
	// Transfers counts the job's.
	Transfers int `json:"-"`

	Running *runner.Summary `json:"running,omitempty"`
	Parts   []partStatus    `json:"parts,omitempty"`
	// PartsOver counts those that have ended.
	PartsOver int `json:"-"`
	live      runner.Record
	recent    []runner.Record
}

type partStatus struct {
	Work     string        `json:"work"`
	Status   runner.Status `json:"status"`
	Worker   string        `json:"worker,omitempty"`
	Attempts int           `json:"attempts"`
}

func (j *served) status(ctx context.Context) (status, error) {
	s, err := j.standing(ctx)
	if err != nil {
		return status{}, err
	}
	f, err := j.findings(ctx)
	if err != nil {
		return status{}, err
	}
	s = s.with(f)
	if at := j.caughtUp.Load(); at != nil {
		s.CaughtUp = later(s.CaughtUp, *at)
	}
	current := j.job()
	st := status{
		Name: j.name, Schedule: current.Schedule, Paused: s.Paused, Overdue: passed(s.deadline(current)), NextRun: s.due(current).UTC(),
		Requested: s.Wanted, LastRun: s.Last, LastSuccess: s.Success, OpenRejects: f.rejects.count(),
		Verification: f.verification, Verifying: j.verifying.running.Load(), VerifyError: j.verifying.failure(),
		Live: current.Live(), Backlogged: len(s.Backlogged) > 0,
		Caveat: f.caveat, Decisions: f.decisions, Views: f.views, Transfers: len(current.Transfers), recent: f.recent,
	}
	st.Interchanges, err = j.outstanding(ctx)
	if err != nil {
		return status{}, err
	}
	if s.Success.Run != "" {
		st.Lag = float64(time.Since(s.arrived()).Milliseconds()) / 1000
	}
	if slots := j.backlogs.Load(); slots != nil {
		st.Slots = *slots
	}
	if problem := j.problem.Load(); problem != nil {
		st.FileError = *problem
	}
	switch {
	case s.Run != "":
		var parts []part
		parts, err = j.parts(ctx, s.Run)
		st.setParts(parts)
		st.setLive(j.record(s, parts))
	case len(f.byHand) > 0:
		st.setLive(f.byHand[0])
	}
	st.Health = st.health()
	return st, err
}

func (s *status) setParts(parts []part) {
	for _, p := range parts {
		s.Parts = append(s.Parts, partStatus{Work: p.describe(), Status: p.status(), Worker: p.Worker, Attempts: p.Attempts})
		if p.over() {
			s.PartsOver++
		}
	}
}

func (s *status) setLive(run runner.Record) {
	run.Summary.Status = runner.Running // until it is recorded
	s.live, s.Running, s.Stall = run, &run.Summary, run.Stall
}

func (s status) health() string {
	switch {
	case s.Stall != "":
		return "stalled"
	case s.Failing(), s.FileError != "":
		return "failing"
	case s.Overdue, s.Backlogged, s.hasInterchanges(edi.Overdue):
		return "overdue"
	case s.Paused:
		return "paused"
	case s.OpenRejects > 0, s.Verification.Wrong > 0, s.hasInterchanges(edi.Refused):
		return "rejects"
	}
	return "healthy"
}

func (s *Server) statuses(ctx context.Context) (all []status, err error) {
	all = make([]status, len(s.jobs))
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = s.jobs[i].status(ctx)
	}
	return all, err
}

// Failing reports whether the last run of any transfer failed.
func (s status) Failing() bool { return s.LastRun.failed() }

// Trends charts the recent runs.
func (s status) Trends() []trend { return trendsOf(s.recent) }
