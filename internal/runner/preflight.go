package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/state"
)

// Check reads the sources of a run that will not be executed, and returns what would stop it before it writes.
func (r *Run) Check(ctx context.Context) error {
	return r.session.read(ctx, func(store *state.Store) (err error) {
		r.session.state = store
		defer func() { r.session.state = nil }()
		for _, t := range r.Transfers {
			t.stream, err = store.Peek(ctx, r.selection.stateName(t))
			if err != nil {
				return err
			}
		}
		return errors.Join(r.loader.checkKeys(ctx), r.loader.preflight(ctx, true))
	})
}

// checkKeys refuses the transfers and syncs that might create a row because they cannot see it.
func (ld *loader) checkKeys(ctx context.Context) error {
	var problems []error
	for _, t := range ld.selection.transfers {
		key := createdBy(t)
		if key == nil || t.destination.Features().KeyChecker == nil {
			continue
		}
		err := t.destination.Features().KeyChecker.CheckKey(t.Progress.Metered(ctx), key)
		if err != nil {
			t.err, problems = err, append(problems, fmt.Errorf("%s: %w", t.Job.Name, fault.At(t.Job.At("key"), err)))
		}
	}
	return errors.Join(problems...)
}

// createdBy returns the columns by which a transfer looks for a row before it creates it, if it does.
func createdBy(t *Transfer) []string {
	switch {
	case t.destination == nil, t.Job.Mode == endpoint.UpdateOnly, t.Job.Sync != nil && !t.Job.Sync.Creates(t.Job.To.Connection):
		return nil
	case t.Plan == nil:
		return t.Job.Key
	case len(t.Plan.Load.Key) == 0:
		return nil
	}
	return t.Plan.Load.Schema.Project(t.Plan.Load.Key).Names()
}

// preflight asks each transfer what would stop it, so that none is refused after another has written.
func (ld *loader) preflight(ctx context.Context, thorough bool) error {
	var problems []error
	for i, t := range ld.selection.transfers {
		if t.Job.Sync == nil && slices.ContainsFunc(ld.selection.transfers, func(other *Transfer) bool { return other != t && ld.selection.feeds(other.Job, t.Job.From) }) {
			continue // its source is yet to be written
		}
		err := ld.preflightOne(ctx, t, ld.selection.transfers[:i], thorough)
		// Any other error may pass, or is the transfer's alone.
		if fault.Is(err, fault.Invalid) || err != nil && thorough {
			t.err, problems = err, append(problems, fmt.Errorf("%s: %w", t.Job.Name, err))
		}
	}
	return errors.Join(problems...)
}

func (ld *loader) preflightOne(ctx context.Context, t *Transfer, earlier []*Transfer, thorough bool) error {
	if t.sync != nil && thorough {
		return t.sync.CheckLog(ctx, t.Job.From.Connection, derivedSubscription(ld.job, t.Job).Reader)
	}
	if t.Plan == nil {
		return nil
	}
	// A transfer of its own, so that the plan which the run goes on with stays as it is.
	trial := &Transfer{Job: t.Job, From: t.From, Plan: t.Plan, destination: t.destination, target: t.target, stream: t.stream}
	trial.inputs.tables, trial.inputs.remote = t.inputs.tables, t.inputs.remote
	defer trial.inputs.close()
	if t.Job.From.Once {
		if err := ld.chooseFiles(ctx, trial, true); err != nil || trial.Plan == nil {
			return err
		}
	}
	if err := ld.follow(ctx, trial, true); err != nil {
		return err
	}
	run := ld.forEngine(trial)
	run.Preceded = slices.ContainsFunc(earlier, func(other *Transfer) bool {
		return other.Job.Mode != endpoint.UpdateOnly && t.Job.To.Table != "" && strings.EqualFold(ld.job.Address(other.Job.Destination()), ld.job.Address(t.Job.Destination()))
	})
	return engine.Preflight(t.Progress.Metered(ctx), run, thorough)
}
