package sqldb

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/words"
)

const (
	startRows = 100_000
	maxRows   = 500_000
	maxBytes  = 12 << 20
	// bestBytes leaves room for a table's BestRows, and stays within a connector's frame.
	bestBytes = 96 << 20
	// longest bounds how long a write holds its locks.
	longest = 5 * time.Second
	// telling is how many new rows in a row suggest that the rest are new too.
	telling = 10_000
	// largeLoad is the number of changed rows that makes statistics worth refreshing.
	largeLoad = 50_000
)

// Open starts a load.
func (d *destination) Open(ctx context.Context, l endpoint.Load) (endpoint.Sink, error) {
	if err := d.checkWritable(); err != nil {
		return nil, err
	}
	if err := d.store.evict(ctx); err != nil {
		return nil, err
	}
	t, err := d.table(ctx)
	if err != nil {
		return nil, err
	}
	if (l.Conditional || l.Returns != nil) && !t.Missing {
		return newExactSink(ctx, d, t, l)
	}
	joint := d.store.joint.Load()
	if joint != nil && l.Mode != endpoint.Append {
		return newJointSink(joint, d.store, t, l)
	}
	fills := l.Shard.Whole() && (l.Mode == endpoint.Upsert || l.Mode == endpoint.InsertOnly)
	if l.Mode == endpoint.Replace || t.Missing && fills && !d.store.db.FailsOver {
		return newHeldSink(d.store, t, l)
	}
	if t.Missing {
		if t, err = d.store.create(ctx, t, l.Schema, l.Key); err != nil {
			return nil, err
		}
	}
	shared := &loading{store: d.store}
	err = d.store.read(ctx, func(c dialect.Conn) (err error) {
		shared.target, err = newTarget(ctx, c, d.store.db, t, l)
		return err
	})
	if err != nil {
		return nil, err
	}
	if l.Mode == endpoint.Append {
		appends, err := newAppendSink(ctx, shared)
		if err != nil || joint == nil {
			return appends, err
		}
		return jointAppendSink{appends, joint}, nil
	}

	empty := false
	if shared.target.shares() && l.Mode != endpoint.UpdateOnly {
		if empty, err = d.Empty(ctx); err != nil {
			return nil, err
		}
	}
	// Each commit of SQLite's writes most of a growing index twice, and nobody reads an empty table.
	if empty && fills && t.Skips && l.BatchSize == 0 {
		return newHeldSink(d.store, t, l)
	}
	switch sizes := batchSizes(l, t.MaxRows); {
	case !shared.target.indexed:
		// Each write reads the whole table, so a smaller one would be no shorter, and there should be few.
		sizes.Longest, sizes.Start = 0, sizes.Max
		shared.route = d.store.newRoute(t, sizes, 1)
		shared.route.MaxBytes = max(shared.route.MaxBytes, 2*maxBytes)
	case shared.target.ordered():
		shared.route = d.store.newRoute(t, sizes, 1)
	default:
		shared.route = d.store.newRoute(t, sizes, 2) // one write copies while the other merges
	}
	s := &mergeSink{loading: shared}
	s.allNew.Store(empty)
	return s, nil
}

// batchSizes returns the sizes of a load's writes, which have at most that many rows unless it is 0.
func batchSizes(l endpoint.Load, most int) pace.Sizes {
	return pace.Sizes{Start: cmp.Or(most, startRows), Max: cmp.Or(most, maxRows), Pinned: l.BatchSize, Longest: longest}
}

// newRoute returns a route for that many writes at once.
func (s *Store) newRoute(t *dialect.Table, sizes pace.Sizes, width int) endpoint.Route {
	// An Each write compares once and then narrows down by itself, which halving cannot beat.
	route := endpoint.Route{EachBelow: math.MaxInt32, MaxBytes: maxBytes}
	if t.BestRows > 0 {
		sizes.Pinned, route.MaxBytes = cmp.Or(sizes.Pinned, t.BestRows), bestBytes
	}
	pacer := s.pacer(width)
	route.Bulk, route.Each = pacer.Lane(sizes), pacer.Lane(sizes)
	return route
}

// loading is what every sink has.
type loading struct {
	store              *Store
	target             *target
	route              endpoint.Route
	changed, overruled atomic.Int64
}

func (l *loading) Route(endpoint.Op) endpoint.Route { return l.route }

func (l *loading) Deferred() bool { return false }

func (l *loading) Deduper() endpoint.Deduper { return nil }

func (l *loading) Close() error { return nil }

// settle returns the outcome of a write. Even an Each write fails as a whole if
// a refused row ends its transaction; the engine then halves it.
func (l *loading) settle(w endpoint.Write, r endpoint.Result, err error) (endpoint.Result, error) {
	if err != nil {
		return endpoint.Result{}, err
	}
	l.changed.Add(int64(r.Created + r.Updated))
	if w.Op == endpoint.Delete {
		l.changed.Add(int64(w.Rows.Len()))
	}
	slices.SortFunc(r.Failed, func(a, b endpoint.Failure) int { return a.Row - b.Row })
	return r, nil
}

// Commit looks after the table. Its rows are safe by now, so a failure here is only a note.
func (l *loading) Commit(ctx context.Context) ([]string, error) {
	t, changed := l.target, l.changed.Load()
	var notes []string
	if n := l.overruled.Load(); n > 0 {
		notes = append(notes, "a trigger of "+t.table.Name+" put other values than were sent in "+words.Plural(n, "updated row"))
	}
	for _, c := range t.columns {
		if c.Identity && changed > 0 {
			if err := l.store.locked(ctx, t.table.SQL, func(tx dialect.Writer) error { return tx.Reseed(ctx, t.table, c) }); err != nil {
				notes = append(notes, "the counter of "+c.Name+" in "+t.table.Name+" may be behind the ids that were loaded: "+err.Error())
			}
		}
	}
	if t.load.SkipUpkeep || changed < largeLoad && !t.load.Repair {
		return notes, nil
	}
	if !t.indexed && !t.table.Fresh && len(t.load.Key) > 0 && t.load.Mode != endpoint.Replace {
		notes = append(notes, "no index of "+t.table.Name+" finds the key, so each batch read the whole table; a unique index would spare that")
	}
	c, err := l.store.acquire(ctx, false)
	if err == nil {
		defer l.store.release(c)
		var more []string
		more, err = c.(dialect.Writer).Maintain(ctx, t.table, t.load.Repair)
		notes = append(notes, more...)
	}
	if err != nil {
		notes = append(notes, "the statistics and indexes of "+t.table.Name+" were not looked after: "+err.Error())
	}
	return notes, nil
}

// A mergeSink commits each write by itself.
type mergeSink struct {
	*loading
	// allNew is the guess that no row is in the table yet: it was empty, or a
	// large write found none of its keys. Rows then go straight in, and the
	// unique index proves them new. A guess that fails once is not made again.
	allNew, misguessed atomic.Bool
	// cleared is set once this load has had the table's lock to itself. By then
	// the last write of a run that was killed has landed or failed.
	cleared atomic.Bool
}

func (s *mergeSink) Write(ctx context.Context, w endpoint.Write) (endpoint.Result, error) {
	r, err := s.target.inKeyOrder(w, func(w endpoint.Write) (endpoint.Result, error) { return s.apply(ctx, w) })
	return s.settle(w, r, err)
}

func (s *mergeSink) apply(ctx context.Context, w endpoint.Write) (endpoint.Result, error) {
	how := (*merge).merge
	if w.Op == endpoint.Delete {
		how = (*merge).remove
	} else if w.Op == endpoint.Merge && !w.Each && s.allNew.Load() && !s.misguessed.Load() {
		r, err := s.write(ctx, w, (*merge).add)
		if !fault.Is(err, fault.BadRow) {
			return r, err
		}
		s.misguessed.Store(true)
	}
	r, err := s.write(ctx, w, how)
	if err == nil && r.Created == w.Rows.Len() && r.Created >= telling && s.target.shares() {
		s.allNew.Store(true)
	}
	return r, err
}

func (s *mergeSink) write(ctx context.Context, w endpoint.Write, how func(*merge, context.Context) error) (endpoint.Result, error) {
	m := &merge{target: s.target, write: w}
	err := s.store.transact(ctx, func(tx dialect.Writer) error {
		m.tx, m.lock = tx, func() error {
			// In an Each write, a key that another loader got to first would pass for a bad row.
			if err := tx.Lock(ctx, m.table.SQL, w.Each || !m.shares() || !s.cleared.Load()); err != nil {
				return err
			}
			s.cleared.Store(true)
			return nil
		}
		return how(m, ctx)
	})
	if err == nil {
		s.overruled.Add(int64(m.overruled))
	}
	return m.result, err
}
