// Package mysql is the dialect of MySQL and MariaDB, which are only read.
package mysql

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/pace/stall"
	"github.com/sluice/sluice/internal/secure"
)

var syntax = dialect.Syntax{
	Quote:  quote,
	Param:  func(c dialect.Column, _ int) string { return c.Cast.Of("?") },
	First:  dialect.Limit,
	Join:   dialect.Join,
	Origin: "SELECT @@server_uuid", // which MariaDB lacks
}

func quote(name string) string { return dialect.QuoteWith("`", "`", name) }

// settings read text in UTF-8, TIMESTAMP in UTC and CHAR unpadded, and cut no
// result short. They let a slow destination hold up a scan for a day, and have
// MariaDB hash a join for which there is no index.
var settings = []string{
	`SET NAMES utf8mb4 COLLATE utf8mb4_general_ci, time_zone = '+00:00', sql_mode = REPLACE(@@sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', ''),
		sql_select_limit = 18446744073709551615, net_write_timeout = 86400 /*M! , join_cache_level = 4 */`,
	"SET SESSION TRANSACTION READ ONLY",
}

// Locate returns the database at a mysql:// URL.
func Locate(location string, timeout time.Duration) (dialect.Database, error) {
	u, err := dialect.ParseURL(location)
	if err != nil {
		return dialect.Database{}, err
	}
	config := mysql.NewConfig()
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	config.Net, config.Addr = "tcp", net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), "3306"))
	config.Timeout, config.Logger, config.TLSConfig = dialect.ConnectTimeout, &mysql.NopLogger{}, "preferred"
	advice := ""
	if host := u.Hostname(); host != "" && !secure.Loopback(host) && !u.Query().Has("socket") && !u.Query().Has("tls") {
		config.TLSConfig, advice = "true", "have the system trust its certificate or, on a network that you trust, set tls=preferred"
	}
	for name, values := range u.Query() {
		switch name {
		case "tls":
			config.TLSConfig = values[0]
		case "socket":
			config.Net, config.Addr = "unix", values[0]
		default:
			return dialect.Database{}, fault.NoSuch(fault.Pos{}, "a MySQL URL", "setting", name, []string{"tls", "socket"})
		}
	}
	if config.DBName == "" {
		return dialect.Database{}, fault.Invalidf(fault.Pos{}, "the MySQL URL names no database").WithFix("end it in /DATABASE")
	}
	if _, err := mysql.NewConnector(config); err != nil {
		return dialect.Database{}, dialect.Mistake("the MySQL URL has a setting that cannot be used", err.Error()).
			WithFix("tls is true, skip-verify, preferred or false")
	}
	server := &stall.Server{Name: "mysql://" + config.Addr + "/" + config.DBName, Timeout: timeout}
	return dialect.Database{
		Place:      server.Name,
		Connect:    func(ctx context.Context, _ bool) (dialect.Conn, error) { return connect(ctx, config, server) },
		Unverified: advice,
		Syntax:     &syntax,
	}, nil
}

type conn struct{ dialect.Driver }

// open signs in. watch may be nil.
func open(ctx context.Context, config *mysql.Config, watch *stall.Watch) (*conn, error) {
	config = config.Clone()
	if watch != nil {
		config.DialFunc = watch.DialContext
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	c := &conn{dialect.Driver{Watch: watch, Classify: classify, Decode: decode}}
	return c, c.Connect(ctx, connector)
}

func connect(ctx context.Context, config *mysql.Config, server *stall.Server) (*conn, error) {
	c, err := open(ctx, config, server.Watch(ctx))
	if err != nil {
		return nil, err
	}
	for _, setting := range append(settings, fmt.Sprint("SET lock_wait_timeout = ", dialect.LockWait(server)/1000+1)) {
		if _, err := c.Conn.(driver.ExecerContext).ExecContext(ctx, setting, nil); err != nil {
			c.Close()
			return nil, c.Fault(ctx, err)
		}
	}
	session, err := dialect.Strings(ctx, c, 2, "SELECT CONNECTION_ID(), "+serverName)
	if err != nil {
		c.Close()
		return nil, err
	}
	c.Watch.SignedIn(dialect.Probe(
		func(ctx context.Context) (*conn, error) { return open(ctx, config, nil) },
		func(ctx context.Context, other *conn) (stall.Report, error) {
			return other.reportOn(ctx, session[0][0], session[0][1])
		}))
	return c, nil
}

// serverName tells one server from another behind the same address.
const serverName = "CONCAT(@@hostname, ':', @@port)"

// reportOn says what another session of the same user is doing.
func (c *conn) reportOn(ctx context.Context, session, server string) (stall.Report, error) {
	rows, err := dialect.Strings(ctx, c, 3, `
		SELECT `+serverName+`, p.command, p.state FROM (SELECT 1) one LEFT JOIN information_schema.processlist p ON p.id = ?`, session)
	if err != nil {
		return stall.Report{}, err
	}
	switch command, state := rows[0][1], strings.ToLower(rows[0][2]); {
	case rows[0][0] != server:
		return stall.Report{State: stall.Unknown}, nil
	case command == "" || command == "Sleep" || state == "writing to net" || state == "sending to client":
		return stall.Report{State: stall.Silent}, nil
	case state == "user lock" || strings.HasPrefix(state, "waiting for"):
		return stall.Report{State: stall.Locked}, nil
	}
	return stall.Report{State: stall.Working}, nil
}

func classify(err error) error {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return dialect.Lost(err)
	}
	class := fault.Fatal
	switch state := string(e.SQLState[:2]); {
	case state == "08", e.Number == 1927, e.Number == 1040: // shut down or killed, or too many connections
		return dialect.Lost(err)
	case state == "40", e.Number == 1205, e.Number == 1412: // a deadlock, a lock's timeout, a table that changed
		class = fault.Transient
	case state == "28", state == "42", state == "3D", state == "25", e.Number == 1052:
		class = fault.Invalid
	}
	return &fault.Error{Class: class, Msg: fmt.Sprint("MySQL answered ", e.Number), Detail: e.Message}
}

func (c *conn) Tables(ctx context.Context) ([]string, error) {
	return dialect.JoinNames(dialect.Strings(ctx, c, 2,
		`SELECT '', table_name FROM information_schema.tables WHERE table_schema = DATABASE() ORDER BY 2`))
}

func (c *conn) Describe(ctx context.Context, name string) (*dialect.Table, error) {
	schema, local := dialect.SplitName(name)
	found, err := dialect.Strings(ctx, c, 4, `
		SELECT table_schema, table_name, table_schema = DATABASE(), table_type FROM information_schema.tables
		WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND LOWER(table_name) = LOWER(?)
		ORDER BY CAST(table_name AS BINARY) <> CAST(? AS BINARY)`, schema, local, local)
	if err != nil || len(found) == 0 {
		return &dialect.Table{Name: name, Missing: true}, err
	}
	t := dialect.NewTable(found[0][0], found[0][1], found[0][2] == "1", quote)
	t.View = found[0][3] == "VIEW"
	rows, err := dialect.Strings(ctx, c, 8, `
		SELECT column_name, data_type, column_type LIKE '%unsigned%', character_maximum_length,
			COALESCE(numeric_precision, 0), COALESCE(numeric_scale, -1), character_set_name, collation_name
		FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`, t.Schema, t.Local)
	for _, row := range rows {
		typeName := strings.ToLower(row[1])
		if row[2] == "1" && kinds[typeName] == data.Int {
			typeName = unsigned + typeName
		}
		column := describe(row[0], typeName, dialect.Number(row[3]), dialect.Number(row[4]), dialect.Number(row[5]))
		if charset, collation := row[6], row[7]; collation != "" {
			column.Cast = dialect.Wrap("CONVERT(%s USING " + quote(charset) + ") COLLATE " + quote(collation))
		}
		t.Columns = append(t.Columns, column)
	}
	if err == nil {
		t.Indexes, err = dialect.Indexes(ctx, c, `
			SELECT index_name, non_unique = 0, index_name = 'PRIMARY', column_name FROM information_schema.statistics
			WHERE table_schema = ? AND table_name = ? ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index`, t.Schema, t.Local)
	}
	return t, err
}

func (c *conn) ForeignKeys(ctx context.Context, t *dialect.Table) ([][]string, error) {
	return dialect.Strings(ctx, c, 5, `
		SELECT constraint_name, column_name, NULLIF(referenced_table_schema, DATABASE()), referenced_table_name, referenced_column_name
		FROM information_schema.key_column_usage WHERE table_schema = ? AND table_name = ? AND referenced_table_name IS NOT NULL
		ORDER BY constraint_name, ordinal_position`, t.Schema, t.Local)
}

func (c *conn) Columns(ctx context.Context, query string) (columns []dialect.Column, err error) {
	err = c.Results(ctx, "SELECT * FROM (\n"+query+"\n) t LIMIT 0", nil, func(rows driver.Rows) error {
		for i, name := range rows.Columns() {
			typeName := rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i)
			precision, scale, _ := rows.(driver.RowsColumnTypePrecisionScale).ColumnTypePrecisionScale(i)
			columns = append(columns, describe(name, strings.ToLower(typeName), 0, int(precision), int(scale)))
		}
		return nil
	})
	return columns, err
}

func (c *conn) Keys(_ context.Context, rows dialect.Rows) (string, []data.Value, error) {
	columns := dialect.List(rows.Columns, func(i int, _ dialect.Column) string {
		return fmt.Sprintf("%[1]s VARCHAR(4000) CHARACTER SET utf8mb4 PATH '$.%[1]s'", dialect.Slot(i))
	})
	keys, err := dialect.KeysAsJSON(rows)
	return "JSON_TABLE(?, '$[*]' COLUMNS (n INT PATH '$.n', " + columns + "))", []data.Value{keys}, err
}

// Activity needs the PROCESS privilege to see transactions, and sees none of a replica's source.
func (c *conn) Activity(ctx context.Context, t *dialect.Table, _ dialect.Column) (a dialect.Activity, err error) {
	// The server lists transactions afresh only if nobody has asked for a tenth of a second.
	if err := pace.Sleep(ctx, 110*time.Millisecond); err != nil {
		return a, err
	}
	a.Open, err = dialect.Words(ctx, c, `
		SELECT CONCAT(trx_mysql_thread_id, '/', trx_started) FROM information_schema.innodb_trx
		WHERE trx_mysql_thread_id <> CONNECTION_ID()`)
	a.Blind = fault.Is(err, fault.Invalid)
	if err != nil && !a.Blind {
		return a, err
	}
	if t == nil {
		t = new(dialect.Table)
	}
	// Restoring a dump creates the table again.
	state, err := dialect.Strings(ctx, c, 2, `
		SELECT (SELECT UNIX_TIMESTAMP(create_time) FROM information_schema.tables WHERE table_schema = ? AND table_name = ?),
			CAST(@@read_only AS CHAR) NOT IN ('0', 'OFF')`, t.Schema, t.Local)
	if err != nil {
		return a, err
	}
	a.Epoch, a.Blind = state[0][0], a.Blind || state[0][1] == "1"
	return a, nil
}
