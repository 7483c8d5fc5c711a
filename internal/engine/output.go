package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/progress"
)

// An output is a load's sink. It is opened only once it is needed, since that may create the destination.
type output struct {
	*task
	sink endpoint.Sink // nil until it is open
	// committed is set once its rows have been published.
	committed bool
}

func (o *output) close() error {
	if o.sink == nil {
		return nil
	}
	sink := o.sink
	o.sink = nil
	return sink.Close()
}

func (o *output) open(ctx context.Context) (err error) {
	if o.sink != nil {
		return nil
	}
	sink, err := o.Plan.Destination.Open(ctx, o.load)
	if err != nil {
		return err
	}
	o.sink = sink
	if o.log != nil && sink.Deferred() {
		return changeHistory(ctx, o.State, func(h *history) { h.Unpublished = true })
	}
	return nil
}

// writerParts returns what any writer to the open output needs.
func (o *output) writerParts(sending context.Context) write.Config {
	return write.Config{
		Plan: o.Plan, Load: o.load, Sink: o.sink, Log: o.log, Journal: o.Journal, Fence: o.fence, Sending: sending,
		Progress: o.Progress, Rejects: o.rejects, Retry: func(data.Value) {}, Written: new(write.Written),
	}
}

func (o *output) commit(ctx context.Context) error {
	if c := o.Progress.Counts(); o.load.Mode == endpoint.Replace && o.Destination != nil && c.Created+c.Updated+c.Unchanged == 0 {
		if empty, err := o.Destination.Empty(ctx); err != nil || !empty {
			return cmp.Or(err, error(&fault.Error{
				Msg: fmt.Sprintf("no row came through, so %s was left as it is", o.Plan.Destination.Describe().Place),
				Fix: "check that the source is complete",
			}))
		}
	}
	o.Progress.SetPhase(progress.Finishing)
	if o.fence != nil {
		if err := o.fence.Confirm(ctx); err != nil {
			return err
		}
	}
	if err := o.rejects.Flush(ctx); err != nil {
		return err
	}
	notes, err := o.sink.Commit(ctx)
	o.Progress.Note(notes...)
	o.committed = o.committed || err == nil
	if err == nil && o.log != nil && o.sink.Deferred() {
		err = changeHistory(ctx, o.State, func(h *history) { h.Unpublished = false })
	}
	return err
}

// settleTokens settles the writes in doubt of an append whose rows have no ids, and are listed in the log.
func (o *output) settleTokens(ctx context.Context) error {
	if !o.appending() || o.Plan.Matches || o.probing {
		return nil
	}
	return mirror.Open(o.State).Unsettled(ctx, func(pending mirror.PendingPage, entries []mirror.Entry) error {
		if err := o.open(ctx); err != nil {
			return err
		}
		landed, failed, err := o.sink.Deduper().Landed(ctx, entries[0].ID)
		if err != nil {
			return err
		}
		for _, i := range failed {
			entries[i].Standing = mirror.Gone
		}
		var page mirror.Page
		for _, e := range entries {
			if landed && e.Standing != mirror.Gone {
				e.Standing, e.ID = mirror.Known, uuid.Nil
				page.Add(&e)
			}
		}
		return pending.Settle(ctx, page)
	})
}
