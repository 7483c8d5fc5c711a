package mirror

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/testserver"
)

func TestMain(m *testing.M) {
	defer testserver.Stop()
	m.Run()
}

// knowledge is all that a run learns of a key from the log.
type knowledge struct {
	standing Standing
	hash     uint64
	doubt    Doubt
}

func (f fixture) knowledge(entries Entries, wanted map[data.Key]bool) map[data.Key]knowledge {
	known, s := map[data.Key]knowledge{}, NewSnapshot(f.TempDir(), false)
	defer s.Close()
	f.must(entries.Replay(f.Context(), func(_ int, e *Entry) error {
		s.doubts.track(e)
		if wanted[e.Key] {
			known[e.Key] = knowledge{e.Standing, e.Hash, s.doubts.open[e.Key]}
		}
		return nil
	}))
	maps.DeleteFunc(known, func(_ data.Key, k knowledge) bool { return k.standing == Gone && k.doubt == Doubt{} })
	return known
}

func TestSortingKeepsWhatIsKnownOfEveryKey(t *testing.T) {
	for _, where := range []string{"SQLite", "PostgreSQL"} {
		t.Run(where, func(t *testing.T) {
			f := newFixture(t)
			if where == "PostgreSQL" {
				store, err := state.Open(t.Context(), testserver.Postgres(t).URL)
				f.must(err)
				defer store.Close()
				f.store = store
			}
			const keys = 30_000
			random, model, until := rand.New(rand.NewPCG(1, 2)), new(Excerpt), time.Now().Add(time.Hour).UnixMilli()
			for round, shard := range slices.Repeat([]data.Shard{{}, {}, {}, {}, {}, {}, {Index: 1, Count: 2}}, 3) {
				f.with("t", shard, func(l *Log) {
					var entries []Entry
					for range []int{20_000, 3000, 10, 3000, 500}[round%5] {
						e := Entry{Key: key(random.IntN(keys)), Hash: random.Uint64(), Values: make([]byte, 60)}
						switch random.IntN(40) {
						case 0:
							e.Standing, e.ID = Creating, uuid.New()
						case 1:
							e.Standing, e.Until = Changing, until
						case 2, 3:
							e.Standing = Gone
						}
						if shard.Has(e.Key) {
							entries = append(entries, e)
						}
					}
					// As in a run, doubts have pages of their own.
					settled := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Standing.InDoubt() })
					doubts := slices.DeleteFunc(entries, func(e Entry) bool { return !e.Standing.InDoubt() })
					for _, page := range [][]Entry{settled, doubts} {
						f.record(l, page...)
						for _, e := range page {
							model.page.Add(&e)
						}
					}
					wanted := map[data.Key]bool{}
					for range 1000 {
						if k := key(random.IntN(keys + 100)); shard.Has(k) {
							wanted[k] = true
						}
					}
					found, err := l.Find(t.Context(), wanted)
					f.must(err)
					want := f.knowledge(model, wanted)
					if !maps.Equal(f.knowledge(found, wanted), want) || !maps.Equal(f.knowledge(l, wanted), want) {
						t.Fatalf("round %d: the log differs from the entries that it was given", round)
					}
					f.must(l.stream.Finish(t.Context(), func(data.Reject) bool { return true }))
				})
			}
		})
	}
}

func TestAFewKeysCostAFewBlocks(t *testing.T) {
	f := newFixture(t)
	f.with("t", data.Shard{}, func(l *Log) {
		entries := make([]Entry, 100_000)
		for i := range entries {
			entries[i] = Entry{Key: key(i), Hash: uint64(i + 1), Values: fmt.Append(nil, i)}
		}
		f.record(l, entries...)
		segments, err := l.sortIfDue(t.Context())
		f.must(err)
		bytes := 0
		f.must(l.stream.BlocksWith(t.Context(), segments, []uint64{key(1).Hi, key(2).Hi, key(3).Hi}, func(b state.Block) error {
			bytes += len(b.Body)
			return nil
		}))
		if bytes > 20_000 {
			t.Errorf("three keys took %d bytes to read", bytes)
		}

		latest, err := l.Latest(t.Context())
		f.must(err)
		s := NewSnapshot(t.TempDir(), false)
		defer s.Close()
		f.must(s.AddLog(t.Context(), latest))
		if sample := s.Sample(); len(sample.Random) != SampleSize || sample.Latest[0].Key != key(len(entries)-1) {
			t.Errorf("the sample has %d random entries, and does not start with the last one written", len(sample.Random))
		}
	})
}

func TestALogOfRowsThatComeAndGoStaysSmall(t *testing.T) {
	f := newFixture(t)
	f.with("t", data.Shard{}, func(l *Log) {
		for round := range 40 {
			var entries []Entry
			for i := range 5000 {
				entries = append(entries, Entry{Key: key(round*5000 + i), Hash: 7}, Entry{Key: key(round*5000 + i), Standing: Gone})
			}
			f.record(l, entries...)
			f.must(l.Sort(t.Context()))
		}
		count := 0
		f.must(l.Replay(t.Context(), func(int, *Entry) error {
			count++
			return nil
		}))
		if count > 12_000 { // the loose end, and a few tombstones
			t.Errorf("%d entries are left of rows that are all gone", count)
		}
	})
}
