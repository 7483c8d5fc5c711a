package mirror

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/spill"
)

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

// doubts works out from a log's entries what they leave open.
//
// A load with a second pass puts every row in doubt before it settles the first. So once
// many keys are open, further entries wait on disk, to be gone through a part at a time.
type doubts struct {
	open    map[data.Key]Doubt
	now     time.Time
	waiting *spill.Partitioned
}

const (
	manyDoubts = 50_000
	// A waiting entry is a record, whose number is its Until, and its ID.
	waitingSize = recordSize + len(uuid.Nil)
)

func newDoubts(f *spill.File) doubts {
	return doubts{open: map[data.Key]Doubt{}, now: time.Now(), waiting: spill.NewPartitioned(f)}
}

// add takes the next entry. Nothing is tracked while one waits, so the keys stay many until finish.
func (all *doubts) add(e *Entry) error {
	if len(all.open) < manyDoubts {
		all.track(e)
		return nil
	}
	room, err := all.waiting.Extend(partOf(e.Key), waitingSize)
	if err != nil {
		return err
	}
	appendRecord(room[:0], e.Key, e.Hash, int(e.Until), uint8(e.Standing))
	copy(room[recordSize:], e.ID[:])
	return nil
}

// finish goes through the entries that wait. None may be added afterwards.
func (all *doubts) finish() (err error) {
	var records []byte
	for part := 0; part < spill.Parts && all.waiting != nil; part++ {
		records, err = all.waiting.Read(records[:0], uint8(part))
		if err != nil {
			return err
		}
		for record := range slices.Chunk(records, waitingSize) {
			key, hash, until, standing := readRecord(record)
			all.track(&Entry{Key: key, Hash: hash, Until: int64(until), Standing: Standing(standing), ID: uuid.UUID(record[recordSize:])})
		}
	}
	all.waiting = nil
	return nil
}

func (all *doubts) track(e *Entry) {
	if len(all.open) == 0 && !e.Standing.InDoubt() {
		return
	}
	d := all.open[e.Key]
	switch e.Standing {
	case Creating:
		d.ID = e.ID
	case Changing:
	default:
		d.ID = uuid.Nil
	}
	// A later confirmation does not stop a lost request from landing.
	if until := time.UnixMilli(e.Until); until.After(all.now) {
		d.Until = until
		if e.Standing == Changing {
			d.Overwrites, d.Hash = true, e.Hash
		}
	}
	if d == (Doubt{}) {
		delete(all.open, e.Key)
	} else {
		all.open[e.Key] = d
	}
}
