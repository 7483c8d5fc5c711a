//go:build bench

package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/sluice/sluice/internal/endpoint/all" // for the jobs that run in this process
	"github.com/sluice/sluice/internal/runner"
)

var repeats = flag.Int("repeats", 3, "how many times each command is timed; the median is shown")

var (
	scratch string
	// afterAll are called once everything has run, to stop the servers that are shared.
	afterAll []func()
)

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "sluice-bench-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
	for _, f := range afterAll {
		f()
	}
}

var build = sync.OnceValues(func() (string, error) {
	path := filepath.Join(scratch, "sluice")
	cmd := exec.Command("go", "build", "-trimpath", "-tags", "bench", "-o", path, "../cmd/sluice")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return path, cmd.Run()
})

// sluice returns a command that runs the real binary in dir, and keeps its state there.
func sluice(t *testing.T, dir string, args ...string) *exec.Cmd {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "XDG_STATE_HOME="+filepath.Join(dir, "state"))
	return cmd
}

// usage is what one process took.
type usage struct {
	wall, cpu time.Duration
	megabytes float64 // peak resident memory
	stdout    []byte  // unless the command had somewhere else to put it
}

func (u usage) String() string {
	return fmt.Sprintf("%.2f s, %.2f CPU s, %.0f MB", u.wall.Seconds(), u.cpu.Seconds(), u.megabytes)
}

// measure runs a command, which must succeed or finish with rejects.
//
// GNU time reports the memory: a child of this process would start from this process's peak.
func measure(t *testing.T, cmd *exec.Cmd) usage {
	t.Helper()
	gnuTime, err := exec.LookPath("time")
	if err != nil {
		t.Skip("GNU time is not installed")
	}
	report := filepath.Join(t.TempDir(), "peak")
	cmd.Path, cmd.Args = gnuTime, append([]string{"time", "-q", "-f", "%M", "-o", report, cmd.Path}, cmd.Args[1:]...)
	var stdout, stderr bytes.Buffer
	cmd.Stderr = &stderr
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	began := time.Now()
	err = cmd.Run()
	u := usage{wall: time.Since(began), stdout: stdout.Bytes()}
	if err != nil && cmd.ProcessState.ExitCode() != 3 {
		t.Fatalf("%v: %v\n%s%s", cmd.Args, err, &stdout, &stderr)
	}
	u.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	peak, err := os.ReadFile(report)
	if err == nil {
		_, err = fmt.Sscan(string(peak), &u.megabytes)
	}
	if err != nil {
		t.Fatal(err)
	}
	u.megabytes = u.megabytes * 1024 / 1e6
	return u
}

// median repeats a measurement, and returns the one with the middle wall time.
func median(once func() usage) usage {
	runs := make([]usage, *repeats)
	for i := range runs {
		runs[i] = once()
	}
	slices.SortFunc(runs, func(a, b usage) int { return cmp.Compare(a.wall, b.wall) })
	return runs[len(runs)/2]
}

// summary reads what --json printed.
func (u usage) summary(t *testing.T) (s runner.Summary) {
	t.Helper()
	if err := json.Unmarshal(u.stdout, &s); err != nil {
		t.Fatalf("%v\n%s", err, u.stdout)
	}
	return s
}

// generate writes a file.
func generate(t *testing.T, path string, fill func(w *bufio.Writer)) {
	t.Helper()
	f, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	w := bufio.NewWriter(f)
	fill(w)
	if err := cmp.Or(w.Flush(), f.Close()); err != nil {
		t.Fatal(err)
	}
}

// row prints one row of a Markdown table.
func row(cells ...any) {
	texts := make([]string, len(cells))
	for i, c := range cells {
		texts[i] = fmt.Sprint(c)
	}
	fmt.Println("| " + strings.Join(texts, " | ") + " |")
}
