package mirror

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/spill"
)

// A Snapshot is entries sorted into parts by key, ready for a [Census].
type Snapshot struct {
	file    *spill.File
	parts   *spill.Partitioned
	count   int
	doubts  map[data.Key]Doubt
	sampler *sampler
	now     time.Time
	record  []byte

	// With keepsBases, each entry is also kept whole and in order, for [Result.Base].
	keepsBases bool
	open       []byte
	blocks     []spill.Block
	ends       []int // how many entries come up to the end of each block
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

// AddLog adds all that the mirror holds.
func (s *Snapshot) AddLog(ctx context.Context, l *Log) error {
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
	if err := s.parts.Add(partOf(e.Key), s.record); err != nil || !s.keepsBases {
		return err
	}
	s.open = e.append(s.open)
	if len(s.open) < baseBlock {
		return nil
	}
	block, err := s.file.Put(s.open)
	s.blocks, s.ends, s.open = append(s.blocks, block), append(s.ends, s.count), s.open[:0]
	return err
}

// baseBlock is small, since a whole block is read for each base that is asked for out of order.
const baseBlock = 32 << 10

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

// An entryReader finds a snapshot's entries by their numbers. It is quickest for rising ones.
type entryReader struct {
	*Snapshot
	buf  []byte
	rest []byte // of the block that was last read
	next int    // the number of the first entry in rest
}

func (r *entryReader) read(n int) (e Entry, err error) {
	block, _ := slices.BinarySearch(r.ends, n+1)
	first := 0
	if block > 0 {
		first = r.ends[block-1]
	}
	if r.next <= first || r.next > n {
		r.rest, r.next = r.open, first
		if block < len(r.blocks) {
			r.rest, err = r.file.Get(r.blocks[block], &r.buf)
		}
	}
	for ; r.next <= n && err == nil; r.next++ {
		r.rest, err = e.decode(r.rest)
	}
	return e.Clone(), err
}
