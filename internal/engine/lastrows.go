package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/mirror"
)

// lastRows stand in for the mirror's sample in a transfer that skips by a watermark or by files.
// They are the last that it wrote, as the table then held them, newest first.
type lastRows struct {
	Key     string
	Columns []string
	Rows    []mirror.Entry
}

const keptRows = 8

func (m *memory) lastRowsFact() string { return "last rows " + m.load.Shard.String() }

func (m *memory) keepsLastRows() bool {
	return m.log == nil && m.keyed() && m.Plan.Job.To.File == "" && (m.Plan.Watermark >= 0 || m.Once != nil)
}

func (m *memory) rememberLastRows(ctx context.Context, rows *rowFile, decided *mirror.Result) error {
	if c := m.Progress.Counts(); !m.keepsLastRows() || c.Created+c.Updated == 0 {
		return nil
	}
	first := rows.count
	for n := 0; first > 0 && n < keptRows; first-- {
		if decided.Fate(first-1) == mirror.Send {
			n++
		}
	}
	keys := data.NewBatch(len(m.load.Schema))
	for row, err := range rows.rowsFrom(first, func(n int) bool { return decided.Fate(n) == mirror.Send }) {
		if err != nil {
			return err
		}
		keys.Append(row.Origin, row.Values)
	}
	last := lastRows{Key: keySignature(m.keyColumns()), Columns: m.load.Schema.Names()}
	held, at, err := m.Look(ctx, m.keyNames(), keys.Project(m.load.Key), last.Columns)
	if err != nil {
		return err
	}
	h := write.NewHasher(m.Plan)
	for i := range slices.Backward(at) {
		if at[i] >= 0 {
			last.Rows = append(last.Rows, mirror.Entry{Hash: h.Sum(held.Row(at[i], nil)), Values: []byte(data.EncodeKey(keys.Row(i, nil), m.load.Key))})
		}
	}
	return m.State.SetFact(ctx, m.lastRowsFact(), last)
}

// checkLastRows has everything read again if the latest writes have been undone.
func (m *memory) checkLastRows(ctx context.Context) error {
	if !m.keepsLastRows() {
		return nil
	}
	var last lastRows
	err := m.State.Fact(ctx, m.lastRowsFact(), &last)
	if err != nil || last.Rows == nil || last.Key != keySignature(m.keyColumns()) {
		return err
	}
	findings, _, err := m.inspect(ctx, last.Rows)
	if err != nil {
		return err
	}
	// A ledger shows the restore of a database. What is left to find is that of the table alone.
	hasLedger := m.generations.inDestination() || m.intake != nil && !m.intake.inState
	comparable := !hasLedger && slices.Equal(last.Columns, m.load.Schema.Names())
	undone := 0
	for undone < len(findings) && (findings[undone] == missing || comparable && findings[undone] != intact) {
		undone++
	}
	if undone == 0 || undone == 1 && hasLedger || m.empty {
		return nil
	}
	m.Progress.Warn(noteRestored)
	if err := cmp.Or(m.intake.reopenFiles(ctx), m.watermark.reset(ctx)); err != nil {
		return err
	}
	return m.State.SetFact(ctx, m.lastRowsFact(), lastRows{})
}
