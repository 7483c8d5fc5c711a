package mysql

import (
	"database/sql/driver"
	"encoding/binary"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// unsigned goes before the name of an integer type.
const unsigned = "unsigned "

const (
	maxPrecision, maxScale = 65, 30
	// floatDigits are the most that a FLOAT has before its point.
	floatDigits = 39
)

// kinds are those of the types that are not read as text.
var kinds = map[string]data.Kind{
	"tinyint": data.Int, "smallint": data.Int, "mediumint": data.Int, "int": data.Int, "bigint": data.Int, "year": data.Int,
	"bit": data.Int, "decimal": data.Decimal, "float": data.Float, "double": data.Float,
	"date": data.Date, "datetime": data.DateTime, "timestamp": data.Instant,
	"binary": data.Bytes, "varbinary": data.Bytes, "tinyblob": data.Bytes, "blob": data.Bytes, "mediumblob": data.Bytes, "longblob": data.Bytes,
	"geometry": data.Bytes, "point": data.Bytes, "linestring": data.Bytes, "polygon": data.Bytes, "multipoint": data.Bytes,
	"multilinestring": data.Bytes, "multipolygon": data.Bytes, "geometrycollection": data.Bytes, "geomcollection": data.Bytes, "vector": data.Bytes,
}

// casts turn a parameter, which is text, into a value that compares exactly.
var casts = map[data.Kind]dialect.Wrap{
	data.Int: "CAST(%s AS SIGNED)", data.Bool: "CAST(%s AS SIGNED)", data.Bytes: "UNHEX(%s)",
	data.Date: "CAST(%s AS DATE)", data.DateTime: "CAST(%s AS DATETIME(6))", data.Instant: "CAST(%s AS DATETIME(6))",
}

// describe takes a scale that is out of range for none.
func describe(name, typeName string, length, precision, scale int) dialect.Column {
	base := strings.TrimPrefix(typeName, unsigned)
	c := dialect.Column{Field: data.Field{Name: name}, Native: base}
	kind, known := kinds[base]
	c.Kind = kind
	switch {
	case base == "char" || base == "varchar":
		c.Kind, c.Length = data.Text, length
	case !known:
		c.Kind = data.Text
	case base == "bit" && precision == 1:
		c.Kind = data.Bool
	case typeName == unsigned+"bigint", base == "bit" && precision%64 == 0: // a query does not say how many bits
		c.Kind, c.Precision = data.Decimal, 20
	case kind == data.Decimal:
		c.Precision, c.Scale = min(precision, maxPrecision), scale
	case kind == data.Int && base != "bigint" && base != "bit" && typeName != unsigned+"int":
		c.Type = data.IntType(32)
	case base == "float" && scale >= 0 && scale <= maxScale:
		// FLOAT(M,D) stands for the number with D places. Rounding to 32 bits may carry it into another digit.
		c.Kind, c.Precision, c.Scale = data.Decimal, min(precision, floatDigits+scale, maxPrecision-1)+1, scale
	case base == "float":
		c.Single = true
	case kind.IsTime():
		c.Tick = time.Microsecond
	}
	c.Cast = casts[c.Kind]
	if c.Kind == data.Decimal {
		c.Cast = dialect.Wrap("CAST(%s AS " + dialect.DecimalType("DECIMAL", c.Type) + ")")
	}
	return c
}

func decode(c *dialect.Column, cell driver.Value) data.Value {
	raw, isBytes := cell.([]byte)
	single, isSingle := cell.(float32)
	switch {
	case isSingle && c.Kind == data.Decimal:
		return data.DecimalValue(strconv.FormatFloat(float64(single), 'f', c.Scale, 64))
	case isBytes && c.Kind.IsTime():
		return decodeTime(c.Kind, string(raw))
	case isBytes && c.Native == "bit" && len(raw) <= 8:
		var padded [8]byte
		copy(padded[8-len(raw):], raw)
		n := binary.BigEndian.Uint64(padded[:])
		switch c.Kind {
		case data.Bool:
			return data.BoolValue(n != 0)
		case data.Int:
			return data.IntValue(int64(n))
		}
		return data.DecimalValue(strconv.FormatUint(n, 10))
	}
	return dialect.Decode(c, cell)
}

// decodeTime reads the zero date, which is MySQL's way of saying that there is none, as null.
func decodeTime(kind data.Kind, text string) data.Value {
	if strings.Trim(text, "0-:. ") == "" {
		return data.Value{}
	}
	t, err := time.Parse(time.DateTime[:min(len(text), len(time.DateTime))], text)
	if err != nil {
		return data.BadValue("not a date of the calendar", text)
	}
	return data.TimeValue(kind, t)
}
