package connector

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
)

// A link is a connector that a hub admits, over any number of sessions.
type link struct {
	name, address string
	log           *slog.Logger
	// impostor is set if its name has come with a wrong token since it was last there.
	impostor atomic.Bool

	mu      sync.Mutex
	session *wire.Session // nil while it is away
	token   digest        // that the session came with
	since   time.Time
	// refusal is why it cannot be used, however long one waits.
	refusal string
	revoked bool
	changed chan struct{} // closed and replaced when any of these changes
}

func newLink(name, address string, log *slog.Logger) *link {
	return &link{name: name, address: address, log: log.With("connector", name), since: time.Now(), changed: make(chan struct{})}
}

func (l *link) change(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
	close(l.changed)
	l.changed = make(chan struct{})
}

// current returns the session if there is a live one.
func (l *link) current() *wire.Session {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session == nil || l.session.Ended() {
		return nil
	}
	return l.session
}

// taken reports whether the connector is there already. One that was restarted
// comes back before its old session is known to be dead, so that is tried.
func (l *link) taken() bool {
	old := l.current()
	if old == nil {
		return false
	}
	if old.Ping(5 * time.Second) {
		return true
	}
	old.End(nil)
	return false
}

// hold makes s the link's session, and returns when it has ended.
func (l *link) hold(s *wire.Session, token digest, from string) {
	var held bool
	l.change(func() {
		held = !l.revoked && (l.session == nil || l.session.Ended())
		if held {
			l.session, l.token, l.since, l.refusal = s, token, time.Now(), ""
			l.impostor.Store(false)
		}
	})
	if !held {
		s.End(nil)
		return
	}
	l.log.Info("connector connected", "from", from)
	why := s.Wait()
	l.log.Warn("connector disconnected", "from", from, "why", why.Error())
	l.change(func() {
		if l.session == s {
			l.session, l.since = nil, time.Now()
		}
	})
}

func (l *link) refuse(why string) { l.change(func() { l.refusal = why }) }

var errTurnedOut = errors.New("the hub admits it no more")

// allow ends a session that came with none of the tokens. With no token at all, the link has ended for good.
func (l *link) allow(tokens []digest) {
	l.change(func() {
		if len(tokens) == 0 {
			l.revoked, l.refusal = true, errTurnedOut.Error()
		}
		if l.session != nil && !slices.Contains(tokens, l.token) {
			l.session.End(errTurnedOut)
		}
	})
}

func (l *link) status() Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Status{Name: l.name, Online: l.session != nil, Since: l.since}
}

// await returns the link's session, as soon as it has one.
func (l *link) await(ctx context.Context, patience time.Duration) (*wire.Session, error) {
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	defer pace.Waiting(ctx, "connector "+l.name+" has not dialled in", patience)()
	for {
		l.mu.Lock()
		refusal, changed := l.refusal, l.changed
		l.mu.Unlock()
		if s := l.current(); s != nil {
			return s, nil
		}
		if refusal != "" {
			return nil, &fault.Error{Msg: "cannot use connector " + l.name, Detail: refusal}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-timeout.C:
			return nil, l.absent(patience)
		}
	}
}

func (l *link) absent(waited time.Duration) error {
	e := &fault.Error{
		Msg: fmt.Sprintf("connector %s did not dial in to %s within %s", l.name, l.address, waited),
		Fix: "check that it runs and read its log, or raise the hub's wait",
	}
	if l.impostor.Load() {
		e.Detail, e.Fix = "one of that name was turned away for a wrong token", "give both ends the same token"
	}
	return e
}
