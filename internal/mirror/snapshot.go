package mirror

import (
	"context"

	"github.com/sluice/sluice/internal/spill"
)

// A Snapshot is entries sorted into parts by key, ready for a [ChangePlanner].
type Snapshot struct {
	file    *spill.File
	parts   *spill.Partitioned
	count   int
	doubts  doubts
	sampler *sampler
	record  []byte

	// With keepsBases, the entries that [Result.Base] needs are fetched from log.
	keepsBases bool
	log        Entries
}

// NewSnapshot returns an empty Snapshot that overflows into dir.
func NewSnapshot(dir string, keepBases bool) *Snapshot {
	file := spill.New(dir)
	return &Snapshot{
		file: file, parts: spill.NewPartitioned(file), doubts: newDoubts(file),
		sampler: newSampler(), keepsBases: keepBases,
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
	if err := s.doubts.add(e); err != nil {
		return err
	}
	tag := uint8(e.Standing)
	if len(e.Fields) > 0 {
		tag |= hasFields
	}
	s.record = appendRecord(s.record[:0], e.Key, e.Hash, s.count, tag)
	s.count++
	return s.parts.Add(partOf(e.Key), s.record)
}
