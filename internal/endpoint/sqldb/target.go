package sqldb

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// A target is a table as one load writes it. It does not change.
type target struct {
	*finder
	load    endpoint.Load
	columns []dialect.Column // those of load.Schema
	order   []int            // of those columns in a write table: the key first
	// loose is set if two keys of the load may be one key to the database.
	loose bool
	// recursive is set if a row may refer to another of the same load.
	recursive bool
}

func newTarget(ctx context.Context, c dialect.Conn, db dialect.Database, t *dialect.Table, l endpoint.Load) (*target, error) {
	columns, err := columnsOf(t, l.Schema.Names())
	if err != nil {
		return nil, err
	}
	for i, column := range columns {
		columns[i].CreateOnly = column.CreateOnly || l.Schema[i].CreateOnly
		if sent := l.Schema[i].Type; sent.String() != column.String() {
			return nil, &fault.Error{
				Msg: "table " + t.Name + " was created or altered after this run looked at it",
				Fix: "run again", Detail: "column " + column.Name + " is now " + column.String() + ", not " + sent.String(),
			}
		}
	}
	key := pick(columns, l.Key)
	f, err := newFinder(ctx, c, db, t, key)
	rest := slices.DeleteFunc(upTo(len(columns)), func(c int) bool { return slices.Contains(l.Key, c) })
	return &target{
		finder: f, load: l, columns: columns, order: slices.Concat(l.Key, rest),
		loose:     slices.ContainsFunc(key, func(c dialect.Column) bool { return c.Loose }),
		recursive: slices.Contains(t.Parents, t.Name),
	}, err
}

// ordered reports whether writes must arrive one at a time.
func (t *target) ordered() bool { return t.loose || t.recursive || t.table.Meddles() }

// shares reports whether other merges may run in the table at the same time.
// The unique index then stops a key from being inserted twice, and the count of
// an update shows if a row changed after it was compared.
func (t *target) shares() bool { return t.unique && !t.ordered() }

// An update says how the rows of t are brought in line with those of w.
type update struct {
	// rows are those of w: the load's columns, then the flags of their unset cells.
	rows dialect.Rows
	// values assigns the columns outside the key. key assigns those of the key that the
	// database compares loosely, and is kept apart since a trigger may fire on any assignment to it.
	values, key assignment
}

// An assignment sets some columns, and has for each the condition under which that changes it.
type assignment struct{ set, differs []string }

func (a *assignment) add(column, value, differs string) {
	a.set = append(a.set, column+" = "+value)
	a.differs = append(a.differs, differs)
}

func (t *target) newUpdate(rows dialect.Rows) update {
	var u update
	var flags unsetFlags
	for i, c := range rows.Columns {
		name, value := t.db.Quote(c.Name), c.Staged(i)
		differs := t.db.Differs(c, "t."+name, value)
		switch isKey := i < len(t.load.Key); {
		case c.CreateOnly, isKey && !c.Loose:
		case isKey:
			u.key.add(name, value, differs)
		case hasUnset(&rows.Cells[i]):
			flag := flags.add(&rows.Cells[i], len(rows.Columns))
			u.values.add(name, "CASE WHEN "+flag+" = 0 THEN "+value+" ELSE t."+name+" END", "("+flag+" = 0 AND "+differs+")")
		default:
			u.values.add(name, value, differs)
		}
	}
	u.rows = flags.after(rows, t.db.Declare(data.Field{Type: data.Type{Kind: data.Int}}, 0))
	return u
}

// anyOf joins conditions as a balanced tree, since SQLite refuses an expression that is a thousand deep.
func anyOf(terms []string) string {
	switch len(terms) {
	case 0:
		return never
	case 1:
		return terms[0]
	}
	half := len(terms) / 2
	return "(" + anyOf(terms[:half]) + " OR " + anyOf(terms[half:]) + ")"
}

const never = "1 = 0"

// pins returns the columns that are read when a row is compared and must be the
// same when it is changed: its newest, then its address if nothing else finds it.
func (t *target) pins() []dialect.Column {
	var pins []dialect.Column
	if t.load.Newest >= 0 {
		pins = append(pins, t.columns[t.load.Newest])
	}
	if !t.indexed && t.table.Address.Name != "" {
		pins = append(pins, t.table.Address)
	}
	return pins
}

// pinned returns the condition that matches a row of w with the row that it was
// compared with. The pins follow that many other columns of w.
func (t *target) pinned(columns int) string {
	on := t.on
	for i, c := range t.pins() {
		stored, seen := "t."+t.db.Quote(c.Name), c.Staged(columns+i)
		switch isNewest := i == 0 && t.load.Newest >= 0; {
		case !isNewest:
			on += " AND " + stored + " = " + seen
		case !t.db.Serial:
			on += " AND NOT (" + t.db.Differs(c, stored, seen) + ")"
		}
	}
	return on
}
