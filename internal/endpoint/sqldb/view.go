package sqldb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// A joined is a View resolved against the catalog.
type joined struct {
	view, child, parent *dialect.Table
	on, list            string
	parentKey           string // a column that is null only where no parent matched
}

func (j *joined) ready() bool { return !j.child.Missing && !j.parent.Missing }

// CheckView validates as much of a view as the tables that exist allow. It writes nothing.
func (s *Store) CheckView(ctx context.Context, v endpoint.View) error {
	_, err := s.resolve(ctx, v)
	return err
}

// EnsureView creates a view or brings it up to date, and reports whether it
// now exists. It does not while a table is missing: call it after each load,
// and the run that finishes last makes the view.
func (s *Store) EnsureView(ctx context.Context, v endpoint.View) (exists bool, err error) {
	j, err := s.resolve(ctx, v)
	if err != nil || !j.ready() {
		return false, err
	}
	query := fmt.Sprintf("SELECT %s FROM %s c JOIN %s p ON %s", j.list, j.child.SQL, j.parent.SQL, j.on)
	// Defining a view makes its readers wait, so one that is as it should be is left alone.
	stamp := fmt.Sprintf("made by Sluice, definition %016x", xxh3.HashString(query))
	if strings.Contains(j.view.Stamp, stamp) {
		return true, nil
	}
	err = s.locked(ctx, j.view.SQL, func(tx dialect.Writer) error {
		current, err := tx.Describe(ctx, j.view.Name)
		if err == nil {
			err = checkNoTable(current)
		}
		if err != nil || strings.Contains(current.Stamp, stamp) {
			return err
		}
		return tx.DefineView(ctx, current, query, stamp)
	})
	return err == nil, err
}

// Waiting counts the children that the view leaves out for want of a parent.
func (s *Store) Waiting(ctx context.Context, v endpoint.View) (n int64, err error) {
	j, err := s.resolve(ctx, v)
	if err != nil || j.child.Missing {
		return 0, err
	}
	from := j.child.SQL + " c"
	if !j.parent.Missing {
		from += " LEFT JOIN " + j.parent.SQL + " p ON " + j.on + " WHERE " + j.parentKey + " IS NULL"
	}
	err = s.read(ctx, func(c dialect.Conn) (err error) {
		n, err = count(ctx, c, s.db, from)
		return err
	})
	return n, readError(err)
}

func checkNoTable(t *dialect.Table) error {
	if t.Missing || t.View {
		return nil
	}
	return fault.Invalidf(fault.Pos{}, "the view cannot be named %s: there is a table of that name", t.Name).
		WithFix("rename the table first; Sluice never drops one")
}

func (s *Store) resolve(ctx context.Context, v endpoint.View) (j *joined, err error) {
	if !s.writable() {
		return nil, s.readOnly()
	}
	j = new(joined)
	if j.view, err = s.describe(ctx, v.Name); err != nil {
		return nil, err
	}
	if j.child, err = s.describe(ctx, v.Child); err != nil {
		return nil, err
	}
	if j.parent, err = s.describe(ctx, v.Parent); err != nil {
		return nil, err
	}
	switch {
	case j.view.Unwritable != nil:
		return nil, j.view.Unwritable
	case j.view.Name == j.child.Name || j.view.Name == j.parent.Name:
		return nil, fault.Invalidf(fault.Pos{}, "the view cannot have the name of a table that it joins, %s", j.view.Name)
	case len(v.Join) == 0:
		return nil, fault.Invalidf(fault.Pos{}, "view %s has no join columns", v.Name)
	}
	if err := checkNoTable(j.view); err != nil {
		return nil, err
	}
	if err := j.match(s.db, v.Join); err != nil {
		return nil, err
	}
	if len(v.Columns) == 0 {
		v.Columns = j.allColumns(v.Join)
	}
	return j, j.shape(s.db, v.Columns)
}

// viewSource returns a column of a table, or one of any kind if the table is missing.
func viewSource(t *dialect.Table, name string) (dialect.Column, error) {
	if t.Missing {
		return dialect.Plain(data.Any), nil
	}
	found, err := columnsOf(t, []string{name})
	if err != nil {
		return dialect.Column{}, err
	}
	return found[0], nil
}

func (j *joined) match(db dialect.Database, join []string) error {
	var terms []string
	for _, name := range join {
		c, err := viewSource(j.child, name)
		if err != nil {
			return err
		}
		p, err := viewSource(j.parent, name)
		if err != nil {
			return err
		}
		alike := c.Kind == p.Kind || c.Kind == data.Any || p.Kind == data.Any || c.Kind.IsNumber() && p.Kind.IsNumber()
		if !alike {
			return fault.Invalidf(fault.Pos{}, "%s is %s in %s and %s in %s, so it cannot join them", name, c.Type, j.child.Name, p.Type, j.parent.Name).
				WithFix("give it the same type in both, with types for a table that Sluice creates")
		}
		j.parentKey = "p." + db.Quote(p.Name)
		terms = append(terms, refersTo("c", c, p, db.Quote))
	}
	j.on = strings.Join(terms, " AND ")
	return nil
}

// refersTo compares a column of the named table with one of its parent p. The
// parent's collation decides, since it decides which parents are the same.
func refersTo(table string, child, parent dialect.Column, quote func(string) string) string {
	term := "p." + quote(parent.Name) + " = " + table + "." + quote(child.Name)
	if parent.Collation != child.Collation {
		term += " " + parent.Collation
	}
	return term
}

// allColumns puts the parent's name before a column of its that the child has too.
func (j *joined) allColumns(join []string) []endpoint.ViewColumn {
	var columns []endpoint.ViewColumn
	for _, c := range j.child.Columns {
		columns = append(columns, endpoint.ViewColumn{Name: c.Name, From: "child." + c.Name})
	}
	for _, c := range j.parent.Columns {
		same := func(name string) bool { return strings.EqualFold(name, c.Name) }
		if slices.ContainsFunc(join, same) {
			continue
		}
		name := c.Name
		if slices.ContainsFunc(dialect.Fields(j.child.Columns).Names(), same) {
			name = j.parent.Local + "_" + name
		}
		columns = append(columns, endpoint.ViewColumn{Name: name, From: "parent." + c.Name})
	}
	return columns
}

func (j *joined) shape(db dialect.Database, columns []endpoint.ViewColumn) error {
	sides := map[string]*dialect.Table{"child": j.child, "parent": j.parent}
	items := make([]string, len(columns))
	for i, vc := range columns {
		side, name, _ := strings.Cut(vc.From, ".")
		if sides[side] == nil || name == "" {
			return fault.Invalidf(fault.Pos{}, "column %s of view %s comes from %q", vc.Name, j.view.Name, vc.From).
				WithFix("write child.COLUMN or parent.COLUMN")
		}
		if slices.ContainsFunc(columns[:i], func(other endpoint.ViewColumn) bool { return strings.EqualFold(other.Name, vc.Name) }) {
			return fault.Invalidf(fault.Pos{}, "view %s would have two columns named %s", j.view.Name, vc.Name).WithFix("name them apart under columns")
		}
		c, err := viewSource(sides[side], name)
		if err != nil {
			return err
		}
		items[i] = side[:1] + "." + db.Quote(c.Name) + " AS " + db.Quote(vc.Name)
	}
	j.list = strings.Join(items, ", ")
	return nil
}
