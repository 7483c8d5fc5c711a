// Package formula checks a transfer's formulas and evaluates them by batch.
//
// All of a transfer's formulas compile into one graph, in which equal
// subexpressions are one node. A node is evaluated for the rows that need it,
// once. A row that needs a lookup waits while the other rows and formulas go
// on, so that each level of nesting costs one fetch for each [Group].
//
// What goes wrong on one row is a [data.BadValue] in that row's cell. The
// package does no I/O of its own.
package formula

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/lookup/valuemap"
)

// The connections that every transfer has. A formula may write them in any
// letter case, and a [Table] spells them like this.
const (
	SourceConnection      = "SOURCEDS"
	DestinationConnection = "DESTDS"
)

// A Formula is one formula of a job file.
type Formula struct {
	// Text is what follows the "=".
	Text string
	// Pos is the place of Text's first character. Later lines are taken to
	// start under the "=", as they do in a block scalar.
	Pos fault.Pos
	// Comment is what YAML dropped from the end of the line, from its "#" on.
	Comment string
	// Always evaluates a field on the rows that do not pass the filter too.
	Always bool
}

// A Spec is what [Compile] needs to know of a transfer.
type Spec struct {
	Source  data.Schema
	Where   *Formula // nil passes every row
	Fields  []Formula
	Options convert.Options
	Now     time.Time
	// Describe returns the columns of a lookup table. It is called once for each.
	Describe func(Table) (data.Schema, error)
	// OpenMap returns a value map. It is nil where only a [Share] will be evaluated, which uses none.
	OpenMap func(name string) (*valuemap.Map, error)
}

// A Table is a lookup table, as a formula names it.
type Table struct{ Connection, Name string }

// String returns the table's name or, as a file has none, its connection's.
func (t Table) String() string { return cmp.Or(t.Name, t.Connection) }

// A Group is all the lookups that search one table by the same columns.
type Group struct {
	Table  Table
	Keys   data.Schema // in the table's order; empty for a table of one row
	Fields []string    // every column that one of the lookups gives
}

// Info is what is known of a formula before any row is read.
type Info struct {
	// Kind is that of the values that it gives, or [data.Any] if that varies.
	Kind data.Kind
	// Skips reports that it can give an unset cell.
	Skips bool
	// Volatile reports that it depends on when the run takes place.
	Volatile bool
	// Columns are the source columns that it reads, rising.
	Columns []int
	// Connections are those that it looks things up in, sorted.
	Connections []string
}

// A Program is the checked formulas of one run of a transfer. It is safe for
// concurrent use.
type Program struct {
	spec       Spec
	tables     map[Table]data.Schema
	digest     uint64
	where      *node
	fields     []*node
	always     []bool
	groups     []Group
	maps       []*valuemap.Map
	nodes      int
	zone       *time.Location // where an instant is read off the clock
	converters *converters
	frames     sync.Pool
}

// Compile checks the formulas. Its error joins every problem that it found.
func Compile(s Spec) (*Program, error) {
	p := &Program{spec: s, zone: cmp.Or(s.Options.Zone, time.UTC), converters: newConverters(s.Options)}
	c := newChecker(p, s)
	if s.Where != nil {
		p.where = c.filter(*s.Where)
	}
	for _, f := range s.Fields {
		p.fields = append(p.fields, c.formula(f).node)
		p.always = append(p.always, f.Always)
	}
	if err := errors.Join(c.problems...); err != nil {
		return nil, err
	}
	p.nodes, p.tables = len(c.nodes), c.tables
	for key, n := range c.nodes {
		p.digest += xxh3.HashStringSeed(key, uint64(n.id)<<8|uint64(n.kind))
	}
	return p, nil
}

// Spec returns what the program was compiled from.
func (p *Program) Spec() Spec { return p.spec }

// Tables returns the columns of each lookup table.
func (p *Program) Tables() map[Table]data.Schema { return p.tables }

// Digest is the same for two programs only if they have the same graph.
func (p *Program) Digest() uint64 { return p.digest }

// Where describes the filter. It is zero if there is none.
func (p *Program) Where() Info {
	if p.where == nil {
		return Info{}
	}
	return p.where.info()
}

// Field describes one of the Spec's fields.
func (p *Program) Field(i int) Info { return p.fields[i].info() }

// Columns returns the source columns that any of the formulas reads, rising.
func (p *Program) Columns() []int {
	columns := p.Where().Columns
	for _, n := range p.fields {
		columns = union(columns, n.columns)
	}
	return columns
}

// Groups returns the lookups. A [Fetcher] knows a group by its index here.
func (p *Program) Groups() []Group { return p.groups }

// A Fetcher answers lookups.
type Fetcher interface {
	// Fetch returns a Match for each key. A key has a value, of any kind or
	// null, for each of the group's Keys. Keys may repeat, and their memory is
	// reused once Fetch returns. Calls may overlap.
	Fetch(ctx context.Context, group int, keys [][]data.Value) ([]Match, error)
}

// A Match is what a key found. The zero Match is nothing.
type Match struct {
	Row     []data.Value // the group's Fields, if exactly one row matched
	Several bool
}

// An Env is what evaluation needs beside a batch.
type Env struct {
	// Columns gives, for each column of the batch, its index in the source's
	// schema. It includes all of [Program.Columns].
	Columns []int
	// Share says what any further columns of the batch hold. A batch may lack them.
	Share *Share
	// Fetcher may be nil if there are no groups.
	Fetcher Fetcher
	// Scan reads one column of the source from the start. It is called only to
	// settle text that has two readings. If it is nil, the batch settles that.
	Scan func(column int) iter.Seq2[*data.Column, error]
	// Watch, if set, is told of each key that a lookup or a map lacks, and with WatchHits of every other too.
	Watch     func(Answer)
	WatchHits bool
}

// An Answer is what a lookup or a value map gave one row. Its values last only for the call.
type Answer struct {
	// Row is an index in the batch.
	Row int
	// Map names the value map. Without it, the answer is Group's.
	Map    string
	Group  *Group
	Key    []data.Value
	Missed bool
	Values []data.Value
	// Columns are the source columns that the key was made from.
	Columns []int
	node    *node
}

// A Result is what the formulas gave for one batch. It shares no memory with it.
type Result struct {
	// Rows are those that passed the filter, rising.
	Rows []int
	// Fields has a column for each field, with a cell for each of Rows.
	Fields []data.Column

	// Dropped are all the other rows, rising.
	Dropped []int
	// Why has a cell for each of Dropped: a bad value if the filter failed on
	// the row, and false if it left the row out.
	Why data.Column
	// DroppedFields is like Fields, for Dropped. Only the columns of the fields
	// marked Always hold cells.
	DroppedFields []data.Column
}

// Eval evaluates the formulas on a batch. An error means that the transfer
// cannot go on: a fetch failed, or nothing settles how some text is to be read.
func (p *Program) Eval(ctx context.Context, b *data.Batch, env Env) (*Result, error) {
	f := p.frame(b, env)
	defer p.frames.Put(f)
	if computed := b.Cols[len(env.Columns):]; len(computed) > 0 {
		env.Share.seed(f, computed)
	}

	res := &Result{
		Rows:          make([]int, 0, b.Len()),
		Fields:        make([]data.Column, len(p.fields)),
		DroppedFields: make([]data.Column, len(p.fields)),
	}
	if p.where == nil {
		res.Rows = append(res.Rows, f.all...)
	} else if err := f.filter(ctx, res); err != nil {
		return nil, err
	}

	err := f.settle(ctx, func() {
		for i, n := range p.fields {
			if p.always[i] {
				f.eval(n, f.all)
			} else {
				f.eval(n, res.Rows)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	for i, n := range p.fields {
		res.Fields[i] = f.column(n, res.Rows)
		if p.always[i] {
			res.DroppedFields[i] = f.column(n, res.Dropped)
		}
	}
	return res, nil
}
