package pace

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sluice/sluice/internal/fault"
)

// Sizes bounds the batches of a lane, in rows. The zero Sizes suits reads.
type Sizes struct {
	Start, Max int
	// Pinned, unless 0, replaces both. Only a request that fails for its size lowers it.
	Pinned int
	// Longest is the time that a request should stay under, unless it is 0.
	Longest time.Duration
}

// A Lane carries one kind of request, such as the creates in one table.
type Lane struct {
	*Pacer
	size size // guarded by the Pacer's mutex
}

// Lane returns a new lane.
func (p *Pacer) Lane(s Sizes) *Lane {
	l := &Lane{Pacer: p, size: newSize(s)}
	l.size.hasty = !p.width.pinned
	return l
}

// Next returns how many rows the next batch should hold. Call it once for each
// batch: some answers are trials.
func (l *Lane) Next() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.size.next()
}

// Size returns the lane's usual number of rows.
func (l *Lane) Size() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.size.rows
}

// Sizes returns the bounds that the lane was made with.
func (l *Lane) Sizes() Sizes { return l.size.Sizes }

// Pinned reports whether the user chose the size.
func (l *Lane) Pinned() bool { return l.size.Pinned > 0 }

// Attempts before giving up. A failing request gets its minimum however long
// they take. A contended batch is soon handed back, to be split.
const (
	minAttempts       = 10
	contendedAttempts = 3
)

// Do sends a request of that many rows (0 for a read), as the user that it
// passes to attempt, until the outcome is certain or needs the caller.
//
// It waits out Throttled for as long as it takes, and repeats Transient and
// Unknown until the Pacer's patience ends; the error is then Fatal. A lasting
// Contended comes back as BadRow. TimedOut comes back only if there are rows to
// split. ctx ends the waits; what ends an attempt is up to the attempt.
func (l *Lane) Do(ctx context.Context, rows int, attempt func(user int) error) error {
	meter, _ := ctx.Value(meterKey{}).(*Meter)
	if meter == nil {
		meter = new(Meter)
	}
	delay := backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, MaxInterval: l.longestWait, Multiplier: 2, RandomizationFactor: 0.5,
	}
	var s setbacks
	began, told := time.Now(), false
	var recovered func() // nil until it has failed
	defer func() {
		if recovered != nil {
			recovered()
		}
	}()
	for {
		held, err := l.acquire(ctx)
		if err != nil {
			return err
		}
		meter.Requests.Add(1)
		meter.InFlight.Add(1)
		err = attempt(held.user)
		meter.InFlight.Add(-1)
		if err == nil {
			l.release(&held, l, rows, nil, 0)
			if rows > 0 {
				meter.Rows.Add(int64(rows))
				meter.LastWrite.Store(int64(time.Since(began)))
			}
			return nil
		}
		failure := fault.As(err)
		wait := failure.Wait
		if failure.Class != fault.Throttled || wait == 0 {
			wait = max(wait, delay.NextBackOff())
		}
		l.release(&held, l, rows, failure, wait)
		if failure.Class == fault.Throttled {
			meter.Throttled.Add(1)
		}
		if final := s.verdict(err, rows, l.Pacer); final != nil {
			return final
		}
		if recovered == nil && failure.Class != fault.Throttled {
			recovered = Stalling(ctx, "retrying: "+fault.Brief(err), hiccup)
		}
		if l.punctual && !told && failure.Class != fault.Throttled && time.Since(began) >= NoticeDelay(l.patience) {
			Notice(ctx, GivingUp(cmp.Or(failure.Msg, "the request failed"), l.patience))
			told = true
		}
		if err := l.pause(ctx, held, failure, wait); err != nil {
			return err
		}
	}
}

// setbacks are the failures of one request since it was last throttled, which shows a live server.
type setbacks struct {
	count, contended int
	since            time.Time
}

// verdict returns the error that ends the request, or nil to try again.
func (s *setbacks) verdict(err error, rows int, p *Pacer) error {
	final := *fault.As(err)
	s.count++
	if s.count == 1 {
		s.since = time.Now()
	}
	switch class := final.Class; {
	case class == fault.Throttled:
		s.count = 0
		return nil
	case class == fault.Contended && rows > 0:
		s.contended++
		if s.contended < minAttempts && (rows == 1 || s.contended < contendedAttempts) {
			return nil
		}
		final.Class = fault.BadRow
	case class == fault.Transient, class == fault.Unknown, class == fault.Contended, class == fault.TimedOut && rows <= 1:
		if s.count < minAttempts && !p.punctual || time.Since(s.since) < p.patience {
			return nil
		}
		final.Class, final.Fix = fault.Fatal, "it kept failing; run again to resume"
	default:
		return err
	}
	return &final
}

// A Meter counts the requests made under a context.
type Meter struct {
	Requests, Throttled, InFlight atomic.Int64
	// Rows counts those of the writes that were answered.
	Rows atomic.Int64
	// LastWrite is the [time.Duration] that the last write to succeed took, with its waits.
	LastWrite atomic.Int64
}

type meterKey struct{}

// WithMeter returns a context under which [Lane.Do] counts on m.
func WithMeter(ctx context.Context, m *Meter) context.Context {
	return context.WithValue(ctx, meterKey{}, m)
}
