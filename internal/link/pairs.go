package link

import (
	"context"
	"maps"
	"slices"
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
}

// Pairs are those of one system in one table. They are not a cache: without them the rows would be added again.
// They are read whole when first needed, and are safe for concurrent use.
type Pairs struct {
	ledger endpoint.Ledger
	book   uuid.UUID

	mu       sync.Mutex
	bySource map[string]data.Value
	byID     map[string]string
}

func newPairs(ledger endpoint.Ledger, s System) *Pairs {
	return &Pairs{ledger: ledger, book: uuid.NewSHA1(space, []byte("pairs "+s.folded()))}
}

func (p *Pairs) load(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bySource != nil {
		return nil
	}
	p.bySource, p.byID = map[string]data.Value{}, map[string]string{}
	err := p.ledger.Records(ctx, p.book, func(r endpoint.Record) error {
		var id [1]data.Value
		source, err := endpoint.ReadPairing(r, id[:])
		p.put(Pair{source, id[0]})
		return err
	})
	if err != nil {
		p.bySource = nil
	}
	return err
}

func (p *Pairs) put(pair Pair) {
	p.drop(pair.Source)
	p.bySource[pair.Source] = pair.ID
	if !pair.ID.Absent() {
		p.byID[pair.ID.String()] = pair.Source
	}
}

func (p *Pairs) drop(source string) {
	if id := p.bySource[source]; p.byID[id.String()] == source {
		delete(p.byID, id.String())
	}
	delete(p.bySource, source)
}

// idOf returns the id that a source's id is paired with. It is null, and yet known, for a row that may have been created.
func (p *Pairs) idOf(source string) (id data.Value, known bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	id, known = p.bySource[source]
	return id, known
}

// sourceOf returns the source's id of a row, or null.
func (p *Pairs) sourceOf(id data.Value) data.Value {
	p.mu.Lock()
	defer p.mu.Unlock()
	source, known := p.byID[id.String()]
	if !known {
		return data.Value{}
	}
	return data.TextValue(source)
}

func (p *Pairs) isEmpty() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.bySource) == 0
}

// record returns the record of a source's id, as yet without its other half.
func (p *Pairs) record(source string) endpoint.Record {
	return endpoint.Record{Book: p.book, Name: uuid.NewSHA1(p.book, []byte(source)), Value: source}
}

// amend durably adds some pairs, and drops those of other ids.
func (p *Pairs) amend(ctx context.Context, add []Pair, drop []string) error {
	var a endpoint.Amendment
	for _, source := range drop {
		a.Put = append(a.Put, endpoint.Record{Book: p.book, Name: p.record(source).Name})
	}
	for _, pair := range add {
		a.Put = append(a.Put, endpoint.Paired(p.record(pair.Source), []data.Value{pair.ID}))
	}
	if a.Put == nil {
		return nil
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
	for _, source := range drop {
		p.drop(source)
	}
	for _, pair := range add {
		p.put(pair)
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
	for _, source := range slices.Sorted(maps.Keys(p.bySource)) {
		all = append(all, Pair{source, p.bySource[source]})
	}
	return all, nil
}

// Import adds pairs, in the place of any that have one of their ids.
func (p *Pairs) Import(ctx context.Context, pairs []Pair) error {
	if err := p.load(ctx); err != nil {
		return err
	}
	return p.amend(ctx, pairs, p.displaced(pairs))
}
