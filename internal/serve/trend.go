package serve

import (
	"math"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

// A trend is one measure of a job's recent runs, as bars in a box of recentRuns by 100.
type trend struct {
	Title, Class string
	// Most is the value of the tallest bar.
	Most string
	Bars []bar
}

type bar struct {
	X, Y, Height int
	Label        string
	Failed       bool
}

func trendsOf(runs []runner.Record) []trend {
	if len(runs) == 0 {
		return nil
	}
	count := func(v float64) string { return words.Grouped(int64(v)) }
	return []trend{
		trendOf("Rows written", "rows", runs, count, func(s runner.Summary) float64 {
			total := s.Total()
			return float64(total.Created + total.Updated + total.Deleted)
		}),
		trendOf("Duration", "flight", runs, report.Seconds, func(s runner.Summary) float64 { return s.Seconds }),
		trendOf("Rejects", "throttled", runs, count, func(s runner.Summary) float64 { return float64(s.Total().Rejected) }),
	}
}

func trendOf(title, class string, runs []runner.Record, spell func(float64) string, measure func(runner.Summary) float64) trend {
	const least = 4 // so that a run with nothing to show is still there
	var most float64
	for _, r := range runs {
		most = max(most, measure(r.Summary))
	}
	t := trend{Title: title, Class: class, Most: spell(most)}
	for i, r := range runs {
		value, height := measure(r.Summary), least
		if value > 0 {
			height += int(math.Ceil((100 - least) * value / most))
		}
		t.Bars = append(t.Bars, bar{X: i, Y: 100 - height, Height: height, Label: r.Summary.Run + ": " + spell(value), Failed: r.Summary.Status != runner.OK})
	}
	return t
}
