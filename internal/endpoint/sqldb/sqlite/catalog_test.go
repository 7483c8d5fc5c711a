package sqlite_test

import (
	"testing"

	"github.com/sluice/sluice/internal/endpoint/sqldb"
	"github.com/sluice/sluice/internal/testserver"
)

func TestATableSaysHowItNumbersItsRows(t *testing.T) {
	for columns, want := range map[string]struct{ reuses, needed bool }{
		"(id integer PRIMARY KEY)":               {reuses: true},
		"(id INTEGER PRIMARY KEY autoincrement)": {},
		"(id int NOT NULL PRIMARY KEY)":          {needed: true},
		"(id integer PRIMARY KEY) WITHOUT ROWID": {needed: true},
	} {
		db := testserver.SQLite(t)
		db.Run("CREATE TABLE t " + columns)
		store, err := sqldb.Open(t.Context(), db.URL, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		table, err := store.Destination(t.Context(), "T")
		if err != nil {
			t.Fatal(err)
		}
		if d := table.Describe(); d.Identity != "id" || d.ReusesIDs != want.reuses || d.Schema[0].Needed != want.needed {
			t.Errorf("%s is described as %+v", columns, d)
		}
	}
}
