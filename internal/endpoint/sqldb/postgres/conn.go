// Package postgres is the dialect of PostgreSQL.
package postgres

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace/stall"
	"github.com/sluice/sluice/internal/secure"
)

// Locate returns the database at a postgres:// URL.
func Locate(location string, timeout time.Duration) (dialect.Database, error) {
	if _, err := dialect.ParseURL(location); err != nil {
		return dialect.Database{}, err
	}
	advice, secured := "", secure.Postgres(location)
	if secured != location {
		advice = secure.PostgresAdvice
	}
	config, err := pgconn.ParseConfig(secured)
	if err != nil {
		// The driver's error quotes the URL, and its cause names the setting.
		return dialect.Database{}, &fault.Error{Class: fault.Invalid, Msg: "the PostgreSQL URL has a setting that cannot be used", Err: errors.Unwrap(err)}
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = dialect.ConnectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "sluice"
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["standard_conforming_strings"] = "on"

	place := url.URL{Scheme: "postgres", Host: net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))), Path: "/" + config.Database}
	if config.Database == "" {
		place.Path += config.User
	}
	server := &stall.Server{Name: place.String(), Timeout: timeout}
	return dialect.Database{
		Place:      server.Name,
		Connect:    func(ctx context.Context, _ bool) (dialect.Conn, error) { return connect(ctx, config.Copy(), server) },
		Log:        &changeLog{config: config, timeout: timeout, readings: map[string]*reading{}},
		Unverified: advice,
		Overlaps:   true,
		Syntax:     &syntax,
	}, nil
}

type conn struct {
	pg    *pgconn.PgConn
	watch *stall.Watch
	// pin is pinSettings for this database.
	pin string
	// notices, unless nil, collects what the server says during a statement.
	notices *[]*pgconn.Notice
	// The write table that was filled last.
	staged  string
	columns []dialect.Column
}

func connect(ctx context.Context, config *pgconn.Config, server *stall.Server) (*conn, error) {
	server.WatchPostgres(ctx, config)
	c := new(conn)
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) {
		if c.notices != nil {
			*c.notices = append(*c.notices, n)
		}
	}
	var err error
	if c.pg, err = pgconn.ConnectConfig(ctx, config); err != nil {
		return nil, classify(ctx, err)
	}
	c.watch, c.pin = stall.OfPostgres(c.pg), fmt.Sprintf(pinSettings, dialect.LockWait(server))
	return c, nil
}

func (c *conn) ReportTo(ctx context.Context) { c.watch.ReportTo(ctx) }

// classify also knows why the session was closed, and which waits are Sluice's own to limit.
func (c *conn) classify(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return classify(ctx, err)
	}
	if stalled := c.watch.Err(); stalled != nil {
		return stalled
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == lockNotAvailable && e.Routine == "ProcessInterrupts" {
		return c.watch.Server().Expired(stall.Report{State: stall.Locked})
	}
	return classify(ctx, err)
}

func (c *conn) Alive() bool { return !c.pg.IsClosed() }

func (c *conn) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.pg.Close(ctx) // the socket is closed whatever happens
}

// run sends statements that have no parameters, in one round trip.
func (c *conn) run(ctx context.Context, sql string) error {
	return c.classify(ctx, c.pg.Exec(ctx, sql).Close())
}

func (c *conn) Exec(ctx context.Context, sql string, args ...data.Value) (int, error) {
	tag, err := c.pg.ExecParams(ctx, sql, parameters(args), nil, nil, nil).Close()
	return int(tag.RowsAffected()), c.classify(ctx, err)
}

func (c *conn) Query(ctx context.Context, q dialect.Query, yield func([]data.Value) bool) error {
	formats := make([]int16, len(q.Columns))
	for i, column := range q.Columns {
		if column.Kind != data.Text {
			formats[i] = 1 // binary
		}
	}
	var batch pgconn.Batch
	alone := c.pg.TxStatus() == 'I' // and so in one transaction with the rest of its batch
	if alone {
		batch.ExecParams(c.pin, nil, nil, nil, nil)
	}
	batch.ExecParams(q.SQL, parameters(q.Args), nil, nil, formats)
	results := c.pg.ExecBatch(ctx, &batch)
	if alone && results.NextResult() {
		_, _ = results.ResultReader().Close() // closing the results gives any error again
	}
	if results.NextResult() {
		if whole, err := readRows(results.ResultReader(), q, yield); !whole {
			c.hangUp(results)
			return err
		}
	}
	return c.classify(ctx, results.Close())
}

// pinSettings fixes, until the transaction ends, the longest wait for a lock and the settings
// by which the server spells a value or reads one. A session's setting would not follow it
// through a pooler. The order of day and month stays, since the user's queries may rely on it.
const pinSettings = `SELECT set_config('lock_timeout', '%d', true), set_config('DateStyle', 'ISO', true), set_config('IntervalStyle', 'postgres', true),
	set_config('extra_float_digits', '3', true), set_config('bytea_output', 'hex', true), set_config('array_nulls', 'on', true),
	set_config('xmloption', 'content', true), set_config('quote_all_identifiers', 'off', true)`

// readRows reports whether it read the result to its end.
func readRows(result *pgconn.ResultReader, q dialect.Query, yield func([]data.Value) bool) (whole bool, err error) {
	row := make([]data.Value, len(q.Columns))
	var digits []byte
	for checked := false; result.NextRow(); checked = true {
		if !checked && !sameKinds(result.FieldDescriptions(), q.Columns) {
			return false, dialect.ErrAltered
		}
		digits = digits[:0]
		for i, raw := range result.Values() {
			row[i], digits = decode(&q.Columns[i], raw, digits)
		}
		if !yield(row) {
			return false, nil
		}
	}
	return true, nil
}

// hangUp ends the session, which is the one way to stop the server sending the rest of a result.
func (c *conn) hangUp(results *pgconn.MultiResultReader) {
	_ = c.pg.Conn().Close()
	_ = results.Close() // it fails, as intended
	c.Close()
}

func sameKinds(fields []pgconn.FieldDescription, columns []dialect.Column) bool {
	for i, f := range fields {
		if i >= len(columns) || columns[i].Kind != data.Text && builtins[f.DataTypeOID].kind != columns[i].Kind {
			return false
		}
	}
	return len(fields) == len(columns)
}

func parameters(args []data.Value) [][]byte {
	params := make([][]byte, len(args))
	for i, v := range args {
		if !v.Absent() {
			params[i] = appendLiteral([]byte{}, v)
		}
	}
	return params
}

func appendLiteral(b []byte, v data.Value) []byte {
	if v.Kind() == data.Bytes {
		return hex.AppendEncode(append(b, `\x`...), []byte(v.Raw()))
	}
	return v.AppendText(b)
}

var inArray = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// Keys sends an array for each column. The planner knows how long an array is.
func (c *conn) Keys(_ context.Context, rows dialect.Rows) (string, []data.Value, error) {
	array := func(at func(row int) data.Value) data.Value {
		items := make([]string, len(rows.Pick))
		for i, r := range rows.Pick {
			items[i] = inArray.Replace(string(appendLiteral(nil, at(r))))
		}
		return data.TextValue(`{"` + strings.Join(items, `","`) + `"}`)
	}
	args := []data.Value{array(func(row int) data.Value { return data.IntValue(int64(row)) })}
	arrays, names := "$1::int[]", "n"
	for i, column := range rows.Columns {
		args = append(args, array(rows.Cells[i].At))
		arrays += ", $" + strconv.Itoa(len(args)) + "::" + column.SQL + "[]"
		names += ", " + dialect.Slot(i)
	}
	return "(SELECT * FROM unnest(" + arrays + ") k (" + names + "))", args, nil
}

// Activity lists transactions by their virtual ids, which every user may see
// and which a transaction has before it writes: now() is the time that it began.
func (c *conn) Activity(ctx context.Context, t *dialect.Table, _ dialect.Column) (dialect.Activity, error) {
	open, err := dialect.Words(ctx, c, `
		SELECT l.virtualxid FROM pg_locks l JOIN pg_stat_activity a USING (pid)
		WHERE l.locktype = 'virtualxid' AND l.virtualxid = l.virtualtransaction AND l.pid <> pg_backend_pid()
			AND a.datname = current_database() AND a.usesysid IS NOT NULL`)
	if err != nil {
		return dialect.Activity{}, err
	}
	table := ""
	if t != nil {
		table = t.SQL
	}
	// A restore from a dump makes a new table, and one from a backup a new timeline.
	state, err := dialect.Strings(ctx, c, 2, `
		SELECT concat_ws('/', d.oid, to_regclass(nullif($1, ''))::oid),
			(pg_is_in_recovery() OR EXISTS (SELECT FROM pg_prepared_xacts WHERE database = d.datname)
				OR EXISTS (SELECT FROM pg_subscription WHERE subdbid = d.oid))::int
		FROM pg_database d WHERE d.datname = current_database()`, table)
	if err != nil {
		return dialect.Activity{}, err
	}
	// A replica, and some managed servers, refuse to name their timeline.
	timeline, err := dialect.Words(ctx, c, `SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)`)
	if err != nil && !c.Alive() {
		return dialect.Activity{}, err
	}
	return dialect.Activity{Epoch: strings.Join(append(timeline, state[0][0]), "/"), Open: open, Blind: state[0][1] == "1"}, nil
}
