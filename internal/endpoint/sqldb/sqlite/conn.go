// Package sqlite is the dialect of SQLite.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/pace/stall"
)

// The cache is small enough for a writer and a reader, and further readers get less. A transaction that fills
// an indexed table gets more, since random keys touch every page of a growing index.
const (
	usualCache   = "PRAGMA cache_size = -20000"
	smallCache   = "PRAGMA cache_size = -2000"
	fillingCache = "PRAGMA cache_size = -40000"
	// settings hold for the session alone, and change nothing in the file.
	settings = "PRAGMA temp.cache_size = -8000; PRAGMA foreign_keys = ON"
)

// Locate returns the database in the file at path.
func Locate(path string, timeout time.Duration) dialect.Database {
	f := &file{path: path, server: &stall.Server{Name: "sqlite:" + path, Timeout: timeout}}
	return dialect.Database{
		Place:   f.server.Name,
		Connect: f.connect,
		Serial:  true,
		Dynamic: true,
		Syntax:  &syntax,
	}
}

type file struct {
	path   string
	server *stall.Server
	// isNew is set from when we create the file until it has a write-ahead log.
	isNew atomic.Bool
	// reader is the one session that was opened to read and has the usual cache, or nil.
	reader atomic.Pointer[conn]
}

// lockWait is how long a statement waits for another writer. It is then handed back, to be shown and repeated.
func (f *file) lockWait() time.Duration {
	return min(5*time.Second, pace.NoticeDelay(f.server.Timeout))
}

type conn struct {
	file   *file
	db     *sqlite3.Conn
	broken bool
	// cache sets the size that its cache has outside a transaction.
	cache string
	// locked is set while its transaction has the lock.
	locked bool
	buf    []byte // for spelling a value
}

func (f *file) connect(ctx context.Context, create bool) (dialect.Conn, error) {
	path := f.path
	info, err := os.Stat(path)
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case missing && !create:
		return nil, &fault.Error{Class: fault.Invalid, Msg: "cannot open " + path, Err: dialect.ErrNoDatabase}
	case missing:
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return nil, &fault.Error{Class: fault.Invalid, Msg: "cannot create " + path, Err: err}
		}
	}
	db, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READWRITE|sqlite3.OPEN_CREATE)
	if err != nil {
		return nil, dialect.Mistake("cannot open "+path, words(err))
	}
	c := &conn{db: db, file: f}
	if create && (info == nil || info.Size() == 0) {
		f.isNew.Store(true)
	}
	c.cache = smallCache
	if create || f.reader.CompareAndSwap(nil, c) {
		c.cache = usualCache
	}
	err = c.execWaiting(ctx, f.lockWait(), c.cache+"; "+settings)
	if err == nil {
		err = c.run(ctx, c.addFunctions)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// ReportTo has nothing to do: each call has its context at hand.
func (c *conn) ReportTo(context.Context) {}

func (c *conn) Alive() bool { return !c.broken }

func (c *conn) Close() {
	c.file.reader.CompareAndSwap(c, nil)
	_ = c.db.Close() // what was committed is safe, and the rest is rolled back
}

// run lets ctx interrupt f, and classifies its error.
func (c *conn) run(ctx context.Context, f func() error) error {
	defer c.db.SetInterrupt(c.db.SetInterrupt(ctx))
	open := !c.db.GetAutocommit()
	err := f()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	e := classify(err)
	if isNew := e != err; isNew && e.Class == fault.Transient {
		e.Msg += " in " + c.file.server.Name
	}
	if e.Class == fault.BadRow && open && c.db.GetAutocommit() {
		e.Err = dialect.ErrRolledBack
	}
	return e
}

// prepared runs f on a statement with its parameters bound.
func (c *conn) prepared(ctx context.Context, sql string, args []data.Value, f func(*sqlite3.Stmt) error) error {
	return c.run(ctx, func() error {
		stmt, tail, err := c.db.Prepare(sql)
		if err != nil {
			return err
		}
		defer stmt.Close()
		if more, _, err := c.db.Prepare(tail); stmt == nil || more != nil || err != nil {
			more.Close()
			return fault.Invalidf(fault.Pos{}, "the query must be one statement")
		}
		for i, v := range args {
			if err := c.bind(stmt, i+1, v, ""); err != nil {
				return err
			}
		}
		return f(stmt)
	})
}

func (c *conn) Exec(ctx context.Context, sql string, args ...data.Value) (int, error) {
	var err error
	if len(args) == 0 {
		err = c.run(ctx, func() error { return c.db.Exec(sql) })
	} else {
		err = c.prepared(ctx, sql, args, (*sqlite3.Stmt).Exec)
	}
	return int(c.db.Changes()), err
}

func (c *conn) Query(ctx context.Context, q dialect.Query, yield func([]data.Value) bool) error {
	return c.prepared(ctx, q.SQL, q.Args, func(stmt *sqlite3.Stmt) error {
		if stmt.ColumnCount() != len(q.Columns) {
			return dialect.ErrAltered
		}
		return newRowReader(q).read(stmt, yield)
	})
}

// Activity finds nothing open: writers take turns, so rows commit in the order of their marks.
func (c *conn) Activity(context.Context, *dialect.Table, dialect.Column) (dialect.Activity, error) {
	return dialect.Activity{}, nil
}

var causes = map[sqlite3.ExtendedErrorCode]string{
	sqlite3.CONSTRAINT_UNIQUE:     dialect.Duplicate,
	sqlite3.CONSTRAINT_PRIMARYKEY: dialect.Duplicate,
	sqlite3.CONSTRAINT_ROWID:      dialect.Duplicate,
	sqlite3.CONSTRAINT_FOREIGNKEY: dialect.Orphan,
	sqlite3.CONSTRAINT_CHECK:      dialect.Unchecked,
	sqlite3.CONSTRAINT_NOTNULL:    dialect.NullColumn,
	sqlite3.CONSTRAINT_TRIGGER:    dialect.Triggered,
}

func classify(err error) *fault.Error {
	if e, ok := errors.AsType[*fault.Error](err); ok {
		return e
	}
	code, ok := errors.AsType[sqlite3.ExtendedErrorCode](err)
	if !ok {
		return fault.As(err)
	}
	said := words(err)
	switch code.Code() {
	case sqlite3.CONSTRAINT, sqlite3.MISMATCH, sqlite3.TOOBIG:
		cause, known := causes[code]
		if !known {
			cause = dialect.Unfit
		}
		column := ""
		if (cause == dialect.NullColumn || cause == dialect.Duplicate) && strings.Count(said, ".") == 1 {
			_, column, _ = strings.Cut(said, ".") // the words end in table.column
		}
		return dialect.Refused(cause, column, said)
	case sqlite3.BUSY, sqlite3.LOCKED:
		return &fault.Error{Class: fault.Transient, Msg: "another connection holds a lock", Err: err}
	case sqlite3.NOTADB, sqlite3.CANTOPEN, sqlite3.READONLY, sqlite3.PERM:
		return dialect.Mistake("SQLite cannot use the file", said)
	}
	return &fault.Error{Msg: "SQLite failed", Detail: said}
}

// words returns SQLite's message without the driver's prefixes.
func words(err error) string {
	said := err.Error()
	if e, ok := errors.AsType[*sqlite3.Error](err); ok {
		said = strings.TrimPrefix(said, fmt.Sprint(e.Code(), ": "))
	}
	return strings.TrimPrefix(said, "sqlite3: ")
}
