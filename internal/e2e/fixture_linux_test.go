package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/edi/editest"
	"github.com/sluice/sluice/internal/testserver"
)

var keepFixtures = flag.Bool("keep-fixtures", false, "have TestTheStoredWorkOfEachReleaseGoesOn add those of this version to testdata")

const fixtures = "testdata/stored"

// fixtureFiles are a job that stores each kind of thing, and its sources. The state holds
// hashes of the database's path, so that is one which stays the same in any folder.
var fixtureFiles = map[string]string{
	"job.yaml": `connections:
  db: sqlite:/proc/self/cwd/app.db
  crm: {url: "dataverse+sim:crm", undo_days: 36500}
edi:
  us: {id: US, qualifier: ZZ}
  partners: {shop: {id: SHOP, qualifier: ZZ, acks: out/, ack_within: 876000h}}
syncs:
  customers:
    between: {db: customers, crm: contact}
    pair: {db: email, crm: emailaddress1}
    fields: [{db: name, crm: lastname}]
transfers:
  mirrored: {from: rows.csv, to: {connection: db, table: mirrored}, key: id, mirror: true, deletes: true, types: {id: int}}
  marked: {from: {connection: db, table: customers, watermark: id}, to: {connection: db, table: marked}, key: id}
  appended: {from: log.csv, to: {connection: db, table: appended}, mode: append}
  taken: {from: {file: in/*.csv, once: true}, to: {connection: db, table: taken}, mode: append}
  linked: {from: rows.csv, to: {connection: db, table: linked}, link: {system: old, id: id}, fields: {name: name}}
  firms: {from: log.csv, to: {connection: crm, table: account}, key: name}
  orders:
    from: {file: in/*.edi, once: true, type: ORDERS, columns: {number: BGM/BGM02}}
    to: {connection: db, table: orders}
    key: number
  echoes:
    from: {connection: db, table: orders}
    to: {partner: shop, file: out/, map: echo.xsl}
    key: number
`,
	"echo.xsl": `<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:e="http://schemas.microsoft.com/BizTalk/EDI/EDIFACT/2006">
  <xsl:template match="/row">
    <e:EFACT_D96A_ORDERS>
      <e:BGM><BGM02><xsl:value-of select="number"/></BGM02></e:BGM>
      <e:DTM><e:C507><C50701>137</C50701></e:C507></e:DTM>
      <e:UNS><UNS01>S</UNS01></e:UNS>
    </e:EFACT_D96A_ORDERS>
  </xsl:template>
</xsl:stylesheet>
`,
	"rows.csv": "id,name,city\n1,Aho,Oulu\n2,Berg,Bodo\n3,Cruz,Vigo\nfour,Dahl,Moss\n",
	"log.csv":  "name\nFjord\nGranit\n",
	"in/1.csv": "name\nfirst\n",
	"in/1.edi": fixtureOrder(1),
}

func fixtureOrder(n int) string {
	return fmt.Sprintf("UNB+UNOC:3+SHOP:ZZ+US:ZZ+260105:0900+%d'UNH+1+ORDERS:D:96A:UN'BGM+220+PO%[1]d+9'DTM+137:20260105:102'UNS+S'UNT+5+1'UNZ+1+%[1]d'", n)
}

// TestTheStoredWorkOfEachReleaseGoesOn starts from the files, the database and the state that one run has left,
// in SQLite and in PostgreSQL. This version is among them, so that what it will leave at its release is known to serve.
func TestTheStoredWorkOfEachReleaseGoesOn(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"sqlite", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			released, err := filepath.Glob(filepath.Join(fixtures, "*", kind))
			if err != nil || released == nil && !*keepFixtures {
				t.Fatal(released, err)
			}
			for _, dir := range append(released, makeFixture(t, kind)) {
				t.Run(filepath.Base(filepath.Dir(dir)), func(t *testing.T) { goOnFrom(t, dir, kind) })
			}
		})
	}
}

// openFixtureState gives the workspace a state of that kind, which is empty.
func openFixtureState(w *workspace, kind string) *testserver.DB {
	if kind == "postgres" {
		state := testserver.Postgres(w.t)
		w.env = []string{"SLUICE_STATE=" + state.URL}
		return state
	}
	w.write(".sluice/state.db", "")
	return testserver.Connect(w.t, "sqlite:"+w.path(".sluice/state.db"))
}

// makeFixture runs the job once, and returns a folder of what that leaves, with its databases as text.
func makeFixture(t *testing.T, kind string) string {
	w := newWorkspace(t)
	for name, text := range fixtureFiles {
		w.write(name, text)
	}
	app, state := testserver.Connect(t, "sqlite:"+w.path("app.db")), openFixtureState(w, kind)
	app.Run("CREATE TABLE linked (id integer PRIMARY KEY, name text)", "CREATE TABLE customers (id integer PRIMARY KEY, email text UNIQUE, name text)",
		"INSERT INTO customers VALUES (1, 'a@example.com', 'Aho'), (2, 'b@example.com', 'Berg'), (3, 'c@example.com', 'Cruz')")
	w.run(3, "run", "job.yaml")
	w.write("app.sql", dump(w, app))
	w.write("state.sql", dump(w, state))

	dir := filepath.Join(t.TempDir(), "this version", kind)
	if *keepFixtures {
		dir = filepath.Join(fixtures, strings.Fields(w.run(0, "version").stdout.String())[1], kind)
	}
	err := os.CopyFS(dir, os.DirFS(w.dir))
	for _, pattern := range []string{"app.db*", ".sluice/state.db*", ".sluice/locks"} {
		dumped, _ := filepath.Glob(filepath.Join(dir, pattern)) // the patterns are well formed
		for _, name := range dumped {
			err = cmp.Or(err, os.RemoveAll(name))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// sessionLines are those of pg_dump that hold nothing of the database.
var sessionLines = regexp.MustCompile(`(?m)^(--.*|\\.*|SET .*|SELECT pg_catalog.set_config.*)?\n`)

// dump returns statements that make the database again, with $WORK for the workspace's folder.
func dump(w *workspace, db *testserver.DB) string {
	program, args := "pg_dump", []string{"--inserts", "--no-owner", db.URL}
	if file, ok := strings.CutPrefix(db.URL, "sqlite:"); ok {
		program, args = "sqlite3", []string{file, ".dump", "SELECT 'PRAGMA user_version = ' || user_version || ';' FROM pragma_user_version"}
	}
	editest.Need(w.t, program)
	text, err := exec.CommandContext(w.t.Context(), program, args...).Output()
	if err != nil {
		w.t.Fatal(program, err)
	}
	return strings.ReplaceAll(sessionLines.ReplaceAllString(string(text), ""), w.dir, "$WORK")
}

func goOnFrom(t *testing.T, dir, kind string) {
	w := newWorkspace(t)
	if err := os.CopyFS(w.dir, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	app, state := testserver.Connect(t, "sqlite:"+w.path("app.db")), openFixtureState(w, kind)
	app.Run(strings.ReplaceAll(w.read("app.sql"), "$WORK", w.dir))
	state.Run(strings.ReplaceAll(w.read("state.sql"), "$WORK", w.dir))
	for command, want := range map[string]string{
		"rejects job.yaml":     "rows.csv:5",
		"runs job.yaml --json": `"name":"firms"`,
		"undo job.yaml --json": `"name":"firms","deleted":2`,
	} {
		if out := w.run(0, strings.Fields(command)...).stdout.String(); !strings.Contains(strings.Join(strings.Fields(out), ""), want) {
			t.Errorf("%s lacks %q:\n%.2000s", command, want, out)
		}
	}

	app.Run("UPDATE mirrored SET city = 'Edited' WHERE id = 1", "UPDATE customers SET name = 'Borg' WHERE id = 2", "INSERT INTO customers VALUES (4, 'd@example.com', 'Dahl')")
	w.write("rows.csv", "id,name,city\n1,Ahonen,Oulu\n3,Cruz,Vigo\n4,Dahl,Moss\n")
	w.write("in/2.csv", "name\nsecond\n")
	w.write("in/2.edi", fixtureOrder(2))
	var got []string
	for _, c := range w.run(0, "run", "job.yaml", "--json").summary().Transfers {
		got = append(got, fmt.Sprintf("%s +%d ~%d -%d", c.Name, c.Created, c.Updated, c.Deleted))
		if c.Notes != nil {
			t.Errorf("%s: %q", c.Name, c.Notes)
		}
	}
	slices.Sort(got)
	want := "appended +0 ~0 -0; customers.crm +1 ~1 -0; customers.db +0 ~0 -0; echoes +1 ~0 -0; firms +0 ~0 -0; " +
		"linked +1 ~1 -0; marked +1 ~0 -0; mirrored +1 ~1 -1; orders +1 ~0 -0; taken +1 ~0 -0"
	if strings.Join(got, "; ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, "; "), want)
	}
	app.Want("SELECT name, city FROM mirrored WHERE id = 1", "Ahonen|Edited")
	if sent := w.read("out/US-SHOP-000000004-ORDERS.edi"); !strings.Contains(sent, "PO2") || strings.Contains(sent, "PO1") {
		t.Errorf("the fourth interchange is %s", sent)
	}
}
