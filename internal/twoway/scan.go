package twoway

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/spill"
	"github.com/sluice/sluice/internal/twoway/record"
)

// A scan finds the rows that may need work: those that are new, changed or gone since the book last saw them, and those of open records.
type scan struct {
	*Sync
	changed lists
	// read counts the rows that each side gave, and nameless those of them that have no id.
	read, nameless [2]int64
}

func (sc *scan) run(ctx context.Context) error {
	if sc.Only != nil {
		return sc.findOnly(ctx)
	}
	var whole [2]bool
	for _, s := range record.Sides {
		err := sc.follow(ctx, s)
		if err != nil {
			return err
		}
		whole[s] = sc.feeds[s] == nil || sc.feeds[s].Whole
	}
	// The header lists the open records only if they are few, and the last cycle came to its end.
	var joined [2]bool
	for _, s := range record.Sides {
		joined[s] = whole[s] || !sc.header.Listed
		for i := 0; !joined[s] && i < len(sc.header.Open[s]); i++ {
			if err := sc.changed[s].add(string(sc.header.Open[s][i]), 0); err != nil {
				return err
			}
		}
	}
	if joined == [2]bool{} {
		return nil
	}
	return sc.compare(ctx, whole, joined)
}

// findOnly lists the rows that have the one pair.
func (sc *scan) findOnly(ctx context.Context) error {
	for s, t := range sc.Plan.tables {
		pair := slices.Clone(sc.Only)
		for i, v := range pair {
			converted, err := sc.Plan.fields[i].into[s].converter.Convert(v)
			if err != nil {
				converted = data.Value{} // which finds nothing
			}
			pair[i] = converted
		}
		found, err := t.find(ctx, t.pair, []string{encode(pair, t.pair)})
		for i := 0; err == nil && i < len(found[0]); i++ {
			err = sc.changed[s].add(found[0][i].id, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// follow lists what a side's log names, if it has one to read.
func (sc *scan) follow(ctx context.Context, s record.Side) (err error) {
	t := sc.Plan.tables[s]
	if t.source == nil || sc.Rehearse {
		return nil
	}
	ctx = sc.sides[s.Other()].Progress.Metered(ctx)
	request := endpoint.Scan{Columns: t.logged}
	changes, err := t.source.Features().Feed.Narrow(ctx, &request, endpoint.Cursor{Token: sc.header.Feeds[s], Log: true, Reader: sc.sides[s.Other()].Reader})
	if err != nil {
		return fault.At(sc.Plan.job.At("changes"), err)
	}
	sc.feeds[s] = changes
	columns := data.Span(0, len(t.logged))
	var id []data.Value
	for b, err := range t.source.Read(ctx, request) {
		for i := 0; err == nil && !changes.Whole && i < b.Len(); i++ {
			id = b.Row(i, id)
			err = sc.changed[s].add(encode(id, columns), 0)
			sc.read[s]++
		}
		if err != nil {
			return err
		}
	}
	for i := 0; err == nil && i < len(changes.Deleted); i++ {
		err = sc.changed[s].add(encode(changes.Deleted[i], columns), 0)
	}
	if changes.Note != "" {
		sc.sides[s.Other()].Progress.Warn(changes.Note)
	}
	return err
}

// compare sets the rows of the sides that are read whole beside the book. Of the others that are joined, it takes the open records.
func (sc *scan) compare(ctx context.Context, whole, joined [2]bool) error {
	var files [3]*spill.File // each has its own writer
	for i := range files {
		files[i] = spill.New(sc.stream().Dir())
		defer files[i].Close()
	}
	rows := [2]*spill.Partitioned{spill.NewPartitioned(files[0]), spill.NewPartitioned(files[1])}
	entries := [2]*spill.Partitioned{spill.NewPartitioned(files[2]), spill.NewPartitioned(files[2])}
	g, reading := errgroup.WithContext(ctx)
	for _, s := range record.Sides {
		if whole[s] {
			g.Go(func() error { return sc.readWhole(reading, s, rows[s]) })
		}
	}
	g.Go(func() error {
		var b []byte
		return sc.book.log.Replay(reading, func(_ int, e *mirror.Entry) error {
			s := e.Fields[0] & 1
			if !joined[s] {
				return nil
			}
			b = appendSeen(b[:0], e.Key, e.Hash, e.Values)
			return entries[s].Add(uint8(e.Key.Hi>>56), b)
		})
	})
	if err := g.Wait(); err != nil {
		return err
	}
	for _, s := range record.Sides {
		if !joined[s] {
			continue
		}
		j := &joiner{changed: sc.changed[s], whole: whole[s], known: map[data.Key]seen{}}
		if err := spill.Join(ctx, rows[s], entries[s], j.join); err != nil {
			return err
		}
		sc.book.rows[s] = j.entries
	}
	if joined == [2]bool{true, true} && sc.book.rows == [2]int{} {
		sc.book.few = map[uint64]struct{}{}
	}
	return nil
}

func (sc *scan) readWhole(ctx context.Context, s record.Side, parts *spill.Partitioned) error {
	t := sc.Plan.tables[s]
	ctx = sc.sides[s.Other()].Progress.Metered(ctx)
	var values []data.Value
	var id, buf []byte
	sc.read[s] = 0
	for b, err := range t.destination.Features().Reader.Rows(ctx, t.columns.Names()) {
		if err == nil && len(b.Rejects) > 0 {
			err = fmt.Errorf("%s cannot be read: %s", t.Place, b.Rejects[0].Reason())
		}
		for i := 0; err == nil && i < b.Len(); i++ {
			sc.read[s]++
			values = b.Row(i, values)
			id = appendCells(id[:0], values, t.id)
			if len(id) == 0 {
				sc.nameless[s]++
				continue
			}
			var sum record.Hash
			for _, v := range values[:t.fields] {
				sum = record.Mix(sum, record.HashOf(v))
			}
			key := data.HashKey(id, uint64(s))
			buf = appendSeen(buf[:0], key, sc.book.sumOf(sum), id)
			err = parts.Add(uint8(key.Hi>>56), buf)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// seen is a row as a side or the book has it. An entry that is gone has no id.
type seen struct {
	sum uint64
	id  []byte
}

func appendSeen(b []byte, key data.Key, sum uint64, id []byte) []byte {
	le := binary.LittleEndian
	b = le.AppendUint64(le.AppendUint64(le.AppendUint64(b, key.Hi), key.Lo), sum)
	return append(le.AppendUint32(b, uint32(len(id))), id...)
}

func cutSeen(b []byte) (key data.Key, row seen, rest []byte) {
	le := binary.LittleEndian
	end := 28 + le.Uint32(b[24:])
	return data.Key{Hi: le.Uint64(b), Lo: le.Uint64(b[8:])}, seen{le.Uint64(b[16:]), b[28:end]}, b[end:]
}

// A joiner lists the rows of one side that are not as the book has them.
type joiner struct {
	changed *list
	// whole is set if it is given all the side's rows. Otherwise it is given none.
	whole   bool
	known   map[data.Key]seen
	entries int
}

func (j *joiner) join(rows, entries []byte) (err error) {
	clear(j.known)
	for len(entries) > 0 {
		key, e, rest := cutSeen(entries)
		j.known[key], entries = e, rest
		if len(e.id) == 0 {
			delete(j.known, key)
		}
	}
	j.entries += len(j.known)
	for len(rows) > 0 && err == nil {
		key, r, rest := cutSeen(rows)
		if j.known[key].sum != r.sum {
			err = j.changed.add(string(r.id), r.sum)
		}
		delete(j.known, key)
		rows = rest
	}
	for _, e := range j.known {
		if err == nil && (j.whole || e.sum == 0) {
			err = j.changed.add(string(e.id), 0)
		}
	}
	return err
}
