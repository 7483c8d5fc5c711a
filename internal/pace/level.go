package pace

import "time"

// A level is a limit on the requests in flight, and how long writes took under it.
type level struct {
	limit    int
	answered int
	lately   time.Duration // the mean over about the last round
	times    map[kind]*timings
}

// Requests are compared only with others of their kind.
type kind struct {
	lane *Lane
	rows int
}

// record notes a write, and returns the times of its kind.
func (l *level) record(k kind, took time.Duration) timings {
	l.answered++
	l.lately += (took - l.lately) / time.Duration(min(l.answered, l.limit))
	if len(l.times) > most {
		clear(l.times) // sizes that never repeat
	}
	if l.times[k] == nil {
		l.times[k] = &timings{}
	}
	t := l.times[k]
	t.add(took)
	if t.n > float64(2*max(most, l.limit)) {
		t.fade()
	}
	return *t
}
