package twoway

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/twoway/record"
)

// A pairer finds the partners of rows that have none.
type pairer struct {
	*cycle
	// made has, for each side, the rows that its ledger says were created for the other's: by the
	// other's id, and the other way round. It is read when it is first needed.
	made, madeFor [2]map[string]string
	// buried are the rows that the ledgers know to have lost their partners.
	buried map[uuid.UUID]bool
}

func newPairer(c *cycle) *pairer { return &pairer{cycle: c} }

func (p *pairer) readLedgers(ctx context.Context) (err error) {
	for _, s := range record.Sides {
		if p.made[s] != nil {
			return nil
		}
		p.made[s], err = p.ledgers.created(ctx, p.Plan.tables[s], s)
		if err != nil {
			return err
		}
		p.madeFor[s] = map[string]string{}
		for origin, id := range p.made[s] {
			p.madeFor[s][id] = origin
		}
	}
	if p.header.Lost {
		p.buried, err = p.ledgers.buried(ctx)
	}
	return err
}

// pairOnly pairs the rows that it can, and lists the others again.
func (p *pairer) pairOnly(ctx context.Context, items []*item) error {
	lone, err := p.pair(ctx, items)
	var suspects []*item
	for _, it := range lone {
		err = cmp.Or(err, p.lone.add(it))
		if p.header.Lost {
			it.Set(record.Suspect|record.Open, true)
			suspects = append(suspects, it)
		}
	}
	if err != nil {
		return err
	}
	return p.book.store(ctx, suspects)
}

// pairOrCreate gives each row a partner, where the job lets one be created.
func (p *pairer) pairOrCreate(ctx context.Context, items []*item) error {
	lone, err := p.pair(ctx, items)
	if err != nil {
		return err
	}
	var ended, wanted []*item
	for _, it := range lone {
		from := it.First()
		switch heldBack := p.heldBack[keyOf(from, it.IDs[from])]; {
		case !p.Plan.tables[from.Other()].creates:
			it.done[from.Other()] = left
			ended = append(ended, it)
		case heldBack != nil:
			it.reject(place{from.Other(), wholeRow}, data.Value{}, heldBack)
			ended = append(ended, it)
		default:
			it.create = true
			it.Set(record.Suspect, false)
			wanted = append(wanted, it)
		}
	}
	if err := p.reconcile(ctx, wanted); err != nil {
		return err
	}
	return p.end(ctx, slices.Concat(ended, wanted))
}

// pair reads the rows of one side that are still lone, reconciles those that have a partner after all, and returns the rest.
func (p *pairer) pair(ctx context.Context, items []*item) (lone []*item, err error) {
	items = pick(items, (*item).lone)
	if len(items) == 0 {
		return nil, nil
	}
	if err := p.readLedgers(ctx); err != nil {
		return nil, err
	}
	s := items[0].First()
	// This reads them, and finds the rows of creates that have landed by now.
	if err := p.reconcile(ctx, items); err != nil {
		return nil, err
	}
	b := &pairing{pairer: p, items: pick(items, (*item).lone), from: s}
	if err := b.run(ctx); err != nil {
		return nil, err
	}
	if err := p.reconcile(ctx, b.paired); err != nil {
		return nil, err
	}
	settled := pick(items, func(it *item) bool { return !it.lone() || it.problems != nil })
	return pick(items, func(it *item) bool { return it.lone() && it.problems == nil }), p.sortOut(ctx, settled)
}

// A pairing looks for the partners of some rows of one side.
type pairing struct {
	*pairer
	items  []*item
	from   record.Side
	paired []*item
	// taken has the partners that have been given away.
	taken map[string]bool
}

func (b *pairing) run(ctx context.Context) error {
	b.taken = map[string]bool{}
	if b.items == nil {
		return nil
	}
	for _, step := range []func(context.Context) error{b.byLedger, b.byPair, b.byDerivedID} {
		b.items = pick(b.items, func(it *item) bool { return it.lone() && it.problems == nil })
		if err := step(b.sides[b.from.Other()].Progress.Metered(ctx)); err != nil {
			return err
		}
	}
	for _, it := range b.items {
		if it.lone() && it.problems == nil && b.buried[nameOf(b.from, it.IDs[b.from])] {
			it.Forget()
			it.Set(record.Deleted, true)
		}
	}
	return nil
}

// candidates returns, for each item, the other side's rows with a key, and the record of the first.
func (b *pairing) candidates(ctx context.Context, by []int, keyOf func(*item) string) (found [][]*row, holders []*item, err error) {
	found, err = b.Plan.tables[b.from.Other()].find(ctx, by, each(b.items, keyOf))
	if err != nil {
		return nil, nil, err
	}
	ids := make([]string, len(found))
	for i, rows := range found {
		if rows != nil {
			ids[i] = rows[0].id
		}
	}
	holders, err = b.book.load(ctx, b.from.Other(), ids)
	return found, holders, err
}

// byLedger pairs the rows of which one was created for the other, although the book does not say so.
func (b *pairing) byLedger(ctx context.Context) error {
	to := b.from.Other()
	partner := func(it *item) string { return cmp.Or(b.made[to][it.IDs[b.from]], b.madeFor[b.from][it.IDs[b.from]]) }
	found, holders, err := b.candidates(ctx, b.Plan.tables[to].id, partner)
	for i := 0; err == nil && i < len(b.items); i++ {
		it, id := b.items[i], b.items[i].IDs[b.from]
		if partner(it) == "" {
			continue
		}
		it.Pairing = nameOf(b.from, id)
		if b.made[to][id] == "" {
			it.Pairing = nameOf(to, partner(it))
		}
		if found[i] == nil || holders[i].Paired() {
			it.Forget()
			it.Set(record.Deleted, true)
			continue
		}
		b.join(it, found[i][0], holders[i], true)
	}
	return err
}

// byDerivedID pairs the rows with those that were created for them under an id of our making.
func (b *pairing) byDerivedID(ctx context.Context) error {
	to := b.from.Other()
	if t := b.Plan.tables[to]; t.ID == "" {
		return nil
	}
	found, holders, err := b.candidates(ctx, b.Plan.tables[to].id, b.derivedID)
	for i := 0; err == nil && i < len(b.items); i++ {
		switch it := b.items[i]; {
		case found[i] == nil:
		case holders[i].lone() && !b.taken[found[i][0].id]:
			b.join(it, found[i][0], holders[i], true)
		default:
			it.idTaken = true
		}
	}
	return err
}

func (b *pairing) derivedID(it *item) string {
	return encode([]data.Value{data.UUIDValue(b.ledgers.derivedID(b.from.Other(), it.IDs[b.from]))}, []int{0})
}

// byPair pairs the rows whose pairs are equal, and rejects those for which that is not clear.
func (b *pairing) byPair(ctx context.Context) error {
	own, other := b.Plan.tables[b.from], b.Plan.tables[b.from.Other()]
	pairs, err := b.carryPairs(ctx)
	if err != nil {
		return err
	}
	namesakes := make([][]*row, len(b.items))
	if !own.isUnique(own.pair) {
		namesakes, err = own.find(ctx, own.pair, each(b.items, func(it *item) string { return encode(it.rows[b.from].values, own.pair) }))
		if err != nil {
			return err
		}
	}
	found, holders, err := b.candidates(ctx, other.pair, func(it *item) string { return pairs[it] })
	for i := 0; err == nil && i < len(b.items); i++ {
		it := b.items[i]
		if problem := b.doubtPair(it, pairs[it], namesakes[i], found[i], holders[i]); problem != nil {
			b.refuse(it, found[i], problem)
		} else if found[i] != nil {
			b.join(it, found[i][0], holders[i], found[i][0].id == b.derivedID(it))
		}
	}
	return err
}

// carryPairs returns the pair of each row as the other side would hold it, or "" if it has none. It rejects a row whose pair cannot be carried.
func (b *pairing) carryPairs(ctx context.Context) (map[*item]string, error) {
	d, columns := &decider{cycle: b.cycle}, b.Plan.tables[b.from].pair
	if err := d.followReferences(ctx, b.items, columns, func(*item, int) bool { return true }); err != nil {
		return nil, err
	}
	pairs, pair := map[*item]string{}, make([]data.Value, len(columns))
	for _, it := range b.items {
		known := encode(it.rows[b.from].values, columns) != ""
		for f := 0; known && f < len(pair); f++ {
			var err error
			pair[f], err = d.carry(it, b.from, f)
			known = err == nil && pair[f] != newRow
			if err != nil && b.Plan.tables[b.from.Other()].creates {
				it.reject(place{b.from.Other(), f}, it.rows[b.from].values[f], err)
			}
		}
		if known {
			pairs[it] = encode(pair, columns)
		}
	}
	return pairs, nil
}

// doubtPair returns why a row can be neither paired nor created, or nil.
func (b *pairing) doubtPair(it *item, pair string, namesakes, found []*row, holder *item) error {
	own, other := b.Plan.tables[b.from], b.Plan.tables[b.from.Other()]
	several := func(t *table) error {
		return &fault.Error{Class: fault.BadRow, Msg: "several rows in " + t.name + " have this pair", Fix: "merge them, or give each its own"}
	}
	switch {
	case len(namesakes) > 1 && (found != nil || other.creates):
		return several(own)
	case found == nil:
		return nil
	case len(found) > 1:
		return several(other)
	case b.Plan.exactPairs && !slices.EqualFunc(decode(pair, len(own.pair)), found[0].values[:len(own.pair)], data.SameSpelling):
		return endpoint.ErrKeyTaken(strconv.Quote(other.label(found[0])) + " in " + other.name)
	case holder.Paired() || b.taken[found[0].id]:
		return &fault.Error{Class: fault.BadRow, Msg: "the row in " + other.name + " that has this pair belongs to another record", Fix: "give each its own"}
	}
	return nil
}

// refuse rejects a row, and keeps those that it was taken for from being created in turn.
func (b *pairing) refuse(it *item, found []*row, why error) {
	it.reject(place{b.from.Other(), 0}, it.rows[b.from].values[0], why)
	for _, r := range found {
		b.heldBack[keyOf(b.from.Other(), r.id)] = why
	}
}

// join makes one record of a row and its partner, whose own record is holder. lost says that they have been one before.
func (b *pairing) join(it *item, partner *row, holder *item, lost bool) {
	to := b.from.Other()
	b.taken[partner.id], b.paired = true, append(b.paired, it)
	it.attach(to, partner)
	it.stored.ids[to], it.Doubts = holder.stored.ids[to], nil
	switch {
	case holder.Is(record.Deleted): // the row is back
		it.Bases = holder.Bases
		if holder.Is(record.Buried) {
			b.ledgers.bury(to, partner.id, false)
		}
	case lost || b.header.Lost || it.Is(record.Suspect) || holder.Is(record.Suspect):
		it.Forget()
	}
	it.Set(record.Suspect, false)
}
