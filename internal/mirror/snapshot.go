package mirror

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/spill"
)

// A Snapshot is entries sorted into parts by key, ready for a [ChangePlanner].
type Snapshot struct {
	file    *spill.File
	parts   *spill.Partitioned
	count   int
	doubts  map[data.Key]Doubt
	sampler *sampler
	now     time.Time
	record  []byte

	// With keepsBases, the entries that [Result.Base] needs are fetched from log.
	keepsBases bool
	log        Entries
}

// A Doubt is a write of an earlier run that still bears on a key.
type Doubt struct {
	// ID is the id that the row may have been created with, or nil.
	ID uuid.UUID
	// Until is when the last write in doubt can no longer land.
	Until time.Time
	// Overwrites is set if that write changes the row, and Hash is what to.
	Overwrites bool
	Hash       uint64
}

// NewSnapshot returns an empty Snapshot that overflows into dir.
func NewSnapshot(dir string, keepBases bool) *Snapshot {
	file := spill.New(dir)
	return &Snapshot{
		file: file, parts: spill.NewPartitioned(file), doubts: map[data.Key]Doubt{},
		sampler: newSampler(), now: time.Now(), keepsBases: keepBases,
	}
}

// Close frees the disk space.
func (s *Snapshot) Close() error { return s.file.Close() }

// AddLog adds all that the mirror holds, or an excerpt.
func (s *Snapshot) AddLog(ctx context.Context, l Entries) error {
	s.log = l
	return l.Replay(ctx, func(_ int, e *Entry) error {
		s.sampler.add(e)
		return s.Add(e)
	})
}

// Sample returns a sample of what AddLog added.
func (s *Snapshot) Sample() Sample { return s.sampler.sample() }

// Len returns the number of entries.
func (s *Snapshot) Len() int { return s.count }

// Add adds the next entry. Entries are numbered from 0.
func (s *Snapshot) Add(e *Entry) error {
	s.trackDoubt(e, s.now)
	tag := uint8(e.Standing)
	if len(e.Fields) > 0 {
		tag |= hasFields
	}
	s.record = appendRecord(s.record[:0], e.Key, e.Hash, s.count, tag)
	s.count++
	return s.parts.Add(partOf(e.Key), s.record)
}

func (s *Snapshot) trackDoubt(e *Entry, now time.Time) {
	if len(s.doubts) == 0 && !e.Standing.InDoubt() {
		return
	}
	d := s.doubts[e.Key]
	switch e.Standing {
	case Creating:
		d.ID = e.ID
	case Changing:
	default:
		d.ID = uuid.Nil
	}
	// A later confirmation does not stop a lost request from landing.
	if until := time.UnixMilli(e.Until); until.After(now) {
		d.Until = until
		if e.Standing == Changing {
			d.Overwrites, d.Hash = true, e.Hash
		}
	}
	if d == (Doubt{}) {
		delete(s.doubts, e.Key)
	} else {
		s.doubts[e.Key] = d
	}
}
