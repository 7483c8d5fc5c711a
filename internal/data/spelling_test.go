package data

import "testing"

func TestSameSpelling(t *testing.T) {
	for _, tc := range []struct {
		a, b string
		want bool
	}{
		{"0015g00000B0aAb", "0015g00000B0aAB", false},
		{"Müller", "Muller", false},
		{"K-1", "K-1  ", true},
		{"Ann@Example.com", "ann@example.com", true},
		{"rené@example.com", "rene@example.com", false},
		{"@Ann", "@ann", false},
	} {
		if got := SameSpelling(TextValue(tc.a), TextValue(tc.b)); got != tc.want {
			t.Errorf("SameSpelling(%q, %q) = %t, want %t", tc.a, tc.b, got, tc.want)
		}
	}
}
