package link

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/data"
)

func TestAnIDBelongsToTheLastPairThatWasGivenIt(t *testing.T) {
	s := newPairStore(t.TempDir())
	defer s.close()
	owner := func(id int64) string {
		if source, known := s.sourceOf(data.IntValue(id)); known {
			return source
		}
		return "nobody"
	}
	s.put(Pair{Source: "a", ID: data.IntValue(1)})
	s.put(Pair{Source: "a", ID: data.IntValue(2)})
	s.put(Pair{Source: "b", ID: data.IntValue(3)})
	s.put(Pair{Source: "c", ID: data.IntValue(3)})
	s.drop("b")
	s.put(Pair{Source: "d", ID: data.IntValue(4)})
	s.drop("d")
	s.drop("d")
	if got := fmt.Sprint(owner(1), " ", owner(2), " ", owner(3), " ", owner(4), " ", s.count); got != "nobody a c nobody 2" {
		t.Error(got)
	}
}

func TestPairsWithMarksComeHighestFirst(t *testing.T) {
	s, random := newPairStore(t.TempDir()), rand.New(rand.NewPCG(1, 2))
	defer s.close()
	var want, got []int64
	for i := range 20_000 {
		pair := Pair{Source: fmt.Sprint(i), ID: data.IntValue(random.Int64N(5000) - 100)}
		if i%10 > 0 {
			pair.marks, want = "mark", append(want, pair.ID.Int())
		}
		s.put(pair)
	}
	for pair := range s.highestFirst() {
		got = append(got, pair.ID.Int())
	}
	slices.Sort(want)
	slices.Reverse(want)
	if !slices.Equal(got, want) || s.err() != nil {
		t.Errorf("%d pairs came, want %d in order: %v", len(got), len(want), s.err())
	}
}
