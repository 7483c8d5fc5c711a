package driver

import (
	"slices"
	"sync"
)

// A Resource serves several connections of one driver, as a listening port does.
type Resource interface{ Close() }

// Resources hold at most one Resource of each type. They are safe for concurrent use.
type Resources struct {
	// Lent are the caller's, and outlast the run.
	Lent []Resource

	mu    sync.Mutex
	owned []Resource
}

// Shared returns the resource of type T, which it creates if there is none yet.
func Shared[T Resource](r *Resources, create func() T) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range slices.Concat(r.Lent, r.owned) {
		found, ok := resource.(T)
		if ok {
			return found
		}
	}
	created := create()
	r.owned = append(r.owned, created)
	return created
}

// Close closes those that were not lent.
func (r *Resources) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range r.owned {
		resource.Close()
	}
	r.owned = nil
}
