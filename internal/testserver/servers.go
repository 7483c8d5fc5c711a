package testserver

import (
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Durable leaves PostgreSQL's settings as they come, for a benchmark. Tests run
// without fsync, which only a power cut would show. Set it before the first test.
var Durable bool

var postgres = sync.OnceValues(func() (*server, error) {
	initdb, err := find("initdb", "/usr/lib/postgresql/*/bin")
	if err != nil {
		return nil, err
	}
	// SIGQUIT stops it as a crash would.
	s, err := newServer("postgres", syscall.SIGQUIT)
	if err != nil {
		return nil, err
	}
	files, password := filepath.Join(s.dir, "data"), filepath.Join(s.dir, "password")
	if err := os.WriteFile(password, []byte(Password), 0o644); err != nil {
		return nil, err
	}
	err = s.initialize(initdb, "-D", files, "-U", "sluice", "--pwfile", password, "-A", "password", "-E", "UTF8", "--locale", "C.UTF-8", "--no-sync")
	if err != nil {
		return nil, err
	}
	s.command = []string{filepath.Join(filepath.Dir(initdb), "postgres"), "-D", files, "-h", "127.0.0.1", "-p", s.port, "-k", ""}
	s.command = append(s.command, "-c", "wal_level=logical", "-c", "max_replication_slots=100", "-c", "max_wal_senders=50")
	if !Durable {
		s.command = append(s.command, "-F")
	}
	if s.admin, err = open(s.url("postgres", "postgres")); err != nil {
		return nil, err
	}
	return s, s.start()
})

func (s *server) url(scheme, database string) string {
	u := url.URL{Scheme: scheme, User: url.UserPassword("sluice", Password), Host: "127.0.0.1:" + s.port, Path: database}
	return u.String()
}

// Postgres returns an empty PostgreSQL database.
func Postgres(t testing.TB) *DB { return PostgresWith(t, "") }

// PostgresWith is [Postgres] with options for CREATE DATABASE.
func PostgresWith(t testing.TB, options string) *DB {
	t.Helper()
	s, err := postgres()
	need(t, "PostgreSQL", err)
	name := newDatabase(t, s.admin, options)
	t.Cleanup(func() { _, _ = s.admin.Exec("DROP DATABASE " + name + " WITH (FORCE)") }) // or else it goes with the server
	return Connect(t, s.url("postgres", name))
}

// CrashPostgres stops PostgreSQL without warning, and starts it again after the
// pause. No test that runs in parallel may be using it.
func CrashPostgres(t testing.TB, pause time.Duration) {
	t.Helper()
	s, err := postgres()
	need(t, "PostgreSQL", err)
	s.stop()
	time.Sleep(pause)
	need(t, "PostgreSQL", s.start())
}

var mariaDB = sync.OnceValues(func() (*server, error) {
	install, err := find("mariadb-install-db")
	if err != nil {
		return nil, err
	}
	daemon, err := find("mariadbd", "/usr/sbin")
	if err != nil {
		return nil, err
	}
	s, err := newServer("mysql", os.Kill)
	if err != nil {
		return nil, err
	}
	// A server that starts deletes the temporary tables in its tmpdir, even another server's.
	options := []string{
		"--no-defaults", "--datadir=" + filepath.Join(s.dir, "data"), "--tmpdir=" + s.dir,
		"--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0",
	}
	if err := s.initialize(append([]string{install}, append(options, "--skip-test-db")...)...); err != nil {
		return nil, err
	}
	setup := filepath.Join(s.dir, "setup.sql")
	if err := os.WriteFile(setup, []byte("GRANT ALL ON *.* TO sluice@'127.0.0.1' IDENTIFIED BY '"+Password+"' WITH GRANT OPTION;\n"), 0o644); err != nil {
		return nil, err
	}
	s.command = append([]string{daemon}, append(options,
		"--bind-address=127.0.0.1", "--port="+s.port, "--socket="+filepath.Join(s.dir, "socket"), "--skip-name-resolve", "--init-file="+setup)...)
	if s.admin, err = open(s.url("mysql", "mysql")); err != nil {
		return nil, err
	}
	return s, s.start()
})

// MySQL returns an empty MariaDB database.
func MySQL(t testing.TB) *DB {
	t.Helper()
	s, err := mariaDB()
	need(t, "MariaDB", err)
	return Connect(t, s.url("mysql", newDatabase(t, s.admin, "CHARACTER SET utf8mb4")))
}

// SQLServer returns an empty database on the server whose URL is in
// SLUICE_TEST_SQLSERVER. Without one the test is skipped, in CI too.
func SQLServer(t testing.TB) *DB {
	t.Helper()
	location := os.Getenv("SLUICE_TEST_SQLSERVER")
	if location == "" {
		t.Skip("this test needs SQL Server: set SLUICE_TEST_SQLSERVER to the URL of one, for a login that may create databases")
	}
	admin := Connect(t, location)
	name := newDatabase(t, admin.DB, "")
	t.Cleanup(func() {
		// The server takes a moment to notice that the test's sessions have ended.
		for range 50 {
			if _, err := admin.DB.Exec("DROP DATABASE " + name); err == nil {
				return
			}
			time.Sleep(100 * time.Millisecond)
		}
		t.Logf("could not drop database %s", name)
	})
	u, _ := url.Parse(location) // Connect has parsed it
	query := u.Query()
	query.Set("database", name)
	u.RawQuery = query.Encode()
	return Connect(t, u.String())
}

// SQLite returns a database whose file does not exist yet.
func SQLite(t testing.TB) *DB { return Connect(t, "sqlite:"+filepath.Join(t.TempDir(), "test.db")) }
