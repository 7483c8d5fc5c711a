// Package lookup fetches the rows that formulas look up.
//
// A batch's keys are made distinct and tried in the cache, and the rest go to
// the table in one call. A key that another batch is fetching is waited for,
// and not fetched again. The cache keeps misses but never errors, and never
// misses on a table that the run writes.
package lookup

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/formula"
)

// DefaultCacheBytes is about how much memory a Fetcher's cache takes at most.
const DefaultCacheBytes = 64 << 20

// A Table is where a group's rows come from.
type Table struct {
	Finder endpoint.Finder
	// Reader is needed only for [Fetcher.Fingerprint].
	Reader endpoint.Reader
	// Written means that this run writes the table, so a key that matches
	// nothing now may match later.
	Written bool
}

// A Config sets up a [Fetcher].
type Config struct {
	Groups []formula.Group
	// Tables has the table of every group.
	Tables  map[formula.Table]Table
	Options convert.Options
	// CacheBytes is [DefaultCacheBytes] if left zero.
	CacheBytes int
	// WrittenCacheBytes, unless 0, gives the tables that the run writes a cache of their own, of that size.
	WrittenCacheBytes int
}

// Stats say what one group's lookups have cost.
type Stats struct {
	Group formula.Group
	Counts
}

// Counts are the figures in [Stats].
type Counts struct {
	// Calls are the keys that rows asked for. Lookups that differ only in their
	// result column make one call between them.
	Calls int64
	// Hits are the calls whose key was in the cache, or was being fetched for another.
	Hits int64
	// Misses are the calls that matched no row, those with a null key among them.
	Misses int64
	// Queries are the calls to [endpoint.Finder.Find].
	Queries int64
}

// A Fetcher is the [formula.Fetcher] for one run of a transfer. It is safe for
// concurrent use.
type Fetcher struct {
	groups []*group
}

type group struct {
	formula.Group
	table Table
	// cache may be shared. It is keyed by prefix followed by the encoded key values.
	cache      *cache
	prefix     []byte
	converters []*convert.Converter // for each key column

	calls, hits, misses, queries atomic.Int64
}

// New returns a Fetcher with an empty cache.
func New(c Config) *Fetcher {
	f, usual := &Fetcher{}, newCache(cmp.Or(c.CacheBytes, DefaultCacheBytes))
	written := newCache(c.WrittenCacheBytes)
	for i, spec := range c.Groups {
		g := &group{Group: spec, table: c.Tables[spec.Table], prefix: binary.AppendUvarint(nil, uint64(i)), cache: usual}
		if g.table.Written && c.WrittenCacheBytes > 0 {
			g.cache = written
		}
		for _, column := range spec.Keys {
			g.converters = append(g.converters, convert.New(column, c.Options))
		}
		f.groups = append(f.groups, g)
	}
	return f
}

// Stats returns the figures so far, for each group.
func (f *Fetcher) Stats() []Stats {
	stats := make([]Stats, len(f.groups))
	for i, g := range f.groups {
		stats[i] = Stats{g.Group, Counts{g.calls.Load(), g.hits.Load(), g.misses.Load(), g.queries.Load()}}
	}
	return stats
}

// Drain returns each group's figures, and starts them again from nothing.
func (f *Fetcher) Drain() []Counts {
	counts := make([]Counts, len(f.groups))
	for i, g := range f.groups {
		counts[i] = Counts{g.calls.Swap(0), g.hits.Swap(0), g.misses.Swap(0), g.queries.Swap(0)}
	}
	return counts
}

// Add counts lookups that another Fetcher has made, for the first of the groups.
func (f *Fetcher) Add(counts []Counts) {
	for i, c := range counts {
		g := f.groups[i]
		g.calls.Add(c.Calls)
		g.hits.Add(c.Hits)
		g.misses.Add(c.Misses)
		g.queries.Add(c.Queries)
	}
}

// Fetch implements [formula.Fetcher].
func (f *Fetcher) Fetch(ctx context.Context, group int, keys [][]data.Value) ([]formula.Match, error) {
	g := f.groups[group]
	encoded, err := g.encodeAll(keys)
	if err != nil {
		return nil, err
	}
	entries, own := g.cache.claim(encoded)
	fetched := int64(len(own.entries))
	g.cache.settle(own, g.look(ctx, own.entries), !g.table.Written)

	matches := make([]formula.Match, len(keys))
	var usable, misses int64
	for i, e := range entries {
		if e != nil {
			// The query is another batch's of this run, so it ends when ctx does.
			<-e.query.done
			if e.query.err != nil {
				return nil, fmt.Errorf("looking up rows of %s: %w", g.Table, e.query.err)
			}
			matches[i] = e.Match
			usable++
		}
		if matches[i].Row == nil && !matches[i].Several {
			misses++
		}
	}
	g.calls.Add(int64(len(keys)))
	g.hits.Add(usable - fetched)
	g.misses.Add(misses)
	return matches, nil
}

// encodeAll returns each key as the cache knows it, or nil for one that can match nothing.
func (g *group) encodeAll(keys [][]data.Value) (encoded [][]byte, err error) {
	encoded = make([][]byte, len(keys))
	var buf []byte
	for i, key := range keys {
		start := len(buf)
		if buf, err = g.encode(buf, key); err != nil {
			return nil, err
		}
		if len(buf) > start {
			encoded[i] = buf[start:]
		}
	}
	return encoded, nil
}

// encode appends a key in the key columns' types, or nothing if no row can have it.
func (g *group) encode(b []byte, key []data.Value) ([]byte, error) {
	start := len(b)
	b = append(b, g.prefix...)
	for i, v := range key {
		converted, err := g.converters[i].Convert(v)
		switch {
		case errors.Is(err, convert.ErrUndecided):
			return nil, fmt.Errorf("looking up %q in %s: %w", v, g.Table, err)
		case err != nil, converted.Absent():
			return b[:start], nil
		}
		b = data.AppendValue(b, converted)
	}
	return b, nil
}

// look asks the table for the entries' keys, and fills them in.
func (g *group) look(ctx context.Context, entries []*entry) error {
	if len(entries) == 0 {
		return nil
	}
	keys, row := data.NewBatch(len(g.Keys)), make([]data.Value, len(g.Keys))
	var buf []byte
	for _, e := range entries {
		buf = append(buf[:0], e.key[len(g.prefix):]...)
		if _, err := data.DecodeRow(row, buf); err != nil {
			return err
		}
		keys.Append(data.Origin{}, row)
	}
	g.queries.Add(1)
	matches, err := g.table.Finder.Find(ctx, g.Keys.Names(), keys, g.Fields)
	if err != nil {
		return err
	}
	for i, k := range matches.Keys {
		e := entries[k]
		if e.Row != nil || e.Several {
			e.Match = formula.Match{Several: true}
			continue
		}
		// The row gets memory of its own, so that keeping it does not keep its whole batch.
		buf, e.Row = buf[:0], make([]data.Value, len(g.Fields))
		for c := range matches.Rows.Cols {
			buf = data.AppendValue(buf, matches.Rows.Cols[c].At(i))
		}
		if _, err := data.DecodeRow(e.Row, bytes.Clone(buf)); err != nil {
			return err
		}
	}
	return nil
}
