package write

import (
	"math"
	"sync"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/pace"
)

// badRows estimates how often the destination refuses a row.
//
// One bad row undoes a whole bulk write, and finding it by halving costs about
// three such writes. So the commoner they are, the smaller the writes should
// be, until it is cheaper to let every row fail by itself.
type badRows struct {
	mu        sync.Mutex
	good, bad int
}

func (b *badRows) count(good, bad int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.good, b.bad = b.good+good, b.bad+bad
	const memory = 32 // bad rows
	for b.bad >= memory {
		b.good, b.bad = b.good/2, b.bad/2
	}
}

// choose returns the lane for the next write, and the most rows that it should have.
func (b *badRows) choose(r endpoint.Route) (lane *pace.Lane, most int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	const evidence = 3
	most = math.MaxInt
	if b.bad >= evidence {
		most = max(b.good/b.bad/4, 1) // about one write in five then fails
	}
	if r.Bulk == nil || r.Each != nil && most <= r.EachBelow {
		return r.Each, math.MaxInt
	}
	return r.Bulk, most
}
