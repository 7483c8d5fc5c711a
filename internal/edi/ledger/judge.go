package ledger

import (
	"slices"
	"time"
)

// ReuseWindow is how long an accepted reference may not be used for other messages.
const ReuseWindow = 90 * 24 * time.Hour

// A Verdict is what the record says of an interchange that has arrived.
type Verdict struct {
	// Status is Duplicate, Reused, or else Accepted, which lets its messages be tried.
	Status Status
	// Repeats are the messages that another entry has accepted, in order.
	Repeats []int
	// Because is the entry that accepted those, or that has the reference.
	Because *Entry
}

// Own returns the entry that an arrival already has, if its file has been read before.
func Own(arrival *Entry, alike []*Entry) *Entry {
	for _, e := range slices.Backward(alike) {
		if e.File == plain(arrival.File) && e.Digest == arrival.Digest && e.Copy == arrival.Copy && e.Test == arrival.Test {
			return e
		}
	}
	return nil
}

// accepted reports, for each message, whether this is the entry that accepted it.
func (e *Entry) accepted() []bool {
	accepted := slices.Repeat([]bool{e.Status == Accepted || e.Status == Partly}, len(e.Messages))
	for place := range e.Refusals {
		if place < len(accepted) {
			accepted[place] = false
		}
	}
	for _, place := range e.Repeats {
		if place < len(accepted) {
			accepted[place] = false
		}
	}
	return accepted
}

// Judge decides on an arrival, given its own entry or nil, and the others of its identity. All have their Messages.
//
// Only accepted messages count as seen, so a resend that corrects or completes an interchange is
// tried. With release, so is one that was set aside for its reference.
func Judge(arrival, own *Entry, others []*Entry, release bool) Verdict {
	v := Verdict{Status: Accepted}
	seen := map[uint64]*Entry{}
	// wanted has the references and numbers of the messages that a resend may bring again.
	wanted := map[[2]string]bool{}
	var holder *Entry
	for _, e := range others {
		if e.Test != arrival.Test || !e.Them.Is(arrival.Them) || e.Reference != arrival.Reference {
			continue
		}
		for place, accepted := range e.accepted() {
			m := e.Messages[place]
			_, refused := e.Refusals[place]
			if accepted {
				seen[m.Digest] = e
			}
			if accepted && arrival.Time.Sub(e.Time) < ReuseWindow {
				holder = e
			}
			if accepted || refused && e.Status != Reused {
				wanted[[2]string{m.Reference, ""}], wanted[[2]string{"", m.Number}] = refused, refused && m.Number != ""
			}
		}
	}
	var ours []bool
	if own != nil {
		ours = own.accepted()
	}
	strange := false
	for place, m := range arrival.Messages {
		switch {
		case place < len(ours) && ours[place]:
		case seen[m.Digest] != nil:
			v.Repeats, v.Because = append(v.Repeats, place), seen[m.Digest]
		case !wanted[[2]string{m.Reference, ""}] && !wanted[[2]string{"", m.Number}]:
			strange = true
		}
	}
	tried := own != nil && (own.Status == Accepted || own.Status == Partly || own.Released || own.Status == Reused && release)
	stays := own != nil && own.Status == Reused && len(others) > 0
	switch {
	case len(v.Repeats) > 0 && len(v.Repeats) == len(arrival.Messages):
		v.Status = Duplicate
	case strange && !tried && holder != nil:
		v = Verdict{Status: Reused, Because: holder}
	case strange && !tried && stays: // the end of the window releases nothing
		v = Verdict{Status: Reused, Because: others[0]}
	}
	return v
}

// Betters reports whether more of an interchange is accepted than was when its file was last read.
func (e *Entry) Betters(own *Entry) bool {
	count := func(x *Entry) int {
		if x.Status != Accepted && x.Status != Partly {
			return 0
		}
		return x.Count - len(x.Refusals) - len(x.Repeats)
	}
	// One that was set aside has now been tried, whatever came of it, or the other way round.
	return count(e) > count(own) || own.Status != e.Status && (own.Status == Reused || own.Status == Left || e.Status == Reused)
}
