package mirror

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/spill"
	"github.com/sluice/sluice/internal/state"
)

func key(n int) data.Key { return data.HashKey(fmt.Append(nil, n), 0) }

type fixture struct {
	*testing.T
	store *state.Store
}

func newFixture(t *testing.T) fixture {
	store, err := state.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return fixture{t, store}
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) with(transfer string, shard data.Shard, use func(*Log)) {
	stream, err := f.store.Claim(f.Context(), state.Claim{Name: state.Name{Transfer: transfer}, Shard: shard, Reshard: true})
	f.must(err)
	defer stream.Release()
	use(Open(stream))
}

func (f fixture) record(l *Log, entries ...Entry) PendingPage {
	var p Page
	for _, e := range entries {
		p.Add(&e)
	}
	m, err := l.Record(f.Context(), p)
	f.must(err)
	return m
}

type row struct{ key, hash, rank int }

func (f fixture) plan(l *Log, rows []row) *Result {
	file, known := spill.New(f.TempDir()), NewSnapshot(f.TempDir(), true)
	f.Cleanup(func() { f.must(errors.Join(file.Close(), known.Close())) })
	c := NewChangePlanner(file, Rules{Ranked: true})
	for _, r := range rows {
		f.must(c.AddRow(&Row{Key: key(r.key), Hash: uint64(r.hash), Rank: data.Rank{Whole: int64(r.rank)}}))
	}
	f.must(known.AddLog(f.Context(), l))
	result, err := c.Resolve(f.Context(), known, true, nil)
	f.must(err)
	return result
}

func TestTheChangePlannerAgreesWithAPlainModel(t *testing.T) {
	f := newFixture(t)
	small := rapid.IntRange(0, 5)
	rapid.Check(t, func(rt *rapid.T) {
		entries := rapid.SliceOf(rapid.Custom(func(t *rapid.T) Entry {
			return Entry{Key: key(small.Draw(t, "key")), Standing: Standing(rapid.IntRange(0, int(Unsure)).Draw(t, "standing")), Hash: uint64(small.Draw(t, "hash") % 2)}
		})).Draw(rt, "log")
		rows := rapid.SliceOf(rapid.Custom(func(t *rapid.T) row {
			return row{small.Draw(t, "key"), small.Draw(t, "hash") % 2, small.Draw(t, "rank")}
		})).Draw(rt, "rows")

		last, winner := map[data.Key]Entry{}, map[data.Key]int{}
		for _, e := range entries {
			last[e.Key] = e
		}
		for i, r := range rows {
			if w, ok := winner[key(r.key)]; !ok || r.rank >= rows[w].rank {
				winner[key(r.key)] = i
			}
		}
		missing := 0
		for k, e := range last {
			if _, present := winner[k]; !present && e.Standing != Gone {
				missing++
			}
		}

		f.with(uuid.NewString(), data.Shard{}, func(l *Log) {
			f.record(l, entries...)
			for _, when := range []string{"as written", "once compacted"} {
				result := f.plan(l, rows)
				for i, r := range rows {
					want := Send
					switch e, sent := last[key(r.key)]; {
					case winner[key(r.key)] != i && rows[winner[key(r.key)]].hash == r.hash:
						want = Repeated
					case winner[key(r.key)] != i:
						want = Overruled
					case sent && e.Standing == Known && e.Hash == uint64(r.hash):
						want = Unchanged
					}
					if result.Fate(i) != want {
						rt.Fatalf("%s, row %d has fate %d, want %d", when, i, result.Fate(i), want)
					}
					e, sent := last[key(r.key)]
					base, err := result.Base(i)
					f.must(err)
					if held := sent && e.Standing != Gone; want == Send && (held != (base != nil) || held && (base.Hash != e.Hash || base.Standing != e.Standing)) {
						rt.Fatalf("%s, row %d has the base %+v, want %+v", when, i, base, e)
					}
				}
				if result.Missing != missing {
					rt.Fatalf("%s, %d keys are missing, want %d", when, result.Missing, missing)
				}
				f.must(l.Rewrite(t.Context(), result.Needs))
			}
		})
	})
}

func TestAWriteThatFailedLeavesWhatWasKnown(t *testing.T) {
	f := newFixture(t)
	f.with("t", data.Shard{}, func(l *Log) {
		rows := []row{{key: 1, hash: 7}}
		f.record(l, Entry{Key: key(1), Hash: 7})
		mark := f.record(l, Entry{Key: key(1), Hash: 8, Standing: Changing})
		if f.plan(l, rows).Fate(0) != Send {
			t.Error("a key in doubt counts as unchanged")
		}
		f.must(mark.Settle(t.Context(), Page{}))
		if f.plan(l, rows).Fate(0) != Unchanged {
			t.Error("the earlier confirmation was lost")
		}
	})
}

func TestALostWriteOutlastsItsConfirmedRepeatAndCompaction(t *testing.T) {
	f := newFixture(t)
	f.with("t", data.Shard{}, func(l *Log) {
		until := time.Now().Add(time.Hour).Truncate(time.Millisecond)
		f.record(l, Entry{Key: key(1), Hash: 8, Standing: Changing, Until: until.UnixMilli()})
		f.record(l, Entry{Key: key(1), Hash: 8})
		f.must(l.Rewrite(t.Context(), f.plan(l, nil).Needs))
		if d := f.plan(l, nil).Doubt(key(1)); !d.Until.Equal(until) || !d.Overwrites || d.Hash != 8 {
			t.Errorf("doubt = %+v", d)
		}
	})
}

func TestShardsShareALogWhateverTheirCount(t *testing.T) {
	f := newFixture(t)
	var entries []Entry
	var rows []row
	for i := range 200 {
		entries, rows = append(entries, Entry{Key: key(i), Hash: 1}), append(rows, row{key: i, hash: 1})
	}
	f.with("t", data.Shard{}, func(l *Log) { f.record(l, entries...) })
	dropped := 0
	f.with("t", data.Shard{Index: 1, Count: 3}, func(l *Log) {
		f.must(l.Rewrite(t.Context(), func(int, *Entry) bool { dropped++; return false }))
	})
	f.with("t", data.Shard{}, func(l *Log) {
		if result := f.plan(l, rows); dropped < 40 || dropped > 100 || result.Sending != dropped {
			t.Errorf("a shard dropped %d keys, and %d are to be sent", dropped, result.Sending)
		}
	})
}

func TestEachChangedRowFindsItsOwnFields(t *testing.T) {
	const rows = 5000 // many blocks of bases
	f, h := newFixture(t), NewFieldHasher(data.Schema{{Name: "a"}, {Name: "b"}})
	f.with("t", data.Shard{}, func(l *Log) {
		var entries []Entry
		var source []row
		for i, n := range rand.New(rand.NewPCG(1, 2)).Perm(rows) {
			entries = append(entries, Entry{Key: key(i), Hash: 1, Fields: h.Append(nil, 1, data.IntValue(int64(i)))})
			source = append(source, row{key: n, hash: 2})
		}
		f.record(l, entries...)
		result := f.plan(l, source)
		for i, r := range source {
			base, err := result.Base(i)
			f.must(err)
			v := data.IntValue(int64(r.key))
			if !h.Has(base.Fields, 1, v) || h.Has(base.Fields, 1, data.IntValue(-1)) || h.Covers(base.Fields, 0) || !h.Covers(base.Fields, 1) {
				t.Fatalf("row %d has the fields %x", i, base.Fields)
			}
		}
	})
}

func TestASampleHoldsOnlyTheLastWordOnEachKey(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		s, last := newSampler(), map[data.Key]Entry{}
		for i := range rapid.IntRange(0, 400).Draw(rt, "entries") {
			e := Entry{Key: key(rapid.IntRange(0, 120).Draw(rt, "key")), Standing: Standing(rapid.IntRange(0, 1).Draw(rt, "standing")), Hash: uint64(i + 2), Was: uint64(i % 2)}
			last[e.Key] = e
			s.add(&e)
		}
		sample := s.sample()
		for _, e := range slices.Concat(sample.Random, sample.Latest, sample.LatestChanges) {
			if want := last[e.Key]; want.Standing != Known || want.Hash != e.Hash {
				rt.Fatalf("the sample has %+v, and the last entry is %+v", e, want)
			}
		}
	})
}
