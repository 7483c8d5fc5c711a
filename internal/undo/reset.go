package undo

import (
	"cmp"
	"context"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/spill"
)

// resetMemory is the most that a map by the mirror's keys may take.
const resetMemory = 24 << 20

// resetState withdraws what the state knows of the rows that are taken back.
// Until that is done a created row keeps its id, so that a run in between doubles none.
func (u *Undo) resetState(ctx context.Context, done bool) error {
	for _, t := range u.transfers {
		if !t.touched {
			continue
		}
		wholly := done && !u.leavesAny(t)
		if err := u.resetMirror(ctx, t, done); err != nil {
			return err
		}
		if err := engine.Rewind(ctx, t.Stream, u.run, t.key != nil, wholly); err != nil {
			return err
		}
	}
	return nil
}

func (u *Undo) leavesAny(t *transfer) bool {
	if u.store.reasons.all == nil {
		return false
	}
	for range u.rowsOf(t, func(r row) bool { return r.left != 0 }) {
		return true
	}
	return false
}

func (u *Undo) resetMirror(ctx context.Context, t *transfer, done bool) error {
	s := u.store
	space := spill.NewSpace(t.Stream.Dir())
	defer space.Close()
	links := spill.NewMap[data.Key, int32](space, resetMemory)
	if t.table.ID == "" {
		for n := range u.rowsOf(t, row.written) {
			links.SetValue(links.Add(s.first(n).Key), int32(n))
		}
	}
	now, bases := time.Now().UnixMilli(), newBases(space)
	keep := func(e *mirror.Entry) bool {
		n := int(links.Value(links.Find(e.Key)))
		if n == 0 {
			n = s.rows.Find(rowID{table: t.tableName, id: e.ID})
		}
		r := s.get(n)
		mayLand := e.Standing.InDoubt() && e.Until > now
		switch {
		case n == 0, r.left != 0, r.doomed(), r.created() && mayLand:
		case r.created() && done:
			return false
		case e.Standing == mirror.Gone:
		case r.created() && t.table.ID != "":
			e.Standing = mirror.Creating
		case r.created():
			e.Standing = mirror.Stale
		default:
			b := bases.after(e, s.history(nil, n))
			e.Fields = b.fields
			if !mayLand {
				e.Standing = b.standing
			}
		}
		return true
	}
	return mirror.Open(t.Stream).Edit(ctx, func(_ int, e *mirror.Entry) (bool, error) {
		kept := keep(e)
		return kept, cmp.Or(s.err(), space.Err())
	})
}

// A base is what the mirror is to know of a row that is restored. It keeps the
// fields that the run left alone, so that the next run sends only those that were
// restored, and a person's edit of any other survives it.
type base struct {
	standing mirror.Standing
	fields   mirror.Fields
}

// bases has the place of each key's latest base, which is its standing and then its fields.
type bases struct {
	places  *spill.Map[data.Key, int64]
	records *spill.Records
}

func newBases(space *spill.Space) bases {
	return bases{spill.NewMap[data.Key, int64](space, resetMemory), spill.NewRecords(space, listMemory)}
}

// after is given a row's entries, oldest first, and returns its base as of each.
func (bs bases) after(e *mirror.Entry, written history) (b base) {
	n := bs.places.Add(e.Key)
	isUndos := e.Hash == 0 && len(e.Fields) == 0 // an undo's write says nothing of the source
	if place := bs.places.Value(n); isUndos && place != 0 {
		if record := bs.records.Get(place); len(record) > 0 {
			return base{mirror.Standing(record[0]), record[1:]}
		}
	}
	switch {
	case e.Standing == mirror.Unsure:
		b = base{standing: mirror.Unsure}
	case e.Standing == mirror.Stale, e.Standing == mirror.Restored, len(e.Fields) == 0:
		b = base{standing: mirror.Stale}
	default:
		b = base{mirror.Unfinished, e.Fields.Without(written.columns())}
	}
	bs.places.SetValue(n, bs.records.Add(append([]byte{byte(b.standing)}, b.fields...)))
	return b
}
