package engine

import (
	"context"
	"iter"
	"runtime"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/ancestry"
	"github.com/sluice/sluice/internal/engine/changes"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/inorder"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/misses"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/progress"
)

// lookupsAhead is how many batches are mapped at once when each waits for lookups.
const lookupsAhead = 16

// attachmentRows is how many rows are mapped at once when each brings a file.
const attachmentRows = 4

// scanned is what a scan learned about the source as a whole.
type scanned struct {
	rows    int64 // of every shard that the source sent
	passed  int   // those that came through the mapper
	limited bool
	// unread are the rows whose keys could not be read.
	unread []unreadKey
	// files has what each gave, in their order, where that matters. Other sources are one file with no name.
	files tallies
	// greatest is the highest watermark seen, in a source that cannot tell by itself.
	greatest data.Value
	// extent is nil unless the scan had only the rows that a log named.
	extent *changes.Extent
	// heldDeletes fails the run once everything else is done.
	heldDeletes error
}

// A chunk is one batch, mapped.
type chunk struct {
	// rows holds the rows to write if they go straight to the sink; otherwise
	// encodedRows and facts do.
	rows        *data.Batch
	encodedRows encodedRows
	facts       []mirror.Row
	// waiting and parentEdges number the rows from the start of the chunk.
	waiting     []int
	parentEdges []ancestry.Edge

	rejects  []placedReject
	present  []presentKey // of the rows that are set aside
	filtered int
	unread   []unreadKey
	total    int

	files    tallies
	adjusted []int64 // by field
	misses   []misses.Miss
	greatest data.Value
	followed []changes.Row
}

type presentKey struct {
	data.Key
	filtered bool
}

// A placedReject knows how many of its chunk's rows came through before it.
type placedReject struct {
	data.Reject
	after int
	mark  data.Value // the row's watermark; Unset if that is not known
}

// An input is a batch, of which the first rows are to be loaded.
type input struct {
	*data.Batch
	take *data.Batch
}

// A scanner reads and maps a source.
type scanner struct {
	*task
	watermark *watermark
}

// scan reads and maps the source, and hands its chunks to use in order.
func (sc *scanner) scan(ctx context.Context, use func(*chunk) error) (*scanned, error) {
	sc.Progress.SetPhase(progress.Reading)
	request := endpoint.Scan{Columns: sc.Plan.Columns, Computed: sc.Plan.Share != nil}
	if column := sc.Plan.ShardColumn(); column >= 0 && sc.Limit == 0 {
		request.Shard, request.ShardBy = sc.load.Shard, column
	}
	if err := sc.watermark.narrow(ctx, &request); err != nil {
		return nil, err
	}
	ahead := runtime.GOMAXPROCS(0)
	if len(sc.Plan.Lookups) > 0 {
		ahead = max(ahead, lookupsAhead)
	}
	s := &scanned{}
	m := mapper.New(sc.mapperConfig(), sc.load.Shard)
	err := inorder.Work(ctx, ahead,
		func(ctx context.Context) iter.Seq2[input, error] { return sc.read(ctx, request, s) },
		func(ctx context.Context, in input) (*chunk, error) { return sc.mapChunk(ctx, m, in) },
		func(c *chunk) error {
			if err := sc.account(ctx, c, s); err != nil {
				return err
			}
			return use(c)
		})
	if err == nil && sc.watermark.reader != nil {
		s.extent, err = sc.watermark.reader.End(ctx)
	}
	return s, err
}

// read yields the source's batches up to the limit. An append reads on, since
// it knows its source by the whole content.
func (sc *scanner) read(ctx context.Context, request endpoint.Scan, s *scanned) iter.Seq2[input, error] {
	return func(yield func(input, error) bool) {
		left, taken := sc.Limit, sc.takenRows()
		for b, err := range sc.batches(ctx, request) {
			if err != nil {
				yield(input{}, err)
				return
			}
			b = taken.skip(sc.watermark.newer(b))
			in := input{b, b}
			if size := int64(b.Len() + len(b.Rejects)); sc.Limit > 0 && size > left {
				in.take, s.limited, left = head(b, int(left)), true, 0
			} else {
				left -= size
			}
			if !yield(in, nil) || s.limited && !sc.appending() {
				return
			}
		}
	}
}

// batches yields the source's batches, cut small if each row brings a file.
func (sc *scanner) batches(ctx context.Context, request endpoint.Scan) iter.Seq2[*data.Batch, error] {
	all := sc.Plan.Source.Read(ctx, request)
	if !slices.ContainsFunc(sc.Plan.Fields, func(f plan.Field) bool { return f.ReadsFile }) {
		return all
	}
	return func(yield func(*data.Batch, error) bool) {
		for b, err := range all {
			if err != nil {
				yield(nil, err)
				return
			}
			for from := 0; from == 0 || from < b.Len(); from += attachmentRows {
				few := b.Take(data.Span(from, min(from+attachmentRows, b.Len())))
				if from == 0 {
					few.Rejects = b.Rejects
				}
				if !yield(few, nil) {
					return
				}
			}
		}
	}
}

// head returns the first n of a batch's rows and rejects.
func head(b *data.Batch, n int) *data.Batch {
	var rows []int
	rejects := 0
	for len(rows)+rejects < n {
		if rejects < len(b.Rejects) && (len(rows) == b.Len() || b.Rejects[rejects].Origin.Line < b.Origins[len(rows)].Line) {
			rejects++
		} else {
			rows = append(rows, len(rows))
		}
	}
	out := b.Take(rows)
	out.Rejects = b.Rejects[:rejects]
	return out
}

func (sc *scanner) mapChunk(ctx context.Context, m *mapper.Mapper, in input) (*chunk, error) {
	b, shard := in.take, sc.load.Shard
	c := &chunk{total: b.Len() + len(b.Rejects), greatest: sc.watermark.greatestIn(b)}
	mapping, err := m.Begin(ctx, b)
	if err != nil {
		return nil, err
	}
	appending, tallied := sc.appending(), sc.tallies()
	var content []data.Key
	if appending {
		content = sc.contentOf(in.Batch, c)
	} else if tallied {
		c.files.countRows(b)
	}
	stored := len(sc.load.Key) > 0 || appending || sc.verifying
	if stored {
		c.facts = make([]mirror.Row, 0, b.Len())
	} else if c.rows = mapping.Whole(); c.rows != nil {
		c.misses = mapping.Misses()
		return c, nil
	}

	// A row with no key belongs to the first shard, and bears on the deletes of all.
	passed, unsplit := 0, b.Rejects
	flushUnsplit := func(before int64) {
		for ; len(unsplit) > 0 && (before < 0 || unsplit[0].Origin.Line < before); unsplit = unsplit[1:] {
			if sc.Plan.Job.Deletes {
				c.unread = append(c.unread, unreadKey{origin: unsplit[0].Origin, id: shortHash(unsplit[0].Value)})
			}
			if shard.Index == 0 {
				c.rejects = append(c.rejects, placedReject{sc.Plan.Discreet(unsplit[0]), passed, data.UnsetValue()})
			}
		}
	}
	var with carried
	rows, err := mapping.Gather(ctx, func(o *mapper.Outcome) (keep bool) {
		origin := b.Origins[o.Index]
		flushUnsplit(origin.Line)
		if appending {
			o.Keyed, o.Key = true, content[o.Index]
		}
		if !o.Keyed && !o.Filtered && sc.Plan.Job.Deletes {
			c.unread = append(c.unread, unreadKeyOf(origin, mapping))
		}
		if tallied && o.Keyed && shard.Has(o.Key) && !o.Filtered {
			c.files.of(origin.File).countKey(o, passed, sc.Plan.Job.Deletes)
		}
		if o.Keyed && shard.Has(o.Key) {
			sc.watermark.see(c, b, o)
		}
		switch {
		case o.Keyed && !shard.Has(o.Key), !o.Keyed && shard.Index != 0:
			return false
		case o.Reject != nil:
			c.rejects = append(c.rejects, placedReject{*o.Reject, passed, sc.watermark.of(b, o.Index)})
		case o.Filtered:
			c.filtered++
		case stored:
			var waiting data.Value
			if o.Waiting != nil {
				waiting, c.waiting = data.Borrow(data.Bytes, o.Waiting), append(c.waiting, passed)
			}
			for _, parent := range o.Parents {
				c.parentEdges = append(c.parentEdges, ancestry.Edge{Number: passed, Field: parent.Field, Origin: origin, Child: o.Key, Parent: parent.Key})
			}
			with.set(passed, sc.markOf(b, o.Index), waiting)
			c.facts = append(c.facts, mirror.Row{Key: o.Key, Spelling: o.Spelling, Rank: o.Rank})
			passed++
			return true
		default:
			passed++
			return true
		}
		if o.Keyed && (sc.Plan.Mirror || appending || sc.verifying) {
			c.present = append(c.present, presentKey{o.Key, o.Filtered})
		}
		return false
	})
	if err != nil {
		return nil, err
	}
	if stored {
		c.encodedRows = sc.encodeRows(rows, c.facts, &with)
	} else {
		c.rows = rows
	}
	flushUnsplit(-1)
	for i := b.Len(); i < len(content); i++ { // those past the limit
		if shard.Has(content[i]) {
			c.present = append(c.present, presentKey{Key: content[i]})
		}
	}
	c.adjusted, c.misses = mapping.Adjusted, mapping.Misses()
	return c, nil
}

// account counts a chunk's rows and records its rejects.
func (sc *scanner) account(ctx context.Context, c *chunk, s *scanned) error {
	passed := len(c.facts)
	if c.rows != nil {
		passed = c.rows.Len()
	}
	s.rows += int64(c.total)
	s.unread = append(s.unread, c.unread...)
	s.files.add(c.files, s.passed)
	s.passed += passed
	sc.Progress.Adjust(sc.load.Schema, c.adjusted)
	sc.Progress.Misses.Add(c.misses...)
	s.greatest = greater(s.greatest, c.greatest)
	sc.Progress.Seen.Add(int64(passed + c.filtered + len(c.rejects)))
	sc.Progress.Filtered.Add(int64(c.filtered))

	if c.followed != nil {
		if err := sc.watermark.reader.See(ctx, c.followed); err != nil {
			return err
		}
	}
	last := 0
	for _, reject := range c.rejects {
		if reject.after > last {
			sc.rejects.Passed()
		}
		last = reject.after
		sc.watermark.retry(reject.mark)
		if err := sc.rejects.Add(ctx, reject.Reject); err != nil {
			return err
		}
	}
	// Rows of other shards count too: the streak is about the source.
	if passed > last || c.total > passed+len(c.rejects) {
		sc.rejects.Passed()
	}
	return nil
}
