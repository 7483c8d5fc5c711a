package engine

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/state"
)

// audit makes sure that what the state says of the destination is still true,
// and withdraws what is not.
func (r *run) audit(ctx context.Context) (err error) {
	if r.log == nil && r.keyed() && !r.probing {
		if err := r.retireLog(ctx); err != nil {
			return err
		}
	}
	hasLoads := r.appending() || r.Once != nil
	if r.log == nil && r.Plan.Watermark < 0 && r.Deferred == nil && !hasLoads {
		return r.snapshot(ctx)
	}
	var before history
	if !r.probing {
		before, err = r.adoptKey(ctx)
	}
	if err == nil {
		err = r.loadWatermark(ctx)
	}
	if err == nil {
		err = r.settleTokens(ctx)
	}
	if err == nil {
		err = r.snapshot(ctx)
	}
	if err == nil && r.looker != nil {
		r.empty, err = r.looker.Empty(ctx)
	}
	if err != nil {
		return err
	}
	r.emptied = r.empty && (r.known.Sample().Random != nil || r.watermark.holds(before.Generation))
	if hasLoads {
		if r.intake, err = r.openIntake(ctx); err != nil {
			return err
		}
	}
	if r.probing {
		return nil
	}
	changed, err := r.withdraw(ctx, before)
	if err == nil && changed {
		err = r.snapshot(ctx)
	}
	return err
}

// snapshot reads the log, if there is one.
func (r *run) snapshot(ctx context.Context) error {
	r.closeSnapshot()
	r.known = mirror.NewSnapshot(r.State.Dir(), r.Plan.ByField && !r.Full)
	if r.log == nil {
		return nil
	}
	return r.known.AddLog(ctx, r.log)
}

// withdraw takes back what the destination does not bear out, and reports whether the log may have changed.
func (r *run) withdraw(ctx context.Context, before history) (changed bool, err error) {
	// The generation shows whether another shard has dealt with this meanwhile.
	var h history
	err = r.State.Change(ctx, historyFact, &h, func() (state.Forget, error) {
		if h.Generation != before.Generation || !r.emptied && !h.Unpublished {
			return state.Nothing, nil
		}
		h = history{Generation: h.Generation + 1, Key: h.Key, Updates: h.Updates}
		return state.Settled, nil
	})
	if err != nil {
		return false, err
	}
	if r.emptied {
		r.Progress.Warn(noteEmptied)
	}
	r.watermark.generation = h.Generation
	r.generations = r.newGenerations()
	agrees, err := r.generations.agree(ctx)
	r.rewound = !agrees && r.ledger == nil
	switch remembers := r.known.Len() > 0 || r.watermark.holds(h.Generation); {
	case err != nil:
		return false, err
	case r.Full:
		changed, err = true, r.distrust(ctx, mirror.Stale, nil)
	case h.Generation != before.Generation:
		changed = true
	case !agrees && remembers && r.ledger != nil:
		r.Progress.Warn("the state and the destination were out of step, as after a restore of either, so every row was compared")
		changed, err = true, r.distrust(ctx, mirror.Stale, nil)
	case !agrees && remembers:
		r.Progress.Warn("the state is older than the last run, as after a restore, so every row was compared")
		changed, err = true, r.distrust(ctx, mirror.Unsure, nil)
	case r.log != nil:
		changed, err = r.checkSample(ctx, r.known.Sample())
	default:
		err = r.checkLastRows(ctx)
	}
	if err == nil && !agrees {
		err = r.generations.each(ctx, (*generation).accept)
	}
	return changed, err
}

const (
	noteEmptied  = "the destination had been emptied, and was filled again"
	noteRestored = "the destination no longer held what was last sent, as after a restore, and was compared afresh"
)

var errEnough = errors.New("enough has been read")

// retireLog withdraws what an earlier mirror knew, since this run's writes will not be logged.
func (r *run) retireLog(ctx context.Context) error {
	log, trusted := mirror.Open(r.State), false
	err := log.Replay(ctx, func(_ int, e *mirror.Entry) error {
		if e.Standing == mirror.Gone || e.Standing.InDoubt() {
			return nil
		}
		trusted = e.Standing != mirror.Stale
		return errEnough
	})
	if err != nil && err != errEnough {
		return err
	}
	if !trusted {
		return nil
	}
	return log.Rewrite(ctx, func(_ int, e *mirror.Entry) bool {
		demote(e, mirror.Stale)
		return true
	})
}

// distrust durably withdraws what is known of those keys, or of all if keys is
// nil. The rows still count as loaded, and so do those that were deleted, in case they are back.
func (r *run) distrust(ctx context.Context, to mirror.Standing, keys map[data.Key]bool) error {
	if err := r.resetWatermark(ctx); err != nil || r.log == nil || r.appending() {
		return err // an append decides once it has seen its source
	}
	revives := keys == nil && r.Plan.Job.Deletes && !r.Full && to != mirror.Unsure
	return r.log.Rewrite(ctx, func(_ int, e *mirror.Entry) bool {
		if revives && e.Deleted() {
			e.Standing = mirror.Stale
		} else if keys == nil || keys[e.Key] {
			demote(e, to)
		}
		return true
	})
}

// demote takes away an entry's fields and standing. A write that may still land stays in doubt.
func demote(e *mirror.Entry, to mirror.Standing) {
	switch pending := e.Standing.InDoubt() && (to == mirror.Stale || e.Until > time.Now().UnixMilli()); {
	case pending && to != mirror.Stale, e.Standing == mirror.Gone, e.Standing == mirror.Stale && to != mirror.Unsure:
	case pending:
		e.Fields = nil
	default:
		e.Standing, e.Fields = to, nil
	}
}
