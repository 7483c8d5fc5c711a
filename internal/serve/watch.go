package serve

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/state"
)

// pollInterval is how soon a worker notices what another has done.
const pollInterval = 500 * time.Millisecond

// A watch moves a job along: it begins the runs that are due, offers their parts
// and ends them. Every worker has one. Each change is made only if the standing
// still calls for it, so none needs to know of the others.
type watch struct {
	*served
	// offered has the parts that the queue was told of lately.
	offered map[offer]bool
	cleared time.Time
	// follower is nil unless this worker follows the job.
	follower *follower
}

func (j *served) watch(ctx context.Context) {
	w := watch{served: j}
	for reported := ""; ctx.Err() == nil; {
		wait, err := w.look(ctx)
		if err == nil {
			reported = ""
		} else if wait = pollInterval; ctx.Err() == nil && fault.Brief(err) != reported {
			reported = fault.Brief(err)
			j.log.Error("cannot keep the schedule", "error", reported)
		}
		j.changed.wait(ctx, wait)
	}
}

// patrol calls check every few seconds, for what can go wrong while the job is not running. It logs each new error once.
func (j *served) patrol(ctx context.Context, check func(context.Context) error, failure string) {
	const every = 5 * time.Second
	for reported := ""; ctx.Err() == nil; _ = pace.Sleep(ctx, every) {
		err := check(ctx)
		if err == nil {
			reported = ""
		} else if ctx.Err() == nil && fault.Brief(err) != reported {
			reported = fault.Brief(err)
			j.log.Warn(failure, "error", reported)
		}
	}
}

// look does what the job needs now, and returns how long to leave it.
func (w *watch) look(ctx context.Context) (time.Duration, error) {
	s, err := w.standing(ctx)
	if err != nil {
		return 0, err
	}
	if err := w.steer(ctx, s); err != nil {
		return 0, err
	}
	if len(s.Outbox) > 0 {
		return 0, w.queueAlert(ctx, s.Outbox[0])
	}
	f, err := w.findings(ctx)
	if err != nil {
		return 0, err
	}
	if f.version != s.Noted && len(f.byHand) == 0 {
		if err := w.noteNews(ctx, s, f); err != nil || w.follower == nil {
			return 0, err
		}
		return pollInterval, nil // its cycles make news all the time
	}
	if deadline := s.with(f).deadline(w.job()); passed(deadline) && deadline.After(s.Alerted) {
		return 0, w.noteOverdue(ctx, deadline)
	}
	if len(f.byHand) > 0 && s.Run == "" {
		if err := w.noteStall(ctx, s, f.byHand[0]); err != nil {
			return 0, err
		}
	}
	switch due := s.due(w.job()); {
	case s.Run != "":
		return pollInterval, w.tend(ctx, s)
	case s.Wanted || passed(due):
		return 0, w.begin(ctx)
	case due.IsZero():
		return pollInterval, nil
	default:
		return min(time.Until(due), pollInterval), nil
	}
}

// begin starts a run, unless another worker has.
func (w *watch) begin(ctx context.Context) error {
	var s standing
	return w.shared.Change(ctx, &s, func(e state.JobEditor) (err error) {
		now, due := time.Now().UTC().Truncate(time.Millisecond), passed(s.due(w.job()))
		if s.Run != "" || !s.Wanted && !due {
			return nil
		}
		s.Wanted, s.Started = false, now
		if due {
			s.Ticked = time.Now()
		}
		first := work{Plans: slices.ContainsFunc(w.job().Transfers, func(t job.Transfer) bool { return t.Shards > 1 }), Decision: s.Decision}
		if s.Decision != nil {
			// A load that starts over does so in one piece, whatever its shards had done.
			first.Transfers, first.Plans = s.Decision.Transfers, first.Plans && s.Decision.Flag != "full"
		}
		s.Decision = nil
		s.Run, err = e.BeginRun(encode(first))
		return err
	})
}

// tend offers the parts of the run that are ready, or ends it if all are over.
func (w *watch) tend(ctx context.Context, s standing) error {
	parts, err := w.parts(ctx, s.Run)
	if err != nil || len(parts) == 0 {
		return err
	}
	w.countWriters(parts)
	if !slices.ContainsFunc(parts, func(p part) bool { return !p.over() }) {
		return w.end(ctx, s, parts)
	}
	if err := w.noteStall(ctx, s, w.record(s, parts)); err != nil {
		return err
	}
	if time.Since(w.cleared) > state.LeaseTerm/3 {
		w.offered, w.cleared = map[offer]bool{}, time.Now()
	}
	for _, p := range parts {
		if o := (offer{Job: w.name, Run: p.Run, Part: p.Number, Attempts: p.Attempts}); p.ready && !w.offered[o] {
			if err := w.server.queue.offer(ctx, o); err != nil {
				return err
			}
			w.offered[o] = true
		}
	}
	return nil
}

func (w *watch) countWriters(parts []part) {
	writers := map[string]int{}
	for _, p := range parts {
		counted := map[string]bool{}
		for _, name := range p.Transfers {
			if t := w.job().Transfer(name); p.Held && t != nil && !counted[t.To.Connection] {
				counted[t.To.Connection] = true
				writers[t.To.Connection]++
			}
		}
	}
	w.writers.Store(&writers)
}

// peers returns how many parts share a connection's allowance.
func (j *served) peers(connection string) int {
	if writers := j.writers.Load(); writers != nil {
		return max((*writers)[connection], 1)
	}
	return 1
}
