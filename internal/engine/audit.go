package engine

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/state"
)

// A memory is what the state says of the destination, as far as an audit has borne it out.
type memory struct {
	*task
	condition
	output    *output
	watermark *watermark
	witnesses *witnesses
	// known is the log as the audit left it.
	known *mirror.Snapshot
	// knowsLatest is set if it has only the latest entries, since a scan of only some rows may follow.
	knowsLatest bool
	// readOut is set if it has, in place of a log, the rows of the table itself.
	readOut     bool
	generations generations
	intake      *intake // nil unless the transfer appends, or takes files once
	// writing is set once the generations have been told that the run writes.
	writing bool
}

// A condition is how a run found the destination.
type condition struct {
	// empty is set if it held no row, and emptied if it should have.
	empty, emptied bool
	// rewound is set if the machine has seen a later state.
	rewound bool
}

func newMemory(t *task, out *output) *memory {
	return &memory{task: t, output: out, watermark: &watermark{task: t}, witnesses: &witnesses{task: t}}
}

func (m *memory) close() {
	m.closeSnapshot()
	if m.intake != nil {
		m.intake.closeSnapshot()
	}
}

func (m *memory) closeSnapshot() {
	if m.known != nil {
		m.known.Close()
		m.known = nil
	}
}

// audit makes sure that what the state says of the destination is still true,
// and withdraws what is not.
func (m *memory) audit(ctx context.Context) (err error) {
	if err := m.adoptLink(ctx); err != nil {
		return err
	}
	if m.log == nil && m.keyed() && !m.probing {
		if err := m.retireLog(ctx); err != nil {
			return err
		}
	}
	hasLoads := m.appending() || m.Once != nil
	if m.log == nil && m.Plan.Watermark < 0 && m.Deferred == nil && !hasLoads {
		return m.snapshot(ctx)
	}
	var before history
	if !m.probing {
		before, err = m.adoptKey(ctx)
	}
	if err == nil {
		err = m.watermark.open(ctx)
	}
	if err == nil {
		err = m.output.settleTokens(ctx)
	}
	if err == nil {
		err = m.snapshot(ctx)
	}
	if err == nil && m.Destination != nil {
		m.empty, err = m.Destination.Empty(ctx)
	}
	if err != nil {
		return err
	}
	m.emptied = m.empty && (m.known.Sample().Random != nil || m.watermark.holds(before.Generation))
	if hasLoads {
		if m.intake, err = openIntake(ctx, m.task, &m.condition, m.output); err != nil {
			return err
		}
	}
	if m.probing {
		return nil
	}
	changed, err := m.withdraw(ctx, before)
	if err == nil && changed {
		err = m.snapshot(ctx)
	}
	return err
}

// snapshot reads the log, if there is one.
func (m *memory) snapshot(ctx context.Context) error {
	m.knowsLatest = m.log != nil && m.Plan.Log != nil && m.watermark.stored.Mark != nil && !m.Full
	if !m.knowsLatest {
		return m.snapshotOf(ctx, m.log)
	}
	latest, err := m.log.Latest(ctx)
	if err != nil {
		return err
	}
	return m.snapshotOf(ctx, latest)
}

func (m *memory) adoptReadout(stored *mirror.Snapshot) {
	m.closeSnapshot()
	m.known, m.readOut = stored, true
}

func (m *memory) snapshotOf(ctx context.Context, entries mirror.Entries) error {
	m.closeSnapshot()
	m.known = mirror.NewSnapshot(m.State.Dir(), m.Plan.ByField && !m.Full)
	if m.log == nil {
		return nil
	}
	return m.known.AddLog(ctx, entries)
}

// withdraw takes back what the destination does not bear out, and reports whether the log may have changed.
func (m *memory) withdraw(ctx context.Context, before history) (changed bool, err error) {
	// The generation shows whether another shard has dealt with this meanwhile.
	var h history
	err = m.State.Change(ctx, historyFact, &h, func() (state.Forget, error) {
		if h.Generation != before.Generation || !m.emptied && !h.Unpublished {
			return state.Nothing, nil
		}
		h = history{Generation: h.Generation + 1, Key: h.Key, Updates: h.Updates}
		return state.Settled, nil
	})
	if err != nil {
		return false, err
	}
	if m.emptied {
		m.Progress.Warn(noteEmptied)
	}
	m.watermark.generation = h.Generation
	m.generations = m.newGenerations()
	remembers := m.known.Len() > 0 || m.watermark.holds(h.Generation)
	if m.empty && !remembers && m.load.Shard.Whole() {
		if err := m.generations.each(ctx, (*generation).clear); err != nil {
			return false, err
		}
	}
	agrees, err := m.generations.agree(ctx)
	m.rewound = !agrees && m.ledger == nil
	switch {
	case err != nil:
		return false, err
	case m.rewound && m.assigned() && m.appending() && remembers && !m.Full && m.InDoubt != endpoint.Resend:
		return false, m.errMayRepeat("the state is older than the last run, as after a restore, so it may not know every row that was appended to %s", m.place())
	case m.Full:
		changed, err = true, m.distrust(ctx, mirror.Stale, nil)
	case h.Generation != before.Generation:
		changed = true
	case !agrees && remembers && m.ledger != nil:
		m.Progress.Warn("the state and the destination were out of step, as after a restore of either, so every row was compared")
		changed, err = true, m.distrust(ctx, mirror.Stale, nil)
	case !agrees && remembers:
		m.Progress.Warn("the state is older than the last run, as after a restore, so every row was compared")
		changed, err = true, m.distrust(ctx, mirror.Unsure, nil)
	case m.log != nil:
		changed, err = m.checkSample(ctx, m.known.Sample())
	default:
		err = m.checkLastRows(ctx)
	}
	if err == nil && !agrees {
		err = m.generations.each(ctx, (*generation).accept)
	}
	return changed, err
}

const (
	noteEmptied  = "the destination had been emptied, and was filled again"
	noteRestored = "the destination no longer held what was last sent, as after a restore, and was compared afresh"
)

var errEnough = errors.New("enough has been read")

// retireLog withdraws what an earlier mirror knew, since this run's writes will not be logged.
func (m *memory) retireLog(ctx context.Context) error {
	log, trusted := mirror.Open(m.State), false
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
func (m *memory) distrust(ctx context.Context, to mirror.Standing, keys map[data.Key]bool) error {
	if err := m.watermark.reset(ctx); err != nil || m.log == nil || m.appending() {
		return err // an append decides once it has seen its source
	}
	revives := keys == nil && m.Plan.Job.Deletes && !m.Full && to != mirror.Unsure
	return m.log.Rewrite(ctx, func(_ int, e *mirror.Entry) bool {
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
