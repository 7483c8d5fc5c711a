package sqlserver

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
)

// The driver's bulk copy wraps, rounds and clamps what does not fit, without a
// word. So each column is described closely enough that no such value gets by.

const (
	maxChars     = 4000 // of an nvarchar that is not max
	maxBytes     = 8000
	maxPrecision = 38
	maxNameChars = 128
	timePlaces   = 7
	// keyBytes is what a clustered index holds.
	keyBytes = 900
	// keyCollation tells keys apart by everything except spaces at the end, which no collation does.
	keyCollation = "Latin1_General_100_BIN2"
	utf8CodePage = 65001
)

// A typeInfo is a column's type as the catalog gives it.
type typeInfo struct {
	name             string
	length           int // in characters or bytes; 0 for max
	precision, scale int
	collation        string
	codePage         int
}

func day(kind data.Kind, year int, month time.Month, day int) data.Value {
	return data.TimeValue(kind, time.Date(year, month, day, 0, 0, 0, 0, time.UTC))
}

// endOf returns the last moment of a day.
func endOf(day data.Value) data.Value {
	return data.TimeValue(day.Kind(), day.Time().Add(24*time.Hour-1))
}

func calendar(kind data.Kind) data.Type {
	return data.Type{Kind: kind, Min: day(kind, 1, 1, 1), Max: endOf(day(kind, 9999, 12, 31))}
}

func money(precision int, least, most string) data.Type {
	return data.Type{Kind: data.Decimal, Precision: precision, Scale: 4, Min: data.DecimalValue(least), Max: data.DecimalValue(most)}
}

// fixed are the types that take no size.
var fixed = map[string]data.Type{
	"bit":              {Kind: data.Bool},
	"tinyint":          {Kind: data.Int, Min: data.IntValue(0), Max: data.IntValue(math.MaxUint8)},
	"smallint":         data.IntType(16),
	"int":              data.IntType(32),
	"bigint":           {Kind: data.Int},
	"smallmoney":       money(10, "-214748.3648", "214748.3647"),
	"money":            money(19, "-922337203685477.5808", "922337203685477.5807"),
	"real":             {Kind: data.Float, Single: true, Check: checkFinite},
	"float":            {Kind: data.Float, Check: checkFinite},
	"uniqueidentifier": {Kind: data.UUID},
	"date":             calendar(data.Date),
	"smalldatetime":    {Kind: data.DateTime, Min: day(data.DateTime, 1900, 1, 1), Max: endOf(day(data.DateTime, 2079, 6, 6)), Tick: time.Minute},
	"datetime":         {Kind: data.DateTime, Min: day(data.DateTime, 1753, 1, 1), Max: calendar(data.DateTime).Max, Tick: time.Millisecond, Check: checkTicks},
}

func describe(name string, t typeInfo) dialect.Column {
	c := dialect.Column{Field: data.Field{Name: name}, SQL: t.name, Native: t.name}
	switch t.name {
	case "decimal", "numeric":
		c.Type = data.Type{Kind: data.Decimal, Precision: t.precision, Scale: t.scale}
		c.SQL = dialect.DecimalType("decimal", c.Type)
	case "datetime2", "datetimeoffset":
		c.Type = calendar(map[string]data.Kind{"datetime2": data.DateTime, "datetimeoffset": data.Instant}[t.name])
		c.Tick, c.SQL = dialect.Tick(t.scale), sized(t.name, t.scale)
	case "time":
		c.Kind, c.Check, c.SQL = data.Text, dialect.Clock(dialect.Tick(t.scale)), sized(t.name, t.scale)
	case "nchar", "nvarchar", "ntext", "char", "varchar", "text":
		describeText(&c, t)
	case "binary", "varbinary", "image", "timestamp":
		describeBytes(&c, t)
	case "geography", "geometry", "hierarchyid":
		// Their own binary form, since the text of a shape leaves out its reference system.
		c.Kind, c.SQL, c.Select, c.Cast = data.Bytes, "varbinary(max)", "CAST(%s AS varbinary(max))", dialect.Wrap("CAST(%s AS "+t.name+")")
	case "xml":
		describeOther(&c, t)
		c.Check = withoutEncoding
	case "sql_variant":
		c.Kind, c.SQL, c.Select, c.ReadOnly = data.Text, "nvarchar(max)", "CONVERT(nvarchar(4000), %s, 126)", "a sql_variant cannot be loaded"
	default:
		var ok bool
		c.Type, ok = fixed[t.name]
		if !ok { // json and whatever comes next
			describeOther(&c, t)
		}
	}
	c.Definition = definition(c, t)
	return c
}

// definition returns nothing for a type that no index takes.
func definition(c dialect.Column, t typeInfo) string {
	switch t.name {
	case "nchar", "nvarchar", "char", "varchar", "binary", "varbinary":
		if t.length > 0 {
			return sized(t.name, t.length)
		}
	case "text", "ntext", "image", "timestamp":
	default:
		if c.Select == "" {
			return c.SQL
		}
	}
	return ""
}

// describeOther has a type travel as text.
func describeOther(c *dialect.Column, t typeInfo) {
	c.Kind, c.SQL, c.Select, c.Cast = data.Text, "nvarchar(max)", "CAST(%s AS nvarchar(max))", dialect.Wrap("CAST(%s AS "+t.name+")")
}

var declaredEncoding = regexp.MustCompile(`^\x{feff}?(<\?xml\s[^>]*?)\s+encoding\s*=\s*("[^"]*"|'[^']*')`)

// withoutEncoding drops the encoding that a document declares. It arrives as
// UTF-16, and the server refuses one that says otherwise. It keeps no declaration anyway.
func withoutEncoding(v data.Value) (data.Value, error) {
	return data.TextValue(declaredEncoding.ReplaceAllString(v.Raw(), "$1")), nil
}

func sized(name string, size int) string { return name + "(" + strconv.Itoa(size) + ")" }

// varying spells a type of that length, which is max if it is 0 or over the limit.
func varying(name string, length, limit int) string {
	if length == 0 || length > limit {
		return name + "(max)"
	}
	return sized(name, length)
}

// describeText stages all text as Unicode: the driver would send UTF-8 to a varchar, whatever its code page.
func describeText(c *dialect.Column, t typeInfo) {
	if strings.HasSuffix(t.name, "text") {
		t.length, c.Select = 0, "CAST(%s AS nvarchar(max))"
	}
	c.Kind, c.Length, c.UTF16, c.PadsSpace = data.Text, t.length, true, true
	c.SQL = varying("nvarchar", t.length, maxChars)
	if t.collation != "" {
		c.Collation = "COLLATE " + t.collation
		parts := strings.ToUpper(t.collation)
		// Only a binary collation heeds every character. Turkish pairs I with another letter than Go does.
		c.Loose = !strings.Contains(parts, "_BIN")
		c.Insensitive = c.Loose
		c.FoldsCase = strings.Contains(parts, "_CI") && !strings.HasPrefix(parts, "TURKISH") && !strings.HasPrefix(parts, "AZERI")
	}
	if t.name == "char" || t.name == "nchar" {
		c.Pad()
	}
	if t.name[0] == 'n' {
		return
	}
	c.Cast = dialect.Wrap("CAST(%s AS " + varying("varchar", t.length, maxBytes) + ")")
	c.AddCheck(dialect.InCharset("code page "+strconv.Itoa(t.codePage), codePage(t.codePage), t.length))
	if t.codePage == utf8CodePage {
		c.Select = "CAST(%s AS nvarchar(max))"
	}
}

// codePage returns nil for one that is not known.
func codePage(number int) encoding.Encoding {
	names := map[int]string{932: "shift_jis", 936: "gbk", 949: "euc-kr", 950: "big5", utf8CodePage: "utf-8"}
	if charset, err := htmlindex.Get(cmp.Or(names[number], fmt.Sprint("windows-", number))); err == nil {
		return charset
	}
	charset, _ := ianaindex.IANA.Encoding(fmt.Sprint("IBM", number))
	return charset
}

func describeBytes(c *dialect.Column, t typeInfo) {
	switch t.name {
	case "image":
		t.length = 0
	case "timestamp":
		t.length, c.ReadOnly = 8, "it is a rowversion"
	case "varbinary":
		c.Loose, c.Insensitive = true, true // 0x01 equals 0x0100
	case "binary":
		errShort := fault.Rowf("the data is too short for the column, which would pad it to %d bytes", t.length)
		c.Check = func(v data.Value) (data.Value, error) {
			if len(v.Raw()) < t.length {
				return v, errShort
			}
			return v, nil
		}
	}
	c.Kind, c.Length, c.SQL = data.Bytes, t.length, varying("varbinary", t.length, maxBytes)
}

var (
	errInfinite = fault.Rowf("SQL Server cannot store NaN or infinity")
	errTicks    = fault.Rowf("the time is finer than a datetime column, whose milliseconds end in 0, 3 or 7")
)

func checkFinite(v data.Value) (data.Value, error) {
	if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
		return v, errInfinite
	}
	return v, nil
}

// checkTicks takes the times that read back the same from steps of 1/300 s.
func checkTicks(v data.Value) (data.Value, error) {
	if _, nanos := v.Unix(); !strings.ContainsRune("037", rune('0'+nanos/1e6%10)) {
		return v, errTicks
	}
	return v, nil
}

func declare(f data.Field, keys int) dialect.Column {
	t := typeInfo{name: declaredTypes[f.Kind], scale: timePlaces}
	room := keyBytes / max(keys, 1)
	switch {
	case f.Sized && keys > 0:
		t.length, t.collation = min(f.Length, keyBytes/2), keyCollation
	case t.name == "nvarchar" && keys > 0:
		t.length, t.collation = room/2, keyCollation
	case t.name == "nvarchar" && (f.UTF16 || f.Sized) && f.Length <= maxChars:
		t.length = f.Length
	case t.name == "nvarchar" && 2*f.Length <= maxChars:
		t.length = 2 * f.Length // a character may take two units
	case f.Kind == data.Bytes && keys > 0:
		t.length = room
	case f.Kind == data.Decimal && f.Precision > 0:
		t.precision, t.scale = min(f.Precision, maxPrecision), min(f.Scale, maxPrecision)
	case f.Kind == data.Decimal:
		t.precision, t.scale = maxPrecision, 10
	case f.Fits32():
		t.name = "int"
	case f.Single:
		t.name = "real"
	}
	name := utf16.Encode([]rune(f.Name))
	c := describe(string(utf16.Decode(name[:min(len(name), maxNameChars)])), t)
	c.Sized = f.Sized && t.length > 0
	return c
}

var declaredTypes = map[data.Kind]string{
	data.Text: "nvarchar", data.Any: "nvarchar", data.Null: "nvarchar", data.Int: "bigint", data.Decimal: "decimal", data.Float: "float", data.Bool: "bit",
	data.Date: "date", data.DateTime: "datetime2", data.Instant: "datetimeoffset", data.UUID: "uniqueidentifier", data.Bytes: "varbinary",
}
