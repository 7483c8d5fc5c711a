package explain

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/merge"
)

// The outcomes.
const (
	created    = "created"
	updated    = "updated"
	unchanged  = "unchanged"
	superseded = "superseded"
	filtered   = "filtered"
	rejected   = "rejected"
	deleted    = "deleted"
	absent     = "absent"
)

// judge gives the key its outcome, and the source's other rows theirs.
func (in *inquiry) judge(e *Explanation, q Question, unsplit []data.Reject) {
	for i, t := range in.traces {
		if i != in.counts {
			outcome, reason := in.setAside(t)
			e.Others = append(e.Others, Other{in.rows.Origins[i].String(), cmp.Or(outcome, superseded), cmp.Or(reason, in.whyLost())})
		}
	}
	if len(in.Runs) > 0 {
		e.Run, e.Time = in.Runs[0].ID, in.Runs[0].Ended
	}
	if in.counts < 0 {
		in.judgeUnread(e, unsplit)
		return
	}
	t := in.traces[in.counts]
	open := in.openReject(e.Key, t)
	e.Outcome, e.Reason = in.setAside(t)
	switch {
	case e.Outcome == rejected && open == nil && !in.hasRun(), e.Outcome == rejected && open == nil && in.held != nil:
		e.Run, e.Time, e.Reason = "", time.Time{}, "the next run will reject it: "+e.Reason
	case e.Outcome != "":
	case open != nil:
		e.Outcome, e.Reason = rejected, reasonOf(*open)+". The next run tries it again, from the source as it is then"
	case in.key == nil:
		in.judgeKeyless(e)
	case in.held == nil:
		in.judgeMissing(e)
	default:
		in.judgeHeld(e, t)
	}
}

func (in *inquiry) hasRun() bool { return len(in.Runs) > 0 }

// setAside says why the mapper leaves a row out, if it does.
func (in *inquiry) setAside(t mapper.RowTrace) (outcome, reason string) {
	switch {
	case t.Filtered:
		return filtered, "where is not true for it: " + strings.TrimSpace(in.plan.Job.Where.Text)
	case t.Reject != nil:
		return rejected, reasonOf(*t.Reject)
	case slices.ContainsFunc(in.traces, func(o mapper.RowTrace) bool { return o.Reject == nil && !o.Filtered && o.Spelling != t.Spelling }):
		return rejected, "the destination cannot tell its key from that of another row of the source"
	}
	return "", ""
}

func (in *inquiry) whyLost() string {
	winner := in.rows.Origins[in.counts].String()
	if in.plan.Load.Newest >= 0 {
		return "the row at " + winner + " has the same key, and wins by " + in.plan.Job.Newest
	}
	return "a later row has the same key, at " + winner
}

func reasonOf(r data.Reject) string {
	reason := strings.TrimPrefix(r.Column+": "+r.Reason(), ": ")
	if r.Value != "" {
		reason += fmt.Sprintf(" (value %.200q)", r.Value)
	}
	return reason
}

// openReject returns the reject that the state has for the row that counts, or nil.
func (in *inquiry) openReject(asked string, t mapper.RowTrace) *data.Reject {
	origin, key := in.rows.Origins[in.counts], data.KeyText(t.Values, in.plan.Load.Key)
	for i, r := range in.Rejects {
		anothers := r.Origin != origin && slices.Contains(in.rows.Origins, r.Origin)
		if key == "" && r.Origin == origin || key != "" && (r.Key == key || r.Key == asked) && !anothers {
			return &in.Rejects[i]
		}
	}
	return nil
}

// judgeUnread is for a key that no row of the source has.
func (in *inquiry) judgeUnread(e *Explanation, unsplit []data.Reject) {
	open := slices.IndexFunc(in.Rejects, func(r data.Reject) bool { return r.Key == e.Key && r.Key != "" })
	last := len(e.Writes) - 1
	e.Outcome, e.Reason = absent, "no row of the source has this key"
	switch {
	case len(unsplit) > 0:
		e.Outcome, e.Position = rejected, unsplit[0].Origin.String()
		e.Reason = "a line that may be its own cannot be read: " + reasonOf(in.plan.Discreet(unsplit[0]))
		return
	case last >= 0 && e.Writes[last].Outcome == deleted && in.held == nil:
		e.Outcome, e.Run, e.Time = deleted, e.Writes[last].Run, e.Writes[last].Time
		return
	case open >= 0:
		e.Reason += "; the last run listed it: " + reasonOf(in.Rejects[open])
		return
	case e.Key == "":
		e.Reason = "no row of the source starts at this line"
	case in.held != nil:
		e.Reason += ", and the destination has one"
	}
	e.Run, e.Time = "", time.Time{}
}

// judgeKeyless is for a row that the destination cannot be asked for.
func (in *inquiry) judgeKeyless(e *Explanation) {
	e.Outcome, e.Reason = absent, "it has yet to be loaded"
	if in.hasRun() {
		e.Outcome, e.Reason = created, "it is neither filtered nor rejected; with no key, it cannot be looked for in the destination"
	}
}

func (in *inquiry) judgeMissing(e *Explanation) {
	last := len(e.Writes) - 1
	switch {
	case in.plan.Destination.Features().Finder == nil && in.hasRun():
		e.Outcome, e.Reason = created, "it is neither filtered nor rejected; the destination cannot be searched for it"
	case in.plan.Load.Mode == endpoint.UpdateOnly:
		e.Outcome, e.Reason = filtered, "mode update creates no row, and the destination has none with this key"
	case last >= 0 && e.Writes[last].Undone:
		e.Outcome, e.Reason, e.Run, e.Time = absent, "the run that wrote it was undone", e.Writes[last].Run, e.Writes[last].Time
	case last >= 0 && e.Writes[last].Outcome != deleted:
		e.Outcome, e.Run, e.Time = absent, e.Writes[last].Run, e.Writes[last].Time
		e.Reason = "it was sent, and the destination does not have it now; verify --repair puts it back"
	default:
		e.Outcome, e.Reason, e.Run, e.Time = absent, "the source has it, and the destination does not yet", "", time.Time{}
	}
}

func (in *inquiry) judgeHeld(e *Explanation, t mapper.RowTrace) {
	in.judgeByRecord(e)
	var differing []string
	for _, f := range e.Fields {
		if f.Differs {
			differing = append(differing, f.Name)
		}
	}
	names := strings.Join(differing, ", ")
	switch {
	case len(in.held) > 1:
		e.Outcome, e.Reason = rejected, "several rows in the destination have this key"
	case differing == nil:
		e.Reason = "the destination holds what the source gives"
	case in.plan.Load.Mode == endpoint.InsertOnly:
		e.Outcome, e.Reason = filtered, "mode insert leaves a row that is there, although it differs in "+names
	case in.rule().Winner(t.Values, in.held[0]) == merge.HeldWins:
		e.Outcome, e.Reason = superseded, "the row in the destination is newer, by "+in.plan.Job.Newest
	default:
		e.Reason = in.whyDiffers(e)
	}
	for _, other := range e.Others {
		if other.Outcome == superseded {
			e.Reason += "; it superseded the row at " + other.Position
		}
	}
}

// whyDiffers tells a source that has changed from an edit in the destination, by what was last sent.
func (in *inquiry) whyDiffers(e *Explanation) string {
	lastSent := map[string]*string{}
	for _, w := range e.Writes {
		for _, c := range w.Sent {
			lastSent[c.Name] = c.Value
		}
	}
	var reasons []string
	for _, f := range e.Fields {
		sent, known := lastSent[f.Name]
		switch {
		case !f.Differs:
		case !known:
			reasons = append(reasons, f.Name+" differs between the source and the destination")
		case reflect.DeepEqual(sent, f.Value):
			reasons = append(reasons, f.Name+" was changed in the destination after it was sent")
		default:
			reasons = append(reasons, f.Name+" has changed in the source since it was sent")
		}
	}
	return strings.Join(reasons, "; ")
}

// judgeByRecord finds the run that last wrote the row. Without a journal, only a run that did one thing to all its rows can tell.
func (in *inquiry) judgeByRecord(e *Explanation) {
	e.Outcome = unchanged
	for _, w := range slices.Backward(e.Writes) {
		if !w.Undone && w.Outcome != deleted {
			e.Outcome, e.Run, e.Time = w.Outcome, w.Run, w.Time
			return
		}
	}
	i := slices.IndexFunc(in.Runs, func(r Run) bool { return r.Created+r.Updated > 0 })
	if i < 0 || in.Runs[i].Journalled || in.Runs[i].Unchanged > 0 || in.plan.Job.From.Watermark != "" || in.plan.Job.From.Once {
		return
	}
	switch r := in.Runs[i]; {
	case r.Updated == 0:
		e.Outcome, e.Run, e.Time = created, r.ID, r.Ended
	case r.Created == 0:
		e.Outcome, e.Run, e.Time = updated, r.ID, r.Ended
	}
}
