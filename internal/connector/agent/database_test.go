package agent

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/sluice/sluice/internal/connector/wire"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// offering opens a SQLite file with the tables orders and salaries, as a connector with that offer would.
func offering(t *testing.T, offer job.Offer) (d *database, path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "erp.db")
	db, err := sqlite3.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	err = db.Exec("create table orders (id integer primary key); create table salaries (id integer primary key)")
	if err != nil {
		t.Fatal(err)
	}
	offer.Name, offer.URL = "erp", job.Secret("sqlite:"+path)
	h := &host{file: &job.Connector{Name: "plant", Connections: []job.Offer{offer}}}
	d, err = h.database(t.Context(), new(visit), "erp", "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.close)
	return d, path
}

func TestOnlyWhatIsOfferedCanBeRead(t *testing.T) {
	orders := job.Offer{Tables: []string{"orders"}}
	for _, tc := range []struct {
		name    string
		offer   job.Offer
		source  wire.Source
		refusal string
	}{
		{"a listed table", orders, wire.Source{Table: "ORDERS"}, ""},
		{"one that is not listed", orders, wire.Source{Table: "salaries"}, "does not serve table"},
		{"any, with a star", job.Offer{Tables: []string{job.AllTables}}, wire.Source{Table: "salaries"}, ""},
		{"a query", orders, wire.Source{Query: "select id from orders"}, "takes no queries"},
		{"a query, where they are offered", job.Offer{Queries: true}, wire.Source{Query: "select id from orders"}, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			d, path := offering(t, tc.offer)
			described, err := d.describeSource(t.Context(), tc.source)
			if (err == nil) != (tc.refusal == "") || !strings.Contains(fmt.Sprint(err), tc.refusal) {
				t.Errorf("got %v, want %q", err, tc.refusal)
			}
			if strings.Contains(described.Place.Store, path) {
				t.Errorf("the place %s says where the database is", described.Place)
			}
		})
	}
}

func TestWritingMustBeOffered(t *testing.T) {
	for _, write := range []bool{false, true} {
		d, _ := offering(t, job.Offer{Tables: []string{"orders"}, Write: write})
		err := d.checkWritable()
		if (err == nil) != write {
			t.Errorf("with write: %t, got %v", write, err)
		}
	}
}

func TestADatabaseOtherThanTheHubExpectsIsRefused(t *testing.T) {
	live, _ := offering(t, job.Offer{})
	test, _ := offering(t, job.Offer{})
	_, err := test.host.database(t.Context(), test.visit, "erp", live.identity)
	if !strings.Contains(fmt.Sprint(err), "leads to another database") {
		t.Errorf("got %v", err)
	}
}

func TestAFailureDoesNotSayWhereTheDatabaseIs(t *testing.T) {
	d, path := offering(t, job.Offer{})
	f := failureOf(&fault.Error{Msg: "cannot read " + path, Err: errors.New("login sa failed")}, d)
	if f.Msg != "cannot read connector://plant/erp" || strings.Contains(fmt.Sprint(f), "login sa") {
		t.Errorf("got %+v", f)
	}
}
