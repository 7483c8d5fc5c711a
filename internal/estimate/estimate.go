// Package estimate works out how long a load will take, from the rows that it will write and a rate.
package estimate

import (
	"fmt"
	"math"

	"github.com/sluice/sluice/internal/words"
)

// A Kind is a sort of destination.
type Kind int

// The kinds. A Metered service limits each user by itself, and the tenant by the day.
const (
	Database Kind = iota
	Service
	Metered
)

// assumed has the rows a second that each kind takes from one user, at worst and at best.
var assumed = map[Kind][2]float64{Database: {5_000, 200_000}, Service: {10, 200}, Metered: {50, 400}}

// DefaultEntitlement is the least that application users share in a day, in a tenant with Dynamics 365 enterprise licences.
const DefaultEntitlement = 500_000

// A Load is what a run would do to one destination.
type Load struct {
	Connection string
	Kind       Kind
	// Rows are those to write, and Operations what a Metered service would charge.
	Rows, Operations int64
	Users            int
	Speed            float64
	// Last is the rate on record, or zero.
	Last Rate
}

// A Range is a duration in seconds. Likely is 0 unless a rate was measured.
type Range struct {
	Least  float64 `json:"min_seconds"`
	Likely float64 `json:"seconds,omitempty"`
	Most   float64 `json:"max_seconds"`
}

func (r Range) scaled(factor, plus float64) Range {
	scale := func(seconds float64) float64 { return math.Round((seconds*factor+plus)*1000) / 1000 }
	scaled := Range{Least: scale(r.Least), Most: scale(r.Most)}
	if r.Likely > 0 {
		scaled.Likely = scale(r.Likely)
	}
	return scaled
}

// An Estimate is that of a whole run. Its destinations are written side by side.
type Estimate struct {
	Range
	// Read counts the sources' rows, Rejected those that would not load, and ReadSeconds is what reading and mapping them took.
	Read         int64         `json:"read"`
	Rejected     int64         `json:"rejected"`
	ReadSeconds  float64       `json:"read_seconds"`
	Destinations []Destination `json:"destinations"`
}

// A Destination is the estimate for one connection.
type Destination struct {
	Connection string `json:"connection"`
	Writes     int64  `json:"writes"`
	Users      int    `json:"users"`
	Range
	// Basis says where the rate comes from.
	Basis    string `json:"basis"`
	Measured *Rate  `json:"measured,omitempty"`
	// Real is the duration at the service's own speed, for a simulator that runs fast.
	Real      *Range      `json:"real,omitempty"`
	MoreUsers []WithUsers `json:"more_users,omitempty"`
	// Share is the part of the daily Entitlement that the Operations take.
	Operations  int64   `json:"operations,omitempty"`
	Entitlement int64   `json:"entitlement,omitempty"`
	Share       float64 `json:"entitlement_share,omitempty"`
}

// WithUsers is the duration with another number of users.
type WithUsers struct {
	Users int `json:"users"`
	Range
}

// Times are what a dry run took: to open and plan the job, and then to read its sources.
type Times struct{ Opening, Reading float64 }

// New estimates a run.
func New(loads []Load, t Times, entitlement int64) Estimate {
	floor := Range{t.Reading, t.Reading, t.Reading}
	e := Estimate{ReadSeconds: t.Reading, Range: floor.scaled(1, t.Opening), Destinations: []Destination{}}
	measured := true
	for _, l := range loads {
		d := Destination{Connection: l.Connection, Writes: l.Rows, Users: l.Users}
		var writing Range
		writing, d.Basis = l.writing()
		whole := func(writing Range, factor float64) Range {
			return longer(writing.scaled(factor, 0), floor).scaled(1, t.Opening)
		}
		d.Range = whole(writing, 1)
		if l.Last.Rows > 0 {
			d.Measured = &l.Last
		}
		if l.Speed > 1 {
			d.Real = new(whole(writing, l.Speed))
		}
		if l.Kind == Metered {
			d.Operations, d.Entitlement, d.Share = l.Operations, entitlement, float64(l.Operations)/float64(entitlement)
			for _, users := range []int{l.Users + 1, 2 * (l.Users + 1)} {
				d.MoreUsers = append(d.MoreUsers, WithUsers{users, whole(l.withUsers(users), 1)})
			}
		}
		e.Range, e.Destinations = longer(e.Range, d.Range), append(e.Destinations, d)
		measured = measured && (d.Measured != nil || l.Rows == 0)
	}
	if !measured {
		e.Likely = 0
	}
	return e
}

// longer returns the longer of two in each figure. It has a likely one if the first has.
func longer(a, b Range) Range {
	r := Range{Least: max(a.Least, b.Least), Most: max(a.Most, b.Most)}
	if a.Likely > 0 {
		r.Likely = max(a.Likely, b.Likely)
	}
	return r
}

// scatter is how far a load may be from one that was measured, either way.
const scatter = 0.15

func (l Load) withUsers(users int) Range {
	l.Users = users
	r, _ := l.writing()
	return r
}

// writing returns how long the writes take, and where that figure comes from.
func (l Load) writing() (Range, string) {
	rows, last := float64(l.Rows), l.Last
	if last.Rows == 0 {
		rates, each, scale := assumed[l.Kind], "", l.Speed
		if l.Kind == Metered {
			each, scale = " for each user", scale*float64(l.Users)
		}
		return Range{Least: rows / rates[1] / scale, Most: rows / rates[0] / scale},
			fmt.Sprintf("assumed: %s to %s rows a second%s, as no load of %d rows or more has been measured there",
				words.Grouped(int64(rates[0])), words.Grouped(int64(rates[1])), each, leastRows)
	}
	rate := float64(last.Rows) / last.Seconds
	basis := fmt.Sprintf("measured: %s rows a second in run %s", words.Grouped(int64(math.Round(rate))), last.Run)
	if l.Kind != Metered {
		return around(rows / rate), basis
	}
	basis += ", with " + words.Plural(last.Users, "user")
	r, limitsUnknown := last.metered(rows * float64(last.Users) / float64(l.Users))
	if limitsUnknown {
		basis += "; that run was too short to meet the service's limits, which may slow this one"
	}
	return r.scaled(last.Speed/l.Speed, 0), basis
}

func around(likely float64) Range {
	return Range{likely * (1 - scatter), likely, likely * (1 + scatter)}
}
