package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/state"
)

type view struct {
	endpoint.View
	store endpoint.Viewer
	pos   fault.Pos
	// setting is what the state keeps its count under, and loaders are the run's transfers into its tables.
	setting string
	loaders []*Transfer
}

// A viewSet checks and makes the views that a run's transfers have a part in.
type viewSet struct {
	job         *job.Job
	selection   *selection
	connections *connections
	views       []view
}

// prepare checks the views that one of the run's transfers has a part in.
func (vs *viewSet) prepare(ctx context.Context) error {
	var problems []error
	for _, v := range vs.job.Views {
		child, parent := tableOf(vs.job, v.Child), tableOf(vs.job, v.Parent)
		connection := cmp.Or(child.Connection, parent.Connection)
		switch {
		case connection == "":
			problems = append(problems, fault.NoSuch(v.At("child"), "the job", "transfer into a database named", v.Child, vs.job.TransferNames()))
		case cmp.Or(parent.Connection, connection) != connection || !vs.job.Connection(connection).Syntax().SQL:
			problems = append(problems, fault.Invalidf(v.Pos, "view %s needs its child and its parent in one SQL database", v.Name))
		case vs.selection.loadersOf(connection, child.Table, parent.Table) != nil:
			problems = append(problems, vs.prepareView(ctx, v, connection, child.Table, parent.Table))
		}
	}
	return errors.Join(problems...)
}

// tableOf takes a transfer's name or, for a table that the job does not load, the table's.
func tableOf(j *job.Job, name string) job.End {
	if t := j.Transfer(name); t != nil {
		return t.To.End
	}
	for _, t := range j.Transfers {
		if t.To.Table == name {
			return t.To.End
		}
	}
	return job.End{Table: name}
}

// joined returns what gives a new column of the transfer's table the join that a view has on it.
func joined(j *job.Job, t *job.Transfer) func(data.Field) data.Field {
	return func(f data.Field) data.Field {
		isColumn := func(name string) bool { return strings.EqualFold(name, f.Name) }
		for _, v := range j.Views {
			child, parent := tableOf(j, v.Child), tableOf(j, v.Parent)
			if child.Connection != t.To.Connection || child.Table != t.To.Table || !slices.ContainsFunc(v.Join, isColumn) {
				continue
			}
			f.Join = &data.Join{Parent: parent.Table, Columns: len(v.Join)}
			// The parent's table may be yet to be made, from its transfer's types.
			for _, loader := range j.Transfers {
				i := slices.IndexFunc(loader.Types, func(declared job.Type) bool { return isColumn(declared.Name) })
				if i >= 0 && loader.To.Connection == t.To.Connection && loader.To.Table == parent.Table {
					f.Type, _ = data.ParseType(loader.Types[i].Type) // the job has been checked
				}
			}
			break
		}
		return f
	}
}

func (vs *viewSet) prepareView(ctx context.Context, v job.View, connection, child, parent string) error {
	opened, err := vs.connections.open(ctx, connection)
	if err != nil {
		return err
	}
	prepared := view{
		View: endpoint.View{Name: v.Name, Child: child, Parent: parent, Join: v.Join}, store: opened.Views, pos: v.Pos,
		setting: fmt.Sprintf("children of %s waiting for %s by %s", vs.job.Address(job.End{Connection: connection, Table: child}), parent, v.Join),
		loaders: vs.selection.loadersOf(connection, child, parent),
	}
	for _, c := range v.Columns {
		prepared.Columns = append(prepared.Columns, endpoint.ViewColumn{Name: c.Name, From: c.Path})
	}
	vs.views = append(vs.views, prepared)
	return fault.At(v.Pos, prepared.store.CheckView(ctx, prepared.View))
}

// ViewNames returns the views that the run makes or keeps up to date.
func (r *Run) ViewNames() (names []string) {
	for _, v := range r.views.views {
		names = append(names, v.Name)
	}
	return names
}

// outdate drops the counts of the views whose tables this run may have written, or of all.
func (vs *viewSet) outdate(ctx context.Context, store *state.Store, all bool) error {
	for _, v := range vs.views {
		wrote := slices.ContainsFunc(v.loaders, func(t *Transfer) bool {
			c := t.Progress.Counts()
			return c.Created+c.Updated+c.Deleted > 0 || t.err != nil || t.Job.Mode == endpoint.Replace
		})
		if !wrote && !all {
			continue
		}
		if err := store.SetSetting(ctx, v.setting, nil); err != nil {
			return err
		}
	}
	return nil
}

// finish makes the views. Counting the waiting children reads a whole join, so a count is kept until it is outdated.
func (vs *viewSet) finish(ctx context.Context, store *state.Store) (summaries []ViewSummary, err error) {
	for _, v := range vs.views {
		s, err := vs.finishView(ctx, store, v)
		if err != nil {
			return summaries, fault.At(v.pos, err)
		}
		summaries = append(summaries, s)
	}
	return summaries, nil
}

func (vs *viewSet) finishView(ctx context.Context, store *state.Store, v view) (s ViewSummary, err error) {
	var counted *ViewSummary
	if err := store.Setting(ctx, v.setting, &counted); err != nil {
		return s, err
	}
	s.Name = v.Name
	s.Exists, err = v.store.EnsureView(ctx, v.View)
	if err != nil {
		return s, err
	}
	if counted != nil && counted.Exists == s.Exists {
		s.Waiting = counted.Waiting
		return s, nil
	}
	s.Waiting, err = v.store.Waiting(ctx, v.View)
	if err != nil {
		return s, err
	}
	return s, store.SetSetting(ctx, v.setting, s)
}

// FinishViews does the step of a run that has only its views left to make.
func (r *Run) FinishViews(ctx context.Context) ([]ViewSummary, error) {
	r.session.state = r.opts.Within.Store
	return r.finishViews(ctx)
}

// finishViews makes the views, unless a later step of the run does.
func (r *Run) finishViews(ctx context.Context) ([]ViewSummary, error) {
	if r.opts.Within != nil && r.opts.Within.Step.LeavesViews {
		return nil, nil
	}
	return r.views.finish(ctx, r.session.state)
}
