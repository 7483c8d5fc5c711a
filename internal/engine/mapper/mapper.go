// Package mapper turns batches of source rows into the rows of a destination: it
// evaluates formulas, resolves references and converts each cell.
package mapper

import (
	"context"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/plan"
)

// A Config is what rows are mapped with.
type Config struct {
	Plan    *plan.Transfer
	Fetcher formula.Fetcher
	// Deferred are the fields whose references may have to wait for the second pass.
	Deferred []string
	// Rejects returns the open rejects of a transfer that a reference names.
	Rejects func(ctx context.Context, transfer string) ([]data.Reject, error)
	// Settled is set if no other transfer is running, so that those rejects are final.
	Settled bool
}

// A Mapper turns source rows into the destination's. Batches may be mapped concurrently.
type Mapper struct {
	plan     *plan.Transfer
	env      formula.Env
	shard    data.Shard
	columns  []column // replaced, never changed, when a spelling is decided
	mu       sync.Mutex
	resolver *Resolver
	// nestedBy is the reference to the parent whose run is reading these rows, or -1.
	nestedBy int
	// tracing keeps every lookup's answer. See [Trace].
	tracing bool
}

// New returns a mapper that converts no more than the key of a row outside the shard.
func New(c Config, shard data.Shard) *Mapper {
	p := c.Plan
	m := &Mapper{plan: p, shard: shard, env: formula.Env{Columns: p.Columns, Share: p.Share, Fetcher: c.Fetcher}, resolver: NewResolver(c), nestedBy: -1}
	for i := range p.Fields {
		m.columns = append(m.columns, newColumn(&p.Fields[i], p.Load.Schema[i], p.Options))
	}
	return m
}

// NewNested returns a mapper for rows that are created together with their parent.
// Their reference to it, in that field, holds [keyAsID] of the parent's key.
func NewNested(c Config, field int) *Mapper {
	m := New(c, data.Shard{})
	m.nestedBy = field
	// The column may be of another type, since the destination fills it in.
	m.columns[field] = newColumn(&plan.Field{}, data.Field{Type: data.Type{Kind: data.UUID}}, c.Plan.Options)
	return m
}

// Convert returns one value as a field would store it.
func (m *Mapper) Convert(field int, v data.Value) (data.Value, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	converted, _, err := m.columns[field].convert(v)
	return converted, err
}

// An Outcome is what became of one source row in the mapper.
type Outcome struct {
	Index int          // in the source batch
	Row   []data.Value // converted, and valid until the next outcome
	// Keyed is set if the row's key columns hold a usable key, whatever became of the rest.
	Keyed bool
	Key   data.Key
	Rank  data.Rank
	// Spelling tells apart the keys that are one only to the destination.
	Spelling uint64
	at       cursor
	Filtered bool
	Reject   *data.Reject
	// Waiting holds the references that wait for the second pass, or is nil. See [eachWaiting].
	Waiting []byte
	// Parents are the rows of the same table that it refers to.
	Parents []Parent
}
