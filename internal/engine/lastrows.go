package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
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

func (r *run) lastRowsFact() string { return "last rows " + r.load.Shard.String() }

func (r *run) keepsLastRows() bool {
	return r.log == nil && r.keyed() && r.Plan.Job.To.File == "" && (r.Plan.Watermark >= 0 || r.Once != nil)
}

func (r *run) rememberLastRows(ctx context.Context, rows *rowFile, census *mirror.Result) error {
	if c := r.Progress.Counts(); !r.keepsLastRows() || c.Created+c.Updated == 0 {
		return nil
	}
	first := rows.count
	for n := 0; first > 0 && n < keptRows; first-- {
		if census.Fate(first-1) == mirror.Send {
			n++
		}
	}
	keys := data.NewBatch(len(r.load.Schema))
	for row, err := range rows.rowsFrom(first, func(n int) bool { return census.Fate(n) == mirror.Send }) {
		if err != nil {
			return err
		}
		keys.Append(row.origin, row.values)
	}
	last := lastRows{Key: keySignature(r.keyColumns()), Columns: r.load.Schema.Names()}
	held, at, err := r.look(ctx, r.keyNames(), keys.Project(r.load.Key), last.Columns)
	if err != nil {
		return err
	}
	h := newHasher(r.Plan)
	for i := range slices.Backward(at) {
		if at[i] >= 0 {
			last.Rows = append(last.Rows, mirror.Entry{Hash: h.sum(held.Row(at[i], nil), nil), Values: []byte(encodeKey(keys.Row(i, nil), r.load.Key))})
		}
	}
	return r.State.SetFact(ctx, r.lastRowsFact(), last)
}

// checkLastRows has everything read again if the latest writes have been undone.
func (r *run) checkLastRows(ctx context.Context) error {
	if !r.keepsLastRows() {
		return nil
	}
	var last lastRows
	err := r.State.Fact(ctx, r.lastRowsFact(), &last)
	if err != nil || last.Rows == nil || last.Key != keySignature(r.keyColumns()) {
		return err
	}
	findings, _, err := r.inspect(ctx, last.Rows)
	if err != nil {
		return err
	}
	// A ledger shows the restore of a database. What is left to find is that of the table alone.
	hasLedger := r.generations.inDestination() || r.intake != nil && !r.intake.inState
	comparable := !hasLedger && slices.Equal(last.Columns, r.load.Schema.Names())
	undone := 0
	for undone < len(findings) && (findings[undone] == missing || comparable && findings[undone] != intact) {
		undone++
	}
	if undone == 0 || undone == 1 && hasLedger || r.empty {
		return nil
	}
	r.Progress.Warn(noteRestored)
	if err := cmp.Or(r.intake.reopenFiles(ctx), r.resetWatermark(ctx)); err != nil {
		return err
	}
	return r.State.SetFact(ctx, r.lastRowsFact(), lastRows{})
}
