package mirror

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/spill"
)

// A ChangePlanner decides the fate of every source row: which row of each key wins,
// and which winners the destination already has.
//
// Rows and log entries are sorted into parts by key, and each part is joined by
// itself. Memory holds one part, and two bits for each row and entry.
type ChangePlanner struct {
	Rules
	file   *spill.File
	rows   *spill.Partitioned
	count  int
	record []byte
}

// Rules say what becomes of rows that share a key. By default the later one wins.
type Rules struct {
	// Ranked lets the greatest rank win, and the later row only on a tie.
	Ranked bool
	// Repeats lets no row lose: the nth row with a key goes by [data.Key.Nth].
	// A row is then unchanged whatever its hash, which says what it was loaded with.
	Repeats bool
	// Spelled lets no row win a key that the source spells in several ways.
	Spelled bool
}

// A Row is what a ChangePlanner needs to know of a source row.
type Row struct {
	Key            data.Key
	Hash, Spelling uint64
	Rank           data.Rank
}

// NewChangePlanner returns an empty ChangePlanner.
func NewChangePlanner(f *spill.File, rules Rules) *ChangePlanner {
	return &ChangePlanner{Rules: rules, file: f, rows: spill.NewPartitioned(f)}
}

// A record is a key, a hash, and a number with a tag in its top byte. A row's
// adds its rank and its spelling, where the rules need them.
const (
	recordSize   = 32
	rankSize     = 16
	spellingSize = 8
	tagShift     = 56
)

// The tags of rows.
const (
	tagWritable = iota
	tagRejected
	tagFiltered
)

func appendRecord(b []byte, k data.Key, hash uint64, n int, tag uint8) []byte {
	b = le.AppendUint64(le.AppendUint64(le.AppendUint64(b, k.Hi), k.Lo), hash)
	return le.AppendUint64(b, uint64(n)|uint64(tag)<<tagShift)
}

func readRecord(b []byte) (k data.Key, hash uint64, n int, tag uint8) {
	last := le.Uint64(b[24:])
	return data.Key{Hi: le.Uint64(b), Lo: le.Uint64(b[8:])}, le.Uint64(b[16:]), int(last << 8 >> 8), uint8(last >> tagShift)
}

func partOf(k data.Key) uint8 { return uint8(k.Hi >> 56) }

func (c *ChangePlanner) add(row *Row, n int, tag uint8) error {
	b := appendRecord(c.record[:0], row.Key, row.Hash, n, tag)
	if c.Ranked {
		b = le.AppendUint64(le.AppendUint64(b, uint64(row.Rank.Whole)), row.Rank.Part)
	}
	if c.Spelled {
		b = le.AppendUint64(b, row.Spelling)
	}
	c.record = b
	return c.rows.Add(partOf(row.Key), b)
}

func (c *ChangePlanner) rowSize() int {
	size := recordSize
	if c.Ranked {
		size += rankSize
	}
	if c.Spelled {
		size += spellingSize
	}
	return size
}

// AddRow counts the next source row. Rows are numbered from 0.
func (c *ChangePlanner) AddRow(row *Row) error {
	c.count++
	return c.add(row, c.count-1, tagWritable)
}

// AddPresent notes a key that is in the source, although its row is rejected or filtered.
func (c *ChangePlanner) AddPresent(k data.Key, filtered bool) error {
	if filtered {
		return c.add(&Row{Key: k}, 0, tagFiltered)
	}
	return c.add(&Row{Key: k}, 0, tagRejected)
}

// Resolve joins the rows to the entries. Without trust, no row is Unchanged.
// revisited has the rows that need their base even if they are.
func (c *ChangePlanner) Resolve(ctx context.Context, known *Snapshot, trust bool, revisited RowSet) (*Result, error) {
	r := newResult(c, known)
	keys := new(table)
	err := spill.Join(ctx, c.rows, known.parts, func(rows, entries []byte) (err error) {
		keys.reset(len(rows)/c.rowSize() + len(entries)/recordSize)
		for b := entries; len(b) > 0; b = b[recordSize:] {
			k, hash, n, tag := readRecord(b)
			s := keys.at(k)
			s.entry, s.sentHash, s.tag = n+1, hash, tag
		}
		if c.pickWinners(r, keys, rows) {
			c.markLosers(r, keys, rows)
		}
		for i := 0; i < len(keys.slots) && err == nil; i++ {
			r.countEntry(&keys.slots[i])
			err = r.judge(&keys.slots[i], trust, revisited)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	r.limitTombstones()
	return r, r.fetchBases(ctx)
}

// pickWinners reports whether any key has several rows.
func (c *ChangePlanner) pickWinners(r *Result, keys *table, rows []byte) (contested bool) {
	for b, size := rows, c.rowSize(); len(b) > 0; b = b[size:] {
		k, hash, n, tag := readRecord(b)
		s := keys.at(k)
		if c.Repeats {
			s.seen++
			if nth := s.seen - 1; nth > 0 {
				s = keys.at(k.Nth(nth))
				if tag == tagWritable {
					r.nth[n] = nth
				}
			}
		}
		s.present, s.wanted = true, s.wanted || tag != tagFiltered
		if tag != tagWritable {
			continue
		}
		var rank data.Rank
		if c.Ranked {
			rank = data.Rank{Whole: int64(le.Uint64(b[recordSize:])), Part: le.Uint64(b[recordSize+8:])}
		}
		contested = contested || s.winner != 0
		if s.winner == 0 || rank.Compare(s.rank) >= 0 {
			s.winner, s.hash, s.rank = n+1, hash, rank
		}
	}
	return contested
}

// markLosers gives their fates to the rows that have not won.
func (c *ChangePlanner) markLosers(r *Result, keys *table, rows []byte) {
	type spelled struct {
		row      int
		spelling uint64
	}
	size, rivals := c.rowSize(), map[*slot][]spelled{}
	for b := rows; len(b) > 0; b = b[size:] {
		k, hash, n, tag := readRecord(b)
		s := keys.at(k)
		switch {
		case tag != tagWritable:
			continue
		case s.winner == n+1:
		case s.hash == hash:
			r.fates.set(n, uint8(Repeated))
		default:
			r.fates.set(n, uint8(Overruled))
			r.Overruled++
		}
		if c.Spelled {
			rivals[s] = append(rivals[s], spelled{n, le.Uint64(b[size-spellingSize:])})
		}
	}
	for s, all := range rivals {
		first := all[0]
		other := slices.IndexFunc(all, func(row spelled) bool { return row.spelling != first.spelling })
		if other < 0 {
			continue
		}
		s.winner = 0
		for _, row := range all {
			r.fates.set(row.row, uint8(Overruled))
			r.Twins[row.row] = first.row
			if row.spelling == first.spelling {
				r.Twins[row.row] = all[other].row
			}
		}
	}
}
