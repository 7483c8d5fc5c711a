//go:build bench && linux

package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/internal/testserver/worker"
)

var featureRows = flag.Int("feature-rows", 200_000, "the large size of TestInterfaces and TestConsole")

// A site is a folder and a PostgreSQL database, for one job.
type site struct {
	*testing.T
	dir  string
	db   *testserver.DB
	rows int
	// connections are those besides db, each after a comma.
	connections string
}

func newSite(t *testing.T, rows int) *site {
	s := &site{T: t, dir: t.TempDir(), db: testserver.Postgres(t), rows: rows}
	s.db.Run(usualShape(0).createTable())
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) {
	noError(os.MkdirAll(filepath.Dir(s.path(name)), 0o777))
	noError(os.WriteFile(s.path(name), []byte(text), 0o666))
	s.age(name)
}

// age dates a file back, so that no run waits to see whether it is still being written.
func (s *site) age(name string) {
	earlier := time.Now().Add(-time.Hour)
	noError(os.Chtimes(s.path(name), earlier, earlier))
}

func (s *site) writeJob(top, db, transfers string) {
	const partners = `edi: {us: {id: RECEIVER, qualifier: "14"}, partners: {shop: {id: SENDER, qualifier: "14", acks: out/}}}`
	s.write("job.yaml", fmt.Sprintf("%s\n%s\nconnections: {db: %q%s}\ntransfers: {%s}", top, partners, db, s.connections, transfers))
	// A database with a replication slot cannot be dropped.
	s.Cleanup(func() {
		worker.Await(s.T, "the slots to be free", func() bool { return s.db.Text("SELECT count(*) FROM pg_replication_slots WHERE active") == "0" })
		s.db.Run("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
	})
}

// A way is how users have a job run. start makes ready, and returns what runs it once.
type way struct {
	name  string
	start func(s *site, transfers string) func() (usage, runner.Summary)
}

var ways = []way{
	{"`run`", func(s *site, transfers string) func() (usage, runner.Summary) {
		s.writeJob("", s.db.URL, transfers)
		return func() (usage, runner.Summary) {
			u := measure(s.T, sluice(s.T, s.dir, "run", "job.yaml", "--json"))
			return u, u.summary(s.T)
		}
	}},
	{"`serve`", func(s *site, transfers string) func() (usage, runner.Summary) {
		s.writeJob("", s.db.URL, transfers)
		return s.served(s.serve())
	}},
	{"`serve` and a connector", func(s *site, transfers string) func() (usage, runner.Summary) {
		hub := testserver.FreeAddress(s.T)
		s.writeJob(fmt.Sprintf("hub: {listen: %q, connectors: {plant: sesame}}", hub), "connector://plant/erp", transfers)
		s.write("connector.yaml", fmt.Sprintf(`{hub: "ws://%s", name: plant, token: sesame, connections: {erp: {url: %q, tables: "*", write: true}}}`, hub, s.db.URL))
		w := s.serve()
		keepRunning(s.T, sluice(s.T, s.dir, "connector", "connector.yaml"))
		worker.Await(s.T, "the connector", func() bool { return strings.Contains(w.Get("/metrics"), `connector="plant"} 1`) })
		return s.served(w)
	}},
}

func keepRunning(t *testing.T, cmd *exec.Cmd) {
	noError(cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended with the test's context
		_ = cmd.Wait()
	})
}

func (s *site) serve() *worker.Worker {
	return worker.Start(s.T, sluice(s.T, s.dir, "serve", "job.yaml"))
}

// served times a run from the request until the API shows that it has ended, which is asked every 25 ms.
func (s *site) served(w *worker.Worker) func() (usage, runner.Summary) {
	return func() (usage, runner.Summary) {
		cpu, asked := cpuOf(s.T, w.Process), time.Now()
		run := w.Run("job")
		return usage{wall: time.Since(asked), cpu: cpuOf(s.T, w.Process) - cpu}, run
	}
}

func (f feature) time(t *testing.T, w way, rows int) (u usage) {
	t.Run(fmt.Sprint(f.name, " ", w.name, " ", rows), func(t *testing.T) {
		s := newSite(t, rows)
		run := w.start(s, f.prepare(s))
		if f.change != nil {
			run()
			f.change(s)
		}
		var summary runner.Summary
		u, summary = run()
		t.Log(u)
		c := summary.Total()
		for i, got := range []int64{c.Created, c.Updated, c.Deleted, c.Rejected} {
			if got != int64(f.want[i]*rows/100) || summary.Status != runner.OK {
				t.Fatalf("want %v hundredths created, updated, deleted and rejected, got %+v", f.want, summary)
			}
		}
	})
	return u
}

// TestInterfaces runs each feature in each way, once. No way should take much longer than the command.
func TestInterfaces(t *testing.T) {
	const slack = 200 * time.Millisecond
	table := [][]any{{"Job"}, {"---"}}
	for _, w := range ways {
		table[0], table[1] = append(table[0], w.name), append(table[1], "--:")
	}
	for _, f := range features {
		line := []any{f.name}
		var command time.Duration
		for i, w := range ways {
			small, large := f.time(t, w, 100), f.time(t, w, *featureRows)
			line = append(line, fmt.Sprintf("%d ms, %.2f s", small.wall.Milliseconds(), large.wall.Seconds()))
			if i == 0 {
				command = large.wall
			}
			if large.wall > command*3/2+slack {
				t.Errorf("%s takes %s through %s, and %s as a command", f.name, large.wall, w.name, command)
			}
		}
		table = append(table, line)
	}
	for _, line := range table {
		row(line...)
	}
}

// TestConsole asks for each page after a run that has rejected a twentieth of its rows, and taken a tenth as many orders.
func TestConsole(t *testing.T) {
	const most = 500 * time.Millisecond
	pages := []string{
		"/", "/api/jobs", "/metrics", "/jobs/job", "/jobs/job/report", "/jobs/job/rejects", "/jobs/job/rejects?q=" + trackingNumber(27),
		"/jobs/job/rejects.csv", "/jobs/job/rejects.xlsx", "/jobs/job/messages", "/jobs/job/messages?q=PO7",
	}
	took := map[string][]any{}
	for _, rows := range []int{100, *featureRows} {
		s := newSite(t, rows)
		noError(os.Rename(filepath.Join(withRejects(rows).file(t), "in.csv"), s.path("in.csv")))
		s.writeJob("", s.db.URL, "t: {from: in.csv, "+keyedRows+"},\n  "+takeOrders(s))
		w := s.serve()
		if run := w.Run("job"); run.Total().Rejected != int64(rows/20) {
			t.Fatalf("%+v", run)
		}
		for _, page := range pages {
			u := median(func() usage {
				began := time.Now()
				w.Get(page)
				return usage{wall: time.Since(began)}
			})
			took[page] = append(took[page], fmt.Sprint(u.wall.Milliseconds(), " ms"))
			if u.wall > most {
				t.Errorf("%s takes %s after %d rows, want at most %s", page, u.wall, rows, most)
			}
		}
	}
	row("Page", "100 rows", fmt.Sprint(*featureRows, " rows"))
	row("---", "--:", "--:")
	for _, page := range pages {
		row(append([]any{"`" + page + "`"}, took[page]...)...)
	}
}
