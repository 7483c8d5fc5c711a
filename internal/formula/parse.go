package formula

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// An expr is a formula as it was written. Its token is a literal, a column, an
// operator or the name of a function.
type expr struct {
	token
	call bool
	args []*expr
}

// How tightly the operators bind.
const (
	bindsOr = iota + 1
	bindsAnd
	bindsNot
	bindsComparison
	bindsJoin
	bindsSum
	bindsProduct
	bindsSign
)

var infix = map[string]int{
	"or": bindsOr, "and": bindsAnd,
	"=": bindsComparison, "==": bindsComparison, "<>": bindsComparison, "!=": bindsComparison,
	"<": bindsComparison, "<=": bindsComparison, ">": bindsComparison, ">=": bindsComparison,
	"&": bindsJoin, "+": bindsSum, "-": bindsSum, "*": bindsProduct, "/": bindsProduct,
}

// A parser is a Pratt parser. After an error it sees only the end of the
// formula, so its callers need not check at each step.
type parser struct {
	tokens []token
	depth  int
	err    *syntaxError
}

func parse(src string) (*expr, *syntaxError) {
	if !utf8.ValidString(src) {
		return nil, &syntaxError{msg: "the formula is not valid UTF-8"}
	}
	if n := utf8.RuneCountInString(src); n > maxLength {
		return nil, &syntaxError{
			msg: fmt.Sprintf("the formula has %d characters, and the limit is %d", n, maxLength),
			fix: "keep a long list of values in a file, and use DBLookup",
		}
	}
	tokens, err := lex(src)
	if err != nil {
		return nil, err
	}
	p := parser{tokens: tokens}
	e := p.expression(0)
	p.take(";")
	if p.peek().kind != tokenEnd {
		p.expected("an operator")
	}
	return e, p.err
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) next() token {
	t := p.peek()
	if t.kind != tokenEnd {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) take(symbol string) bool {
	ok := p.peek().is(symbol)
	if ok {
		p.next()
	}
	return ok
}

func (p *parser) fail(err syntaxError) {
	if p.err == nil {
		err.at = p.peek().at
		p.err, p.tokens = &err, p.tokens[len(p.tokens)-1:]
	}
}

func (p *parser) expected(what string) {
	t := p.peek()
	if t.kind == tokenEnd {
		p.fail(syntaxError{msg: "the formula ends where " + what + " should follow", cutShort: true})
		return
	}
	err := syntaxError{msg: fmt.Sprintf("expected %s, and found %q", what, t.text)}
	if t.kind != tokenSymbol {
		err.fix = `join text with &, write a column with spaces as "Post Code", and double a quote inside text: 'it''s'`
	}
	p.fail(err)
}

// operator returns t as an operator, which and, or and not are in any letter case.
func operator(t token) token {
	if word := strings.ToLower(t.text); t.kind == tokenName && (word == "not" || infix[word] > 0) {
		t.kind, t.text = tokenSymbol, word
	}
	return t
}

// expression reads up to the first operator that binds no tighter than floor.
func (p *parser) expression(floor int) *expr {
	left := p.operand()
	for previous := 0; ; {
		op := operator(p.peek())
		binds := infix[op.text]
		if op.kind != tokenSymbol || binds <= floor {
			return left
		}
		if binds == bindsComparison && previous == binds {
			p.fail(syntaxError{msg: "comparisons cannot be chained", fix: "write a < b and b < c"})
		}
		p.next()
		right := p.expression(binds)
		if binds == bindsJoin && previous == binds {
			left.args = append(left.args, right) // so that the text is copied once
		} else {
			left = &expr{token: op, call: true, args: []*expr{left, right}}
		}
		previous = binds
	}
}

// nested reads an expression that lies one level deeper.
func (p *parser) nested(floor int) *expr {
	p.depth++
	if p.depth > maxDepth {
		p.fail(syntaxError{msg: fmt.Sprintf("the formula is nested more than %d levels deep", maxDepth)})
	}
	e := p.expression(floor)
	p.depth--
	return e
}

func (p *parser) operand() *expr {
	t := operator(p.peek())
	switch {
	case t.is("not"):
		p.next()
		return &expr{token: t, call: true, args: []*expr{p.nested(bindsNot)}}
	case t.is("-"), t.is("+"):
		p.next()
		zero := &expr{token: token{kind: tokenNumber, text: "0", at: t.at}}
		return &expr{token: t, call: true, args: []*expr{zero, p.nested(bindsSign)}}
	case p.take("("):
		e := p.nested(0)
		if !p.take(")") {
			p.expected(`")"`)
		}
		return e
	case t.kind == tokenSymbol, t.kind == tokenEnd:
		p.expected("a value")
		return nil
	}
	e := &expr{token: p.next()}
	if t.kind == tokenName && p.take("(") {
		e.call, e.args = true, p.arguments()
	}
	return e
}

func (p *parser) arguments() []*expr {
	if p.take(")") {
		return nil
	}
	args := []*expr{p.nested(0)}
	for p.take(",") {
		args = append(args, p.nested(0))
	}
	if !p.take(")") {
		p.expected(`"," or ")"`)
	}
	return args
}
