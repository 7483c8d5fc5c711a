package serve

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/follow"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/runner"
)

// A job with schedule: live is followed by whichever worker claims its transfers
// first. The others stand by. Its cycles enter the history as a command's runs do.

// A follower is this worker's following of one version of a job.
type follower struct {
	version *job.Job
	stop    context.CancelFunc
	ended   chan struct{}
}

// caughtUpEvery is how often a follower tells the other workers how far it has got.
const caughtUpEvery = 5 * time.Second

// steer starts or stops this worker's follower. It gives way to a run that somebody has asked for.
func (w *watch) steer(ctx context.Context, s standing) error {
	version := w.job()
	wanted := version.Live() && !s.Paused && !s.Wanted && s.Run == ""
	if f := w.follower; f != nil {
		select {
		case <-f.ended:
		default:
			if wanted && f.version == version {
				return nil
			}
		}
		f.stop()
		<-f.ended
		w.follower = nil
	}
	if !wanted {
		return nil
	}
	running, err := runner.IsRunning(ctx, w.store, version)
	if err != nil || running {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	f := &follower{version: version, stop: stop, ended: make(chan struct{})}
	w.follower = f
	w.server.tasks.Go(func() {
		defer close(f.ended)
		w.follow(ctx, version)
	})
	return nil
}

// follow returns when ctx ends, or another process has the job.
func (j *served) follow(ctx context.Context, version *job.Job) {
	j.log.Info("following started")
	var problem string
	var told time.Time
	err := follow.Run(ctx, follow.Config{
		Job: version, Options: j.options(),
		Execute: func(ctx context.Context, r *runner.Run, _ bool) (runner.Summary, error) {
			j.server.working.Add(1)
			defer j.server.working.Add(-1)
			summary, err := r.Execute(ctx)
			if err == nil {
				problem = ""
			}
			return summary, err
		},
		CaughtUp: func(at time.Time) {
			j.caughtUp.Store(&at)
			if time.Since(told) >= caughtUpEvery {
				told = time.Now()
				_ = j.change(ctx, func(s *standing) { s.CaughtUp = at }) // the next cycle meets any failure
			}
		},
		Failed: func(err error, recorded bool) error {
			if fault.Is(err, fault.Busy) {
				return err
			}
			if brief := fault.Brief(err); brief != problem {
				problem = brief
				j.log.Error("following failed; it will be tried again", "error", brief)
				if !recorded {
					return runner.RecordFailure(ctx, j.store, version, err)
				}
			}
			return nil
		},
	})
	if err != nil && ctx.Err() == nil {
		j.log.Warn("following given up for now", "error", fault.Brief(err))
		_ = pace.Sleep(ctx, retryWait) // a stop need not wait
		return
	}
	j.log.Info("following stopped")
}
