package script

import (
	"math"
	"strings"
	"unsafe"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
)

// A Value is any value of C#. The zero Value is null.
//
// It knows its own type, so boxing costs nothing, and it is small enough for
// the Go compiler to keep in registers.
type Value struct {
	typ *class
	// n is a whole number, the bits of a double, or the length of a string.
	n int64
	// data points to the bytes of a string, or to the Go value that stands for an object.
	data unsafe.Pointer
}

// TextValue returns a string.
func TextValue(s string) Value {
	if s == "" {
		return Value{typ: stringType} // there is one empty string, which stock functoids rely on
	}
	return Value{stringType, int64(len(s)), unsafe.Pointer(unsafe.StringData(s))}
}

// NumberValue returns a double.
func NumberValue(f float64) Value { return Value{typ: doubleType, n: int64(math.Float64bits(f))} }

// BoolValue returns a bool.
func BoolValue(b bool) Value {
	if b {
		return Value{typ: boolType, n: 1}
	}
	return Value{typ: boolType}
}

// Text returns a string's text, which for null is empty.
func (v Value) Text() string { return unsafe.String((*byte)(v.data), v.n) }

// Number returns a double or a float.
func (v Value) Number() float64 { return math.Float64frombits(uint64(v.n)) }

// Bool returns a bool.
func (v Value) Bool() bool { return v.n != 0 }

func intValue(n int) Value                 { return Value{typ: intType, n: int64(n)} }
func charValue(c rune) Value               { return Value{typ: charType, n: int64(uint16(c))} }
func dateValue(d dotnet.DateTime) Value    { return Value{typ: dateType, n: int64(d)} }
func spanValue(ticks int64) Value          { return Value{typ: spanType, n: ticks} }
func decimalValue(d *dotnet.Decimal) Value { return objectValue(decimalType, d) }
func guidValue(id uuid.UUID) Value         { return objectValue(guidType, &id) }

// floatValue returns a double or a float, which is kept as the double that equals it.
func floatValue(t *class, f float64) Value {
	if t == floatType {
		f = float64(float32(f))
	}
	return Value{typ: t, n: int64(math.Float64bits(f))}
}

func objectValue[T any](t *class, object *T) Value {
	return Value{typ: t, data: unsafe.Pointer(object)}
}

// object returns what objectValue was given. The value's type decides T.
func object[T any](v Value) *T { return (*T)(v.data) }

func (v Value) isNull() bool             { return v.typ == nil }
func (v Value) int() int                 { return int(v.n) }
func (v Value) date() dotnet.DateTime    { return dotnet.DateTime(v.n) }
func (v Value) decimal() *dotnet.Decimal { return object[dotnet.Decimal](v) }

// required returns an argument that must not be null.
func (v Value) required() Value {
	if v.isNull() {
		throw("ArgumentNullException", "Value cannot be null.")
	}
	return v
}

// present returns a value whose member is about to be used.
func (v Value) present() Value {
	if v.isNull() {
		throw("NullReferenceException", "Object reference not set to an instance of an object.")
	}
	return v
}

// An identity is the same for two values just when Equals holds between them.
type identity struct {
	Value
	text string
}

func (v Value) identity() identity {
	id := identity{Value: Value{typ: v.typ}}
	switch v.typ {
	case stringType:
		id.text = v.Text()
	case decimalType:
		id.text = must(v.decimal().Format("G29"))
	case guidType:
		id.text = object[uuid.UUID](v).String()
	case dateType:
		id.n = v.date().Ticks()
	case floatType, doubleType:
		id.text = must(dotnet.FormatFloat(v.Number(), 64, "R"))
	default:
		id.Value = v
	}
	return id
}

func (v Value) equals(w Value) bool { return v.identity() == w.identity() }

// format is ToString. A type that takes no format ignores it.
func (v Value) format(format string) string {
	switch t := v.typ; {
	case t == nil || t == stringType:
		return v.Text()
	case t == charType:
		return fromUnits([]uint16{uint16(v.n)})
	case t.isWhole():
		return must(dotnet.FormatInt(v.n, t.bits, format))
	case t.isFloat():
		return must(dotnet.FormatFloat(v.Number(), t.bits, format))
	case t == decimalType:
		return must(v.decimal().Format(format))
	case t == dateType:
		return must(v.date().Format(format))
	case t == boolType:
		return [...]string{"False", "True"}[v.n]
	case t == guidType:
		return formatGuid(*object[uuid.UUID](v), format)
	case t == builderType:
		return object[strings.Builder](v).String()
	case t.is(groupType):
		return object[group](v).text
	case t == spanType && format == "":
		return dotnet.FormatSpan(v.n)
	case (t == dayType || t == kindType) && format == "":
		for name, n := range t.constants {
			if n == v.n {
				return name
			}
		}
	}
	stop("writing this " + v.typ.String() + " as text is not supported")
	return ""
}

// hasText reports whether format may know how to write a value of the type.
func (t *class) hasText() bool {
	_, passable := t.kind()
	return passable && t != voidType || t.is(groupType) ||
		t == nullType || t == charType || t == guidType || t == builderType || t == spanType || t == dayType || t == kindType
}
