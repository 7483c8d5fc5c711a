package parquet

import (
	"bytes"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// The most that a dictionary holds. Past that, it would no longer fit the processor's cache.
const dictionaryEntries, dictionaryBytes = 1 << 15, 1 << 20

// A dictionary numbers distinct values. Unlike a map it allocates nothing for each.
type dictionary struct {
	values []byte
	// bounds has where each value starts, and where the last ends.
	bounds []uint32
	// heads has the start of each value, which for most is all of it.
	heads []head
	// slots is a hash table, at most a quarter full, of the values' numbers plus one.
	slots []uint16
	roomy [headBytes]byte
}

func newDictionary() *dictionary { return &dictionary{bounds: []uint32{0}, slots: make([]uint16, 256)} }

func (d *dictionary) reset() {
	d.values, d.bounds, d.heads = d.values[:0], d.bounds[:1], d.heads[:0]
	clear(d.slots)
}

func (d *dictionary) len() int { return len(d.bounds) - 1 }

func (d *dictionary) full() bool {
	return d.len() >= dictionaryEntries || len(d.values) >= dictionaryBytes
}

func (d *dictionary) at(number int32) []byte { return d.values[d.bounds[number]:d.bounds[number+1]] }

// A head is a value's length, and up to 16 of its first bytes.
type head struct {
	low, high uint64
	size      int
}

const headBytes = 16

// headMasks has, for each size, the bits of a head that a value fills.
var headMasks = func() (masks [headBytes + 1][2]uint64) {
	for size := range masks {
		masks[size] = [2]uint64{1<<(8*size) - 1, 1<<(8*max(size-8, 0)) - 1}
	}
	return masks
}()

// number returns a value's number, and adds the value if it is new.
func (d *dictionary) number(value []byte) int32 {
	slot, h := d.slot(value)
	if *slot != 0 {
		return int32(*slot - 1)
	}
	d.values = append(d.values, value...)
	d.bounds, d.heads = append(d.bounds, uint32(len(d.values))), append(d.heads, h)
	*slot = uint16(d.len())
	if 4*d.len() > len(d.slots) {
		d.slots = make([]uint16, 8*len(d.slots))
		for n := range int32(d.len()) {
			slot, _ := d.slot(d.at(n))
			*slot = uint16(n + 1)
		}
	}
	return int32(d.len() - 1)
}

// slot returns the slot that has a value, or else the empty one where it belongs, and the value's head.
// It has no branch on the length of a short value, which would often be guessed wrong.
func (d *dictionary) slot(value []byte) (*uint16, head) {
	if cap(value) < headBytes {
		value = append(d.roomy[:0], value...)
	}
	start, mask := value[:headBytes], &headMasks[min(len(value), headBytes)]
	h := head{le.Uint64(start) & mask[0], le.Uint64(start[8:]) & mask[1], len(value)}
	const scatter1, scatter2 = 0x9e3779b97f4a7c15, 0xc2b2ae3d27d4eb4f
	upper, lower := bits.Mul64(h.low^scatter1, h.high^scatter2)
	hash := (upper ^ lower) * scatter1 >> 32
	if len(value) > headBytes {
		hash = xxh3.Hash(value)
	}
	for i := hash; ; i++ {
		slot := &d.slots[i&uint64(len(d.slots)-1)]
		if *slot == 0 || d.heads[*slot-1] == h && (len(value) <= headBytes || bytes.Equal(d.at(int32(*slot-1)), value)) {
			return slot, h
		}
	}
}
