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
	u, err := withDefaults(location)
	if err != nil {
		return dialect.Database{}, err
	}
	connector, err := azuread.NewConnector(u.String()) // which is the plain one unless fedauth is set
	if err != nil {
		return dialect.Database{}, dialect.Mistake("the SQL Server URL has a setting that cannot be used", redact(u, err.Error()))
	}
	place := url.URL{Scheme: u.Scheme, Host: strings.TrimSuffix(strings.ToLower(u.Host), ":1433"), Path: u.Path}
	if database := u.Query().Get("database"); database != "" {
		place.RawQuery = url.Values{"database": {database}}.Encode()
	}
	d := &database{url: u, connector: connector, server: &stall.Server{Name: place.String(), Timeout: timeout}}
	connector.SessionInitSQL = fmt.Sprintf(settings, dialect.LockWait(d.server))
	return dialect.Database{Place: d.server.Name, Connect: d.connect, Stages: true, FailsOver: true, Syntax: &syntax}, nil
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
	session, err := dialect.Strings(ctx, c, 2, sessionQuery)
	if err != nil {
		c.Close()
		return nil, err
	}
	d.reached.Store(true)
	c.Watch.SignedIn(dialect.Probe(
		func(ctx context.Context) (*conn, error) { return d.open(ctx, nil) },
		func(ctx context.Context, other *conn) (stall.Report, error) {
			rows, err := dialect.Strings(ctx, other, 3, requestQuery, session[0][0], session[0][1])
			return reportOf(rows), err
		}))
	return c, nil
}

const (
	sessionQuery = "SELECT CAST(@@SPID AS int), ISNULL(@@SERVERNAME, N'')"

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

// withDefaults returns the URL for the driver, which left to itself would
// encrypt only the login, and accept any certificate.
func withDefaults(location string) (*url.URL, error) {
	u, err := dialect.ParseURL(location)
	if err != nil {
		return nil, err
	}
	params := url.Values{
		"encrypt": {"true"}, "app name": {"sluice"}, "packet size": {"16383"},
		"dial timeout": {fmt.Sprint(dialect.ConnectTimeout.Seconds())},
	}
	for name, values := range u.Query() {
		params[strings.ToLower(name)] = values
	}
	// These would change what the values that we send and read mean.
	params.Del("guid conversion")
	params.Del("timezone")
	u.RawQuery = params.Encode()

	method := strings.ToLower(strings.ReplaceAll(params.Get("fedauth"), " ", ""))
	switch encrypt := strings.ToLower(params.Get("encrypt")); {
	case strings.HasSuffix(method, "interactive"), strings.Contains(method, "devicecode"):
		return nil, fault.Invalidf(fault.Pos{}, "that fedauth would ask a person to sign in for every connection").
			WithFix("run az login, and use fedauth=ActiveDirectoryAzCli")
	case method != "" && !slices.Contains([]string{"true", "strict", "mandatory", "yes"}, encrypt):
		return nil, fault.Invalidf(fault.Pos{}, "signing in with Entra needs an encrypted connection").WithFix("remove encrypt=%s", encrypt)
	}
	return u, nil
}

// redact hides the URL's secrets in a message of the driver's.
func redact(u *url.URL, message string) string {
	password, _ := u.User.Password()
	secrets := []string{password}
	for _, name := range []string{"password", "pwd", "change password", "clientassertion", "userassertion", "systemtoken"} {
		secrets = append(secrets, u.Query()[name]...)
	}
	for _, secret := range secrets {
		if secret != "" {
			message = strings.NewReplacer(secret, "[secret]", url.QueryEscape(secret), "[secret]").Replace(message)
		}
	}
	return message
}

type conn struct {
	dialect.Driver
	database *database
	tx       driver.Tx // nil outside a transaction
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

const openTransactions = `
	SELECT DISTINCT CAST(d.transaction_id AS nvarchar(20)) FROM sys.dm_tran_database_transactions d
	JOIN sys.dm_tran_session_transactions s ON s.transaction_id = d.transaction_id
	WHERE d.database_id = DB_ID() AND s.session_id <> @@SPID
	UNION
	SELECT CAST(transaction_id AS nvarchar(20)) FROM sys.dm_exec_requests
	WHERE database_id = DB_ID() AND session_id <> @@SPID AND transaction_id <> 0 AND command IN ('INSERT', 'UPDATE', 'MERGE', 'BULK INSERT')`

// A restore starts a new recovery fork. Azure SQL Database has no such view.
const recoveryFork = `SELECT CAST(recovery_fork_guid AS nvarchar(36)) FROM sys.database_recovery_status WHERE database_id = DB_ID()`

func (c *conn) Activity(ctx context.Context, t *dialect.Table, column dialect.Column) (a dialect.Activity, err error) {
	fork, _, err := c.optional(ctx, recoveryFork)
	if err != nil {
		return a, err
	}
	if t == nil {
		t = new(dialect.Table)
	}
	state, err := dialect.Strings(ctx, c, 2, `SELECT OBJECT_ID(@p1), CAST(DATABASEPROPERTYEX(DB_NAME(), 'Updateability') AS nvarchar(20))`, t.SQL)
	if err != nil {
		return a, err
	}
	a.Epoch = strings.Join(append(fork, state[0][0]), "/")

	// A query gives a rowversion as binary(8).
	if column.Kind == data.Bytes && column.Length == 8 {
		q := dialect.Query{SQL: "SELECT MIN_ACTIVE_ROWVERSION()", Columns: []dialect.Column{column}}
		err := c.Query(ctx, q, func(row []data.Value) bool {
			a.Floor = data.BytesValue([]byte(row[0].Raw()))
			return true
		})
		return a, err
	}
	var seen bool
	a.Open, seen, err = c.optional(ctx, openTransactions)
	a.Blind = !seen || state[0][1] == "READ_ONLY"
	return a, err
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
