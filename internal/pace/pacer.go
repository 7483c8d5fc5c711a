// Package pace finds how many requests to keep in flight and how many rows to
// put in each, and holds the one retry loop.
//
// Three rules work side by side. The width grows while the destination keeps
// up (width.go). Each user stays close to the allowance that refusals reveal
// (quota.go). Each kind of write tries larger and smaller batches, and keeps
// what costs least for a row (size.go). They judge a change on rounds of requests,
// so they hold for a server of any speed. The package does no I/O.
package pace

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/fault"
)

// Config describes a destination.
type Config struct {
	// Users is the number of identities, each with an allowance of its own. The default is 1.
	Users int
	// Parallel pins the requests in flight for each user, unless it is 0.
	Parallel int
	// Peers, if set, returns how many processes are using the same allowances now, with this one.
	Peers func() int
	// Patience is how long a request may keep failing before it is given up.
	Patience time.Duration
	// LongestWait bounds the pause after a failure. The default is an eighth of Patience.
	LongestWait time.Duration
	// Punctual gives a request up when Patience ends, however few its attempts, and gives a [Notice] before that.
	Punctual bool
}

// A Pacer admits the requests to one destination, for every transfer and lookup.
type Pacer struct {
	patience, longestWait time.Duration
	punctual              bool
	peers                 func() int

	mu       sync.Mutex
	changed  chan struct{} // closed and replaced whenever a request may have become admissible
	width    width
	users    []quota
	inFlight int
	waits    map[*Pause]struct{}
}

// New returns a Pacer.
func New(c Config) *Pacer {
	users, patience := max(c.Users, 1), cmp.Or(c.Patience, 2*time.Minute)
	if c.Peers == nil {
		c.Peers = func() int { return 1 }
	}
	return &Pacer{
		peers:       c.Peers,
		patience:    patience,
		punctual:    c.Punctual,
		longestWait: cmp.Or(c.LongestWait, patience/8),
		changed:     make(chan struct{}),
		width:       newWidth(users, c.Parallel),
		users:       make([]quota, users),
		waits:       map[*Pause]struct{}{},
	}
}

// Hint passes on the concurrency that the server advises for one user.
func (p *Pacer) Hint(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.width.hint = n * len(p.users)
}

// Confine passes on a concurrency that costs one user nothing, and the most that the
// destination takes of one. It is for use before the first write.
func (p *Pacer) Confine(least, most int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.width.pinned {
		p.width.hint, p.width.ceiling = least*len(p.users), most*len(p.users)
		p.width.floor = p.width.hint
		p.width.set(p.width.hint, level{})
	}
}

// limit returns how many requests may be in flight. Among peers it is at most
// an equal part of the hint: each feels only a part of the slowdown that its own
// step causes, so left to themselves they would all go too wide.
func (p *Pacer) limit() int {
	peers := p.peers()
	if peers <= 1 || p.width.pinned {
		return p.width.admitted()
	}
	return min(p.width.admitted(), max(cmp.Or(p.width.hint, len(p.users)*startWidth)/peers, 1))
}

// Width returns how many requests a caller should have under way: those that
// may be in flight, and those that are waiting out a refusal.
func (p *Pacer) Width() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	limit, allowed, parked := p.limit(), 0, 0
	for i := range p.users {
		allowed += p.users[i].allowed(limit)
		parked += p.users[i].parked
	}
	if p.width.pinned {
		return min(allowed, limit)
	}
	return min(allowed, limit+parked)
}

// A Pause is why a request is waiting, and until when.
type Pause struct {
	Reason string
	Until  time.Time
}

// Status is a Pacer at one moment.
type Status struct {
	InFlight, Waiting int
	// Next is the wait that ends first, if any request is waiting.
	Next Pause
}

// Status returns what the Pacer is doing.
func (p *Pacer) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := Status{InFlight: p.inFlight, Waiting: len(p.waits)}
	for w := range p.waits {
		if s.Next.Until.IsZero() || w.Until.Before(s.Next.Until) {
			s.Next = *w
		}
	}
	return s
}

// A permit is the right to send one request.
type permit struct {
	user     int
	sent     time.Time
	inFlight int // with this one
	round    int
	steady   bool // the width was not being searched
	halts    bool // it was refused, and its user waits with it
}

func (p *Pacer) acquire(ctx context.Context) (permit, error) {
	for {
		if err := context.Cause(ctx); err != nil {
			return permit{}, err
		}
		p.mu.Lock()
		if user := p.freeUser(); user >= 0 {
			now := time.Now()
			p.inFlight++
			p.users[user].send(now)
			round := p.width.send()
			granted := permit{user: user, sent: now, inFlight: p.inFlight, round: round, steady: p.width.steady()}
			p.mu.Unlock()
			return granted, nil
		}
		changed := p.changed
		p.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// freeUser returns the least busy user who may send, or -1.
func (p *Pacer) freeUser() int {
	best, limit := -1, p.limit()
	if p.inFlight >= limit {
		return best
	}
	for i := range p.users {
		if u := &p.users[i]; u.open(limit) && (best < 0 || u.slots() < p.users[best].slots()) {
			best = i
		}
	}
	return best
}

// release learns from a request's outcome. failure is nil on success.
func (p *Pacer) release(held *permit, l *Lane, rows int, failure *fault.Error, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.broadcast()
	now := time.Now()
	user := &p.users[held.user]
	took := now.Sub(held.sent)
	p.inFlight--
	p.width.end(held.round)

	if failure != nil && failure.Class == fault.Throttled {
		remedied := failure.Limit == fault.LimitRequests && l.size.tooMany(rows)
		held.halts = user.refused(now, failure.Limit, wait, remedied, p.peers())
		p.width.echoed(took)
		p.width.refused()
		return
	}
	user.answered(now, took)
	switch {
	case rows == 0 && failure == nil:
		p.width.echoed(took)
	case rows == 0:
	case failure == nil:
		p.written(*held, l, rows, took)
	case failure.Class == fault.TooLarge || failure.Class == fault.TimedOut:
		l.size.tooLarge(rows)
	}
}

// written learns from a write that succeeded. The width and the size both change
// how long a request takes, so only one of them is on trial at a time.
func (p *Pacer) written(held permit, l *Lane, rows int, took time.Duration) {
	w, s := &p.width, &l.size
	// A confined width starts close to its best, and has no long search ahead.
	if w.ramping && w.floor == 1 && !w.stepping() && s.tooSlowToRamp(rows, took-w.roundTrip) {
		s.shorten(took - w.roundTrip)
		w.settle(w.limit) // the next step is compared with the shorter requests
	}
	w.observe(held, kind{l, rows}, took, s.trial > 0)
	usual := s.rows
	s.succeeded(rows, took, held.steady && w.steady())
	if s.rows != usual {
		w.abandon()
	}
	if !w.ramping && !w.confirming {
		s.restore()
	}
}

// pause waits, and shows why. A refused request keeps its user's slot meanwhile.
func (p *Pacer) pause(ctx context.Context, held permit, failure *fault.Error, wait time.Duration) error {
	throttled := failure.Class == fault.Throttled
	shown := &Pause{Reason: "retrying: " + cmp.Or(failure.Msg, "the request failed"), Until: time.Now().Add(wait)}
	if throttled {
		shown.Reason = "throttled: " + failure.Limit.String()
	}
	p.mu.Lock()
	p.waits[shown] = struct{}{}
	p.mu.Unlock()

	err := Sleep(ctx, wait)

	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.waits, shown)
	if throttled {
		p.users[held.user].woke(held.halts)
		p.broadcast()
	}
	return err
}

func (p *Pacer) broadcast() {
	close(p.changed)
	p.changed = make(chan struct{})
}

// Sleep waits for d, or returns the reason why ctx ended first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
