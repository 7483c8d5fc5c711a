package stall

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/pace"
)

const (
	// probeWait is how long a probe may take before another is tried.
	probeWait = 30 * time.Second
	// remindEvery is how often the same notice is given.
	remindEvery = 30 * time.Second
	// piece is how much is written at once, so that a slow link shows its progress.
	piece = 128 << 10
)

// A socket counts its calls. It stalls only within one: a reader that takes its time is waiting for nobody.
type socket struct {
	net.Conn
	watch *Watch
	// life ends when the socket is closed, or has stalled.
	life context.Context
	stop context.CancelCauseFunc

	begun, ended atomic.Int64
}

func newSocket(w *Watch) *socket {
	s := &socket{watch: w}
	s.life, s.stop = context.WithCancelCause(context.Background())
	go s.guard()
	return s
}

func (s *socket) begin() { s.begun.Add(1) }

// end returns the error of a call, or the stall that caused it.
func (s *socket) end(err error) error {
	s.ended.Add(1)
	if err != nil && s.life.Err() != nil && context.Cause(s.life) != context.Canceled {
		return context.Cause(s.life)
	}
	return err
}

func (s *socket) Read(p []byte) (int, error) {
	s.begin()
	n, err := s.Conn.Read(p)
	if server := s.watch.server; n > 0 && server.silentSince.Load() != nil {
		server.silentSince.Store(nil)
	}
	return n, s.end(err)
}

func (s *socket) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, piece) {
		s.begin()
		n, err := s.Conn.Write(part)
		written += n
		if err := s.end(err); err != nil {
			return written, err
		}
	}
	return written, nil
}

func (s *socket) Close() error {
	defer s.stop(nil)
	return s.Conn.Close()
}

// quiet reports whether a call is under way, and no more than that many have ended.
func (s *socket) quiet(ended int64) bool { return s.ended.Load() == ended && s.begun.Load() > ended }

// guard runs for as long as the socket is open.
func (s *socket) guard() {
	delay := pace.NoticeDelay(s.watch.server.Timeout)
	var ended int64
	var since time.Time // when it was first seen to be quiet
	for pace.Sleep(s.life, max(delay/4, time.Millisecond)) == nil {
		switch {
		case since.IsZero() || !s.quiet(ended):
			ended, since = s.ended.Load(), time.Time{}
			if s.quiet(ended) {
				since = time.Now()
			}
		case time.Since(since) >= delay:
			if err := s.sitOut(ended, since); err != nil {
				s.watch.fail(err)
				s.stop(err)
			}
		}
	}
}

// sitOut keeps asking about the session until the socket is quiet no more, or fails when the timeout has passed.
func (s *socket) sitOut(ended int64, since time.Time) error {
	server := s.watch.server
	delay := pace.NoticeDelay(server.Timeout)
	var last Report
	notices := &reminder{watch: s.watch}
	over := s.watch.stalling(last, since)
	defer func() { over() }()
	for s.life.Err() == nil && s.quiet(ended) {
		slow := time.AfterFunc(delay, func() { notices.tell(Report{State: Silent}) })
		r, answered := s.watch.ask(s.life, min(probeWait, max(time.Until(since.Add(server.Timeout)), delay)))
		slow.Stop()
		if !s.quiet(ended) {
			break
		}
		if answered {
			server.silentSince.Store(nil)
		} else {
			since = server.heardLast(since)
		}
		passedOn := r.State == Locked && last.State == Locked && r.Holder != last.Holder
		if r.State == Working || r.State == Unknown || passedOn {
			since = time.Now()
		}
		if time.Since(since) >= server.Timeout {
			return server.Expired(r)
		}
		if r.State != Working {
			notices.tell(r)
		}
		if r != last || r.State == Working || r.State == Unknown {
			over()
			over = s.watch.stalling(r, since)
		}
		last = r
		_ = pace.Sleep(s.life, min(delay, time.Until(since.Add(server.Timeout)))) // the loop looks at life
	}
	return nil
}

// heardLast notes that the server has not answered since then, and returns when its silence began.
func (s *Server) heardLast(since time.Time) time.Time {
	if earlier := s.silentSince.Load(); earlier != nil && earlier.Before(since) {
		return *earlier
	}
	s.silentSince.Store(&since)
	return since
}

// A reminder gives notice of a wait when its cause changes, and now and then.
type reminder struct {
	watch *Watch

	mu   sync.Mutex
	last Report
	told time.Time
}

func (n *reminder) tell(r Report) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if r == n.last && time.Since(n.told) < remindEvery {
		return
	}
	n.last, n.told = r, time.Now()
	server := n.watch.server
	text := pace.GivingUp(server.cause(r), server.Timeout)
	if r.State == Unknown {
		text = "waiting: " + server.Name + " does not say whether it is working or waits for a lock"
	}
	n.watch.notice(text)
}
