// Package e2e tests Sluice as its users meet it: as a process, through its
// commands, output and exit codes.
package e2e

import (
	"bytes"
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/machine"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/simulator"
)

// TestMain puts this test binary on the PATH as sluice.
func TestMain(m *testing.M) {
	// The tests finish a file before they run, and need not wait to be sure of that.
	if _, set := os.LookupEnv(files.QuietVariable); !set {
		os.Setenv(files.QuietVariable, "0s")
	}
	testscript.Main(cleanedUp{m}, map[string]func(){"sluice": func() { os.Exit(cli.Main()) }})
}

// afterAll are called once every test has run, to stop the servers that they share.
var afterAll []func()

type cleanedUp struct{ *testing.M }

func (m cleanedUp) Run() int {
	code := m.M.Run()
	for _, f := range afterAll {
		f()
	}
	return code
}

// A workspace is a folder that commands run in.
type workspace struct {
	t   *testing.T
	dir string
	env []string // NAME=value
	// runs makes it a machine of its own, where runs do not learn of those in other workspaces.
	runs string
}

func newWorkspace(t *testing.T) *workspace {
	return &workspace{t: t, dir: t.TempDir(), runs: t.TempDir()}
}

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w *workspace) write(name, content string) {
	w.t.Helper()
	if err := os.MkdirAll(filepath.Dir(w.path(name)), 0o777); err != nil {
		w.t.Fatal(err)
	}
	if err := os.WriteFile(w.path(name), []byte(content), 0o666); err != nil {
		w.t.Fatal(err)
	}
}

func (w *workspace) read(name string) string {
	w.t.Helper()
	b, err := os.ReadFile(w.path(name))
	if err != nil {
		w.t.Fatal(err)
	}
	return string(b)
}

// finish runs job.yaml to its end, and allows the deletes that are held back because a file has lost its last rows.
func (w *workspace) finish() {
	w.t.Helper()
	run := w.command("run", "job.yaml")
	if err := run.Run(); err != nil {
		run.says("they were the last rows of")
		w.run(0, "run", "job.yaml", "--allow-deletes")
	}
}

// A process is sluice, running or ended.
type process struct {
	t *testing.T
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

// command prepares sluice with none of the machine's credentials or state.
func (w *workspace) command(args ...string) *process {
	p := &process{t: w.t, Cmd: exec.CommandContext(w.t.Context(), "sluice", args...)}
	p.Dir, p.Stdout, p.Stderr = w.dir, &p.stdout, &p.stderr
	p.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir, machine.Variable + "=" + w.runs, "XDG_STATE_HOME=" + w.path("state")}, w.env...)
	return p
}

func (w *workspace) start(args ...string) *process {
	w.t.Helper()
	p := w.command(args...)
	if err := p.Start(); err != nil {
		w.t.Fatal(err)
	}
	return p
}

// run runs sluice, which must end with that exit code.
func (w *workspace) run(code int, args ...string) *process {
	w.t.Helper()
	return w.start(args...).ends(code)
}

// ends waits for the process, which must end with that exit code.
func (p *process) ends(code int) *process {
	p.t.Helper()
	_ = p.Wait()
	if p.ProcessState.ExitCode() != code {
		p.t.Fatalf("%v ended with %d, want %d\n%s%s", p.Args, p.ProcessState.ExitCode(), code, &p.stdout, &p.stderr)
	}
	return p
}

// kill ends the process as kill -9 does.
func (p *process) kill() {
	_ = p.Process.Kill() // it may have ended
	_ = p.Wait()
}

// says checks that standard error holds each of the phrases.
func (p *process) says(phrases ...string) *process {
	p.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(p.stderr.String(), phrase) {
			p.t.Errorf("%v does not say %q:\n%s", p.Args, phrase, &p.stderr)
		}
	}
	return p
}

// summary reads the output of --json, whose counts must add up.
func (p *process) summary() (s runner.Summary) {
	p.t.Helper()
	if err := json.Unmarshal(p.stdout.Bytes(), &s); err != nil {
		p.t.Fatalf("%v: %v\n%s", p.Args, err, &p.stdout)
	}
	for _, t := range s.Transfers {
		if t.Read != t.Created+t.Updated+t.Unchanged+t.Superseded+t.Filtered+t.Rejected {
			p.t.Errorf("the counts do not add up: %+v", t)
		}
	}
	return s
}

// serveDataverse starts a simulator on loopback, and returns its location.
func serveDataverse(t *testing.T, config simulator.Config) (*simulator.Server, string) {
	t.Helper()
	environment, err := simulator.New(config)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(environment)
	t.Cleanup(func() {
		environment.Close()
		server.Close()
	})
	return environment, "dataverse+" + server.URL
}

// publicData returns the path of public test data, which is kept beside the
// project. It skips the test where that is absent.
func publicData(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", "..", "shared", "data", name))
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		t.Skipf("the public data %s is not at %s", name, path)
	}
	return path
}
