package sqldb_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
)

// shortTimeout leaves a probe time to answer on a busy machine.
const shortTimeout = 3 * time.Second

var networked = []string{postgres, sqlServer, mySQL}

// impatient runs a test on each of the servers at once, with a table t and a short timeout.
func impatient(t *testing.T, names []string, test func(f *fixture)) {
	t.Parallel()
	on(t, names, func(f *fixture) {
		f.Parallel()
		f.DB.Run("CREATE TABLE t (k int PRIMARY KEY, v int)", "INSERT INTO t VALUES (1, 1)")
		f.timeout = shortTimeout
		f.store = f.open(f.URL)
		test(f)
	})
}

// noticed runs a call, and returns the notices that it gave and its error.
func (f *fixture) noticed(call func(context.Context) error) (string, error) {
	var mu sync.Mutex
	var notices []string
	err := call(pace.WithNotices(f.Context(), func(notice string) {
		mu.Lock()
		defer mu.Unlock()
		notices = append(notices, notice)
	}))
	mu.Lock()
	defer mu.Unlock()
	return strings.Join(notices, "\n"), err
}

// givesUp checks that a call names what it waits for, and then fails for it.
func (f *fixture) givesUp(cause string, call func(context.Context) error) {
	f.Helper()
	notices, err := f.noticed(call)
	f.fails(err, fault.Fatal, cause)
	if !strings.Contains(notices, cause) {
		f.Errorf("the notices do not say %q: %q", cause, notices)
	}
}

func reading(src endpoint.Source) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, err := range src.Read(ctx, endpoint.Scan{Columns: []int{0}}) {
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func (l *loader) writing(row string) func(context.Context) error {
	w := endpoint.Write{Rows: l.batch(l.load.Schema, row)}
	return func(ctx context.Context) error {
		return l.Route(w.Op).Bulk.Do(ctx, 1, func(int) error {
			_, err := l.Write(ctx, w)
			return err
		})
	}
}

func TestAReadGivesUpOnALock(t *testing.T) {
	impatient(t, everywhere, func(f *fixture) {
		src := f.source("t", "")
		f.Hold(map[string]string{
			sqlite: "BEGIN EXCLUSIVE", postgres: "BEGIN; LOCK t", mySQL: "LOCK TABLES t WRITE", sqlServer: "BEGIN TRANSACTION; ALTER TABLE t ADD w int",
		}[f.server])
		f.givesUp("a lock in "+f.store.Place(), reading(src))
	})
}

func TestAWriteGivesUpOnALock(t *testing.T) {
	impatient(t, writable, func(f *fixture) {
		l := f.start(kv)
		f.Hold("BEGIN TRANSACTION; UPDATE t SET v = 2")
		f.givesUp("a lock in "+f.store.Place(), l.writing("1|3"))
	})
}

func TestACommitGivesUpOnAReader(t *testing.T) {
	impatient(t, []string{sqlite}, func(f *fixture) {
		l := f.start(kv)
		f.Hold("BEGIN; SELECT * FROM t")
		f.givesUp("is held by a reader", l.writing("1|3"))
	})
}

func TestASilentServerIsGivenUp(t *testing.T) {
	impatient(t, networked, func(f *fixture) {
		relay, location := f.Relayed()
		f.store = f.open(location)
		src := f.source("t", "")
		relay.MuteAll()
		f.givesUp(f.store.Place()+" is silent", reading(src))
		f.givesUp(f.store.Place()+" is silent", func(ctx context.Context) error {
			_, err := sqldb.Open(ctx, location, shortTimeout)
			return err
		})
	})
}

func TestASilentSessionOfALiveServerIsGivenUp(t *testing.T) {
	impatient(t, networked, func(f *fixture) {
		relay, location := f.Relayed()
		f.store = f.open(location)
		call := reading(f.source("t", ""))
		if f.server != mySQL {
			call = f.start(kv).writing("2|2")
		}
		relay.MuteOpen()
		f.givesUp(f.store.Place()+" is silent", call)
	})
}

func TestALongStatementIsLeftAlone(t *testing.T) {
	impatient(t, []string{postgres, mySQL}, func(f *fixture) {
		query := map[string]string{postgres: "SELECT pg_sleep(5)::text AS v", mySQL: "SELECT SLEEP(5) AS v"}[f.server]
		_, err := f.noticed(reading(f.source("", query)))
		f.must(err)
	})
}

func TestAReaderThatTakesItsTimeIsLeftAloneAndCostsNoProbe(t *testing.T) {
	impatient(t, []string{postgres}, func(f *fixture) {
		relay, location := f.Relayed()
		f.store = f.open(location)
		src, rows := f.source("", "SELECT repeat('x', 1000) AS v FROM generate_series(1, 20000)"), 0
		for b, err := range src.Read(f.Context(), endpoint.Scan{Columns: []int{0}}) {
			f.must(err)
			if rows == 0 {
				time.Sleep(shortTimeout + time.Second)
			}
			rows += b.Len()
		}
		if rows != 20_000 {
			f.Errorf("read %d rows", rows)
		}
		// The server is asked for TLS, and then again without.
		if n := relay.Accepted(); n > 2 {
			f.Errorf("made %d connections", n)
		}
	})
}

func TestALockIsGivenUpByAServerThatHasNoConnectionToSpare(t *testing.T) {
	impatient(t, []string{postgres}, func(f *fixture) {
		f.asUser("GRANT ALL ON t TO %s", "ALTER ROLE %s CONNECTION LIMIT 1")
		src := f.source("t", "")
		f.Hold("BEGIN; LOCK t")
		for _, call := range []func(context.Context) error{reading(src), func(ctx context.Context) error {
			_, err := f.store.Source(ctx, "", "SELECT * FROM t")
			return err
		}} {
			notices, err := f.noticed(call)
			f.fails(err, fault.Fatal, "is held by another session")
			if !strings.Contains(notices, "does not say whether it is working or waits for a lock") {
				f.Errorf("the notices are %q", notices)
			}
		}
	})
}
