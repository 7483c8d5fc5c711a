package lookup

import (
	"sync"
	"unsafe"

	"github.com/sluice/sluice/internal/formula"
)

// A cache keeps the entries that were used last. It has two generations, and
// drops the older whole when there is no room for both.
//
// It is asked a batch at a time, under one lock. A general cache, which keeps
// account of each key by itself, took more time than the queries.
type cache struct {
	limit int // bytes

	mu                 sync.Mutex
	young, old         map[string]*entry
	youngSize, oldSize int
}

func newCache(limit int) *cache { return &cache{limit: limit, young: map[string]*entry{}} }

// An entry is what a key finds. Its Match and size are set once its query is done.
type entry struct {
	formula.Match
	key   string
	size  int
	query *query
}

// A query fetches some entries.
type query struct {
	entries []*entry
	done    chan struct{}
	err     error
}

// entryOverhead is about what an entry and its place in a map take.
const entryOverhead = int(unsafe.Sizeof(entry{})) + 48

// claim returns the entry of each key, or nil for a nil key. The caller must
// fill in those of the query, which nobody has asked for yet, and then settle it.
func (c *cache) claim(keys [][]byte) ([]*entry, *query) {
	entries, q := make([]*entry, len(keys)), &query{done: make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, key := range keys {
		entries[i] = c.young[string(key)]
		if entries[i] != nil || key == nil {
			continue
		}
		e := c.old[string(key)]
		if e == nil {
			e = &entry{key: string(key), query: q}
			q.entries = append(q.entries, e)
		}
		entries[i], c.young[e.key] = e, e
		c.youngSize += e.size
	}
	return entries, q
}

// settle ends a query, and keeps those of its entries that are final.
func (c *cache) settle(q *query, err error, keepMisses bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range q.entries {
		if err != nil || !keepMisses && e.Row == nil && !e.Several {
			delete(c.young, e.key)
			delete(c.old, e.key)
			continue
		}
		e.size = entryOverhead + len(e.key)
		for _, v := range e.Row {
			e.size += int(unsafe.Sizeof(v)) + len(v.Raw())
		}
		c.youngSize += e.size
	}
	if c.youngSize > c.limit/2 {
		c.young, c.old, c.youngSize, c.oldSize = make(map[string]*entry, len(c.young)), c.young, 0, c.youngSize
	}
	if c.youngSize+c.oldSize > c.limit {
		c.old, c.oldSize = nil, 0
	}
	q.entries, q.err = nil, err
	close(q.done)
}
