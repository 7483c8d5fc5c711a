//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/internal/testserver/browser"
	"github.com/sluice/sluice/internal/testserver/worker"
)

func (w *workspace) serve(args ...string) *worker.Worker {
	w.t.Helper()
	return worker.Start(w.t, w.command(append([]string{"serve"}, args...)...).Cmd)
}

// replace writes a file in one step, for a server that may be reading it.
func (w *workspace) replace(name, content string) {
	w.t.Helper()
	w.write(name+".new", content)
	if err := os.Rename(w.path(name+".new"), w.path(name)); err != nil {
		w.t.Fatal(err)
	}
}

func (w *workspace) await(what string, holds func() bool) {
	w.t.Helper()
	worker.Await(w.t, what, holds)
}

func (w *workspace) awaitSQL(db *testserver.DB, query, want string) {
	w.t.Helper()
	w.await(query+" to give "+want, func() bool { return db.Text(query) == want })
}

func TestServeKeepsAJobInSyncThroughEdits(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.Postgres(t)
	db.Run("CREATE TABLE t (k int PRIMARY KEY, v text)")
	job := func(value string) string {
		return fmt.Sprintf("schedule: '@every 200ms'\nconnections: {db: %q}\ntransfers:\n  t: {from: in.csv, to: {connection: db, table: t}, key: k, fields: {k: k, v: %s}}", db.URL, value)
	}
	const rows, refused = "SELECT * FROM t ORDER BY k", `sluice_job_file_refused{job_name="job"}`
	w.write("job.yaml", job("v"))
	w.write("in.csv", "k,v\n1,a\n")
	s := w.serve("job.yaml")
	w.awaitSQL(db, rows, "1|a")

	for i, edit := range []struct{ text, problem string }{{job("[v"), "not valid YAML"}, {job("nope"), `no column \"nope\"`}} {
		w.write("job.yaml", edit.text)
		w.await("the edit to be refused", func() bool { return strings.Contains(s.Get("/api/jobs"), edit.problem) })
		w.replace("in.csv", fmt.Sprintf("k,v\n1,b%d\n", i))
		w.awaitSQL(db, rows, fmt.Sprint("1|b", i))
		if s.Metric(refused) != 1 || !strings.Contains(s.Log(), edit.problem) {
			t.Errorf("%q is not in the log, or not in the metrics", edit.problem)
		}
	}
	w.write("job.yaml", job(`=Upper("v")`))
	w.awaitSQL(db, rows, "1|B1")

	s.Act("job", "pause")
	w.await("the last run to end", func() bool { return s.Metric(`sluice_job_running{job_name="job"}`) == 0 })
	runs := s.Runs()
	if !slices.IsSortedFunc(runs, func(a, b runner.Summary) int { return b.Started.Compare(a.Started) }) || runs[len(runs)-1].Transfers[0].Created != 1 ||
		slices.ContainsFunc(runs, func(r runner.Summary) bool { return r.Status != runner.OK }) {
		t.Errorf("the runs are %+v", runs)
	}
	if s.Metric(refused) != 0 || s.Metric(`sluice_rows_total{job_name="job",outcome="updated",transfer="t"}`) != 3 || s.Get("/healthz") != "ok\n" {
		t.Errorf("the metrics are\n%s", s.Get("/metrics"))
	}
	for line := range strings.Lines(s.Get("/metrics")) {
		if !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "sluice_") {
			t.Errorf("a metric is named %s", line)
		}
	}

	// A pause outlasts a restart, and leaves Run now working.
	s.Stop()
	s = w.serve("job.yaml")
	s.Act("job", "run")
	if s.Ended(len(runs) + 1).Transfers[0].Unchanged != 1 || s.Metric(`sluice_job_paused{job_name="job"}`) != 1 {
		t.Errorf("after a restart: %s", s.Get("/api/jobs"))
	}
}

func TestServeAlertsOnNewsAndGivesNothingAway(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var events []string
	var bodies string
	refused := false
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if !refused { // the first is to be sent again
			refused = true
			panic(http.ErrAbortHandler)
		}
		var alert map[string]any
		err := json.NewDecoder(r.Body).Decode(&alert)
		events, bodies = append(events, fmt.Sprint(alert["event"], " ", alert["new_rejects"], " ", err)), bodies+fmt.Sprint(alert)
	}))
	defer hook.Close()

	w, db := newWorkspace(t), testserver.Postgres(t)
	w.env = []string{"HOOK=" + hook.URL + "/hook-secret"}
	db.Run("CREATE TABLE t (k text PRIMARY KEY, v int)")
	w.sqlJob("job.yaml", db, "webhook: ${HOOK}\ntransfers: {t: {from: in.csv, to: {connection: db, table: t}, key: k}}")
	w.write("late.yaml", "webhook: ${HOOK}\noverdue: 1ms\ntransfers: {t: {from: in.csv, to: out.csv}}")
	s := w.serve("job.yaml", "late.yaml", "--state", db.URL)
	for _, rows := range []string{
		"private-1,private\n",
		"private-0,0\nprivate-1,private\n", // the same reject on another line
		"private-1,1\nprivate-2,private\n", // as many, but another
		strings.Repeat("private-3,private\n", 2000),
		strings.Repeat("private-3,private\n", 2000),
		"private-3,3\n",
	} {
		w.write("in.csv", "k,v\n"+rows)
		s.Run("job")
	}
	want := []string{"failed <nil> <nil>", "overdue <nil> <nil>", "recovered <nil> <nil>", "rejects 1 <nil>", "rejects 1 <nil>", "rejects 1000 <nil>"}
	w.await("the alerts", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(events) >= len(want)
	})
	told := s.Get("/metrics") + s.Get("/api/jobs")
	s.Stop()
	hook.Close()
	slices.Sort(events)
	if !slices.Equal(events, want) {
		t.Errorf("the alerts are %q, want %q", events, want)
	}
	told += bodies + s.Log() + db.Text("SELECT args, errors FROM sluice_state.river_job")
	for _, secret := range []string{"private", "hook-secret", testserver.Password} {
		if strings.Contains(told, secret) {
			t.Errorf("%q got out:\n%s", secret, told)
		}
	}
	for line := range strings.Lines(s.Log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("the log has the line %q", line)
		}
	}
}

func TestServeRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	const transfers = "transfers: {t: {from: in.csv, to: out.csv}}"
	w.write("job.yaml", transfers)
	w.write("twin.yaml", "name: job\n"+transfers)
	w.write("piped.yaml", "transfers: {t: {from: '-', to: out.csv}}")
	w.write("wrong.yaml", "schedule: every day\nwebhook: example.com/hook\ntransfers: {t: {from: in.csv, to: out.csv, shards: 2}}")
	w.write("never.yaml", "schedule: 0 0 30 2 *\n"+transfers)
	for _, address := range []string{"0.0.0.0:0", ":0", "[::]:0"} {
		w.run(2, "serve", "job.yaml", "--listen", address).says("needs a token", "SLUICE_TOKEN")
	}
	w.run(2, "serve", "job.yaml", "--listen", "8080").says("HOST:PORT")
	w.run(2, "serve", "job.yaml", "job.yaml").says("list each job once")
	w.run(2, "serve", "job.yaml", "twin.yaml").says("twin.yaml", "would share one state")
	w.run(2, "serve", "piped.yaml", "wrong.yaml", "never.yaml").
		says("standard input", "wrong.yaml:1:11: the schedule cannot be read", "wrong.yaml:2:10: the webhook", "cannot have shards", "no time to come")
	if _, err := os.Stat(w.path(".sluice")); err == nil {
		t.Error("a state was made")
	}
}

func TestTheConsoleInABrowser(t *testing.T) {
	t.Parallel()
	w, db, b := newWorkspace(t), testserver.Postgres(t), browser.Start(t)
	const markup = `<img src=x onerror=alert(1)>`
	gate := newGatedTable(w, db)
	w.write("rows.csv", w.read("rows.csv")+"bad,"+markup+"\n")
	w.sqlJob("erp/job.yaml", db, "name: erp-job\nschedule: '0 2 * * *'\ntransfers: {customers: {from: ../rows.csv, to: {connection: db, table: t}, key: k, batch_size: 20, shards: 2}}")
	w.write("web shop/job.yaml", "name: web shop-job\nschedule: '@every 1h'\ntransfers: {orders: {from: missing.csv, to: out.csv}}")
	w.write("prices.yaml", "transfers: {prices: {from: rows.csv, to: out.csv}}")
	s := w.serve("erp/job.yaml", "web shop/job.yaml", "prices.yaml")
	shows := func(phrases ...string) {
		t.Helper()
		w.awaitText(b, phrases...)
	}

	b.Open(s.URL)
	shows("No run has ended yet", "0 2 * * *", "on request")
	b.Submit("#job-prices [name=run]")
	shows("All is well")
	b.Submit(`[id="job-web shop-job"] [name=run]`)
	b.Submit("#job-erp-job [name=run]")
	shows("Failing", "missing.csv", "Running", "to go")
	b.CheckLayout("console")

	b.Submit("#job-erp-job h2 a")
	shows("shard 0/2 of customers", "waiting", "No run has ended yet")
	b.Submit("[name=pause]")
	shows("Paused", "Resume", "History")
	b.CheckLayout("console-running")
	b.Submit("h3 a")
	shows("The run is under way")
	gate.open()
	shows("Rejected: 1 row of customers", "Not verified: customers")
	b.CheckLayout("console-report")

	b.Open(s.URL + "/jobs/erp-job")
	b.Submit("[name=resume]")
	shows("Has rejects", fmt.Sprint(gatedRows+1))
	b.CheckLayout("console-history")
	b.Submit(`a[href$="/rejects"]`)
	shows("rows.csv", markup)
	b.CheckLayout("console-rejects")
	if b.Value("document.images.length + performance.getEntriesByType('resource').filter(r => !r.name.startsWith(location.origin)).length") != "0" {
		t.Error("the page took a value for markup, or fetched something from outside")
	}

	b.Open(s.URL)
	s.Stop()
	shows("The server does not answer")
}

func TestServeKeepsItsHubOpenBetweenRuns(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.SQLite(t)
	db.Run("CREATE TABLE source (k int)", "INSERT INTO source VALUES (1), (2)")
	p := newPlant(w, db, "tables: [source]")
	const online, transfers = `sluice_connector_online{connector="plant"}`, "transfers: {t: {from: {connection: db, table: source}, to: out.csv}}"
	w.write("job.yaml", p.head+transfers)
	s := w.serve("job.yaml")
	w.await("the connector", func() bool { return s.Metric(online) == 1 })
	if run := s.Run("job"); run.Total().Created != 2 || !strings.Contains(s.Get("/"), ">online<") {
		t.Errorf("the run is %+v, and the console\n%s", run, s.Get("/"))
	}

	w.write("job.yaml", strings.Replace(p.head, "sesame", "another", 1)+transfers)
	w.await("its old token to be refused", func() bool { return strings.Contains(s.Get("/"), "Connector plant is offline") })
}
