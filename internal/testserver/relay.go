package testserver

import (
	"io"
	"math"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// FreeAddress returns a loopback address for a server that the test is about to start.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener := listen(t)
	defer listener.Close()
	return listener.Addr().String()
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

// A Relay stands between a client and one of the test's servers, and can cut them off.
type Relay struct {
	Address string
	// Up and Down count the bytes to the server and from it.
	Up, Down atomic.Int64
	// Cuts counts the connections that CutAfter has broken.
	Cuts atomic.Int64

	mu      sync.Mutex
	budgets []int64
	// accepted counts the connections, of which the first muted pass nothing on.
	accepted, muted atomic.Int64
}

// NewRelay relays to the server until the test ends.
func NewRelay(t testing.TB, server string) *Relay {
	listener := listen(t)
	t.Cleanup(func() { listener.Close() })
	r := &Relay{Address: listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			number := r.accepted.Add(1)
			if upstream, err := net.Dial("tcp", server); err != nil {
				client.Close()
			} else {
				go r.pass(number, upstream, client, &r.Up)
				go r.pass(number, client, upstream, &r.Down)
			}
		}
	}()
	return r
}

// Relayed returns a relay to the database's server, and the database's URL by way of it.
func (db *DB) Relayed() (*Relay, string) {
	db.t.Helper()
	u, err := url.Parse(db.URL)
	if err != nil {
		db.t.Fatal(err)
	}
	relay := NewRelay(db.t, u.Host)
	u.Host = relay.Address
	return relay, u.String()
}

// CutAfter breaks a connection each time that so many more bytes have passed, in either direction.
func (r *Relay) CutAfter(bytes ...int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.budgets = bytes
}

// MuteOpen makes the connections so far swallow what is sent, as a firewall does that has forgotten them.
func (r *Relay) MuteOpen() { r.muted.Store(r.accepted.Load()) }

// MuteAll does so to new connections too, as a server does that hangs.
func (r *Relay) MuteAll() { r.muted.Store(math.MaxInt64) }

// Accepted returns how many connections have been made.
func (r *Relay) Accepted() int64 { return r.accepted.Load() }

func (r *Relay) spend(bytes int) (cut bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.budgets) == 0 {
		return false
	}
	r.budgets[0] -= int64(bytes)
	if r.budgets[0] > 0 {
		return false
	}
	r.budgets = r.budgets[1:]
	r.Cuts.Add(1)
	return true
}

func (r *Relay) pass(number int64, to, from io.ReadWriteCloser, count *atomic.Int64) {
	defer to.Close()
	defer from.Close()
	for buf := make([]byte, 4<<10); ; {
		n, err := from.Read(buf)
		if err != nil || r.spend(n) {
			return
		}
		if number <= r.muted.Load() {
			continue
		}
		count.Add(int64(n))
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}
