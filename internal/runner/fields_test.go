package runner

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/simulator/capacity"
)

const (
	phoneHeader = "emailaddress1,lastname,telephone1,jobtitle"
	phoneFields = byEmail + ", fields: {emailaddress1: emailaddress1, lastname: lastname, telephone1: telephone1"
)

func (w *world) loseState() { w.stateDir = w.TempDir() }

func (w *world) copyOfState() string {
	w.Helper()
	copied := w.TempDir()
	if err := os.CopyFS(copied, os.DirFS(w.stateDir)); err != nil {
		w.Fatal(err)
	}
	return copied
}

func TestADeltaSendsOnlyTheFieldsWhoseSourceChanged(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = phoneFields + "}"
		w.write(phoneHeader, "a@x,Aho,1,Cook")
		w.run(counts{Created: 1})
		w.edit("a@x", map[string]any{"lastname": "Edited"})

		w.write(phoneHeader, "a@x,Aho,2,Cook")
		w.run(counts{Updated: 1})
		w.transfer = phoneFields + ", jobtitle: jobtitle}"
		w.run(counts{Updated: 1})
		w.expect("Edited/2/Cook", "contact", "lastname", "telephone1", "jobtitle")

		w.write(phoneHeader, "a@x,Berg,2,Cook")
		w.run(counts{Updated: 1, Overwritten: 1})
		w.edit("a@x", map[string]any{"telephone1": "Edited"})
		w.run(counts{Updated: 1}, full)
		w.expect("Berg/2/Cook", "contact", "lastname", "telephone1", "jobtitle")
	})
}

func TestAMirroredTableKeepsAnEditToAnotherField(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = "to: {connection: db, table: people}, key: id, mirror: true"
		w.write("id,name,phone", "1,Aho,1")
		w.run(counts{Created: 1})
		w.sql("UPDATE people SET name = 'Edited'")
		w.write("id,name,phone", "1,Aho,2")
		w.run(counts{Updated: 1})
		w.selects("SELECT * FROM people", "1|Edited|2")
		w.write("id,name,phone", "1,Berg,2")
		w.run(counts{Updated: 1, Overwritten: 1})
		w.selects("SELECT * FROM people", "1|Berg|2")
	})
}

func TestANameThatComesBackIsNoRestore(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		for i, name := range []string{"first", "second", "first", "first"} {
			w.transfers = " {" + name + ": {from: in.csv, to: {connection: db, table: people}, key: id, mirror: true}}"
			w.write("id,name,phone", fmt.Sprint("1,Aho,", i))
			if _, err := w.try(w.Context(), Options{}); err != nil {
				w.Fatal(err)
			}
			if i == 0 {
				w.sql("UPDATE people SET name = 'Edited'")
			}
		}
		w.selects("SELECT * FROM people", "1|Edited|3")
	})
}

func TestATableThatWasDroppedLeavesNoGenerationBehind(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		load := func(file, phone string, want counts) {
			w.transfers = " {people: {from: " + file + ", to: {connection: db, table: people}, key: id, mirror: true}}"
			w.file(file, "id,name,phone", "1,Aho,"+phone)
			w.run(want)
		}
		load("b.csv", "1", counts{Created: 1})
		w.sql("DROP TABLE people")
		w.loseState()
		load("a.csv", "1", counts{Created: 1})
		w.sql("UPDATE people SET name = 'Edited'")
		load("b.csv", "2", counts{Updated: 1})
		w.selects("SELECT * FROM people", "1|Edited|2")
	})
}

func TestAnAmountAndItsCurrencyGoTogether(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		euro := w.put("transactioncurrency", map[string]any{"isocurrencycode": "XEU", "currencyprecision": 2})
		krone := w.put("transactioncurrency", map[string]any{"isocurrencycode": "XNK", "currencyprecision": 2})
		w.transfer = byEmail
		w.write("emailaddress1,creditlimit,annualincome,transactioncurrencyid", "a@x,10,20,"+euro)
		w.run(counts{Created: 1})
		w.edit("a@x", map[string]any{"transactioncurrencyid": krone, "annualincome": 200})
		w.write("emailaddress1,creditlimit,annualincome,transactioncurrencyid", "a@x,11,20,"+euro)
		w.run(counts{Updated: 1, Overwritten: 2})
		w.verifies("")
	})
}

func TestALostOrOlderStateHoldsBackWhatDiffers(t *testing.T) {
	for _, answer := range []string{"full", "resume"} {
		for _, mishap := range []string{"lost", "restored"} {
			t.Run(mishap+", "+answer, func(t *testing.T) {
				inWorld(t, simulator.Config{}, func(w *world) {
					w.machine, w.transfer = w.TempDir(), phoneFields+"}"
					w.write(phoneHeader, "a@x,Aho,1,", "b@x,Berg,1,")
					w.run(counts{Created: 2})
					backup := w.copyOfState()
					w.write(phoneHeader, "a@x,Aho,2,", "b@x,Berg,1,")
					w.run(counts{Updated: 1, Unchanged: 1})
					w.edit("a@x", map[string]any{"telephone1": "Edited"})
					w.stateDir = backup
					if mishap == "lost" {
						w.loseState()
					}

					w.write(phoneHeader, "a@x,Aho,2,", "b@x,Berg,1,", "c@x,Cruz,1,")
					w.run(counts{Created: 1, Unchanged: 1, Rejected: 1})
					w.run(counts{Unchanged: 2, Rejected: 1})
					w.expectReject("people", 0, "telephone1", "--full", "--resume")
					want := "Edited"
					if answer == "full" {
						want = "2"
						w.run(counts{Updated: 1, Unchanged: 2}, full)
					} else {
						w.run(counts{Unchanged: 3}, resume)
					}
					w.run(counts{Unchanged: 3})
					if w.contact("a@x")["telephone1"] != want {
						w.Errorf("the phone is %v, want %s", w.contact("a@x")["telephone1"], want)
					}
				})
			})
		}
	}
}

func TestAnOlderStateHoldsBackARowThatWasMadeAgainSince(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.machine, w.transfer = w.TempDir(), phoneFields+"}"
		w.write(phoneHeader, "a@x,Aho,1,", "b@x,Berg,1,")
		w.run(counts{Created: 2})
		backup := w.copyOfState()
		if err := w.crm.Delete("contact", w.contact("a@x")["contactid"].(string)); err != nil {
			w.Fatal(err)
		}
		w.run(counts{Created: 1, Unchanged: 1}, full)
		w.edit("a@x", map[string]any{"telephone1": "Edited"})
		w.stateDir = backup
		w.run(counts{Unchanged: 1, Rejected: 1})
	})
}

func TestARowThatMovesAfterALostStateGetsANewlyMappedField(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.write("emailaddress1,lastname", "a@x,Aho")
		w.transfer = byEmail
		w.run(counts{Created: 1})
		w.loseState()
		w.run(counts{Unchanged: 1})
		w.file("other.csv", "emailaddress1,lastname,jobtitle", "a@x,Aho,Pilot")
		w.transfers = " {others: {from: other.csv, " + byEmail + "}, people: {from: in.csv, " + byEmail + "}}"
		w.run(counts{Updated: 1})
	})
}

func TestAFirstLoadUpdatesTheRowsOfOthersAndOfAnEarlierTransfer(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.put("contact", map[string]any{"emailaddress1": "a@x", "lastname": "Theirs"})
		w.transfers = `
  names: {from: in.csv, ` + byEmail + `, fields: {emailaddress1: emailaddress1, lastname: lastname}}
  phones: {from: in.csv, ` + byEmail + `, fields: {emailaddress1: emailaddress1, telephone1: telephone1}}`
		w.write(phoneHeader, "a@x,Aho,1,", "b@x,Berg,2,")
		w.runAll(engine.Options{}, counts{Created: 1, Updated: 1}, counts{Updated: 2})
	})
}

func TestKeysThatOnlyTheDestinationTakesForOneAreRejected(t *testing.T) {
	inWorld(t, simulator.Config{Quirks: simulator.Quirks{IgnoreAccents: true}}, func(w *world) {
		const firms = `
  firms: {from: in.csv, to: {connection: crm, table: account}, key: accountnumber`
		const staff = `}
  staff: {from: staff.csv, ` + byEmail + `, fields: {emailaddress1: email, parentcustomerid: {ref: firms, key: firm, missing: null}}}`
		w.transfers = firms + staff
		w.write("accountnumber,name", "0aAb,Acme", "0aAB,Globex", "Müller,Mill", "Muller,Mull", "1bBc,Initech")
		w.file("staff.csv", "email,firm", "a@x,0aAb", "b@x,1bBC", "c@x,1BBC", "C@x,1bBc")
		w.runAll(engine.Options{}, counts{Created: 1, Rejected: 4}, counts{Created: 1, Rejected: 3})
		w.expectReject("staff", 2, "differs from this one in letter case")
		w.expectReject("firms", 0, `"0aAB" at in.csv:3`, "key_case")
		w.expectReject("firms", 3, `"Müller" at in.csv:4`)
		w.expectReject("staff", 0, "waiting for its row in firms")
		w.expectReject("staff", 1, "differs from this one in letter case")

		w.write("accountnumber,name", "1bbC,Hooli")
		w.file("staff.csv", "email,firm")
		w.runAll(engine.Options{}, counts{Rejected: 1}, counts{})
		w.expectReject("firms", 0, `"1bBc" in the destination`)
		w.transfers = firms + ", key_case: ignore" + staff
		w.runAll(engine.Options{}, counts{Updated: 1}, counts{})
	})
}

func TestFractionsOfASecondAreCountedAndNeverMergeKeys(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = "to: {connection: crm, table: task}, key: [subject, scheduledstart]"
		w.write("subject,scheduledstart", "A,2026-01-01T10:00:00.1Z", "A,2026-01-01T10:00:00.9Z", "B,2026-01-01T10:00:00.5Z", "C,2026-01-01T10:00:00.000Z")
		if s := w.run(counts{Created: 2, Rejected: 2}); s.Adjusted["scheduledstart"] != 3 {
			w.Errorf("adjusted: %v", s.Adjusted)
		}
	})
}

func TestAReferenceWaitsForAParentThatWasRejected(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfers = `
  firms: {from: firms.csv, to: {connection: crm, table: account}, key: accountnumber}
  people: {from: people.csv, ` + byEmail + `}
  cases:
    {from: in.csv, to: {connection: crm, table: incident}, key: title, fields: {title: title, customerid: [{ref: firms, key: firm}, {ref: people, key: person}]}}`
		w.file("firms.csv", "accountnumber,address1_postalcode", "A,"+strings.Repeat("9", 30))
		w.file("people.csv", "emailaddress1", "a@x")
		w.write("title,firm,person", "of the firm,A,a@x", "of the person,,a@x")
		w.runAll(engine.Options{}, counts{Rejected: 1}, counts{Created: 1}, counts{Created: 1, Rejected: 1})
		w.expectReject("cases", 0, "waiting for its row in firms")
	})
}

func TestRowsThatAnotherMachineCreatedMeanwhileAreReported(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = byEmail
		w.write(people(3)...)
		rival := sync.OnceFunc(func() { w.put("contact", map[string]any{"emailaddress1": "p1@example.com"}) })
		w.answering(func(r *http.Request) int {
			if r.Method == http.MethodPost {
				rival()
			}
			return 0
		})
		w.run(counts{Created: 3, Doubled: 1})
		w.expectReject("people", 0, "created twice")
		w.run(counts{Unchanged: 2, Rejected: 1})
	})
}

func TestALargeLoadLooksForDoublesOnlyIfItWasNotAlone(t *testing.T) {
	const rows = 3000
	for _, doubled := range []int64{0, 1} {
		inWorld(t, simulator.Config{}, func(w *world) {
			w.transfer = byEmail
			w.write(people(rows)...)
			rival := sync.OnceFunc(func() { w.put("contact", map[string]any{"emailaddress1": "p2000@example.com"}) })
			var searches atomic.Int64
			w.answering(func(r *http.Request) int {
				if r.Method == http.MethodPost && doubled > 0 && strings.Contains(r.URL.Path, "CreateMultiple") {
					rival()
				}
				if strings.Contains(r.URL.RawQuery, "%27emailaddress1%27") {
					searches.Add(1)
				}
				return 0
			})
			w.run(counts{Created: rows, Doubled: doubled})
			if searched := searches.Load() > 0; searched != (doubled > 0) {
				w.Errorf("with %d doubled, it made %d searches by key", doubled, searches.Load())
			}
		})
	}
}

func TestTwoStatesOnOneMachineTakeTurns(t *testing.T) {
	inWorld(t, simulator.Config{Profile: capacity.Contact()}, func(w *world) {
		w.machine, w.transfer = w.TempDir(), byEmail
		w.write(people(600)...)
		var both sync.WaitGroup
		for range 2 {
			other := *w
			other.loseState()
			both.Go(func() {
				if _, err := other.try(w.Context(), Options{}); err != nil {
					w.Error(err)
				}
			})
		}
		both.Wait()
		if w.crm.Count("contact") != 600 {
			w.Errorf("%d rows", w.crm.Count("contact"))
		}
	})
}
