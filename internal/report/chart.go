package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

// A Chart is one measure over the time of a run. It is drawn in a box of 100 by
// 100 that is stretched to fit, and its labels are text beside it.
type Chart struct {
	Title, Class string
	// Top and End label the axes, and Peak is the greatest value.
	Top, End, Middle, Peak string
	// Area is the points of a polygon.
	Area string
	// Mean is the mean value, and MeanY where its line is.
	Mean, MeanY string
}

func charts(points []runner.Point) []Chart {
	if len(points) == 0 || points[len(points)-1].Seconds == 0 {
		return nil
	}
	points = withoutSlivers(points)
	rate := func(of func(runner.Point) float64) func(before, p runner.Point) float64 {
		return func(before, p runner.Point) float64 {
			return max(of(p)-of(before), 0) / max(p.Seconds-before.Seconds, 0.001)
		}
	}
	return []Chart{
		chart("Throughput: rows written a second", "rows", points, rate(func(p runner.Point) float64 { return p.Rows })),
		chart("Concurrency: requests in flight", "flight", points, func(_, p runner.Point) float64 { return p.InFlight }),
		chart("Throttling: requests refused a second", "throttled", points, rate(func(p runner.Point) float64 { return float64(p.Throttled) })),
	}
}

// withoutSlivers joins each stretch that is too short for its rate to mean anything to the next.
func withoutSlivers(points []runner.Point) (kept []runner.Point) {
	const shortest = 0.05
	end, from := points[len(points)-1], 0.0
	for _, p := range points {
		if p.Seconds-from >= shortest && end.Seconds-p.Seconds >= shortest {
			kept, from = append(kept, p), p.Seconds
		}
	}
	return append(kept, end)
}

func chart(title, class string, points []runner.Point, value func(before, p runner.Point) float64) Chart {
	values, end := make([]float64, len(points)), points[len(points)-1].Seconds
	var before runner.Point
	var mean float64
	for i, p := range points {
		values[i] = value(before, p)
		mean += values[i] * (p.Seconds - before.Seconds) / end
		before = p
	}
	peak := slices.Max(values)
	top := roundUp(peak)
	area, from := "0,100", 0.0
	for i, p := range points {
		y, to := 100-100*values[i]/top, 100*p.Seconds/end
		area, from = area+fmt.Sprintf(" %.2f,%.1f %.2f,%.1f", from, y, to, y), to
	}
	return Chart{
		Title: title, Class: class, Top: number(top), Peak: number(peak), End: Seconds(end), Middle: Seconds(end / 2), Area: area + " 100,100",
		Mean: number(mean), MeanY: fmt.Sprintf("%.1f", 100-100*mean/top),
	}
}

// roundUp returns the least of 1, 2, 5, 10, 20 and so on that is not below v.
func roundUp(v float64) float64 {
	for scale := 1.0; ; scale *= 10 {
		for _, step := range []float64{1, 2, 5} {
			if step*scale >= v {
				return step * scale
			}
		}
	}
}

func number(v float64) string {
	if v < 10 {
		return strconv.FormatFloat(math.Round(v*10)/10, 'f', -1, 64)
	}
	return words.Grouped(int64(math.Round(v)))
}
