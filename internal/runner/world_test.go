package runner

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/testserver"
)

// A world is a job, its files and a simulated environment, in virtual time.
type world struct {
	*testing.T
	crm      *simulator.Server
	dir      string
	stateDir string
	// machine is empty unless the runs are to know of each other.
	machine string
	// connection and transfer are added to the settings of each.
	connection, transfer string
	// transfers, if set, takes the place of the one transfer.
	transfers string
	transport http.RoundTripper
}

func inWorld(t *testing.T, config simulator.Config, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		crm, err := simulator.New(config)
		if err != nil {
			t.Fatal(err)
		}
		defer crm.Close()
		test(&world{T: t, crm: crm, dir: t.TempDir(), stateDir: t.TempDir(), transport: crm.Transport()})
		time.Sleep(time.Hour) // for the timers of runs that were stopped
	})
}

// write writes the source of the one transfer.
func (w *world) write(lines ...string) {
	w.Helper()
	w.file("in.csv", lines...)
}

func (w *world) file(name string, lines ...string) {
	w.Helper()
	if err := os.WriteFile(filepath.Join(w.dir, name), []byte(strings.Join(lines, "\n")+"\n"), 0o666); err != nil {
		w.Fatal(err)
	}
}

// people returns a source of n contacts.
func people(n int) []string {
	lines := []string{"emailaddress1,lastname"}
	for i := range n {
		lines = append(lines, fmt.Sprintf("p%d@example.com,Name%d", i, i))
	}
	return lines
}

const (
	contacts = "to: {connection: crm, table: contact}"
	byEmail  = contacts + ", key: emailaddress1"
)

func (w *world) job() (*job.Job, error) {
	transfers := cmp.Or(w.transfers, " {people: {from: in.csv, "+w.transfer+"}}")
	return job.Parse(filepath.Join(w.dir, "job.yaml"), fmt.Appendf(nil,
		"connections: {crm: {url: 'dataverse://crm.example', users: {token: t}, %s}, db: 'sqlite:app.db'}\ntransfers:%s", w.connection, transfers), nil)
}

func (w *world) tryAll(ctx context.Context, o Options) (Summary, error) {
	j, err := w.job()
	if err != nil {
		return Summary{}, err
	}
	o.State, o.Machine, o.Transport = w.stateDir, w.machine, w.transport
	run, err := Prepare(ctx, j, o)
	if err != nil {
		return Summary{}, err
	}
	defer run.Close()
	return run.Execute(ctx)
}

func (w *world) try(ctx context.Context, o Options) (TransferSummary, error) {
	s, err := w.tryAll(ctx, o)
	return append(s.Transfers, TransferSummary{})[0], err
}

type counts = progress.Counts

var allowDeletes = engine.Options{AllowDeletes: true}

// run runs the job, which must finish with those counts. Read and the requests are left out of the comparison.
func (w *world) run(want counts, o ...engine.Options) TransferSummary {
	w.Helper()
	s, err := w.try(w.Context(), Options{Options: append(o, engine.Options{})[0]})
	got := s.Counts
	got.Read, got.Requests, got.Throttled = 0, 0, 0
	if err != nil || got != want {
		w.Fatalf("%v\n got %+v\nwant %+v", err, got, want)
	}
	return s
}

// fails runs the job, which must stop with an error that holds the phrase.
func (w *world) fails(phrase string, o ...engine.Options) {
	w.Helper()
	if _, err := w.try(w.Context(), Options{Options: append(o, engine.Options{})[0]}); err == nil || !strings.Contains(err.Error(), phrase) {
		w.Fatalf("got %v, want an error with %q", err, phrase)
	}
}

// holds runs the job, which must hold back deletes for a reason with the phrase, and end with those counts.
func (w *world) holds(phrase string, want counts, o ...engine.Options) {
	w.Helper()
	s, err := w.try(w.Context(), Options{Options: append(o, engine.Options{})[0]})
	got := s.Counts
	got.Read, got.Requests, got.Throttled = 0, 0, 0
	if err == nil || stops(err) || !strings.Contains(err.Error(), phrase) || got != want {
		w.Fatalf("%v, want deletes held for %q\n got %+v\nwant %+v", err, phrase, got, want)
	}
}

// db is the job's SQLite database.
func (w *world) db() *testserver.DB {
	return testserver.Connect(w, "sqlite:"+filepath.Join(w.dir, "app.db"))
}

func (w *world) sql(statements ...string) {
	w.Helper()
	db := w.db()
	defer db.Close()
	db.Run(statements...)
}

func (w *world) selects(query, want string) {
	w.Helper()
	db := w.db()
	defer db.Close()
	db.Want(query, want)
}

// writes counts the rows that the environment has been asked to change.
func (w *world) writes() int {
	s := w.crm.Stats()
	return s.Created + s.Updated + s.Deleted
}

// contact returns the one contact with that address.
func (w *world) contact(email string) map[string]any {
	w.Helper()
	var found []map[string]any
	for _, row := range w.crm.Rows("contact") {
		if row["emailaddress1"] == email {
			found = append(found, row)
		}
	}
	if len(found) != 1 {
		w.Fatalf("%d contacts have the address %s", len(found), email)
	}
	return found[0]
}

func (w *world) edit(email string, values map[string]any) {
	w.Helper()
	id := w.contact(email)["contactid"].(string)
	var err error
	if values == nil {
		err = w.crm.Delete("contact", id)
	} else {
		err = w.crm.Edit("contact", id, values)
	}
	if err != nil {
		w.Fatal(err)
	}
}

// severable is the network of a process that can be killed: what it has sent
// goes on to the server, and it hears and sends no more.
type severable struct {
	http.RoundTripper
	alive context.Context
}

func (s severable) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := s.alive.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.alive, cancel)()
	return s.RoundTripper.RoundTrip(r.WithContext(ctx))
}

// kill runs the job for a while and then ends it as kill -9 would: the next run
// gets the state as it stood at that moment, whatever this one does on its way out.
func (w *world) kill(after time.Duration, o Options) {
	w.Helper()
	w.killWhile(after, func(ctx context.Context) error {
		_, err := w.try(ctx, o)
		return err
	})
}

func (w *world) killWhile(after time.Duration, work func(context.Context) error) {
	w.Helper()
	alive, die := context.WithCancel(w.Context())
	w.transport = severable{w.transport, alive}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := work(alive); err != nil && alive.Err() == nil {
			w.Errorf("the run failed before it was killed: %v", err)
		}
	}()
	select {
	case <-time.After(after):
	case <-ended:
	}
	synctest.Wait()
	frozen := w.TempDir()
	if err := os.CopyFS(frozen, os.DirFS(w.stateDir)); err != nil {
		w.Fatal(err)
	}
	die()
	<-ended
	w.stateDir, w.transport = frozen, w.crm.Transport()
}
