package engine

import (
	"context"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/mirror"
)

// Version 2 of the state skipped a file's rows by a mark, where the mirror now does.

// markOf returns a row's watermark, or null.
func (r *run) markOf(b *data.Batch, row int) data.Value {
	if r.Plan.FileMark >= 0 {
		return b.Cols[r.Plan.FileMark].At(row)
	}
	return r.watermark.of(b, row)
}

// adoptFileMark gives the mirror the rows that such a mark has passed, unless the destination lacks them.
func (r *run) adoptFileMark(ctx context.Context, rows *rowFile) error {
	if r.Plan.FileMark < 0 || r.log == nil || r.Limit > 0 {
		return nil
	}
	old := watermark{mapping: xxh3.HashString(r.Plan.Mapping())}
	if err := r.State.Fact(ctx, r.watermarkFact(), &old.stored); err != nil || old.stored.Mark == nil {
		return err
	}
	if old.holds(r.watermark.generation) && r.known.Len() == 0 && !r.empty && !r.Full {
		marks, err := decodeEach(append([][]byte{old.stored.Mark}, old.stored.Retry...)...)
		if err != nil {
			return err
		}
		if err := r.adoptRows(ctx, rows, convert.Behind(marks[0], marks[1:])); err != nil {
			return err
		}
	}
	return r.State.SetFact(ctx, r.watermarkFact(), storedMark{})
}

func (r *run) adoptRows(ctx context.Context, rows *rowFile, sent func(mark data.Value) bool) error {
	m, every := newMerger(r.Plan), func(int) bool { return true }
	for p, err := range inBatches(rows.rows(every), mergedRows, func(row *storedRow) bool { return sent != nil && sent(row.mark) }) {
		var at []int
		if err == nil && r.Plan.Job.To.File == "" {
			_, at, err = r.look(ctx, r.keyNames(), p.rows.Project(r.load.Key), nil)
		}
		if err != nil {
			return err
		}
		var page mirror.Page
		for i, t := range p.states {
			if at == nil || at[i] != none {
				page.AddRow(&mirror.Entry{Key: t.key, Hash: t.hash, Was: t.hash, Fields: m.allFields(p.rows.Row(i, nil))}, p.rows, i, r.load.Key)
			}
		}
		if _, err := r.log.Record(ctx, page); err != nil {
			return err
		}
	}
	return r.snapshot(ctx)
}
