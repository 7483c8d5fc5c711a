package plan

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/job"
)

// mapFields gives each destination column its source and its type. A field's
// Column is an index in the source's schema until chooseColumns.
func (p *planner) mapFields() {
	fields := p.Job.Fields
	if len(fields) == 0 {
		fields = p.matchByName()
	}
	fields = withReferences(p.placeNewColumns(p.withLink(fields)), p.table.Schema)
	// The table's order makes a row's hash independent of the order in the job and the source.
	slices.SortStableFunc(fields, func(a, b job.Field) int {
		return cmp.Compare(p.table.Schema.Index(a.Name), p.table.Schema.Index(b.Name))
	})
	wanted := p.bindSources(fields)
	declared := p.declaredTypes(wanted)
	if p.table.Schema != nil {
		p.proposeNewColumns(wanted, declared)
		p.bindColumns(fields)
	}
	if len(p.problems) > 0 {
		return
	}

	if p.table.Schema == nil {
		p.Load.Schema = wanted
	}
	for _, name := range p.keyNames() {
		if k := p.loaded(p.Job.At("key"), name); k >= 0 && !slices.Contains(p.Load.Key, k) {
			p.Load.Key = append(p.Load.Key, k)
		}
	}
	if p.table.Schema == nil && len(p.problems) == 0 {
		p.propose(wanted, declared)
	}
	for i := 0; i < len(fields) && len(p.problems) == 0; i++ {
		to := p.Load.Schema[i].Type
		if t := declared[i]; t != nil && t.Kind != to.Kind && (to.Kind == data.Text && to.Choices == nil || to.Kind == data.Any) {
			p.Fields[i].Declared, to = t, *t
		}
		p.checkKinds(fields[i], wanted[i].Kind, to)
	}
}

// matchByName maps every source column. One with no place to go is an error,
// since leaving it out would lose data without a word.
func (p *planner) matchByName() (fields []job.Field) {
	for _, f := range p.Ends.Source.Schema() {
		i := p.table.Schema.Index(f.Name)
		switch {
		case p.table.Schema != nil && f.ReadOnly != "" && (i < 0 || p.ID != "" && f.Name != p.ID):
			// A label, or what the source's system sets by itself.
		case p.isOnlyTheLink(f.Name):
		case f.Hidden != nil && f.Hidden():
			p.Notes = append(p.Notes, "column "+f.Name+" is left out: it is secured, and the user may not read it")
		case p.table.Schema != nil && i < 0 && !p.takesNewColumns():
			e := fault.NoSuch(p.Job.Pos, "table "+p.table.Place.Table, "column", f.Name, p.table.Schema.Names())
			e.Fix += " (to rename or leave out a source column, list the columns under fields in a job file)"
			if p.Ends.Destination.Features().Widener != nil {
				e.Fix += "; or set new_columns to add or ignore"
			}
			p.problems = append(p.problems, e)
		case i >= 0 && p.table.Schema[i].ReadOnly != "" && p.ID == "" && !p.onlyFinds(f.Name):
			p.Notes = append(p.Notes, "column "+f.Name+" is left out: "+p.table.Schema[i].ReadOnly)
		default:
			fields = append(fields, job.Field{Located: p.Job.Located, Name: f.Name, Value: job.Expression{Text: f.Name}})
		}
	}
	return fields
}

func (p *planner) sourceColumn(at fault.Pos, name string) int {
	source := p.Ends.Source.Schema()
	i := source.Index(name)
	if i < 0 {
		p.problems = append(p.problems, fault.NoSuch(at, "the source", "column", name, source.Names()))
	}
	return i
}

// keyNames returns the destination columns that identify a row.
func (p *planner) keyNames() []string {
	if p.linkColumn != "" {
		return []string{p.linkColumn}
	}
	if p.table.Key != nil {
		return p.table.Key
	}
	return p.Job.Key
}

// input binds a column or a formula. always evaluates it on filtered rows too.
func (p *planner) input(e job.Expression, always bool) Input {
	if !e.Formula {
		return Input{Column: p.sourceColumn(e.Pos, e.Text)}
	}
	p.spec.Fields = append(p.spec.Fields, formula.Formula{Text: e.Text, Pos: e.Pos, Comment: e.Comment, Always: always})
	return Input{Column: -1, Formula: len(p.spec.Fields) - 1}
}

// bindSources compiles the formulas, and returns the fields with the types that
// their values have before conversion.
func (p *planner) bindSources(fields []job.Field) data.Schema {
	p.spec = formula.Spec{Source: p.Ends.Source.Schema(), Options: p.Options, Now: p.Now, Describe: p.describeLookup, OpenMap: p.OpenMap}
	if w := p.Job.Where; w.Formula {
		p.spec.Where = &formula.Formula{Text: w.Text, Pos: w.Pos, Comment: w.Comment}
	}
	wanted := make(data.Schema, len(fields))
	for i, f := range fields {
		wanted[i].Name = f.Name
		// A row that is filtered out still has its key, for shards and deletes.
		isKey := slices.ContainsFunc(p.keyNames(), func(k string) bool { return wanted[i:i+1].Index(k) == 0 })
		bound := Field{Input: Input{Column: -1}, Written: f.Value}
		switch {
		case f.Options == nil:
			bound.Input = p.input(f.Value, isKey)
			if bound.Column >= 0 {
				wanted[i].Type = portable(p.spec.Source[bound.Column].Type)
			}
		case f.Options[0].File.Text != "":
			bound.Input, bound.ReadsFile, wanted[i].Kind = p.input(f.Options[0].File, isKey), true, data.Bytes
			bound.Written = job.Expression{Text: "the file at " + f.Options[0].File.Text, Pos: f.Pos}
		default:
			bound.Reference, wanted[i].Type = p.bindReference(f, isKey)
			bound.Written = job.Expression{Text: describe(f.Options), Pos: f.Pos}
		}
		p.Fields = append(p.Fields, bound)
	}
	if p.spec.Where != nil || p.spec.Fields != nil {
		p.compile(wanted)
	}
	p.groupReferences()
	for i := range wanted {
		if wanted[i].Name == p.linkColumn || p.Masks.kindOf(p.maskedTable(), wanted[i].Name) != "" {
			wanted[i].Type = data.Type{Kind: data.Text}
		}
	}
	return wanted
}

// portable returns what a source column's type says of its values, wherever they go.
func portable(t data.Type) data.Type {
	out := data.Type{Kind: t.Kind, Length: t.Length, Precision: t.Precision, Scale: t.Scale, Single: t.Single, Tick: t.Tick}
	if t.Kind == data.Int {
		out.Min, out.Max = t.Min, t.Max
	}
	return out
}

func (p *planner) compile(wanted data.Schema) {
	var err error
	if p.Formulas, err = formula.Compile(p.spec); err != nil {
		p.problems = append(p.problems, err)
		return
	}
	p.Lookups = slices.Clone(p.Formulas.Groups())
	for _, g := range p.Lookups {
		columns := p.Formulas.Tables()[g.Table]
		for _, name := range slices.Concat(g.Keys.Names(), g.Fields) {
			p.checkVisible(p.Job.Pos, g.Table.String(), columns[columns.Index(name)])
		}
		p.looksUpMasked = p.looksUpMasked || slices.ContainsFunc(g.Keys, func(k data.Field) bool { return p.lookupIsMasked(g.Table, k.Name) })
	}
	if p.Near != nil && !p.looksUpMasked {
		p.Share = p.Formulas.Divide(p.Near())
	}
	for i := range p.Fields {
		if f := &p.Fields[i]; f.Written.Formula {
			f.Info = p.Formulas.Field(f.Formula)
			wanted[i].Kind = f.Info.Kind
			if wanted[i].Kind <= data.Unset || wanted[i].Kind == data.Bad {
				wanted[i].Kind = data.Any
			}
		}
	}
}

// checkVisible refuses a looked-up column that would read as null whatever it holds.
func (p *planner) checkVisible(at fault.Pos, table string, column data.Field) {
	if column.Hidden != nil && column.Hidden() {
		p.problems = append(p.problems, ErrHidden(at, table, column.Name))
	}
}

// ErrHidden is the error for a lookup in a column that the user may not read.
func ErrHidden(at fault.Pos, table, column string) error {
	return fault.Invalidf(at, "column %s of %s is secured, and a lookup would find it empty since the user may not read it", column, table).
		WithFix("give each user a column security profile that reads it")
}

// declaredTypes returns the type that the job gives each field, or nil.
func (p *planner) declaredTypes(fields data.Schema) []*data.Type {
	types := make([]*data.Type, len(fields))
	for _, declared := range p.Job.Types {
		t, _ := data.ParseType(declared.Type) // the job has been checked
		if i := fields.Index(declared.Name); i >= 0 {
			types[i] = &t
		} else {
			p.problems = append(p.problems, fault.NoSuch(declared.Pos, "the transfer", "field", declared.Name, fields.Names()))
		}
	}
	return types
}

// onlyFinds reports whether a column is never written, since it is in the key of a transfer that only updates.
func (p *planner) onlyFinds(name string) bool {
	return p.table.Assigns && p.Load.Mode == endpoint.UpdateOnly && slices.Contains(p.keyNames(), name)
}

// bindColumns finds each field's column in a table that exists.
func (p *planner) bindColumns(fields []job.Field) {
	table := p.table.Schema
	for _, f := range fields {
		i := table.Index(f.Name)
		if i < 0 {
			p.problems = append(p.problems, fault.NoSuch(f.Pos, "table "+p.table.Place.Table, "column", f.Name, table.Names()))
			continue
		}
		switch column := table[i]; {
		case column.ReadOnly != "" && !p.onlyFinds(column.Name):
			p.fail(f.Pos, "column %s cannot be written: %s", column.Name, column.ReadOnly)
		case slices.Contains(p.Load.Schema.Names(), column.Name):
			p.fail(f.Pos, "column %s is given a value twice", column.Name)
		}
		p.Load.Schema = append(p.Load.Schema, table[i])
	}
}

// propose asks a missing destination which columns it would have.
func (p *planner) propose(wanted data.Schema, declared []*data.Type) {
	wanted = slices.Clone(wanted)
	for i := range wanted {
		wanted[i] = p.toCreate(wanted[i], declared[i])
	}
	var err error
	if p.Load.Schema, err = p.Ends.Destination.Propose(wanted, p.Load.Key); err != nil {
		p.problems = append(p.problems, fault.At(p.Job.At("to"), err))
	}
}

// checkKinds refuses a field that no row could pass.
func (p *planner) checkKinds(f job.Field, from data.Kind, to data.Type) {
	switch {
	case !convert.Possible(from, to):
		p.fail(f.Pos, "%s is of type %s, which cannot take a value of type %s", f.Name, to, from)
	case (from == data.Date || from == data.DateTime) && to.Kind == data.Instant && p.Options.Zone == nil:
		p.fail(f.Pos, "%s: %s", f.Name, convert.ErrNoZone.Msg).Fix = convert.ErrNoZone.Fix
	}
}
