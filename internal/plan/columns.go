package plan

import (
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// takesNewColumns reports whether the job says what to do with a column that the table lacks.
func (p *planner) takesNewColumns() bool {
	return p.Job.NewColumns == job.AddColumns || p.Job.NewColumns == job.IgnoreColumns
}

// placeNewColumns returns the fields to load. It leaves out those that the
// table lacks, or else lists them at its end, where they will be once they are added.
func (p *planner) placeNewColumns(fields []job.Field) (loaded []job.Field) {
	if p.table.Schema == nil || !p.takesNewColumns() {
		return fields
	}
	for _, f := range fields {
		switch {
		case p.table.Schema.Index(f.Name) >= 0:
		case slices.ContainsFunc(p.keyNames(), func(k string) bool { return data.Schema{{Name: f.Name}}.Index(k) == 0 }):
			// No row would have the key, so every row would be added again.
			p.fail(p.Job.At("key"), "table %s lacks the key column %s", p.table.Place.Table, f.Name).
				WithFix("add it and fill it in the rows that are there; new_columns does not add a key")
		case p.Job.NewColumns == job.IgnoreColumns:
			p.Notes = append(p.Notes, "column "+f.Name+" is left out: table "+p.table.Place.Table+" has none of that name")
			continue
		default:
			p.NewColumns = append(p.NewColumns, data.Field{Name: f.Name})
		}
		loaded = append(loaded, f)
	}
	if len(loaded) == len(p.NewColumns) {
		p.fail(p.Job.At("new_columns"), "table %s has none of the source's columns", p.table.Place.Table).
			WithFix("check that it is the right table; for a file with no header, set header_row: none and list the columns under names")
	}
	p.table.Schema = slices.Concat(p.table.Schema, p.NewColumns)
	return loaded
}

// proposeNewColumns gives those that are to be added their types.
func (p *planner) proposeNewColumns(wanted data.Schema, declared []*data.Type) {
	if p.NewColumns == nil {
		return
	}
	for i, f := range p.NewColumns {
		at := wanted.Index(f.Name)
		p.NewColumns[i] = p.toCreate(wanted[at], declared[at])
	}
	proposed, err := p.Ends.Destination.Propose(p.NewColumns, nil)
	if err != nil {
		p.problems = append(p.problems, fault.At(p.Job.At("new_columns"), err))
		return
	}
	p.NewColumns = proposed
	copy(p.table.Schema[len(p.table.Schema)-len(proposed):], proposed)
	for _, f := range proposed {
		p.Notes = append(p.Notes, "column "+f.Name+" will be added to "+p.table.Place.Table+", as "+f.Type.String())
	}
}

// toCreate returns a field as it is wanted in a column that does not exist yet.
func (p *planner) toCreate(f data.Field, declared *data.Type) data.Field {
	switch {
	case declared != nil:
		f.Type = *declared
	case p.Job.To.File != "":
		f.Type = data.Type{Kind: data.Any}
	case p.Joined != nil:
		f = p.Joined(f)
	}
	return f
}
