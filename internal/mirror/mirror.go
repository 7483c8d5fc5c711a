// Package mirror remembers what the destination holds, so that a run sends
// only the rows that changed and repeats a write without doubling a row.
//
// A key is marked in doubt on disk before its write is sent, and becomes known
// once the destination confirms. A key in doubt never counts as unchanged, so a
// crash can repeat a write but not lose one.
//
// The mirror is a log with one packed block for each write. It is never held
// in memory: a [ChangePlanner] joins it to the source part by part. A run
// that has only a few keys reads only their entries: see [Log.Find].
package mirror

import (
	"context"

	"github.com/sluice/sluice/internal/state"
)

// A Log is the mirror of one shard of a transfer.
type Log struct{ stream *state.Stream }

// Open returns the mirror that the stream holds.
func Open(s *state.Stream) *Log { return &Log{s} }

// A PendingPage is a page in the log, whose write has no recorded outcome yet.
type PendingPage struct {
	log *Log
	id  int64
}

// Record durably adds a page to the log. An empty page needs no log.
func (l *Log) Record(ctx context.Context, p Page) (m PendingPage, err error) {
	if len(p.body) == 0 {
		return m, nil
	}
	m.log = l
	err = l.stream.Rewrite(ctx, func(r state.Rewriter) (err error) {
		m.id, err = r.Append(p.body, p.inDoubt)
		return err
	})
	return m, err
}

// Insert is Record for a log that the caller does not own. The page may hold the keys of any shard, and no doubt.
func (l *Log) Insert(ctx context.Context, p Page) error {
	if len(p.body) == 0 {
		return nil
	}
	return l.stream.Rewrite(ctx, func(r state.Rewriter) error { return r.AppendMixed(p.body) })
}

// Settle replaces the page with the outcome. A key that the outcome leaves out
// was not written, and goes back to what was known before.
func (m PendingPage) Settle(ctx context.Context, outcome Page) error {
	if m.log == nil {
		return nil
	}
	return m.log.stream.Rewrite(ctx, func(r state.Rewriter) error { return r.Replace(m.id, outcome.body, outcome.inDoubt) })
}

// Unsettled calls visit with each page that holds a key in doubt.
func (l *Log) Unsettled(ctx context.Context, visit func(PendingPage, []Entry) error) error {
	return l.stream.Blocks(ctx, true, func(b state.Block) error {
		var entries []Entry
		err := eachEntry(b.Body, func(e *Entry) error {
			entries = append(entries, *e)
			return nil
		})
		if err != nil {
			return err
		}
		return visit(PendingPage{l, b.ID}, entries)
	})
}

// Replay calls visit with the shard's entries, oldest first, numbered from 0.
// An entry lasts until visit returns.
func (l *Log) Replay(ctx context.Context, visit func(n int, e *Entry) error) error {
	n, shard := 0, l.stream.Shard()
	return l.stream.Blocks(ctx, false, func(b state.Block) error {
		return eachEntry(b.Body, func(e *Entry) error {
			if b.Mixed && !shard.Has(e.Key) {
				return nil
			}
			n++
			return visit(n-1, e)
		})
	})
}

// pageBytes is the size of the pages that Rewrite makes.
const pageBytes = 1 << 20

// Rewrite passes the entries to keep as Replay would, and leaves in the log only
// those that it accepts, as it left them. It is atomic.
func (l *Log) Rewrite(ctx context.Context, keep func(n int, e *Entry) bool) error {
	return l.Edit(ctx, func(n int, e *Entry) (bool, error) { return keep(n, e), nil })
}

// Edit is Rewrite for a keep that may fail, which leaves the log as it was.
func (l *Log) Edit(ctx context.Context, keep func(n int, e *Entry) (bool, error)) error {
	return l.stream.Rewrite(ctx, func(r state.Rewriter) error {
		n, shard := 0, l.stream.Shard()
		var kept Page
		flush := func() (err error) {
			if len(kept.body) > 0 {
				_, err = r.Append(kept.body, kept.inDoubt)
			}
			kept = Page{body: kept.body[:0]}
			return err
		}
		err := r.Blocks(ctx, func(b state.Block) error {
			var others Page
			err := eachEntry(b.Body, func(e *Entry) (err error) {
				if b.Mixed && !shard.Has(e.Key) {
					others.Add(e)
					return nil
				}
				n++
				wanted, err := keep(n-1, e)
				if err != nil || !wanted {
					return err
				}
				// Doubts keep to pages of their own, which outlast forgetting the rest.
				if kept.Full() || e.Standing.InDoubt() != kept.inDoubt {
					err = flush()
				}
				kept.Add(e)
				return err
			})
			if err != nil {
				return err
			}
			return r.Replace(b.ID, others.body, others.inDoubt)
		})
		if err != nil {
			return err
		}
		return flush()
	})
}

// EditAll is Rewrite for the entries of every shard, whose keys may change. It is part of the caller's transaction.
func EditAll(ctx context.Context, r state.Rewriter, keep func(*Entry) bool) error {
	return r.MixAll(ctx, func(b state.Block) error {
		var kept Page
		err := eachEntry(b.Body, func(e *Entry) error {
			if keep(e) {
				kept.Add(e)
			}
			return nil
		})
		if err != nil {
			return err
		}
		return r.Replace(b.ID, kept.body, kept.inDoubt)
	})
}

func eachEntry(body []byte, visit func(*Entry) error) (err error) {
	var e Entry
	for len(body) > 0 && err == nil {
		body, err = e.decode(body)
		if err == nil {
			err = visit(&e)
		}
	}
	return err
}
