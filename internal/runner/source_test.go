package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/simulator"
)

func (w *world) put(table string, values map[string]any) string {
	w.Helper()
	id, err := w.crm.Put(table, values)
	if err != nil {
		w.Fatal(err)
	}
	return id
}

func (w *world) output() string {
	w.Helper()
	b, err := os.ReadFile(filepath.Join(w.dir, "out.csv"))
	if err != nil {
		w.Fatal(err)
	}
	return string(b)
}

func TestDataverseAsASource(t *testing.T) {
	const rows = 5200 // more than a page
	eachQuirk(t, func(w *world) {
		firm := w.put("account", map[string]any{"name": "Tarnwick"})
		for i := range rows {
			w.put("contact", map[string]any{"lastname": fmt.Sprintf("N%04d", i), "gendercode": 1 + i%2, "annualincome": "12.5"})
		}
		w.put("contact", map[string]any{"lastname": "A&B", "gendercode": 2, "parentcustomerid": firm})

		w.transfers = `
  out:
    from: {connection: crm, table: contact, filter: "gendercode eq 2 and lastname lt 'N0002'"}
    to: out.csv
    fields: {a: lastname, b: gendercode, c: gendercodename, d: parentcustomeridname, e: parentcustomeridtype, f: annualincome}`
		w.run(counts{Created: 2})
		if !strings.Contains(w.output(), "\nA&B,2,Female,Tarnwick,account,\n") || !strings.Contains(w.output(), "\nN0001,2,Female,,,12.5\n") {
			w.Errorf("by table:\n%s", w.output())
		}

		w.transfers = `
  out:
    to: out.csv
    key: lastname
    from:
      connection: crm
      query: |
        <fetch><entity name="contact"><attribute name="lastname"/><attribute name="gendercode" alias="sex"/><order attribute="lastname"/>
          <link-entity name="account" from="accountid" to="parentcustomerid" link-type="outer" alias="firm"><attribute name="name"/></link-entity>
        </entity></fetch>`
		w.run(counts{Created: rows + 1})
		if !strings.HasPrefix(w.output(), "lastname,sex,sexname,firm.name\nA&B,2,Female,Tarnwick\nN0000,1,Male,\n") {
			w.Errorf("by FetchXML:\n%.200s", w.output())
		}

		w.transfers = " {out: {from: {connection: crm, table: contact, filter: 'nope eq 1'}, to: out.csv}}"
		w.fails("Dataverse refused the query")
	})
}

func TestChangeTracking(t *testing.T) {
	// Deletes come as ids, so for any other key the state must say which each has.
	for _, key := range []string{"contactid", "lastname"} {
		t.Run(key, func(t *testing.T) {
			inWorld(t, simulator.Config{}, func(w *world) {
				var ids []string
				for i := range 30 {
					ids = append(ids, w.put("contact", map[string]any{"lastname": fmt.Sprint("N", i), "nickname": "1"}))
				}
				w.transfers = fmt.Sprintf(`
  people:
    from: {connection: crm, table: contact, watermark: changes}
    to: {connection: db, table: people}
    key: %s
    deletes: true
    types: {n: int}
    fields: {contactid: contactid, lastname: lastname, n: nickname}`, key)
				remove := func(ids ...string) {
					for _, id := range ids {
						if err := w.crm.Delete("contact", id); err != nil {
							w.Fatal(err)
						}
					}
				}
				w.run(counts{Created: 30})
				w.run(counts{})
				w.put("contact", map[string]any{"contactid": ids[0], "nickname": "2"})
				w.put("contact", map[string]any{"contactid": ids[1], "nickname": "two"})
				remove(ids[29])
				w.run(counts{Updated: 1, Rejected: 1, Deleted: 1})
				w.run(counts{Rejected: 1})

				w.put("contact", map[string]any{"contactid": ids[1], "nickname": "3"})
				remove(ids[28])
				if err := w.crm.ExpireChangeTokens(); err != nil {
					w.Fatal(err)
				}
				w.run(counts{Updated: 1, Unchanged: 27, Deleted: 1})

				// Deletes that are refused are not forgotten.
				remove(ids[10:20]...)
				w.fails("max_deletes allows 3")
				w.transfers += "\n    max_deletes: 10"
				w.run(counts{Deleted: 10})
			})
		})
	}
}
