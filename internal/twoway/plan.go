package twoway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/lookup/valuemap"
	"github.com/sluice/sluice/internal/twoway/record"
)

// A Plan is a sync, fitted to its two tables. It does not change.
type Plan struct {
	job *job.Sync
	// tables are in an order of their own, so that the job's may change. first is the one that the job names first.
	tables [2]*table
	first  record.Side
	// fields start with those that pair the rows.
	fields []field
	codec  *record.Codec
	// exactPairs is set unless pairs that differ only in letter case are one record.
	exactPairs bool
}

// A field is a column on either side.
type field struct {
	record.Rule
	job.SyncField
	// into carries a value to each side.
	into [2]carrier
	// parent is set if the columns refer to the records of a sync.
	parent *reference
}

// An End is one of a sync's tables, opened.
type End struct {
	Destination endpoint.Destination
	// Source is set if the side's log of changes is to be read.
	Source endpoint.Source
	// Catalog is nil unless the store can name the table's foreign keys.
	Catalog   endpoint.Catalog
	BatchSize int
}

// NewPlan fits a sync to its tables, which are given in the job's order. Plans must then go through [Link].
func NewPlan(s *job.Sync, ends [2]End, options convert.Options, openMap func(string) (*valuemap.Map, error)) (*Plan, error) {
	p := &Plan{job: s, exactPairs: s.KeyCase != "ignore"}
	a, b := ends[0].Destination.Describe().Place, ends[1].Destination.Describe().Place
	if cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Store, b.Store)) > 0 {
		p.first = record.Right
	}
	if a == b {
		return nil, fault.Invalidf(s.At("between"), "both sides of sync %s are %s", s.Name, a)
	}
	p.listFields()
	var problems []error
	for i, side := range [2]record.Side{p.first, p.first.Other()} {
		var err error
		p.tables[side], err = p.newTable(s.Between[i], ends[i])
		problems = append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	var names []string
	for f := range p.fields {
		problems = append(problems, p.fitField(f, options, openMap))
		names = append(names, p.column(record.Left, f).Name+"="+p.column(record.Right, f).Name)
	}
	p.codec = record.NewCodec(names)
	return p, errors.Join(problems...)
}

// listFields puts the pair first. If the job lists it among the fields too, it takes that entry's rules.
func (p *Plan) listFields() {
	rest := slices.Clone(p.job.Fields)
	for i := range p.job.Pair[0].Names {
		pair := job.SyncField{Located: p.job.Pair[0].Located}
		for _, side := range p.job.Pair {
			side.Names = side.Names[i : i+1]
			pair.Columns = append(pair.Columns, side)
		}
		listed := slices.IndexFunc(rest, func(f job.SyncField) bool {
			return !slices.ContainsFunc(pair.Columns, func(c job.Columns) bool { return !strings.EqualFold(job.On(f.Columns, c.Side).Names[0], c.Names[0]) })
		})
		if listed >= 0 {
			pair = rest[listed]
			rest = slices.Delete(rest, listed, listed+1)
		}
		p.fields = append(p.fields, field{SyncField: pair, Rule: record.Rule{Pairs: true}})
	}
	for _, f := range rest {
		p.fields = append(p.fields, field{SyncField: f})
	}
}

func (p *Plan) newTable(side job.Side, end End) (*table, error) {
	t := &table{
		Description: end.Destination.Describe(), name: side.Connection, destination: end.Destination, source: end.Source, catalog: end.Catalog,
		fields: len(p.fields), pair: data.Span(0, len(p.job.Pair[0].Names)), creates: p.job.Creates(side.Connection), batchSize: end.BatchSize,
	}
	switch can := t.destination.Features(); {
	case t.Schema == nil:
		return nil, fault.Invalidf(side.Pos, "there is no table %s in %s", side.Table, t.name).WithFix("create it first, since a sync creates rows and no tables")
	case can.Finder == nil || can.Reader == nil || !slices.Contains(t.Modes, endpoint.Upsert):
		return nil, fault.Invalidf(side.Pos, "%s cannot be both read and written, as a side of a sync must", t.Place)
	}
	var problems []error
	for _, f := range p.fields {
		problems = append(problems, t.addColumn(job.On(f.Columns, t.name)))
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	t.chooseID()
	for _, f := range t.Schema {
		if f.Needed && t.creates && t.columns.Index(f.Name) < 0 {
			return nil, fault.Invalidf(side.Pos, "no row can be created in %s without %s", t.Place.Table, f.Name).
				WithFix("add it to fields, give it a default, or leave %s out of create", t.name)
		}
	}
	return t, fault.At(p.job.At("changes"), t.findLog())
}

func (t *table) addColumn(named job.Columns) error {
	name := named.Names[0]
	c := t.Schema.Index(name)
	switch {
	case c < 0:
		return fault.NoSuch(named.Pos, "table "+t.Place.Table, "column", name, t.Schema.Names())
	case t.columns.Index(t.Schema[c].Name) >= 0:
		return fault.Invalidf(named.Pos, "%s of %s is in the sync twice", name, t.name)
	case t.Schema[c].Hidden != nil && t.Schema[c].Hidden():
		return fault.Invalidf(named.Pos, "the user may not read %s, so every row would seem to have cleared it", name).WithFix("grant the user that secured column")
	case t.Schema[c].Reduced || t.Rules[t.Schema[c].Name].List != nil || t.ID != "" && t.Schema[c].Kind == data.Bytes:
		return fault.Invalidf(named.Pos, "%s holds a file or a list, which cannot be kept alike on both sides", name).WithFix("load it with a transfer")
	}
	t.columns = append(t.columns, t.Schema[c])
	return nil
}

// chooseID takes the table's own id or primary key. With neither, rows are known by their pair.
func (t *table) chooseID() {
	names := t.Primary
	if t.ID != "" {
		names = []string{t.ID}
	}
	if names == nil {
		t.id = t.pair
	}
	for _, name := range names {
		if t.columns.Index(name) < 0 {
			t.columns = append(t.columns, t.Schema[t.Schema.Index(name)])
		}
		t.id = append(t.id, t.columns.Index(name))
	}
}

func (t *table) findLog() (err error) {
	if t.source == nil {
		return nil
	}
	var log *endpoint.Log
	if feed := t.source.Features().Feed; feed != nil {
		log, err = feed.Log("changes")
	}
	if err != nil {
		return err
	}
	id := t.columns.Project(t.id).Names()
	if log == nil || !slices.Equal(t.source.Schema().Project(log.Key).Names(), id) {
		return fault.Invalidf(fault.Pos{}, "%s keeps no record of its changes by %s", t.Place, strings.Join(id, ", ")).WithFix("leave %s out of changes", t.name)
	}
	t.logged, t.subscribes = log.Key, log.Subscribes
	return nil
}

func (p *Plan) column(s record.Side, f int) *data.Field { return &p.tables[s].columns[f] }

func (p *Plan) sideNamed(name string) record.Side {
	for _, s := range record.Sides {
		if p.tables[s].name == name {
			return s
		}
	}
	return record.Neither
}

// fixed returns why a field cannot be changed on a side, or "" if it can.
func (p *Plan) fixed(s record.Side, f int) string {
	switch t, c := p.tables[s], p.column(s, f); {
	case c.ReadOnly != "":
		return c.ReadOnly
	case c.CreateOnly, t.versioned() && slices.Contains(t.id, f):
		return "it is set when its row is created"
	}
	return ""
}

func (p *Plan) fitField(f int, options convert.Options, openMap func(string) (*valuemap.Map, error)) (err error) {
	field := &p.fields[f]
	field.Rule.Owner, field.Winner = p.sideNamed(field.SyncField.Owner), p.sideNamed(field.Conflict)
	for _, s := range record.Sides {
		from, to := p.column(s.Other(), f), p.column(s, f)
		field.into[s] = carrier{from: from, to: to, converter: convert.New(*to, options), rounds: p.job.TooPrecise == "round" && !field.Pairs}
		why := p.fixed(s, f)
		if why != "" && field.Pairs && field.Rule.Owner == record.Neither {
			field.Rule.Owner = s
		}
		if why != "" && field.Rule.Owner != s && !field.Pairs {
			return fault.Invalidf(field.Pos, "%s cannot be changed in %s: %s", to.Name, p.tables[s].name, why).WithFix("set owner: %s", p.tables[s].name)
		}
	}
	if field.Map == "" {
		return nil
	}
	forth := &field.into[p.first.Other()]
	forth.values, err = openMap(field.Map)
	if err == nil {
		field.into[p.first].values, err = forth.values.Inverse()
	}
	return fault.At(field.At("map"), err)
}

// fingerprint changes with whatever could make a record at rest need work.
func (p *Plan) fingerprint() record.Hash {
	text := fmt.Sprint(p.job.Deletes, p.exactPairs)
	for _, t := range p.tables {
		text += fmt.Sprint(t.creates, t.columns.Names(), t.id)
	}
	return record.HashOf(data.TextValue(text))
}

// Place names the table of a side.
func (p *Plan) Place(side string) endpoint.Place { return p.tables[p.sideNamed(side)].Place }

// Subscribes reports whether a side's log is read, and keeps something for its reader.
func (p *Plan) Subscribes(side string) bool { return p.tables[p.sideNamed(side)].subscribes }

// CheckLog fails if a side's log is to be read, and could not be. It leaves the side as it is.
func (p *Plan) CheckLog(ctx context.Context, side, reader string) error {
	t := p.tables[p.sideNamed(side)]
	if t.source == nil {
		return nil
	}
	_, err := t.source.Features().Feed.Narrow(ctx, new(endpoint.Scan), endpoint.Cursor{Log: true, Reader: reader, Peek: true})
	return fault.At(p.job.At("changes"), err)
}

// A FieldOutline is one column that a sync writes, and what fills it.
type FieldOutline struct {
	Column data.Field
	From   string
}

// Outline describes the fields as they go into a side.
func (p *Plan) Outline(side string) (fields []FieldOutline) {
	s := p.sideNamed(side)
	for f, field := range p.fields {
		from := p.column(s.Other(), f).Name
		switch {
		case field.Rule.Owner == s:
			from += ", in a new row only"
		case field.Winner == s.Other():
			from += ", which wins a conflict"
		}
		if field.parent != nil {
			from += ", as a record of " + field.parent.plan.job.Name
		}
		fields = append(fields, FieldOutline{*p.column(s, f), from})
	}
	return fields
}
