package sqldb_test

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/testserver"
)

// another returns the same database as a second process would have it.
func (f *fixture) another() *fixture {
	other := *f
	other.store = f.open(f.URL)
	return &other
}

func TestReplaceShowsOldRowsOrNewAndKeepsTheTable(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (k int PRIMARY KEY, v int CHECK (v > 0))", "INSERT INTO t VALUES (1, 1), (2, 2)", "CREATE VIEW w AS SELECT k FROM t")
		abandoned := f.start(kv.in(endpoint.Replace))
		abandoned.send(endpoint.Merge, "8|8")
		f.must(abandoned.Sink.Close())

		l := f.start(kv.in(endpoint.Replace))
		f.equal("first write", l.send(endpoint.Merge, "2|5", "3|0"), "created 1, failed [1: a check constraint refuses the row]")
		f.equal("second write", l.send(endpoint.Merge, "4|4"), "created 1")
		if f.server != sqlServer { // whose readers may wait instead
			f.Want("SELECT k FROM w ORDER BY k", "1 2")
		}
		l.commit()
		f.Want("SELECT k FROM w ORDER BY k", "2 4")

		f.start(kv.in(endpoint.Replace)).commit()
		f.Want("SELECT count(*) FROM t", "0")
	})
}

func TestReplaceNeverTouchesRowsOfOtherTables(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (k int PRIMARY KEY, v int)", "INSERT INTO t VALUES (1, 1)", "CREATE TABLE c (k int REFERENCES t (k))", "INSERT INTO c VALUES (1)")
		l := f.start(kv.in(endpoint.Replace))
		_, err := l.write(endpoint.Write{Rows: f.batch(l.load.Schema, "1|2")})
		f.fails(err, fault.Invalid, "cannot be replaced")

		f.DB.Run("CREATE TABLE d (k int REFERENCES t (k) ON DELETE CASCADE)")
		d, load := f.plan(kv.in(endpoint.Replace))
		_, err = d.Open(f.Context(), load)
		f.fails(err, fault.Invalid, "would delete or change rows of d")
	})
}

func TestANewTableAppearsWholeWithItsKey(t *testing.T) {
	on(t, []string{sqlite, postgres}, func(f *fixture) {
		l := f.start(kv)
		l.send(endpoint.Merge, "a|1")
		if !l.Deferred() || f.destination("t").Describe().Schema != nil {
			f.Error("the table shows before its load is committed")
		}
		l.commit()
		if _, err := f.Exec("INSERT INTO t VALUES ('a', '2')"); err == nil {
			f.Error("the new table took a key twice")
		}
	})
}

// SQL Server commits the table as a load opens, so there the first always makes it.
func TestTwoProcessesCreateTheSameTable(t *testing.T) {
	on(t, []string{sqlite, postgres}, func(f *fixture) {
		first, second := f.start(kv), f.another().start(kv)
		third, thirdLoad := f.another().plan(job{columns: "k v", key: "k", shard: data.Shard{Index: 1, Count: 2}})
		unlike := f.another().start(job{columns: "k v:date", key: "k"})

		first.send(endpoint.Merge, "a|1", "b|1")
		done := make(chan string)
		go func() { done <- second.send(endpoint.Merge, "b|2", "c|2") }()
		first.commit()
		f.equal("the second load", <-done, "created 1, updated 1")
		second.commit()
		f.equal("a shard", f.startPlanned(third, thirdLoad).send(endpoint.Merge, "c|2", "d|3"), "created 1, unchanged 1")
		f.equal("rows", f.read("t"), "a|1 b|2 c|2 d|3")

		_, err := unlike.Commit(f.Context())
		f.fails(err, fault.Fatal, "column v is now text, not date")
	})
}

func TestLoadersThatRaceLeaveTheNewestOfEachKey(t *testing.T) {
	on(t, writable, func(f *fixture) {
		for table, index := range map[string]string{"keyed": "PRIMARY KEY", "heap": ""} {
			f.DB.Run("CREATE TABLE "+table+" (k int "+index+", v int)", "INSERT INTO "+table+" VALUES (0, 0)")
			var group sync.WaitGroup
			for process := range 3 {
				l := f.another().start(job{table: table, columns: "k v", key: "k", newest: "v"})
				group.Go(func() {
					for round := range 4 {
						got := l.send(endpoint.Merge, numbered(200*(round+1), fmt.Sprintf("%%d|%d", 10*round+process))...)
						if strings.Contains(got, "failed") {
							f.Error(got)
						}
					}
				})
			}
			group.Wait()
			f.Want("SELECT v, count(*) FROM "+table+" GROUP BY v", "32|800")
		}
	})
}

func TestARowThatBecomesNewerDuringTheMergeIsKept(t *testing.T) {
	f := newFixture(t, postgres)
	j := job{columns: "k v:int", key: "k", newest: "v"}
	f.load(j, "a|1")
	tx, err := f.Begin()
	f.must(err)
	_, err = tx.Exec("UPDATE t SET v = 9")
	f.must(err)

	done := make(chan string)
	go func() { done <- f.load(j, "a|5") }()
	for f.Text("SELECT count(*) FROM pg_locks WHERE NOT granted") == "0" {
		time.Sleep(5 * time.Millisecond)
	}
	f.must(tx.Commit())
	f.equal("merge", <-done, "superseded [0]")
	f.Want("SELECT v FROM t", "9")
}

func TestAnAppendThatIsSentAgainAddsNothing(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (v int CHECK (v > 0))")
		j := job{columns: "v", mode: endpoint.Append}
		l := f.start(j)
		w := endpoint.Write{Rows: f.batch(l.load.Schema, "1", "0", "1"), Token: uuid.New()}
		for _, l := range []*loader{l, f.another().start(j)} {
			r, err := l.write(w)
			f.must(err)
			f.equal("append", outcome(r), "created 2, failed [1: a check constraint refuses the row]")
		}
		f.Want("SELECT count(*) FROM t", "2")

		ledger := l.Sink.(endpoint.Deduper)
		f.equal("landed", fmt.Sprint(ledger.Landed(f.Context(), w.Token)), "true [1] <nil>")
		f.equal("never sent", fmt.Sprint(ledger.Landed(f.Context(), uuid.New())), "false [] <nil>")
		f.must(ledger.Forget(f.Context()))
		f.Want("SELECT count(*) FROM sluice_ledger", "0")
	})
}

func TestLoadsMeetACrashOfTheDatabase(t *testing.T) {
	f := newFixture(t, postgres)
	f.load(kv, "a|1")
	merging := f.start(kv)
	creating := f.start(job{table: "u", columns: "k v", key: "k"})
	merging.send(endpoint.Merge, "b|1")
	creating.send(endpoint.Merge, "a|1")

	testserver.CrashPostgres(t, 0)
	f.equal("a merge goes on", merging.send(endpoint.Merge, "b|1", "c|1"), "created 1, unchanged 1")
	_, err := creating.write(endpoint.Write{Rows: f.batch(creating.load.Schema, "b|1")})
	f.fails(err, fault.Fatal, "was undone as a whole")
	_, err = creating.Commit(f.Context())
	f.fails(err, fault.Fatal, "was undone as a whole")
	f.Want("SELECT relname FROM pg_class WHERE relkind = 'r' AND (relnamespace = 'public'::regnamespace OR relname LIKE 'sluice%')", "t")
}

func TestALargeLoadReportsItsIndexesAndRepairsThemIfAsked(t *testing.T) {
	f := newFixture(t, postgres)
	notes := func(j job, rows []string) string {
		l := f.start(j)
		l.send(endpoint.Merge, rows...)
		return l.commit()
	}
	large := notes(kv, numbered(60_000, "key %06d|v"))
	if !regexp.MustCompile(`^refreshed the statistics of t\nindex t_pkey takes \d+ kB and is about [89]\d% full$`).MatchString(large) {
		f.Errorf("the notes of a large load are %q", large)
	}
	f.equal("a small load", notes(kv, numbered(10, "key %06d|w")), "")

	f.DB.Run("DELETE FROM t WHERE k NOT LIKE '%0'")
	repair := kv
	repair.repair = true
	if got := notes(repair, []string{"a|b"}); !strings.HasSuffix(got, "9% full; rebuilt it online") {
		f.Errorf("the notes of a repair are %q", got)
	}
	f.Want("SELECT pg_relation_size('t_pkey') < 300000", "true")
}

func TestRepairWorksEverywhere(t *testing.T) {
	on(t, writable, func(f *fixture) {
		l := f.start(job{columns: "k v", key: "k", repair: true})
		l.send(endpoint.Merge, "a|b")
		if notes := l.commit(); notes == "" || strings.Contains(notes, "not looked after") {
			f.Errorf("the notes are %q", notes)
		}
	})
}

func TestAUserWithFewRightsAndASchemaOfItsOwn(t *testing.T) {
	f := newFixture(t, postgres)
	f.DB.Run("DROP ROLE IF EXISTS loader", "CREATE ROLE loader LOGIN PASSWORD '"+testserver.Password+"'", "CREATE SCHEMA loader", "GRANT USAGE ON SCHEMA loader TO loader",
		"CREATE TABLE loader.t (k int PRIMARY KEY, v int CHECK (v > 0))", "GRANT SELECT, INSERT, UPDATE ON loader.t TO loader")
	f.store = f.open(strings.Replace(f.URL, "sluice:", "loader:", 1))
	f.equal("place", f.destination("t").Describe().Place.Table, "loader.t")
	f.load(kv, "1|1")
	l := f.start(job{columns: "k v", key: "k", repair: true})
	f.equal("merge", l.send(endpoint.Merge, "1|2", "2|0"), "updated 1, failed [1: a check constraint refuses the row]")
	f.equal("notes", l.commit(), "left the statistics of loader.t to autovacuum, since this user does not own it")

	follower := &follower{fixture: f}
	late := f.begin("INSERT INTO loader.t VALUES (3, 1)")
	follower.run()
	f.must(late.Commit())
	f.equal("a late commit of another user's", follower.run(), "1 3")

	_, err := f.start(job{table: "u", columns: "k", key: "k"}).Commit(f.Context())
	f.fails(err, fault.Invalid, "permission denied")
}

func TestRowsThatWereGuessedNewAreStillMerged(t *testing.T) {
	on(t, []string{sqlite, postgres}, func(f *fixture) {
		f.load(kv, "old|1")
		l := f.start(kv)
		f.equal("a write of new rows", l.send(endpoint.Merge, numbered(10_000, "%d|1")...), "created 10000")
		f.equal("the next", l.send(endpoint.Merge, "new|1", "old|2"), "created 1, updated 1")
	})
}

func TestUpkeepCanBeSkipped(t *testing.T) {
	f := newFixture(t, postgres)
	d, load := f.plan(kv)
	load.SkipUpkeep = true
	l := f.startPlanned(d, load)
	l.send(endpoint.Merge, numbered(50_000, "%d|v")...)
	f.equal("notes", l.commit(), "")
	f.Want("SELECT last_analyze FROM pg_stat_user_tables WHERE relname = 't'", "NULL")
}
