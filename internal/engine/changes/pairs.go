package changes

import (
	"context"
	"encoding/binary"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/state"
)

// pairs remembers which key each id has, where the one does not follow from the
// other. A log names a deleted row by its id, and says nothing of the key that a row used to have.
//
// A pair is recorded before its row is written, and removed once its key has
// been deleted. It is kept in both directions, in a log like the mirror's.
type pairs struct {
	stream *state.Stream
	log    *mirror.Log
	keyer  *data.Keyer
	id     []data.Value

	// cleared is set once a whole scan has dropped the earlier pairs.
	cleared bool
	// page has those that are yet to be recorded, and outdated those to remove.
	page, outdated mirror.Page
	// seen has the key of each id in a scan of only some rows.
	seen map[uint64]data.Key
}

// newPairs is given the columns of the id.
func newPairs(stream *state.Stream, id data.Schema) *pairs {
	second := stream.SecondLog()
	return &pairs{
		stream: second, log: mirror.Open(second), seen: map[uint64]data.Key{},
		keyer: data.NewKeyer(id, data.Span(0, len(id))), id: make([]data.Value, len(id)),
	}
}

// A pair is the hash of an id, and a key.
type pair struct {
	id  uint64
	key data.Key
}

// addTo adds an entry that is found by the id, and one that is found by the complement of the key's Hi.
func (p pair) addTo(page *mirror.Page, standing mirror.Standing) {
	var key uuid.UUID
	binary.BigEndian.PutUint64(key[:], p.key.Hi)
	binary.BigEndian.PutUint64(key[8:], p.key.Lo)
	page.Add(&mirror.Entry{Key: data.Key{Hi: p.id, Lo: p.key.Hi}, Standing: standing, ID: key})
	page.Add(&mirror.Entry{Key: data.Key{Hi: ^p.key.Hi, Lo: p.id}, Standing: standing})
}

func (ps *pairs) see(ctx context.Context, rows []Row, whole bool) error {
	for _, row := range rows {
		if row.ID.Absent() {
			continue
		}
		if _, err := data.DecodeRow(ps.id, []byte(row.ID.Raw())); err != nil {
			return err
		}
		if id := ps.keyer.Key(ps.id).Hi; whole {
			pair{id, row.Key}.addTo(&ps.page, mirror.Known)
		} else {
			ps.seen[id] = row.Key
		}
	}
	if !ps.page.Full() {
		return nil
	}
	return ps.endWhole(ctx)
}

// endWhole records the pairs of a whole scan so far, in the place of all earlier ones. A shard keeps none.
func (ps *pairs) endWhole(ctx context.Context) error {
	if !ps.cleared {
		if err := ps.stream.DropBlocks(ctx); err != nil {
			return err
		}
		ps.cleared = true
	}
	page := ps.page
	ps.page = mirror.Page{}
	if !ps.stream.Shard().Whole() {
		return nil
	}
	_, err := ps.log.Record(ctx, page)
	return err
}

// current returns the entries in force that are found by those numbers.
func (ps *pairs) current(ctx context.Context, by map[uint64]bool) (map[data.Key]uuid.UUID, error) {
	current := map[data.Key]uuid.UUID{}
	if len(by) == 0 {
		return current, nil
	}
	excerpt, err := ps.log.FindPrefixed(ctx, by)
	if err != nil {
		return nil, err
	}
	return current, excerpt.Replay(ctx, func(_ int, e *mirror.Entry) error {
		if e.Standing == mirror.Gone {
			delete(current, e.Key)
		} else {
			current[e.Key] = e.ID
		}
		return nil
	})
}

// endSome records the new pairs of a scan of some rows. It returns the keys that its rows
// have left or were deleted with, but for those that are present in it.
func (ps *pairs) endSome(ctx context.Context, deleted [][]data.Value, present map[data.Key]bool) (gone []data.Key, err error) {
	ids := map[uint64]bool{}
	for id := range ps.seen {
		ids[id] = true
	}
	for _, id := range deleted {
		ids[ps.keyer.Key(id).Hi] = true
	}
	known, err := ps.current(ctx, ids)
	if err != nil {
		return nil, err
	}
	left := map[uint64]bool{}
	for entry, key := range known {
		p := pair{entry.Hi, data.Key{Hi: binary.BigEndian.Uint64(key[:]), Lo: binary.BigEndian.Uint64(key[8:])}}
		if now, ok := ps.seen[p.id]; ok && now == p.key {
			continue
		}
		p.addTo(&ps.outdated, mirror.Gone)
		left[^p.key.Hi] = true
		if !present[p.key] {
			gone = append(gone, p.key)
		}
	}

	// A row outside the scan that has one of those keys keeps it, and may now be its winner.
	holders, err := ps.current(ctx, left)
	if err != nil {
		return nil, err
	}
	for holder := range holders {
		if !ids[holder.Lo] {
			return nil, ErrNeedsWhole
		}
	}
	for id, key := range ps.seen {
		if _, ok := known[data.Key{Hi: id, Lo: key.Hi}]; !ok {
			pair{id, key}.addTo(&ps.page, mirror.Known)
		}
	}
	_, err = ps.log.Record(ctx, ps.page)
	return gone, err
}

// settle removes the pairs that no longer hold.
func (ps *pairs) settle(ctx context.Context) error {
	if ps.cleared {
		return ps.log.Sort(ctx)
	}
	_, err := ps.log.Record(ctx, ps.outdated)
	return err
}
