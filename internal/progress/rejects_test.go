package progress

import (
	"cmp"
	"context"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

func discard(context.Context, []data.Reject, bool) error { return nil }

func TestWhichRunsOfRejectsStopATransfer(t *testing.T) {
	for _, tc := range []struct {
		name, cause string
		// apart is how many lines lie between two rejects, and passEvery how often a good row comes between.
		apart, passEvery int
		stops            bool
	}{
		{"a thousand in a row for one cause", "too long", 1, 0, true},
		{"not with a good row among them", "too long", 1, 999, false},
		{"nor if they lie far apart in the source", "too long", 50, 0, false},
		{"nor the children of a rejected parent", CauseWaiting + "orders", 1, 0, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			counts := new(Tracker)
			counts.Created.Add(1)
			rejects := NewRejects(discard, counts)
			var err error
			for i := 1; i <= 2*maxStreak && err == nil; i++ {
				err = rejects.Add(t.Context(), data.Reject{Origin: data.Origin{Line: int64(i * tc.apart)}, Cause: tc.cause})
				if tc.passEvery > 0 && i%tc.passEvery == 0 {
					rejects.Passed()
				}
			}
			if fault.Is(err, fault.Invalid) != tc.stops {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestARejectKeepsOnlyTheStartOfALongValue(t *testing.T) {
	var stored []data.Reject
	counts := new(Tracker)
	rejects := NewRejects(func(_ context.Context, all []data.Reject, _ bool) error {
		stored = append(stored, all...)
		return nil
	}, counts)
	counts.Seen.Add(2)
	err := cmp.Or(rejects.Add(t.Context(), data.Reject{Value: "x" + strings.Repeat("é", maxValue)}), rejects.Flush(t.Context()))
	if err != nil || len(stored) != 1 || len(stored[0].Value) > maxValue+10 || !utf8.ValidString(stored[0].Value) {
		t.Errorf("stored %.50q, %v", stored, err)
	}
	if c := counts.Counts(); c.Read != 1 || c.Rejected != 1 || c.Pending != 1 {
		t.Errorf("the counts are %+v", c)
	}
}
