package engine

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/words"
)

// A deletion is the decision on the rows that the transfer loaded and the scan did not find.
// That alone deletes none. A row may belong to another transfer by now, or be suspect.
type deletion struct {
	*task
	watermark *watermark
	// candidates are the rows that are yet to be deleted or held back.
	candidates []*candidate
	// rows are those to delete, and forgotten is what the mirror learns of those that need no delete.
	rows      []*candidate
	forgotten mirror.Page
	// leaving has the keys of both.
	leaving map[data.Key]bool
	// dependents are the rows of other transfers that go with them.
	dependents []dependents
	// absent counts the loaded rows that turned out not to be there.
	absent int
}

// A candidate is a loaded row that the scan did not find.
type candidate struct {
	key data.Key
	id  uuid.UUID
	// values are its key's columns, encoded.
	values []byte
	fields mirror.Fields
	// suspect is why it may not really be gone from the source, or why it must stay all the same.
	suspect string
	// cut is set if one of the reasons is that a file may have been cut.
	cut bool
}

func (c *candidate) row(columns int) []data.Value {
	row := make([]data.Value, columns)
	_, _ = data.DecodeRow(row, c.values) // findCandidates has read it once
	return row
}

// A HeldError ends a transfer that did all its work but for some deletes.
type HeldError struct{ Err *fault.Error }

func (e HeldError) Error() string { return e.Err.Error() }
func (e HeldError) Unwrap() error { return e.Err }

func newDeletion(t *task, w *watermark) *deletion {
	return &deletion{task: t, watermark: w, leaving: map[data.Key]bool{}}
}

// decide chooses the rows to delete. It adds to refused a row of the source that may have been cut short.
func (d *deletion) decide(ctx context.Context, s *scanned, decided *mirror.Result, refused map[int]error) error {
	if !d.Plan.Job.Deletes {
		return nil
	}
	err := d.findCandidates(ctx, s, decided)
	if d.KeepRows || d.Limit > 0 {
		if len(d.candidates) > 0 && !d.KeepRows {
			d.Progress.Note("nothing was deleted, because of --limit")
		}
		d.watermark.stuck = d.watermark.stuck || len(d.candidates) > 0 // or the source would not report them again
		return err
	}
	if err != nil {
		return err
	}
	suspicion, err := d.newSuspicion(ctx, s)
	if err != nil {
		return err
	}
	if err := d.dropStrangers(ctx, decided, suspicion); err != nil {
		return err
	}
	for i := 0; d.Plan.Log != nil && i < len(d.candidates); i++ {
		d.watermark.undeleted = append(d.watermark.undeleted, d.candidates[i].key)
	}
	limit := d.overLimit(s, decided)
	if limit != nil {
		d.suspect(limit.Msg, func(*candidate) bool { return true })
	}
	if err := suspicion.mark(ctx, decided, refused); err != nil {
		return err
	}
	if limit == nil || d.AllowDeletes {
		if err := d.findDependents(ctx); err != nil {
			return err
		}
	}
	held := d.divide(suspicion.releases(s))
	if err := suspicion.store(ctx, held, limit != nil && held != nil); err != nil || held == nil {
		return err
	}
	d.watermark.stuck = s.extent == nil // only a scan of every row can weigh them again
	s.heldDeletes = d.errHeld(held, limit)
	return d.list(ctx, held)
}

func (d *deletion) findCandidates(ctx context.Context, s *scanned, decided *mirror.Result) error {
	if decided.Missing == 0 || s.extent != nil && len(s.extent.Gone) == 0 {
		return nil
	}
	key := make([]data.Value, len(d.load.Key))
	return decided.Replay(ctx, func(n int, e *mirror.Entry) error {
		if !decided.IsMissing(n) || s.extent != nil && !s.extent.Gone[e.Key] {
			return nil
		}
		d.candidates = append(d.candidates, &candidate{key: e.Key, id: e.ID, values: slices.Clone(e.Values), fields: slices.Clone(e.Fields)})
		_, err := data.DecodeRow(key, e.Values)
		return err
	})
}

// dropStrangers leaves only the candidates that are still there, and that no other transfer holds.
func (d *deletion) dropStrangers(ctx context.Context, decided *mirror.Result, s *suspicion) error {
	// A lost create that lands after the delete would bring the row back.
	var until time.Time
	for _, c := range d.candidates {
		until = write.Later(until, decided.Doubt(c.key).Until)
	}
	if err := d.Progress.Outwait(ctx, until); err != nil {
		return err
	}
	// A row that is addressed by id must still have the key that it was loaded with.
	keyer := data.NewKeyer(d.keyColumns(), data.Span(0, len(d.load.Key)))
	absent, rekeyed := map[*candidate]bool{}, map[*candidate]bool{}
	err := d.lookEach(ctx, d.keyNames(), func(c *candidate, held []data.Value) {
		if held == nil {
			absent[c], s.absent = true, append(s.absent, c)
		} else if d.Plan.ID != "" && keyer.Key(held) != c.key {
			rekeyed[c] = true
		}
	})
	if err != nil {
		return err
	}
	d.absent = d.giveUp(0, func(c *candidate) bool { return absent[c] })
	d.giveUp(mirror.GivenUp, func(c *candidate) bool { return rekeyed[c] })
	if len(d.candidates) == 0 {
		return nil
	}
	neighbours, err := d.neighbours(ctx)
	for _, n := range neighbours {
		if err == nil && len(d.candidates) > 0 && n.Table == d.place().Table {
			err = d.handOver(ctx, n)
		}
	}
	return err
}

// batches yields the candidates a few at a time, with what the destination finds them by.
func (d *deletion) batches(all []*candidate) iter.Seq2[[]*candidate, *data.Batch] {
	return func(yield func([]*candidate, *data.Batch) bool) {
		for some := range slices.Chunk(all, write.MergedRows) {
			keys := data.NewBatch(len(d.by()))
			for _, c := range some {
				if d.Plan.ID != "" {
					keys.Append(data.Origin{}, []data.Value{data.UUIDValue(c.id)})
				} else {
					keys.Append(data.Origin{}, c.row(len(keys.Cols)))
				}
			}
			if !yield(some, keys) {
				return
			}
		}
	}
}

// by returns the columns that the destination finds a candidate by.
func (d *deletion) by() []string {
	if d.Plan.ID != "" {
		return []string{d.Plan.ID}
	}
	return d.keyNames()
}

// lookEach calls visit with those columns of each candidate's row, or with nil if it has none.
func (d *deletion) lookEach(ctx context.Context, want []string, visit func(c *candidate, held []data.Value)) error {
	for some, keys := range d.batches(d.candidates) {
		found, err := d.Destination.Find(ctx, d.by(), keys, want)
		if err != nil {
			return err
		}
		held := make([][]data.Value, len(some))
		for row, k := range found.Keys {
			held[k] = found.Rows.Row(row, nil)
		}
		for i, c := range some {
			visit(c, held[i])
		}
	}
	return nil
}

// giveUp has the mirror forget the candidates that pick chooses, under that hash, and counts them.
func (d *deletion) giveUp(hash uint64, pick func(*candidate) bool) int {
	before := len(d.candidates)
	d.candidates = slices.DeleteFunc(d.candidates, func(c *candidate) bool {
		picked := pick(c)
		if picked {
			d.leaving[c.key] = true
			d.forgotten.Add(&mirror.Entry{Key: c.key, Standing: mirror.Gone, Hash: hash, ID: c.id, Values: c.values})
		}
		return picked
	})
	return before - len(d.candidates)
}

// suspect gives a reason to the candidates that pick chooses, unless they have one.
func (d *deletion) suspect(reason string, pick func(*candidate) bool) {
	for _, c := range d.candidates {
		if c.suspect == "" && pick(c) {
			c.suspect = reason
		}
	}
}

// overLimit returns why there are too many candidates to delete any, or nil.
func (d *deletion) overLimit(s *scanned, decided *mirror.Result) *fault.Error {
	held := decided.Held
	if s.extent != nil {
		held = max(held, s.extent.Loaded)
	}
	j, shards, missing, loaded := d.Plan.Job, d.load.Shard.Of(), len(d.candidates), held-d.absent
	most := (held + 9) / 10
	if j.MaxDeletes != nil {
		most = (*j.MaxDeletes + shards - 1) / shards
	}
	switch {
	case missing > 0 && s.rows == 0 && s.extent == nil:
		return &fault.Error{Msg: "the source is empty", Fix: "check that the export is complete; if it is, " + allowDeletes}
	case missing > most:
		return &fault.Error{
			Msg: fmt.Sprintf("%d of the %d rows loaded into %s are no longer in the source, and max_deletes allows %d", missing, loaded, d.place(), most),
			Fix: fmt.Sprintf("check that the export is complete; if it is, %s, or set max_deletes: %d", allowDeletes, missing*shards),
		}
	}
	return nil
}

const allowDeletes = "run with --allow-deletes"

// divide sets apart the rows to delete, and returns those to hold back.
func (d *deletion) divide(released func(*candidate) bool) (held []*candidate) {
	for _, c := range d.candidates {
		if c.suspect == "" || released(c) {
			d.rows, d.leaving[c.key] = append(d.rows, c), true
		} else {
			held = append(held, c)
		}
	}
	return held
}

func (d *deletion) keyText(c *candidate) string {
	columns := len(d.load.Key)
	return data.KeyText(c.row(columns), data.Span(0, columns))
}

func (d *deletion) errHeld(held []*candidate, limit *fault.Error) error {
	at := d.Plan.Job.At("deletes")
	if limit != nil && d.rows == nil {
		return HeldError{&fault.Error{Pos: at, Msg: fmt.Sprintf("%s; nothing was deleted from %s", limit.Msg, d.place()), Fix: limit.Fix}}
	}
	const shown = 5
	var reasons []string
	keys := map[string][]string{}
	for _, c := range held {
		switch n := len(keys[c.suspect]); {
		case n == 0:
			reasons = append(reasons, c.suspect)
		case n == shown:
			keys[c.suspect] = append(keys[c.suspect], "…")
		}
		if len(keys[c.suspect]) < shown {
			keys[c.suspect] = append(keys[c.suspect], d.keyText(c))
		}
	}
	for i, reason := range reasons {
		reasons[i] = fmt.Sprintf("%s (%s)", reason, strings.Join(keys[reason], "; "))
	}
	return HeldError{&fault.Error{
		Pos: at, Msg: fmt.Sprintf("%s from %s held back", words.Plural(len(held), "delete"), d.place()),
		Detail: strings.Join(reasons[:min(len(reasons), shown)], ", and "),
		Fix:    "sluice rejects lists them; if the rows should go, " + allowDeletes,
	}}
}

// CauseDeleteHeld starts the cause of each held delete in the list of rejects.
const CauseDeleteHeld = "delete held back: "

// maxListed bounds the held deletes that are listed. All are counted.
const maxListed = 100_000

func (d *deletion) list(ctx context.Context, held []*candidate) error {
	d.Progress.DeletesHeld.Add(int64(len(held)))
	for _, c := range held[:min(len(held), maxListed)] {
		if err := d.rejects.List(ctx, data.Reject{Key: d.keyText(c), Cause: CauseDeleteHeld + c.suspect}); err != nil {
			return err
		}
	}
	return nil
}

// prepare records the rows that need no delete, and warns the transfers whose rows will go too.
func (d *deletion) prepare(ctx context.Context) error {
	if _, err := d.log.Record(ctx, d.forgotten); err != nil || len(d.rows) == 0 {
		return err
	}
	return d.warnDependents(ctx)
}

func (d *deletion) queueIn(w *write.Writer) error {
	for _, c := range d.rows {
		if err := w.Delete(c.row(len(d.load.Key)), c.key, c.id); err != nil {
			return err
		}
	}
	return nil
}
