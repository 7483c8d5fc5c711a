// Package simulator is a local Dataverse: the Web API that a loader uses, with
// the service's limits, its costs and, on request, its faults.
//
// It is strict where Microsoft's documents are clear, and has a switch in
// [Quirks] where they are not. It shares no code with Sluice's client, so that
// a misreading of the protocol has to be made twice to go unnoticed.
package simulator

import (
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/simulator/capacity"
)

// Config describes an environment. The zero value has the built-in tables in
// memory, with no costs, limits or faults.
type Config struct {
	// Speed, if set, is what the Profile has been scaled by.
	Speed   float64
	Profile capacity.Profile
	Quirks  Quirks
	Faults  Faults
	Seed    uint64 // fixes the faults and the load balancer's choices

	// Tables are added to the built-in ones, replacing those of the same name.
	Tables []Table

	// MaxRequestBytes, if set, lowers the limit on a request's body from 116.85 MB.
	MaxRequestBytes int

	// Dir, if set, keeps the rows across restarts. Processes may share it.
	Dir string

	// User names the user that a bearer token stands for, or refuses the token.
	// Without it, every token is a user of its own, but for JSON Web Tokens with one subject.
	User func(token string) (user string, ok bool)

	// NoRole names the users and teams that have no security role, and so can
	// neither own nor author a row. A name is a full one, or an e-mail address.
	NoRole []string

	// ReadsOwnRows gives the callers a role that reads only their own rows, of the
	// tables that have owners. Queries then leave out what others have created.
	ReadsOwnRows bool

	// Plugin sees the values of each create and update before it is applied,
	// unless the request bypasses custom logic. An error refuses the row.
	// Calls may overlap.
	Plugin func(table string, row map[string]any) error
}

// A Server is one environment. It is safe for concurrent use.
type Server struct {
	config  Config
	model   *capacity.Model
	store   *store
	catalog catalog

	closed  chan struct{}
	running sync.WaitGroup

	mu      sync.Mutex
	rand    *rand.Rand
	stats   Stats
	busy    map[uint64]struct{} // rows that a transaction in flight touches
	expired map[uint64]struct{} // requests last answered with an injected 401
}

// New starts an environment. To use it under testing/synctest, call New and
// Close inside the bubble.
func New(config Config) (*Server, error) {
	s := &Server{
		config:  config,
		model:   capacity.New(config.Profile, config.Seed),
		closed:  make(chan struct{}),
		rand:    rand.New(rand.NewPCG(config.Seed, 1)),
		stats:   newStats(),
		busy:    map[uint64]struct{}{},
		expired: map[uint64]struct{}{},
	}
	tables, err := compileTables(append(BuiltinTables(), config.Tables...), &s.config.Quirks)
	if err != nil {
		return nil, err
	}
	s.catalog = s.describe(tables)
	if s.store, err = openStore(tables, config.Dir); err != nil {
		return nil, err
	}
	s.store.readsOwnRows = config.ReadsOwnRows
	for _, name := range config.NoRole {
		s.store.noRole = append(s.store.noRole, strings.ToLower(strings.TrimSpace(name)))
	}
	if err := s.populate(tables); err != nil {
		return nil, errors.Join(err, s.store.close())
	}
	return s, nil
}

// Close abandons the requests in flight and waits for them to end.
func (s *Server) Close() error {
	s.mu.Lock()
	if !s.isClosed() {
		close(s.closed)
	}
	s.mu.Unlock()
	s.running.Wait()
	return s.store.close()
}

func (s *Server) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

// spawn runs f in the background, and reports false if the server has closed.
func (s *Server) spawn(f func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isClosed() {
		return false
	}
	s.running.Go(f)
	return true
}

// sleep reports false if the server closed first.
func (s *Server) sleep(d time.Duration) bool {
	if d <= 0 {
		return !s.isClosed()
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-s.closed:
		return false
	}
}
