package link

import (
	"context"
	"encoding/base64"
	"hash/crc32"
	"iter"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/inorder"
)

// A database may give the number of a deleted row to a new one, and the old pair then names a stranger.
// That takes a counter that has started again, or one that goes back when the highest rows are deleted.
// Either way the strangers are above every row that is still its pair's, so a search for them goes
// down from the highest number, and usually ends at the first row.

// marks are short hashes of values that a row was given, by which it is known again.
type marks string

const (
	markSize = 4
	// mostMarks is how many are kept of a row's first values, and how many of its latest.
	mostMarks = 8
)

// markOf returns nothing for a value that a database might give back in another spelling.
func markOf(column string, v data.Value) marks {
	text := strings.TrimSpace(v.String())
	if v.Kind() != data.Text && v.Kind() != data.Int || text == "" {
		return ""
	}
	sum := crc32.ChecksumIEEE([]byte(strings.ToLower(column + "\x00" + text)))
	return marks(base64.StdEncoding.EncodeToString([]byte{byte(sum), byte(sum >> 8), byte(sum >> 16)}))
}

// marksOf returns those of all but one column of a row. Text comes first, since it tells more.
func marksOf(columns data.Schema, but int, rows *data.Batch, row int) (m marks) {
	for _, kind := range []data.Kind{data.Text, data.Int} {
		for c, column := range columns {
			if v := rows.Cols[c].At(row); c != but && v.Kind() == kind {
				m += markOf(column.Name, v)
			}
		}
	}
	return m
}

func (m marks) each() (all []marks) {
	for ; len(m) >= markSize; m = m[markSize:] {
		all = append(all, m[:markSize])
	}
	return all
}

// with adds a write's marks.
func (m marks) with(later marks) marks {
	const kept = mostMarks * markSize
	for _, mark := range later[:min(len(later), kept)].each() {
		if !slices.Contains(m.each(), mark) {
			m += mark
		}
	}
	if len(m) > 2*kept {
		m = m[:kept] + m[len(m)-kept:]
	}
	return m
}

// A stranger is a pair whose row holds nothing that tells of it.
type stranger struct {
	Pair
	holds marks
}

// strangersAmong returns the pairs whose numbers may have gone to other rows, highest first. It is given those with marks, in that order.
func (t *Table) strangersAmong(ctx context.Context, pairs iter.Seq[Pair]) (strangers []stranger, _ error) {
	const step = 200
	d, finder := t.Destination.Describe(), t.Destination.Features().Finder
	columns := slices.DeleteFunc(slices.Clone(d.Schema), func(f data.Field) bool { return f.Kind == data.Bytes })
	for some := range inorder.Chunks(pairs, step) {
		ids, shared := data.NewBatch(1), map[marks]int{}
		for _, p := range some {
			ids.Append(data.Origin{}, []data.Value{p.ID})
			for _, mark := range p.marks.each() {
				shared[mark]++
			}
		}
		found, err := finder.Find(ctx, []string{d.Identity}, ids, columns.Names())
		if err != nil {
			return nil, err
		}
		held := map[int]marks{}
		for row, i := range found.Keys {
			held[i] = marksOf(columns, columns.Index(d.Identity), found.Rows, row)
		}
		for i, p := range some {
			holds, exists := held[i]
			telling := slices.DeleteFunc(p.marks.each(), func(m marks) bool { return shared[m] > 1 })
			known := slices.ContainsFunc(holds.each(), func(m marks) bool { return slices.Contains(telling, m) })
			switch {
			case known && d.ReusesIDs:
				return strangers, nil
			case known:
				return nil, nil // the counter has not started again, so those above were edited
			case exists && len(telling) > 0:
				strangers = append(strangers, stranger{p, holds})
			}
		}
	}
	return strangers, nil
}

func number(id data.Value) int64 {
	rank, _ := id.Rank()
	return rank.Whole
}

// vet returns how the user's decision on any strangers changes the pairs. With no decision, it fails.
func (t *Table) vet(ctx context.Context, pairs iter.Seq[Pair]) (renewed []Pair, dropped []string, _ error) {
	strangers, err := t.strangersAmong(ctx, pairs)
	if err != nil || strangers == nil {
		return nil, nil, err
	}
	for _, s := range strangers {
		switch t.inDoubt {
		case endpoint.Resend:
			dropped = append(dropped, s.Source)
		case endpoint.Skip:
			renewed = append(renewed, Pair{s.Source, s.ID, marks("").with(s.holds)})
		default:
			return nil, nil, t.errStrangers(strangers)
		}
	}
	return renewed, dropped, nil
}

func (t *Table) errStrangers(strangers []stranger) error {
	d, lowest := t.Destination.Describe(), strangers[len(strangers)-1]
	return fault.Invalidf(fault.Pos{}, "linked rows of %s may have been deleted, and their numbers given to others: the row with %s %s holds nothing of what %q was loaded with (%d such in all)",
		d.Place, d.Identity, lowest.ID, lowest.Source, len(strangers)).
		WithFix("if they are other rows, run with --in-doubt resend to leave them alone; if they are the same rows, edited, run with --in-doubt skip")
}
