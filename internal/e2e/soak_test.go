package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/simulator/capacity"
	"github.com/sluice/sluice/internal/testserver"
)

var (
	soakKills = flag.Int("soak-kills", 3, "how many runs TestSoak kills")
	soakSeed  = flag.Uint64("soak-seed", 1, "fixes the edits and the mishaps of TestSoak")
)

// soakJob has every kind of state: mirrors, deletes, a second pass, a watermark, a ledger and files taken once.
const soakJob = `  crm: {url: %q, timeout: 1s}
  warehouse: %q
  local: %q
transfers:
  accounts:
    from: {connection: db, table: company}
    to: {connection: crm, table: account}
    key: accountnumber
    batch_size: 25
    fields:
      accountnumber: no
      name: =Upper(name) & ' ' & DBLookup('SOURCEDS', 'company', 'no', no, 'version')
      parentaccountid: {ref: accounts, key: parent}
  contacts:
    from: people.csv
    to: {connection: crm, table: contact}
    key: emailaddress1
    batch_size: 25
    deletes: true
    max_deletes: 1000
    fields:
      emailaddress1: email
      lastname: name
      parentcustomerid: {ref: accounts, key: company}
  companies:
    from: {connection: db, table: company, watermark: version}
    to: {connection: warehouse, table: companies}
    key: no
    batch_size: 10
  people:
    from: people.csv
    to: {connection: local, table: people}
    key: email
    batch_size: 20
    mirror: true
    deletes: true
    max_deletes: 1000
  events:
    from: {file: inbox/*.csv, once: true}
    to: {connection: warehouse, table: events}
    mode: append
    batch_size: 10
`

// A soak is one job, and a plain model of what its sources hold.
type soak struct {
	*plant
	random    *rand.Rand
	people    map[string]string // each one's name and company, by email
	version   int
	events    int
	crm       *simulator.Server
	warehouse *testserver.DB
	local     *testserver.DB
}

const soakCompanies, soakPeople = 200, 600

// TestSoak edits the sources and breaks a run, a few times over, and then expects
// one plain run to mend everything. docs/reference/guarantees.md has the command for a long one.
func TestSoak(t *testing.T) {
	const p = 0.02
	s := &soak{random: rand.New(rand.NewPCG(*soakSeed, 0)), people: map[string]string{}, warehouse: testserver.Postgres(t), local: testserver.SQLite(t)}
	var location string
	s.crm, location = serveDataverse(t, simulator.Config{Seed: *soakSeed, Profile: capacity.Contact().Scaled(200), Faults: simulator.Faults{
		DropReply: p, GatewayBefore: p, GatewayAfter: p, LateLanding: p, TokenExpiry: p, Deadlock: p, SQLTimeout: p / 4, InnerThrottle: p, LateBy: 200 * time.Millisecond,
	}})
	erp := testserver.SQLite(t)
	erp.Run("PRAGMA journal_mode = WAL", "CREATE TABLE company (no text PRIMARY KEY, name text, parent text, version integer)",
		fmt.Sprintf("WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i+1 FROM n WHERE i+1 < %d) INSERT INTO company SELECT 'C' || i, 'first', NULL, 0 FROM n", soakCompanies))
	s.plant = newPlant(newWorkspace(t), erp, "tables: company")
	s.write("job.yaml", s.head+fmt.Sprintf(soakJob, location, s.warehouse.URL, s.local.URL))

	tally := map[string]int{}
	for tally["killed"] < *soakKills {
		for range 1 + s.random.IntN(3) {
			s.edit()
			tally[s.mishap()]++
		}
		if s.random.IntN(2) == 0 {
			s.edit()
		}
		s.finish()
		await(t, s.crm, func(stats simulator.Stats) bool { return stats.InFlight == 0 })
		s.run(0, "verify", "job.yaml", "accounts", "contacts", "companies", "people")
		s.compare()
		if t.Failed() {
			t.Fatalf("after %v", tally)
		}
		tally["verified"]++
	}
	t.Log(tally)
}

func (s *soak) edit() {
	for range 60 {
		s.version++
		no, parent := 1+s.random.IntN(soakCompanies-1), "NULL"
		if s.random.IntN(2) == 0 {
			parent = fmt.Sprintf("'C%d'", no/2) // never its own descendant
		}
		s.db.Run(fmt.Sprintf("UPDATE company SET name = 'name %d', parent = %s, version = %d WHERE no = 'C%d'", s.random.IntN(2), parent, s.version, no))
	}
	for range 300 {
		email := fmt.Sprintf("p%d@example.com", s.random.IntN(soakPeople))
		// Few values, so that a row often goes back to what it was.
		s.people[email] = fmt.Sprintf("Name%d,C%d", s.random.IntN(2), s.random.IntN(2))
		if s.random.IntN(10) == 0 {
			delete(s.people, email)
		}
	}
	var people, events strings.Builder
	for _, email := range slices.Sorted(maps.Keys(s.people)) {
		fmt.Fprintf(&people, "%s,%s\n", email, s.people[email])
	}
	s.write("people.csv", "email,name,company\n"+people.String())
	for range 200 {
		s.events++
		fmt.Fprintln(&events, s.events)
	}
	s.write(fmt.Sprintf("inbox/%08d.csv", s.events), "n\n"+events.String())
}

// mishap starts a run that is unlikely to end well, and says how it ended.
func (s *soak) mishap() string {
	run, kind := s.command("run", "job.yaml"), s.random.IntN(10)
	if kind < 2 {
		// Past this limit a write to the state, to a temporary file or to SQLite fails, as on a full disk.
		sh, err := exec.LookPath("sh")
		if err != nil {
			s.t.Skip("this test needs sh")
		}
		run.Path, run.Args = sh, []string{"sh", "-c", fmt.Sprintf("ulimit -f %d && exec sluice run job.yaml", 1<<s.random.IntN(11))}
	}
	requests, pause := s.crm.Stats().Requests+s.random.IntN(60), time.Duration(s.random.IntN(20_000))*time.Microsecond
	if err := run.Start(); err != nil {
		s.t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = run.Wait() // its state is read below
	}()
	await(s.t, s.crm, func(stats simulator.Stats) bool {
		select {
		case <-ended:
			return true
		default:
			return stats.Requests > requests
		}
	})
	time.Sleep(pause)
	switch kind {
	case 2:
		s.connector.kill()
		s.connector = s.start("connector", "connector.yaml")
	case 3:
		testserver.CrashPostgres(s.t, pause)
	}
	if kind >= 2 {
		_ = run.Process.Kill() // it may have ended
	}
	<-ended
	switch {
	case !run.ProcessState.Exited():
		return "killed"
	case run.ProcessState.Success():
		return "finished"
	case kind >= 2 || run.ProcessState.ExitCode() != 1:
		s.t.Fatalf("the run ended with %d:\n%s", run.ProcessState.ExitCode(), &run.stderr)
	}
	return "out of disk"
}

// compare checks the destinations against the model, in case verify and run agree on a mistake.
func (s *soak) compare() {
	numbers := map[any]any{}
	for _, account := range s.crm.Rows("account") {
		numbers[account["accountid"]] = account["accountnumber"]
	}
	var contacts, want []string
	for _, c := range s.crm.Rows("contact") {
		contacts = append(contacts, fmt.Sprintf("%s,%s,%s", c["emailaddress1"], c["lastname"], numbers[c["parentcustomerid"]]))
	}
	for email, rest := range s.people {
		want = append(want, email+","+rest)
	}
	slices.Sort(want)
	slices.Sort(contacts)
	if !slices.Equal(contacts, want) || len(numbers) != soakCompanies {
		s.t.Errorf("Dataverse has %d accounts, and the contacts\n%.300v, want\n%.300v", len(numbers), fmt.Sprint(contacts), fmt.Sprint(want))
	}
	s.local.Want("SELECT email || ',' || name || ',' || company FROM people ORDER BY 1", strings.Join(want, " "))
	s.warehouse.Want(`SELECT no, name, parent, version FROM companies ORDER BY no COLLATE "C"`, s.db.Text("SELECT * FROM company ORDER BY no"))
	s.warehouse.Want("SELECT count(*), count(DISTINCT n) FROM events", fmt.Sprint(s.events, "|", s.events))
}
