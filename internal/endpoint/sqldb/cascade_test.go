package sqldb_test

import (
	"fmt"
	"testing"

	"github.com/sluice/sluice/internal/endpoint"
)

// cascade returns what deleting rows of t by their id would take, as id>table:cells.
func (f *fixture) cascade(want map[string][]string, ids ...string) string {
	f.Helper()
	d := f.destination("t")
	all, err := d.(endpoint.Cascader).Cascade(f.Context(), []string{"id"}, f.batch(d.Describe().Schema[:1], ids...), want)
	f.must(err)
	var rows []string
	for _, dependents := range all {
		for i, cells := range spell(dependents.Rows) {
			rows = append(rows, fmt.Sprintf("%s>%s:%s", ids[dependents.Keys[i]], dependents.Table, cells))
		}
	}
	return sorted(rows)
}

func TestACascadeIsFollowedToAnyDepth(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (id int PRIMARY KEY, code varchar(9) UNIQUE)", "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL), (4, 'd')",
			"CREATE TABLE orders (code varchar(9) REFERENCES t (code) ON DELETE CASCADE, no int, day date, PRIMARY KEY (no, day))",
			"INSERT INTO orders VALUES ('a', 10, '2026-01-01'), ('a', 11, '2026-01-01'), ('b', 20, '2026-01-02')",
			"CREATE TABLE lines (day date, no int, FOREIGN KEY (no, day) REFERENCES orders ON DELETE CASCADE)",
			"INSERT INTO lines VALUES ('2026-01-01', 10), ('2026-01-01', 10), ('2026-01-01', 11)",
			"CREATE TABLE kept (id int REFERENCES t ON DELETE SET NULL)", "INSERT INTO kept VALUES (4)")
		f.equal("with no columns", f.cascade(nil, "1", "2", "3", "4", "5"), "1>lines: 1>orders: 2>orders:")
		f.equal("with some", f.cascade(map[string][]string{"orders": {"no"}}, "2", "1"), "1>lines: 1>orders:10 1>orders:11 2>orders:20")
	})
}

// SQL Server refuses to create such keys.
func TestACascadeThroughARingEnds(t *testing.T) {
	on(t, []string{sqlite, postgres}, func(f *fixture) {
		f.DB.Run("CREATE TABLE t (id int PRIMARY KEY, boss bigint REFERENCES t ON DELETE CASCADE)",
			"CREATE TABLE team (id int PRIMARY KEY, head int REFERENCES t ON DELETE CASCADE)",
			"ALTER TABLE t ADD team int REFERENCES team ON DELETE CASCADE",
			"INSERT INTO t (id, boss) VALUES (1, 1), (2, 1), (3, 2), (4, 5), (5, 4), (6, NULL), (7, NULL), (8, 8)",
			"INSERT INTO team VALUES (60, 6)", "UPDATE t SET team = 60 WHERE id IN (6, 7)")
		f.equal("rows", f.cascade(map[string][]string{"t": {"id"}}, "1", "4", "6"), "1>t:2 1>t:3 4>t:5 6>t:7 6>team:")
		f.equal("a row that refers to itself", f.cascade(nil, "8"), "")
	})
}

func TestACascadeBetweenPartitionedTables(t *testing.T) {
	f := newFixture(t, postgres)
	f.DB.Run("CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id)", "CREATE TABLE low PARTITION OF t DEFAULT",
		"CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE) PARTITION BY RANGE (id)", "CREATE TABLE some_children PARTITION OF child DEFAULT",
		"CREATE TABLE direct (id int REFERENCES low ON DELETE CASCADE)",
		"INSERT INTO t VALUES (1), (2)", "INSERT INTO child VALUES (1)", "INSERT INTO direct VALUES (2)")
	f.equal("rows", f.cascade(nil, "1", "2"), "1>child: 2>direct:")
}

func TestRowsThatCannotBeSeenAreTakenToCascade(t *testing.T) {
	f := newFixture(t, postgres)
	f.DB.Run("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)",
		"CREATE TABLE denied (id int PRIMARY KEY REFERENCES t ON DELETE CASCADE)", "CREATE TABLE below (id int REFERENCES denied ON DELETE CASCADE)",
		"CREATE TABLE guarded (id int REFERENCES t ON DELETE CASCADE)", "ALTER TABLE guarded ENABLE ROW LEVEL SECURITY")
	f.asUser("GRANT ALL ON t, guarded TO %s")
	f.equal("rows", f.cascade(map[string][]string{"guarded": {"id"}}, "1", "2"), "1>below: 1>denied: 1>guarded:NULL")
}

func TestATableWithNoCascadeIsNotAsked(t *testing.T) {
	f := newFixture(t, postgres)
	f.DB.Run("CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE child (id int REFERENCES t)")
	d := f.destination("t")
	f.DB.Run("DROP TABLE t, child") // so any query would fail
	all, err := d.(endpoint.Cascader).Cascade(f.Context(), []string{"id"}, f.batch(d.Describe().Schema, "1"), nil)
	f.must(err)
	f.equal("dependents", fmt.Sprint(all), "[]")
}
