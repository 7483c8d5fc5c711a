package dotnet

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
)

// A Decimal is System.Decimal: 96 bits, of which up to 28 digits follow the point. It never changes.
type Decimal struct {
	units *big.Int
	scale int
}

const mostPlaces = 28

// A Rounding says what becomes of the digits that are dropped.
type Rounding int

// The first two are MidpointRounding, with .NET's values.
const (
	ToEven Rounding = iota
	AwayFromZero
	Truncate
	Floor
	Ceiling
)

func power(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func divide(a, b *big.Int, mode Rounding) *big.Int {
	quotient, rest := new(big.Int).QuoRem(a, b, new(big.Int))
	sign := rest.Sign() * b.Sign()
	half := rest.Lsh(rest, 1).CmpAbs(b)
	outward := mode == Floor && sign < 0 || mode == Ceiling && sign > 0 ||
		mode == AwayFromZero && half >= 0 || mode == ToEven && (half > 0 || half == 0 && quotient.Bit(0) == 1)
	if outward {
		quotient.Add(quotient, big.NewInt(int64(sign)))
	}
	return quotient
}

// fit returns a/b units of a scale, with as few places dropped as must be.
func fit(a, b *big.Int, scale int, mode Rounding) (*Decimal, error) {
	for dropped := max(scale-mostPlaces, 0); dropped <= scale; dropped++ {
		units := divide(a, new(big.Int).Mul(b, power(dropped)), mode)
		if units.BitLen() <= 96 {
			return &Decimal{units, scale - dropped}, nil
		}
	}
	return nil, Overflow("Decimal")
}

// DecimalOf returns a whole number as a decimal.
func DecimalOf(n int64) *Decimal { return &Decimal{units: big.NewInt(n)} }

// FloatDecimal returns so many significant digits of a number as a decimal.
func FloatDecimal(f float64, precision int) (*Decimal, error) {
	if math.IsNaN(f) || math.Abs(f) >= 1<<96 {
		return nil, Overflow("Decimal")
	}
	return FloatDigits(f, precision).decimal()
}

// ParseDecimal is Decimal.Parse.
func ParseDecimal(text string, styles Styles) (*Decimal, error) {
	d, err := scanNumber(text, styles)
	if err != nil {
		return nil, err
	}
	return d.decimal()
}

func (d Digits) decimal() (*Decimal, error) {
	const enough = 2*mostPlaces + 4
	d.Text = d.Text[:min(len(d.Text), enough)]
	whole, fraction := d.Split(1, 0)
	units, _ := new(big.Int).SetString(d.sign()+whole+fraction, 10)
	return fit(units, big.NewInt(1), len(fraction), ToEven)
}

// aligned returns the units of two decimals in the larger of their scales.
func aligned(d, e *Decimal) (a, b *big.Int, scale int) {
	scale = max(d.scale, e.scale)
	a, b = power(scale-d.scale), power(scale-e.scale)
	return a.Mul(a, d.units), b.Mul(b, e.units), scale
}

// Calculate applies one of + - * / and %.
func (d *Decimal) Calculate(operator byte, e *Decimal) (*Decimal, error) {
	a, b, scale := aligned(d, e)
	switch {
	case operator == '+':
		a.Add(a, b)
	case operator == '-':
		a.Sub(a, b)
	case operator == '*':
		a.Mul(d.units, e.units)
		scale = d.scale + e.scale
	case b.Sign() == 0:
		return nil, ErrDivideByZero
	case operator == '%':
		a.Rem(a, b)
	default:
		return quotient(a, b, max(d.scale-e.scale, 0))
	}
	return fit(a, big.NewInt(1), scale, ToEven)
}

// quotient keeps the natural scale if that is exact, and otherwise has no zeros at its end.
func quotient(a, b *big.Int, natural int) (*Decimal, error) {
	q, err := fit(a.Mul(a, power(mostPlaces)), b, mostPlaces, ToEven)
	for err == nil && q.scale > natural {
		shorter := q.Round(q.scale-1, Truncate)
		if shorter.Compare(q) != 0 {
			break
		}
		q = shorter
	}
	return q, err
}

// Compare orders two decimals by their value.
func (d *Decimal) Compare(e *Decimal) int {
	a, b, _ := aligned(d, e)
	return a.Cmp(b)
}

// Sign returns -1, 0 or 1.
func (d *Decimal) Sign() int { return d.units.Sign() }

// Negate returns the decimal with the other sign.
func (d *Decimal) Negate() *Decimal { return &Decimal{new(big.Int).Neg(d.units), d.scale} }

// Round keeps at most so many places.
func (d *Decimal) Round(places int, mode Rounding) *Decimal {
	if places >= d.scale {
		return d
	}
	return &Decimal{divide(d.units, power(d.scale-places), mode), places}
}

// Int returns the decimal as a whole number, if 64 bits hold it.
func (d *Decimal) Int(mode Rounding) (n int64, ok bool) {
	units := d.Round(0, mode).units
	return units.Int64(), units.IsInt64()
}

// Float returns the decimal as a double.
func (d *Decimal) Float() float64 {
	units, _ := strconv.ParseFloat(d.units.String(), 64)
	return units / math.Pow10(d.scale)
}

// Format is ToString.
func (d *Decimal) Format(format string) (string, error) {
	digits := scaledDigits(d.units.String(), d.scale)
	if cmp.Or(format, "G") == "G" || format == "g" {
		return digits.fixed(d.scale, false), nil
	}
	return parseSpecifier(format).write(digits, mostPlaces+1)
}
