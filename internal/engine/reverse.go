package engine

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/loads"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/state"
)

// A Reversal writes to a transfer's destination what takes a run back. Its
// writes are in doubt in the mirror as those of a run are.
type Reversal struct {
	Destination endpoint.Destination
	Load        endpoint.Load
	State       *state.Stream
	Progress    *progress.Tracker
}

// A Change is one row of a Reversal.
type Change struct {
	ID  uuid.UUID
	Key data.Key
	// Row has the key's columns for a delete. For an update it has the load's,
	// of which Cells holds those to write.
	Row, Cells []data.Value
}

// Send updates or deletes rows. It returns those that were refused, by their places among changes.
func (v Reversal) Send(ctx context.Context, op endpoint.Op, changes func(context.Context) iter.Seq2[Change, error]) (map[int]data.Reject, error) {
	sending, abandon := withGrace(ctx)
	defer abandon()
	p := &plan.Transfer{Job: &job.Transfer{}, Destination: v.Destination, Load: v.Load, ID: v.Destination.Describe().ID, Matches: true, Watermark: -1, FileMark: -1}
	t := &task{Transfer: Transfer{Plan: p, State: v.State, Progress: v.Progress}, load: v.Load, log: mirror.Open(v.State)}
	refused := map[int]data.Reject{}
	t.rejects = progress.NewRejects(func(_ context.Context, rejects []data.Reject, _ bool) error {
		for _, reject := range rejects {
			refused[int(reject.Origin.Line-1)] = reject
		}
		return nil
	}, v.Progress)
	out := &output{task: t}
	if err := out.open(ctx); err != nil {
		return nil, err
	}
	defer out.close()

	w := write.New(v.Progress.Metered(ctx), -1, out.writerParts(sending))
	line := int64(0)
	for c, err := range changes(w.Context()) {
		line++
		if err == nil {
			err = w.Revert(op, data.Origin{Line: line}, c.Row, c.Cells, c.Key, c.ID)
		}
		if err != nil {
			return nil, w.Finish(err)
		}
	}
	return refused, cmp.Or(w.Finish(nil), t.rejects.Flush(ctx))
}

// Rewind makes a transfer read again what a run has read: it voids the
// watermarks, and reopens the files and the append of that run. wholly means
// that none of the run's rows is left.
func Rewind(ctx context.Context, stream *state.Stream, run string, keyed, wholly bool) error {
	if err := stream.ReopenFiles(ctx, run, keyed); err != nil {
		return err
	}
	if err := reopenLoads(ctx, stream, run, keyed, wholly); err != nil {
		return err
	}
	var h history
	return stream.Change(ctx, historyFact, &h, func() (state.Forget, error) {
		h.Generation++
		h.Past = slices.DeleteFunc(h.Past, func(l oldLoad) bool { return l.Run == run })
		if h.Load != nil && h.Load.Run == run && wholly {
			h.Load = &oldLoad{Clean: true} // any source may follow
		} else if h.Load != nil && h.Load.Run == run {
			h.Load.Clean = false
		}
		return state.Nothing, nil
	})
}

func reopenLoads(ctx context.Context, stream *state.Stream, run string, keyed, wholly bool) error {
	book, err := loads.Open(ctx, stream, loads.Reader{Author: loads.Author{Stream: stream.ID()}, Shard: stream.Shard()})
	if err != nil {
		return err
	}
	all := book.All()
	slices.SortFunc(all, func(a, b *loads.Load) int { return a.Began.Compare(b.Began) })
	var reopened []*loads.Load
	for _, l := range all {
		// With a key, the files after those of the run must again have the last word.
		if l.Run != run && (!keyed || reopened == nil) {
			continue
		}
		isLast := l == book.Lineage(l.File.Name).Current
		l.Revision, l.Stage, l.File.Skip, reopened = l.Revision+1, loads.Started, 0, append(reopened, l)
		switch {
		case !isLast:
			l.Stage = loads.Void
		case l.File.Name == "" && wholly && l.Earlier == nil:
			l.Stage, l.Source, l.Forgotten = loads.Done, loads.Content{}, true // any source may follow
		}
	}
	return book.Save(ctx, reopened...)
}
