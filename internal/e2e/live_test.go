package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/testserver"
)

// These tests do not run in parallel: making a slot waits for every open transaction on the server.

// A shop is a source whose customers look up their city two tables away, and a copy of it.
type shop struct {
	*workspace
	from, to *testserver.DB
}

const shopTables = `
	CREATE TABLE addresses (id int PRIMARY KEY, city text);
	CREATE TABLE parties (id int PRIMARY KEY, address int, code text UNIQUE);
	CREATE TABLE customers (id int PRIMARY KEY, no text, name text, party int);
	INSERT INTO addresses SELECT n, 'City ' || n FROM generate_series(1, 10) n;
	INSERT INTO parties SELECT n, n % 10 + 1, 'P' || n FROM generate_series(1, 50) n;
	INSERT INTO customers SELECT n, 'C' || n, 'Name ' || n, n % 50 + 1 FROM generate_series(1, 100) n`

const cityOfCustomer = `"=DBLookup('SOURCEDS', 'addresses', 'id', DBLookup('SOURCEDS', 'parties', 'id', party, 'address'), 'city')"`

func newShop(t *testing.T, key string) *shop {
	s := &shop{workspace: newWorkspace(t), from: testserver.Postgres(t), to: testserver.Postgres(t)}
	s.from.Run(shopTables)
	s.to.Run("CREATE TABLE copy (id int, no text, name text CHECK (name <> 'bad'), city text, PRIMARY KEY (" + key + "))")
	s.write("job.yaml", s.job(fmt.Sprintf("connections:\n  db: %q\n", s.from.URL), key, cityOfCustomer))
	return s
}

func (s *shop) job(head, key, city string) string {
	return fmt.Sprintf(`%s  out: %q
transfers:
  customers:
    from: {connection: db, table: customers, watermark: changes}
    to: {connection: out, table: copy}
    key: [%s]
    deletes: true
    fields: {id: id, no: "no", name: name, city: %s}
`, head, s.to.URL, key, city)
}

// step changes the source, runs the job, and checks the counts that are not 0 and then every row.
func (s *shop) step(statements, want string, flags ...string) runner.TransferSummary {
	s.t.Helper()
	s.from.Run(statements)
	code := 0
	if strings.Contains(want, "rejected") {
		code = 3
	} else if strings.Contains(want, "held") {
		code = 1
	}
	done := s.run(code, append([]string{"run", "job.yaml", "--json"}, flags...)...).summary().Transfers[0]
	var got []string
	for i, n := range []int64{done.Read, done.Created, done.Updated, done.Deleted, done.Rejected, done.DeletesHeld} {
		if n > 0 {
			got = append(got, fmt.Sprint([]string{"read", "created", "updated", "deleted", "rejected", "held"}[i], " ", n))
		}
	}
	if strings.Join(got, ", ") != want {
		s.t.Errorf("after %s\n got: %s\nwant: %s\n%s", statements, strings.Join(got, ", "), want, done.Notes)
	}
	if code == 0 && !slices.Contains(flags, "--dry-run") && !s.equal() {
		s.t.Fatalf("after %s the copy differs from the source", statements)
	}
	return done
}

func (s *shop) equal() bool {
	return s.to.Text("SELECT id, no, name, city FROM copy ORDER BY id") ==
		s.from.Text("SELECT c.id, no, name, city FROM customers c LEFT JOIN parties p ON p.id = party LEFT JOIN addresses a ON a.id = address ORDER BY c.id")
}

const slotsHere = "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"

func (s *shop) everyKindOfChange() {
	s.step("", "read 100, created 100")
	s.step("", "")
	s.step("INSERT INTO customers VALUES (101, 'C101', 'a', 1); UPDATE customers SET name = 'b' WHERE id = 101; UPDATE customers SET name = 'c' WHERE id = 1", "read 2, created 1, updated 1")
	s.step("UPDATE customers SET id = 102, no = 'C102' WHERE id = 2; DELETE FROM customers WHERE id = 3", "read 1, created 1, deleted 2")
	s.step("UPDATE addresses SET city = 'Moved' WHERE id = 7", "read 10, updated 10")
	s.step("UPDATE parties SET address = 11 WHERE id = 20", "read 2, updated 2")
	s.step("INSERT INTO addresses VALUES (11, 'Found'), (12, 'Unused')", "read 2, updated 2")
	s.step("DELETE FROM parties WHERE id = 20", "read 2, updated 2")
	s.step("TRUNCATE addresses", "read 100, updated 98")
	s.step("UPDATE customers SET name = 'bad' WHERE id = 9", "read 1, rejected 1")
	s.step("UPDATE customers SET name = 'fine' WHERE id = 10", "read 2, updated 1, rejected 1")
	s.to.Run("ALTER TABLE copy DROP CONSTRAINT copy_name_check")
	s.step("", "read 1, updated 1")
	s.run(0, "verify", "job.yaml")
}

func TestEveryKindOfChangeArrivesAtItsOwnCost(t *testing.T) {
	for _, key := range []string{"id", "no"} {
		t.Run("by "+key, func(t *testing.T) { newShop(t, key).everyKindOfChange() })
	}
	t.Run("through a connector, with the state in PostgreSQL", func(t *testing.T) {
		s := newShop(t, "id")
		p := newPlant(s.workspace, s.from, "tables: [customers, parties, addresses]")
		s.env = append(s.env, "SLUICE_STATE="+s.to.URL)
		s.write("job.yaml", s.job(p.head, "id", cityOfCustomer))
		s.step("", "read 100, created 100")
		s.step("UPDATE addresses SET city = 'Moved' WHERE id = 7; DELETE FROM customers WHERE id = 1", "read 10, updated 10, deleted 1")
		s.run(0, "forget", "job.yaml", "--yes")
		s.from.Want(slotsHere, "0")
	})
}

func TestAKeyThatIsNotThePrimaryKeyMovesWithItsRow(t *testing.T) {
	s := newShop(t, "no")
	s.step("", "read 100, created 100")
	s.step("UPDATE customers SET no = 'D1' WHERE id = 1", "read 1, created 1, deleted 1")
	s.step("UPDATE customers SET no = CASE id WHEN 2 THEN 'C3' ELSE 'C2' END WHERE id IN (2, 3)", "read 2, updated 2")
	s.step("UPDATE customers SET id = 500 WHERE id = 4", "read 1, updated 1")
	s.from.Run("INSERT INTO customers VALUES (600, 'C5', 'twin', 6)")
	s.run(0, "run", "job.yaml")
	s.step("DELETE FROM customers WHERE id = 600", "read 100, updated 1")
	s.step("DELETE FROM customers WHERE id IN (1, 500)", "deleted 2")
}

func TestALookupThatCannotBeTracedHasTheSourceCompared(t *testing.T) {
	s := newShop(t, "id")
	s.from.Run("CREATE VIEW places AS TABLE addresses")
	head := fmt.Sprintf("connections:\n  db: %q\n", s.from.URL)
	s.write("job.yaml", s.job(head, "id", `"=DBLookup('SOURCEDS', 'places', 'id', DBLookup('SOURCEDS', 'parties', 'id', party + 0, 'address'), 'city')"`))
	s.step("", "read 100, created 100")
	s.step("UPDATE customers SET name = 'x' WHERE id = 1", "read 1, updated 1")
	s.step("UPDATE parties SET address = 3 WHERE id = 20", "read 100, updated 2")
	s.step("UPDATE addresses SET city = 'Moved' WHERE id = 7", "read 100, updated 10")
	s.step("", "")
}

func TestDeletesFromALogAreCappedAndDoNotHoldItBack(t *testing.T) {
	s := newShop(t, "id")
	s.step("", "read 100, created 100")
	s.step("DELETE FROM customers WHERE id > 80", "held 20")
	s.step("UPDATE customers SET name = 'x' WHERE id = 1", "read 1, updated 1, held 20")
	s.step("INSERT INTO customers VALUES (100, 'C100', 'back', 1)", "read 1, updated 1, held 19")
	s.step("", "deleted 19", "--allow-deletes")
	s.step("TRUNCATE customers", "held 81")
	s.step("", "held 81")
	s.step("", "deleted 81", "--allow-deletes")
	s.step("INSERT INTO customers VALUES (1, 'C1', 'anew', 1)", "read 1, created 1")
}

func TestALogSurvivesACarelessOperator(t *testing.T) {
	s := newShop(t, "id")
	s.run(0, "check", "job.yaml")
	s.step("", "read 100, created 100", "--dry-run")
	s.from.Want(slotsHere, "0")
	s.step("", "read 100, created 100")
	s.step("UPDATE customers SET name = 'x' WHERE id = 1", "read 1, updated 1", "--dry-run")
	s.step("", "read 1, updated 1")

	s.write("job.yaml", strings.Replace(s.read("job.yaml"), "  customers:", "  clients:", 1))
	s.step("UPDATE customers SET name = 'y' WHERE id = 1", "read 1, updated 1")
	s.from.Want(slotsHere, "1")
	s.step("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database(); DELETE FROM customers WHERE id = 2", "read 99, deleted 1")
	s.to.Run("TRUNCATE copy")
	s.step("", "read 99, created 99")
	s.from.Run("UPDATE customers SET name = 'z' WHERE id = 1")
	s.run(0, "run", "job.yaml", "--shard", "0/2")
	s.run(0, "run", "job.yaml", "--shard", "1/2")
	s.step("DELETE FROM customers WHERE id = 3", "read 1, deleted 1")

	s.run(2, "forget", "job.yaml").says("--yes")
	s.from.Want(slotsHere, "1")
	s.run(0, "forget", "job.yaml", "--yes")
	s.from.Want(slotsHere+" UNION ALL SELECT count(*) FROM pg_publication", "0 0")
	s.step("", "read 98")
	if err := os.RemoveAll(s.path(".sluice")); err != nil {
		t.Fatal(err)
	}
	s.step("UPDATE customers SET name = 'lost' WHERE id = 1", "read 98, updated 1")
	s.from.Want(slotsHere, "1")

	s.write("job.yaml", strings.Replace(s.read("job.yaml"), ", watermark: changes}", "}\n    mirror: true", 1))
	s.step("", "read 98")
	s.from.Want(slotsHere, "0")
}

func (s *shop) arrives(statements string) {
	s.t.Helper()
	s.from.Run(statements)
	s.await(statements+" to arrive", s.equal)
}

func (w *workspace) countRuns() int {
	return strings.Count(w.run(0, "runs", "job.yaml", "--json").stdout.String(), "\n")
}

func (p *process) stop(code int) *process {
	p.t.Helper()
	if err := p.Process.Signal(os.Interrupt); err != nil {
		p.t.Fatalf("%v\n%s", err, &p.stderr)
	}
	return p.ends(code)
}

func TestAFollowerSendsEachChangeAsItHappens(t *testing.T) {
	s := newShop(t, "id")
	follower := s.start("run", "job.yaml", "--follow")
	defer follower.kill()
	s.arrives("")
	s.arrives("UPDATE addresses SET city = 'Moved' WHERE id = 7")
	s.arrives("DELETE FROM customers WHERE id = 1")
	s.run(4, "run", "job.yaml").says("already running")
	s.run(4, "forget", "job.yaml", "--yes").says("already running")
	s.run(0, "verify", "job.yaml")
	s.arrives("ALTER TABLE customers ADD COLUMN added int DEFAULT 1; UPDATE customers SET name = 'altered' WHERE id = 2")
	s.arrives("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'sluice'; UPDATE customers SET name = 'cut' WHERE id = 2")

	s.from.Run("UPDATE customers SET name = 'bad' WHERE id = 3", "UPDATE customers SET name = 'past it' WHERE id = 4")
	s.awaitSQL(s.to, "SELECT name FROM copy WHERE id = 4", "past it")
	s.await("the reject", func() bool { return strings.Contains(s.command("rejects", "job.yaml").output(), "copy_name_check") })
	time.Sleep(300 * time.Millisecond) // for the cycle to end
	runs := s.countRuns()
	time.Sleep(1500 * time.Millisecond) // in which the row is tried again
	if now := s.countRuns(); now != runs {
		t.Errorf("idle cycles took the history from %d runs to %d", runs, now)
	}
	s.to.Run("ALTER TABLE copy DROP CONSTRAINT copy_name_check")
	s.arrives("")
	if said := follower.stop(0).stdout.String(); !strings.Contains(said, "customers: 10 updated") {
		t.Errorf("the follower said:\n%s", said)
	}
	s.step("", "")
}

// output returns what the process prints, however it ends.
func (p *process) output() string {
	_ = p.Run()
	return p.stdout.String()
}

func TestAFollowerRepeatsEveryKindOfTransfer(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.SQLite(t)
	crm, location := serveDataverse(t, simulator.Config{})
	w.write("in/1.csv", "k,v\n1,a\n")
	w.write("people.csv", "email,name\na@example.com,Ann\n")
	w.write("job.yaml", fmt.Sprintf(`connections: {db: %q, crm: %q}
transfers:
  drops: {from: {file: in/*.csv, once: true}, to: {connection: db, table: drops}, key: [k]}
  people: {from: people.csv, to: {connection: crm, table: contact}, key: [emailaddress1], fields: {emailaddress1: email, lastname: name}}
  back: {from: {connection: crm, table: contact, watermark: changes}, to: {connection: db, table: back}, key: [email], deletes: true, fields: {email: emailaddress1, name: lastname}}
`, db.URL, location))
	follower := w.start("run", "job.yaml", "--follow", "--json")
	defer follower.kill()
	arrived := func(want string) {
		t.Helper()
		w.await(want, func() bool {
			var got string
			err := db.QueryRow("SELECT (SELECT group_concat(v, '') FROM drops) || (SELECT group_concat(name) FROM back)").Scan(&got)
			return err == nil && got == want
		})
	}
	arrived("aAnn")
	w.replace("in/2.csv", "k,v\n2,b\n")
	w.replace("people.csv", "email,name\na@example.com,Anna\n")
	arrived("abAnna")
	follower.stop(0)
	if crm.Stats().Requests > 100 {
		t.Errorf("following took %d requests", crm.Stats().Requests)
	}
	w.run(0, "undo", "job.yaml", "--yes")

	w.write("job.yaml", "transfers: {t: {from: people.csv, to: out.csv}}")
	w.run(2, "run", "job.yaml", "--follow").says("cannot be followed")
}

func TestALargeLoadLeavesNoLogForTheNextRunToDecode(t *testing.T) {
	s := newShop(t, "id")
	s.to.Run("ALTER TABLE copy SET (autovacuum_enabled = false)") // its transaction would be in the way
	s.from.Run("ALTER TABLE customers SET (autovacuum_enabled = false)")
	s.from.Run("INSERT INTO customers SELECT n, 'C' || n, repeat(md5(n::text), 55), 1 FROM generate_series(101, 25000) n")
	s.run(0, "run", "job.yaml")
	s.from.Want("SELECT pg_current_wal_lsn() - restart_lsn < 10e6 FROM pg_replication_slots WHERE database = current_database()", "true")
	s.from.Run("UPDATE customers SET name = 'x' WHERE id = 1")
	if done := s.run(0, "run", "job.yaml", "--json").summary().Total(); done.Read != 1 || done.Updated != 1 {
		t.Errorf("the next run did %+v", done)
	}
}

func TestRowsThatADeleteTookWithItComeBack(t *testing.T) {
	w, from, to := newWorkspace(t), testserver.Postgres(t), testserver.Postgres(t)
	from.Run(`CREATE TABLE orders (id int PRIMARY KEY); CREATE TABLE lines (id int PRIMARY KEY, parent int);
		INSERT INTO orders SELECT generate_series(1, 20); INSERT INTO lines SELECT n, n FROM generate_series(1, 20) n`)
	to.Run("CREATE TABLE orders (id int PRIMARY KEY); CREATE TABLE lines (id int PRIMARY KEY, parent int REFERENCES orders ON DELETE CASCADE)")
	w.write("job.yaml", fmt.Sprintf(`connections: {db: %q, out: %q}
transfers:
  orders: {from: {connection: db, table: orders, watermark: changes}, to: {connection: out, table: orders}, key: [id], deletes: true}
  lines: {from: {connection: db, table: lines, watermark: changes}, to: {connection: out, table: lines}, key: [id], deletes: true}
`, from.URL, to.URL))
	w.run(0, "run", "job.yaml")
	from.Run("DELETE FROM orders WHERE id = 1; DELETE FROM lines WHERE parent = 1")
	if read := w.run(0, "run", "job.yaml", "--json").summary().Total().Read; read > 0 {
		t.Errorf("an order that went with its lines had %d rows read", read)
	}
	from.Run("DELETE FROM orders WHERE id = 2")
	w.run(3, "run", "job.yaml")
	from.Run("INSERT INTO orders VALUES (2)")
	w.run(0, "run", "job.yaml")
	w.run(0, "verify", "job.yaml")
}

func TestAFollowerOutlastsItsConnector(t *testing.T) {
	s := newShop(t, "no")
	p := newPlant(s.workspace, s.from, "tables: [customers, parties, addresses]")
	s.write("job.yaml", s.job(p.head, "no", cityOfCustomer))
	follower := s.start("run", "job.yaml", "--follow")
	defer follower.kill()
	s.arrives("")
	p.link.CutAfter(1)
	s.arrives("UPDATE addresses SET city = 'Cut' WHERE id = 7")
	p.connector.kill()
	s.from.Run("UPDATE customers SET no = 'moved' WHERE id = 1")
	p.connector = s.start("connector", "connector.yaml")
	s.arrives("")
	if said := follower.stop(0).stdout.String(); strings.Contains(said, "every row was compared") {
		t.Errorf("the follower lost its place:\n%s", said)
	}
}

func TestCheckPrintsWhatAnAdministratorMustRun(t *testing.T) {
	s := newShop(t, "id")
	s.from.Run("CREATE ROLE loader LOGIN PASSWORD '"+testserver.Password+"'", "GRANT SELECT ON customers, parties, addresses TO loader")
	defer s.from.Run("DROP OWNED BY loader", "DROP ROLE loader")
	s.write("job.yaml", s.job(fmt.Sprintf("connections:\n  db: %q\n", strings.Replace(s.from.URL, "sluice:", "loader:", 1)), "id", cityOfCustomer))
	s.run(2, "run", "job.yaml")
	said := s.run(2, "check", "job.yaml").says("\n  ALTER ROLE loader REPLICATION;\n  CREATE PUBLICATION sluice_customers_").stderr.String()
	s.from.Run(strings.Split(strings.TrimSpace(said), "\n")[1:]...)
	s.step("", "read 100, created 100")
	s.step("UPDATE addresses SET city = 'Moved' WHERE id = 7", "read 10, updated 10")
}

func TestForgetTakesOnlyWhatIsNamed(t *testing.T) {
	s := newShop(t, "id")
	one := s.read("job.yaml")
	s.write("job.yaml", one+"  places: {from: {connection: db, table: addresses, watermark: changes}, to: {connection: out, table: places}, key: [id]}\n")
	s.run(0, "run", "job.yaml")
	s.from.Want(slotsHere, "2")
	s.write("job.yaml", one)
	if notes := s.step("", "").Notes; !strings.Contains(fmt.Sprint(notes), "sluice forget JOB places") {
		t.Errorf("a slot that nobody reads goes unmentioned: %q", notes)
	}
	s.run(2, "forget", "job.yaml", "nothing", "--yes").says(`no transfer "nothing"`)
	s.run(0, "forget", "job.yaml", "places", "--yes")
	s.from.Want(slotsHere, "1")
	if notes := s.step("DELETE FROM customers WHERE id = 1", "deleted 1").Notes; len(notes) > 0 {
		t.Errorf("the run still says %q", notes)
	}
	if err := os.RemoveAll(s.path(".sluice")); err != nil {
		t.Fatal(err)
	}
	s.run(0, "forget", "job.yaml", "customers", "--yes")
	s.from.Want(slotsHere, "0")
}
