package pace

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/fault"
)

const (
	// window is the period over which the service counts an allowance.
	window = 5 * time.Minute
	// Spare slots stand in for those that are waiting: one too many only waits, and
	// one too few loses allowance for good. They are minSpare of the estimate, and
	// spare more for each request's length that a wait lasts, up to maxSpare.
	minSpare, spare, maxSpare = 0.5, 0.1, 1
	// haste is how many times the estimate may be in flight, to catch up after a wait.
	haste = 1.25
	// shortWait is the longest wait that is worth sitting out together.
	shortWait = window / 8
	// grain is the finest step of a user's history.
	grain = window / 300
)

// quota keeps one user's requests close to that user's allowance.
//
// A refusal speaks for one web server, so only the refused slot waits. It also
// shows that the allowance is spent, so the average number of requests that
// were in flight over the window is the number that can be sustained.
type quota struct {
	inFlight int
	parked   int // slots waiting out a refusal
	halts    int // of those, the ones refused when many were: nothing is sent until they wake
	cap      int // the most slots, or 0 until something has been refused
	target   int // what the cap falls to, a slot at a time, as refused slots wake
	busiest  int // the most in flight, or 0 until the allowance has been measured

	began   time.Time
	history []spent // oldest first, no older than the window
	answers int     // since the cap last changed
	// hold is when to try for more, if nothing has been refused by then.
	hold time.Time
	// outgrown is when the history will hold no request from before they were made larger.
	outgrown time.Time
}

// spent is the time that requests took which were answered at about one moment.
type spent struct {
	at   time.Time
	took time.Duration
	n    int
}

func (q *quota) slots() int { return q.inFlight + q.parked }

func (q *quota) allowed(width int) int {
	if q.cap > 0 {
		return q.cap
	}
	return width
}

func (q *quota) open(width int) bool {
	return q.halts == 0 && q.slots() < q.allowed(width) && !q.busy()
}

func (q *quota) busy() bool { return q.busiest > 0 && q.inFlight >= q.busiest }

func (q *quota) send(now time.Time) {
	if q.began.IsZero() {
		q.began = now
	}
	q.inFlight++
}

func (q *quota) answered(now time.Time, took time.Duration) {
	inUse := q.slots() >= q.cap || q.busy()
	q.inFlight--
	if last := len(q.history) - 1; last >= 0 && now.Sub(q.history[last].at) < grain {
		q.history[last].took += took
		q.history[last].n++
	} else {
		q.history = append(q.history, spent{now, took, 1})
	}
	for now.Sub(q.history[0].at) > window {
		q.history = q.history[1:]
	}

	q.answers++
	if q.cap > 0 && inUse && q.parked == 0 && q.answers >= q.cap && now.After(q.hold) {
		q.cap, q.answers = min(q.cap+max(q.cap/8, 1), maxWidth), 0
		q.target = q.cap
		q.busiest += (q.busiest + 7) / 8
	}
}

// refused parks a slot, and reports whether it halts the others. remedied
// means that later requests will not run into this limit in the same way.
func (q *quota) refused(now time.Time, limit fault.Limit, wait time.Duration, remedied bool, peers int) (halts bool) {
	q.inFlight--
	q.parked++
	// A server that lengthens its wait for each request can stay shut for as long as any keep coming.
	crowded := limit != fault.LimitConcurrency && wait < shortWait && q.parked > 1 && 3*q.parked > q.inFlight
	halts = crowded || q.parked > 7*q.inFlight
	if halts {
		q.halts++
	}
	q.answers = 0
	if q.cap == 0 {
		q.cap = q.slots()
	}

	// The window is taken to end when the wait does: nothing was left until then.
	end := now.Add(wait)
	span := min(end.Sub(q.began), window)
	var busy time.Duration
	answers := 0
	for _, s := range q.history {
		if end.Sub(s.at) <= span {
			busy += s.took
			answers += s.n
		}
	}
	if remedied {
		q.outgrown = end.Add(window)
	}
	switch {
	case limit == fault.LimitConcurrency:
		q.target, q.hold = max(min(q.inFlight, q.cap), 1), end.Add(span)
	case limit == fault.LimitRequests && now.Before(q.outgrown), answers < q.slots():
		// Our spending does not measure the allowance: somebody else used it, or we used it badly.
		q.target, q.hold = q.cap, end
	default:
		// Requests in flight were charged when they were admitted.
		usual := busy / time.Duration(answers)
		sustained := float64(busy+usual*time.Duration(q.inFlight)) / float64(span)
		extra := min(minSpare+spare*float64(wait)/float64(usual+1), maxSpare)
		least := max(startWidth/max(peers, 1), 1)
		q.target, q.hold = max(int(math.Ceil(sustained*(1+extra))), least), end.Add(span)
		q.cap, q.busiest = q.target, max(int(math.Ceil(sustained*haste)), least)
	}
	return halts
}

// woke ends a slot's wait. Only now does the cap fall after a refusal for concurrency,
// which may have been one web server's alone.
func (q *quota) woke(halted bool) {
	q.parked--
	if halted {
		q.halts--
	}
	q.cap = max(q.cap-1, q.target)
}
