package pace

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/simulator/capacity"
)

func TestWhatDoRepeats(t *testing.T) {
	const forever = 1 << 30
	for _, tc := range []struct {
		name     string
		class    fault.Class
		rows     int
		failures int
		attempts int // 0 for "more than the minimum"
		want     fault.Class
		ok       bool
	}{
		{name: "a throttle is waited out however often it comes", class: fault.Throttled, rows: 5, failures: 500, attempts: 501, ok: true},
		{name: "a lost reply is sent again", class: fault.Unknown, rows: 5, failures: 3, attempts: 4, ok: true},
		{name: "an outage outlasts the patience", class: fault.Transient, rows: 5, failures: forever, want: fault.Fatal},
		{name: "a bad row is the caller's", class: fault.BadRow, rows: 5, failures: forever, attempts: 1, want: fault.BadRow},
		{name: "a timeout with rows to split is the caller's", class: fault.TimedOut, rows: 5, failures: forever, attempts: 1, want: fault.TimedOut},
		{name: "a timeout of one row is sent again", class: fault.TimedOut, rows: 1, failures: 2, attempts: 3, ok: true},
		{name: "a batch that keeps deadlocking is soon split", class: fault.Contended, rows: 5, failures: forever, attempts: 3, want: fault.BadRow},
		{name: "a row that keeps deadlocking gets every chance", class: fault.Contended, rows: 1, failures: forever, attempts: 10, want: fault.BadRow},
		{name: "anything unclassified stops", class: fault.Fatal, rows: 5, failures: forever, attempts: 1, want: fault.Fatal},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				attempts := 0
				err := New(Config{}).Lane(bulk).Do(t.Context(), tc.rows, func(int) error {
					attempts++
					if attempts > tc.failures {
						return nil
					}
					return &fault.Error{Class: tc.class}
				})
				if tc.ok != (err == nil) || !tc.ok && !fault.Is(err, tc.want) {
					t.Errorf("Do = %#v", err)
				}
				if tc.attempts != attempts && (tc.attempts != 0 || attempts <= minAttempts) {
					t.Errorf("%d attempts, want %d", attempts, tc.attempts)
				}
			})
		})
	}
}

func TestRetryAfterIsObeyedAndShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(Config{})
		lane, began := p.Lane(bulk), time.Now()
		var wg sync.WaitGroup
		var sent []time.Duration
		wg.Go(func() {
			_ = lane.Do(t.Context(), 1, func(int) error {
				sent = append(sent, time.Since(began))
				if len(sent) == 1 {
					return &fault.Error{Class: fault.Throttled, Limit: fault.LimitTime, Wait: 7 * time.Minute}
				}
				return nil
			})
		})
		synctest.Wait()
		if s := p.Status(); s.Waiting != 1 || s.Next.Reason != "throttled: execution time limit" || s.Next.Until != began.Add(7*time.Minute) {
			t.Errorf("status = %+v", s)
		}
		// Every request so far was refused, so a new one waits too.
		_ = lane.Do(t.Context(), 1, func(int) error {
			if waited := time.Since(began); waited < 7*time.Minute {
				t.Errorf("another request went after %v", waited)
			}
			return nil
		})
		wg.Wait()
		if len(sent) != 2 || sent[1] != 7*time.Minute {
			t.Errorf("sent at %v", sent)
		}
	})
}

func TestOneRefusalDoesNotStopTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		lane, began := New(Config{}).Lane(bulk), time.Now()
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				for range 5 {
					_ = lane.Do(ctx, 1, func(int) error { time.Sleep(time.Second); return nil })
				}
			})
		}
		synctest.Wait()
		stopped := make(chan error)
		go func() {
			stopped <- lane.Do(ctx, 1, func(int) error { return &fault.Error{Class: fault.Throttled, Wait: time.Hour} })
		}()
		wg.Wait()
		if time.Since(began) != 5*time.Second {
			t.Errorf("the others took %v", time.Since(began))
		}
		cause := errors.New("stop")
		cancel(cause)
		if <-stopped != cause {
			t.Error("the wait did not end with its context")
		}
	})
}

func TestPinsHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := capacity.Contact()
		tr := load(1, 0, p, capacity.CreateMultiple, Config{Parallel: 2}, Sizes{Start: 100, Max: 1000, Pinned: 25}, 2)
		want := 2 * 25 / (p.RTT + p.Work(capacity.CreateMultiple, 25)).Seconds()
		if got := tr.rate(p, 0, 2); got > want || got < 0.99*want {
			t.Errorf("%.1f rows/s, and two threads of 25 rows make %.1f", got, want)
		}
	})
}

func TestBatchesStayUnderTheirLongest(t *testing.T) {
	s := newSize(Sizes{Start: 100, Max: 1000, Longest: time.Second})
	for range 200 {
		rows := s.next()
		s.succeeded(rows, 100*time.Millisecond+time.Duration(rows)*40*time.Millisecond, true)
	}
	if s.rows < 15 || s.rows > 22 {
		t.Errorf("the size settled at %d, and 22 rows fit in the second", s.rows)
	}
}

func TestAStrayTimeoutDoesNotShrinkTheBatches(t *testing.T) {
	s := newSize(Sizes{Start: 100, Max: 100})
	for i := range 1000 {
		s.succeeded(100, time.Second, false)
		if i%20 == 0 {
			s.tooLarge(100)
		}
	}
	if s.rows != 100 {
		t.Errorf("the size fell to %d", s.rows)
	}
}
