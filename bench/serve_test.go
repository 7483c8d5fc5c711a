//go:build bench && linux

package bench

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/simulator/capacity"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/internal/testserver/worker"
)

func init() { worker.Patience = 10 * time.Minute }

// serveJob starts workers on a job, whose source is that many contacts.
func serveJob(t *testing.T, workers, rows int, job string, flags ...string) (last *worker.Worker) {
	dir := t.TempDir()
	writeContacts(t, filepath.Join(dir, "contacts.csv"), rows)
	if err := os.WriteFile(filepath.Join(dir, "job.yaml"), []byte(job), 0o666); err != nil {
		t.Fatal(err)
	}
	for range workers {
		last = worker.Start(t, sluice(t, dir, append([]string{"serve", "job.yaml"}, flags...)...))
	}
	return last
}

// loadInShards has workers load an empty simulator in four shards, and returns the rows a second and the share of requests refused.
func loadInShards(t *testing.T, p capacity.Profile, workers, rows int, settings string) (rate, refused float64) {
	t.Run(fmt.Sprint(workers), func(t *testing.T) {
		crm, err := simulator.New(simulator.Config{Profile: p})
		if err != nil {
			t.Fatal(err)
		}
		server := httptest.NewServer(crm)
		defer server.Close()
		defer crm.Close()
		run := serveJob(t, workers, rows, fmt.Sprintf(`connections: {crm: "dataverse+%s"}
transfers: {contacts: {from: contacts.csv, to: {connection: crm, table: contact}, key: emailaddress1, shards: 4, %s}}`, server.URL, settings),
			"--state", testserver.Postgres(t).URL).Run("job")
		total := run.Total()
		if run.Status != runner.OK || total.Created != int64(rows) || len(crm.Rows("contact")) != rows {
			t.Fatalf("%+v", run)
		}
		rate, refused = float64(rows)/run.Seconds, float64(total.Throttled)/float64(total.Requests)
	})
	return rate, refused
}

// TestWorkersScale loads a simulated destination that takes a quarter of a second for each write, and has no limits.
func TestWorkersScale(t *testing.T) {
	slow := capacity.Free()
	slow.RTT, slow.CreateMultiple = 5*time.Millisecond, capacity.Cost{Request: 250 * time.Millisecond}
	row("Workers", "Rows a second", "Against one")
	var one, rate float64
	for _, workers := range []int{1, 2, 4} {
		rate, _ = loadInShards(t, slow, workers, 40_000, "parallel: 4, batch_size: 50")
		if workers == 1 {
			one = rate
		}
		row(workers, fmt.Sprintf("%.0f", rate), fmt.Sprintf("%.2f", rate/one))
	}
	if rate < 3.5*one {
		t.Errorf("4 workers give %.2f times the rate of one, and the target is 3.5", rate/one)
	}
}

// TestWorkersShareAQuota loads a simulated Dataverse whose limits bind, with nothing pinned.
func TestWorkersShareAQuota(t *testing.T) {
	p := capacity.Contact().Scaled(30)
	ceiling := p.Ceiling(capacity.CreateMultiple, 0, 1)
	row("Workers", "Of the ceiling", "Requests refused")
	for _, workers := range []int{1, 4} {
		rate, refused := loadInShards(t, p, workers, int(ceiling*4*p.Window.Seconds()), "")
		row(workers, fmt.Sprintf("%.0f%%", 100*rate/ceiling), fmt.Sprintf("%.0f%%", 100*refused))
	}
}

// resident returns a process's resident memory in megabytes, and the part that is not its own program file.
func resident(t *testing.T, w *worker.Worker) (all, own float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.Process.Pid))
	for name, into := range map[string]*float64{"VmRSS:": &all, "RssAnon:": &own} {
		if _, rest, _ := strings.Cut(string(status), name); err == nil {
			_, err = fmt.Sscan(rest, into)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return all * 1024 / 1e6, own * 1024 / 1e6
}

// TestServeMemory measures an idle server as it starts, and between runs of 1,000 rows into SQLite.
func TestServeMemory(t *testing.T) {
	row("State", "Runs so far", "Resident MB", "Of that, not the program's file", "Open files", "Goroutines")
	for _, state := range []string{"SQLite", "PostgreSQL"} {
		t.Run(state, func(t *testing.T) {
			var flags []string
			if state == "PostgreSQL" {
				flags = []string{"--state", testserver.Postgres(t).URL}
			}
			w := serveJob(t, 1, 1000, `schedule: "@every 10ms"
connections: {db: "sqlite:app.db"}
transfers: {contacts: {from: contacts.csv, to: {connection: db, table: contacts}, key: emailaddress1, mirror: true}}`, flags...)
			ended := func() float64 { return w.Metric(`sluice_runs_total{job_name="job",status="ok"}`) }
			var settled float64
			for _, runs := range []float64{1, 100, 600, 1100} {
				w.Act("job", "resume")
				worker.Await(t, "the runs", func() bool { return ended() >= runs })
				w.Act("job", "pause")
				time.Sleep(12 * time.Second)
				all, own := resident(t, w)
				row(state, ended(), fmt.Sprintf("%.0f", all), fmt.Sprintf("%.0f", own), w.Metric("sluice_process_open_fds"), w.Metric("sluice_go_goroutines"))
				if runs == 100 {
					settled = all
				}
				if all >= 60 || runs > 100 && all > 1.1*settled {
					t.Errorf("%.0f MB after %.0f runs; the target is under 60, and flat", all, runs)
				}
			}
		})
	}
}
