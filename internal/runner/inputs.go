package runner

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/lookup"
	"github.com/sluice/sluice/internal/plan"
)

// inputs are what a transfer reads.
type inputs struct {
	sources []endpoint.Source // its own, then files to look values up in
	tables  map[formula.Table]lookup.Table
	places  []endpoint.Place
	// awaited is set if one of them is yet to be made by an earlier transfer.
	awaited bool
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

// plan opens a transfer's inputs and plans it. If it has no file to take or,
// while the run is early, needs what another transfer is still to create, it
// leaves the transfer without a plan.
func (r *Run) plan(ctx context.Context, t *Transfer, early bool) error {
	var pending, others []*Transfer
	if i := slices.Index(r.Transfers, t); early {
		pending, others = r.Transfers[:i], slices.Delete(slices.Clone(r.Transfers), i, i+1)
	}
	t.inputs.close()
	t.Plan, t.inputs = nil, inputs{tables: map[formula.Table]lookup.Table{}}
	in, from := &t.inputs, t.Job.From
	if r.awaits(in, from.End, pending) {
		return nil
	}
	source, err := r.openOwnSource(ctx, t)
	if err != nil || source == nil {
		// A query may name any table of its database.
		for _, earlier := range pending {
			if from.Query != "" && earlier.Job.To.Connection == from.Connection && r.awaits(in, earlier.Job.To.End, pending) {
				err = nil
			}
		}
		return err
	}
	if len(t.Job.Fields) == 0 {
		r.files.LeaveMissingUnset(source, t.Job.Where.Text)
	}
	in.sources, in.places = append(in.sources, source), append(in.places, source.Place())
	if len(source.Schema()) == 0 {
		// JSON with no rows names no columns. That is nothing to load, unless what is there would have to go.
		if t.Job.Deletes || t.Job.Mode == endpoint.Replace || t.Job.To.File != "" && !from.Once {
			return fault.Invalidf(from.Pos, "%s has no rows and names no columns, so the destination is left as it is", t.From)
		}
		return nil
	}

	ends := plan.Ends{
		Source: source, Destination: t.target, Now: r.now, Dir: r.job.Dir, Joined: r.joined(t.Job),
		Refer:    func(ref job.Reference) (plan.Target, error) { return r.openTarget(ctx, t, ref, others) },
		Describe: func(table formula.Table) (data.Schema, error) { return r.openLookup(ctx, t, table, pending) },
	}
	if remote, ok := source.(remoteSource); ok && remote.Computes() {
		ends.Near = func() []string { return remote.Near(in.tables) }
	}
	if t.Plan, err = plan.New(t.Job, ends); in.awaited {
		t.Plan, err = nil, nil
	}
	return err
}

// covers reports whether reading one address, which may have wildcards, meets
// what is written to another, which may be a folder.
func covers(read, written string) bool {
	matched, _ := filepath.Match(read, written)
	folder := strings.TrimSuffix(filepath.ToSlash(written), "/") + "/"
	return matched || strings.EqualFold(read, written) || strings.HasPrefix(filepath.ToSlash(read), folder)
}

// awaits reports whether a pending transfer creates the table or file, and notes that.
func (r *Run) awaits(in *inputs, e job.End, pending []*Transfer) bool {
	for _, t := range pending {
		if t.destination != nil && t.destination.Describe().Schema == nil && e.File != "-" && covers(r.job.Address(e), r.job.Address(t.Job.Destination())) {
			in.awaited = true
			return true
		}
	}
	return false
}

// lookupEnd returns where a formula's table is, and how to read it if it is a file.
func (r *Run) lookupEnd(t *job.Transfer, table formula.Table) (job.From, error) {
	from := job.From{End: job.End{Connection: table.Connection, Table: table.Name}}
	switch table.Connection {
	case formula.SourceConnection:
		from.Connection, from.File, from.FileOptions = t.From.Connection, t.From.File, t.From.FileOptions
	case formula.DestinationConnection:
		from.Connection, from.File = t.To.Connection, t.To.File
	default:
		i := slices.IndexFunc(r.job.Connections, func(c job.Connection) bool { return strings.EqualFold(c.Name, table.Connection) })
		if exact := r.job.Connection(table.Connection); exact == nil && i < 0 {
			names := append(r.job.ConnectionNames(), formula.SourceConnection, formula.DestinationConnection)
			return from, fault.NoSuch(fault.Pos{}, "the job", "connection", table.Connection, names)
		} else if exact == nil {
			from.Connection = r.job.Connections[i].Name
		}
		if c := r.job.Connection(from.Connection); c.Syntax().Files {
			from.Connection, from.File, from.FileOptions = "", string(c.URL), c.FileOptions
		}
	}
	if from.File == "" {
		return from, nil
	}

	// A file is a table by itself. A folder's tables are its files, and so are a source file's neighbours.
	folder := from.File
	if info, err := os.Stat(r.job.Path(folder)); (err != nil || !info.IsDir()) && !strings.HasSuffix(folder, "/") {
		if folder = cmp.Or(folder[:strings.LastIndexAny(folder, `/\`)+1], "."); table.Connection != formula.SourceConnection || table.Name == "" {
			return from, nil
		}
	}
	if table.Connection == formula.SourceConnection {
		from.Names, from.FooterRows = nil, nil // they describe the source, and not its neighbours
	}
	if !filepath.IsLocal(table.Name) {
		return from, fault.Invalidf(fault.Pos{}, "%q is not a file in %s", table.Name, folder)
	}
	if from.File = strings.TrimSuffix(folder, "/") + "/" + table.Name; filepath.Ext(table.Name) == "" {
		from.File += ".csv"
	}
	return from, nil
}

// openLookup makes a table ready to be searched, and returns its columns.
func (r *Run) openLookup(ctx context.Context, t *Transfer, table formula.Table, pending []*Transfer) (data.Schema, error) {
	in := &t.inputs
	from, err := r.lookupEnd(t.Job, table)
	if err != nil {
		return nil, err
	}
	if r.awaits(in, from.End, pending) {
		return nil, fault.Invalidf(fault.Pos{}, "%s does not exist yet", table)
	}
	if from.File != "" {
		if err := r.awaitWriters(ctx, from); err != nil {
			return nil, err
		}
		source, err := r.openSource(ctx, from, t.Progress.Warn)
		if err != nil {
			return nil, err
		}
		in.sources, in.places = append(in.sources, source), append(in.places, source.Place())
		rows := lookup.OverSource(source)
		in.tables[table] = lookup.Table{Looker: rows, Reader: rows}
		return source.Schema(), nil
	}

	description, err := r.openSearched(ctx, t, table, from.End)
	in.places = append(in.places, description.Place)
	return description.Schema, err
}

// openTarget makes the table of a reference ready to be searched.
func (r *Run) openTarget(ctx context.Context, t *Transfer, ref job.Reference, pending []*Transfer) (target plan.Target, err error) {
	end, by := r.job.Target(t.Job, ref)
	target.Table, target.By = formula.Table{Connection: end.Connection, Name: end.Table}, by
	if loader := r.job.Transfer(ref.Ref); loader != nil {
		target.Exact = loader.KeyCase != "ignore"
	}
	if r.awaits(new(inputs), end, []*Transfer{t}) {
		return target, fault.Invalidf(fault.Pos{}, "table %s does not exist, so its rows have no ids to refer to each other by", end.Table).
			WithFix("create it with a generated id, or map the key as a plain column")
	}
	if r.awaits(&t.inputs, end, pending) {
		return target, fault.Invalidf(fault.Pos{}, "%s does not exist yet", end.Table)
	}
	target.Description, err = r.openSearched(ctx, t, target.Table, end)
	return target, err
}

func (r *Run) openSearched(ctx context.Context, t *Transfer, table formula.Table, end job.End) (endpoint.Description, error) {
	store, err := r.connections.store(ctx, end.Connection)
	if err != nil {
		return endpoint.Description{}, err
	}
	searched, err := store.Destination(ctx, end.Table)
	if err != nil {
		return endpoint.Description{}, err
	}
	searched = r.standIn(searched)
	description := searched.Describe()
	if description.Schema == nil {
		// Asked for it as a source, the store says which tables it does have.
		if _, err = store.Source(ctx, end.Table, ""); err == nil {
			err = fault.Invalidf(fault.Pos{}, "%s was created just now; run again", description.Place)
		}
		return description, err
	}
	t.inputs.tables[table] = lookup.Table{Looker: searched.Features().Looker, Reader: searched.Features().Reader, Written: r.writes(description.Place)}
	return description, nil
}
