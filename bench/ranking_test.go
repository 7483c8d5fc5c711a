//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
)

// A path is one way through Sluice, timed beside its baseline.
type path struct {
	name, baseline string
	theirs, ours   usage
}

func (p path) ratio() float64 { return p.ours.wall.Seconds() / p.theirs.wall.Seconds() }

// farthest is how many times its baseline a path may take.
const farthest = 1.5

var ranking []path

func rank(name, baseline string, theirs, ours usage) {
	ranking = append(ranking, path{name, baseline, theirs, ours})
}

// showRanking prints the paths since it was last called, the worst first, and fails if any takes more than that many times its baseline.
func showRanking(t *testing.T, most float64) {
	slices.SortStableFunc(ranking, func(a, b path) int { return cmp.Compare(b.ratio(), a.ratio()) })
	row("Path", "Sluice", "Baseline", "Its time", "Ratio")
	row("---", "--:", "---", "--:", "--:")
	for _, p := range ranking {
		row(p.name, p.ours, p.baseline, fmt.Sprintf("%.2f s", p.theirs.wall.Seconds()), fmt.Sprintf("%.2f", p.ratio()))
	}
	for _, p := range ranking {
		if p.ratio() > most {
			t.Errorf("%s takes %.2f times as long as its baseline, want at most %v", p.name, p.ratio(), most)
		}
	}
	ranking = nil
}
