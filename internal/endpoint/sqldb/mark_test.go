package sqldb_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// A follower reads table t by the watermark in its second column, run after run.
type follower struct {
	*fixture
	stored []byte
}

// run returns the keys that a run reads.
func (f *follower) run() string {
	f.Helper()
	src := f.source("t", "")
	marked, err := src.(endpoint.Marker).Mark(f.Context(), 1, f.stored)
	f.must(err)
	f.stored = marked.Next
	return sorted(f.scan(src, endpoint.Scan{Columns: []int{0}, Since: marked.Since, SinceColumn: 1}))
}

func (f *fixture) begin(statement string) *sql.Tx {
	f.Helper()
	tx, err := f.Begin()
	f.must(err)
	f.Cleanup(func() { _ = tx.Rollback() })
	_, err = tx.Exec(statement)
	f.must(err)
	return tx
}

func TestAWatermarkKeepsItsFullPrecision(t *testing.T) {
	on(t, everywhere, func(fx *fixture) {
		f := &follower{fixture: fx}
		typ := map[string]string{sqlite: "datetime", postgres: "timestamp", sqlServer: "datetime2", mySQL: "datetime(6)"}[f.server]
		f.DB.Run("CREATE TABLE t (k int, at " + typ + ")")
		f.equal("an empty table", f.run(), "")
		f.DB.Run("INSERT INTO t VALUES (1, '2026-01-01 10:00:00.000001'), (2, '2026-01-01 10:00:00.000002')")
		f.equal("the first rows", f.run(), "1 2")
		f.equal("nothing new", f.run(), "2")
		f.DB.Run("INSERT INTO t VALUES (3, '2026-01-01 10:00:00.000002'), (4, NULL), (5, '2999-01-01')")
		f.equal("a tie, a null and a mistyped year", f.run(), "2 3 4 5")
		f.DB.Run("INSERT INTO t VALUES (6, '2026-01-02')")
		f.equal("a row from before that year", f.run(), "2 3 4 5 6")
		f.equal("nothing new", f.run(), "4 5 6")
	})
}

func TestTextIsAWatermarkByWhatItSpells(t *testing.T) {
	on(t, []string{sqlite, postgres}, func(fx *fixture) {
		f := &follower{fixture: fx}
		f.DB.Run("CREATE TABLE t (k int, at text)", "INSERT INTO t VALUES (1, '2026-01-01T11:30:00+02:00'), (2, '2026-01-01T10:00:00Z')")
		f.run()
		f.DB.Run("INSERT INTO t VALUES (3, '2026-01-01 10:00:01'), (4, 'unknown')")
		f.equal("the second run", f.run(), "2 3 4")
	})
}

func TestAWatermarkMissesNoRowThatCommitsLate(t *testing.T) {
	on(t, []string{postgres, mySQL}, func(fx *fixture) {
		f := &follower{fixture: fx}
		f.DB.Run("CREATE TABLE t (k int, version int)", "INSERT INTO t VALUES (1, 1), (2, 2)")
		f.run()
		slow := f.begin("INSERT INTO t VALUES (3, 3)")
		f.DB.Run("INSERT INTO t VALUES (4, 4)")
		f.equal("with a transaction open", f.run(), "2 4")
		slower := f.begin("INSERT INTO t VALUES (5, 5)")
		f.DB.Run("INSERT INTO t VALUES (6, 6)")
		f.equal("with two open", f.run(), "2 4 6")
		f.must(slow.Commit())
		f.equal("once the first has ended", f.run(), "2 3 4 6")
		f.must(slower.Commit())
		f.equal("once the second has", f.run(), "4 5 6")
		f.equal("at rest", f.run(), "6")
	})
}

func TestAWatermarkGoesBackForATimeThatAClientTookEarlier(t *testing.T) {
	on(t, everywhere, func(fx *fixture) {
		f := &follower{fixture: fx}
		typ := map[string]string{sqlite: "datetime", postgres: "timestamp", sqlServer: "datetime2", mySQL: "datetime(6)"}[f.server]
		f.DB.Run("CREATE TABLE t (k int, at "+typ+")", "INSERT INTO t VALUES (1, '2026-01-01 08:00:00'), (2, '2026-01-01 09:00:00'), (3, '2026-01-01 10:00:00')")
		f.run()
		f.DB.Run("INSERT INTO t VALUES (4, '2026-01-01 09:00:00')")
		f.equal("a late row that ties", f.run(), "2 3 4")
		f.equal("at rest", f.run(), "3")
		f.DB.Run("UPDATE t SET at = '2026-01-01 09:30:00' WHERE k = 1")
		f.equal("a late update", f.run(), "1 3")
		f.DB.Run("UPDATE t SET at = '2026-01-01 11:00:00' WHERE k = 2", "DELETE FROM t WHERE k = 4")
		f.equal("changes in good time", f.run(), "2 3")
		f.equal("at rest again", f.run(), "2")
	})
}

func TestAWatermarkNoticesARowFarBehindIt(t *testing.T) {
	const rows = 5000
	on(t, []string{sqlite, postgres}, func(fx *fixture) {
		for _, typ := range []string{"int", "text"} {
			f := &follower{fixture: fx}
			read := func() string { return fmt.Sprint(len(strings.Fields(f.run()))) }
			f.DB.Run("DROP TABLE IF EXISTS t", "CREATE TABLE t (k int, version "+typ+")",
				fmt.Sprintf("INSERT INTO t WITH RECURSIVE g(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM g WHERE i < %d) SELECT i, i / 3 FROM g", rows))
			f.run()
			f.DB.Run("UPDATE t SET version = 9000 WHERE k = 7")
			f.equal("an old row that has changed", read(), "4")
			f.equal("at rest", read(), "1")
			f.DB.Run("INSERT INTO t VALUES (-1, 5)")
			f.equal("a row among the oldest", read(), fmt.Sprint(rows+2))
			f.equal("at rest again", read(), "1")
		}
	})
}

// In PostgreSQL now() is when the transaction began, which may be long before it writes.
func TestAWatermarkWaitsForATransactionThatHasNotWrittenYet(t *testing.T) {
	f := &follower{fixture: newFixture(t, postgres)}
	f.DB.Run("CREATE TABLE t (k int, at timestamptz DEFAULT now())")
	slow := f.begin("SELECT 1")
	f.DB.Run("INSERT INTO t VALUES (1)")
	f.run()
	_, err := slow.Exec("INSERT INTO t VALUES (2)")
	f.must(err)
	f.must(slow.Commit())
	f.equal("the next run", f.run(), "1 2")
}

func TestARestoredSourceIsReadAgain(t *testing.T) {
	on(t, []string{sqlite, postgres}, func(fx *fixture) {
		f := &follower{fixture: fx}
		f.DB.Run("CREATE TABLE t (k int, version int)", "INSERT INTO t VALUES (1, 1), (2, 9)")
		f.run()
		f.DB.Run("UPDATE t SET version = 2 WHERE k = 2")
		f.equal("a source that went back", f.run(), "1 2")
		if f.server == postgres {
			f.DB.Run("DROP TABLE t", "CREATE TABLE t (k int, version int)", "INSERT INTO t VALUES (1, 1), (2, 20)")
			f.equal("one that has caught up since", f.run(), "1 2")
		}
	})
}

func TestARowversionIsAWatermark(t *testing.T) {
	f := &follower{fixture: newFixture(t, sqlServer)}
	f.DB.Run("CREATE TABLE t (k int, version rowversion)", "INSERT INTO t (k) VALUES (1), (2)")
	f.equal("the first run", f.run(), "1 2")
	f.equal("nothing new", f.run(), "")
	f.DB.Run("UPDATE t SET k = 3 WHERE k = 1")
	f.equal("a change", f.run(), "3")
}

func TestAColumnThatDoesNotRiseIsNoWatermark(t *testing.T) {
	f := newFixture(t, postgres)
	_, err := f.source("", "SELECT gen_random_uuid() AS id").(endpoint.Marker).Mark(f.Context(), 0, nil)
	f.fails(err, fault.Invalid, "cannot be a watermark")
}

func TestARowVersionIsFinalOnlyWhereItsFloorIsKnown(t *testing.T) {
	f := &follower{fixture: newFixture(t, postgres)}
	f.DB.Run("CREATE TABLE t (k int, version bytea)", "INSERT INTO t VALUES (1, int8send(1)), (3, int8send(3))")
	var floor data.Value
	f.store.CountVersions(&floor)
	f.equal("a replica", f.run(), "1 3")
	f.DB.Run("INSERT INTO t VALUES (2, int8send(2))")
	f.equal("a row that reaches it late", f.run(), "1 2 3")

	floor = data.BytesValue([]byte{7: 4})
	f.run()
	f.DB.Run("INSERT INTO t VALUES (4, int8send(4))")
	f.equal("the primary", f.run(), "4")
}

func TestOnlyARowVersionOfThisDatabaseIsAWatermark(t *testing.T) {
	f := newFixture(t, sqlServer)
	f.DB.Run("CREATE TABLE t (own rowversion, copied binary(8))", "CREATE VIEW v AS SELECT own, copied FROM t")
	for _, src := range []endpoint.Source{f.source("t", ""), f.source("v", ""), f.source("", "SELECT own, copied FROM v")} {
		_, err := src.(endpoint.Marker).Mark(f.Context(), 0, nil)
		f.must(err)
		_, err = src.(endpoint.Marker).Mark(f.Context(), 1, nil)
		f.fails(err, fault.Invalid, "is not a rowversion")
	}
}
