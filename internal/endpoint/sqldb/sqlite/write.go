package sqlite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace/stall"
)

var syntax = dialect.Syntax{
	Quote: dialect.Quote,
	Param: func(_ dialect.Column, n int) string { return fmt.Sprint("?", n) },
	First: dialect.Limit,
	Join: func(t *dialect.Table, w, on string, indexed bool) string {
		// CROSS JOIN fixes the order. With no index on the inner table, SQLite builds one.
		if indexed || t.View {
			return w + " w CROSS JOIN " + t.SQL + " t ON " + on
		}
		return t.SQL + " t CROSS JOIN " + w + " w ON " + on
	},
	MaxColumns: 2000,
	Declare:    declare,
	Differs: func(c dialect.Column, a, b string) string {
		if c.Normalize == "" {
			return a + " IS NOT " + b + " COLLATE BINARY"
		}
		return fmt.Sprintf("(%s IS NOT %s AND %s IS NOT %s)", a, b, c.Normalize.Of(a), c.Normalize.Of(b))
	},
	Insert: func(t *dialect.Table, columns []dialect.Column, from string) string {
		if len(columns) == 0 {
			return verb("INSERT", t) + " INTO " + t.SQL + " DEFAULT VALUES"
		}
		return insertInto(t, columns) + " SELECT " + dialect.Slots(columns) + " FROM " + from + " w"
	},
	Update: func(t *dialect.Table, set, from, on string) string {
		return verb("UPDATE", t) + " " + t.SQL + " AS t SET " + set + " FROM " + from + " w WHERE " + on
	},
	Delete: func(t *dialect.Table, from, on string) string {
		id := rowIdentity(t)
		return fmt.Sprintf("DELETE FROM %[1]s AS t WHERE (%[2]s) IN (SELECT %[2]s FROM %[3]s w JOIN %[1]s t ON %[4]s)", t.SQL, id, from, on)
	},
	Estimate: estimate,
	AddKey: func(t *dialect.Table, columns string) string {
		return fmt.Sprintf("CREATE UNIQUE INDEX %s ON %s (%s)", dialect.Quote("sluice_"+t.Local+"_key"), dialect.Quote(t.Local), columns)
	},
}

// estimate gives the lesser of two bounds, since SQLite keeps no count: the span of the rowids, and the rows that the file has room for.
func estimate(t *dialect.Table) dialect.Query {
	const room = "(SELECT page_count * page_size / 64 FROM pragma_page_count, pragma_page_size)"
	if t.Address.Name == "" {
		return dialect.Query{SQL: "SELECT " + room}
	}
	span := fmt.Sprintf("(SELECT max(%[1]s) FROM %[2]s) - (SELECT min(%[1]s) FROM %[2]s) + 1", dialect.Quote(t.Address.Name), t.SQL)
	return dialect.Query{SQL: "SELECT min(" + room + ", " + span + ")"}
}

// verb overrides a table's ON CONFLICT clause, which would drop rows without a
// word. FAIL also spares SQLite a journal for each statement, which we undo by
// other means. It overrides the clauses in triggers too, so they are spared it
// where they can be.
func verb(word string, t *dialect.Table) string {
	if t.Indirect || !t.Triggers {
		return word + " OR FAIL"
	}
	return word
}

func insertInto(t *dialect.Table, columns []dialect.Column) string {
	return verb("INSERT", t) + " INTO " + t.SQL + " (" + dialect.Names(columns, dialect.Quote) + ")"
}

// rowIdentity lists the columns that tell the rows of t apart.
func rowIdentity(t *dialect.Table) string {
	names := []string{t.Address.Name}
	if t.Address.Name == "" {
		names = slices.Clone(t.Indexes[0].Columns) // the primary key
	}
	for i, name := range names {
		names[i] = "t." + dialect.Quote(name)
	}
	return strings.Join(names, ", ")
}

func (c *conn) exec(ctx context.Context, sql string) error {
	_, err := c.Exec(ctx, sql)
	return err
}

// execWaiting is exec, after setting how long this and later statements wait for a lock.
func (c *conn) execWaiting(ctx context.Context, wait time.Duration, sql string) error {
	if err := c.db.BusyTimeout(wait); err != nil {
		return err
	}
	return c.exec(ctx, sql)
}

func (c *conn) Begin(ctx context.Context) error {
	c.locked = false
	return c.exec(ctx, "BEGIN")
}

// Lock takes the one lock that there is. Only a new transaction can ask for it,
// and the old one holds nothing but the write table.
//
// Until the commit, all that is left to wait for is a reader that keeps a full
// cache from being emptied into a file with no write-ahead log. That may be this
// very load's source, so the cache grows instead.
func (c *conn) Lock(ctx context.Context, _ string, _ bool) error {
	if c.locked {
		return nil
	}
	if err := c.exec(ctx, "COMMIT; BEGIN IMMEDIATE"); err != nil {
		return err
	}
	c.locked = true
	return c.db.BusyTimeout(0)
}

// Commit gives a file that we created a write-ahead log, so that from now on its
// readers and loads never wait for each other. Any sooner, and the first rows
// would be written twice. If the file is busy, the next commit tries again.
func (c *conn) Commit(ctx context.Context) error {
	if err := c.commit(ctx); err != nil || !c.file.isNew.Load() {
		return err
	}
	c.file.isNew.Store(c.execWaiting(ctx, 0, "PRAGMA journal_mode = WAL") != nil)
	return nil
}

// commit waits for readers for the whole timeout, since a transaction has more to lose than a statement.
func (c *conn) commit(ctx context.Context) error {
	server, locked := c.file.server, stall.Report{State: stall.Locked, Holder: "a reader"}
	if err := c.execWaiting(ctx, 0, "COMMIT"); !fault.Is(err, fault.Transient) {
		return err
	}
	defer server.Waiting(ctx, locked)()
	err := c.execWaiting(ctx, server.Timeout, "COMMIT")
	if fault.Is(err, fault.Transient) {
		return server.Expired(locked)
	}
	return err
}

func (c *conn) Rollback(ctx context.Context) {
	sql := c.cache
	if !c.db.GetAutocommit() {
		sql = "ROLLBACK; " + sql
	}
	c.broken = c.execWaiting(ctx, c.file.lockWait(), sql) != nil
}

func (c *conn) Try(ctx context.Context, f func() error) error {
	checked := func() error {
		err := f()
		if pending, _, _ := c.db.Status(sqlite3.DBSTATUS_DEFERRED_FKS, false); err == nil && pending > 0 {
			return dialect.Refused(dialect.Orphan, "", "FOREIGN KEY constraint failed")
		}
		return err
	}
	return dialect.Try(func(sql string) error { return c.exec(ctx, sql) }, checked,
		"SAVEPOINT attempt", "RELEASE attempt", "ROLLBACK TO attempt; RELEASE attempt")
}

func (c *conn) Each(ctx context.Context, statement func(from string) string) (done dialect.Outcome, err error) {
	numbers, err := dialect.Words(ctx, c, "SELECT n FROM "+writeTable+" ORDER BY rowid")
	if err != nil {
		return dialect.Outcome{}, err
	}
	err = c.prepared(ctx, statement("(SELECT * FROM "+writeTable+" WHERE rowid = ?1)"), nil, func(stmt *sqlite3.Stmt) error {
		for i, n := range numbers {
			if err := stmt.BindInt(1, i+1); err != nil {
				return err
			}
			switch err := c.Try(ctx, func() error { return c.run(ctx, stmt.Exec) }); {
			case err == nil && c.db.Changes() == 0:
				done.Uncounted = append(done.Uncounted, dialect.Number(n))
			case err == nil:
				done.Changed += int(c.db.Changes())
			case fault.Is(err, fault.BadRow) && !errors.Is(err, dialect.ErrRolledBack):
				done.Failed = append(done.Failed, endpoint.Failure{Row: dialect.Number(n), Err: err})
			default:
				return err
			}
		}
		return nil
	})
	return done, err
}

// Screen finds nothing, since no column has a Cast.
func (c *conn) Screen(context.Context, dialect.Rows) ([]endpoint.Failure, error) { return nil, nil }

func (c *conn) DefineView(ctx context.Context, v *dialect.Table, query, stamp string) error {
	return c.exec(ctx, fmt.Sprintf("DROP VIEW IF EXISTS %[1]s; CREATE VIEW %[1]s AS /* %s */ %s", v.SQL, stamp, query))
}

// Reseed has nothing to do: SQLite counts on from the greatest id.
func (c *conn) Reseed(context.Context, *dialect.Table, dialect.Column) error { return nil }

// Maintain rebuilds the indexes if asked. SQLite has no measure of their
// fragmentation. It keeps statistics only in files whose owner has asked for
// them, and those are refreshed.
func (c *conn) Maintain(ctx context.Context, t *dialect.Table, repair bool) ([]string, error) {
	var notes []string
	if repair {
		if err := c.exec(ctx, "REINDEX "+t.SQL); err != nil {
			return nil, err
		}
		notes = append(notes, "rebuilt the indexes of "+t.Name)
	}
	kept, err := dialect.Words(ctx, c, "SELECT name FROM main.sqlite_schema WHERE name = 'sqlite_stat1'")
	if err != nil || len(kept) == 0 {
		return notes, err
	}
	if err := c.exec(ctx, "PRAGMA analysis_limit = 1000; ANALYZE "+t.SQL); err != nil {
		return notes, err
	}
	return append(notes, "refreshed the statistics of "+t.Name), nil
}

// Tally implements [dialect.Tallier]. SQLite reports the changes of a table only if it has rowids.
func (c *conn) Tally(_ context.Context, t *dialect.Table, insert func() (int, error)) (int, error) {
	added := map[int64]bool{}
	c.db.UpdateHook(func(op sqlite3.AuthorizerActionCode, schema, table string, rowid int64) {
		switch {
		case schema != "main" || table != t.Local:
		case op == sqlite3.AUTH_INSERT:
			added[rowid] = true
		case op == sqlite3.AUTH_DELETE:
			delete(added, rowid)
		}
	})
	defer c.db.UpdateHook(nil)
	counted, err := insert()
	if t.Address.Name == "" {
		return counted, err
	}
	return len(added), err
}
