// Package sqlserver is the dialect of SQL Server and Azure SQL.
package sqlserver

import (
	"context"
	"database/sql/driver"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/azuread"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace/stall"
)

// settings let a refused statement be undone alone, and end a wait for a lock after that many milliseconds.
const settings = "SET XACT_ABORT OFF; SET IMPLICIT_TRANSACTIONS OFF; SET NOCOUNT OFF; SET LOCK_TIMEOUT %d"

// Locate returns the database at a sqlserver:// URL.
func Locate(location string, timeout time.Duration) (dialect.Database, error) {
	u, err := parseURL(location)
	if err != nil {
		return dialect.Database{}, err
	}
	connector, err := azuread.NewConnector(u.String()) // which is the plain one unless fedauth is set
	if err != nil {
		return dialect.Database{}, dialect.Mistake("the SQL Server URL has a setting that cannot be used", redact(u, err.Error()))
	}
	d := &database{url: u, connector: connector, server: &stall.Server{Name: placeOf(u), Timeout: timeout}}
	connector.SessionInitSQL = fmt.Sprintf(settings, dialect.LockWait(d.server))
	return dialect.Database{
		Place: d.server.Name, Unreachable: unreachable(u), Connect: d.connect, Log: tracking{}, Stages: true, FailsOver: true, Syntax: &syntax,
	}, nil
}

// A database is what its sessions share.
type database struct {
	url       *url.URL
	connector *mssql.Connector
	server    *stall.Server
	// reached is set once it has been opened.
	reached atomic.Bool
}

// open signs in. watch may be nil.
func (d *database) open(ctx context.Context, watch *stall.Watch) (*conn, error) {
	connector := *d.connector
	if watch != nil {
		connector.Dialer = watch
	}
	c := &conn{database: d, Driver: dialect.Driver{Watch: watch, Decode: decode, Classify: d.classify}}
	return c, c.Connect(ctx, &connector)
}

func (d *database) connect(ctx context.Context, _ bool) (dialect.Conn, error) {
	c, err := d.open(ctx, d.server.Watch(ctx))
	if err != nil {
		return nil, err
	}
	session, err := dialect.Strings(ctx, c, 3, sessionQuery)
	if err != nil {
		c.Close()
		return nil, err
	}
	d.reached.Store(true)
	c.unwritable = d.refusal(session[0][2])
	c.Watch.SignedIn(dialect.Probe(
		func(ctx context.Context) (*conn, error) { return d.open(ctx, nil) },
		func(ctx context.Context, other *conn) (stall.Report, error) {
			rows, err := dialect.Strings(ctx, other, 3, requestQuery, session[0][0], session[0][1])
			return reportOf(rows), err
		}))
	return c, nil
}

// refusal returns why the database that a session has opened may not be written, or nil.
func (d *database) refusal(opened string) *fault.Error {
	isSystem := slices.Contains([]string{"master", "model", "msdb", "tempdb"}, strings.ToLower(opened))
	if !isSystem || d.url.Query().Get("database") != "" {
		return nil
	}
	return fault.Invalidf(fault.Pos{}, "the SQL Server URL names no database, so the load would go into the system's own, %s", opened).
		WithFix("end it in ?database=name")
}

const (
	sessionQuery = "SELECT CAST(@@SPID AS int), ISNULL(@@SERVERNAME, N''), DB_NAME()"

	// requestQuery finds no row unless the user has VIEW SERVER STATE, or VIEW DATABASE STATE on Azure.
	requestQuery = `
		SELECT r.session_id, r.wait_type, r.blocking_session_id
		FROM sys.dm_exec_sessions s LEFT JOIN sys.dm_exec_requests r ON r.session_id = s.session_id
		WHERE s.session_id = CAST(@p1 AS int) AND s.session_id <> @@SPID AND ISNULL(@@SERVERNAME, N'') = @p2`
)

// reportOf reads the rows of requestQuery.
func reportOf(rows [][]string) stall.Report {
	if len(rows) == 0 {
		return stall.Report{State: stall.Unknown}
	}
	switch running, wait, blocker := rows[0][0] != "", rows[0][1], rows[0][2]; {
	case !running || wait == "ASYNC_NETWORK_IO":
		return stall.Report{State: stall.Silent}
	case strings.HasPrefix(wait, "LCK_"):
		return stall.Report{State: stall.Locked, Holder: "session " + blocker}
	}
	return stall.Report{State: stall.Working}
}

type conn struct {
	dialect.Driver
	database *database
	// unwritable, unless nil, is why no table of the database may be written.
	unwritable *fault.Error
	tx         driver.Tx // nil outside a transaction
	// depth counts the calls of Try that are under way.
	depth int
	// readsJSON is nil until the database has been asked.
	readsJSON *bool
}

// batch runs statements as they are, so that a temporary table or a setting outlasts them.
func (c *conn) batch(ctx context.Context, sql string) error {
	stmt, err := c.Conn.(*mssql.Conn).PrepareContext(ctx, sql)
	if err == nil {
		_, err = stmt.(driver.StmtExecContext).ExecContext(ctx, nil)
	}
	return c.Fault(ctx, err)
}

// A database below compatibility level 130 has no OPENJSON, however new its server is.
const tryJSON = "SELECT COUNT(*) FROM OPENJSON(N'[]')"

// Keys sends one parameter, however many keys there are: a request takes only 2,098.
func (c *conn) Keys(ctx context.Context, rows dialect.Rows) (string, []data.Value, error) {
	if c.readsJSON == nil {
		_, ok, err := c.optional(ctx, tryJSON)
		if err != nil {
			return "", nil, err
		}
		c.readsJSON = &ok
	}
	if !*c.readsJSON {
		w, err := c.stage(ctx, rows)
		return w, nil, err
	}
	keys, err := dialect.KeysAsJSON(rows)
	return keyList(rows.Columns), []data.Value{keys}, err
}

func keyList(columns []dialect.Column) string {
	typed := dialect.List(columns, func(i int, c dialect.Column) string {
		return fromText(c, dialect.Slot(i)) + " " + c.Collation + " AS " + dialect.Slot(i)
	})
	layout := dialect.Layout(columns, func(dialect.Column) string { return "nvarchar(max)" })
	return "(SELECT n, " + typed + " FROM OPENJSON(@p1) WITH (" + layout + "))"
}

// fromText casts a parameter to the type that the column has in a write table.
func fromText(c dialect.Column, text string) string {
	switch c.Kind {
	case data.Bytes:
		return "CONVERT(" + c.SQL + ", " + text + ", 2)"
	case data.DateTime:
		text = "CAST(" + text + " AS datetime2)" // the one type that reads ISO 8601 in every language
	}
	return "CAST(" + text + " AS " + c.SQL + ")"
}

// optional reads a system view that the server may lack, or deny to this user.
func (c *conn) optional(ctx context.Context, sql string) (words []string, ok bool, err error) {
	words, err = dialect.Words(ctx, c, sql)
	if denied(ctx, err) {
		return nil, false, nil
	}
	return words, err == nil, err
}

// denied reports whether the server refused a statement, and would again.
func denied(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && slices.Contains([]fault.Class{fault.Invalid, fault.Fatal, fault.BadRow}, fault.As(err).Class)
}
