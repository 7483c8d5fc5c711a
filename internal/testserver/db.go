package testserver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	mssql "github.com/microsoft/go-mssqldb"
	sqlite "github.com/ncruces/go-sqlite3/driver"
)

// A DB is a test's own way into a database, which shares no code with Sluice's.
type DB struct {
	*sql.DB
	// URL is its location, as Sluice takes it.
	URL string
	t   testing.TB
}

// Connect returns the database at a location, until the test ends.
func Connect(t testing.TB, location string) *DB {
	t.Helper()
	db, err := open(location)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return &DB{DB: db, URL: location, t: t}
}

func open(location string) (*sql.DB, error) {
	if path, ok := strings.CutPrefix(location, "sqlite:"); ok {
		return sqlite.Open(path)
	}
	u, err := url.Parse(location)
	if err != nil {
		return nil, err
	}
	switch u.Scheme {
	case "sqlserver":
		connector, err := mssql.NewConnector(location)
		return sql.OpenDB(connector), err
	case "mysql":
		config := mysql.NewConfig()
		config.User, config.Addr, config.DBName = u.User.Username(), u.Host, u.Path[1:]
		config.Passwd, _ = u.User.Password()
		config.Net, config.MultiStatements, config.Logger = "tcp", true, &mysql.NopLogger{}
		connector, err := mysql.NewConnector(config)
		return sql.OpenDB(connector), err
	}
	config, err := pgx.ParseConfig(location)
	if err != nil {
		return nil, err
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	db := stdlib.OpenDB(*config)
	db.SetMaxIdleConns(0) // so that none is left from before a crash
	return db, nil
}

// Run runs statements, and ends the test if one fails.
func (db *DB) Run(statements ...string) {
	db.t.Helper()
	for _, statement := range statements {
		if _, err := db.Exec(statement); err != nil {
			db.t.Fatalf("%s: %v", statement, err)
		}
	}
}

// Hold runs statements in a session that stays open, with its locks, until the test ends.
func (db *DB) Hold(statements ...string) {
	db.t.Helper()
	session, err := db.Conn(context.Background())
	if err != nil {
		db.t.Fatal(err)
	}
	db.t.Cleanup(func() { _ = session.Raw(func(any) error { return driver.ErrBadConn }) }) // which closes it for good
	for _, statement := range statements {
		if _, err := session.ExecContext(context.Background(), statement); err != nil {
			db.t.Fatalf("%s: %v", statement, err)
		}
	}
}

// Text returns the result of a query, with | between columns, a space between rows, and NULL for null.
func (db *DB) Text(query string) string {
	db.t.Helper()
	text, err := db.text(query)
	if err != nil {
		db.t.Fatalf("%s: %v", query, err)
	}
	return text
}

// Want fails the test unless [DB.Text] returns want.
func (db *DB) Want(query, want string) {
	db.t.Helper()
	if got := db.Text(query); got != want {
		db.t.Errorf("%s\n got: %s\nwant: %s", query, got, want)
	}
}

func (db *DB) text(query string) (string, error) {
	rows, err := db.Query(query)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return "", err
	}
	var lines []string
	for rows.Next() {
		cells := make([]any, len(names))
		for i := range cells {
			cells[i] = new(sql.NullString)
		}
		if err := rows.Scan(cells...); err != nil {
			return "", fmt.Errorf("row %d: %w", len(lines)+1, err)
		}
		words := make([]string, len(cells))
		for i, cell := range cells {
			words[i] = "NULL"
			if cell.(*sql.NullString).Valid {
				words[i] = cell.(*sql.NullString).String
			}
		}
		lines = append(lines, strings.Join(words, "|"))
	}
	return strings.Join(lines, " "), rows.Err()
}
