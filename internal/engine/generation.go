package engine

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/state"
)

// A generation is a random token that the state and a ledger both hold, and
// that changes with each run that writes. If either is restored or copied, they differ.
//
// A SQL table has a ledger of its own. For a service the machine keeps one,
// which shows only that the state has gone back.
type generation struct {
	stream *state.Stream
	ledger endpoint.Ledger
	name   uuid.UUID
	// local is set for the machine's ledger, which may be cleared at any time.
	local bool
	// found is what the ledger held as the run began.
	found map[uuid.UUID]string
	// kept reports whether the ledger has ever taken a token of this state's.
	kept bool
}

// A stamp is the token that the state expects under one name.
type stamp struct {
	Shard data.Shard
	Token string
	// Next is set while the ledger is being given it.
	Next  string `json:",omitempty"`
	Order int
}

type stamps map[uuid.UUID]stamp

const stampsFact = "generations"

var generationsBook = uuid.MustParse("5d1c6f0e-7c0b-4b53-9f55-67656e657231")

// generations are those that a run keeps. It has none unless it skips rows by memory.
type generations []*generation

func (m *memory) newGenerations() generations {
	n := m.State.Name()
	named := func(ledger endpoint.Ledger, space uuid.UUID, local bool, parts ...any) *generation {
		name := uuid.NewSHA1(space, fmt.Appendf(nil, "%q %s", parts, m.load.Shard))
		return &generation{stream: m.State, ledger: ledger, name: name, local: local, found: map[uuid.UUID]string{}}
	}
	switch {
	case (m.Plan.ID != "" || m.assigned()) && m.Plan.Mirror && m.Machine != nil:
		// One follows the state when it is copied, and one shows that another state has been in its place.
		return generations{
			named(m.Machine, m.Machine.ID(), true, m.State.ID()),
			named(m.Machine, m.Machine.ID(), true, m.State.Location(), n.Job, n.Transfer, n.Place),
		}
	case m.ledger != nil && m.keyed() && (m.Plan.Mirror || m.Plan.Watermark >= 0):
		// A new state of the same transfer takes the same name, and so voids the old one.
		return generations{named(m.ledger, generationsBook, false, n.Job, n.Transfer, n.Source)}
	}
	return nil
}

// agree reports whether the state is of the ledger's generation, as far as can be told.
func (all generations) agree(ctx context.Context) (bool, error) {
	agree := true
	for _, g := range all {
		err := g.ledger.Records(ctx, g.book(), func(record endpoint.Record) error {
			g.found[record.Name] = record.Value
			return nil
		})
		if fault.Is(err, fault.Invalid) {
			continue
		}
		var stored stamps
		if err == nil {
			err = g.stream.Fact(ctx, stampsFact, &stored)
		}
		if err != nil {
			return false, err
		}
		g.kept = !g.local && len(stored) > 0
		agree = agree && !slices.ContainsFunc(g.bearing(stored), func(name uuid.UUID) bool {
			found, s := g.found[name], stored[name]
			return found != s.Token && (found != s.Next || found == "") && (found != "" || !g.local)
		})
	}
	return agree, nil
}

func (all generations) each(ctx context.Context, do func(*generation, context.Context) error) error {
	for _, g := range all {
		if err := do(g, ctx); err != nil {
			return err
		}
	}
	return nil
}

// inDestination reports whether the destination's own ledger has ever taken a token.
func (all generations) inDestination() bool { return len(all) > 0 && all[0].kept }

func (g *generation) book() uuid.UUID {
	if g.local {
		return g.name // the machine's ledger serves every table
	}
	return generationsBook
}

// bearing returns the names of the tokens that speak for this shard's keys: its own, that of
// a former name until the ledger has taken a later one, and those of other counts of shards that have run since.
func (g *generation) bearing(all stamps) []uuid.UUID {
	names, shard, own := []uuid.UUID{g.name}, g.stream.Shard(), 0
	if g.local {
		return names
	}
	for name, s := range all {
		if taken := s.Token != "" || g.found[name] == s.Next; s.Shard == shard && taken {
			own = max(own, s.Order)
		}
	}
	for name, s := range all {
		if s.Order >= own && (s.Shard == shard || s.Shard.Count != shard.Count) {
			names = append(names, name)
		}
	}
	return names
}

// maxStamps is more than the shards of a transfer, and bounds what machines that come and go leave behind.
const maxStamps = 2048

// store makes this shard's stamp the ledger's token and next, and the latest.
// It returns the shard's former names, which are kept until next is empty.
func (g *generation) store(ctx context.Context, next string) (former []uuid.UUID, _ error) {
	var all stamps
	err := g.stream.Change(ctx, stampsFact, &all, func() (state.Forget, error) {
		s := stamp{Shard: g.stream.Shard(), Token: g.found[g.name], Next: next}
		former = nil
		for name, other := range all {
			s.Order = max(s.Order, other.Order+1)
			if name != g.name && other.Shard == s.Shard && !g.local {
				former = append(former, name)
			}
		}
		maps.DeleteFunc(all, func(name uuid.UUID, other stamp) bool {
			return next == "" && slices.Contains(former, name) || other.Order < s.Order-maxStamps
		})
		if all == nil {
			all = stamps{}
		}
		all[g.name] = s
		return state.Nothing, nil
	})
	return former, err
}

// accept takes the ledger's token for the state's, once the state has withdrawn what it knew.
func (g *generation) accept(ctx context.Context) error {
	_, err := g.store(ctx, "")
	return err
}

// advance moves the state and the ledger to a new token. A kill at any point leaves them in agreement.
func (g *generation) advance(ctx context.Context) error {
	next := rand.Text()
	former, err := g.store(ctx, next)
	if err != nil {
		return err
	}
	records := []endpoint.Record{{Book: g.book(), Name: g.name, Value: next}}
	for _, name := range former {
		records = append(records, endpoint.Record{Book: g.book(), Name: name}) // in case the name comes back
	}
	err = g.ledger.Amend(ctx, endpoint.Amendment{Put: records})
	if fault.Is(err, fault.Invalid) {
		return g.forget(ctx) // the samples must do
	} else if err != nil {
		return err
	}
	g.found[g.name] = next
	return g.accept(ctx)
}

// clear drops the tokens of an empty table. They speak of rows that are gone, and would pass for a restore if their names came back.
func (g *generation) clear(ctx context.Context) error {
	if g.local {
		return nil
	}
	some := false
	err := g.ledger.Records(ctx, g.book(), func(endpoint.Record) error {
		some = true
		return nil
	})
	if err == nil && some {
		err = g.ledger.Amend(ctx, endpoint.Amendment{Drop: []uuid.UUID{g.book()}})
	}
	if fault.Is(err, fault.Invalid) {
		return nil
	}
	return err
}

func (g *generation) forget(ctx context.Context) error {
	var all stamps
	return g.stream.Change(ctx, stampsFact, &all, func() (state.Forget, error) {
		delete(all, g.name)
		return state.Nothing, nil
	})
}

// beginWriting is called before the first write that the mirror will record.
func (m *memory) beginWriting(ctx context.Context) error {
	if m.log == nil {
		return nil
	}
	m.writing = true
	return m.generations.each(ctx, (*generation).advance)
}

// endWriting is called after the last write, so that a backup from the middle of the run does not pass for its end.
func (m *memory) endWriting(ctx context.Context) error {
	c, last := m.Progress.Counts(), m.watermark.stored.Attempt
	// The mark is about to pass rows that a killed run, or another state, may have written.
	adopts := m.watermark.active && c.Unchanged > 0 && (last == 0 || last != m.State.Attempt()-1)
	if m.ledger == nil || !m.writing && !adopts && c.Created+c.Updated == 0 {
		return nil
	}
	return m.generations.each(ctx, (*generation).advance)
}
