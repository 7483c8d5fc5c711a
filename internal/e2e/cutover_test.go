package e2e

import (
	stdcsv "encoding/csv"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/simulator/capacity"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/internal/testserver/browser"
)

func TestNorthwindFromDraftToProof(t *testing.T) {
	for _, source := range []string{"sqlite:" + publicData(t, "northwind/northwind.sqlite"), publicData(t, "northwind/csv")} {
		w, db := newWorkspace(t), testserver.Postgres(t)
		draft := w.run(0, "init", source, db.URL).stdout.String()
		if strings.Contains(draft, testserver.Password) || !strings.Contains(draft, "CustomerID: {ref: customers, key: CustomerID}") {
			t.Errorf("the draft:\n%s", draft)
		}
		w.write("jobs/job.yaml", draft)
		w.env = []string{"DESTINATION_PASSWORD=" + testserver.Password}
		dry := w.run(0, "run", "jobs/job.yaml", "--dry-run", "--json").summary()
		db.Want("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'", "0")
		for i, real := range w.run(0, "run", "jobs/job.yaml", "--json").summary().Transfers {
			if real.Created != dry.Transfers[i].Created || real.Created == 0 {
				t.Errorf("dry %+v\nreal %+v", dry.Transfers[i], real)
			}
		}
		w.run(0, "verify", "jobs/job.yaml")
		db.Want(`SELECT count(*), sum("Freight"), min("OrderDate")::text FROM "Orders"`, "830|64942.69|1996-07-04")

		db.Run(`UPDATE "Orders" SET "Freight" = "Freight" + 0.01 WHERE "OrderID" = 10250`, `DELETE FROM "Customers" WHERE "CustomerID" = 'FISSA'`)
		if out := w.run(3, "verify", "jobs/job.yaml", "--json").stdout.String(); !strings.Contains(out, `"source":"64942.69","destination":"64942.7"`) || !strings.Contains(out, `"kind":"missing","key":"FISSA"`) {
			t.Errorf("verify found:\n%s", out)
		}
		w.run(0, "verify", "jobs/job.yaml", "--repair")
	}
}

func TestVerifyGoesByTheServersSpelling(t *testing.T) {
	w, db := newWorkspace(t), testserver.Postgres(t)
	db.Run("CREATE TABLE t (id int PRIMARY KEY, doc jsonb, span interval, ratio real, code char(5), at timestamptz)")
	w.write("in.csv", "id,doc,span,ratio,code,at\n1,\"{\"\"b\"\":1,\"\"a\"\":2}\",90 minutes,0.1,ab,2026-01-01 12:00\n2,[],nonsense,,,\n")
	w.write("job.yaml", "connections: {db: '"+db.URL+"'}\ntransfers: {t: {from: in.csv, to: {connection: db, table: t}, key: id, timezone: Asia/Tokyo}}")
	w.run(3, "run", "job.yaml")
	if out := w.run(3, "verify", "job.yaml", "--json").stdout.String(); !strings.Contains(out, `"matching":1,"missing":1,"different":0,"extra":0`) {
		t.Errorf("verify found:\n%s", out)
	}
	if got := w.run(0, "run", "job.yaml", "--dry-run", "--json").summary().Transfers[0]; got.Unchanged != 1 {
		t.Errorf("a dry run gives %+v", got)
	}
}

func TestAJobRehearsesOfflineAgainstItsOwnTables(t *testing.T) {
	_, production := serveDataverse(t, simulator.Config{Tables: []simulator.Table{{
		Name: "zoo_animal", Set: "zoo_animalia", Label: "Animal",
		Columns: []simulator.Column{
			{Name: "zoo_tag", Label: "Ear Tag", Type: simulator.Text, MaxLength: 4},
			{Name: "zoo_diet", Label: "Diet", Type: simulator.Picklist, Choices: []simulator.Choice{{Value: 7, Label: "Hay"}}},
			{Name: "zoo_kilos", Label: "Weight", Type: simulator.Decimal, Precision: 1, Max: "9000"},
			{Name: "zoo_keeper", Label: "Keeper", Type: simulator.Lookup, Targets: []string{"systemuser"}},
		},
		Keys:       []simulator.Key{{Name: "k", Columns: []string{"zoo_tag"}}},
		ManyToMany: []simulator.ManyToMany{{Name: "zoo_sponsors", Other: "contact"}},
	}}})
	w := newWorkspace(t)
	w.write("animals.csv", "Ear Tag,Diet,Weight,Keeper\nA1,Hay,10.5,k@zoo.example\nTOO LONG,Hay,1,\nA3,Meat,1,\nA4,Hay,9000.1,\n")
	w.write("users.csv", "internalemailaddress,lastname\nk@zoo.example,Keeper\n")
	w.run(0, "copy", "users.csv", production, "--table", "systemuser", "--key", "internalemailaddress")
	w.env = []string{"CRM=" + production}
	draft := w.run(0, "init", "animals.csv", "${CRM}").stdout.String()
	for _, phrase := range []string{"table: zoo_animal}", "key: [zoo_tag]", "zoo_kilos: Weight", "rejects 1 row: the text is too long", "Not mapped: Keeper"} {
		if !strings.Contains(draft, phrase) {
			t.Errorf("the draft lacks %q:\n%s", phrase, draft)
		}
	}
	w.write("job.yaml", draft+"      zoo_keeper: {table: systemuser, match: internalemailaddress, key: Keeper}\n")
	w.run(0, "metadata", "job.yaml", "--rows", "systemuser", "--table", "contact", "--out", "crm.json")
	real := w.run(3, "run", "job.yaml", "--json").summary().Transfers[0]

	w.env = []string{"CRM=dataverse+sim:trial?metadata=crm.json"}
	if got := w.run(3, "run", "job.yaml", "--json").summary().Transfers[0]; got.Created != 1 || !reflect.DeepEqual(got.Causes, real.Causes) || len(got.Causes) != 3 {
		t.Errorf("rehearsed %+v\n     real %+v", got, real)
	}
	w.run(0, "verify", "job.yaml")
	w.run(0, "undo", "job.yaml", "--yes")
}

// The migration example uses every kind of table that the simulator treats in a way of its own.
func TestSavedMetadataStandsInForTheBuiltInTables(t *testing.T) {
	w := newWorkspace(t).withExample("crm-migration")
	const job = "examples/crm-migration/job.yaml"
	w.run(0, "metadata", job, "--out", "examples/crm-migration/crm.json")
	w.write(job, strings.Replace(w.read(job), "sim:crm-migration", "sim:saved?metadata=crm.json", 1))
	w.run(0, "run", job)
	w.run(0, "verify", job)
	w.run(0, "undo", job, "--yes")
	if out := w.run(3, "verify", job, "--json").stdout.String(); regexp.MustCompile(`"matching":[1-9]`).MatchString(out) {
		t.Errorf("after the undo:\n%s", out)
	}
}

const (
	markup      = `</code><img src=x onerror="document.title='owned'"><script>document.title='owned'</script>`
	spreadsheet = `=HYPERLINK("http://example.com",1);@SUM(1)`
)

// withHostileRows runs a job whose rejects and differences hold markup and a formula.
func withHostileRows(t *testing.T) *workspace {
	crm, url := serveDataverse(t, simulator.Config{Profile: capacity.Contact().Scaled(1500)})
	w := newWorkspace(t)
	var rows strings.Builder
	out := stdcsv.NewWriter(&rows)
	_ = out.WriteAll([][]string{{"emailaddress1", "numberofchildren", "annualincome"}, {"a@x", markup, "1"}, {"b@x", spreadsheet, "2"}, {"c@x", "-5", "3"}, {"d@x", "1", "4.5"}})
	for i := range 3000 {
		fmt.Fprintf(&rows, "p%d@example.com,1,%d.25\n", i, i)
	}
	w.write("in.csv", rows.String())
	w.write("job.yaml", "connections: {crm: '"+url+"'}\ntransfers: {contacts: {from: in.csv, to: {connection: crm, table: contact}, key: emailaddress1}}")
	w.run(3, "run", "job.yaml")
	if _, err := crm.Put("contact", map[string]any{"emailaddress1": "=1+1<b>"}); err != nil {
		t.Fatal(err)
	}
	return w
}

func TestAFormulaStaysTextInAnExport(t *testing.T) {
	w := withHostileRows(t)
	w.run(0, "rejects", "job.yaml", "--out", "rejects.csv")
	w.run(3, "verify", "job.yaml", "--out", "differences.csv")
	rows, err := stdcsv.NewReader(strings.NewReader(w.read("rejects.csv"))).ReadAll()
	if err != nil || rows[2][4] != `'=HYPERLINK("http://example.com",1);'@SUM(1)` || rows[3][4] != "-5" || !strings.Contains(w.read("differences.csv"), ",extra,'=1+1<b>,") {
		t.Errorf("%q, %v\n%s", rows, err, w.read("differences.csv"))
	}

	w.run(0, "rejects", "job.yaml", "--out", "rejects.xlsx")
	book, err := excelize.OpenFile(w.path("rejects.xlsx"))
	if err != nil {
		t.Fatal(err)
	}
	defer book.Close()
	value, _ := book.GetCellValue(book.GetSheetName(0), "E3")
	if formula, _ := book.GetCellFormula(book.GetSheetName(0), "E3"); value != spreadsheet || formula != "" {
		t.Errorf("the cell holds %q, with the formula %q", value, formula)
	}
}

func TestTheReportInABrowser(t *testing.T) {
	b, w := browser.Start(t), withHostileRows(t)
	w.run(3, "verify", "job.yaml")
	w.run(0, "report", "job.yaml", "--out", "report.html")
	b.Open("file://" + w.path("report.html"))
	for _, phrase := range []string{markup, spreadsheet, "=1+1<b>", "3,004\t3,001", "differs from the source in 1 row", "4,499,254.50\t4,499,254.50"} {
		if text := b.Text(); !strings.Contains(text, phrase) {
			t.Errorf("the page lacks %q:\n%s", phrase, text)
		}
	}
	if got := b.Value(`[document.title == 'owned', document.querySelectorAll('img, script, b').length, performance.getEntriesByType('resource').length,
		document.querySelectorAll('polygon').length, document.querySelector('polygon').getBBox().height > 0]`); got != "false,0,0,3,true" {
		t.Errorf("owned, foreign elements, resources, charts, drawn = %s", got)
	}
	b.CheckLayout("report")
}
