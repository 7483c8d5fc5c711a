// Package state stores what must outlast a run: which rows were sent, which
// were rejected, what they replaced, how far a source was read, who owns a
// transfer now, and how a scheduled job stands.
//
// It is a SQLite database in a folder that only its owner can read, or a schema
// in PostgreSQL that several machines share. Every change is durable before its
// call returns. It holds no credential.
package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/pace/stall"
)

// A Store is open state. Several processes may share one.
type Store struct {
	name   string // for messages
	dir    string
	db     *sql.DB
	shared bool          // it is in PostgreSQL
	server *stall.Server // nil unless it is shared
	owners owners
}

// owners keeps each shard to one owner at a time.
type owners interface {
	// take returns the shard's lease, or nil if another owner has it.
	take(tx querier, stream int64, shard data.Shard) (lease, error)
	// held reports whether the shard has an owner.
	held(tx querier, stream int64, shard data.Shard) (bool, error)
	close()
}

// A lease is the ownership of one shard.
type lease interface {
	// confirm fails unless the lease holds until the transaction ends. It
	// reports whether the last transaction to commit had the same token.
	confirm(tx querier, token string) (repeated bool, err error)
	release(tx querier)
}

// IsShared reports whether a location is in PostgreSQL, rather than a folder.
func IsShared(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// Open opens the state at a location, creating or upgrading it as needed.
func Open(ctx context.Context, location string) (*Store, error) { return open(ctx, location, true) }

// OpenExisting is Open for a caller that only reads. Where there is no state it
// creates none, and returns an empty scratch store.
func OpenExisting(ctx context.Context, location string) (*Store, error) {
	s, err := open(ctx, location, false)
	if errors.Is(err, errNoState) {
		return Scratch(ctx)
	}
	return s, err
}

var errNoState = errors.New("there is no state")

func open(ctx context.Context, location string, create bool) (*Store, error) {
	if IsShared(location) {
		return openPostgres(ctx, location, create)
	}
	if fault.HasSecret(location) {
		return nil, fault.Invalidf(fault.Pos{}, "the state's location holds a password, but is not a postgres:// URL")
	}
	s, err := openFolder(ctx, location, create)
	if err != nil && !fault.Is(err, fault.Invalid) {
		err = fmt.Errorf("cannot open the state in %s: %w; --state names another folder", location, err)
	}
	return s, err
}

// Name says where the state is, and holds no secret.
func (s *Store) Name() string { return s.name }

// Dir returns the folder that takes a run's working data.
func (s *Store) Dir() string { return s.dir }

// Ping fails unless the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.db.PingContext(ctx) }

// Alone calls f, which must be brief, while no other process does so under the same name.
func (s *Store) Alone(ctx context.Context, name string, f func() error) error {
	return s.transact(ctx, func(tx querier) error {
		if err := tx.lock(name); err != nil {
			return err
		}
		return f()
	})
}

// Close closes the database, and so ends every lease.
func (s *Store) Close() error {
	s.owners.close()
	return s.db.Close()
}

// A querier runs statements, whose parameters are written ?1, ?2 and so on. It
// ignores the end of a context: what a stopping run has learned must still be recorded.
type querier struct {
	on interface {
		Exec(query string, args ...any) (sql.Result, error)
		Query(query string, args ...any) (*sql.Rows, error)
		QueryRow(query string, args ...any) *sql.Row
	}
	shared bool
}

func (q querier) spell(query string) string {
	if q.shared {
		return strings.ReplaceAll(query, "?", "$")
	}
	return query
}

func (q querier) Exec(query string, args ...any) (sql.Result, error) {
	return q.on.Exec(q.spell(query), args...)
}

func (q querier) QueryRow(query string, args ...any) *sql.Row {
	return q.on.QueryRow(q.spell(query), args...)
}

// each calls visit for each row of a query.
func (q querier) each(query string, args []any, visit func(*sql.Rows) error) error {
	rows, err := q.on.Query(q.spell(query), args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// lock keeps other transactions that lock the same name waiting until this one
// ends. In SQLite every transaction does.
func (q querier) lock(name string) (err error) {
	if q.shared {
		_, err = q.Exec("SELECT pg_advisory_xact_lock(hashtextextended(?1, 0))", "sluice state "+name)
	}
	return err
}

// read runs f outside a transaction. Like a transaction, f starts again if the connection breaks.
func (s *Store) read(ctx context.Context, f func(querier) error) error {
	return s.persist(ctx, func() error { return f(querier{s.db, s.shared}) })
}

// transact runs change as one transaction.
func (s *Store) transact(ctx context.Context, change func(querier) error) error {
	return s.persist(ctx, func() error {
		tx, err := s.db.BeginTx(context.WithoutCancel(ctx), nil)
		if err != nil {
			return err
		}
		if err := change(querier{tx, s.shared}); err != nil {
			_ = tx.Rollback() // err says what went wrong
			return err
		}
		return tx.Commit()
	})
}

// exec runs one statement that is safe to repeat.
func (s *Store) exec(ctx context.Context, query string, args ...any) error {
	return s.read(ctx, func(q querier) error {
		_, err := q.Exec(query, args...)
		return err
	})
}

// patience outlasts a restart or a failover of the server.
const patience = 5 * time.Minute

// persist makes one attempt whatever has become of ctx, and more while the server is away.
func (s *Store) persist(ctx context.Context, attempt func() error) error {
	classified := func(int) error {
		began := time.Now()
		err := attempt()
		switch _, explained := errors.AsType[*fault.Error](err); {
		case err == nil, explained, ctx.Err() != nil && errors.Is(err, context.Cause(ctx)):
			return err
		case s.server.StalledSince(began) != nil:
			return s.server.StalledSince(began)
		case s.shared && passing(err):
			return &fault.Error{Class: fault.Transient, Msg: "cannot reach the state in " + s.name, Err: err}
		}
		return fmt.Errorf("cannot use the state in %s: %w", s.name, err)
	}
	if err := classified(0); !fault.Is(err, fault.Transient) {
		return err
	}
	return pace.New(pace.Config{Patience: patience, LongestWait: 2 * time.Second}).Lane(pace.Sizes{}).Do(pace.WithMeter(ctx, nil), 0, classified)
}
