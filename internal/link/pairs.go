package link

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// A Pair is a row's id in the source, and the one that the destination gave it.
// ID is null if the row was sent, and no answer came.
type Pair struct {
	Source string
	ID     data.Value
	marks  marks
}

// Pairs are those of one system in one table. They are not a cache: without them the rows would be added again.
// They are read whole when first needed, mostly to disk, and are safe for concurrent use.
type Pairs struct {
	ledger endpoint.Ledger
	book   uuid.UUID
	// vet, if set, sees them when they have been read, highest id first, and says which are to change.
	vet func(context.Context, iter.Seq[Pair]) (renewed []Pair, dropped []string, _ error)

	// dir gives the folder for those that outgrow memory.
	dir func() string

	mu sync.Mutex
	// all is nil until they have been read.
	all *pairStore
	// unsaved are vet's changes. They wait for a write, since a dry run must not store them.
	unsaved endpoint.Amendment
}

func newPairs(ledger endpoint.Ledger, s System, dir func() string) *Pairs {
	return &Pairs{ledger: ledger, dir: dir, book: uuid.NewSHA1(space, []byte("pairs "+s.folded()))}
}

func (p *Pairs) load(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.all != nil {
		return p.all.err()
	}
	p.all = newPairStore(p.dir())
	err := p.ledger.Records(ctx, p.book, func(r endpoint.Record) error {
		var id [1]data.Value
		value, err := endpoint.ReadPairing(r, id[:])
		m, source, _ := strings.Cut(value, " ")
		p.all.put(Pair{source, id[0], marks(m)})
		return err
	})
	var renewed []Pair
	var dropped []string
	if err == nil && p.vet != nil {
		renewed, dropped, err = p.vet(ctx, p.all.highestFirst())
	}
	if err := cmp.Or(p.all.err(), err); err != nil {
		p.all.close()
		p.all = nil
		return err
	}
	p.unsaved = p.amendment(renewed, dropped)
	p.apply(renewed, dropped)
	return p.all.err()
}

// err fails if any pair has been lost to a failure of the disk. It must be asked before a pair, or the lack of one, is acted on.
func (p *Pairs) err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.all == nil {
		return nil
	}
	return p.all.err()
}

func (p *Pairs) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.all != nil {
		p.all.close()
	}
}

// loadToWrite is load for a run that writes.
func (p *Pairs) loadToWrite(ctx context.Context) error {
	if err := p.load(ctx); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unsaved.Put == nil {
		return nil
	}
	if err := p.ledger.Amend(ctx, p.unsaved); err != nil {
		return err
	}
	p.unsaved.Put = nil
	return nil
}

// idOf returns the id that a source's id is paired with. It is null, and yet known, for a row that may have been created.
func (p *Pairs) idOf(source string) (id data.Value, known bool) {
	pair, known := p.pairOf(source)
	return pair.ID, known
}

func (p *Pairs) pairOf(source string) (pair Pair, known bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.all.bySource(source)
}

// sourceOf returns the source's id of a row, or null.
func (p *Pairs) sourceOf(id data.Value) data.Value {
	p.mu.Lock()
	defer p.mu.Unlock()
	source, known := p.all.sourceOf(id)
	if !known {
		return data.Value{}
	}
	return data.TextValue(source)
}

func (p *Pairs) isEmpty() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.all.count == 0
}

// record returns the record of a pair, as yet without the destination's id.
func (p *Pairs) record(pair Pair) endpoint.Record {
	return endpoint.Record{Book: p.book, Name: uuid.NewSHA1(p.book, []byte(pair.Source)), Value: string(pair.marks) + " " + pair.Source}
}

func (p *Pairs) amendment(add []Pair, drop []string) (a endpoint.Amendment) {
	for _, source := range drop {
		a.Put = append(a.Put, endpoint.Record{Book: p.book, Name: p.record(Pair{Source: source}).Name})
	}
	for _, pair := range add {
		a.Put = append(a.Put, endpoint.Paired(p.record(pair), []data.Value{pair.ID}))
	}
	return a
}

// amend durably adds some pairs, and drops those of other ids.
func (p *Pairs) amend(ctx context.Context, add []Pair, drop []string) error {
	a := p.amendment(add, drop)
	if a.Put == nil {
		return nil
	}
	if err := p.err(); err != nil {
		return err
	}
	if err := p.ledger.Amend(ctx, a); err != nil {
		return err
	}
	p.learn(add, drop)
	return nil
}

// learn takes note of changes that are durable already.
func (p *Pairs) learn(add []Pair, drop []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.apply(add, drop)
}

func (p *Pairs) apply(add []Pair, drop []string) {
	for _, source := range drop {
		p.all.drop(source)
	}
	for _, pair := range add {
		p.all.put(pair)
	}
}

// displaced returns the source's ids whose rows are gone, as their ids have been given to new rows.
func (p *Pairs) displaced(by []Pair) (sources []string) {
	renewed := map[string]bool{}
	for _, pair := range by {
		renewed[pair.Source] = true
	}
	for _, pair := range by {
		if former := p.sourceOf(pair.ID); !former.Absent() && !renewed[former.Raw()] {
			sources = append(sources, former.Raw())
		}
	}
	return sources
}

// All returns the pairs, in the order of the source's ids.
func (p *Pairs) All(ctx context.Context) (all []Pair, _ error) {
	if err := p.load(ctx); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	all = slices.SortedFunc(p.all.each, func(a, b Pair) int { return strings.Compare(a.Source, b.Source) })
	return all, p.all.err()
}

// Import adds pairs, in the place of any that have one of their ids.
func (p *Pairs) Import(ctx context.Context, pairs []Pair) error {
	p.vet = nil // the user is saying which row is which
	if err := p.load(ctx); err != nil {
		return err
	}
	return p.amend(ctx, pairs, p.displaced(pairs))
}
