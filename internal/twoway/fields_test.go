package twoway_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/explain"
	"github.com/sluice/sluice/internal/runner"
)

func TestEditsToDifferentFieldsBothSurvive(t *testing.T) {
	synced(t, keyed, "", func(w *world) {
		w.agree("C1 Alpha 111, C2 Beta 222")
		w.edit("C1", values{"telephone1": "a"})
		w.run("erp: updated 1")
		w.edit("C1", values{"telephone1": "b"}) // the echo of the first must not undo it
		w.sql("UPDATE customer SET name = 'Alpha Ltd' WHERE no = 'C1'")
		w.run("erp: updated 1; crm: updated 1")
		w.agree("C1 Alpha Ltd b, C2 Beta 222")
		w.edit("C2", values{"telephone1": nil})
		w.run("erp: updated 1")
		w.agree("C1 Alpha Ltd b, C2 Beta")
	})
}

func TestAnOwnedFieldIsPutBack(t *testing.T) {
	synced(t, keyed, "", func(w *world) {
		w.edit("C1", values{"creditlimit": 999999})
		w.run("crm: updated 1, overwritten 1")
		w.selects("SELECT sum(credit) FROM customer", "3000")
		w.rests()
	})
}

func TestAConflictChangesNeitherSideAndHoldsUpNoOtherField(t *testing.T) {
	clash := func(w *world) {
		w.edit("C1", values{"telephone1": "crm", "name": "Alpha Ltd"})
		w.sql("UPDATE customer SET phone = 'erp' WHERE no = 'C1'")
		w.run("erp: updated 1, rejected 1")
		w.run("erp: rejected 1")
		w.rejected(`C1 phone: conflict: both sides have edited the field: erp has "erp", and crm has "crm"`)
		w.hold("C1 Alpha Ltd erp, C2 Beta 222", "C1 Alpha Ltd crm, C2 Beta 222")
	}
	t.Run("until the sides agree", func(t *testing.T) {
		synced(t, keyed, "", func(w *world) {
			clash(w)
			if v := w.verify(); v.Transfers[0].Different != 1 || v.Transfers[0].Samples[0].Column != "phone" {
				t.Errorf("verify found %+v", v)
			}
			w.edit("C1", values{"telephone1": "erp"})
			w.run("")
			w.agree("C1 Alpha Ltd erp, C2 Beta 222")
		})
	})
	t.Run("until somebody picks", func(t *testing.T) {
		synced(t, keyed, "", func(w *world) {
			clash(w)
			w.pick("crm")
			w.run("erp: updated 1, overwritten 1")
			w.agree("C1 Alpha Ltd crm, C2 Beta 222")
		})
	})
	t.Run("and a pick does not hold for values that nobody saw", func(t *testing.T) {
		synced(t, keyed, "", func(w *world) {
			clash(w)
			w.pick("crm")
			w.sql("UPDATE customer SET phone = 'newer' WHERE no = 'C1'")
			w.run("erp: rejected 1")
		})
	})
}

func TestARuleSettlesAConflict(t *testing.T) {
	inWorld(t, func(w *world) {
		w.job = strings.Replace(w.job, "crm: telephone1", "crm: telephone1, conflict: crm", 1)
		w.sql(keyed, two)
		w.run("crm: created 2")
		w.edit("C1", values{"telephone1": "crm"})
		w.sql("UPDATE customer SET phone = 'erp'")
		w.run("erp: updated 1, overwritten 1; crm: updated 1")
		w.agree("C1 Alpha crm, C2 Beta erp")
	})
}

func TestAnEditMadeDuringTheRunIsNotOverwritten(t *testing.T) {
	synced(t, keyed, "", func(w *world) {
		w.sql("UPDATE customer SET phone = 'erp'")
		w.beforeWrite(func() {
			w.edit("C1", values{"telephone1": "meanwhile"})
			w.edit("C2", values{"name": "Meanwhile"})
		})
		w.run("erp: updated 1, rejected 1; crm: updated 1")
		w.hold("C1 Alpha erp, C2 Meanwhile erp", "C1 Alpha meanwhile, C2 Meanwhile erp")
	})
}

func TestAWriteInDoubtCostsNoEdit(t *testing.T) {
	for _, lands := range []bool{true, false} {
		synced(t, keyed, "", func(w *world) {
			w.sql("UPDATE customer SET phone = 'first' WHERE no = 'C1'")
			w.killAtWrite(lands)
			w.sql("UPDATE customer SET phone = 'second' WHERE no = 'C1'")
			w.edit("C1", values{"name": "Alpha Ltd"})
			w.run("erp: updated 1; crm: updated 1")
			w.agree("C1 Alpha Ltd second, C2 Beta 222")
		})
	}
}

func TestAValueThatASideCannotHoldIsARejectOfItsFieldAlone(t *testing.T) {
	synced(t, numbered, "", func(w *world) {
		w.sql("UPDATE customer SET phone = printf('%.99c', '9'), name = 'Alpha Ltd' WHERE no = 'C1'")
		w.edit("C2", values{"name": "refuse me", "telephone1": "new"})
		w.run("erp: updated 1, rejected 1; crm: updated 1, rejected 1")
		w.rejected("C1 telephone1: the text is too long")
		w.rejected("customers.erp C2 name: ")
		w.sql("UPDATE customer SET phone = '9' WHERE no = 'C1'")
		w.edit("C2", values{"name": "Beta"})
		w.run("crm: updated 1")
		w.agree("C1 Alpha Ltd 9, C2 Beta new")
	})
}

func TestAValueThatASideRoundsDoesNotBounce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.job = strings.Replace(w.job, ", owner: erp", "", 1)
		w.sql(keyed, two, `CREATE TRIGGER tidy AFTER UPDATE ON customer BEGIN UPDATE customer SET credit = round(new.credit), name = upper(new.name) WHERE no = new.no; END`)
		w.run("crm: created 2")
		w.edit("C1", values{"creditlimit": 10.75, "name": "Alpha Ltd"})
		w.run("erp: updated 1")
		w.selects("SELECT credit + 0 = 11 FROM customer WHERE no = 'C1'", "1")
		w.hold("C1 ALPHA LTD 111, C2 Beta 222", "C1 Alpha Ltd 111, C2 Beta 222")
		w.rests()
	})
}

func TestAValueMapIsReadBothWays(t *testing.T) {
	inWorld(t, func(w *world) {
		w.job += "      - {erp: terms, crm: paymenttermscode}\n"
		w.sql(keyed, two, "ALTER TABLE customer ADD terms text", "UPDATE customer SET terms = '30D'")
		w.fails("give the field a map")
		w.job = strings.Replace(w.job, "paymenttermscode}", "paymenttermscode, map: terms}", 1) + "maps: {terms: {values: {30D: 1, 45D: Net 45}}}"
		w.run("crm: created 2")
		w.edit("C1", values{"paymenttermscode": 3})
		w.edit("C2", values{"paymenttermscode": 4})
		w.run("erp: updated 1, rejected 1")
		w.selects("SELECT group_concat(terms) FROM customer", "45D,30D")
	})
}

func TestAFirstSyncPairsTheRowsThatExist(t *testing.T) {
	inWorld(t, func(w *world) {
		w.sql(keyed, two, "UPDATE customer SET phone = '' WHERE no = 'C2'")
		w.put("account", values{"accountnumber": "C1", "name": "Alpha Inc"})
		w.put("account", values{"accountnumber": "C2", "name": "Beta", "telephone1": "crm", "creditlimit": 2000})
		w.put("account", values{"accountnumber": "C3", "name": "Gamma"})
		const want = "erp: created 1, updated 1, rejected 1; crm: updated 1"
		dry, err := w.try(w.Context(), runner.Options{DryRun: true})
		if notes := fmt.Sprint(dry.Transfers[1].Notes); err != nil || outcome(dry) != want || !strings.Contains(notes, `telephone1 would change in 1 row, such as C1 from no value to "111"`) {
			t.Fatalf("the dry run gave %q, %s, %v", outcome(dry), notes, err)
		}
		w.hold("C1 Alpha 111, C2 Beta", "C1 Alpha Inc, C2 Beta crm, C3 Gamma")
		w.run(want)
		w.hold("C1 Alpha 111, C2 Beta crm, C3 Gamma", "C1 Alpha Inc 111, C2 Beta crm, C3 Gamma")
	})
}

func TestEditingTheJobKeepsTheBases(t *testing.T) {
	synced(t, keyed, "", func(w *world) {
		w.sql("ALTER TABLE customer ADD city text", "UPDATE customer SET city = 'Oslo', phone = ''")
		w.job = `
syncs:
  clients:
    between: {crm: account, erp: customer}
    pair: {erp: no, crm: accountnumber}
    create: [crm]
    fields: [{erp: city, crm: address1_city}, {erp: phone, crm: telephone1}]`
		w.run("clients.crm: updated 2")
		w.agree("C1 Alpha, C2 Beta")
	})
}

func TestExplainShowsBothSidesOfARecord(t *testing.T) {
	synced(t, keyed, "", func(w *world) {
		w.edit("C1", values{"telephone1": "crm"})
		j, err := w.load()
		w.must(err)
		e, err := runner.Explain(w.Context(), j, w.options(runner.Options{}), "customers", explain.Question{Key: []string{"C1"}})
		w.must(err)
		if phone := e.Fields[2]; e.Outcome != "updated" || phone.Name != "phone" || *phone.Value != "crm" || *phone.Destination != "111" || !phone.Differs {
			t.Errorf("got %+v", e)
		}
		w.run("erp: updated 1")
	})
}

func TestAColumnThatTheUserMayNotReadIsRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		w.sql(keyed)
		w.job = "\nsyncs: {s: {between: {erp: customer, crm: contact}, pair: {erp: no, crm: employeeid}, fields: [{erp: name, crm: adx_identity_passwordhash}]}}"
		w.fails("may not read adx_identity_passwordhash")
	})
}
