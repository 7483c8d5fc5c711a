// Package data holds the rows that travel through Sluice: values, their types,
// and batches of columns.
//
// No id or amount passes through a float, and a cell is a value, null (clear
// the destination) or unset (leave the destination alone).
package data

import (
	"encoding/base64"
	"math"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/google/uuid"
)

// A Kind is the sort of thing that a value is.
type Kind uint8

// The numbers are part of the stored state: add to the end only.
const (
	Null Kind = iota
	Unset
	Text // valid UTF-8
	Int
	Decimal // exact, held as plain digits such as -12.50
	Float
	Bool
	Date
	DateTime // a wall clock with no zone
	Instant
	UUID
	Bytes
	// Bad is a cell that could not be read or computed. It rejects its row.
	Bad
	// Any is the kind of a column whose cells each have their own.
	Any
)

func (k Kind) String() string {
	return [...]string{
		"null", "unset", "text", "integer", "decimal", "float", "bool", "date",
		"timestamp", "timestamptz", "uuid", "bytes", "bad value", "any",
	}[k]
}

// IsNumber reports whether k is Int, Decimal or Float.
func (k Kind) IsNumber() bool { return k >= Int && k <= Float }

// IsTime reports whether k is Date, DateTime or Instant.
func (k Kind) IsTime() bool { return k >= Date && k <= Instant }

// inBytes reports whether values of the kind are held as a string of bytes.
func (k Kind) inBytes() bool {
	return uint32(1<<Text|1<<Decimal|1<<UUID|1<<Bytes|1<<Bad)>>(k%32)&1 != 0
}

// A Value is one cell. The zero Value is null.
//
// It has four fields so that the compiler keeps it in registers.
type Value struct {
	s     string
	n     int64 // the integer, the bits of a float, or seconds since 1970
	nanos uint32
	kind  Kind
}

// UnsetValue returns the cell that leaves the destination alone.
func UnsetValue() Value { return Value{kind: Unset} }

// TextValue returns text, which must be valid UTF-8.
func TextValue(s string) Value { return Value{kind: Text, s: s} }

// IntValue returns an integer.
func IntValue(n int64) Value { return Value{kind: Int, n: n} }

// DecimalValue returns an exact number. digits is an optional minus sign, an
// integer part with no surplus leading zeros, and optionally a point and a fraction.
func DecimalValue(digits string) Value { return Value{kind: Decimal, s: digits} }

// FloatValue returns a binary floating-point number.
func FloatValue(f float64) Value { return Value{kind: Float, n: int64(math.Float64bits(f))} }

// BoolValue returns yes or no.
func BoolValue(b bool) Value {
	if b {
		return Value{kind: Bool, n: 1}
	}
	return Value{kind: Bool}
}

// UnixValue returns a time of the given kind from seconds since 1970. A Date or
// DateTime is counted as if its wall clock were UTC.
func UnixValue(k Kind, sec int64, nanos int) Value {
	return Value{kind: k, n: sec, nanos: uint32(nanos)}
}

// TimeValue returns t as an Instant, or t's wall clock as a DateTime or Date.
func TimeValue(k Kind, t time.Time) Value {
	switch k {
	case Date:
		y, m, d := t.Date()
		t = time.Date(y, m, d, 0, 0, 0, 0, time.UTC)
	case DateTime:
		_, offset := t.Zone()
		t = t.Add(time.Duration(offset) * time.Second)
	}
	return UnixValue(k, t.Unix(), t.Nanosecond())
}

// UUIDValue returns a UUID.
func UUIDValue(id uuid.UUID) Value { return Value{kind: UUID, s: string(id[:])} }

// RefValue returns a UUID that remembers which table's row it is the id of. It
// equals the plain UUID.
func RefValue(id uuid.UUID, table string) Value { return Value{kind: UUID, s: string(id[:]) + table} }

// BytesValue returns binary data.
func BytesValue(b []byte) Value { return Value{kind: Bytes, s: string(b)} }

// BadValue returns a cell that rejects its row for the reason given. text is
// what stood there, for the report.
func BadValue(reason, text string) Value { return Value{kind: Bad, s: reason + "\x00" + text} }

// Borrow returns a Text, Decimal, UUID or Bytes value that shares b's memory.
// It is valid until b changes: long enough to append it to a column.
func Borrow(k Kind, b []byte) Value {
	return Value{kind: k, s: unsafe.String(unsafe.SliceData(b), len(b))}
}

// Kind returns the kind of v.
func (v Value) Kind() Kind { return v.kind }

// Absent reports whether v is null or unset.
func (v Value) Absent() bool { return v.kind <= Unset }

// Raw returns the text of a Text, the digits of a Decimal, or the bytes of a UUID or Bytes.
func (v Value) Raw() string { return v.s }

// Int returns the value of an Int, or 0 or 1 for a Bool.
func (v Value) Int() int64 { return v.n }

// Float returns the value of a Float.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.n)) }

// Bool returns the value of a Bool.
func (v Value) Bool() bool { return v.n != 0 }

// Unix returns a time as [UnixValue] takes it.
func (v Value) Unix() (sec int64, nanos int) { return v.n, int(v.nanos) }

// Time returns a time, in UTC.
func (v Value) Time() time.Time { return time.Unix(v.n, int64(v.nanos)).UTC() }

// UUID returns the value of a UUID.
func (v Value) UUID() (id uuid.UUID) {
	copy(id[:], v.s)
	return id
}

// Table returns the table of a [RefValue], or "".
func (v Value) Table() string {
	table, _, _ := strings.Cut(v.s[min(len(v.s), len(uuid.Nil)):], "\x00")
	return table
}

// Labelled returns a UUID together with what the user knows its row by, for [KeyText] to show.
// The label has no bearing on what the value equals. A value of any other kind needs none.
func (v Value) Labelled(label string) Value {
	if v.kind == UUID {
		v.s = v.Unlabelled().s + "\x00" + label
	}
	return v
}

// Label returns what a UUID was [Value.Labelled] with, or "".
func (v Value) Label() string {
	return v.s[min(len(v.Unlabelled().s)+1, len(v.s)):]
}

// Unlabelled returns the value without its label.
func (v Value) Unlabelled() Value {
	if v.kind == UUID {
		v.s = v.s[:len(uuid.Nil)+len(v.Table())]
	}
	return v
}

// Reason returns why a Bad value rejects its row.
func (v Value) Reason() string {
	reason, _, _ := strings.Cut(v.s, "\x00")
	return reason
}

// Equal reports whether v and w are the same value of the same kind. Decimals
// compare as numbers.
func (v Value) Equal(w Value) bool {
	if v.kind == Decimal && w.kind == Decimal {
		return TrimZeros(v.s) == TrimZeros(w.s)
	}
	if v.kind == UUID && w.kind == UUID {
		return v.UUID() == w.UUID()
	}
	return v == w
}

// TrimZeros returns a decimal's digits without zeros at the end of the fraction.
func TrimZeros(digits string) string {
	if strings.IndexByte(digits, '.') >= 0 {
		digits = strings.TrimSuffix(strings.TrimRight(digits, "0"), ".")
	}
	if digits == "-0" {
		return "0"
	}
	return digits
}

// String returns v as [Value.AppendText] writes it.
func (v Value) String() string {
	if v.kind == Text || v.kind == Decimal {
		return v.s
	}
	var buf [40]byte
	return string(v.AppendText(buf[:0]))
}

// AppendText appends v in its standard spelling: ISO 8601 for times, base64
// for bytes, and nothing for null.
func (v Value) AppendText(b []byte) []byte {
	switch v.kind {
	case Text, Decimal:
		return append(b, v.s...)
	case Int:
		return strconv.AppendInt(b, v.n, 10)
	case Float:
		format := byte('f')
		if abs := math.Abs(v.Float()); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
			format = 'e'
		}
		return strconv.AppendFloat(b, v.Float(), format, -1, 64)
	case Bool:
		return strconv.AppendBool(b, v.Bool())
	case Date, DateTime, Instant:
		return v.appendTime(b)
	case UUID:
		return append(b, v.UUID().String()...)
	case Bytes:
		return base64.StdEncoding.AppendEncode(b, []byte(v.s))
	case Bad:
		return append(b, v.s[len(v.Reason())+1:]...)
	}
	return b
}

// Clone returns v in memory of its own.
func (v Value) Clone() Value {
	v.s = strings.Clone(v.s)
	return v
}
