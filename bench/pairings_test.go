//go:build bench

package bench

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testserver"
)

// A place is one kind of source and destination. It makes an empty one for a shape.
type place struct {
	name string
	make func(t *testing.T, s shape) (location string)
	// readOnly places are filled by fill.
	fill func(t *testing.T, s shape, dir string) (location string)
}

func filePlace(name, extension string) place {
	return place{name: name, make: func(t *testing.T, _ shape) string { return filepath.Join(t.TempDir(), "rows."+extension) }}
}

func sqlPlace(name string, open func(testing.TB) *testserver.DB) place {
	return place{name: name, make: func(t *testing.T, s shape) string {
		db := open(t)
		db.Run(s.createTable())
		return db.URL
	}}
}

const remote = "connector://plant/erp"

var places = []place{
	filePlace("CSV", "csv"), filePlace("JSON Lines", "jsonl"), filePlace("Parquet", "parquet"), filePlace("Excel", "xlsx"),
	sqlPlace("SQLite", testserver.SQLite), sqlPlace("PostgreSQL", testserver.Postgres),
	{name: "Dataverse", make: func(t *testing.T, s shape) string { return s.environment(t) }},
	{name: "Connector", make: func(t *testing.T, s shape) string {
		db := testserver.Postgres(t)
		db.Run(s.createTable())
		return remote + " " + db.URL
	}},
	{name: "MySQL", fill: func(t *testing.T, s shape, dir string) string {
		db := testserver.MySQL(t)
		db.Run(strings.Replace(s.createTable(), "code text", "code varchar(20)", 1),
			fmt.Sprintf("LOAD DATA INFILE '%s' INTO TABLE new_rows FIELDS TERMINATED BY ',' IGNORE 1 LINES", shared(t, filepath.Join(dir, "in.csv"))))
		return db.URL
	}},
}

// shared returns a copy of a file that a server's own account can read.
func shared(t *testing.T, path string) string {
	copied := orPanic(os.CreateTemp("", "sluice-bench-"))
	t.Cleanup(func() { os.Remove(copied.Name()) })
	orPanic(copied.Write(orPanic(os.ReadFile(path))))
	noError(cmp.Or(copied.Chmod(0o644), copied.Close()))
	return copied.Name()
}

// transfer times a job that moves the shape's rows from one location to another.
func (s shape) transfer(t *testing.T, from, to string) usage {
	dir, hub := t.TempDir(), testserver.FreeAddress(t)
	var connections, offers string
	end := func(name, location string) string {
		if database, ok := strings.CutPrefix(location, remote+" "); ok {
			offers += fmt.Sprintf("%s: {url: %q, tables: new_rows, write: true}, ", name, database)
			location = "connector://plant/" + name
		} else if filepath.IsAbs(location) {
			return fmt.Sprintf("%q", location)
		}
		connections += fmt.Sprintf("%s: %q, ", name, location)
		return fmt.Sprintf("{connection: %s, table: new_rows}", name)
	}
	job := fmt.Sprintf("transfers: {t: {from: %s, to: %s, fields: {%s}", end("a", from), end("b", to), listOf(s.columns, func(c column) string { return c.name + ": " + c.name }))
	if !filepath.IsAbs(to) {
		job += ", key: code"
	}
	generate(t, filepath.Join(dir, "job.yaml"), func(w *bufio.Writer) {
		fmt.Fprintf(w, "hub: {listen: %q, connectors: {plant: sesame}}\nconnections: {%s}\n%s}}", hub, connections, job)
	})
	if offers != "" {
		generate(t, filepath.Join(dir, "connector.yaml"), func(w *bufio.Writer) {
			fmt.Fprintf(w, "hub: ws://%s\nname: plant\ntoken: sesame\nconnections: {%s}", hub, offers)
		})
		connector := sluice(t, dir, "connector", "connector.yaml")
		noError(connector.Start())
		defer connector.Wait()
		defer connector.Process.Kill()
	}
	return wrote(t, measure(t, sluice(t, dir, "run", "job.yaml", "--json")), int64(s.rows), 0)
}

// pairings times each source into each destination, prints a table of cell's
// answers, and passes it the time of the source to CSV and of CSV to the destination.
func pairings(t *testing.T, rows int, cell func(from, to string, took, reading, writing, plain usage) string) {
	s := usualShape(rows)
	dir := s.file(t)
	head, rule := []any{"From, to"}, []any{"---"}
	for _, to := range places {
		if to.make != nil {
			head, rule = append(head, to.name), append(rule, "--:")
		}
	}
	table := [][]any{head, rule}
	fromCSV := map[string]usage{}
	for _, from := range places {
		t.Run(from.name, func(t *testing.T) {
			var source string
			if from.fill != nil {
				source = from.fill(t, s, dir)
			} else {
				source = from.make(t, s)
				s.transfer(t, filepath.Join(dir, "in.csv"), source)
			}
			line := []any{from.name}
			var toCSV usage
			for _, to := range places {
				if to.make == nil {
					continue
				}
				took := sample(t, func(t *testing.T) usage { return s.transfer(t, source, to.make(t, s)) })
				if from.name == "CSV" {
					fromCSV[to.name] = took
				}
				if to.name == "CSV" {
					toCSV = took
				}
				line = append(line, cell(from.name, to.name, took, toCSV, fromCSV[to.name], fromCSV["CSV"]))
			}
			table = append(table, line)
		})
	}
	for _, line := range table {
		row(line...)
	}
}

// TestPairingsSmall shows the fixed cost of each pairing, in milliseconds.
func TestPairingsSmall(t *testing.T) {
	pairings(t, 100, func(from, to string, took, _, _, _ usage) string {
		// A job waits for its connector's next attempt, and copy has no connectors.
		if took.wall > 100*time.Millisecond && from != "Connector" && to != "Connector" {
			t.Errorf("%s to %s takes %s, and the target is 100 ms", from, to, took.wall)
		}
		return fmt.Sprint(took.wall.Milliseconds())
	})
}

// TestPairingsLarge shows seconds. Other benchmarks race each end against a peer, so
// here the baseline is the sum of the two ends: a pairing should cost nothing of its own.
func TestPairingsLarge(t *testing.T) {
	worst := 0.0
	pairings(t, 1_000_000, func(from, to string, took, reading, writing, plain usage) string {
		ratio := took.wall.Seconds() / (reading.wall + writing.wall - plain.wall).Seconds()
		worst = max(worst, ratio)
		if ratio > farthest {
			t.Errorf("%s to %s takes %.2f times as long as its ends", from, to, ratio)
		}
		return fmt.Sprintf("%.1f", took.wall.Seconds())
	})
	fmt.Printf("The worst takes %.2f times as long as its ends.\n", worst)
}
