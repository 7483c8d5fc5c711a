package pace

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/simulator/capacity"
)

var limits = map[capacity.Limit]fault.Limit{
	capacity.Requests: fault.LimitRequests, capacity.Execution: fault.LimitTime, capacity.Concurrency: fault.LimitConcurrency,
}

// A trace is what a client achieved, window by window.
type trace struct {
	rows                []atomic.Int64
	requests, throttled int64
}

func (tr *trace) rate(p capacity.Profile, from, to int) float64 {
	var rows int64
	for i := from; i < to; i++ {
		rows += tr.rows[i].Load()
	}
	return float64(rows) / (float64(to-from) * p.Window.Seconds())
}

// load keeps a pacer as busy as the engine would, for some windows.
// noise stretches each round trip by up to that many times the request's work.
func load(seed uint64, noise float64, p capacity.Profile, kind capacity.Kind, c Config, sizes Sizes, windows int) *trace {
	tr := &trace{rows: make([]atomic.Int64, windows+10)}
	model, began := capacity.New(p, seed), time.Now()
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 1))
	var meter Meter
	ctx, cancel := context.WithTimeout(WithMeter(context.Background(), &meter), time.Duration(windows)*p.Window)
	defer cancel()
	pacer := New(c)
	pacer.Hint(p.Hint)
	lane := pacer.Lane(sizes)

	var send func(rows int)
	send = func(rows int) {
		err := lane.Do(ctx, rows, func(user int) error {
			ticket, refusal := model.Call(capacity.Request{User: fmt.Sprint(user), Kind: kind, Rows: rows})
			switch {
			case refusal != nil:
				return &fault.Error{Class: fault.Throttled, Limit: limits[refusal.Limit], Wait: refusal.RetryAfter}
			case ticket.TimesOut:
				return &fault.Error{Class: fault.TimedOut}
			}
			mu.Lock()
			delay := time.Duration(noise * random.Float64() * float64(ticket.Work))
			mu.Unlock()
			time.Sleep(delay)
			tr.rows[time.Since(began)/p.Window].Add(int64(rows))
			return nil
		})
		if fault.Is(err, fault.TimedOut) {
			send(rows / 2)
			send(rows - rows/2)
		}
	}
	var wg sync.WaitGroup
	freed := make(chan struct{}, 4096)
	for running := 0; ctx.Err() == nil; running++ {
		rows := lane.Next()
		for ; running >= pacer.Width(); running-- {
			<-freed
		}
		wg.Go(func() {
			send(rows)
			freed <- struct{}{}
		})
		time.Sleep(time.Nanosecond) // so that the seed, and not the scheduler, decides the order of the requests
	}
	wg.Wait()
	tr.requests, tr.throttled = meter.Requests.Load(), meter.Throttled.Load()
	return tr
}

var bulk = Sizes{Start: 100, Max: 1000, Longest: 30 * time.Second}

func contact(change func(*capacity.Profile)) capacity.Profile {
	p := capacity.Contact()
	change(&p)
	return p
}

func TestNearTheCeilingWithNoSettings(t *testing.T) {
	for _, tc := range []struct {
		name    string
		profile capacity.Profile
		users   int
		batch   bool
		noise   float64
		// lost is the share of the ceiling that the server itself puts out of reach.
		lost float64
	}{
		{name: "contact", profile: capacity.Contact()},
		{name: "custom table", profile: capacity.Custom()},
		{name: "times that vary twofold", profile: capacity.Contact(), noise: 1},
		{name: "times that vary twofold on a custom table", profile: capacity.Custom(), noise: 1},
		{name: "times that vary twofold on ten servers", profile: contact(func(p *capacity.Profile) { p.Servers, p.Hint = 10, 40 }), noise: 1},
		{name: "two users", profile: capacity.Contact(), users: 2},
		{name: "four users, who outrun the database", profile: capacity.Contact(), users: 4},
		{name: "one server", profile: contact(func(p *capacity.Profile) { p.Servers, p.Hint = 1, 4 })},
		{name: "ten servers", profile: contact(func(p *capacity.Profile) { p.Servers, p.Hint = 10, 40 })},
		{name: "bulk saves half", profile: contact(func(p *capacity.Profile) { p.CreateMultiple.Row = p.Single.Row / 2 })},
		{name: "bulk saves nothing", profile: contact(func(p *capacity.Profile) { p.CreateMultiple.Row = p.Single.Row })},
		{name: "ten servers and bulk saves nothing", profile: contact(func(p *capacity.Profile) { p.Servers, p.CreateMultiple.Row = 10, p.Single.Row })},
		{name: "no bulk messages", profile: capacity.Contact(), batch: true},
		{name: "hint far too low", profile: contact(func(p *capacity.Profile) { p.Servers, p.Hint = 10, 1 })},
		{name: "hint far too high for a weak database", profile: contact(func(p *capacity.Profile) { p.Hint, p.Knee = 52, 4 })},
		{name: "hint far too high for one server", profile: contact(func(p *capacity.Profile) { p.Hint, p.Servers = 100, 1 })},
		{name: "long round trip", profile: contact(func(p *capacity.Profile) { p.RTT, p.Hint = 3*time.Second, 2 })},
		{name: "timeouts above 150 rows", profile: contact(func(p *capacity.Profile) { p.TimeoutAbove = 150 })},
		{name: "timeouts above 40 rows", profile: contact(func(p *capacity.Profile) { p.TimeoutAbove = 40 })},
		{name: "pushing on lengthens the waits", profile: contact(func(p *capacity.Profile) { p.Penalty = time.Second })},
		{name: "a weak database, a high hint and timeouts", profile: contact(func(p *capacity.Profile) { p.Knee, p.Hint, p.TimeoutAbove = 6, 52, 60 })},
		{name: "few requests allowed", profile: contact(func(p *capacity.Profile) { p.MaxRequests = 60 })},
		{name: "few in flight allowed", profile: contact(func(p *capacity.Profile) { p.MaxConcurrent = 8 })},
		{name: "a clock 100 times as fast", profile: capacity.Contact().Scaled(100)},
		{
			name: "a fast clock with waits of whole seconds", profile: contact(func(p *capacity.Profile) { *p = p.Scaled(60); p.RetryStep = time.Second }),
			lost: 0.1,
		}, // each window of 5 s ends in a wait that is rounded up by half a second
	} {
		t.Run(tc.name, func(t *testing.T) {
			for seed := range uint64(2) {
				synctest.Test(t, func(t *testing.T) {
					p, users, kind, sizes := tc.profile, max(tc.users, 1), capacity.CreateMultiple, bulk
					if tc.batch {
						kind, sizes = capacity.Batch, Sizes{Start: 50, Max: 250, Longest: 30 * time.Second}
					}
					best := sizes.Max
					if p.TimeoutAbove > 0 {
						best = p.TimeoutAbove
					}
					const windows = 36 // three hours
					ceiling := p.Ceiling(kind, best, users) * (1 - tc.lost)
					tr := load(seed, tc.noise, p, kind, Config{Users: users}, sizes, windows)
					first, early, all := tr.rate(p, 0, 1)/ceiling, tr.rate(p, 1, 9)/ceiling, tr.rate(p, 1, windows)/ceiling
					t.Logf("of the ceiling: first window %.2f, next eight %.2f, all %.2f; %d of %d requests refused", first, early, all, tr.throttled, tr.requests)
					if first < 0.7 && p.MaxRequests > 100 {
						t.Errorf("seed %d: %.2f of the ceiling in the first window; finding the settings should cost less", seed, first)
					}
					if early < 0.9 || all < 0.9 {
						t.Errorf("seed %d: %.2f of the ceiling in the eight windows after the first, and %.2f over %d; want 0.9", seed, early, all, windows)
					}
				})
			}
		})
	}
}

func TestPeersDivideTheHint(t *testing.T) {
	var peers atomic.Int64
	shared := Config{Users: 2, Peers: func() int { return int(peers.Load()) }}
	pinned := shared
	pinned.Parallel = 5
	for _, tc := range []struct {
		name              string
		config            Config
		hint, peers, want int
	}{
		{"a lone process starts at its own width", shared, 2, 1, 2 * startWidth},
		{"each takes an equal part for every user", shared, 6, 4, 3},
		{"with no hint they divide the starting width", shared, 0, 2, startWidth},
		{"none is left with nothing", shared, 2, 100, 1},
		{"a pinned width is each one's own", pinned, 6, 4, 10},
	} {
		t.Run(tc.name, func(t *testing.T) {
			p := New(tc.config)
			p.Hint(tc.hint)
			peers.Store(int64(tc.peers))
			if p.Width() != tc.want {
				t.Errorf("Width = %d, want %d", p.Width(), tc.want)
			}
		})
	}
}

func TestLuckyFirstRequestsDoNotKeepALoadNarrow(t *testing.T) {
	for _, seed := range []uint64{34, 49, 54} { // whose first requests are all quick
		synctest.Test(t, func(t *testing.T) {
			p := contact(func(p *capacity.Profile) { p.Servers, p.Hint = 10, 40 })
			share := load(seed, 1, p, capacity.CreateMultiple, Config{}, bulk, 5).rate(p, 1, 5) / p.Ceiling(capacity.CreateMultiple, bulk.Max, 1)
			if share < 0.6 {
				t.Errorf("seed %d: %.2f of the ceiling", seed, share)
			}
		})
	}
}
