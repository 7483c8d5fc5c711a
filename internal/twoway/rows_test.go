package twoway_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/endpoint/odata/odatatest"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/simulator"
)

func TestANumberThatASideAssignsIsWrittenBackWheneverTheRunIsKilled(t *testing.T) {
	for name, interrupt := range map[string]func(*world){
		"never":                    func(w *world) { w.run("erp: created 1; crm: updated 1") },
		"before it is written":     func(w *world) { w.killAtWrite(false); w.run("crm: updated 1") },
		"once it has been written": func(w *world) { w.killAtWrite(true); w.run("") },
		"and its state is lost":    func(w *world) { w.killAtWrite(false); w.state = w.TempDir(); w.run("crm: updated 1") },
	} {
		t.Run(name, func(t *testing.T) {
			synced(t, numbered, "", func(w *world) {
				w.put("account", values{"name": "Gamma"})
				interrupt(w)
				time.Sleep(time.Hour)
				w.run("")
				w.agree("C1 Alpha 111, C2 Beta 222, N3 Gamma")
			})
		})
	}
}

func TestACreateInDoubtIsNotDoubled(t *testing.T) {
	for _, lands := range []bool{true, false} {
		synced(t, keyed, "", func(w *world) {
			w.sql("INSERT INTO customer (no, name) VALUES ('C3', 'Gamma')")
			w.killAtWrite(lands)
			w.sql("UPDATE customer SET phone = '333' WHERE no = 'C3'")
			w.run(map[bool]string{true: "crm: updated 1", false: "crm: created 1"}[lands])
			w.agree("C1 Alpha 111, C2 Beta 222, C3 Gamma 333")
		})
	}
}

func TestChangingThePairRenamesTheRecord(t *testing.T) {
	for _, table := range []string{numbered, keyed} {
		synced(t, table, "", func(w *world) {
			w.edit("C1", values{"accountnumber": "X1", "telephone1": "new"})
			w.sql("UPDATE customer SET no = 'X2' WHERE no = 'C2'")
			w.run("erp: updated 1; crm: updated 1")
			w.agree("X1 Alpha new, X2 Beta 222")
			w.edit("X1", values{"accountnumber": nil})
			w.run("crm: updated 1, overwritten 1")
			w.agree("X1 Alpha new, X2 Beta 222")
		})
	}
}

func TestRowsWhosePairIsNotTheirOwnAreRejected(t *testing.T) {
	synced(t, keyed, "", func(w *world) {
		w.put("account", values{"accountnumber": "C1", "name": "Second"})
		w.put("account", values{"accountnumber": "c3", "name": "Small"})
		w.sql("INSERT INTO customer (no, name) VALUES ('C3', 'Capital')")
		w.run("erp: rejected 2; crm: rejected 1")
		w.rejected("several rows in crm have this pair")
		w.rejected("ignores letter case")
		w.hold("C1 Alpha 111, C2 Beta 222, C3 Capital", "C1 Alpha 111, C1 Second, C2 Beta 222, c3 Small")
	})
}

func TestCreateNamesTheSidesThatGetNewRows(t *testing.T) {
	synced(t, keyed, "    create: [crm]\n", func(w *world) {
		w.put("account", values{"accountnumber": "C3", "name": "Prospect"})
		w.run("erp: filtered 1")
		w.rests()
		w.sql("INSERT INTO customer (no, name, phone) VALUES ('C3', 'Prospect', '333')")
		w.run("crm: updated 1")
		w.agree("C1 Alpha 111, C2 Beta 222, C3 Prospect 333")
	})
}

func TestLostBasesCostConflictsAndNeverAnEditOrADouble(t *testing.T) {
	for name, prepare := range map[string]func(*world) (lose func()){
		"the state is lost":     func(w *world) func() { return func() { w.state = w.TempDir() } },
		"the state is restored": func(w *world) func() { return w.backUp(w.state) },
	} {
		t.Run(name, func(t *testing.T) {
			synced(t, numbered, "", func(w *world) {
				lose := prepare(w)
				w.sql("UPDATE customer SET phone = 'later'", "INSERT INTO customer (no, name) VALUES ('C4', 'Doomed')")
				w.put("account", values{"accountnumber": "C3", "name": "Gamma"})
				w.run("erp: created 1; crm: created 1, updated 2")
				w.edit("C4", nil)
				w.run("")

				w.sql("UPDATE customer SET phone = '111' WHERE no = 'C1'")
				w.edit("C2", values{"telephone1": nil, "creditlimit": 5})
				w.edit("C3", values{"accountnumber": "X3"})
				lose()
				w.run("erp: rejected 3; crm: updated 1, rejected 1, overwritten 1")
				w.run("erp: rejected 3; crm: rejected 1")
				w.rejected("it is like X3 in crm")
				w.hold("C1 Alpha 111, C2 Beta later, C3 Gamma, C4 Doomed", "C1 Alpha later, C2 Beta, X3 Gamma")
			})
		})
	}
}

func TestARestoredDatabaseDoesNotUndoLaterEdits(t *testing.T) {
	synced(t, numbered, "    deletes: true\n", func(w *world) {
		restore := w.backUp(w.dir)
		w.edit("C1", values{"telephone1": "later"})
		w.put("account", values{"name": "Gamma"})
		w.run("erp: created 1, updated 1; crm: updated 1")
		restore()
		w.run("erp: created 1, rejected 1")
		w.hold("C1 Alpha 111, C2 Beta 222, N3 Gamma", "C1 Alpha later, C2 Beta 222, N3 Gamma")
	})
}

func TestADeletedRowIsNotMadeAgain(t *testing.T) {
	synced(t, numbered, "", func(w *world) {
		w.edit("C1", nil)
		w.sql("DELETE FROM customer WHERE no = 'C2'")
		w.run("")
		w.sql("UPDATE customer SET phone = 'edited'")
		w.run("")
		w.rests()
		w.hold("C1 Alpha edited", "C2 Beta 222")
		w.sql("INSERT INTO customer (no, name, phone, credit) VALUES ('C2', 'Beta again', '222', 2000)")
		w.run("crm: updated 1")
		w.hold("C1 Alpha edited, C2 Beta again 222", "C2 Beta again 222")
	})
}

func TestDeletesArePassedOnUnderTheirGuards(t *testing.T) {
	const deletes = "    deletes: true\n"
	allow := engine.Options{AllowDeletes: true}
	t.Run("one of each side", func(t *testing.T) {
		synced(t, keyed, deletes, func(w *world) {
			w.sql("INSERT INTO customer (no, name) VALUES ('C3', 'Gamma')")
			w.run("crm: created 1")
			w.edit("C1", nil)
			w.sql("DELETE FROM customer WHERE no = 'C2'")
			w.run("erp: deleted 1; crm: deleted 1")
			w.agree("C3 Gamma")
		})
	})
	t.Run("too many", func(t *testing.T) {
		synced(t, keyed, deletes, func(w *world) {
			w.sql("DELETE FROM customer")
			w.run("crm: held 2", allow) // nobody has seen them yet
			w.rejected("is empty")
			w.run("crm: held 2")
			w.run("crm: deleted 2", allow)
			w.agree("")
		})
	})
	t.Run("a cascade", func(t *testing.T) {
		synced(t, keyed, deletes, func(w *world) {
			w.sql("CREATE TABLE invoice (no text REFERENCES customer ON DELETE CASCADE)", "INSERT INTO invoice VALUES ('C1')")
			w.edit("C1", nil)
			w.run("erp: held 1")
			w.job += "    cascade: [invoice]\n"
			w.run("erp: deleted 1")
		})
	})
	for side, outcome := range map[string][2]string{"erp": {"crm: deleted 1", "C2 Beta 222"}, "crm": {"erp: created 1", "C1 Alpha edited, C2 Beta 222"}} {
		t.Run("against an edit, settled for "+side, func(t *testing.T) {
			synced(t, keyed, deletes, func(w *world) {
				w.sql("DELETE FROM customer WHERE no = 'C1'")
				w.beforeWrite(func() { w.edit("C1", values{"telephone1": "edited"}) })
				w.run("erp: rejected 1")
				w.run("erp: rejected 1")
				w.rejected(`erp has deleted it, and crm has telephone1 "edited"`)
				w.pick(side)
				w.run(outcome[0])
				w.agree(outcome[1])
			})
		})
	}
}

func TestReferencesWorkBothWays(t *testing.T) {
	inWorld(t, func(w *world) {
		w.job = `
syncs:
  people:
    between: {erp: person, crm: contact}
    pair: {erp: email, crm: emailaddress1}
    fields: [{erp: name, crm: lastname}, {erp: customer, crm: parentcustomerid, ref: customers}]` + strings.TrimPrefix(customers, "\nsyncs:") +
			"      - {erp: parent, crm: parentaccountid}\n"
		w.sql(numbered, two, "ALTER TABLE customer ADD parent int REFERENCES customer", "UPDATE customer SET parent = 2 WHERE no = 'C1'",
			"CREATE TABLE person (email text PRIMARY KEY, name text, customer text NOT NULL REFERENCES customer (no) ON UPDATE CASCADE)",
			"INSERT INTO person VALUES ('a@example.com', 'Ann', 'C2')")
		const first = "people.crm: created 1; crm: created 2"
		if dry, err := w.try(w.Context(), runner.Options{DryRun: true}); err != nil || outcome(dry) != first {
			t.Fatalf("the dry run gave %q, %v", outcome(dry), err)
		}
		w.run(first)
		w.rests()
		if got := spellRows(w.crm.Rows("contact"), "parentcustomerid") + spellRows(w.crm.Rows("account"), "parentaccountid"); strings.Count(got, w.account("C2")) != 2 {
			t.Fatalf("the references are %s", got)
		}

		gamma := w.put("account", values{"name": "Gamma", "parentaccountid": w.account("C1")})
		w.put("contact", values{"emailaddress1": "b@example.com", "lastname": "Bob", "parentcustomerid_account@odata.bind": "/accounts(" + gamma + ")"})
		w.edit("C2", values{"accountnumber": "X2"})
		w.run("people.erp: created 1; erp: created 1, updated 1; crm: updated 1")
		w.selects("SELECT group_concat(p.name || ' ' || no || ' ' || coalesce(parent, '-')) FROM person p JOIN customer ON no = customer", "Ann X2 -,Bob N3 1")
		w.rests()
	})
}

func TestASideIsReadByItsChanges(t *testing.T) {
	synced(t, keyed, "    changes: [crm]\n", func(w *world) {
		w.run("")
		w.edit("C1", values{"telephone1": "crm"})
		w.sql("UPDATE customer SET phone = 'erp' WHERE no = 'C1'")
		w.run("erp: rejected 1")
		w.pick("erp")
		w.run("crm: updated 1, overwritten 1")
		w.run("")
		if idle := w.run("").Transfers; idle[0].Read != 0 || idle[1].Read != 2 {
			t.Errorf("Dataverse gave %d rows, and the database %d", idle[0].Read, idle[1].Read)
		}
		w.edit("C2", values{"name": "Beta Ltd"})
		w.must(w.crm.ExpireChangeTokens())
		w.run("erp: updated 1")
		w.agree("C1 Alpha erp, C2 Beta Ltd 222")
	})
}

const throughOData = `
syncs:
  customers:
    between: {bc: customers, crm: account}
    pair: {bc: number, crm: accountnumber}
    fields: [{bc: displayName, crm: name}, {bc: phoneNumber, crm: telephone1}, {bc: country, crm: address1_country}, {bc: creditLimit, crm: creditlimit}]
`

func (w *world) agreeWithCentral(rows string) {
	w.Helper()
	central, crm := spellRows(w.central.Rows("customers"), "number displayName phoneNumber"), spellRows(w.crm.Rows("account"), "accountnumber name telephone1")
	if central != rows || crm != rows {
		w.Fatalf("Business Central holds %q and Dataverse %q, want %q", central, crm, rows)
	}
	w.rests()
}

func TestODataIsASide(t *testing.T) {
	inWorld(t, func(w *world) {
		w.job = throughOData
		w.central.Put("customers", odatatest.Row{"number": "A1", "displayName": "Alpha"})
		w.put("account", values{"name": "Beta", "address1_country": "no"})
		w.run("bc: created 1; crm: created 1, updated 1")
		number := w.central.Rows("customers")[1]["number"].(string)
		w.agreeWithCentral("A1 Alpha, " + number + " Beta")
		// Business Central has stored capitals, and 0 for null.
		if got := spellRows(w.crm.Rows("account"), "address1_country creditlimit"); got != "0, no" {
			t.Errorf("Dataverse holds %q", got)
		}

		w.edit("A1", values{"telephone1": "crm", "accountnumber": "A2"})
		w.beforeWrite(func() { w.central.Edit("customers", "number", "A1", odatatest.Row{"displayName": "Meanwhile"}) })
		w.run("bc: updated 1; crm: updated 1")
		w.agreeWithCentral("A2 Meanwhile crm, " + number + " Beta")
	})
}

func TestACreateThatNothingCouldFindIsNeverDoubled(t *testing.T) {
	lose := func(w *world, lands bool) {
		w.job = throughOData
		w.put("account", values{"name": "Beta", "telephone1": "222"})
		w.killAtWrite(lands)
	}
	rows := func(w *world) string { return spellRows(w.central.Rows("customers"), "number displayName phoneNumber") }
	t.Run("it is found by what was sent", func(t *testing.T) {
		inWorld(t, func(w *world) {
			lose(w, true)
			w.run("crm: updated 1")
			w.agreeWithCentral(rows(w))
		})
	})
	t.Run("it is sent again if no new row is there", func(t *testing.T) {
		inWorld(t, func(w *world) {
			lose(w, false)
			w.run("bc: created 1; crm: updated 1")
			w.agreeWithCentral(rows(w))
		})
	})
	t.Run("it is a reject if a row may be it", func(t *testing.T) {
		inWorld(t, func(w *world) {
			lose(w, true)
			w.central.Edit("customers", "displayName", "Beta", odatatest.Row{"displayName": "Beta Ltd"})
			w.run("bc: rejected 1; crm: rejected 1")
			w.run("bc: rejected 1; crm: rejected 1")
			w.rejected("may have been created")
			w.must(w.crm.Edit("account", w.crm.Rows("account")[0]["accountid"].(string), values{"accountnumber": w.central.Rows("customers")[0]["number"], "name": "Beta Ltd"}))
			w.run("")
			w.agreeWithCentral(rows(w))
		})
	})
}

func TestARestoredDataverseDoesNotUndoLaterEdits(t *testing.T) {
	synced(t, numbered, "", func(w *world) {
		backup, err := simulator.New(simulator.Config{})
		w.must(err)
		defer backup.Close()
		for _, row := range w.crm.Rows("account") {
			maps.DeleteFunc(row, func(column string, _ any) bool {
				return !slices.Contains([]string{"accountid", "accountnumber", "name", "telephone1", "creditlimit"}, column)
			})
			_, err := backup.Put("account", row)
			w.must(err)
		}
		w.sql("UPDATE customer SET phone = 'later' WHERE no = 'C1'", "INSERT INTO customer (no, name) VALUES ('C3', 'Gamma')")
		w.run("crm: created 1, updated 1")
		w.crm = backup
		w.run("erp: rejected 1; crm: created 1")
		w.hold("C1 Alpha later, C2 Beta 222, C3 Gamma", "C1 Alpha 111, C2 Beta 222, C3 Gamma")
		w.pick("erp")
		w.run("crm: updated 1, overwritten 1")
		w.agree("C1 Alpha later, C2 Beta 222, C3 Gamma")
	})
}

func TestARestoreThatLosesOnlyNewRowsDeletesNothing(t *testing.T) {
	const job = "    deletes: true\n    max_deletes: 5\n"
	const added = "INSERT INTO customer (no, name) VALUES ('C3', 'Gamma'), ('C4', 'Delta')"
	for side, outcome := range map[string]string{"erp": "crm: created 2", "crm": "erp: deleted 2"} {
		synced(t, keyed, job, func(w *world) {
			w.sql(added)
			w.run("crm: created 2")
			w.edit("C3", nil)
			w.edit("C4", nil)
			w.run("erp: rejected 2")
			w.run("erp: rejected 2")
			w.pick(side)
			w.run(outcome)
		})
	}
	t.Run("but one at a time they go", func(t *testing.T) {
		synced(t, keyed, job, func(w *world) {
			w.sql(added)
			w.run("crm: created 2")
			for _, no := range []string{"C4", "C3"} {
				w.edit(no, nil)
				w.run("erp: deleted 1")
			}
		})
	})
}

func TestARestoredServiceDoesNotUndoLaterEdits(t *testing.T) {
	inWorld(t, func(w *world) {
		w.job = `
syncs:
  customers:
    between: {erp: customer, bc: customers}
    pair: {erp: no, bc: number}
    fields: [{erp: name, bc: displayName}, {erp: phone, bc: phoneNumber}]`
		w.sql(numbered)
		backup := odatatest.New(odatatest.Config{Product: odatatest.BusinessCentral})
		for _, service := range []*odatatest.Server{w.central, backup} {
			service.Put("customers", odatatest.Row{"id": "0b9f1c3e-7d52-4a61-8c20-5e4f3a2b1c0d", "number": "C1", "displayName": "Alpha", "phoneNumber": "111"})
		}
		w.run("erp: created 1")
		w.sql("UPDATE customer SET phone = 'later'")
		w.run("bc: updated 1")
		w.central = backup
		w.run("erp: rejected 1")
		w.selects("SELECT phone FROM customer", "later")
	})
}
