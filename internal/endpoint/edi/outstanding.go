package edi

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/edi/ledger"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/words"
)

// The states of an interchange that is outstanding.
const (
	Awaited = "awaited"
	Overdue = "overdue"
	Refused = "refused"
)

// An Outstanding interchange has been sent, and is not yet acknowledged, or was refused.
type Outstanding struct {
	ID        int64     `json:"-"`
	Partner   string    `json:"partner"`
	Reference string    `json:"reference"`
	Sent      time.Time `json:"sent"`
	Messages  int       `json:"messages"`
	State     string    `json:"state"`
	// Text says it in a sentence.
	Text string `json:"text"`
}

// Trouble reports whether somebody should look into it.
func (o Outstanding) Trouble() bool { return o.State != Awaited }

// Outstanding returns the job's interchanges that are, oldest first.
func (d *Desk) Outstanding(ctx context.Context) (all []Outstanding, err error) {
	var open []*ledger.Entry
	err = d.view(ctx, func(tx ledger.Tx) (err error) {
		open, err = tx.Open()
		return err
	})
	for _, e := range open {
		o := Outstanding{ID: e.ID, Partner: e.Partner, Reference: e.Reference, Sent: e.Time, Messages: e.Count, State: Awaited, Text: describeOpen(e)}
		switch partner := d.Job.EDI.Partner(e.Partner); {
		case e.Status == ledger.Refused:
			o.State = Refused
		case partner == nil || !d.Job.EDI.Style(partner).Acknowledged:
			continue
		case time.Since(e.Time) > partner.Patience():
			o.State, o.Text = Overdue, o.Text+", which is overdue"
		}
		all = append(all, o)
	}
	return all, err
}

func describeOpen(e *ledger.Entry) string {
	switch {
	case e.Status != ledger.Refused:
		return fmt.Sprintf("interchange %s, sent on %s, awaits the acknowledgement of %s", e.Reference, e.Time.Format("2006-01-02 15:04 MST"), e.Who())
	case e.Reason != "":
		return fmt.Sprintf("%s refused interchange %s: %s", e.Who(), e.Reference, e.Reason)
	}
	first := slices.Min(slices.Collect(maps.Keys(e.Refusals)))
	return fmt.Sprintf("%s refused %s of interchange %s: %s", e.Who(), words.Plural(len(e.Refusals), "message"), e.Reference, e.Refusals[first])
}

// A Choice names messages that a transfer has sent: that of one key, or those of an interchange that were not accepted.
type Choice struct {
	Key       []string
	Reference string
}

// Resend has the next run send the messages again, as their rows then are. It returns how many there are.
func (d *Desk) Resend(ctx context.Context, t *job.Transfer, c Choice) (int, error) {
	return d.deal(ctx, t, c, false)
}

// Dismiss ends the reports of messages that were refused, are overdue, or whose rows have changed. It returns how many there are.
func (d *Desk) Dismiss(ctx context.Context, t *job.Transfer, c Choice) (int, error) {
	return d.deal(ctx, t, c, true)
}

func (d *Desk) deal(ctx context.Context, t *job.Transfer, c Choice, staySent bool) (count int, err error) {
	partner := d.Job.EDI.Partner(t.To.Partner)
	if partner == nil {
		return 0, fault.Invalidf(t.Pos, "transfer %s sends no messages", t.Name)
	}
	channel := ledger.Channel{Us: d.Job.EDI.UsWith(partner), Them: partner.Party()}
	err = d.update(ctx, func(tx ledger.Tx) error {
		chosen, err := d.choose(tx, channel, partner.Test, t, c)
		if err != nil {
			return err
		}
		count = len(chosen)
		places := map[int64][]int{}
		for i, k := range chosen {
			if err := tx.DropKey(channel, partner.Test, k); err != nil {
				return err
			}
			chosen[i].Row, places[k.Interchange] = dismissed, append(places[k.Interchange], k.Place)
		}
		entries, err := tx.Entries(slices.Collect(maps.Keys(places))...)
		for i := 0; i < len(entries) && err == nil; i++ {
			entries[i].Deal(places[entries[i].ID]...)
			err = tx.Save(entries[i])
		}
		if err != nil || !staySent {
			return err
		}
		return tx.AddKeys(channel, partner.Test, chosen)
	})
	return count, err
}

func (d *Desk) choose(tx ledger.Tx, channel ledger.Channel, test bool, t *job.Transfer, c Choice) (chosen []ledger.SentKey, err error) {
	keys, within := []string{keyText(c.Key)}, int64(0)
	if c.Reference != "" {
		keys, within, err = unacceptedKeys(tx, channel, c.Reference)
	}
	if err != nil {
		return nil, err
	}
	sent, err := tx.SentKeys(channel, test, keys)
	for _, key := range keys {
		for _, k := range sent[key] {
			// What the job has no transfer for was sent under a former name.
			own := k.Transfer == t.Name || d.Job.Transfer(k.Transfer) == nil
			if own && (within == 0 || within == k.Interchange) {
				chosen = append(chosen, k)
			}
		}
	}
	if err == nil && chosen == nil {
		err = fault.Invalidf(fault.Pos{}, "transfer %s has sent no such message, or it has been accepted or dealt with", t.Name)
	}
	return chosen, err
}

func unacceptedKeys(tx ledger.Tx, channel ledger.Channel, reference string) (keys []string, id int64, err error) {
	e, err := tx.Numbered(channel, reference)
	if e == nil || err != nil {
		return nil, 0, err
	}
	err = tx.Fill(e)
	for place, m := range e.Messages {
		if e.Status == ledger.Sent || e.Outstanding(place) {
			keys = append(keys, m.Key)
		}
	}
	return keys, e.ID, err
}

// AdoptNumbers has a state that was lost or restored go on from the control numbers that the partners' folders have been sent.
func (d *Desk) AdoptNumbers(ctx context.Context) (notes []string, err error) {
	adopt := func(partner *job.Partner, folder string) {
		if partner == nil || folder == "" || err != nil {
			return
		}
		var p *post
		var note string
		p, err = d.postTo(partner, folder)
		if err == nil {
			note, err = p.adopt(ctx)
		}
		if note != "" {
			notes = append(notes, note)
		}
	}
	for i, partner := range d.Job.EDI.Partners {
		adopt(&d.Job.EDI.Partners[i], partner.Acks.File)
	}
	for _, t := range d.Job.Transfers {
		adopt(d.Job.EDI.Partner(t.To.Partner), t.To.File)
	}
	return notes, err
}

func (p *post) adopt(ctx context.Context) (note string, err error) {
	m, _, err := p.readMark(ctx)
	if err != nil {
		return "", err
	}
	err = p.desk.update(ctx, func(tx ledger.Tx) error {
		known, err := p.knows(tx, m)
		if known || err != nil {
			return err
		}
		note = fmt.Sprintf("%s has been sent up to interchange %d in %v", p.partner.Name, m.Number, p.folder)
		return p.recordMark(tx, m)
	})
	return note, err
}

// recordMark gives the state an entry for the interchange of a mark. What it still had queued has been sent since, or its number has.
func (p *post) recordMark(tx ledger.Tx, m mark) error {
	e := &ledger.Entry{
		Outbound: true, Status: ledger.Closed, Time: time.Now(), Us: p.channel.Us, Them: p.channel.Them, Partner: p.partner.Name,
		Reference: strconv.FormatUint(m.Number, 10), Digest: m.Digest,
	}
	parcels, err := tx.Queued(p.channel)
	for i := 0; i < len(parcels) && err == nil; i++ {
		err = tx.Unqueue(parcels[i])
	}
	var last uint64
	if err == nil {
		last, err = tx.LastNumber(p.channel)
	}
	if err == nil {
		e.ID, err = tx.NextID()
	}
	if err == nil {
		err = tx.SetLastNumber(p.channel, max(last, m.Number))
	}
	if err != nil {
		return err
	}
	return tx.Add(e)
}
