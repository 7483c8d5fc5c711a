//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/endpoint/odata/odatatest"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/internal/testserver/browser"
)

func TestAConflictIsSettledInTheConsole(t *testing.T) {
	t.Parallel()
	w, erp, crm, b := newWorkspace(t), testserver.Postgres(t), testserver.SQLite(t), browser.Start(t)
	for _, db := range []*testserver.DB{erp, crm} {
		db.Run("CREATE TABLE c (no text PRIMARY KEY, name text, city text)", "INSERT INTO c VALUES ('1', 'Fjord', 'Oslo')")
	}
	w.write("job.yaml", fmt.Sprintf(`connections: {erp: %q, crm: %q}
syncs:
  c: {between: {erp: c, crm: c}, pair: {erp: no, crm: no}, fields: [{erp: name, crm: name}, {erp: city, crm: city}]}`, erp.URL, crm.URL))
	s := w.serve("job.yaml")
	s.Run("job")
	erp.Run("UPDATE c SET name = 'Fjord AS', city = 'Bergen'")
	crm.Run("UPDATE c SET name = '<b>Fjord</b>', city = 'Molde'")
	s.Run("job")

	b.Open(s.URL + "/jobs/job/rejects?q=name")
	w.awaitText(b, "Fjord AS", "<b>Fjord</b>", "Keep crm's")
	b.CheckLayout("console-conflict")
	b.Submit("[name=side][value=crm]")
	s.Ended(3)
	erp.Want("SELECT name, city FROM c", "<b>Fjord</b>|Bergen")
	crm.Want("SELECT name, city FROM c", "<b>Fjord</b>|Molde")

	// A choice holds only for the values that were shown.
	b.Open(s.URL + "/jobs/job/rejects")
	w.awaitText(b, "1 open reject", "Bergen")
	erp.Run("UPDATE c SET city = 'Tromsø'")
	b.Submit("[name=side][value=crm]")
	s.Ended(4)
	erp.Want("SELECT city FROM c", "Tromsø")
	w.awaitText(b, "1 open reject", "Tromsø")
}

func TestRowsInDoubtAreSettledInTheConsole(t *testing.T) {
	t.Parallel()
	erp := odatatest.Start(t, odatatest.Config{Product: odatatest.BusinessCentral, Fault: func(n int) odatatest.Fault {
		return map[int]odatatest.Fault{2: odatatest.LoseReply}[n]
	}})
	w, b := newWorkspace(t), browser.Start(t)
	w.write("in.csv", "displayName\nAnn\nBo\nCy\n")
	w.write("job.yaml", fmt.Sprintf("connections: {erp: %q}\ntransfers: {customers: {from: in.csv, to: {connection: erp, table: customers}}}", erp.URL))
	s := w.serve("job.yaml")
	s.Run("job")
	w.awaitHealth(s, "rejects")
	b.Open(s.URL)
	b.Submit(`[name="preview-in-doubt skip"]`)
	w.awaitText(b, "What it would do")
	b.Submit("[name=confirm]")
	w.awaitHealth(s, "healthy")
	if n := erp.Count("customers"); n != 3 {
		t.Errorf("%d rows", n)
	}
}

func TestASyncWithAnODataServiceKeepsEachSidesOwnForm(t *testing.T) {
	t.Parallel()
	w, shop, erp := newWorkspace(t), testserver.Postgres(t), odatatest.Start(t, odatatest.Config{Product: odatatest.BusinessCentral})
	shop.Run("CREATE TABLE c (id serial PRIMARY KEY, no text UNIQUE, name text, credit numeric(12,2), since date)",
		"INSERT INTO c (name) VALUES ('Fjord')")
	erp.Put("customers", odatatest.Row{"number": "K7", "displayName": "Kiln", "creditLimit": json.Number("5")})
	w.write("job.yaml", fmt.Sprintf(`connections: {shop: %q, erp: %q}
syncs:
  c:
    between: {shop: c, erp: customers}
    pair: {shop: no, erp: number}
    fields: [{shop: name, erp: displayName}, {shop: credit, erp: creditLimit}, {shop: since, erp: since}]`, shop.URL, erp.URL))
	const rows = "SELECT string_agg(concat_ws(',', left(no, 1), name, credit, since), ' ' ORDER BY id) FROM c"
	w.run(0, "run", "job.yaml")
	shop.Want(rows, "C,Fjord K,Kiln,5.00")

	shop.Run("UPDATE c SET credit = NULL WHERE no = 'K7'")
	erp.Edit("customers", "number", "K7", odatatest.Row{"displayName": "Kiln Ltd"})
	w.run(0, "run", "job.yaml")
	for _, side := range w.run(0, "run", "job.yaml", "--json").summary().Transfers {
		if side.Created+side.Updated != 0 {
			t.Errorf("a run with nothing new wrote %+v", side)
		}
	}
	shop.Want(rows, "C,Fjord K,Kiln Ltd")
	if held := fmt.Sprint(erp.Rows("customers")); strings.Count(held, "creditLimit:0") != 2 {
		t.Errorf("the service holds %s", held)
	}
	w.run(0, "verify", "job.yaml")
}

func TestASyncNeedsNoRightToCreateTables(t *testing.T) {
	t.Parallel()
	w, erp, crm := newWorkspace(t), testserver.Postgres(t), testserver.SQLite(t)
	erp.Run("CREATE TABLE c (no text PRIMARY KEY, name text)", "INSERT INTO c VALUES ('1', 'Fjord')")
	crm.Run("CREATE TABLE c (no text PRIMARY KEY, name text)", "INSERT INTO c VALUES ('2', 'Kiln')")
	erp.Run("CREATE ROLE syncs_only LOGIN PASSWORD 'p'", "GRANT SELECT, INSERT, UPDATE ON c TO syncs_only")
	t.Cleanup(func() { erp.Run("DROP OWNED BY syncs_only", "DROP ROLE syncs_only") })
	_, address, _ := strings.Cut(erp.URL, "@")
	w.write("job.yaml", fmt.Sprintf(`connections: {erp: %q, crm: %q}
syncs:
  c: {between: {erp: c, crm: c}, pair: {erp: no, crm: no}, fields: [{erp: name, crm: name}]}`, "postgres://syncs_only:p@"+address, crm.URL))
	w.run(0, "run", "job.yaml")
	erp.Run("UPDATE c SET name = 'Kiln Ltd' WHERE no = '2'")
	crm.Run("UPDATE c SET name = 'Fjord AS' WHERE no = '1'")
	w.run(0, "run", "job.yaml")
	for _, db := range []*testserver.DB{erp, crm} {
		db.Want("SELECT min(name), max(name), count(*) FROM c", "Fjord AS|Kiln Ltd|2")
	}
}
