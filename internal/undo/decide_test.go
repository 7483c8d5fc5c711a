package undo

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/journal"
)

var runEnded = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func rowWrittenBy(entry journal.Entry) *row {
	table := endpoint.Description{Place: endpoint.Place{Table: "account"}}
	return &row{transfer: &transfer{table: table}, writes: []write{{Entry: entry}}, until: runEnded}
}

func TestAnUpdatedRowIsLeftIfSomebodyEditedIt(t *testing.T) {
	columns := data.Schema{{Name: endpoint.Version}, {Name: "name"}}
	renamed := history{{Column: "name", Old: data.TextValue("before"), Digest: journal.Digest(data.TextValue("loaded"))}}
	for _, tc := range []struct {
		name          string
		version, held string
		force         bool
		already       bool
		left          string
	}{
		{name: "as the run left it", version: "7", held: "loaded"},
		{name: "put back by hand", version: "8", held: "before", already: true},
		{name: "the column was edited", version: "8", held: "edited", left: "name has been edited since"},
		{name: "another column was edited", version: "8", held: "loaded", left: "it has been edited since"},
		{name: "force overrules an edit", version: "8", held: "edited", force: true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := rowWrittenBy(journal.Entry{Kind: journal.Update})
			r.version = "7"
			u := &Undo{force: tc.force}
			u.judge(r, renamed, columns, nil, []data.Value{data.TextValue(tc.version), data.TextValue(tc.held)})
			if r.already != tc.already || r.left != tc.left {
				t.Errorf("already = %t, left = %q", r.already, r.left)
			}
		})
	}
}

func TestWithNoVersionTheTimesAndAuthorsTellOfAnEdit(t *testing.T) {
	soon, late := runEnded.Add(time.Second), runEnded.Add(time.Hour)
	for _, tc := range []struct {
		name  string
		write journal.Entry
		audit audit
		want  string
	}{
		{"created and never changed", journal.Entry{Kind: journal.Create}, audit{createdByUs: true, changedByUs: true, created: runEnded, changed: runEnded}, ""},
		{"changed under the run's own login", journal.Entry{Kind: journal.Create}, audit{createdByUs: true, changedByUs: true, created: runEnded, changed: soon}, "it has been edited"},
		{"updated last by us", journal.Entry{Kind: journal.Update}, audit{changedByUs: true, changed: soon}, ""},
		{"updated long after the run", journal.Entry{Kind: journal.Update}, audit{changedByUs: true, changed: late}, "it has been edited"},
		{"updated last by somebody else", journal.Entry{Kind: journal.Update}, audit{changed: soon}, "it may have been edited"},
	} {
		got := rowWrittenBy(tc.write).signOfEdit(tc.audit)
		if !strings.HasPrefix(got, tc.want) || (got == "") != (tc.want == "") {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestARowThatStaysKeepsAllThatItRefersTo(t *testing.T) {
	created := journal.Entry{Kind: journal.Create}
	grandparent, parent, child, sibling := rowWrittenBy(created), rowWrittenBy(created), rowWrittenBy(created), rowWrittenBy(created)
	child.parents, sibling.parents, parent.parents = []*row{parent}, []*row{parent}, []*row{grandparent}
	grandparent.parents = []*row{parent} // a ring must not loop
	child.leave("it has been edited since")
	if parent.open() || grandparent.open() || !sibling.open() {
		t.Errorf("left: parent %q, grandparent %q, sibling %q", parent.left, grandparent.left, sibling.left)
	}
	if (reference{from: child, to: parent}).goes() || !(reference{from: sibling, to: parent}).goes() {
		t.Error("a reference must go with its row, and stay with it")
	}
}

func TestAColumnGoesBackToWhatItHeldBeforeTheFirstWrite(t *testing.T) {
	h := history{{Column: "name", Old: data.TextValue("first")}, {Column: "name", Old: data.TextValue("second")}}
	original, written := h.original("name")
	if !written || original.String() != "first" {
		t.Errorf("original = %v, %t", original, written)
	}
}
