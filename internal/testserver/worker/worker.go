// Package worker drives sluice serve, as a process, for tests and benchmarks.
package worker

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/runner"
)

// A Worker is a server that has printed its URL.
type Worker struct {
	*exec.Cmd
	URL string
	t   *testing.T
	log string
}

// Start starts sluice serve on a free port of loopback, until the test ends.
func Start(t *testing.T, cmd *exec.Cmd) *Worker {
	t.Helper()
	w := &Worker{Cmd: cmd, t: t, log: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(w.log)
	w.must(err)
	defer log.Close()
	cmd.Args, cmd.Stdout, cmd.Stderr = append(cmd.Args, "--listen", "127.0.0.1:0"), nil, log
	stdout, err := cmd.StdoutPipe()
	w.must(err)
	w.must(cmd.Start())
	t.Cleanup(func() {
		w.Kill()
		if t.Failed() {
			t.Logf("the log of worker %d:\n%s", cmd.Process.Pid, w.Log())
		}
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	w.must(err)
	w.URL = strings.TrimSpace(line)
	return w
}

func (w *Worker) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// Kill ends it as kill -9 does.
func (w *Worker) Kill() {
	_ = w.Process.Kill() // it may have ended
	_ = w.Wait()
}

// Stop asks it to stop, which it must do with exit code 0.
func (w *Worker) Stop() {
	w.t.Helper()
	w.must(w.Process.Signal(os.Interrupt))
	w.must(w.Wait())
}

// Log returns what it has logged so far.
func (w *Worker) Log() string {
	text, _ := os.ReadFile(w.log) // Start has made it
	return string(text)
}

func (w *Worker) body(response *http.Response, err error) string {
	w.t.Helper()
	w.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	w.must(err)
	if response.StatusCode/100 != 2 {
		w.t.Fatalf("%s: %s: %s", response.Request.URL, response.Status, body)
	}
	return string(body)
}

// Get returns what it answers at a path.
func (w *Worker) Get(path string) string {
	w.t.Helper()
	return w.body(http.Get(w.URL + path))
}

// Act runs, pauses or resumes a job.
func (w *Worker) Act(job, action string) {
	w.t.Helper()
	w.body(http.Post(w.URL+"/api/jobs/"+job+"/"+action, "", nil))
}

// Runs returns the runs that have ended, newest first.
func (w *Worker) Runs() (runs []runner.Summary) {
	w.t.Helper()
	w.must(json.Unmarshal([]byte(w.Get("/api/runs?limit=1000")), &runs))
	return runs
}

// Run has a job run now, and returns how that ended.
func (w *Worker) Run(job string) runner.Summary {
	w.t.Helper()
	before := len(w.Runs())
	w.Act(job, "run")
	return w.Ended(before + 1)
}

// Ended waits until that many runs have ended, and returns the last.
func (w *Worker) Ended(n int) runner.Summary {
	w.t.Helper()
	Await(w.t, "run "+strconv.Itoa(n)+" to end", func() bool { return len(w.Runs()) >= n })
	return w.Runs()[0]
}

// Metric returns the value of a series, or 0 if there is none.
func (w *Worker) Metric(series string) float64 {
	w.t.Helper()
	_, rest, _ := strings.Cut(w.Get("/metrics"), "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.ParseFloat(text, 64)
	return value
}

// Patience is how long [Await] waits.
var Patience = time.Minute

// Await returns once a condition holds, and ends the test if it does not come to.
func Await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
