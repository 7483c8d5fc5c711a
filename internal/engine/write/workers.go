package write

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// A workerPool runs tasks side by side, up to a limit that may change. The first
// error ends its context.
type workerPool struct {
	ctx     context.Context
	group   *errgroup.Group
	running atomic.Int64
	freed   chan struct{}
}

func newWorkerPool(ctx context.Context) *workerPool {
	c := &workerPool{freed: make(chan struct{}, 1)}
	c.group, c.ctx = errgroup.WithContext(ctx)
	return c
}

// start waits for room, then starts the task. Only one goroutine may call it.
func (c *workerPool) start(limit func() int, task func(context.Context) error) error {
	for c.ctx.Err() == nil && int(c.running.Load()) >= limit() {
		select {
		case <-c.freed:
		case <-c.ctx.Done():
		}
	}
	if err := context.Cause(c.ctx); err != nil {
		return err
	}
	c.running.Add(1)
	c.group.Go(func() error {
		if err := task(c.ctx); err != nil {
			return err // its place stays taken, so that nothing starts after it
		}
		c.running.Add(-1)
		select {
		case c.freed <- struct{}{}:
		default:
		}
		return nil
	})
	return nil
}

// finish waits for the tasks. err is that of whoever started them, and stops them.
func (c *workerPool) finish(err error) error {
	if err != nil {
		c.group.Go(func() error { return err })
	}
	return c.group.Wait()
}
