package edi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/edi/ledger"
	"github.com/sluice/sluice/internal/job"
)

// An inbox is the verdicts on some files: which interchanges are let in, and which of their messages are refused.
type inbox struct {
	desk   *Desk
	trays  []*tray
	byName map[string]*tray
	// earlier has the entries on record that share an identity with an arrival.
	earlier map[int64][]*ledger.Entry
	// refills has the [Take.Refills] of each transfer.
	refills map[string]bool

	mu sync.Mutex
	// round counts the reviews.
	round int
	// torn is set if a message has been refused since the last review, although rows of it had been given.
	torn bool
	// entwined is set if a reject could bear on any other row.
	entwined bool
}

// A tray is one file in an inbox.
type tray struct {
	*survey
	// readers are the transfers that list it.
	readers []*job.Transfer
	// taken is set if they all took it in an earlier run.
	taken bool
	cases map[*arrival]*verdictOn
	// refusals and given are by the place of a message.
	refusals map[int]*refusal
	given    []atomic.Bool
	// unchecked is set once a message has been taken with no definition to validate it.
	unchecked atomic.Bool
}

// A verdictOn is what is to become of one interchange.
type verdictOn struct {
	*arrival
	partner *job.Partner // or nil
	// entry is how it would go on record now, and own how it is on record already, if it is.
	entry, own *ledger.Entry
	// barred is the fault that keeps it out, whatever the record says.
	barred *interchange.Fault
	ledger.Verdict
}

func (v *verdictOn) letIn() bool { return v.barred == nil && v.Status == ledger.Accepted }

// A refusal is why one message is kept out.
type refusal struct {
	// faults are in its syntax, and hold for every transfer. Otherwise rejects has those of its rows, by transfer.
	faults  []interchange.Fault
	rejects map[string][]data.Reject
	// by is the transfer that came first.
	by    string
	round int
	// late is set if other rows of the message may have been loaded.
	late bool
}

func (r *refusal) reason() string {
	if r.faults != nil {
		return r.faults[0].String()
	}
	first := r.rejects[r.by][0]
	reason := strings.TrimPrefix(r.by+": "+strings.TrimPrefix(first.Column+": "+first.Reason(), ": "), ": ")
	if r.late {
		return "it may have been loaded in part: " + reason
	}
	return reason
}

func (in *inbox) add(s *survey, reader *job.Transfer) *tray {
	t := in.byName[s.name]
	if t == nil {
		t = &tray{survey: s, refusals: map[int]*refusal{}, given: make([]atomic.Bool, len(s.messages))}
		in.trays, in.byName[s.name] = append(in.trays, t), t
	}
	t.readers = append(t.readers, reader)
	return t
}

// open gives each arrival its entry, reads what the record has that is like them, and judges them.
func (in *inbox) open(ctx context.Context) error {
	var entries []*ledger.Entry
	var names []string
	now := time.Now()
	for _, t := range in.trays {
		entries, names = append(entries, in.describe(t, now)...), append(names, t.name)
	}
	var last map[string]int64
	err := in.desk.view(ctx, func(tx ledger.Tx) (err error) {
		in.earlier, err = tx.Like(entries...)
		var all []*ledger.Entry
		for _, alike := range in.earlier {
			all = append(all, alike...)
		}
		if err == nil {
			err = tx.Fill(all...)
		}
		if err == nil {
			last, err = tx.Files(names)
		}
		return err
	})
	for _, t := range in.trays {
		in.findOwn(t, last[t.name])
	}
	in.judge()
	return err
}

func (in *inbox) describe(t *tray, now time.Time) (entries []*ledger.Entry) {
	t.cases = map[*arrival]*verdictOn{}
	copies := map[[2]uint64]int{}
	for _, a := range t.arrivals {
		v := &verdictOn{arrival: a, partner: in.desk.Job.EDI.Sender(a.Envelope), entry: &ledger.Entry{
			File: t.name, Time: now, Us: a.Recipient(), Them: a.Sender(), Reference: a.Reference(), Test: a.Test(),
			Digest: a.digest, Count: len(a.messages), Spelling: a.Spelling(), Messages: a.messages,
		}}
		if v.partner != nil {
			v.entry.Partner = v.partner.Name
		}
		same := [2]uint64{uint64(v.entry.Identity()), a.digest}
		v.entry.Copy = copies[same]
		copies[same]++
		v.barred = in.bar(t, v)
		t.cases[a], entries = v, append(entries, v.entry)
	}
	return entries
}

// refused reports whether a fault in an envelope keeps the whole file out.
func (t *tray) refused() bool {
	strict := slices.ContainsFunc(t.readers, func(r *job.Transfer) bool { return !r.From.Lenient })
	return t.Refused && (strict || t.Interchanges+t.Messages == 0)
}

func (in *inbox) bar(t *tray, v *verdictOn) *interchange.Fault {
	us := in.desk.Job.EDI.UsWith(v.partner)
	wantsNoTest := func(r *job.Transfer) bool {
		return !r.From.Test && slices.ContainsFunc(t.kinds, func(k *interchange.Kind) bool { return takes(r.From.Type, k) && !k.IsAcknowledgement() })
	}
	switch {
	case t.refused():
		return v.Cause()
	case us.ID != "" && !us.Is(v.Recipient()):
		return &interchange.Fault{
			Standard: v.Standard, Code: interchange.WrongRecipient, Cause: "the interchange is addressed to somebody else",
			Detail: fmt.Sprintf("it is for %v, and we are %v; if that is us too, give the partner its own us", v.Recipient(), us),
		}
	case v.Test() && (v.partner == nil || !v.partner.Test) && slices.ContainsFunc(t.readers, wantsNoTest):
		return &interchange.Fault{
			Standard: v.Standard, Code: interchange.TestUnwanted, Cause: "the interchange is marked as a test",
			Detail: "to load tests, set test: true in the partner, or in the source of each transfer",
		}
	}
	return nil
}

// findOwn gives each arrival the entry that it got when its file was last read. last is the latest that the file's name has had accepted.
func (in *inbox) findOwn(t *tray, last int64) {
	overwritten := last > 0
	for _, v := range t.cases {
		v.own = ledger.Own(v.entry, in.earlier[v.entry.Identity()])
		overwritten = overwritten && (v.own == nil || v.own.ID != last)
	}
	// A partner who sends every file under one name has sent this one again, with others in between.
	for _, v := range t.cases {
		if overwritten && v.own != nil && v.own.ID < last {
			v.own = nil
		}
	}
}

// judge decides on each arrival in turn, as if those before it were on record. It reports whether a verdict has changed.
func (in *inbox) judge() (changed bool) {
	before := map[int64][]*ledger.Entry{}
	for _, t := range in.trays {
		for _, a := range t.arrivals {
			v := t.cases[a]
			identity, was := v.entry.Identity(), v.Verdict
			others := slices.DeleteFunc(slices.Concat(in.earlier[identity], before[identity]), func(e *ledger.Entry) bool { return e == v.own })
			v.Verdict = ledger.Verdict{Status: ledger.Accepted}
			if len(others) > 0 && v.Reference() != "" {
				v.Verdict = ledger.Judge(v.entry, v.own, others, in.desk.Release)
			}
			changed = changed || v.Status != was.Status || !slices.Equal(v.Repeats, was.Repeats)
			in.entwined = in.entwined || before[identity] != nil
			t.conclude(v)
			before[identity] = append(before[identity], v.entry)
		}
	}
	return changed
}

// conclude brings an arrival's entry up to date with its verdict and the refusals.
func (t *tray) conclude(v *verdictOn) {
	e := v.entry
	e.Status, e.Reason, e.Refusals, e.Repeats = v.Status, "", nil, v.Repeats
	switch {
	case v.barred != nil:
		e.Status, e.Reason, e.Repeats = ledger.Rejected, v.barred.Reason(), nil
		return
	case v.Status == ledger.Duplicate:
		e.Reason = "it was accepted before, in " + v.Because.File
		return
	case v.Status == ledger.Reused:
		e.Reason = "its reference was accepted before for other messages, in " + v.Because.File
		return
	}
	e.Refusals = map[int]string{}
	left := 0
	for i := range v.messages {
		switch r, kind := t.refusals[v.first+i], t.messages[v.first+i].kind; {
		case r != nil:
			e.Refusals[i] = r.reason()
		case !t.wanted(kind) && !kind.IsAcknowledgement():
			e.Refusals[i] = "no transfer takes " + kind.Type
			left++
		}
	}
	switch refused := len(e.Refusals); {
	case refused == 0:
	case left == e.Count:
		e.Status = ledger.Left
	case refused+len(e.Repeats) >= e.Count:
		e.Status = ledger.Rejected
	default:
		e.Status = ledger.Partly
	}
}

func (t *tray) wanted(k *interchange.Kind) bool {
	return slices.ContainsFunc(t.readers, func(r *job.Transfer) bool { return takes(r.From.Type, k) })
}

// anyType is the type that stands for all.
const anyType = "any"

// takes reports whether a source with those types takes a kind of message. It takes acknowledgements only by name.
func takes(types []string, k *interchange.Kind) bool {
	named := func(name string) bool {
		return slices.ContainsFunc(types, func(t string) bool { return strings.EqualFold(t, name) })
	}
	return named(k.Type) || !k.IsAcknowledgement() && (len(types) == 0 || named(anyType))
}

// refuse keeps a message out, for faults in its syntax or else for a transfer's reject.
func (in *inbox) refuse(t *tray, place int, faults []interchange.Fault, transfer string, reject data.Reject) {
	in.mu.Lock()
	defer in.mu.Unlock()
	r := t.refusals[place]
	if r == nil {
		r = &refusal{faults: faults, rejects: map[string][]data.Reject{}, by: transfer, round: in.round}
		t.refusals[place], in.torn = r, in.torn || t.given[place].Load()
	}
	const mostListed = 20
	if r.faults == nil && faults == nil && r.round == in.round && len(r.rejects[transfer]) < mostListed {
		r.rejects[transfer] = append(r.rejects[transfer], reject)
	}
}

// reject refuses the message that a row is from. A reject of a whole interchange or file is from none.
func (in *inbox) reject(transfer string, reject data.Reject) {
	t := in.byName[reject.Origin.File]
	if t == nil {
		return
	}
	if place := t.placeOf(reject.Origin.Line); place >= 0 && t.cases[t.messages[place].in].letIn() {
		in.refuse(t, place, nil, transfer, reject)
	}
}

// refusalsOf returns those that a source must give as rejects: all but its own of this round, which it finds again.
func (in *inbox) refusalsOf(t *tray, transfer string) map[int]*refusal {
	in.mu.Lock()
	defer in.mu.Unlock()
	settled := map[int]*refusal{}
	for place, r := range t.refusals {
		if r.round < in.round || r.by != transfer {
			settled[place] = &refusal{faults: r.faults, rejects: maps.Clone(r.rejects), by: r.by}
		}
	}
	return settled
}

func (in *inbox) review() (again bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	again = in.judge() || in.torn
	in.round++
	in.torn = false
	for _, t := range in.trays {
		clear(t.given)
	}
	return again
}

// recall refuses what the record says was refused, for a reader that has no other transfers to ask.
func (in *inbox) recall() {
	for _, t := range in.trays {
		for _, v := range t.cases {
			for i, reason := range cmp.Or(v.own, new(ledger.Entry)).Refusals {
				if i < len(v.messages) && v.own.Status != ledger.Left {
					in.refuse(t, v.first+i, nil, "", data.Reject{Cause: reason})
				}
			}
		}
	}
	in.review()
}
