package mirror

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/spill"
	"github.com/sluice/sluice/internal/state"
)

// A log that is asked for a few keys is kept sorted, as a log-structured merge tree.
// Its end is sorted into a new segment once that has grown, together with the
// segments that are not much larger. A key then costs one small block of each of a few segments.
const (
	// sortedBytes is the size of a sorted block, of which four fit a page of the state.
	sortedBytes = 3800
	// mostLooseBytes and mostLooseBlocks bound the end of the log, which every reader reads.
	mostLooseBytes, mostLooseBlocks = 256 << 10, 64
	// growth is how much larger a segment must be than all after it, to be left as it is.
	growth = 4
)

// Entries are all or some of a log's.
type Entries interface {
	// Replay is [Log.Replay].
	Replay(ctx context.Context, visit func(n int, e *Entry) error) error
}

// An Excerpt is some of a log's entries, in memory. It has all that the log knows of each of its keys.
type Excerpt struct{ page Page }

// Replay implements [Entries].
func (x *Excerpt) Replay(_ context.Context, visit func(n int, e *Entry) error) error {
	n := -1
	return eachEntry(x.page.body, func(e *Entry) error {
		n++
		return visit(n, e)
	})
}

// Latest returns the entries that were added last, which are at least enough for a [Sample].
func (l *Log) Latest(ctx context.Context) (*Excerpt, error) {
	return l.excerpt(ctx, nil, func(*Entry) bool { return true })
}

// Find returns the entries of the keys, at a cost that does not grow with the others.
func (l *Log) Find(ctx context.Context, keys map[data.Key]bool) (*Excerpt, error) {
	var highs []uint64
	for k := range keys {
		highs = append(highs, k.Hi)
	}
	return l.excerpt(ctx, highs, func(e *Entry) bool { return keys[e.Key] })
}

// FindPrefixed is Find for the keys that have one of those values of Hi.
func (l *Log) FindPrefixed(ctx context.Context, highs map[uint64]bool) (*Excerpt, error) {
	return l.excerpt(ctx, slices.Collect(maps.Keys(highs)), func(e *Entry) bool { return highs[e.Key.Hi] })
}

func (l *Log) excerpt(ctx context.Context, highs []uint64, wanted func(*Entry) bool) (*Excerpt, error) {
	segments, err := l.sortIfDue(ctx)
	if err != nil {
		return nil, err
	}
	slices.Sort(highs)
	x, shard := new(Excerpt), l.stream.Shard()
	return x, l.stream.BlocksWith(ctx, segments, highs, func(b state.Block) error {
		return eachEntry(b.Body, func(e *Entry) error {
			if wanted(e) && (!b.Mixed || shard.Has(e.Key)) {
				x.page.Add(e)
			}
			return nil
		})
	})
}

// Sort readies the log for a few keys to be found, which would otherwise wait for that. No write may be under way.
func (l *Log) Sort(ctx context.Context) error {
	_, err := l.sortIfDue(ctx)
	return err
}

func isMixed(s state.Segment) bool { return s.Mixed }

// sortIfDue returns the segments as it leaves them.
func (l *Log) sortIfDue(ctx context.Context) ([]state.Segment, error) {
	segments, err := l.stream.Segments(ctx)
	if err != nil {
		return nil, err
	}
	blocks, bytes, err := l.stream.LooseSize(ctx)
	if err != nil || blocks <= mostLooseBlocks && bytes <= mostLooseBytes && segments != nil && !slices.ContainsFunc(segments, isMixed) {
		return segments, err
	}
	err = l.stream.Rewrite(ctx, func(r state.Rewriter) error {
		from, all, err := firstToMerge(r, bytes/sortedBytes+1)
		if err != nil {
			return err
		}
		file := spill.New(l.stream.Dir())
		defer file.Close()
		s := &sorter{to: r, parts: spill.NewPartitioned(file), sampler: newSampler(), all: all, now: time.Now().UnixMilli()}
		if err := r.BlocksFrom(from, func(b state.Block) error { return s.takeOut(b, l.stream.Shard()) }); err != nil {
			return err
		}
		return s.putBack(ctx)
	})
	if err != nil {
		return nil, err
	}
	return l.stream.Segments(ctx)
}

// firstToMerge returns the oldest segment to sort together with that many loose blocks, and whether that leaves none.
func firstToMerge(r state.Rewriter, blocks int) (from int64, all bool, err error) {
	segments, err := r.Segments()
	if err != nil || slices.ContainsFunc(segments, isMixed) {
		return 1, true, err
	}
	from = math.MaxInt64
	for _, s := range slices.Backward(segments) {
		size, err := r.SegmentBlocks(s.ID, growth*blocks+1)
		if err != nil || size > growth*blocks {
			return from, false, err
		}
		from, blocks = s.ID, blocks+size
	}
	return from, true, nil
}

// A sorter replaces the end of a log with one segment, and with what cannot be in one.
type sorter struct {
	to      state.Rewriter
	parts   *spill.Partitioned
	sampler *sampler
	segment int64
	// all is set if no older entry remains, for a tombstone to hide.
	all bool
	now int64

	record []byte
	sorted Page
	high   uint64
	// doubts follow the segment, and overtaking the entries that have settled a key since a doubt that may still land.
	doubts, overtaking Page
}

// takeOut removes the shard's entries from a block.
func (s *sorter) takeOut(b state.Block, shard data.Shard) error {
	var others Page
	err := eachEntry(b.Body, func(e *Entry) error {
		if b.Mixed && !shard.Has(e.Key) {
			others.Add(e)
			return nil
		}
		s.sampler.add(e)
		s.record = e.append(s.record[:0])
		return s.parts.Add(partOf(e.Key), s.record)
	})
	if err != nil || len(others.body) == len(b.Body) && b.Segment == 0 {
		return err
	}
	return s.to.Replace(b.ID, others.body, others.inDoubt)
}

func (s *sorter) putBack(ctx context.Context) (err error) {
	s.segment, err = s.to.NewSegment()
	var body []byte
	var entries []Entry
	for part := 0; part < spill.Parts && err == nil; part++ {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		body, err = s.parts.Read(body[:0], uint8(part))
		if err != nil {
			return err
		}
		entries = entries[:0]
		_ = eachEntry(body, func(e *Entry) error { // takeOut has written them
			entries = append(entries, *e)
			return nil
		})
		err = s.putPart(entries)
	}
	if err == nil {
		err = s.flush()
	}
	// A sample stays loose. It has the order of the last writes, which shows a restore.
	sample := s.sampler.sample()
	for _, some := range [][]Entry{sample.Random, sample.LatestChanges, sample.Latest} {
		for _, e := range slices.Backward(some) {
			s.overtaking.Add(&e)
		}
	}
	for _, page := range []Page{s.doubts, s.overtaking} {
		if err == nil && len(page.body) > 0 {
			_, err = s.to.Append(page.body, page.inDoubt)
		}
	}
	return err
}

// A rank places an entry among those of its part.
type rank struct {
	key data.Key
	n   int
}

// putPart writes out the entries of one part, which are given oldest first.
func (s *sorter) putPart(entries []Entry) error {
	order := make([]rank, len(entries))
	for n := range entries {
		order[n] = rank{entries[n].Key, n}
	}
	slices.SortFunc(order, func(a, b rank) int {
		if a.key.Hi != b.key.Hi {
			return cmp.Compare(a.key.Hi, b.key.Hi)
		}
		return cmp.Or(cmp.Compare(a.key.Lo, b.key.Lo), a.n-b.n)
	})
	var settled, tombstones []int
	for len(order) > 0 {
		same := 1
		for same < len(order) && order[same].key == order[0].key {
			same++
		}
		if n := s.divide(entries, order[:same]); n >= 0 {
			settled = append(settled, n)
			if entries[n].Standing == Gone {
				tombstones = append(tombstones, n)
			}
		}
		order = order[same:]
	}
	// As in [Result.limitTombstones], the latest deletes are kept, but no more of them than there are rows.
	keptFrom := 0
	if extra := 2*len(tombstones) - len(settled) - fewTombstones/spill.Parts; s.all && extra > 0 {
		slices.Sort(tombstones)
		keptFrom = tombstones[extra]
	}
	for _, n := range settled {
		if e := &entries[n]; e.Standing != Gone || n >= keptFrom {
			if err := s.put(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// divide sets aside the doubts that still bear on one key, and returns its last settled entry, or -1.
func (s *sorter) divide(entries []Entry, history []rank) (settled int) {
	settled = -1
	for _, r := range history {
		if !entries[r.n].Standing.InDoubt() {
			settled = r.n
		}
	}
	overtaken := false
	for _, r := range history {
		if e := &entries[r.n]; e.Standing.InDoubt() && (r.n > settled || e.Until > s.now) {
			s.doubts.Add(e)
			overtaken = r.n < settled
		}
	}
	if overtaken {
		s.overtaking.Add(&entries[settled])
	}
	return settled
}

// put adds the next entry to the segment. Keys with the same Hi share a block.
func (s *sorter) put(e *Entry) error {
	if len(s.sorted.body) >= sortedBytes && e.Key.Hi != s.high {
		if err := s.flush(); err != nil {
			return err
		}
	}
	s.sorted.Add(e)
	s.high = e.Key.Hi
	return nil
}

func (s *sorter) flush() error {
	if len(s.sorted.body) == 0 {
		return nil
	}
	err := s.to.AppendSorted(s.segment, s.high, s.sorted.body)
	s.sorted.body = s.sorted.body[:0]
	return err
}
