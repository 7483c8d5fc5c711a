package spill

import "hash/maphash"

// A Map is a hash table that keeps only some of its pages in memory. It numbers its keys from 1, in the
// order in which they are added, and never drops one. Keys that are asked for in that order are found quickest.
type Map[K comparable, V any] struct {
	entries *Array[entry[K, V]]
	// slots has 2 to the power of bits places. A key's is the first free one from the top bits of its hash.
	slots       *Array[slot]
	bits        int
	slotsMemory int
	seed        maphash.Seed
	last        int // the number that was last found
}

type entry[K comparable, V any] struct {
	key   K
	value V
}

type slot struct{ hash, number uint32 }

// NewMap returns an empty Map that takes about that many bytes of memory at most. Two thirds go to finding
// keys, which needs no disk up to a key for each 16 of those bytes. K and V are as the elements of an [Array].
func NewMap[K comparable, V any](s *Space, memory int) *Map[K, V] {
	m := &Map[K, V]{entries: NewArray[entry[K, V]](s, memory/3), bits: 8, slotsMemory: memory / 3 * 2, seed: maphash.MakeSeed()}
	m.slots = NewArray[slot](s, m.slotsMemory)
	m.entries.length = 1 // no key has the number 0
	return m
}

// Len returns the number of keys, which is that of the last.
func (m *Map[K, V]) Len() int { return m.entries.Len() - 1 }

// Key returns the key with a number.
func (m *Map[K, V]) Key(number int) K { return m.entries.Get(number).key }

// Value returns the value of the key with a number. That of 0 is zero.
func (m *Map[K, V]) Value(number int) V { return m.entries.Get(number).value }

// SetValue changes the value of the key with a number.
func (m *Map[K, V]) SetValue(number int, v V) {
	m.entries.Set(number, entry[K, V]{m.Key(number), v})
}

// Find returns the number of a key, or 0.
func (m *Map[K, V]) Find(key K) int {
	number, _, _ := m.search(key)
	return number
}

// Add returns the number of a key. If the key is new, its value is zero.
func (m *Map[K, V]) Add(key K) int {
	number, hash, free := m.search(key)
	if number > 0 {
		return number
	}
	number = m.entries.Append(entry[K, V]{key: key})
	m.slots.Set(free, slot{hash, uint32(number)})
	m.last = number
	if number > 3<<m.bits/4 {
		m.grow()
	}
	return number
}

// search returns a key's number or else its hash and the place for it.
func (m *Map[K, V]) search(key K) (number int, hash uint32, free int) {
	if m.last < m.Len() && m.Key(m.last+1) == key {
		m.last++
		return m.last, 0, 0
	}
	hash = uint32(maphash.Comparable(m.seed, key))
	for place := m.home(hash); ; place++ {
		s := m.slots.Get(place)
		if s.number == 0 {
			return 0, hash, place
		}
		if s.hash == hash && m.Key(int(s.number)) == key {
			m.last = int(s.number)
			return m.last, 0, 0
		}
	}
}

func (m *Map[K, V]) home(hash uint32) int { return int(hash >> (32 - m.bits)) }

// grow doubles the slots. They are nearly in the order of their hashes, so each page is visited once.
func (m *Map[K, V]) grow() {
	old := m.slots
	m.slots = NewArray[slot](old.space, m.slotsMemory)
	m.bits++
	for i := range old.Len() {
		s := old.Get(i)
		if s.number == 0 {
			continue
		}
		place := m.home(s.hash)
		for m.slots.Get(place).number != 0 {
			place++
		}
		m.slots.Set(place, s)
	}
}
