package script

import (
	"math"
	"strings"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
)

// fits reports whether C# converts the expression to a type without being asked.
func (e expr) fits(to *class) bool {
	if e.literal != nil && e.typ == intType && (to == byteType || to == shortType) {
		return dotnet.Wrap(e.literal.n, to.bits) == e.literal.n
	}
	return e.typ.widens(to)
}

// convert compiles a conversion that is not written out.
func (c *compiler) convert(n *node, e expr, to *class) expr {
	if !e.fits(to) {
		refuse(n.at, "%v stands where %v is needed", e.typ, to)
	}
	return c.cast(n, e, to)
}

// cast compiles a conversion that may lose something, or fail.
func (c *compiler) cast(n *node, e expr, to *class) expr {
	eval, from := e.eval, e.typ
	numeric := func(t *class) bool { return t.isNumber() || t.isEnum() }
	switch {
	case from == to:
		return e
	case numeric(from) && numeric(to) && e.literal != nil && from.isWhole():
		return constant(convertNumber(*e.literal, to))
	case numeric(from) && numeric(to):
		return expr{typ: to, eval: func(m *Machine) Value { return convertNumber(eval(m), to) }}
	case from.widens(to):
		return expr{typ: to, eval: eval}
	case !to.is(from):
		refuse(n.at, "%v cannot be converted to %v", from, to)
	}
	return expr{typ: to, eval: func(m *Machine) Value {
		v := eval(m)
		if (to.byValue || !v.isNull()) && !v.present().typ.is(to) {
			throwCast()
		}
		return v
	}}
}

func throwCast() { throw("InvalidCastException", "Specified cast is not valid.") }

// convertNumber is a cast between numbers or enums.
func convertNumber(v Value, to *class) Value {
	switch from := v.typ; {
	case from == to:
		return v
	case from == decimalType && to.isFloat():
		return floatValue(to, v.decimal().Float())
	case from == decimalType:
		n, ok := v.decimal().Int(dotnet.Truncate)
		return checkedWhole(n, ok, to)
	case from == floatType && to == decimalType:
		return decimalValue(must(dotnet.FloatDecimal(v.Number(), dotnet.SinglePrecision)))
	case from == doubleType && to == decimalType:
		return decimalValue(must(dotnet.FloatDecimal(v.Number(), dotnet.DoublePrecision)))
	case from.isFloat() && to.isFloat():
		return floatValue(to, v.Number())
	case from.isFloat():
		return wholeValue(to, truncate(v.Number(), max(to.bits, 32)))
	case to == decimalType:
		return decimalValue(dotnet.DecimalOf(v.n))
	case to.isFloat():
		return floatValue(to, float64(v.n))
	}
	return wholeValue(to, v.n)
}

// truncate gives the least number for one that does not fit, as .NET does on x86 and x64.
func truncate(f float64, bits int) int64 {
	if math.Abs(f) < float64(uint64(1)<<(bits-1)) {
		return int64(f)
	}
	return -1 << (bits - 1)
}

func wholeValue(t *class, n int64) Value {
	if t == charType {
		return charValue(rune(n))
	}
	return Value{typ: t, n: dotnet.Wrap(n, t.bits)}
}

func checkedWhole(n int64, ok bool, to *class) Value {
	v := wholeValue(to, n)
	if !ok || v.n != n {
		panic(failure{dotnet.Overflow(to.systemName())})
	}
	return v
}

// systemName returns such as Int32 for int.
func (t *class) systemName() string {
	for name, same := range classes {
		if same == t && name != t.name {
			return name
		}
	}
	return t.name
}

// changeType is the methods of Convert, which parse text, round and check for overflow.
func (m *Machine) changeType(v Value, to *class) Value {
	switch from := v.typ; {
	case from == nil:
		return to.zero()
	case from == to:
		return v
	case from == stringType:
		return must(parseAs(to, v.Text(), to.usualStyles()))
	case from == dateType || to == dateType || from == charType && !to.isWhole() || to == charType && !from.isWhole():
	case from == boolType:
		return convertNumber(intValue(v.int()), to)
	case !from.isNumber() && !from.isEnum():
	case to == boolType:
		return BoolValue(convertNumber(v, doubleType).Number() != 0)
	case !to.isWhole():
		return convertNumber(v, to)
	case from == decimalType:
		n, ok := v.decimal().Int(dotnet.ToEven)
		return checkedWhole(n, ok, to)
	case from.isFloat():
		f := math.RoundToEven(v.Number())
		return checkedWhole(truncate(f, 64), f >= math.MinInt64 && f < math.MaxInt64, to)
	default:
		return checkedWhole(v.n, true, to)
	}
	throwCast()
	return Value{}
}

// usualStyles returns what Parse allows of a type when it is given no styles.
func (t *class) usualStyles() int64 {
	switch {
	case t.isFloat():
		return int64(dotnet.Float | dotnet.Thousands)
	case t == decimalType:
		return int64(dotnet.Number)
	case t.isWhole():
		return int64(dotnet.Integer)
	}
	return 0
}

// parseAs is the Parse method of a type.
func parseAs(t *class, text string, styles int64) (Value, error) {
	switch {
	case t == charType:
		units := toUnits(text)
		if len(units) != 1 {
			return Value{}, &dotnet.Exception{Class: "FormatException", Message: "String must be exactly one character long."}
		}
		return charValue(rune(units[0])), nil
	case t.isWhole():
		n, err := dotnet.ParseInt(text, t.bits, dotnet.Styles(styles))
		return Value{typ: t, n: n}, err
	case t.isFloat():
		f, err := dotnet.ParseFloat(text, dotnet.Styles(styles))
		v := floatValue(t, f)
		if math.IsInf(v.Number(), 0) && !math.IsInf(f, 0) {
			err = dotnet.Overflow("Single")
		}
		return v, err
	case t == decimalType:
		d, err := dotnet.ParseDecimal(text, dotnet.Styles(styles))
		return decimalValue(d), err
	case t == dateType:
		d, err := dotnet.Parse(text, dotnet.DateStyles(styles))
		return dateValue(d), err
	case t == guidType:
		return parseGuid(text)
	}
	word := strings.ToLower(strings.TrimSpace(text))
	if word != "true" && word != "false" {
		return Value{}, &dotnet.Exception{Class: "FormatException", Message: "String was not recognized as a valid Boolean."}
	}
	return BoolValue(word == "true"), nil
}
