package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/loads"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/state"
)

// An intake keeps the record of the sources that an append adds, and of the files that are taken once.
type intake struct {
	*task
	*condition
	output *output
	book   *loads.Book
	// records is where the book is kept. inState is set if the destination has no part in that.
	records endpoint.Ledger
	inState bool
	// taking has the loads of this run, by the names that their rows give as their origin.
	// A source that is not taken once is under the empty name.
	taking map[string]*loads.Load
	// found is set if the destination may hold rows of them that the log does not know.
	found bool
	// snapshot has the rows that landed last returned.
	snapshot *mirror.Snapshot
}

func openIntake(ctx context.Context, t *task, found *condition, out *output) (_ *intake, err error) {
	in := &intake{task: t, condition: found, output: out, records: t.ledger, inState: t.ledger == nil, taking: map[string]*loads.Load{}}
	fallback := &loads.Fallback{First: in.ledger, Second: in.State}
	switch {
	case in.inState:
		in.records = in.State
	case !in.appending():
		in.records = fallback
	}
	if in.probing {
		in.records = loads.NewOverlay(in.records)
	}
	if in.book, err = loads.Open(ctx, in.records, loads.Reader{Author: authorOf(in.Plan.Job, in.State), Shard: in.load.Shard, Siblings: in.Siblings}); err != nil {
		return nil, err
	}
	in.inState = in.inState || fallback.InSecond
	if err := (upgrader{in}).upgrade(ctx); err != nil {
		return nil, err
	}
	return in, in.voidIfEmptied(ctx)
}

func authorOf(t *job.Transfer, stream *state.Stream) loads.Author {
	n := stream.Name()
	return loads.Author{Stream: stream.ID(), Job: n.Job, Transfer: n.Transfer, Source: n.Source, Rules: xxh3.HashString(plan.Rules(t))}
}

// HasAppended reports whether a transfer has ever appended to its destination.
func HasAppended(ctx context.Context, t *job.Transfer, to endpoint.Destination, stream *state.Stream) (bool, error) {
	var h history
	if err := stream.Fact(ctx, historyFact, &h); err != nil || h.Load != nil {
		return true, err
	}
	records := to.Features().Ledger
	if records == nil {
		records = stream
	}
	book, err := loads.Open(ctx, records, loads.Reader{Author: authorOf(t, stream), Shard: stream.Shard()})
	if fault.Is(err, fault.Invalid) {
		return false, nil // an append needs the ledger
	}
	return book.HasOwn(), err
}

// listsRows reports whether the ledger has the keys of the rows that landed, in place of the log.
func (in *intake) listsRows() bool { return in.ledger != nil && in.appending() }

// voidIfEmptied forgets the loads of a table that has lost all their rows.
func (in *intake) voidIfEmptied(ctx context.Context) error {
	if !in.empty || in.load.Mode == endpoint.Replace {
		return nil
	}
	// Files that were appended to a table may have been moved on from there, and must not come again.
	mayBeDrained := in.Plan.ID == "" && in.Plan.Destination.Describe().Schema != nil
	var lost []*loads.Load
	anyHadRows := false
	for _, l := range in.book.All() {
		if l.Append && l.File.Name != "" && mayBeDrained {
			if l.Added && in.Once != nil && !in.Full {
				in.Progress.Warn("the destination had been emptied; --full takes the earlier files again")
			}
			continue
		}
		hasRows, err := in.hasRows(ctx, l)
		if err != nil {
			return err
		}
		// A file may have added nothing only because another, which has gone since, had the same rows.
		if hasRows || l.File.Name != "" {
			lost, anyHadRows = append(lost, l), anyHadRows || hasRows
		}
	}
	if !anyHadRows {
		return nil
	}
	// Another shard may have added those rows since the table was found empty.
	if empty, err := in.Destination.Empty(ctx); err != nil || !empty {
		return err
	}
	for _, l := range lost {
		l.Stage = loads.Void
	}
	in.Progress.Warn(noteEmptied)
	return in.book.Save(ctx, lost...)
}

func (in *intake) hasRows(ctx context.Context, l *loads.Load) (bool, error) {
	if l.Added || in.inState {
		return l.Added || in.emptied, nil
	}
	err := in.book.Landed(ctx, l, func(data.Key) error { return errEnough })
	if errors.Is(err, errEnough) {
		return true, nil
	}
	return false, err
}

// loadOf returns the load that the rows from a file belong to.
func (in *intake) loadOf(origin string) *loads.Load {
	if in.Once == nil {
		origin = ""
	}
	return in.taking[origin]
}

// landed returns the rows that those loads have added, each with its load's tag for a hash.
func (in *intake) landed(ctx context.Context, of []*loads.Load) (*mirror.Snapshot, error) {
	in.closeSnapshot()
	in.snapshot = mirror.NewSnapshot(in.State.Dir(), false)
	if in.listsRows() {
		for _, l := range of {
			e := mirror.Entry{Hash: l.Tag()}
			err := in.book.Landed(ctx, l, func(k data.Key) error {
				e.Key = k
				if !in.load.Shard.Has(k) {
					return nil
				}
				return in.snapshot.Add(&e)
			})
			if err != nil {
				return nil, err
			}
		}
		return in.snapshot, nil
	}
	if len(of) == 0 {
		return in.snapshot, nil
	}
	wanted := tagsOf(of)
	return in.snapshot, in.log.Replay(ctx, func(_ int, e *mirror.Entry) error {
		if !wanted[e.Hash] {
			return nil
		}
		return in.snapshot.Add(e)
	})
}

func (in *intake) closeSnapshot() {
	if in.snapshot != nil {
		in.snapshot.Close()
	}
}

func tagsOf(all []*loads.Load) map[uint64]bool {
	tags := map[uint64]bool{}
	for _, l := range all {
		tags[l.Tag()] = true
	}
	return tags
}

func listed(all []*loads.Load) []*loads.Load {
	return slices.DeleteFunc(slices.Clone(all), func(l *loads.Load) bool { return l.Forgotten })
}

// save stores the loads, and drops from the log the rows of any that are forgotten.
func (in *intake) save(ctx context.Context, changed []*loads.Load) error {
	err := in.book.Save(ctx, changed...)
	if err != nil || in.log == nil || !in.appending() || !slices.ContainsFunc(changed, func(l *loads.Load) bool { return l.Forgotten }) {
		return err
	}
	wanted := tagsOf(listed(in.book.All()))
	return in.log.Rewrite(ctx, func(_ int, e *mirror.Entry) bool { return wanted[e.Hash] })
}

// finish records how far the loads have got, once every row has settled.
func (in *intake) finish(ctx context.Context, s *scanned) error {
	if in.appending() && in.output.sink != nil && in.output.sink.Deduper() != nil {
		// A write that was sent again leaves the mark of its first attempt.
		if err := in.output.settleTokens(ctx); err != nil {
			return err
		}
		if err := in.output.sink.Deduper().Forget(ctx); err != nil {
			return err
		}
	}
	counts, rows := in.Progress.Counts(), map[string]int64{}
	for _, t := range s.files {
		rows[t.file] = t.content.Rows
	}
	var changed []*loads.Load
	for origin, l := range in.taking {
		stage, added := l.Stage, l.Added
		l.Added = added || counts.Created+counts.Updated+counts.Unchanged > 0
		switch {
		case s.limited:
		case in.rejects.InFile[origin], in.Once == nil && counts.Rejected > 0:
			l.Stage = loads.HasRejects
		default:
			l.Stage, l.Clean = loads.Done, l.Clean || l.Shard.Whole()
		}
		if !s.limited && !l.Append {
			l.File.Rows = l.File.Skip + rows[origin]
		}
		if l.Stage != stage || l.Added != added {
			changed = append(changed, l)
		}
	}
	if in.listsRows() {
		changed = append(changed, in.forgetChunks(nil)...)
	}
	if in.Once != nil && len(in.rejects.InFile) > 0 {
		in.Progress.Note("a file counts as taken although it has rejects; they stay open until it changes, or until a run with --resume")
	}
	if err := in.save(ctx, changed); err != nil {
		return err
	}
	return in.tellRegister(ctx, changed)
}
