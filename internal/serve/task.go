package serve

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/runner"
)

// A task is work that writes to no destination, and that the worker which is asked does beside the runs.
type task struct {
	running atomic.Bool
	// problem is why it failed last time, or nil. It holds no value of a row.
	problem atomic.Pointer[string]
}

// start begins the work, unless it is under way.
func (t *task) start(s *Server, work func(context.Context) error) {
	if !t.running.CompareAndSwap(false, true) {
		return
	}
	t.problem.Store(nil)
	s.working.Add(1)
	s.tasks.Go(func() {
		defer s.rested.send()
		defer s.working.Add(-1)
		defer t.running.Store(false)
		if err := work(s.life); err != nil {
			t.problem.Store(new(fault.Brief(err)))
		}
	})
}

func (t *task) failure() string { return *cmp.Or(t.problem.Load(), new("")) }

// startVerifying compares the job's destinations with its sources. The result goes into the history.
func (j *served) startVerifying() {
	j.verifying.start(j.server, func(ctx context.Context) error {
		defer j.changed.send()
		v, err := runner.Verify(ctx, j.job(), j.options(), false, nil)
		if err == nil && v.Run == "" {
			err = errors.New("the job has no run to keep the result with; run it first")
		}
		if err != nil {
			j.log.Error("verification failed", "error", fault.Brief(err))
			return err
		}
		j.log.Info("verification ended", "clean", v.Clean(), "seconds", v.Seconds)
		return nil
	})
}
