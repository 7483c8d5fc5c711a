package simulator

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxConditions = 500
	maxNesting    = 100
)

// An expr is a parsed $filter: and, or or not over operands, or else a condition
// (a comparison, a text function or in) on a property.
type expr struct {
	op       string
	operands []*expr
	property string
	values   []literal
}

// A literal is a value in a URL. Its type is known only once it meets a column.
type literal struct {
	text   string
	quoted bool
}

func (l literal) null() bool { return l == literal{text: "null"} }

// A parser reads $filter by recursive descent. After its first error it finds
// nothing more, so only the caller at the top has to check.
type parser struct {
	rest       string
	aliases    options
	depth      int
	conditions int
	err        error
}

// parseFilter returns nil if there is no $filter.
func parseFilter(o options) (*expr, error) {
	text, ok := o["$filter"]
	if !ok {
		return nil, nil
	}
	p := &parser{rest: text, aliases: o}
	e := p.or()
	if p.conditions > maxConditions {
		return nil, errTooManyConditions
	}
	return e, p.end()
}

func parseLiteral(text string) (literal, error) {
	p := &parser{rest: text}
	return p.literal(), p.end()
}

func (p *parser) fail(expected string) {
	if p.err == nil {
		p.err = badURL.errorf("Syntax error: expected %s at '%.40s'.", expected, p.rest)
	}
	p.rest = ""
}

func (p *parser) end() error {
	p.skipSpace()
	if p.rest != "" {
		p.fail("the end")
	}
	return p.err
}

func (p *parser) skipSpace() { p.rest = strings.TrimLeft(p.rest, " \t") }

func (p *parser) take(mark string) (ok bool) {
	p.skipSpace()
	p.rest, ok = strings.CutPrefix(p.rest, mark)
	return ok
}

func (p *parser) need(mark string) {
	if !p.take(mark) {
		p.fail("'" + mark + "'")
	}
}

// word reads a name, a path, an alias or an unquoted literal.
func (p *parser) word() string {
	p.skipSpace()
	n := strings.IndexAny(p.rest, " \t(),='\"[]")
	if n < 0 {
		n = len(p.rest)
	}
	word := p.rest[:n]
	p.rest = p.rest[n:]
	return word
}

func (p *parser) keyword(word string) bool {
	before := p.rest
	if p.word() == word {
		return true
	}
	p.rest = before
	return false
}

func (p *parser) or() *expr  { return p.chain("or", p.and) }
func (p *parser) and() *expr { return p.chain("and", p.unary) }

func (p *parser) chain(op string, operand func() *expr) *expr {
	operands := []*expr{operand()}
	for p.keyword(op) {
		operands = append(operands, operand())
	}
	if len(operands) == 1 {
		return operands[0]
	}
	return &expr{op: op, operands: operands}
}

func (p *parser) unary() *expr {
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.depth > maxNesting:
		p.fail("less nesting")
		return nil
	case p.keyword("not"):
		return &expr{op: "not", operands: []*expr{p.unary()}}
	case p.take("("):
		defer p.need(")")
		return p.or()
	}
	p.conditions++
	return p.condition()
}

func (p *parser) condition() *expr {
	switch name := p.word(); name {
	case "contains", "startswith", "endswith":
		p.need("(")
		property := p.word()
		p.need(",")
		defer p.need(")")
		return &expr{op: name, property: property, values: []literal{p.literal()}}
	case namespace + "In":
		return p.in()
	default:
		op := p.word()
		if name == "" || !slices.Contains([]string{"eq", "ne", "gt", "ge", "lt", "le"}, op) {
			p.fail("a comparison")
		}
		return &expr{op: op, property: name, values: []literal{p.literal()}}
	}
}

func (p *parser) in() *expr {
	e := &expr{op: "in"}
	p.need("(")
	for more := true; more; more = p.take(",") {
		name := p.word()
		p.need("=")
		switch name {
		case "PropertyName":
			e.property = p.literal().text
		case "PropertyValues":
			p.aliased(func(p *parser) { e.values = p.array() })
		default:
			p.fail("PropertyName or PropertyValues")
		}
	}
	if e.property == "" || len(e.values) == 0 {
		p.fail("a property and at least one value")
	}
	p.need(")")
	return e
}

// aliased applies read to the value of the alias that comes next or, if none does, here.
func (p *parser) aliased(read func(*parser)) {
	if !p.take("@") {
		read(p)
		return
	}
	name := "@" + p.word()
	text, ok := p.aliases[name]
	if !ok {
		p.fail("a value for " + name)
		return
	}
	inner := &parser{rest: text}
	read(inner)
	if inner.end() != nil {
		p.err, p.rest = inner.err, ""
	}
}

func (p *parser) literal() (l literal) {
	p.aliased(func(p *parser) {
		l.text = p.word()
		switch {
		case strings.HasPrefix(p.rest, "'") && (l.text == "" || strings.HasPrefix(l.text, namespace)):
			l = literal{p.quoted(), true} // text, or an enumeration's member behind its type
		case l.text == "":
			p.fail("a value")
		}
	})
	return l
}

// quoted reads text in single quotes, in which a quote is doubled.
func (p *parser) quoted() string {
	var pieces []string
	for strings.HasPrefix(p.rest, "'") {
		piece, rest, closed := strings.Cut(p.rest[1:], "'")
		if !closed {
			p.fail("a closing quote")
			return ""
		}
		pieces, p.rest = append(pieces, piece), rest
	}
	return strings.Join(pieces, "'")
}

// array reads the values of In, which are strings whatever the column's type.
func (p *parser) array() (values []literal) {
	p.need("[")
	for more := true; more; more = p.take(",") {
		p.skipSpace()
		if strings.HasPrefix(p.rest, "'") {
			values = append(values, literal{p.quoted(), true})
		} else {
			values = append(values, literal{p.jsonString(), true})
		}
	}
	p.need("]")
	return values
}

func (p *parser) jsonString() string {
	end := 1
	for ; end < len(p.rest) && p.rest[end] != '"'; end++ {
		if p.rest[end] == '\\' {
			end++
		}
	}
	end = min(end+1, len(p.rest))
	text, err := jsontext.AppendUnquote(nil, p.rest[:end])
	if err != nil {
		p.fail("a string")
		return ""
	}
	p.rest = p.rest[end:]
	return string(text)
}

// compileFilter turns e, which may be nil, into a test, given a way to do so for conditions.
func compileFilter[T any](e *expr, condition func(*expr) (func(T) bool, error)) (func(T) bool, error) {
	if e == nil {
		return func(T) bool { return true }, nil
	}
	if e.operands == nil {
		return condition(e)
	}
	tests := make([]func(T) bool, len(e.operands))
	for i, operand := range e.operands {
		var err error
		if tests[i], err = compileFilter(operand, condition); err != nil {
			return nil, err
		}
	}
	// The first operand with the deciding result settles the whole.
	deciding, then := e.op != "and", e.op == "or"
	return func(v T) bool {
		for _, test := range tests {
			if test(v) == deciding {
				return then
			}
		}
		return !then
	}, nil
}
