package parquet

import (
	"bytes"

	"github.com/zeebo/xxh3"
)

// The most that a dictionary holds. Past that, it would no longer fit the processor's cache.
const dictionaryEntries, dictionaryBytes = 1 << 15, 1 << 20

// A dictionary numbers distinct values. Unlike a map it allocates nothing for each.
type dictionary struct {
	values []byte
	// bounds has where each value starts, and where the last ends.
	bounds []uint32
	// slots is a hash table, at most a quarter full, of the values' numbers plus one.
	slots []uint16
}

func newDictionary() *dictionary { return &dictionary{bounds: []uint32{0}, slots: make([]uint16, 256)} }

func (d *dictionary) reset() {
	d.values, d.bounds = d.values[:0], d.bounds[:1]
	clear(d.slots)
}

func (d *dictionary) len() int { return len(d.bounds) - 1 }

func (d *dictionary) full() bool {
	return d.len() >= dictionaryEntries || len(d.values) >= dictionaryBytes
}

func (d *dictionary) at(number int32) []byte { return d.values[d.bounds[number]:d.bounds[number+1]] }

// number returns a value's number, and adds the value if it is new.
func (d *dictionary) number(value []byte) int32 {
	slot := d.slot(value)
	if *slot != 0 {
		return int32(*slot - 1)
	}
	d.values = append(d.values, value...)
	d.bounds = append(d.bounds, uint32(len(d.values)))
	*slot = uint16(d.len())
	if 4*d.len() > len(d.slots) {
		d.slots = make([]uint16, 8*len(d.slots))
		for n := range int32(d.len()) {
			*d.slot(d.at(n)) = uint16(n + 1)
		}
	}
	return int32(d.len() - 1)
}

// slot returns the slot that has a value, or else the empty one where it belongs.
func (d *dictionary) slot(value []byte) *uint16 {
	for i := xxh3.Hash(value); ; i++ {
		slot := &d.slots[i&uint64(len(d.slots)-1)]
		if *slot == 0 || bytes.Equal(d.at(int32(*slot-1)), value) {
			return slot
		}
	}
}
