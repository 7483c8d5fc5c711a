package engine

import (
	"context"
	"iter"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/write"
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

func (p *plannedRows) selection() *write.Selection {
	packed := func(want func(int) bool) iter.Seq2[*write.PackedRows, error] { return p.rows.packed(want, p.recall) }
	return &write.Selection{Decided: p.decided, Refused: p.refused, Waiting: p.rows.waiting, Rows: p.recalled, Packed: packed}
}

// recalled yields the rows that want picks, with what is known of their keys.
func (p *plannedRows) recalled(want func(int) bool) iter.Seq2[*write.Row, error] {
	return func(yield func(*write.Row, error) bool) {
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
func (p *plannedRows) recall(row *write.Row) (err error) {
	if p.appending() {
		row.Key, row.Hash = row.Key.Nth(p.decided.Nth(row.Number)), p.intake.loadOf(row.Origin.File).Tag()
		return nil
	}
	row.Loaded = p.decided.Loaded(row.Number)
	if p.decided.Compares(row.Number) || p.decided.LacksFields(row.Number) {
		row.Base, err = p.decided.Base(row.Number)
	}
	if err == nil && row.Base != nil && row.Base.Key != row.Key {
		return &fault.Error{Msg: "another process changed the transfer's state during the run", Fix: "run again"}
	}
	return err
}

// refuseOwnAncestors begins refused with the winning rows whose parents lead back to them.
func (p *plannedRows) refuseOwnAncestors() (err error) {
	wins := func(n int) bool { return p.decided.Fate(n) == mirror.Send || p.decided.Fate(n) == mirror.Unchanged }
	p.refused, err = p.rows.ancestry.Rings(wins, p.load.Schema)
	return err
}

// tidyLog compacts the log, and brings up to date the entries of rows that need no write.
func (p *plannedRows) tidyLog(ctx context.Context, whole bool) error {
	if p.log == nil || p.appending() {
		return nil
	}
	shared, err := p.splitsSource(ctx)
	if err != nil {
		return err
	}
	// The log is rewritten before anything is added to it, while the change planner still numbers it.
	const slack = 4096
	switch ceded := shared && p.decided.Filtered > 0; {
	case !whole && ceded:
		err = p.cedeFiltered(ctx)
	case whole && (ceded || p.decided.Outdated > p.decided.Held/2+slack):
		err = p.log.Rewrite(ctx, func(n int, e *mirror.Entry) bool {
			if shared && p.decided.IsFiltered(n) {
				demote(e, mirror.Stale) // a sibling has the row for now
			}
			return p.decided.Needs(n, e)
		})
	}
	if err != nil {
		return err
	}
	return p.learnFields(ctx)
}

// cedeFiltered withdraws what is known of the rows that a sibling has for now, after a scan of only some.
func (p *plannedRows) cedeFiltered(ctx context.Context) error {
	var page mirror.Page
	err := p.decided.Replay(ctx, func(n int, e *mirror.Entry) error {
		if p.decided.IsFiltered(n) {
			demote(e, mirror.Stale)
			page.Add(e)
		}
		return nil
	})
	if err == nil {
		_, err = p.log.Record(ctx, page)
	}
	return err
}

// learnFields records the fields of the unchanged rows whose entries have only the hash of the whole.
func (p *plannedRows) learnFields(ctx context.Context) error {
	if p.decided.Fieldless == 0 {
		return nil
	}
	m := write.NewMerger(p.Plan)
	var page mirror.Page
	for row, err := range p.recalled(p.decided.LacksFields) {
		if err == nil && page.Full() {
			_, err = p.log.Record(ctx, page)
			page = mirror.Page{}
		}
		if err != nil {
			return err
		}
		row.Base.Fields = m.AllFields(row.Values)
		page.Add(row.Base)
	}
	_, err := p.log.Record(ctx, page)
	return err
}

// accountUnsent gives their outcomes to the rows that are not to be written.
func (p *plannedRows) accountUnsent(ctx context.Context, mark *watermark, owed *write.OwedRows) error {
	var fates [4]int64
	for n := range p.rows.count {
		// A reference that found no row last time may find one once the others are loaded.
		if fate := p.decided.Fate(n); fate == mirror.Unchanged && p.rows.waiting.Has(n) {
			owed.Add(&write.RowState{Number: n})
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
	if len(p.refused) == 0 {
		return nil
	}
	for row, err := range p.rows.rows(func(n int) bool {
		fate := p.decided.Fate(n)
		return (fate == mirror.Overruled || fate == mirror.Send) && p.refused[n] != nil
	}) {
		if err != nil {
			return err
		}
		why := p.refused[row.Number]
		mark.retry(row.Mark())
		reject := progress.NewReject(row.Origin, data.KeyText(row.Values, p.load.Key), fault.As(why).Column, data.Value{}, why)
		if err := p.rejects.Add(ctx, reject); err != nil {
			return err
		}
	}
	return nil
}

// listOverruled lists the rows that lost to one with other values.
func (p *plannedRows) listOverruled(ctx context.Context) error {
	if p.decided.Overruled == 0 {
		return nil
	}
	cause := "a later row has the same key"
	if p.load.Newest >= 0 {
		cause = "a row with the same key is newer"
	}
	for row, err := range p.rows.rows(func(n int) bool { return p.decided.Fate(n) == mirror.Overruled && p.refused[n] == nil }) {
		if err == nil {
			err = p.rejects.Lost(ctx, row.Origin, data.KeyText(row.Values, p.load.Key), cause)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
