package pace

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// Silence is how long work may go without an answer before it has stalled.
	Silence = 30 * time.Second
	// hiccup is how long a request may keep failing before that counts as a stall.
	hiccup = time.Second
)

// SilenceOf returns when a wait that is given up after timeout has stalled.
func SilenceOf(timeout time.Duration) time.Duration { return min(Silence, timeout/2) }

// Stalls collects what the work under a context is waiting for. The zero value is ready.
type Stalls struct {
	mu    sync.Mutex
	waits []*wait
}

// A wait is a stall once it has lasted for its grace.
type wait struct {
	reason string
	since  time.Time
	grace  time.Duration
}

type stallsKey struct{}

// WithStalls returns a context whose waits are told to s.
func WithStalls(ctx context.Context, s *Stalls) context.Context {
	return context.WithValue(ctx, stallsKey{}, s)
}

// Reason returns why the work has stalled, or "" if it has not.
func (s *Stalls) Reason() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.waits {
		if time.Since(w.since) >= w.grace {
			return w.reason
		}
	}
	return ""
}

// Stalling begins a wait, which is a stall unless over is called within the
// grace. The reason must hold no value of a row.
//
// When a wait ends, the others with its reason start again: one slow request is
// no stall while the server answers the rest.
func Stalling(ctx context.Context, reason string, grace time.Duration) (over func()) {
	s, _ := ctx.Value(stallsKey{}).(*Stalls)
	if s == nil {
		return func() {}
	}
	own := &wait{reason, time.Now(), grace}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waits = append(s.waits, own)
	return func() { s.end(own) }
}

func (s *Stalls) end(over *wait) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waits = slices.DeleteFunc(s.waits, func(w *wait) bool { return w == over })
	for _, w := range s.waits {
		if w.reason == over.reason {
			w.since = time.Now()
		}
	}
}

// NoAnswer spells the reason of a wait for a server.
func NoAnswer(server string) string { return "no answer from " + server }
