package pace

import (
	"testing"
	"time"
)

// A database takes work for a request, and slows down in proportion beyond its capacity.
type database struct {
	capacity        float64
	work, roundTrip time.Duration
}

// serve answers that many requests with the limit in full use, and returns the mean limit over the later half.
func (d database) serve(w *width, requests int) float64 {
	sum := 0
	w.echoed(d.roundTrip)
	for i := range requests {
		took := max(d.work+d.roundTrip, time.Duration(float64(d.work)*float64(w.limit)/d.capacity))
		w.observe(permit{round: w.round, inFlight: w.limit}, kind{rows: int(d.work.Milliseconds())}, took, false)
		if i >= requests/2 {
			sum += w.limit
		}
	}
	return float64(sum) / float64(requests/2)
}

func TestTheWidthFollowsTheCapacity(t *testing.T) {
	const s = time.Second
	for _, tc := range []struct {
		name        string
		first, then database
		requests    int
		want        float64
	}{
		{"between two steps", database{30, s, 0}, database{30, s, 0}, 100, 30},
		{"below the start", database{2, s, 0}, database{2, s, 0}, 1000, 2},
		{"when the database weakens", database{40, s, 0}, database{15, s, 0}, 10_000, 15},
		{"when it recovers", database{15, s, 0}, database{40, s, 0}, 10_000, 40},
		{"with more for those on the network", database{20, s, s}, database{20, s, s}, 100, 40},
		{"at once when requests grow longer", database{20, s, s}, database{20, 20 * s, s}, 250, 21},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWidth(1, 0)
			tc.first.serve(&w, 400)
			if got := tc.then.serve(&w, tc.requests); got < 0.9*tc.want || got > 1.15*tc.want {
				t.Errorf("%.1f in flight, want about %.0f", got, tc.want)
			}
		})
	}
}

func TestSlowBatchesAreShortenedOnlyForTheRamp(t *testing.T) {
	s := newSize(bulk)
	s.shorten(10 * time.Second)
	if s.rows != 30 {
		t.Errorf("shortened to %d rows, and 30 take three seconds", s.rows)
	}
	s.restore()
	if s.rows != 100 {
		t.Errorf("restored to %d rows, want 100", s.rows)
	}

	s.shorten(10 * time.Second)
	s.tooLarge(100) // one that was sent before
	s.restore()
	if s.rows != 50 {
		t.Errorf("restored to %d rows after 100 failed, want 50", s.rows)
	}
}

func TestAConfinedWidthStaysAtWhatCostsNothing(t *testing.T) {
	p := New(Config{})
	p.Confine(10, 100)
	if got := (database{5, time.Second, 0}).serve(&p.width, 2000); got < 10 || got > 11 {
		t.Errorf("%.1f in flight, want 10", got)
	}
}
