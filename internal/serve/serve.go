// Package serve keeps jobs running on their schedules, and shows how they stand.
//
// Any number of workers may serve a job from one state. The state alone says
// what is due and what is done, and each worker watches it (watch.go). A run is
// made of parts, which River hands to whichever worker is free (work.go). A part
// is held by a lease, so a message that comes twice or late does nothing, and a
// part whose worker has gone is simply offered again.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	runtimemetrics "runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/connector"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/memo"
	"github.com/sluice/sluice/internal/state"
)

// Config says what to serve, and where.
type Config struct {
	// Files are the paths of the jobs, and State returns where each keeps its state.
	Files []string
	State func(*job.Job) string
	// Environment, if set, is the one of each job to use.
	Environment string
	// Listen is the console's address. Unless that is loopback, there must be a Token.
	Listen, Token string
	// Cert and Key, if set, are the paths of the console's certificate and of its private key.
	Cert, Key string
	Log       *slog.Logger
}

// A Server is one worker, with its console.
type Server struct {
	log      *slog.Logger
	name     string // tells it from the other workers
	token    string
	listener net.Listener
	scheme   string
	started  time.Time
	stores   memo.Map[*state.Store]
	hubs     *connector.Hubs
	jobs     []*served
	queue    *queue
	metrics  *metrics
	// working counts the parts that it is running, and rested is nudged as each ends.
	working atomic.Int64
	rested  wakeup
	// tasks are what Run waits for, and life is when they must end.
	tasks sync.WaitGroup
	life  context.Context
}

// Open reads the jobs, opens their state and takes the address. It runs nothing.
func Open(ctx context.Context, c Config) (*Server, error) {
	host, _ := os.Hostname() // the process id will do alone
	s := &Server{
		log: c.Log, name: fmt.Sprintf("%s/%d", host, os.Getpid()), token: c.Token, scheme: "http", started: time.Now(),
		hubs: connector.NewLastingHubs(c.Log), rested: newWakeup(),
	}
	if err := s.open(ctx, c); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) open(ctx context.Context, c Config) error {
	address, err := checkAddress(c.Listen, c.Token)
	if err != nil {
		return err
	}
	secured, err := c.tlsConfig()
	if err != nil {
		return err
	}
	if s.jobs, err = s.load(c); err != nil {
		return err
	}
	if s.listener, err = listen(address); err != nil {
		return err
	}
	if secured != nil {
		s.listener, s.scheme = tls.NewListener(s.listener, secured), "https"
	}
	for _, j := range s.jobs {
		if err := j.open(ctx); err != nil {
			return err
		}
	}
	s.metrics = newMetrics(s)
	s.queue, err = s.openQueue(ctx)
	return err
}

// URL returns where the console is.
func (s *Server) URL() string { return s.scheme + "://" + s.listener.Addr().String() }

// Run serves until ctx ends, and then waits for the writes in flight. A run that
// it leaves unfinished goes on with another worker, or at the next start.
func (s *Server) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := s.queue.Start(ctx); err != nil {
		return fmt.Errorf("cannot start the queue: %w", err)
	}
	s.life = ctx
	for _, j := range s.jobs {
		s.tasks.Go(func() { j.watch(ctx) })
		s.tasks.Go(func() { j.watchFile(ctx) })
		s.tasks.Go(func() { j.patrol(ctx, j.checkBacklogs, "cannot tell how much log the sources hold back") })
		s.tasks.Go(func() { j.patrol(ctx, j.noteOutstanding, "cannot tell which interchanges are outstanding") })
	}
	s.tasks.Go(func() { s.shrinkWhenIdle(ctx) })

	web := &http.Server{Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn)}
	s.tasks.Go(func() {
		<-ctx.Done()
		s.log.Info("stopping")
		<-s.queue.Stopped()
		web.Close()
	})
	s.log.Info("serving", "url", s.URL(), "worker", s.name, "jobs", len(s.jobs))
	err := web.Serve(s.listener)
	stop()
	s.tasks.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// shrinkWhenIdle gives back the memory of the last run, which the runtime would
// keep for minutes, and the garbage of answering, which it would let pile up.
func (s *Server) shrinkWhenIdle(ctx context.Context) {
	const worthwhile = 4 << 20
	allocated := []runtimemetrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	for last := uint64(0); ctx.Err() == nil; s.rested.wait(ctx, pollInterval) {
		runtimemetrics.Read(allocated)
		if s.working.Load() == 0 && allocated[0].Value.Uint64()-last > worthwhile {
			last = allocated[0].Value.Uint64()
			runtime.GC() // a pool lets go only at the second collection
			debug.FreeOSMemory()
		}
	}
}

// Close frees the addresses, the queue and the state.
func (s *Server) Close() {
	s.hubs.Close()
	if s.listener != nil {
		s.listener.Close()
	}
	if s.queue != nil {
		s.queue.close()
	}
	for _, store := range s.stores.Values() {
		store.Close()
	}
}

// job returns the job of that name, or nil.
func (s *Server) job(name string) *served {
	for _, j := range s.jobs {
		if j.name == name {
			return j
		}
	}
	return nil
}
