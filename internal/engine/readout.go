package engine

import (
	"cmp"
	"context"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/plan"
)

const (
	// readsPerSend is how many rows can be read out for the cost of sending one that proves unchanged.
	readsPerSend = 4
	// fewRows is the size under which a source is sent without a second thought.
	fewRows = 16_384
	never   = math.MaxInt
	// sampledRows is the size of the sample that shows how much of a source the table has.
	sampledRows = 100
)

// A readout stands in for the mirror of a transfer that has none. It reads the
// table while the source is scanned, so that only the rows which differ are sent.
//
// That pays only if the table is not much larger than the part of the source that it has
// already. The source's size is not known beforehand, so it decides as the scan goes on.
type readout struct {
	*task
	source *rowFile
	// size is about how many rows the table has. It is 0 until that has been asked.
	size int
	// due is the number of the source's rows at which to decide next.
	due int
	// stored is nil until the reading has begun.
	stored *mirror.Snapshot
}

func (t *task) newReadout(source *rowFile) *readout {
	r := &readout{task: t, source: source, due: fewRows}
	if !t.readsOut() {
		r.due = never
	}
	return r
}

// readsOut reports whether the rows of the destination can tell which of the source's need no write.
func (t *task) readsOut() bool {
	volatile := slices.ContainsFunc(t.Plan.Fields, func(f plan.Field) bool { return f.Info.Volatile })
	return t.lister() != nil && t.log == nil && t.keyed() && t.Deferred == nil && !volatile && !t.verifying && !t.probing
}

func (t *task) lister() endpoint.Lister { return t.Plan.Destination.Features().Lister }

// newHasher returns what hashes the rows for the change planner.
func (t *task) newHasher() write.Hasher {
	h := write.NewHasher(t.Plan)
	if t.readsOut() {
		return h.ByValue(t.load.Schema)
	}
	return h
}

// follow starts the reading in g, once the source has given enough rows for it to be worth its cost.
func (r *readout) follow(ctx context.Context, g *errgroup.Group) (err error) {
	if r.source.count >= r.due && r.size == 0 {
		r.size, err = r.lister().Size(ctx, r.load)
		r.due = r.size / (readsPerSend - 1) // by when three quarters unchanged are enough
		if r.size == 0 {
			r.due = never
		}
	}
	if err != nil || r.source.count < r.due {
		return err
	}
	unchanged, err := r.guessUnchanged(ctx)
	if err != nil || readsPerSend*unchanged < r.size {
		r.due = 2 * r.source.count
		return err
	}
	r.due, r.stored = never, mirror.NewSnapshot(r.State.Dir(), false)
	g.Go(func() error { return r.read(ctx) })
	return nil
}

// guessUnchanged returns about how many of the source's rows so far the table holds as they are.
func (r *readout) guessUnchanged(ctx context.Context) (int, error) {
	stride := r.source.count/sampledRows | 1 // odd, since files tend to repeat themselves in even steps
	sample := data.NewBatch(len(r.load.Schema))
	for row, err := range r.source.rows(func(n int) bool { return n%stride == 0 }) {
		if err != nil {
			return 0, err
		}
		sample.Append(row.Origin, row.Values)
	}
	held, at, err := r.Look(ctx, r.keyNames(), sample.Project(r.load.Key), r.load.Schema.Names())
	if err != nil {
		return 0, err
	}
	h, same := r.newHasher(), 0
	for i, found := range at {
		if found >= 0 && h.Sum(held.Row(found, nil)) == h.Sum(sample.Row(i, nil)) {
			same++
		}
	}
	return same * stride, nil
}

func (r *readout) read(ctx context.Context) error {
	h, keyer := r.newHasher(), data.NewKeyer(r.load.Schema, r.load.Key)
	var failure error
	err := r.lister().List(ctx, r.load, func(row []data.Value) bool {
		failure = r.stored.Add(&mirror.Entry{Key: keyer.Key(row), Hash: h.Sum(row), Standing: mirror.Known})
		return failure == nil
	})
	return cmp.Or(failure, err)
}
