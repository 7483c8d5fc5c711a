package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/link"
	"github.com/sluice/sluice/internal/mask"
)

// A Target is a table that a reference looks in.
type Target struct {
	formula.Table
	endpoint.Description
	// By are the columns that the row is found by. With none, it is found by its identity.
	By []string
	// If they are a transfer's key, one of these is set, by whether letter case counts in it.
	Exact, IgnoresCase bool
	// Loader is the transfer that the reference names, or nil.
	Loader *job.Transfer
}

// A Reference is how a field finds the row that it points to.
type Reference struct {
	// Inputs are all that the options need of a source row.
	Inputs  []Input
	Options []Option
	// Missing is what becomes of a key that no option matches.
	Missing Missing
	// AmbiguousIsNull leaves the field empty for a key with several matches.
	AmbiguousIsNull bool
	Split           string
	// List is set if the column holds any number of references.
	List endpoint.List
	// Typed means that the value must name its table.
	Typed            bool
	Cycles, Together bool
	// Copies means that it takes a column which may change. ByID means that every option is given the row's id.
	Copies, ByID bool
}

// Missing is what to do when no row has the key.
type Missing string

// The answers, as a job file names them. The zero Missing rejects the row.
const (
	MissingNull    Missing = "null"
	MissingAddress Missing = "address"
)

// An Option is one place to look. The first that has a match gives the value.
type Option struct {
	Place endpoint.Place
	// Transfer loads the row, if the job says which does.
	Transfer string
	// Group is an index in the plan's Lookups.
	Group int
	// Key and When are indexes in the reference's Inputs. When is -1 if there is no condition.
	Key  []int
	When int
	// Default marks a key that the job gives, rather than the row.
	Default bool
	// Loader is the transfer that Transfer names, or nil.
	Loader *job.Transfer
	// Spelled means that the group's Fields go on with the key, so that its spelling can be checked.
	// With Exact it must be spelled as it was asked for.
	Spelled, Exact bool
	// Masks is nil, or has for each part of the key its mask or nil.
	Masks []*mask.Mask
	// Link, if set, makes the value to look for from a source's id.
	Link  func(data.Value) data.Value
	group formula.Group
}

func (o Option) masked() bool { return o.Masks != nil }

// inputs returns where the field's values come from.
func (f *Field) inputs() []*Input {
	if f.Reference == nil {
		return []*Input{&f.Input}
	}
	inputs := make([]*Input, len(f.Reference.Inputs))
	for i := range inputs {
		inputs[i] = &f.Reference.Inputs[i]
	}
	return inputs
}

// maxImplied is the most tables that a bare id is looked for in.
const maxImplied = 3

// withReferences returns the fields with each bare id for a reference column made
// a reference by id, so that it is checked, and waits for its row, like any other.
func withReferences(fields []job.Field, table data.Schema) []job.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		if c := table.Index(f.Name); c >= 0 && f.Options == nil && len(table[c].Targets) <= maxImplied && table[c].ReadOnly == "" {
			for _, target := range table[c].Targets {
				f.Options = append(f.Options, job.Reference{Located: f.Located, Table: target, Key: []job.Expression{f.Value}})
			}
		}
	}
	return fields
}

// bindReference plans a reference, and returns the type of its values.
func (p *planner) bindReference(f job.Field, isKey bool) (*Reference, data.Type) {
	var column data.Field
	if c := p.table.Schema.Index(f.Name); c >= 0 {
		column = p.table.Schema[c]
	}
	ref := &Reference{Typed: column.Targets != nil, List: p.table.Rules[column.Name].List, ByID: true}
	bind := func(expressions ...job.Expression) (indexes []int) {
		for _, e := range expressions {
			indexes, ref.Inputs = append(indexes, len(ref.Inputs)), append(ref.Inputs, p.input(e, isKey))
		}
		return indexes
	}
	var defaults []Option
	gives := data.Type{Kind: data.Any}
	for _, r := range f.Options {
		o, ok := p.findTarget(f, r, column, &gives)
		if !ok {
			continue
		}
		o.Key, o.When = bind(r.Key...), -1
		if r.When.Text != "" {
			o.When = bind(r.When)[0]
		}
		ref.Options = append(ref.Options, o)
		if r.Default != nil {
			o.Key, o.Default = bind(literals(r.Default)...), true
			defaults = append(defaults, o)
		}
		if r.Missing != "reject" {
			ref.Missing = cmp.Or(ref.Missing, Missing(r.Missing))
		}
		ref.AmbiguousIsNull = ref.AmbiguousIsNull || r.Ambiguous == "null"
		ref.Together = ref.Together || r.Together
		ref.Copies, ref.ByID = ref.Copies || r.Gives != "", ref.ByID && r.Ref == "" && r.Match == nil && r.Default == nil
		ref.Split, ref.Cycles = cmp.Or(ref.Split, r.Split), ref.Cycles || r.Cycles
		if ref.List == nil && (r.Split != "" || ref.Missing == MissingAddress) || ref.List != nil && len(r.Key) > 1 {
			p.fail(r.Pos, "split and missing: address are for a list of parties, whose key is one value")
		}
	}
	if ref.Together && link.IsColumn(p.linkColumn) {
		p.fail(f.Pos, "rows that are created together with their parent cannot have a link here, as their ids do not come back").
			WithFix("give them a key, or remove together")
	}
	ref.Options = append(ref.Options, defaults...)
	if ref.List != nil {
		gives = data.Type{Kind: data.Text}
	}
	return ref, gives
}

// literals returns formulas for values that the job gives as they are.
func literals(values []job.Expression) []job.Expression {
	values = slices.Clone(values)
	for i, v := range values {
		if !v.Formula {
			values[i].Formula, values[i].Text = true, "'"+strings.ReplaceAll(v.Text, "'", "''")+"'"
		}
	}
	return values
}

// findTarget describes the table that an option looks in, and sets the type of what it gives.
func (p *planner) findTarget(f job.Field, r job.Reference, column data.Field, gives *data.Type) (Option, bool) {
	at := cmp.Or(r.At("ref"), f.Pos)
	target, err := p.Refer(r)
	if err != nil {
		p.problems = append(p.problems, fault.At(at, err))
		return Option{}, false
	}
	o := Option{Place: target.Place, Transfer: r.Ref, Loader: target.Loader, group: formula.Group{Table: target.Table}}
	problems := len(p.problems)
	find := func(at fault.Pos, name string) data.Field {
		if i := target.Schema.Index(name); i >= 0 {
			p.checkVisible(at, target.Place.Table, target.Schema[i])
			return target.Schema[i]
		}
		p.problems = append(p.problems, fault.NoSuch(at, "table "+target.Place.Table, "column", name, target.Schema.Names()))
		return data.Field{}
	}

	identity := cmp.Or(r.Gives, target.Identity)
	switch pointsThere := target.Place.Store == p.table.Place.Store && slices.Contains(column.Targets, target.Place.Table); {
	case column.Targets != nil && (!pointsThere || identity != target.Identity):
		p.fail(at, "%s cannot point to %s", f.Name, target.Place).WithFix("it takes the id of a row in %s", strings.Join(column.Targets, " or "))
	case identity == "":
		p.fail(at, "table %s has no one column that identifies a row", target.Place.Table).WithFix("name the column to take with gives")
	default:
		given := find(r.At("gives"), identity)
		o.group.Fields, *gives = []string{given.Name}, portable(given.Type)
		if target.By == nil {
			target.By = []string{identity}
		}
		if target.Loader != nil && target.Loader.Link != nil {
			target.By = []string{""}
			target.By[0], o.Link = linkInto(target.Description, target.Loader.Link)
		}
		for i, name := range target.By {
			key := find(r.At("match"), name)
			o.group.Keys = append(o.group.Keys, key)
			if m := p.maskFor(target.Name, key, true); m != nil {
				o.Masks = append(o.Masks, make([]*mask.Mask, len(target.By)-len(o.Masks))...)
				o.Masks[i] = m
			}
		}
		folds := slices.ContainsFunc(o.group.Keys, func(k data.Field) bool { return k.FoldsCase || k.FoldsAccents })
		o.Exact, o.Spelled = folds && target.Exact, folds && !target.IgnoresCase
		if o.Spelled {
			o.group.Fields = append(o.group.Fields, o.group.Keys.Names()...)
		}
	}
	return o, len(p.problems) == problems
}

// groupReferences gives the options that search one table in one way the same group.
func (p *planner) groupReferences() {
	for _, f := range p.Fields {
		for i := 0; f.Reference != nil && i < len(f.Reference.Options); i++ {
			o := &f.Reference.Options[i]
			o.Group = slices.IndexFunc(p.Lookups, func(g formula.Group) bool {
				return g.Table == o.group.Table && slices.Equal(g.Keys.Names(), o.group.Keys.Names()) && slices.Equal(g.Fields, o.group.Fields)
			})
			if o.Group < 0 {
				o.Group, p.Lookups = len(p.Lookups), append(p.Lookups, o.group)
			}
		}
	}
}

// describe says in a few words what some options look for.
func describe(options []job.Reference) string {
	texts := func(expressions []job.Expression) (s []string) {
		for _, e := range expressions {
			s = append(s, e.Text)
		}
		return s
	}
	var parts []string
	for _, r := range options {
		s := fmt.Sprintf("the row of %s with %s %s", cmp.Or(r.Ref, r.Table),
			cmp.Or(strings.Join(r.Match, ", "), "key"), strings.Join(texts(r.Key), ", "))
		if r.When.Text != "" {
			s += " when " + r.When.Text
		}
		if r.Default != nil {
			s += ", or else " + strings.Join(texts(r.Default), ", ")
		}
		if r.Missing != "" && r.Missing != "reject" {
			s += ", or else " + r.Missing
		}
		if r.Ambiguous == "null" {
			s += ", or null if there are several"
		}
		parts = append(parts, s)
	}
	return strings.Join(parts, "; ")
}

// A Referral is one field's need for the rows of a table.
type Referral struct {
	Field string
	job.Reference
	// Fixed, if set, is why the field cannot be filled in afterwards.
	Fixed string
	// Tables is how many tables the column may point to.
	Tables int
}

// Referrals lists a transfer's references. source is nil if it cannot be opened yet.
func Referrals(t *job.Transfer, table endpoint.Description, source data.Schema) (referrals []Referral) {
	fields := t.Fields
	for i := 0; t.Fields == nil && i < len(source); i++ {
		fields = append(fields, job.Field{Name: source[i].Name})
	}
	for _, f := range withReferences(fields, table.Schema) {
		var column data.Field
		if c := table.Schema.Index(f.Name); c >= 0 {
			column = table.Schema[c]
		}
		for _, r := range f.Options {
			if r.File.Text == "" {
				referrals = append(referrals, Referral{f.Name, r, whyFixed(t, table, f.Name, column), len(column.Targets)})
			}
		}
	}
	return referrals
}

func whyFixed(t *job.Transfer, table endpoint.Description, name string, column data.Field) string {
	switch {
	case table.Key != nil || slices.ContainsFunc(t.Key, func(k string) bool { return strings.EqualFold(k, name) }):
		return "it is part of the key"
	case slices.ContainsFunc(t.OnCreate, func(k string) bool { return strings.EqualFold(k, name) }):
		return "it is listed under on_create"
	case len(t.Key) == 0:
		return "the transfer has no key"
	case t.Mode == endpoint.Replace || t.To.File != "":
		return "the destination is written anew"
	case column.NotNull || column.CreateOnly:
		return "a row cannot be created without it"
	}
	return ""
}
