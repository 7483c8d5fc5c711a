package engine

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/progress"
)

// secondPass writes what the first pass withheld, once the transfers that they wait for have loaded their rows.
func (r *run) secondPass(ctx context.Context, planned *plannedRows) (err error) {
	owed := r.written.Owed.Len()
	if owed == 0 {
		return nil
	}
	r.Progress.BeginPhase(progress.Linking, int64(owed))
	// The others tell a parent that was rejected from one that does not exist by the rejects.
	if err := r.rejects.Flush(ctx); err != nil {
		return err
	}
	if err := r.AwaitOthers(ctx); err != nil {
		return err
	}
	if err := r.output.close(); err != nil {
		return err
	}

	second := *r.task
	second.load.Finishing = true
	if !second.appending() {
		second.load.Mode = endpoint.UpdateOnly
	}
	out := &output{task: &second}
	out.sink, err = r.Plan.Destination.Open(ctx, second.load)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, out.close()) }()
	final := r.mapperConfig()
	final.Deferred = nil
	w := r.newWriter(ctx, out, owed)
	if err := w.Finish(w.QueueOwed(planned.selection(), mapper.NewResolver(final))); err != nil {
		return err
	}
	return out.commit(ctx)
}
