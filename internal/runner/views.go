package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

type view struct {
	sqldb.View
	store viewer
	pos   fault.Pos
}

// A viewer is a database, here or behind a connector.
type viewer interface {
	CheckView(context.Context, sqldb.View) error
	EnsureView(context.Context, sqldb.View) (exists bool, err error)
	Waiting(context.Context, sqldb.View) (int64, error)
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
		case cmp.Or(parent.Connection, connection) != connection || r.job.Connection(connection).Kind() != job.Database:
			problems = append(problems, fault.Invalidf(v.Pos, "view %s needs its child and its parent in one SQL database", v.Name))
		case slices.ContainsFunc(r.Transfers, func(t *Transfer) bool {
			to := t.Job.To
			return to.Connection == connection && (to.Table == child.Table || to.Table == parent.Table)
		}):
			problems = append(problems, r.prepareView(ctx, v, connection, child.Table, parent.Table))
		}
	}
	return errors.Join(problems...)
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
	store, err := r.store(ctx, connection)
	if err != nil {
		return err
	}
	prepared := view{sqldb.View{Name: v.Name, Child: child, Parent: parent, Join: v.Join}, store.(viewer), v.Pos}
	for _, c := range v.Columns {
		prepared.Columns = append(prepared.Columns, sqldb.ViewColumn{Name: c.Name, From: c.Path})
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

func (r *Run) finishViews(ctx context.Context) (summaries []ViewSummary, err error) {
	for _, v := range r.views {
		s := ViewSummary{Name: v.Name}
		if s.Exists, err = v.store.EnsureView(ctx, v.View); err == nil {
			s.Waiting, err = v.store.Waiting(ctx, v.View)
		}
		if err != nil {
			return summaries, fault.At(v.pos, err)
		}
		summaries = append(summaries, s)
	}
	return summaries, nil
}
