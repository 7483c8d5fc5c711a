package pace

import (
	"math"
	"time"
)

const (
	// clearGain is how much less a row must cost for twice or half the size to be kept.
	// slightGain is enough for a hasty trial of a larger size.
	clearGain, slightGain = 0.025, 0.001
	// minTrial is the smallest size worth trying.
	minTrial = 10
	// forgetAfter is how many good batches outweigh a size that once failed.
	forgetAfter = 2000
)

// size finds the batch size at which a row costs the least time.
//
// A few batches of another size travel among the usual ones, so that both meet
// the same server at the same moment.
type size struct {
	Sizes
	// hasty is set if trials hold up the search for the width. Those of a larger size are then judged on a batch or two.
	hasty  bool
	rows   int
	recent timings // of the usual size
	full   int     // the size to return to once the width is found, or 0

	ceiling int     // the least size that is known to fail, or 0
	proved  int     // the greatest size that is known to work
	strikes float64 // recent failures at a size that has worked
	good    int     // batches since the ceiling was set

	trial    int // the size on trial, or 0
	tried    timings
	unsent   int  // trial batches still to hand out
	due      int  // how many trial batches the next judgement waits for
	patience int  // usual batches until a trial that is not coming back is dropped
	downward bool // the direction of the next trial
	rest     int  // usual batches until the next trial
	backoff  int  // the rest after the next trial that is lost
}

func newSize(s Sizes) size {
	if s.Pinned > 0 {
		s.Start, s.Max, s.Longest = s.Pinned, s.Pinned, 0
	}
	return size{Sizes: s, rows: max(s.Start, 1), backoff: 2 * minRest}
}

func (s *size) next() int {
	if s.unsent > 0 {
		s.unsent--
		return s.trial
	}
	return s.rows
}

// succeeded learns from a batch. Until the width is steady, times say nothing about size.
func (s *size) succeeded(rows int, took time.Duration, steady bool) {
	s.proved = max(s.proved, rows)
	s.strikes = max(s.strikes-0.25, 0)
	s.good++
	if s.good == forgetAfter {
		s.ceiling = 0
	}
	switch {
	case s.Longest > 0 && rows <= s.rows && took > s.Longest && (s.recent.n < fewest || s.recent.usual() > s.Longest):
		s.use(max(int(0.8*float64(rows)*float64(s.Longest)/float64(took)), s.rows/4, 1))
	case !steady && rows == s.trial:
		s.unsent++ // another takes its place
	case !steady:
	case rows == s.trial:
		s.tried.add(took)
		if int(s.tried.n) >= s.due {
			s.judge()
		}
	case rows == s.rows:
		s.recent.add(took)
		if s.recent.n > max(4*fewest, 2*s.tried.n) {
			s.recent.fade()
		}
		if s.trial > 0 {
			s.patience--
			if s.patience == 0 {
				s.lose()
			}
		} else if s.rest--; s.rest < 0 && s.recent.n >= fewest {
			s.try()
		}
	}
}

// brief is how long the destination should work on a request while the width is first sought.
// Each step of that search takes a round of requests, and one step too far wastes its round.
func (s *size) brief() time.Duration { return s.Longest / 10 }

// tooSlowToRamp reports whether the usual batch has shown itself to be far from brief.
func (s *size) tooSlowToRamp(rows int, work time.Duration) bool {
	return s.Longest > 0 && s.full == 0 && rows == s.rows && rows > minTrial && work > 2*s.brief()
}

// shorten makes batches brief, given the work of a usual one.
func (s *size) shorten(work time.Duration) {
	rows := s.rows
	fitting := func(d time.Duration) int { return int(float64(rows) * float64(d) / float64(work)) }
	s.use(max(fitting(s.brief()), minTrial))
	s.full = min(rows, max(fitting(s.Longest*4/5), 1))
}

// restore undoes shorten.
func (s *size) restore() {
	if s.full > 0 {
		s.use(s.full)
	}
}

// try starts a trial, if there is a size worth one.
func (s *size) try() {
	trial := min(2*s.rows, s.Max)
	if s.ceiling > 0 {
		trial = min(trial, (s.rows+s.ceiling)/2)
	}
	if s.Longest > 0 {
		trial = int(min(float64(trial), 0.9*float64(s.rows)*float64(s.Longest)/float64(s.recent.usual())))
	}
	worth := trial > s.rows+s.rows/12
	if s.downward {
		trial = s.rows / 2
		worth = trial >= minTrial && s.Pinned == 0
	}
	if !worth {
		s.lose()
		return
	}
	s.trial, s.tried, s.due = trial, timings{}, 0
	if s.hasty && trial > s.proved {
		s.ask(1) // it may be too large
	} else {
		s.ask(fewest)
	}
}

func (s *size) ask(batches int) { s.unsent, s.due, s.patience = batches, s.due+batches, 4*maxWidth }

func (s *size) judge() {
	step := float64(s.trial) / float64(s.rows)
	// Where noise hides the difference, the larger size at least needs fewer requests.
	gain, enough := clearGain, most
	if s.hasty && !s.downward {
		gain, enough = slightGain, 2
	}
	// A small step can gain only a little, and is asked for less.
	threshold := step * (1 - gain*math.Abs(math.Log2(step)))
	switch r := compare(s.tried, s.recent); {
	case !r.clearOf(threshold) && s.due < enough:
		s.ask(s.due)
	case r.above(threshold), !r.clearOf(threshold) && s.downward:
		s.lose()
	default:
		tried := s.tried
		s.use(s.trial)
		s.recent = tried
		s.try()
	}
}

// lose ends a trial with no change. The next goes the other way, and later.
func (s *size) lose() {
	s.trial, s.unsent, s.tried = 0, 0, timings{}
	s.downward = !s.downward
	s.rest, s.backoff = s.backoff, min(2*s.backoff, 4*maxRest)
}

func (s *size) use(rows int) {
	s.rows, s.full, s.recent, s.tried = rows, 0, timings{}, timings{}
	s.trial, s.unsent, s.rest, s.backoff = 0, 0, 0, 2*minRest
}

// tooLarge learns from a batch that was refused or timed out.
func (s *size) tooLarge(rows int) {
	if s.ceiling > 0 && rows >= s.ceiling {
		return // sent before the ceiling was known
	}
	// One timeout at a size that has worked is more likely the server's bad moment.
	s.strikes++
	if rows <= s.proved && s.strikes < 3 {
		return
	}
	s.ceiling, s.proved, s.strikes, s.good = rows, min(s.proved, rows-1), 0, 0
	s.trial, s.unsent, s.downward = 0, 0, false
	s.full = min(s.full, max(rows/2, 1))
	if rows <= s.rows {
		s.use(max(rows/2, 1))
	}
}

// tooMany answers a refusal for the number of requests with larger ones. It
// reports whether those will be larger than the one refused.
func (s *size) tooMany(rows int) bool {
	if rows == s.rows && s.ceiling == 0 && rows < s.Max {
		s.use(min(2*rows, s.Max))
	}
	return rows > 0 && rows < s.rows
}
