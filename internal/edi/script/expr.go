package script

import (
	"math"
	"strconv"
	"strings"
	"unsafe"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
)

type evaluator = func(*Machine) Value

// An expr is a compiled expression.
type expr struct {
	typ  *class
	eval evaluator
	// literal is its value, if that never changes.
	literal *Value
	// address finds the variable that it names, if it names one.
	address func(*Machine) *Value
	// byRef is set for an argument that is marked ref or out. Its value points to the variable.
	byRef bool
}

func constant(v Value) expr {
	e := expr{typ: v.typ, eval: func(*Machine) Value { return v }, literal: &v}
	if v.isNull() {
		e.typ = nullType
	}
	return e
}

func (c *compiler) expr(n *node) expr {
	switch n.form {
	case numberForm:
		return constant(numberLiteral(n))
	case stringForm, charForm, wordForm:
		return constant(c.literal(n))
	case nameForm:
		v, isField := c.lookUp(n.text)
		return c.named(n, v, isField)
	case memberForm:
		return c.member(n)
	case callForm:
		return c.call(n)
	case indexForm:
		return c.callMember(n, c.expr(n.parts[0]), "get[]", c.expr(n.parts[1]))
	case refForm:
		return c.reference(n)
	case newForm:
		return c.creation(n)
	case newArrayForm:
		return c.newArray(n)
	case castForm:
		return c.cast(n, c.expr(n.parts[0]), c.resolve(n.at, n.typ))
	case testForm:
		return c.typeTest(n)
	case unaryForm:
		return c.unary(n)
	case stepForm:
		return c.increment(n)
	case binaryForm:
		return c.binary(n, c.expr(n.parts[0]), c.expr(n.parts[1]))
	case assignForm:
		return c.assignment(n)
	case conditionalForm:
		return c.conditional(n)
	}
	refuse(n.at, "items in braces cannot stand here")
	return expr{}
}

func numberLiteral(n *node) Value {
	digits := strings.TrimRight(n.text, "lmdf")
	suffix, base := n.text[len(digits):], 10
	if strings.HasPrefix(n.text, "0x") {
		digits = strings.TrimSuffix(n.text[2:], "l")
		suffix, base = n.text[2+len(digits):], 16
	}
	whole, wholeErr := strconv.ParseInt(digits, base, 64)
	real, realErr := strconv.ParseFloat(digits, 64)
	exact, exactErr := dotnet.ParseDecimal(digits, dotnet.Float)
	switch {
	case wholeErr == nil && suffix == "" && whole <= math.MaxInt32:
		return intValue(int(whole))
	case wholeErr == nil && (suffix == "" || suffix == "l"):
		return Value{typ: longType, n: whole}
	case realErr == nil && (suffix == "d" || suffix == "" && strings.ContainsAny(digits, ".e")):
		return NumberValue(real)
	case realErr == nil && suffix == "f":
		return floatValue(floatType, real)
	case exactErr == nil && suffix == "m":
		return decimalValue(exact)
	}
	refuse(n.at, "the number %s is not supported", n.text)
	return Value{}
}

func (c *compiler) literal(n *node) Value {
	switch {
	case n.form == stringForm:
		if c.literals[n.text].isNull() {
			c.literals[n.text] = TextValue(n.text)
		}
		return c.literals[n.text]
	case n.form == charForm && len(toUnits(n.text)) == 1:
		return charValue([]rune(n.text)[0])
	case n.form == charForm || n.text == "this":
		refuse(n.at, "%q is not supported as a value", n.text)
	case n.text == "null":
		return Value{}
	}
	return BoolValue(n.text == "true")
}

func (c *compiler) named(n *node, v *variable, isField bool) expr {
	switch {
	case v == nil:
		refuse(n.at, "the script has no variable %s here", n.text)
	case v.typ == nil && len(c.problems) > 0:
		panic(reported{})
	case v.typ == nil:
		refuse(n.at, "%s has no value yet", n.text)
	case !isField:
		return v.read()
	}
	c.method.namesField = true
	slot := v.slot
	return expr{typ: v.typ, eval: func(m *Machine) Value { return m.fields[slot] }, address: func(m *Machine) *Value { return &m.fields[slot] }}
}

// read compiles the use of a parameter or a local variable.
func (v *variable) read() expr {
	slot := v.slot
	if v.byRef {
		address := func(m *Machine) *Value { return object[Value](m.frame[slot]) }
		return expr{typ: v.typ, eval: func(m *Machine) Value { return *address(m) }, address: address}
	}
	return expr{typ: v.typ, eval: func(m *Machine) Value { return m.frame[slot] }, address: func(m *Machine) *Value { return &m.frame[slot] }}
}

func (c *compiler) reference(n *node) expr {
	e := c.expr(n.parts[0])
	if e.address == nil {
		refuse(n.at, "ref and out are supported only for a variable")
	}
	return expr{typ: e.typ, byRef: true, eval: func(m *Machine) Value { return Value{data: unsafe.Pointer(e.address(m))} }}
}

// hold returns an expression that saves a value, and one that gives it again.
func (c *compiler) hold(e expr) (save, saved expr) {
	v := c.local("", e.typ)
	return store(v.read(), e), v.read()
}

func store(target, value expr) expr {
	address, eval := target.address, value.eval
	return expr{typ: target.typ, eval: func(m *Machine) Value {
		v := eval(m)
		*address(m) = v
		return v
	}}
}

// inOrder evaluates each expression, and gives the value of the last.
func inOrder(all ...expr) expr {
	return expr{typ: all[len(all)-1].typ, eval: func(m *Machine) (v Value) {
		for i := range all {
			v = all[i].eval(m)
		}
		return v
	}}
}

// update compiles the giving of a new value to a variable or an item. change is
// passed what reads the old one, and the collection and index are evaluated once.
func (c *compiler) update(n *node, change func(old expr) expr) expr {
	if n.form == memberForm && n.text == "Length" && !n.isOfThis() {
		return c.updateLength(n, change)
	}
	if n.form != indexForm {
		target := c.expr(n)
		if target.address == nil {
			refuse(n.at, "setting %s is not supported", n.text)
		}
		return store(target, c.convert(n, change(target), target.typ))
	}
	saveOwner, owner := c.hold(c.expr(n.parts[0]))
	saveIndex, index := c.hold(c.expr(n.parts[1]))
	old := c.callMember(n, owner, "get[]", index)
	saveValue, value := c.hold(c.convert(n, change(old), old.typ))
	return inOrder(saveOwner, saveIndex, saveValue, c.callMember(n, owner, "set[]", index, value), value)
}

// updateLength is update for Length, which only a StringBuilder lets be set.
func (c *compiler) updateLength(n *node, change func(old expr) expr) expr {
	save, owner := c.hold(c.expr(n.parts[0]))
	if owner.typ != builderType {
		refuse(n.at, "setting Length is not supported")
	}
	return inOrder(save, c.callMember(n, owner, "Length=()", change(c.callMember(n, owner, "Length"))))
}

func (c *compiler) assignment(n *node) expr {
	return c.update(n.parts[0], func(old expr) expr {
		value := c.expr(n.parts[1])
		if n.text == "" {
			return value
		}
		result := c.binary(n, old, value)
		if old.typ.isNumber() && value.fits(old.typ) {
			return c.cast(n, result, old.typ)
		}
		return result
	})
}

// increment compiles ++ and --, before or after their variable.
func (c *compiler) increment(n *node) expr {
	var before expr
	after := c.update(n.parts[0], func(old expr) expr {
		if !old.typ.isNumber() {
			refuse(n.at, "%s needs a number", n.text)
		}
		old, before = c.hold(old)
		return c.cast(n, c.binary(&node{at: n.at, text: n.text[:1]}, old, constant(intValue(1))), old.typ)
	})
	if n.form == stepForm {
		return inOrder(after, before)
	}
	return after
}

func (c *compiler) conditional(n *node) expr {
	test := c.condition(n.parts[0])
	then, otherwise := c.alike(n, c.expr(n.parts[1]), c.expr(n.parts[2]))
	return expr{typ: then.typ, eval: func(m *Machine) Value {
		if test(m).Bool() {
			return then.eval(m)
		}
		return otherwise.eval(m)
	}}
}

// alike converts one of two expressions to the type of the other.
func (c *compiler) alike(n *node, a, b expr) (expr, expr) {
	if a.typ.widens(b.typ) {
		return c.convert(n, a, b.typ), b
	}
	return a, c.convert(n, b, a.typ)
}

func (c *compiler) typeTest(n *node) expr {
	operand, t := c.expr(n.parts[0]), c.resolve(n.at, n.typ)
	if operand.typ == voidType || n.text == "as" && t.byValue {
		refuse(n.at, "%s cannot be used with these types", n.text)
	}
	as := func(m *Machine) Value {
		v := operand.eval(m)
		if v.isNull() || !v.typ.is(t) {
			return Value{}
		}
		return v
	}
	if n.text == "as" {
		return expr{typ: t, eval: as}
	}
	return expr{typ: boolType, eval: func(m *Machine) Value { return BoolValue(!as(m).isNull()) }}
}
