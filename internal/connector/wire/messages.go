package wire

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/lookup"
	"github.com/sluice/sluice/internal/pace"
)

// The procedures follow the contracts of package endpoint. Each request says
// all that it needs, so that it can be sent again on a new session.
var (
	// Enter opens the connection.
	Enter = Procedure[None, Entered]{"enter", fault.Transient}
	// Leave frees all that the visit holds.
	Leave = Procedure[None, None]{"leave", fault.Transient}

	DescribeSource = Procedure[Source, Described]{"describe source", fault.Transient}
	Mark           = Procedure[Marking, endpoint.Marked]{"mark", fault.Transient}
	// Read replies with each batch, and with what its lookups cost.
	Read = Procedure[Reading, []lookup.Counts]{"read", fault.Transient}

	DescribeTable = Procedure[string, Described]{"describe table", fault.Transient}
	Propose       = Procedure[Proposal, Schema]{"propose", fault.Transient}
	AddColumns    = Procedure[Proposal, None]{"add columns", fault.Transient}
	Empty         = Procedure[string, bool]{"empty", fault.Transient}
	// Find replies with rows, and the key that each matched.
	Look      = Procedure[Search, []int]{"look", fault.Transient}
	Rows      = Procedure[Search, None]{"rows", fault.Transient}
	Normalize = Procedure[Search, None]{"respell", fault.Transient}
	// Cascade replies with rows of one table at a time.
	Cascade = Procedure[Cascading, Cascaded]{"cascade", fault.Transient}

	Open   = Procedure[Sink, Opened]{"open", fault.Transient}
	Write  = Procedure[Writing, Written]{"write", fault.Unknown}
	Landed = Procedure[Writing, Landing]{"landed", fault.Transient}
	Forget = Procedure[Sink, None]{"forget", fault.Transient}
	Commit = Procedure[Sink, []string]{"commit", fault.Unknown}
	Close  = Procedure[uuid.UUID, None]{"close", fault.Transient}

	CheckView  = Procedure[endpoint.View, None]{"check view", fault.Transient}
	EnsureView = Procedure[endpoint.View, bool]{"ensure view", fault.Transient}
	Waiting    = Procedure[endpoint.View, int64]{"waiting", fault.Transient}
)

// Entered says what a connection leads to.
type Entered struct {
	Writable bool
	// Database is the same for one database, and different for every other.
	Database string
}

// A Schema is one that is checked as it arrives. Its fields have no Check.
type Schema data.Schema

// UnmarshalJSON refuses a type that no database has.
func (s *Schema) UnmarshalJSON(text []byte) error {
	if err := json.Unmarshal(text, (*data.Schema)(s)); err != nil {
		return err
	}
	const mostDigits = 1 << 18
	for _, f := range *s {
		if f.Kind < data.Text || f.Kind == data.Bad || f.Kind > data.Any || f.Tick < 0 || max(f.Precision, f.Scale, -f.Precision, -f.Scale) > mostDigits {
			return errors.New("invalid type")
		}
	}
	return nil
}

// Within reports whether each of the indexes fits a list of that length.
func Within(length int, indexes ...int) bool {
	return !slices.ContainsFunc(indexes, func(i int) bool { return i < 0 || i >= length })
}

// A Source is a table or a query.
type Source struct {
	Table, Query string
	Nulls        []string
	// Columns are its names as they were described, by which later requests
	// count. They are empty in the first.
	Columns []string
}

// Described is a source or a table.
type Described struct {
	Place     endpoint.Place
	Schema    Schema
	Modes     []endpoint.Mode
	Parents   []string
	Identity  string
	ReusesIDs bool
	Primary   []string
	Unique    [][]string
	// Cascades is set if a delete may take other rows with it.
	Cascades bool
	// Respelled are the columns that may store a value in a spelling of their own.
	Respelled []string
	// Log is set for a source.
	Log Log `json:",omitzero"`
}

// Marking has the arguments of an [endpoint.Marker].
type Marking struct {
	Source   Source
	Column   int
	Previous []byte
}

// Reading asks for a scan.
type Reading struct {
	Source Source
	Scan   endpoint.Scan
	Work   *Work
}

// Work is a transfer's formulas, of which the connector computes a [formula.Share].
type Work struct {
	Where       *formula.Formula
	Fields      []formula.Formula
	Now         time.Time
	Zone        string
	DateOrder   convert.DateOrder
	DecimalMark byte
	Tables      []Searched
	// Near and Digest let the connector arrive at the same share, or know that it has not.
	Near   []string
	Digest uint64
	// Passing and Every are the scan's columns that the hub needs all the same:
	// of the rows that pass the filter, and of every row.
	Passing, Every []int
}

// Searched is a table that a formula looks in.
type Searched struct {
	formula.Table
	// Either it is in this connection of the connector's, as a [Target] names one, or the hub gives its columns.
	In, Database string
	Schema       Schema
}

// A Proposal asks how a missing table would be created, or gives the columns to add to one.
type Proposal struct {
	Table  string
	Wanted Schema
	Key    []int
}

// A Search names columns of a table: those that the request's rows have, and those to reply with.
type Search struct {
	Table    string
	By, Want []string
}

// Cascading and Cascaded are the arguments and the results of [endpoint.Cascader].
type (
	Cascading struct {
		Table string
		By    []string
		Want  map[string][]string
	}
	Cascaded struct {
		Table string
		Keys  []int
	}
)

// A Sink is a load.
type Sink struct {
	ID    uuid.UUID
	Table string
	endpoint.Load
	// Schema travels in place of the Load's, so that it is checked.
	Schema Schema
	// Deferred is set once the sink is known to hold its rows until Commit. Such a sink ends with its session.
	Deferred bool
}

// Opened says how a sink is written.
type Opened struct {
	Deferred, Ledger bool
	// Bulk and Each are the route's lanes, which share Width writes at once.
	Bulk, Each                 *pace.Sizes
	Width, EachBelow, MaxBytes int
}

// Writing is an [endpoint.Write].
type Writing struct {
	Sink     Sink
	Op       endpoint.Op
	Each     bool
	Token    uuid.UUID
	Receipts []endpoint.Receipt `json:",omitempty"`
	Pairings []endpoint.Record  `json:",omitempty"`
	// Expects is set if the last columns of its rows are the write's Expected.
	Expects bool `json:",omitempty"`
}

// Written is an [endpoint.Result].
type Written struct {
	Created, Updated, Unchanged int
	Superseded, Filtered        []int
	Failed                      []FailedRow
	// Withheld means that no row was written, because those in Failed do not fit their columns.
	Withheld bool
}

// A FailedRow is an [endpoint.Failure].
type FailedRow struct {
	Row int
	Failure
	// Changed is set if it is [endpoint.ErrChanged].
	Changed bool `json:",omitempty"`
}

// Landing is what an [endpoint.Deduper] knows of a write.
type Landing struct {
	Landed bool
	Failed []int
}

// A Failure is what a hub is told of an error.
type Failure struct {
	Class                    fault.Class
	Msg, Detail, Fix, Column string        `json:",omitzero"`
	Wait                     time.Duration `json:",omitzero"`
}

// Err returns the failure as an error, or nil for none.
func (f *Failure) Err() error {
	if f == nil {
		return nil
	}
	return &fault.Error{Class: f.Class, Msg: f.Msg, Detail: f.Detail, Fix: f.Fix, Column: f.Column, Wait: min(f.Wait, time.Minute)}
}
