package odata_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	_ "github.com/sluice/sluice/internal/endpoint/all"
	"github.com/sluice/sluice/internal/endpoint/odata/odatatest"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/runner"
)

type (
	counts = progress.Counts
	row    = odatatest.Row
)

var (
	central = odatatest.Config{Product: odatatest.BusinessCentral}
	finance = odatatest.Config{Product: odatatest.Finance}
)

// A world is a job, its files and a stand-in, in virtual time.
type world struct {
	*testing.T
	erp                    *odatatest.Server
	transport              http.RoundTripper
	dir, stateDir, machine string
	// company is the connection's, and transfers are the job's.
	company, transfers string
}

func inWorld(t *testing.T, config odatatest.Config, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, erp: odatatest.New(config), dir: t.TempDir(), stateDir: t.TempDir(), machine: t.TempDir()}
		w.transport = w.erp
		if w.erp.Product != odatatest.Standard {
			w.company = odatatest.Company
		}
		defer time.Sleep(time.Hour) // for the timers of runs that were stopped
		test(w)
	})
}

// load makes the job one transfer from in.csv, which has those lines.
func (w *world) load(set, settings string, lines ...string) {
	w.transfers = fmt.Sprintf("{rows: {from: in.csv, to: {connection: erp, table: %s}, %s}}", set, settings)
	w.file("in.csv", lines...)
}

// export makes the job one transfer to out.csv, and returns the file's lines after a run.
func (w *world) export(from, fields string) []string {
	w.Helper()
	w.transfers = fmt.Sprintf("{rows: {from: {connection: erp, %s}, to: out.csv, fields: {%s}}}", from, fields)
	if _, err := w.try(w.Context(), runner.Options{}); err != nil {
		w.Fatal(err)
	}
	content, err := os.ReadFile(filepath.Join(w.dir, "out.csv"))
	if err != nil {
		w.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(string(content), "\r", "")), "\n")[1:]
}

func (w *world) file(name string, lines ...string) {
	w.Helper()
	if err := os.WriteFile(filepath.Join(w.dir, name), []byte(strings.Join(lines, "\n")+"\n"), 0o666); err != nil {
		w.Fatal(err)
	}
}

func (w *world) prepare(ctx context.Context, o runner.Options) (*runner.Run, error) {
	text := fmt.Sprintf("connections: {erp: {url: 'odata://erp.example%s', company: %q}, db: 'sqlite:app.db'}\ntransfers: %s", w.erp.Root(), w.company, w.transfers)
	j, err := job.Parse(filepath.Join(w.dir, "job.yaml"), []byte(text), nil)
	if err != nil {
		return nil, err
	}
	o.State, o.Machine, o.Transport = w.stateDir, w.machine, w.transport
	return runner.Prepare(ctx, j, o)
}

func (w *world) try(ctx context.Context, o runner.Options) (runner.Summary, error) {
	run, err := w.prepare(ctx, o)
	if err != nil {
		return runner.Summary{}, err
	}
	defer run.Close()
	return run.Execute(ctx)
}

// runWith runs the job, whose transfers must end with those counts. Read and the requests are left out of the comparison.
func (w *world) runWith(o runner.Options, want ...counts) runner.Summary {
	w.Helper()
	s, err := w.try(w.Context(), o)
	var got []counts
	for _, t := range s.Transfers {
		t.Read, t.Requests, t.Throttled = 0, 0, 0
		got = append(got, t.Counts)
	}
	if err != nil || !slices.Equal(got, want) {
		w.Fatalf("%v\n got %+v\nwant %+v\n%+v", err, got, want, s.Transfers)
	}
	return s
}

func (w *world) run(want ...counts) runner.Summary {
	w.Helper()
	return w.runWith(runner.Options{}, want...)
}

var full = runner.Options{Options: engine.Options{Full: true}}

// fails runs the job, which must stop with an error that holds the phrase.
func (w *world) fails(phrase string) {
	w.Helper()
	if _, err := w.try(w.Context(), runner.Options{}); err == nil || !strings.Contains(err.Error(), phrase) {
		w.Fatalf("got %v, want an error with %q", err, phrase)
	}
}

// says checks that a summary's notes or causes hold each phrase.
func (w *world) says(s runner.Summary, phrases ...string) {
	w.Helper()
	for _, phrase := range phrases {
		if text := fmt.Sprintf("%+v", s.Transfers); !strings.Contains(text, phrase) {
			w.Errorf("no %q in %s", phrase, text)
		}
	}
}

// holds checks those properties of a set's rows, in any order.
func (w *world) holds(set, properties string, want ...string) {
	w.Helper()
	var got []string
	for _, r := range w.erp.Rows(set) {
		var cells []string
		for name := range strings.SplitSeq(properties, ",") {
			cells = append(cells, fmt.Sprint(r[name]))
		}
		got = append(got, strings.Join(cells, ","))
	}
	w.same(got, want...)
}

func (w *world) same(got []string, want ...string) {
	w.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			w.Fatalf("%d rows, want %d; they part at:\n got %q\nwant %q", len(got), len(want), got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
		}
	}
}

// patches returns the bodies of the updates since it was last asked.
func (w *world) patches() (bodies []string) {
	for _, c := range w.erp.TakeCalls(http.MethodPatch) {
		if c.IfMatch == "" || c.IfMatch == "*" {
			w.Errorf("%s was not conditional", c.URL)
		}
		bodies = append(bodies, c.Body)
	}
	return bodies
}

// people returns a source of n customers, under that header.
func people(header string, n int) []string {
	lines := []string{header}
	for i := range n {
		lines = append(lines, fmt.Sprintf("P%d@EXAMPLE.COM,Name%d", i, i))
	}
	return lines
}

// roundTripper is a function that stands between a run and the stand-in.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
