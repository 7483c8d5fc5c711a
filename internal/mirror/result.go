package mirror

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/spill"
)

// A Fate is what is to become of a source row.
type Fate uint8

const (
	// Send is a winner that the destination may not have.
	Send Fate = iota
	// Unchanged is a winner that was sent before.
	Unchanged
	// Repeated lost to a row with the same values.
	Repeated
	// Overruled lost to a row with other values, or has a twin.
	Overruled
)

// What a log entry is to the change planner.
const (
	outdated = iota // a later entry replaces it
	current
	missing  // current, and its key is not in the source
	filtered // current, and its row is filtered
)

// A Result is the outcome of a ChangePlanner.
type Result struct {
	// Sending counts the rows whose fate is Send.
	Sending int
	// Overruled counts those that lost to a row with other values.
	Overruled int
	Tally
	// ByHash has the tally of the entries with each hash, in a ChangePlanner with repeats.
	ByHash map[uint64]*Tally
	// Outdated counts the entries that the log need not keep.
	Outdated int
	// Filtered counts the loaded rows that are now filtered, and are not Stale.
	Filtered int
	// Fieldless counts the Unchanged rows that have a base with no Fields.
	Fieldless int
	// Twins has, for each row whose key another spells differently, one such row.
	Twins map[int]int

	rows           int
	fates, entries twoBitArray
	nth            map[int]uint32
	known          *Snapshot
	// tombstones are the entries of rows that are gone. Those before keptFrom are forgotten.
	tombstones []int
	keptFrom   int

	// bases pairs rows with entries, in parts by the row's number. loaded is the part last read.
	bases      *spill.Partitioned
	hasBase    twoBitArray
	loaded     map[int]int
	loadedPart uint8
	record     []byte
	// isBase marks the entries that store is to have.
	isBase twoBitArray
	store  baseStore
}

// A Tally counts the keys that the transfer has loaded, and those of them that the source lacks.
type Tally struct{ Held, Missing int }

func newResult(c *ChangePlanner, known *Snapshot) *Result {
	r := &Result{
		rows: c.count, fates: newTwoBitArray(c.count), entries: newTwoBitArray(known.count), known: known,
		Twins: map[int]int{}, nth: map[int]uint32{}, bases: spill.NewPartitioned(c.file), hasBase: newTwoBitArray(c.count),
		isBase: newTwoBitArray(known.count), store: baseStore{file: known.file},
	}
	if c.Repeats {
		r.ByHash = map[uint64]*Tally{}
	}
	return r
}

// Fate returns the fate of a row.
func (r *Result) Fate(row int) Fate { return Fate(r.fates.get(row)) }

// Nth returns how many earlier rows have the same key, in a ChangePlanner with repeats.
func (r *Result) Nth(row int) uint32 { return r.nth[row] }

// Doubt returns what earlier runs left open about a key.
func (r *Result) Doubt(k data.Key) Doubt { return r.known.doubts.open[k] }

// Replay visits the entries that the rows were joined to, under the numbers that the Result knows them by.
func (r *Result) Replay(ctx context.Context, visit func(n int, e *Entry) error) error {
	return r.known.log.Replay(ctx, visit)
}

// IsMissing reports whether the nth entry is that of a loaded row that the source lacks.
func (r *Result) IsMissing(n int) bool { return r.standingOf(n) == missing }

// IsFiltered reports whether the nth entry is that of a loaded row that the source now filters.
func (r *Result) IsFiltered(n int) bool { return r.standingOf(n) == filtered }

// Entries that were added after the snapshot count as current.
func (r *Result) standingOf(n int) uint8 {
	if n >= r.known.count {
		return current
	}
	return r.entries.get(n)
}

// Needs reports whether the log must keep its nth entry.
func (r *Result) Needs(n int, e *Entry) bool {
	if r.standingOf(n) != outdated {
		return e.Standing != Gone || n >= r.keptFrom
	}
	if !e.Standing.InDoubt() {
		return false
	}
	_, open := r.known.doubts.open[e.Key]
	return open
}

// add takes in a part. The other arguments are those of [ChangePlanner.Resolve].
func (r *Result) add(p *part, trust bool, revisited RowSet) error {
	for _, repeat := range p.repeats {
		r.nth[repeat.row] = repeat.nth
	}
	for _, l := range p.losers {
		if l.hash == l.to.hash {
			r.fates.set(l.row, uint8(Repeated))
		} else {
			r.fates.set(l.row, uint8(Overruled))
			r.Overruled++
		}
	}
	for row, twin := range p.twins {
		r.fates.set(row, uint8(Overruled))
		r.Twins[row] = twin
	}
	for i := range p.keys.slots {
		s := &p.keys.slots[i]
		r.countEntry(s)
		if err := r.judge(s, trust, revisited); err != nil {
			return err
		}
	}
	return nil
}

func (s *slot) standing() Standing { return Standing(s.tag & standingMask) }

func (r *Result) countEntry(s *slot) {
	if s.entry == 0 {
		return
	}
	n := s.entry - 1
	if s.standing() == Gone {
		r.entries.set(n, current)
		r.tombstones = append(r.tombstones, n)
		return
	}
	lacks := 0
	switch {
	case s.wanted:
		r.entries.set(n, current)
	case s.present:
		r.entries.set(n, filtered)
		if s.standing() != Stale {
			r.Filtered++
		}
	default:
		r.entries.set(n, missing)
		lacks = 1
	}
	r.Held++
	r.Missing += lacks
	if r.ByHash != nil {
		if r.ByHash[s.sentHash] == nil {
			r.ByHash[s.sentHash] = new(Tally)
		}
		r.ByHash[s.sentHash].Held++
		r.ByHash[s.sentHash].Missing += lacks
	}
}

const fewTombstones = 1024

// limitTombstones keeps the latest deletes, which a restore would bring back, but no more of them than there are rows.
func (r *Result) limitTombstones() {
	kept := min(len(r.tombstones), r.Held+fewTombstones)
	if kept < len(r.tombstones) {
		slices.Sort(r.tombstones)
		r.keptFrom = r.tombstones[len(r.tombstones)-kept]
	}
	r.Outdated, r.tombstones = r.known.count-r.Held-kept, nil
}

func (r *Result) judge(s *slot, trust bool, revisited RowSet) error {
	if s.winner == 0 {
		return nil
	}
	row, held := s.winner-1, s.entry != 0 && s.standing() != Gone
	unchanged := held && trust && s.standing() == Known && (s.sentHash == s.hash || r.ByHash != nil)
	if unchanged {
		r.fates.set(row, uint8(Unchanged))
	} else {
		r.Sending++
	}
	if !held || !r.known.keepsBases {
		return nil
	}
	kind := uint8(informative)
	switch fieldless := s.tag&hasFields == 0; {
	case unchanged && fieldless:
		r.Fieldless++
		kind = lacksFields
	case unchanged && !revisited.Has(row):
		return nil
	case s.standing() == Stale, fieldless && (s.standing().InDoubt() || s.standing() == Unfinished):
		kind = bare
	}
	r.hasBase.set(row, kind)
	r.isBase.set(s.entry-1, 1)
	r.record = le.AppendUint64(le.AppendUint64(r.record[:0], uint64(row)), uint64(s.entry-1))
	return r.bases.Add(r.partOf(row), r.record)
}

func (r *Result) fetchBases(ctx context.Context) error {
	if !slices.ContainsFunc(r.isBase, func(b byte) bool { return b != 0 }) {
		return nil
	}
	return r.store.fetch(ctx, r.known.log, func(n int) bool { return n < r.known.count && r.isBase.get(n) != 0 })
}

// What a row's base is good for.
const (
	bare = iota + 1 // it says only that the row was loaded
	informative
	lacksFields
)

func (r *Result) partOf(row int) uint8 { return uint8(int64(row) * spill.Parts / int64(r.rows)) }

// Loaded reports whether a row that is to be sent has a base.
func (r *Result) Loaded(row int) bool { return r.hasBase.get(row) != 0 }

// Compares reports whether a row's base can tell which of its differences to write.
func (r *Result) Compares(row int) bool { return r.hasBase.get(row) == informative }

// LacksFields reports whether the row is one of those that Fieldless counts.
func (r *Result) LacksFields(row int) bool { return r.hasBase.get(row) == lacksFields }

// Base returns the last entry of a row that is to be sent or revisited, or lacks
// fields, or nil if it has none. It is quickest for rising rows, and is not safe for concurrent use.
func (r *Result) Base(row int) (*Entry, error) {
	if r.hasBase.get(row) == 0 {
		return nil, nil
	}
	if part := r.partOf(row); r.loaded == nil || part != r.loadedPart {
		pairs, err := r.bases.Read(nil, part)
		if err != nil {
			return nil, err
		}
		const pairSize = 16
		r.loaded, r.loadedPart = make(map[int]int, len(pairs)/pairSize), part
		for pair := range slices.Chunk(pairs, pairSize) {
			r.loaded[int(le.Uint64(pair))] = int(le.Uint64(pair[8:]))
		}
	}
	e, err := r.store.read(r.loaded[row])
	return &e, err
}

// twoBitArray is an array of numbers under four.
type twoBitArray []byte

func newTwoBitArray(n int) twoBitArray { return make(twoBitArray, (n+3)/4) }

func (a twoBitArray) get(i int) uint8 { return a[i/4] >> (i % 4 * 2) & 3 }

func (a twoBitArray) set(i int, v uint8) {
	shift := i % 4 * 2
	a[i/4] = a[i/4]&^(3<<shift) | v<<shift
}
