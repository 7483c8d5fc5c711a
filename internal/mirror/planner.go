package mirror

import (
	"context"
	"iter"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/inorder"
	"github.com/sluice/sluice/internal/spill"
)

// A ChangePlanner decides the fate of every source row: which row of each key wins,
// and which winners the destination already has.
//
// Rows and log entries are sorted into parts by key, and each part is joined by
// itself. Memory holds a few parts, and two bits for each row and entry.
type ChangePlanner struct {
	Rules
	file  *spill.File
	rows  *spill.Partitioned
	count int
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
	room, err := c.rows.Extend(partOf(row.Key), c.rowSize())
	if err != nil {
		return err
	}
	b := appendRecord(room[:0], row.Key, row.Hash, n, tag)
	if c.Ranked {
		b = le.AppendUint64(le.AppendUint64(b, uint64(row.Rank.Whole)), row.Rank.Part)
	}
	if c.Spelled {
		le.PutUint64(room[len(b):], row.Spelling)
	}
	return nil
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
	if err := known.doubts.finish(); err != nil {
		return nil, err
	}
	r := newResult(c, known)
	var spare sync.Pool
	err := inorder.Work(ctx, partsAhead,
		func(ctx context.Context) iter.Seq2[uint8, error] { return filledParts(ctx, c.rows, known.parts) },
		func(_ context.Context, number uint8) (*part, error) {
			p, _ := spare.Get().(*part)
			if p == nil {
				p = &part{Rules: c.Rules, rowSize: c.rowSize()}
			}
			return p, p.join(c.rows, known.parts, number)
		},
		func(p *part) error {
			defer spare.Put(p)
			return r.add(p, trust, revisited)
		})
	if err != nil {
		return nil, err
	}
	r.limitTombstones()
	return r, r.fetchBases(ctx)
}

// partsAhead is how many parts wait, joined, for the one before them to be added to the result.
const partsAhead = 1

// filledParts yields the number of each part that has rows or entries.
func filledParts(ctx context.Context, rows, entries *spill.Partitioned) iter.Seq2[uint8, error] {
	return func(yield func(uint8, error) bool) {
		for number := range spill.Parts {
			part := uint8(number)
			if rows.Empty(part) && entries.Empty(part) {
				continue
			}
			if !yield(part, context.Cause(ctx)) {
				return
			}
		}
	}
}
