//go:build bench

package bench

import (
	"bufio"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The most that one copy may take, and the geometric mean of all, as multiples of DuckDB's time.
const duckEach, duckMean = 1, 0.6

const duckColumns = `{tracking_number: 'text', updated_at: 'timestamp', status: 'text', carrier: 'text', origin: 'text',
	destination: 'text', weight: 'decimal(9,3)', pieces: 'bigint', signed: 'boolean', note: 'text'}`

// duckRows is DuckDB's name for the packages in a file, with their types declared.
func duckRows(file string) string {
	switch filepath.Ext(file) {
	case ".csv":
		return fmt.Sprintf("read_csv('%s', header = true, auto_detect = false, columns = %s)", file, duckColumns)
	case ".jsonl":
		return fmt.Sprintf("read_json('%s', format = 'newline_delimited', columns = %s)", file, duckColumns)
	}
	return fmt.Sprintf("read_parquet('%s')", file)
}

// A duckCopy is one conversion of the packages, which may keep only the newest row of each key.
type duckCopy struct {
	name, from, to string
	newest         bool
}

var duckCopies = []duckCopy{
	{"CSV to Parquet", "csv", "parquet", false},
	{"JSON Lines to CSV", "jsonl", "csv", false},
	{"CSV to Parquet, newest of each key", "csv", "parquet", true},
	{"Parquet to CSV", "parquet", "csv", false},
	{"CSV to JSON Lines", "csv", "jsonl", false},
	{"CSV to CSV", "csv", "csv", false},
}

// statement has DuckDB make the copy, into that file. Its Parquet is in Snappy, as Sluice's is.
func (c duckCopy) statement(out string) string {
	rows := "FROM " + duckRows("in."+c.from)
	if c.newest {
		rows += " QUALIFY row_number() OVER (PARTITION BY tracking_number ORDER BY updated_at DESC) = 1"
	}
	return fmt.Sprintf("COPY (%s) TO '%s';", rows, out)
}

func (c duckCopy) job(out string) string {
	job := fmt.Sprintf("transfers:\n  packages:\n    from: {file: in.%s}\n    to: {file: %s}\n    types: %s\n", c.from, out, packageTypes)
	if c.newest {
		job += "    key: [tracking_number]\n    newest: updated_at\n"
	}
	return job
}

// differences counts the rows in which two files differ. DuckDB leaves the newest rows in no order.
func (c duckCopy) differences(a, b string) string {
	numbered := "SELECT row_number() OVER (), * FROM "
	if c.newest {
		numbered = "FROM "
	}
	return fmt.Sprintf("SELECT count(*) FROM ((%[1]s EXCEPT ALL %[2]s) UNION ALL (%[2]s EXCEPT ALL %[1]s));", numbered+duckRows(a), numbered+duckRows(b))
}

// TestDuckDB makes six copies between files, beside DuckDB's shell. DuckDB writes the inputs that are not CSV, and compares the outputs.
func TestDuckDB(t *testing.T) {
	dir := t.TempDir()
	duckdb := func(sql string) usage { return script(t, dir, sql, "duckdb", "-bail", "-csv", "-noheader") }
	size := func(file string) int64 { return orPanic(os.Stat(filepath.Join(dir, file))).Size() }
	// Neither pays for freeing the file that it wrote the time before.
	anew := func(file string, write func() usage) usage {
		return median(func() usage {
			os.Remove(filepath.Join(dir, file))
			return write()
		})
	}
	t.Logf("DuckDB %s", duckdb("SELECT version();").stdout)
	generate(t, filepath.Join(dir, "in.csv"), func(w *bufio.Writer) { writePackages(w, *fileRows, false) })
	duckdb(duckCopy{from: "csv"}.statement("in.jsonl") + duckCopy{from: "csv"}.statement("in.parquet"))

	row("Copy", "DuckDB", "Its file", "Sluice", "Its file", "Ratio")
	row("---", "--:", "--:", "--:", "--:", "--:")
	product := 1.0
	for _, c := range duckCopies {
		theirFile, ourFile := "theirs."+c.to, "ours."+c.to
		generate(t, filepath.Join(dir, "job.yaml"), func(w *bufio.Writer) { w.WriteString(c.job(ourFile)) })
		theirs := anew(theirFile, func() usage { return duckdb(c.statement(theirFile)) })
		ours := anew(ourFile, func() usage { return measure(t, sluice(t, dir, "run", "job.yaml", "--json", "--state", t.TempDir())) })
		ratio := ours.wall.Seconds() / theirs.wall.Seconds()
		product *= ratio
		row(c.name, theirs, fmt.Sprintf("%.1f MB", float64(size(theirFile))/1e6), ours, fmt.Sprintf("%.1f MB", float64(size(ourFile))/1e6), fmt.Sprintf("%.2f", ratio))

		if n := strings.TrimSpace(string(duckdb(c.differences(theirFile, ourFile)).stdout)); n != "0" {
			t.Errorf("%s: %s rows are in only one of the two files", c.name, n)
		}
		if ratio > duckEach {
			t.Errorf("%s: Sluice takes %.2f times as long as DuckDB, want at most %v", c.name, ratio, duckEach)
		}
		// The size of text follows from its values, except that DuckDB's JSON drops the zeros at the end of a decimal.
		if c.to == "parquet" && size(ourFile) > size(theirFile) {
			t.Errorf("%s: Sluice writes %d bytes, want at most DuckDB's %d", c.name, size(ourFile), size(theirFile))
		}
	}
	mean := math.Pow(product, 1/float64(len(duckCopies)))
	row("Geometric mean", "", "", "", "", fmt.Sprintf("%.2f", mean))
	if mean > duckMean {
		t.Errorf("the geometric mean of the ratios is %.2f, want at most %v", mean, duckMean)
	}
}
