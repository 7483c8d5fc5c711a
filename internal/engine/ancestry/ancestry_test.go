package ancestry

import (
	"math/rand/v2"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/spill"
)

// ringsOf is given each row's parent, which may be no row.
func ringsOf(t *testing.T, parents []int, counts func(int) bool) map[int]error {
	f := spill.New(t.TempDir())
	defer f.Close()
	g := New(f)
	for n, parent := range parents {
		err := g.Add(Edge{Number: n, Origin: data.Origin{File: "in.csv", Line: int64(n + 2)}, Child: data.Key{Lo: uint64(n)}, Parent: data.Key{Lo: uint64(parent)}})
		if err != nil {
			t.Fatal(err)
		}
	}
	rings, err := g.Rings(counts, data.Schema{{Name: "parent"}})
	if err != nil {
		t.Fatal(err)
	}
	return rings
}

func TestExactlyTheRowsThatLeadBackToThemselvesAreFound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	counts := func(n int) bool { return n%17 != 5 }
	for range 200 {
		parents := make([]int, 1+random.IntN(40))
		for n := range parents {
			parents[n] = random.IntN(len(parents) + 2)
		}
		rings := ringsOf(t, parents, counts)
		for n := range parents {
			inRing := false
			for at, steps := n, 0; at < len(parents) && counts(at) && steps < len(parents); steps++ {
				at = parents[at]
				inRing = inRing || at == n
			}
			if inRing != (rings[n] != nil) {
				t.Fatalf("row %d of %v: %v", n, parents, rings[n])
			}
		}
	}
}

func TestARingIsSpelledByItsLines(t *testing.T) {
	rings := ringsOf(t, []int{1, 2, 1}, func(int) bool { return true })
	if got := fault.As(rings[2]).Detail; got != "in.csv:3 -> in.csv:4 -> in.csv:3" {
		t.Error(got)
	}
}
