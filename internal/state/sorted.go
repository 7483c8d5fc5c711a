package state

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
)

// A log may be kept in part as segments. The blocks of a segment follow each other in
// the order of their keys, and each is indexed by its highest. All other blocks are loose.

// A Segment is one of a log's.
type Segment struct {
	ID int64
	// Mixed is as for a [Block].
	Mixed bool
}

// SecondLog returns the stream with another log in place of its own, for nothing but its blocks to be used.
func (st *Stream) SecondLog() *Stream {
	second := *st
	second.id = -st.id
	return &second
}

// ofShard selects the blocks that may hold keys of the shard, given [Stream.shardArgs].
const ofShard = "stream = ?1 AND (shards <> ?2 OR shard = ?3)"

func (st *Stream) shardArgs(more ...any) []any {
	return append([]any{st.id, st.shard.Count, st.shard.Index}, more...)
}

// Segments returns those that may hold keys of the shard, oldest first.
func (st *Stream) Segments(ctx context.Context) (segments []Segment, err error) {
	err = st.store.read(ctx, func(q querier) error {
		segments, err = st.segments(q)
		return err
	})
	return segments, err
}

// segments steps from each to the next, so that it reads one block of each.
func (st *Stream) segments(q querier) (segments []Segment, err error) {
	for last := int64(0); ; {
		var shard data.Shard
		err := q.QueryRow("SELECT segment, shard, shards FROM blocks WHERE stream = ?1 AND segment > ?2 ORDER BY segment, high LIMIT 1", st.id, last).
			Scan(&last, &shard.Index, &shard.Count)
		if err == sql.ErrNoRows {
			return segments, nil
		} else if err != nil {
			return nil, err
		}
		if mixed := shard.Count != st.shard.Count; mixed || shard == st.shard {
			segments = append(segments, Segment{ID: last, Mixed: mixed})
		}
	}
}

// ordered returns a key as a number that the databases sort in the same order.
func ordered(key uint64) int64 { return int64(key ^ 1<<63) }

// BlocksWith calls visit, oldest first, with the loose blocks and with those of the segments that may hold the keys.
func (st *Stream) BlocksWith(ctx context.Context, segments []Segment, keys []uint64, visit func(Block) error) error {
	var blocks []Block
	err := st.store.read(ctx, func(q querier) (err error) {
		blocks, err = st.blocksWith(q, segments, keys)
		return err
	})
	for i := 0; i < len(blocks) && err == nil; i++ {
		err = visit(blocks[i])
	}
	return err
}

func (st *Stream) blocksWith(q querier, segments []Segment, keys []uint64) (blocks []Block, err error) {
	const columns = "SELECT id, pending, shards <> ?2, segment, body FROM blocks WHERE "
	gather := func(rows *sql.Rows) error {
		var b Block
		err := rows.Scan(&b.ID, &b.Pending, &b.Mixed, &b.Segment, &b.Body)
		blocks = append(blocks, b)
		return err
	}
	if err := q.each(columns+ofShard+" AND segment = 0", st.shardArgs(), gather); err != nil {
		return nil, err
	}
	const keysAtOnce = 400
	for some := range slices.Chunk(keys, keysAtOnce) {
		listed := make([]string, len(some))
		for i, key := range some {
			listed[i] = fmt.Sprintf("(%d)", ordered(key))
		}
		query := columns + `id IN (SELECT (SELECT id FROM blocks WHERE stream = ?1 AND segment = ?3 AND high >= wanted.column1 ORDER BY high LIMIT 1)
			FROM (VALUES ` + strings.Join(listed, ", ") + `) wanted)`
		for _, s := range segments {
			if err := q.each(query, []any{st.id, st.shard.Count, s.ID}, gather); err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(blocks, func(a, b Block) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(blocks, func(a, b Block) bool { return a.ID == b.ID }), nil
}

// LooseSize returns how many loose blocks the shard has to read, and their bytes. It counts neither those that are pending nor the mixed.
func (st *Stream) LooseSize(ctx context.Context) (blocks, bytes int, err error) {
	err = st.store.read(ctx, func(q querier) error {
		return q.QueryRow("SELECT count(*), coalesce(sum(length(body)), 0) FROM blocks WHERE stream = ?1 AND segment = 0 AND shards = ?2 AND shard = ?3 AND NOT pending",
			st.shardArgs()...).Scan(&blocks, &bytes)
	})
	return blocks, bytes, err
}

// Segments is [Stream.Segments].
func (r Rewriter) Segments() ([]Segment, error) { return r.st.segments(r.tx) }

// SegmentBlocks counts a segment's blocks, up to a limit.
func (r Rewriter) SegmentBlocks(segment int64, limit int) (blocks int, err error) {
	err = r.tx.QueryRow("SELECT count(*) FROM (SELECT 1 FROM blocks WHERE stream = ?1 AND segment = ?2 LIMIT ?3) counted", r.st.id, segment, limit).Scan(&blocks)
	return blocks, err
}

// BlocksFrom is [Rewriter.Blocks] for the loose blocks, and the segments from that one on.
func (r Rewriter) BlocksFrom(segment int64, visit func(Block) error) error {
	if err := r.tx.lock(fmt.Sprint("stream ", r.st.id)); err != nil {
		return err
	}
	var ids []int64
	const list = "SELECT id FROM blocks WHERE " + ofShard
	err := r.tx.each(list+" AND segment = 0 UNION ALL "+list+" AND segment >= ?4", r.st.shardArgs(segment), func(rows *sql.Rows) error {
		ids = append(ids, 0)
		return rows.Scan(&ids[len(ids)-1])
	})
	slices.Sort(ids)
	for i := 0; i < len(ids) && err == nil; i++ {
		b := Block{ID: ids[i]}
		err = r.tx.QueryRow("SELECT pending, shards <> ?2, segment, body FROM blocks WHERE id = ?1", b.ID, r.st.shard.Count).Scan(&b.Pending, &b.Mixed, &b.Segment, &b.Body)
		if err == nil {
			err = visit(b)
		}
	}
	return err
}

// NewSegment returns the id for a segment that is newer than all others. It needs the lock that BlocksFrom takes.
func (r Rewriter) NewSegment() (id int64, err error) {
	err = r.tx.QueryRow("SELECT coalesce(max(segment), 0) + 1 FROM blocks WHERE stream = ?1", r.st.id).Scan(&id)
	return id, err
}

// AppendSorted is Append for the next block of a segment, whose highest key is given.
func (r Rewriter) AppendSorted(segment int64, high uint64, body []byte) error {
	_, err := r.tx.Exec("INSERT INTO blocks (stream, shards, shard, pending, segment, high, body) VALUES (?1, ?2, ?3, false, ?4, ?5, ?6)",
		r.st.shardArgs(segment, ordered(high), body)...)
	return err
}

// DropBlocks empties the shard's log, and those of other counts of shards.
func (st *Stream) DropBlocks(ctx context.Context) error {
	return st.exec(ctx, "DELETE FROM blocks WHERE "+ofShard, st.shardArgs()...)
}
