//go:build bench

package bench

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/testserver"
)

// A column has a type in SQL and in Dataverse, and a way to make up a value.
type column struct {
	name, sql string
	dataverse simulator.Column
	value     func(r *rand.Rand, row int) string
}

func textColumn(name string, value func(r *rand.Rand, row int) string) column {
	return column{name, "text", simulator.Column{Type: simulator.Text}, value}
}

// anyColumn returns the nth of a cycle of columns of five types.
func anyColumn(n int) column {
	name := fmt.Sprint("c", n)
	return []column{
		textColumn(name, func(r *rand.Rand, _ int) string { return depots[r.IntN(len(depots))] }),
		{name, "int", simulator.Column{Type: simulator.Integer}, func(r *rand.Rand, _ int) string { return fmt.Sprint(r.IntN(10_000)) }},
		{name, "numeric(9,2)", simulator.Column{Type: simulator.Decimal, Precision: 2}, func(r *rand.Rand, _ int) string {
			return fmt.Sprintf("%d.%02d", r.IntN(1000), r.IntN(100))
		}},
		{name, "date", simulator.Column{Type: simulator.DateTime, Behavior: simulator.DateOnly}, func(r *rand.Rand, _ int) string {
			return fmt.Sprintf("%d-%02d-%02d", 1990+r.IntN(36), 1+r.IntN(12), 1+r.IntN(28))
		}},
		textColumn(name, func(r *rand.Rand, _ int) string { return fmt.Sprintf("ref %08d", r.IntN(1e8)) }),
	}[n%5]
}

// A shape is a table to load. Its first columns are the key.
type shape struct {
	name        string
	rows, keyed int
	columns     []column
	// loaded is how many rows the destination ends with.
	loaded int
}

func newShape(name string, rows, others int, key ...column) shape {
	s := shape{name: name, rows: rows, keyed: len(key), columns: key, loaded: rows}
	for n := range others {
		s.columns = append(s.columns, anyColumn(n))
	}
	return s
}

var scatteredKey = textColumn("code", func(_ *rand.Rand, row int) string { return trackingNumber(row) })

func usualShape(rows int) shape { return newShape("Ten columns", rows, 9, scatteredKey) }

func withRejects(rows int) shape {
	s := newShape("5% rejects", rows, 9, scatteredKey)
	s.loaded, s.columns[2].value = rows/20*19, func(_ *rand.Rand, row int) string {
		if row%20 == 7 {
			return "many"
		}
		return fmt.Sprint(row % 9973)
	}
	return s
}

// unusualShapes each make a file of about 100 MB.
func unusualShapes() []shape {
	long := newShape("Long text", 10_000, 2, scatteredKey)
	long.columns = append(long.columns, column{"body", "text", simulator.Column{Type: simulator.Memo}, func(r *rand.Rand, _ int) string {
		var b strings.Builder
		for b.Len() < 10_000 {
			fmt.Fprintf(&b, "%s said \"\"%s\"\" to parcel %d,\n", carriers[r.IntN(len(carriers))], statuses[r.IntN(len(statuses))], r.IntN(1e6))
		}
		return `"` + b.String() + `"`
	}})
	composite := newShape("A key of three columns", 1_000_000, 7,
		textColumn("depot", func(_ *rand.Rand, row int) string { return depots[row%len(depots)] }),
		textColumn("code", func(_ *rand.Rand, row int) string { return trackingNumber(row / 24) }),
		column{"line", "int", simulator.Column{Type: simulator.Integer}, func(_ *rand.Rand, row int) string { return fmt.Sprint(row % 3) }})
	repeats := newShape("Every row a repeat", 1_000_000, 9, textColumn("code", func(_ *rand.Rand, row int) string { return trackingNumber(row % 1000) }))
	repeats.loaded = 1000
	return []shape{newShape("200 columns", 50_000, 199, scatteredKey), long, composite, withRejects(1_000_000), repeats}
}

func listOf(columns []column, spell func(column) string) string {
	var items []string
	for _, c := range columns {
		items = append(items, spell(c))
	}
	return strings.Join(items, ",")
}

func names(columns []column) string { return listOf(columns, func(c column) string { return c.name }) }

func (s shape) key() string { return names(s.columns[:s.keyed]) }

func (s shape) declarations() string {
	return listOf(s.columns, func(c column) string { return c.name + " " + c.sql })
}

func (s shape) createTable() string {
	return fmt.Sprintf("CREATE TABLE new_rows (%s, PRIMARY KEY (%s))", s.declarations(), s.key())
}

// file writes the shape's rows to in.csv in a new folder, and returns the folder.
func (s shape) file(t *testing.T) string {
	dir := t.TempDir()
	generate(t, filepath.Join(dir, "in.csv"), func(w *bufio.Writer) {
		fmt.Fprintln(w, names(s.columns))
		r := rand.New(rand.NewPCG(3, 4))
		for row := range s.rows {
			fmt.Fprintln(w, listOf(s.columns, func(c column) string { return c.value(r, row) }))
		}
	})
	return dir
}

// environment starts a simulator with no costs that has the shape as the table new_rows, and returns its location.
func (s shape) environment(t *testing.T) string {
	table := simulator.Table{Name: "new_rows", Set: "new_rowses", PrimaryName: "code"}
	for _, c := range s.columns {
		c.dataverse.Name = c.name
		table.Columns = append(table.Columns, c.dataverse)
	}
	environment, err := simulator.New(simulator.Config{Tables: []simulator.Table{table}})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(environment)
	t.Cleanup(func() {
		server.Close()
		environment.Close()
	})
	return "dataverse+" + server.URL
}

// sample returns the median of a measurement that leaves nothing behind, since each repeat is a subtest.
func sample(t *testing.T, once func(t *testing.T) usage) usage {
	return median(func() (u usage) {
		if !t.Run("repeat", func(t *testing.T) { u = once(t) }) {
			t.FailNow()
		}
		return u
	})
}

// copyTo times a keyed copy into new_rows, and checks its count.
func (s shape) copyTo(t *testing.T, dir, from, to string) usage {
	return wrote(t, measure(t, sluice(t, dir, "copy", from, to, "--table", "new_rows", "--key", s.key(), "--json", "--state", t.TempDir())), int64(s.loaded), 0)
}

// upsert is plain SQL that loads the stage as Sluice would, but for saying what it left out.
func (s shape) upsert(numeric string) string {
	values := listOf(s.columns, func(c column) string {
		if c.sql == "int" {
			return "CAST(" + c.name + " AS int)"
		}
		return c.name
	})
	filter := "true"
	if s.loaded < s.rows && s.loaded > s.rows/2 {
		filter = fmt.Sprintf(numeric, s.columns[2].name)
	}
	return values + " FROM stage WHERE " + filter + " ORDER BY " + s.key()
}

// TestShapes loads and reads tables that are unlike those of the other benchmarks.
func TestShapes(t *testing.T) {
	for _, s := range unusualShapes() {
		t.Run(s.name, func(t *testing.T) {
			dir := s.file(t)
			t.Run("files", func(t *testing.T) { s.files(t, dir) })
			t.Run("PostgreSQL", func(t *testing.T) { s.postgres(t, dir) })
			t.Run("SQLite", func(t *testing.T) { s.sqlite(t, dir) })
			t.Run("Dataverse", func(t *testing.T) {
				ours := sample(t, func(t *testing.T) usage { return s.copyTo(t, dir, "in.csv", s.environment(t)) })
				// The limit of TestDataverseClientCost, which is for 100 bytes a row.
				size := orPanic(os.Stat(filepath.Join(dir, "in.csv"))).Size()
				ours.wall = ours.cpu
				rank(s.name+": CSV to Dataverse, in CPU", "25 µs for each 100 bytes", usage{wall: time.Duration(size) * 250}, ours)
			})
		})
	}
	showRanking(t, farthest)
}

func (s shape) files(t *testing.T, dir string) {
	for _, c := range []fileCopy{{from: "in.csv", to: "out.csv"}, {from: "in.csv", to: "out.jsonl"}, {from: "out.jsonl", to: "out.csv"}, {from: "in.csv", to: "out.parquet"}, {from: "out.parquet", to: "out.csv"}} {
		from, to := filepath.Join(dir, c.from), filepath.Join(dir, c.to)
		library := median(func() usage { return measure(t, libraryLoop(t, from, to, names(s.columns))) })
		ours := median(func() usage {
			return wrote(t, measure(t, sluice(t, dir, "copy", from, to, "--json")), int64(s.rows), 0)
		})
		rank(fmt.Sprintf("%s: %s to %s", s.name, filepath.Ext(from)[1:], filepath.Ext(to)[1:]), "the library's loop", library, ours)
	}
}

// stage declares a table that takes every row of the file, the bad ones too.
func (s shape) stage() string { return strings.ReplaceAll(s.declarations(), " int", " text") }

func (s shape) postgres(t *testing.T, dir string) {
	db := testserver.Postgres(t)
	psql := func(text string) usage { return script(t, dir, text, "psql", "-qX", "-v", "ON_ERROR_STOP=1", db.URL) }
	fresh := func(load func() usage) usage {
		defer db.Want("SELECT count(*) FROM new_rows", fmt.Sprint(s.loaded))
		return median(func() usage {
			db.Run("DROP TABLE IF EXISTS new_rows", s.createTable(), "CHECKPOINT")
			return load()
		})
	}
	rank(s.name+": CSV to PostgreSQL", "psql: stage and insert", fresh(func() usage {
		return psql(fmt.Sprintf("CREATE UNLOGGED TABLE stage (%s);\n\\copy stage FROM in.csv CSV HEADER\nINSERT INTO new_rows SELECT DISTINCT ON (%s) %s; DROP TABLE stage;",
			s.stage(), s.key(), s.upsert("%s ~ '^[0-9]+$'")))
	}), fresh(func() usage { return s.copyTo(t, dir, "in.csv", db.URL) }))
	db.Run("VACUUM new_rows")
	s.export(t, dir, db, "PostgreSQL", `psql: \copy`, func() usage { return psql(`\copy new_rows TO out.csv CSV HEADER`) })
}

func (s shape) sqlite(t *testing.T, dir string) {
	var db *testserver.DB
	shell := func(text string) usage {
		return script(t, dir, text, "sqlite3", "-bail", strings.TrimPrefix(db.URL, "sqlite:"))
	}
	fresh := func(load func() usage) usage {
		defer func() { db.Want("SELECT count(*) FROM new_rows", fmt.Sprint(s.loaded)) }()
		return median(func() usage {
			db = testserver.SQLite(t)
			db.Run(s.createTable())
			return load()
		})
	}
	rank(s.name+": CSV to SQLite", "sqlite3: import and insert", fresh(func() usage {
		return shell(fmt.Sprintf("CREATE TEMP TABLE stage (%s);\n.import --csv --skip 1 --schema temp in.csv stage\nINSERT OR REPLACE INTO new_rows SELECT %s;",
			s.stage(), s.upsert("%s NOT GLOB '*[^0-9]*'")))
	}), fresh(func() usage { return s.copyTo(t, dir, "in.csv", db.URL) }))
	s.export(t, dir, db, "SQLite", "sqlite3: csv mode", func() usage { return shell(".mode csv\n.output out.csv\nSELECT * FROM new_rows;") })
}

func (s shape) export(t *testing.T, dir string, db *testserver.DB, server, baseline string, theirs func() usage) {
	if s.loaded < s.rows {
		return // what is left is an ordinary table
	}
	rank(s.name+": "+server+" to CSV", baseline, median(theirs), median(func() usage {
		return wrote(t, measure(t, sluice(t, dir, "copy", db.URL, "out.csv", "--from-table", "new_rows", "--json")), int64(s.loaded), 0)
	}))
}
