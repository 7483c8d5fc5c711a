package plan

import (
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/link"
)

// linkInto returns the column of a table that a link is kept in, and what makes its value from a source's id.
func linkInto(table endpoint.Description, l *job.Link) (column string, value func(data.Value) data.Value) {
	system := link.System(l.System)
	if derived := link.DerivedColumn(table); derived != "" {
		return derived, system.Deriver(table.Place.Table)
	}
	return system.Column(), system.Canonical
}

func (p *planner) chooseLinkColumn() {
	p.linkColumn, _ = linkInto(p.table, p.Job.Link)
	if p.table.Schema.Index(p.linkColumn) < 0 {
		p.problems = append(p.problems, link.ErrNoIDs(p.Job.At("link"), p.table))
	}
}

// withLink returns the fields with one more for the link, if the transfer has one.
func (p *planner) withLink(fields []job.Field) []job.Field {
	if p.linkColumn == "" {
		return fields
	}
	for _, f := range fields {
		if p.isIdentity(f.Name) {
			p.fail(f.Pos, "%s is the row's id, which link decides", f.Name).WithFix("leave it out, or use key in place of link")
		}
	}
	return append(slices.Clip(fields), job.Field{Located: p.Job.Link.Located, Name: p.linkColumn, Value: p.Job.Link.ID})
}

func (p *planner) isIdentity(name string) bool {
	return p.table.Identity != "" && p.table.Schema.Index(name) == p.table.Schema.Index(p.table.Identity)
}

// isOnlyTheLink reports whether a source column is the link's id, and has no column of its own to go to.
func (p *planner) isOnlyTheLink(name string) bool {
	l := p.Job.Link
	return l != nil && !l.ID.Formula && data.Schema{{Name: name}}.Index(l.ID.Text) == 0 && (p.table.Schema.Index(name) < 0 || p.isIdentity(name))
}

// bindLink makes the link's field give the row's key, under the id as the source spells it.
func (p *planner) bindLink(f *Field) {
	_, value := linkInto(p.table, p.Job.Link)
	f.Link = func(id data.Value) data.Value { return value(id).Labelled(id.String()) }
}
