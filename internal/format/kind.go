package format

import (
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/data"
)

// Widen returns the kind of a column that holds values of both kinds.
func Widen(a, b data.Kind) data.Kind {
	switch low, high := min(a, b), max(a, b); {
	case a == b, low <= data.Unset && high != data.Bad:
		return high
	case b == data.Bad:
		return a
	case low == data.Int && high == data.Decimal, low == data.Date && high == data.DateTime:
		return high
	}
	return data.Any
}

// Widened returns v as a value of a column whose kind [Widen] chose.
func Widened(v data.Value, column data.Kind) data.Value {
	switch {
	case column == data.Decimal && v.Kind() == data.Int:
		return data.DecimalValue(v.String())
	case column == data.DateTime && v.Kind() == data.Date:
		return data.TimeValue(data.DateTime, v.Time())
	}
	return v
}

// maxExponent bounds how long 1e999999999 can make a number.
const maxExponent = 400

// Number returns the Int or Decimal that a valid JSON number spells, digit for
// digit. The value may share the memory of text.
func Number(text []byte) data.Value {
	v := data.Borrow(data.Decimal, text)
	whole := true
	for i, c := range text {
		if c|0x20 == 'e' {
			return shifted(v.Raw()[:i], v.Raw()[i+1:])
		}
		whole = whole && c != '.'
	}
	if whole && v.Raw() != "-0" {
		if n, err := strconv.ParseInt(v.Raw(), 10, 64); err == nil {
			return data.IntValue(n)
		}
	}
	return v
}

// shifted moves the point of a number by its exponent.
func shifted(mantissa, exponent string) data.Value {
	by, err := strconv.Atoi(exponent)
	if err != nil || by > maxExponent || by < -maxExponent {
		return data.BadValue("the number's exponent is out of range", mantissa+"e"+exponent)
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	return data.Borrow(data.Decimal, AppendDecimal(nil, []byte(whole+fraction), len(fraction)-by))
}

// AppendDecimal appends an integer divided by ten to the power of scale, as a Decimal spells it.
func AppendDecimal(b, integer []byte, scale int) []byte {
	if integer[0] == '-' {
		b = append(b, '-')
	}
	digits := integer
	for len(digits) > 0 && (digits[0] == '-' || digits[0] == '0') {
		digits = digits[1:]
	}
	whole := len(digits) - scale
	switch {
	case scale <= 0 && len(digits) == 0:
		return append(b, '0')
	case scale <= 0:
		return append(append(b, digits...), strings.Repeat("0", -scale)...)
	case whole <= 0:
		return append(append(append(b, "0."...), strings.Repeat("0", -whole)...), digits...)
	}
	return append(append(append(b, digits[:whole]...), '.'), digits[whole:]...)
}
