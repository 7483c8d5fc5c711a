package odatatest

import (
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// Costs are how long things take. With none, there are no limits either.
type Costs struct {
	// Latency is a request's way there and back.
	Latency time.Duration
	// PerRequest and PerWrite are the server's own work, for a request and for each row that it writes.
	PerRequest, PerWrite time.Duration
}

const (
	window      = 5 * time.Minute
	maxRequests = 6000
)

// limits are those that Microsoft documents for one user.
type limits struct {
	Costs
	// running has a place for each request that is worked on. Up to admitted more wait for one.
	running  chan struct{}
	admitted int
	// maxWork is the execution time that a window allows, unless it is 0.
	maxWork  time.Duration
	charging sync.Mutex

	mu       sync.Mutex
	inFlight int
	recent   []spent
	work     time.Duration // of recent
}

type spent struct {
	at   time.Time
	work time.Duration
}

func newLimits(c Config) *limits {
	if c.Product == BusinessCentral {
		return &limits{Costs: c.Costs, running: make(chan struct{}, 5), admitted: 100}
	}
	return &limits{Costs: c.Costs, running: make(chan struct{}, 52), admitted: 52, maxWork: 1200 * time.Second}
}

// run takes as long as the request would.
func (l *limits) run(answer func() response) response {
	if l.Costs == (Costs{}) {
		return answer()
	}
	time.Sleep(l.Latency / 2)
	defer time.Sleep(l.Latency / 2)
	got, work, admitted := l.begin(answer)
	if !admitted {
		return got
	}
	time.Sleep(work)
	<-l.running

	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight--
	return got
}

// begin admits a request, and charges all its work at once. Requests that arrive together cannot overdraw the allowance.
func (l *limits) begin(answer func() response) (got response, work time.Duration, admitted bool) {
	if l.maxWork > 0 {
		l.charging.Lock()
		defer l.charging.Unlock()
	}
	refusal, wait := l.admit()
	if refusal != "" {
		got = jsonResponse(http.StatusTooManyRequests, map[string]any{"error": map[string]any{"code": "", "message": refusal}})
		got.header.Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		return got, 0, false
	}
	l.running <- struct{}{}
	got = answer()
	work = l.PerRequest + time.Duration(got.writes)*l.PerWrite
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent, l.work = append(l.recent, spent{time.Now(), work}), l.work+work
	return got, work, true
}

func (l *limits) admit() (refusal string, wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.recent) > 0 && time.Since(l.recent[0].at) >= window {
		l.recent, l.work = l.recent[1:], l.work-l.recent[0].work
	}
	switch {
	case l.inFlight >= l.admitted:
		return "Number of concurrent requests exceeded the limit.", time.Second
	case len(l.recent) >= maxRequests:
		return "Number of requests exceeded the limit of 6000 over time window of 300 seconds.", window - time.Since(l.recent[0].at)
	case l.maxWork > 0 && l.work >= l.maxWork:
		left, last := l.work, 0
		for ; left >= l.maxWork; last++ {
			left -= l.recent[last].work
		}
		return "Combined execution time of incoming requests exceeded limit.", window - time.Since(l.recent[last-1].at)
	}
	l.inFlight++
	return "", 0
}
