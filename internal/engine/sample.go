package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/plan"
)

// A finding is the state of a sampled row.
type finding int

const (
	intact finding = iota
	edited
	reverted
	missing
)

// checkSample tells a destination that lost what was sent from one where people
// have been at work. Their edits, and the odd deleted row, are left alone.
func (m *memory) checkSample(ctx context.Context, s mirror.Sample) (changed bool, err error) {
	if s.Random == nil || m.Plan.ID == "" && len(m.load.Key) == 0 {
		return false, nil // an appended row with no id cannot be found again
	}
	sample := slices.Concat(s.Random, s.Latest, s.LatestChanges)
	findings, versions, err := m.inspect(ctx, sample)
	if errors.Is(err, errors.ErrUnsupported) {
		return false, nil // nor can a row in a chunk that has been taken away
	} else if err != nil {
		return false, err
	}
	// A SQL table is not edited by hand wholesale, so where no ledger tells, most rows differing gives away a swap.
	comparable := !m.Plan.Matches && !m.generations.inDestination() && !slices.ContainsFunc(m.Plan.Fields, func(f plan.Field) bool { return f.Info.Skips })
	wrong := 0
	for _, f := range findings[:len(s.Random)] {
		if f == missing || comparable && f != intact {
			wrong++
		}
	}
	all, lost, err := m.witnesses.ask(ctx)
	if err != nil {
		return false, err
	}
	// A run that was killed has left no witnesses of its last writes.
	for i := len(s.Random); i < len(versions); i++ {
		m.witnesses.see(witness{ID: sample[i].ID, Key: sample[i].Key}, versions[i])
	}
	all = all || 2*wrong > len(s.Random) || len(lost) == keptWitnesses

	// A restore undoes the latest writes, without a gap.
	undone := map[data.Key]bool{}
	for _, key := range lost {
		undone[key] = true
	}
	if len(lost) < 2 {
		clear(undone)
	}
	findings = findings[len(s.Random):]
	for _, latest := range [][]mirror.Entry{s.Latest, s.LatestChanges} {
		n := 0
		for n < len(latest) && findings[n] >= reverted {
			n++
		}
		all = all || n > mirror.SampleSize/2
		if n > 1 || n == 1 && findings[0] == reverted {
			for _, e := range latest[:n] {
				undone[e.Key] = true
			}
		}
		findings = findings[len(latest):]
	}

	if !all && len(undone) == 0 {
		return false, nil
	}
	m.Progress.Warn(noteRestored)
	if err := m.intake.reopenFiles(ctx); err != nil {
		return false, err
	}
	switch {
	case m.appending():
		err = m.forgetMissing(ctx)
	case !all:
		err = m.distrust(ctx, mirror.Stale, undone)
	case m.Plan.ID != "":
		err = m.distrust(ctx, mirror.Restored, nil)
	default:
		err = m.distrust(ctx, mirror.Stale, nil)
	}
	if err == nil && m.Plan.ID != "" {
		err = m.State.SetFact(ctx, m.witnesses.fact(), m.witnesses.seen)
	}
	return true, err
}

// inspect reads the entries' rows back, with their versions if the transfer keeps witnesses.
func (m *memory) inspect(ctx context.Context, entries []mirror.Entry) (findings []finding, versions []data.Value, err error) {
	names := m.load.Schema.Names()
	if m.witnesses.kept() {
		names, versions = append(names, endpoint.Version), make([]data.Value, len(entries))
	}
	held, at, err := m.lookForEntries(ctx, entries, names)
	if err != nil {
		return nil, nil, err
	}
	findings = make([]finding, len(entries))
	h, merger := write.NewHasher(m.Plan), write.NewMerger(m.Plan)
	for i, e := range entries {
		if at[i] == write.None {
			findings[i] = missing
			continue
		}
		findings[i] = edited
		if at[i] == write.Several {
			continue
		}
		if versions != nil {
			versions[i] = held.Cols[len(m.load.Schema)].At(at[i])
		}
		row := held.Row(at[i], nil)[:len(m.load.Schema)]
		switch hash := h.Sum(row); {
		case hash == e.Hash:
			findings[i] = intact
		case hash == e.Was:
			findings[i] = reverted
		case len(e.Fields) > 0 && merger.Agrees(e.Fields, row): // the mapping may have changed since
			findings[i] = intact
		}
	}
	return findings, versions, nil
}

func (m *memory) lookForEntries(ctx context.Context, entries []mirror.Entry, want []string) (*data.Batch, []int, error) {
	if m.Plan.ID != "" {
		ids := make([]uuid.UUID, len(entries))
		for i, e := range entries {
			ids[i] = e.ID
		}
		return m.LookByID(ctx, ids, want)
	}
	keys, key := data.NewBatch(len(m.load.Key)), make([]data.Value, len(m.load.Key))
	for _, e := range entries {
		if _, err := data.DecodeRow(key, e.Values); err != nil {
			return nil, nil, err
		}
		keys.Append(data.Origin{}, key)
	}
	return m.Look(ctx, m.keyNames(), keys, want)
}

// forgetMissing looks for every row that an append has created, and forgets those that are gone.
func (m *memory) forgetMissing(ctx context.Context) error {
	var ids []uuid.UUID
	gone := map[uuid.UUID]bool{}
	look := func() error {
		_, at, err := m.LookByID(ctx, ids, nil)
		for i, id := range ids {
			if err == nil && at[i] == write.None {
				gone[id] = true
			}
		}
		ids = ids[:0]
		return err
	}
	err := m.log.Replay(ctx, func(_ int, e *mirror.Entry) error {
		if e.Standing != mirror.Known {
			return nil
		}
		ids = append(ids, e.ID)
		if len(ids) < write.MatchRows {
			return nil
		}
		return look()
	})
	if err == nil {
		err = look()
	}
	if err != nil {
		return err
	}
	return m.log.Rewrite(ctx, func(_ int, e *mirror.Entry) bool { return !gone[e.ID] })
}
