package e2e

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/testserver"
)

func TestMissesAreListedAndComeBackAsMapsToFillIn(t *testing.T) {
	t.Parallel()
	crm, location := serveDataverse(t, simulator.Config{})
	w := newWorkspace(t)
	w.write("job.yaml", `connections: {crm: "`+location+`", places: places.csv}
maps: {industry: industry.csv}
defaults: {too_long: truncate, too_precise: round, nulls: ["000000000000000AAA"]}
transfers:
  accounts:
    from: a.csv
    to: {connection: crm, table: account}
    key: accountnumber
    fields:
      accountnumber: No
      industrycode: =Map('industry', Industry)
      accountcategorycode: Category
      address1_city: =DBLookup('places', '', 'Zip', Zip, 'City')
      address1_postalcode: Zip
      revenue: Revenue
      transactioncurrencyid: {table: transactioncurrency, match: isocurrencycode, key: Currency, default: USD}
      primarycontactid: {table: contact, match: lastname, key: Main, ambiguous: null}`)
	for range 2 {
		if _, err := crm.Put("contact", map[string]any{"lastname": "Berg"}); err != nil {
			t.Fatal(err)
		}
	}
	w.write("places.csv", "Zip,City\n1000,Oslo\n")
	w.write("industry.csv", "from;to\nBanking;Financial\nOther;\n")
	w.write("a.csv", `"No","Industry","Category","Zip","Revenue","Currency","Main"
"A","Banking","","1000","2500.5","JPY","000000000000000AAA"
"B","Tech","Gold","1000","1.005","EUR",""
"C","Tech","","1000","","",""
"D","=Retail","","1000","","",""
"E","Other","","50667 (see the notes for the box)","","XXX","Berg"
"A KEY THAT IS FAR TOO LONG TO FIT","","","","","",""
`)
	out := w.run(3, "run", "job.yaml", "--misses", "todo", "--rejects", "rejects.csv").shows(
		`3 values not in map industry: "Tech" (2), "=Retail" (1)`, `not a choice of accountcategorycode: "Gold" (1)`, `not found by DBLookup in places by Zip: "50667 (`,
		`no match for transactioncurrencyid, which took its default or was left empty: "XXX" (1)`, `several matches for primarycontactid, which was left empty: "Berg" (1)`,
		"adjusted: 1 value of address1_postalcode cut to fit, 1 value of revenue rounded").stdout.String()
	if !strings.HasPrefix(out, "Needs attention: 4 of 6 rows rejected.") {
		t.Errorf("the summary starts otherwise:\n%s", out)
	}
	expectRows(t, crm, "account", "accountnumber address1_postalcode revenue transactioncurrencyid primarycontactid", "A/1000/2501/JPY/-", "E/50667 (see the notes/-/USD/-")
	w.run(0, "report", "job.yaml").shows("1 value of revenue adjusted: rounded", "3 values not in map industry")
	if row := readCSV(t, w.path("rejects.csv"))[0]; row["key"] != "B" || row["Revenue"] != "1.005" || row["Currency"] != "EUR" {
		t.Errorf("the first exported reject is %v", row)
	}

	// A map that is put in place unfilled still misses.
	w.write("industry.csv", w.read("todo/industry.csv"))
	w.wantCounts(3, "0/0/2/4/0")
	w.write("industry.csv", strings.ReplaceAll(w.read("industry.csv"), "TODO", "Consulting"))
	w.edit("a.csv", "Gold", "Standard")
	w.wantCounts(3, "3/0/2/1/0")
	w.run(0, "verify", "job.yaml")
}

func TestAnEditedMapGetsPastAWatermark(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.SQLite(t)
	db.Run("CREATE TABLE a (k integer PRIMARY KEY, code text, v integer)", "INSERT INTO a VALUES (1, 'x', 1), (2, 'y', 2), (3, 'y', 3)")
	w.sqlJob("job.yaml", db, `maps: {m: {values: {x: one, y: null}}}
transfers: {b: {from: {connection: db, table: a, watermark: v}, to: {connection: db, table: b}, key: k, fields: {k: k, name: "=Map('m', code)"}}}`)
	w.run(0, "run", "job.yaml")
	w.edit("job.yaml", "x: one", "x: uno")
	w.run(0, "run", "job.yaml")
	db.Want("SELECT name FROM b WHERE name IS NOT NULL", "uno")
}

func TestALookupRefusesASecuredColumnThatItWouldFindEmpty(t *testing.T) {
	t.Parallel()
	_, location := serveDataverse(t, simulator.Config{})
	w := newWorkspace(t)
	w.write("in.csv", "Name\nBerg\n")
	w.write("job.yaml", `connections: {crm: "`+location+`"}
transfers: {t: {from: in.csv, to: out.csv, fields: {hash: "=DBLookup('crm', 'contact', 'lastname', Name, 'adx_identity_passwordhash')"}}}`)
	w.run(2, "run", "job.yaml").says("adx_identity_passwordhash of contact is secured")
}

func TestARejectShowsTheKeyOfItsParentAsTheSourceHasIt(t *testing.T) {
	t.Parallel()
	w := exampleWorkspace(t, "crm-migration")
	w.edit("job.yaml", ", together: true", "")
	w.edit("job.yaml", "sim:crm-migration", `sim:crm?refuse=productdescription:Fender`)
	w.write("order_lines.csv", w.read("order_lines.csv")+"SO-1001,3,Rope,many,1\n")
	w.run(3, "run", "job.yaml")
	w.run(0, "rejects", "job.yaml", "--json").shows(`"key":"SO-1001, 2"`, `"key":"SO-1001, 3"`)
	w.run(0, "explain", "job.yaml", "order_lines", "--key", "SO-1001", "--key", "1").shows("order_lines SO-1001, 1: created")
}
