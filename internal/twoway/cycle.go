package twoway

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/spill"
	"github.com/sluice/sluice/internal/twoway/record"
)

// maxCycles bounds how often a run goes round again for the sake of creates that got no reply.
const maxCycles = 4

// Run runs syncs together, since their records may refer to each other. referred
// are the others that they refer to. It returns each one's error.
func Run(ctx context.Context, syncs, referred []*Sync) map[*Sync]error {
	for _, s := range syncs {
		for _, other := range slices.Concat(syncs, referred) {
			s.parents[other.Plan] = other
		}
	}
	g := group{syncs: parentsFirst(syncs), errs: map[*Sync]error{}}
	g.each(func(s *Sync) error { return s.open(ctx) })
	for n, again := 1, true; again && n <= maxCycles; n++ {
		again = g.cycle(ctx, n == maxCycles)
	}
	g.each(func(s *Sync) error { return cmp.Or(s.senders[0].commit(ctx), s.senders[1].commit(ctx)) })
	g.each(func(s *Sync) error { return s.finish(ctx) })
	g.each(func(s *Sync) error { return s.tally.heldError() })
	for _, s := range syncs {
		g.errs[s] = cmp.Or(g.errs[s], s.senders[0].close(), s.senders[1].close())
	}
	return g.errs
}

// parentsFirst orders syncs so that each comes after those that it refers to, as far as rings allow.
func parentsFirst(syncs []*Sync) (ordered []*Sync) {
	unvisited := map[*Plan]*Sync{}
	for _, s := range syncs {
		unvisited[s.Plan] = s
	}
	var visit func(*Plan)
	visit = func(p *Plan) {
		s := unvisited[p]
		if s == nil {
			return
		}
		delete(unvisited, p)
		for _, parent := range p.parents() {
			visit(parent)
		}
		ordered = append(ordered, s)
	}
	for _, s := range syncs {
		visit(s.Plan)
	}
	return ordered
}

// A group is the syncs of one run. One that has failed takes no further step.
type group struct {
	syncs []*Sync
	errs  map[*Sync]error
}

func (g *group) each(step func(*Sync) error) {
	for _, s := range g.syncs {
		if g.errs[s] == nil {
			g.errs[s] = step(s)
		}
	}
}

// cycle brings each sync up to date, and reports whether another cycle could settle more.
func (g *group) cycle(ctx context.Context, last bool) (again bool) {
	cycles := map[*Sync]*cycle{}
	for i, s := range g.syncs {
		cycles[s] = newCycle(s)
		defer cycles[s].file.Close()
		for _, later := range g.syncs[i:] {
			cycles[s].upcoming[later.Plan] = true
		}
	}
	g.each(func(s *Sync) error { return cycles[s].copyAndCreate(ctx) })
	// A reference may have been waiting for a row that is there now.
	for moved := true; moved; {
		moved = false
		g.each(func(s *Sync) error {
			fewer, err := cycles[s].retryWaiting(ctx)
			moved = moved || fewer
			return err
		})
	}
	// Children go before their parents.
	slices.Reverse(g.syncs)
	g.each(func(s *Sync) error { return (&deletion{cycle: cycles[s]}).run(ctx) })
	slices.Reverse(g.syncs)

	g.each(func(s *Sync) error {
		until := cycles[s].lookAgain
		if until.IsZero() || last || s.Rehearse {
			return nil
		}
		again = true
		return s.sides[s.Plan.first].Progress.Outwait(ctx, until)
	})
	return again
}

// A cycle takes one sync through every row that has changed.
type cycle struct {
	*Sync
	began time.Time
	file  *spill.File
	// upcoming are the syncs that may yet create rows in this cycle, among them its own.
	upcoming map[*Plan]bool
	// lone are the rows that have no partner, and bereft those that have lost theirs.
	lone, bereft lists
	// waiting are the records with a reference to a row that has no partner.
	waiting lists
	// unsure are the records whose create may have landed where nothing could find it.
	unsure []*item
	// heldBack has why some lone rows are not to be created.
	heldBack map[data.Key]error
	// lookAgain, unless it is zero, is when another cycle could tell what became of a create.
	lookAgain time.Time
}

func newCycle(s *Sync) *cycle {
	c := &cycle{Sync: s, began: time.Now(), file: spill.New(s.stream().Dir()), upcoming: map[*Plan]bool{}, heldBack: map[data.Key]error{}}
	c.lone, c.bereft, c.waiting = newLists(c.file), newLists(c.file), newLists(c.file)
	return c
}

// copyAndCreate does all but the deletes.
func (c *cycle) copyAndCreate(ctx context.Context) error {
	sc := &scan{Sync: c.Sync, changed: newLists(c.file)}
	c.tally.begin(progress.Reading, 0)
	if err := sc.run(ctx); err != nil {
		return err
	}
	c.tally.scanned(sc.read, sc.nameless)
	c.tally.begin(progress.Writing, sc.changed[0].count+sc.changed[1].count)
	if err := c.eachBatch(ctx, sc.changed, c.update); err != nil {
		return err
	}
	// All rows that can be paired are, before any is created.
	p := newPairer(c)
	if c.lone[0].count > 0 && c.lone[1].count > 0 || !c.lone.empty() && (c.unsure != nil || !c.bereft.empty() || c.header.Lost) {
		if err := c.eachBatch(ctx, c.takeLone(), p.pairOnly); err != nil {
			return err
		}
	}
	if err := c.sortOutLookalikes(ctx); err != nil {
		return err
	}
	c.unsure = nil
	return c.eachBatch(ctx, c.takeLone(), p.pairOrCreate)
}

func (c *cycle) takeLone() lists {
	lone := c.lone
	c.lone = newLists(c.file)
	return lone
}

// eachBatch loads the listed records, and leaves out those that the book has seen as they now are.
func (c *cycle) eachBatch(ctx context.Context, all lists, visit func(context.Context, []*item) error) error {
	for _, s := range [2]record.Side{c.Plan.first, c.Plan.first.Other()} {
		err := all[s].each(func(batch []listed) error {
			slices.SortFunc(batch, func(a, b listed) int { return strings.Compare(a.id, b.id) })
			ids := make([]string, len(batch))
			for i := range batch {
				ids[i] = batch[i].id
			}
			loaded, err := c.book.load(ctx, s, ids)
			if err != nil {
				return err
			}
			var items []*item
			for i, it := range loaded {
				if batch[i].sum == 0 || batch[i].sum != it.stored.sums[s] {
					items = append(items, it)
				}
			}
			return visit(ctx, items)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// update reconciles the records that have a partner, or had, or may have. It lists the others.
func (c *cycle) update(ctx context.Context, items []*item) error {
	var known []*item
	for _, it := range items {
		switch {
		case c.tally.lookedAtSince(it, c.began): // it was listed for the other side too
		case !it.lone() || it.Doubts != nil:
			known = append(known, it)
		default:
			if err := c.lone.add(it); err != nil {
				return err
			}
		}
	}
	if err := c.reconcile(ctx, known); err != nil {
		return err
	}
	return c.sortOut(ctx, known)
}

// sortOut stores records that have been reconciled, and lists those that a later step must take further.
func (c *cycle) sortOut(ctx context.Context, items []*item) (err error) {
	var ended []*item
	for _, it := range items {
		switch {
		case it.problems != nil, it.Paired(), it.First() == record.Neither:
			ended = append(ended, it)
		case it.Is(record.Deleted):
			it.Set(record.Open, true)
			err = cmp.Or(err, c.bereft.add(it))
		default:
			it.Set(record.Open, true)
			err = cmp.Or(err, c.lone.add(it))
		}
		if it.unsure {
			c.unsure = append(c.unsure, it)
		}
	}
	if err != nil {
		return err
	}
	unfinished := pick(items, func(it *item) bool {
		return it.problems == nil && !it.Paired() && (it.stored.known() || it.Is(record.Deleted)) && it.Is(record.Open)
	})
	return c.end(ctx, ended, unfinished...)
}

// end stores and counts the records that the cycle has done with. It stores the others as they are.
func (c *cycle) end(ctx context.Context, items []*item, others ...*item) (err error) {
	for _, it := range items {
		it.Set(record.Open, it.problems != nil || it.waits || it.postponed || it.Doubts != nil)
		if it.Pairing != uuid.Nil && it.Doubts == nil && !c.needsPairing(it) {
			c.ledgers.unpair(it.Pairing)
			it.Pairing = uuid.Nil
		}
		if it.waits {
			err = cmp.Or(err, c.waiting.add(it))
		}
		err = cmp.Or(err, c.tally.count(it))
	}
	if err == nil && c.ledgers.hasPending() && !c.Rehearse {
		err = c.beginChange(ctx)
		if err == nil {
			err = c.ledgers.flush(ctx)
		}
	}
	if err != nil {
		return err
	}
	return c.book.store(ctx, slices.Concat(items, others))
}

// needsPairing reports whether a record's rows could not yet be paired by their values.
func (c *cycle) needsPairing(it *item) bool {
	return it.Paired() && slices.ContainsFunc(c.Plan.tables[0].pair, func(f int) bool {
		return it.Bases[f].Standing != record.Agreed || it.Bases[f].Held[0].Blank() || it.Bases[f].Held[1].Blank()
	})
}

// retryWaiting takes up the records that wait for others, and reports whether fewer do now.
func (c *cycle) retryWaiting(ctx context.Context) (fewer bool, err error) {
	waiting := c.waiting
	c.waiting = newLists(c.file)
	clear(c.upcoming)
	p := newPairer(c)
	err = c.eachBatch(ctx, waiting, func(ctx context.Context, items []*item) error {
		paired := pick(items, func(it *item) bool { return !it.lone() })
		if err := p.pairOrCreate(ctx, pick(items, (*item).lone)); err != nil {
			return err
		}
		if err := c.reconcile(ctx, paired); err != nil {
			return err
		}
		return c.sortOut(ctx, paired)
	})
	return c.waiting[0].count+c.waiting[1].count < waiting[0].count+waiting[1].count, err
}
