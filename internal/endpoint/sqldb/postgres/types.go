package postgres

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// builtins are the types that travel in binary, by their OIDs. Any other
// travels as text, which the server then casts.
var builtins = map[uint32]struct {
	name string
	kind data.Kind
}{
	16: {"bool", data.Bool}, 17: {"bytea", data.Bytes}, 2950: {"uuid", data.UUID},
	21: {"int2", data.Int}, 23: {"int4", data.Int}, 20: {"int8", data.Int},
	700: {"float4", data.Float}, 701: {"float8", data.Float}, 1700: {"numeric", data.Decimal},
	25: {"text", data.Text}, 1043: {"varchar", data.Text}, 1042: {"bpchar", data.Text},
	1082: {"date", data.Date}, 1114: {"timestamp", data.DateTime}, 1184: {"timestamptz", data.Instant},
}

const (
	noModifier = -1
	// A type modifier counts the header of the value too.
	modifierHeader = 4
	timePlaces     = 6
	maxNameBytes   = 63
	// maxKeyBytes is a little under what a B-tree entry holds.
	maxKeyBytes = 2600

	timeOfDay    = "time without time zone"
	timeWithZone = "time with time zone"
)

// A typeInfo is a column's type as the catalog gives it, with domains resolved.
type typeInfo struct {
	oid      uint32
	modifier int
	name     string   // as SQL spells it, with no modifier
	modified string   // and with it
	labels   []string // of an enum
	// element is the type at the bottom of an array or a range.
	element *typeInfo
}

func describe(name string, t typeInfo) dialect.Column {
	builtin, ok := builtins[t.oid]
	if !ok {
		return describeOther(name, t)
	}
	c := dialect.Column{Field: data.Field{Name: name, Type: data.Type{Kind: builtin.kind}}, SQL: builtin.name, Native: builtin.name}
	size := max(t.modifier-modifierHeader, 0)
	switch builtin.name {
	case "int2":
		c.Type = data.IntType(16)
	case "int4":
		c.Type = data.IntType(32)
	case "float4":
		c.Single = true
	case "numeric":
		describeNumeric(&c, size>>16, int(int16(size<<5)>>5)) // the scale is 11 bits, with a sign
	case "text", "varchar":
		c.Length, c.Check = size, checkNoNUL
	case "bpchar":
		c.Length, c.Check = size, checkNoNUL
		c.Pad()
	case "timestamp", "timestamptz":
		c.Tick = dialect.Tick(places(t))
	}
	return c
}

func places(t typeInfo) int {
	if t.modifier == noModifier {
		return timePlaces
	}
	return t.modifier
}

func describeNumeric(c *dialect.Column, precision, scale int) {
	c.Precision, c.Scale = max(precision, scale), scale
	if scale >= 0 {
		return
	}
	c.Precision, c.Scale = precision-scale, 0
	zeros := strings.Repeat("0", -scale)
	errMultiple := fault.Rowf("the column holds only multiples of 1%s", zeros)
	c.Check = func(v data.Value) (data.Value, error) {
		if v.Raw() != "0" && !strings.HasSuffix(v.Raw(), zeros) {
			return v, errMultiple
		}
		return v, nil
	}
}

func describeOther(name string, t typeInfo) dialect.Column {
	c := dialect.Column{
		Field: data.Field{Name: name, Type: data.Type{Kind: data.Text, Check: checkNoNUL}},
		SQL:   "text", Native: "text", Cast: dialect.Wrap("CAST(%s AS " + t.name + ")"),
		Loose: true, // the type decides which spellings are one value
	}
	switch {
	case t.name == "money":
		// The cast would round to the places of lc_monetary, which are two for most currencies.
		c.Type, c.Loose = data.Type{Kind: data.Decimal, Precision: 19, Scale: 2}, false
		c.SQL, c.Native, c.Select = "numeric", "numeric", "CAST(%s AS numeric)"
	case t.name == "json" || t.name == "jsonb":
		c.AddCheck(checkJSON)
	case t.element != nil:
		describeElements(&c, t)
	case t.name == timeOfDay:
		c.Check, c.Loose = clock(dialect.Tick(places(t))), false
	case t.name == "interval" || t.name == timeWithZone:
		refuseRounding(&c, t)
	case t.name == "citext" || strings.HasSuffix(t.name, ".citext"):
		c.FoldsCase, c.Insensitive = true, true
	case t.labels != nil:
		errLabel := &fault.Error{Class: fault.BadRow, Msg: "not a value of the enum " + t.name, Fix: "use one of: " + strings.Join(t.labels, ", ")}
		c.Loose, c.Check = false, func(v data.Value) (data.Value, error) {
			if !slices.Contains(t.labels, v.Raw()) {
				return v, errLabel
			}
			return v, nil
		}
	}
	return c
}

var endOfDay = regexp.MustCompile(`^\s*24:00(:00(\.0+)?)?\s*$`)

// clock is [dialect.Clock], and takes the end of the day too.
func clock(tick time.Duration) dialect.Check {
	within := dialect.Clock(tick)
	return func(v data.Value) (data.Value, error) {
		if strings.Contains(v.Raw(), "24:00") && endOfDay.MatchString(v.Raw()) {
			return data.TextValue("24:00:00"), nil
		}
		return within(v)
	}
}

var (
	errNUL     = fault.Rowf("the text holds a NUL character, which PostgreSQL cannot store")
	errNotJSON = fault.Rowf("not JSON")
)

func checkNoNUL(v data.Value) (data.Value, error) {
	if strings.IndexByte(v.Raw(), 0) >= 0 {
		return v, errNUL
	}
	return v, nil
}

func checkJSON(v data.Value) (data.Value, error) {
	if !json.Valid([]byte(v.Raw())) {
		return v, errNotJSON
	}
	return v, nil
}

// charsets are the usual server encodings besides UTF-8. In any other, the
// server refuses a character that it cannot hold, which is slower to isolate.
var charsets = map[string]encoding.Encoding{
	"LATIN1": charmap.ISO8859_1, "LATIN2": charmap.ISO8859_2, "LATIN9": charmap.ISO8859_15,
	"WIN1250": charmap.Windows1250, "WIN1251": charmap.Windows1251, "WIN1252": charmap.Windows1252,
}

func declare(f data.Field, keys int) dialect.Column {
	t, sql := typeInfo{modifier: noModifier}, ""
	switch {
	case f.Kind == data.Text && f.Length > 0:
		t.modifier, sql = f.Length+modifierHeader, fmt.Sprintf("varchar(%d)", f.Length)
	case f.Kind == data.Decimal && f.Precision > 0:
		t.modifier, sql = (f.Precision<<16|f.Scale)+modifierHeader, dialect.DecimalType("numeric", f.Type)
	case f.Fits32():
		sql = "int4"
	case f.Single:
		sql = "float4"
	default:
		sql = declaredTypes[f.Kind]
	}
	name, _, _ := strings.Cut(sql, "(")
	for oid, builtin := range builtins {
		if builtin.name == name {
			t.oid = oid
		}
	}
	c := describe(f.Name[:min(len(f.Name), maxNameBytes)], t)
	c.SQL = sql
	if keys > 0 && c.Kind == data.Text {
		// The same keys are equal as in any usual collation, but comparing bytes
		// is far cheaper, and no upgrade of the C library can spoil the index.
		c.Collation = `COLLATE pg_catalog."C"`
	}
	if keys > 0 && (c.Kind == data.Text || c.Kind == data.Bytes) {
		// The index is built after the load, when it is too late to refuse a row.
		errLong := fault.Rowf("the key is too long for an index, which holds %d bytes of it", maxKeyBytes/keys)
		c.AddCheck(func(v data.Value) (data.Value, error) {
			if len(v.Raw()) > maxKeyBytes/keys {
				return v, errLong
			}
			return v, nil
		})
	}
	return c
}

var declaredTypes = map[data.Kind]string{
	data.Text: "text", data.Any: "text", data.Null: "text", data.Int: "int8", data.Decimal: "numeric", data.Float: "float8", data.Bool: "bool",
	data.Date: "date", data.DateTime: "timestamp", data.Instant: "timestamptz", data.UUID: "uuid", data.Bytes: "bytea",
}
