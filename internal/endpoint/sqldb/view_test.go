package sqldb_test

import (
	"fmt"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

var (
	events      = job{table: "events", columns: "id:int parcel status", key: "id"}
	parcels     = job{table: "parcels", columns: "parcel status", key: "parcel"}
	trackingLog = endpoint.View{Name: "tracking_log", Child: "events", Parent: "parcels", Join: []string{"parcel"}}
)

// maintain returns whether the view exists, and how many children wait.
func (f *fixture) maintain(v endpoint.View) string {
	f.Helper()
	f.must(f.store.CheckView(f.Context(), v))
	exists, err := f.store.EnsureView(f.Context(), v)
	f.must(err)
	waiting, err := f.store.Waiting(f.Context(), v)
	f.must(err)
	return fmt.Sprint(exists, waiting)
}

func TestAChildAppearsOnceItsParentIsThere(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.equal("no tables", f.maintain(trackingLog), "false 0")
		f.load(events, "1|A|sorted", "2|B|lost")
		f.equal("children alone", f.maintain(trackingLog), "false 2")
		f.load(parcels, "A|open")
		f.equal("one parent", f.maintain(trackingLog), "true 1")
		f.Want("SELECT id, parcel, status, parcels_status FROM tracking_log", "1|A|sorted|open")
		f.load(parcels, "B|closed")
		f.Want("SELECT count(*) FROM tracking_log", "2")

		shaped := trackingLog
		shaped.Columns = []endpoint.ViewColumn{{Name: "state", From: "parent.status"}, {Name: "event", From: "child.ID"}}
		f.equal("both parents", f.maintain(shaped), "true 0")
		f.equal("rows", f.read("tracking_log"), "closed|2 open|1")
	})
}

func TestAViewKeepsItsGrantsAndIsRedefinedOnlyWhenItChanges(t *testing.T) {
	f := newFixture(t, postgres)
	f.load(events, "1|A|sorted")
	f.load(parcels, "A|open")
	f.maintain(trackingLog)
	f.DB.Run("GRANT SELECT ON tracking_log TO pg_monitor")
	reader := f.begin("SELECT * FROM tracking_log")
	f.maintain(trackingLog) // which would wait for the reader
	f.must(reader.Commit())

	shaped := trackingLog
	shaped.Columns = []endpoint.ViewColumn{{Name: "state", From: "parent.status"}}
	f.maintain(shaped)
	f.Want("SELECT has_table_privilege('pg_monitor', 'tracking_log', 'SELECT')", "true")
}

func TestMistakesInAView(t *testing.T) {
	on(t, writable, func(f *fixture) {
		f.DB.Run("CREATE TABLE events (id int, parcel int)", "CREATE TABLE parcels (id date, parcel int)", "CREATE TABLE precious (n int)")
		from := func(source string) func(*endpoint.View) {
			return func(v *endpoint.View) { v.Columns = []endpoint.ViewColumn{{Name: "x", From: source}} }
		}
		for want, change := range map[string]func(*endpoint.View){
			"there is a table of that name":       func(v *endpoint.View) { v.Name = "precious" },
			`did you mean "parcel"?`:              func(v *endpoint.View) { v.Join = []string{"parcels"} },
			"so it cannot join them":              func(v *endpoint.View) { v.Join = []string{"id"} },
			"write child.COLUMN or parent.COLUMN": from("events.id"),
			`table parcels has no column "size"`:  from("parent.size"),
		} {
			v := trackingLog
			change(&v)
			f.fails(f.store.CheckView(f.Context(), v), fault.Invalid, want)
			_, err := f.store.EnsureView(f.Context(), v)
			f.fails(err, fault.Invalid, want)
		}
		f.Want("SELECT count(*) FROM precious", "0")
	})
}

func TestAJoinColumnTakesItsParentsTypeAndCollation(t *testing.T) {
	f := newFixture(t, postgres)
	f.DB.Run(`CREATE TABLE parent (no varchar(20) COLLATE "POSIX" PRIMARY KEY)`)
	for parent, want := range map[string]string{"parent": "character varying|20|POSIX|YES", "missing": "text|NULL|C|YES"} {
		d := f.destination("child_of_" + parent)
		schema, err := d.Propose(data.Schema{{Name: "NO", Type: data.Type{Kind: data.Text}, Join: &data.Join{Parent: parent, Columns: 1}}}, nil)
		f.must(err)
		l := f.startPlanned(d, endpoint.Load{Mode: endpoint.Replace, Schema: schema, Newest: -1})
		f.equal("load", l.send(endpoint.Merge, "a", "NULL"), "created 2")
		l.commit()
		f.Want("SELECT data_type, character_maximum_length, collation_name, is_nullable FROM information_schema.columns WHERE table_name = 'child_of_"+parent+"'", want)
	}
}
