package runner

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/lookup"
	"github.com/sluice/sluice/internal/lookup/valuemap"
	"github.com/sluice/sluice/internal/memo"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/state"
)

// inputs are what a transfer reads.
type inputs struct {
	sources []endpoint.Source // its own, then files to look values up in
	tables  map[formula.Table]lookup.Table
	places  []endpoint.Place
	// awaited is set if one of them is yet to be made by an earlier transfer.
	awaited bool
	// remote is the source, if it is read on another machine.
	remote remoteSource
	// files are those of a source with deletes.
	files []engine.File
}

// A remoteSource is read on another machine, which can compute some of the formulas.
type remoteSource interface {
	// Computes reports whether the job lets it.
	Computes() bool
	// Near returns the connections whose tables it can search by itself.
	Near(tables map[formula.Table]lookup.Table) []string
	// Computing returns the source with the plan's share of the formulas handed to it.
	Computing(p *plan.Transfer, tables map[formula.Table]lookup.Table, lookups *lookup.Fetcher) endpoint.Source
}

func (in *inputs) close() {
	for _, s := range in.sources {
		s.Close()
	}
	in.sources = nil
}

// A planner opens what each transfer reads, and plans the transfer against it.
type planner struct {
	job       *job.Job
	selection *selection
	opener    *opener
	dry       *dryRun
	now       time.Time
	readState func(context.Context, func(*state.Store) error) error
	// listings has the files of each folder whose files are taken once.
	listings memo.Map[[]driver.File]
	// messageListings has those of each other source of messages.
	messageListings memo.Map[[]driver.File]
}

// plan opens a transfer's inputs and plans it. If it has no file to take or,
// while the run is early, needs what another transfer is still to create, it
// leaves the transfer without a plan.
func (p *planner) plan(ctx context.Context, t *Transfer, early bool) error {
	var pending, others []*Transfer
	if i := slices.Index(p.selection.transfers, t); early {
		pending, others = p.selection.transfers[:i], slices.Delete(slices.Clone(p.selection.transfers), i, i+1)
	}
	t.inputs.close()
	t.Plan, t.inputs = nil, inputs{tables: map[formula.Table]lookup.Table{}}
	in, from := &t.inputs, t.Job.From
	if p.selection.awaits(in, from.End, pending) {
		return nil
	}
	source, err := p.openOwnSource(ctx, t)
	if err != nil || source == nil {
		// A query may name any table of its database.
		for _, earlier := range pending {
			if from.Query != "" && earlier.Job.To.Connection == from.Connection && p.selection.awaits(in, earlier.Job.To.End, pending) {
				err = nil
			}
		}
		return err
	}
	if len(t.Job.Fields) == 0 {
		p.opener.files.LeaveMissingUnset(source, t.Job.Where.Text)
	}
	source, err = p.withNests(ctx, t, source, pending)
	if err != nil && in.awaited {
		return nil
	} else if err != nil {
		return err
	}
	in.sources, in.places = append(in.sources, source), append(in.places, source.Place())
	if len(source.Schema()) == 0 {
		// JSON with no rows names no columns. That is nothing to load, unless what is there would have to go.
		if t.Job.Deletes || t.Job.Mode == endpoint.Replace || t.Job.To.File != "" && !from.Once {
			return fault.Invalidf(from.Pos, "%s has no rows and names no columns, so the destination is left as it is", t.From)
		}
		return nil
	}

	masks, err := masksOf(p.job)
	if err != nil {
		return err
	}
	ends := plan.Ends{
		Masks:  masks,
		Source: source, Destination: t.target, Now: p.now, Dir: p.job.Dir, Joined: joined(p.job, t.Job),
		Refer:    func(ref job.Reference) (plan.Target, error) { return p.openTarget(ctx, t, ref, others) },
		OpenMap:  func(name string) (*valuemap.Map, error) { return p.opener.maps.Open(ctx, name) },
		Describe: func(table formula.Table) (data.Schema, error) { return p.openLookup(ctx, t, table, pending) },
	}
	in.remote, _ = source.(remoteSource)
	if in.remote != nil && in.remote.Computes() {
		ends.Near = func() []string { return in.remote.Near(in.tables) }
	}
	t.Plan, err = plan.New(t.Job, ends)
	if in.awaited {
		t.Plan, err = nil, nil
	}
	if t.Plan != nil {
		t.Plan.TellKey()
	}
	return err
}

// lookupEnd returns where a formula's table is, and how to read it if it is a file.
func lookupEnd(j *job.Job, t *job.Transfer, table formula.Table) (job.From, error) {
	from := job.From{End: job.End{Connection: table.Connection, Table: table.Name}}
	switch table.Connection {
	case formula.SourceConnection:
		from.Connection, from.File, from.FileOptions = t.From.Connection, t.From.File, t.From.FileOptions
	case formula.DestinationConnection:
		from.Connection, from.File = t.To.Connection, t.To.File
	default:
		i := slices.IndexFunc(j.Connections, func(c job.Connection) bool { return strings.EqualFold(c.Name, table.Connection) })
		if exact := j.Connection(table.Connection); exact == nil && i < 0 {
			names := append(j.ConnectionNames(), formula.SourceConnection, formula.DestinationConnection)
			return from, fault.NoSuch(fault.Pos{}, "the job", "connection", table.Connection, names)
		} else if exact == nil {
			from.Connection = j.Connections[i].Name
		}
		if c := j.Connection(from.Connection); c.Syntax().Files {
			from.Connection, from.File, from.FileOptions = "", string(c.URL), c.FileOptions
		}
	}
	if from.File == "" {
		return from, nil
	}

	// A file is a table by itself. A folder's tables are its files, and so are a source file's neighbours.
	folder := from.File
	if info, err := os.Stat(j.Path(folder)); (err != nil || !info.IsDir()) && !strings.HasSuffix(folder, "/") {
		folder = cmp.Or(folder[:strings.LastIndexAny(folder, `/\`)+1], ".")
		if table.Connection != formula.SourceConnection || table.Name == "" {
			return from, nil
		}
	}
	if table.Connection == formula.SourceConnection {
		from.Names, from.FooterRows = nil, nil // they describe the source, and not its neighbours
	}
	if !filepath.IsLocal(table.Name) {
		return from, fault.Invalidf(fault.Pos{}, "%q is not a file in %s", table.Name, folder)
	}
	from.File = strings.TrimSuffix(folder, "/") + "/" + table.Name
	if filepath.Ext(table.Name) == "" {
		from.File += ".csv"
	}
	return from, nil
}

// openLookup makes a table ready to be searched, and returns its columns.
func (p *planner) openLookup(ctx context.Context, t *Transfer, table formula.Table, pending []*Transfer) (data.Schema, error) {
	in := &t.inputs
	from, err := lookupEnd(p.job, t.Job, table)
	if err != nil {
		return nil, err
	}
	if p.selection.awaits(in, from.End, pending) {
		return nil, fault.Invalidf(fault.Pos{}, "%s does not exist yet", table)
	}
	if from.File != "" {
		if err := p.awaitWriters(ctx, from); err != nil {
			return nil, err
		}
		source, err := p.opener.openSource(ctx, from, t.Progress.Warn)
		if err != nil {
			return nil, err
		}
		in.sources, in.places = append(in.sources, source), append(in.places, source.Place())
		rows := lookup.OverSource(source)
		in.tables[table] = lookup.Table{Finder: rows, Reader: rows}
		return source.Schema(), nil
	}

	description, err := p.openSearched(ctx, t, table, from.End)
	in.places = append(in.places, description.Place)
	return description.Schema, err
}

// openTarget makes the table of a reference ready to be searched.
func (p *planner) openTarget(ctx context.Context, t *Transfer, ref job.Reference, pending []*Transfer) (target plan.Target, err error) {
	end, by := p.job.Target(t.Job, ref)
	target.Table, target.By = formula.Table{Connection: end.Connection, Name: end.Table}, by
	target.Loader = p.job.Transfer(ref.Ref)
	if loader := cmp.Or(target.Loader, p.job.KeyedBy(end, by)); loader != nil {
		target.Exact, target.IgnoresCase = loader.KeyCase != "ignore", loader.KeyCase == "ignore"
	}
	if p.selection.awaits(new(inputs), end, []*Transfer{t}) {
		return target, fault.Invalidf(fault.Pos{}, "table %s does not exist, so its rows have no ids to refer to each other by", end.Table).
			WithFix("create it with a generated id, or map the key as a plain column")
	}
	if p.selection.awaits(&t.inputs, end, pending) {
		return target, fault.Invalidf(fault.Pos{}, "%s does not exist yet", end.Table)
	}
	target.Description, err = p.openSearched(ctx, t, target.Table, end)
	return target, err
}

func (p *planner) openSearched(ctx context.Context, t *Transfer, table formula.Table, end job.End) (endpoint.Description, error) {
	searched, description, err := p.describeSearched(ctx, end)
	if err == nil {
		t.inputs.tables[table] = lookup.Table{Finder: searched.Features().Finder, Reader: searched.Features().Reader, Written: p.selection.writes(description.Place)}
	}
	return description, err
}

// describeSearched opens a table that must exist. It describes one that does not all the same.
func (p *planner) describeSearched(ctx context.Context, end job.End) (endpoint.Destination, endpoint.Description, error) {
	store, err := p.opener.connections.store(ctx, end.Connection)
	if err != nil {
		return nil, endpoint.Description{}, err
	}
	searched, err := store.Destination(ctx, end.Table)
	if err != nil {
		return nil, endpoint.Description{}, err
	}
	searched = p.dry.standIn(p.opener.links.wrap(searched, end))
	description := searched.Describe()
	if description.Schema == nil {
		// Asked for it as a source, the store says which tables it does have.
		_, err = store.Source(ctx, end.Table, "")
		if err == nil {
			err = fault.Invalidf(fault.Pos{}, "%s was created just now; run again", description.Place)
		}
	}
	return searched, description, err
}
