package serve

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/state"
)

// findings are what a job's history says of it, whoever ran it. They hold no value of a row.
type findings struct {
	// They were read at that time, from that version of the history and of the job.
	read    time.Time
	version string
	job     *job.Job

	// last is the latest run of a transfer that is failing or, with none, the latest of all.
	last ending
	// success is the oldest of the transfers' last successes.
	success ending
	rejects digest
	// byHand are the runs that a command has under way.
	byHand []runner.Record
	// recent are the latest runs that have ended, oldest first.
	recent []runner.Record

	verification verification
	// caveat is what else keeps the job from being well, if anything.
	caveat    string
	views     []runner.ViewSummary
	decisions []decision
}

// A verification sums up the verdicts that no run has superseded.
type verification struct {
	Time time.Time `json:"time"`
	// Transfers counts them, and Wrong their rows that are missing, different or extra.
	Transfers int   `json:"transfers"`
	Wrong     int64 `json:"wrong_rows"`
}

const (
	recentRuns = 30
	// findingsLast bounds the age of what changes with no new version of the history, as rejects do in an undo.
	findingsLast = 30 * time.Second
)

func (j *served) history() runner.History { return runner.History{Store: j.store, Job: j.job()} }

// findings reads the history again only if it has changed.
func (j *served) findings(ctx context.Context) (findings, error) {
	version, err := j.store.HistoryVersion(ctx, j.name)
	if err != nil {
		return findings{}, err
	}
	if kept := j.found.Load(); kept != nil && kept.version == version && kept.job == j.job() && time.Since(kept.read) < findingsLast {
		f := *kept
		f.byHand, err = j.stillRunning(ctx, kept.byHand)
		if err != nil || len(f.byHand) == len(kept.byHand) {
			return f, err
		}
	}
	f, err := readFindings(ctx, j.history(), version)
	if err == nil {
		j.found.Store(&f)
	}
	return f, err
}

// stillRunning returns the latest records of those of the runs that have not ended, or been killed.
func (j *served) stillRunning(ctx context.Context, runs []runner.Record) (running []runner.Record, err error) {
	for _, run := range runs {
		for record, err := range j.history().Records(ctx, state.RunFilter{ID: run.Summary.Run}) {
			if err != nil {
				return nil, err
			}
			if record.Summary.Status == runner.Running {
				running = append(running, record)
			}
		}
	}
	return running, nil
}

func readFindings(ctx context.Context, h runner.History, version string) (findings, error) {
	review, err := h.Review(ctx)
	if err != nil {
		return findings{}, err
	}
	f := findings{
		read: time.Now(), version: version, job: h.Job, last: lastOf(review), success: successOf(review), views: review.Views, decisions: decisionsOf(h.Job, review),
		byHand: slices.DeleteFunc(review.UnderWay, func(r runner.Record) bool { return r.Served }),
	}
	if f.last.Status != runner.OK && f.success.Run == f.last.Run { // it failed after it had loaded its rows
		f.success = ending{}
	}
	for _, t := range review.Transfers {
		f.add(report.Transfer{TransferReview: t})
	}
	f.recent, err = endedRuns(ctx, h, recentRuns)
	slices.Reverse(f.recent)
	for i := range f.recent {
		f.recent[i].Transfers, f.recent[i].Timeline, f.recent[i].Verification = nil, nil, nil
	}
	return f, err
}

func (f *findings) add(t report.Transfer) {
	f.rejects = f.rejects.add(t.Name, t.Rejects)
	if v := &f.verification; t.Verified() {
		v.Time, v.Transfers, v.Wrong = later(v.Time, t.Verdict.Time), v.Transfers+1, v.Wrong+t.Wrong()
	}
	switch {
	case t.Undone != nil:
		f.caveat = "A run of " + t.Name + " has been undone."
	case t.IsPartial():
		f.caveat = "The last run of " + t.Name + " took " + t.Partial + "."
	case t.Run == nil && f.last.Run != "":
		f.caveat = t.Name + " has not run yet."
	}
}

func lastOf(review runner.Review) ending {
	var latest, failing ending
	for _, t := range review.Transfers {
		if t.Run == nil {
			continue
		}
		e := endingOf(*t.Run)
		if e.Ended.After(latest.Ended) {
			latest = e
		}
		if t.Summary.Status != runner.OK && e.Ended.After(failing.Ended) {
			failing = e
		}
	}
	return cmp.Or(failing, latest)
}

func successOf(review runner.Review) (oldest ending) {
	for _, t := range review.Transfers {
		if t.Success == nil {
			return ending{}
		}
		if e := endingOf(*t.Success); oldest.Run == "" || e.Started.Before(oldest.Started) {
			oldest = e
		}
	}
	oldest.Status, oldest.Error = runner.OK, "" // any transfer that it failed has succeeded since
	return oldest
}

func endingOf(r runner.Record) ending {
	s := r.Summary
	e := ending{Run: s.Run, Status: s.Status, Started: s.Started, Ended: r.Ended.Round(time.Millisecond), Error: r.Problem}
	if r.Attempts > 1 && !r.Served { // its first attempt may be days old
		e.Started = e.Ended.Add(-time.Duration(s.Seconds * float64(time.Second)))
	}
	switch {
	case e.Error != "", s.Status == runner.OK:
	case s.Status == runner.Interrupted:
		e.Error = "it was cut off"
	default: // version 0.1.0 kept only an error that may quote a row
		e.Error = "its report says why"
	}
	return e
}

// endedRuns returns up to limit of the runs that have ended, newest first.
func endedRuns(ctx context.Context, h runner.History, limit int) (records []runner.Record, err error) {
	for record, err := range h.Records(ctx, state.RunFilter{}) {
		if err != nil {
			return nil, err
		}
		if record.Summary.Status != runner.Running {
			records = append(records, record)
		}
		if len(records) == limit {
			break
		}
	}
	return records, nil
}
