package sqldb_test

import (
	"testing"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// insensitive makes t with a key that ignores letter case and, where it can, accents. It returns a twin of "resume".
func (f *fixture) insensitive() (twin string) {
	f.sql(map[string][]string{
		sqlite: {"CREATE TABLE t (k text COLLATE NOCASE, v int)"},
		postgres: {
			"CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
			"CREATE TABLE t (k text COLLATE loose, v int)",
		},
		sqlServer: {"CREATE TABLE t (k nvarchar(9) COLLATE Latin1_General_CI_AI, v int)"},
	})
	if f.server == sqlite {
		return "RESUME"
	}
	return "résumé"
}

func TestKeysThatOnlyTheDatabaseHoldsEqual(t *testing.T) {
	on(t, writable, func(f *fixture) {
		twin := f.insensitive()
		j := job{columns: "k v", key: "k", newest: "v"}
		f.equal("one write", f.load(j, "resume|2", twin+"|1", "other|1"), "created 2, superseded [1]")
		f.equal("the next", f.load(j, twin+"|3"), "updated 1")
		f.equal("rows", f.read("t"), sorted([]string{"other|1", twin + "|3"}))
	})
}

func TestDeletingTheOldSpellingOfAKeySparesItsRow(t *testing.T) {
	f := newFixture(t, sqlite)
	f.DB.Run("CREATE TABLE t (k text COLLATE NOCASE PRIMARY KEY, v int) WITHOUT ROWID")
	f.equal("keys that NOCASE tells apart", f.load(kv, "ann|1", "é|1", "É|1"), "created 3")
	f.load(kv, "Ann|1")
	f.start(kv).send(endpoint.Delete, "ann", "é")
	f.equal("rows", f.read("t"), "Ann|1 É|1")
}

func TestAnExactKeyIsNotTakenForAnother(t *testing.T) {
	on(t, writable, func(f *fixture) {
		twin, j := f.insensitive(), job{columns: "k v", key: "k", exact: true}
		taken := fault.As(endpoint.ErrKeyTaken("")).Msg
		f.equal("twins", f.load(j, "resume|1", "other|1", twin+"|2", "a@b.no|1", "A@b.no|2"), "created 2, superseded [3], failed [0: "+taken+"; 2: "+taken+"]")
		f.load(j, "resume|1")
		for _, mode := range []endpoint.Mode{endpoint.Upsert, endpoint.InsertOnly, endpoint.UpdateOnly} {
			l := f.start(j.in(mode))
			r, err := l.write(endpoint.Write{Rows: f.batch(l.load.Schema, twin+"|3")})
			f.must(err)
			f.equal(string(mode), outcome(r), "failed [0: "+taken+"]")
			f.fails(r.Failed[0].Err, fault.BadRow, `the other is "resume", in table t`)
		}
		f.equal("an e-mail address", f.load(j, "a@B.no|3", "resume|4"), "updated 2")
		f.equal("delete", f.start(j).send(endpoint.Delete, twin, "other"), "")
		f.equal("rows", f.read("t"), "a@B.no|3 resume|4")
	})
}

func TestAnExactKeyMayBeRespelledByItsType(t *testing.T) {
	f := newFixture(t, postgres)
	f.DB.Run("CREATE EXTENSION citext", "CREATE TABLE t (k inet, name citext, v int, PRIMARY KEY (k, name))")
	j := job{columns: "k name v", key: "k name", exact: true}
	f.load(j, "10.0.0.1|ann|1")
	f.equal("another spelling of the address", f.load(j, "10.0.0.1/32|ann|2"), "updated 1")
	f.equal("another spelling of the name", f.load(j, "10.0.0.1|Ann|3"), "failed [0: "+fault.As(endpoint.ErrKeyTaken("")).Msg+"]")
	f.start(j).send(endpoint.Delete, "10.0.0.1|ANN")
	f.equal("rows", f.read("t"), "10.0.0.1|ann|2")
}

func TestAKeyIsAssignedOnlyWhereItsSpellingChanged(t *testing.T) {
	on(t, writable, func(f *fixture) {
		twin := f.insensitive()
		f.DB.Run("INSERT INTO t VALUES ('resume', 1), ('other', 1)", "CREATE TABLE audit (v int)")
		f.sql(map[string][]string{
			sqlite:    {"CREATE TRIGGER g AFTER UPDATE OF k ON t BEGIN INSERT INTO audit VALUES (new.v); END"},
			postgres:  pgTrigger("AFTER UPDATE OF k", "INSERT INTO audit VALUES (new.v); RETURN NULL"),
			sqlServer: {"CREATE TRIGGER g ON t AFTER UPDATE AS IF UPDATE(k) INSERT INTO audit SELECT v FROM inserted"},
		})
		f.equal("merge", f.load(kv, "other|2", twin+"|3"), "updated 2")
		f.equal("rows", f.read("t"), sorted([]string{"other|2", twin + "|3"}))
		f.Want("SELECT v FROM audit", "3")
	})
}
