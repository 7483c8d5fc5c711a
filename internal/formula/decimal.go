package formula

import (
	"bytes"
	"cmp"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
)

// A small is the number n / 10^scale. Nearly every amount is one, and is then
// worked on without allocating. The rest go through apd.
type small struct {
	n     int64
	scale int
}

const (
	smallDigits = 18
	smallLimit  = 1e18 // the sum of two numbers below it fits an int64

	// quotientPlaces is where a division that does not end is rounded.
	quotientPlaces = smallDigits
)

var powersOfTen = [smallDigits + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

var (
	divisionByZero = data.BadValue("division by zero", "")
	tooManyDigits  = data.BadValue(fmt.Sprintf("the number has more than %d digits", maxDigits), "")
)

func numberLiteral(digits string) data.Value {
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return data.IntValue(n)
	}
	whole, fraction, _ := strings.Cut(digits, ".")
	return data.DecimalValue(strings.TrimSuffix(cmp.Or(strings.TrimLeft(whole, "0"), "0")+"."+fraction, "."))
}

func smallOf(v data.Value) (x small, ok bool) {
	if v.Kind() != data.Decimal {
		return small{n: v.Int()}, v.Kind() != data.Float && magnitude(v.Int()) < smallLimit
	}
	digits, negative := strings.CutPrefix(v.Raw(), "-")
	if len(digits) > smallDigits {
		return x, false
	}
	for i := range len(digits) {
		if digits[i] == '.' {
			x.scale = len(digits) - i - 1
		} else {
			x.n = x.n*10 + int64(digits[i]-'0')
		}
	}
	if negative {
		x.n = -x.n
	}
	return x, true
}

func magnitude(n int64) uint64 { return uint64(max(n, -n)) }

// aligned returns two numbers at one scale, if both are small there.
func aligned(a, b data.Value) (x, y small, ok bool) {
	x, xOK := smallOf(a)
	y, yOK := smallOf(b)
	scale := max(x.scale, y.scale)
	ok = xOK && yOK && x.fits(scale) && y.fits(scale)
	return x.at(scale), y.at(scale), ok
}

func (x small) fits(scale int) bool {
	return magnitude(x.n) < uint64(powersOfTen[smallDigits-(scale-x.scale)])
}

func (x small) at(scale int) small { return small{x.n * powersOfTen[scale-x.scale], scale} }

func (f *frame) small(x small) data.Value {
	var buf [2*smallDigits + len("-0.")]byte
	i, n := len(buf), magnitude(x.n)
	for place := 0; n > 0 || place <= x.scale; place++ {
		if place == x.scale && place > 0 {
			i--
			buf[i] = '.'
		}
		i--
		buf[i], n = '0'+byte(n%10), n/10
	}
	if x.n < 0 {
		i--
		buf[i] = '-'
	}
	return f.keep(data.Decimal, buf[i:])
}

// decimal keeps a magnitude that was built on f.scratch after a minus sign.
func (f *frame) decimal(signed []byte, negative bool) data.Value {
	f.scratch = signed[:0]
	if !negative || !bytes.ContainsAny(signed, "123456789") {
		signed = signed[1:]
	}
	return f.keep(data.Decimal, signed)
}

// large applies an operation of apd. A quotient is cut off beyond the place
// that decides its rounding, and all else is exact.
func (f *frame) large(op func(c *apd.Context, z, x, y *apd.Decimal) (apd.Condition, error), args []data.Value) data.Value {
	a, b := f.spell(args[0]).Raw(), f.spell(args[1]).Raw()
	if len(a) > maxDigits || len(b) > maxDigits {
		return tooManyDigits
	}
	w := &f.apd
	w.context = apd.BaseContext
	w.context.Precision, w.context.Rounding = uint32(2*len(a)+len(b)+quotientPlaces+1), apd.RoundDown
	setDigits(&w.x, a)
	setDigits(&w.y, b)
	if _, err := op(&w.context, &w.z, &w.x, &w.y); err != nil {
		return tooManyDigits
	}
	negative := w.z.Negative
	w.z.Negative = false
	if w.z.IsZero() {
		w.z.Exponent = min(w.z.Exponent, 0)
	}
	return f.decimal(w.z.Append(append(f.scratch, '-'), 'f'), negative)
}

// A workspace is the memory that large reuses.
type workspace struct {
	context apd.Context
	x, y, z apd.Decimal
}

// setDigits is SetString for a Decimal's digits. It allocates nothing for a
// number of up to 38 digits, such as a quotient.
func setDigits(d *apd.Decimal, digits string) {
	digits, negative := strings.CutPrefix(digits, "-")
	whole, fraction, _ := strings.Cut(digits, ".")
	d.SetFinite(0, -int32(len(fraction)))
	d.Negative = negative
	for _, rest := range [...]string{whole, fraction} {
		for rest != "" {
			size := min(len(rest), smallDigits)
			chunk, _ := smallOf(data.DecimalValue(rest[:size]))
			var n apd.BigInt
			d.Coeff.Mul(&d.Coeff, n.SetInt64(powersOfTen[size]))
			d.Coeff.Add(&d.Coeff, n.SetInt64(chunk.n))
			rest = rest[size:]
		}
	}
}

// bounded refuses a result that has grown too long.
func bounded(v data.Value) data.Value {
	if len(v.Raw()) > maxDigits {
		return tooManyDigits
	}
	return v
}

func compareNumbers(a, b data.Value) int {
	if x, y, ok := aligned(a, b); ok {
		return cmp.Compare(x.n, y.n)
	}
	return convert.Compare(a, b)
}

func add(f *frame, args []data.Value) data.Value {
	if x, y, ok := aligned(args[0], args[1]); ok {
		return f.small(small{x.n + y.n, x.scale})
	}
	return bounded(f.large((*apd.Context).Add, args))
}

func subtract(f *frame, args []data.Value) data.Value {
	if x, y, ok := aligned(args[0], args[1]); ok {
		return f.small(small{x.n - y.n, x.scale})
	}
	return bounded(f.large((*apd.Context).Sub, args))
}

func multiply(f *frame, args []data.Value) data.Value {
	x, xOK := smallOf(args[0])
	y, yOK := smallOf(args[1])
	if hi, lo := bits.Mul64(magnitude(x.n), magnitude(y.n)); xOK && yOK && hi == 0 && lo < smallLimit {
		return f.small(small{x.n * y.n, x.scale + y.scale})
	}
	return bounded(f.large((*apd.Context).Mul, args))
}

func isZero(v data.Value) bool { return v.Int() == 0 && !strings.ContainsAny(v.Raw(), "123456789") }

func remainder(f *frame, args []data.Value) data.Value {
	if isZero(args[1]) {
		return divisionByZero
	}
	if x, y, ok := aligned(args[0], args[1]); ok {
		return f.small(small{x.n % y.n, x.scale})
	}
	return bounded(f.large((*apd.Context).Rem, args))
}

// divide rounds to quotientPlaces, or to the dividend's places if it has more.
func divide(f *frame, args []data.Value) data.Value {
	if x, y, ok := aligned(args[0], args[1]); ok && y.n != 0 {
		return f.divideSmall(x.n, y.n)
	}
	if isZero(args[1]) {
		return divisionByZero
	}
	_, fraction, _ := strings.Cut(args[0].Raw(), ".")
	quotient := f.large((*apd.Context).Quo, args)
	if !stops(quotient) {
		quotient = f.round(quotient, max(quotientPlaces, len(fraction)), halfAway)
	}
	if stops(quotient) {
		return quotient
	}
	return bounded(data.DecimalValue(data.TrimZeros(quotient.Raw())))
}

func (f *frame) divideSmall(a, b int64) data.Value {
	x, y := magnitude(a), magnitude(b)
	hi, lo := bits.Mul64(x%y, smallLimit)
	fraction, rest := bits.Div64(hi, lo, y)
	if 2*rest >= y {
		fraction++ // never to a whole one, since y is below smallLimit
	}
	digits := strconv.AppendUint(append(f.scratch, '-'), x/y, 10)
	if fraction > 0 {
		// A leading 1 keeps the zeros after the point, and then makes way for it.
		point := len(digits)
		digits = bytes.TrimRight(strconv.AppendUint(digits, smallLimit+fraction, 10), "0")
		digits[point] = '.'
	}
	return f.decimal(digits, (a < 0) != (b < 0))
}
