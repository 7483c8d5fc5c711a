package sqldb_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

const (
	notAdded   = ": a trigger, a rule or row security dropped the row, hid it or changed its key"
	notChanged = ": a trigger, a rule or row security dropped the update, hid the row or changed its key"
	notDeleted = ": a trigger, a rule or row security kept the row from being deleted"
)

var keyless = job{columns: "k v", mode: endpoint.Append}

// pgTrigger returns the statements for a row trigger on t in PostgreSQL.
func pgTrigger(when, body string) []string {
	name := strings.ReplaceAll(when, " ", "_")
	return []string{
		"CREATE FUNCTION " + name + "() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " + body + "; END $$",
		"CREATE TRIGGER " + name + " " + when + " ON t FOR EACH ROW EXECUTE FUNCTION " + name + "()",
	}
}

func TestARowThatATriggerDropsIsRefused(t *testing.T) {
	for name, triggers := range map[string]map[string][]string{
		"before": {
			sqlite:    {"CREATE TRIGGER g BEFORE INSERT ON t WHEN new.v = 13 BEGIN SELECT RAISE(IGNORE); END"},
			postgres:  pgTrigger("BEFORE INSERT", "IF new.v = 13 THEN RETURN NULL; END IF; RETURN new"),
			sqlServer: {"CREATE TRIGGER g ON t INSTEAD OF INSERT AS INSERT INTO t SELECT * FROM inserted WHERE v <> 13"},
		},
		"after": {
			sqlite:   {"CREATE TRIGGER g AFTER INSERT ON t BEGIN DELETE FROM t WHERE v = 13; END"},
			postgres: pgTrigger("AFTER INSERT", "DELETE FROM t WHERE v = 13; RETURN NULL"),
		},
		"rule": {
			postgres: {"CREATE TABLE aside (k int)", "CREATE RULE r AS ON INSERT TO t WHERE new.v = 13 DO INSTEAD INSERT INTO aside VALUES (new.k)"},
		},
	} {
		for server, trigger := range triggers {
			t.Run(name+"/"+server, func(t *testing.T) {
				f := newFixture(t, server)
				f.DB.Run("CREATE TABLE t (k int, v int CHECK (v >= 0))")
				f.DB.Run(trigger...)
				const want = "created 2, failed [1" + notAdded + "; 2: a check constraint refuses the row; 4" + notAdded + "]"
				for _, j := range []job{keyless, keyless.in(endpoint.Replace), kv.in(endpoint.Replace)} {
					f.equal(string(j.mode), f.load(j, "1|1", "2|13", "3|-1", "4|4", "5|13"), want)
					f.equal("rows", f.read("t"), "1|1 4|4")
				}
				f.equal("upsert", f.load(kv, "1|1", "2|13", "6|6"), "created 1, unchanged 1, failed [1"+notAdded+"]")
				f.equal("rows", f.read("t"), "1|1 4|4 6|6")
			})
		}
	}
}

func TestARowThatATriggerGivesAnotherKeyIsRefusedAndUndone(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (k int, v int)")
		f.sql(map[string][]string{
			sqlite: {
				"CREATE TRIGGER i AFTER INSERT ON t BEGIN UPDATE t SET k = k + 1 WHERE rowid = new.rowid AND v = 13; END",
				"CREATE TRIGGER u AFTER UPDATE OF v ON t BEGIN UPDATE t SET k = k + 1 WHERE rowid = new.rowid AND v = 13; END",
			},
			postgres:  pgTrigger("BEFORE INSERT OR UPDATE", "IF new.v = 13 THEN new.k = new.k + 1; END IF; RETURN new"),
			sqlServer: {"CREATE TRIGGER g ON t AFTER INSERT, UPDATE AS UPDATE t SET k = k + 1 WHERE v = 13"},
		})
		rows := []string{"1|13", "2|13", "3|13", "4|4", "9|9"}
		const failed = "failed [0" + notAdded + "; 1" + notAdded + "; 2" + notAdded + "]"
		f.equal("first load", f.load(kv, rows...), "created 2, "+failed)
		f.equal("rerun", f.load(kv, rows...), "unchanged 2, "+failed)
		f.equal("update", f.load(kv, "4|13", "9|10"), "updated 1, failed [0"+notChanged+"]")
		f.equal("rows", f.read("t"), "4|4 9|10")
	})
}

func TestAnUpdateOrADeleteThatATriggerDropsIsRefused(t *testing.T) {
	on(t, []string{sqlite, postgres}, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (k int PRIMARY KEY, v int)", "INSERT INTO t VALUES (1, 0), (2, 0), (3, 0), (4, 0)")
		f.sql(map[string][]string{
			sqlite: {
				"CREATE TRIGGER u BEFORE UPDATE ON t WHEN old.k = 2 BEGIN SELECT RAISE(IGNORE); END",
				"CREATE TRIGGER cap AFTER UPDATE ON t BEGIN UPDATE t SET v = 9 WHERE v > 9; END",
				"CREATE TRIGGER d BEFORE DELETE ON t WHEN old.k = 2 BEGIN SELECT RAISE(IGNORE); END",
			},
			postgres: pgTrigger("BEFORE UPDATE OR DELETE", `IF old.k = 2 THEN RETURN NULL; END IF;
				IF tg_op = 'DELETE' THEN RETURN old; END IF; new.v = least(new.v, 9); RETURN new`),
		})
		f.equal("a value that the trigger sets is no fault", f.load(kv, "1|50", "2|1", "3|1", "4|60"), "updated 3, failed [1"+notChanged+"]")
		f.equal("delete", f.start(kv).send(endpoint.Delete, "1", "2", "7"), "failed [1"+notDeleted+"]")

		l := f.start(kv.in(endpoint.Replace))
		_, err := l.write(endpoint.Write{Rows: f.batch(l.load.Schema, "5|5")})
		f.fails(err, fault.Invalid, "keeps rows of t from being deleted")
		f.equal("rows", f.read("t"), "2|0 3|1 4|9")
	})
}

func TestAnUpdateThatIsAnsweredWithTheOldRowIsRefused(t *testing.T) {
	f := newFixture(t, postgres)
	f.DB.Run("CREATE TABLE t (k int PRIMARY KEY, v int)", "INSERT INTO t VALUES (1, 0), (2, 0)")
	f.DB.Run(pgTrigger("BEFORE UPDATE", "IF old.k = 2 THEN RETURN old; END IF; RETURN new")...)
	f.equal("merge", f.load(kv, "1|1", "2|1"), "updated 1, failed [1"+notChanged+"]")
}

func TestAValueThatATriggerSetsIsReported(t *testing.T) {
	f := newFixture(t, postgres)
	f.DB.Run("CREATE TABLE t (k int PRIMARY KEY, v text)")
	f.DB.Run(pgTrigger("BEFORE INSERT OR UPDATE", "new.v = upper(new.v); RETURN new")...)
	f.equal("first load", f.load(kv, "1|a", "2|B"), "created 2")
	l := f.start(kv)
	f.equal("rerun", l.send(endpoint.Merge, "1|a", "2|C"), "updated 2")
	f.equal("notes", l.commit(), "a trigger of t put other values than were sent in 1 updated row")
}

func TestRowSecurityLosesAndDoublesNothing(t *testing.T) {
	f := newFixture(t, postgres)
	f.DB.Run("CREATE TABLE t (k int, v int)", "INSERT INTO t VALUES (1, 0), (2, 0)", "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
		"CREATE POLICY s ON t FOR SELECT USING (k < 10)", "CREATE POLICY i ON t FOR INSERT WITH CHECK (v <> 13)",
		"CREATE POLICY u ON t FOR UPDATE USING (k <> 2)", "CREATE POLICY d ON t FOR DELETE USING (k <> 2)")
	f.asUser("GRANT ALL ON t TO %s", "GRANT CREATE ON SCHEMA public TO %s")
	const failed = "failed [1" + notChanged + "; 3: row security refuses the row; 4" + notAdded + "]"
	rows := []string{"1|1", "2|1", "3|1", "4|13", "11|1"}
	f.equal("first load", f.load(kv, rows...), "created 1, updated 1, "+failed)
	f.equal("rerun", f.load(kv, rows...), "unchanged 2, "+failed)
	f.equal("delete", f.start(kv).send(endpoint.Delete, "1", "2"), "failed [1"+notDeleted+"]")
	f.Want("SELECT k, v FROM t ORDER BY k", "2|0 3|1")

	f.DB.Run("DELETE FROM t")
	f.equal("replace", f.load(keyless.in(endpoint.Replace), "5|5", "12|1"), "created 1, failed [1"+notAdded+"]")
	f.equal("an append needs no right to see its rows", f.load(keyless, "13|1"), "created 1")
	f.Want("SELECT k FROM t ORDER BY k", "5 13")
}

func TestRowsThatAreRoutedToAnHeirAreWritten(t *testing.T) {
	for name, routing := range map[string][]string{
		"a trigger": pgTrigger("BEFORE INSERT", "INSERT INTO heir VALUES (new.*); RETURN NULL"),
		"two":       append(pgTrigger("BEFORE INSERT", "INSERT INTO heir VALUES (new.*); RETURN new"), pgTrigger("AFTER INSERT", "DELETE FROM ONLY t; RETURN NULL")...),
		"a rule":    {"CREATE RULE r AS ON INSERT TO t WHERE new.k > 0 DO INSTEAD INSERT INTO heir VALUES (new.*)"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, postgres)
			f.DB.Run("CREATE TABLE t (k int PRIMARY KEY, v int)", "CREATE TABLE heir () INHERITS (t)")
			f.DB.Run(routing...)
			f.equal("replace", f.load(keyless.in(endpoint.Replace), "1|1", "2|2"), "created 2")
			f.equal("upsert", f.load(kv, "1|1", "2|5", "3|3"), "created 1, updated 1, unchanged 1")
			f.equal("append", f.load(keyless, "4|4", "5|5"), "created 2")
			f.equal("delete", f.start(kv).send(endpoint.Delete, "5"), "")
			f.equal("rows", f.read("heir"), "1|1 2|5 3|3 4|4")
			f.equal("the key, which the heir does not have", fmt.Sprint(f.destination("t").Describe().Unique), "[]")
		})
	}
}

func TestARowThatIsDroppedAmongRoutedOnesIsRefused(t *testing.T) {
	f := newFixture(t, postgres)
	f.DB.Run("CREATE TABLE t (k int, v int)", "CREATE TABLE heir () INHERITS (t)")
	f.DB.Run(pgTrigger("BEFORE INSERT", "IF new.v = 0 THEN RETURN new; END IF; INSERT INTO heir SELECT new.* WHERE new.v <> 13; RETURN NULL")...)
	f.equal("append", f.load(keyless, "1|0", "2|1", "3|13", "4|1", "5|0"), "created 4, failed [2"+notAdded+"]")
	f.equal("rows", f.read("t"), "1|0 2|1 4|1 5|0")
}

func TestManyDroppedRowsCostNoRoundTripEach(t *testing.T) {
	f := newFixture(t, postgres)
	f.DB.Run("CREATE TABLE t (k int, v int)")
	f.DB.Run(pgTrigger("BEFORE INSERT", "IF new.k % 2 = 0 THEN RETURN NULL; END IF; RETURN new")...)
	calls := f.store.LoadLikeSQLServer()
	got, _, _ := strings.Cut(f.load(keyless, numbered(1000, "%d|0")...), ";")
	f.equal("append", got, "created 500, failed [0"+notAdded)
	if len(*calls) > 20 {
		f.Errorf("it took %d copies and locks", len(*calls))
	}
}

func TestAnAppendIsNotBlamedForOlderRowsThatATriggerDeletes(t *testing.T) {
	on(t, []string{sqlite, postgres}, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (k int, v int)", "INSERT INTO t VALUES (1, 0), (2, 0)")
		f.sql(map[string][]string{
			sqlite:   {"CREATE TRIGGER g BEFORE INSERT ON t BEGIN DELETE FROM t WHERE k = new.k; END"},
			postgres: pgTrigger("BEFORE INSERT", "DELETE FROM t WHERE k = new.k; RETURN new"),
		})
		f.equal("append", f.load(keyless, "1|1", "2|2"), "created 2")
		f.equal("rows", f.read("t"), "1|1 2|2")
	})
}
