package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/changes"
)

// maxRetries is how many watermarks of rejected rows are kept. With more, the mark stays where it is.
const maxRetries = 500

// storedMark is how far a shard has read its source.
type storedMark struct {
	// Mapping and Generation are what the mark was reached under. Under others it is void.
	Mapping    uint64
	Generation int
	// Mark is the source's own, or else the greatest value read.
	Mark []byte
	// Of the Position, a watermark that is a column has only Lookups, and Retry with its values in the rejected rows.
	changes.Position
	// Attempt is the one that stored it.
	Attempt int64 `json:",omitempty"`
}

// A watermark narrows a run to the rows that are new.
type watermark struct {
	*task
	active           bool
	column           int // in a batch
	mapping, lookups uint64
	generation       int
	stored           storedMark
	// changes is nil unless the source's feed has narrowed the scan.
	changes *endpoint.Changes
	// reader is set in its place if the source's log is followed. undeleted are the keys of the deletes that it has led to.
	reader    *changes.Reader
	undeleted []data.Key

	// For a source that cannot narrow its own scan, the engine compares ranks.
	filtering bool
	since     data.Value
	behind    func(data.Value) bool

	mu      sync.Mutex
	retries map[string]bool
	stuck   bool // a rejected row could not be read again if the mark moved
}

func watermarkFact(shard data.Shard) string { return "watermark " + shard.String() }

func (w *watermark) fact() string { return watermarkFact(w.load.Shard) }

func (w *watermark) open(ctx context.Context) error {
	if w.Plan.Watermark < 0 {
		return nil
	}
	w.active, w.column, w.mapping, w.retries = true, w.Plan.Watermark, xxh3.HashString(w.Plan.Mapping()), map[string]bool{}
	return w.State.Fact(ctx, w.fact(), &w.stored)
}

// holds reports whether the stored mark applies.
func (w *watermark) holds(generation int) bool {
	return w.stored.Mark != nil && w.stored.Mapping == w.mapping && w.stored.Generation == generation
}

func (w *watermark) store(ctx context.Context, m storedMark) error {
	w.stored = m
	return w.State.SetFact(ctx, w.fact(), m)
}

func (w *watermark) reset(ctx context.Context) error {
	if !w.active {
		return nil
	}
	return w.store(ctx, storedMark{})
}

// narrow limits a scan to the rows at or past the mark, and those to retry.
func (w *watermark) narrow(ctx context.Context, scan *endpoint.Scan) (err error) {
	if !w.active {
		return nil
	}
	if !w.holds(w.generation) {
		w.stored = storedMark{}
	}
	if w.Plan.Log != nil {
		return w.follow(ctx, scan)
	}
	if err := w.watchLookups(ctx); err != nil {
		return err
	}
	also, err := decodeEach(w.stored.Retry...)
	if err != nil {
		return err
	}
	if feed := w.Plan.Source.Features().Feed; feed != nil {
		narrowed := *scan
		narrowed.SinceColumn, narrowed.Also = w.Plan.Columns[w.column], also
		w.changes, err = feed.Narrow(ctx, &narrowed, endpoint.Cursor{Token: w.stored.Mark})
		if w.changes != nil && w.changes.Note != "" {
			w.Progress.Warn(w.changes.Note)
		}
		if err != nil || w.changes != nil {
			*scan = narrowed
			scan.Since = beforeRepeatedHour(scan.Since, w.Plan.Options.Zone)
			return err
		}
	}

	w.filtering = true
	if w.stored.Mark != nil {
		since, err := decodeEach(w.stored.Mark)
		if err != nil {
			return err
		}
		w.since, w.behind = since[0], convert.Behind(beforeRepeatedHour(since[0], w.Plan.Options.Zone), also)
	}
	return nil
}

// watchLookups voids the mark if a looked-up table has changed, since any row may depend on it.
func (w *watermark) watchLookups(ctx context.Context) (err error) {
	groups := w.Plan.Watched()
	if groups == nil {
		return nil
	}
	if w.lookups, err = w.Fetcher.Fingerprint(ctx, groups); err != nil {
		return err
	}
	if w.stored.Lookups == 0 || w.stored.Lookups == w.lookups {
		return nil
	}
	w.Progress.Warn(changes.NoteLookups)
	return w.reset(ctx)
}

func decodeEach(encoded ...[]byte) ([]data.Value, error) {
	values := make([]data.Value, len(encoded))
	for i, b := range encoded {
		if _, err := data.DecodeRow(values[i:i+1], b); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// newer drops the rows that the mark has passed.
func (w *watermark) newer(b *data.Batch) *data.Batch {
	if w.behind == nil {
		return b
	}
	out := b.Take(slices.DeleteFunc(data.Span(0, b.Len()), func(i int) bool { return w.behind(w.of(b, i)) }))
	out.Rejects = b.Rejects
	return out
}

// of returns a row's watermark, or null if the transfer has none.
func (w *watermark) of(b *data.Batch, row int) data.Value {
	switch {
	case !w.active:
		return data.Value{}
	case w.reader != nil:
		return w.reader.ID(b, row)
	}
	return b.Cols[w.column].At(row)
}

func (w *watermark) greatestIn(b *data.Batch) (greatest data.Value) {
	var top data.Rank
	for i := 0; w.filtering && i < b.Len(); i++ {
		if rank, ok := convert.Rank(w.of(b, i)); ok && (greatest.Absent() || rank.Compare(top) > 0) {
			greatest, top = w.of(b, i), rank
		}
	}
	return greatest.Clone()
}

func greater(a, b data.Value) data.Value {
	x, hasA := convert.Rank(a)
	if y, hasB := convert.Rank(b); hasB && (!hasA || y.Compare(x) > 0) {
		return b
	}
	return a
}

// retry notes the watermark of a rejected row.
func (w *watermark) retry(mark data.Value) {
	if w.reader != nil {
		w.reader.Reject(mark)
		return
	}
	if !w.active || mark.Kind() == data.Null { // such a row is read every time
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if mark.Kind() == data.Unset || mark.Kind() == data.Bad || len(w.retries) == maxRetries {
		w.stuck = true
		return
	}
	w.retries[string(data.AppendValue(nil, mark))] = true
}

const noteStays = "the watermark stays where it was, so that the next run meets the same rows"

// advance is called once every row that was read has settled.
func (w *watermark) advance(ctx context.Context, s *scanned) error {
	m := storedMark{Mapping: w.mapping, Generation: w.generation, Attempt: w.State.Attempt()}
	switch {
	case w.reader != nil && !w.stuck:
		return w.settleLog(ctx, m)
	case w.stuck:
		w.Progress.Note(noteStays)
		return nil
	}
	m.Lookups = w.lookups
	if w.changes != nil {
		m.Mark = w.changes.Next
	}
	if greatest := greater(w.since, s.greatest); w.filtering && !greatest.Absent() {
		m.Mark = data.AppendValue(nil, greatest)
	}
	for mark := range w.retries {
		m.Retry = append(m.Retry, []byte(mark))
	}
	return w.store(ctx, m)
}
