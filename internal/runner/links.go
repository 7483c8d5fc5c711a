package runner

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/explain"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/link"
	"github.com/sluice/sluice/internal/machine"
	"github.com/sluice/sluice/internal/memo"
	"github.com/sluice/sluice/internal/state"
)

// linkedTables gives each table that the job links rows into, and that assigns its own ids, one set of pairs for the whole run.
type linkedTables struct {
	job       *job.Job
	opts      Options
	withState func(context.Context, func(*state.Store) error) error
	// current returns nil while no state is open.
	current func() *state.Store
	tables  memo.Map[*link.Table]
}

// wrap returns a table with its pairs, if it needs any.
func (lt *linkedTables) wrap(real endpoint.Destination, at job.End) endpoint.Destination {
	var systems []link.System
	for _, t := range lt.job.Transfers {
		if t.Link != nil && t.To.Connection == at.Connection && strings.EqualFold(t.To.Table, at.Table) {
			systems = append(systems, link.System(t.Link.System))
		}
	}
	if systems == nil || !link.NeedsPairs(real.Describe()) {
		return real
	}
	table, _ := lt.tables.Get(at.Connection+" "+real.Describe().Place.String(), func() (*link.Table, error) {
		return link.NewTable(real, systems, lt.inState(real), lt.opts.InDoubt, lt.dir), nil
	})
	return table.Over(real)
}

// dir returns the folder for working data, which is the system's if there is no state.
func (lt *linkedTables) dir() string {
	if store := lt.current(); store != nil {
		return store.Dir()
	}
	return ""
}

func (lt *linkedTables) close() {
	for _, table := range lt.tables.Values() {
		table.Close()
	}
}

func (lt *linkedTables) inState(real endpoint.Destination) *link.StateLedger {
	ledger := &link.StateLedger{Table: real, Trusting: lt.opts.importing}
	ledger.WithState = func(ctx context.Context, f func(endpoint.Ledger) error) error {
		return lt.withState(ctx, func(store *state.Store) error { return f(store.Ledger()) })
	}
	if lt.opts.Machine != "" {
		if folder, err := machine.Open(lt.opts.Machine); err == nil { // a run says so if it cannot be opened
			ledger.Machine = folder
		}
	}
	return ledger
}

// A LinkedRow is a row's id in the source, and in the destination. ID is empty if it may have been created.
type LinkedRow struct{ Transfer, System, Source, ID string }

// linked returns the names of those of the selected transfers that have a link.
func linked(j *job.Job, names []string) (found []string, _ error) {
	selected, err := Select(j, names)
	for _, t := range selected {
		if t.Link != nil {
			found = append(found, t.Name)
		}
	}
	if err == nil && found == nil {
		err = fault.Invalidf(j.Pos, "none of these transfers has a link")
	}
	return found, err
}

// Links returns the ids of the rows that transfers with a link have loaded.
func Links(ctx context.Context, j *job.Job, opts Options) (rows []LinkedRow, err error) {
	opts.Transfers, err = linked(j, opts.Transfers)
	if err != nil {
		return nil, err
	}
	r, err := inspect(ctx, j, opts)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	listed := map[*link.Pairs]bool{} // transfers into one table share them
	for _, t := range r.Transfers {
		var pairs []link.Pair
		kept := pairsOf(t.Job, t.target)
		switch {
		case kept == nil:
			pairs, err = r.inspector().derivedPairs(ctx, t)
		case !listed[kept]:
			listed[kept] = true
			pairs, err = kept.All(ctx)
		}
		if err != nil {
			return nil, err
		}
		for _, p := range pairs {
			rows = append(rows, LinkedRow{t.Job.Name, t.Job.Link.System, p.Source, p.ID.String()})
		}
	}
	return rows, nil
}

// pairsOf returns those of a transfer with a link, or nil if its ids are derived.
func pairsOf(t *job.Transfer, destination endpoint.Destination) *link.Pairs {
	table, kept := destination.(*link.Table)
	if !kept {
		return nil
	}
	return table.Pairs(link.System(t.Link.System))
}

// derivedPairs returns those of the source's rows that the destination has.
func (in *inspector) derivedPairs(ctx context.Context, t *Transfer) (pairs []link.Pair, _ error) {
	c, done, err := in.mapperOf(ctx, t.Job.Name)
	if err != nil {
		return nil, err
	}
	defer done()
	ids, sources, seen := data.NewBatch(1), []string(nil), map[uuid.UUID]bool{}
	err = explain.Keys(ctx, c, func(spelled string, key []data.Value) {
		if id := key[0].UUID(); !seen[id] {
			seen[id], sources = true, append(sources, spelled)
			ids.Append(data.Origin{}, []data.Value{data.UUIDValue(id)})
		}
	})
	if err != nil || ids.Len() == 0 {
		return nil, err
	}
	found, err := t.target.Features().Finder.Find(ctx, []string{link.DerivedColumn(t.target.Describe())}, ids, nil)
	for _, i := range found.Keys {
		pairs = append(pairs, link.Pair{Source: sources[i], ID: ids.Cols[0].At(i)})
	}
	slices.SortFunc(pairs, func(a, b link.Pair) int { return cmp.Compare(a.Source, b.Source) })
	return pairs, err
}

// ImportLinks pairs rows that are in a destination already with their ids in the source. It takes a file as Links' rows are exported.
func ImportLinks(ctx context.Context, j *job.Job, opts Options, path string) (imported int, err error) {
	opts.importing = true
	opts.Transfers, err = linked(j, opts.Transfers)
	if err != nil {
		return 0, err
	}
	r, err := Prepare(ctx, j, opts)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	source, err := r.opener.openSource(ctx, job.From{End: job.End{File: path}}, opts.Prompt)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	tables := map[string]link.Linked{}
	for _, t := range r.Transfers {
		if table, kept := t.target.(*link.Table); kept {
			tables[t.Job.Name] = link.Linked{Table: table, System: link.System(t.Job.Link.System)}
		}
	}
	if len(tables) == 0 {
		return 0, fault.Invalidf(j.Pos, "the ids of these transfers are derived from their links, so there are no pairs to import")
	}
	r.session.state, err = state.Open(ctx, opts.State)
	if err != nil {
		return 0, err
	}
	for _, t := range r.Transfers { // so that no run is adding pairs meanwhile
		stream, err := r.session.state.Claim(ctx, state.Claim{Name: r.selection.stateName(t), Visit: true})
		if err != nil {
			return 0, err
		}
		defer stream.Release()
	}
	return link.Import(ctx, source, tables, func(transfer string) bool { return j.Transfer(transfer) != nil })
}
