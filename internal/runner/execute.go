package runner

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice/sluice/internal/undo"
)

// Execute runs the transfers. The summary is whole even when there is an error.
func (r *Run) Execute(ctx context.Context) (Summary, error) {
	if !r.opts.Follow {
		defer r.session.release()
	}
	r.recorder.work = r.session.runName()
	err := r.session.begin(ctx)
	var stopRecording func()
	if err == nil {
		ctx, stopRecording, err = r.recorder.keepRecorded(ctx, r.session.state, r.session.id)
	}
	if err != nil {
		return r.summarise(ctx, nil, err), err
	}
	turns := &turns{job: r.job, selection: r.selection, stateName: r.session.state.Name()}
	defer turns.release()
	if !r.opts.DryRun {
		err = turns.take(ctx, r.opts.Machine)
	}
	r.neighbourhood.machine = turns.machine
	if err == nil {
		err = r.loader.checkKeys(ctx)
	}
	if err == nil && len(r.Transfers) > 1 && r.session.cycle == nil {
		err = r.loader.preflight(ctx, false)
	}
	var held error
	if err == nil {
		stopWatching := r.recorder.watch()
		d := &dispatcher{opts: r.opts, selection: r.selection, session: r.session, loader: r.loader, syncs: r.syncs}
		err = d.runAll(ctx)
		stopWatching()
		// Deletes that are held back fail the run, but only once all else is done.
		if !slices.ContainsFunc(r.Transfers, func(t *Transfer) bool { return stops(t.err) }) {
			held, err = err, nil
		}
	}

	var views []ViewSummary
	// An earlier attempt at the run may have written any table.
	err = cmp.Or(err, r.views.outdate(ctx, r.session.state, r.recorder.earlier != nil || r.opts.Full))
	if err == nil && !r.opts.DryRun && (r.session.cycle == nil || r.session.cycle.Thorough) {
		views, err = r.finishViews(ctx)
	}
	for _, t := range r.Transfers {
		err = r.wrapUp(ctx, t, err)
	}
	if err == nil && r.session.cycle == nil {
		err = r.rates().record(ctx)
	}
	r.held = err == nil && held != nil && ctx.Err() == nil
	err = cmp.Or(err, held)
	stopRecording()
	s := r.summarise(ctx, views, err)
	unrecorded := r.recorder.record(ctx, r.session.state, r.session.id, s, err)
	r.held = r.held && unrecorded == nil
	return s, cmp.Or(err, unrecorded)
}

// wrapUp gathers a transfer's rejects and, unless the run has failed, completes its journal. It returns the run's error.
func (r *Run) wrapUp(ctx context.Context, t *Transfer, failure error) error {
	if t.rests {
		return failure
	}
	rejects, err := r.Rejects(ctx, t)
	t.causes, err = Causes(rejects), cmp.Or(failure, err)
	if t.journal != nil && ctx.Err() == nil && err == nil {
		err = undo.Stamp(t.Progress.Metered(ctx), t.journal, t.target)
	}
	if err == nil && !r.opts.DryRun && (r.session.cycle == nil || t.Progress.Rejected.Load() > 0) {
		err = t.labelRejects(ctx, r.opener.connections)
	}
	return err
}
