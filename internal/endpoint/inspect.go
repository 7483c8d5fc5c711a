package endpoint

import (
	"context"
	"iter"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
)

// A Reader is a Destination whose rows can be read back.
type Reader interface {
	// Rows yields those columns of every row, with the values that [Finder] would give.
	Rows(ctx context.Context, columns []string) iter.Seq2[*data.Batch, error]
}

// A Lister is a Destination that merges, and gives its rows for less than it costs to send them.
type Lister interface {
	// Size returns about how many rows it holds, at little cost, or 0 if it cannot list them for the load.
	Size(ctx context.Context, l Load) (int, error)
	// List hands the load's columns of each row to yield, until that returns false. They are valid during the call.
	// A Merge of a row with the same values would change nothing, and count it as unchanged.
	List(ctx context.Context, l Load, yield func(row []data.Value) bool) error
}

// A Normalizer is a Destination that may store a value in a spelling of its own,
// as PostgreSQL does with JSON.
type Normalizer interface {
	// Normalizes reports whether it may do so in any of the columns.
	Normalizes(columns []string) bool
	// Normalize returns rows of those columns as it would store them. It leaves a value that it would refuse as it is.
	Normalize(ctx context.Context, columns []string, rows *data.Batch) (*data.Batch, error)
}

// Version can be wanted from the [Finder] of a [Parent], as if it were a column.
// It is text that changes whenever the row does, or null if there is none.
const Version = "@version"

// VersionNumber returns the number in a version, if it is one.
func VersionNumber(version string) (n uint64, ok bool) {
	n, err := strconv.ParseUint(strings.Trim(version, `W/"`), 10, 64)
	return n, err == nil
}

// ID can be wanted from a [Cascader] in place of the name of a table's ID column.
const ID = "@id"

// CreatedByUs and ChangedByUs can be wanted from the [Finder] of a destination
// that has an ID column. They are true if one of the connection's own users
// created the row, or was the last to change it, also on behalf of another.
const (
	CreatedByUs = "@created by us"
	ChangedByUs = "@changed by us"
)

// An IDSeries makes the ids of one load's new rows, in the order that suits the destination. It is safe for concurrent use.
type IDSeries interface {
	Next() uuid.UUID
	// Alone reports whether the table is known to hold no row but those with its ids.
	Alone(ctx context.Context) (bool, error)
}

// A Parent is a Destination that knows which rows refer to its own.
type Parent interface {
	// Referrers returns what would be deleted, changed or in the way if those rows were deleted.
	Referrers(ctx context.Context, ids []uuid.UUID) ([]Referrer, error)
}

// A Referrer is one reference to a row.
type Referrer struct {
	To uuid.UUID
	// From is the row of Table that holds it, in Column. Where Table is a
	// many-to-many relationship, From is the row at the other end and Column is empty.
	From          uuid.UUID
	Table, Column string
}

// A Catalog is a Store that can say what it holds.
type Catalog interface {
	// Tables lists its tables, without its views.
	Tables(ctx context.Context) ([]Named, error)
	// Outline describes one of them beyond its schema.
	Outline(ctx context.Context, table string) (Outline, error)
}

// Named is a table or a column, with the other names that people know it by.
type Named struct {
	Name   string
	Labels []string
}

// An Outline is how a table hangs together with the others.
type Outline struct {
	// Keys are the sets of columns that are unique, the primary key first.
	Keys        [][]string
	ForeignKeys []ForeignKey
	// Columns has those that have labels.
	Columns []Named
}

// A ForeignKey says that Columns hold the values of ParentColumns in a row of Parent.
// With no ParentColumns it is the row's id.
type ForeignKey struct {
	Columns       []string
	Parent        string
	ParentColumns []string
}
