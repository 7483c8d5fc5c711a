package pace

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Workers run tasks side by side, up to a limit that may change. The first
// error ends their context.
type Workers struct {
	ctx     context.Context
	group   *errgroup.Group
	running atomic.Int64
	freed   chan struct{}
}

// NewWorkers returns Workers that run nothing yet.
func NewWorkers(ctx context.Context) *Workers {
	w := &Workers{freed: make(chan struct{}, 1)}
	w.group, w.ctx = errgroup.WithContext(ctx)
	return w
}

// Context ends with the first error.
func (w *Workers) Context() context.Context { return w.ctx }

// Start waits for room, then starts the task. Only one goroutine may call it.
func (w *Workers) Start(limit func() int, task func(context.Context) error) error {
	for w.ctx.Err() == nil && int(w.running.Load()) >= limit() {
		select {
		case <-w.freed:
		case <-w.ctx.Done():
		}
	}
	if err := context.Cause(w.ctx); err != nil {
		return err
	}
	w.running.Add(1)
	w.group.Go(func() error {
		if err := task(w.ctx); err != nil {
			return err // its place stays taken, so that nothing starts after it
		}
		w.running.Add(-1)
		select {
		case w.freed <- struct{}{}:
		default:
		}
		return nil
	})
	return nil
}

// Finish waits for the tasks. err is that of whoever started them, and stops them.
func (w *Workers) Finish(err error) error {
	if err != nil {
		w.group.Go(func() error { return err })
	}
	return w.group.Wait()
}
