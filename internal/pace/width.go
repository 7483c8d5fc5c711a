package pace

import (
	"math"
	"time"
)

const (
	// startWidth is what one web server sustains for one user.
	startWidth = 4
	maxWidth   = 200
	// minRest and maxRest bound the rounds of requests between two tries that fail.
	minRest, maxRest = 4, 256
)

// width finds how many requests the destination can work on at once.
//
// It steps up and compares how long requests take before and after. Past the
// destination's capacity they slow down in proportion, which both wastes the
// allowance and tells where the capacity is.
type width struct {
	level
	ceiling int
	hint    int
	pinned  bool
	ramping bool // no step has failed, nothing has been refused, and the limit is in use

	round    int   // counts changes of limit, so that older requests are not judged
	answered int   // requests of this round
	reached  bool  // one of them filled the limit
	from     level // before the step being judged, if one is
	earlier  level // before the step before that
	// confirming is set while a step that was kept is judged again. The first
	// requests after a step meet a server that is not yet full, and flatter it.
	confirming bool
	rest       int // requests until the next step
	backoff    int // the rounds of rest after the next step that fails
}

// A level is a limit, and how long requests took under it.
type level struct {
	limit int
	times map[kind]*timings
}

// Requests are compared only with others of their kind.
type kind struct {
	lane *Lane
	rows int
}

func newWidth(users, pinned int) width {
	w := width{ceiling: users * maxWidth, pinned: pinned > 0, ramping: pinned == 0, backoff: minRest}
	w.set(users*startWidth, level{})
	if w.pinned {
		w.limit = users * pinned
	}
	return w
}

// steady reports whether the time that a request takes can be put down to its size.
func (w *width) steady() bool { return !w.ramping && !w.confirming }

// refused ends the search for now: with slots waiting, a step cannot be judged.
func (w *width) refused() {
	if w.from.limit > 0 && !w.confirming {
		w.set(w.from.limit, level{})
	}
	w.ramping, w.confirming, w.from = false, false, level{}
}

func (w *width) observe(held permit, k kind, took time.Duration) {
	if w.pinned || held.round != w.round {
		return
	}
	if len(w.times) > most {
		clear(w.times) // sizes that never repeat
	}
	if w.times[k] == nil {
		w.times[k] = &timings{}
	}
	now := w.times[k]
	now.add(took)
	if now.n > float64(2*max(most, w.limit)) {
		now.fade()
	}
	w.answered++
	w.rest--
	overdue := w.answered > most+2*w.limit

	// A limit that is not in use says nothing about a higher one. And the
	// quickest requests come back first, so nearly a whole round must.
	w.reached = w.reached || held.inFlight >= w.limit
	if !w.reached || now.n < fewest || w.answered < w.limit-w.limit/8 {
		w.ramping, w.confirming = w.ramping && !overdue, w.confirming && !overdue
		return
	}
	if before := w.from.times[k]; before != nil && !w.judge(compare(*now, *before), overdue) {
		return
	} else if before == nil && w.from.limit > 0 {
		if overdue { // nothing to judge the step by: take it again
			w.set(w.from.limit, level{})
			w.confirming = false
		}
		return
	}
	if w.limit == w.ceiling {
		w.ramping = false
	} else if w.rest < 0 {
		w.set(min(w.step(), w.ceiling), w.level)
	}
}

// judge reports whether the last step is kept. It may still be open, or be taken back.
func (w *width) judge(slowdown ratio, overdue bool) (kept bool) {
	// A step is worth keeping while most of it turns into throughput.
	threshold := math.Pow(float64(w.limit)/float64(w.from.limit), 0.2)
	if !slowdown.clearOf(threshold) && !overdue {
		return false
	}
	from, confirming := w.from, w.confirming
	w.from, w.confirming = level{}, false
	switch {
	case slowdown.value() <= threshold:
		if !confirming {
			w.earlier, w.backoff = from, minRest
		}
		return true
	case confirming:
		w.set(max(from.limit, int(math.Round(float64(w.limit)/slowdown.value()))), level{})
	default:
		w.set(from.limit, w.earlier)
		w.confirming, w.earlier = w.earlier.limit > 0, level{}
		w.ramping, w.rest, w.backoff = false, w.backoff*w.limit, min(2*w.backoff, maxRest)
	}
	return false
}

// step returns the next limit to try. The hint is approached faster, but not
// leapt to: it can be far too high.
func (w *width) step() int {
	switch {
	case !w.ramping:
		return w.limit + max(w.limit/5, 1)
	case w.limit < w.hint:
		return max(min(w.hint, 3*w.limit), w.limit+w.limit/2)
	case w.limit < 3*startWidth:
		return 2 * w.limit
	}
	return w.limit + w.limit/2
}

func (w *width) set(limit int, from level) {
	w.level, w.from = level{limit, map[kind]*timings{}}, from
	w.round, w.answered, w.reached = w.round+1, 0, false
}
