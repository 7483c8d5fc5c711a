package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
)

func TestRetentionRemovesOnlyChunksThatWereTakenWholeAndPrunesTheirRecords(t *testing.T) {
	for name, settings := range map[string]string{"append": "mode: append", "key": "key: k"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, db := newWorkspace(t), testserver.SQLite(t)
			db.Run("CREATE TABLE t (k int, v int)")
			chunk := func(n int) string { return fmt.Sprintf("spool/chunk-%016d-1a2b3c4d.csv", n) }
			for n := 1; n <= 40; n++ {
				w.write(chunk(n), fmt.Sprintf("k,v\n%d,1\n", n))
			}
			w.write(chunk(38), "k,v\n38,bad\n")
			job := func(retention string) {
				w.sqlJob("job.yaml", db, "transfers: {t: {from: {file: spool/*.csv, once: true, retention: "+retention+"}, to: {connection: db, table: t}, "+settings+"}}")
			}
			wantLeft := func(want int) {
				t.Helper()
				if left, _ := filepath.Glob(w.path("spool/*.csv")); len(left) != want {
					t.Fatalf("%d chunks are left, want %d", len(left), want)
				}
			}
			job("24h")
			w.run(3, "run", "job.yaml")
			w.run(0, "run", "job.yaml")
			job("1ms")
			w.run(0, "run", "job.yaml", "--dry-run")
			wantLeft(40)

			// The chunk with a reject stays, and the last. With a key, so does the one between them.
			w.run(0, "run", "job.yaml")
			wantLeft(map[string]int{"append": 2, "key": 3}[name])
			w.run(0, "run", "job.yaml")
			db.Want("SELECT count(*) < 10 FROM sluice_ledger", "1")

			db.Run("UPDATE t SET v = 2")
			w.write(chunk(5), "k,v\n5,1\n") // as from a backup
			w.write(chunk(41), "k,v\n41,2\n")
			if notes := w.run(0, "run", "job.yaml", "--json").summary().Transfers[0].Notes; !strings.Contains(fmt.Sprint(notes), "was left out") {
				t.Errorf("the notes are %q", notes)
			}
			db.Want("SELECT count(*), min(v) FROM t", "40|2")
		})
	}
}

func TestRetentionEmptiesASpoolOnAnyStorage(t *testing.T) {
	onStorage(t, func(t *testing.T, w *workspace, root string) {
		w.write("in.csv", "k\n1\n2\n3\n")
		w.write("job.yaml", fmt.Sprintf(`connections: {db: "sqlite:a.db"}
transfers:
  produce: {from: in.csv, to: {file: "%sspool/", chunk_rows: 1}}
  load: {from: {file: "%[1]sspool/*.csv", once: true, retention: 1ms}, to: {connection: db, table: t}, key: k}`, root))
		w.run(0, "run", "job.yaml")
		w.run(0, "run", "job.yaml")
		w.run(0, "copy", root+"spool/*.csv", "-").prints("k\n3\n")
		w.run(0, "run", "job.yaml")
		w.run(0, "copy", "sqlite:a.db", "-", "--from-table", "t").prints("k\n1\n2\n3\n")
	})
}

func TestRetentionIsRefusedWhereItCouldRemoveWhatIsUnread(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("job.yaml", "transfers:\n  a: {from: {file: spool/*.csv, retention: 1h}, to: a.csv}\n  b: {from: spool/, to: b.csv}")
	w.run(2, "check", "job.yaml").says("it needs once", "chunks that b has yet to read")
}

func TestAMissingContainerIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	w, container := newWorkspace(t), testserver.Blobs(t)
	w.env = append(w.env, "AZURE_STORAGE_CONNECTION_STRING="+container.ConnectionString)
	var rows strings.Builder // more than one block of a blob
	for i := range 6000 {
		fmt.Fprintf(&rows, "%d,%s\n", i, strings.Repeat("x", 1000))
	}
	w.write("in.csv", "k,v\n"+rows.String())
	for _, transfer := range []string{
		"from: in.csv, to: 'azblob://nope/out/'", "from: in.csv, to: 'azblob://nope/out/', key: k", "from: in.csv, to: 'azblob://nope/out.csv'",
		"from: in.csv, to: 'azblob://nope/out.jsonl'", "from: in.csv, to: 'azblob://nope/out.xlsx'", "from: 'azblob://nope/in.csv', to: out.csv",
		"from: {file: 'azblob://nope/*.parquet', once: true}, to: {connection: db, table: t}, key: k",
	} {
		w.write("job.yaml", "connections: {db: 'sqlite:a.db'}\ntransfers: {t: {"+transfer+"}}")
		p := w.run(2, "run", "job.yaml", "--json").says("/nope does not exist", "check the container's name")
		if strings.Contains(p.stderr.String(), "cell") || p.summary().Rejected() {
			t.Errorf("%s blames the rows: %s%s", transfer, &p.stderr, &p.stdout)
		}
	}
}
