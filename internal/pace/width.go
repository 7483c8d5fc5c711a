package pace

import (
	"cmp"
	"math"
	"time"
)

const (
	// startWidth is what one web server sustains for one user.
	startWidth = 4
	maxWidth   = 200
	// minRest and maxRest bound the rounds of requests between two tries that fail.
	minRest, maxRest = 4, 256
	// slight is the slowdown that shows a full destination, if it stands out from the noise.
	slight = 1.01
	// stray is how many times as many requests may be at the destination as were meant to be.
	stray = 1.04
)

// width finds how many requests the destination can work on at once.
//
// It takes a step and compares how long requests take on either side of it. Past
// the destination's capacity they slow down in proportion, which both wastes the
// allowance and tells where the capacity is.
type width struct {
	level
	floor   int
	ceiling int
	hint    int
	pinned  bool
	ramping bool // no step has failed, nothing has been refused, and the limit is in use
	// reconsidered is set once ramping has been given its second chance.
	reconsidered bool
	rationed     bool // something has been refused, so slowness has a price
	ample        bool // nothing has been refused in a whole window, so it has none

	began   time.Time // when the first write was sent
	round   int       // counts changes of limit, so that older requests are not judged
	reached bool      // a request of this round filled the limit
	from    level     // what the limit is being compared with, if anything
	earlier level     // before the last step that was kept
	// sent and ended count the requests of this round.
	sent, ended int
	// oneRound is set for a step up that one round can decide, as the server answers evenly.
	oneRound bool
	// confirming is set while what is left of a step up is judged again. The first
	// requests after a step meet a server that is not yet full, and flatter it.
	confirming bool
	downward   bool // the direction of the next step
	rest       int  // requests until the next step
	backoff    int  // the rounds of rest after the next step that fails

	// roundTrip is the quickest answer that wrote nothing, or 0 until there is one.
	roundTrip time.Duration
	// working is the share of their time that requests spent at the destination when the limit was found.
	working float64
}

func newWidth(users, pinned int) width {
	w := width{floor: 1, ceiling: users * maxWidth, pinned: pinned > 0, ramping: pinned == 0, backoff: minRest}
	w.set(users*startWidth, level{})
	if w.pinned {
		w.limit = users * pinned
	}
	return w
}

func (w *width) stepping() bool { return w.from.limit > 0 }

// nearlyAll is how many requests of a round must be back. The quickest come first, so few may be missing.
func (w *width) nearlyAll() int { return w.limit - w.limit/8 }

// holding reports whether a step up has sent its first round, and is waiting for the answers.
// More would tell nothing new, and past the capacity each is charged for its slowness.
func (w *width) holding() bool {
	return w.oneRound && w.sent >= w.limit && w.ended < w.nearlyAll()
}

// admitted returns how many requests may be in flight now.
func (w *width) admitted() int {
	if w.holding() {
		return w.from.limit
	}
	return w.limit
}

// send counts a request, and returns the round that it is judged in, or -1.
func (w *width) send() (round int) {
	if w.holding() {
		return -1
	}
	w.sent++
	return w.round
}

// end counts a request that has come back, however it went.
func (w *width) end(round int) {
	if round == w.round {
		w.ended++
	}
}

// steady reports whether the time that a request takes can be put down to its size.
func (w *width) steady() bool { return !w.ramping && !w.stepping() }

// echoed learns from a read or a refusal, which takes little longer than the network does.
func (w *width) echoed(took time.Duration) {
	if w.roundTrip == 0 || took < w.roundTrip {
		w.roundTrip = took
	}
}

// refused ends the search for now: with slots waiting, a step cannot be judged.
func (w *width) refused() {
	w.rationed, w.ample, w.ramping = true, false, false
	w.abandon()
}

// observe learns from a write. It begins no step while sizes are being compared.
func (w *width) observe(held permit, k kind, took time.Duration, sizing bool) {
	if w.pinned || held.round != w.round {
		return
	}
	now := w.record(k, took)
	w.rest--
	w.began = cmp.Or(w.began, held.sent)
	w.ample = !w.rationed && held.sent.Sub(w.began) > window
	w.reached = w.reached || held.inFlight >= w.limit
	// A limit that is not in use says nothing about another.
	telling := w.reached && now.n >= fewest
	if w.answered < w.nearlyAll() {
		return
	}
	if w.overdue() && !telling {
		w.ramping = false
	}
	if before := w.from.times[k]; telling && before != nil {
		w.judge(now, *before)
	} else if w.overdue() {
		w.abandon()
	}
	if w.stepping() || held.round != w.round {
		return
	}
	w.allowForNetwork()
	if held.round == w.round && telling && w.rest < 0 && !sizing {
		w.reconsider(now)
		w.step()
		w.oneRound = w.stepping() && w.limit > w.from.limit && now.even()
	}
}

// reconsider begins the search once more on a server that answers unevenly. There the
// few requests that the first search began with may have been lucky, and ended it far too low.
func (w *width) reconsider(now timings) {
	if !w.ramping && !w.reconsidered && !w.rationed && !now.even() {
		w.ramping, w.reconsidered, w.downward, w.earlier = true, true, false, level{}
	}
}

// overdue reports whether a step has had all the requests that it is worth.
func (w *width) overdue() bool {
	if w.limit < w.from.limit { // a step down may be costing throughput
		return w.answered > 2*(fewest+w.limit)
	}
	return w.answered > most+2*w.limit
}

// judge keeps the step, takes some or all of it back, or leaves it open.
func (w *width) judge(now, before timings) {
	if w.limit > w.from.limit {
		w.judgeUp(compare(now, before), slowestOverUsual(now, before))
	} else {
		w.judgeDown(compare(before, now))
	}
}

// judgeUp keeps a step up that cost no time. Through noise, it keeps one that mostly
// turned into throughput, and with allowance to spare, one that gained any.
// The requests that met the whole step were tail times as slow as the usual one.
func (w *width) judgeUp(slowdown ratio, tail float64) {
	step := float64(w.limit) / float64(w.from.limit)
	bearable := math.Pow(step, 0.2)
	switch {
	case w.ample && !w.confirming && slowdown.below(math.Pow(step, 0.85)):
		w.keep()
	case slowdown.above(slight), w.overdue() && slowdown.value() > bearable:
		w.retreat(float64(w.limit) / (slowdown.value() * tail))
	case !slowdown.below(bearable) && !w.overdue():
	case slowdown.value() > slight && w.answered < 2*w.limit: // another round may make it clear
	case w.confirming:
		w.downward = false
		w.settle(w.limit)
	default:
		w.keep()
	}
}

func (w *width) keep() { w.earlier, w.from, w.backoff, w.oneRound = w.from, level{}, minRest, false }

// retreat goes back to the capacity that a step up has shown.
func (w *width) retreat(capacity float64) {
	limit, sound := w.whole(max(capacity, float64(w.from.limit))), w.from
	if w.ramping && w.earlier.limit > 0 { // the step before may have been flattered too
		sound = w.earlier
	}
	// The first search errs low, as its requests arrive in bursts.
	w.ramping, w.downward = false, !w.ramping
	if lower := min(limit, w.limit-1); lower > sound.limit {
		w.set(lower, sound)
		w.confirming = true
		return
	}
	w.settle(limit)
}

// judgeDown keeps a step down that cost little throughput. slowdown is that of the higher limit.
func (w *width) judgeDown(slowdown ratio) {
	needed := math.Pow(float64(w.from.limit)/float64(w.limit), 0.9)
	if w.rationed {
		needed = math.Pow(float64(w.from.limit)/float64(w.limit), 0.7)
	}
	switch {
	case slowdown.above(needed):
		w.keep()
	case slowdown.below(needed):
		w.downward = false
		w.settle(w.whole(float64(w.from.limit) / max(slowdown.value(), 1)))
	case w.overdue():
		w.downward = false
		w.abandon()
	}
}

// whole rounds a capacity. One request too many costs nothing until the allowance runs out.
func (w *width) whole(capacity float64) int {
	if w.rationed {
		return max(int(math.Round(capacity)), w.floor)
	}
	return max(int(math.Ceil(capacity-0.1)), w.floor)
}

// abandon ends a step, if there is one, with no verdict.
func (w *width) abandon() {
	if w.confirming {
		w.settle(w.limit)
	} else if w.stepping() {
		w.settle(w.from.limit)
	}
}

// settle ends a step at that limit. The next comes later.
func (w *width) settle(limit int) {
	w.set(limit, level{})
	if !w.ramping {
		w.rest, w.backoff = w.backoff*w.limit, min(2*w.backoff, maxRest)
	}
}

// allowForNetwork lowers the limit as requests grow longer. They then spend less of
// their time on the network, so the same limit would put more of them at the destination.
func (w *width) allowForNetwork() {
	if w.answered < fewest {
		return
	}
	working := w.share()
	if w.working == 0 || w.ramping {
		w.working = working
	}
	if limit := w.whole(float64(w.limit) * w.working / working); working > stray*w.working && limit < w.limit {
		w.working *= float64(w.limit) / float64(limit)
		w.set(limit, level{})
	}
}

// share returns the part of their time that recent requests spent at the destination.
// It counts as at least half, since requests that are sent together are also there together.
func (w *width) share() float64 {
	return max(1-float64(w.roundTrip)/float64(max(w.lately, 1)), 0.5)
}

// step tries another limit. The hint is approached faster, but not leapt to: it can be far too high.
func (w *width) step() {
	limit := w.limit + w.limit/2
	switch {
	case w.downward && !w.ample:
		limit = w.limit - max(w.limit/8, 1)
	case !w.ramping:
		limit = w.limit + max(w.limit/5, 1)
	case w.limit < w.hint:
		limit = max(min(w.hint, 3*w.limit), limit)
	case w.limit < 3*startWidth:
		limit = 2 * w.limit
	}
	limit = min(max(limit, w.floor), w.ceiling)
	if limit == w.limit {
		w.ramping, w.downward = false, false
		w.settle(limit)
		return
	}
	w.working = w.share()
	w.set(limit, w.level)
}

func (w *width) set(limit int, from level) {
	w.level, w.from = level{limit: limit, times: map[kind]*timings{}}, from
	w.sent, w.ended, w.oneRound = 0, 0, false
	w.round, w.reached, w.confirming = w.round+1, false, false
}
