package runner

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/edi/script/dotnet"
	"github.com/sluice/sluice/internal/edi/xslt"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/lookup"
	"github.com/sluice/sluice/internal/memo"
	"github.com/sluice/sluice/internal/plan"
)

// mapLookups serves a map's database functoids from the job's connections. The
// map's own connection string only chooses among those, and is never dialled.
type mapLookups struct {
	opener *opener
	tables memo.Map[*mapTable]
}

// A mapTable is a table that is searched by one column.
type mapTable struct {
	name    formula.Table
	schema  data.Schema
	fetcher *lookup.Fetcher
}

// Prepare implements [xslt.Database].
func (d *mapLookups) Prepare(ctx context.Context, l xslt.Lookup) error {
	_, err := d.table(ctx, l)
	return err
}

// Find implements [xslt.Database].
func (d *mapLookups) Find(ctx context.Context, l xslt.Lookup, value string) (xslt.Row, error) {
	t, err := d.table(ctx, l)
	if err != nil {
		return nil, err
	}
	matches, err := t.fetcher.Fetch(ctx, 0, [][]data.Value{{data.TextValue(value)}})
	if err != nil {
		return nil, err
	}
	if matches[0].Several {
		return nil, &fault.Error{Class: fault.BadRow, Msg: "a Database Lookup matches several rows of " + t.name.Name, Detail: strings.Clone(value)}
	}
	return func(column string) (string, error) {
		i, err := t.column(column)
		if err != nil || matches[0].Row == nil {
			return "", err
		}
		return dotnetText(matches[0].Row[i])
	}, nil
}

func (t *mapTable) column(name string) (int, error) {
	i := t.schema.Index(unbracketed(name))
	if i < 0 {
		return 0, fault.NoSuch(fault.Pos{}, "table "+t.name.Name, "column", name, t.schema.Names())
	}
	if hidden := t.schema[i].Hidden; hidden != nil && hidden() {
		return 0, plan.ErrHidden(fault.Pos{}, t.name.Name, name)
	}
	return i, nil
}

// dotnetText writes a value as ToString does in .NET.
func dotnetText(v data.Value) (string, error) {
	switch v.Kind() {
	case data.Null:
		return "", nil
	case data.Bool:
		text := v.String()
		return strings.ToUpper(text[:1]) + text[1:], nil
	case data.Float:
		return dotnet.FormatFloat(v.Float(), 64, "")
	case data.Date, data.DateTime, data.Instant:
		return dotnet.Clock(v.Time(), dotnet.Unspecified).Format("")
	case data.Bad:
		return "", fault.Rowf("a value that a Database Lookup found cannot be read: %s", v.Reason())
	}
	return string(v.AppendText(nil)), nil
}

var unbracketed = strings.NewReplacer("[", "", "]", "").Replace

func (d *mapLookups) table(ctx context.Context, l xslt.Lookup) (*mapTable, error) {
	return d.tables.Get(l.Connection+"\x00"+l.Table+"\x00"+l.Column, func() (*mapTable, error) {
		t, searched, err := d.locate(ctx, l)
		if err != nil {
			return nil, err
		}
		key, err := t.column(l.Column)
		if err != nil {
			return nil, err
		}
		t.fetcher = lookup.New(lookup.Config{
			Groups: []formula.Group{{Table: t.name, Keys: t.schema[key : key+1], Fields: t.schema.Names()}},
			Tables: map[formula.Table]lookup.Table{t.name: {Finder: searched.Features().Finder, Reader: searched.Features().Reader, Written: d.opener.selection.writes(searched.Describe().Place)}},
		})
		return t, nil
	})
}

// locate finds the one connection that has the table, among those that the lookup may mean.
func (d *mapLookups) locate(ctx context.Context, l xslt.Lookup) (t *mapTable, searched endpoint.Destination, err error) {
	const advice = "add the database to the job's connections, under the name that the map's connection string has as Initial Catalog"
	table := strings.Clone(unbracketed(l.Table))
	for _, connection := range d.candidates(l.Connection) {
		found, err := d.open(ctx, connection, table)
		switch {
		case err != nil:
			return nil, nil, err
		case found == nil:
			continue
		case t != nil:
			return nil, nil, fault.Invalidf(fault.Pos{}, "the map looks up table %s, which both %s and %s have", table, t.name.Connection, connection).WithFix(advice)
		}
		t = &mapTable{name: formula.Table{Connection: connection, Name: table}, schema: found.Describe().Schema}
		searched = found
	}
	if t == nil {
		return nil, nil, fault.Invalidf(fault.Pos{}, "the map looks up table %s, which was not found in the job's databases", table).WithFix(advice)
	}
	return t, searched, nil
}

// open returns a connection's table, or nil if it has none of that name. SQL Server's default schema may be left out.
func (d *mapLookups) open(ctx context.Context, connection, table string) (endpoint.Destination, error) {
	store, err := d.opener.connections.store(ctx, connection)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Compact([]string{table, strings.TrimPrefix(table, "dbo.")}) {
		found, err := store.Destination(ctx, name)
		if err != nil && !fault.Is(err, fault.Invalid) {
			return nil, err
		}
		if err == nil && found.Describe().Schema != nil {
			return d.opener.dry.standIn(d.opener.links.wrap(found, job.End{Connection: connection, Table: name})), nil
		}
	}
	return nil, nil
}

var databaseSetting = regexp.MustCompile(`(?i)(?:^|;)\s*(?:initial catalog|database|dsn|file name)\s*=\s*["']?([^;"']*)`)

// candidates returns the connection that a connection string names, or else all of the job's SQL databases.
func (d *mapLookups) candidates(connectionString string) (names []string) {
	wanted := connectionString
	if setting := databaseSetting.FindStringSubmatch(connectionString); setting != nil {
		wanted = strings.TrimSuffix(path.Base(strings.ReplaceAll(strings.TrimSpace(setting[1]), `\`, "/")), ".udl")
	}
	for _, c := range d.opener.selection.job.Connections {
		switch {
		case c.Syntax().Files:
		case strings.EqualFold(c.Name, wanted):
			return []string{c.Name}
		case c.Syntax().SQL:
			names = append(names, c.Name)
		}
	}
	return names
}
