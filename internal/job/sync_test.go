package job_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/job"
)

const twoEnds = "connections: {erp: \"sqlite:erp.db\", crm: \"sqlite:crm.db\"}\n"

func parseText(text string) (*job.Job, error) {
	return job.Parse("job.yaml", []byte(twoEnds+text), func(string) (string, bool) { return "", false })
}

func TestASyncStandsAmongTheTransfersOnceForEachSide(t *testing.T) {
	j, err := parseText(`syncs:
  customers:
    between: {erp: customer, crm: account}
    pair: {erp: no, crm: accountnumber}
    fields: [{erp: name, crm: title, owner: erp}]
    create: []
    changes: [crm]`)
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(j.TransferNames(), " "); got != "customers.erp customers.crm" {
		t.Errorf("the transfers are %s", got)
	}
	if s, erp := j.Sync("customers"), j.Transfer("customers.erp"); s.Creates("erp") || erp.Key[0] != "no" || erp.From.Watermark != "changes" {
		t.Errorf("got %+v", erp)
	}
}

func TestWhatIsWrongWithASync(t *testing.T) {
	const head = "syncs:\n  s:\n    between: {erp: a, crm: b}\n    pair: {erp: k, crm: k}\n    "
	for text, want := range map[string]string{
		"syncs: {s: {between: {erp: a}}}":                              "needs between, with two tables",
		head + "fields: [{erp: x}]":                                    "a field needs a column for crm",
		head + "fields: [{erp: x, crm: x, ownr: erp}]":                 `did you mean "owner"`,
		head + "fields: [{erp: x, crm: x, owner: both}]":               `owner cannot be "both"`,
		head + "fields: [{erp: x, crm: x, owner: erp, conflict: crm}]": "a field with an owner has no conflicts",
		head + "fields: [{erp: x, crm: x, map: terms}]":                `no map "terms"`,
		head + "fields: [{erp: x, crm: \"=Upper(x)\"}]":                "one column on each side",
		head + "fields: [{erp: x, crm: x}]\n    create: [shop]":        `create cannot be "shop"`,
		head + "fields: [{erp: x, crm: x}]\n    cascade: [contact]":    "need deletes: true",
	} {
		if _, err := parseText(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", text, err, want)
		}
	}
}

func TestOppositeTransfersAreRefusedWithTheSyncToUse(t *testing.T) {
	const opposite = `transfers:
  there: {from: {connection: erp, table: customer}, to: {connection: crm, table: account}, key: [number], fields: {number: no, tel: phone, cap: credit}}
  back: {from: {connection: crm, table: account}, to: {connection: erp, table: customer}, key: [no], fields: {no: number, %s}}`
	if _, err := parseText(fmt.Sprintf(opposite, "rating: rating")); err != nil {
		t.Errorf("with different fields: %v", err)
	}
	_, err := parseText(fmt.Sprintf(opposite, `phone: "=Coalesce(tel, '')"`))
	_, draft, found := strings.Cut(fmt.Sprint(err), "edits:\n")
	if !found {
		t.Fatalf("got %v", err)
	}
	j, err := parseText(draft)
	if err != nil || len(j.Syncs[0].Fields) != 2 || j.Syncs[0].Fields[1].Owner != "erp" {
		t.Errorf("%s\ngave %v", draft, err)
	}
}
