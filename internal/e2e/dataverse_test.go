package e2e

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/simulator/capacity"
)

func TestNorthwindIntoDataverse(t *testing.T) {
	northwind := publicData(t, "northwind")
	tables := []struct {
		source, table, key string
		fields             map[string]string
	}{
		{"Customers", "account", "accountnumber", map[string]string{
			"accountnumber": "CustomerID", "name": "CompanyName", "address1_line1": "Address", "address1_city": "City",
			"address1_stateorprovince": "Region", "address1_postalcode": "PostalCode", "address1_country": "Country", "telephone1": "Phone", "fax": "Fax",
		}},
		{"Employees", "contact", "employeeid", map[string]string{
			"employeeid": "EmployeeID", "lastname": "LastName", "firstname": "FirstName", "jobtitle": "Title", "salutation": "TitleOfCourtesy",
			"birthdate": "BirthDate", "anniversary": "HireDate", "address1_line1": "Address", "description": "Notes",
		}},
	}
	for _, format := range []string{"CSV", "SQLite"} {
		t.Run(format, func(t *testing.T) {
			w := newWorkspace(t)
			crm, location := serveDataverse(t, simulator.Config{Profile: capacity.Contact().Scaled(100)})
			job := fmt.Sprintf("connections:\n  crm: %s\n  erp: sqlite:%s\ntransfers:\n", location, filepath.Join(northwind, "northwind.sqlite"))
			for _, table := range tables {
				from := filepath.Join(northwind, "csv", table.source+".csv")
				if format == "SQLite" {
					from = "{connection: erp, table: " + table.source + "}"
				}
				job += fmt.Sprintf("  %s:\n    from: %s\n    to: {connection: crm, table: %[1]s}\n    key: %[3]s\n    fields:\n", table.table, from, table.key)
				for to, from := range table.fields {
					job += fmt.Sprintf("      %s: %s\n", to, from)
				}
			}
			w.write("job.yaml", job)
			w.run(0, "run", "job.yaml")
			w.run(0, "run", "job.yaml", "--full")
			if s := crm.Stats(); s.Created != 100 || s.Updated != 0 || s.ByKind["CreateMultiple"] != 2 {
				t.Errorf("%d created and %d updated, by %v", s.Created, s.Updated, s.ByKind)
			}

			for _, table := range tables {
				held := map[any]map[string]any{}
				for _, row := range crm.Rows(table.table) {
					held[row[table.key]] = row
				}
				for _, source := range readCSV(t, filepath.Join(northwind, "csv", table.source+".csv")) {
					for to, from := range table.fields {
						if got, _ := held[source[table.fields[table.key]]][to].(string); got != source[from] {
							t.Errorf("%s = %q, want %q", to, got, source[from])
						}
					}
				}
			}
		})
	}
}

func readCSV(t *testing.T, path string) (rows []map[string]string) {
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	records, err := csv.NewReader(f).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func contactsJob(location, connection, transfer string) string {
	return fmt.Sprintf("connections: {crm: {url: %q, %s}}\ntransfers: {people: {from: in.csv, to: {connection: crm, table: contact}, key: emailaddress1, %s}}",
		location, connection, transfer)
}

func (w *workspace) writeContacts(names map[string]string) {
	var b strings.Builder
	b.WriteString("emailaddress1,lastname\n")
	for email, name := range names {
		fmt.Fprintf(&b, "%s,%s\n", email, name)
	}
	w.write("in.csv", b.String())
}

func someContacts(n int) map[string]string {
	names := map[string]string{}
	for i := range n {
		names[fmt.Sprintf("p%d@example.com", i)] = "Name"
	}
	return names
}

func expectContacts(t *testing.T, crm *simulator.Server, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for _, row := range crm.Rows("contact") {
		got[row["emailaddress1"].(string)] = row["lastname"].(string)
	}
	if !maps.Equal(got, want) || crm.Count("contact") != len(want) {
		t.Fatalf("the destination has %d rows with %d keys, and is not the source, which has %d", crm.Count("contact"), len(got), len(want))
	}
}

// await waits until the environment has done something.
func await(t *testing.T, crm *simulator.Server, done func(simulator.Stats) bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(crm.Stats()); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened: %+v", crm.Stats())
		}
	}
}

func TestRealKillsWithTheSourceEditedBetween(t *testing.T) {
	t.Parallel()
	const p = 0.02
	crm, location := serveDataverse(t, simulator.Config{Profile: capacity.Contact().Scaled(200), Faults: simulator.Faults{
		DropReply: p, GatewayBefore: p, GatewayAfter: p, LateLanding: p, TokenExpiry: p, Deadlock: p, InnerThrottle: p, LateBy: 300 * time.Millisecond,
	}})
	w := newWorkspace(t)
	w.write("job.yaml", contactsJob(location, "timeout: 2s", "batch_size: 20, deletes: true, max_deletes: 2000"))
	random, names := rand.New(rand.NewPCG(1, 2)), someContacts(2000)
	edit := func() {
		for range 1000 {
			email := fmt.Sprintf("p%d@example.com", random.IntN(2000))
			names[email] = fmt.Sprint("Name", random.IntN(2))
			if random.IntN(50) == 0 {
				delete(names, email)
			}
		}
		w.writeContacts(names)
	}
	for range 8 {
		edit()
		requests := crm.Stats().Requests + 10 + random.IntN(25)
		running := w.start("run", "job.yaml")
		await(t, crm, func(s simulator.Stats) bool { return s.Requests >= requests })
		running.kill()
	}
	edit()
	w.finish()
	await(t, crm, func(s simulator.Stats) bool { return s.InFlight == 0 })
	expectContacts(t, crm, names)
}

func TestInterruptAndASecondOwner(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent Ctrl-C on Windows")
	}
	t.Parallel()
	crm, location := serveDataverse(t, simulator.Config{Profile: capacity.Custom().Scaled(10)})
	w, names := newWorkspace(t), someContacts(3000)
	w.writeContacts(names)
	w.write("job.yaml", contactsJob(location, "", "batch_size: 1, parallel: 1"))
	running := w.start("run", "job.yaml", "--json")
	await(t, crm, func(s simulator.Stats) bool { return s.Created > 0 })
	w.run(4, "run", "job.yaml").says("already running")
	w.run(4, "run", "job.yaml", "--shard", "0/2")

	if err := running.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	stopped := running.ends(1).says("run again to resume").summary()
	if stopped.Status != "interrupted" || int(stopped.Transfers[0].Created) != crm.Count("contact") {
		t.Errorf("%+v, with %d rows there", stopped, crm.Count("contact"))
	}
	w.write("job.yaml", contactsJob(location, "", ""))
	if resumed := w.run(0, "run", "job.yaml", "--json").summary(); resumed.Run != stopped.Run || resumed.Transfers[0].Unchanged != stopped.Transfers[0].Created {
		t.Errorf("stopped %+v\nresumed %+v", stopped, resumed)
	}
	expectContacts(t, crm, names)
}

func TestShardsRunSideBySide(t *testing.T) {
	t.Parallel()
	crm, location := serveDataverse(t, simulator.Config{})
	w, names := newWorkspace(t), someContacts(3000)
	w.writeContacts(names)
	w.write("job.yaml", contactsJob(location, "", ""))
	for _, shard := range []*process{w.start("run", "job.yaml", "--shard", "0/3"), w.start("run", "job.yaml", "--shard", "1/3")} {
		shard.ends(0)
	}
	w.run(4, "run", "job.yaml", "--shard", "0/2").says("shard 2/3 has not finished")
	w.run(0, "run", "job.yaml", "--shard", "2/3")
	expectContacts(t, crm, names)
	if s := w.run(0, "run", "job.yaml", "--json").summary(); s.Transfers[0].Unchanged != 3000 {
		t.Errorf("a run of the whole after its shards: %+v", s)
	}
}

func TestAPauseShowsItsReason(t *testing.T) {
	t.Parallel()
	p := capacity.Custom()
	p.MaxExecution = 40 * time.Second
	_, location := serveDataverse(t, simulator.Config{Profile: p.Scaled(200)})
	w := newWorkspace(t)
	w.writeContacts(someContacts(7000))
	w.write("job.yaml", contactsJob(location, "", "batch_size: 100"))
	if s := w.run(0, "run", "job.yaml", "--json").says("throttled: execution time limit").summary(); s.Transfers[0].Throttled == 0 {
		t.Errorf("%+v", s)
	}
}

func TestSimulateServesAtTheURLThatItPrints(t *testing.T) {
	w := newWorkspace(t)
	server := w.command("simulate", "--profile", "free", "--refuse", "lastname:Bad")
	server.Stdout = nil
	out, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer server.kill()
	location, _ := bufio.NewReader(out).ReadString('\n')
	w.writeContacts(map[string]string{"a@example.com": "Good", "b@example.com": "Bad"})
	if s := w.run(3, "copy", "in.csv", strings.TrimSpace(location), "--table", "contact", "--json").summary(); s.Transfers[0].Created != 1 {
		t.Errorf("%+v", s)
	}
}

func TestSecretsReachNeitherOutputNorState(t *testing.T) {
	const token = "tok-hunter2-hunter2"
	_, location := serveDataverse(t, simulator.Config{User: func(given string) (string, bool) { return "u", given == token }})
	w := newWorkspace(t)
	w.writeContacts(someContacts(3))
	w.write("job.yaml", contactsJob(location, `users: {token: "${TOKEN}"}`, ""))
	var seen string
	for code, given := range map[int]string{0: token, 2: "hunter2-wrong"} {
		w.env = []string{"TOKEN=" + given}
		for _, command := range []string{"check", "run"} {
			p := w.run(code, command, "job.yaml", "--json")
			seen += p.stdout.String() + p.stderr.String()
		}
	}
	if strings.Contains(seen+w.read(".sluice/state.db"), "hunter2") {
		t.Errorf("a token leaked; the output was:\n%s", seen)
	}
}
