package undo

import (
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/journal"
)

var runEnded = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func rowWrittenBy(entry journal.Entry) *row {
	r := &row{kind: entry.Kind}
	r.addWrite(&journal.Header{Until: runEnded}, entry)
	return r
}

func TestAnUpdatedRowIsLeftIfSomebodyEditedIt(t *testing.T) {
	columns := data.Schema{{Name: endpoint.Version}, {Name: "name"}}
	renamed := history{{Column: "name", Old: data.TextValue("before"), Digest: journal.Digest(data.TextValue("loaded"))}}
	for _, tc := range []struct {
		name          string
		version, held string
		already       bool
		left          string
	}{
		{name: "as the run left it", version: "7", held: "loaded"},
		{name: "put back by hand", version: "8", held: "before", already: true},
		{name: "the column was edited", version: "8", held: "edited", left: "name has been edited since"},
		{name: "another column was edited", version: "8", held: "loaded", left: "it has been edited since"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := rowWrittenBy(journal.Entry{Kind: journal.Update})
			r.version = versionOf("7")
			edited := r.judge(renamed, columns, nil, []data.Value{data.TextValue(tc.version), data.TextValue(tc.held)})
			if r.already != tc.already || edited != tc.left {
				t.Errorf("already = %t, left = %q", r.already, edited)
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
	const grandparent, parent, child, sibling = 1, 2, 3, 4
	s := newRowStore(t.TempDir())
	account := s.names.number("account")
	for range 4 {
		s.rows.Add(rowID{table: account, id: uuid.New()})
	}
	// A ring must not loop.
	for from, to := range map[int32]int32{child: parent, sibling: parent, parent: grandparent, grandparent: parent} {
		s.addReference(reference{table: account, from: from, to: to})
	}
	s.leave(child, "it has been edited since")
	if s.get(parent).open() || s.get(grandparent).open() || !s.get(sibling).open() {
		t.Errorf("parent %+v, grandparent %+v, sibling %+v", s.get(parent), s.get(grandparent), s.get(sibling))
	}
	if s.goes(reference{from: child, to: parent}) || !s.goes(reference{from: sibling, to: parent}) {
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
