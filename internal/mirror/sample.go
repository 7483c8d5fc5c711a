package mirror

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/sluice/sluice/internal/data"
)

// SampleSize is the most entries in each part of a Sample.
const SampleSize = 48

// A Sample is some known rows, to check the destination against.
type Sample struct {
	// Random shows a destination that was emptied or swapped.
	Random []Entry
	// Latest and LatestChanges are the last rows written, and the last ones
	// whose earlier content is known, newest first. A restore undoes these.
	Latest, LatestChanges []Entry
}

// A sampler draws a Sample in one pass over the log.
type sampler struct {
	// The random part is the keys that draw the lowest lots. A key always draws
	// the same, so its later entries take the place of its earlier ones.
	salt, highest   uint64
	random          map[uint64]Entry
	latest, changes ring
}

func newSampler() *sampler {
	return &sampler{salt: rand.Uint64() | 1, highest: math.MaxUint64, random: map[uint64]Entry{}}
}

func (s *sampler) add(e *Entry) {
	if lot := (e.Key.Hi + e.Key.Lo) * s.salt; lot <= s.highest {
		s.draw(lot, e)
	}
	s.latest.remove(e.Key)
	s.changes.remove(e.Key)
	if e.Standing == Known && e.Written() {
		s.latest.add(e)
		if e.Was != 0 {
			s.changes.add(e)
		}
	}
}

func (s *sampler) draw(lot uint64, e *Entry) {
	if e.Standing != Known {
		delete(s.random, lot)
		return
	}
	s.random[lot] = e.Clone()
	if len(s.random) > SampleSize {
		s.highest = slices.Max(slices.Collect(maps.Keys(s.random)))
		delete(s.random, s.highest)
		s.highest--
	}
}

func (s *sampler) sample() Sample {
	return Sample{slices.Collect(maps.Values(s.random)), s.latest.newestFirst(), s.changes.newestFirst()}
}

// A ring keeps the last entries added.
type ring struct {
	entries [SampleSize]Entry
	live    [SampleSize]bool
	added   int
	// held counts the live entries by a few bits of their keys, which spares nearly every search.
	held [1 << 12]uint8
}

func (r *ring) bucket(k data.Key) *uint8 { return &r.held[k.Hi%uint64(len(r.held))] }

func (r *ring) add(e *Entry) {
	i := r.added % SampleSize
	r.drop(i)
	values, fields := append(r.entries[i].Values[:0], e.Values...), append(r.entries[i].Fields[:0], e.Fields...)
	r.entries[i] = Entry{Key: e.Key, Hash: e.Hash, Was: e.Was, ID: e.ID, Values: values, Fields: fields}
	r.live[i] = true
	*r.bucket(e.Key)++
	r.added++
}

func (r *ring) drop(i int) {
	if r.live[i] {
		r.live[i] = false
		*r.bucket(r.entries[i].Key)--
	}
}

func (r *ring) remove(k data.Key) {
	for i := 0; i < SampleSize && *r.bucket(k) > 0; i++ {
		if r.entries[i].Key == k {
			r.drop(i)
		}
	}
}

func (r *ring) newestFirst() (entries []Entry) {
	for i := r.added - 1; i >= max(r.added-SampleSize, 0); i-- {
		if r.live[i%SampleSize] {
			entries = append(entries, r.entries[i%SampleSize])
		}
	}
	return entries
}
