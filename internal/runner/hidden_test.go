package runner

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/simulator"
)

func TestAUserWhoReadsOnlyItsOwnRowsCreatesNoOthersAgain(t *testing.T) {
	const why = "may read only some rows of contact"
	inWorld(t, simulator.Config{ReadsOwnRows: true}, func(w *world) {
		w.put("contact", map[string]any{"emailaddress1": "a@x", "lastname": "Theirs"})
		w.write("emailaddress1,lastname", "a@x,Ours")
		w.transfer = byEmail
		for _, o := range []Options{{}, {DryRun: true}} {
			_, err := w.try(w.Context(), o)
			if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), why) {
				t.Errorf("got %v", err)
			}
		}
		w.sql("CREATE TABLE person (id integer PRIMARY KEY, email text, name text)")
		w.transfers = " {}\nsyncs: {people: {between: {db: person, crm: contact}, pair: {db: email, crm: emailaddress1}, fields: [{db: name, crm: lastname}]}}"
		w.fails(why)
		w.expect("Theirs", "contact", "lastname")

		// A derived id cannot be taken twice.
		w.transfers, w.transfer = "", contacts+", link: {system: old, id: emailaddress1}"
		w.write("emailaddress1,lastname", "b@x,Linked")
		w.run(counts{Created: 1})

		w.loseState()
		w.transfer, w.connection = byEmail, "own_rows: true"
		w.write("emailaddress1,lastname", "a@x,Ours")
		w.run(counts{Created: 1})
	})
}

func TestAListOfPartiesIsEmptiedOrItsRowRejected(t *testing.T) {
	for _, keeps := range []bool{false, true} {
		inWorld(t, simulator.Config{Quirks: simulator.Quirks{KeepUnlistedParties: keeps}}, func(w *world) {
			const party = "table: contact, match: emailaddress1, missing: address"
			w.transfer = "to: {connection: crm, table: email}, key: subject, " +
				"fields: {subject: Subject, description: Text, to: {key: To, " + party + "}, cc: {key: Cc, " + party + "}}"
			w.write("Subject,Text,To,Cc", "One,old,a@x,", "Two,old,a@x,b@x", "Three,old,a@x,")
			w.run(counts{Created: 3})
			w.write("Subject,Text,To,Cc", "One,old,c@x,", "Two,new,a@x,", "Three,new,a@x,")
			if !keeps {
				w.run(counts{Updated: 3})
				w.verifies("")
				return
			}
			for range 2 {
				s, err := w.try(w.Context(), Options{})
				if err != nil || s.Counts.Rejected != 1 {
					t.Fatalf("%v, %+v", err, s.Counts)
				}
				w.expectReject("people", 0, "cc", "keeps the parties")
			}
			// The rest of the row was written before the list was seen to stay.
			w.write("Subject,Text,To,Cc", "One,old,c@x,", "Two,old,a@x,b@x", "Three,new,a@x,")
			w.finish(plain)
			w.verifies("")
		})
	}
}
