package estimate

import "time"

// A Rate is how fast a run wrote to a destination.
type Rate struct {
	Run  string    `json:"run"`
	Time time.Time `json:"time"`
	// Rows counts each row as often as it was written.
	Rows    int64   `json:"rows"`
	Seconds float64 `json:"seconds"`
	Users   int     `json:"users"`
	// Speed is how many times faster than the service a simulator ran, and otherwise 1.
	Speed     float64 `json:"speed"`
	Throttled bool    `json:"throttled"`
	// Burst is the part of the run before the service first refused a request, which may be all of it.
	Burst Burst `json:"burst,omitzero"`
}

// A Burst is a stretch in which a service took all that it was sent. A load starts slowly, so its last rows go faster than its mean.
type Burst struct {
	Rows    float64 `json:"rows"`
	Seconds float64 `json:"seconds"`
	// Peak is the rows a second once it was up to speed.
	Peak float64 `json:"peak"`
}

const (
	// leastRows is the smallest load whose time is not mostly that of getting started.
	leastRows = 100
	// shelfLife is how long a large load's rate outweighs those of small ones.
	shelfLife = 30 * 24 * time.Hour
)

// Replaces reports whether it says more of the next load than the rate on record, which may be zero.
func (r Rate) Replaces(old Rate) bool {
	comparable := r.Rows >= old.Rows/10 || r.Time.Sub(old.Time) > shelfLife || r.Speed != old.Speed
	return r.Rows >= leastRows && r.Seconds > 0 && comparable
}

// A Sample is a run at one moment. Rows counts from its start.
type Sample struct {
	Seconds, Rows float64
	Throttled     bool
}

// FindBurst sets Burst from samples of the run, in order, whose rows may be counted in any unit.
func (r *Rate) FindBurst(samples []Sample) {
	if len(samples) == 0 || samples[len(samples)-1].Rows == 0 {
		return
	}
	unit := float64(r.Rows) / samples[len(samples)-1].Rows
	r.Burst = Burst{Rows: float64(r.Rows), Seconds: r.Seconds}
	for i, s := range samples {
		if s.Throttled {
			samples, r.Burst = samples[:i+1], Burst{Rows: s.Rows * unit, Seconds: s.Seconds}
			break
		}
	}
	// The peak is taken over half of the rows, so that no one lucky batch decides it.
	from := 0
	for _, to := range samples {
		for from+1 < len(samples) && (to.Rows-samples[from+1].Rows)*unit >= r.Burst.Rows/2 && samples[from+1].Seconds < to.Seconds {
			from++
		}
		if rows := (to.Rows - samples[from].Rows) * unit; rows >= r.Burst.Rows/2 && to.Seconds > samples[from].Seconds {
			r.Burst.Peak = max(r.Burst.Peak, rows/(to.Seconds-samples[from].Seconds))
		}
	}
}

const (
	// limitWindow is the period over which a Metered service limits a user, in seconds.
	limitWindow = 300
	// A service usually lets a burst run about twice as fast as a load that it limits, and at most three times.
	usualBurst, greatestBurst = 2, 3
)

// metered returns how long a service that limits its users would take over some rows, on the terms of this run.
// limitsUnknown is set if they may meet limits that the run did not.
func (r Rate) metered(rows float64) (_ Range, limitsUnknown bool) {
	atMean, b := rows*r.Seconds/float64(r.Rows), r.Burst
	if r.Throttled && rows > b.Rows {
		return around(atMean), false
	}
	unlimited := atMean
	if b.Peak*b.Seconds > b.Rows {
		unlimited = b.Seconds + (rows-b.Rows)/b.Peak
	}
	estimate := around(unlimited)
	real := unlimited * r.Speed
	if r.Throttled || r.Seconds*r.Speed >= limitWindow || real*greatestBurst < limitWindow || rows <= float64(r.Rows) {
		return estimate, false
	}
	estimate.Most *= greatestBurst
	if real*usualBurst > limitWindow {
		estimate.Likely *= usualBurst
	}
	return estimate, true
}
