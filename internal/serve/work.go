package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/state"
)

const (
	// maxTries bounds the attempts at a part that fails for a passing cause, and retryWait grows with each.
	maxTries  = 3
	retryWait = 3 * time.Second
	// maxAttempts bounds them for a part whose workers keep disappearing: it may be what kills them.
	maxAttempts = 10
)

// A shift is this worker's attempt at a part.
type shift struct {
	*served
	held  *state.Shift
	store *state.Store
	log   *slog.Logger
	work
	// earlier is how far the attempts before it got, or nil if there were none.
	earlier *runner.Record
	// run is nil until the part has been prepared.
	run    atomic.Pointer[runner.Run]
	stalls pace.Stalls
}

// take works on a part that the queue has delivered, unless it needs no worker any more.
func (j *served) take(ctx context.Context, o offer) error {
	// With a store of its own, the part's lease and those of its transfers end together.
	store, err := state.Open(ctx, j.location)
	if err != nil {
		return err
	}
	defer j.changed.send()
	defer store.Close()
	shared, err := store.Job(ctx, j.name)
	if err != nil {
		return err
	}
	held, err := shared.Take(ctx, o.Run, o.Part)
	if err != nil || held == nil {
		return err
	}
	defer held.Release()

	j.server.working.Add(1)
	defer j.server.rested.send()
	defer j.server.working.Add(-1)
	s := &shift{served: j, held: held, store: store, log: j.log.With("run", o.Run, "part", o.Part, "attempt", held.Attempts)}
	err = s.decode()
	if err == nil {
		err = s.do(ctx)
	}
	if errors.Is(err, state.ErrTakenOver) {
		s.log.Warn("part taken over by another worker")
		return nil
	}
	return err
}

func (s *shift) decode() error {
	var told account
	if s.held.Report != nil {
		if err := json.Unmarshal(s.held.Report, &told); err != nil {
			return err
		}
	}
	if s.held.Attempts > 1 {
		s.earlier = &told.Record
	}
	return json.Unmarshal(s.held.Work, &s.work)
}

// do ends the part, or leaves it open to be offered again.
func (s *shift) do(ctx context.Context) error {
	s.log.Info("part started", "work", s.describe())
	s.changed.send() // so that it counts among its peers at once
	record := runner.Record{Summary: runner.Summary{Status: runner.OK, Started: time.Now().UTC()}}
	steps, err := s.attempt(ctx, &record)

	// After a takeover the last owner may have its transfers for a moment longer, and so may a follower.
	passing := fault.Passing(err) || fault.Is(err, fault.Busy) && (s.held.Attempts > 1 || s.job().Live())
	switch {
	case errors.Is(err, state.ErrTakenOver):
		return err
	case err != nil && ctx.Err() != nil:
		s.log.Info("part left for another worker, or the next start")
		return s.tell(ctx, s.snapshot())
	case passing && s.held.Attempts < maxTries:
		s.log.Warn("part will be tried again", "error", fault.Brief(err))
		progress := s.snapshot()
		progress.Stall = "retrying: " + fault.Brief(err)
		err := s.tell(ctx, progress)
		_ = pace.Sleep(ctx, time.Duration(s.held.Attempts)*retryWait) // a stop need not wait
		return err
	}

	record.Ended = time.Now().UTC()
	if summary := &record.Summary; err != nil {
		summary.Status, summary.Error, record.Problem = runner.Failed, err.Error(), fault.Brief(err)
	}
	if record.Timeline == nil {
		record.Summary.Seconds = time.Since(record.Summary.Started).Seconds()
	}
	following := make([][]byte, len(steps))
	for i, step := range steps {
		following[i] = encode(work{Step: step, Decision: s.Decision})
	}
	return s.held.End(ctx, encode(account{Worker: s.server.name, Record: record}), following)
}

// attempt does the part's work, and returns any steps that are to follow. Its
// progress goes to every worker's console, which is also how it learns of a takeover.
func (s *shift) attempt(ctx context.Context, record *runner.Record) ([]runner.Step, error) {
	ctx, lose := context.WithCancelCause(pace.WithStalls(ctx, &s.stalls))
	defer lose(nil)
	stopTelling := runner.KeepTelling(ctx, s.snapshot, func(progress runner.Record) {
		// Any other failure is met by the run itself.
		if err := s.tell(ctx, progress); errors.Is(err, state.ErrTakenOver) {
			lose(err)
		}
	})
	defer stopTelling()
	switch {
	case s.held.Attempts > maxAttempts:
		return nil, &fault.Error{Msg: fmt.Sprintf("%d workers in a row stopped while they had it", maxAttempts), Fix: "see whether they run out of memory"}
	case s.Plans:
		return s.plan(ctx, s.job(), s.Transfers)
	}
	return nil, s.execute(ctx, record)
}

// execute runs the part's step. It fills the record if it gets as far as the transfers.
func (s *shift) execute(ctx context.Context, record *runner.Record) error {
	opts := s.Narrow(s.options())
	if s.Decision != nil {
		opts = s.Decision.apply(opts)
		opts.Full = opts.Full && s.held.Attempts == 1 // a later attempt resumes, or it would append twice
	}
	opts.Within = &runner.Within{Run: s.held.Run, Store: s.store, Peers: s.peers, Step: s.Step, Earlier: s.earlier}
	run, err := runner.Prepare(ctx, s.job(), opts)
	if err != nil {
		return err
	}
	defer run.Close()
	if s.Views {
		record.Summary.Views, err = run.FinishViews(ctx)
		return err
	}

	s.run.Store(run)
	summary, err := run.Execute(ctx)
	*record = run.Record(summary)
	own := *record
	own.Summary = summary // the earlier attempts have been counted
	s.server.metrics.countRows(runner.Merge(s.job(), summary.Started, []runner.Outcome{{Step: s.Step, Record: own}}).Summary)
	return err
}

// snapshot returns how far the part has got, in all its attempts.
func (s *shift) snapshot() (progress runner.Record) {
	if run := s.run.Load(); run != nil {
		progress = run.Glance()
	} else if s.earlier != nil {
		progress = *s.earlier
	}
	progress.Ended, progress.Stall = time.Now().UTC(), s.stalls.Reason()
	return progress
}

func (s *shift) tell(ctx context.Context, progress runner.Record) error {
	return s.held.Tell(ctx, encode(account{Worker: s.server.name, Record: progress}))
}
