package xslt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// A focus is where an expression is evaluated: a node, and its place in a list.
type focus struct {
	node           node
	position, size int
}

// An expr is a compiled expression.
type expr struct {
	eval func(*Runner, focus) value
	kind kind
	// fixed is set for a literal or a variable, which the focus cannot change.
	fixed   bool
	literal *value
	// paths are the alternatives, if it is a path or a union of them.
	paths []*path
}

func constant(v value) expr {
	return expr{eval: func(*Runner, focus) value { return v }, kind: v.kind, fixed: true, literal: &v}
}

// A scope gives meaning to the names in an expression.
type scope struct {
	// element is where the expression stands in a map. A query has none.
	element  node
	compiler *compiler
	site     *site
	variable func(name *xmltree.Name) (e expr, ok bool)
}

// A parser compiles one XPath expression.
type parser struct {
	scope
	token token
	rest  string
	depth int
	// These count uses of position() and last(), and of variables and current().
	// Comparing them before and after a predicate shows what it depends on.
	positional, impure int
}

// parse compiles an expression. pure is set if it uses no variable, and not current().
func (s scope) parse(source string) (e expr, pure bool, err error) {
	defer catch(&err)
	p := &parser{scope: s, rest: source}
	p.advance()
	e = p.expression()
	if p.token.kind != endToken {
		p.unexpected()
	}
	return e, p.impure == 0, nil
}

func (p *parser) fail(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func (p *parser) unexpected() {
	if p.token.kind == endToken {
		p.fail("the expression ends too soon")
	}
	p.fail("unexpected %q", p.token.text)
}

func (p *parser) at(symbol string) bool { return p.token == token{symbolToken, symbol} }

func (p *parser) accept(symbol string) bool {
	found := p.at(symbol)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(symbol string) {
	if !p.accept(symbol) {
		p.unexpected()
	}
}

// deeper notes one more level in the tree of closures.
func (p *parser) deeper() {
	const deepest = 1000
	p.depth++
	if p.depth > deepest {
		p.fail("the expression nests more than %d deep", deepest)
	}
}

func (p *parser) expression() expr {
	defer func(depth int) { p.depth = depth }(p.depth)
	p.deeper()
	return p.binary(0)
}

// operators are the binary ones, from those that bind most loosely.
var operators = [][]string{{"or"}, {"and"}, {"=", "!="}, {"<", "<=", ">", ">="}, {"+", "-"}, {"*", "div", "mod"}}

func (p *parser) binary(level int) expr {
	if level == len(operators) {
		return p.unary()
	}
	left := p.binary(level + 1)
	for p.token.kind == symbolToken && slices.Contains(operators[level], p.token.text) {
		op := p.token.text
		p.advance()
		p.deeper()
		left = operation(op, left, p.binary(level+1))
	}
	return left
}

func (p *parser) unary() expr {
	if p.accept("-") {
		p.deeper()
		return operation("*", constant(numberValue(-1)), p.unary())
	}
	left := p.pathExpression()
	for p.accept("|") {
		p.deeper()
		left = union(p.needNodes(left), p.needNodes(p.pathExpression()))
	}
	p.notePath(left)
	return left
}

func (p *parser) needNodes(e expr) expr {
	if e.kind != nodeSet && e.kind != anyKind {
		p.fail("%v stands where a node-set is needed", e.kind)
	}
	return e
}

func (p *parser) pathExpression() expr {
	to := new(path)
	switch {
	case p.atStep():
		to.steps = []*step{p.step(to, false)}
	case p.accept("/"):
		to.absolute = true
		if !p.atStep() {
			return to.expr()
		}
		to.steps = []*step{p.step(to, false)}
	case p.at("//"):
		to.absolute = true
	default:
		to.keyed = p.token == token{callToken, "key"} || p.token == token{callToken, "id"}
		start := p.primary()
		for p.at("[") {
			p.deeper()
			start = filter(p.needNodes(start), p.predicate(nil))
		}
		if !to.keyed && !p.at("/") && !p.at("//") {
			return start
		}
		to.start = p.needNodes(start).eval
	}
	for p.at("/") || p.at("//") {
		deep := p.at("//")
		p.advance()
		to.add(p.step(to, deep), deep)
	}
	return to.expr()
}

func (p *parser) atStep() bool {
	_, isTest := kindTest(p.token.text)
	return p.token.kind == nameToken || p.token.kind == axisToken || p.token.kind == callToken && isTest ||
		p.at("@") || p.at(".") || p.at("..")
}

// step compiles the step that follows a path and / or, if deep, //.
func (p *parser) step(before *path, deep bool) *step {
	s := &step{axis: child}
	switch {
	case p.accept("."):
		return &step{axis: self, test: anyNode}
	case p.accept(".."):
		return &step{axis: parent, test: anyNode}
	case p.accept("@"):
		s.axis = attribute
	case p.token.kind == axisToken:
		i := slices.Index(axisNames, p.token.text)
		if i < 0 {
			p.fail("there is no axis %s", p.token.text)
		}
		s.axis = axis(i)
		p.advance()
	}
	s.test = p.nodeTest(s.axis.principal())
	s.plain = s.axis == child && s.test.namesElement()
	impure := p.impure
	for p.at("[") {
		s.add(p.predicate(before.with(*s, deep)))
	}
	s.impure = p.impure > impure
	return s
}

func (p *parser) nodeTest(principal xmltree.Kind) test {
	t, isKind := kindTest(p.token.text)
	if p.token.kind == callToken && isKind {
		p.advance()
		p.expect("(")
		if t.kinds == 1<<xmltree.Instruction && p.token.kind == literalToken {
			t.name = xmltree.NewName("", "", p.token.text)
			p.advance()
		}
		p.expect(")")
		return t
	}
	if p.token.kind != nameToken {
		p.unexpected()
	}
	t = test{kinds: 1 << principal}
	switch prefix, wild := strings.CutSuffix(p.token.text, ":*"); {
	case p.token.text == "*":
	case !p.element.Exists():
		if !wild {
			_, t.stem, _ = splitName(p.token.text)
		}
	case wild:
		t.space = p.resolve(prefix)
	default:
		t.name = p.name(p.token.text)
	}
	p.advance()
	return t
}

// predicate compiles a predicate on the nodes of a path, which is nil if they come from elsewhere.
func (p *parser) predicate(of *path) predicate {
	positional, outer := p.positional, p.site
	p.expect("[")
	p.site = nil
	if outer != nil && of != nil {
		p.site = &site{outer, []*path{of}}
	}
	e := p.expression()
	p.site = outer
	p.expect("]")
	counts := p.positional > positional || e.kind == number || e.kind == anyKind
	p.positional = positional // the predicate has a focus of its own
	return predicate{e, counts}
}

func (p *parser) primary() expr {
	t := p.token
	if p.accept("(") {
		e := p.expression()
		p.expect(")")
		e.paths = nil // it is no pattern
		return e
	}
	switch t.kind {
	case literalToken:
		p.advance()
		return constant(textValue(t.text))
	case numberToken:
		p.advance()
		return constant(numberValue(parseNumber(t.text)))
	case variableToken:
		e, ok := p.variable(p.name(t.text))
		if !ok {
			p.fail("there is no variable $%s here", t.text)
		}
		p.advance()
		p.impure++
		return e
	case callToken:
	default:
		p.unexpected()
	}
	p.advance()
	p.expect("(")
	var args []expr
	for !p.accept(")") {
		if len(args) > 0 {
			p.expect(",")
		}
		args = append(args, p.expression())
	}
	return p.call(p.name(t.text), args)
}

func (p *parser) resolve(prefix string) string {
	if !p.element.Exists() || p.element.Resolve(prefix) == "" {
		p.fail("the prefix %s is not declared", prefix)
	}
	return p.element.Resolve(prefix)
}

// name resolves a name, to which the default namespace does not apply.
func (p *parser) name(qualified string) *xmltree.Name {
	prefix, local, _ := splitName(qualified)
	if prefix == "" {
		return xmltree.NewName("", "", local)
	}
	return xmltree.NewName(p.resolve(prefix), prefix, local)
}
