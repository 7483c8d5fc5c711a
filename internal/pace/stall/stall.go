// Package stall ends the wait for a database server that is locked or silent,
// and leaves alone one that is working.
//
// A socket on which nothing moves looks the same in all three cases. So when
// one has been quiet for some seconds, a second connection asks the server what
// that session is doing. A session that is never quiet costs no query.
package stall

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
)

// DefaultTimeout outlasts a restart or a failover.
const DefaultTimeout = 5 * time.Minute

// ParseTimeout reads a timeout as a user writes it.
func ParseTimeout(text string) (time.Duration, error) {
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout <= 0 {
		return 0, fault.Invalidf(fault.Pos{}, "timeout takes a length of time, such as 30s or 10m")
	}
	return timeout, nil
}

// A Server is what the sessions of one database share.
type Server struct {
	// Name holds no credentials.
	Name    string
	Timeout time.Duration
	// silentSince is set while it answers on no connection, so that each new one need not wait as long again.
	silentSince atomic.Pointer[time.Time]
	lastStall   atomic.Pointer[closure]
}

// A closure is why and when a session was closed.
type closure struct {
	err error
	at  time.Time
}

// StalledSince returns the error of a session that has stalled since then, or nil.
// It is for a pool, which hides its sessions. A nil Server never stalls.
func (s *Server) StalledSince(then time.Time) error {
	if s == nil {
		return nil
	}
	if last := s.lastStall.Load(); last != nil && last.at.After(then) {
		return last.err
	}
	return nil
}

// A State is what a session is doing while its client waits.
type State uint8

const (
	// Silent is a session that is gone or frozen, or that is itself waiting for the client.
	Silent State = iota
	Locked
	Working
	// Unknown is a session of a server that answers, but will not say. It is left alone.
	Unknown
)

// A Report is what a server says of a session.
type Report struct {
	State State
	// Holder names who has the lock, if that is known.
	Holder string
}

// A Probe asks about a session, on a connection of its own. It fails if the server does not answer.
type Probe func(ctx context.Context) (Report, error)

// cause says what a session in that state waits for.
func (s *Server) cause(r Report) string {
	switch {
	case r.State == Silent:
		return s.Name + " is silent: it does not answer"
	case r.Holder == "":
		return "a lock in " + s.Name + " is held by another session"
	}
	return "a lock in " + s.Name + " is held by " + r.Holder
}

// Expired returns the error of a wait that has lasted for the whole timeout.
func (s *Server) Expired(r Report) *fault.Error {
	return &fault.Error{
		Msg: "gave up after waiting " + s.Timeout.String() + ": " + s.cause(r),
		Fix: "run again to resume, or raise the connection's timeout",
	}
}

// Waiting gives notice of a wait that no Watch can see, unless done is called soon.
func (s *Server) Waiting(ctx context.Context, r Report) (done func()) {
	return pace.Waiting(ctx, s.cause(r), s.Timeout)
}

// A Watch looks after the sockets of one session.
type Watch struct {
	server *Server

	mu    sync.Mutex
	user  context.Context // which takes the notices
	probe Probe           // nil until the session has signed in
	err   error
}

// Watch returns a Watch for a new session, whose notices go to ctx.
func (s *Server) Watch(ctx context.Context) *Watch { return &Watch{server: s, user: ctx} }

// Server returns the session's server.
func (w *Watch) Server() *Server { return w.server }

// ReportTo sends further notices to ctx.
func (w *Watch) ReportTo(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.user = ctx
}

// SignedIn says how to ask about the session from now on.
func (w *Watch) SignedIn(probe Probe) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.probe, w.err = probe, nil // an address that was tried first may have stalled
}

// Err returns why the Watch closed the session, or nil. A driver may not pass that on.
func (w *Watch) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

func (w *Watch) fail(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.err = err
	w.server.lastStall.Store(&closure{err, time.Now()})
}

func (w *Watch) notice(text string) {
	w.mu.Lock()
	user := w.user
	w.mu.Unlock()
	pace.Notice(user, text)
}

// stalling tells of a session that has got nowhere since then.
func (w *Watch) stalling(r Report, since time.Time) (over func()) {
	w.mu.Lock()
	user := w.user
	w.mu.Unlock()
	reason := pace.NoAnswer(w.server.Name)
	if r.State == Locked {
		reason += ": " + w.server.cause(r)
	}
	return pace.Stalling(user, reason, pace.SilenceOf(w.server.Timeout)-time.Since(since))
}

// ask returns what the session is doing, and whether the server answered at all.
func (w *Watch) ask(ctx context.Context, within time.Duration) (r Report, answered bool) {
	w.mu.Lock()
	probe := w.probe
	w.mu.Unlock()
	if probe == nil {
		return Report{State: Silent}, false
	}
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	r, err := probe(ctx)
	if err != nil {
		return Report{State: Silent}, false
	}
	return r, true
}

// DialContext opens a socket that is closed if it stalls.
func (w *Watch) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	s := newSocket(w)
	dialing, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	s.begin()
	conn, err := new(net.Dialer).DialContext(dialing, network, address)
	err = s.end(err)
	if err != nil {
		s.stop(nil)
		return nil, err
	}
	s.Conn = conn
	context.AfterFunc(s.life, func() { _ = conn.Close() }) // which ends the call that waits
	return s, nil
}
