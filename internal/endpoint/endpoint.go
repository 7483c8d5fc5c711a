// Package endpoint holds the contracts between the engine and the places that
// rows come from and go to.
//
// An endpoint classifies its errors with package fault. It sends nothing twice
// by itself: the engine repeats a write, and an endpoint repeats a read only
// through [pace.Lane.Do]. No error or name that it returns holds a secret.
package endpoint

import (
	"context"
	"iter"

	"github.com/sluice/sluice/internal/data"
)

// A Store is an open connection to a database or an environment. Transfers
// share it and use it concurrently.
type Store interface {
	// Source describes a table or a query. Given both, query is a filter on the
	// table, which only Dataverse takes.
	Source(ctx context.Context, table, query string) (Source, error)
	// Destination describes a table, which need not exist if the store can create it.
	Destination(ctx context.Context, table string) (Destination, error)
	Features() StoreFeatures
	Close() error
}

// A Place names a table or file in a way that is the same from run to run, and
// different for every other. State belongs to it.
type Place struct {
	Store string // such as sqlite:/srv/app.db; the path of a file
	Table string // as the store itself spells it; empty for a query or a file
}

func (p Place) String() string {
	if p.Table == "" {
		return p.Store
	}
	return p.Table + " in " + p.Store
}

// A Source gives rows.
type Source interface {
	Place() Place
	Schema() data.Schema
	Features() SourceFeatures
	// Read yields every row, from the start, in batches that it does not touch
	// again. A cell that cannot be read is a [data.BadValue]. A scan that ends
	// with no error was complete. Read may be called again, also during a scan,
	// and holds no lock once its scan has ended.
	Read(ctx context.Context, s Scan) iter.Seq2[*data.Batch, error]
	Close() error
}

// ReadColumn reads one column of a source from the start.
func ReadColumn(ctx context.Context, s Source, column int) iter.Seq2[*data.Column, error] {
	return func(yield func(*data.Column, error) bool) {
		for b, err := range s.Read(ctx, Scan{Columns: []int{column}}) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(&b.Cols[0], nil) {
				return
			}
		}
	}
}

// A Scan says what to read.
type Scan struct {
	// Columns are the columns of the batches, as indexes into the schema.
	Columns []int
	// Shard, unless it is whole, allows the source to leave out rows of other
	// shards. ShardBy is then the schema's index of an Int column, and a row
	// belongs to shard (that column mod [data.Buckets], from 0 up) mod Count.
	// A null belongs to shard 0.
	Shard   data.Shard
	ShardBy int
	// Since, unless it is null, leaves out the rows whose SinceColumn is less
	// than it and is none of Also. Only a [Feed] sets it.
	Since       data.Value
	Also        []data.Value
	SinceColumn int
	// Computed lets a source that has been handed a share of the formulas add
	// its results as further columns, and leave null what is then not needed.
	Computed bool
	// KeyColumns, if a [Feed] has set them, leave out the rows that have none of
	// Keys in those columns. The feed's caller may add keys that are not yet there.
	KeyColumns []int
	Keys       [][]data.Value
	// Changes, if a [Feed] has set it, asks for what has changed as well as for Keys.
	Changes *Changes `json:"-"`
}

// A Destination is a table or file that takes rows. Only its Sink writes.
type Destination interface {
	Describe() Description
	Features() Features
	// Propose returns the columns that a missing destination would be created
	// with, one for each of wanted, narrowed to what it can hold.
	Propose(wanted data.Schema, key []int) (data.Schema, error)
	// Open starts a load, creating the destination if it is missing.
	Open(ctx context.Context, l Load) (Sink, error)
}

// A Description is a destination as it was found.
type Description struct {
	Place Place
	// Schema is nil if the destination is missing, or is a file.
	Schema data.Schema
	Rules  ColumnRules `json:"-"`
	// Modes are those that it takes.
	Modes []Mode
	// Parents are the tables of the same store that its rows must refer to.
	Parents []string
	// ID names the UUID column that rows are addressed by, in a destination
	// that cannot merge. The engine then finds rows through [Finder], and sends
	// Create and Update in place of Merge.
	ID string
	// Assigns marks a service that cannot merge, and chooses its rows' ids itself. The engine finds
	// rows by their key, and sends Create and Update with no ids. A Create that is sent twice may add its rows twice.
	Assigns bool
	// Identity names the column that a reference to one of its rows holds, if there is one.
	Identity string
	// ReusesIDs marks a table that numbers a new row after the highest that it holds, so that a deleted row's number may come again.
	ReusesIDs bool
	// Title names the column that people know a row by, if the destination says.
	Title string
	// Primary is the table's primary key, if it has one. Unique has each set of
	// columns that no two rows can share, the primary key among them.
	Primary []string
	Unique  [][]string
	// Key, if set, is the only key that it can have. The engine then finds rows
	// through [Finder] too, and merges only those that are missing.
	Key []string
}

// A RowChecker is a Destination whose columns depend on each other.
type RowChecker interface {
	// RowCheck returns a check of converted rows that gives the column at fault
	// and a BadRow error, or nil if those columns need none.
	RowCheck(columns data.Schema) func(row []data.Value) (column int, err error)
}

// A Linker is a Store with many-to-many relationships.
type Linker interface {
	// Relationship describes one as a destination with a column for each side.
	Relationship(ctx context.Context, name string) (Destination, error)
}

// A Finder is a Destination that can be searched, as all are that take a mode
// other than Replace.
type Finder interface {
	// Empty reports whether it is missing or holds no row, at this moment.
	Empty(ctx context.Context) (bool, error)
	// Find returns the columns want of each row whose columns by equal a row of
	// keys, compared as the destination compares. keys are of those columns'
	// types, hold no null, and may be any number. The values returned are those
	// that conversion to the column would give.
	Find(ctx context.Context, by []string, keys *data.Batch, want []string) (Matches, error)
}

// Matches are the rows that a [Finder] found, in any order.
type Matches struct {
	Rows *data.Batch
	Keys []int // for each row, the key that it matched
}
