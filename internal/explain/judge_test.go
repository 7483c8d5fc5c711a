package explain

import (
	"testing"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/progress"
)

func TestWhoChangedAFieldIsToldByWhatWasLastSent(t *testing.T) {
	sent := func(value string) Write { return Write{Sent: []Cell{{"name", &value}}} }
	for _, tc := range []struct {
		writes []Write
		want   string
	}{
		{nil, "name differs between the source and the destination"},
		{[]Write{sent("old"), sent("new")}, "name was changed in the destination after it was sent"},
		{[]Write{sent("new"), sent("old")}, "name has changed in the source since it was sent"},
	} {
		e := &Explanation{Writes: tc.writes, Fields: []Field{{Name: "city"}, {Name: "name", Value: new("new"), Differs: true}}}
		if got := new(inquiry).whyDiffers(e); got != tc.want {
			t.Errorf("got %q, want %q", got, tc.want)
		}
	}
}

func TestARunIsNamedOnlyIfItMustHaveWrittenTheRow(t *testing.T) {
	for _, tc := range []struct {
		name         string
		counts       progress.Counts
		writes       []Write
		outcome, run string
	}{
		{"it created every row", progress.Counts{Created: 3}, nil, created, "last"},
		{"it created some and updated others", progress.Counts{Created: 2, Updated: 1}, nil, unchanged, ""},
		{"it left some alone", progress.Counts{Updated: 1, Unchanged: 2}, nil, unchanged, ""},
		{"a write that was undone does not count", progress.Counts{}, []Write{{Run: "first", Outcome: created}, {Run: "last", Outcome: updated, Undone: true}}, created, "first"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			in := inquiry{Subject: Subject{Runs: []Run{{ID: "last", Counts: tc.counts}}}, plan: &plan.Transfer{Job: &job.Transfer{}}}
			e := &Explanation{Writes: tc.writes}
			in.judgeByRecord(e)
			if e.Outcome != tc.outcome || e.Run != tc.run {
				t.Errorf("it is %s in run %q, want %s in %q", e.Outcome, e.Run, tc.outcome, tc.run)
			}
		})
	}
}
