package runner

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/progress"
)

// A Point is a run at one moment. Rows and Throttled count from its start.
type Point struct {
	Seconds   float64 `json:"s"`
	Rows      float64 `json:"r"`
	Throttled int64   `json:"t"`
	// InFlight is the mean number of requests since the point before.
	InFlight float64 `json:"f"`
}

const (
	sampleInterval = 20 * time.Millisecond
	// maxPoints is about as many as a chart can show.
	maxPoints = 128
)

// A timeline keeps evenly spaced points, and thins them as it fills.
type timeline struct {
	mu     sync.Mutex
	points []Point
}

// until returns the points so far, and one more if they end before that time.
func (l *timeline) until(seconds float64) []Point {
	l.mu.Lock()
	defer l.mu.Unlock()
	points := slices.Clone(l.points)
	for i := range points {
		points[i].Rows = rounded(points[i].Rows)
	}
	if n := len(points); n > 0 && points[n-1].Seconds < seconds {
		points = append(points, Point{Seconds: seconds, Rows: points[n-1].Rows, Throttled: points[n-1].Throttled})
	}
	return points
}

// waiting returns the seconds from the first request to the end, in which the run was waiting for a destination.
func (l *timeline) waiting() float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := slices.IndexFunc(l.points, func(p Point) bool { return p.InFlight > 0 || p.Rows > 0 })
	if first < 0 {
		return 0
	}
	return l.points[len(l.points)-1].Seconds - l.points[max(first-1, 0)].Seconds
}

// add reports whether the points are now twice as far apart.
func (l *timeline) add(p Point) (thinned bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.points = append(l.points, p)
	if len(l.points) < maxPoints {
		return false
	}
	l.points = thin(l.points)
	return true
}

// thin keeps every other point, and the last.
func thin(points []Point) (thinned []Point) {
	for pair := range slices.Chunk(points, 2) {
		p := pair[len(pair)-1]
		p.InFlight = rounded((pair[0].InFlight + p.InFlight) / 2)
		thinned = append(thinned, p)
	}
	return thinned
}

// spread gives the earlier points their share of rows that were written between two times, and counted at the second.
func (l *timeline) spread(rows, from, to float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := len(l.points) - 1; i >= 0 && l.points[i].Seconds > from && to > from; i-- {
		l.points[i].Rows += rows * (l.points[i].Seconds - from) / (to - from)
	}
}

// A tally is how many rows a transfer had written, and since when it has been working on the next.
type tally struct {
	rows  int64
	since float64
}

// watch fills the timeline until it is stopped.
func (rc *recorder) watch() (stop func()) {
	stopped := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		const glancesToAPoint = 5
		tallies := make([]tally, len(rc.transfers))
		rc.timeline.add(rc.glanceAt(tallies)) // the time that planning took
		var inFlight float64
		for every, samples, last := sampleInterval, 1, false; !last; samples++ {
			select {
			case <-time.After(every):
			case <-stopped:
				last = true
			}
			p := rc.glanceAt(tallies)
			inFlight += p.InFlight
			if samples == glancesToAPoint || last {
				p.InFlight = rounded(inFlight / float64(samples))
				if rc.timeline.add(p) {
					every *= 2
				}
				inFlight, samples = 0, 0
			}
		}
	})
	return func() {
		close(stopped)
		watching.Wait()
	}
}

// glanceAt returns the run at this moment, and spreads each new batch over the time that it took.
func (rc *recorder) glanceAt(tallies []tally) Point {
	p := Point{Seconds: rounded(time.Since(rc.began).Seconds())}
	for i, t := range rc.transfers {
		s, before := t.Progress.Status(), tallies[i]
		now := tally{s.Created + s.Updated + s.Deleted, p.Seconds}
		switch {
		case now.rows > before.rows:
			rc.timeline.spread(float64(now.rows-before.rows), max(min(before.since, p.Seconds-s.LastWrite.Seconds()), 0), p.Seconds)
			tallies[i] = now
		case s.Phase < progress.Writing && s.Sending == 0:
			tallies[i].since = p.Seconds
		}
		p.Rows, p.Throttled, p.InFlight = p.Rows+float64(tallies[i].rows), p.Throttled+s.Throttled, p.InFlight+float64(s.Sending)
	}
	return p
}

// joinTimelines puts a timeline after one of that length.
func joinTimelines(first []Point, seconds float64, second []Point) []Point {
	end := pointAt(first, math.Inf(1))
	joined := slices.Clone(first)
	for _, p := range second {
		joined = append(joined, Point{rounded(p.Seconds + seconds), rounded(p.Rows + end.Rows), p.Throttled + end.Throttled, p.InFlight})
	}
	if len(joined) > maxPoints+1 {
		return thin(joined)
	}
	return joined
}

// mergeTimelines adds up the timelines of the steps of a run of that length.
func mergeTimelines(started time.Time, seconds float64, outcomes []Outcome) (merged []Point) {
	points := 0
	for _, o := range outcomes {
		points = max(points, len(o.Record.Timeline))
	}
	for i := range points {
		sum := Point{Seconds: rounded(seconds * float64(i+1) / float64(points))}
		for _, o := range outcomes {
			if s, line := o.Record.Summary, o.Record.Timeline; len(line) > 0 {
				// A timeline ends with its step.
				offset := s.Started.Sub(started).Seconds() + s.Seconds - line[len(line)-1].Seconds
				p := pointAt(line, rounded(sum.Seconds-offset))
				sum.Rows, sum.Throttled, sum.InFlight = rounded(sum.Rows+p.Rows), sum.Throttled+p.Throttled, rounded(sum.InFlight+p.InFlight)
			}
		}
		merged = append(merged, sum)
	}
	return merged
}

// pointAt reads a timeline between its points, or beyond its ends.
func pointAt(line []Point, seconds float64) Point {
	var before Point
	for i := 0; i < len(line) && seconds > 0; i++ {
		p := line[i]
		if seconds <= p.Seconds {
			p.Rows = before.Rows + (p.Rows-before.Rows)*(seconds-before.Seconds)/(p.Seconds-before.Seconds)
			return p
		}
		before = p
	}
	before.InFlight = 0
	return before
}
