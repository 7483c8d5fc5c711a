//go:build bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
)

const (
	syncedColumns = "(no text PRIMARY KEY, name text, street text, city text, country text, phone text, email text, credit numeric(12,2), since date, blocked boolean)"
	syncedRows    = `INSERT INTO %s SELECT 'C' || (n::bigint * 61803399 %% 100000007), 'Customer ' || md5(n::text), (n %% 977) || ' Long Street', 'City ' || (n %% 5003),
		'DK', '+45 ' || (n::bigint * 7919 %% 100000000), 'c' || n || '@example.com', n %% 100000 / 100.0, date '2020-01-01' + n %% 2000, n %% 50 = 0 FROM generate_series(1, %d) n`
)

// A syncBench is two PostgreSQL databases with a table each, and a job between them.
type syncBench struct {
	*testing.T
	dir         string
	left, right *testserver.DB
	rounds      int
}

func newSyncBench(t *testing.T, rows int, job string) *syncBench {
	b := &syncBench{T: t, dir: t.TempDir(), left: testserver.Postgres(t), right: testserver.Postgres(t)}
	b.left.Run("CREATE TABLE a "+syncedColumns, fmt.Sprintf(syncedRows, "a", rows), "VACUUM ANALYZE a")
	b.right.Run("CREATE TABLE b " + syncedColumns)
	text := fmt.Sprintf("connections: {left: %q, right: %q}\n%s", b.left.URL, b.right.URL, job)
	if err := os.WriteFile(filepath.Join(b.dir, "job.yaml"), []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	// A database with a replication slot cannot be dropped. The test's own context has ended by then.
	forget := exec.Command(sluice(t, b.dir).Path, "forget", filepath.Join(b.dir, "job.yaml"), "--yes")
	t.Cleanup(func() {
		if err := forget.Run(); err != nil {
			t.Error(err)
		}
	})
	return b
}

func syncJob(settings string) string {
	var fields []string
	for column := range strings.FieldsSeq("name street city country phone email credit since blocked") {
		fields = append(fields, fmt.Sprintf("{left: %s, right: %[1]s}", column))
	}
	return "syncs: {s: {between: {left: a, right: b}, pair: {left: no, right: no}, fields: [" + strings.Join(fields, ", ") + "]" + settings + "}}"
}

func (b *syncBench) run() usage { return measure(b.T, sluice(b.T, b.dir, "run", "job.yaml", "--json")) }

// rerun edits that many rows, half of them on the right if both sides may be edited, and times the run that follows.
func (b *syncBench) rerun(rows, edits int, both bool) usage {
	return median(func() usage {
		b.rounds++
		const edit = `UPDATE %s SET phone = 'round %d' WHERE no IN (SELECT 'C' || (n::bigint * 61803399 %% 100000007) FROM generate_series(%d, %d, %d) n)`
		step := 2 * rows / edits
		b.left.Run(fmt.Sprintf(edit, "a", b.rounds, 2*b.rounds, rows, step))
		if both {
			b.right.Run(fmt.Sprintf(edit, "b", b.rounds, 2*b.rounds+1, rows, step))
		} else {
			b.left.Run(fmt.Sprintf(edit, "a", b.rounds, 2*b.rounds+1, rows, step))
		}
		u := b.run()
		if total := u.summary(b.T).Total(); total.Updated != int64(edits) || total.Rejected != 0 {
			b.Fatalf("%d edits gave %+v", edits, total)
		}
		return u
	})
}

// TestSync times a two-way cycle beside a one-way rerun with the mirror.
func TestSync(t *testing.T) {
	const rows = 1_000_000
	row("Run", "First", "1% edited", "Against one way")
	oneWay := newSyncBench(t, rows, "transfers: {t: {from: {connection: left, table: a}, to: {connection: right, table: b}, key: no, mirror: true}}")
	first := oneWay.run()
	baseline := oneWay.rerun(rows, rows/100, false)
	row("One way, with the mirror", first, baseline, 1)

	twoWay := newSyncBench(t, rows, syncJob(""))
	first = twoWay.run()
	twoWay.right.Run("VACUUM ANALYZE b")
	cycle := twoWay.rerun(rows, rows/100, true)
	ratio := cycle.wall.Seconds() / baseline.wall.Seconds()
	row("Two ways", first, cycle, fmt.Sprintf("%.2f", ratio))
	if ratio > 2.5 || cycle.megabytes > 300 {
		t.Errorf("a cycle takes %.2f times a one-way rerun, in %.0f MB", ratio, cycle.megabytes)
	}
}

// TestSyncByChanges times the same edits in a small and a large table, whose logs are read.
func TestSyncByChanges(t *testing.T) {
	row("Pairs", "1,000 edits")
	var took []usage
	for _, rows := range []int{100_000, 1_000_000} {
		b := newSyncBench(t, rows, syncJob(", changes: [left, right]"))
		b.run()
		b.run() // which reads the log of the first one's writes
		took = append(took, b.rerun(rows, 1000, true))
		row(rows, took[len(took)-1])
	}
	if ratio := took[1].wall.Seconds() / took[0].wall.Seconds(); ratio > 1.5 {
		t.Errorf("ten times the pairs take %.2f times as long", ratio)
	}
}
