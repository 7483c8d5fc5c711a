// Package plan joins a job to the tables that it names, and decides everything
// that can be decided before the first row. It reads no row and writes nothing.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/lookup/valuemap"
	"github.com/sluice/sluice/internal/mask"
)

// A Transfer is the plan of one transfer. It does not change once made.
type Transfer struct {
	Job         *job.Transfer
	Source      endpoint.Source
	Destination endpoint.Destination

	// Columns are the source columns to read.
	Columns []int
	// Load is what the sink is opened with, less what only a run knows.
	Load endpoint.Load
	// NewColumns must be added to the table, and the transfer planned again, before it can run.
	NewColumns data.Schema
	// Fields say where each column of the load comes from.
	Fields []Field
	// Formulas is nil if there are none.
	Formulas *formula.Program
	// Share is the part of them that runs beside the source, or nil.
	Share *formula.Share
	// Lookups are the groups of the formulas, then those of the references.
	Lookups []formula.Group
	// CheckRow is nil unless the destination checks a row as a whole.
	CheckRow func(row []data.Value) (column int, err error)
	// Dir is what the paths in a field that reads files are relative to.
	Dir     string
	Options convert.Options

	// ID names the column that rows are addressed by, where the destination
	// cannot merge. IDIsKey is set if the source gives its values.
	ID      string
	IDIsKey bool
	// Matches is set if the engine finds each row before it writes it.
	Matches bool
	// Mirror skips the rows that are as they were last sent.
	Mirror bool
	// ByField is set if a row that has changed is sent only its changed fields.
	ByField bool
	// Guarded marks an append that the job did not ask for in so many words.
	Guarded bool
	// Watermark is the index in Columns of the watermark, or -1.
	Watermark int
	// FileMark is that of a file's watermark, or -1. Only a mark that version 2 of the state holds needs it.
	FileMark int
	// Log is set if the watermark is the source's own log of changes. RowID then has the indexes
	// in Columns of what that knows a row by, and Watermark is the first of them.
	Log   *endpoint.Log
	RowID []int
	// Masking is set if the environment masks any column. Personal has the source's columns that masked values are made from.
	Masking  bool
	Personal []int
	// Notes are what a user should know before the run.
	Notes []string
}

// An Input is a source column or a formula.
type Input struct {
	// Column is an index in the plan's Columns, or -1 for a formula.
	Column int
	// Formula is an index in the program's fields.
	Formula int
}

// A Field is where one destination column gets its value.
type Field struct {
	// Input is unused by a reference. With ReadsFile it gives a path.
	Input
	ReadsFile bool
	Reference *Reference
	// Declared is the type that the value must have on its way into a column
	// that would take any text, or nil.
	Declared *data.Type
	Info     formula.Info
	Written  job.Expression
	// Link, if set, makes the row's key from its id in the source.
	Link func(data.Value) data.Value
	// Mask, if set, replaces each value. Personal is set if the field reads a column that some mask hides.
	Mask     *mask.Mask
	Personal bool
	// OnCreate is set if the job wants it written only to new rows.
	OnCreate bool
	// Cuts and Rounds let a value that is too long or too precise be made to fit.
	Cuts, Rounds bool
}

// Ends are what a transfer is planned against.
type Ends struct {
	Source      endpoint.Source
	Destination endpoint.Destination
	// Describe returns the columns of a lookup table.
	Describe func(formula.Table) (data.Schema, error)
	// OpenMap returns one of the job's value maps.
	OpenMap func(name string) (*valuemap.Map, error)
	// Masks are those of the job's environment.
	Masks Masks
	// Refer returns the table that a reference looks in.
	Refer func(job.Reference) (Target, error)
	// Joined, if set, returns a new column with what a view's join asks of it.
	Joined func(data.Field) data.Field
	// Near is set for a source that can run formulas. It is called once their
	// tables are described, and returns the connections that it can search too.
	Near func() []string
	Now  time.Time
	Dir  string
}

type planner struct {
	*Transfer
	Ends
	table    endpoint.Description
	spec     formula.Spec
	problems []error
	// linkColumn is the key of a transfer with a link.
	linkColumn string
	// looksUpMasked is set if a formula looks a row up by a masked column.
	looksUpMasked bool
}

// New plans a transfer. Its error joins every problem that it found.
func New(t *job.Transfer, ends Ends) (*Transfer, error) {
	p := &planner{Ends: ends, table: ends.Destination.Describe(), Transfer: &Transfer{
		Job: t, Source: ends.Source, Destination: ends.Destination, Options: t.Conversion(), Watermark: -1, FileMark: -1,
		Load: endpoint.Load{Newest: -1, BatchSize: t.BatchSize, Repair: t.Maintain == "repair", SkipUpkeep: t.Maintain == "off"},
	}}
	p.ID, p.Matches, p.Transfer.Dir = p.table.ID, isMatched(p.table), ends.Dir
	p.chooseMode()
	if t.Link != nil && len(p.problems) == 0 {
		p.chooseLinkColumn()
	}
	if len(p.problems) == 0 {
		p.mapFields()
	}
	if len(p.problems) == 0 {
		p.applyPolicies()
		p.applyMasks()
		p.checkKey()
		p.checkNeeded()
		p.chooseColumns()
		p.Load.ExactKey = len(p.Load.Key) > 0 && t.KeyCase != "ignore"
		p.ByField = p.Mirror && len(p.Load.Key) > 0 && p.Load.Mode != endpoint.InsertOnly && t.To.File == "" && p.table.Key == nil
		if checker := ends.Destination.Features().RowChecker; checker != nil {
			p.CheckRow = checker.RowCheck(p.Load.Schema)
		}
	}
	if len(p.problems) > 0 {
		return nil, errors.Join(p.problems...)
	}
	return p.Transfer, nil
}

func (p *planner) fail(at fault.Pos, format string, args ...any) *fault.Error {
	e := fault.Invalidf(at, format, args...)
	p.problems = append(p.problems, e)
	return e
}

func (p *planner) chooseMode() {
	t, modes := p.Job, p.table.Modes
	mode := t.Mode
	switch {
	case len(modes) == 0:
		p.fail(t.At("to"), "%s can be read but not written", p.table.Place)
		return
	case mode != "":
	case len(modes) == 1:
		mode = modes[0]
	case len(t.Key) > 0:
		mode = endpoint.Upsert
	default:
		mode, p.Guarded = endpoint.Append, t.To.File == "" // a spool is there to be added to
	}
	if !slices.Contains(modes, mode) {
		p.fail(t.At("mode"), "%s does not take mode %s", p.table.Place, mode).WithFix("it takes %s", strings.Trim(fmt.Sprint(modes), "[]"))
		return
	}
	p.Load.Mode = mode

	p.Mirror = Mirrors(t, p.table)
	feed := p.Ends.Source.Features().Feed
	if feed != nil && t.From.Watermark != "" {
		var err error
		p.Log, err = feed.Log(t.From.Watermark)
		if err != nil {
			p.problems = append(p.problems, fault.At(t.From.At("watermark"), err))
			return
		}
	}
	switch {
	case t.Deletes && t.From.Watermark != "" && p.Log == nil:
		p.fail(t.At("deletes"), "deletes cannot go with this watermark: a read of only the newer rows does not show which are gone")
	case mode == endpoint.Replace && (p.Mirror || t.Deletes || t.From.Watermark != ""):
		p.fail(t.Pos, "%s is written anew by each run, so mirror, deletes and watermark do not apply", p.table.Place)
	case t.Deletes && !p.Mirror:
		p.fail(t.At("deletes"), "deletes needs the mirror, which knows the rows that this transfer loaded").WithFix("set mirror: true")
	}
}

// isMatched reports whether a destination leaves it to the engine to find each row.
func isMatched(to endpoint.Description) bool { return to.ID != "" || to.Key != nil || to.Assigns }

// Mirrors reports whether a transfer skips the rows that are as they were last
// sent. That is the default where people edit rows, and a rerun must not undo their work.
// It also stands in for a file's watermark, which would miss a row that comes late.
func Mirrors(t *job.Transfer, to endpoint.Description) bool {
	if t.Mirror != nil {
		return *t.Mirror
	}
	return isMatched(to) || t.From.Watermark != "" && (t.Deletes || t.From.File != "")
}

func (p *planner) checkKey() {
	t, load := p.Job, &p.Load
	for _, k := range load.Key {
		if info := p.Fields[k].Info; info.Volatile {
			p.fail(p.Fields[k].Written.Pos, "the key column %s would change from run to run", load.Schema[k].Name)
		}
	}
	if id := load.Schema.Index(p.ID); p.ID != "" && id >= 0 {
		p.IDIsKey = slices.Equal(load.Key, []int{id})
		if !p.IDIsKey {
			p.fail(cmp.Or(p.Fields[id].Written.Pos, t.Pos), "%s is the row's id, so it must be the whole key if it is loaded", p.ID).
				WithFix("set key: [%s], or list the other columns under fields", p.ID)
		}
	}
	for i, f := range load.Schema {
		if f.Locates && len(load.Key) > 0 && !slices.Contains(load.Key, i) {
			p.fail(t.At("key"), "%s is part of a row's identity, so it must be in the key", f.Name)
		}
		if f.UpdateOnly && slices.Contains(load.Key, i) {
			p.fail(t.At("key"), "%s cannot be in the key, since a row is created without it", f.Name).WithFix("choose another key")
		}
	}
	if t.Newest == "" {
		return
	}
	load.Newest = p.loaded(t.At("newest"), t.Newest)
	if load.Newest < 0 {
		return
	}
	switch f := load.Schema[load.Newest]; {
	case f.Kind == data.Bool, f.Kind == data.UUID, f.Choices != nil:
		p.fail(t.At("newest"), "newest must be a time or a number, and %s is of type %s", f.Name, f.Type)
	case f.CreateOnly:
		p.fail(t.At("newest"), "newest cannot be %s, which is written only when a row is created", f.Name)
	}
}

// loaded returns the index of a column that the transfer writes, or -1.
func (p *planner) loaded(at fault.Pos, name string) int {
	i := p.Load.Schema.Index(name)
	switch {
	case i >= 0:
	case p.table.Schema.Index(name) >= 0:
		p.fail(at, "no field gives a value to %s", name).WithFix("add it under fields")
	case p.table.Schema != nil:
		p.problems = append(p.problems, fault.NoSuch(at, "table "+p.table.Place.Table, "column", name, p.table.Schema.Names()))
	default:
		p.problems = append(p.problems, fault.NoSuch(at, "the destination", "column", name, p.Load.Schema.Names()))
	}
	return i
}

// checkNeeded finds what would make every row fail. An upsert may lack such a
// column and still update.
func (p *planner) checkNeeded() {
	if mode := p.Load.Mode; mode == endpoint.Upsert || mode == endpoint.UpdateOnly {
		return
	}
	for _, f := range p.table.Schema {
		if f.Needed && p.Load.Schema.Index(f.Name) < 0 {
			p.fail(p.Job.At("fields"), "table %s needs a value for %s in every new row", p.table.Place.Table, f.Name).WithFix("add it under fields")
		}
	}
}

// chooseColumns decides what to read, and points the fields into that.
func (p *planner) chooseColumns() {
	read := func(column int) int {
		if !slices.Contains(p.Columns, column) {
			p.Columns = append(p.Columns, column)
		}
		return slices.Index(p.Columns, column)
	}
	source := p.Ends.Source.Schema()
	// An append knows a row by all that the source says of it, whatever is mapped.
	if p.Load.Mode == endpoint.Append {
		for _, name := range slices.Sorted(slices.Values(source.Names())) {
			read(source.Index(name))
		}
	}
	for i := range p.Fields {
		for _, in := range p.Fields[i].inputs() {
			if in.Column >= 0 {
				in.Column = read(in.Column)
			}
		}
	}
	if p.Formulas != nil {
		for _, column := range p.Formulas.Columns() {
			read(column)
		}
	}

	name := p.Job.From.Watermark
	if name == "" {
		return
	}
	if p.Log != nil {
		for _, column := range p.Log.Key {
			p.RowID = append(p.RowID, read(column))
		}
		p.Watermark = p.RowID[0]
		return
	}
	column := p.sourceColumn(p.Job.From.At("watermark"), name)
	if column < 0 {
		return
	}
	if kind := source[column].Kind; kind == data.Bool || kind == data.UUID {
		p.fail(p.Job.From.At("watermark"), "a watermark must be a time, a rising number or a row version, and %s is of type %s", name, kind)
	}
	if p.Job.From.File == "" {
		p.Watermark = read(column)
	} else {
		p.FileMark = read(column)
	}
}

// ShardColumn returns the source column that the source may divide into shards
// by itself, or -1. It is the key, and an integer that is copied unchanged.
func (t *Transfer) ShardColumn() int {
	if len(t.Load.Key) != 1 {
		return -1
	}
	f := t.Fields[t.Load.Key[0]]
	if to := t.Load.Schema[t.Load.Key[0]]; f.Column < 0 || to.Kind != data.Int || to.Choices != nil || t.Source.Schema()[t.Columns[f.Column]].Kind != data.Int {
		return -1
	}
	return t.Columns[f.Column]
}

// Needed returns what is still needed of the source once the Share is computed,
// as indexes in Columns: of the rows that pass its filter, and of every row.
func (t *Transfer) Needed() (passing, every []int) {
	for i, column := range t.Columns {
		if t.Load.Mode == endpoint.Append || i == t.Watermark || slices.Contains(t.RowID, i) || slices.Contains(t.Share.Columns(), column) {
			every = append(every, i)
		}
	}
	for i := range t.Fields {
		for _, in := range t.Fields[i].inputs() {
			switch {
			case in.Column < 0:
			case slices.Contains(t.Load.Key, i): // a row that is left out is still there, and is not to be deleted
				every = append(every, in.Column)
			default:
				passing = append(passing, in.Column)
			}
		}
	}
	return passing, every
}
