package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
)

// An order ranks a column's encoded values, as its type does.
type order struct {
	compare func(a, b []byte) int
	// extremes returns the least and the greatest in a page of plain values, which has at least one.
	extremes func(page []byte) (least, greatest []byte)
}

// fixedOrder is for any values of one size. The commonest types have quicker orders of their own.
func fixedOrder(size int, compare func(a, b []byte) int) order {
	return order{compare, func(page []byte) (least, greatest []byte) {
		least, greatest = page[:size], page[:size]
		for ; len(page) > 0; page = page[size:] {
			if value := page[:size]; compare(value, greatest) > 0 {
				greatest = value
			} else if compare(value, least) < 0 {
				least = value
			}
		}
		return least, greatest
	}}
}

// compareDoubles puts NaN first.
func compareDoubles(a, b []byte) int { return cmp.Compare(double(a), double(b)) }

// compareSigned orders numbers of one length in two's complement.
func compareSigned(a, b []byte) int {
	return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b))
}

var boolOrder = order{bytes.Compare, func(page []byte) (least, greatest []byte) {
	return page[max(bytes.IndexByte(page, 0), 0):][:1], page[max(bytes.IndexByte(page, 1), 0):][:1]
}}

var int32Order = order{
	compare: func(a, b []byte) int { return cmp.Compare(int32(le.Uint32(a)), int32(le.Uint32(b))) },
	extremes: func(page []byte) (least, greatest []byte) {
		low, high := int32(math.MaxInt32), int32(math.MinInt32)
		for ; len(page) >= 4; page = page[4:] {
			n := int32(le.Uint32(page))
			low, high = min(low, n), max(high, n)
		}
		return le.AppendUint32(nil, uint32(low)), le.AppendUint32(nil, uint32(high))
	},
}

var int64Order = order{
	compare: func(a, b []byte) int { return cmp.Compare(int64(le.Uint64(a)), int64(le.Uint64(b))) },
	extremes: func(page []byte) (least, greatest []byte) {
		low, high := int64(math.MaxInt64), int64(math.MinInt64)
		for ; len(page) >= 8; page = page[8:] {
			n := int64(le.Uint64(page))
			low, high = min(low, n), max(high, n)
		}
		return le.AppendUint64(nil, uint64(low)), le.AppendUint64(nil, uint64(high))
	},
}

// arrayOrder is for values that each have their length in front. Their first eight bytes settle most comparisons.
var arrayOrder = order{bytes.Compare, func(page []byte) (least, greatest []byte) {
	first := page[4:][:le.Uint32(page)]
	least, greatest = first, first
	low, high := prefixOf(first), prefixOf(first)
	for len(page) > 0 {
		value := page[4:][:le.Uint32(page)]
		page = page[4+len(value):]
		prefix := prefixOf(value)
		if prefix >= high && bytes.Compare(value, greatest) > 0 {
			greatest, high = value, prefix
		}
		if prefix <= low && bytes.Compare(value, least) < 0 {
			least, low = value, prefix
		}
	}
	return least, greatest
}}

// prefixOf returns a number that never falls as values rise.
func prefixOf(value []byte) (prefix uint64) {
	if len(value) >= 8 {
		return binary.BigEndian.Uint64(value)
	}
	for i, b := range value {
		prefix |= uint64(b) << (56 - 8*i)
	}
	return prefix
}
