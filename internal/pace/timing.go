package pace

import (
	"math"
	"time"
)

// timings summarises how long some requests took. It works in logarithms, so
// that differences are ratios and one straggler counts for little.
type timings struct {
	n, sum, squares float64
}

func (t *timings) add(took time.Duration) {
	x := math.Log(float64(max(took, 1)))
	t.n, t.sum, t.squares = t.n+1, t.sum+x, t.squares+x*x
}

// fade halves the weight of what was seen so far.
func (t *timings) fade() { t.n, t.sum, t.squares = t.n/2, t.sum/2, t.squares/2 }

func (t timings) mean() float64 { return t.sum / t.n }

func (t timings) usual() time.Duration { return time.Duration(math.Exp(t.mean())) }

// scatter is the sum of the squared distances from the mean.
func (t timings) scatter() float64 { return max(t.squares-t.sum*t.mean(), 0) }

// even reports whether the times are mostly within a tenth of each other.
func (t timings) even() bool { return math.Sqrt(t.scatter()/t.n) < 0.1 }

// slowestOverUsual returns about how many times as long the slowest tenth of some requests took as
// the usual one. It counts only scatter far beyond that of the requests before them, which was noise.
func slowestOverUsual(after, before timings) float64 {
	const deviations = 1.3 // above which a tenth lie
	noise := 4 * before.scatter() / before.n
	return math.Exp(deviations * math.Sqrt(max(after.scatter()/after.n-noise, 0)))
}

// A ratio is how many times as long one set of requests took as another, with its uncertainty.
type ratio struct{ log, doubt float64 }

func compare(after, before timings) ratio {
	variance := (after.scatter() + before.scatter()) / max(after.n+before.n-2, 1)
	return ratio{after.mean() - before.mean(), math.Sqrt(variance/after.n + variance/before.n)}
}

func (r ratio) value() float64 { return math.Exp(r.log) }

// clearOf reports whether more requests are unlikely to move the ratio to the
// other side of the threshold. A steady server is judged on a few, a noisy one on many.
func (r ratio) clearOf(threshold float64) bool {
	return math.Abs(r.log-math.Log(threshold)) > 2*r.doubt
}

func (r ratio) above(threshold float64) bool { return r.clearOf(threshold) && r.value() > threshold }

func (r ratio) below(threshold float64) bool { return r.clearOf(threshold) && r.value() < threshold }

// The fewest and the most requests that a change is judged on.
const (
	fewest = 3
	most   = 48
)
