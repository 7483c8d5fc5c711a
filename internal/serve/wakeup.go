package serve

import (
	"context"
	"time"
)

// A wakeup cuts a loop's wait short. One that comes while the loop is busy is kept for its next wait.
type wakeup chan struct{}

func newWakeup() wakeup { return make(wakeup, 1) }

func (n wakeup) send() {
	select {
	case n <- struct{}{}:
	default:
	}
}

func (n wakeup) wait(ctx context.Context, atMost time.Duration) {
	select {
	case <-n:
	case <-time.After(atMost):
	case <-ctx.Done():
	}
}
