package script

import (
	"slices"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
)

// A statement is a compiled one. It returns where to go on.
type statement func(*Machine) flow

type flow uint8

const (
	onward flow = iota
	continued
	broken
	returned
)

func nothing(*Machine) flow { return onward }

func (c *compiler) statement(n *node) statement {
	s := statement(nothing)
	if n != nil {
		c.attempt(func() { s = c.statementByForm(n) })
	}
	return s
}

func (c *compiler) statementByForm(n *node) statement {
	if n.form != declarationsForm && n.form != variableForm {
		defer c.endScope(len(c.locals))
	}
	switch n.form {
	case blockForm, declarationsForm:
		return c.sequence(n.parts)
	case variableForm:
		return c.variable(n)
	case ifForm:
		return c.ifElse(n)
	case forForm, doForm:
		return c.loop(n)
	case foreachForm:
		return c.foreach(n)
	case switchForm:
		return c.switchOn(n)
	case jumpForm:
		return c.jump(n)
	case tryForm:
		return c.try(n)
	}
	eval := c.expr(n).eval
	return func(m *Machine) flow {
		m.at = n.at
		eval(m)
		return onward
	}
}

// scoped compiles a statement that may not run, so that nothing after it can use its variables.
func (c *compiler) scoped(n *node) statement {
	defer c.endScope(len(c.locals))
	return c.statement(n)
}

func (c *compiler) sequence(nodes []*node) statement {
	var all []statement
	for _, n := range nodes {
		all = append(all, c.statement(n))
	}
	if len(all) == 1 {
		return all[0]
	}
	return func(m *Machine) flow {
		for _, s := range all {
			f := s(m)
			if f != onward {
				return f
			}
		}
		return onward
	}
}

func (c *compiler) variable(n *node) statement {
	v := c.local(n.text, nil)
	var value expr
	if n.typ == "var" && n.parts[0] != nil {
		value = c.expr(n.parts[0])
		v.typ = value.typ
	} else {
		t := c.resolve(n.at, n.typ)
		value = expr{typ: t, eval: constant(t.zero()).eval}
		// It is in scope only afterwards, since it has no value before.
		c.attempt(func() {
			if n.parts[0] != nil {
				value = c.initial(n.parts[0], t)
			}
		})
		v.typ = t
	}
	if v.typ == voidType || v.typ == nullType {
		refuse(n.at, "%s has no type", n.text)
	}
	slot, eval := v.slot, value.eval
	return func(m *Machine) flow {
		m.at = n.at
		m.frame[slot] = eval(m)
		return onward
	}
}

// condition compiles a test, which holds if it is left out.
func (c *compiler) condition(n *node) evaluator {
	test := constant(BoolValue(true))
	if n != nil {
		c.attempt(func() { test = c.convert(n, c.expr(n), boolType) })
	}
	return test.eval
}

func (c *compiler) ifElse(n *node) statement {
	test, then, otherwise := c.condition(n.parts[0]), c.scoped(n.parts[1]), c.scoped(n.parts[2])
	return func(m *Machine) flow {
		m.at = n.at
		if test(m).Bool() {
			return then(m)
		}
		return otherwise(m)
	}
}

func (c *compiler) loopBody(n *node) statement {
	c.loops++
	c.breakable++
	body := c.scoped(n)
	c.loops--
	c.breakable--
	return body
}

// afterLoop returns where to go on after a loop or a switch that ended so.
func (f flow) afterLoop() flow {
	if f == broken {
		return onward
	}
	return f
}

func (c *compiler) loop(n *node) statement {
	start, test, advance := c.statement(n.parts[0]), c.condition(n.parts[1]), c.statement(n.parts[2])
	body := c.loopBody(n.parts[3])
	return func(m *Machine) flow {
		start(m)
		for first := n.form == doForm; first || test(m).Bool(); first = false {
			m.at = n.at
			m.step(1)
			f := body(m)
			if f >= broken {
				return f.afterLoop()
			}
			advance(m)
		}
		return onward
	}
}

func (c *compiler) foreach(n *node) statement {
	v, held := c.local(n.text, nil), c.local("", nil)
	over := c.expr(n.parts[0])
	var itemsOf func(*Machine, Value) *collection
	held.typ, itemsOf = c.enumerator(n, over.typ)
	v.typ = held.typ
	if n.typ != "var" {
		v.typ = c.resolve(n.at, n.typ)
	}
	item, body := c.cast(n, held.read(), v.typ).eval, c.loopBody(n.parts[1])
	return func(m *Machine) flow {
		m.at = n.at
		all := itemsOf(m, over.eval(m).present())
		for i, version := 0, all.version; i < len(all.items); i++ {
			m.step(1)
			m.frame[held.slot] = all.items[i]
			m.frame[v.slot] = item(m)
			f := body(m)
			if f >= broken {
				return f.afterLoop()
			}
			if all.version != version {
				throw("InvalidOperationException", "Collection was modified; enumeration operation may not execute.")
			}
		}
		return onward
	}
}

func (c *compiler) switchOn(n *node) statement {
	type label struct {
		value evaluator
		body  statement
	}
	var labels []label
	subject, otherwise := c.expr(n.parts[0]), statement(nothing)
	outer := len(c.locals)
	c.breakable++
	defer func() { c.breakable-- }()
	for _, section := range n.parts[1:] {
		body := c.sequence(section.parts[0].parts) // the sections share one scope
		for _, l := range section.parts[1:] {
			if l == nil {
				otherwise = body
			} else {
				labels = append(labels, label{c.convert(l, c.expr(l), subject.typ).eval, body})
			}
		}
	}
	shared := slices.Clone(c.locals[outer:])
	return func(m *Machine) flow {
		m.at = n.at
		for _, v := range shared { // a jump may pass over its declaration
			m.frame[v.slot] = v.typ.zero()
		}
		id := subject.eval(m).identity()
		i := slices.IndexFunc(labels, func(l label) bool { return l.value(m).identity() == id })
		if i < 0 {
			return otherwise(m).afterLoop()
		}
		return labels[i].body(m).afterLoop()
	}
}

func (c *compiler) jump(n *node) statement {
	switch operand := n.parts[0]; {
	case n.text == "throw":
		return c.throw(n)
	case n.text == "return" && operand != nil && c.method.result != voidType:
		value := c.convert(n, c.expr(operand), c.method.result).eval
		return func(m *Machine) flow {
			m.at = n.at
			m.result = value(m)
			return returned
		}
	case operand != nil:
	case n.text == "return" && c.method.result == voidType:
		return func(*Machine) flow { return returned }
	case n.text == "break" && c.breakable > 0:
		return func(*Machine) flow { return broken }
	case n.text == "continue" && c.loops > 0:
		return func(*Machine) flow { return continued }
	}
	refuse(n.at, "this %s cannot stand here", n.text)
	return nil
}

func (c *compiler) throw(n *node) statement {
	var thrown expr
	switch {
	case n.parts[0] != nil:
		thrown = c.convert(n, c.expr(n.parts[0]), exceptionType)
	case c.handled != nil:
		thrown = c.handled.read()
	default:
		refuse(n.at, "throw needs an exception, outside catch")
	}
	return func(m *Machine) flow {
		m.at = n.at
		panic(failure{object[dotnet.Exception](thrown.eval(m).present())})
	}
}

// A handler is a compiled catch.
type handler struct {
	handled, named *variable
	body           statement
}

func (c *compiler) handler(n *node) handler {
	defer c.endScope(len(c.locals))
	t, outer := c.resolve(n.at, n.typ), c.handled
	if !t.is(exceptionType) {
		refuse(n.at, "%v is not an exception", t)
	}
	h := handler{handled: c.local("", t), named: c.local(n.text, t)}
	c.handled = h.handled
	h.body = c.statement(n.parts[0])
	c.handled = outer
	return h
}

func (c *compiler) try(n *node) statement {
	body := c.statement(n.parts[0])
	var handlers []handler
	for _, catch := range n.parts[2:] {
		handlers = append(handlers, c.handler(catch))
	}
	guarded := func(m *Machine) flow {
		f, thrown := m.try(body)
		if thrown == nil {
			return f
		}
		v := objectValue(classes[thrown.Class], thrown)
		for _, h := range handlers {
			if v.typ.is(h.handled.typ) {
				m.frame[h.handled.slot], m.frame[h.named.slot] = v, v
				return h.body(m)
			}
		}
		panic(failure{thrown})
	}
	if n.parts[1] == nil {
		return guarded
	}
	finally := c.statement(n.parts[1])
	return func(m *Machine) flow {
		f, thrown := m.try(guarded)
		result, at := m.result, m.at
		finally(m)
		m.result, m.at = result, at
		if thrown != nil {
			panic(failure{thrown})
		}
		return f
	}
}
