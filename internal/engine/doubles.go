package engine

import (
	"context"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/inorder"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/progress"
)

// createdRows is the set of rows that the run has created, by their numbers.
type createdRows []atomic.Uint64

func (w *createdRows) begin(rows int) { *w = make(createdRows, (rows+63)/64) }

func (w createdRows) add(n int) { w[n/64].Or(1 << (n % 64)) }

func (w createdRows) has(n int) bool { return w[n/64].Load()>>(n%64)&1 == 1 }

var errDoubled = &fault.Error{
	Class: fault.BadRow, Msg: "the row was created twice, as somebody else created its key during this run",
	Fix: "merge the two; runs that may overlap must share a state",
}

// findDoubles looks again for the keys that the run has created, where nothing
// in the destination stops another machine from creating them too.
func (p *plannedRows) findDoubles(ctx context.Context, written *written, mark *watermark) error {
	key := p.keyNames()
	enforced := slices.ContainsFunc(p.Plan.Destination.Describe().Unique, func(columns []string) bool {
		return !slices.ContainsFunc(columns, func(name string) bool { return !slices.Contains(key, name) })
	})
	if p.Plan.ID == "" || !p.keyed() || p.Plan.IDIsKey || enforced || p.Progress.Created.Load() == 0 {
		return nil
	}
	if alone, err := p.createdAlone(ctx, &written.ids); alone || err != nil {
		return err
	}
	batches := func(context.Context) iter.Seq2[*writeBatch, error] {
		return inBatches(p.rows.rows(written.created.has), matchRows, func(*storedRow) bool { return true })
	}
	search := func(ctx context.Context, b *writeBatch) (f found, err error) {
		f.writeBatch = b
		f.held, f.at, err = p.look(ctx, key, b.rows.Project(p.load.Key), nil)
		return f, err
	}
	m := newMerger(p.Plan)
	return inorder.Work(ctx, matchAhead, batches, search, func(f found) error {
		var page mirror.Page
		for i, t := range f.states {
			if f.at[i] != several {
				continue
			}
			p.Progress.Doubled.Add(1)
			mark.retry(t.mark)
			// Each run now matches the key, and rejects it until it is one row again.
			row := f.rows.Row(i, nil)
			page.AddRow(&mirror.Entry{Key: t.key, Standing: mirror.Unfinished, Hash: t.hash, Fields: m.allFields(row)}, f.rows, i, p.load.Key)
			if err := p.rejects.List(ctx, progress.NewReject(f.rows.Origins[i], data.KeyText(row, p.load.Key), "", data.Value{}, errDoubled)); err != nil {
				return err
			}
		}
		_, err := p.log.Record(ctx, page)
		return err
	})
}

// createdAlone reports whether a large load's rows are all that the table holds. One query then spares thousands.
func (p *plannedRows) createdAlone(ctx context.Context, made *ids) (bool, error) {
	checker := p.Plan.Destination.Features().RangeChecker
	if checker == nil || p.Progress.Created.Load() <= matchRows*matchAhead {
		return false, nil
	}
	below, above := made.bounds()
	others, err := checker.HasRowsOutside(ctx, below, above)
	return !others, err
}
