package twoway

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/twoway/record"
)

// An observer reads the rows of records, and works out what became of the writes in doubt.
type observer struct {
	*cycle
	now time.Time
}

func (o *observer) observe(ctx context.Context, items []*item) error {
	o.now = time.Now()
	// The ledger comes first: it is read once the writes under way have ended.
	for _, s := range record.Sides {
		if err := o.readReceipts(ctx, s, items); err != nil {
			return err
		}
	}
	var found [2][][]*row
	g, reading := errgroup.WithContext(ctx)
	for _, s := range record.Sides {
		g.Go(func() (err error) {
			t := o.Plan.tables[s]
			found[s], err = t.find(o.sides[s].Progress.Metered(reading), t.id, each(items, func(it *item) string {
				if !it.stale[s] {
					return ""
				}
				return it.IDs[s]
			}))
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return err
	}
	for _, s := range record.Sides {
		missing, err := o.take(s, items, found[s])
		if err == nil {
			err = o.locate(o.sides[s].Progress.Metered(ctx), s, missing)
		}
		if err != nil {
			return err
		}
	}
	for _, it := range items {
		o.countUnanswered(it)
		o.settle(it)
	}
	return nil
}

func (o *observer) readReceipts(ctx context.Context, s record.Side, items []*item) (err error) {
	var landed map[data.Key]bool
	for _, it := range items {
		for i := range it.Doubts {
			w := &it.Doubts[i]
			if w.To != s || w.Landed != record.Unknown || w.Receipt == (data.Key{}) {
				continue
			}
			if landed == nil {
				landed, err = o.ledgers.landed(ctx, s)
			}
			if landed == nil || err != nil {
				return err
			}
			w.Landed = record.No
			if landed[w.Receipt] {
				w.Landed = record.Yes
			}
		}
	}
	return nil
}

// take gives the items the rows that were found by their ids, and returns those that still lack one.
func (o *observer) take(s record.Side, items []*item, found [][]*row) (missing []*item, err error) {
	t := o.Plan.tables[s]
	for i, it := range items {
		switch {
		case !it.stale[s]:
		case len(found[i]) > 1:
			return nil, fault.Invalidf(o.Plan.job.At("pair"), "several rows of %s have the pair %s, and nothing else tells them apart", t.Place, t.label(found[i][0])).
				WithFix("merge them, or give the table a primary key")
		case len(found[i]) == 1:
			o.witness(s, it, found[i][0])
			it.attach(s, found[i][0])
		default:
			it.rows[s], it.stale[s] = nil, false
			missing = append(missing, it)
		}
	}
	return missing, nil
}

// witness takes note of an item's row, before the item is given it.
func (o *observer) witness(s record.Side, it *item, now *row) {
	born := 0
	if !it.Paired() {
		born = o.count
	}
	o.header.Witnesses[s].see(o.Plan.tables[s], it.rows[s], now, born)
}

// locate looks for the rows that writes in doubt would have created or renamed. A row that is still missing is gone.
func (o *observer) locate(ctx context.Context, s record.Side, missing []*item) error {
	t := o.Plan.tables[s]
	if err := o.readPairings(ctx, s, missing); err != nil {
		return err
	}
	if err := o.seek(ctx, s, missing, t.id, func(w *record.Write) string { return w.ID }); err != nil {
		return err
	}
	if err := o.seek(ctx, s, missing, t.pair, func(w *record.Write) string { return w.Pair }); err != nil {
		return err
	}
	for _, it := range missing {
		if it.rows[s] == nil {
			o.giveUp(it, s)
		}
	}
	return nil
}

// readPairings gives their ids to the creates that the side's ledger knows.
func (o *observer) readPairings(ctx context.Context, s record.Side, items []*item) (err error) {
	var created map[string]string
	for _, it := range items {
		for _, w := range it.Creating() {
			if w.To != s || w.ID != "" || it.Pairing == uuid.Nil {
				continue
			}
			if created == nil {
				created, err = o.ledgers.created(ctx, o.Plan.tables[s], s)
			}
			if err != nil {
				return err
			}
			w.ID = created[it.IDs[s.Other()]]
		}
	}
	return nil
}

// seek gives each item that lacks a row the one that a write in doubt names, unless another record has it.
func (o *observer) seek(ctx context.Context, s record.Side, items []*item, by []int, keyOf func(*record.Write) string) error {
	var keys []string
	var seekers []*item
	for _, it := range items {
		for i := 0; it.rows[s] == nil && i < len(it.Doubts); i++ {
			if w := &it.Doubts[i]; w.To == s && w.Landed != record.No && keyOf(w) != "" {
				keys, seekers = append(keys, keyOf(w)), append(seekers, it)
			}
		}
	}
	found, err := o.Plan.tables[s].find(ctx, by, keys)
	if err != nil {
		return err
	}
	ids := make([]string, len(found))
	for i, rows := range found {
		if len(rows) == 1 && !seekers[i].answered[s] {
			ids[i] = rows[0].id
		}
	}
	holders, err := o.book.load(ctx, s, ids)
	for i := 0; err == nil && i < len(found); i++ {
		if len(found[i]) == 1 && !holders[i].Paired() && seekers[i].rows[s] == nil {
			o.witness(s, seekers[i], found[i][0])
			seekers[i].attach(s, found[i][0])
		}
	}
	return err
}

// giveUp deals with a record whose row on one side cannot be found.
func (o *observer) giveUp(it *item, s record.Side) {
	existed := it.IDs[s] != ""
	if existed && it.Is(record.Buried) {
		o.ledgers.bury(s, it.IDs[s], false)
	}
	o.header.Witnesses[s].dismiss(it.IDs[s])
	it.IDs[s] = ""
	it.Doubts = slices.DeleteFunc(it.Doubts, func(w record.Write) bool {
		switch until := time.UnixMilli(w.Until); {
		case w.To != s:
			return false
		case !w.Creates, w.Landed == record.No:
			return true
		case w.ID == "" && w.Pair == "":
			it.unsure = true
			return false
		case w.Landed == record.Yes:
			existed = true
			return true
		default:
			return o.now.After(until)
		}
	})
	if len(it.Doubts) == 0 {
		it.Doubts = nil
	}
	if existed {
		it.Set(record.Deleted, true)
		it.Set(record.Buried|record.Held, false)
	}
}

// countUnanswered counts the writes that got no reply, and turn out to have landed.
func (o *observer) countUnanswered(it *item) {
	for s, w := range it.unanswered {
		it.unanswered[s] = nil
		if w == nil {
			continue
		}
		switch read := it.rows[s]; {
		case w.op == endpoint.Delete && read == nil, w.op == endpoint.Create && read != nil, w.op == endpoint.Update && read != nil && w.ShowsIn(&read.View):
			o.tally.wrote(w)
		}
	}
}

// settle moves the bases of a record by its writes that have landed.
func (o *observer) settle(it *item) {
	if !it.Paired() {
		return
	}
	// Only our own create can have made a row under the id that was chosen for it.
	if creates := it.Creating(); creates != nil && o.Plan.tables[creates[0].To].ID != "" {
		alike := !slices.ContainsFunc(creates, func(w *record.Write) bool { return !slices.Equal(w.Cells, creates[0].Cells) })
		if alike && creates[0].ID == it.IDs[creates[0].To] {
			creates[len(creates)-1].Landed = record.Yes
		}
	}
	for _, s := range record.Sides {
		if it.Doubts != nil {
			it.Settle(s, &it.rows[s].View, func(w *record.Write, c record.Cell) bool { return o.isOwnForm(it, w, c) }, o.now.UnixMilli())
		}
		it.answered[s] = false
	}
}

var errNotKept = fault.Rowf("the write was accepted, and the row still holds the old value")

// isOwnForm reports whether what a row holds in place of a value that it was sent is that value, as the side stores it.
func (o *observer) isOwnForm(it *item, w *record.Write, c record.Cell) bool {
	at, origin := place{w.To, c.Field}, it.rows[w.To.Other()]
	held, hash := it.rows[w.To].values[c.Field], it.rows[w.To].Fields[c.Field]
	justWritten := it.answered[w.To] && w.Landed == record.Yes
	if c.Sent.Blank() && hash.Blank() && (justWritten || w.Creates) {
		return true
	}
	if field := &o.Plan.fields[c.Field]; origin.Fields[c.Field] == c.From && field.parent == nil {
		sent, err := field.into[w.To].carry(origin.values[c.Field])
		switch {
		case err != nil:
		case same(sent, held), field.into[w.To].to.Holds(sent, held):
			return true
		case justWritten && (isRounded(sent, held) || isRespelled(sent, held)):
			return true
		// Later on, other letter case could as well be an edit, and a number that is near the old value.
		case w.Landed == record.Yes && hash != c.Was && isRounded(sent, held):
			return true
		}
	}
	switch {
	case !justWritten || w.Creates:
	case it.trouble != nil && it.trouble.altered[at] == hash: // twice, so it is no person's edit
		return true
	case hash == c.Was:
		it.troubled().refused[at] = errNotKept
	default:
		it.troubled().altered[at] = hash
	}
	return false
}
