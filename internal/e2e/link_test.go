package e2e

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/endpoint/odata/odatatest"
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

func TestALinkDoesNotTakeAnotherRowThatWasGivenItsNumber(t *testing.T) {
	t.Parallel()
	onSQL(t, func(t *testing.T, w *workspace, db *testserver.DB) {
		id, empty := "integer PRIMARY KEY", "DELETE FROM firm"
		if strings.HasPrefix(db.URL, "postgres") {
			id, empty = "serial PRIMARY KEY", "TRUNCATE firm RESTART IDENTITY"
		}
		db.Run("CREATE TABLE firm (id " + id + ", name text, land text)")
		w.sqlJob("job.yaml", db, "transfers: {firm: {from: f.csv, to: {connection: db, table: firm}, link: {system: old, id: Id}, fields: {name: Name, land: Land}}}")
		const names = "SELECT name FROM firm ORDER BY id"
		w.write("f.csv", "Id,Name,Land\na,Acme,NO\nb,Birch,NO\n")
		w.run(0, "run", "job.yaml")
		w.write("f.csv", "Id,Name,Land\na,Ash,NO\nb,Beech,NO\n")
		w.run(0, "run", "job.yaml")
		db.Run("UPDATE firm SET name = 'edited' WHERE id = 1")
		w.run(0, "run", "job.yaml")
		db.Want(names, "Ash Beech")

		db.Run(empty, "INSERT INTO firm (name, land) VALUES ('Stranger', 'NO')")
		w.run(2, "run", "job.yaml").says("the row with id 1", `"a"`, "--in-doubt resend")
		w.run(0, "run", "job.yaml", "--in-doubt", "resend", "--dry-run")
		w.run(2, "run", "job.yaml")
		w.run(0, "run", "job.yaml", "--in-doubt", "resend")
		w.run(0, "run", "job.yaml")
		db.Want(names, "Stranger Ash Beech")

		db.Run("UPDATE firm SET name = 'masked' WHERE id > 1")
		w.run(2, "run", "job.yaml")
		w.run(0, "run", "job.yaml", "--in-doubt", "skip")
		db.Want(names, "Stranger Ash Beech")

		// Only SQLite numbers this row as it did the deleted one.
		db.Run("DELETE FROM firm WHERE name = 'Beech'", "INSERT INTO firm (name, land) VALUES ('Other', 'NO')")
		if id == "integer PRIMARY KEY" {
			w.run(2, "run", "job.yaml").says("the row with id 3")
			w.run(0, "run", "job.yaml", "--in-doubt", "resend")
		}
		w.run(0, "run", "job.yaml")
		db.Want(names, "Stranger Ash Other Beech")

		// Another system's rows take the numbers of an emptied table.
		db.Run(empty)
		w.write("g.csv", "Id,Name\na,Gale\nb,Gorse\nc,Gum\nd,Guava\n")
		w.sqlJob("job.yaml", db, `defaults: {to: {connection: db, table: firm}}
transfers:
  first: {from: g.csv, link: {system: new, id: Id}, fields: {name: Name}}
  firm: {from: f.csv, link: {system: old, id: Id}, fields: {name: Name, land: Land}}`)
		w.run(0, "run", "job.yaml")
		db.Want(names, "Gale Gorse Gum Guava Ash Beech")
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

func linkedERPJob(url string) string {
	return `connections: {erp: {url: "` + url + `", timeout: 3s}}
defaults: {to: {connection: erp}, link: {system: old, id: Id}, batch_size: 20}
transfers:
  customers: {from: c.csv, deletes: true, max_deletes: 9, fields: {displayName: Name}}
  salesOrders: {from: o.csv, fields: {externalDocumentNumber: Id, customerId: {ref: customers, key: Customer}}}`
}

func TestALinkKeepsItsPairsInTheStateForAnODataService(t *testing.T) {
	t.Parallel()
	erp := odatatest.Start(t, odatatest.Config{Product: odatatest.BusinessCentral})
	w := newWorkspace(t)
	w.write("job.yaml", linkedERPJob(erp.URL))
	w.write("c.csv", "Id,Name\na,Acme\nA,Globex\nx,Initech\n")
	w.write("o.csv", "Id,Customer\nO1,A\n")
	w.wantCounts(0, "3/0/0/0/0 1/0/0/0/0", "--dry-run")
	w.wantCounts(0, "3/0/0/0/0 1/0/0/0/0")
	globex := erp.Rows("salesOrders")[0]["customerId"]
	w.run(0, "links", "job.yaml").shows(fmt.Sprint("customers,old,A,", globex))
	w.write("c.csv", "Id,Name\nA,Globex Ltd\nx,Initech\n")
	w.wantCounts(0, "0/1/1/0/1 0/0/1/0/0")
	w.run(0, "verify", "job.yaml")

	w.run(0, "forget", "job.yaml", "--yes") // which leaves the pairs
	w.wantCounts(0, "0/0/2/0/0 0/0/1/0/0")

	w.run(0, "links", "job.yaml", "--out", "pairs.csv")
	w.loseState()
	w.run(2, "run", "job.yaml").says("the state lacks pairs")
	w.runs = t.TempDir() // as on another machine
	w.run(2, "run", "job.yaml").says("holds rows like the source's")
	w.run(0, "links", "job.yaml", "--import", "pairs.csv")
	w.wantCounts(0, "0/0/2/0/0 0/0/1/0/0")

	w.write("job.yaml", w.read("job.yaml")+`
  salesOrderLines: {from: o.csv, fields: {documentId: {ref: salesOrders, key: Id, together: true}}}`)
	w.run(2, "check", "job.yaml").says("cannot have a link here")
}

func TestKillsAndLostRepliesDoubleNoLinkedRowOfAnODataService(t *testing.T) {
	t.Parallel()
	var calm atomic.Bool
	faults := map[int]odatatest.Fault{2: odatatest.LoseReply, 7: odatatest.LandLate, 11: odatatest.LoseRequest}
	erp := odatatest.Start(t, odatatest.Config{Product: odatatest.BusinessCentral, Fault: func(n int) odatatest.Fault {
		if calm.Load() {
			return odatatest.None
		}
		return faults[n%13]
	}})
	w := newWorkspace(t)
	w.write("job.yaml", linkedERPJob(erp.URL))
	const rows = 600
	source := "Id,Name\n"
	for i := range rows {
		source += fmt.Sprintf("%d,Name%[1]d\n", i)
	}
	w.write("c.csv", source)
	w.write("o.csv", "Id,Customer\n")
	for _, landed := range []int{100, 250} {
		running := w.start("run", "job.yaml")
		w.await("some rows", func() bool { return erp.Count("customers") >= landed })
		running.kill()
	}
	calm.Store(true)
	erp.Wait()
	w.run(3, "run", "job.yaml").shows("links --import")

	// The user pairs the rows that are there, and has the others sent again.
	pairs := "transfer,source_id,id\n"
	for _, row := range erp.Rows("customers") {
		pairs += fmt.Sprintf("customers,%s,%s\n", strings.TrimPrefix(fmt.Sprint(row["displayName"]), "Name"), row["id"])
	}
	w.write("pairs.csv", pairs)
	w.run(0, "links", "job.yaml", "--import", "pairs.csv") // which refuses a row that is there twice
	w.run(0, "run", "job.yaml", "--in-doubt", "resend")
	w.run(0, "verify", "job.yaml")
	if n := erp.Count("customers"); n != rows {
		t.Errorf("the service has %d rows, want %d", n, rows)
	}
}

func TestALinkGoesThroughAConnectorInShardsWithSharedState(t *testing.T) {
	t.Parallel()
	db, state := testserver.Postgres(t), testserver.Postgres(t)
	db.Run("CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text)")
	p := newPlant(newWorkspace(t), db, "tables: t, write: true")
	p.write("job.yaml", p.head+"transfers: {t: {from: in.csv, to: {connection: db, table: t}, link: {system: old, id: Id}, fields: {name: Name}}}")
	p.write("in.csv", "Id,Name\n1,a\n2,b\n3,c\n4,d\n5,e\n")
	p.run(0, "run", "job.yaml", "--state", state.URL, "--shard", "0/2")
	p.run(0, "run", "job.yaml", "--state", state.URL, "--shard", "1/2")
	p.edit("in.csv", "2,b", "2,bb")
	p.wantCounts(0, "0/1/4/0/0", "--state", state.URL)
	db.Want("SELECT name FROM t ORDER BY 1", "a bb c d e")
	p.run(0, "runs", "job.yaml", "--state", state.URL).shows("ok")
	p.run(0, "estimate", "job.yaml", "--state", state.URL).shows("It reads 5 rows")
}

func TestANewLinkDoesNotAddTheRowsAgain(t *testing.T) {
	t.Parallel()
	_, location := serveDataverse(t, simulator.Config{})
	w := newWorkspace(t)
	w.write("in.csv", "Id,Mail\n1,a@example.com\n")
	w.write("job.yaml", `connections: {crm: "`+location+`"}
transfers: {c: {from: in.csv, to: {connection: crm, table: contact}, key: emailaddress1, fields: {emailaddress1: Mail}}}`)
	w.wantCounts(0, "1/0/0/0/0")
	w.edit("job.yaml", "key: emailaddress1", "link: {system: old, id: Id}")
	w.run(2, "check", "job.yaml").says("would add those rows again")
	w.run(2, "run", "job.yaml", "--dry-run").says("would add those rows again")
	w.run(2, "run", "job.yaml").says("would add those rows again")
	w.run(0, "undo", "job.yaml", "--yes")
	w.wantCounts(0, "1/0/0/0/0")
	w.edit("job.yaml", "system: old", "system: OLD")
	w.wantCounts(0, "0/0/1/0/0")
	w.edit("job.yaml", "system: OLD", "system: older")
	w.run(2, "run", "job.yaml").says("another system's name")
	w.wantCounts(0, "1/0/0/0/0", "--full")
	w.wantCounts(0, "0/0/1/0/0")
}
