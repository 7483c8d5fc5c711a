package runner

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/endpoint/dryrun"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/lookup/valuemap"
	"github.com/sluice/sluice/internal/state"
)

// An opener opens the sources and destinations of transfers. In a dry run it returns their stand-ins.
type opener struct {
	selection   *selection
	connections *connections
	files       driver.Files
	maps        *valuemap.Set
	links       *linkedTables
	later       *laterState
	dry         *dryRun
}

// newOpener opens nothing yet. current returns the run's state, or nil while that is not open.
func newOpener(s *selection, opts Options, current func() *state.Store) *opener {
	// Only a run records interchanges. Any other caller reads them.
	later := &laterState{job: s.job, with: func(ctx context.Context, f func(*state.Store) error) error {
		return peekState(ctx, s.job, opts.State, f)
	}}
	env := driverEnv(s, opts)
	env.Interchanges = later.interchanges()
	known := &knownDatabases{job: s.job.Name, accept: opts.AcceptDatabase, location: opts.State, state: current}
	dry := &dryRun{selection: s}
	if opts.DryRun {
		dry.world = new(dryrun.Overlay)
	}
	files, links := driver.OpenFiles(env), &linkedTables{job: s.job, opts: opts, current: current}
	return &opener{selection: s, connections: &connections{env: env, known: known}, files: files, maps: valuemap.NewSet(s.job, files), links: links, later: later, dry: dry}
}

func (o *opener) close() {
	o.connections.close()
	o.files.Close()
	o.links.close()
}

func (o *opener) openSource(ctx context.Context, from job.From, warn func(string)) (endpoint.Source, error) {
	source, err := o.openRealSource(ctx, from, warn)
	if err != nil {
		source = nil
	}
	overlaid := o.dry.overlaidSource(from, source)
	if overlaid != nil {
		return overlaid, nil
	}
	return source, err
}

func (o *opener) openRealSource(ctx context.Context, from job.From, warn func(string)) (endpoint.Source, error) {
	if from.File != "" {
		parts, err := o.files.List(ctx, from, false)
		if err != nil {
			return nil, fault.At(from.At("file"), err)
		}
		return o.openFiles(ctx, from, parts, warn)
	}
	store, err := o.connections.store(ctx, from.Connection)
	if err != nil {
		return nil, err
	}
	source, err := store.Source(ctx, from.Table, cmp.Or(from.Query, from.Filter))
	if err != nil {
		return nil, fault.At(from.At("table"), err)
	}
	if from.Nulls != nil {
		return source.Features().NullReader.WithNulls(from.Nulls), nil
	}
	return source, nil
}

func (o *opener) openFiles(ctx context.Context, from job.From, listed []driver.File, warn func(string)) (endpoint.Source, error) {
	source, err := o.files.Source(ctx, from, listed, &mapLookups{opener: o}, warn)
	return source, fault.At(from.At("file"), err)
}

func (o *opener) openDestination(ctx context.Context, t *job.Transfer) (endpoint.Destination, error) {
	destination, err := o.openRealDestination(ctx, t)
	if err != nil {
		return nil, err
	}
	return o.dry.standIn(destination), nil
}

func (o *opener) openRealDestination(ctx context.Context, t *job.Transfer) (destination endpoint.Destination, err error) {
	if t.To.Partner != "" {
		destination, err = o.files.Outbox(ctx, t, &mapLookups{opener: o})
		return destination, fault.At(t.At("to"), err)
	}
	if t.To.File != "" {
		destination, err = o.files.Destination(t.To)
		return destination, fault.At(t.To.At("file"), err)
	}
	opened, err := o.connections.open(ctx, t.To.Connection)
	if err != nil {
		return nil, err
	}
	if opened.ReadOnly != nil {
		return nil, fault.At(t.At("to"), new(*opened.ReadOnly))
	}
	store := opened.Store
	if name := t.To.Relationship; name != "" {
		destination, err = store.Features().Linker.Relationship(ctx, name)
		return destination, fault.At(t.To.At("relationship"), err)
	}
	destination, err = store.Destination(ctx, t.To.Table)
	if err != nil {
		return nil, fault.At(t.To.At("table"), err)
	}
	return o.links.wrap(destination, t.To.End), nil
}

// checkOutputs refuses a file destination whose writing would destroy something else.
func (o *opener) checkOutputs(ctx context.Context) error {
	var problems []error
	for _, t := range o.selection.transfers {
		if t.Job.To.File != "" {
			problems = append(problems, fault.At(t.Job.To.At("file"), o.files.CheckOutput(ctx, t.Job)))
		}
	}
	return errors.Join(problems...)
}
