package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	spec "github.com/parquet-go/parquet-go/format"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
)

// A decoder reads a value that is not null. The result may share its memory, or that of scratch.
type decoder func(v *parquet.Value, scratch *[]byte) data.Value

const (
	secondsPerDay = 24 * 60 * 60
	julianEpoch   = 2440588 // the day of 1 January 1970
	maxScale      = 400
)

func logicalOf(t parquet.Type) spec.LogicalTypeValue {
	if l := t.LogicalType(); l != nil {
		return l.Value
	}
	return nil
}

func isText(t parquet.Type) bool {
	switch logicalOf(t).(type) {
	case *spec.StringType, *spec.EnumType, *spec.JsonType:
		return true
	}
	return false
}

// decoderOf returns the type of a column, and how to read it.
func decoderOf(t parquet.Type) (data.Type, decoder) {
	if isText(t) {
		return data.Type{Kind: data.Text}, decodeText
	}
	switch l := logicalOf(t).(type) {
	case *spec.NullType:
		return data.Type{}, func(*parquet.Value, *[]byte) data.Value { return data.Value{} }
	case *spec.UUIDType:
		return data.Type{Kind: data.UUID}, borrow(data.UUID)
	case *spec.DecimalType:
		if l.Scale < 0 || l.Scale > maxScale {
			return unreadable(l.String())
		}
		return data.Type{Kind: data.Decimal, Precision: int(l.Precision), Scale: int(l.Scale)}, decodeDecimal(int(l.Scale))
	case *spec.DateType:
		return data.Type{Kind: data.Date}, func(v *parquet.Value, _ *[]byte) data.Value {
			return inRange(data.Date, time.Unix(integer(v)*secondsPerDay, 0))
		}
	case *spec.TimestampType:
		kind, unit := data.DateTime, l.Unit.Value.Duration()
		if l.IsAdjustedToUTC {
			kind = data.Instant
		}
		return data.Type{Kind: kind}, func(v *parquet.Value, _ *[]byte) data.Value { return inRange(kind, timeOf(v.Int64(), unit)) }
	case *spec.TimeType:
		unit := l.Unit.Value.Duration()
		return data.Type{Kind: data.Text}, func(v *parquet.Value, _ *[]byte) data.Value {
			return data.TextValue(timeOf(integer(v), unit).UTC().Format("15:04:05.999999999"))
		}
	case *spec.IntType:
		if !l.IsSigned && l.BitWidth == 64 {
			return data.Type{Kind: data.Decimal, Precision: 20}, func(v *parquet.Value, scratch *[]byte) data.Value {
				*scratch = strconv.AppendUint((*scratch)[:0], v.Uint64(), 10)
				return data.Borrow(data.Decimal, *scratch)
			}
		} else if !l.IsSigned {
			return data.Type{Kind: data.Int}, func(v *parquet.Value, _ *[]byte) data.Value { return data.IntValue(int64(v.Uint32())) }
		}
	case *spec.Float16Type:
		return data.Type{Kind: data.Float}, func(v *parquet.Value, _ *[]byte) data.Value {
			return data.FloatValue(halfFloat(binary.LittleEndian.Uint16(v.ByteArray())))
		}
	}
	if c := t.ConvertedType(); c != nil && *c == deprecated.Interval {
		return data.Type{Kind: data.Text}, decodeInterval
	}
	return physicalDecoder(t.Kind())
}

// halfFloat returns the exact value of a float of 16 bits.
func halfFloat(bits uint16) float64 {
	const fractionBits, bias, special = 10, 15, 31
	exponent, fraction := int(bits>>fractionBits)&special, float64(bits&(1<<fractionBits-1))
	var f float64
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, 1-bias-fractionBits)
	case exponent < special:
		f = math.Ldexp(fraction+1<<fractionBits, exponent-bias-fractionBits)
	case fraction == 0:
		f = math.Inf(1)
	default:
		return math.NaN()
	}
	if bits>>15 == 1 {
		return -f
	}
	return f
}

// decodeInterval spells months, days and milliseconds as ISO 8601 does.
func decodeInterval(v *parquet.Value, scratch *[]byte) data.Value {
	part := func(i int) uint32 { return binary.LittleEndian.Uint32(v.ByteArray()[4*i:]) }
	seconds := strconv.FormatFloat(float64(part(2))/1000, 'f', -1, 64)
	*scratch = fmt.Appendf((*scratch)[:0], "P%dM%dDT%sS", part(0), part(1), seconds)
	return data.Borrow(data.Text, *scratch)
}

func physicalDecoder(k parquet.Kind) (data.Type, decoder) {
	whole := func(v *parquet.Value, _ *[]byte) data.Value { return data.IntValue(integer(v)) }
	switch k {
	case parquet.Boolean:
		return data.Type{Kind: data.Bool}, func(v *parquet.Value, _ *[]byte) data.Value { return data.BoolValue(v.Boolean()) }
	case parquet.Int32:
		return data.IntType(32), whole
	case parquet.Int64:
		return data.Type{Kind: data.Int}, whole
	case parquet.Int96: // how Spark and Hive write an instant
		return data.Type{Kind: data.Instant}, func(v *parquet.Value, _ *[]byte) data.Value {
			parts := v.Int96()
			return inRange(data.Instant, time.Unix((int64(parts[2])-julianEpoch)*secondsPerDay, int64(parts[1])<<32|int64(parts[0])))
		}
	case parquet.Float:
		// The 0.1 that was stored must not come out as 0.10000000149.
		return data.Type{Kind: data.Float}, func(v *parquet.Value, scratch *[]byte) data.Value {
			*scratch = strconv.AppendFloat((*scratch)[:0], float64(v.Float()), 'e', -1, 32)
			f, _ := strconv.ParseFloat(string(*scratch), 64) // it was just spelled
			return data.FloatValue(f)
		}
	case parquet.Double:
		return data.Type{Kind: data.Float}, func(v *parquet.Value, _ *[]byte) data.Value { return data.FloatValue(v.Double()) }
	}
	return data.Type{Kind: data.Bytes}, borrow(data.Bytes)
}

func unreadable(name string) (data.Type, decoder) {
	bad := data.BadValue("the Parquet type "+name+" cannot be read; leave the column out of fields", "")
	return data.Type{Kind: data.Text}, func(*parquet.Value, *[]byte) data.Value { return bad }
}

func borrow(k data.Kind) decoder {
	return func(v *parquet.Value, _ *[]byte) data.Value { return data.Borrow(k, v.ByteArray()) }
}

func decodeText(v *parquet.Value, _ *[]byte) data.Value {
	text := data.Borrow(data.Text, v.ByteArray())
	if !utf8.ValidString(text.Raw()) {
		return data.BadValue("the text is not valid UTF-8", strings.ToValidUTF8(text.Raw(), "\ufffd"))
	}
	return text
}

func integer(v *parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func timeOf(n int64, unit time.Duration) time.Time {
	switch unit {
	case time.Millisecond:
		return time.UnixMilli(n)
	case time.Microsecond:
		return time.UnixMicro(n)
	}
	return time.Unix(0, n)
}

// inRange takes the years that ISO 8601 spells with four digits.
func inRange(k data.Kind, t time.Time) data.Value {
	const year1, year10000 = -62135596800, 253402300800
	if t.Unix() < year1 || t.Unix() >= year10000 {
		return data.BadValue("the time is outside the years 1 to 9999", t.UTC().String())
	}
	return data.UnixValue(k, t.Unix(), t.Nanosecond())
}

func decodeDecimal(scale int) decoder {
	return func(v *parquet.Value, scratch *[]byte) data.Value {
		var buf [40]byte
		var digits []byte
		if k := v.Kind(); k == parquet.Int32 || k == parquet.Int64 {
			digits = strconv.AppendInt(buf[:0], integer(v), 10)
		} else {
			digits = signed(v.ByteArray()).Append(buf[:0], 10)
		}
		*scratch = format.AppendDecimal((*scratch)[:0], digits, scale)
		return data.Borrow(data.Decimal, *scratch)
	}
}

// signed reads a number in two's complement.
func signed(b []byte) *big.Int {
	n := new(big.Int).SetBytes(b)
	if len(b) > 0 && b[0] > math.MaxInt8 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	return n
}
