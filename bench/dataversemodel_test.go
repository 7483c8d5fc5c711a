//go:build bench

package bench

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/simulator/capacity"
)

// A sustained rate is taken over this many limit windows, after one to settle.
const windows = 4

// rates are rows a second, in the first window and in those after it.
type rates struct{ first, sustained float64 }

// clock reads a row counter at the end of the first window and of the last.
func clock(p capacity.Profile, rows func() int) rates {
	time.Sleep(p.Window)
	first := rows()
	time.Sleep(windows * p.Window)
	return rates{float64(first) / p.Window.Seconds(), float64(rows()-first) / (windows * p.Window).Seconds()}
}

// fixed is a client with set threads and batch size, each thread obeying
// Retry-After. It drives the simulator's limits and costs directly, so it pays
// for no metadata, matching or journal.
func fixed(t *testing.T, p capacity.Profile, kind capacity.Kind, threads, size int) (got rates) {
	synctest.Test(t, func(t *testing.T) {
		model := capacity.New(p, 1)
		ctx, stop := context.WithCancel(t.Context())
		var rows atomic.Int64
		var wg sync.WaitGroup
		for range threads {
			wg.Go(func() {
				for ctx.Err() == nil {
					if ticket, refusal := model.Call(capacity.Request{Kind: kind, Rows: size}); refusal != nil {
						time.Sleep(refusal.RetryAfter)
					} else if !ticket.TimesOut {
						rows.Add(int64(size))
					}
				}
			})
		}
		got = clock(p, func() int { return int(rows.Load()) })
		stop()
		wg.Wait()
	})
	return got
}

// search returns the best of 104 pairings of threads and batch size. It runs all that could win.
func search(t *testing.T, p capacity.Profile) (best rates, setting string) {
	type pairing struct {
		threads, size int
		bound         float64
	}
	var pairings []pairing
	for _, threads := range []int{1, 2, 4, 6, 8, 12, 16, 24, 32, 40, 52, 64, 128} {
		for _, size := range []int{10, 25, 40, 100, 150, 250, 500, 1000} {
			if p.TimeoutAbove > 0 && size > p.TimeoutAbove {
				continue
			}
			round := float64(threads * size)
			unhindered := round / (p.RTT + p.Work(capacity.CreateMultiple, size)).Seconds()
			// One round may be sent before the measurement and answered within it.
			bound := min(unhindered, p.Ceiling(capacity.CreateMultiple, size, 1)) + round/(windows*p.Window).Seconds()
			pairings = append(pairings, pairing{threads, size, bound})
		}
	}
	slices.SortStableFunc(pairings, func(a, b pairing) int { return cmp.Compare(b.bound, a.bound) })
	for _, c := range pairings {
		if c.bound < best.sustained {
			break
		}
		if got := fixed(t, p, capacity.CreateMultiple, c.threads, c.size); got.sustained > best.sustained {
			best, setting = got, fmt.Sprintf("%d x %d", c.threads, c.size)
		}
	}
	return best, setting
}

// drawServer returns the environment of that seed. Its limits are Microsoft's, and the rest is drawn.
func drawServer(seed uint64) capacity.Profile {
	random := rand.New(rand.NewPCG(seed, 0))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
	milliseconds := func(low, high float64) time.Duration {
		return time.Duration(between(low, high) * float64(time.Millisecond)).Round(100 * time.Microsecond)
	}
	p := capacity.Contact()
	p.Servers = 1 + random.IntN(10)
	p.RTT = milliseconds(20, 2000)
	p.CreateMultiple = capacity.Cost{Request: milliseconds(50, 500), Row: milliseconds(5, 150)}
	p.Knee = math.Round(between(4, 100))
	p.Hint = 4 * p.Servers
	if random.IntN(2) == 0 {
		p.Hint = int(between(1, 100))
	}
	if random.IntN(4) == 0 {
		p.TimeoutAbove = int(between(40, 600))
	}
	if random.IntN(5) == 0 {
		p.Penalty = time.Second
	}
	return p
}

func describeServer(p capacity.Profile) string {
	return fmt.Sprintf("%d servers, hint %d, full at %.0f, round trip %v, %v + %v a row, timeout above %d, penalty %v",
		p.Servers, p.Hint, p.Knee, p.RTT, p.CreateMultiple.Request, p.CreateMultiple.Row, p.TimeoutAbove, p.Penalty)
}

var limits = map[capacity.Limit]fault.Limit{
	capacity.Requests: fault.LimitRequests, capacity.Execution: fault.LimitTime, capacity.Concurrency: fault.LimitConcurrency,
}

// paced is Sluice's pacer, fed as the engine feeds it, on the simulator's limits and costs with no rows or HTTP.
func paced(t *testing.T, p capacity.Profile) (got rates) {
	synctest.Test(t, func(t *testing.T) {
		model, pacer := capacity.New(p, 1), pace.New(pace.Config{})
		pacer.Hint(p.Hint)
		lane := pacer.Lane(pace.Sizes{Start: 100, Max: 1000, Longest: 30 * time.Second})
		// The client reads the table's definition before it writes.
		_ = lane.Do(t.Context(), 0, func(int) error { model.Call(capacity.Request{Kind: capacity.Read}); return nil })
		var written atomic.Int64
		var send func(ctx context.Context, rows int)
		send = func(ctx context.Context, rows int) {
			part := lane.Size()
			if rows <= 2*part {
				err := lane.Do(ctx, rows, func(int) error { return call(model, rows) })
				if err == nil {
					written.Add(int64(rows))
				}
				if !fault.Is(err, fault.TimedOut) {
					return
				}
				part = (rows + 1) / 2
			}
			for ; rows > 0; rows -= part {
				send(ctx, min(part, rows))
			}
		}
		ctx, stop := context.WithCancel(t.Context())
		go func() {
			got = clock(p, func() int { return int(written.Load()) })
			stop()
		}()
		workers := pace.NewWorkers(ctx)
		for ctx.Err() == nil {
			rows := lane.Next()
			_ = workers.Start(lane.Width, func(ctx context.Context) error { send(ctx, rows); return nil }) // fails only once stopped
		}
		_ = workers.Finish(nil)
	})
	return got
}

// call creates that many rows, and classifies the answer as the endpoint does.
func call(model *capacity.Model, rows int) error {
	switch ticket, refusal := model.Call(capacity.Request{Kind: capacity.CreateMultiple, Rows: rows}); {
	case refusal != nil:
		return &fault.Error{Class: fault.Throttled, Limit: limits[refusal.Limit], Wait: refusal.RetryAfter}
	case ticket.TimesOut:
		return &fault.Error{Class: fault.TimedOut}
	}
	return nil
}
