package formula

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/lookup/valuemap"
)

// A request is the keys that one pass wants from one group.
type request struct {
	waiters []waiter
	keys    [][]data.Value // for each waiter
	values  []data.Value   // the memory of keys
	matches []Match
}

// A waiter is the cell that a match goes to.
type waiter struct {
	node *node
	slot *slot
	row  int
}

func (r request) pending() bool { return len(r.waiters) > 0 }

func (r *request) reset() {
	*r = request{waiters: r.waiters[:0], keys: r.keys[:0], values: r.values[:0]}
}

// ask adds a row's key to the next fetch.
func (f *frame) ask(n *node, s *slot, row int) {
	key := s.gather(row)
	if i := slices.IndexFunc(key, stops); i >= 0 {
		s.set(row, key[i])
		return
	}
	r := &f.requests[n.index]
	r.values = append(r.values, key...)
	r.keys = append(r.keys, r.values[len(r.values)-len(key):])
	r.waiters = append(r.waiters, waiter{n, s, row})
	s.states[row] = fetching
}

// fetch answers the requests of all groups at once.
func (f *frame) fetch(ctx context.Context) error {
	fetches, ctx := errgroup.WithContext(ctx)
	for group := range f.requests {
		if r := &f.requests[group]; r.pending() {
			fetches.Go(func() (err error) {
				r.matches, err = f.env.Fetcher.Fetch(ctx, group, r.keys)
				return err
			})
		}
	}
	if err := fetches.Wait(); err != nil {
		return err
	}
	for group := range f.requests {
		r := &f.requests[group]
		for i, w := range r.waiters {
			w.slot.set(w.row, f.record(group, r.keys[i], r.matches[i]))
			f.tell(w, r.keys[i], r.matches[i])
		}
		r.reset()
	}
	return nil
}

// tell shows an answer to whoever watches. A blank key has asked for nothing, and so is no miss.
func (f *frame) tell(w waiter, key []data.Value, m Match) {
	if f.env.Watch == nil {
		return
	}
	missed := m.Row == nil && !m.Several && slices.ContainsFunc(key, func(v data.Value) bool { return valuemap.Spell(v) != "" })
	if missed || f.env.WatchHits {
		f.env.Watch(Answer{Row: w.row, Group: &f.prog.groups[w.node.index], Key: key, Missed: missed, Values: m.Row, Columns: w.node.columns, node: w.node})
	}
}

// record returns the value of an opFind for a match.
func (f *frame) record(group int, key []data.Value, m Match) data.Value {
	switch {
	case m.Several:
		return several(f.prog.groups[group], key)
	case m.Row == nil:
		return data.Value{}
	}
	f.found = append(f.found, m.Row)
	return data.IntValue(int64(len(f.found) - 1))
}

func several(g Group, key []data.Value) data.Value {
	if len(key) == 0 {
		return data.BadValue(fmt.Sprintf("the lookup has no key, and %s has several rows", g.Table), "")
	}
	spelled := make([]string, len(key))
	for i, v := range key {
		spelled[i] = v.String()
	}
	reason := fmt.Sprintf("the lookup matches several rows of %s by %s", g.Table, strings.Join(g.Keys.Names(), ", "))
	return data.BadValue(reason, strings.Join(spelled, ", "))
}
