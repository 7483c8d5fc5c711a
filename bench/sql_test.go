//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
)

const (
	keyedPackages = "CREATE TABLE packages (" + packageColumns + ", PRIMARY KEY (tracking_number))"
	newestStaged  = "SELECT DISTINCT ON (tracking_number) * FROM stage ORDER BY tracking_number, updated_at DESC"
	changedKeys   = packageKeys / 100
	// fingerprint is the same for tables with the same rows.
	fingerprint = "SELECT count(*), sum(hashtext(p::text)) FROM packages p"
)

// The plain SQL that Sluice is measured against. Each script starts from a stage that holds the file.
var (
	createScript = "CREATE TABLE packages AS " + newestStaged + "; ALTER TABLE packages ADD PRIMARY KEY (tracking_number);"

	mergeScript = fmt.Sprintf(`MERGE INTO packages t USING (%s) s ON t.tracking_number = s.tracking_number
		WHEN MATCHED AND s.updated_at >= t.updated_at AND (%s) IS DISTINCT FROM (%s) THEN UPDATE SET %s
		WHEN NOT MATCHED THEN INSERT VALUES (s.tracking_number, %[3]s);`,
		newestStaged, eachValue("t.%s", ", "), eachValue("s.%s", ", "), eachValue("%[1]s = s.%[1]s", ", "))

	// Only the rows that are new, or newer or as new and different, are sorted and merged.
	antiJoinScript = fmt.Sprintf(`INSERT INTO packages SELECT DISTINCT ON (tracking_number) * FROM stage s
		WHERE NOT EXISTS (SELECT FROM packages t WHERE t.tracking_number = s.tracking_number
			AND (t.updated_at > s.updated_at OR %s))
		ORDER BY tracking_number, updated_at DESC
		ON CONFLICT (tracking_number) DO UPDATE SET %s;`,
		eachValue("t.%[1]s IS NOT DISTINCT FROM s.%[1]s", " AND "), eachValue("%[1]s = excluded.%[1]s", ", "))
)

func psql(t *testing.T, db *testserver.DB, dir, file, statements string) usage {
	t.Helper()
	text := fmt.Sprintf("CREATE UNLOGGED TABLE stage (%s);\n\\copy stage FROM '%s' CSV HEADER\n%s\nDROP TABLE stage;", packageColumns, file, statements)
	return script(t, dir, text, "psql", "-qX", "-v", "ON_ERROR_STOP=1", db.URL)
}

// A postgresBench starts each timed run from the same state.
type postgresBench struct {
	*testing.T
	db    *testserver.DB
	files string
	state string // the folder of Sluice's job
}

func newPostgresBench(t *testing.T) *postgresBench {
	versusHeader()
	return &postgresBench{T: t, db: testserver.Postgres(t), files: packageFiles(t)}
}

// time returns the median of a run that starts after setup, and the rows that it leaves.
func (b *postgresBench) time(setup func(), run func() usage) (usage, string) {
	return median(func() usage {
		b.db.Run("DROP TABLE IF EXISTS packages")
		b.state = b.TempDir()
		setup()
		b.db.Run("CHECKPOINT")
		return run()
	}), b.db.Text(fingerprint)
}

// race times Sluice against a script, and checks that both leave the same rows.
func (b *postgresBench) race(load, baseline string, most float64, setup func(), theirs, ours func() usage) {
	plain, want := b.time(setup, theirs)
	sluice, got := b.time(setup, ours)
	if got != want {
		b.Errorf("%s: Sluice leaves the rows %s, and the script %s", load, got, want)
	}
	versus(b.T, load, baseline, plain, sluice, most)
}

func (b *postgresBench) psql(file, statements string) func() usage {
	return func() usage { return psql(b.T, b.db, b.files, file, statements) }
}

func (b *postgresBench) sluice(from string, created, updated int64, settings ...string) func() usage {
	return func() usage {
		return wrote(b.T, runSQLJob(b.T, b.state, b.db, packageTransfer(from, settings...)), created, updated)
	}
}

func TestPostgresFirstLoad(t *testing.T) {
	b := newPostgresBench(t)
	first := fromFile(b.files, "first.csv")
	b.race("Into a new table", "stage, DISTINCT ON, key afterwards", 0.5, func() {},
		b.psql("first.csv", createScript), b.sluice(first, packageKeys, 0, "types: "+packageTypes))
	b.race("Into an empty table with its key", "stage and MERGE", 0.5, func() { b.db.Run(keyedPackages) },
		b.psql("first.csv", mergeScript), b.sluice(first, packageKeys, 0))
	occupied := func() { b.db.Run(keyedPackages, "INSERT INTO packages (tracking_number) VALUES ('other')") }
	b.race("Into a keyed table that has other rows", "stage and MERGE", 0.5, occupied,
		b.psql("first.csv", mergeScript), b.sluice(first, packageKeys, 0))
}

func TestPostgresRerun(t *testing.T) {
	b := newPostgresBench(t)
	first, changed := fromFile(b.files, "first.csv"), fromFile(b.files, "changed.csv")
	for _, c := range []struct {
		load, mirror string
		most         float64
	}{
		{"Rerun with 1% changed", "mirror: false", 0.5},
		{"The same with the mirror", "mirror: true", 0.3},
	} {
		loaded := func() { b.sluice(first, packageKeys, 0, c.mirror, "types: "+packageTypes)() }
		b.race(c.load, "stage and anti-join", c.most, loaded, b.psql("changed.csv", antiJoinScript), b.sluice(changed, 0, changedKeys, c.mirror))
		// The first load was one transaction, so every other version of a row is the rerun's work.
		b.db.Want("SELECT sum(n) - max(n) FROM (SELECT count(*) AS n FROM packages GROUP BY xmin::text) versions", fmt.Sprint(changedKeys))
	}
}

func TestPostgresTableToTable(t *testing.T) {
	b := newPostgresBench(t)
	psql(t, b.db, b.files, "first.csv", "CREATE TABLE source AS TABLE stage; VACUUM ANALYZE source;")
	b.race("From a table", "Sluice from the CSV file", 1, func() {},
		b.sluice(fromFile(b.files, "first.csv"), packageKeys, 0, "types: "+packageTypes), b.sluice("{connection: db, table: source}", packageKeys, 0))
}

func TestPostgresRefusedRows(t *testing.T) {
	b := newPostgresBench(t)
	load := func(check string) usage {
		u, _ := b.time(func() { b.db.Run(keyedPackages, "ALTER TABLE packages ADD CHECK ("+check+")") }, func() usage {
			return runSQLJob(t, b.state, b.db, packageTransfer(fromFile(b.files, "first.csv")))
		})
		return u
	}
	versus(t, "With 5% of the rows refused by a constraint", "Sluice with none refused", load("weight >= 0"), load("weight >= 5"), 10)
}

func TestSQLite(t *testing.T) {
	files := packageFiles(t)
	upsert := func(db *testserver.DB, file string) usage {
		return script(t, files, fmt.Sprintf(`CREATE TEMP TABLE stage (%s);
.import --csv --skip 1 --schema temp %s stage
INSERT INTO packages SELECT * FROM stage WHERE true ORDER BY tracking_number
ON CONFLICT (tracking_number) DO UPDATE SET %s WHERE excluded.updated_at >= updated_at AND (%s) IS NOT (%s);`,
			packageColumns, file, eachValue("%[1]s = excluded.%[1]s", ", "), eachValue("%s", ", "), eachValue("excluded.%s", ", ")),
			"sqlite3", "-bail", strings.TrimPrefix(db.URL, "sqlite:"))
	}
	load := func(db *testserver.DB, file string, created, updated int64, settings ...string) usage {
		return wrote(t, runSQLJob(t, t.TempDir(), db, packageTransfer(fromFile(files, file), settings...)), created, updated)
	}
	var theirs, ours *testserver.DB
	keyed := func() *testserver.DB {
		db := testserver.SQLite(t)
		db.Run(keyedPackages)
		return db
	}
	const shell, most = "sqlite3: .import and a sorted upsert", 0.5

	versusHeader()
	plain := median(func() usage { return upsert(keyed(), "first.csv") })
	versus(t, "Into a new table", shell, plain, median(func() usage {
		return load(testserver.SQLite(t), "first.csv", packageKeys, 0, "types: "+packageTypes)
	}), most)
	versus(t, "Into an empty table with its key", shell, plain, median(func() usage { return load(keyed(), "first.csv", packageKeys, 0) }), most)
	versus(t, "Rerun with 1% changed", shell, median(func() usage {
		theirs = keyed()
		upsert(theirs, "first.csv")
		return upsert(theirs, "changed.csv")
	}), median(func() usage {
		ours = keyed()
		load(ours, "first.csv", packageKeys, 0)
		return load(ours, "changed.csv", 0, changedKeys)
	}), most)
	const totals = "SELECT count(*), sum(pieces), sum(status = 'returned'), sum(unixepoch(updated_at)) FROM packages"
	ours.Want(totals, theirs.Text(totals))
}
