// Package sqldb reads and writes SQL databases: SQLite, PostgreSQL, SQL Server
// and, for reading only, MySQL.
//
// A write is one transaction. It copies its rows into a temporary write table,
// learns from one join which are new and which differ, and changes only those
// (merge.go). Nothing staged outlives its session, so a crash leaves nothing to
// clear up. A database supplies only what package dialect asks for.
package sqldb

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/endpoint/sqldb/mysql"
	"github.com/sluice/sluice/internal/endpoint/sqldb/postgres"
	"github.com/sluice/sluice/internal/endpoint/sqldb/sqlite"
	"github.com/sluice/sluice/internal/endpoint/sqldb/sqlserver"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/fence"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/pace/stall"
)

// maxReads is how many lookups and catalog queries a store runs at once.
const maxReads = 4

// A Store is a database. It implements [endpoint.Store].
type Store struct {
	db      dialect.Database
	timeout time.Duration
	reads   *pace.Lane
	changes *changeLog
	// owner is nil unless its commits are made for one who can be taken over.
	owner fence.Owner
	*sessions
}

// sessions are those of a store that are not in use.
type sessions struct {
	// joint is nil unless loads are sharing a transaction.
	joint atomic.Pointer[joint]

	mu   sync.Mutex
	idle []dialect.Conn
	// writers has those that were opened to write, where writers take turns. Such a database is in this
	// process, and a session keeps the memory that it has once needed, so readers and writers do not swap.
	writers map[dialect.Conn]bool
	closed  bool
}

// Open opens the database at a location: sqlite: and an absolute path, or a
// postgres, postgresql, sqlserver or mysql URL. It proves that it can sign in,
// and writes nothing. timeout is the longest wait for a lock, or for a server
// that is silent or away. If it is 0, it is [stall.DefaultTimeout].
func Open(ctx context.Context, location string, timeout time.Duration) (*Store, error) {
	timeout = cmp.Or(timeout, stall.DefaultTimeout)
	db, err := locate(location, timeout)
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, timeout: timeout, sessions: &sessions{writers: map[dialect.Conn]bool{}}}
	s.changes = &changeLog{store: s}
	s.reads = s.pacer(maxReads).Lane(pace.Sizes{})
	// A server that answers that it is busy or waking up is waited for. An
	// address that does not answer at all is more likely wrong than down.
	err = s.reads.Do(ctx, 0, func(int) error {
		c, err := db.Connect(ctx, false)
		if dialect.IsLost(err) {
			fix := "check the address, and that the server is up"
			if db.Unreachable != "" {
				fix += "; " + db.Unreachable
			}
			if db.Unverified != "" {
				fix += "; if it is TLS that failed, " + db.Unverified
			}
			return &fault.Error{Msg: "cannot connect to " + db.Place, Err: fault.As(err).Err, Fix: fix}
		}
		if err == nil {
			s.release(c)
		}
		return err
	})
	if err != nil && !errors.Is(err, dialect.ErrNoDatabase) {
		return nil, err
	}
	return s, nil
}

// pacer returns one for that many requests at once.
func (s *Store) pacer(width int) *pace.Pacer {
	return pace.New(pace.Config{Parallel: width, Patience: s.timeout, Punctual: true})
}

// retry is for an attempt that may last long, and so takes no slot from the reads.
func (s *Store) retry(ctx context.Context, attempt func() error) error {
	return s.pacer(1).Lane(pace.Sizes{}).Do(ctx, 0, func(int) error { return attempt() })
}

func locate(location string, timeout time.Duration) (dialect.Database, error) {
	scheme, rest, _ := strings.Cut(location, ":")
	switch scheme {
	case "sqlite":
		return sqlite.Locate(rest, timeout), nil
	case "postgres", "postgresql":
		return postgres.Locate(location, timeout)
	case "sqlserver":
		return sqlserver.Locate(location, timeout)
	case "mysql":
		return mysql.Locate(location, timeout)
	}
	return dialect.Database{}, fault.Invalidf(fault.Pos{}, "the location is not that of a database").
		WithFix("start it with sqlite:, postgres://, sqlserver:// or mysql://")
}

// Place names the database as its tables' places and its errors do.
func (s *Store) Place() string { return s.db.Place }

// Origin returns what the server says to tell itself from others, or nothing if it does not or will not.
func (s *Store) Origin(ctx context.Context) (origin string, err error) {
	if s.db.Origin == "" {
		return "", nil
	}
	err = s.read(ctx, func(c dialect.Conn) error {
		words, err := dialect.Words(ctx, c, s.db.Origin)
		origin = strings.Join(words, " ")
		if refused := c.Alive() && (fault.Is(err, fault.Invalid) || fault.Is(err, fault.Fatal)); refused {
			return nil
		}
		return err
	})
	return origin, err
}

// PlaceOf is the Place of the database at a location, or empty if that cannot be read.
func PlaceOf(location string) string {
	db, _ := locate(location, stall.DefaultTimeout) // Open reports the error
	return db.Place
}

// Close ends the store's sessions. One that is in use ends when its user is done.
func (s *Store) Close() error {
	if s.db.Log != nil {
		s.db.Log.Close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.dropIdle()
	return nil
}

func (s *Store) dropIdle() {
	for _, c := range s.idle {
		c.Close()
		delete(s.writers, c)
	}
	s.idle = nil
}

// acquire returns a session for the caller alone, until release.
func (s *Store) acquire(ctx context.Context, create bool) (dialect.Conn, error) {
	// Where writers take turns, another session might wait for the joint, and the joint for it.
	if j := s.joint.Load(); j != nil && s.db.Serial {
		j.turn.Lock()
		return j.tx, nil
	}
	writer := create && s.db.Serial
	if c := s.takeIdle(writer); c != nil {
		c.ReportTo(ctx)
		return c, nil
	}
	c, err := s.db.Connect(ctx, create)
	if err == nil && writer {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.writers[c] = true
	}
	return c, err
}

// takeIdle returns the writer or the other session that was last used, or nil.
func (s *Store) takeIdle(writer bool) dialect.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, c := range slices.Backward(s.idle) {
		if s.writers[c] == writer {
			s.idle = slices.Delete(s.idle, i, i+1)
			return c
		}
	}
	return nil
}

func (s *Store) release(c dialect.Conn) {
	if j := s.joint.Load(); j != nil && c == dialect.Conn(j.tx) {
		j.turn.Unlock()
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, c)
	// Whatever broke one session has probably broken the others.
	if s.closed || !c.Alive() {
		s.dropIdle()
	}
}

// read runs f on a session, and again if it fails for a passing cause.
func (s *Store) read(ctx context.Context, f func(dialect.Conn) error) error {
	if j := s.joint.Load(); j != nil {
		return j.try(ctx, func(tx dialect.Writer) error { return f(tx) })
	}
	return s.reads.Do(ctx, 0, func(int) error {
		c, err := s.acquire(ctx, false)
		if err != nil {
			return err
		}
		defer s.release(c)
		return f(c)
	})
}

// begin starts a transaction, which the caller must end.
func (s *Store) begin(ctx context.Context) (dialect.Writer, error) {
	c, err := s.acquire(ctx, true)
	if err != nil {
		return nil, err
	}
	tx := c.(dialect.Writer)
	err = tx.Begin(ctx)
	if err == nil {
		err = s.tag(ctx, tx)
	}
	if err != nil {
		s.end(tx)
		return nil, err
	}
	return tx, nil
}

// end rolls back whatever was not committed, and frees the session.
func (s *Store) end(tx dialect.Writer) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	tx.Rollback(ctx)
	s.release(tx)
}

// transact makes one attempt at a transaction.
func (s *Store) transact(ctx context.Context, f func(dialect.Writer) error) error {
	if j := s.joint.Load(); j != nil {
		return j.use(f)
	}
	tx, err := s.begin(ctx)
	if err != nil {
		return err
	}
	defer s.end(tx)
	if err := f(tx); err != nil {
		return err
	}
	return s.commit(ctx, tx)
}

// locked runs f, which must be safe to repeat, in a transaction that has the lock to itself.
func (s *Store) locked(ctx context.Context, lock string, f func(dialect.Writer) error) error {
	alone := func(tx dialect.Writer) error {
		if err := tx.Lock(ctx, lock, true); err != nil {
			return err
		}
		return f(tx)
	}
	if j := s.joint.Load(); j != nil {
		return j.try(ctx, alone)
	}
	return s.retry(ctx, func() error { return s.transact(ctx, alone) })
}

// awaitWrites waits for the writes that hold a lock. A server may still be committing the last one of a run that was killed.
func (s *Store) awaitWrites(ctx context.Context, lock string) error {
	if s.db.Serial {
		return nil
	}
	if err := s.evict(ctx); err != nil {
		return err
	}
	return s.locked(ctx, lock, func(dialect.Writer) error { return nil })
}

// describe returns a table, which may be missing, as may its whole file.
func (s *Store) describe(ctx context.Context, name string) (t *dialect.Table, err error) {
	err = s.read(ctx, func(c dialect.Conn) (err error) {
		t, err = c.Describe(ctx, name)
		return err
	})
	if errors.Is(err, dialect.ErrNoDatabase) {
		return sqlite.Missing(name), nil
	}
	return t, err
}

// noSuchTable names the tables that the user may have meant.
func (s *Store) noSuchTable(ctx context.Context, name string) error {
	return s.read(ctx, func(c dialect.Conn) error {
		names, err := c.Tables(ctx)
		if err != nil {
			return err
		}
		return fault.NoSuch(fault.Pos{}, s.db.Place, "table", name, names)
	})
}

// columnsOf returns the named columns of a table.
func columnsOf(t *dialect.Table, names []string) ([]dialect.Column, error) {
	fields := dialect.Fields(t.Columns)
	columns := make([]dialect.Column, len(names))
	for i, name := range names {
		at := fields.Index(name)
		if at < 0 {
			return nil, fault.NoSuch(fault.Pos{}, "table "+t.Name, "column", name, fields.Names())
		}
		columns[i] = t.Columns[at]
	}
	return columns, nil
}

// pick returns the items at the given indexes.
func pick[T any](items []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, at := range indexes {
		picked[i] = items[at]
	}
	return picked
}

// without returns the rows that are not among the others.
func without(rows, others []int) []int {
	out := make(map[int]bool, len(others))
	for _, row := range others {
		out[row] = true
	}
	return slices.DeleteFunc(slices.Clone(rows), func(row int) bool { return out[row] })
}

// upTo returns the numbers from 0 to n-1.
func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
