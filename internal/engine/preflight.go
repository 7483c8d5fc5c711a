package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/changes"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/spill"
)

// quickRows is how much of a source a quick preflight reads for the settings that its values need.
const quickRows = 200_000

// Preflight returns the error that would stop a transfer before its first
// write, as far as that shows before the transfers that it waits for have run.
// It writes and stores nothing. Unless it is thorough, it reads only the start of a source that has a key.
func Preflight(ctx context.Context, t Transfer, thorough bool) error {
	whole := t.Plan
	t.Progress, t.Deferred, t.Children, t.Journal = new(progress.Tracker), nil, nil, nil
	if err := newTask(t).checkOptions(); err != nil {
		return err
	}
	if _, err := newTask(t).checkLink(ctx); err != nil {
		return err
	}
	if whole.Log != nil && t.Following != nil {
		if err := changes.Check(ctx, whole, t.Following); err != nil {
			return err
		}
	}
	interpreted := whole.Interpreted()
	if whole.Load.Mode == endpoint.Append {
		t.Plan = whole.Only(slices.Compact(slices.Sorted(slices.Values(append(whole.Plain(), interpreted...)))), true)
		return probingRun(t).preflightAppend(ctx)
	}
	if interpreted == nil {
		return nil
	}
	t.Plan, t.Once = whole.Only(interpreted, true), nil
	t.Plan.Load.Key = nil
	r := probingRun(t)
	// A database may be far larger than what a run reads of it.
	enough := int64(1)
	if whole.Job.From.File != "" {
		enough = quickRows
	}
	_, err := r.scanner.scan(ctx, func(*chunk) error {
		if r.Progress.Seen.Load() >= enough && (!thorough || whole.Job.From.File == "") {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func probingRun(t Transfer) *run {
	r := newRun(newTask(t))
	r.probing, r.rejects.Store = true, func(context.Context, []data.Reject, bool) error { return nil }
	// A lookup may find nothing only because its table is yet to be loaded.
	r.rejects.Lenient = t.Plan.Formulas != nil && len(t.Plan.Formulas.Groups()) > 0
	return r
}

func (r *run) preflightAppend(ctx context.Context) error {
	file := spill.New(r.State.Dir())
	defer file.Close()
	defer r.memory.close()
	s, rows, planner, err := r.scanAll(ctx, file)
	if err == nil {
		_, err = r.choose(ctx, s, rows, planner)
	}
	return err
}
