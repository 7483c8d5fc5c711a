package sqlite

import (
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// bind sets a parameter that is bound for a column with the given affinity.
func (c *conn) bind(stmt *sqlite3.Stmt, param int, v data.Value, affinity string) error {
	if v.Kind() == data.Decimal && affinity != "BLOB" {
		// One number has one spelling, so that it can be a key.
		v = data.DecimalValue(data.TrimZeros(v.Raw()))
		if affinity != "TEXT" {
			v = number(v.Raw())
		}
	}
	switch v.Kind() {
	case data.Null, data.Unset:
		return stmt.BindNull(param)
	case data.Text, data.Decimal:
		return stmt.BindText(param, v.Raw())
	case data.Int, data.Bool:
		return stmt.BindInt64(param, v.Int())
	case data.Float:
		return stmt.BindFloat(param, v.Float())
	case data.Bytes:
		if v.Raw() == "" {
			return stmt.BindZeroBlob(param, 0)
		}
		c.buf = append(c.buf[:0], v.Raw()...)
		return stmt.BindBlob(param, c.buf)
	}
	c.buf = v.AppendText(c.buf[:0])
	return stmt.BindRawText(param, c.buf)
}

// A rowReader reads the rows of a query.
type rowReader struct {
	cells []cell
	row   []data.Value
}

func newRowReader(q dialect.Query) rowReader {
	r := rowReader{make([]cell, len(q.Columns)), make([]data.Value, len(q.Columns))}
	for i, column := range q.Columns {
		r.cells[i] = newCell(column.Kind)
		if q.Strict {
			r.cells[i].strict = &q.Columns[i]
		}
	}
	return r
}

// read runs the statement, and hands each row to yield until that returns false.
func (r rowReader) read(stmt *sqlite3.Stmt, yield func([]data.Value) bool) error {
	for stmt.Step() {
		for i := range r.cells {
			r.row[i] = r.cells[i].read(stmt, i)
		}
		if !yield(r.row) {
			break
		}
	}
	return stmt.Err()
}

// A cell reads a column's values, each of which has a storage class of its own, as one kind.
type cell struct {
	kind      data.Kind
	converter *convert.Converter
	buf       []byte
	// strict is the column, in a query that is [dialect.Query.Strict].
	strict *dialect.Column
}

func newCell(kind data.Kind) cell {
	options := convert.Options{DecimalMark: '.'}
	if kind == data.Instant {
		options.Zone = time.UTC // as SQLite's own functions take it
	}
	return cell{kind: kind, converter: convert.New(dialect.Plain(kind).Field, options)}
}

func (c *cell) read(stmt *sqlite3.Stmt, i int) data.Value {
	var v data.Value
	switch stmt.ColumnType(i) {
	case sqlite3.NULL:
		return v
	case sqlite3.INTEGER:
		v = data.IntValue(stmt.ColumnInt64(i))
	case sqlite3.FLOAT:
		v = data.FloatValue(stmt.ColumnFloat(i))
	case sqlite3.TEXT:
		// SQLite's memory can move when the next cell is read.
		c.buf = append(c.buf[:0], stmt.ColumnRawText(i)...)
		v = dialect.Text(c.buf)
		if v.Kind() == data.Bad {
			return v
		}
	default:
		c.buf = stmt.ColumnBlob(i, c.buf[:0])
		v = data.Borrow(data.Bytes, c.buf)
	}
	read := c.conform(v)
	if c.strict != nil && !standsFor(v, read, c.strict) {
		return data.BadValue("the cell is not stored as its value would be", v.String())
	}
	return read
}

// standsFor reports whether a comparison finds no difference between a stored cell and the value that it was read as.
func standsFor(stored, read data.Value, c *dialect.Column) bool {
	switch {
	case stored.Kind() == read.Kind():
		return true
	case read.Kind() == data.Null:
		return false
	case stored.Kind() == data.Text:
		return c.Normalize != ""
	case read.Kind() == data.Bool:
		return stored.Kind() == data.Int && stored.Int() == read.Int()
	}
	return read.Kind() == data.Decimal && c.Native == numeric && stored.Kind().IsNumber()
}

func (c *cell) conform(v data.Value) data.Value {
	switch {
	case v.Kind() == c.kind, c.kind == data.Any:
		return v
	case c.kind == data.Bytes && v.Kind() == data.Text:
		return data.BytesValue([]byte(v.Raw())) // its own bytes, not base64
	}
	converted, err := c.converter.Convert(v)
	if err != nil {
		return data.BadValue("the cell does not hold the column's type, "+c.kind.String(), v.String())
	}
	return converted
}

// respelledKinds are those that SQLite keeps as text, in whatever spelling it was given.
var respelledKinds = []data.Kind{data.Decimal, data.Date, data.DateTime, data.Instant, data.UUID}

func respellFunction(kind data.Kind) string { return "sluice_" + kind.String() }

// addFunctions defines, for each of those kinds, a function that spells a value
// as bind does. It returns what it cannot read unchanged.
func (c *conn) addFunctions() error {
	for _, kind := range respelledKinds {
		cell := newCell(kind)
		err := c.db.CreateFunction(respellFunction(kind), 1, sqlite3.DETERMINISTIC, func(ctx sqlite3.Context, arg ...sqlite3.Value) {
			var v data.Value
			if arg[0].Type() == sqlite3.TEXT {
				v = cell.conform(data.TextValue(arg[0].Text()))
			}
			switch v.Kind() {
			case data.Null, data.Bad:
				ctx.ResultValue(arg[0])
			case data.Decimal:
				ctx.ResultText(data.TrimZeros(v.Raw()))
			default:
				cell.buf = v.AppendText(cell.buf[:0])
				ctx.ResultRawText(cell.buf)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
