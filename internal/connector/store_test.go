package connector_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/endpointtest"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/testserver"
)

func TestConformance(t *testing.T) {
	for name, open := range map[string]func(testing.TB) *testserver.DB{"SQLite": testserver.SQLite, "PostgreSQL": testserver.Postgres} {
		t.Run(name, func(t *testing.T) {
			endpointtest.Run(t, func(t *testing.T) (endpoint.Store, string) {
				return newSite(t).serve(open(t), "tables: t, write: true"), "t"
			})
		})
	}
}

func TestAConnectorServesOnlyWhatItsFileLists(t *testing.T) {
	db, ctx := testserver.Postgres(t), t.Context()
	db.Run("CREATE TABLE customer (no int)", `CREATE TABLE "CUSTOMER" (pin int)`, "CREATE TABLE salary (amount int)", "INSERT INTO customer VALUES (1)")
	s := newSite(t)
	store := s.serve(db, "tables: [customer, salery]")
	real, _ := url.Parse(db.URL)

	source, err := store.Source(ctx, "CUSTOMER", "")
	if err != nil || source.Schema()[0].Name != "no" || strings.Contains(source.Place().String(), real.Host) {
		t.Fatalf("another letter case gave %v, %v", source, err)
	}
	for _, table := range []string{"salary", "public.salary", "customer, salary", "pg_catalog.pg_authid", ""} {
		_, err = store.Destination(ctx, table)
		wantError(t, err, "does not serve table")
	}
	_, err = store.Source(ctx, "salary", "")
	wantError(t, err, "does not serve table")
	_, err = store.Source(ctx, "salery", "")
	wantError(t, err, "connector://plant/erp has no table", "salary", real.Host)
	_, err = store.Source(ctx, "", "SELECT * FROM salary")
	wantError(t, err, "takes no queries")
	_, err = s.open("plant/payroll")
	wantError(t, err, `has no connection "payroll"`)

	// The connector refuses these itself, whatever a hub makes of the description.
	table, err := store.Destination(ctx, "customer")
	if err != nil || store.Writable() || table.Describe().Modes != nil {
		t.Fatalf("it is offered for writing, or %v", err)
	}
	_, err = table.Open(ctx, endpoint.Load{Mode: endpoint.Replace, Schema: table.Describe().Schema, Newest: -1})
	wantError(t, err, "can only be read")
	_, err = store.EnsureView(ctx, endpoint.View{Name: "salery", Child: "customer", Parent: "customer", Join: []string{"no"}})
	wantError(t, err, "can only be read")
	db.Want("SELECT no FROM customer", "1")
}

func TestAViewCannotShowATableThatIsNotListed(t *testing.T) {
	db := testserver.SQLite(t)
	db.Run("CREATE TABLE customer (no int)", "CREATE TABLE salary (no int)")
	store := newSite(t).serve(db, "tables: [customer, both], write: true")
	_, err := store.EnsureView(t.Context(), endpoint.View{Name: "both", Child: "customer", Parent: "salary", Join: []string{"no"}})
	wantError(t, err, `does not serve table "salary"`)
}

func TestAQueryRunsWhereItIsAllowed(t *testing.T) {
	db := testserver.SQLite(t)
	db.Run("CREATE TABLE t (n int)", "INSERT INTO t VALUES (20), (22)")
	store := newSite(t).serve(db, "queries: true")
	source, err := store.Source(t.Context(), "", "SELECT sum(n) AS total FROM t")
	if err != nil {
		t.Fatal(err)
	}
	var got data.Value
	for b, err := range source.Read(t.Context(), endpoint.Scan{Columns: []int{0}}) {
		if err != nil {
			t.Fatal(err)
		}
		got = b.Cols[0].At(0)
	}
	if got.String() != "42" {
		t.Errorf("got %v", got)
	}
	if _, err := store.Source(t.Context(), "", "DELETE FROM t RETURNING n"); err == nil {
		t.Error("a query may write")
	}
	db.Want("SELECT count(*) FROM t", "2")
}

func TestALoginThatFailsStaysOnTheConnector(t *testing.T) {
	location, _ := url.Parse(testserver.Postgres(t).URL)
	location.User = url.UserPassword("erp_reader", "hunter2")
	s := newSite(t)
	s.reading("plant/erp")
	log := s.start("hub: ws://%s\nname: plant\ntoken: %s\nconnections: {erp: {url: %q, tables: t}}", s.address, token, location)
	_, err := s.open("plant/erp")
	wantError(t, err, "connector plant cannot open erp; the connector's log says more", "erp_reader", "hunter2", location.Host)
	log.await("erp_reader")
	if strings.Contains(log.String(), "hunter2") || strings.Contains(log.String(), token) {
		t.Errorf("the log holds a secret:\n%s", log)
	}
}

func TestKeysUpdatesAndCascadesCrossTheLink(t *testing.T) {
	db, ctx := testserver.SQLite(t), t.Context()
	db.Run("CREATE TABLE t (k text COLLATE NOCASE PRIMARY KEY, v text)", "INSERT INTO t VALUES ('a', '1'), ('b', '1')",
		"CREATE TABLE line (id int, k text REFERENCES t ON DELETE CASCADE)", "INSERT INTO line VALUES (7, 'a')",
		"CREATE TABLE note (words text, k text REFERENCES t ON DELETE CASCADE)", "INSERT INTO note VALUES ('secret', 'b')")
	table, err := newSite(t).serve(db, "tables: [t, LINE], write: true").Destination(ctx, "t")
	if err != nil {
		t.Fatal(err)
	}
	found := table.Describe()
	if got := fmt.Sprint(found.Primary, found.Unique); got != "[k] [[k]]" {
		t.Errorf("the keys are %s", got)
	}

	rows := data.NewBatch(2)
	for _, key := range []string{"c", "B", "a"} {
		rows.Append(data.Origin{}, []data.Value{data.TextValue(key), data.TextValue("2")})
	}
	sink, err := table.Open(ctx, endpoint.Load{Mode: endpoint.Upsert, Schema: found.Schema, Key: []int{0}, Newest: -1, ExactKey: true})
	if err != nil {
		t.Fatal(err)
	}
	r, err := sink.Write(ctx, endpoint.Write{Op: endpoint.Update, Rows: rows})
	if err != nil || fmt.Sprint(r.Filtered, len(r.Failed), r.Updated) != "[0] 1 1" {
		t.Fatalf("the update gave %+v, %v", r, err)
	}
	wantError(t, r.Failed[0].Err, `the other is "b"`)
	db.Want("SELECT k, v FROM t ORDER BY k", "a|2 b|1")

	keys := rows.Project([]int{0})
	all, err := table.(endpoint.Cascader).Cascade(ctx, []string{"k"}, keys, map[string][]string{"line": {"id"}})
	var got []string
	for _, d := range all {
		got = append(got, fmt.Sprint(d.Table, d.Keys, d.Rows.Row(0, nil)))
	}
	if err != nil || strings.Join(got, " ") != "line[2] [7] note[1] []" {
		t.Errorf("the cascade is %q, %v", got, err)
	}
	_, err = table.(endpoint.Cascader).Cascade(ctx, []string{"k"}, keys, map[string][]string{"note": {"words"}})
	wantError(t, err, `does not serve table "note"`)
}

func TestALockBehindAConnectorIsNamedAndGivenUp(t *testing.T) {
	for name, tc := range map[string]struct {
		open func(testing.TB) *testserver.DB
		lock string
	}{"SQLite": {testserver.SQLite, "BEGIN EXCLUSIVE"}, "PostgreSQL": {testserver.Postgres, "BEGIN; LOCK t"}} {
		t.Run(name, func(t *testing.T) {
			db, s := tc.open(t), newSite(t)
			db.Run("CREATE TABLE t (k int)")
			s.serve(db, "tables: t")
			j := s.job("connections: {c: {url: 'connector://plant/erp', timeout: 2s}}\ntransfers: {t: {from: {connection: c, table: t}, to: out.csv}}")
			notices := &journal{t: t}
			ctx := pace.WithNotices(t.Context(), func(notice string) { fmt.Fprintln(notices, notice) })
			store, err := s.hubs.Open(ctx, j, j.Connection("c"))
			if err != nil {
				t.Fatal(err)
			}
			defer store.Close()
			table, err := store.Destination(ctx, "t")
			if err != nil {
				t.Fatal(err)
			}
			db.Hold(tc.lock)
			_, err = table.(endpoint.Finder).Empty(ctx)
			wantError(t, err, "a lock in connector://plant/erp")
			notices.await("a lock in connector://plant/erp")
		})
	}
}
