package sqldb

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
)

// A row can commit late, with a value below the greatest that a scan saw. Its
// transaction was then open when that value was read. So the greatest value is
// only a candidate, and becomes the watermark once a scan has started after
// all those transactions ended. Where they cannot be seen, it never does.
const (
	// Most transactions are short, so waiting a moment spares the next run a reread.
	patientPolls = 3
	pollInterval = 100 * time.Millisecond
	// maxCandidates bounds the state while one transaction stays open for days.
	maxCandidates = 64
	// earliestZone is how far a wall clock can be ahead of UTC.
	earliestZone = 14 * time.Hour
)

// A watermark is what one run leaves for the next.
type watermark struct {
	Epoch      string      `json:",omitempty"`
	Safe       mark        // every row below it has been read
	Candidates []candidate `json:",omitempty"` // oldest first
	Trail      *trail      `json:",omitempty"` // what lies below Safe
}

type candidate struct {
	Value mark
	Open  []string `json:",omitempty"` // the transactions that it still waits for
	Blind bool     `json:",omitempty"` // there may have been others
	// Seen was set by versions that took a transaction to have ended after a quarter of an hour.
	Seen time.Time `json:",omitzero"`
}

// A mark is a value at its full precision.
type mark []byte

func markOf(v data.Value) mark { return data.AppendValue(nil, v) }

// value returns null for a mark that cannot be read, and so makes the scan read everything.
func (m mark) value() data.Value {
	var row [1]data.Value
	if _, err := data.DecodeRow(row[:], m); err != nil {
		return data.Value{}
	}
	return row[0]
}

// above reports whether the mark is past v, which shows that the source has gone back in time.
func (m mark) above(v data.Value) bool {
	own, marked := convert.Rank(m.value())
	other, ok := convert.Rank(v)
	return marked && (!ok || own.Compare(other) > 0)
}

const noteBlind = "the watermark does not move while the source's open transactions cannot be seen, since one may yet commit rows behind it; " +
	"to read less, connect to the primary, as a user who may see them"

// Mark implements [endpoint.Marker].
func (s *source) Mark(ctx context.Context, column int, previous []byte) (marked endpoint.Marked, err error) {
	var w watermark
	var late bool
	err = s.store.read(ctx, func(c dialect.Conn) (err error) {
		w = (watermark{})
		if json.Unmarshal(previous, &w) != nil {
			w = watermark{}
		}
		marked.Since, err = s.advance(ctx, c, s.columns[column], &w)
		// No client chooses a row version.
		if err == nil && s.columns[column].Kind != data.Bytes {
			marked.Since, late, err = s.lookBehind(ctx, c, s.columns[column], marked.Since, &w)
		}
		return err
	})
	if err != nil {
		return marked, readError(err)
	}
	if late {
		marked.Note = noteLate
	}
	if slices.ContainsFunc(w.Candidates, func(c candidate) bool { return c.Blind }) {
		marked.Note = noteBlind
	}
	marked.Next, err = json.Marshal(w)
	return marked, err
}

// advance returns where this scan starts, and moves w to where the next one may.
func (s *source) advance(ctx context.Context, c dialect.Conn, column dialect.Column, w *watermark) (since data.Value, err error) {
	top, final, err := s.top(ctx, c, column)
	if err != nil {
		return since, err
	}
	now, err := c.Activity(ctx, s.table, column)
	if err != nil {
		return since, err
	}
	if final {
		now.Open, now.Blind = nil, false
	}
	guessed := slices.ContainsFunc(w.Candidates, func(c candidate) bool { return c.Blind && !c.Seen.IsZero() })
	if w.Epoch != now.Epoch || w.Safe.above(top) || guessed {
		*w = watermark{Epoch: now.Epoch}
	}
	since = w.Safe.value()

	w.Candidates = slices.DeleteFunc(w.Candidates, func(c candidate) bool { return c.Blind || c.Value.above(top) })
	if len(w.Candidates) == maxCandidates {
		w.Candidates = w.Candidates[:maxCandidates-1]
	}
	w.Candidates = append(w.Candidates, candidate{Value: markOf(top), Open: now.Open, Blind: now.Blind})
	for polls := 0; w.ripen(now) && polls < patientPolls; polls++ {
		if err := pace.Sleep(ctx, pollInterval); err != nil {
			return since, err
		}
		if now, err = c.Activity(ctx, s.table, column); err != nil {
			return since, err
		}
	}
	return since, nil
}

// top returns the next candidate. If it is final, no row can still appear below it.
func (s *source) top(ctx context.Context, c dialect.Conn, column dialect.Column) (top data.Value, final bool, err error) {
	versioner, hasVersions := c.(dialect.Versioner)
	switch k := column.Kind; {
	case k == data.Bytes && hasVersions:
		top, err = versioner.Floor(ctx, s.table, s.query, column)
		if err != nil || !top.Absent() {
			return top, true, err
		}
	case k == data.Bytes || k == data.Bool || k == data.UUID:
		return top, false, fault.Invalidf(fault.Pos{}, "column %s holds %s, which cannot be a watermark", column.Name, k).
			WithFix("use a timestamp, a rising number or a rowversion")
	}
	top, err = s.greatest(ctx, c, column)
	return top, false, err
}

// ripen makes the latest candidate safe whose transactions have all ended. It
// reports whether a later one waits for a transaction that can be watched.
func (w *watermark) ripen(now dialect.Activity) (waiting bool) {
	if now.Blind {
		return false
	}
	ripe := 0
	for i := range w.Candidates {
		c := &w.Candidates[i]
		c.Open = slices.DeleteFunc(slices.Clone(c.Open), func(id string) bool { return !slices.Contains(now.Open, id) })
		waiting = len(c.Open) > 0
		if !waiting && !c.Blind {
			w.Safe, ripe = c.Value, i+1
		}
	}
	w.Candidates = w.Candidates[ripe:]
	return waiting
}

// greatest returns the column's greatest value, or null. It passes over times
// in the future: one mistyped year would hide every row written before it.
func (s *source) greatest(ctx context.Context, c dialect.Conn, column dialect.Column) (top data.Value, err error) {
	db, name := s.store.db, "t."+s.store.db.Quote(column.Name)
	present := time.Now().UTC()
	if column.Kind != data.Instant {
		present = present.Add(earliestZone)
	}
	q := dialect.Query{Columns: []dialect.Column{column}}
	list, from := selectList(db, q.Columns), s.from()+" WHERE "+name+" IS NOT NULL"
	q.SQL = "SELECT " + list + " FROM " + from
	if ordered(column) {
		if column.Kind.IsTime() {
			from += " AND " + name + " <= " + db.Param(column, 1)
			q.Args = []data.Value{data.TimeValue(column.Kind, present)}
		}
		q.SQL = db.First(1, list, from+" ORDER BY "+name+" DESC")
	}

	var best data.Rank
	var kept mark
	err = c.Query(ctx, q, func(row []data.Value) bool {
		v := row[0]
		rank, ok := convert.Rank(v)
		isTime := v.Kind().IsTime() || v.Kind() == data.Text && strings.LastIndexByte(v.Raw(), '-') > 0
		if ok && (!isTime || rank.Whole <= present.Unix()) && (kept == nil || rank.Compare(best) > 0) {
			best, kept = rank, data.AppendValue(kept[:0], v)
		}
		return true
	})
	return kept.value(), err
}
