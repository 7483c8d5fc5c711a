package plan

import (
	"slices"

	"github.com/sluice/sluice/internal/endpoint"
)

// applyPolicies gives each field what the transfer says of its link, of new rows, and of values that do not fit.
func (p *planner) applyPolicies() {
	for i := range p.Fields {
		// Keys that were cut or rounded could become one.
		f, isKey := &p.Fields[i], slices.Contains(p.Load.Key, i)
		f.Cuts = p.Job.TooLong == "truncate" && !isKey && f.Reference == nil
		f.Rounds = p.Job.TooPrecise == "round" && !isKey && f.Reference == nil
		if p.Load.Schema[i].Name == p.linkColumn {
			p.bindLink(f)
		}
	}
	at := p.Job.At("on_create")
	for _, name := range p.Job.OnCreate {
		if p.Job.Fields == nil && p.Load.Schema.Index(name) < 0 && p.table.Schema.Index(name) >= 0 {
			continue // the source has no such column
		}
		i := p.loaded(at, name)
		switch {
		case i < 0 || slices.Contains(p.Load.Key, i) || p.Load.Mode == endpoint.Append:
		case p.Load.Mode == endpoint.Replace || p.Job.To.File != "":
			p.fail(at, "on_create does not apply to a destination that is written anew")
		case p.Load.Schema[i].UpdateOnly || p.table.Rules[p.Load.Schema[i].Name].Waits != nil:
			p.fail(at, "on_create cannot list %s, which is set after its row has been created", name).
				WithFix("leave it out: a person's edit to it stays in any case, until the source changes that field")
		default:
			p.Load.Schema[i].CreateOnly, p.Fields[i].OnCreate = true, true
		}
	}
}

// Adjustment says what happens to the values of a column that are counted as adjusted.
func (t *Transfer) Adjustment(column string) string {
	i := t.Load.Schema.Index(column)
	switch kind := t.Load.Schema[i].Kind; {
	case t.Fields[i].Mask != nil:
		return "masked"
	case kind.IsTime():
		return "cut to whole seconds"
	case kind.IsNumber(), t.Fields[i].Declared != nil && t.Fields[i].Declared.Kind.IsNumber():
		return "rounded"
	}
	return "cut to fit"
}
