package link

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/spill"
)

// The memory that each part of a pairStore may take.
const indexMemory, recordsMemory = 6 << 20, 1 << 20

// A pairStore finds pairs by either of their ids, and keeps most of them on disk. It is not safe for concurrent use.
type pairStore struct {
	space *spill.Space
	// sources has the place in records of each source's pair, or 0 once that is dropped.
	sources *spill.Map[xxh3.Uint128, int64]
	// ids has the number in sources of the last pair that was given each id. It may have lost the id since.
	ids     *spill.Map[xxh3.Uint128, int32]
	records *spill.Records
	count   int
	record  []byte
}

func newPairStore(dir string) *pairStore {
	space := spill.NewSpace(dir)
	return &pairStore{
		space: space, records: spill.NewRecords(space, recordsMemory),
		sources: spill.NewMap[xxh3.Uint128, int64](space, indexMemory), ids: spill.NewMap[xxh3.Uint128, int32](space, indexMemory),
	}
}

func (s *pairStore) err() error { return s.space.Err() }

func (s *pairStore) close() { _ = s.space.Close() } // nothing in it is wanted any more

func (s *pairStore) put(pair Pair) {
	n := s.sources.Add(xxh3.HashString128(pair.Source))
	if s.sources.Value(n) == 0 {
		s.count++
	}
	s.record = s.record[:0]
	for _, v := range []data.Value{data.TextValue(pair.Source), pair.ID, data.TextValue(string(pair.marks))} {
		s.record = data.AppendValue(s.record, v)
	}
	s.sources.SetValue(n, s.records.Add(s.record))
	if !pair.ID.Absent() {
		s.ids.SetValue(s.ids.Add(xxh3.HashString128(pair.ID.String())), int32(n))
	}
}

func (s *pairStore) drop(source string) {
	if n := s.sources.Find(xxh3.HashString128(source)); s.sources.Value(n) != 0 {
		s.sources.SetValue(n, 0)
		s.count--
	}
}

// at returns the pair with a number in sources.
func (s *pairStore) at(n int) (_ Pair, known bool) {
	place := s.sources.Value(n)
	if place == 0 {
		return Pair{}, false
	}
	var v [3]data.Value
	_, err := data.DecodeRow(v[:], s.records.Get(place)) // it fails only along with the space
	return Pair{v[0].Raw(), v[1], marks(v[2].Raw())}, err == nil
}

func (s *pairStore) bySource(source string) (_ Pair, known bool) {
	return s.at(s.sources.Find(xxh3.HashString128(source)))
}

func (s *pairStore) sourceOf(id data.Value) (source string, known bool) {
	text := id.String()
	pair, known := s.at(int(s.ids.Value(s.ids.Find(xxh3.HashString128(text)))))
	return pair.Source, known && !pair.ID.Absent() && pair.ID.String() == text
}

// each yields every pair.
func (s *pairStore) each(yield func(Pair) bool) {
	for n := 1; n <= s.sources.Len(); n++ {
		if pair, known := s.at(n); known && !yield(pair) {
			return
		}
	}
}

// A rank is a pair's id as a number, and its number in sources.
type rank struct{ id, n int64 }

func highestRankFirst(a, b rank) int { return cmp.Or(cmp.Compare(b.id, a.id), cmp.Compare(b.n, a.n)) }

// highestFirst yields the pairs that have marks, in falling order of their ids. It sorts only as many as are wanted, which is seldom more than a few.
func (s *pairStore) highestFirst() iter.Seq[Pair] {
	return func(yield func(Pair) bool) {
		ranks := spill.NewArray[rank](s.space, recordsMemory)
		for n := 1; n <= s.sources.Len(); n++ {
			if pair, _ := s.at(n); pair.marks != "" {
				ranks.Append(rank{number(pair.ID), int64(n)})
			}
		}
		const fewest, most = 1 << 10, 1 << 18
		last := rank{math.MaxInt64, math.MaxInt64}
		for wanted := fewest; ; wanted = min(16*wanted, most) {
			next := ranksAfter(ranks, last, wanted)
			for _, last = range next {
				if pair, _ := s.at(int(last.n)); s.err() != nil || !yield(pair) {
					return
				}
			}
			if len(next) < wanted {
				return
			}
		}
	}
}

// ranksAfter returns that many of the ranks that follow one, in order, or as many as there are.
func ranksAfter(ranks *spill.Array[rank], last rank, wanted int) (next []rank) {
	trim := func() {
		slices.SortFunc(next, highestRankFirst)
		next = next[:min(len(next), wanted)]
	}
	lowest := rank{math.MinInt64, 0}
	for i := range ranks.Len() {
		if r := ranks.Get(i); highestRankFirst(last, r) < 0 && highestRankFirst(r, lowest) < 0 {
			next = append(next, r)
		}
		if len(next) == 2*wanted {
			trim()
			lowest = next[wanted-1]
		}
	}
	trim()
	return next
}
