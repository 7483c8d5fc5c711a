// Package memo remembers answers that are slow to get, such as a server's.
package memo

import "sync"

// A Map holds answers by name. The zero Map is empty and ready for use.
type Map[T any] struct{ answers sync.Map }

type answer[T any] struct {
	ready chan struct{}
	value T
	err   error
}

// Get returns the answer of that name, and calls ask if there is none yet.
// Concurrent callers share one call. An error is not remembered after that.
//
// Callers wait on a channel, because a wait for a mutex, as in sync.Once, stops
// the clock of testing/synctest.
func (m *Map[T]) Get(name string, ask func() (T, error)) (T, error) {
	found, asked := m.answers.LoadOrStore(name, &answer[T]{ready: make(chan struct{})})
	a := found.(*answer[T])
	if !asked {
		a.value, a.err = ask()
		if a.err != nil {
			m.answers.Delete(name)
		}
		close(a.ready)
	}
	<-a.ready
	return a.value, a.err
}

// Values returns the answers so far, once those under way have come.
func (m *Map[T]) Values() []T {
	var values []T
	for _, found := range m.answers.Range {
		a := found.(*answer[T])
		<-a.ready
		if a.err == nil {
			values = append(values, a.value)
		}
	}
	return values
}
