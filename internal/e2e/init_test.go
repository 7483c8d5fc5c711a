package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/simulator"
)

// withoutComments drops the lines of a job that are only comments.
func withoutComments(job string) string {
	var kept strings.Builder
	for line := range strings.Lines(job) {
		if !strings.HasPrefix(line, "#") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

func TestTheSalesforceGuide(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t).withExample("salesforce")
	out := followGuide(t, w, "guides/salesforce.md")
	for _, want := range []string{`2 values not in map industry: "Shipping" (2)`, "No row is missing, different or extra."} {
		if !strings.Contains(out, want) {
			t.Errorf("the guide never shows %q:\n%s", want, out)
		}
	}
	expectSamples(t, "guides/salesforce.md", "yaml", w.exampleJobs())
	drafted, finished := w.read("examples/salesforce/work/job.yaml"), w.read("examples/salesforce/job.yaml")
	if withoutComments(drafted) != withoutComments(finished) || strings.Count(finished, "\n") >= 100 {
		t.Errorf("the example is not the draft with its maps filled in, in under 100 lines. The draft is:\n%s", drafted)
	}
}

func TestASalesforceExportLoadsFollowsAndIsUndone(t *testing.T) {
	t.Parallel()
	crm, location := serveDataverse(t, simulator.Config{})
	w := exampleWorkspace(t, "salesforce")
	w.edit("job.yaml", "dataverse+sim:salesforce", location)
	w.run(0, "run", "job.yaml")
	expectRows(t, crm, "account", "name address1_city ownerid", "Kestrel Bank/Boston/Weir", "Kestrel Bank/Leeds/Marsh", "Nordhavn Shipping/København/Weir", "Nordhavn Tugs/Århus/Marsh")
	expectRows(t, crm, "annotation", "subject filename", "-/offer.txt", "-/terms.txt", "Call note/-", "Call note/-", "Call note/-")

	// The next export has a changed note, a won deal with another amount, and a note on a kind of row that had none.
	w.edit("export/Note.csv", "Needs two offers.", "Needs three offers.")
	w.edit("export/Opportunity.csv", "1840.0", "1900.0")
	w.write("export/Note.csv", w.read("export/Note.csv")+`"0025g00000KqAaD","00Q5g00000KqAaB","Call note","Ring back.","0055g00000KqAaAAAV","2026-01-05 09:30:00","0055g00000KqAaAAAV"`+"\n")
	w.run(0, "run", "job.yaml")
	expectRows(t, crm, "annotation", "notetext", "-", "-", "Away in July.\nAsk for Chloé.", "Needs three offers.", "Ring back.", "Wants a fixed price.")
	expectRows(t, crm, "opportunity", "actualvalue", "-", "1900")
	w.run(0, "verify", "job.yaml")

	w.run(0, "undo", "job.yaml", "--all", "--yes")
	for _, table := range strings.Fields("account contact lead campaign list product pricelevel opportunity incident task phonecall appointment annotation") {
		expectRows(t, crm, table, "createdby")
	}
}

func TestInitFindsReferencesByTheirValues(t *testing.T) {
	t.Parallel()
	crm, location := serveDataverse(t, simulator.Config{})
	w := newWorkspace(t)
	if err := os.Mkdir(w.path("in"), 0o700); err != nil {
		t.Fatal(err)
	}
	w.write("in/accounts.csv", "Id,name,Group\nF-1,Alder,\nF-2,Birch,F-1\n")
	w.write("in/contacts.csv", "Id,lastname,Employer\nP-1,Lund,F-2\nP-2,Lund,F-1\n")
	w.write("in/annotations.csv", "Id,subject,About\nN-1,Call,F-1\nN-2,Call,P-2\n")
	w.write("in/systemusers.csv", "Id,lastname\nU-1,Roth\n")
	w.run(0, "init", "in", location, "--out", "job.yaml")
	draft := w.read("job.yaml")
	for _, want := range []string{"objectid: {ref: [accounts, contacts], key: About}", "link: {system: source, id: Id}", "users cannot be loaded"} {
		if !strings.Contains(draft, want) {
			t.Errorf("the draft lacks %q:\n%s", want, draft)
		}
	}
	w.run(0, "run", "job.yaml")
	w.run(0, "verify", "job.yaml")
	if len(crm.Rows("annotation")) != 2 || len(crm.Rows("contact")) != 2 || strings.Contains(draft, "table: systemuser}") {
		t.Errorf("the draft loads the wrong rows:\n%s", draft)
	}
}
