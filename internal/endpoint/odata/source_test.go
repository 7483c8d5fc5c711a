package odata_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/endpoint/odata/odatatest"
)

func TestBlanksAreReadAsNullAndEnumsAsPeopleReadThem(t *testing.T) {
	inWorld(t, central, func(w *world) {
		w.erp.Put("customers", row{"number": "A"})
		w.erp.Put("customers", row{"number": "B", "since": "2024-02-29", "blocked": "G_x002F_L_x0020_Only", "creditLimit": json.Number("1.2345678901234567890E+3")})
		w.same(w.export("table: customers", "n: number, s: since, c: currencyId, b: blocked, l: creditLimit, e: email"),
			"A,,,,0,", "B,2024-02-29,,G/L Only,1234.5678901234567890,")
	})
	inWorld(t, finance, func(w *world) {
		w.erp.Put("CustomersV3", row{"CustomerAccount": "A"})
		w.erp.Put("CustomersV3", row{"CustomerAccount": "B", "ReviewDate": "2024-02-29T12:00:00Z", "IsOneTimeCustomer": "Yes"})
		w.same(w.export("table: CustomersV3", "n: CustomerAccount, r: ReviewDate, o: IsOneTimeCustomer"), "A,,No", "B,2024-02-29,Yes")
	})
}

func TestAFilterAndACompanyNarrowEveryPage(t *testing.T) {
	for _, tc := range []struct {
		config          odatatest.Config
		set, key, other string
	}{{central, "customers", "number", "displayName"}, {finance, "CustomersV3", "CustomerAccount", "OrganizationName"}} {
		tc.config.PageSize = 7
		inWorld(t, tc.config, func(w *world) {
			var want []string
			for i := range 60 {
				name := []string{"R&D + 100%", "b", "c"}[i%3]
				w.erp.PutIn(odatatest.OtherCompany, tc.set, row{tc.key: fmt.Sprint("X", i), tc.other: name})
				w.erp.Put(tc.set, row{tc.key: fmt.Sprint("K", i), tc.other: name})
				if name != "c" {
					want = append(want, fmt.Sprint("K", i))
				}
			}
			w.same(w.export(fmt.Sprintf(`table: %s, filter: "%s eq 'R&D + 100%%' or %[2]s eq 'b'"`, tc.set, tc.other), "k: "+tc.key), want...)
		})
	}
}

func TestWithNoCompanyFinanceGivesAllAndCentralAsks(t *testing.T) {
	inWorld(t, finance, func(w *world) {
		w.company = ""
		w.erp.Put("CustomersV3", row{"CustomerAccount": "A"})
		w.erp.PutIn(odatatest.OtherCompany, "CustomersV3", row{"CustomerAccount": "A"})
		w.same(w.export("table: CustomersV3", "a: dataAreaId, n: CustomerAccount"), "usmf,A", "dat,A")
	})
	inWorld(t, central, func(w *world) {
		w.company = ""
		w.same(w.export("table: companies", "n: name"), "usmf", "dat")
		w.load("customers", "key: number", "number", "A")
		w.fails("set company on the connection to one of: usmf, dat")
		w.company = "usmg"
		w.fails(`did you mean "usmf"`)
	})
}

func TestAWrongSourceStopsTheJob(t *testing.T) {
	for from, want := range map[string]string{
		`table: customer`:                         `did you mean "customers"`,
		`table: customers, filter: "nmber eq 1"`:  "Could not find a property named 'nmber'",
		`table: customers, filter: "a/any(x:x)"`:  "ignores any and all",
		`query: "select 1"`:                       "takes no query",
		`table: customers, watermark: currencyId`: "a watermark must be",
	} {
		inWorld(t, central, func(w *world) {
			w.transfers = "{rows: {from: {connection: erp, " + from + "}, to: {connection: db, table: t}, key: number}}"
			w.fails(want)
		})
	}
}

func TestAWatermarkReadsWhatIsNewAndMissesNoLateCommit(t *testing.T) {
	inWorld(t, central, func(w *world) {
		w.transfers = "{rows: {from: {connection: erp, table: customers, watermark: lastModifiedDateTime}, to: {connection: db, table: t}, key: number}}"
		stamp := func(number string, ago time.Duration) {
			w.erp.Put("customers", row{"number": number, "lastModifiedDateTime": time.Now().Add(-ago).UTC().Format(time.RFC3339)})
		}
		for i := range 20 {
			stamp(fmt.Sprint("OLD", i), 48*time.Hour)
		}
		stamp("NOW", 0)
		stamp("FUTURE", -1000*time.Hour)
		w.run(counts{Created: 22})

		time.Sleep(time.Hour)
		stamp("LATE", time.Hour+5*time.Minute)
		w.erp.Put("customers", row{"number": "BLANK", "lastModifiedDateTime": "0001-01-01T00:00:00Z"})
		w.erp.Edit("customers", "number", "OLD3", row{"displayName": "edited"})
		w.run(counts{Created: 2, Updated: 1, Unchanged: 2})

		stamp("BATCHJOB", 12*time.Hour)
		time.Sleep(24 * time.Hour)
		w.says(w.run(counts{Created: 1, Unchanged: 24}), "once a day")

		// Another company is another source, whose old rows are new.
		w.erp.PutIn(odatatest.OtherCompany, "customers", row{"number": "THEIRS", "lastModifiedDateTime": "1999-01-01T00:00:00Z"})
		w.erp.PutIn(odatatest.OtherCompany, "customers", row{"number": "THEIRS2"})
		w.company = odatatest.OtherCompany
		w.run(counts{Created: 2})
	})
}

func TestARisingNumberIsPassedOnlyOnceItsTransactionsHaveEnded(t *testing.T) {
	inWorld(t, odatatest.Config{Quirks: odatatest.Quirks{NoSorting: true}}, func(w *world) {
		w.transfers = "{rows: {from: {connection: erp, table: salesOrderLines, watermark: sequence}, to: {connection: db, table: t}, key: id}}"
		put := func(n json.Number) { w.erp.Put("salesOrderLines", row{"sequence": n}) }
		put("1")
		put("3")
		w.run(counts{Created: 2})
		put("2")
		time.Sleep(time.Hour)
		w.run(counts{Created: 1, Unchanged: 2})
		put("10")
		w.run(counts{Created: 1, Unchanged: 1})
	})
}

func TestALookupAsksForManyKeysAtOnce(t *testing.T) {
	inWorld(t, central, func(w *world) {
		lines := []string{"code"}
		for i := range 600 {
			w.erp.Put("customers", row{"number": fmt.Sprintf("o'k%d", i), "displayName": fmt.Sprint("N", i)})
			lines = append(lines, fmt.Sprintf("o'k%d", i))
		}
		w.file("in.csv", append(lines, "a key that is longer than its column")...)
		w.transfers = `{rows: {from: in.csv, to: {connection: db, table: t}, key: code, where: "=DBLookup('erp', 'customers', 'number', code, 'displayName') <> ''"}}`
		w.run(counts{Created: 600, Filtered: 1})
		if n := w.erp.Requests(); n > 15 {
			w.Errorf("%d requests", n)
		}
	})
}
