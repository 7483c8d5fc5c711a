package mirror

import (
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/spill"
)

func TestDoubtsThatWaitOnDiskComeToTheSame(t *testing.T) {
	const keys = 2 * manyDoubts
	file := spill.New(t.TempDir())
	defer file.Close()
	got, want := newDoubts(file), newDoubts(file)
	random, later := rand.New(rand.NewPCG(1, 2)), time.Now().Add(time.Hour).UnixMilli()
	for n := range 3 * keys {
		e := Entry{Key: data.HashKey(nil, uint64(n%keys)), Standing: Creating, Hash: random.Uint64(), ID: uuid.UUID{1, byte(n)}}
		if n >= keys {
			e.Standing = []Standing{Known, Known, Known, Gone, Changing, Creating}[random.IntN(6)]
		}
		if e.Standing.InDoubt() && random.IntN(50) == 0 {
			e.Until = later + int64(n)
		}
		want.track(&e)
		if err := got.add(&e); err != nil || len(got.open) > manyDoubts {
			t.Fatalf("%d keys are in memory after %d entries: %v", len(got.open), n, err)
		}
	}
	if err := got.finish(); err != nil || len(want.open) == 0 || !maps.Equal(got.open, want.open) {
		t.Errorf("%d keys are in doubt, want the same %d: %v", len(got.open), len(want.open), err)
	}
}
