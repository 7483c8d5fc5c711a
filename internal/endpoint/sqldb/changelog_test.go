package sqldb_test

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/testserver"
)

// A subscriber follows the log of table t, run after run.
type subscriber struct {
	*fixture
	cursor endpoint.Cursor
	// last is what the last run found.
	last *endpoint.Changes
}

func newSubscriber(t *testing.T, statements ...string) *subscriber {
	f := newFixture(t, postgres)
	f.DB.Run(statements...)
	return &subscriber{fixture: f, cursor: endpoint.Cursor{Log: true, Reader: endpoint.ReaderName("t", f.URL)}}
}

// read returns the first column of the rows that a scan gives, and then the deleted keys.
func (s *subscriber) read() string {
	s.Helper()
	src, scan := s.source("t", ""), endpoint.Scan{Columns: []int{0}}
	var err error
	s.last, err = src.Features().Feed.Narrow(s.Context(), &scan, s.cursor)
	s.must(err)
	text := sorted(s.scan(src, scan))
	if s.last.Whole {
		text = "all " + text
	}
	for _, key := range s.last.Deleted {
		text += " -" + data.KeyText(key, data.Span(0, len(key)))
	}
	return strings.TrimSpace(text)
}

func (s *subscriber) run() string {
	s.Helper()
	text := s.read()
	s.cursor.Token = s.last.Next
	s.must(s.last.Confirm(s.Context()))
	return text
}

// restart goes on as another process would.
func (s *subscriber) restart() {
	s.must(s.store.Close())
	s.store = s.open(s.URL)
}

const twoRows = "CREATE TABLE t (k int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')"

func TestTheLogNamesEachChangedRowOnce(t *testing.T) {
	s := newSubscriber(t, twoRows)
	s.equal("the first run", s.run(), "all 1 2")
	s.equal("nothing new", s.run(), "")
	s.DB.Run("INSERT INTO t VALUES (3, 'c')", "UPDATE t SET v = 'x' WHERE k = 3", "UPDATE t SET v = 'y' WHERE k = 3")
	s.equal("many changes to a row", s.run(), "3")
	s.DB.Run("UPDATE t SET k = 4 WHERE k = 1", "DELETE FROM t WHERE k = 2")
	s.equal("a changed key and a delete", s.read(), "4 -1 -2")
	s.equal("the same, as the run did not settle", s.read(), "4 -1 -2")
	s.restart()
	s.equal("the same, after a kill", s.run(), "4 -1 -2")
	s.DB.Run("DELETE FROM t WHERE k = 3", "INSERT INTO t VALUES (3, 'back')")
	s.equal("a row that came back", s.run(), "3")

	slow := s.begin("INSERT INTO t SELECT n, repeat('x', 500) FROM generate_series(100, 200) n")
	s.DB.Run("SET synchronous_commit = off; INSERT INTO t VALUES (5, 'e'); RESET synchronous_commit")
	s.equal("with a transaction open, and a commit that is not on disk", s.run(), "5")
	_, err := slow.Exec("DELETE FROM t WHERE k > 100")
	s.must(err)
	s.must(slow.Commit())
	if got := s.run(); !strings.HasPrefix(got, "100 -101") {
		t.Errorf("once it has committed, the run read %.40s", got)
	}
	s.DB.Run("TRUNCATE t", "INSERT INTO t VALUES (6, 'f')")
	s.equal("a truncate", s.run(), "all 6")
	s.DB.Run("ALTER TABLE t ALTER v TYPE varchar(9) USING v || '!'")
	s.equal("a rewrite", s.run(), "all 6")
	s.equal("at rest", s.run(), "")
}

func TestTheLogGivesKeysOfEveryTypeAsAScanDoes(t *testing.T) {
	s := newSubscriber(t, `CREATE TYPE mood AS ENUM ('calm');
		CREATE TABLE t (a char(5), b numeric(6, 2), c timestamptz, d uuid, e bytea, f real, g mood, h date, big text, PRIMARY KEY (a, b, c, d, e, f, g, h))`)
	s.run()
	s.DB.Run(`INSERT INTO t VALUES ('q"\', 1.5, '2026-01-02 03:04:05.678+02', '00000000-0000-0000-0000-000000000007', '\x00ff', 0.1, 'calm', '2026-03-04')`)
	s.equal("an insert", s.run(), `q"\`)
	s.DB.Run("DELETE FROM t")
	s.equal("a delete", s.run(), `-q"\, 1.50, 2026-01-02T01:04:05.678Z, 00000000-0000-0000-0000-000000000007, AP8=, 0.1, calm, 2026-03-04`)
}

func TestALostPlaceInTheLogHasEveryRowRead(t *testing.T) {
	for name, lose := range map[string]func(s *subscriber){
		"a dropped slot":        func(s *subscriber) { s.DB.Run("SELECT pg_drop_replication_slot('" + s.cursor.Reader + "')") },
		"a dropped publication": func(s *subscriber) { s.DB.Run("DROP PUBLICATION " + s.cursor.Reader) },
		"a table that was left out for a while": func(s *subscriber) {
			s.DB.Run("ALTER PUBLICATION "+s.cursor.Reader+" DROP TABLE t", "UPDATE t SET v = 'missed'", "ALTER PUBLICATION "+s.cursor.Reader+" ADD TABLE t")
		},
		"an older state": func(s *subscriber) {
			older := s.cursor.Token
			s.DB.Run("UPDATE t SET v = 'later'")
			s.run()
			s.restart()
			s.cursor.Token = older
		},
		"a restored server, whose log has another last commit": func(s *subscriber) {
			s.DB.Run("UPDATE t SET v = 'undone'")
			s.read()
			s.restart()
			s.cursor.Token = regexp.MustCompile(`"Time":\d`).ReplaceAll(s.last.Next, []byte(`"Time":9`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSubscriber(t, twoRows)
			s.run()
			s.restart()
			lose(s)
			s.equal("the next run", s.run(), "all 1 2")
			s.equal("its note", s.last.Note, dialect.NoteLost)
			s.DB.Run("UPDATE t SET v = 'z' WHERE k = 2")
			s.equal("the one after", s.run(), "2")
		})
	}
}

func TestATokenThatWasStoredButNotConfirmedRepeatsNothing(t *testing.T) {
	s := newSubscriber(t, twoRows)
	s.run()
	s.DB.Run("UPDATE t SET v = 'x' WHERE k = 1")
	s.read()
	s.cursor.Token = s.last.Next
	s.restart()
	s.DB.Run("UPDATE t SET v = 'y' WHERE k = 2")
	s.equal("the next run", s.run(), "2")
}

func TestOnlyATableWithAReplicaIdentityIsPublished(t *testing.T) {
	s := newSubscriber(t, `CREATE TABLE t (k int PRIMARY KEY) PARTITION BY RANGE (k); CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
		CREATE TABLE keyed (k int PRIMARY KEY); CREATE TABLE bare (k int); CREATE TABLE deferred (k int PRIMARY KEY DEFERRABLE);
		CREATE TABLE nothing (k int PRIMARY KEY); ALTER TABLE nothing REPLICA IDENTITY NOTHING; CREATE VIEW v AS TABLE keyed`)
	s.cursor.Related = []string{"keyed", "bare", "deferred", "nothing", "v"}
	s.run()
	for _, table := range []string{"t", "keyed", "bare", "deferred", "nothing"} {
		s.DB.Run("INSERT INTO "+table+" VALUES (1)", "UPDATE "+table+" SET k = 2")
	}
	s.equal("a partition's changes", s.run(), "2 -1")
	s.equal("the related tables", fmt.Sprint(s.last.Related), fmt.Sprint(map[string]endpoint.TableChanges{
		"keyed": {Key: []string{"k"}, Written: [][]data.Value{{data.IntValue(2)}}, Deleted: [][]data.Value{{data.IntValue(1)}}},
	}))
	s.DB.Run("CREATE TABLE high (k int PRIMARY KEY); INSERT INTO high VALUES (11); ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)")
	s.equal("an attached partition", s.run(), "all 11 2")

	_, err := s.source("nothing", "").Features().Feed.Narrow(s.Context(), new(endpoint.Scan), s.cursor)
	s.fails(err, fault.Invalid, `ALTER TABLE "public"."nothing" REPLICA IDENTITY FULL;`)
	_, err = s.source("bare", "").Features().Feed.Log("changes")
	s.fails(err, fault.Invalid, "no primary key")
}

func TestAnAdministratorIsToldWhatToRun(t *testing.T) {
	s := newSubscriber(t, twoRows)
	user := "reader_" + s.cursor.Reader[len(s.cursor.Reader)-8:]
	s.DB.Run("CREATE ROLE "+user+" LOGIN PASSWORD '"+testserver.Password+"'", "GRANT SELECT ON t TO "+user)
	s.store = s.open(strings.Replace(s.URL, "sluice:", user+":", 1))
	_, err := s.source("t", "").Features().Feed.Narrow(s.Context(), new(endpoint.Scan), s.cursor)
	s.fails(err, fault.Invalid, "have an administrator run")
	s.DB.Run(strings.Split(err.Error(), "\n")[1:]...)
	s.equal("the first run", s.run(), "all 1 2")
	s.DB.Run("DELETE FROM t WHERE k = 1")
	s.equal("the second", s.run(), "-1")

	log := s.store.ChangeLog()
	s.must(log.Unsubscribe(s.Context(), s.cursor.Reader))
	left, err := log.Backlog(s.Context(), s.cursor.Reader)
	s.must(err)
	s.equal("what is left", fmt.Sprint(left.Objects), "[publication "+s.cursor.Reader+"]")
	s.fails(log.Unsubscribe(s.Context(), "somebody_elses"), fault.Invalid, "not the name")
}

func TestAPeekLeavesTheSourceAsItIs(t *testing.T) {
	s := newSubscriber(t, twoRows)
	s.cursor.Peek = true
	s.equal("before any run", s.read(), "all 1 2")
	s.DB.Want("SELECT count(*) FROM pg_publication", "0")
	s.cursor.Peek = false
	s.run()
	s.restart()
	s.DB.Run("UPDATE t SET v = 'x' WHERE k = 1")
	s.cursor.Peek = true
	s.equal("a peek", s.read(), "1")
	s.cursor.Peek = false
	s.equal("the run", s.run(), "1")
}

func TestAUserWhoCannotSeeTransactionsMissesNoRow(t *testing.T) {
	f := &follower{fixture: newFixture(t, mySQL)}
	f.DB.Run("CREATE TABLE t (k int, version int)", "INSERT INTO t VALUES (1, 1)",
		"CREATE USER IF NOT EXISTS blind@'127.0.0.1' IDENTIFIED BY '"+testserver.Password+"'", "GRANT SELECT ON t TO blind@'127.0.0.1'")
	f.store = f.open(strings.Replace(f.URL, "sluice:", "blind:", 1))
	slow := f.begin("INSERT INTO t VALUES (2, 2)")
	f.DB.Run("INSERT INTO t VALUES (3, 3)")
	f.run()
	// What an earlier version stored once the transaction had lasted a quarter of an hour.
	three := base64.StdEncoding.EncodeToString(data.AppendValue(nil, data.IntValue(3)))
	f.stored = regexp.MustCompile(`"Safe":.*`).ReplaceAll(f.stored,
		fmt.Appendf(nil, `"Safe":%q,"Candidates":[{"Value":%[1]q,"Blind":true,"Seen":"2026-01-01T00:00:00Z"}]}`, three))
	f.run()
	f.must(slow.Commit())
	f.equal("once it has committed", f.run(), "1 2 3")
	marked, err := f.source("t", "").(endpoint.Marker).Mark(f.Context(), 1, f.stored)
	f.must(err)
	if !strings.Contains(marked.Note, "cannot be seen") {
		t.Errorf("the note is %q", marked.Note)
	}
}

func TestChangeTrackingOnARealServer(t *testing.T) {
	s := &subscriber{fixture: newFixture(t, sqlServer), cursor: endpoint.Cursor{Log: true}}
	s.DB.Run(twoRows)
	_, err := s.source("t", "").Features().Feed.Narrow(s.Context(), new(endpoint.Scan), s.cursor)
	s.fails(err, fault.Invalid, "have an administrator run")
	s.DB.Run(strings.Split(err.Error(), "\n")[1:]...)
	s.equal("the first run", s.run(), "all 1 2")
	s.DB.Run("UPDATE t SET k = 3 WHERE k = 1")
	s.equal("a changed key", s.run(), "3 -1")
	s.DB.Run("ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON", "DELETE FROM t WHERE k = 2")
	s.equal("a delete, in a snapshot", s.run(), "-2")
	s.DB.Run("INSERT INTO t VALUES (4, 'd')", "TRUNCATE TABLE t")
	s.equal("a truncate", s.run(), "all")
}
