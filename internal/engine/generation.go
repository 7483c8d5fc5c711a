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
// A SQL table has a ledger of its own. For Dataverse the machine keeps one,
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
	// open is set once the run has begun to write.
	open bool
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

// openGeneration reports whether the state is of the ledger's generation, as far as can be told.
func (r *run) openGeneration(ctx context.Context) (agrees bool, err error) {
	g, n := &generation{stream: r.State, ledger: r.ledger, found: map[uuid.UUID]string{}}, r.State.Name()
	switch {
	case r.Plan.ID != "" && r.Plan.Mirror && r.Machine != nil:
		g.ledger, g.local, g.name = r.Machine, true, uuid.NewSHA1(r.Machine.ID(), r.load.Owner[:])
	case r.ledger != nil && r.keyed() && (r.Plan.Mirror || r.Plan.Watermark >= 0):
		// A new state of the same transfer takes the same name, and so voids the old one.
		g.name = uuid.NewSHA1(generationsBook, fmt.Appendf(nil, "%q %q %q %s", n.Job, n.Transfer, n.Source, r.load.Shard))
	default:
		return true, nil
	}
	err = g.ledger.Records(ctx, g.book(), func(record endpoint.Record) error {
		g.found[record.Name] = record.Value
		return nil
	})
	if fault.Is(err, fault.Invalid) {
		return true, nil
	}
	var all stamps
	if err == nil {
		err = r.State.Fact(ctx, stampsFact, &all)
	}
	r.generation, g.kept = g, !g.local && len(all) > 0
	agrees = !slices.ContainsFunc(g.bearing(all), func(name uuid.UUID) bool {
		found, s := g.found[name], all[name]
		return found != s.Token && (found != s.Next || found == "") && (found != "" || !g.local)
	})
	r.rewound = g.local && !agrees
	return agrees, err
}

func (g *generation) isKept() bool { return g != nil && g.kept }

func (g *generation) book() uuid.UUID {
	if g.local {
		return g.name // the machine's ledger serves every table
	}
	return generationsBook
}

// bearing returns the names of the tokens that speak for this shard's keys: its
// own, under any former name too, and those of other counts of shards that have run since.
func (g *generation) bearing(all stamps) []uuid.UUID {
	names, shard, own := []uuid.UUID{g.name}, g.stream.Shard(), 0
	if g.local {
		return names
	}
	for _, s := range all {
		if s.Shard == shard {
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

// store changes this shard's stamp, and makes it the latest.
func (g *generation) store(ctx context.Context, edit func(*stamp)) error {
	var all stamps
	return g.stream.Change(ctx, stampsFact, &all, func() (state.Forget, error) {
		s := all[g.name]
		s.Shard = g.stream.Shard()
		edit(&s)
		for _, other := range all {
			s.Order = max(s.Order, other.Order+1)
		}
		maps.DeleteFunc(all, func(_ uuid.UUID, other stamp) bool {
			return other.Shard == s.Shard && !g.local || other.Order < s.Order-maxStamps
		})
		if all == nil {
			all = stamps{}
		}
		all[g.name] = s
		return state.Nothing, nil
	})
}

// accept takes the ledger's token for the state's, once the state has withdrawn what it knew.
func (g *generation) accept(ctx context.Context) error {
	return g.store(ctx, func(s *stamp) { s.Token, s.Next = g.found[g.name], "" })
}

// advance moves the state and the ledger to a new token. A kill at any point leaves them in agreement.
func (g *generation) advance(ctx context.Context) error {
	next := rand.Text()
	if err := g.store(ctx, func(s *stamp) { s.Token, s.Next = g.found[g.name], next }); err != nil {
		return err
	}
	err := g.ledger.Amend(ctx, endpoint.Amendment{Put: []endpoint.Record{{Book: g.book(), Name: g.name, Value: next}}})
	if fault.Is(err, fault.Invalid) {
		return g.stream.SetFact(ctx, stampsFact, stamps{}) // the samples must do
	} else if err != nil {
		return err
	}
	g.found[g.name] = next
	return g.accept(ctx)
}

// beginWriting is called before the first write that the mirror will record.
func (r *run) beginWriting(ctx context.Context) error {
	if r.generation == nil || r.generation.open || r.log == nil {
		return nil
	}
	r.generation.open = true
	return r.generation.advance(ctx)
}

// closeGeneration is called after the last write, so that a backup from the middle of the run does not pass for its end.
func (r *run) closeGeneration(ctx context.Context) error {
	g, c := r.generation, r.Progress.Counts()
	if g == nil || g.local {
		return nil
	}
	// Rows that a killed run wrote are unchanged now, and the mark is about to pass them.
	resumed := r.watermark.active && c.Unchanged > 0 && r.watermark.stored.Attempt != r.State.Attempt()-1
	if !g.open && !resumed && c.Created+c.Updated == 0 {
		return nil
	}
	return g.advance(ctx)
}
