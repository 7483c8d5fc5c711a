package engine

import (
	"context"
	"iter"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/mirror"
)

// deliver carries out what the census decided.
func (r *run) deliver(ctx context.Context, s *scanned, rows *rowFile, census *mirror.Result) error {
	refused := ownAncestors(rows.parentEdges, census, r.load.Schema)
	if err := r.refuseTwins(rows, census, refused); err != nil {
		return err
	}
	gone, err := r.findDeletes(ctx, s, census, refused)
	if err != nil {
		return err
	}
	if err := r.tidyLog(ctx, rows, census); err != nil {
		return err
	}
	if census.Sending > 0 || len(gone.rows) > 0 {
		if err := r.beginWriting(ctx); err != nil {
			return err
		}
	}
	if census.Sending > 0 {
		if err := r.openNests(ctx, rows.file); err != nil {
			return err
		}
	}
	if err := r.open(ctx); err != nil {
		return err
	}
	r.Progress.update(func() { r.Progress.phase, r.Progress.toWrite = Writing, int64(census.Sending) })

	// Deletes go first. Afterwards, one could take a new row whose key the
	// destination holds equal to an old one's.
	if err := r.delete(ctx, gone); err != nil {
		return err
	}
	if err := r.accountUnsent(ctx, rows, census, refused); err != nil {
		return err
	}

	// A merge cannot say what it did with each row, nor write only some of its
	// fields. So one that will be owed a second write, or has a base, is matched first.
	w := r.newWriter(ctx, census.Sending)
	r.created.begin(rows.count)
	anyMatched := r.Plan.Matches
	sent := func(matched bool) iter.Seq2[*storedRow, error] {
		return r.winners(rows, census, func(n int) bool {
			matches := r.Plan.Matches || rows.waiting[n] || census.Compares(n)
			anyMatched = anyMatched || matches
			return refused[n] == nil && matched == matches
		})
	}
	if !r.Plan.Matches {
		queue := w.queue(queueKey{op: endpoint.Merge})
		for row, err := range sent(false) {
			if err == nil {
				err = queue.add(row.origin, row.values, nil, &row.rowState)
			}
			if err != nil {
				return w.finish(err)
			}
		}
	}
	if anyMatched {
		err = w.matchAndQueue(sent(true), rows, census)
	}
	return w.finish(err)
}

// tidyLog compacts the log, and brings up to date the entries of rows that need no write.
func (r *run) tidyLog(ctx context.Context, rows *rowFile, census *mirror.Result) error {
	if r.log == nil || r.appending() {
		return nil
	}
	shared, err := r.splitsSource(ctx)
	if err != nil {
		return err
	}
	// The log is rewritten before anything is added to it, while the census still numbers it.
	const slack = 4096
	if census.Outdated > census.Held/2+slack || shared && census.Filtered > 0 {
		err := r.log.Rewrite(ctx, func(n int, e *mirror.Entry) bool {
			if shared && census.IsFiltered(n) {
				demote(e, mirror.Stale) // a sibling has the row for now
			}
			return census.Needs(n, e)
		})
		if err != nil {
			return err
		}
	}
	return r.learnFields(ctx, rows, census)
}

// accountUnsent gives their outcomes to the rows that are not to be written.
func (r *run) accountUnsent(ctx context.Context, rows *rowFile, census *mirror.Result, refused map[int]error) error {
	var fates [4]int64
	for n := range rows.count {
		// A reference that found no row last time may find one once the others are loaded.
		if fate := census.Fate(n); fate == mirror.Unchanged && rows.waiting[n] {
			r.secondPassRows.add(&rowState{number: n})
		} else {
			fates[fate]++
		}
	}
	r.Progress.superseded.Add(fates[mirror.Repeated] + fates[mirror.Overruled] - int64(len(census.Twins)))
	if r.load.Mode == endpoint.InsertOnly {
		r.Progress.filtered.Add(fates[mirror.Unchanged])
	} else {
		r.Progress.unchanged.Add(fates[mirror.Unchanged])
	}
	if fates[mirror.Overruled] == 0 && len(refused) == 0 {
		return nil
	}

	cause := "a later row has the same key"
	if r.load.Newest >= 0 {
		cause = "a row with the same key is newer"
	}
	for row, err := range rows.rows(func(n int) bool {
		return census.Fate(n) == mirror.Overruled || census.Fate(n) == mirror.Send && refused[n] != nil
	}) {
		if err != nil {
			return err
		}
		key := keyText(row.values, r.load.Key)
		if why := refused[row.number]; why != nil {
			r.watermark.retry(row.mark)
			err = r.rejects.add(ctx, newReject(row.origin, key, fault.As(why).Column, data.Value{}, why))
		} else {
			err = r.rejects.lost(ctx, row.origin, key, cause)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// winners yields the rows to send, of those that want picks by their number.
func (r *run) winners(rows *rowFile, census *mirror.Result, want func(int) bool) iter.Seq2[*storedRow, error] {
	return r.recalled(rows, census, func(n int) bool { return census.Fate(n) == mirror.Send && want(n) })
}

// recalled yields the rows that want picks, with what is known of their keys.
func (r *run) recalled(rows *rowFile, census *mirror.Result, want func(int) bool) iter.Seq2[*storedRow, error] {
	return func(yield func(*storedRow, error) bool) {
		for row, err := range rows.rows(want) {
			if err == nil {
				err = r.recall(row, census)
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

// recall completes a row's row state with what is known of its key.
func (r *run) recall(row *storedRow, census *mirror.Result) (err error) {
	if r.appending() {
		row.key, row.hash = row.key.Nth(census.Nth(row.number)), r.intake.loadOf(row.origin.File).Tag()
		return nil
	}
	row.loaded = census.Loaded(row.number)
	if census.Compares(row.number) || census.LacksFields(row.number) {
		row.base, err = census.Base(row.number)
	}
	if err == nil && row.base != nil && row.base.Key != row.key {
		return &fault.Error{Msg: "another process changed the transfer's state during the run", Fix: "run again"}
	}
	return err
}
