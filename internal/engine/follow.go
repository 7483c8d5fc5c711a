package engine

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/changes"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/state"
)

// followsFact is true of a transfer that has followed a log.
const followsFact = "follows"

// follow narrows a scan by the source's log.
func (w *watermark) follow(ctx context.Context, scan *endpoint.Scan) error {
	config := changes.Config{
		Following: cmp.Or(w.Following, new(changes.Following)), Plan: w.Plan, State: w.State, Mapper: w.mapperConfig(), Warn: w.Progress.Warn,
		Token: w.stored.Mark, Position: w.stored.Position,
		Store: func(ctx context.Context, p changes.Position) error {
			m := w.stored
			m.Position = p
			return w.store(ctx, m)
		},
	}
	if w.Fetcher != nil {
		config.Fingerprint = w.Fetcher.Fingerprint
	}
	w.reader = changes.NewReader(config)
	if w.stored.Mark == nil {
		if err := w.State.SetFact(ctx, followsFact, true); err != nil {
			return err
		}
	}
	if !w.load.Shard.Whole() && w.Plan.Job.Deletes && !changes.KeyIsID(w.Plan) {
		// The shard is about to load keys that a run of the whole would not know the ids of.
		if err := w.State.SetFact(ctx, watermarkFact(data.Shard{}), storedMark{}); err != nil {
			return err
		}
	}
	err := w.reader.Narrow(ctx, scan)
	// Rows that were rejected before come one after the other, and new ones must not stop the feed.
	w.rejects.Lenient = err == nil && !w.reader.Whole()
	return err
}

// warnFollower tells another transfer, if it follows a log, that the rows with those keys are about to be deleted.
func warnFollower(ctx context.Context, stream *state.Stream, keys []data.Key) error {
	var follows bool
	if err := stream.Fact(ctx, followsFact, &follows); err != nil || !follows || keys == nil {
		return err
	}
	return changes.NoteCascade(ctx, stream, keys)
}

// see notes a row that has a key, for a log to take in.
func (w *watermark) see(c *chunk, b *data.Batch, o *mapper.Outcome) {
	if w.reader == nil {
		return
	}
	row := changes.Row{Key: o.Key}
	if w.reader.WantsIDs() {
		row.ID = w.reader.ID(b, o.Index)
	}
	c.followed = append(c.followed, row)
}

// retried reports whether the scan had the rows that earlier runs rejected.
func (w *watermark) retried() bool { return w.reader == nil || w.reader.Retried() }

// settleLog stores the log's next token in the mark, and confirms it.
func (w *watermark) settleLog(ctx context.Context, m storedMark) (err error) {
	outcome := changes.Outcome{Counts: w.Progress.Counts()}
	if outcome.DeletesHeld+outcome.DeletesRejected > 0 {
		outcome.Undeleted = w.undeleted
	}
	var moves bool
	m.Mark, m.Position, moves, err = w.reader.Settle(ctx, outcome)
	if err != nil {
		return err
	}
	if !moves {
		w.Progress.Note(noteStays)
		return nil
	}
	if err := w.store(ctx, m); err != nil {
		return err
	}
	if err := w.reader.Confirm(ctx); err != nil || w.reader.Peek || m.Mark == nil {
		return err
	}
	if w.log != nil {
		err = w.log.Sort(ctx)
	}
	const largeLoad = 20_000
	if err != nil || outcome.Created+outcome.Updated+outcome.Deleted < largeLoad {
		return err
	}
	return w.reader.SkipQuiet(ctx, func(token []byte) error {
		m.Mark = token
		return w.store(ctx, m)
	})
}

// narrowKnown has the snapshot hold what the log knows of a scan's keys. The audit may have read only the latest entries.
func (m *memory) narrowKnown(ctx context.Context, s *scanned) error {
	switch {
	case m.log == nil, s.extent == nil && !m.knowsLatest:
		return nil
	case s.extent == nil:
		return m.snapshotOf(ctx, m.log)
	}
	excerpt, err := m.log.Find(ctx, s.extent.Keys)
	if err != nil {
		return err
	}
	return m.snapshotOf(ctx, excerpt)
}
