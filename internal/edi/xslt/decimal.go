package xslt

import (
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
	"github.com/sluice/sluice/internal/edi/xmltree"
)

// A decimalFormat is the symbols of an xsl:decimal-format.
type decimalFormat struct {
	point, group, minus, percent, perMille, zero, digit, divider rune
	infinity, nan                                                string
}

func newDecimalFormat() *decimalFormat {
	return &decimalFormat{'.', ',', '-', '%', '‰', '0', '#', ';', "Infinity", "NaN"}
}

func (c *compiler) declareFormat(e node) {
	d := newDecimalFormat()
	symbol := func(attribute string, to *rune) {
		value := optional(e, attribute, string(*to))
		*to, _ = utf8.DecodeRuneInString(value)
		if utf8.RuneCountInString(value) != 1 {
			c.fail(e, "%s must be one character", attribute)
		}
	}
	symbol("decimal-separator", &d.point)
	symbol("grouping-separator", &d.group)
	symbol("minus-sign", &d.minus)
	symbol("percent", &d.percent)
	symbol("per-mille", &d.perMille)
	symbol("zero-digit", &d.zero)
	symbol("digit", &d.digit)
	symbol("pattern-separator", &d.divider)
	d.infinity, d.nan = optional(e, "infinity", d.infinity), optional(e, "NaN", d.nan)
	c.formats[c.optionalID(e, "name")] = d
}

// A grouping divides the digits of a whole number.
type grouping struct {
	separator string
	size      int
}

// appendDigits appends ASCII digits, padded to a width, in the script whose zero is given.
func (g grouping) appendDigits(b, digits []byte, width int, zero rune) []byte {
	for left := max(width, len(digits)); left > 0; left-- {
		digit := zero
		if left <= len(digits) {
			digit += rune(digits[len(digits)-left] - '0')
		}
		b = utf8.AppendRune(b, digit)
		if g.size > 0 && left > 1 && (left-1)%g.size == 0 {
			b = append(b, g.separator...)
		}
	}
	return b
}

// A picture is one half of a pattern of format-number, such as "#,##0.00 kr".
type picture struct {
	prefix, suffix string
	grouping
	whole                 int // the least digits before the point
	leastAfter, mostAfter int
	point                 bool
	shift                 int // the power of ten that a percent or per-mille sign makes
}

// parse reads a picture up to the pattern separator, and returns what follows that.
func (d *decimalFormat) parse(pattern string) (p picture, rest string, ok bool) {
	var digits, quoted, ended bool
	for i, c := range pattern {
		if quoted || c != d.zero && c != d.digit && c != d.point && c != d.group {
			switch {
			case c == '\'':
				quoted = !quoted
				continue
			case quoted:
			case c == d.divider:
				return p, pattern[i+utf8.RuneLen(c):], true
			case c == d.percent:
				p.shift = 2
			case c == d.perMille:
				p.shift = 3
			}
			ended = digits
			if ended {
				p.suffix += string(c)
			} else {
				p.prefix += string(c)
			}
			continue
		}
		digits = true
		switch {
		case ended || p.point && (c == d.point || c == d.group):
			return p, "", false
		case c == d.point:
			p.point = true
		case c == d.group:
			p.grouping = grouping{separator: string(c)}
		case p.point:
			p.mostAfter++
			if c == d.zero {
				p.leastAfter = p.mostAfter
			}
		default:
			if c == d.zero {
				p.whole++
			}
			if p.separator != "" {
				p.size++
			}
		}
	}
	return p, "", true
}

// formatDecimal is format-number. As .NET does, it takes 15 significant digits, and rounds a half of those away from zero.
func (r *Runner) formatDecimal(n float64, pattern string, format xmltree.ID) string {
	d := r.m.formats[format]
	if d == nil {
		r.fail("there is no such decimal format", "")
	}
	p, rest, ok := d.parse(pattern)
	switch {
	case !ok:
		r.fail("the pattern of format-number is not valid", strconv.Quote(pattern))
	case math.IsNaN(n):
		return d.nan
	case math.IsInf(n, 1):
		return d.infinity
	case math.IsInf(n, -1):
		return string(d.minus) + d.infinity
	}

	exact := dotnet.FloatDigits(n, dotnet.DoublePrecision)
	sign := ""
	if n < 0 && rest == "" {
		sign = string(d.minus)
	}
	if n < 0 && rest != "" {
		p, _, _ = d.parse(rest)
	}
	digits := exact.Shift(p.shift).Round(p.mostAfter)
	if digits.Text == "" {
		sign = ""
	}
	whole, fraction := digits.Split(0, p.leastAfter)
	b := p.appendDigits(append(append(make([]byte, 0, 32), sign...), p.prefix...), []byte(whole), p.whole, d.zero)
	if len(fraction) > 0 {
		b = grouping{}.appendDigits(utf8.AppendRune(b, d.point), []byte(fraction), 0, d.zero)
	}
	return string(append(b, p.suffix...))
}
