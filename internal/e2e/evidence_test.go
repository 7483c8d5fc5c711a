package e2e

import (
	"bufio"
	"fmt"
	"net/url"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
)

func TestAKeyThatTheSourceStillHasIsNotDeleted(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.Postgres(t)
	// The second scan of the view misses a row, as one may that moves while it is read.
	db.Run("CREATE SEQUENCE scans", "CREATE TABLE s AS SELECT generate_series(1, 40) AS id",
		"CREATE VIEW shaky AS SELECT id FROM s WHERE (SELECT nextval('scans')) <> 2 OR id <> 7")
	w.write("job.yaml", fmt.Sprintf(`connections: {db: %q}
transfers: {t: {from: {connection: db, table: shaky}, to: {connection: db, table: t}, key: id, mirror: true, deletes: true}}`, db.URL))
	w.run(0, "run", "job.yaml")
	db.Run("DELETE FROM s WHERE id = 40")
	w.run(1, "run", "job.yaml").says("1 delete", "still had them when it was asked again (7)", "--allow-deletes")
	w.run(0, "run", "job.yaml")
	db.Want("SELECT count(*), max(id) FROM t", "39|39")
}

func TestAUserWhoMayNotKeepALedgerStillNoticesARestore(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.Postgres(t)
	location, err := url.Parse(db.URL)
	if err != nil {
		t.Fatal(err)
	}
	role := "loader_" + strings.Trim(location.Path, "/")
	location.User = url.UserPassword(role, "x")
	db.Run("CREATE TABLE s AS SELECT generate_series(1, 40) AS id", "CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE files (id int PRIMARY KEY)",
		"CREATE ROLE "+role+" LOGIN PASSWORD 'x'", "GRANT ALL ON s, t, files TO "+role, "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
	w.write("job.yaml", fmt.Sprintf(`connections: {db: %q}
transfers:
  t: {from: {connection: db, table: s, watermark: id}, to: {connection: db, table: t}, key: id}
  files: {from: {file: in/*.csv, once: true}, to: {connection: db, table: files}, key: id}`, location))
	w.write("in/1.csv", "id\n1\n")
	w.run(0, "run", "job.yaml")
	db.Run("INSERT INTO s VALUES (41), (42)")
	w.write("in/2.csv", "id\n2\n")
	w.run(0, "run", "job.yaml")
	if s := w.run(0, "run", "job.yaml", "--json").summary(); s.Total().Read != 1 {
		t.Errorf("an idle run: %+v", s.Transfers)
	}
	db.Run("DELETE FROM t WHERE id > 40", "DELETE FROM files WHERE id = 2")
	w.run(0, "run", "job.yaml")
	db.Want("SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM files), to_regclass('sluice_ledger') IS NULL", "42|2|true")
}

func TestAFileThatIsOpenForWritingIsWaitedFor(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.env = []string{"SLUICE_FILE_QUIET="}
	f, err := os.Create(w.path("in.csv"))
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(f, "id,amount\n1,100\n2,2")
	run := w.command("copy", "in.csv", "out.csv", "--state", "state")
	run.Stderr = nil
	progress, err := run.StderrPipe()
	if err == nil {
		err = run.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	if runtime.GOOS == "linux" { // elsewhere only a file that changes gives itself away
		if line, _ := bufio.NewReader(progress).ReadString('\n'); !strings.Contains(line, "waiting for in.csv") {
			t.Errorf("it says %q", line)
		}
	}
	fmt.Fprint(f, "00\n")
	f.Close()
	run.ends(0)
	if w.read("out.csv") != "id,amount\n1,100\n2,200\n" {
		t.Errorf("it copied %q", w.read("out.csv"))
	}
}

func TestARenamedFileIsNotTakenAgain(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.SQLite(t)
	w.sqlJob("job.yaml", db, `transfers:
  added: {from: {file: in/*.csv, once: true}, to: {connection: db, table: added}}
  keyed: {from: {file: in/*.csv, once: true}, to: {connection: db, table: keyed}, key: k}`)
	const held = "SELECT (SELECT group_concat(v) FROM added), (SELECT v FROM keyed)"
	w.write("in/1.csv", "k,v\n1,ordered\n")
	w.write("in/2.csv", "k,v\n1,delivered\n")
	w.run(0, "run", "job.yaml")
	if err := os.Rename(w.path("in/1.csv"), w.path("in/old.csv")); err != nil {
		t.Fatal(err)
	}
	w.run(0, "run", "job.yaml").mentions("in/old.csv was left out, as it is 1.csv under another name")
	db.Want(held, "ordered,delivered|delivered")

	w.write("in/3.csv", "k,v\n1,ordered\n")
	w.run(0, "run", "job.yaml")
	db.Want(held, "ordered,delivered,ordered|ordered")

	db.Run("DROP TABLE added", "DROP TABLE keyed")
	w.run(0, "run", "job.yaml")
	db.Want("SELECT count(*) FROM added", "3")
}

func TestVerifySaysWhatItCouldNotCompare(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("in.csv", "k\n1\n")
	w.write("job.yaml", "transfers: {file: {from: in.csv, to: out.csv}, spool: {from: in.csv, to: {file: spool/, format: csv}}}")
	w.run(0, "run", "job.yaml")
	w.run(0, "verify", "job.yaml").mentions("in the 1 of 2 transfers that could be compared")
	w.run(0, "verify", "job.yaml", "spool").mentions("Nothing could be compared")
}
