package edi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/edi/ledger"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/words"
)

// Settle records and acknowledges the interchanges that were admitted, and notes what the partners' own
// acknowledgements say. It returns sentences for the user. Unless final is set, it only gives those.
func (d *Desk) Settle(ctx context.Context, final bool) (notes []string, err error) {
	in := d.admitted
	for _, t := range in.trays {
		for _, r := range t.refusals {
			r.late = r.round == in.round && r.faults == nil && in.entwined
		}
		for _, a := range t.arrivals {
			t.conclude(t.cases[a])
		}
	}
	notes = in.notes()
	if !final || d.Rehearsing {
		return notes, nil
	}
	var c *clerk
	if slices.ContainsFunc(in.trays, func(t *tray) bool { return t.taken || t.needsRecord() }) {
		err = d.update(ctx, func(tx ledger.Tx) error {
			c = &clerk{inbox: in, tx: tx, pages: ledger.Pages{Tx: tx}}
			return c.recordAll()
		})
	}
	if err != nil {
		return notes, err
	}
	if c != nil {
		notes = append(notes, c.notes...)
	}
	return notes, d.deliverAnswers(ctx)
}

// notes tells of what was left out without being a reject.
func (in *inbox) notes() (notes []string) {
	left, strangers := map[string]int{}, map[string]bool{}
	for _, t := range in.trays {
		for _, a := range t.arrivals {
			v := t.cases[a]
			switch {
			case t.taken || v.barred != nil:
				continue
			case v.Repeats != nil && in.byName[v.Because.File] == nil && slices.ContainsFunc(t.readers, func(r *job.Transfer) bool { return in.refills[r.Name] }):
				notes = append(notes, fmt.Sprintf("%s: interchange %s was read in place of %s, which has gone", t.name, v.Reference(), v.Because.File))
			case v.Status == ledger.Duplicate:
				notes = append(notes, fmt.Sprintf("%s: interchange %s from %s is a duplicate, and changed nothing: %s", t.name, v.Reference(), v.entry.Who(), v.entry.Reason))
			case len(v.Repeats) > 0:
				notes = append(notes, fmt.Sprintf("%s: %s of interchange %s had been accepted in %s, and changed nothing",
					t.name, words.Plural(len(v.Repeats), "message"), v.Reference(), v.Because.File))
			case v.partner == nil && len(in.desk.Job.EDI.Partners) > 0:
				strangers[v.Sender().String()] = true
			}
			for i := range v.entry.Refusals {
				switch r := t.refusals[a.first+i]; {
				case r == nil:
					left[a.messages[i].Type]++
				case r.late:
					notes = append(notes, fmt.Sprintf("%s: message %s is not accepted, and %s", t.name, a.messages[i].Reference, r.reason()))
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		notes = append(notes, fmt.Sprintf("no transfer takes the type %s, so %s stayed out", name, words.Plural(left[name], "message")))
	}
	for _, id := range slices.Sorted(maps.Keys(strangers)) {
		notes = append(notes, id+" is not among the partners, so it gets no acknowledgement")
	}
	return notes
}

// A clerk records an inbox, in one transaction.
type clerk struct {
	*inbox
	tx    ledger.Tx
	pages ledger.Pages
	// nextID is the first that is free, and added are the entries that have been given one.
	nextID int64
	added  []*ledger.Entry
	notes  []string
	// list and text are memory for reading pages.
	list, text []byte
}

func (c *clerk) recordAll() (err error) {
	var entries []*ledger.Entry
	for _, t := range c.trays {
		for _, v := range t.cases {
			entries = append(entries, v.entry)
		}
	}
	// The record is read again, in case this transaction is being repeated after it has committed.
	current, err := c.tx.Like(entries...)
	if err != nil {
		return err
	}
	c.nextID, err = c.tx.NextID()
	unsettled := map[string]bool{}
	if err == nil {
		err = c.tx.Fact(unsettledFact, &unsettled)
	}
	for _, t := range c.trays {
		for i := 0; i < len(t.arrivals) && err == nil; i++ {
			v := t.cases[t.arrivals[i]]
			err = c.record(t, v, current[v.entry.Identity()], !t.taken || unsettled[t.name])
		}
		delete(unsettled, t.name)
	}
	if err != nil {
		return err
	}
	return errors.Join(c.tx.Add(c.added...), c.pages.Flush(), c.tx.SetFact(unsettledFact, unsettled), c.rememberTypes(), c.tx.DropOldText(time.Now()))
}

// record stores one arrival, and its acknowledgement if it is to be answered. One that has been
// read before is answered again only if more of it is accepted, so an acceptance is never taken back.
func (c *clerk) record(t *tray, v *verdictOn, alike []*ledger.Entry, answer bool) error {
	e, own := new(*v.entry), ledger.Own(v.entry, alike)
	if own != nil && v.own == nil && slices.ContainsFunc(c.earlier[e.Identity()], func(old *ledger.Entry) bool { return old.ID == own.ID }) {
		own = nil // that of an earlier file of the same name
	}
	if own != nil && !e.Betters(own) {
		return nil
	}
	if own == nil {
		e.ID, c.added = c.nextID, append(c.added, e)
		c.nextID++
		if err := c.storePages(e, v.arrival); err != nil {
			return err
		}
	} else {
		e.ID, e.Answers = own.ID, own.Answers
		e.Released = own.Released || own.Status == ledger.Reused && v.letIn()
	}
	if v.barred == nil && v.Status != ledger.Duplicate {
		if err := c.match(v, e); err != nil {
			return err
		}
	}
	if answer && v.partner != nil && v.partner.Acks.File != "" && e.Status != ledger.Left {
		if err := c.acknowledge(t, v, e); err != nil {
			return err
		}
	}
	if own == nil {
		return nil
	}
	return c.tx.Save(e)
}

func (c *clerk) storePages(e *ledger.Entry, a *arrival) (err error) {
	for _, kept := range a.pages {
		page := ledger.Page{First: kept.first}
		page.List, err = c.desk.pages.Get(kept.list, &c.list)
		if err == nil {
			page.Text, err = c.desk.pages.Get(kept.text, &c.text)
		}
		if err == nil {
			err = c.pages.Put(e, page)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// match notes, on each interchange of ours that an arrival acknowledges, what it says.
func (c *clerk) match(v *verdictOn, e *ledger.Entry) error {
	for _, answer := range v.Answers {
		sent, err := c.tx.Numbered(ledger.Channel{Us: e.Us, Them: e.Them}, answer.Reference)
		if err != nil {
			return err
		}
		if sent == nil {
			c.notes = append(c.notes, fmt.Sprintf("%s: %s acknowledges interchange %s, which is not on record", e.File, e.Who(), answer.Reference))
			continue
		}
		if err := c.tx.Fill(sent); err != nil {
			return err
		}
		sent.Take(answer, e.ID)
		if err := c.tx.Save(sent); err != nil {
			return err
		}
		if sent.Status == ledger.Refused {
			c.notes = append(c.notes, describeOpen(sent))
		}
	}
	return nil
}

func (c *clerk) acknowledge(t *tray, v *verdictOn, e *ledger.Entry) error {
	p, err := c.desk.postTo(v.partner, v.partner.Acks.File)
	if err != nil {
		return err
	}
	last, err := p.lastNumber(c.tx)
	if err != nil {
		return err
	}
	number := last
	texts := t.reply(v).Interchanges(interchange.Stamp{Now: time.Now(), Set: v.partner.AckSet, Next: func() uint64 {
		number++
		return number
	}})
	for i, text := range texts {
		m := ledger.Message{Type: answerType(v.Standard, text), Number: e.Reference}
		answer := &ledger.Entry{ID: c.nextID, Status: ledger.Closed, IsAnswer: true, Test: e.Test, Count: 1, Spelling: e.Spelling}
		if v.Standard == interchange.EDIFACT {
			answer.Spelling.Release, answer.Spelling.Terminator = '?', '\''
		}
		c.nextID++
		e.Answers, c.added = append(e.Answers, answer.ID), append(c.added, answer)
		if err := p.queue(c.tx, answer, v.Standard, last+uint64(i)+1, m.Type, text); err != nil {
			return err
		}
		pages := ledger.PageWriter{Emit: func(page ledger.Page) error { return c.pages.Put(answer, page) }}
		if err := cmp.Or(pages.Add(m, text), pages.End()); err != nil {
			return err
		}
	}
	return nil
}

// answerType names an acknowledgement that has been written.
func answerType(s interchange.Standard, text []byte) string {
	if s == interchange.EDIFACT {
		return "CONTRL"
	}
	separator := string(text[len("ISA")])
	for _, set := range []string{"997", "999"} {
		if strings.Contains(string(text), "ST"+separator+set+separator) {
			return set
		}
	}
	return "TA1"
}

// reply says of each message just what the record does.
func (t *tray) reply(v *verdictOn) *interchange.Reply {
	r := &interchange.Reply{To: v.Envelope, Refusal: v.barred}
	if v.barred == nil && !v.letIn() {
		r.Refusal = &interchange.Fault{Standard: v.Standard, Code: interchange.Duplicate}
	}
	for i, m := range v.messages {
		seen := t.messages[v.first+i]
		outcome := interchange.Outcome{Group: seen.group, Kind: seen.kind, Reference: m.Reference, Unchecked: t.unchecked.Load()}
		_, refused := v.entry.Refusals[i]
		switch why := t.refusals[v.first+i]; {
		case !refused:
		case why == nil:
			outcome.Faults = []interchange.Fault{{Standard: v.Standard, Code: interchange.Unsupported}}
		case why.faults == nil:
			outcome.Faults = []interchange.Fault{{Standard: v.Standard, Code: interchange.Unspecified}}
		default:
			outcome.Faults = why.faults
		}
		r.Messages = append(r.Messages, outcome)
	}
	return r
}

func typeFact(from job.From) string { return "type of " + job.WithoutQuery(from.File) }

// rememberTypes notes the type that each source without one has met.
func (c *clerk) rememberTypes() error {
	met := map[string]string{}
	for _, t := range c.trays {
		for _, reader := range t.readers {
			i := slices.IndexFunc(t.kinds, func(k *interchange.Kind) bool { return takes(nil, k) })
			if i >= 0 && reader.From.Type == nil && !t.refused() {
				met[typeFact(reader.From)] = t.kinds[i].Type
			}
		}
	}
	for fact, name := range met {
		if err := c.tx.SetFact(fact, name); err != nil {
			return err
		}
	}
	return nil
}

// deliverAnswers publishes the acknowledgements that wait, those of a run that was killed too. One partner's folder keeps no other's waiting.
func (d *Desk) deliverAnswers(ctx context.Context) (err error) {
	for i := range d.Job.EDI.Partners {
		partner := &d.Job.EDI.Partners[i]
		if partner.Acks.File == "" {
			continue
		}
		p, failed := d.postTo(partner, partner.Acks.File)
		if failed == nil {
			failed = p.deliver(ctx, true)
		}
		if failed != nil {
			err = errors.Join(err, fmt.Errorf("the acknowledgements for %s wait for the next run: %w", partner.Name, failed))
		}
	}
	return err
}
