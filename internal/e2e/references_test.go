package e2e

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
)

func TestSQLReferencesTakeGeneratedIDs(t *testing.T) {
	onSQL(t, func(t *testing.T, w *workspace, db *testserver.DB) {
		id := "id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
		if strings.HasPrefix(db.URL, "sqlite:") {
			id = "id INTEGER PRIMARY KEY"
		}
		db.Run("CREATE TABLE firms (" + id + ", code text, parent int REFERENCES firms, boss int)")
		db.Run("CREATE TABLE people (" + id + ", name text, firm int NOT NULL REFERENCES firms)")
		w.sqlJob("job.yaml", db, `transfers:
  people:
    from: people.csv
    to: {connection: db, table: people}
    key: name
    fields: {name: Name, firm: {ref: firms, key: Firm}}
  firms:
    from: firms.csv
    to: {connection: db, table: firms}
    key: code
    fields: {code: Code, parent: {ref: firms, key: Parent}, boss: {ref: people, key: Boss}}
  visits:
    from: people.csv
    to: {connection: db, table: visits}
    key: who
    fields: {who: {ref: people, key: Name}}`)
		w.write("firms.csv", "Code,Parent,Boss\nC,B,Teo\nB,A,\nA,,Oda\n")
		w.write("people.csv", "Name,Firm\nTeo,C\nOda,A\nMira,Q\n")
		if out := w.run(3, "run", "job.yaml").stdout.String(); !strings.Contains(out, "no row of firms has this key") || !strings.Contains(out, "waiting for its row in people") {
			t.Errorf("the summary lacks a cause:\n%s", out)
		}
		const graph = `SELECT f.code || '/' || coalesce(up.code, '') || '/' || coalesce(b.name, '') || '/' || coalesce(own.code, '') FROM firms f
			LEFT JOIN firms up ON up.id = f.parent LEFT JOIN people b ON b.id = f.boss LEFT JOIN firms own ON own.id = b.firm ORDER BY 1`
		if got := strings.Fields(db.Text(graph)); strings.Join(got, " ") != "A//Oda/A B/A// C/B/Teo/C" {
			t.Errorf("firms = %q", got)
		}

		w.write("people.csv", "Name,Firm\nTeo,C\nOda,A\nMira,B\n")
		w.wantSQLCounts(0, "job.yaml", "read 3, created 1, updated 0, rejected 0")
		for _, transfer := range w.run(0, "run", "job.yaml", "--json").summary().Transfers {
			if transfer.Unchanged != 3 {
				t.Errorf("a rerun of %s: %+v", transfer.Name, transfer.Counts)
			}
		}
		if got := db.Text("SELECT count(*) FROM visits JOIN people ON people.id = who"); got != "3" {
			t.Errorf("%s visits", got)
		}
	})
}

func TestASQLWatermarkComesBackForItsRejects(t *testing.T) {
	onSQL(t, func(t *testing.T, w *workspace, db *testserver.DB) {
		db.Run("CREATE TABLE source (k int, v text, version int)")
		db.Run("INSERT INTO source VALUES (1, 'one', 1), (2, '2', 2), (3, '3', 3)")
		db.Run("CREATE TABLE t (k int, v int)")
		w.sqlJob("job.yaml", db, "transfers: {t: {from: {connection: db, table: source, watermark: version}, to: {connection: db, table: t}, key: k, fields: {k: k, v: v}}}")
		w.wantSQLCounts(3, "job.yaml", "read 3, created 2, updated 0, rejected 1")
		w.run(3, "run", "job.yaml")
		db.Run("UPDATE source SET v = '1' WHERE k = 1")
		w.run(0, "run", "job.yaml")
		if db.Text(totals) != "3|3|6" {
			t.Errorf("totals = %s", db.Text(totals))
		}
	})
}

func TestReplaceFromTheSameDatabase(t *testing.T) {
	onSQL(t, func(t *testing.T, w *workspace, db *testserver.DB) {
		db.Run("CREATE TABLE source (k int, v int)")
		db.Run("INSERT INTO source WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000) SELECT i, 1 FROM n")
		w.sqlJob("job.yaml", db, `transfers: {t: {from: {connection: db, table: source}, to: {connection: db, table: t}, mode: replace,
  fields: {k: k, v: "=DBLookup('SOURCEDS', 'source', 'k', Mod(k, 7) + 1, 'v')"}}}`)
		for range 2 {
			w.run(0, "run", "job.yaml")
			if db.Text(totals) != "300000|300000|300000" {
				t.Errorf("totals = %s", db.Text(totals))
			}
		}
	})
}
