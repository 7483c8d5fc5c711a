package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/testserver"
)

var (
	operatorSteps = flag.Int("operator-steps", 25, "how many steps TestOperator takes for each database")
	operatorTrail = flag.Int("operator-trail", 25, "how many of its last actions a failure of TestOperator lists")
	operatorSeed  = flag.Uint64("operator-seed", 1, "fixes what TestOperator does")
)

// An operator uses one job as people do, carelessly, and keeps a plain model of what its destinations must hold.
type operator struct {
	*workspace
	*rand.Rand
	model

	warehouse, erp *testserver.DB
	// crm is replaced when it is restored from crmDir's backup.
	crm            atomic.Pointer[simulator.Server]
	crmURL, crmDir string

	// What the job file looks like.
	file, name, host string
	renames          map[string]int
	titles           bool

	serial  int
	backups backups
	// lastRun is how long the last run took, and so where a kill is likely to hit.
	lastRun time.Duration
	// done has every action so far, and said the summary of the last run up to a failure.
	said  string
	done  []string
	tally map[string]int
}

// TestOperator takes seeded steps: it changes the sources, meddles with files,
// state, job and destinations, and kills runs. After each step, either a run has
// stopped for a cause that the step explains, or the destinations equal the model.
func TestOperator(t *testing.T) {
	for name, open := range map[string]func(testing.TB) *testserver.DB{"SQLite": testserver.SQLite, "PostgreSQL": testserver.Postgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOperator(t, open(t), *operatorSeed+uint64(len(name))<<32)
			for step := range *operatorSteps {
				o.step()
				if t.Failed() {
					t.Fatalf("in step %d, after: %s\n%s", step, strings.Join(o.done[max(len(o.done)-*operatorTrail, 0):], ", "), o.said)
				}
			}
			t.Log(o.tally)
		})
	}
}

func newOperator(t *testing.T, warehouse *testserver.DB, seed uint64) *operator {
	o := &operator{
		workspace: newWorkspace(t), Rand: rand.New(rand.NewPCG(seed, 0)), model: newModel(), warehouse: warehouse, erp: testserver.SQLite(t),
		crmDir: t.TempDir(), file: "job.yaml", host: "127.0.0.1", renames: map[string]int{}, tally: map[string]int{},
	}
	o.openCRM()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { o.crm.Load().ServeHTTP(w, r) }))
	t.Cleanup(func() {
		server.Close()
		o.crm.Load().Close()
	})
	o.crmURL = "dataverse+" + server.URL
	o.warehouse.Run(
		"CREATE TABLE people (email text PRIMARY KEY, name text, city text, title text, region text)",
		"CREATE TABLE orders (no text PRIMARY KEY, amount text, country text)",
		"CREATE TABLE latest (id text PRIMARY KEY, event text)", "CREATE TABLE events (id text, event text)", "CREATE TABLE notes (subject text)")
	o.erp.Run("CREATE TABLE orders (no text PRIMARY KEY, amount text, country text, version integer)",
		"CREATE TABLE countries (code text PRIMARY KEY, name text)", "INSERT INTO countries VALUES ('0', 'Norway'), ('1', 'Chile')")
	for range 15 {
		o.hire()
	}
	o.changeOrders()
	o.dropFile()
	o.newBatch()
	o.writeJob()
	o.settle()
	return o
}

func (o *operator) openCRM() {
	crm, err := simulator.New(simulator.Config{Dir: o.crmDir})
	o.must(err)
	o.crm.Store(crm)
}

func (o *operator) must(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

func (o *operator) next() int {
	o.serial++
	return o.serial
}

// transfer returns what one of the job's transfers is now called.
func (o *operator) transfer(name string) string { return fmt.Sprint(name, o.renames[name]) }

func (o *operator) writeJob() {
	var job strings.Builder
	if o.name != "" {
		fmt.Fprintf(&job, "name: %s\n", o.name)
	}
	fmt.Fprintf(&job, "connections: {crm: {url: %q, timeout: 300ms}, db: %q, erp: %q}\ntransfers:\n",
		o.crmURL, strings.Replace(o.warehouse.URL, "127.0.0.1", o.host, 1), o.erp.URL)
	add := func(name, settings string, args ...any) {
		fmt.Fprintf(&job, "  %s: {batch_size: 4, %s}\n", o.transfer(name), fmt.Sprintf(settings, args...))
	}
	title, jobtitle := "", ""
	if o.titles {
		title, jobtitle = ", title: title", ", jobtitle: title"
	}
	for _, region := range regions {
		const people = "from: %s.csv, to: {connection: %s, table: %s}, key: %s, mirror: true, deletes: true, max_deletes: 12, fields: {%s}"
		add("db_"+region, people, region, "db", "people", "email", "email: email, name: name, city: city, region: region"+title)
		add("crm_"+region, people, region, "crm", "contact", "emailaddress1", "emailaddress1: email, lastname: name, address1_city: city, department: region"+jobtitle)
	}
	add("orders", "from: {connection: erp, table: orders, watermark: version}, to: {connection: db, table: orders}, key: no, "+
		`fields: {no: no, amount: amount, country: "=DBLookup('SOURCEDS', 'countries', 'code', country, 'name')"}`)
	add("latest", "from: {file: inbox/*.csv, once: true}, to: {connection: db, table: latest}, key: id")
	add("events", "from: {file: inbox/*.csv, once: true}, to: {connection: db, table: events}")
	add("db_notes", "from: batch.csv, to: {connection: db, table: notes}, mode: append")
	add("crm_notes", "from: batch.csv, to: {connection: crm, table: annotation}, mode: append")
	o.write(o.file, job.String())
}

// step does a few things, with runs killed in between, and then has the job settle.
func (o *operator) step() {
	actions := o.actions()
	for range 1 + o.IntN(3) {
		a := actions[o.IntN(len(actions))]
		o.did(a.name)
		a.do()
		if o.IntN(3) == 0 {
			o.kill()
		}
	}
	o.settle()
}

func (o *operator) did(what string) {
	o.done = append(o.done, what)
	o.tally[what]++
}

func (o *operator) kill() {
	run := o.start("run", o.file, "-q")
	time.Sleep(time.Duration(o.Int64N(int64(o.lastRun))))
	_ = run.Process.Kill() // it may have ended
	_ = run.Wait()
	if !run.ProcessState.Exited() {
		o.did("kill")
	}
	await(o.t, o.crm.Load(), func(s simulator.Stats) bool { return s.InFlight == 0 })
	if strings.HasPrefix(o.warehouse.URL, "postgres") {
		o.await("the killed run's transactions", func() bool {
			return o.warehouse.Text("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND xact_start IS NOT NULL AND backend_type = 'client backend'") == "1"
		})
	}
}

// attempt runs the job, and returns the finished process.
func (o *operator) attempt(args ...string) *process {
	began, run := time.Now(), o.command(append([]string{"run", o.file, "--json", "-q"}, args...)...)
	_ = run.Run() // the caller judges how it ended
	if !o.t.Failed() {
		o.said = run.stdout.String()
	}
	if args == nil {
		o.lastRun = min(time.Since(began), 400*time.Millisecond)
	}
	return run
}

// settle runs the job, and answers each stop as its message advises, if the model explains the stop.
func (o *operator) settle() {
	for range 6 {
		run := o.attempt()
		code, said := run.ProcessState.ExitCode(), run.stdout.String()
		switch {
		case code == 0:
			o.compare()
			o.did("settled")
			return
		case code == 1 && strings.Contains(said, "were the last rows of") && o.lostTail:
			o.did("stop: deletes held")
			o.attempt("--allow-deletes")
		case strings.Contains(said, "no longer shows whether the source or a person") && o.in[crm].unsure:
			o.did("stop: rows held")
			o.expectEdits(crm)
			o.in[crm].loosen()
			o.attempt("--full", o.transfer("crm_north"), o.transfer("crm_south"))
		case code == 2 && strings.Contains(said, "its last load is unfinished") && o.unfinishedBatch:
			o.did("stop: new data or corrected")
			for _, name := range []string{"db_notes", "crm_notes"} {
				if strings.Contains(run.stderr.String(), o.transfer(name)+":") {
					o.attempt("--full", o.transfer(name))
				}
			}
		default:
			o.t.Errorf("the run ended with %d:\n%s%s", code, &run.stderr, said)
			return
		}
	}
	o.t.Error("the job does not settle")
}

func pickOne[T any](r *rand.Rand, all []T) T { return all[r.IntN(len(all))] }

func sortedLines(text string) []string { return slices.Sorted(strings.FieldsSeq(text)) }
