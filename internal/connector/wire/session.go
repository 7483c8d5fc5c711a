// Package wire is the protocol between a hub and a connector.
//
// The connector dials one WebSocket, which carries many streams. The hub opens
// a stream for each call and sends one frame. The connector answers with any
// number, and a last one that ends the call. Each stream has a window of its
// own, so a reader that falls behind holds up its own rows and nothing else.
//
// Neither end trusts the other's frames. One that is malformed ends the session.
package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/hashicorp/yamux"
)

// Version changes whenever an end would misread the other.
const Version = 3

// The headers of the request that opens a session. The answer has VersionHeader too.
const (
	NameHeader    = "Sluice-Connector"
	VersionHeader = "Sluice-Protocol"
)

// Mismatch says what to do about ends whose versions differ.
func Mismatch(hub, connector int) string {
	older := "connector"
	if hub < connector {
		older = "hub"
	}
	return fmt.Sprintf("the hub speaks protocol %d and the connector %d; upgrade Sluice on the %s", hub, connector, older)
}

const (
	// window keeps a link of 500 Mbit/s full at 130 ms.
	window = 8 << 20
	// piece is how much of a frame is sent at once, so that on a slow link pings get their turn.
	piece = 64 << 10
	// A ping may take twice this, so a link that has gone silent is given up within three times.
	pingEvery = 10 * time.Second
)

// A Session is one connection between a hub and a connector.
type Session struct {
	mux *yamux.Session

	mu    sync.Mutex
	cause error
}

// NewSession starts a session on a WebSocket, at the end that dialled it or at the other.
func NewSession(socket *websocket.Conn, dialled bool) *Session {
	return newSession(abrupt{websocket.NetConn(context.Background(), socket, websocket.MessageBinary), socket}, dialled, pingEvery)
}

// abrupt closes a WebSocket without waiting for a goodbye that may never come.
type abrupt struct {
	net.Conn
	socket *websocket.Conn
}

func (a abrupt) Close() error {
	defer a.Conn.Close()
	return a.socket.CloseNow()
}

func newSession(conn io.ReadWriteCloser, dialled bool, pings time.Duration) *Session {
	config := yamux.DefaultConfig()
	config.MaxStreamWindowSize, config.LogOutput = window, io.Discard
	config.KeepAliveInterval, config.ConnectionWriteTimeout = pings, 2*pings
	start := yamux.Server
	if dialled {
		start = yamux.Client
	}
	mux, _ := start(conn, config) // it fails only for a wrong config
	return &Session{mux: mux}
}

var errLost = errors.New("the link was lost")

// End ends the session, unless it has ended, and returns why it did.
func (s *Session) End(cause error) error {
	s.mu.Lock()
	s.cause = cmp.Or(s.cause, cause, errLost)
	cause = s.cause
	s.mu.Unlock()
	s.mux.Close()
	return cause
}

// Ended reports whether the session is over.
func (s *Session) Ended() bool { return s.mux.IsClosed() }

// Ping reports whether the other end answers within the time.
func (s *Session) Ping(within time.Duration) bool {
	answered := make(chan error, 1)
	go func() {
		_, err := s.mux.Ping()
		answered <- err
	}()
	select {
	case err := <-answered:
		return err == nil
	case <-time.After(within):
		return false
	}
}

// Wait is for the hub, which takes no calls. It returns why the session ended.
func (s *Session) Wait() error {
	if _, err := s.mux.AcceptStream(); err != nil {
		return s.End(nil)
	}
	return s.End(Malformedf("a connector cannot make calls"))
}

// broke ends the session for an error on one of its streams, and returns why it ended.
func (s *Session) broke(err error) error {
	if !errors.Is(err, ErrMalformed) {
		err = nil
	}
	return s.End(err)
}

func send(stream io.Writer, encoded []byte) error {
	for part := range slices.Chunk(encoded, piece) {
		if _, err := stream.Write(part); err != nil {
			return err
		}
	}
	return nil
}
