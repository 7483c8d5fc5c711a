package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/testserver"
)

// shows fails unless standard output has each phrase.
func (p *process) shows(phrases ...string) *process {
	p.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(p.stdout.String(), phrase) {
			p.t.Errorf("%v lacks %q:\n%s", p.Args, phrase, &p.stdout)
		}
	}
	return p
}

// wantCounts runs the job, and compares each transfer's created, updated, unchanged, rejected and deleted.
func (w *workspace) wantCounts(code int, want string, flags ...string) *process {
	w.t.Helper()
	p := w.run(code, append([]string{"run", "job.yaml", "--json"}, flags...)...)
	var got []string
	for _, s := range p.summary().Transfers {
		got = append(got, fmt.Sprintf("%d/%d/%d/%d/%d", s.Created, s.Updated, s.Unchanged, s.Rejected, s.Deleted))
	}
	if strings.Join(got, " ") != want {
		w.t.Fatalf("the counts are %v, want %s:\n%s", got, want, &p.stdout)
	}
	return p
}

func (w *workspace) loseState() {
	w.t.Helper()
	if err := os.RemoveAll(w.path(".sluice")); err != nil {
		w.t.Fatal(err)
	}
}

func TestALinkNeedsNoColumnAndNoStateInDataverse(t *testing.T) {
	t.Parallel()
	crm, location := serveDataverse(t, simulator.Config{Plugin: simulator.RefuseContaining("name", "Refused")})
	w := newWorkspace(t)
	w.write("job.yaml", `connections: {crm: "`+location+`"}
defaults: {to: {connection: crm}, link: {system: salesforce, id: Id}, deletes: true, max_deletes: 1}
transfers:
  account: {from: a.csv, fields: {accountnumber: No, name: Name, parentaccountid: {ref: account, key: Parent}}}
  annotation: {from: n.csv, fields: {subject: Title, notetext: Body, objectid: {ref: account, key: Parent, missing: null}}}`)
	// The first two differ only in letter case, and Dataverse would take them for one key.
	w.write("a.csv", "Id,No,Name,Parent\n001A0000006Vm9r,A,Acme,001A0000006VM9R\n001A0000006VM9R,B,Globex,\n001A0000006Vm9x,C,Refused,\n")
	w.write("n.csv", "Id,Title,Body,Parent\nn0,Call,zero,\nn1,Call,one,001A0000006Vm9rIAC\nn2,Call,two,001A0000006VM9R\nn3,Call,three,001A0000006Vm9xIAC\n")
	w.wantCounts(3, "2/0/0/1/0 3/0/0/1/0")
	expectRows(t, crm, "account", "accountnumber parentaccountid", "A/B", "B/-")
	expectRows(t, crm, "annotation", "notetext objectid", "one/A", "two/B", "zero/-")
	w.run(0, "rejects", "job.yaml", "--json").shows(`"key":"001A0000006Vm9x"`, `"key":"n3"`, "waiting for its row in account")
	w.run(3, "verify", "job.yaml").shows("missing: key 001A0000006Vm9x")

	// A later export spells its ids with 18 characters.
	w.loseState()
	w.write("a.csv", "Id,No,Name,Parent\n001A0000006Vm9rIAC,A,Acme,001A0000006VM9R\n001A0000006VM9R,B,Globex,\n001A0000006Vm9x,C,Initech,\n")
	w.wantCounts(0, "1/0/2/0/0 1/0/3/0/0")
	w.write("n.csv", "Id,Title,Body,Parent\nn1,Call,edited,001A0000006Vm9r\nn2,Call,two,001A0000006VM9R\nn3,Call,three,001A0000006Vm9x\n")
	w.wantCounts(0, "0/0/3/0/0 0/1/2/0/1")
	expectRows(t, crm, "annotation", "notetext objectid", "edited/A", "three/C", "two/B")
	w.run(0, "links", "job.yaml", "account").shows("account,salesforce,001A0000006VM9R,")

	w.write("n.csv", "Id,Title,Body,Parent\nn3,Call,three,001A0000006Vm9x\n")
	w.run(1, "run", "job.yaml")
	w.run(0, "rejects", "job.yaml").shows("key n1", "key n2")
}

func TestALinkKeepsItsPairsBesideASQLTable(t *testing.T) {
	t.Parallel()
	onSQL(t, func(t *testing.T, w *workspace, db *testserver.DB) {
		id := "integer PRIMARY KEY"
		if strings.HasPrefix(db.URL, "postgres") {
			id = "bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
		}
		db.Run("CREATE TABLE firm (id "+id+", name text CHECK (name <> 'bad'), owner text, parent bigint)", "INSERT INTO firm (name) VALUES ('Acme')",
			"CREATE TABLE person (id "+id+", name text, firm bigint REFERENCES firm (id))")
		w.sqlJob("job.yaml", db, `defaults: {to: {connection: db}, link: {system: old, id: Id}}
transfers:
  person: {from: p.csv, mirror: true, deletes: true, max_deletes: 9, fields: {name: Name, firm: {ref: firm, key: Firm}}}
  firm: {from: f.csv, on_create: owner, fields: {name: Name, owner: Owner, parent: {ref: firm, key: Parent}}}`)
		const people = "SELECT p.name, f.name, f.owner FROM person p JOIN firm f ON f.id = p.firm ORDER BY 1"
		w.write("f.csv", "Id,Name,Owner,Parent\na,Acme,ann,A\nA,Globex,bob,\nx,bad,,\n")
		w.write("p.csv", "Id,Name,Firm\n1,Teo,a\n2,Oda,A\n3,Kim,x\n")
		w.wantCounts(0, "3/0/0/0/0 3/0/0/0/0", "--dry-run")
		w.wantCounts(3, "2/0/0/1/0 2/0/0/1/0")
		db.Want(people, "Oda|Globex|bob Teo|Acme|ann")
		db.Want("SELECT p.name FROM firm c JOIN firm p ON p.id = c.parent", "Globex")

		w.loseState()
		w.write("f.csv", "Id,Name,Owner,Parent\na,Acme Ltd,cy,A\nA,Globex,cy,\nx,Initech,cy,\n")
		w.wantCounts(0, "1/0/2/0/0 1/1/1/0/0")
		db.Want(people, "Kim|Initech|cy Oda|Globex|bob Teo|Acme Ltd|ann")
		w.run(3, "verify", "job.yaml", "--json").shows(`"matching":3,"missing":0,"different":0,"extra":0`, `"matching":3,"missing":0,"different":0,"extra":1`)
		w.run(0, "links", "job.yaml", "firm").shows("firm,old,A," + db.Text("SELECT id FROM firm WHERE name = 'Globex'"))
		w.run(0, "explain", "job.yaml", "person", "--key", "2").shows("the destination holds what the source gives")

		// SQLite gives the id of a deleted row to the next.
		db.Run("DELETE FROM person WHERE name = 'Kim'")
		w.write("p.csv", "Id,Name,Firm\n4,Max,a\n2,Oda,A\n3,Kim,x\n")
		w.run(0, "run", "job.yaml")
		w.run(0, "run", "job.yaml", "--full")
		db.Want(people, "Kim|Initech|cy Max|Acme Ltd|ann Oda|Globex|bob")

		// The row that was there before can be given a link.
		w.write("pairs.csv", "transfer,source_id,id\nfirm,old,1\n")
		w.run(0, "links", "job.yaml", "--import", "pairs.csv")
		w.write("f.csv", w.read("f.csv")+"old,Acme,,\n")
		w.wantCounts(0, "0/0/3/0/0 0/0/4/0/0")
	})
}

func TestALinkIsDerivedWhereASQLKeyIsAUUID(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.Postgres(t)
	db.Run("CREATE TABLE firm (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), name text)", "CREATE TABLE plain (name text)")
	w.sqlJob("job.yaml", db, "transfers: {firm: {from: f.csv, to: {connection: db, table: firm}, link: {system: old, id: Id}}}")
	w.write("f.csv", "Id,Name\na,Acme\nA,Globex\n")
	w.wantCounts(0, "2/0/0/0/0")
	w.write("f.csv", "Id,Name\na,Acme Ltd\nA,Globex\n")
	w.wantCounts(0, "0/1/1/0/0")
	w.run(0, "verify", "job.yaml")
	w.edit("job.yaml", "table: firm", "table: plain")
	w.run(2, "run", "job.yaml").says("link needs a table that exists, with a primary key")
}
