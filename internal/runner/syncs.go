package runner

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/lookup/valuemap"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/twoway"
)

// A syncSet is the two-way syncs of a run. Each stands among its transfers once for each side.
// They run together: after the transfers that load their tables, and before the others that use those.
type syncSet struct {
	job       *job.Job
	selection *selection
	opener    *opener
	// plans also has those of the syncs that are only referred to.
	plans   map[*job.Sync]*twoway.Plan
	sources []endpoint.Source
}

// prepare plans the selected syncs. While the run is early, it plans none if a transfer is yet to create one of their tables.
func (ss *syncSet) prepare(ctx context.Context, opts Options, early bool) error {
	ss.plans = map[*job.Sync]*twoway.Plan{}
	if early && slices.ContainsFunc(ss.loaders(), func(t *Transfer) bool { return t.destination.Describe().Schema == nil }) {
		return nil
	}
	var problems []error
	for _, t := range ss.selection.transfers {
		s := t.Job.Sync
		if s == nil {
			continue
		}
		if opts.Limit > 0 || !opts.Shard.Whole() {
			return fault.Invalidf(s.Pos, "--limit and --shard cannot go with a sync").WithFix("name the transfers to run")
		}
		var err error
		t.sync, err = ss.plan(ctx, s)
		problems = append(problems, err)
	}
	return joinDistinct(problems)
}

// loaders returns the selected transfers that write a table of a selected sync.
func (ss *syncSet) loaders() (loaders []*Transfer) {
	for _, t := range ss.selection.transfers {
		loadsSide := slices.ContainsFunc(ss.selection.transfers, func(side *Transfer) bool {
			return side.Job.Sync != nil && side.destination.Describe().Place == t.destination.Describe().Place
		})
		if t.Job.Sync == nil && loadsSide {
			loaders = append(loaders, t)
		}
	}
	return loaders
}

// order has the syncs wait for their loaders alone. Neither those, nor what they wait for, wait for a sync.
func (ss *syncSet) order() {
	isSync := func(w wait) bool { return w.Job.Sync != nil }
	var before []wait
	for next := ss.loaders(); len(next) > 0; next = next[1:] {
		t := next[0]
		if slices.Contains(before, wait{t, true}) {
			continue
		}
		before = append(before, wait{t, true})
		t.waits = [2][]wait{slices.DeleteFunc(t.waits[0], isSync), slices.DeleteFunc(t.waits[1], isSync)}
		next = append(next, t.awaited()...)
	}
	for _, t := range ss.selection.transfers {
		if t.Job.Sync != nil {
			t.waits = [2][]wait{before}
		}
	}
}

func (ss *syncSet) plan(ctx context.Context, s *job.Sync) (*twoway.Plan, error) {
	if p := ss.plans[s]; p != nil {
		return p, nil
	}
	var ends [2]twoway.End
	for i, side := range s.Between {
		var err error
		ends[i], err = ss.open(ctx, s, side)
		if err != nil {
			return nil, err
		}
	}
	options := ss.job.Transfer(s.TransferInto(s.Between[0].Connection)).Conversion()
	p, err := twoway.NewPlan(s, ends, options, func(name string) (*valuemap.Map, error) { return ss.opener.maps.Open(ctx, name) })
	if err != nil {
		return nil, err
	}
	ss.plans[s] = p
	err = p.Link(ctx, ss.job, func(parent *job.Sync) (*twoway.Plan, error) { return ss.plan(ctx, parent) })
	if err != nil {
		delete(ss.plans, s)
	}
	return p, err
}

// open opens a side itself, since a sync needs no stand-in to rehearse.
func (ss *syncSet) open(ctx context.Context, s *job.Sync, side job.Side) (end twoway.End, err error) {
	end.Destination, err = ss.opener.openRealDestination(ctx, ss.job.Transfer(s.TransferInto(side.Connection)))
	if err != nil {
		return end, err
	}
	store, err := ss.opener.connections.store(ctx, side.Connection)
	if err != nil {
		return end, err
	}
	end.Catalog, end.BatchSize = store.Features().Catalog, ss.job.Connection(side.Connection).BatchSize
	if !slices.Contains(s.Changes, side.Connection) {
		return end, nil
	}
	end.Source, err = store.Source(ctx, side.Table, "")
	if err == nil {
		ss.sources = append(ss.sources, end.Source)
	}
	return end, fault.At(side.Pos, err)
}

func (ss *syncSet) close() {
	for _, s := range ss.sources {
		s.Close()
	}
	ss.sources = nil
}

// sides returns the selected transfers of a sync.
func (ss *syncSet) sides(s *job.Sync) []*Transfer {
	return slices.DeleteFunc(slices.Clone(ss.selection.transfers), func(t *Transfer) bool { return t.Job.Sync != s })
}

// run runs the syncs that do not rest, and returns the error of each. Their transfers must have been claimed in store.
func (ss *syncSet) run(ctx context.Context, store *state.Store, machine endpoint.Ledger, options func(*job.Sync) twoway.Options) map[*job.Sync]error {
	errs, running := map[*job.Sync]error{}, map[*twoway.Sync]*job.Sync{}
	var due, referred []*twoway.Sync
	for i := range ss.job.Syncs {
		s := &ss.job.Syncs[i]
		if ss.plans[s] == nil {
			continue
		}
		c := twoway.Config{Plan: ss.plans[s], Machine: machine, Options: options(s)}
		c.Sides, errs[s] = ss.stateOf(ctx, store, s)
		if errs[s] != nil {
			return errs
		}
		if sides := ss.sides(s); len(sides) > 0 && !sides[0].rests {
			due = append(due, twoway.New(c))
			running[due[len(due)-1]] = s
		} else {
			referred = append(referred, twoway.New(c))
		}
	}
	for run, err := range twoway.Run(ctx, due, referred) {
		s := running[run]
		errs[s] = err
		for _, t := range ss.sides(s) {
			t.following.More = run.More(t.Job.From.Connection)
		}
	}
	return errs
}

// stateOf returns the state of each side of a sync. That of one which is not selected can only be read.
func (ss *syncSet) stateOf(ctx context.Context, store *state.Store, s *job.Sync) (map[string]twoway.Side, error) {
	sides := map[string]twoway.Side{}
	for _, t := range ss.sides(s) {
		sides[t.Job.To.Connection] = twoway.Side{State: t.stream, Progress: &t.Progress, Reader: t.following.Reader}
	}
	for _, side := range s.Between {
		if sides[side.Connection].State != nil {
			continue
		}
		name := stateNameOf(ss.job, ss.job.Transfer(s.TransferInto(side.Connection)))
		name.Place = ss.plans[s].Place(side.Connection).String()
		stream, err := store.Peek(ctx, name)
		if err != nil {
			return nil, err
		}
		sides[side.Connection] = twoway.Side{State: stream, Progress: new(progress.Tracker)}
	}
	return sides, nil
}

// runSyncs returns what runs all the syncs when it is first called, and gives a transfer its sync's error.
func (d *dispatcher) runSyncs(ctx context.Context) func(*Transfer) error {
	var started atomic.Bool
	var errs map[*job.Sync]error
	var err error
	ended := make(chan struct{})
	return func(t *Transfer) error {
		if !started.Swap(true) {
			errs, err = d.executeSyncs(ctx)
			close(ended)
		}
		<-ended
		return cmp.Or(err, errs[t.Job.Sync])
	}
}

func (d *dispatcher) executeSyncs(ctx context.Context) (map[*job.Sync]error, error) {
	if len(d.syncs.plans) == 0 && !d.opts.DryRun {
		if err := d.syncs.prepare(ctx, d.opts, false); err != nil {
			return nil, err
		}
	}
	for _, t := range d.selection.transfers {
		if t.Job.Sync != nil && d.opts.DryRun && t.waits[0] != nil {
			t.Progress.Warn("its counts leave out what " + strings.Join(names(t.waits[0]), " and ") + " would write")
		}
		if t.sync == nil || t.rests {
			continue
		}
		var err error
		t.following.Reader, err = d.loader.subscribe(ctx, t, t.sync.Subscribes(t.Job.From.Connection), d.opts.DryRun)
		if err != nil {
			return nil, err
		}
	}
	o := twoway.Options{Full: d.opts.Full, AllowDeletes: d.opts.AllowDeletes, KeepRows: d.opts.KeepRows, InDoubt: d.opts.InDoubt, Rehearse: d.opts.DryRun}
	return d.syncs.run(ctx, d.session.state, d.loader.neighbourhood.machineLedger(), func(*job.Sync) twoway.Options { return o }), nil
}
