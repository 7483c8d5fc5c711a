package sqlite

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// decimalText is the declared type of an exact number. TEXT in the name stops
// SQLite from turning it into a float.
const decimalText = "DECIMAL_TEXT"

// numeric is the Native of a column in which SQLite turns digits into numbers.
const numeric = "NUMERIC"

var declaredTypes = map[data.Kind]string{
	data.Text: "TEXT", data.Int: "INTEGER", data.Float: "REAL", data.Bool: "BOOLEAN",
	data.Date: "DATE", data.DateTime: "DATETIME", data.Instant: "TIMESTAMPTZ", data.UUID: "UUID", data.Bytes: "BLOB",
}

// namedKinds are the declared types that say more than their affinity does.
var namedKinds = map[string]data.Kind{
	decimalText: data.Decimal, "DECIMAL": data.Decimal, "NUMERIC": data.Decimal, "NUMBER": data.Decimal, "MONEY": data.Decimal,
	"BOOL": data.Bool, "BOOLEAN": data.Bool, "BIT": data.Bool,
	"DATE": data.Date, "DATETIME": data.DateTime, "DATETIME2": data.DateTime, "TIMESTAMP": data.DateTime,
	"TIMESTAMPTZ": data.Instant, "TIMESTAMP WITH TIME ZONE": data.Instant, "DATETIMEOFFSET": data.Instant,
	"UUID": data.UUID, "GUID": data.UUID, "UNIQUEIDENTIFIER": data.UUID, "BLOB": data.Bytes, "BYTEA": data.Bytes,
}

func declare(f data.Field, _ int) dialect.Column {
	if f.Kind == data.Decimal {
		return describe(f.Name, dialect.DecimalType(decimalText, f.Type))
	}
	if f.Sized {
		c := describe(f.Name, "TEXT("+strconv.Itoa(f.Length)+")")
		c.Sized = true
		return c
	}
	return describe(f.Name, declaredTypes[f.Kind])
}

// affinity applies SQLite's rules to a declared type.
func affinity(declared string) string {
	declared = strings.ToUpper(declared)
	has := func(part string) bool { return strings.Contains(declared, part) }
	switch {
	case has("INT"):
		return "INTEGER"
	case has("CHAR"), has("CLOB"), has("TEXT"):
		return "TEXT"
	case has("BLOB"), declared == "", declared == "ANY":
		return "BLOB"
	case has("REAL"), has("FLOA"), has("DOUB"):
		return "REAL"
	}
	return numeric
}

var typeSize = regexp.MustCompile(`\s*\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)`)

// describe returns a column of the declared type. SQLite ignores the sizes in
// one, but they are what the table's owner asked for.
func describe(name, declared string) dialect.Column {
	c := dialect.Column{Field: data.Field{Name: name}, SQL: declared, Native: affinity(declared)}
	var size, scale int
	if m := typeSize.FindStringSubmatch(declared); m != nil {
		size, scale = dialect.Number(m[1]), dialect.Number(m[2])
	}
	kind, named := namedKinds[strings.ToUpper(typeSize.ReplaceAllString(declared, ""))]
	switch {
	case named:
		c.Kind = kind
	case c.Native == "INTEGER":
		c.Kind = data.Int
	case c.Native == "TEXT":
		c.Kind, c.Length = data.Text, size
	case c.Native == "REAL":
		c.Kind, c.Check = data.Float, checkNotNaN
	case c.Native == numeric:
		c.Kind, c.Check, c.Loose = data.Any, checkNumeric, true
	default:
		c.Kind, c.Check = data.Any, checkNotNaN
	}
	if c.Kind == data.Decimal {
		c.Precision, c.Scale = size, scale
		if c.Native == numeric {
			c.Check = checkNumeric
			return c
		}
	}
	if slices.Contains(respelledKinds, c.Kind) {
		c.Normalize = dialect.Wrap(respellFunction(c.Kind) + "(%s)")
	}
	return c
}

var (
	errNaN     = fault.Rowf("SQLite would store NaN as null")
	errDigits  = &fault.Error{Class: fault.BadRow, Msg: "the column would keep the number as a float, and lose digits", Fix: "declare it " + decimalText}
	errRetyped = &fault.Error{Class: fault.BadRow, Msg: "the column would turn the text into a number", Fix: "declare it TEXT"}
)

func checkNotNaN(v data.Value) (data.Value, error) {
	if v.Kind() == data.Float && math.IsNaN(v.Float()) {
		return v, errNaN
	}
	return v, nil
}

var looksNumeric = regexp.MustCompile(`^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$`)

// checkNumeric refuses what NUMERIC affinity would alter.
func checkNumeric(v data.Value) (data.Value, error) {
	switch {
	case v.Kind() == data.Decimal:
		if digits := data.TrimZeros(v.Raw()); !survives(digits) {
			return v, errDigits
		}
	case v.Kind() == data.Text && looksNumeric.MatchString(v.Raw()) && !survives(v.Raw()):
		return v, errRetyped
	}
	return checkNotNaN(v)
}

// survives reports whether digits read back the same from an integer or a float.
func survives(digits string) bool {
	n := number(digits)
	if n.Kind() == data.Int {
		return n.String() == digits
	}
	return strconv.FormatFloat(n.Float(), 'f', -1, 64) == digits
}

// number returns digits as NUMERIC affinity would store them.
func number(digits string) data.Value {
	if !strings.Contains(digits, ".") {
		if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return data.IntValue(n)
		}
	}
	f, _ := strconv.ParseFloat(digits, 64) // infinite if out of range, which does not survive
	return data.FloatValue(f)
}
