package dotnet

import (
	"math"
	"strconv"
	"strings"
)

// Digits are a number in decimal notation: 0.Text times ten to the power of Point.
type Digits struct {
	Negative bool
	// Text has no zero at its start, and is empty for zero.
	Text  string
	Point int
}

// The significant digits that .NET shows of a float and of a double.
const (
	SinglePrecision = 7
	DoublePrecision = 15
)

// FloatDigits returns so many significant digits of a finite number.
func FloatDigits(f float64, precision int) Digits {
	if f == 0 {
		return Digits{}
	}
	b := strconv.AppendFloat(make([]byte, 0, 32), math.Abs(f), 'e', precision-1, 64)
	mantissa, exponent, _ := strings.Cut(string(append(b[:1], b[2:]...)), "e")
	point, _ := strconv.Atoi(exponent)
	return Digits{f < 0, strings.TrimRight(mantissa, "0"), point + 1}
}

// scaledDigits returns those of a whole number that is written out, divided by ten to the power of scale.
func scaledDigits(whole string, scale int) Digits {
	text, negative := strings.CutPrefix(whole, "-")
	if text == "0" {
		return Digits{}
	}
	return Digits{negative, strings.TrimRight(text, "0"), len(text) - scale}
}

// Round keeps so many places after the point. A half goes away from zero, and zero has no sign.
func (d Digits) Round(places int) Digits {
	keep := d.Point + places
	switch {
	case keep >= len(d.Text):
		return d
	case keep < 0:
		return Digits{}
	case d.Text[keep] < '5':
		d.Text = strings.TrimRight(d.Text[:keep], "0")
		if d.Text == "" {
			return Digits{}
		}
		return d
	}
	head := strings.TrimRight(d.Text[:keep], "9")
	if head == "" {
		return Digits{d.Negative, "1", d.Point + 1}
	}
	d.Text = head[:len(head)-1] + string(head[len(head)-1]+1)
	return d
}

// Shift multiplies by a power of ten.
func (d Digits) Shift(power int) Digits {
	if d.Text != "" {
		d.Point += power
	}
	return d
}

// Split returns the digits before and after the point, each padded with zeros to a least length.
func (d Digits) Split(leastBefore, leastAfter int) (whole, fraction string) {
	switch {
	case d.Point <= 0:
		fraction = zeros(-d.Point) + d.Text
	case d.Point >= len(d.Text):
		whole = d.Text + zeros(d.Point-len(d.Text))
	default:
		whole, fraction = d.Text[:d.Point], d.Text[d.Point:]
	}
	return zeros(leastBefore-len(whole)) + whole, fraction + zeros(leastAfter-len(fraction))
}

func zeros(n int) string { return strings.Repeat("0", max(n, 0)) }

func (d Digits) sign() string {
	if d.Negative {
		return "-"
	}
	return ""
}

// fixed writes the number with at least so many places.
func (d Digits) fixed(places int, grouped bool) string {
	whole, fraction := d.Split(1, places)
	for i := len(whole) - 3; grouped && i > 0; i -= 3 {
		whole = whole[:i] + "," + whole[i:]
	}
	if fraction == "" {
		return d.sign() + whole
	}
	return d.sign() + whole + "." + fraction
}

// scientific writes the number with one digit before the point.
func (d Digits) scientific(places int, letter byte, exponentWidth int) string {
	power := 0
	if d.Text != "" {
		power = d.Point - 1
	}
	return d.Shift(-power).fixed(places, false) + exponent(letter, power, exponentWidth, true)
}

func exponent(letter byte, power, width int, plus bool) string {
	sign := ""
	if power < 0 {
		sign, power = "-", -power
	} else if plus {
		sign = "+"
	}
	text := strconv.Itoa(power)
	return string(letter) + sign + zeros(width-len(text)) + text
}

// general writes the number with an exponent only if it is very large or small.
func (d Digits) general(precision int, letter byte) string {
	d = d.Round(precision - d.Point)
	if d.Point > precision || d.Point < -3 {
		return d.scientific(0, letter, 2)
	}
	return d.fixed(0, false)
}
