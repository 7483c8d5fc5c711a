package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/dryrun"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/undo"
)

// A dryRun stands in for the destinations of a run that must not write.
type dryRun struct {
	selection *selection
	// world is nil in a real run, for which the methods change nothing.
	world *dryrun.Overlay
}

// standIn returns what a dry run uses in place of a destination.
func (d *dryRun) standIn(real endpoint.Destination) endpoint.Destination {
	if d.world == nil {
		return real
	}
	return d.world.Destination(real)
}

// rememberIfRevisited has a dry run keep a transfer's rows in memory, if anything may look for them.
func (d *dryRun) rememberIfRevisited(t *Transfer, footprints []plan.Footprint) {
	if d.world == nil {
		return
	}
	own, place := slices.Index(d.selection.transfers, t), t.destination.Describe().Place
	revisited := t.Deferred != nil
	for i, f := range footprints {
		revisited = revisited || i != own && (f.Writes == place || slices.Contains(f.Reads, place)) ||
			slices.ContainsFunc(f.Needs, func(n plan.Need) bool { return n.Transfer == own || i == own && n.Together })
	}
	if revisited {
		d.world.Remember(place)
	}
}

// overlaidSource returns a table or file as earlier transfers would have left it, or nil if none would have written it.
func (d *dryRun) overlaidSource(from job.From, real endpoint.Source) endpoint.Source {
	for i := 0; d.world != nil && i < len(d.selection.transfers); i++ {
		if t := d.selection.transfers[i]; t.destination != nil && d.selection.readsWhole(from, t.Job) {
			if s := d.world.Source(t.destination.Describe().Place, real); s != nil {
				return s
			}
		}
	}
	return nil
}

// blindTo returns an earlier transfer whose writes a dry run cannot show to t's source, or nil.
func (d *dryRun) blindTo(t *Transfer) *Transfer {
	from := t.Job.From
	for _, earlier := range d.selection.transfers[:slices.Index(d.selection.transfers, t)] {
		if d.world != nil && d.selection.feeds(earlier.Job, from) && !d.selection.readsWhole(from, earlier.Job) {
			return earlier
		}
	}
	return nil
}

// scratch returns a copy of the transfers' state, which ends with the run.
func (ss *session) scratch(ctx context.Context) (*state.Store, error) {
	real, err := ReadState(ctx, ss.job, ss.opts.State)
	if err != nil {
		return nil, err
	}
	defer real.Close()
	if err := ss.neighbourhood.findOtherJobs(ctx, real); err != nil {
		return nil, err
	}
	scratch, err := state.Scratch(ctx)
	if err != nil {
		return nil, err
	}
	var addresses []string
	for _, t := range ss.job.Transfers { // a reference asks for the rejects of transfers that do not run
		addresses = append(addresses, ss.job.Address(t.Destination()))
	}
	for _, address := range slices.Compact(slices.Sorted(slices.Values(addresses))) {
		if err := real.CopyTo(ctx, scratch, address); err != nil {
			return nil, errors.Join(err, scratch.Close())
		}
	}
	return scratch, nil
}

// charge turns a dry run's requests into what the real run would be charged for.
func (t *Transfer) charge(j *job.Job, s *TransferSummary) {
	s.Requests -= t.operations.Writes.Load()
	c := j.Connection(t.Job.To.Connection)
	if c.Syntax().Metered {
		operations := s.Requests + t.operations.Rows.Load()
		if t.Job.Sync != nil {
			operations += s.Created + s.Updated + s.Deleted
		} else if j.File != "" && c.UndoFor() > 0 {
			operations += undo.StampRequests(s.Created + s.Updated)
		}
		s.Operations = &operations
	}
}
