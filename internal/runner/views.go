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
)

type view struct {
	endpoint.View
	store endpoint.Viewer
	pos   fault.Pos
	// setting is what the state keeps its count under, and loaders are the run's transfers into its tables.
	setting string
	loaders []*Transfer
}

// prepareViews checks the views that one of the run's transfers has a part in.
func (r *Run) prepareViews(ctx context.Context) error {
	var problems []error
	for _, v := range r.job.Views {
		child, parent := r.tableOf(v.Child), r.tableOf(v.Parent)
		connection := cmp.Or(child.Connection, parent.Connection)
		switch {
		case connection == "":
			problems = append(problems, fault.NoSuch(v.At("child"), "the job", "transfer into a database named", v.Child, r.job.TransferNames()))
		case cmp.Or(parent.Connection, connection) != connection || !r.job.Connection(connection).Syntax().SQL:
			problems = append(problems, fault.Invalidf(v.Pos, "view %s needs its child and its parent in one SQL database", v.Name))
		case r.loadersOf(connection, child.Table, parent.Table) != nil:
			problems = append(problems, r.prepareView(ctx, v, connection, child.Table, parent.Table))
		}
	}
	return errors.Join(problems...)
}

func (r *Run) loadersOf(connection string, tables ...string) (loaders []*Transfer) {
	for _, t := range r.Transfers {
		if t.Job.To.Connection == connection && slices.Contains(tables, t.Job.To.Table) {
			loaders = append(loaders, t)
		}
	}
	return loaders
}

// tableOf takes a transfer's name or, for a table that the job does not load, the table's.
func (r *Run) tableOf(name string) job.End {
	if t := r.job.Transfer(name); t != nil {
		return t.To.End
	}
	for _, t := range r.job.Transfers {
		if t.To.Table == name {
			return t.To.End
		}
	}
	return job.End{Table: name}
}

// joined returns what gives a new column of the transfer's table the join that a view has on it.
func (r *Run) joined(t *job.Transfer) func(data.Field) data.Field {
	return func(f data.Field) data.Field {
		isColumn := func(name string) bool { return strings.EqualFold(name, f.Name) }
		for _, v := range r.job.Views {
			child, parent := r.tableOf(v.Child), r.tableOf(v.Parent)
			if child.Connection != t.To.Connection || child.Table != t.To.Table || !slices.ContainsFunc(v.Join, isColumn) {
				continue
			}
			f.Join = &data.Join{Parent: parent.Table, Columns: len(v.Join)}
			// The parent's table may be yet to be made, from its transfer's types.
			for _, loader := range r.job.Transfers {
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

func (r *Run) prepareView(ctx context.Context, v job.View, connection, child, parent string) error {
	opened, err := r.connections.open(ctx, connection)
	if err != nil {
		return err
	}
	prepared := view{
		View: endpoint.View{Name: v.Name, Child: child, Parent: parent, Join: v.Join}, store: opened.Views, pos: v.Pos,
		setting: fmt.Sprintf("children of %s waiting for %s by %s", r.job.Address(job.End{Connection: connection, Table: child}), parent, v.Join),
		loaders: r.loadersOf(connection, child, parent),
	}
	for _, c := range v.Columns {
		prepared.Columns = append(prepared.Columns, endpoint.ViewColumn{Name: c.Name, From: c.Path})
	}
	r.views = append(r.views, prepared)
	return fault.At(v.Pos, prepared.store.CheckView(ctx, prepared.View))
}

// ViewNames returns the views that the run makes or keeps up to date.
func (r *Run) ViewNames() (names []string) {
	for _, v := range r.views {
		names = append(names, v.Name)
	}
	return names
}

// outdateViews drops the counts of the views whose tables this run, or an attempt before it, may have written.
func (r *Run) outdateViews(ctx context.Context) error {
	for _, v := range r.views {
		wrote := slices.ContainsFunc(v.loaders, func(t *Transfer) bool {
			c := t.Progress.Counts()
			return c.Created+c.Updated+c.Deleted > 0 || t.err != nil || t.Job.Mode == endpoint.Replace
		})
		if !wrote && r.earlier == nil && !r.opts.Full {
			continue
		}
		if err := r.state.SetSetting(ctx, v.setting, nil); err != nil {
			return err
		}
	}
	return nil
}

// finishViews makes the views. Counting the waiting children reads a whole join, so a count is kept until it is outdated.
func (r *Run) finishViews(ctx context.Context) (summaries []ViewSummary, err error) {
	if r.opts.Within != nil && r.opts.Within.Step.LeavesViews {
		return nil, nil
	}
	for _, v := range r.views {
		s, err := r.finishView(ctx, v)
		if err != nil {
			return summaries, fault.At(v.pos, err)
		}
		summaries = append(summaries, s)
	}
	return summaries, nil
}

func (r *Run) finishView(ctx context.Context, v view) (s ViewSummary, err error) {
	var counted *ViewSummary
	if err := r.state.Setting(ctx, v.setting, &counted); err != nil {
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
	return s, r.state.SetSetting(ctx, v.setting, s)
}

// FinishViews does the step of a run that has only its views left to make.
func (r *Run) FinishViews(ctx context.Context) ([]ViewSummary, error) {
	r.state = r.opts.Within.Store
	return r.finishViews(ctx)
}
