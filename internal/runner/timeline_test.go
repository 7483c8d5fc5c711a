package runner

import "testing"

func TestABatchIsSpreadOverTheTimeThatItTook(t *testing.T) {
	// Two writers each take two seconds for 100 rows, and end a moment apart.
	var line timeline
	var rows float64
	for tenth := 1; tenth <= 61; tenth++ {
		now := float64(tenth) / 10
		if tenth >= 20 && tenth%20 <= 1 {
			line.spread(100, now-2, now)
			rows += 100
		}
		line.add(Point{Seconds: now, Rows: rows})
	}
	points := line.until(7)
	var before Point
	for _, p := range points {
		if rate := (p.Rows - before.Rows) / (p.Seconds - before.Seconds); rate > 100.1 || rate < 0 {
			t.Errorf("at %v s the rate is %v, and the writers manage 100", p.Seconds, rate)
		}
		before = p
	}
	if before.Seconds != 7 || before.Rows != 600 {
		t.Errorf("it ends at %+v", before)
	}
}
