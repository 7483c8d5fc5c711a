//go:build unix

package e2e

import (
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/internal/testserver/worker"
)

const gatedRows = 400

var gatedTotals = fmt.Sprint(gatedRows, "|", gatedRows, "|", gatedRows*(gatedRows-1)/2)

// A gate holds up the writes to table t that reach the second half of rows.csv, so that a run is sure to be in the middle.
type gate struct {
	*workspace
	db   *testserver.DB
	shut *sql.Tx
}

func newGatedTable(w *workspace, db *testserver.DB) gate {
	var csv strings.Builder
	csv.WriteString("k,v\n")
	for i := range gatedRows {
		fmt.Fprintf(&csv, "key %d,%[1]d\n", i)
	}
	w.write("rows.csv", csv.String())
	db.Run("CREATE TABLE t (k text, v int)",
		"CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END'",
		fmt.Sprintf("CREATE TRIGGER gate BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.v >= %d) EXECUTE FUNCTION wait()", gatedRows/2))
	shut, err := db.BeginTx(w.t.Context(), nil)
	if err == nil {
		_, err = shut.Exec("SELECT pg_advisory_xact_lock(1)")
	}
	if err != nil {
		w.t.Fatal(err)
	}
	return gate{w, db, shut}
}

// reached waits until a write is held up.
func (g gate) reached() {
	g.t.Helper()
	g.awaitSQL(g.db, "SELECT count(*) > 0 FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE datname = current_database() AND locktype = 'advisory' AND objid = 1 AND NOT granted", "true")
}

func (g gate) open() { _ = g.shut.Rollback() } // a crash of the server opens it too

// inMidRun starts two workers and a run, and returns once that is held up. The first worker has a part of it.
func inMidRun(t *testing.T, settings string) (gate, [2]*worker.Worker) {
	w, db := newWorkspace(t), testserver.Postgres(t)
	g := newGatedTable(w, db)
	w.sqlJob("job.yaml", db, "transfers: {t: {from: rows.csv, to: {connection: db, table: t}, batch_size: 20, "+settings+"}}")
	workers := [2]*worker.Worker{w.serve("job.yaml", "--state", db.URL), w.serve("job.yaml", "--state", db.URL)}
	workers[0].Act("job", "run")
	g.reached()
	loading := func(s *worker.Worker) bool {
		return strings.Contains(s.Log(), `"work":"shard`) || strings.Contains(s.Log(), `"work":"the whole job"`)
	}
	if strings.Contains(settings, "shards") {
		w.await("each worker to have a shard", func() bool { return loading(workers[0]) && loading(workers[1]) })
	} else if !loading(workers[0]) {
		workers[0], workers[1] = workers[1], workers[0]
	}
	return g, workers
}

// wantLoaded checks that the job's one run has ended well, with every row in the table once.
func (g gate) wantLoaded(s *worker.Worker) {
	g.t.Helper()
	if run := s.Ended(1); run.Status != runner.OK || run.Transfers[0].Read != gatedRows || len(s.Runs()) != 1 {
		g.t.Errorf("the runs are %+v", s.Runs())
	}
	g.db.Want(totals, gatedTotals)
}

func awaitTakeover(t *testing.T, s *worker.Worker) {
	t.Helper()
	worker.Await(t, "a takeover", func() bool { return strings.Contains(s.Log(), `"attempt":2`) })
}

func TestEitherWorkerIsKilledAndTheOtherTakesOver(t *testing.T) {
	for _, tc := range []struct {
		settings string
		victim   int
	}{{"key: k", 0}, {"key: k, shards: 3", 0}, {"key: k, shards: 3", 1}, {"mode: append, shards: 2", 0}} {
		t.Run(fmt.Sprint(tc), func(t *testing.T) {
			t.Parallel()
			g, workers := inMidRun(t, tc.settings)
			survivor := workers[1-tc.victim]
			workers[tc.victim].Kill()
			awaitTakeover(t, survivor) // although its own shard is held up
			g.open()
			g.wantLoaded(survivor)
		})
	}
}

func TestAWorkerIsKilledWithARequestInDataverse(t *testing.T) {
	t.Parallel()
	w, shared := newWorkspace(t), testserver.Postgres(t).URL
	var held atomic.Bool
	killed := make(chan struct{})
	crm, location := serveDataverse(t, simulator.Config{Plugin: func(_ string, row map[string]any) error {
		if row["lastname"] == "100" && held.CompareAndSwap(false, true) {
			<-killed
		}
		return nil
	}})
	land := sync.OnceFunc(func() { close(killed) })
	defer land()
	csv := "lastname\n"
	for i := range 200 {
		csv += fmt.Sprintln(i)
	}
	w.write("in.csv", csv)
	w.write("job.yaml", "connections: {crm: '"+location+"'}\ntransfers: {t: {from: in.csv, to: {connection: crm, table: contact}, key: lastname, batch_size: 10}}")
	victim := w.serve("job.yaml", "--state", shared)
	victim.Act("job", "run")
	w.await("the request", held.Load)
	survivor := w.serve("job.yaml", "--state", shared)
	victim.Kill()
	awaitTakeover(t, survivor)
	land()
	if run := survivor.Ended(1); run.Status != runner.OK || run.Total().Rejected > 0 || len(crm.Rows("contact")) != 200 {
		t.Errorf("there are %d rows after %+v", len(crm.Rows("contact")), run)
	}
}

func TestAFrozenWorkerCannotCommitAfterItWakes(t *testing.T) {
	t.Parallel()
	g, workers := inMidRun(t, "key: k")
	frozen, other := workers[0], workers[1]
	signal := func(s syscall.Signal) {
		if err := frozen.Process.Signal(s); err != nil {
			t.Fatal(err)
		}
	}
	signal(syscall.SIGSTOP)
	g.open() // its transaction is now complete but for the commit, and has the table's lock
	g.wantLoaded(other)

	// Any write of the old run would now show.
	g.db.Run("DELETE FROM t")
	signal(syscall.SIGCONT)
	g.await("it to learn of the takeover", func() bool { return strings.Contains(frozen.Log(), "taken over by another worker") })
	g.db.Want("SELECT count(*) FROM t", "0")

	other.Stop()
	if run := frozen.Run("job"); run.Transfers[0].Created != gatedRows {
		t.Errorf("its next run is %+v", run)
	}
}

func TestWorkersOutlastARestartOfPostgreSQL(t *testing.T) {
	g, workers := inMidRun(t, "mode: append, shards: 3")
	testserver.CrashPostgres(t, 500*time.Millisecond)
	g.wantLoaded(workers[0])
	g.wantLoaded(workers[1])
}

func TestALoadThatARestartUndidIsTriedAgain(t *testing.T) {
	g, workers := inMidRun(t, "mode: replace")
	testserver.CrashPostgres(t, 0)
	g.wantLoaded(workers[0])
}

func TestAStopDrainsTheWriteAndTheNextStartGoesOn(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.Postgres(t)
	g := newGatedTable(w, db)
	w.sqlJob("job.yaml", db, "transfers: {t: {from: rows.csv, to: {connection: db, table: t}, batch_size: 20, mode: append}}")
	s := w.serve("job.yaml")
	s.Act("job", "run")
	g.reached()
	if err := s.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	w.await("it to be stopping", func() bool { return strings.Contains(s.Log(), "stopping") })
	g.open()
	if err := s.Wait(); err != nil {
		t.Fatal(err)
	}
	db.Want("SELECT count(*) FROM t", fmt.Sprint(gatedRows/2+20))
	g.wantLoaded(w.serve("job.yaml"))
}

func TestWorkersShareOneScheduleAndKeepTheOrder(t *testing.T) {
	t.Parallel()
	w, shared := newWorkspace(t), testserver.Postgres(t).URL
	crm, location := serveDataverse(t, simulator.Config{})
	source := func(rows int) string {
		csv := "n\n"
		for i := range rows {
			csv += fmt.Sprintln("number", i)
		}
		return csv
	}
	w.write("accounts.csv", source(60))
	w.write("contacts.csv", source(60))
	w.write("job.yaml", `schedule: "@every 10ms"
connections: {crm: "`+location+`"}
transfers:
  contacts:
    {from: contacts.csv, to: {connection: crm, table: contact}, key: lastname, shards: 2, deletes: true, fields: {lastname: n, parentcustomerid: {ref: accounts, key: n}}}
  accounts: {from: accounts.csv, to: {connection: crm, table: account}, key: name, shards: 3, fields: {name: n}}`)
	s := w.serve("job.yaml", "--state", shared)
	w.serve("job.yaml", "--state", shared)
	s.Ended(2)
	w.replace("contacts.csv", strings.Replace(source(60), source(5), source(0), 1))
	w.await("the deletes", func() bool { return s.Runs()[0].Transfers[0].Deleted == 5 || len(crm.Rows("contact")) == 55 })
	s.Ended(len(s.Runs()) + 1)

	var created, deleted int64
	runs := s.Runs()
	for i, run := range runs {
		total := run.Total()
		created, deleted = created+total.Created, deleted+total.Deleted
		if run.Status != runner.OK || total.Rejected+total.Updated > 0 {
			t.Errorf("a run is %+v", run)
		}
		if ended := run.Started.Add(time.Duration((run.Seconds - 0.002) * float64(time.Second))); i > 0 && runs[i-1].Started.Before(ended) {
			t.Errorf("run %s began before run %s had ended", runs[i-1].Run, run.Run)
		}
	}
	if created != 120 || deleted != 5 || crm.Stats().Created != 120 {
		t.Errorf("%d created and %d deleted; the destination counts %+v", created, deleted, crm.Stats())
	}
}

func TestAFailedShardHoldsBackDeletesAndWhatDependsOnIt(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.Postgres(t)
	db.Run("CREATE TABLE source AS SELECT generate_series(1, 20) k", "CREATE TABLE t (k int PRIMARY KEY)", "CREATE TABLE later (k int)", "CREATE TABLE apart (k int)")
	w.sqlJob("job.yaml", db, `transfers:
  t: {from: {connection: db, table: source}, to: {connection: db, table: t}, key: k, shards: 2, mirror: true, deletes: true}
  later: {from: {connection: db, table: t}, to: {connection: db, table: later}, key: k}
  apart: {from: {connection: db, table: source}, to: {connection: db, table: apart}, key: k, shards: 2}`)
	s := w.serve("job.yaml")
	s.Run("job")
	db.Run("UPDATE source SET k = 21 WHERE k = 1",
		"CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'", "CREATE TRIGGER fail BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fail()")
	want := func(statuses, bounds string) {
		t.Helper()
		run := s.Run("job")
		if got := fmt.Sprint(run.Status, " ", run.Transfers[0].Status, " ", run.Transfers[1].Status, " ", run.Transfers[2].Status); got != statuses {
			t.Errorf("the statuses are %s, want %s", got, statuses)
		}
		db.Want("SELECT min(k), max(k), (SELECT max(k) FROM later), (SELECT max(k) FROM apart) FROM t", bounds)
	}
	want("failed failed skipped ok", "1|20|20|21")
	db.Run("DROP TRIGGER fail ON t")
	want("ok ok ok ok", "2|21|21|21")
}

func TestShardsOfAnIndexedJobShareTheState(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.Postgres(t)
	g := newGatedTable(w, db)
	w.sqlJob("job.yaml", db, "transfers: {t: {from: rows.csv, to: {connection: db, table: t}, batch_size: 20, mode: append}}")
	w.env = []string{"SLUICE_STATE=" + db.URL}
	first := w.start("run", "job.yaml", "--shard", "0/2")
	g.reached()
	w.run(4, "run", "job.yaml", "--shard", "0/2").says("already running")
	first.kill()
	g.open()
	w.awaitSQL(db, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'sluice state'", "0")
	w.run(4, "run", "job.yaml", "--shard", "0/3").says("has not finished")
	for _, p := range []*process{w.start("run", "job.yaml", "--shard", "0/2"), w.start("run", "job.yaml", "--shard", "1/2")} {
		p.ends(0)
	}
	w.run(0, "run", "job.yaml", "--dry-run")
	w.run(0, "run", "job.yaml")
	db.Want(totals, gatedTotals)
}
