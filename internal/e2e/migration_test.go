package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/simulator"
)

// exampleWorkspace holds a copy of an example, without the state that a developer's run left in it.
func exampleWorkspace(t *testing.T, name string) *workspace {
	w := newWorkspace(t)
	if err := os.CopyFS(w.dir, os.DirFS("../../examples/"+name)); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(w.path(".sluice")); err != nil {
		t.Fatal(err)
	}
	return w
}

// expectRows compares a table's rows, spelled with a name in place of each id and "-" for null.
func expectRows(t *testing.T, crm *simulator.Server, table, columns string, want ...string) {
	t.Helper()
	names := map[any]any{nil: "-"}
	for table, name := range map[string]string{
		"account": "accountnumber", "contact": "lastname", "systemuser": "lastname",
		"salesorder": "ordernumber", "transactioncurrency": "isocurrencycode",
	} {
		for _, row := range crm.Rows(table) {
			names[row[table+"id"]] = row[name]
		}
	}
	var got []string
	for _, row := range crm.Rows(table) {
		var cells []string
		for column := range strings.FieldsSeq(columns) {
			value := row[column]
			if name, ok := names[value]; ok {
				value = name
			}
			cells = append(cells, fmt.Sprint(value))
		}
		got = append(got, strings.Join(cells, "/"))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %q\nwant %q", table, got, want)
	}
}

// rerunWritesNothing runs the job again, trusting the mirror and then not.
func (w *workspace) rerunWritesNothing(crm *simulator.Server) {
	w.t.Helper()
	before := crm.Stats()
	w.run(0, "run", "job.yaml")
	w.run(0, "run", "job.yaml", "--full")
	if s := crm.Stats(); s.Created != before.Created || s.Updated != before.Updated || s.Deleted != before.Deleted {
		w.t.Errorf("a rerun wrote:\nbefore %+v\n after %+v", before, s)
	}
}

func TestCRMMigrationExample(t *testing.T) {
	t.Parallel()
	crm, location := serveDataverse(t, simulator.Config{})
	w := exampleWorkspace(t, "crm-migration")
	w.write("job.yaml", strings.Replace(w.read("job.yaml"), "dataverse+sim:crm-migration", location, 1))
	plan := w.run(0, "check", "job.yaml").stdout.String()
	for _, phrase := range []string{"second pass", "created together with its rows of order_lines"} {
		if !strings.Contains(plan, phrase) {
			t.Errorf("the plan lacks %q:\n%s", phrase, plan)
		}
	}

	w.run(0, "run", "job.yaml")
	expectRows(t, crm, "account", "accountnumber parentaccountid primarycontactid ownerid statecode",
		"A-100/-/-/Weir/0", "A-101/A-100/Valdane/Weir/0", "A-102/A-101/Brekke/Locke/0", "A-200/-/Oskell/Marsh/0", "A-300/-/-/Locke/1")
	expectRows(t, crm, "contact", "lastname parentcustomerid", "Brekke/A-102", "Oskell/A-200", "Valdane/A-101")
	expectRows(t, crm, "opportunity", "customerid statecode actualvalue actualclosedate",
		"A-101/1/1840.5/2025-03-14", "A-102/0/-/-", "A-200/2/0/2025-05-02")
	expectRows(t, crm, "salesorderdetail", "salesorderid lineitemnumber quantity priceperunit", "SO-1001/1/12/120", "SO-1001/2/9/44.5")
	expectRows(t, crm, "email", "regardingobjectid createdon statecode", "A-101/2025-02-20T09:30:00Z/1")
	expectRows(t, crm, "activityparty", "participationtypemask partyid addressused", "1/Weir/-", "2/-/surveyor@example.org", "2/Valdane/-")
	expectRows(t, crm, "annotation", "objectid documentbody", "A-101/"+base64.StdEncoding.EncodeToString([]byte(w.read("files/terms.txt"))))
	w.rerunWritesNothing(crm)
}
