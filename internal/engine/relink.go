package engine

import (
	"context"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/link"
	"github.com/sluice/sluice/internal/state"
)

// linkFact names the system that the transfer's rows were linked to.
const linkFact = "link"

// checkLink reports whether the transfer has a link that is not on record. It refuses one where rows were loaded without it, as it would find none of them.
func (t *task) checkLink(ctx context.Context) (isNew bool, _ error) {
	l := t.Plan.Job.Link
	if l == nil {
		return false, nil
	}
	// The history comes first: a shard that has written that has recorded the link.
	var h history
	if err := t.State.Fact(ctx, historyFact, &h); err != nil {
		return false, err
	}
	var before string
	err := t.State.Fact(ctx, linkFact, &before)
	if err != nil || before == link.System(l.System).Column() {
		return false, err
	}
	if before == "" && h.Key == "" || t.Full {
		return true, nil
	}
	empty, err := t.Destination.Empty(ctx)
	if empty || err != nil {
		return true, err
	}
	return true, fault.Invalidf(t.Plan.Job.At("link"), "this transfer has loaded %s by a key or under another system's name, and the link would add those rows again", t.place()).
		WithFix("put the job back as it was; or, once those rows are undone or paired, run with --full")
}

// adoptLink records the transfer's link.
func (t *task) adoptLink(ctx context.Context) error {
	isNew, err := t.checkLink(ctx)
	if !isNew || err != nil || t.probing {
		return err
	}
	var system string
	return t.State.Change(ctx, linkFact, &system, func() (state.Forget, error) {
		system = link.System(t.Plan.Job.Link.System).Column()
		return state.Nothing, nil
	})
}
