package valuemap

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

func TestWhatAValueBecomes(t *testing.T) {
	pairs := []Pair{{From: "Hot", To: "1"}, {From: " 7 ", To: "seven"}, {From: "Cold"}, {From: "Tepid", To: Unfilled}}
	text := data.TextValue
	for _, tc := range []struct {
		name     string
		missing  Missing
		in, want data.Value
		missed   bool
	}{
		{"an entry gives its value", Reject, text("Hot "), text("1"), false},
		{"a number matches its spelling", Reject, data.DecimalValue("7.0"), text("seven"), false},
		{"an empty entry gives null", Reject, text("Cold"), data.Value{}, false},
		{"blank text is no value", Reject, text(" "), data.Value{}, false},
		{"letter case counts", "", text("HOT"), data.BadValue("map m has no entry for this value", "HOT"), true},
		{"an entry that is not filled in is a miss", Null, text("Tepid"), data.Value{}, true},
		{"keep passes the value on", Keep, data.IntValue(8), text("8"), true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			m, err := New("m", tc.missing, pairs)
			if err != nil {
				t.Fatal(err)
			}
			got, missed := m.Apply(tc.in)
			if !got.Equal(tc.want) || missed != tc.missed {
				t.Errorf("Apply(%q) = %q, %t; want %q, %t", tc.in, got, missed, tc.want, tc.missed)
			}
		})
	}
}

func TestAValueWithTwoEntriesIsRefused(t *testing.T) {
	_, err := New("m", Reject, []Pair{{From: "a", To: "1"}, {From: "a", To: "1"}, {From: "a ", To: "2"}})
	if !fault.Is(err, fault.Invalid) || strings.Count(err.Error(), "both") != 1 {
		t.Errorf("New = %v, want one complaint", err)
	}
}

func TestAMapThatHasAnInverseComesBackByIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SampledFrom([]string{"", "a", "b", "c", "d"})
		var pairs []Pair
		for from, to := range rapid.MapOf(values, values).Draw(t, "pairs") {
			pairs = append(pairs, Pair{From: from, To: to})
		}
		m, _ := New("m", Reject, pairs)
		inverse, err := m.Inverse()
		if err != nil {
			return
		}
		for _, p := range pairs {
			there, _ := m.Apply(data.TextValue(p.From))
			back, _ := inverse.Apply(there)
			if Spell(back) != p.From {
				t.Fatalf("%q came back as %q", p.From, back)
			}
		}
	})
}
