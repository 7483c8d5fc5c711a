package sqldb_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/testserver"
)

// look returns the rows that keys match, each after the number of its key.
func (f *fixture) look(table, by, want string, keys ...string) string {
	f.Helper()
	d := f.destination(table)
	var schema data.Schema
	for _, name := range strings.Fields(by) {
		schema = append(schema, d.Describe().Schema[d.Describe().Schema.Index(name)])
	}
	b := f.batch(schema, keys...)
	if by == "" {
		b.Append(data.Origin{}, nil)
	}
	found, err := d.(endpoint.Finder).Find(f.Context(), strings.Fields(by), b, strings.Fields(want))
	f.must(err)
	rows := spell(found.Rows)
	for i, key := range found.Keys {
		rows[i] = fmt.Sprint(key, ":", rows[i])
	}
	return sorted(rows)
}

func TestLookMatchesAsTheDatabaseCompares(t *testing.T) {
	on(t, everywhere, func(f *fixture) {
		f.sql(map[string][]string{postgres: {"CREATE EXTENSION citext"}})
		text := map[string]string{
			sqlite: "text COLLATE NOCASE", postgres: "citext", sqlServer: "varchar(30) COLLATE Latin1_General_CI_AS", mySQL: "varchar(30) COLLATE utf8mb4_unicode_ci",
		}[f.server]
		f.DB.Run("CREATE TABLE t (name "+text+", n int, v int)", "CREATE VIEW w AS SELECT * FROM t",
			"INSERT INTO t VALUES ('Ann', 1, 10), ('ann', 2, 20), ('x''); DROP TABLE t; --', 1, 30)")
		f.equal("several matches", f.look("t", "name", "v", "nobody", "ANN", "x'); DROP TABLE t; --"), "1:10 1:20 2:30")
		f.equal("two columns of a view", f.look("w", "n name", "v name", "2|ANN", "3|ANN"), "0:20|ann")
		f.equal("no columns wanted", f.look("t", "v", "", "30"), "0:")
		f.equal("no key", fmt.Sprint(len(strings.Fields(f.look("t", "", "v")))), "2")
		f.equal("more keys than one query takes", f.look("t", "v", "n", append(numbered(10_001, "-%d"), "20")...), "10001:2")
		f.equal("modes of a view", fmt.Sprint(f.destination("w").Describe().Modes), "[]")

		_, err := f.destination("t").(endpoint.Finder).Find(f.Context(), nil, data.NewBatch(0), []string{"nam"})
		f.fails(err, fault.Invalid, `did you mean "name"?`)
	})
}

func TestScans(t *testing.T) {
	on(t, everywhere, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (k bigint, v varchar(9))", "INSERT INTO t VALUES (NULL, 'n'), (-1, 'a'), (0, 'b'), (1, 'c'), (65522, 'd'), (-9223372036854775807, 'e')")
		table := f.source("T", "")
		f.equal("place", table.Place().Table, "t")
		f.equal("some columns", sorted(f.scan(table, endpoint.Scan{Columns: []int{1, 1}})), "a|a b|b c|c d|d e|e n|n")
		query := f.source("", "WITH c AS (SELECT k, v FROM t WHERE k >= 0) SELECT k, v FROM c ORDER BY k DESC -- last first\n;")
		f.equal("a query keeps its order", fmt.Sprint(f.scan(query, endpoint.Scan{Columns: []int{1}})), "[d c b]")

		keyer := data.NewKeyer(table.Schema(), []int{0})
		read := 0
		for i := range 3 {
			shard := data.Shard{Index: i, Count: 3}
			for b, err := range table.Read(f.Context(), endpoint.Scan{Columns: []int{0}, Shard: shard}) {
				f.must(err)
				for r := range b.Len() {
					if row := b.Row(r, nil); row[0].Absent() && i != 0 || !row[0].Absent() && !shard.Has(keyer.Key(row)) {
						f.Errorf("shard %v read key %v", shard, row[0])
					}
					read++
				}
			}
		}
		f.equal("rows in all shards", fmt.Sprint(read), "6")
	})
}

func TestAScanMayStopEarlyOrRunInsideAnother(t *testing.T) {
	on(t, everywhere, func(f *fixture) {
		f.DB.Run("CREATE TABLE d (n int)", "INSERT INTO d VALUES "+strings.Join(numbered(100, "(%d)"), ", "))
		src := f.source("", "SELECT a.n FROM d a, d b")
		for _, err := range src.Read(f.Context(), endpoint.Scan{Columns: []int{0}}) {
			f.must(err)
			f.equal("the inner scan", fmt.Sprint(len(f.scan(src, endpoint.Scan{}))), "10000")
			break
		}
		f.equal("the next scan", fmt.Sprint(len(f.scan(src, endpoint.Scan{}))), "10000")
		f.DB.Run("DROP TABLE d") // which would wait for a lock that was kept
	})
}

func TestMistakesAreInvalidAndChangeNothing(t *testing.T) {
	on(t, everywhere, func(f *fixture) {
		f.DB.Run("CREATE TABLE customers (k int)", "INSERT INTO customers VALUES (1)")
		_, err := f.store.Source(f.Context(), "custmers", "")
		f.fails(err, fault.Invalid, `did you mean "customers"?`)
		for _, query := range []string{"SELECT nothing FROM customers", "SELEC 1", "SELECT k, k FROM customers", "DELETE FROM customers"} {
			_, err = f.store.Source(f.Context(), "", query)
			f.fails(err, fault.Invalid, "")
		}
		f.Want("SELECT count(*) FROM customers", "1")
	})
}

func TestSchemas(t *testing.T) {
	on(t, []string{postgres, sqlServer}, func(f *fixture) {
		f.DB.Run("CREATE SCHEMA sales")
		f.load(job{table: "sales.orders", columns: "k", mode: endpoint.Append}, "a")
		f.Want("SELECT k FROM sales.orders", "a")
		f.Want("SELECT count(*) FROM sales.sluice_ledger", "1")
		f.equal("place", f.destination("SALES.[orders]").Describe().Place.Table, "sales.orders")
		_, err := f.store.Destination(f.Context(), "sale.orders")
		f.fails(err, fault.Invalid, `did you mean "sales"?`)
	})
}

func TestAWrongPasswordOrDatabaseIsInvalidAndNotRepeated(t *testing.T) {
	on(t, []string{postgres, mySQL}, func(f *fixture) {
		for _, location := range []string{
			strings.Replace(f.URL, testserver.Password, testserver.Password+"2", 1),
			strings.Replace(f.URL, testserver.Password, testserver.Password+"/%", 1),
			f.URL + "_missing",
			f.URL + "?sslmode=perhaps",
		} {
			_, err := sqldb.Open(f.Context(), location, 0)
			f.fails(err, fault.Invalid, "")
			if strings.Contains(fmt.Sprint(err), testserver.Password) {
				f.Errorf("the error holds the password: %v", err)
			}
		}
		f.DB.Run("CREATE TABLE t (k int)")
		if place := f.source("t", "").Place().Store; strings.Contains(place, "@") {
			f.Errorf("the place holds credentials: %s", place)
		}
	})
}

func TestMySQLIsOnlyRead(t *testing.T) {
	f := newFixture(t, mySQL)
	f.DB.Run("CREATE TABLE t (k int, v int)")
	d, l := f.plan(kv)
	_, err := d.Open(f.Context(), l)
	f.fails(err, fault.Invalid, "can only be read")
	_, err = f.store.Destination(f.Context(), "u")
	f.fails(err, fault.Invalid, `has no table "u"`)
}

func TestSQLiteMakesNoFileUntilALoad(t *testing.T) {
	f := newFixture(t, sqlite)
	path := strings.TrimPrefix(f.URL, "sqlite:")
	d, _ := f.plan(kv)
	f.equal("empty", fmt.Sprint(d.(endpoint.Finder).Empty(f.Context())), "true <nil>")
	_, err := f.store.Source(f.Context(), "t", "")
	f.fails(err, fault.Invalid, "no such file")
	if _, err := os.Stat(path); !os.IsNotExist(err) {
		f.Errorf("the file exists: %v", err)
	}

	f.must(os.WriteFile(path, slices.Repeat([]byte("not a database\n"), 100), 0o600))
	_, err = sqldb.Open(f.Context(), f.URL, 0)
	f.fails(err, fault.Invalid, "not a database")
}
