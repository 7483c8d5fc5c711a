package engine

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/spill"
)

// deliver carries out what the change planner decided.
func (r *run) deliver(ctx context.Context, s *scanned, planned *plannedRows) error {
	decided := planned.decided
	if err := planned.refuseOwnAncestors(); err != nil {
		return err
	}
	if err := planned.refuseTwins(); err != nil {
		return err
	}
	gone := newDeletion(r.task, r.memory.watermark)
	if err := gone.decide(ctx, s, decided, planned.refused); err != nil {
		return err
	}
	if err := planned.tidyLog(ctx, s.extent == nil); err != nil {
		return err
	}
	if decided.Sending > 0 || len(gone.rows) > 0 {
		if err := r.memory.beginWriting(ctx); err != nil {
			return err
		}
	}
	if decided.Sending > 0 {
		if err := r.openNests(ctx, planned.rows.file); err != nil {
			return err
		}
	}
	if err := r.output.open(ctx); err != nil {
		return err
	}
	r.Progress.BeginPhase(progress.Writing, int64(decided.Sending))

	// Deletes go first. Afterwards, one could take a new row whose key the
	// destination holds equal to an old one's.
	if err := r.delete(ctx, gone); err != nil {
		return err
	}
	r.written.Owed.Begin(planned.rows.file.NewSpace())
	if err := planned.accountUnsent(ctx, r.memory.watermark, &r.written.Owed); err != nil {
		return err
	}
	r.written.Created.Begin(planned.rows.count)
	w := r.newWriter(ctx, r.output, decided.Sending)
	var listing errgroup.Group // so that the destination need not wait for it
	listing.Go(func() error { return planned.listOverruled(ctx) })
	err := w.Finish(w.QueueWinners(planned.selection()))
	if err := cmp.Or(err, listing.Wait()); err != nil {
		return err
	}
	return r.revise(ctx)
}

func (r *run) delete(ctx context.Context, d *deletion) error {
	r.memory.witnesses.dismiss(d.leaving)
	if err := d.prepare(ctx); err != nil || len(d.rows) == 0 {
		return err
	}
	w := r.newWriter(ctx, r.output, -1)
	return w.Finish(d.queueIn(w))
}

// openNests reads the children's sources. The rows go to file.
func (r *run) openNests(ctx context.Context, file *spill.File) error {
	for _, c := range r.Children {
		n, err := write.OpenNest(ctx, write.ChildConfig{Config: c.mapperConfig(), Field: c.Field, Journal: c.Journal, Progress: c.Progress}, file)
		if err != nil {
			return err
		}
		r.nests = append(r.nests, n)
	}
	return nil
}
