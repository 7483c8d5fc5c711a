package parquet

import (
	"bytes"
	"encoding/binary"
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

// A form is how a column's values are stored.
type form struct {
	node parquet.Node
	// encode returns the bytes of a value that is neither null nor text, which are its own or else in the empty buffer that it is given.
	// They are in the plain encoding, except that an array lacks its length, and a bool takes a whole byte.
	encode func([]byte, data.Value) []byte
	order
}

var le = binary.LittleEndian

// form returns the type that holds every value of the shape exactly. Where none does, that is text.
func (s shape) form() form {
	switch digits := s.whole + s.scale; {
	case s.kind == data.Bool:
		return form{parquet.Leaf(parquet.BooleanType), func(b []byte, v data.Value) []byte { return append(b, byte(v.Int())) }, boolOrder}
	case s.kind == data.Int && s.narrow:
		return int32s(parquet.Int(32), data.Value.Int)
	case s.kind == data.Int:
		return int64s(parquet.Int(64), data.Value.Int)
	case s.kind == data.Float:
		return form{parquet.Leaf(parquet.DoubleType), appendDouble, fixedOrder(8, compareDoubles)}
	// The full precision is declared so that the chunks of one load agree.
	case s.kind == data.Decimal && digits <= shortDigits:
		return int64s(parquet.Decimal(s.scale, shortDigits, parquet.Int64Type), s.shortDecimal)
	case s.kind == data.Decimal && digits <= longDigits:
		return form{parquet.Decimal(s.scale, longDigits, parquet.FixedLenByteArrayType(16)), s.appendLongDecimal, fixedOrder(16, compareSigned)}
	case s.kind == data.Date:
		return int32s(parquet.Date(), func(v data.Value) int64 { return v.Time().Unix() / secondsPerDay })
	case s.kind.IsTime() && !s.nanos:
		return int64s(parquet.TimestampAdjusted(parquet.Microsecond, s.kind == data.Instant), func(v data.Value) int64 { return v.Time().UnixMicro() })
	case s.kind.IsTime() && !s.distant:
		return int64s(parquet.TimestampAdjusted(parquet.Nanosecond, s.kind == data.Instant), func(v data.Value) int64 { return v.Time().UnixNano() })
	case s.kind == data.UUID:
		return form{parquet.UUID(), appendUUID, fixedOrder(16, bytes.Compare)}
	case s.kind == data.Bytes:
		return form{parquet.Leaf(parquet.ByteArrayType), func(_ []byte, v data.Value) []byte { return lend(v.Raw()) }, arrayOrder}
	}
	return form{parquet.String(), spell, arrayOrder}
}

func int32s(node parquet.Node, number func(data.Value) int64) form {
	return form{
		node:   node,
		encode: func(b []byte, v data.Value) []byte { return le.AppendUint32(b, uint32(number(v))) },
		order:  int32Order,
	}
}

func int64s(node parquet.Node, number func(data.Value) int64) form {
	return form{
		node:   node,
		encode: func(b []byte, v data.Value) []byte { return le.AppendUint64(b, uint64(number(v))) },
		order:  int64Order,
	}
}

func appendDouble(b []byte, v data.Value) []byte {
	return le.AppendUint64(b, math.Float64bits(v.Float()))
}

func double(b []byte) float64 { return math.Float64frombits(le.Uint64(b)) }

func appendUUID(b []byte, v data.Value) []byte {
	id := v.UUID()
	return append(b, id[:]...)
}

func spell(b []byte, v data.Value) []byte { return v.AppendText(b) }

// lend returns the bytes of s, which must only be read.
func lend(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func (s shape) shortDecimal(v data.Value) int64 {
	digits, negative := strings.CutPrefix(v.String(), "-")
	n, places := int64(0), 0
	for i := range len(digits) {
		if digits[i] == '.' {
			places = len(digits) - i - 1
		} else {
			n = 10*n + int64(digits[i]-'0')
		}
	}
	for range s.scale - places {
		n *= 10
	}
	if negative {
		return -n
	}
	return n
}

func (s shape) appendLongDecimal(b []byte, v data.Value) []byte {
	whole, fraction, _ := strings.Cut(v.String(), ".")
	n, _ := new(big.Int).SetString(whole+fraction+strings.Repeat("0", s.scale-len(fraction)), 10)
	if n.Sign() < 0 {
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), 128))
	}
	return append(b, n.FillBytes(make([]byte, 16))...)
}
