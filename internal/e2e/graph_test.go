package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/simulator"
)

func TestAnEDIFACTOrderIsCreatedWithItsLines(t *testing.T) {
	t.Parallel()
	// The environment refuses the second line of the first order.
	crm, location := serveDataverse(t, simulator.Config{Plugin: simulator.RefuseContaining("productdescription", "washers")})
	w := exampleWorkspace(t, "edifact")
	w.write("job.yaml", "connections: {crm: "+location+`}
transfers:
  lines:
    from:
      file: in/*.edi
      rows: LINLoop1
      columns:
        number: ../BGM/BGM02
        line: LIN/LIN01
        item: IMD/C273/C27304
        quantity: QTY/C186[C18601 = '21']/C18602
        price: PRILoop1/PRI/C509[C50901 = 'AAA']/C50902
    to: {connection: crm, table: salesorderdetail}
    key: [salesorderid, lineitemnumber]
    fields:
      salesorderid: {ref: orders, key: number, together: true}
      lineitemnumber: line
      productdescription: item
      quantity: quantity
      priceperunit: price
  orders:
    from:
      file: in/*.edi
      columns:
        number: BGM/BGM02
        buyer: NADLoop1/NAD[NAD01 = 'BY']/C082/C08201
        currency: CUXLoop1/CUX/C504/C50402
    to: {connection: crm, table: salesorder}
    key: ordernumber
    fields:
      ordernumber: number
      customerid: {table: account, match: accountnumber, key: buyer}
      transactioncurrencyid: {table: transactioncurrency, match: isocurrencycode, key: currency}
`)
	for _, buyer := range []string{"5412345000013", "5412345000020"} {
		if _, err := crm.Put("account", map[string]any{"accountnumber": buyer}); err != nil {
			t.Fatal(err)
		}
	}
	const order, line = "ordernumber customerid transactioncurrencyid", "salesorderid lineitemnumber productdescription quantity priceperunit"
	if s := w.run(3, "run", "job.yaml", "--json").summary().Transfers; s[0].Rejected != 1 || s[1].Rejected != 1 {
		t.Errorf("%+v", s)
	}
	expectRows(t, crm, "salesorder", order, "PO-4712/5412345000020/EUR")
	expectRows(t, crm, "salesorderdetail", line, "PO-4712/1/Pine shelf/6/34.9")

	w.write("in/orders.edi", strings.Replace(w.read("in/orders.edi"), "washers", "bolts", 1))
	w.run(0, "run", "job.yaml")
	expectRows(t, crm, "salesorder", order, "PO-4711/5412345000013/EUR", "PO-4712/5412345000020/EUR")
	expectRows(t, crm, "salesorderdetail", line, "PO-4711/1/Baker's twine/48/1.25", "PO-4711/2/Nuts & bolts/200/0.08", "PO-4712/1/Pine shelf/6/34.9")
	w.rerunWritesNothing(crm)
}

func TestOneEnvironmentIsCopiedToAnotherWithItsIds(t *testing.T) {
	t.Parallel()
	old, from := serveDataverse(t, simulator.Config{})
	crm, to := serveDataverse(t, simulator.Config{})
	put := func(table string, values map[string]any) string {
		id, err := old.Put(table, values)
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
	// Each account is made before its parent. A contact's customer is an account, or another contact.
	var child string
	for i := range 20 {
		account := put("account", map[string]any{"name": fmt.Sprint("Firm", i)})
		chief := put("contact", map[string]any{"lastname": fmt.Sprint("Chief", i), "parentcustomerid": account})
		put("contact", map[string]any{"lastname": fmt.Sprint("Aide", i), "parentcustomerid": chief})
		put("account", map[string]any{"accountid": account, "primarycontactid": chief})
		if child != "" {
			put("account", map[string]any{"accountid": child, "parentaccountid": account})
		}
		child = account
	}

	w := newWorkspace(t)
	w.write("job.yaml", fmt.Sprintf(`connections: {old: %s, new: %s}
transfers:
  contacts:
    from: {connection: old, table: contact}
    to: {connection: new, table: contact}
    key: contactid
    fields: {contactid: contactid, lastname: lastname, parentcustomerid: parentcustomerid}
  accounts:
    from: {connection: old, table: account}
    to: {connection: new, table: account}
    key: accountid
    fields: {accountid: accountid, name: name, parentaccountid: parentaccountid, primarycontactid: primarycontactid}
`, from, to))
	w.run(0, "run", "job.yaml")

	for table, columns := range map[string][]string{
		"account": {"name", "parentaccountid", "primarycontactid"},
		"contact": {"lastname", "parentcustomerid"},
	} {
		copies := map[any]map[string]any{}
		for _, row := range crm.Rows(table) {
			copies[row[table+"id"]] = row
		}
		if len(copies) != old.Count(table) {
			t.Errorf("%s has %d rows, want %d", table, len(copies), old.Count(table))
		}
		for _, row := range old.Rows(table) {
			for _, c := range columns {
				if got := copies[row[table+"id"]][c]; got != row[c] {
					t.Errorf("%s of %s = %v, want %v", c, row[columns[0]], got, row[c])
				}
			}
		}
	}
	w.rerunWritesNothing(crm)
}
