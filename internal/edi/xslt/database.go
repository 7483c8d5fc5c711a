package xslt

import (
	"context"
	"strings"

	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/fault"
)

// A Lookup is where a Database Lookup functoid searches.
type Lookup struct {
	// Connection is the map's connection string, which may hold a password.
	Connection    string
	Table, Column string
}

// A Row gives a column of the row that a lookup found, or "" if it found none.
// It fails if the table has no such column.
type Row func(column string) (string, error)

// A Database serves the database functoids of a map. It must be safe for concurrent use.
type Database interface {
	// Prepare fails unless the lookup can be made.
	Prepare(ctx context.Context, l Lookup) error
	// Find searches for a value. An error that is not a BadRow ends the whole run.
	Find(ctx context.Context, l Lookup, value string) (Row, error)
}

// A lookupCall is a call of DBLookup in a map.
type lookupCall struct {
	at fault.Pos
	// literal is nil if the map computes where to search.
	literal *Lookup
}

// Connect gives the map its database, before any run, and checks the lookups
// that are written out in it. With nil, it fails if the map needs one.
func (m *Map) Connect(ctx context.Context, db Database) error {
	m.database = db
	for _, call := range m.lookups {
		if db == nil {
			return fault.Invalidf(call.at, "the map has a Database Lookup functoid, which needs the connections of a job").
				WithFix("give it as the map of a job's source")
		}
		if call.literal == nil {
			continue
		}
		err := db.Prepare(ctx, *call.literal)
		if err != nil {
			return fault.At(call.at, err)
		}
	}
	return nil
}

// databaseArguments has the stock database functoids, with how many arguments each takes.
var databaseArguments = map[string]int{"DBLookup": 5, "DBValueExtract": 2, "DBErrorExtract": 1, "DBLookupShutdown": 0}

func isDatabaseFunctoid(name *xmltree.Name, arguments int) bool {
	wanted, ok := databaseArguments[name.Local]
	return ok && arguments == wanted && strings.HasPrefix(name.Space, assemblySpace)
}

// databaseCall compiles a database functoid. DBLookup keeps its row under the
// number that is its first argument, and returns that for DBValueExtract.
func (c *compiler) databaseCall(e node, name string, args []expr) expr {
	switch name {
	case "DBLookup":
		call := lookupCall{at: *c.pos(e)}
		if args[2].literal != nil && args[3].literal != nil && args[4].literal != nil {
			call.literal = &Lookup{args[2].literal.string(), args[3].literal.string(), args[4].literal.string()}
		}
		c.lookups = append(c.lookups, call)
		return expr{kind: text, eval: func(r *Runner, f focus) value { return r.findRow(f, args) }}
	case "DBValueExtract":
		return expr{kind: text, eval: func(r *Runner, f focus) value {
			row := r.rows[args[0].eval(r, f).string()]
			if row == nil {
				return textValue("")
			}
			s, err := row(args[1].eval(r, f).string())
			r.check(err)
			return textValue(s)
		}}
	}
	// There is never an error to extract, since one stops the run, and the job closes its own connections.
	return expr{kind: text, eval: func(r *Runner, f focus) value {
		for _, arg := range args {
			arg.eval(r, f)
		}
		return textValue("")
	}}
}

func (r *Runner) findRow(f focus, args []expr) value {
	var given [5]string
	for i := range given {
		given[i] = args[i].eval(r, f).string()
	}
	row, err := r.m.database.Find(r.ctx, Lookup{given[2], given[3], given[4]}, given[1])
	r.check(err)
	r.rows[strings.Clone(given[0])] = row
	return textValue(given[0])
}

// check ends the run if a database has failed.
func (r *Runner) check(err error) {
	if fault.Is(err, fault.BadRow) {
		r.fail(fault.As(err).Msg, fault.As(err).Detail)
	}
	if err != nil {
		panic(failure{fault.At(*r.at, err)})
	}
}
