package xslt

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken      tokenKind = iota
	symbolToken             // punctuation or an operator, including and, or, div and mod
	nameToken               // a name, *, or prefix:*
	callToken               // a name that a parenthesis follows
	axisToken               // a name that :: follows
	variableToken           // without its $
	literalToken            // without its quotes
	numberToken
)

type token struct {
	kind tokenKind
	text string
}

// advance reads the next token.
func (p *parser) advance() {
	// After an operand, * multiplies and a name is an operator.
	afterOperand := p.token.kind == nameToken || p.token.kind >= variableToken ||
		p.token.kind == symbolToken && slices.Contains([]string{")", "]", ".", ".."}, p.token.text)
	s := strings.TrimLeft(p.rest, whitespace)
	take := func(kind tokenKind, n int) { p.token, p.rest = token{kind, s[:n]}, s[n:] }
	switch {
	case s == "":
		take(endToken, 0)
	case s[0] == '"' || s[0] == '\'':
		literal, rest, closed := strings.Cut(s[1:], s[:1])
		if !closed {
			p.fail("a string is never closed")
		}
		p.token, p.rest = token{literalToken, literal}, rest
	case isDigit(s[0]) || len(s) > 1 && s[0] == '.' && isDigit(s[1]):
		rest := strings.TrimLeft(s, "0123456789")
		rest = strings.TrimLeft(strings.TrimPrefix(rest, "."), "0123456789")
		take(numberToken, len(s)-len(rest))
	case s[0] == '$' && nameLength(s[1:]) > 0:
		s = s[1:]
		take(variableToken, qualifiedLength(s))
	case s[0] == '*' && !afterOperand:
		take(nameToken, 1)
	case nameLength(s) > 0 && afterOperand:
		take(symbolToken, nameLength(s))
	case nameLength(s) > 0:
		n := qualifiedLength(s)
		switch next := strings.TrimLeft(s[n:], whitespace); {
		case strings.HasPrefix(s[n:], ":*"):
			take(nameToken, n+len(":*"))
		case strings.HasPrefix(next, "("):
			take(callToken, n)
		case strings.HasPrefix(next, "::"):
			p.token, p.rest = token{axisToken, s[:n]}, next[len("::"):]
		default:
			take(nameToken, n)
		}
	case len(s) > 1 && slices.Contains([]string{"//", "..", "!=", "<=", ">="}, s[:2]):
		take(symbolToken, 2)
	default:
		_, n := utf8.DecodeRuneInString(s)
		take(symbolToken, n)
	}
}

// nameLength returns the length of the name, with no colon, that starts s.
func nameLength(s string) int {
	for i, c := range s {
		if c != '_' && !unicode.IsLetter(c) && (i == 0 || c != '-' && c != '.' && c != '·' && !unicode.In(c, unicode.Nd, unicode.M)) {
			return i
		}
	}
	return len(s)
}

// qualifiedLength returns the length of the name, with any prefix, that starts s.
func qualifiedLength(s string) int {
	n := nameLength(s)
	if n > 0 && strings.HasPrefix(s[n:], ":") && nameLength(s[n+1:]) > 0 {
		n += 1 + nameLength(s[n+1:])
	}
	return n
}

// splitName returns the parts of a qualified name, if s is one.
func splitName(s string) (prefix, local string, ok bool) {
	if i := strings.IndexByte(s, ':'); i >= 0 {
		prefix = s[:i]
	}
	return prefix, strings.TrimPrefix(s[len(prefix):], ":"), s != "" && qualifiedLength(s) == len(s)
}
