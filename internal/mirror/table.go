package mirror

import (
	"math/bits"
	"slices"

	"github.com/sluice/sluice/internal/data"
)

// A slot is everything about one key.
type slot struct {
	key      data.Key
	present  bool
	wanted   bool   // by a row that is not filtered
	tag      uint8  // of its entry
	seen     uint32 // rows with this key, when repeats are kept apart
	entry    int    // its number in the log plus 1, or 0
	sentHash uint64
	winner   int // its row number plus 1, or 0
	hash     uint64
	rank     data.Rank
}

// A table is a hash table with room for one part. Its slots lie together, so that they fit the processor's cache.
type table struct {
	slots []slot
	// index has the number of a slot plus 1, or 0.
	index []uint32
}

// reset empties the table, and makes room for that many keys. No slot moves until the next reset.
func (t *table) reset(keys int) {
	t.slots = slices.Grow(t.slots[:0], keys)
	t.index = append(t.index[:0], make([]uint32, 1<<bits.Len(uint(keys+keys/2)))...)
}

// at returns the slot of a key, which it adds if need be.
func (t *table) at(k data.Key) *slot {
	for i := k.Hi ^ k.Lo>>16; ; i++ {
		n := &t.index[i&uint64(len(t.index)-1)]
		if *n == 0 {
			t.slots = append(t.slots, slot{key: k})
			*n = uint32(len(t.slots))
		}
		if s := &t.slots[*n-1]; s.key == k {
			return s
		}
	}
}
