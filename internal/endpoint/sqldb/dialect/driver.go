package dialect

import (
	"context"
	"database/sql/driver"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/pace/stall"
)

// A Driver is the part of a [Conn] that any driver for database/sql can play.
// It goes around that package, whose pool would reset a session's write table.
type Driver struct {
	Conn driver.Conn
	// Watch, unless it is nil, is what the driver dials with.
	Watch *stall.Watch
	// Classify classifies an error of the driver's.
	Classify func(error) error
	// Decode returns a cell that is not null.
	Decode func(c *Column, v driver.Value) data.Value
	closed bool
}

// Connect opens the session.
func (d *Driver) Connect(ctx context.Context, connector driver.Connector) error {
	connecting, cancel := context.WithTimeout(ctx, 2*ConnectTimeout) // to dial, then to sign in
	defer cancel()
	conn, err := connector.Connect(connecting)
	d.Conn, d.closed = conn, err != nil
	if err != nil {
		return d.Fault(ctx, err)
	}
	return nil
}

// ReportTo implements [Conn].
func (d *Driver) ReportTo(ctx context.Context) { d.Watch.ReportTo(ctx) }

// Alive implements [Conn].
func (d *Driver) Alive() bool { return !d.closed && d.Conn.(driver.Validator).IsValid() }

// Close implements [Conn].
func (d *Driver) Close() {
	if !d.closed {
		d.closed = true
		_ = d.Conn.Close() // the server rolls back what was open
	}
}

// Fault classifies the outcome of a call to the driver.
func (d *Driver) Fault(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		d.Close()
		return context.Cause(ctx)
	case d.Watch != nil && d.Watch.Err() != nil:
		d.Close()
		return d.Watch.Err()
	}
	err = d.Classify(err)
	if IsLost(err) {
		d.Close()
	}
	return err
}

// errEnough ends a result that its reader has had enough of.
var errEnough = errors.New("enough rows")

// Results runs a statement and hands each of its results to read, which need
// not read it to the end. Parameters travel as text, for the statement to cast.
func (d *Driver) Results(ctx context.Context, sql string, args []data.Value, read func(driver.Rows) error) error {
	stmt, err := d.Conn.(driver.ConnPrepareContext).PrepareContext(ctx, sql)
	if err != nil {
		return d.Fault(ctx, err)
	}
	defer stmt.Close()
	params := make([]driver.NamedValue, len(args))
	for i, v := range args {
		params[i] = driver.NamedValue{Ordinal: i + 1, Value: spell(v)}
	}
	running, abandon := context.WithCancel(ctx)
	defer abandon()
	rows, err := stmt.(driver.StmtQueryContext).QueryContext(running, params)
	if err != nil {
		return d.Fault(ctx, err)
	}
	err = eachResult(rows.(driver.RowsNextResultSet), read)
	if err == errEnough || err == ErrAltered {
		// Hanging up is the one way to stop every server sending the rest.
		abandon()
		_ = rows.Close()
		d.Close()
		return err
	}
	if closing := rows.Close(); err == nil {
		err = closing
	}
	return d.Fault(ctx, err)
}

func eachResult(rows driver.RowsNextResultSet, read func(driver.Rows) error) error {
	for {
		if err := read(rows); err != nil {
			return err
		}
		if !rows.HasNextResultSet() {
			return nil
		}
		if err := rows.NextResultSet(); err != nil {
			return err
		}
	}
}

// EachRow hands the rows of a result to yield.
func EachRow(rows driver.Rows, yield func([]driver.Value) error) error {
	cells := make([]driver.Value, len(rows.Columns()))
	for {
		err := rows.Next(cells)
		if err == io.EOF {
			return nil
		}
		if err == nil {
			err = yield(cells)
		}
		if err != nil {
			return err
		}
	}
}

// Query implements [Conn].
func (d *Driver) Query(ctx context.Context, q Query, yield func([]data.Value) bool) error {
	row := make([]data.Value, len(q.Columns))
	err := d.Results(ctx, q.SQL, q.Args, func(rows driver.Rows) error {
		return EachRow(rows, func(cells []driver.Value) error {
			if len(cells) != len(row) {
				return ErrAltered
			}
			for i, cell := range cells {
				row[i] = (data.Value{})
				if cell != nil {
					row[i] = d.Decode(&q.Columns[i], cell)
				}
			}
			if !yield(row) {
				return errEnough
			}
			return nil
		})
	})
	if err == errEnough {
		return nil
	}
	return err
}

// Decode returns a cell that is of one of the types that all drivers use.
func Decode(c *Column, cell driver.Value) data.Value {
	switch v := cell.(type) {
	case bool:
		return data.BoolValue(v)
	case int64:
		if c.Kind == data.Decimal {
			return data.DecimalValue(data.IntValue(v).String())
		}
		return data.IntValue(v)
	case float32:
		return data.FloatValue(float64(v))
	case float64:
		return data.FloatValue(v)
	case string:
		return Decode(c, []byte(v))
	case []byte:
		switch {
		case c.Kind == data.Decimal:
			return decimal(string(v))
		case c.Kind != data.Text:
			return data.Borrow(data.Bytes, v)
		}
		return c.Unpad(Text(v))
	case time.Time:
		if c.Kind.IsTime() {
			return data.TimeValue(c.Kind, v)
		}
		return data.TextValue(v.Format(ClockLayout))
	}
	return data.BadValue("the value is of a type that cannot be read", "")
}

// decimal drops the zeros that a server may put before a number.
func decimal(digits string) data.Value {
	for strings.HasPrefix(digits, "0") && len(digits) > 1 && digits[1] != '.' {
		digits = digits[1:]
	}
	return data.DecimalValue(digits)
}

// spell returns a value as text that a server can cast: bytes in hexadecimal,
// and an instant as the clock time in UTC.
func spell(v data.Value) string {
	switch v.Kind() {
	case data.Bytes:
		return hex.EncodeToString([]byte(v.Raw()))
	case data.Bool:
		return data.IntValue(v.Int()).String()
	case data.Instant:
		return strings.TrimSuffix(v.String(), "Z")
	}
	return v.String()
}

// KeysAsJSON returns rows as an array of objects that are laid out like a write
// table. Every value is text, spelled as a parameter is.
func KeysAsJSON(rows Rows) (data.Value, error) {
	objects := make([]map[string]any, len(rows.Pick))
	for i, r := range rows.Pick {
		objects[i] = map[string]any{"n": r}
		for c := range rows.Cells {
			objects[i][Slot(c)] = spell(rows.Cells[c].At(r))
		}
	}
	text, err := json.Marshal(objects)
	return data.Borrow(data.Text, text), err
}
