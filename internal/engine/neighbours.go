package engine

import (
	"context"
	"iter"
	"runtime"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/inorder"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/state"
)

// Surroundings are what a transfer must know of the others. The zero value is that of a transfer on its own.
type Surroundings struct {
	// Siblings name the job's other transfers.
	Siblings []string
	// SharesSource is set if one of them reads the same source into the same table.
	SharesSource bool
	// Preceded is set if one of them will write the table first.
	Preceded bool
	// Watched is set if another transfer's deletes may ask which rows this one has loaded.
	Watched bool
	// Neighbours returns the other transfers into the same database or environment, of any job.
	Neighbours func(context.Context) ([]Neighbour, error)
	// Machine, unless it is nil, is a ledger that all the states on this machine share.
	Machine MachineLedger
}

// A MachineLedger is a ledger that belongs to one machine.
type MachineLedger interface {
	endpoint.Ledger
	ID() uuid.UUID
}

// A Neighbour is another transfer into the same store.
type Neighbour struct {
	// Name is for people.
	Name  string
	Table string
	// State is nil if it has never run.
	State *state.Stream
	// Open plans it. It is nil where its source does not show all the rows that it holds.
	Open func(context.Context) (t Transfer, close func(), err error)
	// SameSource is set if it reads what this transfer does.
	SameSource bool
}

func (t *task) neighbours(ctx context.Context) ([]Neighbour, error) {
	if t.Neighbours == nil {
		return nil, nil
	}
	return t.Neighbours(ctx)
}

// splitsSource reports whether another transfer takes other rows of the same source into the same table.
func (t *task) splitsSource(ctx context.Context) (bool, error) {
	if !t.SharesSource || t.Plan.Job.Where.Text == "" {
		return false, nil
	}
	all, err := t.neighbours(ctx)
	return slices.ContainsFunc(all, func(n Neighbour) bool { return n.SameSource && n.Table == t.place().Table }), err
}

// neighboursRows returns, by id, the rows that the other transfers have loaded.
func (t *task) neighboursRows(ctx context.Context) (map[uuid.UUID]write.SharedRow, error) {
	all, err := t.neighbours(ctx)
	rows, hasher := map[uuid.UUID]write.SharedRow{}, mirror.NewFieldHasher(t.load.Schema)
	values := slices.DeleteFunc(data.Span(0, len(t.load.Schema)), func(c int) bool { return slices.Contains(t.load.Key, c) })
	together := slices.ContainsFunc(t.Plan.Fields, func(f plan.Field) bool { return f.Reference != nil && f.Reference.Together })
	for _, n := range all {
		if err != nil || n.State == nil || n.Table != t.place().Table && !together {
			continue
		}
		err = mirror.Open(n.State).Replay(ctx, func(_ int, e *mirror.Entry) error {
			row := rows[e.ID]
			row.Written = (row.Written || e.Written()) && e.Standing != mirror.Unsure && e.Standing != mirror.Restored
			if e.Standing != mirror.Gone {
				row.Fields = nil
			}
			if slices.ContainsFunc(values, func(c int) bool { return hasher.Covers(e.Fields, c) }) {
				row.Fields = slices.Clone(e.Fields)
			}
			rows[e.ID] = row
			return nil
		})
	}
	delete(rows, uuid.Nil)
	return rows, err
}

// A roster is the rows that a transfer's log holds, and what they are known by: their ids, or else their keys.
type roster struct {
	stream *state.Stream
	log    *mirror.Log
	byID   bool
	// columns are those of the destination that a row is known by. It is nil if the rows cannot be known.
	columns data.Schema
	// updates is set if the transfer only changes rows that others have made.
	updates bool
	// own is set for the transfer that asks.
	own bool
}

// openRoster reads how a transfer's rows are known. byID is set in a store whose rows have ids.
func openRoster(ctx context.Context, stream *state.Stream, byID bool) (roster, error) {
	var h history
	err := stream.Fact(ctx, historyFact, &h)
	return roster{stream: stream, log: mirror.Open(stream), byID: byID, columns: keyOfSignature(h.Key), updates: h.Updates}, err
}

func idAsKey(id uuid.UUID) data.Key { return data.Key{Hi: le.Uint64(id[:]), Lo: le.Uint64(id[8:])} }

// find returns the last entries of those of the rows that the transfer holds.
func (r roster) find(ctx context.Context, rows map[data.Key]bool) (map[data.Key]mirror.Entry, error) {
	held := map[data.Key]mirror.Entry{}
	if len(rows) == 0 {
		return held, nil
	}
	known := map[data.Key]data.Key{} // from an entry's key, since a later entry may lack the id
	return held, r.log.Replay(ctx, func(_ int, e *mirror.Entry) error {
		if was, ok := known[e.Key]; ok {
			delete(held, was)
		}
		k := e.Key
		if r.byID {
			k = idAsKey(e.ID)
		}
		if rows[k] && e.Standing != mirror.Gone {
			held[k], known[e.Key] = e.Clone(), k
		}
		return nil
	})
}

// keysIn reads a transfer's source, and returns those of the keys that it has. With filtered, a row that where leaves out does not count.
func keysIn(ctx context.Context, t Transfer, keys map[data.Key]bool, filtered bool) (map[data.Key]bool, error) {
	t.Plan, t.Deferred = t.Plan.Only(t.Plan.Load.Key, filtered), nil
	m, present := mapper.New(t.mapperConfig(), data.Shard{}), map[data.Key]bool{}
	read := func(ctx context.Context) iter.Seq2[*data.Batch, error] {
		return t.Plan.Source.Read(ctx, endpoint.Scan{Columns: t.Plan.Columns})
	}
	search := func(ctx context.Context, b *data.Batch) (found []data.Key, err error) {
		mapping, err := m.Begin(ctx, b)
		if err != nil {
			return nil, err
		}
		err = mapping.Each(ctx, func(o *mapper.Outcome) {
			if o.Keyed && keys[o.Key] && !(filtered && o.Filtered) {
				found = append(found, o.Key)
			}
		})
		return found, err
	}
	return present, inorder.Work(ctx, runtime.GOMAXPROCS(0), read, search, func(found []data.Key) error {
		for _, k := range found {
			present[k] = true
		}
		return nil
	})
}
