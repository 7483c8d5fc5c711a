package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// runsAtOnce is how many transfers run side by side. Each takes memory of its own.
const runsAtOnce = 4

// A dispatcher starts each transfer in its turn.
type dispatcher struct {
	opts      Options
	selection *selection
	session   *session
	loader    *loader
	syncs     *syncSet
}

// runAll runs the transfers, each when those that it waits for have loaded.
func (d *dispatcher) runAll(ctx context.Context) error {
	m := &messageLoad{dispatcher: d, loader: d.loader, desk: d.loader.opener.files.Desk(), needs: d.selection.needs(), started: map[*Transfer]bool{}}
	m.readers = slices.DeleteFunc(slices.Clone(d.selection.transfers), func(t *Transfer) bool { return t.rests || !d.loader.opener.readsMessages(t) })
	var unsettled error
	if len(m.readers) > 0 {
		unsettled = m.load(ctx)
	}
	m.start(ctx, func(*Transfer) bool { return true })
	if unsettled == nil {
		return d.problems(ctx) // which may be the very cause of a stop
	}
	return errors.Join(d.problems(ctx), unsettled)
}

// runSome runs transfers that wait for none but each other, and those that have ended.
func (d *dispatcher) runSome(ctx context.Context, transfers []*Transfer) {
	room := make(chan struct{}, runsAtOnce)
	runSync := d.runSyncs(ctx)
	var wg sync.WaitGroup
	for _, t := range transfers {
		wg.Go(func() {
			defer close(t.done)
			loaded := sync.OnceFunc(func() {
				t.loadErr = t.err
				close(t.loaded)
			})
			defer loaded()
			t.err = await(ctx, t.waits[0])
			if t.err != nil {
				return
			}
			if t.Job.Sync != nil && !t.rests {
				t.err = t.timed(func() error { return runSync(t) })
				return
			}
			room <- struct{}{}
			defer func() { <-room }()
			t.err = d.loader.load(ctx, t, func(ctx context.Context) error {
				loaded()
				<-room // the transfers that it waits for may need the place
				defer func() { room <- struct{}{} }()
				return await(ctx, t.waits[1])
			})
		})
	}
	wg.Wait()
}

// problems joins the errors of the transfers.
func (d *dispatcher) problems(ctx context.Context) error {
	var problems []error
	for _, t := range d.selection.transfers {
		if t.err != nil && t.err != errSkipped {
			problems = append(problems, fmt.Errorf("%s: %w", t.Job.Title(), t.err))
		}
	}
	if problems != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return joinDistinct(problems)
}

// timed notes when a transfer's work begins, and how long it takes.
func (t *Transfer) timed(work func() error) error {
	t.began = time.Now()
	defer func() { t.seconds = time.Since(t.began).Seconds() }()
	return work()
}
