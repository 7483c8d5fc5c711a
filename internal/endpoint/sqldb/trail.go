package sqldb

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// A trail is what a watermark has passed. It shows a row that has turned up there
// since, as one does whose time was taken before its transaction began, or from a slow clock.
//
// It is taken before a scan, so each row in it is read by that scan or was by an earlier one.
type trail struct {
	// Recent has a short hash of each value between Floor and the watermark.
	Recent []byte `json:",omitempty"`
	// Older counts the rows at or below Floor, which is nil if there have been none.
	Floor mark  `json:",omitempty"`
	Older int64 `json:",omitempty"`
	// Counted is when the database last counted them.
	Counted time.Time `json:",omitzero"`
}

const (
	// recentValues is the most that a trail lists.
	recentValues = 2000
	// A table of more than quickCount rows is counted again only after countPause for each, which is once a minute for a million.
	quickCount = 100_000
	countPause = 60 * time.Microsecond
)

const noteLate = "rows had been committed behind the watermark, so it went back for them"

func shortHash(r data.Rank) uint32 {
	var b [16]byte
	binary.LittleEndian.PutUint64(b[:], uint64(r.Whole))
	binary.LittleEndian.PutUint64(b[8:], r.Part)
	return uint32(xxh3.Hash(b[:]))
}

// lookBehind returns where a scan must start that would have started at since, and takes w's next trail.
func (s *source) lookBehind(ctx context.Context, c dialect.Conn, column dialect.Column, since data.Value, w *watermark) (from data.Value, late bool, err error) {
	until, marked := convert.Rank(w.Safe.value())
	if !marked {
		return since, false, nil
	}
	var last trail
	var passed func(data.Value) bool
	if w.Trail != nil {
		last, passed = *w.Trail, convert.Behind(since, nil)
	}
	floor := ranked{value: last.Floor.value()}
	floor.rank, _ = convert.Rank(floor.value) // null is below nothing
	check, next := newTrailCheck(last, passed), &trailBuilder{floor: floor, until: until}

	// A column that the database cannot compare is read whole, and counted on the way.
	narrowed := ordered(column) && !floor.value.Absent()
	q := dialect.Query{Columns: []dialect.Column{column}}
	q.SQL = "SELECT " + selectList(s.store.db, q.Columns) + " FROM " + s.from()
	if narrowed {
		q.SQL, q.Args = q.SQL+s.whereCompared(column, ">"), []data.Value{floor.value}
	}
	var older int64
	err = c.Query(ctx, q, func(row []data.Value) bool {
		switch rank, ok := convert.Rank(row[0]); {
		case !ok:
		case floor.holds(rank):
			older++
		default:
			check.see(row[0], rank)
			next.add(row[0], rank)
		}
		return true
	})
	if err != nil {
		return since, false, err
	}

	counted := last.Counted
	switch {
	case !narrowed:
	case last.Older > quickCount && time.Since(counted).Abs() < time.Duration(last.Older)*countPause:
		older = last.Older
	default:
		n, err := count(ctx, c, s.store.db, s.from()+s.whereCompared(column, "<="), floor.value)
		if err != nil {
			return since, false, err
		}
		older, counted = older+n, time.Now()
	}
	w.Trail = next.finish(older, counted)
	switch {
	case older > last.Older:
		return data.Value{}, true, nil
	case !check.lowest.Absent():
		return check.lowest, true, nil
	}
	return since, false, nil
}

func (s *source) whereCompared(column dialect.Column, operator string) string {
	return " WHERE t." + s.store.db.Quote(column.Name) + " " + operator + " " + s.store.db.Param(column, 1)
}

// A trailCheck finds the lowest value that a watermark has passed, and that its trail lacks.
type trailCheck struct {
	passed   func(data.Value) bool // nil if there is no trail
	expected map[uint32]int
	lowest   data.Value
	rank     data.Rank
}

func newTrailCheck(t trail, passed func(data.Value) bool) *trailCheck {
	c := &trailCheck{passed: passed, expected: map[uint32]int{}}
	for b := t.Recent; len(b) >= 4; b = b[4:] {
		c.expected[binary.LittleEndian.Uint32(b)]++
	}
	return c
}

func (c *trailCheck) see(v data.Value, rank data.Rank) {
	if c.passed == nil || !c.passed(v) {
		return
	}
	hash := shortHash(rank)
	if c.expected[hash] > 0 {
		c.expected[hash]--
	} else if c.lowest.Absent() || rank.Compare(c.rank) < 0 {
		c.lowest, c.rank = v.Clone(), rank
	}
}

// A trailBuilder keeps the greatest values below a watermark, and counts the others.
type trailBuilder struct {
	until  data.Rank
	floor  ranked
	recent []ranked
	older  int64
}

type ranked struct {
	value data.Value
	rank  data.Rank
}

// holds reports whether a floor takes in that rank.
func (r ranked) holds(other data.Rank) bool { return !r.value.Absent() && other.Compare(r.rank) <= 0 }

func (b *trailBuilder) add(v data.Value, rank data.Rank) {
	switch {
	case rank.Compare(b.until) >= 0: // the next scan reads it anyway
	case b.floor.holds(rank):
		b.older++
	default:
		b.recent = append(b.recent, ranked{v.Clone(), rank})
	}
	if len(b.recent) == 2*recentValues {
		b.trim()
	}
}

// trim sorts the recent values, and raises the floor until few enough lie above it.
func (b *trailBuilder) trim() {
	slices.SortFunc(b.recent, func(x, y ranked) int { return x.rank.Compare(y.rank) })
	before := len(b.recent)
	if before > recentValues {
		b.floor = b.recent[before-recentValues-1]
	}
	b.recent = slices.DeleteFunc(b.recent, func(r ranked) bool { return b.floor.holds(r.rank) })
	b.older += int64(before - len(b.recent))
}

// finish returns the trail. older counts the rows below the floor that it began with.
func (b *trailBuilder) finish(older int64, counted time.Time) *trail {
	b.trim()
	t := &trail{Older: older + b.older, Counted: counted}
	if !b.floor.value.Absent() {
		t.Floor = markOf(b.floor.value)
	}
	for _, r := range b.recent {
		t.Recent = binary.LittleEndian.AppendUint32(t.Recent, shortHash(r.rank))
	}
	return t
}
