package runner

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/verify"
)

// verify returns, for each transfer, its missing, different and extra rows.
func (w *world) verify(repair bool) (v Verification, found string) {
	w.Helper()
	j, err := w.job()
	if err == nil {
		v, err = Verify(w.Context(), j, Options{State: w.stateDir, Transport: w.transport}, repair, nil)
	}
	if err != nil {
		w.Fatal(err)
	}
	for _, t := range v.Transfers {
		if t.Missing+t.Different+t.Extra > 0 {
			found += fmt.Sprintf("%s %d/%d/%d ", t.Name, t.Missing, t.Different, t.Extra)
		}
		if t.Read != t.Matching+t.Missing+t.Different+t.Kept+t.Superseded+t.Filtered+t.Rejected {
			w.Errorf("the counts do not add up: %+v", t)
		}
	}
	return v, strings.TrimSpace(found)
}

func (w *world) verifies(want string) Verification {
	w.Helper()
	v, found := w.verify(false)
	if found != want {
		w.Fatalf("verify found %q, want %q\n%+v", found, want, v.Transfers)
	}
	return v
}

func TestVerifyFindsAndRepairsEachKindOfDifference(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = byEmail + `, where: '="lastname" <> ''Skip'''`
		w.write("emailaddress1,lastname,annualincome", "a@x,A,1.50", "b@x,B,2", "c@x,Old,9", "c@x,C,3.25", "d@x,Skip,1", "e@x,E,1.234")
		w.verifies("people 3/0/0")
		w.run(counts{Created: 3, Superseded: 1, Filtered: 1, Rejected: 1})
		if got := w.verifies("").Transfers[0].Totals; got[0] != (verify.Total{Column: "annualincome", Source: "6.75", Destination: "6.75", Money: true}) {
			t.Errorf("totals = %v", got)
		}

		w.edit("a@x", nil)
		w.edit("b@x", map[string]any{"annualincome": nil})
		for _, email := range []string{"z@x", "d@x"} {
			if _, err := w.crm.Put("contact", map[string]any{"emailaddress1": email, "annualincome": 100}); err != nil {
				t.Fatal(err)
			}
		}
		before := w.writes()
		v := w.verifies("people 1/1/1").Transfers[0]
		if d := v.Samples[2]; w.writes() != before || v.Totals[0].Destination != "103.25" || d.Key != "b@x" || *d.Source != "2" || d.Destination != nil {
			t.Errorf("%+v", v)
		}
		if v, found := w.verify(true); found != "people 0/0/1" || v.Transfers[0].Repaired != 2 || w.writes() != before+2 {
			t.Errorf("after a repair: %+v", v)
		}
	})
}

func TestRepairHonoursModeAndNewest(t *testing.T) {
	for _, setting := range []string{"mode: insert", "newest: numberofchildren"} {
		inWorld(t, simulator.Config{}, func(w *world) {
			w.transfer = byEmail + ", " + setting
			w.write("emailaddress1,lastname,numberofchildren", "a@x,A,1", "b@x,B,1")
			w.run(counts{Created: 2})
			w.edit("a@x", map[string]any{"lastname": "Theirs", "numberofchildren": 2})
			w.edit("b@x", nil)
			if v, found := w.verify(true); found != "" || v.Transfers[0].Kept != 1 || w.contact("a@x")["lastname"] != "Theirs" || w.contact("b@x")["lastname"] != "B" {
				t.Errorf("with %s: %+v", setting, v)
			}
		})
	}
}

func TestRepairMendsAGraphWithHolesInIt(t *testing.T) {
	eachCalmSeed(t, func(w *world, random *rand.Rand) {
		w.transfers = strings.Replace(company, "${DELETES}", "false", 1)
		w.populate(random, 20, false)
		w.finish(plain)
		w.verifies("")
		for _, table := range []string{"contact", "account", "new_vessel"} {
			rows := w.crm.Rows(table)
			_ = w.crm.Delete(table, rows[random.IntN(len(rows))][table+"id"].(string)) // an order may forbid it
		}
		if _, found := w.verify(false); found == "" {
			t.Error("verify missed the deleted rows")
		}
		if v, found := w.verify(true); found != "" || slices.ContainsFunc(v.Transfers, func(t TransferVerdict) bool { return t.Rejected > 0 }) {
			t.Errorf("after a repair: %+v", v)
		}
	})
}

func TestARowIsExtraOnlyIfNoTransferHasIt(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfers = "\n  a: {from: a.csv, " + byEmail + "}\n  b: {from: b.csv, " + contacts + ", key: employeeid}"
		w.file("a.csv", "emailaddress1", "a@x", "b@x")
		w.file("b.csv", "employeeid", "1", "2")
		w.finish(plain)
		w.verifies("")
		w.file("a.csv", "emailaddress1", "a@x")
		w.verifies("b 0/0/1")
	})
}

func TestVerifyReadsFilesAndAppendsBack(t *testing.T) {
	for _, to := range []string{"out.csv", "out.jsonl", "out.xlsx", "out.parquet", "{connection: db, table: t}"} {
		for _, key := range []string{"", ", key: id"} {
			inWorld(t, simulator.Config{}, func(w *world) {
				w.transfer = "to: " + to + key + ", types: {id: int, day: date, amount: 'decimal(6,2)'}, fields: {id: id, day: day, amount: amount, name: name, twice: '=\"amount\" * 2'}"
				w.write("id,day,amount,name", "1,2026-01-02,1.50,007", "2,,3,", "2,,3,")
				w.finish(plain)
				w.verifies("")
				w.write("id,day,amount,name", "1,2026-01-02,1.50,7", "2,,3,", "2,,3,")
				w.verifies(map[string]string{"": "people 1/0/1", ", key: id": "people 0/1/0"}[key])
			})
		}
	}
}
