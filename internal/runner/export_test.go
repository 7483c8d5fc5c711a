package runner

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/simulator"
)

func TestExportingAllOfContactLeavesOutWhatCannotBeRead(t *testing.T) {
	for _, from := range []string{"table: contact", `query: '<fetch><entity name="contact"><all-attributes/></entity></fetch>'`} {
		inWorld(t, simulator.Config{}, func(w *world) {
			w.put("contact", map[string]any{"lastname": "Weir", "adx_identity_passwordhash": "secret"})
			w.transfers = " {all: {from: {connection: crm, " + from + "}, to: out.csv}}"
			notes := strings.Join(w.run(counts{Created: 1}).Notes, "\n")
			if out := w.output(); !strings.Contains(out, "Weir") || strings.Contains(out, "adx_identity") || strings.Contains(out, "isprivate") {
				w.Errorf("exported %s", out)
			}
			if !strings.Contains(notes, "adx_identity_passwordhash is left out") {
				w.Errorf("notes: %s", notes)
			}
			w.transfers = " {all: {from: {connection: crm, " + from + "}, to: out.csv, fields: {hash: adx_identity_passwordhash}}}"
			w.fails("is secured")
		})
	}
}

func TestAColumnThatTheWebAPILacksIsRefusedBeforeAnyWrite(t *testing.T) {
	card := simulator.Table{Name: "new_card", Set: "new_cards", Columns: []simulator.Column{
		{Name: "name", Type: simulator.Text}, {Name: "inner", Type: simulator.Text, NoOData: true},
	}}
	inWorld(t, simulator.Config{Tables: []simulator.Table{card}}, func(w *world) {
		w.transfer = into("new_card", "name")
		w.write("name,inner", "A,x")
		w.fails("the Web API does not have it")
		w.write("name", "A")
		w.run(counts{Created: 1})
		w.transfers = " {all: {from: {connection: crm, table: new_card}, to: out.csv}}"
		w.run(counts{Created: 1})
	})
}

func TestHalfACharacterCostsOnlyItsRow(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		r := httptest.NewRequest(http.MethodPost, "/api/data/v9.2/accounts", strings.NewReader(`{"accountid":"`+firm+`","accountnumber":"A","name":"cut \ud83d"}`))
		r.Header = http.Header{"Authorization": {"Bearer person"}, "Content-Type": {"application/json"}}
		w.crm.ServeHTTP(httptest.NewRecorder(), r)
		w.put("account", map[string]any{"accountnumber": "B", "name": "whole 😀"})
		w.put("account", map[string]any{"accountnumber": "C", "parentaccountid": firm})

		export := func(fields string, want counts) {
			w.Helper()
			w.transfers = " {all: {from: {connection: crm, table: account}, to: out.csv, fields: {" + fields + "}}}"
			w.run(want)
		}
		export("no: accountnumber", counts{Created: 3})
		export("no: accountnumber, parent: parentaccountidname", counts{Created: 2, Rejected: 1})
		export("no: accountnumber, name: name", counts{Created: 2, Rejected: 1})
		w.expectReject("all", 0, "half a character")

		w.transfers, w.transfer = "", into("account", "accountnumber")
		w.write("accountnumber,name", "A,mended")
		w.run(counts{Updated: 1})
	})
}

func TestAColumnThatCanOnlyBeWrittenIsNeitherComparedNorRestored(t *testing.T) {
	card := simulator.Table{Name: "new_card", Set: "new_cards", Columns: []simulator.Column{
		{Name: "name", Type: simulator.Text}, {Name: "pin", Type: simulator.Text, NoRead: true},
	}}
	inWorld(t, simulator.Config{Tables: []simulator.Table{card}}, func(w *world) {
		w.transfer = into("new_card", "name")
		w.write("name,pin", "A,1")
		w.run(counts{Created: 1})
		w.write("name,pin", "A,2")
		w.run(counts{Updated: 1})
		w.verifies("")
		w.undo(apply, "people 0/0/1/0")
		w.expect("A/2", "new_card", "name", "pin")
	})
}
