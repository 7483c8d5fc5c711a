package twoway_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/data"
	_ "github.com/sluice/sluice/internal/endpoint/all"
	"github.com/sluice/sluice/internal/endpoint/odata/odatatest"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/testserver"
)

// A world is a database, a simulated Dataverse and a stand-in for Business Central, in virtual time.
type world struct {
	*testing.T
	crm        *simulator.Server
	central    *odatatest.Server
	dir, state string
	// job is the file, less its connections.
	job string
	// intercept, if set, is given each request that writes, and a function that carries it out.
	intercept func(send func() (*http.Response, error)) (*http.Response, error)
}

const customers = `
syncs:
  customers:
    between: {erp: customer, crm: account}
    pair: {erp: no, crm: accountnumber}
    fields:
      - {erp: name, crm: name}
      - {erp: phone, crm: telephone1}
      - {erp: credit, crm: creditlimit, owner: erp}
`

// numbered is a table that numbers its rows. keyed is one whose number is its primary key.
const (
	numbered = `CREATE TABLE customer (id integer PRIMARY KEY, no text UNIQUE, name text NOT NULL CHECK (name <> 'refuse me'), phone text NOT NULL DEFAULT '', credit decimal(18,2));
		CREATE TRIGGER number AFTER INSERT ON customer WHEN new.no IS NULL BEGIN UPDATE customer SET no = 'N' || new.id WHERE id = new.id; END`
	keyed = `CREATE TABLE customer (no text PRIMARY KEY, name text NOT NULL, phone text NOT NULL DEFAULT '', credit decimal(18,2))`
	two   = `INSERT INTO customer (no, name, phone, credit) VALUES ('C1', 'Alpha', '111', 1000), ('C2', 'Beta', '222', 2000)`
)

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		crm, err := simulator.New(simulator.Config{})
		if err != nil {
			t.Fatal(err)
		}
		defer crm.Close()
		central := odatatest.New(odatatest.Config{Product: odatatest.BusinessCentral})
		test(&world{T: t, crm: crm, central: central, dir: t.TempDir(), state: t.TempDir(), job: customers})
		time.Sleep(time.Hour) // for the timers of runs that were stopped
	})
}

// synced is inWorld, with two customers that are on both sides.
func synced(t *testing.T, table, settings string, test func(*world)) {
	inWorld(t, func(w *world) {
		w.job += settings
		w.sql(table, two)
		w.run("crm: created 2")
		test(w)
	})
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	server := w.crm.Transport()
	if r.URL.Host == "central.example" {
		server = w.central
	}
	if w.intercept == nil || r.Method == http.MethodGet {
		return server.RoundTrip(r)
	}
	return w.intercept(func() (*http.Response, error) { return server.RoundTrip(r) })
}

// beforeWrite has something happen between the sync's reading and its next write.
func (w *world) beforeWrite(happen func()) {
	w.intercept = func(send func() (*http.Response, error)) (*http.Response, error) {
		w.intercept = nil
		happen()
		return send()
	}
}

// killAtWrite runs the job up to its first request that writes, and leaves the state as kill -9 would.
func (w *world) killAtWrite(lands bool) {
	w.Helper()
	ctx, die := context.WithCancel(w.Context())
	defer die()
	frozen := w.TempDir()
	w.intercept = func(send func() (*http.Response, error)) (*http.Response, error) {
		if lands && ctx.Err() == nil {
			_, err := send()
			w.must(err)
		}
		if ctx.Err() == nil {
			w.must(os.CopyFS(frozen, os.DirFS(w.state)))
		}
		die()
		return nil, ctx.Err()
	}
	if _, err := w.try(ctx, runner.Options{}); ctx.Err() == nil {
		w.Fatalf("the run wrote nothing: %v", err)
	}
	w.intercept, w.state = nil, frozen
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) load() (*job.Job, error) {
	return job.Parse(filepath.Join(w.dir, "job.yaml"), []byte(`connections:
  erp: sqlite:erp.db
  crm: {url: "dataverse://crm.example", users: {token: t}}
  bc: {url: "odata://central.example`+w.central.Root()+`", company: usmf, users: {token: t}}`+w.job), nil)
}

func (w *world) options(o runner.Options) runner.Options {
	o.State, o.Transport = w.state, w
	return o
}

func (w *world) try(ctx context.Context, o runner.Options) (runner.Summary, error) {
	j, err := w.load()
	if err != nil {
		return runner.Summary{}, err
	}
	run, err := runner.Prepare(ctx, j, w.options(o))
	if err != nil {
		return runner.Summary{}, err
	}
	defer run.Close()
	return run.Execute(ctx)
}

// outcome spells what a run did, side by side, and leaves out what is unchanged.
func outcome(s runner.Summary) string {
	var sides []string
	for _, t := range s.Transfers {
		var counts []string
		for i, n := range []int64{t.Created, t.Updated, t.Deleted, t.Rejected, t.Overwritten, t.DeletesHeld, t.Filtered, t.Pending} {
			if n != 0 {
				counts = append(counts, fmt.Sprint(strings.Fields("created updated deleted rejected overwritten held filtered pending")[i], " ", n))
			}
		}
		if counts != nil {
			sides = append(sides, strings.TrimPrefix(t.Name, "customers.")+": "+strings.Join(counts, ", "))
		}
	}
	return strings.Join(sides, "; ")
}

// run runs the job, which must have that outcome. It may fail only by holding deletes back.
func (w *world) run(want string, o ...engine.Options) runner.Summary {
	w.Helper()
	s, err := w.try(w.Context(), runner.Options{Options: append(o, engine.Options{})[0]})
	if _, held := errors.AsType[engine.HeldError](err); err != nil && !held || held != strings.Contains(want, "held") {
		w.Fatalf("%v\n%s", err, outcome(s))
	}
	if got := outcome(s); got != want {
		w.Fatalf("got %q, want %q\n%s", got, want, w.rejects())
	}
	return s
}

func (w *world) fails(phrase string) {
	w.Helper()
	if _, err := w.try(w.Context(), runner.Options{}); err == nil || !strings.Contains(err.Error(), phrase) {
		w.Fatalf("got %v, want an error with %q", err, phrase)
	}
}

func (w *world) inState(use func(*job.Job, *state.Store)) {
	w.Helper()
	j, err := w.load()
	w.must(err)
	store, err := runner.ReadState(w.Context(), j, w.state)
	w.must(err)
	defer store.Close()
	use(j, store)
}

func (w *world) rejects() (text string) {
	w.inState(func(j *job.Job, store *state.Store) {
		for _, t := range j.Transfers {
			rejects, err := runner.Rejects(w.Context(), store, j, &t, false)
			w.must(err)
			for _, r := range rejects {
				text += fmt.Sprintf("%s %s %s: %s\n", t.Name, r.Key, r.Column, r.Reason())
			}
		}
	})
	return text
}

func (w *world) rejected(phrase string) {
	w.Helper()
	if got := w.rejects(); !strings.Contains(got, phrase) {
		w.Fatalf("the rejects lack %q:\n%s", phrase, got)
	}
}

// pick settles every open conflict for a side.
func (w *world) pick(side string) {
	w.Helper()
	w.inState(func(j *job.Job, store *state.Store) {
		_, err := runner.Resolve(w.Context(), store, j, j.Sync("customers"), side, func(data.Reject) bool { return true })
		w.must(err)
	})
}

func (w *world) db() *testserver.DB {
	return testserver.Connect(w, "sqlite:"+filepath.Join(w.dir, "erp.db"))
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

// backUp returns what restores a folder as it now is.
func (w *world) backUp(dir string) (restore func()) {
	backup := w.TempDir()
	w.must(os.CopyFS(backup, os.DirFS(dir)))
	return func() {
		w.must(os.RemoveAll(dir))
		w.must(os.CopyFS(dir, os.DirFS(backup)))
	}
}

type values = map[string]any

func (w *world) put(table string, row values) string {
	w.Helper()
	id, err := w.crm.Put(table, row)
	w.must(err)
	return id
}

func (w *world) account(number string) string {
	w.Helper()
	for _, row := range w.crm.Rows("account") {
		if row["accountnumber"] == number {
			return row["accountid"].(string)
		}
	}
	w.Fatalf("there is no account %s", number)
	return ""
}

// edit changes an account as a person would or, with no values, deletes it.
func (w *world) edit(number string, change values) {
	w.Helper()
	if change == nil {
		w.must(w.crm.Delete("account", w.account(number)))
		return
	}
	w.must(w.crm.Edit("account", w.account(number), change))
}

func spellRows[Row ~map[string]any](rows []Row, columns string) string {
	var lines []string
	for _, row := range rows {
		var cells []string
		for column := range strings.FieldsSeq(columns) {
			cells = append(cells, strings.ReplaceAll(fmt.Sprint(row[column]), "<nil>", ""))
		}
		lines = append(lines, strings.TrimSpace(strings.Join(cells, " ")))
	}
	slices.Sort(lines)
	return strings.Join(lines, ", ")
}

// hold checks the numbers, names and phones on each side.
func (w *world) hold(erp, crm string) {
	w.Helper()
	w.selects("SELECT coalesce(group_concat(trim(no || ' ' || name || ' ' || phone), ', '), '') FROM (SELECT * FROM customer ORDER BY no)", erp)
	if got := spellRows(w.crm.Rows("account"), "accountnumber name telephone1"); got != crm {
		w.Fatalf("Dataverse holds %q, want %q", got, crm)
	}
}

// agree checks that both sides hold those rows, that verify says so, and that another run writes nothing.
func (w *world) agree(rows string) {
	w.Helper()
	w.hold(rows, rows)
	w.rests()
}

func (w *world) rests() {
	w.Helper()
	before, file := w.crm.Stats(), w.database()
	w.run("")
	if after := w.crm.Stats(); after.Created+after.Updated+after.Deleted != before.Created+before.Updated+before.Deleted || file != w.database() {
		w.Fatal("a run with nothing new has written")
	}
	if v := w.verify(); !v.Clean() {
		w.Fatalf("verify found %+v", v)
	}
}

func (w *world) database() string {
	content, _ := os.ReadFile(filepath.Join(w.dir, "erp.db")) // not every job has one
	return string(content)
}

func (w *world) verify() runner.Verification {
	w.Helper()
	j, err := w.load()
	w.must(err)
	v, err := runner.Verify(w.Context(), j, w.options(runner.Options{}), false, nil)
	w.must(err)
	return v
}
