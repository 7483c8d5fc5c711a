package engine

import (
	"context"
	"iter"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/inorder"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/progress"
)

var errDoubled = &fault.Error{
	Class: fault.BadRow, Msg: "the row was created twice, as somebody else created its key during this run",
	Fix: "merge the two; runs that may overlap must share a state",
}

// findDoubles looks again for the keys that the run has created, where nothing
// in the destination stops another machine from creating them too.
func (p *plannedRows) findDoubles(ctx context.Context, written *write.Written, mark *watermark) error {
	key := p.keyNames()
	enforced := slices.ContainsFunc(p.Plan.Destination.Describe().Unique, func(columns []string) bool {
		return !slices.ContainsFunc(columns, func(name string) bool { return !slices.Contains(key, name) })
	})
	if p.Plan.ID == "" && !p.assigned() || !p.keyed() || p.Plan.IDIsKey || enforced || p.Progress.Created.Load() == 0 {
		return nil
	}
	if alone, err := p.createdAlone(ctx, written.IDs); alone || err != nil {
		return err
	}
	batches := func(context.Context) iter.Seq2[*write.Batch, error] {
		return write.InBatches(p.rows.rows(written.Created.Has), write.MatchRows, func(*write.Row) bool { return true })
	}
	search := func(ctx context.Context, b *write.Batch) (f write.Found, err error) {
		f.Batch = b
		f.Held, f.At, err = p.Look(ctx, key, b.Rows.Project(p.load.Key), nil)
		return f, err
	}
	m := write.NewMerger(p.Plan)
	return inorder.Work(ctx, write.MatchAhead, batches, search, func(f write.Found) error {
		var page mirror.Page
		for i, t := range f.States {
			if f.At[i] != write.Several {
				continue
			}
			p.Progress.Doubled.Add(1)
			mark.retry(t.Mark())
			// Each run now matches the key, and rejects it until it is one row again.
			row := f.Rows.Row(i, nil)
			page.AddRow(&mirror.Entry{Key: t.Key, Standing: mirror.Unfinished, Hash: t.Hash, Fields: m.AllFields(row)}, f.Rows, i, p.load.Key)
			if err := p.rejects.List(ctx, progress.NewReject(f.Rows.Origins[i], data.KeyText(row, p.load.Key), "", data.Value{}, errDoubled)); err != nil {
				return err
			}
		}
		_, err := p.log.Record(ctx, page)
		return err
	})
}

// createdAlone reports whether a large load's rows are all that the table holds. One query then spares thousands.
func (p *plannedRows) createdAlone(ctx context.Context, made endpoint.IDSeries) (bool, error) {
	if made == nil || p.Progress.Created.Load() <= write.MatchRows*write.MatchAhead {
		return false, nil
	}
	return made.Alone(ctx)
}
