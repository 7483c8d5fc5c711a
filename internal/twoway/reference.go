package twoway

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/twoway/record"
)

// A reference is a field whose columns point to the rows of a sync, which may be its own.
type reference struct {
	plan *Plan
	// side has the parent's side for each of the field's, and column the parent's column that the field holds there.
	side   [2]record.Side
	column [2]data.Field
}

// Link finds the syncs that a plan's fields refer to, and completes the plan.
// A lookup or a foreign key needs no ref, if the table that it points to is synced.
func (p *Plan) Link(ctx context.Context, j *job.Job, planOf func(*job.Sync) (*Plan, error)) error {
	var problems []error
	for f := range p.fields {
		field := &p.fields[f]
		targets, err := p.targets(ctx, f)
		if err != nil {
			return err
		}
		if parent := cmp.Or(j.Sync(field.Ref), p.implied(j, field, targets)); parent != nil {
			plan, err := planOf(parent)
			if err != nil {
				return err
			}
			problems = append(problems, p.refer(f, plan, targets))
			continue
		}
		for _, s := range record.Sides {
			if c := p.column(s, f); c.Targets != nil && (len(c.Targets) > 1 || p.column(s.Other(), f).Kind != data.UUID) {
				return fault.Invalidf(field.Pos, "%s refers to %s, which no sync of the job keeps alike", c.Name, strings.Join(c.Targets, " or ")).
					WithFix("add a sync for that table, between the same connections")
			}
		}
		problems = append(problems, cmp.Or(field.into[0].check(field.Pos, p.job.Timezone != ""), field.into[1].check(field.Pos, p.job.Timezone != "")))
	}
	return errors.Join(problems...)
}

// A target is a table that a column may point to, and its column that is meant if that is not its id.
type target struct{ table, column string }

func (p *Plan) targets(ctx context.Context, f int) (all [2][]target, err error) {
	for s, t := range p.tables {
		for _, name := range t.columns[f].Targets {
			all[s] = append(all[s], target{table: name})
		}
		if t.catalog != nil && t.outline == nil && t.ID == "" {
			t.outline = new(endpoint.Outline)
			*t.outline, err = t.catalog.Outline(ctx, t.Place.Table)
		}
		for i := 0; t.outline != nil && i < len(t.outline.ForeignKeys); i++ {
			if key := t.outline.ForeignKeys[i]; slices.Equal(key.Columns, []string{t.columns[f].Name}) {
				all[s] = append(all[s], target{key.Parent, strings.Join(key.ParentColumns, "")})
			}
		}
	}
	return all, err
}

// implied returns the one sync of the job whose table a field's columns point to, or nil.
func (p *Plan) implied(j *job.Job, f *field, targets [2][]target) (parent *job.Sync) {
	for i := range j.Syncs {
		s := &j.Syncs[i]
		pointed := 0
		for _, side := range s.Between {
			own := p.sideNamed(side.Connection)
			if own != record.Neither && slices.ContainsFunc(targets[own], func(t target) bool { return job.SameTable(t.table, side.Table) }) {
				pointed++
			}
		}
		// A column with no foreign key may well hold the other side's ids, unless that is a lookup.
		isLookup := f.into[0].to.Targets != nil || f.into[1].to.Targets != nil
		if f.Map == "" && p.job.SharesConnections(s) && (pointed == 2 || pointed == 1 && (isLookup || targets[0] == nil || targets[1] == nil)) {
			if parent != nil {
				return nil
			}
			parent = s
		}
	}
	return parent
}

// refer chooses, on each side, the parent's column that a field holds: the one that its
// foreign key names, or else the parent's id or its pair, whichever is of the field's type.
func (p *Plan) refer(f int, parent *Plan, targets [2][]target) error {
	ref := &reference{plan: parent}
	for _, s := range record.Sides {
		ref.side[s] = parent.sideNamed(p.tables[s].name)
		t, own := parent.tables[ref.side[s]], p.column(s, f)
		var candidates []data.Field
		for _, target := range targets[s] {
			if c := t.Schema.Index(target.column); c >= 0 && job.SameTable(target.table, t.Place.Table) {
				candidates = append(candidates, t.Schema[c])
			}
		}
		for _, columns := range [][]int{t.id, t.pair} {
			if len(columns) == 1 && t.columns[columns[0]].Kind == own.Kind {
				candidates = append(candidates, t.columns[columns[0]])
			}
		}
		if candidates == nil || own.Targets != nil && !slices.Contains(own.Targets, t.Place.Table) {
			return fault.Invalidf(p.fields[f].Pos, "%s cannot refer to a row of %s", own.Name, t.Place.Table)
		}
		ref.column[s] = candidates[0]
	}
	p.fields[f].parent = ref
	return nil
}

// parents returns the plans that its fields refer to.
func (p *Plan) parents() (plans []*Plan) {
	for _, f := range p.fields {
		if f.parent != nil {
			plans = append(plans, f.parent.plan)
		}
	}
	return plans
}

// A link is what a reference comes to on the other side.
type link struct {
	value data.Value
	err   error
}

// errWaiting lies under the error of a reference whose row has no partner yet.
var errWaiting = errors.New("")

// follow returns, by its encoding, what each of a side's references comes to on the other side.
func (ref *reference) follow(ctx context.Context, parent *Sync, from record.Side, values []data.Value) (map[string]link, error) {
	here, there := ref.side[from], ref.side[from.Other()]
	own, other := ref.plan.tables[here], ref.plan.tables[there]
	links := map[string]link{}
	var asked, keys []string
	converter := convert.New(data.Field{Type: ref.column[from].Type}, convert.Options{})
	for _, v := range values {
		name := encode([]data.Value{v}, []int{0})
		if _, known := links[name]; known {
			continue
		}
		links[name] = link{err: fault.Rowf("no row of %s has this key", own.Place.Table)}
		if key, err := converter.Convert(v); err == nil {
			asked, keys = append(asked, name), append(keys, encode([]data.Value{key}, []int{0}))
		}
	}

	ids, idColumns := make([]string, len(keys)), data.Span(0, len(own.id))
	err := own.search(ctx, []string{ref.column[from].Name}, keys, own.columns.Project(own.id).Names(), func(k int, id []data.Value) {
		ids[k] = encode(id, idColumns)
	})
	if err != nil {
		return nil, err
	}
	records, err := parent.book.load(ctx, here, ids)
	if err != nil {
		return nil, err
	}
	partners := make([]string, len(ids))
	for k, it := range records {
		if ids[k] != "" {
			partners[k], links[asked[k]] = it.IDs[there], parent.unpaired(it, there)
		}
	}
	found := make([]data.Value, len(ids))
	column := ref.column[from.Other()].Name
	err = other.search(ctx, other.columns.Project(other.id).Names(), partners, []string{column}, func(k int, cells []data.Value) { found[k] = cells[0] })
	for k, v := range found {
		if v.Kind() == data.UUID {
			v = data.RefValue(v.UUID(), other.Place.Table)
		}
		if !isBlank(v) {
			links[asked[k]] = link{value: v}
		}
	}
	return links, err
}

// newRow stands in a rehearsal for a reference to a row that would have been created.
var newRow = data.TextValue("(a new row)")

// unpaired returns what a reference to a record comes to, if that has no row on a side.
func (s *Sync) unpaired(it *item, side record.Side) link {
	if s.Rehearse && it.stored.known() && !it.Paired() && !it.Is(record.Open|record.Deleted) && s.Plan.tables[side].creates {
		return link{value: newRow}
	}
	return link{err: &fault.Error{
		Class: fault.BadRow, Msg: progress.CauseWaiting + s.Plan.job.Name + ", which " + s.Plan.tables[side].name + " lacks", Err: errWaiting,
	}}
}
