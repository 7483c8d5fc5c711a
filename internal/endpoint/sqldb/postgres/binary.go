package postgres

import (
	"encoding/binary"
	"io"
	"math"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

const (
	copyHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	// epoch is 2000-01-01, from which the server counts, in seconds since 1970.
	epoch         = 946_684_800
	secondsPerDay = 24 * 60 * 60
)

var be = binary.BigEndian

// A copyStream spells rows in COPY's binary format, as they are read.
type copyStream struct {
	rows     dialect.Rows
	narrow   []int // for each column, the bytes of a number that has fewer than 8
	numbered bool
	ended    bool
	buf      []byte
}

func newCopyStream(rows dialect.Rows, numbered bool) *copyStream {
	s := &copyStream{rows: rows, numbered: numbered, buf: []byte(copyHeader)}
	for _, c := range rows.Columns {
		s.narrow = append(s.narrow, map[string]int{"int2": 2, "int4": 4, "float4": 4}[c.Native])
	}
	return s
}

func (s *copyStream) Read(p []byte) (int, error) {
	for len(s.buf) < len(p) && len(s.rows.Pick) > 0 {
		s.buf, s.rows.Pick = s.appendRow(s.buf, s.rows.Pick[0]), s.rows.Pick[1:]
	}
	if len(s.rows.Pick) == 0 && !s.ended {
		s.buf, s.ended = append(s.buf, 0xff, 0xff), true
	}
	if len(s.buf) == 0 {
		return 0, io.EOF
	}
	n := copy(p, s.buf)
	if rest := s.buf[n:]; len(rest) > len(p) {
		s.buf = rest // moving a huge value down for each read would be quadratic
	} else {
		s.buf = append(s.buf[:0], rest...)
	}
	return n, nil
}

func (s *copyStream) appendRow(b []byte, row int) []byte {
	if s.numbered {
		b = append32(be.AppendUint16(b, uint16(len(s.narrow)+1)), uint32(row))
	} else {
		b = be.AppendUint16(b, uint16(len(s.narrow)))
	}
	for i, narrow := range s.narrow {
		b = appendField(b, s.rows.Cells[i].At(row), narrow)
	}
	return b
}

func append32(b []byte, n uint32) []byte { return be.AppendUint64(b, 4<<32|uint64(n)) }

func append64(b []byte, n uint64) []byte { return be.AppendUint64(be.AppendUint32(b, 8), n) }

// appendField appends a value after its length.
func appendField(b []byte, v data.Value, narrow int) []byte {
	switch v.Kind() {
	case data.UUID:
		id := v.UUID()
		return append(be.AppendUint32(b, uint32(len(id))), id[:]...)
	case data.Text, data.Bytes:
		return append(be.AppendUint32(b, uint32(len(v.Raw()))), v.Raw()...)
	case data.Int:
		switch narrow {
		case 2:
			return be.AppendUint16(be.AppendUint32(b, 2), uint16(v.Int()))
		case 4:
			return append32(b, uint32(v.Int()))
		}
		return append64(b, uint64(v.Int()))
	case data.Decimal:
		return appendNumeric(b, v.Raw())
	case data.Float:
		if narrow == 4 {
			return append32(b, math.Float32bits(float32(v.Float())))
		}
		return append64(b, math.Float64bits(v.Float()))
	case data.Bool:
		return append(be.AppendUint32(b, 1), byte(v.Int()))
	case data.Date:
		sec, _ := v.Unix()
		return append32(b, uint32((sec-epoch)/secondsPerDay))
	case data.DateTime, data.Instant:
		sec, nanos := v.Unix()
		return append64(b, uint64((sec-epoch)*1e6+int64(nanos/1e3)))
	}
	return be.AppendUint32(b, math.MaxUint32) // null
}

// A numeric is a count of groups of four digits, the power of 10,000 of the
// first, a sign, the number of decimal places, and the groups.
const (
	groupDigits  = 4
	signNegative = 0x4000
)

func appendNumeric(b []byte, digits string) []byte {
	digits, negative := strings.CutPrefix(digits, "-")
	whole, fraction, _ := strings.Cut(digits, ".")
	before, after := (len(whole)+groupDigits-1)/groupDigits, (len(fraction)+groupDigits-1)/groupDigits
	sign := 0
	if negative {
		sign = signNegative
	}
	b = be.AppendUint32(b, uint32(8+2*(before+after)))
	for _, field := range [...]int{before + after, before - 1, sign, len(fraction)} {
		b = be.AppendUint16(b, uint16(field))
	}
	return appendGroups(appendGroups(b, whole, len(whole)-before*groupDigits), fraction, 0)
}

// appendGroups appends digits from a place that may be before their start. What lies outside them is zero.
func appendGroups(b []byte, digits string, from int) []byte {
	for ; from < len(digits); from += groupDigits {
		var group uint16
		for i := from; i < from+groupDigits; i++ {
			group *= 10
			if i >= 0 && i < len(digits) {
				group += uint16(digits[i] - '0')
			}
		}
		b = be.AppendUint16(b, group)
	}
	return b
}

// decode returns a cell, which shares memory with raw or with digits, to which it appends.
func decode(c *dialect.Column, raw, digits []byte) (data.Value, []byte) {
	switch {
	case raw == nil:
		return data.Value{}, digits
	case c.Kind == data.Decimal:
		return decodeNumeric(raw, digits)
	}
	return decodeFixed(c, raw), digits
}

func decodeFixed(c *dialect.Column, raw []byte) data.Value {
	switch c.Kind {
	case data.Text:
		if c.Native == withInstants {
			return data.TextValue(inUTC(string(raw)))
		}
		return c.Unpad(data.Borrow(data.Text, raw)) // the server has checked the encoding
	case data.Int:
		return data.IntValue(integer(raw))
	case data.Bool:
		return data.BoolValue(raw[0] != 0)
	case data.Float:
		if len(raw) == 4 {
			return data.FloatValue(float64(math.Float32frombits(be.Uint32(raw))))
		}
		return data.FloatValue(math.Float64frombits(be.Uint64(raw)))
	case data.Date, data.DateTime, data.Instant:
		return decodeTime(c.Kind, integer(raw), 1<<(8*len(raw)-1)-1)
	}
	return data.Borrow(c.Kind, raw)
}

func integer(raw []byte) int64 {
	switch len(raw) {
	case 2:
		return int64(int16(be.Uint16(raw)))
	case 4:
		return int64(int32(be.Uint32(raw)))
	}
	return int64(be.Uint64(raw))
}

func decodeTime(kind data.Kind, n, infinity int64) data.Value {
	const infinite = "the time is infinite"
	switch {
	case n == infinity:
		return data.BadValue(infinite, "infinity")
	case n == -infinity-1:
		return data.BadValue(infinite, "-infinity")
	case kind == data.Date:
		return data.UnixValue(kind, epoch+n*secondsPerDay, 0)
	}
	sec, micros := n/1e6, n%1e6
	if micros < 0 {
		sec, micros = sec-1, micros+1e6
	}
	return data.UnixValue(kind, epoch+sec, int(micros)*1e3)
}

func decodeNumeric(raw, digits []byte) (data.Value, []byte) {
	weight, sign, scale, groups := int(int16(be.Uint16(raw[2:]))), be.Uint16(raw[4:]), int(be.Uint16(raw[6:])), raw[8:]
	if sign > signNegative {
		return data.BadValue("the number is not finite", map[uint16]string{0xc000: "NaN", 0xd000: "Infinity", 0xf000: "-Infinity"}[sign]), digits
	}
	// digit returns the digit that stands for that power of ten.
	digit := func(power int) byte {
		i := weight - power>>2
		if i < 0 || 2*i >= len(groups) {
			return '0'
		}
		return '0' + byte(be.Uint16(groups[2*i:])/[groupDigits]uint16{1, 10, 100, 1000}[power&3]%10)
	}
	start := len(digits)
	if sign == signNegative {
		digits = append(digits, '-')
	}
	power := max(weight*groupDigits+groupDigits-1, 0)
	for power > 0 && digit(power) == '0' {
		power--
	}
	for ; power >= -scale; power-- {
		if power == -1 {
			digits = append(digits, '.')
		}
		digits = append(digits, digit(power))
	}
	return data.Borrow(data.Decimal, digits[start:]), digits
}
