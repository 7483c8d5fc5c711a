package data

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/google/uuid"
)

// ErrCorrupt reports bytes that [AppendValue] did not write.
var ErrCorrupt = errors.New("corrupt row encoding")

// AppendValue appends v in a compact form that marks its own end. Stored
// hashes are made from this form, so it cannot change.
func AppendValue(b []byte, v Value) []byte {
	b = append(b, byte(v.kind))
	switch {
	case v.kind.inBytes():
		return append(binary.AppendUvarint(b, uint64(len(v.s))), v.s...)
	case v.kind.IsTime():
		return binary.AppendUvarint(binary.AppendVarint(b, v.n), uint64(v.nanos))
	case v.Absent():
		return b
	}
	return binary.AppendVarint(b, v.n)
}

// AppendRow appends each cell of row i as [AppendValue] does. It may overwrite b's spare capacity.
func AppendRow(b []byte, columns []Column, i int) []byte {
	for c := range columns {
		column := &columns[c]
		x := column.cells[i]
		from, size := int(x.n), int(x.aux)
		if x.kind.inBytes() && len(b)+2+short <= cap(b) && isShort(b, column.bytes, from, size) {
			b = b[:len(b)+2]
			b[len(b)-2], b[len(b)-1] = byte(x.kind), byte(size)
			b = appendShort(b, column.bytes, from, size)
		} else {
			b = AppendValue(b, x.value(column.bytes))
		}
	}
	return b
}

// Hash is equal for the values that AppendValue encodes alike. Hashes are stored, so it must never change.
func (v Value) Hash(seed uint64) uint64 {
	seed += uint64(v.kind)
	if v.kind.inBytes() {
		return xxh3.HashStringSeed(v.s, seed)
	}
	var b [12]byte
	if !v.Absent() {
		binary.LittleEndian.PutUint64(b[:], uint64(v.n))
	}
	if v.kind.IsTime() {
		binary.LittleEndian.PutUint32(b[8:], v.nanos)
	}
	return xxh3.HashSeed(b[:], seed)
}

// DecodeRow fills row from the values at the start of b, and returns the bytes
// after them. The values share b's memory.
func DecodeRow(row []Value, b []byte) (rest []byte, err error) {
	for i := range row {
		if len(b) == 0 || Kind(b[0]) >= Any {
			return nil, ErrCorrupt
		}
		v := Value{kind: Kind(b[0])}
		b = b[1:]
		switch {
		case v.kind.inBytes():
			size, n := binary.Uvarint(b)
			if n <= 0 || size > uint64(len(b)-n) {
				return nil, ErrCorrupt
			}
			v, b = Borrow(v.kind, b[n:n+int(size)]), b[n+int(size):]
		case !v.Absent():
			var n int
			v.n, n = binary.Varint(b)
			if n <= 0 {
				return nil, ErrCorrupt
			}
			b = b[n:]
			if v.kind.IsTime() {
				nanos, n := binary.Uvarint(b)
				if n <= 0 {
					return nil, ErrCorrupt
				}
				v.nanos, b = uint32(nanos), b[n:]
			}
		}
		row[i] = v
	}
	return b, nil
}

// Valid reports whether v keeps the promises of its kind. [DecodeRow] takes
// them on trust, so a value from another machine needs this as well.
func (v Value) Valid() bool {
	switch v.kind {
	case Text:
		return utf8.ValidString(v.s)
	case Decimal:
		whole, fraction, pointed := strings.Cut(strings.TrimPrefix(v.s, "-"), ".")
		return allDigits(whole) && (!pointed || allDigits(fraction))
	case Bool:
		return v.n == 0 || v.n == 1
	case UUID:
		return len(v.s) >= len(uuid.Nil)
	case Bad:
		return strings.Contains(v.s, "\x00")
	}
	return time.Duration(v.nanos) < time.Second
}

func allDigits(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
}

// MarshalText spells v so that it keeps its kind.
func (v Value) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, AppendValue(nil, v)), nil
}

// UnmarshalText reads what [Value.MarshalText] wrote.
func (v *Value) UnmarshalText(text []byte) error {
	encoded, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	var row [1]Value
	if rest, err := DecodeRow(row[:], encoded); err != nil || len(rest) > 0 || !row[0].Valid() {
		return ErrCorrupt
	}
	*v = row[0]
	return nil
}
