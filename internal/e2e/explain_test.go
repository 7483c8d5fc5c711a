package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/explain"
	"github.com/sluice/sluice/internal/simulator"
)

func (w *workspace) explain(args ...string) (e explain.Explanation) {
	w.t.Helper()
	p := w.run(0, append([]string{"explain", "job.yaml", "--json"}, args...)...)
	if err := json.Unmarshal(p.stdout.Bytes(), &e); err != nil {
		w.t.Fatal(err)
	}
	return e
}

func TestExplainTellsWhatBecameOfEachRow(t *testing.T) {
	t.Parallel()
	crm, location := serveDataverse(t, simulator.Config{Plugin: simulator.RefuseContaining("lastname", "Refused")})
	w := newWorkspace(t)
	w.write("job.yaml", `connections: {crm: "`+location+`"}
maps: {sex: {values: {m: Male, f: Female}}}
transfers:
  people:
    from: in.csv
    to: {connection: crm, table: contact}
    key: emailaddress1
    where: =Kind <> 'test'
    deletes: true
    max_deletes: 1
    fields: {emailaddress1: Mail, lastname: "=Upper(Left(Name, 1)) & Copy(Name, 1, 40)", gendercode: "=Map('sex', Sex)"}`)
	const rows = "twice@x,first,m,\ntwice@x,second,f,\ntest@x,tester,m,test\nmiss@x,odd,x,\nrefused@x,refused,m,\nedited@x,kept,m,\ncut@x,short\n"
	w.write("in.csv", strings.ReplaceAll("Mail,Name,Sex,Kind\ngone@x,gone,m,\nchanged@x,a name that is longer than a digest,m,\n"+rows, ",\n", ",real\n"))
	if e := w.explain("people", "--key", "twice@x"); e.Outcome != "absent" || e.Run != "" {
		t.Errorf("before any run it is %s, in run %q", e.Outcome, e.Run)
	}
	first := w.run(3, "run", "job.yaml", "--json").summary().Run
	w.write("in.csv", strings.ReplaceAll("Mail,Name,Sex,Kind\nchanged@x,after,m,\n"+rows, ",\n", ",real\n"))
	second := w.run(3, "run", "job.yaml", "--json", "--allow-deletes").summary().Run
	for _, row := range crm.Rows("contact") {
		if row["emailaddress1"] == "edited@x" && crm.Edit("contact", row["contactid"].(string), map[string]any{"lastname": "Theirs"}) != nil {
			t.Fatal("the row cannot be edited")
		}
	}
	for _, tc := range []struct{ key, outcome, position, run, reason string }{
		{"TWICE@x", "created", "in.csv:4", first, "superseded the row at in.csv:3"},
		{"changed@x", "updated", "in.csv:2", second, "holds what the source gives"},
		{"edited@x", "created", "in.csv:8", first, "lastname was changed in the destination"},
		{"test@x", "filtered", "in.csv:5", second, "Kind <> 'test'"},
		{"miss@x", "rejected", "in.csv:6", second, `map sex has no entry for this value (value "x")`},
		{"refused@x", "rejected", "in.csv:7", second, "Refused"},
		{"cut@x", "rejected", "in.csv:9", second, "wrong number of fields"},
		{"gone@x", "deleted", "", second, "no row of the source"},
		{"never@x", "absent", "", "", "no row of the source"},
	} {
		e := w.explain("people", "--key", tc.key)
		if e.Outcome != tc.outcome || e.Position != tc.position || e.Run != tc.run || !strings.Contains(e.Reason, tc.reason) {
			t.Errorf("%s is %s at %q in run %q: %s; want %+v", tc.key, e.Outcome, e.Position, e.Run, e.Reason, tc)
		}
	}
	w.run(0, "explain", "job.yaml", "people", "--line", "2", "--json").shows(
		`"source":{"Name":"after"},"value":"After","destination":"After"`, `{"in":"map sex","key":"m","found":"Male"}`, `"value":"A name that is longer than a digest"`)
	w.run(2, "explain", "job.yaml", "people", "--key", "a", "--key", "b").says("has 1 column")

	s := w.serve("job.yaml", "--listen", "127.0.0.1:0")
	if page := s.Get("/jobs/job/explain?transfer=people&key=miss@x"); !strings.Contains(page, "map sex has no entry") || !strings.Contains(page, "<code>odd</code>") {
		t.Errorf("the console says:\n%s", page)
	}
	if export := s.Get("/jobs/job/rejects.csv"); !strings.Contains(export, ",miss@x,odd,x,real") {
		t.Errorf("the console exports:\n%s", export)
	}
}

func TestUndoAllTakesBackEveryRun(t *testing.T) {
	t.Parallel()
	crm, location := serveDataverse(t, simulator.Config{})
	w := newWorkspace(t)
	if _, err := crm.Put("contact", map[string]any{"emailaddress1": "theirs@x", "lastname": "Theirs"}); err != nil {
		t.Fatal(err)
	}
	w.write("job.yaml", `connections: {crm: "`+location+`"}
transfers: {people: {from: in.csv, to: {connection: crm, table: contact}, key: emailaddress1, deletes: true, max_deletes: 1}}`)
	for _, rows := range []string{"gone@x,Gone\na@x,One\ntheirs@x,One\n", "gone@x,Going\na@x,Two\nb@x,Two\ntheirs@x,Two\n", "a@x,Three\nb@x,Two\ntheirs@x,Three\n"} {
		w.write("in.csv", "emailaddress1,lastname\n"+rows)
		w.run(0, "run", "job.yaml")
	}
	w.run(0, "undo", "job.yaml", "--all").shows("then run", "Nothing was changed")
	expectRows(t, crm, "contact", "lastname", "Three", "Three", "Two")
	for range 2 {
		w.run(0, "undo", "job.yaml", "--all", "--yes")
		expectRows(t, crm, "contact", "lastname", "Theirs")
	}
	if runs := w.run(0, "runs", "job.yaml").stdout.String(); strings.Count(runs, "undone") != 3 {
		t.Errorf("the runs are:\n%s", runs)
	}
	w.wantCounts(0, "2/1/0/0/0")
}

func TestAnEstimateGoesByTheLastRun(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("job.yaml", contactsJob("dataverse+sim:crm", "", ""))
	w.writeContacts(someContacts(400))
	w.run(0, "estimate", "job.yaml").shows("400 writes", "assumed: 50 to 400 rows a second", "With 2 users", "of a daily entitlement of 500,000")
	s := w.run(0, "run", "job.yaml", "--json").summary()
	if s.RealSeconds <= s.Seconds {
		t.Errorf("a rehearsal of %v s would really have taken %v s", s.Seconds, s.RealSeconds)
	}
	w.writeContacts(someContacts(1000))
	w.run(0, "estimate", "job.yaml", "--entitlement", "300").shows("600 writes", "in run "+s.Run, "At the service's own speed", "spread it over 3 days")
}
