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
		{"a short trial leaves room for the limits", Load{Kind: Metered, Rows: 100_000, Users: 1, Speed: 1, Last: Rate{Rows: 1000, Seconds: 10, Users: 1, Speed: 1}}, Range{852, 1002, 3452}},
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
