package convert

import (
	"math"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

var (
	errNotNumber = fault.Rowf("not a number")
	errNotWhole  = because(fault.Rowf("not a whole number"), TooPrecise{})
	errHuge      = fault.Rowf("out of range: too large for a whole number of 64 bits")
	errInexact   = fault.Rowf("the number has more digits than a floating-point column keeps")
)

func (c *Converter) toNumber(v data.Value) (data.Value, error) {
	if kind := v.Kind(); kind == c.to.Kind && kind != data.Decimal && c.to.Precision == 0 && !c.to.Single {
		return v, nil
	}
	digits, err := c.digits(v)
	if err != nil {
		return v, err
	}
	if c.to.Kind == data.Int {
		return toInt(digits)
	}
	if c.to.Precision > 0 {
		trimmed := data.TrimZeros(digits)
		if err := c.checkDigits(trimmed); err != nil {
			return v, err
		}
		if !c.to.KeepsZeros {
			digits = trimmed
		}
	}
	if c.to.Kind == data.Float {
		return toFloat(digits, c.to.Single)
	}
	return data.DecimalValue(digits), nil
}

func (c *Converter) digits(v data.Value) (string, error) {
	switch kind := v.Kind(); {
	case kind == data.Text:
		return c.readNumber(v.Raw())
	case kind == data.Float && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return "", errNotNumber
	}
	return digitsOf(v), nil
}

func toInt(digits string) (data.Value, error) {
	if strings.IndexByte(digits, '.') >= 0 {
		digits = data.TrimZeros(digits)
		if strings.IndexByte(digits, '.') >= 0 {
			return data.Value{}, errNotWhole
		}
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return data.Value{}, errHuge
	}
	return data.IntValue(n), nil
}

func (c *Converter) checkDigits(digits string) error {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(digits, "-"), ".")
	if len(fraction) > c.to.Scale {
		return because(fault.Rowf("the number has more decimal places than the column's %d", c.to.Scale), TooPrecise{c.to.Scale})
	}
	if room := c.to.Precision - c.to.Scale; whole != "0" && len(whole) > room {
		return fault.Rowf("out of range: the column holds %d digits before the point", room)
	}
	return nil
}

// toFloat takes digits only if the float gives every one of them back.
func toFloat(digits string, single bool) (data.Value, error) {
	bits, safe := 64, 15
	if single {
		bits, safe = 32, 6
	}
	f, err := strconv.ParseFloat(digits, bits)
	if err != nil {
		return data.Value{}, errInexact
	}
	if len(digits) > safe {
		want := significant(digits)
		got, _, _ := strings.Cut(strconv.FormatFloat(f, 'e', max(len(want)-1, 0), bits), "e")
		if significant(got) != want {
			return data.Value{}, errInexact
		}
	}
	return data.FloatValue(f), nil
}

func significant(digits string) string {
	return strings.Trim(strings.Replace(digits, ".", "", 1), "-0")
}

// readNumber returns the digits of a number as people spell it.
func (c *Converter) readNumber(s string) (string, error) {
	if digits, ok := plainDigits(s); ok && (c.opts.DecimalMark == '.' || c.opts.DecimalMark == 0 && !mayBeGrouped(s)) {
		return digits, nil
	}
	if mark := c.opts.DecimalMark; mark != 0 {
		if digits, ok := spelledDigits(s, mark); ok {
			return digits, nil
		}
		return "", fault.Rowf("not a number with %q as its decimal mark", mark)
	}
	withPoint, pointOK := spelledDigits(s, '.')
	withComma, commaOK := spelledDigits(s, ',')
	switch {
	case pointOK && commaOK && withPoint != withComma:
		return "", ErrUndecided
	case pointOK:
		return withPoint, nil
	case commaOK:
		return withComma, nil
	}
	return "", errNotNumber
}

// mayBeGrouped reports whether the point in plain digits could separate thousands.
func mayBeGrouped(s string) bool { return len(s) > 4 && s[len(s)-4] == '.' }

// plainDigits takes a number in the standard spelling, such as -0012.50, and
// returns it as a Decimal holds it.
func plainDigits(s string) (string, bool) {
	body, negative := strings.CutPrefix(s, "-")
	point := len(body)
	for i := range len(body) {
		if body[i]-'0' > 9 {
			if body[i] != '.' || point < i {
				return "", false
			}
			point = i
		}
	}
	switch {
	case point == 0 || point == len(body)-1:
		return "", false
	case body[0] != '0' || point == 1:
		return s, true
	}
	body = body[point-max(len(strings.TrimLeft(body[:point], "0")), 1):]
	if negative {
		return "-" + body, true
	}
	return body, true
}

// maxExponent bounds how long 1e999999999 can make a number.
const maxExponent = 400

// spelledDigits reads a number with the given decimal mark. It may have its
// thousands grouped, an exponent, and its sign in front, behind or as brackets.
func spelledDigits(s string, mark byte) (string, bool) {
	s, sign := cutSign(strings.TrimSpace(s))
	exponent := 0
	if i := strings.IndexAny(s, "eE"); i >= 0 {
		var err error
		exponent, err = strconv.Atoi(s[i+1:])
		if err != nil || exponent > maxExponent || exponent < -maxExponent {
			return "", false
		}
		s = s[:i]
	}
	whole, fraction, _ := strings.Cut(s, string(mark))
	whole, ok := ungroup(whole)
	if !ok || !allDigits(fraction) || whole+fraction == "" {
		return "", false
	}
	all, point := whole+fraction, len(whole)+exponent
	if point < 1 {
		all, point = strings.Repeat("0", 1-point)+all, 1
	}
	if point >= len(all) {
		return plainDigits(sign + all + strings.Repeat("0", point-len(all)))
	}
	return plainDigits(sign + all[:point] + "." + all[point:])
}

func cutSign(s string) (rest, sign string) {
	for _, around := range [][2]string{{"-", ""}, {"\u2212", ""}, {"", "-"}, {"(", ")"}} {
		if len(s) > 1 && strings.HasPrefix(s, around[0]) && strings.HasSuffix(s, around[1]) {
			return s[len(around[0]) : len(s)-len(around[1])], "-"
		}
	}
	return strings.TrimPrefix(s, "+"), ""
}

// ungroup removes the separators from 1,234,567, or from India's 12,34,567.
func ungroup(s string) (string, bool) {
	if allDigits(s) {
		return s, true
	}
	for _, separator := range []string{",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"} {
		groups := strings.Split(s, separator)
		if len(groups) == 1 {
			continue
		}
		first, last := groups[0], groups[len(groups)-1]
		ok := len(first) >= 1 && len(first) <= 3 && first[0] != '0' && len(last) == 3
		for _, g := range groups[1 : len(groups)-1] {
			ok = ok && (len(g) == 3 || len(g) == 2 && separator == ",") && len(g) == len(groups[1])
		}
		joined := strings.Join(groups, "")
		return joined, ok && allDigits(joined)
	}
	return "", false
}

func allDigits(s string) bool {
	for i := range len(s) {
		if s[i]-'0' > 9 {
			return false
		}
	}
	return true
}
