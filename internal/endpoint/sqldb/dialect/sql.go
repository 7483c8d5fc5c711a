package dialect

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/data"
)

// QuoteWith returns name between the marks, with the closing mark doubled inside it.
func QuoteWith(opening, closing, name string) string {
	return opening + strings.ReplaceAll(name, closing, closing+closing) + closing
}

// Quote quotes a name as the standard does.
func Quote(name string) string { return QuoteWith(`"`, `"`, name) }

// Literal quotes text that has to stand in a statement, such as a block of code.
func Literal(text string) string { return QuoteWith("'", "'", text) }

// Limit is [Syntax.First] for databases that know LIMIT.
func Limit(n int, list, from string) string {
	return fmt.Sprintf("SELECT %s FROM %s LIMIT %d", list, from, n)
}

// Join is [Syntax.Join] for a database whose planner needs no telling.
func Join(t *Table, w, on string, _ bool) string { return w + " w JOIN " + t.SQL + " t ON " + on }

// AddPrimaryKey is [Syntax.AddKey] as the standard spells it.
func AddPrimaryKey(t *Table, columns string) string {
	return "ALTER TABLE " + t.SQL + " ADD PRIMARY KEY (" + columns + ")"
}

// List joins one item for each column with commas.
func List(columns []Column, item func(i int, c Column) string) string {
	items := make([]string, len(columns))
	for i, c := range columns {
		items[i] = item(i, c)
	}
	return strings.Join(items, ", ")
}

// Names lists the columns' names.
func Names(columns []Column, quote func(string) string) string {
	return List(columns, func(_ int, c Column) string { return quote(c.Name) })
}

// Slot returns the name of column i of a write table.
func Slot(i int) string { return "c" + strconv.Itoa(i) }

// Slots lists the columns' values in the write table w.
func Slots(columns []Column) string {
	return List(columns, func(i int, c Column) string { return c.Staged(i) })
}

// Layout returns the column definitions of a write table.
func Layout(columns []Column, typeOf func(Column) string) string {
	layout := "n int"
	for i, c := range columns {
		layout += ", " + strings.TrimSpace(Slot(i)+" "+typeOf(c))
	}
	return layout
}

// Strings runs a query of the catalog, and returns its n columns as text.
// Null is empty.
func Strings(ctx context.Context, c Conn, n int, sql string, args ...string) ([][]string, error) {
	q := Query{SQL: sql, Columns: slices.Repeat([]Column{Plain(data.Text)}, n)}
	for _, arg := range args {
		q.Args = append(q.Args, data.TextValue(arg))
	}
	var rows [][]string
	err := c.Query(ctx, q, func(values []data.Value) bool {
		row := make([]string, n)
		for i, v := range values {
			row[i] = string(v.AppendText(nil))
		}
		rows = append(rows, row)
		return true
	})
	return rows, err
}

// About returns a query of the catalog, whose one parameter is a table's name.
func About(sql string) func(*Table) Query {
	return func(t *Table) Query { return Query{SQL: sql, Args: []data.Value{data.TextValue(t.SQL)}} }
}

// Words is [Strings] for one column.
func Words(ctx context.Context, c Conn, sql string, args ...string) ([]string, error) {
	rows, err := Strings(ctx, c, 1, sql, args...)
	return slices.Concat(rows...), err
}

// Indexes reads rows of an index's name, whether it is unique (1), whether it is
// the primary key (1), and one of its columns. The rows of an index come
// together and in order. A column with no name stands for an expression.
func Indexes(ctx context.Context, c Conn, sql string, args ...string) ([]Index, error) {
	rows, err := Strings(ctx, c, 4, sql, args...)
	var indexes []Index
	for i, row := range rows {
		if i == 0 || row[0] != rows[i-1][0] {
			indexes = append(indexes, Index{Unique: row[1] == "1", Primary: row[2] == "1"})
		}
		last := &indexes[len(indexes)-1]
		last.Columns = append(last.Columns, row[3])
	}
	return indexes, err
}

// Referrers reads rows of a foreign key's name, the two parts of its table's
// Name, whether it deletes (1), one of its columns, and the parent's column.
// The rows of a key come together.
func Referrers(ctx context.Context, c Conn, sql string, args ...string) ([]Referrer, error) {
	rows, err := Strings(ctx, c, 6, sql, args...)
	var referrers []Referrer
	for i, row := range rows {
		if i == 0 || !slices.Equal(row[:3], rows[i-1][:3]) {
			referrers = append(referrers, Referrer{Table: JoinName(row[1], row[2]), Deletes: row[3] == "1"})
		}
		last := &referrers[len(referrers)-1]
		last.Columns = append(last.Columns, row[4])
		last.ParentColumns = append(last.ParentColumns, row[5])
	}
	return referrers, err
}

// Number returns a whole number that the catalog gave as text, or 0 for none.
func Number(s string) int {
	n, _ := strconv.Atoi(s)
	return n
}
