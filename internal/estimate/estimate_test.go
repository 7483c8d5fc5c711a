package estimate

import (
	"testing"
	"time"
)

func TestWhatALoadIsEstimatedAt(t *testing.T) {
	long := Rate{Rows: 100_000, Seconds: 1000, Users: 1, Speed: 1}
	for _, tc := range []struct {
		name string
		load Load
		want Range
	}{
		{"with no rate it is the assumed range", Load{Kind: Metered, Rows: 40_000, Users: 2, Speed: 1}, Range{52, 0, 402}},
		{"a measured rate is followed", Load{Kind: Metered, Rows: 200_000, Users: 1, Speed: 1, Last: long}, Range{1702, 2002, 2302}},
		{"a second user halves it", Load{Kind: Metered, Rows: 200_000, Users: 2, Speed: 1, Last: long}, Range{852, 1002, 1152}},
		{"a short trial leaves room for the limits", Load{Kind: Metered, Rows: 100_000, Users: 1, Speed: 1, Last: Rate{Rows: 1000, Seconds: 10, Users: 1, Speed: 1}}, Range{852, 2002, 3452}},
		{"it takes no less than reading does", Load{Rows: 100, Users: 1, Speed: 1, Last: long}, Range{7, 7, 7}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := New([]Load{tc.load}, Times{Opening: 2, Reading: 5}, DefaultEntitlement).Range; got != tc.want {
				t.Errorf("the range is %+v, want %+v", got, tc.want)
			}
		})
	}
}

func TestASmallDeltaLeavesALargeLoadsRate(t *testing.T) {
	large := Rate{Rows: 100_000, Seconds: 1000, Time: time.Now()}
	small := Rate{Rows: 200, Seconds: 9, Time: large.Time.Add(time.Hour)}
	if small.Replaces(large) || !small.Replaces(Rate{}) {
		t.Error("a small run should count only where nothing better is known")
	}
	small.Time = small.Time.Add(shelfLife)
	if !small.Replaces(large) {
		t.Error("a rate from long ago outweighs today's")
	}
}

func TestTheStartOfALoadIsNotPaidForTwice(t *testing.T) {
	// Ten seconds of getting started, 1,000 rows a second for 20 more, and then the limits.
	samples := []Sample{{0, 0, false}, {10, 0, false}, {20, 10_000, false}, {30, 20_000, false}}
	short := Rate{Rows: 20_000, Seconds: 30, Users: 1, Speed: 1}
	short.FindBurst(samples)
	long := Rate{Rows: 60_000, Seconds: 600, Users: 1, Speed: 1, Throttled: true}
	long.FindBurst(append(samples, Sample{30, 20_000, true}, Sample{600, 60_000, true}))
	for _, tc := range []struct {
		name       string
		last       Rate
		rows, want float64
	}{
		{"more rows go at the peak", short, 60_000, 70},
		{"fewer still have to start", short, 2_000, 12},
		{"a load that ends before the limits is a burst", long, 10_000, 20},
		{"a longer one goes at the mean", long, 120_000, 1200},
	} {
		if got, _ := tc.last.metered(tc.rows); got.Likely != tc.want {
			t.Errorf("%s: it takes %v s, want %v", tc.name, got.Likely, tc.want)
		}
	}
}
