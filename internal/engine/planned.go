package engine

import (
	"context"
	"iter"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/progress"
)

// plannedRows are the source's rows, with what the change planner has decided for each.
type plannedRows struct {
	*task
	rows    *rowFile
	decided *mirror.Result
	intake  *intake // nil unless the transfer appends, or takes files once
	// refused has, by their numbers, the rows that must not be written after all.
	refused map[int]error
}

// winners yields the rows to send, of those that want picks by their number.
func (p *plannedRows) winners(want func(int) bool) iter.Seq2[*storedRow, error] {
	return p.recalled(func(n int) bool { return p.decided.Fate(n) == mirror.Send && want(n) })
}

// recalled yields the rows that want picks, with what is known of their keys.
func (p *plannedRows) recalled(want func(int) bool) iter.Seq2[*storedRow, error] {
	return func(yield func(*storedRow, error) bool) {
		for row, err := range p.rows.rows(want) {
			if err == nil {
				err = p.recall(row)
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

// recall completes a row's state with what is known of its key.
func (p *plannedRows) recall(row *storedRow) (err error) {
	if p.appending() {
		row.key, row.hash = row.key.Nth(p.decided.Nth(row.number)), p.intake.loadOf(row.origin.File).Tag()
		return nil
	}
	row.loaded = p.decided.Loaded(row.number)
	if p.decided.Compares(row.number) || p.decided.LacksFields(row.number) {
		row.base, err = p.decided.Base(row.number)
	}
	if err == nil && row.base != nil && row.base.Key != row.key {
		return &fault.Error{Msg: "another process changed the transfer's state during the run", Fix: "run again"}
	}
	return err
}

// tidyLog compacts the log, and brings up to date the entries of rows that need no write.
func (p *plannedRows) tidyLog(ctx context.Context) error {
	if p.log == nil || p.appending() {
		return nil
	}
	shared, err := p.splitsSource(ctx)
	if err != nil {
		return err
	}
	// The log is rewritten before anything is added to it, while the change planner still numbers it.
	const slack = 4096
	if p.decided.Outdated > p.decided.Held/2+slack || shared && p.decided.Filtered > 0 {
		err := p.log.Rewrite(ctx, func(n int, e *mirror.Entry) bool {
			if shared && p.decided.IsFiltered(n) {
				demote(e, mirror.Stale) // a sibling has the row for now
			}
			return p.decided.Needs(n, e)
		})
		if err != nil {
			return err
		}
	}
	return p.learnFields(ctx)
}

// learnFields records the fields of the unchanged rows whose entries have only the hash of the whole.
func (p *plannedRows) learnFields(ctx context.Context) error {
	if p.decided.Fieldless == 0 {
		return nil
	}
	m := newMerger(p.Plan)
	var page mirror.Page
	for row, err := range p.recalled(p.decided.LacksFields) {
		if err == nil && page.Full() {
			_, err = p.log.Record(ctx, page)
			page = mirror.Page{}
		}
		if err != nil {
			return err
		}
		row.base.Fields = m.allFields(row.values)
		page.Add(row.base)
	}
	_, err := p.log.Record(ctx, page)
	return err
}

// accountUnsent gives their outcomes to the rows that are not to be written.
func (p *plannedRows) accountUnsent(ctx context.Context, mark *watermark, owed *secondPassRows) error {
	var fates [4]int64
	for n := range p.rows.count {
		// A reference that found no row last time may find one once the others are loaded.
		if fate := p.decided.Fate(n); fate == mirror.Unchanged && p.rows.waiting[n] {
			owed.add(&rowState{number: n})
		} else {
			fates[fate]++
		}
	}
	p.Progress.Superseded.Add(fates[mirror.Repeated] + fates[mirror.Overruled] - int64(len(p.decided.Twins)))
	if p.load.Mode == endpoint.InsertOnly {
		p.Progress.Filtered.Add(fates[mirror.Unchanged])
	} else {
		p.Progress.Unchanged.Add(fates[mirror.Unchanged])
	}
	if fates[mirror.Overruled] == 0 && len(p.refused) == 0 {
		return nil
	}

	cause := "a later row has the same key"
	if p.load.Newest >= 0 {
		cause = "a row with the same key is newer"
	}
	for row, err := range p.rows.rows(func(n int) bool {
		return p.decided.Fate(n) == mirror.Overruled || p.decided.Fate(n) == mirror.Send && p.refused[n] != nil
	}) {
		if err != nil {
			return err
		}
		key := data.KeyText(row.values, p.load.Key)
		if why := p.refused[row.number]; why != nil {
			mark.retry(row.mark)
			err = p.rejects.Add(ctx, progress.NewReject(row.origin, key, fault.As(why).Column, data.Value{}, why))
		} else {
			err = p.rejects.Lost(ctx, row.origin, key, cause)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
