package engine

import (
	"context"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/mirror"
)

// Version 2 of the state skipped a file's rows by a mark, where the mirror now does.

// markOf returns a row's watermark, or null.
func (sc *scanner) markOf(b *data.Batch, row int) data.Value {
	if sc.Plan.FileMark >= 0 {
		return b.Cols[sc.Plan.FileMark].At(row)
	}
	return sc.watermark.of(b, row)
}

// adoptFileMark gives the mirror the rows that such a mark has passed, unless the destination lacks them.
func (m *memory) adoptFileMark(ctx context.Context, rows *rowFile) error {
	if m.Plan.FileMark < 0 || m.log == nil || m.Limit > 0 {
		return nil
	}
	old := watermark{mapping: xxh3.HashString(m.Plan.Mapping())}
	if err := m.State.Fact(ctx, m.watermark.fact(), &old.stored); err != nil || old.stored.Mark == nil {
		return err
	}
	if old.holds(m.watermark.generation) && m.known.Len() == 0 && !m.empty && !m.Full {
		marks, err := decodeEach(append([][]byte{old.stored.Mark}, old.stored.Retry...)...)
		if err != nil {
			return err
		}
		if err := m.adoptRows(ctx, rows, convert.Behind(marks[0], marks[1:])); err != nil {
			return err
		}
	}
	return m.State.SetFact(ctx, m.watermark.fact(), storedMark{})
}

func (m *memory) adoptRows(ctx context.Context, rows *rowFile, sent func(mark data.Value) bool) error {
	merger, every := write.NewMerger(m.Plan), func(int) bool { return true }
	for p, err := range write.InBatches(rows.rows(every), write.MergedRows, func(row *write.Row) bool { return sent != nil && sent(row.Mark()) }) {
		var at []int
		if err == nil && m.Plan.Job.To.File == "" {
			_, at, err = m.Look(ctx, m.keyNames(), p.Rows.Project(m.load.Key), nil)
		}
		if err != nil {
			return err
		}
		var page mirror.Page
		for i, t := range p.States {
			if at == nil || at[i] != write.None {
				page.AddRow(&mirror.Entry{Key: t.Key, Hash: t.Hash, Was: t.Hash, Fields: merger.AllFields(p.Rows.Row(i, nil))}, p.Rows, i, m.load.Key)
			}
		}
		if _, err := m.log.Record(ctx, page); err != nil {
			return err
		}
	}
	return m.snapshot(ctx)
}
