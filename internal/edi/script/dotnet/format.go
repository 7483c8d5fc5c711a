package dotnet

import (
	"bytes"
	"cmp"
	"math"
	"strconv"
	"strings"
)

// A specifier is a standard format such as N2. Its letter is a capital, or 0 for a custom format.
type specifier struct {
	text      string
	letter    byte
	precision int // or -1
}

func parseSpecifier(format string) specifier {
	s := specifier{text: cmp.Or(format, "G"), precision: -1}
	letter, rest := s.text[0]&^('a'-'A'), s.text[1:]
	if letter < 'A' || letter > 'Z' || len(rest) > 2 || leadingDigits(rest) < len(rest) {
		return s
	}
	s.letter = letter
	if rest != "" {
		s.precision, _ = strconv.Atoi(rest)
	}
	return s
}

func (s specifier) precisionOr(usual int) int {
	if s.precision < 0 {
		return usual
	}
	return s.precision
}

// write applies the formats that all types of number share. significant is what G shows by default.
func (s specifier) write(d Digits, significant int) (string, error) {
	places, e := s.precisionOr(2), 'E'+s.text[0]-s.letter
	switch s.letter {
	case 0:
		return custom(d, s.text), nil
	case 'G':
		return d.general(cmp.Or(max(s.precision, 0), significant), e), nil
	case 'F', 'N':
		return d.Round(places).fixed(places, s.letter == 'N'), nil
	case 'P':
		return d.Shift(2).Round(places).fixed(places, true) + " %", nil
	case 'E':
		places = s.precisionOr(6)
		return d.Round(places+1-d.Point).scientific(places, e, 3), nil
	case 'C':
		d = d.Round(places)
		text := d.fixed(places, true)
		if d.Negative {
			return "(¤" + text[1:] + ")", nil
		}
		return "¤" + text, nil
	}
	return "", errSpecifier
}

// FormatInt is ToString of a whole number of so many bits.
func FormatInt(n int64, bits int, format string) (string, error) {
	text := strconv.FormatInt(n, 10)
	if format == "" {
		return text, nil
	}
	s, d := parseSpecifier(format), scaledDigits(text, 0)
	switch s.letter {
	case 'D':
		whole, _ := d.Split(max(s.precision, 1), 0)
		return d.sign() + whole, nil
	case 'X':
		text = strconv.FormatUint(uint64(n)<<(64-bits)>>(64-bits), 16)
		if format[0] == 'X' {
			text = strings.ToUpper(text)
		}
		return zeros(s.precision-len(text)) + text, nil
	}
	return s.write(d, len(text))
}

// FormatFloat is ToString of a double or, with 32 bits, of a float.
func FormatFloat(f float64, bits int, format string) (string, error) {
	switch {
	case math.IsNaN(f):
		return "NaN", nil
	case math.IsInf(f, 1):
		return "Infinity", nil
	case math.IsInf(f, -1):
		return "-Infinity", nil
	case format == "" && bits == 64 && math.Abs(f) >= 1e-4 && math.Abs(f) < 1e15:
		// By far the commonest: a number whose shortest form is short enough.
		b := strconv.AppendFloat(make([]byte, 0, 32), f, 'f', -1, 64)
		if len(b) <= DoublePrecision {
			return string(b), nil
		}
	}
	s, precision := parseSpecifier(format), DoublePrecision
	if bits == 32 {
		precision = SinglePrecision
	}
	exact := precision + 2
	if s.letter == 'R' {
		text := FloatDigits(f, precision).general(precision, 'E')
		back, _ := strconv.ParseFloat(text, bits)
		if back != f {
			text = FloatDigits(f, exact).general(exact, 'E')
		}
		return text, nil
	}
	if s.letter == 'G' && s.precision > precision || s.letter == 'E' && s.precision >= precision {
		precision = exact
	}
	return s.write(FloatDigits(f, precision), precision)
}

// FormatXPath writes a finite number as XPath does in .NET: with no exponent,
// and the fewest digits that read back as the same number. Where several last
// digits would do, it takes the middle one, which need not be the nearest.
func FormatXPath(f float64) string {
	b := strconv.AppendFloat(make([]byte, 0, 32), f, 'f', -1, 64)
	if len(b) <= DoublePrecision {
		return string(b)
	}
	last := &b[len(bytes.TrimRight(b, "0"))-1]
	var fitting []byte
	for *last = '1'; *last <= '9'; *last++ {
		back, _ := strconv.ParseFloat(string(b), 64)
		if back == f {
			fitting = append(fitting, *last)
		}
	}
	*last = fitting[(len(fitting)-1)/2]
	return string(b)
}
