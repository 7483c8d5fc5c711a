package sqldb_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

var kv = job{columns: "k v", key: "k"}

func (j job) in(mode endpoint.Mode) job {
	j.mode = mode
	return j
}

func TestModesWithAndWithoutAnIndex(t *testing.T) {
	on(t, writable, func(f *fixture) {
		for table, index := range map[string]string{"keyed": "PRIMARY KEY", "heap": ""} {
			f.DB.Run("CREATE TABLE " + table + " (k int " + index + ", v varchar(9))")
			j := job{table: table, columns: "v k", key: "k"}
			f.equal("first load", f.load(j, "a|1", "b|2", "NULL|3"), "created 3")
			f.equal("upsert", f.load(j, "a|1", "B|2", "|3", "d|4"), "created 1, updated 2, unchanged 1")
			f.equal("insert", f.load(j.in(endpoint.InsertOnly), "x|1", "e|5"), "created 1, filtered [0]")
			f.equal("update", f.load(j.in(endpoint.UpdateOnly), "x|9", "a |1", "NULL|2"), "updated 2, filtered [0]")
			f.equal("delete", f.start(j).send(endpoint.Delete, "4", "77"), "")
			f.Want("SELECT k, v FROM "+table+" ORDER BY k", "1|a  2|NULL 3| 5|e")
		}
	})
}

func TestOnlyRowsThatDifferAreRewritten(t *testing.T) {
	f := newFixture(t, postgres)
	f.load(kv, numbered(100, "%d|same")...)
	f.DB.Run("CREATE TABLE versions AS SELECT k, xmin::text AS version, xmax::text AS locker FROM t")
	rows := numbered(100, "%d|same")
	rows[42] = "42|changed"
	f.equal("rerun", f.load(kv, rows...), "updated 1, unchanged 99")
	f.Want("SELECT k FROM t JOIN versions USING (k) WHERE t.xmin::text <> version OR t.xmax::text <> locker", "42")
}

func TestNewestComparesAsANumberOrATime(t *testing.T) {
	for _, tc := range []struct{ name, typ, older, held, newer string }{
		{"numbers", "bigint", "9", "10", "100"},
		{"numbers as text", "text", "9", "10", "10.5"},
		{"times", "timestamp", "2026-01-01 10:00:00.000001", "2026-01-01 10:00:00.000002", "2026-01-01 10:00:00.1"},
		{"times as text", "text", "2026-01-01T11:30:00+02:00", "2026-01-01T10:00:00Z", "2026-01-01 10:00:00.5"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			on(t, writable, func(f *fixture) {
				j := job{columns: "k v at:" + tc.typ, key: "k", newest: "at"}
				f.load(j, "a|old|"+tc.held, "b|old|"+tc.held, "c|old|"+tc.held, "d|old|"+tc.held)
				f.DB.Run("UPDATE t SET at = NULL WHERE k = 'd'")
				f.equal("merge", f.load(j, "a|new|"+tc.older, "b|new|"+tc.held, "c|new|"+tc.newer, "d|new|"+tc.older), "updated 3, superseded [0]")
				f.Want("SELECT v FROM t ORDER BY k", "old new new new")
			})
		})
	}
}

func TestAStoredNewestThatIsNoTimeFailsItsRow(t *testing.T) {
	on(t, writable, func(f *fixture) {
		j := job{columns: "k at", key: "k", newest: "at"}
		f.load(j, "a|soon", "b|")
		f.equal("merge", f.load(j, "a|5", "b|5"), "updated 1, failed [0: the row in the table has a newest value that is neither a number nor a time]")
	})
}

func TestAKeyThatMatchesSeveralRowsFails(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (k int, v int)", "INSERT INTO t VALUES (1, 1), (1, 2), (2, 2)")
		const several = "failed [0: the key matches several rows of the table]"
		f.equal("merge", f.load(kv, "1|5", "2|5"), "updated 1, "+several)
		f.equal("delete", f.start(kv).send(endpoint.Delete, "1", "2"), several)
		f.Want("SELECT k, v FROM t ORDER BY v", "1|1 1|2")
	})
}

func TestUnsetCellsKeepTheValueOrTakeTheDefault(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (k int PRIMARY KEY, a int NOT NULL DEFAULT 7, b varchar(9) DEFAULT 'd')", "INSERT INTO t VALUES (1, 1, 'x'), (2, 2, 'y'), (3, 3, 'z')")
		j := job{columns: "k a b", key: "k"}
		f.equal("merge", f.load(j, "1|UNSET|new", "2|UNSET|UNSET", "3|9|UNSET", "4|UNSET|NULL", "5|5|UNSET"), "created 2, updated 2, unchanged 1")
		f.equal("append", f.load(job{columns: "a b", table: "u", mode: endpoint.Append}, "UNSET|UNSET", "UNSET|UNSET"), "created 2")
		f.equal("rows", f.read("t"), "1|1|new 2|2|y 3|9|z 4|7|NULL 5|5|d")
	})
}

func TestAnUpdateNeverInsertsWhateverTheMode(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (k int PRIMARY KEY, v int)")
		for _, table := range []string{"t", "missing"} {
			l := f.start(job{table: table, columns: "k:int v:int", key: "k", mode: endpoint.InsertOnly})
			f.equal("no rows yet", l.send(endpoint.Update, "1|1"), "filtered [0]")
			f.equal("merge", l.send(endpoint.Merge, "1|1", "2|2"), "created 2")
			f.equal("update", l.send(endpoint.Update, "1|5", "2|UNSET", "3|3"), "updated 1, unchanged 1, filtered [2]")
			l.commit()
			f.equal("rows", f.read(table), "1|5 2|2")
		}
	})
}

func TestADescriptionHasTheKeys(t *testing.T) {
	on(t, everywhere, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (u int NOT NULL UNIQUE, a int, b int, v int, PRIMARY KEY (b, a))", "CREATE INDEX plain ON t (v)",
			"CREATE TABLE ids (id integer PRIMARY KEY)", "CREATE TABLE heap (u int UNIQUE)")
		for table, want := range map[string]string{"t": "[b a] [[b a] [u]]", "ids": "[id] [[id]]", "heap": "[] [[u]]"} {
			d := f.destination(table).Describe()
			f.equal(table, fmt.Sprint(d.Primary, d.Unique), want)
		}
	})
}

func TestARefusedRowFailsAlone(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.DB.Run("CREATE TABLE p (id int PRIMARY KEY)", "INSERT INTO p VALUES (1)",
			"CREATE TABLE t (k int PRIMARY KEY, n int CHECK (n >= 0), u int UNIQUE, p int REFERENCES p (id), needed int NOT NULL)",
			"INSERT INTO t VALUES (1, 0, 1, 1, 0), (2, 0, 2, 1, 0)")
		j := job{columns: "k n u p needed", key: "k"}
		f.equal("merge", f.load(j, "1|-1|1|1|0", "2|5|2|1|0", "3|0|1|1|0", "4|0|4|9|0", "5|0|5|1|UNSET", "6|0|6|1|0"),
			"created 1, updated 1, failed [0: a check constraint refuses the row; 2: a unique constraint refuses the row; "+
				"3: a foreign key refuses the row; 4: the column does not take null]")
		f.equal("delete", f.start(job{table: "p", columns: "id", key: "id"}).send(endpoint.Delete, "1"), "failed [0: a foreign key refuses the row]")
		f.Want("SELECT k, n FROM t ORDER BY k", "1|0 2|5 6|0")
		f.equal("parents", fmt.Sprint(f.destination("t").Describe().Parents), "[p]")
	})
}

func TestRefusedRowsOfAFirstLoad(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (k int PRIMARY KEY, v int CHECK (v % 150 > 1))")
		const check = ": a check constraint refuses the row"
		f.equal("first load", f.load(kv, numbered(301, "%[1]d|%[1]d")...),
			"created 296, failed [0"+check+"; 1"+check+"; 150"+check+"; 151"+check+"; 300"+check+"]")
		f.Want("SELECT count(*), sum(v) FROM t", "296|44548")
	})
}

func TestManyRefusedRowsInATableWithNoIndex(t *testing.T) {
	on(t, []string{sqlite, postgres}, func(f *fixture) {
		const n = 20_000
		f.DB.Run("CREATE TABLE t (k int, v int CHECK (v = 0 OR k % 20 <> 0))")
		f.load(kv, numbered(n, "%d|0")...)
		got, _, _ := strings.Cut(f.load(kv, numbered(n, "%d|1")...), ";")
		f.equal("merge", got, "updated 19000, failed [0: a check constraint refuses the row")
		f.Want("SELECT v, count(*) FROM t GROUP BY v ORDER BY v", "0|1000 1|19000")
	})
}

func TestDeferredConstraintsRefuseTheirOwnRows(t *testing.T) {
	on(t, []string{sqlite, postgres}, func(f *fixture) {
		f.DB.Run("CREATE TABLE p (id int PRIMARY KEY)", "INSERT INTO p VALUES (1)",
			"CREATE TABLE t (k int PRIMARY KEY, v int REFERENCES p DEFERRABLE INITIALLY DEFERRED)")
		f.equal("merge", f.load(kv, "1|1", "2|2", "3|1"), "created 2, failed [1: a foreign key refuses the row]")
	})
}

func TestARowMayComeBeforeTheOneItRefersTo(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (k int PRIMARY KEY, v int REFERENCES t (k))")
		f.equal("merge", f.load(kv, "1|2", "2|3", "9|8", "3|NULL"), "created 3, failed [2: a foreign key refuses the row]")
	})
}

func TestTriggersFireAndMayRefuse(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (k int PRIMARY KEY, v int)", "CREATE TABLE audit (k int)")
		f.sql(map[string][]string{
			// ROLLBACK ends the transaction, as any error in a trigger of SQL Server's does.
			sqlite: {`CREATE TRIGGER g AFTER INSERT ON t BEGIN
				INSERT INTO audit VALUES (new.k); SELECT RAISE(ROLLBACK, 'unlucky') WHERE new.v = 13; END`},
			postgres: {
				`CREATE FUNCTION g() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
					INSERT INTO audit VALUES (new.k); RAISE INFO 'noise';
					IF new.v = 13 THEN RAISE 'unlucky' USING ERRCODE = 'U0013'; END IF; RETURN new; END $$`,
				"CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION g()",
			},
			sqlServer: {`CREATE TRIGGER g ON t AFTER INSERT AS BEGIN
				INSERT INTO audit SELECT k FROM inserted; IF EXISTS (SELECT 1 FROM inserted WHERE v = 13) THROW 50013, 'unlucky', 1; END`},
		})
		f.equal("merge", f.load(kv, "1|1", "2|13", "3|3"), "created 2, failed [1: a trigger refuses the row]")
		f.Want("SELECT k FROM audit ORDER BY k", "1 3")
	})
}

func TestIdentityAndComputedColumns(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.sql(map[string][]string{
			sqlite:    {"CREATE TABLE t (id integer PRIMARY KEY, k int NOT NULL UNIQUE, twice int AS (k * 2))"},
			postgres:  {"CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, k int NOT NULL UNIQUE, twice int GENERATED ALWAYS AS (k * 2) STORED)"},
			sqlServer: {"CREATE TABLE t (id int IDENTITY, k int NOT NULL UNIQUE, twice AS (k * 2))"},
		})
		schema := f.destination("t").Describe().Schema
		f.equal("needed", fmt.Sprint(schema[0].Needed, schema[1].Needed, schema[2].Needed), "false true false")
		f.equal("read only", schema[2].ReadOnly, "it is computed")

		f.load(job{columns: "k", key: "k"}, "5")
		f.equal("ids of our own", f.load(job{columns: "id k", key: "k"}, "77|5", "40|6"), "created 1, unchanged 1")
		f.load(job{columns: "k", key: "k"}, "7")
		f.equal("rows", f.read("t"), "1|5|10 40|6|12 41|7|14")
	})
}

func TestATablesConflictClauseLosesNoRowSilently(t *testing.T) {
	f := newFixture(t, sqlite)
	f.DB.Run("CREATE TABLE t (k int PRIMARY KEY, v int UNIQUE ON CONFLICT REPLACE)")
	f.equal("merge", f.load(kv, "1|1", "2|1"), "created 1, failed [1: a unique constraint refuses the row]")
	f.equal("rows", f.read("t"), "1|1")
}

func TestAValueThatOnlyTheServerCanReadFailsAlone(t *testing.T) {
	f := newFixture(t, postgres)
	f.DB.Run("CREATE TABLE t (k inet PRIMARY KEY, v varchar(2)[])")
	f.load(kv, "10.0.0.1|{a}")
	const unfit = "a value does not fit its column"
	f.equal("merge", f.load(kv, "10.0.0.1|{", "nowhere|{a}", "10.0.0.2|{long}", "10.0.0.3|{b}"),
		"created 1, failed [0: "+unfit+"; 1: "+unfit+"; 2: "+unfit+"]")
}

func TestPartitionedAndGuardedTables(t *testing.T) {
	f := newFixture(t, postgres)
	f.DB.Run("CREATE TABLE t (k int, v int) PARTITION BY RANGE (k)",
		"CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10)", "CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20)",
		"CREATE TABLE guarded (k int PRIMARY KEY, v int)", "ALTER TABLE guarded ENABLE ROW LEVEL SECURITY")
	f.equal("first load", f.load(kv, "1|0", "11|0", "21|0"), "created 2, failed [2: a check constraint refuses the row]")
	f.equal("rows at one address in two partitions", f.load(kv, "1|5", "11|0"), "updated 1, unchanged 1")
	f.equal("rows", f.read("t"), "11|0 1|5")
	f.equal("row security", f.load(job{table: "guarded", columns: "k v", key: "k"}, "1|1"), "created 1")
}

func TestAwkwardNames(t *testing.T) {
	on(t, writable, func(f *fixture) {
		j := job{table: `"we're ""odd]. %s"`, columns: `select a"b]'%s n rowid`, key: "select"}
		f.equal("first load", f.load(j, "1|2|3|4"), "created 1")
		f.equal("merge", f.load(j, "1|5|6|7", "2|2|2|2"), "created 1, updated 1")
		f.equal("rows", f.read(f.destination(j.table).Describe().Place.Table), "1|5|6|7 2|2|2|2")
	})
}

func TestAWideTableIsMergedAgain(t *testing.T) {
	on(t, writable, func(f *fixture) {
		n := map[string]int{sqlite: 1950, postgres: 1500, sqlServer: 1000}[f.server]
		j := job{columns: "k " + strings.Join(numbered(n, "c%d:bool"), " "), key: "k"}
		f.load(j, "a"+strings.Repeat("|true", n), "b"+strings.Repeat("|true", n))
		f.equal("rerun", f.load(j, "a"+strings.Repeat("|true", n), "b"+strings.Repeat("|true", n-1)+"|false"), "updated 1, unchanged 1")
		f.equal("with every column unset somewhere", f.load(j, "a"+strings.Repeat("|UNSET|false", n/2), "b"+strings.Repeat("|false|UNSET", n/2)), "updated 2")
		f.equal("rows", f.read("t"), "a"+strings.Repeat("|true|false", n/2)+" b"+strings.Repeat("|false|true", n/2-1)+"|false|false")
	})
}

func TestATableWithNoColumnToSpareSaysSo(t *testing.T) {
	f := newFixture(t, sqlite)
	j, row := job{columns: strings.Join(numbered(2000, "c%d"), " "), key: "c0"}, "a"+strings.Repeat("|b", 1999)
	f.load(j, row)
	l := f.start(j)
	_, err := l.write(endpoint.Write{Rows: f.batch(l.load.Schema, row)})
	f.fails(err, fault.Invalid, "2000 columns are too many to compare with table t; leave out 1 of them")
}

func TestWhereAppendsAreStagedAFirstLoadCopiesOnceAndThenLocks(t *testing.T) {
	f := newFixture(t, postgres)
	f.insensitive()
	calls := f.store.LoadLikeSQLServer()
	for _, table := range []string{"t", "missing"} {
		l := f.start(job{table: table, columns: "k v", key: "k"})
		*calls = nil
		f.equal(table, l.send(endpoint.Merge, "a|1", "b|2"), "created 2")
		f.equal("calls", strings.Join(*calls, " "), "copy lock")
		f.Want("SELECT count(*) FROM "+table, "2") // before the load has ended
	}
}
