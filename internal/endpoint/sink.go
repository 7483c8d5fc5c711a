package endpoint

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
)

// A Mode says what a load does with rows that are new, and rows already there.
type Mode string

// The modes, as a job file names them.
const (
	Upsert     Mode = "upsert"
	InsertOnly Mode = "insert"
	UpdateOnly Mode = "update"
	Replace    Mode = "replace"
	Append     Mode = "append"
)

// A Load is one run of a transfer, as its destination needs to know it.
type Load struct {
	Mode Mode
	// Schema is the columns of every batch, which are converted to fit it.
	Schema data.Schema
	// Key is empty for Append, and may be for Replace. No key is null, and no
	// key comes twice, as far as the key's Type tells how the destination compares.
	Key []int
	// ExactKey refuses a row whose key the destination would take for another
	// that is spelled differently. See [data.SameSpelling] and [ErrKeyTaken].
	ExactKey bool
	// Newest is the column whose greatest value wins, or -1. It is never null.
	// A row replaces one that is no newer or has none. Text compares by convert.Rank.
	Newest int
	// Shard is the part of the keys that this process loads. Other processes
	// may be loading the rest.
	Shard data.Shard
	// Owner is the same for every run of this transfer and shard, and for no other.
	Owner uuid.UUID
	// BatchSize pins the rows of a write, unless it is 0.
	BatchSize int
	// Repair asks the destination to mend the fragmentation that it reports.
	Repair bool
	// SkipUpkeep leaves the destination's statistics and indexes alone.
	SkipUpkeep bool
	// Conditional marks a load whose every Update and Delete is conditional. Each of its writes is durable by itself.
	Conditional bool
	// InDoubt is what the user has decided about the rows that an earlier run rejected with [ErrMayExist].
	InDoubt InDoubt
	// Returns names the columns of new rows that each [Result] is to give back, such as an id that the destination assigns.
	Returns []string
	// Nests means that creates bring their children with them.
	Nests bool
	// Finishing marks the second load of a run, which gives rows that the first
	// has written their last references and states.
	Finishing bool
}

// InDoubt is a decision on rows that may have been created. The zero value leaves them rejected.
type InDoubt string

// The decisions, as --in-doubt names them.
const (
	// Resend creates them again.
	Resend InDoubt = "resend"
	// Skip takes them as created.
	Skip InDoubt = "skip"
)

// An Op is what a write does.
type Op uint8

const (
	// Merge applies the rows as the load's mode says. An unset cell leaves an
	// existing row's column alone, and takes the default in a new row.
	Merge Op = iota
	// Create adds rows under the given ids, and fails for an id that is taken.
	// A destination that assigns its ids adds them without looking for their keys.
	Create
	// Update changes the cells that are not unset, in the rows with the given ids.
	// Where rows have no ids it is a Merge that filters the keys that are missing.
	Update
	// Delete removes the rows with the given ids or, where rows have no ids, the
	// given keys: Rows then has the key columns alone. A missing row is no error.
	Delete
)

// A Sink stores the rows of one load. The engine owns retries and pacing.
type Sink interface {
	// Route says how to send an operation. It is asked before every write.
	Route(op Op) Route
	// Write makes one attempt. With a nil error, every row that the result does
	// not list as failed is durable. Otherwise the error's class holds for all
	// the rows. Calls may overlap, but never share a key. Write must not keep w.
	Write(ctx context.Context, w Write) (Result, error)
	// Deferred reports whether rows become durable and visible only at Commit,
	// and then all together.
	Deferred() bool
	// Deduper returns nil unless the sink appends rows that have no ids.
	Deduper() Deduper
	// Commit ends a load whose every write has returned. The notes are
	// sentences for the user, such as the state of an index.
	Commit(ctx context.Context) (notes []string, err error)
	// Close frees the sink, and drops whatever Commit has not published.
	Close() error
}

// A Route is the ways in which one operation can be sent. The lanes' pacer
// decides how many writes overlap; with a width of one, they arrive in order.
type Route struct {
	// Bulk carries writes that may fail as a whole for one bad row.
	Bulk *pace.Lane
	// Each carries writes with Each set. Either lane may be nil, but not both.
	Each *pace.Lane
	// EachBelow is the size under which finding a bad row with Each is cheaper
	// than by halving.
	EachBelow int
	// MaxBytes caps the [data.Batch.Size] of a write.
	MaxBytes int
	// Linger is how long after it was sent a lost write may still land. It is 0
	// where the next write waits for a lost one to end.
	Linger time.Duration
	// Drafts means that a write first makes a draft which nobody sees, and heeds [Write.Cleared] before it goes on.
	Drafts bool
}

// A Write is one request.
type Write struct {
	Op   Op
	Rows *data.Batch
	// IDs has one id for each row, where the Description names an ID column.
	IDs []uuid.UUID
	// Versions and Expected make an Update or a Delete conditional: a row that is no longer as it
	// was read, or is gone, fails with [ErrChanged] and is left as it is. Each is set. Versions has
	// each row's [Version] as it was found. Where rows have none, Expected has the load's columns
	// as they were found, of which those that are unset do not count. The row is
	// then found by the key in Expected, and a key that is set in Rows renames it.
	Versions []string
	Expected *data.Batch
	// Each asks that a bad row fail alone.
	Each bool
	// Token is the same when the same write is sent again. See [Deduper].
	Token uuid.UUID
	// Receipts are for an append or a conditional load, into a destination that is a [Ledger].
	Receipts []Receipt
	// Pairings has a record for each row of a Create with Returns, into a destination that is a Ledger.
	// It is stored together with its row, as [Paired] returns it. A row whose record is there already is not created again.
	Pairings []Record
	// Cleared is set where the route drafts. It waits until the state has recorded
	// that the rows may land. If it fails they must not, and Write returns its error.
	Cleared func() error
	// User is the identity that the pacer chose.
	User int
	// Children are created with the rows, each row's in one transaction with it.
	Children []Children
}

// Children are new rows of another table of the same store, which refer to the rows of a write.
type Children struct {
	// Sink is open on their table, and Column is the reference in its load.
	Sink   Sink
	Column int
	// Gives names the column of the parent whose value the reference takes.
	Gives string
	Rows  []*data.Batch // for each row of the write
	IDs   [][]uuid.UUID // of those rows
}

// A Result is what became of the rows of a write. Rows are indexes into it.
type Result struct {
	// For Merge, these count the rows that now stand in the destination as sent.
	Created, Updated, Unchanged int
	// Superseded rows lost to a newer row; Filtered rows were left out by the mode.
	Superseded, Filtered []int
	Failed               []Failure
	// Returned has the load's Returns for each row of the write. They are null where it created no row.
	Returned *data.Batch
}

// A Failure is the error of one row, of any class.
type Failure struct {
	Row int
	Err error
}

// A Deduper is a Sink that appends rows which have no ids. It records each
// write's token together with the rows, under the load's Owner, and answers a
// write whose token it has seen with the first result, adding nothing.
type Deduper interface {
	// Landed reports whether the write was applied, and which rows failed in it.
	// If the write is still under way, Landed waits for it.
	Landed(ctx context.Context, token uuid.UUID) (landed bool, failed []int, err error)
	// Forget drops the owner's tokens. No write is in doubt any more.
	Forget(ctx context.Context) error
}

// Why a merge refuses a row.
var (
	ErrSeveral  = fault.Rowf("the key matches several rows of the table")
	ErrUnranked = fault.Rowf("the row in the table has a newest value that is neither a number nor a time")
)

// ErrMayExist refuses a row whose create got no answer, and which nothing could identify.
var ErrMayExist = &fault.Error{
	Class: fault.BadRow, Msg: "the row may have been created: the reply was lost, and it has no key to be found by",
	Fix: "look for it in the destination, then run with --in-doubt resend if it is not there, or --in-doubt skip if it is",
}

// ErrChanged refuses a conditional write. It is returned as it is, or wrapped.
var ErrChanged = fault.Rowf("the row has changed since it was read")

// ErrKeyTaken refuses a row whose key the destination holds equal to another's.
// other is that key, and says where it is.
func ErrKeyTaken(other string) error {
	return &fault.Error{
		Class: fault.BadRow, Msg: "the destination cannot tell this key from another, as it ignores letter case or accents",
		Detail: "the other is " + other, Fix: "set key_case: ignore if they are one record, or else choose another key",
	}
}
