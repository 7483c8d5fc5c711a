package endpoint

import "context"

// A View joins a child table to its parent on a natural key, so that the two
// can be loaded in any order and a child shows once its parent is there.
type View struct {
	Name          string
	Child, Parent string   // tables
	Join          []string // columns of both
	// Columns shape the view. Without them it has the child's columns, then the parent's.
	Columns []ViewColumn
}

// A ViewColumn is a column of a view.
type ViewColumn struct {
	Name string
	From string // child.x or parent.y
}

// A Viewer is a database that keeps views.
type Viewer interface {
	// CheckView validates as much of a view as the tables that exist allow.
	CheckView(context.Context, View) error
	// EnsureView creates a view or brings it up to date, unless one of its tables is missing.
	EnsureView(context.Context, View) (exists bool, err error)
	// Waiting counts the children that have no parent yet.
	Waiting(context.Context, View) (int64, error)
}
