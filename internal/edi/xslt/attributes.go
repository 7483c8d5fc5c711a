package xslt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/fault"
)

// parse compiles an expression that stands in an attribute of e.
func (c *compiler) parse(e node, source string) (x expr, pure bool) {
	x, pure, err := scope{element: e, compiler: c, site: c.site, variable: c.reference}.parse(source)
	if err != nil {
		c.fail(e, "%v (in %s)", err, abridged(fault.Redact(source)))
		return new(path).expr(), true
	}
	return x, pure
}

func abridged(source string) string {
	return fmt.Sprintf("%.80q", strings.Join(strings.Fields(source), " "))
}

// expr compiles an attribute that e must have.
func (c *compiler) expr(e node, attribute string) expr {
	c.required(e, attribute)
	x, _ := c.parse(e, optional(e, attribute, "."))
	return x
}

func (c *compiler) pattern(e node, attribute string) (p pattern, pure bool) {
	c.required(e, attribute)
	source := optional(e, attribute, "/")
	outer := c.site
	c.site = nil // a pattern does not start from the focus
	x, pure := c.parse(e, source)
	c.site = outer
	if x.paths == nil || slices.ContainsFunc(x.paths, func(p *path) bool { return !p.isPattern() }) {
		c.fail(e, "%s is not a pattern", abridged(source))
		return nil, true
	}
	return x.paths, pure
}

// valueTemplate compiles text with expressions in braces.
func (c *compiler) valueTemplate(e node, source string) expr {
	var (
		parts []expr
		plain []byte
	)
	for i := 0; i < len(source); i++ {
		switch ch := source[i]; {
		case ch != '{' && ch != '}':
			plain = append(plain, ch)
		case strings.HasPrefix(source[i+1:], string(ch)):
			plain = append(plain, ch)
			i++
		default:
			length := closingBrace(source[i+1:])
			if ch == '}' || length < 0 {
				c.fail(e, "a brace has no partner in %s; write {{ or }} for the character", abridged(source))
				return constant(textValue(""))
			}
			if len(plain) > 0 {
				parts, plain = append(parts, constant(textValue(string(plain)))), nil
			}
			x, _ := c.parse(e, source[i+1:][:length])
			parts = append(parts, x)
			i += length + 1
		}
	}
	if len(plain) > 0 || parts == nil {
		parts = append(parts, constant(textValue(string(plain))))
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return expr{kind: text, eval: func(r *Runner, f focus) value { return concat(r, f, parts) }}
}

// closingBrace returns the index of the first } outside quotes, or -1.
func closingBrace(s string) int {
	var quote rune
	for i, ch := range s {
		switch {
		case quote == 0 && ch == '}':
			return i
		case quote == 0 && (ch == '"' || ch == '\''):
			quote = ch
		case ch == quote:
			quote = 0
		}
	}
	return -1
}

// setting compiles an optional attribute that is a value template.
func (c *compiler) setting(e node, attribute, otherwise string) func(*Runner, focus) string {
	x := c.valueTemplate(e, optional(e, attribute, otherwise))
	return func(r *Runner, f focus) string { return x.eval(r, f).string() }
}
