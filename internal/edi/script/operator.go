package script

import (
	"cmp"
	"math"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
)

func (c *compiler) unary(n *node) expr {
	if len(n.text) == 2 {
		return c.increment(n)
	}
	e := c.expr(n.parts[0])
	with := func(operator string, v Value) expr { return c.binary(&node{at: n.at, text: operator}, e, constant(v)) }
	switch {
	case n.text == "!":
		eval := c.convert(n, e, boolType).eval
		return expr{typ: boolType, eval: func(m *Machine) Value { return BoolValue(!eval(m).Bool()) }}
	case n.text == "~":
		return with("^", intValue(-1))
	case n.text == "+":
		return with("*", intValue(1))
	case n.parts[0].form == numberForm && n.parts[0].text == "2147483648":
		return constant(intValue(math.MinInt32))
	}
	return with("*", intValue(-1))
}

// An operation is what a binary operator does with its operands' values.
type operation = func(m *Machine, x, y Value) Value

// binary compiles the operator in n's text.
func (c *compiler) binary(n *node, a, b expr) expr {
	switch n.text {
	case "&&", "||":
		left, right, decisive := c.convert(n, a, boolType).eval, c.convert(n, b, boolType).eval, n.text == "||"
		return expr{typ: boolType, eval: func(m *Machine) Value {
			v := left(m)
			if v.Bool() == decisive {
				return v
			}
			return right(m)
		}}
	case "??":
		a, b = c.alike(n, a, b)
		return expr{typ: a.typ, eval: func(m *Machine) Value {
			v := a.eval(m)
			if v.isNull() {
				return b.eval(m)
			}
			return v
		}}
	}
	if a.typ.isNumber() && b.typ.isNumber() {
		a, b = c.promote(n, a, b)
	}
	t, apply := operationFor(n.text, a.typ, b.typ)
	if apply == nil {
		refuse(n.at, "%s is not supported between %v and %v", n.text, a.typ, b.typ)
	}
	if a.literal != nil && b.literal != nil && (t.isWhole() || t.isEnum()) && b.literal.n != 0 && n.text != "/" && n.text != "%" {
		return constant(apply(nil, *a.literal, *b.literal))
	}
	left, right := a.eval, b.eval
	return expr{typ: t, eval: func(m *Machine) Value { return apply(m, left(m), right(m)) }}
}

// promote converts two numbers to the type in which C# calculates with them.
func (c *compiler) promote(n *node, a, b expr) (expr, expr) {
	if a.typ.rank < intType.rank {
		a = c.cast(n, a, intType)
	}
	if n.text == "<<" || n.text == ">>" {
		return a, c.cast(n, c.convert(n, b, intType), a.typ)
	}
	return c.alike(n, a, b)
}

// outcomes are what each comparison gives when its left side is less, equal and greater.
var outcomes = map[string][3]bool{
	"<": {true, false, false}, "<=": {true, true, false}, "==": {false, true, false},
	"!=": {true, false, true}, ">=": {false, true, true}, ">": {false, false, true},
}

// operationFor returns an operator for two types, and its own type. It returns nil if C# has none.
func operationFor(op string, a, b *class) (*class, operation) {
	_, compares := outcomes[op]
	switch {
	case compares:
		return boolType, comparison(op, a, b)
	case op == "+" && (a == stringType || b == stringType) && a.hasText() && b.hasText():
		return stringType, concatenate
	case a == dateType && b == dateType && op == "-":
		return spanType, subtractDates
	case (a == dateType || a == spanType) && b == spanType && op == "+":
		return a, func(_ *Machine, x, y Value) Value { return addSpan(x, y.n) }
	case (a == dateType || a == spanType) && b == spanType && op == "-":
		return a, func(_ *Machine, x, y Value) Value { return addSpan(x, -y.n) }
	case a != b:
	case a.isWhole(), (a == boolType || a.isEnum()) && (op == "&" || op == "|" || op == "^"):
		return a, wholeOperation(op, a)
	case len(op) > 1 || op == "&" || op == "|" || op == "^":
	case a.isFloat():
		return a, floatOperation(op, a)
	case a == decimalType:
		return a, func(m *Machine, x, y Value) Value { return m.calculate(x, op[0], y) }
	}
	return nil, nil
}

func (m *Machine) calculate(x Value, operator byte, y Value) Value {
	m.step(slowSteps)
	return decimalValue(must(x.decimal().Calculate(operator, y.decimal())))
}

func concatenate(m *Machine, x, y Value) Value {
	a, b := x.format(""), y.format("")
	m.reserve(len(a) + len(b))
	return TextValue(a + b)
}

func comparison(op string, a, b *class) operation {
	outcome, equality := outcomes[op], op == "==" || op == "!="
	same := op == "=="
	switch {
	case a == b && a.isFloat():
		return func(_ *Machine, x, y Value) Value {
			if math.IsNaN(x.Number()) || math.IsNaN(y.Number()) {
				return BoolValue(op == "!=")
			}
			return BoolValue(outcome[1+cmp.Compare(x.Number(), y.Number())])
		}
	case a == b && (a.isWhole() || a.isEnum() || a == spanType || a == boolType && equality):
		return func(_ *Machine, x, y Value) Value { return BoolValue(outcome[1+cmp.Compare(x.n, y.n)]) }
	case a == b && (a == decimalType || a == dateType):
		return func(m *Machine, x, y Value) Value { return BoolValue(outcome[1+m.compare(x, y)]) }
	case !equality:
	case a == b && a == stringType:
		return func(m *Machine, x, y Value) Value {
			m.spend(min(x.int(), y.int()))
			return BoolValue((x.typ == y.typ && x.Text() == y.Text()) == same)
		}
	case a == b && a == guidType:
		return func(_ *Machine, x, y Value) Value { return BoolValue(x.equals(y) == same) }
	case a == nullType && b != voidType, b == nullType && a != voidType, !a.byValue && !b.byValue && (a.is(b) || b.is(a)):
		return func(_ *Machine, x, y Value) Value { return BoolValue((x == y) == same) }
	}
	return nil
}

// compare is CompareTo.
func (m *Machine) compare(x, y Value) int {
	switch t := x.typ; {
	case t == nil || y.typ == nil || t == stringType && y.typ == t:
		return m.compareText(x, y, byCulture)
	case t != y.typ:
	case t.isFloat():
		return cmp.Compare(x.Number(), y.Number())
	case t == decimalType:
		return x.decimal().Compare(y.decimal())
	case t == dateType:
		return cmp.Compare(x.date().Ticks(), y.date().Ticks())
	case t.isNumber() && t.rank < intType.rank:
		return x.int() - y.int()
	case t.isWhole() || t == boolType || t == spanType:
		return cmp.Compare(x.n, y.n)
	}
	stop("ordering " + x.typ.String() + " and " + y.typ.String() + " is not supported")
	return 0
}

func wholeOperation(op string, t *class) operation {
	divisor := func(x, y int64) int64 {
		if y == 0 {
			panic(failure{dotnet.ErrDivideByZero})
		}
		if y == -1 && x == -1<<(t.bits-1) {
			throw("OverflowException", "Arithmetic operation resulted in an overflow.")
		}
		return y
	}
	bits := cmp.Or(t.bits, 32)
	apply := map[string]func(x, y int64) int64{
		"+":  func(x, y int64) int64 { return x + y },
		"-":  func(x, y int64) int64 { return x - y },
		"*":  func(x, y int64) int64 { return x * y },
		"/":  func(x, y int64) int64 { return x / divisor(x, y) },
		"%":  func(x, y int64) int64 { return x % divisor(x, y) },
		"&":  func(x, y int64) int64 { return x & y },
		"|":  func(x, y int64) int64 { return x | y },
		"^":  func(x, y int64) int64 { return x ^ y },
		"<<": func(x, y int64) int64 { return x << (y & int64(bits-1)) },
		">>": func(x, y int64) int64 { return x >> (y & int64(bits-1)) },
	}[op]
	return func(_ *Machine, x, y Value) Value { return Value{typ: t, n: dotnet.Wrap(apply(x.n, y.n), bits)} }
}

func floatOperation(op string, t *class) operation {
	apply := map[string]func(x, y float64) float64{
		"+": func(x, y float64) float64 { return x + y },
		"-": func(x, y float64) float64 { return x - y },
		"*": func(x, y float64) float64 { return x * y },
		"/": func(x, y float64) float64 { return x / y },
		"%": math.Mod,
	}[op]
	return func(_ *Machine, x, y Value) Value { return floatValue(t, apply(x.Number(), y.Number())) }
}
