package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
)

// eachWay runs a test on each database, reached directly and through a connector. head starts a job that has it as db.
func eachWay(t *testing.T, test func(w *workspace, db *testserver.DB, head string)) {
	for name, open := range map[string]func(testing.TB) *testserver.DB{
		"SQLite": testserver.SQLite, "PostgreSQL": testserver.Postgres, "SQL Server": testserver.SQLServer,
	} {
		t.Run(name, func(t *testing.T) {
			db := open(t)
			test(newWorkspace(t), db, fmt.Sprintf("connections:\n  db: %q\n", db.URL))
		})
		t.Run(name+" behind a connector", func(t *testing.T) {
			db := open(t)
			p := newPlant(newWorkspace(t), db, `tables: "*", write: true, queries: true`)
			test(p.workspace, db, p.head)
		})
	}
}

func TestAColumnThatTheTableLacksStopsTheLoadOrIsAddedOrLeftOut(t *testing.T) {
	eachWay(t, func(w *workspace, db *testserver.DB, head string) {
		db.Run("CREATE TABLE t (k int PRIMARY KEY, v varchar(9))", "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (9, 'z')")
		w.write("in.csv", "k,size,v\n1,5,a\n2,,b\n3,7,c\n")
		job := func(settings string) {
			w.write("job.yaml", head+"transfers: {t: {from: in.csv, to: {connection: db, table: t}, "+settings+"}}")
		}
		counts := func(p *process, want, note string) {
			w.t.Helper()
			s := p.summary().Transfers[0]
			if got := fmt.Sprint(s.Created, s.Updated, s.Unchanged); got != want || !strings.Contains(strings.Join(s.Notes, "\n"), note) {
				w.t.Errorf("%v gives %s and %q, want %s and %q", p.Args, got, s.Notes, want, note)
			}
		}
		job("key: k")
		w.run(2, "run", "job.yaml").says(`no column "size"`, "new_columns")
		job("key: [k, size], new_columns: add")
		w.run(2, "run", "job.yaml").says("lacks the key column size")

		job("key: k, new_columns: ignore")
		counts(w.run(0, "run", "job.yaml", "--json"), "1 0 2", "column size is left out")

		job("key: k, new_columns: add, types: {size: int}")
		w.run(0, "check", "job.yaml")
		counts(w.run(0, "run", "job.yaml", "--json", "--dry-run"), "0 2 1", "would add column size")
		db.Want("SELECT * FROM t WHERE k = 1", "1|a")
		counts(w.run(0, "run", "job.yaml", "--json"), "0 2 1", "added column size to t in db, as ")
		counts(w.run(0, "run", "job.yaml", "--json"), "0 0 3", "")
		db.Want("SELECT k, v, size + 1 FROM t ORDER BY k", "1|a|6 2|b|NULL 3|c|8 9|z|NULL")
	})
}

func TestNullsApplyToADatabase(t *testing.T) {
	eachWay(t, func(w *workspace, db *testserver.DB, head string) {
		moment := "timestamp"
		if strings.HasPrefix(db.URL, "sqlserver:") {
			moment = "datetime"
		}
		db.Run("CREATE TABLE t (k int, day date, at "+moment+", name varchar(9), amount decimal(5,2))",
			"INSERT INTO t VALUES (1, '1753-01-01', '1753-01-01T00:00:00', 'n/a', -1), (2, '2026-01-02', '1753-01-01T08:00:00', 'N/A', 1.25)")
		w.write("job.yaml", head+`transfers:
  t:
    from: {connection: db, table: t, nulls: [1753-01-01, n/a, -1]}
    to: out.csv
    fields: {k: k, day: day, at: at, name: name, amount: amount, known: "=Coalesce(name, 'none')"}`)
		w.run(0, "run", "job.yaml")
		const want = "k,day,at,name,amount,known\n1,,,,,none\n2,2026-01-02,1753-01-01T08:00:00,N/A,1.25,N/A\n"
		if got := strings.ReplaceAll(w.read("out.csv"), "\r", ""); got != want {
			w.t.Errorf("got\n%s", got)
		}
	})
}

func TestTextTakesALength(t *testing.T) {
	eachWay(t, func(w *workspace, db *testserver.DB, head string) {
		w.write("in.csv", "k,code\na,äöü\nb,four\nlong,x\n")
		w.write("job.yaml", head+"transfers: {t: {from: in.csv, to: {connection: db, table: t}, key: k, types: {k: text(2), code: text(3)}, maintain: off}}")
		for range 2 {
			w.run(3, "run", "job.yaml")
			db.Want("SELECT * FROM t", "a|äöü")
		}
	})
}

func TestAJoinColumnIsCreatedLikeItsParents(t *testing.T) {
	eachWay(t, func(w *workspace, db *testserver.DB, head string) {
		db.Run("CREATE TABLE orders (no int PRIMARY KEY, name varchar(9))", "INSERT INTO orders VALUES (7, 'old')")
		w.write("lines.csv", "no,batch,item\n007,01,bolt\n")
		w.write("batches.csv", "batch,made\n1,May\n")
		w.write("job.yaml", head+`transfers:
  lines: {from: lines.csv, to: {connection: db, table: lines}, key: item}
  batches: {from: batches.csv, to: {connection: db, table: batches}, key: batch, types: {batch: int}}
views:
  by_order: {child: lines, parent: orders, join: no}
  by_batch: {child: lines, parent: batches, join: batch}`)
		w.run(0, "run", "job.yaml")
		db.Want("SELECT no, item, name FROM by_order", "7|bolt|old")
		db.Want("SELECT batch, item, made FROM by_batch", "1|bolt|May")
	})
}
