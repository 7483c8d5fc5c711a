//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/testserver"
)

func TestCommandsReachAConnectorThroughTheServer(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.Postgres(t)
	g, hub := newGatedTable(w, db), testserver.FreeAddress(t)
	w.writeCertificate()
	job := func(tokens string) {
		w.replace("job.yaml", fmt.Sprintf("hub: {listen: %q, cert: cert.pem, key: key.pem, connectors: {plant: %s}}\nconnections: {db: 'connector://plant/erp'}\n", hub, tokens)+
			"transfers: {t: {from: rows.csv, to: {connection: db, table: t}, key: k, batch_size: 20}}")
	}
	dialIn := func(token string) *process {
		w.write(token+".yaml", fmt.Sprintf("hub: wss://%s\nca: cert.pem\nname: plant\ntoken: %s\nconnections: {erp: {url: %q, tables: [t], write: true}}", hub, token, db.URL))
		p := w.start("connector", token+".yaml")
		t.Cleanup(p.kill)
		return p
	}
	job("old-sesame")
	s, connector := w.serve("job.yaml"), dialIn("old-sesame")
	logged := func(message string, times int) {
		t.Helper()
		w.await(message, func() bool { return strings.Count(s.Log(), `"msg":"`+message) == times })
	}
	w.run(0, "check", "job.yaml")
	w.run(0, "run", "job.yaml", "--dry-run")
	killed := w.start("run", "job.yaml")
	g.reached()
	killed.kill()
	g.open()
	w.awaitSQL(db, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'sluice%'", "0")
	w.run(0, "run", "job.yaml")
	w.run(0, "verify", "job.yaml")
	db.Want(totals, gatedTotals)

	early := dialIn("new-sesame")
	logged("connector refused", 1)
	early.kill()
	job("[new-sesame, old-sesame]")
	logged("job file reloaded", 1)
	w.run(0, "check", "job.yaml")
	logged("connector disconnected", 0)
	connector.kill()
	logged("connector disconnected", 1)
	dialIn("new-sesame")
	logged("connector connected", 2)
	job("new-sesame")
	logged("job file reloaded", 2)
	if run := s.Run("job"); run.Total().Unchanged != gatedRows || strings.Contains(s.Log(), "sesame") {
		t.Errorf("the run is %+v, and the log\n%s", run, s.Log())
	}
	logged("connector disconnected", 1)
}

func TestAViewIsCountedOnceAndOnlyAfterRowsWereWritten(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.Postgres(t)
	db.Run("CREATE TABLE source (id int, parent int)", "INSERT INTO source SELECT n, n FROM generate_series(1, 9) n",
		"CREATE TABLE children (id int PRIMARY KEY, parent int)", "CREATE TABLE parents (parent int PRIMARY KEY)")
	w.write("parents.csv", "parent\n1\n2\n")
	w.sqlJob("job.yaml", db, `transfers:
  parents: {from: parents.csv, to: {connection: db, table: parents}, key: parent}
  children: {from: {connection: db, table: source}, to: {connection: db, table: children}, key: id, shards: 3}
views: {family: {child: children, parent: parents, join: [parent]}}`)
	s := w.serve("job.yaml")
	want := func(waiting float64) {
		t.Helper()
		run := s.Run("job")
		if metric := s.Metric(`sluice_view_waiting_rows{job_name="job",view="family"}`); metric != waiting || len(run.Views) != 1 || run.Views[0].Waiting != int64(waiting) {
			t.Errorf("the metric is %v and the run %+v, want %v waiting", metric, run, waiting)
		}
	}
	want(7)
	if steps := strings.Count(s.Log(), `"work":"the views"`); steps != 1 {
		t.Errorf("the views were made in %d parts", steps)
	}
	db.Run("INSERT INTO parents VALUES (3)") // which only a new count could see
	want(7)
	if views := w.run(0, "run", "job.yaml", "--json").summary().Views; views[0].Waiting != 7 {
		t.Errorf("an idle run by hand has counted %+v", views)
	}
	w.write("parents.csv", "parent\n1\n2\n4\n")
	want(5)
}

func TestACountOfShardsThatCannotRunIsRefusedAtReload(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.Postgres(t)
	db.Run("CREATE TABLE t (k int PRIMARY KEY)", "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'",
		"CREATE TRIGGER fail BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fail()")
	w.write("in.csv", "k\n1\n2\n3\n")
	w.sqlJob("job.yaml", db, "transfers: {t: {from: in.csv, to: {connection: db, table: t}, key: k, shards: 2}}")
	s := w.serve("job.yaml")
	s.Run("job")
	w.edit("job.yaml", "shards: 2", "shards: 3")
	w.await("the edit to be refused", func() bool { return strings.Contains(s.Get("/api/jobs"), "keep shards: 2 until a run has succeeded") })
	db.Run("DROP TRIGGER fail ON t")
	first := s.Run("job")
	w.awaitHealth(s, "healthy")
	if second := s.Run("job"); first.Status != runner.OK || second.Status != runner.OK || !strings.Contains(s.Log(), "shard 2/3") {
		t.Errorf("the runs are %+v and %+v", first, second)
	}
}
