package odata_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint/odata/odatatest"
	"github.com/sluice/sluice/internal/runner"
)

func TestOnlyChangedFieldsAreWrittenInTheMetadatasOrder(t *testing.T) {
	inWorld(t, central, func(w *world) {
		const header = "creditLimit,email,displayName,number"
		w.load("customers", "key: number", header, "5,a@x,Ann,A", "6,b@x,Bo,B")
		w.run(counts{Created: 2})
		w.erp.Edit("customers", "number", "A", row{"email": "edited@x"})
		w.file("in.csv", header, "7.50,a@x,Anne,A", "6,b@x,Bo,B")
		w.run(counts{Updated: 1, Unchanged: 1})
		w.same(w.patches(), `{"displayName":"Anne","creditLimit":7.50}`)
		w.holds("customers", "number,email", "A,edited@x", "B,b@x")
	})
}

func TestAnEditBetweenTheReadAndTheWriteSurvives(t *testing.T) {
	for _, config := range []odatatest.Config{{}, central} {
		inWorld(t, config, func(w *world) {
			w.erp.Put("customers", row{"number": "A"})
			w.erp.Put("customers", row{"number": "B"})
			edits := 2
			w.erp.BeforeCall = func(c odatatest.Call) {
				if c.Method == http.MethodPatch && edits > 0 {
					edits--
					w.erp.Edit("customers", "number", "A", row{"email": "edited@x"})
				}
			}
			w.load("customers", "key: number", "number,displayName", "A,Ann", "B,Bo")
			w.run(counts{Updated: 2})
			w.holds("customers", "number,displayName", "A,Ann", "B,Bo")
			if sent := w.patches(); len(sent) <= 2 || w.erp.Rows("customers")[0]["email"] != "edited@x" {
				w.Errorf("sent %q, and left %v", sent, w.erp.Rows("customers"))
			}
		})
	}
}

func TestCapitalsAndBlanksAreNoChange(t *testing.T) {
	inWorld(t, central, func(w *world) {
		const header = "number,country,shortName,since,currencyId,blocked,creditLimit"
		w.load("customers", "key: number", header, " c1 ,dk,ACME,,,,", "c2,,x,0001-01-01,00000000-0000-0000-0000-000000000000,g/l only,1")
		if s := w.run(counts{Created: 2}); len(s.Transfers[0].Notes) > 0 {
			w.Errorf("notes: %q", s.Transfers[0].Notes)
		}
		w.holds("customers", "number,country,blocked", "C1,DK,_x0020_", "C2,,G_x002F_L_x0020_Only")
		w.runWith(full, counts{Unchanged: 2})
		w.stateDir = w.TempDir()
		w.run(counts{Unchanged: 2})

		// shortName looks like a code, and is none.
		w.file("in.csv", header, "c1,se,Acme,2024-01-31,,Ship,3", "c2,,x,,,,")
		w.run(counts{Updated: 2})
		w.same(w.patches(), `{"country":"se","shortName":"Acme","blocked":"Ship","creditLimit":3,"since":"2024-01-31"}`, `{"blocked":"_x0020_","creditLimit":0}`)
		w.file("in.csv", header, "c1,,Acme,,,Ship,3", "c2,,x,,,,")
		w.run(counts{Updated: 1, Unchanged: 1})
		w.same(w.patches(), `{"country":"","since":"0001-01-01"}`)
	})
}

func TestFinanceIsWrittenInTheRightCompany(t *testing.T) {
	inWorld(t, finance, func(w *world) {
		w.erp.PutIn(odatatest.OtherCompany, "CustomersV3", row{"CustomerAccount": "A/1 #'%+", "OrganizationName": "theirs"})
		const header = "CustomerAccount,OrganizationName,CustomerGroupId,IsOneTimeCustomer,ReviewDate"
		w.load("CustomersV3", "key: CustomerAccount, deletes: true, max_deletes: 9", header, "gone,x,,,", "A/1 #'%+,Ann,10,true,2024-03-01", "A*,Star,10,no,2024-03-02T12:00:00Z")
		w.run(counts{Created: 3})
		w.file("in.csv", header, "A/1 #'%+,Anne,20,true,", "A*,Starr,10,no,2024-03-02")
		w.run(counts{Updated: 2, Deleted: 1})
		w.holds("CustomersV3", header, "A/1 #'%+,Anne,10,Yes,1900-01-01T12:00:00Z", "A*,Starr,10,No,2024-03-02T12:00:00Z")
		if theirs := w.erp.RowsIn(odatatest.OtherCompany, "CustomersV3"); len(theirs) != 1 || theirs[0]["OrganizationName"] != "theirs" {
			w.Errorf("the other company has %v", theirs)
		}

		const both = "dataAreaId,CustomerAccount,OrganizationName"
		w.load("CustomersV3", "key: [dataAreaId, CustomerAccount]", both, "USMF,N,ours", "DAT,N,theirs")
		w.stateDir = w.TempDir()
		w.says(w.run(counts{Created: 1, Rejected: 1}), "another company")
		w.company = ""
		w.run(counts{Created: 1, Unchanged: 1})
		w.load("CustomersV3", "key: CustomerAccount", both)
		w.fails("dataAreaId is part of a row's identity")
	})
}

func TestTheMetadataStopsWhatCannotBeWritten(t *testing.T) {
	inWorld(t, odatatest.Config{}, func(w *world) {
		w.load("customers", "key: number, fields: {number: n, balanceDue: n}", "n", "1")
		w.fails("balanceDue cannot be written")
		w.load("customers", "key: number", "number,blocked,since", "A,Maybe,", strings.Repeat("x", 21)+",,", "C,,soon", "D,1,")
		w.says(w.run(counts{Created: 1, Rejected: 3}), "not a choice of the column, which has _x0020_, Ship")
		if posts := w.erp.TakeCalls(http.MethodPost); len(posts) != 1 {
			w.Errorf("sent %v", posts)
		}
	})
}

func TestARefusedRowIsRejectedAloneWhateverTheBatchDoesNext(t *testing.T) {
	for n, quirks := range []odatatest.Quirks{{}, {StopsAtError: true}, {RollsBack: true}, {RollsBack: true, Minimal: true, Shuffles: true}, {NoBatch: true}} {
		for _, tc := range []struct {
			config      odatatest.Config
			set, header string
		}{{central, "customers", "email,displayName"}, {finance, "CustomersV3", "CustomerAccount,OrganizationName"}} {
			tc.config.Quirks = quirks
			t.Run(fmt.Sprint(tc.config.Product, " ", n), func(t *testing.T) {
				inWorld(t, tc.config, func(w *world) {
					key, _, _ := strings.Cut(tc.header, ",")
					lines := people(tc.header, 150)
					w.load(tc.set, "key: "+key, append(lines[:70:70], append([]string{"bad," + odatatest.Refused}, lines[70:]...)...)...)
					w.says(w.run(counts{Created: 150, Rejected: 1}), "rules refused the row")
					w.holds(tc.set, tc.header, lines[1:]...)

					changed := []string{tc.header}
					for _, line := range lines[1:] {
						changed = append(changed, line+"x")
					}
					changed[70] = "P69@EXAMPLE.COM," + odatatest.Refused
					w.file("in.csv", changed...)
					w.run(counts{Updated: 149, Rejected: 1})
					changed[70] = lines[70]
					w.holds(tc.set, tc.header, changed[1:]...)
				})
			})
		}
	}
}

func TestAKeyThatTheServiceReplacesStopsTheRunAndLeavesNoRow(t *testing.T) {
	for _, minimal := range []bool{false, true} {
		config := central
		config.Minimal = minimal
		config.Sets = []odatatest.Set{{Name: "items", Key: []string{"id"}, Properties: []odatatest.Property{
			{Name: "id", Type: "Guid"}, {Name: "number", Series: "I", Forced: true}, {Name: "displayName"},
		}}}
		inWorld(t, config, func(w *world) {
			w.load("items", "key: number", people("number,displayName", 500)...)
			w.fails("gave the new row another key than it was sent")
			w.holds("items", "number")
		})
	}
}

func TestAnUpdateThatIsIgnoredStopsTheRun(t *testing.T) {
	config := finance
	config.IgnoresUpdates = true
	inWorld(t, config, func(w *world) {
		w.erp.Put("CustomersV3", row{"CustomerAccount": "A"})
		w.load("CustomersV3", "key: CustomerAccount", "CustomerAccount,OrganizationName", "A,Ann")
		w.fails("a row that it had updated is as it was, in OrganizationName")
	})
}

func TestAValueThatTheServiceRewritesIsReported(t *testing.T) {
	config := odatatest.Config{Sets: []odatatest.Set{{Name: "things", Key: []string{"name"}, Properties: []odatatest.Property{{Name: "name"}, {Name: "label", Code: true}}}}}
	inWorld(t, config, func(w *world) {
		w.load("things", "key: name", "name,label", "a,x", "A,y", "b,Z")
		w.says(w.run(counts{Created: 3}), "stored another value than it was sent in label of 2 rows")
	})
}

// ordersOf returns a job in which orders have the service's own numbers, and lines find them by another property.
func ordersOf(product odatatest.Product) (transfers, orders, lines string) {
	if product == odatatest.Finance {
		return `{orders: {from: orders.csv, to: {connection: erp, table: SalesOrderHeadersV2}, key: CustomersOrderReference, fields: {CustomersOrderReference: ref}},
  lines: {from: lines.csv, to: {connection: erp, table: SalesOrderLines}, key: [SalesOrderNumber, LineNumber],
    fields: {SalesOrderNumber: {ref: orders, key: ref, together: true}, LineNumber: n, LineDescription: text}}}`, "SalesOrderHeadersV2", "SalesOrderLines"
	}
	return `{orders: {from: orders.csv, to: {connection: erp, table: salesOrders}, key: externalDocumentNumber, fields: {externalDocumentNumber: ref}},
  lines: {from: lines.csv, to: {connection: erp, table: salesOrderLines}, key: [documentId, sequence],
    fields: {documentId: {ref: orders, key: ref, together: true}, sequence: n, description: text}}}`, "salesOrders", "salesOrderLines"
}

func TestAnOrderAndItsLinesGoTogether(t *testing.T) {
	for _, config := range []odatatest.Config{{}, {Quirks: odatatest.Quirks{IgnoresNested: true}}, central, finance} {
		t.Run(string(config.Product), func(t *testing.T) {
			config.Fault = func(n int) odatatest.Fault { return map[int]odatatest.Fault{2: odatatest.LoseReply}[n] }
			if config.IgnoresNested {
				config.Fault = nil
			}
			inWorld(t, config, func(w *world) {
				var orders, lines string
				w.transfers, orders, lines = ordersOf(w.erp.Product)
				w.file("orders.csv", "ref", "web1", "web2", "web3", "web4")
				w.file("lines.csv", "ref,n,text", "web1,1,a", "web1,2,b", "web2,1,c", "web2,2,"+odatatest.Refused, "web3,1,d")
				w.runWith(runner.Options{DryRun: true}, counts{Created: 4}, counts{Created: 5})
				w.run(counts{Created: 3, Rejected: 1}, counts{Created: 3, Rejected: 2})
				if o, l := w.erp.Count(orders), w.erp.Count(lines); o != 3 || l != 3 {
					w.Fatalf("%d orders with %d lines", o, l)
				}
				w.file("lines.csv", "ref,n,text", "web1,1,a", "web1,2,B", "web2,1,c", "web2,2,e", "web3,1,d", "web4,1,f")
				w.run(counts{Created: 1, Unchanged: 3}, counts{Created: 3, Updated: 1, Unchanged: 2})
				if o, l := w.erp.Count(orders), w.erp.Count(lines); o != 4 || l != 6 {
					w.Fatalf("%d orders with %d lines", o, l)
				}
				text := map[string]string{"salesOrderLines": "description", "SalesOrderLines": "LineDescription"}[lines]
				w.same(w.export("table: "+lines, "text: "+text), "a", "B", "c", "e", "d", "f")
			})
		})
	}
}

// Where lines cannot be nested, Business Central's only transaction is a whole $batch, which reports the calls that it undid as done.
func TestAnIsolatedBatchLosesNoOrderToAnothersLine(t *testing.T) {
	config := central
	config.IgnoresNested = true
	inWorld(t, config, func(w *world) {
		w.transfers = `{orders: {from: orders.csv, to: {connection: erp, table: salesOrders}, key: id},
  lines: {from: lines.csv, to: {connection: erp, table: salesOrderLines}, key: [documentId, sequence],
    fields: {documentId: {ref: orders, key: id, together: true}, sequence: n, description: text}}}`
		orders, lines := []string{"id"}, []string{"id,n,text"}
		for i := range 60 {
			id, text := uuid.NewString(), "second"
			if i%25 == 10 {
				text = odatatest.Refused
			}
			orders, lines = append(orders, id), append(lines, id+",1,first", id+",2,"+text)
		}
		w.file("orders.csv", orders...)
		w.file("lines.csv", lines...)
		w.run(counts{Created: 58, Rejected: 2}, counts{Created: 116, Rejected: 4})
		if o, l := w.erp.Count("salesOrders"), w.erp.Count("salesOrderLines"); o != 58 || l != 116 {
			w.Errorf("%d orders with %d lines", o, l)
		}
	})
}

func TestARowIsUpdatedByAnIDThatOnlyTheServiceSets(t *testing.T) {
	set := odatatest.Set{Name: "things", Key: []string{"id"}, Properties: []odatatest.Property{{Name: "id", Type: "Guid", ReadOnly: true}, {Name: "name"}}}
	inWorld(t, odatatest.Config{Sets: []odatatest.Set{set}}, func(w *world) {
		id := w.erp.Put("things", row{"name": "old"})["id"].(string)
		w.load("things", "key: id, mode: update", "id,name", id+",new", uuid.NewString()+",absent")
		w.run(counts{Updated: 1, Filtered: 1})
		w.holds("things", "name", "new")
	})
}

func TestAReferenceTakesTheIDThatTheServiceAssigned(t *testing.T) {
	inWorld(t, central, func(w *world) {
		w.transfers = `{orders: {from: orders.csv, to: {connection: erp, table: salesOrders}, key: number, fields: {number: no, customerId: {ref: customers, key: email}}},
  customers: {from: in.csv, to: {connection: erp, table: customers}, key: email}}`
		w.file("in.csv", "email,creditLimit", "a@x,1", "b@x,2")
		w.file("orders.csv", "no,email", "S1,b@x")
		w.runWith(runner.Options{DryRun: true}, counts{Created: 1}, counts{Created: 2})
		w.holds("customers", "email")
		w.run(counts{Created: 1}, counts{Created: 2})
		for _, c := range w.erp.Rows("customers") {
			if c["creditLimit"] == json.Number("2") {
				w.holds("salesOrders", "customerId", c["id"].(string))
				return
			}
		}
		w.Error("the customer is missing")
	})
}
