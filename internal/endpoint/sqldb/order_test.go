package sqldb_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// shuffled returns rows of a key and a number, with their keys in no order. The nth has the number n.
func shuffled(rows int, key string) []string {
	all := make([]string, rows)
	for i, k := range rand.New(rand.NewPCG(1, 2)).Perm(rows) {
		all[i] = fmt.Sprintf(key+"|%d", k, i)
	}
	return all
}

func TestASortedWriteReportsRowsByTheirPlaceInTheBatch(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (k varchar(20) PRIMARY KEY, n int CHECK (n NOT IN (7, 11000)))")
		rows := shuffled(12_000, "key %05d")
		f.equal("into the empty table", f.load(job{columns: "k n", key: "k"}, rows...), f.refusedAt(11_998, 7, 11_000))

		key, _, _ := strings.Cut(rows[5], "|")
		f.DB.Run("UPDATE t SET n = 99999 WHERE k = '" + key + "'")
		l := f.start(job{columns: "k n", key: "k", newest: "n", mode: endpoint.UpdateOnly})
		r, err := l.write(endpoint.Write{Op: endpoint.Merge, Rows: l.batch(l.load.Schema, rows...)})
		f.must(err)
		f.equal("unchanged, superseded and filtered", fmt.Sprint(r.Unchanged, r.Superseded, len(r.Filtered), r.Filtered[0]+r.Filtered[1]), "11997 [5] 2 11007")
		f.Want("SELECT n FROM t WHERE k = '"+strings.Split(rows[9000], "|")[0]+"'", "9000")
	})
}

// refusedAt returns the outcome of a write that creates that many rows, and in which a check refuses two.
func (f *fixture) refusedAt(created, first, second int) string {
	return outcome(endpoint.Result{Created: created, Failed: []endpoint.Failure{{Row: first, Err: errUnchecked}, {Row: second, Err: errUnchecked}}})
}

var errUnchecked = dialect.Refused(dialect.Unchecked, "", "")

func TestALargeWriteIsSortedOnlyWhereItsOrderCannotShow(t *testing.T) {
	const misplaced = "SELECT count(*) FROM (SELECT k, lag(k) OVER (ORDER BY %s) AS before FROM t) t WHERE k < before"
	for name, c := range map[string]struct {
		server, create, order string
		sorted                bool
	}{
		"a plain table":     {sqlite, "CREATE TABLE t (k text PRIMARY KEY, n int)", "rowid", true},
		"numbered rows":     {sqlite, "CREATE TABLE t (id integer PRIMARY KEY, k text UNIQUE, n int)", "id", false},
		"a second key":      {sqlite, "CREATE TABLE t (k text PRIMARY KEY, n int UNIQUE)", "rowid", false},
		"whole numbers":     {postgres, "CREATE TABLE t (k int PRIMARY KEY, n int)", "ctid", true},
		"a serial":          {postgres, "CREATE TABLE t (id serial, k text PRIMARY KEY, n int)", "id", false},
		"a shared sequence": {postgres, "CREATE SEQUENCE s; CREATE TABLE t (id int DEFAULT nextval('s'), k text PRIMARY KEY, n int)", "id", false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.server)
			f.DB.Run(c.create)
			f.load(job{columns: "k n", key: "k"}, shuffled(10_000, "1%05d")...)
			if c.sorted {
				f.Want(fmt.Sprintf(misplaced, c.order), "0")
			} else {
				f.Want("SELECT count(*) FROM t WHERE n + 1 = "+c.order, "10000")
			}
		})
	}
}

func TestAppendsOverlapOnlyWhereTheirOrderCannotShow(t *testing.T) {
	for columns, want := range map[string]int{"k text": 2, "id serial, k text": 1, "k text UNIQUE": 1} {
		f := newFixture(t, postgres)
		f.DB.Run("CREATE TABLE t (" + columns + ")")
		if got := f.start(job{columns: "k", mode: endpoint.Append}).Route(endpoint.Merge).Bulk.Width(); got != want {
			t.Errorf("a table of %s takes %d writes at once, want %d", columns, got, want)
		}
	}
}
