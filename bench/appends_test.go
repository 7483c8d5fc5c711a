//go:build bench

package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
)

// TestAppends loads rows that have no key. Its baselines would double them if they were run again.
func TestAppends(t *testing.T) {
	s := usualShape(1_000_000)
	dir, create := s.file(t), fmt.Sprintf("CREATE TABLE new_rows (%s)", s.declarations())
	ours := func(t *testing.T, to string, flags ...string) usage {
		args := append([]string{"copy", "in.csv", to, "--json", "--state", t.TempDir()}, flags...)
		return wrote(t, measure(t, sluice(t, dir, args...)), int64(s.rows), 0)
	}
	race := func(name, baseline string, open func(testing.TB) *testserver.DB, theirs func(t *testing.T, url string) usage) {
		fresh := func(load func(t *testing.T, url string) usage) usage {
			return sample(t, func(t *testing.T) usage {
				db := open(t)
				db.Run(create)
				defer db.Want("SELECT count(*) FROM new_rows", fmt.Sprint(s.rows))
				return load(t, db.URL)
			})
		}
		rank(name, baseline, fresh(theirs), fresh(func(t *testing.T, url string) usage { return ours(t, url, "--table", "new_rows") }))
	}
	race("PostgreSQL", `psql: \copy`, testserver.Postgres, func(t *testing.T, url string) usage {
		return script(t, dir, `\copy new_rows FROM in.csv CSV HEADER`, "psql", "-qX", "-v", "ON_ERROR_STOP=1", url)
	})
	race("SQLite", "sqlite3: .import", testserver.SQLite, func(t *testing.T, url string) usage {
		return script(t, dir, ".import --csv --skip 1 in.csv new_rows", "sqlite3", "-bail", strings.TrimPrefix(url, "sqlite:"))
	})
	rank("A folder of chunks", "encoding/csv, to one file",
		sample(t, func(t *testing.T) usage {
			return measure(t, libraryLoop(t, filepath.Join(dir, "in.csv"), filepath.Join(t.TempDir(), "out.csv"), names(s.columns)))
		}),
		sample(t, func(t *testing.T) usage { return ours(t, t.TempDir()+"/") }))
	showRanking(t, 1.2)
}
