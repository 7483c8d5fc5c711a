package capacity

import "time"

// A budget is a sliding-window limit, kept as a fixed stock of units that each
// come back one window after they were spent.
//
// Spending more than is free borrows the units due back soonest, which then
// stay out for a further window. So no unit is used twice in a window, and a
// client gains nothing from one huge request admitted just under the limit.
type budget struct {
	window time.Duration
	lots   []lot // by the time they come back; empty if there is no limit
}

type lot struct {
	back  time.Duration // on the model's clock
	units int64
}

func newBudget(units int64, window time.Duration) budget {
	if units <= 0 || window <= 0 {
		return budget{}
	}
	return budget{window, []lot{{0, units}}}
}

// wait is the time until something can be spent.
func (b *budget) wait(now time.Duration) time.Duration {
	if len(b.lots) == 0 {
		return 0
	}
	return max(0, b.lots[0].back-now)
}

// free counts the units that can be spent without borrowing.
func (b *budget) free(now time.Duration) int64 {
	if len(b.lots) == 0 || b.lots[0].back > now {
		return 0
	}
	for len(b.lots) > 1 && b.lots[1].back <= now {
		b.lots[1].units += b.lots[0].units
		b.lots = b.lots[1:]
	}
	return b.lots[0].units
}

func (b *budget) spend(now time.Duration, units int64) {
	for units > 0 && len(b.lots) > 0 {
		first := &b.lots[0]
		taken := lot{max(now, first.back) + b.window, min(units, first.units)}
		units -= taken.units
		first.units -= taken.units
		if first.units == 0 {
			b.lots = b.lots[1:]
		}
		if last := len(b.lots) - 1; last >= 0 && b.lots[last].back == taken.back {
			b.lots[last].units += taken.units
		} else {
			b.lots = append(b.lots, taken)
		}
	}
}
