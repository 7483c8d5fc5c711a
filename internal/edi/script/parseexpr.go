package script

import (
	"slices"
	"strings"
)

// operators are the binary ones, from those that bind most loosely.
var operators = [][]string{
	{"??"}, {"||"}, {"&&"}, {"|"}, {"^"}, {"&"}, {"==", "!="}, {"<", ">", "<=", ">=", "is", "as"}, {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"},
}

var (
	assignments = setOf("= += -= *= /= %= &= |= ^= <<=")
	prefixes    = setOf("+ - ! ~ ++ --")
	// primitives are the types that have a keyword, after which (x) -1 is a cast.
	primitives = setOf("bool byte char decimal double float int long object short string")
)

func (p *parser) expression() *node {
	defer p.restore(p.deeper())
	left := p.binary(0)
	n := p.node(conditionalForm, left)
	switch t := p.peek(0); {
	case p.accept("?"):
		then := p.expression()
		p.expect(":")
		n.parts = append(n.parts, then, p.expression())
	case t.kind == symbolToken && assignments[t.text]:
		n.form, n.text = assignForm, strings.TrimSuffix(p.next().text, "=")
		n.parts = append(n.parts, p.expression())
	default:
		return left
	}
	return n
}

// operator returns the binary operator that comes next, and how many tokens it takes.
func (p *parser) operator() (text string, tokens int) {
	switch {
	case p.at(">") && p.peek(1).is(">"): // two tokens, since they may also close two generic types
		return ">>", 2
	case p.peek(0).kind == symbolToken:
		return p.peek(0).text, 1
	}
	return "", 0
}

// binary reads operands and the operators between them, from one level of binding on.
func (p *parser) binary(loosest int) *node {
	defer p.restore(p.depth)
	left := p.unary()
	for {
		op, tokens := p.operator()
		level := slices.IndexFunc(operators, func(same []string) bool { return slices.Contains(same, op) })
		if level < loosest {
			return left
		}
		p.deeper()
		left = p.node(binaryForm, left)
		left.text, p.tokens = op, p.tokens[tokens:]
		if op == "is" || op == "as" {
			left.form, left.typ = testForm, p.typeName()
		} else {
			left.parts = append(left.parts, p.binary(level+1))
		}
	}
}

func (p *parser) unary() *node {
	defer p.restore(p.deeper())
	n := p.node(unaryForm)
	if t := p.peek(0); t.kind == symbolToken && prefixes[t.text] {
		n.text = p.next().text
	} else {
		n.form, n.typ = castForm, p.tryCast()
		if n.typ == "" {
			return p.suffixes(p.primary())
		}
	}
	n.parts = []*node{p.unary()}
	return n
}

// tryCast reads a type in brackets if an operand follows it, and otherwise returns "" and stays.
func (p *parser) tryCast() string {
	before := p.tokens
	if p.accept("(") {
		typ := p.tryType()
		t := p.peek(1)
		operand := t.kind != symbolToken || slices.Contains([]string{"(", "!", "~", "new", "null", "true", "false", "this"}, t.text)
		if typ != "" && (operand || primitives[typ]) && p.accept(")") {
			return typ
		}
	}
	p.tokens = before
	return ""
}

func (p *parser) suffixes(n *node) *node {
	for {
		outer := p.node(memberForm, n)
		switch {
		case p.accept("."):
			outer.text = p.name()
		case p.accept("("):
			outer.form, outer.parts = callForm, append(outer.parts, p.list(")", p.argument)...)
		case p.accept("["):
			outer.form, outer.parts = indexForm, append(outer.parts, p.expression())
			p.expect("]")
		case p.at("++"), p.at("--"):
			outer.form, outer.text = stepForm, p.next().text
		default:
			return n
		}
		p.deeper()
		n = outer
	}
}

func (p *parser) argument() *node {
	if p.accept("ref") || p.accept("out") {
		return p.node(refForm, p.expression())
	}
	return p.expression()
}

func (p *parser) primary() *node {
	n := p.node(nameForm)
	switch t := p.peek(0); {
	case p.at("("):
		return p.bracketed()
	case p.accept("new"):
		return p.creation()
	case p.at("true"), p.at("false"), p.at("null"), p.at("this"):
		n.form = wordForm
	case t.kind == numberToken:
		n.form = numberForm
	case t.kind == stringToken:
		n.form = stringForm
	case t.kind == charToken:
		n.form = charForm
	case t.kind != nameToken:
		p.unexpected()
	}
	n.text = p.next().text
	return n
}

func (p *parser) bracketed() *node {
	p.expect("(")
	n := p.expression()
	p.expect(")")
	return n
}

// creation reads what follows new. An array whose type is left to its items has the type "[]".
func (p *parser) creation() *node {
	n := p.node(newForm, nil)
	n.typ = p.tryType()
	switch {
	case strings.HasSuffix(n.typ, "[]"):
		n.form, n.parts = newArrayForm, append(n.parts, nil)
	case p.accept("["):
		n.form, n.typ = newArrayForm, n.typ+"[]"
		n.parts = append(n.parts, p.optional("]"))
	case n.typ == "":
		p.unexpected()
	case p.accept("("):
		n.parts = append(n.parts, p.list(")", p.argument)...)
	}
	if p.at("{") {
		n.parts[0] = p.value()
	}
	return n
}

// value reads an expression, or items in braces.
func (p *parser) value() *node {
	defer p.restore(p.deeper())
	n := p.node(initializerForm)
	if !p.accept("{") {
		return p.expression()
	}
	n.parts = p.list("}", p.value)
	return n
}

// optional reads an expression, if there is one, and the symbol that closes it.
func (p *parser) optional(closing string) (n *node) {
	if !p.at(closing) {
		n = p.expression()
	}
	p.expect(closing)
	return n
}
