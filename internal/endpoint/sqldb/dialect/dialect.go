// Package dialect is what a database supplies to package sqldb: its types, its
// statements and its bulk path. It decides nothing about which row wins.
//
// Every error that a dialect returns is classified, and holds no secret.
package dialect

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// A Database is somewhere to connect to.
type Database struct {
	// Unverified is set where Sluice insists on a verified server by default. It says what to do about one that is not.
	Unverified string
	// Unreachable, unless empty, is advice for when it does not answer.
	Unreachable string
	// Place names it, with no credentials.
	Place string
	// Connect opens a session. Unless create is set, it fails with
	// [ErrNoDatabase] rather than make a file.
	Connect func(ctx context.Context, create bool) (Conn, error)
	// Log is nil unless it keeps a log of changes.
	Log Log
	// Serial is set if a transaction that has any lock is the only one that writes.
	Serial bool
	// Overlaps is set if transactions that share a lock write side by side.
	Overlaps bool
	// Dynamic is set if what a column holds says more than the catalog does.
	Dynamic bool
	// Stages is set if its fastest way to append rows leads through a write table.
	Stages bool
	// FailsOver is set if a transaction as long as a whole load is likely to be cut short.
	FailsOver bool
	*Syntax
}

var (
	// ErrNoDatabase is in the error for a database that a load would create.
	ErrNoDatabase = errors.New("no such file")
	// ErrRolledBack is in the error of a row that took its whole transaction with it.
	ErrRolledBack = errors.New("the transaction was rolled back")
	// ErrAltered is the error for a result whose columns are not those described.
	ErrAltered = errors.New("the columns have changed since the run began; run again")
)

// Syntax is how a database spells what the standard leaves open. Statements
// call the table t, and the write table or key list w.
type Syntax struct {
	Quote func(name string) string
	// Param returns parameter n, from 1, as a value to compare with the column.
	Param func(c Column, n int) string
	// First selects list from at most n rows of from.
	First func(n int, list, from string) string
	// Join joins w with t. If indexed, an index should be probed for each row of
	// w. If not, the table should be read no more than once.
	Join func(t *Table, w, on string, indexed bool) string
	// Count, unless empty, is COUNT(*) for a database in which that overflows.
	Count string
	// Origin, unless empty, selects words that tell the server, or the database, from one that was set up apart from it.
	Origin string
	// MaxColumns is the most that a table can have.
	MaxColumns int

	// The rest is nil in a database that is only read.

	// Declare returns the column that a new table gets for the field. keys is
	// the number of columns in the key if this is one of them, or else 0.
	Declare func(f data.Field, keys int) Column
	// Differs is true if a and b, either of which may be null, are not the very
	// same value of the column. No collation hides a difference.
	Differs func(c Column, a, b string) string
	// Insert adds the rows of from, in order.
	Insert func(t *Table, columns []Column, from string) string
	// Update assigns set, and Delete removes, where a row of from matches on.
	Update func(t *Table, set, from, on string) string
	Delete func(t *Table, from, on string) string
	// Estimate selects about how many rows a table has, without reading them.
	Estimate func(t *Table) Query
	// AddKey gives a new table its unique index.
	AddKey func(t *Table, columns string) string
}

// A Conn is one session. It is not safe for concurrent use.
type Conn interface {
	// Describe returns a table or view, which may be missing. The name may be
	// qualified by its schema, and its parts quoted.
	Describe(ctx context.Context, name string) (*Table, error)
	// Tables lists the tables and views, as Table.Name spells them.
	Tables(ctx context.Context) ([]string, error)
	// ForeignKeys returns a row for each column of each foreign key, in order: the
	// key's name, the column, the two parts of the parent's Name, and the parent's column.
	ForeignKeys(ctx context.Context, t *Table) ([][]string, error)
	// Columns describes the result of a query, which it does not run.
	Columns(ctx context.Context, query string) ([]Column, error)
	// Query hands each row to yield, until that returns false. The values are
	// valid during the call.
	Query(ctx context.Context, q Query, yield func(row []data.Value) bool) error
	// Keys returns rows as a table to select from, laid out like a write table,
	// and the parameters that this takes. It needs no right to write.
	Keys(ctx context.Context, rows Rows) (from string, args []data.Value, err error)
	// Activity tells how far a watermark on the column can be trusted. t is nil for a query.
	Activity(ctx context.Context, t *Table, c Column) (Activity, error)
	// ReportTo sends the notices of its waits to ctx, in place of the one that it was opened with.
	ReportTo(ctx context.Context)
	// Alive reports whether the session can be used again.
	Alive() bool
	Close()
}

// A Query is a statement that returns rows, with the columns to read them as.
type Query struct {
	SQL     string
	Args    []data.Value
	Columns []Column
	// Strict reads a cell as bad if it means a value, but a comparison with that value would find a difference.
	// In SQLite, yes in a column of flags is such a cell.
	Strict bool
}

// Activity is what may yet commit rows below the greatest value that can be seen.
type Activity struct {
	// Epoch changes when the table's past is rewritten, as by a restore.
	Epoch string
	// Open names the transactions of other sessions.
	Open []string
	// Blind means that there may be others, which this session cannot see.
	Blind bool
}

// A Versioner is a Conn to a database that gives each change a rising number, as bytes.
type Versioner interface {
	// Floor returns a version below which no row can still appear, or null if it cannot know.
	// It fails unless the column of the query holds this database's versions. t is nil if there is no table.
	Floor(ctx context.Context, t *Table, query string, c Column) (data.Value, error)
}

// A Writer is a Conn to a database that can be written.
type Writer interface {
	Conn
	// Exec returns the number of rows that the statement itself changed.
	Exec(ctx context.Context, sql string, args ...data.Value) (int, error)

	Begin(ctx context.Context) error
	// Lock waits for a lock that loaders agree on and readers ignore, and holds
	// it until the transaction ends. Nothing but Stage may come before it. A
	// dialect may make a shared lock exclusive.
	Lock(ctx context.Context, name string, exclusive bool) error
	// Try undoes what f did if it fails, and leaves the transaction usable.
	// Constraints that would wait for the commit are checked at once.
	Try(ctx context.Context, f func() error) error
	// Commit fails with class Unknown if the answer is lost.
	Commit(ctx context.Context) error
	// Rollback follows every Begin. It undoes what was not committed, and ends
	// the session if it cannot.
	Rollback(ctx context.Context)

	// Stage copies rows into a new write table, in place of the last, and
	// returns its name. The table is private to the session and dies with it.
	// Its columns are n, the row's number in its batch, then c0, c1 and so on.
	// An unset cell is staged as null.
	Stage(ctx context.Context, rows Rows) (string, error)
	// Append adds rows to the table by the fastest way that obeys its
	// constraints, defaults and triggers.
	Append(ctx context.Context, t *Table, rows Rows) error
	// Each runs a statement for every row of the write table in turn, undoing
	// it for the rows that are refused. from holds the one row.
	Each(ctx context.Context, statement func(from string) string) (Outcome, error)

	// Screen returns the rows with a value that its column's Cast refuses.
	Screen(ctx context.Context, rows Rows) ([]endpoint.Failure, error)

	// DefineView makes v a view of the query, keeping the grants of one that exists.
	DefineView(ctx context.Context, v *Table, query, stamp string) error
	// Reseed moves the counter of an identity column past the ids in it.
	Reseed(ctx context.Context, t *Table, c Column) error
	// Maintain refreshes statistics and describes the indexes, outside any transaction.
	Maintain(ctx context.Context, t *Table, repair bool) (notes []string, err error)
}

// An Outcome is what a statement did to the rows of a write table.
type Outcome struct {
	// Changed is the database's count.
	Changed int
	Failed  []endpoint.Failure
	// Uncounted are rows that ran by themselves and added nothing to that count. A dialect need not list them.
	Uncounted []int
}

// Passed returns those of the rows that did not fail.
func (o Outcome) Passed(rows []int) []int {
	failed := make(map[int]bool, len(o.Failed))
	for _, f := range o.Failed {
		failed[f.Row] = true
	}
	return slices.DeleteFunc(slices.Clone(rows), func(row int) bool { return failed[row] })
}

// A Skipper is a Writer whose bulk path can step over a row that is refused.
type Skipper interface {
	// AppendEach is Append, for a table whose Skips is set, with each bad row failing alone.
	AppendEach(ctx context.Context, t *Table, rows Rows) ([]endpoint.Failure, error)
}

// A Tallier is a Writer that can tell what triggers made of an insert.
type Tallier interface {
	// Tally calls insert, which returns the count of its statements, and returns
	// how many of the rows that were added to t meanwhile are still there.
	Tally(ctx context.Context, t *Table, insert func() (int, error)) (int, error)
}

// An Evicter is a Writer that can end the transactions of other sessions. Its
// shared locks are never made exclusive, and it may take several in a transaction.
type Evicter interface {
	// Evict ends each session that holds the lock, and returns once they have gone.
	Evict(ctx context.Context, lock string) error
}
