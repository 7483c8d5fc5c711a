package script

import (
	"math"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
)

// addNumbers defines what the simple types share, and Convert.
func (l library) addNumbers() {
	for _, t := range []*class{byteType, shortType, intType, longType, floatType, doubleType, decimalType} {
		l.addParsing(t, "NumberStyles?, IFormatProvider?")
	}
	l.addParsing(boolType, "")
	l.addParsing(charType, "")
	l.addParsing(guidType, "")
	l.addParsing(dateType, "IFormatProvider?, DateTimeStyles?")

	for _, t := range []*class{byteType, shortType, intType, longType, floatType, doubleType, decimalType, boolType, charType, dateType} {
		l.add("static "+t.name+" Convert.To"+t.systemName()+"(object, IFormatProvider?)", func(c invocation) Value { return c.changeType(c.args[0], t) })
		l.add("int "+t.name+".CompareTo(This)", func(c invocation) Value { return intValue(c.compare(c.args[0], c.args[1])) })
		l.add("bool "+t.name+".Equals(This)", equalArguments)
		l.add("bool "+t.name+".Equals(object)", equalArguments)
	}
	l.add("static string Convert.ToString(object, IFormatProvider?)", func(c invocation) Value { return TextValue(c.args[0].format("")) })
	l.add("static string Convert.ToString(string)", itself)
	l.add("static string char.ToString(char)", func(c invocation) Value { return TextValue(c.args[0].format("")) })
	l.addConstant("bool.TrueString", TextValue("True"))
	l.addConstant("bool.FalseString", TextValue("False"))

	largest := must(dotnet.ParseDecimal("79228162514264337593543950335", dotnet.Integer))
	for _, limits := range [][2]Value{
		{{typ: byteType}, {typ: byteType, n: math.MaxUint8}},
		{{typ: shortType, n: math.MinInt16}, {typ: shortType, n: math.MaxInt16}},
		{intValue(math.MinInt32), intValue(math.MaxInt32)},
		{{typ: longType, n: math.MinInt64}, {typ: longType, n: math.MaxInt64}},
		{floatValue(floatType, -math.MaxFloat32), floatValue(floatType, math.MaxFloat32)},
		{NumberValue(-math.MaxFloat64), NumberValue(math.MaxFloat64)},
		{decimalValue(largest.Negate()), decimalValue(largest)},
		{dateValue(0), dateValue(dotnet.MaxDateTime)},
	} {
		l.addConstant(limits[0].typ.name+".MinValue", limits[0])
		l.addConstant(limits[0].typ.name+".MaxValue", limits[1])
	}
	l.addConstant("double.NaN", NumberValue(math.NaN()))
	l.addConstant("double.PositiveInfinity", NumberValue(math.Inf(1)))
	l.addConstant("double.NegativeInfinity", NumberValue(math.Inf(-1)))
	l.addConstant("decimal.Zero", decimalType.zero())
	l.add("static bool double.IsNaN(double)", func(c invocation) Value { return BoolValue(math.IsNaN(c.args[0].Number())) })
	l.add("static bool double.IsInfinity(double)", func(c invocation) Value { return BoolValue(math.IsInf(c.args[0].Number(), 0)) })
	for name, operator := range map[string]byte{"Add": '+', "Subtract": '-', "Multiply": '*', "Divide": '/', "Remainder": '%'} {
		l.add("static decimal decimal."+name+"(decimal, decimal)", func(c invocation) Value { return c.calculate(c.args[0], operator, c.args[1]) })
	}
	for _, t := range []*class{intType, longType, doubleType} {
		l.add("static "+t.name+" decimal.To"+t.systemName()+"(decimal)", func(c invocation) Value { return convertNumber(c.args[0], t) })
	}
}

// addParsing defines Parse, TryParse and ToString. options are the parameters that may follow the text.
func (l library) addParsing(t *class, options string) {
	params, stylesAt := "string", 1
	if options != "" {
		params += ", " + options
	}
	if t == dateType {
		stylesAt = 2
	}
	usual := int(t.usualStyles())
	parse := func(c invocation) (Value, error) {
		if t == dateType || t == decimalType {
			c.step(slowSteps + len(c.text(0)))
		}
		styles := usual
		if options != "" {
			styles = c.or(stylesAt, usual)
		}
		return parseAs(t, c.text(0), int64(styles))
	}
	l.addParsers(t, "Parse", params, parse)
	l.add("string "+t.name+".ToString(string?, IFormatProvider?)", func(c invocation) Value {
		c.step(slowSteps + c.args[1].int())
		return c.made(c.args[0].format(c.args[1].Text()))
	})
}

// addParsers defines a method that throws if it cannot read a text, and its twin that tries.
func (l library) addParsers(t *class, name, params string, parse func(invocation) (Value, error)) {
	l.add("static This "+t.name+"."+name+"("+params+")", func(c invocation) Value { return must(parse(c)) })
	l.add("static bool "+t.name+".Try"+name+"("+params+", out This)", func(c invocation) Value {
		v, err := Value{}, error(dotnet.ErrFormat)
		if !c.args[0].isNull() {
			v, err = parse(c)
		}
		if caught(err) != nil {
			v = t.zero()
		}
		*object[Value](c.args[len(c.args)-1]) = v
		return BoolValue(err == nil)
	})
}

// addMath defines Math, and the rounding of decimal.
func (l library) addMath() {
	l.addConstant("Math.PI", NumberValue(math.Pi))
	l.addConstant("Math.E", NumberValue(math.E))
	for name, f := range map[string]func(float64) float64{
		"Floor": math.Floor, "Ceiling": math.Ceil, "Truncate": math.Trunc, "Sqrt": math.Sqrt, "Exp": math.Exp, "Log": math.Log,
		"Log10": math.Log10, "Sin": math.Sin, "Cos": math.Cos, "Tan": math.Tan, "Asin": math.Asin, "Acos": math.Acos, "Atan": math.Atan,
	} {
		l.add("static double Math."+name+"(double)", func(c invocation) Value { return NumberValue(f(c.args[0].Number())) })
	}
	logarithm := func(x, base float64) float64 {
		if base == 1 {
			return math.NaN()
		}
		return math.Log(x) / math.Log(base)
	}
	for name, f := range map[string]func(x, y float64) float64{"Pow": math.Pow, "Atan2": math.Atan2, "Log": logarithm, "IEEERemainder": math.Remainder} {
		l.add("static double Math."+name+"(double, double)", func(c invocation) Value { return NumberValue(f(c.args[0].Number(), c.args[1].Number())) })
	}
	l.add("static double Math.Round(double, int?, MidpointRounding?)", roundDouble)
	for _, owner := range []string{"Math", "decimal"} {
		l.add("static decimal "+owner+".Round(decimal, int?, MidpointRounding?)", func(c invocation) Value {
			checkRange(c.int(1) >= 0 && c.int(1) <= 28)
			return decimalValue(c.args[0].decimal().Round(c.int(1), dotnet.Rounding(c.int(2))))
		})
		for name, mode := range map[string]dotnet.Rounding{"Floor": dotnet.Floor, "Ceiling": dotnet.Ceiling, "Truncate": dotnet.Truncate} {
			l.add("static decimal "+owner+"."+name+"(decimal)", func(c invocation) Value { return decimalValue(c.args[0].decimal().Round(0, mode)) })
		}
	}
	for _, t := range []*class{intType, longType, floatType, doubleType, decimalType} {
		l.addSigned(t)
	}
}

// addSigned defines the methods of Math that each type of number has.
func (l library) addSigned(t *class) {
	one, two := "("+t.name+")", "("+t.name+", "+t.name+")"
	_, subtract := operationFor("-", t, t)
	l.add("static int Math.Sign"+one, func(c invocation) Value { return intValue(c.compare(c.args[0], t.zero())) })
	l.add("static "+t.name+" Math.Abs"+one, func(c invocation) Value {
		if c.compare(c.args[0], t.zero()) >= 0 {
			return c.args[0]
		}
		v := subtract(c.Machine, t.zero(), c.args[0])
		if t.isWhole() && v.n < 0 {
			throw("OverflowException", "Negating the minimum value of a twos complement number is invalid.")
		}
		return v
	})
	for name, direction := range map[string]int{"Min": -1, "Max": 1} {
		l.add("static "+t.name+" Math."+name+two, func(c invocation) Value {
			x, y := c.args[0], c.args[1]
			if t.isFloat() && math.IsNaN(y.Number()) {
				return y
			}
			if t.isFloat() && math.IsNaN(x.Number()) || c.compare(x, y) != -direction {
				return x
			}
			return y
		})
	}
}

// roundDouble scales in binary as .NET does, so that 8.075 rounds to 8.07.
func roundDouble(c invocation) Value {
	x, places := c.args[0].Number(), c.int(1)
	checkRange(places >= 0 && places <= dotnet.DoublePrecision)
	if math.Abs(x) >= 1e16 {
		return c.args[0]
	}
	round, unit := math.RoundToEven, math.Pow10(places)
	if dotnet.Rounding(c.int(2)) == dotnet.AwayFromZero {
		round = math.Round
	}
	return NumberValue(round(x*unit) / unit)
}
