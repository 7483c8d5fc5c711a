package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
)

// A Table is a table or view as the catalog describes it.
type Table struct {
	// Name is for people and for [Conn.Describe]. It leaves out only the
	// usual schema, so that sessions with different defaults never share a name.
	Name string
	// Schema and Local are the two parts of its name, bare. SQL is both, quoted.
	Schema, Local, SQL string

	Missing bool
	View    bool
	// Unwritable, unless nil, is why it may be neither created nor changed.
	Unwritable error
	// Partition is set if its rows are also those of another table.
	Partition bool
	// Stamp holds the stamp that a view was defined with, among other text.
	Stamp string
	// Fresh is set while the transaction that created the table is open.
	Fresh bool

	Columns []Column
	Indexes []Index // the primary key first
	// Address, if it has a Name, finds a row that has not changed, with no index.
	Address Column
	// Parents are the tables that it refers to, which may include itself.
	Parents []string
	// Referrers are the foreign keys that delete or change rows when one of its rows is deleted.
	Referrers []Referrer
	// Guarded is set if row security may hide some of its rows from this user.
	Guarded bool
	// Triggers is set if code of the user's runs, or may rewrite the statement, on a write.
	Triggers bool
	// InsteadOfInsert and InsteadOfUpdate are set if such code may do nothing in
	// place of the statement, and the database still count the row as written.
	InsteadOfInsert, InsteadOfUpdate bool
	// Inherited is set if it shows the rows of other tables, which its indexes do not cover.
	Inherited bool
	// Indirect is set if a plain bulk insert would mishandle its rows.
	Indirect bool
	// ReusesIDs means that a new row is numbered after the highest that is there.
	ReusesIDs bool
	// Skips is set if a refused row leaves nothing to undo. See [Skipper].
	Skips bool
	// MaxRows, unless it is 0, is the most rows that a write can take without blocking readers.
	MaxRows int
	// BestRows, unless it is 0, is the number of rows that it stores far better than fewer.
	BestRows int
}

// Meddles reports whether a row may be dropped, hidden or given another key with no error.
func (t *Table) Meddles() bool { return t.Triggers || t.Guarded }

// An Index covers every row of its table, and compares as its columns do.
type Index struct {
	Columns         []string
	Unique, Primary bool
}

// A Referrer is a foreign key, as the table that it refers to sees it.
type Referrer struct {
	Table                  string
	Columns, ParentColumns []string
	// Deletes is set if a row goes with its parent. Otherwise its Columns are reset.
	Deletes bool
}

// Dependents returns the other tables whose rows change when one of its rows is deleted.
func (t *Table) Dependents() []string {
	var names []string
	for _, r := range t.Referrers {
		if r.Table != t.Name && !slices.Contains(names, r.Table) {
			names = append(names, r.Table)
		}
	}
	return names
}

// Finds reports whether an index finds rows by the columns, and whether one
// makes sure that there is no more than one such row.
func (t *Table) Finds(by []Column) (indexed, unique bool) {
	outside := func(name string) bool {
		return !slices.ContainsFunc(by, func(c Column) bool { return c.Name == name })
	}
	for _, index := range t.Indexes {
		indexed = indexed || !outside(index.Columns[0])
		unique = unique || index.Unique && !slices.ContainsFunc(index.Columns, outside)
	}
	return indexed, unique && !t.Inherited
}

// A Column is a column of a table or of a result.
type Column struct {
	data.Field
	// SQL is the type of a column that holds its values, in a write table or a
	// new table. Collation is the clause that makes that column compare like it.
	SQL, Collation string
	// Definition, unless empty, is its own type in full, for a new column that is to be like it.
	Definition string
	// Native is the dialect's own name for how its values travel.
	Native string
	// Select reads it, and Cast turns a value of type SQL into one of its own type.
	Select, Cast Wrap
	// Normalize spells a stored value as we would write it. It marks values that
	// have several spellings.
	Normalize Wrap
	// Loose means that the database may hold two keys equal which the Field does not.
	Loose bool
	// Insensitive means that its collation may ignore letter case or accents or, in bytes, zeros at the end. It implies Loose.
	Insensitive bool
	// Padded means that it fills text up with spaces, which are no part of the value.
	Padded bool
	// Identity means that a counter numbers the rows which bring no value.
	Identity bool
}

// Staged returns the column's value in the write table w, where it is column i.
func (c Column) Staged(i int) string { return c.Cast.Of("w." + Slot(i)) }

// A Wrap is an expression with %s for its argument. The empty Wrap adds nothing.
type Wrap string

// Of returns the expression around arg.
func (w Wrap) Of(arg string) string { return strings.Replace(cmp.Or(string(w), "%s"), "%s", arg, 1) }

// Plain returns a column for reading a computed value of the kind.
func Plain(k data.Kind) Column { return Column{Field: data.Field{Type: data.Type{Kind: k}}} }

// Fields returns the columns as the engine knows them.
func Fields(columns []Column) data.Schema {
	fields := make(data.Schema, len(columns))
	for i, c := range columns {
		fields[i] = c.Field
	}
	return fields
}

// Rows are some rows and columns of a batch.
type Rows struct {
	Columns []Column
	Cells   []data.Column // one for each of Columns
	Pick    []int         // the rows, by their numbers in the batch
}

// Only returns the given rows of the same batch.
func (r Rows) Only(pick []int) Rows { return Rows{r.Columns, r.Cells, pick} }
