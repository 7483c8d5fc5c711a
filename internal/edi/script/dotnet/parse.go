package dotnet

import (
	"math"
	"strconv"
	"strings"
)

// Styles are NumberStyles: what a number may have besides its digits.
type Styles int64

// The styles, with .NET's values.
const (
	LeadingWhite Styles = 1 << iota
	TrailingWhite
	LeadingSign
	TrailingSign
	Parentheses
	DecimalPoint
	Thousands
	Exponent
	CurrencySymbol
	Hex

	Integer = LeadingWhite | TrailingWhite | LeadingSign
	Number  = Integer | TrailingSign | DecimalPoint | Thousands
	Float   = Integer | DecimalPoint | Exponent
	Any     = Hex - 1
)

const white = " \t\n\v\f\r"

// A numberScanner reads one number.
type numberScanner struct {
	rest                             string
	styles                           Styles
	signed, negative, open, currency bool
}

func (s *numberScanner) accept(style Styles, text string) bool {
	if s.styles&style == 0 || !strings.HasPrefix(s.rest, text) {
		return false
	}
	s.rest = s.rest[len(text):]
	return true
}

// symbols reads what stands on one side of the digits.
func (s *numberScanner) symbols(space, sign Styles) {
	for s.rest != "" {
		leading := space == LeadingWhite
		switch {
		case s.styles&space != 0 && strings.IndexByte(white, s.rest[0]) >= 0 && (!leading || !s.signed || s.currency):
			s.rest = s.rest[1:]
		case !s.signed && s.accept(sign, "+"):
			s.signed = true
		case !s.signed && s.accept(sign, "-"):
			s.signed, s.negative = true, true
		case leading && !s.signed && s.accept(Parentheses, "("):
			s.signed, s.negative, s.open = true, true, true
		case !leading && s.open && s.accept(Parentheses, ")"):
			s.open = false
		case !s.currency && s.accept(CurrencySymbol, "¤"):
			s.currency = true
		default:
			return
		}
	}
}

func (s *numberScanner) digits() string {
	n := leadingDigits(s.rest)
	digits := s.rest[:n]
	s.rest = s.rest[n:]
	return digits
}

func (s *numberScanner) exponent() int {
	before := s.rest
	if !s.accept(Exponent, "e") && !s.accept(Exponent, "E") {
		return 0
	}
	negative := !s.accept(Exponent, "+") && s.accept(Exponent, "-")
	digits := s.digits()
	if digits == "" {
		s.rest = before
	}
	power, _ := strconv.Atoi(digits)
	power = min(power, 9999)
	if negative {
		return -power
	}
	return power
}

// scanNumber reads a number. Its Text keeps the zeros at its end, which a decimal remembers.
func scanNumber(text string, styles Styles) (Digits, error) {
	s := numberScanner{rest: text, styles: styles}
	s.symbols(LeadingWhite, LeadingSign)
	whole, fraction := s.digits(), ""
	if whole != "" && styles&Thousands != 0 {
		grouped := len(s.rest) - len(strings.TrimLeft(s.rest, ",0123456789"))
		whole += strings.ReplaceAll(s.rest[:grouped], ",", "")
		s.rest = s.rest[grouped:]
	}
	if s.accept(DecimalPoint, ".") {
		fraction = s.digits()
	}
	power := s.exponent()
	s.symbols(TrailingWhite, TrailingSign)
	if whole == "" && fraction == "" || s.open || strings.Trim(s.rest, "\x00") != "" {
		return Digits{}, ErrFormat
	}
	digits := strings.TrimLeft(whole+fraction, "0")
	return Digits{s.negative, digits, len(digits) - len(fraction) + power}, nil
}

// ParseInt is Int64.Parse, for a type of so many bits. Only a byte has no sign.
func ParseInt(text string, bits int, styles Styles) (int64, error) {
	if styles&Hex != 0 {
		n, err := strconv.ParseUint(strings.Trim(text, white), 16, bits)
		if err != nil {
			return 0, ErrFormat
		}
		return Wrap(int64(n), bits), nil
	}
	d, err := scanNumber(text, styles)
	if err != nil {
		return 0, err
	}
	whole, fraction := d.Split(1, 0)
	n, err := strconv.ParseInt(d.sign()+whole, 10, 64)
	if err != nil || Wrap(n, bits) != n || strings.Trim(fraction, "0") != "" {
		return 0, Overflow("Int" + strconv.Itoa(bits))
	}
	return n, nil
}

// Wrap drops the bits of a number that its type has no room for. Only a byte has no sign.
func Wrap(n int64, bits int) int64 {
	if bits == 8 {
		return n & 0xFF
	}
	return n << (64 - bits) >> (64 - bits)
}

// ParseFloat is Double.Parse.
func ParseFloat(text string, styles Styles) (float64, error) {
	f, ok := parsePlain(text)
	if ok && styles&DecimalPoint != 0 {
		return f, nil
	}
	d, err := scanNumber(text, styles)
	if err != nil {
		switch strings.TrimSpace(text) {
		case "NaN":
			return math.NaN(), nil
		case "Infinity":
			return math.Inf(1), nil
		case "-Infinity":
			return math.Inf(-1), nil
		}
		return 0, err
	}
	if d.Text == "" {
		return 0, nil
	}
	f, err = strconv.ParseFloat(d.sign()+"0."+d.Text+"e"+strconv.Itoa(d.Point), 64)
	if err != nil {
		return 0, Overflow("Double")
	}
	return f, nil
}

// parsePlain reads the usual number: a few digits and perhaps a point. Both
// sides of its division are exact, so the result is rounded correctly.
func parsePlain(text string) (f float64, ok bool) {
	if len(text) > DoublePrecision || text == "" || text == "." {
		return 0, false
	}
	n, places := 0, -1
	for i := range len(text) {
		switch c := text[i]; {
		case isDigit(c):
			n = 10*n + int(c-'0')
		case c == '.' && places < 0:
			places = len(text) - i - 1
		default:
			return 0, false
		}
	}
	return float64(n) / math.Pow10(max(places, 0)), true
}
