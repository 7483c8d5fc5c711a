package sqldb_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/endpointtest"
	"github.com/sluice/sluice/internal/engine"
	jobs "github.com/sluice/sluice/internal/job"
)

// A counter is a store that counts the rows which are sent to its tables.
type counter struct {
	endpoint.Store
	sent *atomic.Int64
}

func (c counter) Destination(ctx context.Context, table string) (endpoint.Destination, error) {
	d, err := c.Store.Destination(ctx, table)
	return countedTable{d, c.sent}, err
}

type countedTable struct {
	endpoint.Destination
	sent *atomic.Int64
}

func (t countedTable) Open(ctx context.Context, l endpoint.Load) (endpoint.Sink, error) {
	sink, err := t.Destination.Open(ctx, l)
	return countedSink{sink, t.sent}, err
}

type countedSink struct {
	endpoint.Sink
	sent *atomic.Int64
}

func (s countedSink) Write(ctx context.Context, w endpoint.Write) (endpoint.Result, error) {
	s.sent.Add(int64(w.Rows.Len()))
	return s.Sink.Write(ctx, w)
}

const ledgerRows = 17_000

func ledgerSource(from int) endpointtest.Rows {
	rows := endpointtest.Rows{{"k", "amount", "paid", "due", "n"}}
	for i := from; i < from+ledgerRows; i++ {
		rows = append(rows, []string{fmt.Sprint("k", i), fmt.Sprintf("%d.%d", i, i%20), "true", "2026-03-01 12:00:00", endpointtest.Null})
	}
	return rows
}

// rerun loads the source into t, and returns its counts and the number of rows that were sent.
func (f *fixture) rerun(source endpointtest.Rows, mode endpoint.Mode) string {
	f.Helper()
	var sent atomic.Int64
	transfer := jobs.Transfer{Name: "t", Key: []string{"k"}, Mode: mode}
	c, err := endpointtest.NewLoader(f.T, counter{f.store, &sent}, "t").Run(f.Context(), source, transfer, engine.Options{})
	f.must(err)
	return fmt.Sprintf("%d created, %d updated, %d unchanged, %d filtered, %d rejected; %d sent", c.Created, c.Updated, c.Unchanged, c.Filtered, c.Rejected, sent.Load())
}

func TestARerunSendsOnlyTheRowsThatDifferFromTheTable(t *testing.T) {
	on(t, []string{sqlite, postgres}, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (k text PRIMARY KEY, amount numeric(9,3), paid boolean, due timestamp, n int)")
		source := ledgerSource(0)
		f.equal("the first load", f.rerun(source, ""), "17000 created, 0 updated, 0 unchanged, 0 filtered, 0 rejected; 17000 sent")
		f.equal("a rerun", f.rerun(source, ""), "0 created, 0 updated, 17000 unchanged, 0 filtered, 0 rejected; 0 sent")

		f.DB.Run("DELETE FROM t WHERE k = 'k1'", "UPDATE t SET n = 0 WHERE k = 'k2'", "UPDATE t SET amount = 30 WHERE k = 'k3'")
		source[5][3] = "2026-03-01 12:00:01"
		f.equal("inserts alone", f.rerun(source, "insert"), "1 created, 0 updated, 0 unchanged, 16999 filtered, 0 rejected; 4 sent")
		f.equal("after edits at both ends", f.rerun(source, ""), "0 created, 3 updated, 16997 unchanged, 0 filtered, 0 rejected; 3 sent")

		f.equal("other rows", f.rerun(ledgerSource(ledgerRows), ""), "17000 created, 0 updated, 0 unchanged, 0 filtered, 0 rejected; 17000 sent")
		f.DB.Run("INSERT INTO t (k) SELECT k || 'a' FROM t", "INSERT INTO t (k) SELECT k || 'b' FROM t", "ANALYZE t")
		f.equal("a small part of a large table", f.rerun(source, ""), "0 created, 0 updated, 17000 unchanged, 0 filtered, 0 rejected; 17000 sent")
	})
}

func TestARerunMendsACellThatOnlyReadsAsItsValue(t *testing.T) {
	f := newFixture(t, sqlite)
	f.DB.Run("CREATE TABLE t (k text PRIMARY KEY, amount numeric(9,3), paid boolean, due timestamp, n int)")
	source := ledgerSource(0)
	f.rerun(source, "")
	f.DB.Run("UPDATE t SET n = '' WHERE k = 'k1'", "UPDATE t SET paid = 'yes' WHERE k = 'k2'", "UPDATE t SET due = '2026-03-01 12:00' WHERE k = 'k3'")
	f.equal("a rerun", f.rerun(source, ""), "0 created, 2 updated, 16998 unchanged, 0 filtered, 0 rejected; 2 sent")
	f.Want("SELECT count(*) FROM t WHERE n IS NULL AND paid = 1", "17000")
}

func TestARerunStillFindsAKeyThatSeveralRowsHave(t *testing.T) {
	on(t, []string{sqlite, postgres}, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (k text, amount numeric(9,3), paid boolean, due timestamp, n int)", "CREATE INDEX by_key ON t (k)")
		source := ledgerSource(0)
		f.rerun(source, "")
		f.DB.Run("INSERT INTO t SELECT * FROM t WHERE k = 'k1'")
		f.equal("a rerun", f.rerun(source, ""), "0 created, 0 updated, 16999 unchanged, 0 filtered, 1 rejected; 17000 sent")
	})
}
