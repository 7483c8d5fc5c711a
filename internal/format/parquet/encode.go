package parquet

import (
	"math"
	"math/big"
	"strings"
	"time"
	"unsafe"

	"github.com/parquet-go/parquet-go"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
)

// The most digits of a decimal in 64 bits, and in the 128 that every reader takes.
const shortDigits, longDigits = 18, 38

// A shape is what a column must be able to hold.
type shape struct {
	kind         data.Kind
	fixed        bool // it is declared, as a type that needs no measuring
	narrow       bool // the integers are declared to fit 32 bits
	whole, scale int  // digits before and after the point
	// nanos is set by a time finer than a microsecond, and distant by one too far off to count in nanoseconds.
	nanos, distant bool
}

func declared(t data.Type) shape {
	s := shape{kind: t.Kind, narrow: t.Fits32()}
	switch t.Kind {
	case data.Any:
		s.kind = data.Null
	case data.Decimal:
		s.fixed = t.Precision > 0 && t.Precision <= longDigits
		if s.fixed {
			s.whole, s.scale = t.Precision-t.Scale, t.Scale
		}
	case data.DateTime, data.Instant:
		s.fixed = t.Tick > 0 && t.Tick%time.Microsecond == 0
	default:
		s.fixed = true
	}
	return s
}

func (s *shape) include(v data.Value) {
	k := v.Kind()
	if k != s.kind {
		s.kind = format.Widen(s.kind, k)
	}
	switch {
	case k == data.Decimal:
		whole, fraction, _ := strings.Cut(strings.TrimLeft(v.Raw(), "-0"), ".")
		s.whole, s.scale = max(s.whole, len(whole)), max(s.scale, len(fraction))
	case k == data.Int:
		digits := 0
		for n := v.Int(); n != 0; n /= 10 {
			digits++
		}
		s.whole = max(s.whole, digits)
	case k.IsTime():
		const limit = math.MaxInt64 / int64(time.Second)
		seconds, nanos := v.Unix()
		s.nanos, s.distant = s.nanos || nanos%1000 != 0, s.distant || seconds >= limit || seconds <= -limit
	}
}

// settled reports whether no later value can change the column's type.
func (s shape) settled() bool {
	return s.kind == data.Text || s.kind == data.Any || s.fixed
}

// An encoder gives a value that is not null its stored form, which may share its memory.
type encoder func(data.Value) parquet.Value

// column returns the type that holds every value of the shape exactly. Where none does, that is text,
// which has no encoder.
func (s shape) column() (parquet.Node, encoder) {
	switch digits := s.whole + s.scale; {
	case s.kind == data.Bool:
		return parquet.Leaf(parquet.BooleanType), func(v data.Value) parquet.Value { return parquet.BooleanValue(v.Bool()) }
	case s.kind == data.Int && s.narrow:
		return parquet.Int(32), func(v data.Value) parquet.Value { return parquet.Int32Value(int32(v.Int())) }
	case s.kind == data.Int:
		return parquet.Int(64), func(v data.Value) parquet.Value { return parquet.Int64Value(v.Int()) }
	case s.kind == data.Float:
		return parquet.Leaf(parquet.DoubleType), func(v data.Value) parquet.Value { return parquet.DoubleValue(v.Float()) }
	// The full precision is declared so that the chunks of one load agree.
	case s.kind == data.Decimal && digits <= shortDigits:
		return parquet.Decimal(s.scale, shortDigits, parquet.Int64Type), s.shortDecimal
	case s.kind == data.Decimal && digits <= longDigits:
		return parquet.Decimal(s.scale, longDigits, parquet.FixedLenByteArrayType(16)), s.longDecimal
	case s.kind == data.Date:
		return parquet.Date(), func(v data.Value) parquet.Value { return parquet.Int32Value(int32(v.Time().Unix() / secondsPerDay)) }
	case s.kind.IsTime() && !s.nanos:
		return parquet.TimestampAdjusted(parquet.Microsecond, s.kind == data.Instant),
			func(v data.Value) parquet.Value { return parquet.Int64Value(v.Time().UnixMicro()) }
	case s.kind.IsTime() && !s.distant:
		return parquet.TimestampAdjusted(parquet.Nanosecond, s.kind == data.Instant),
			func(v data.Value) parquet.Value { return parquet.Int64Value(v.Time().UnixNano()) }
	case s.kind == data.UUID:
		return parquet.UUID(), func(v data.Value) parquet.Value { return parquet.FixedLenByteArrayValue([]byte(v.Raw())) }
	case s.kind == data.Bytes:
		return parquet.Leaf(parquet.ByteArrayType), func(v data.Value) parquet.Value { return byteArray(v.Raw()) }
	}
	return parquet.String(), nil
}

// byteArray lends s to the library, which only reads it.
func byteArray(s string) parquet.Value {
	return parquet.ByteArrayValue(unsafe.Slice(unsafe.StringData(s), len(s)))
}

func (s shape) shortDecimal(v data.Value) parquet.Value {
	digits, negative := strings.CutPrefix(v.String(), "-")
	_, fraction, _ := strings.Cut(digits, ".")
	var n int64
	for _, c := range []byte(digits) {
		if c != '.' {
			n = 10*n + int64(c-'0')
		}
	}
	for range s.scale - len(fraction) {
		n *= 10
	}
	if negative {
		n = -n
	}
	return parquet.Int64Value(n)
}

func (s shape) longDecimal(v data.Value) parquet.Value {
	whole, fraction, _ := strings.Cut(v.String(), ".")
	n, _ := new(big.Int).SetString(whole+fraction+strings.Repeat("0", s.scale-len(fraction)), 10)
	if n.Sign() < 0 {
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), 128))
	}
	return parquet.FixedLenByteArrayValue(n.FillBytes(make([]byte, 16)))
}
