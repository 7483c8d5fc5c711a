package edi

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/edi/ledger"
	"github.com/sluice/sluice/internal/endpoint"
)

// A pass is one file, as one scan of a source sees it.
type pass struct {
	*Source
	*tray
	inbox *inbox
	// offset counts the messages of the files before it.
	offset int
	// refused are the messages that are rejects without being read.
	refused map[int]*refusal
	// standIns are the repeats that are read in place of a file that has gone.
	standIns map[int]bool
}

// passes returns the source's files with their verdicts: those of the run, or else those that the record alone gives.
func (s *Source) passes(ctx context.Context) (passes []*pass, err error) {
	alone := &inbox{desk: s.desk, byName: map[string]*tray{}}
	offset := 0
	for _, f := range s.surveys {
		p := &pass{Source: s, inbox: s.desk.admitted, offset: offset}
		if p.inbox != nil && s.transfer.Name != "" {
			p.tray = p.inbox.byName[f.name]
		}
		if p.tray == nil || p.tray.file != f.file || len(p.tray.messages) != len(f.messages) {
			p.inbox, p.tray = alone, alone.add(f, s.transfer)
		}
		passes, offset = append(passes, p), offset+len(f.messages)
	}
	if alone.trays != nil {
		err = alone.open(ctx)
		alone.recall()
	}
	replaced := map[original]bool{}
	for _, p := range passes {
		p.refused = p.inbox.refusalsOf(p.tray, s.transfer.Name)
		if s.isSnapshot() || p.inbox.refills[s.transfer.Name] {
			p.findStandIns(replaced)
		}
	}
	return passes, err
}

// An original is a message as it first came.
type original struct {
	interchange int64
	digest      uint64
}

// findStandIns picks the repeats whose first file has gone, since the destination
// would lose their rows. replaced has the messages that an earlier file stands in for.
func (p *pass) findStandIns(replaced map[original]bool) {
	p.standIns = map[int]bool{}
	for _, a := range p.arrivals {
		v := p.cases[a]
		if v.Repeats == nil || slices.ContainsFunc(p.surveys, func(f *survey) bool { return f.name == v.Because.File && f != p.tray.survey }) {
			continue
		}
		for _, i := range v.Repeats {
			first := original{v.entry.Identity(), a.messages[i].Digest}
			p.standIns[a.first+i], replaced[first] = !replaced[first], true
		}
	}
}

// isSnapshot reports whether the destination is to hold just what the files do now.
func (s *Source) isSnapshot() bool {
	t := s.transfer
	return !t.From.Once && (t.Name == "" || t.Deletes || t.Mode == endpoint.Replace || t.To.File != "" && !strings.HasSuffix(t.To.File, "/") && t.To.Format != "xml")
}

// wants reports whether the message at a place is for this source, and has not come before.
func (p *pass) wants(place int) bool {
	m := p.messages[place]
	v := p.cases[m.in]
	if v.barred != nil || v.Status == ledger.Reused || !takes(p.transfer.From.Type, m.kind) {
		return false
	}
	_, repeated := slices.BinarySearch(v.Repeats, place-v.first)
	return !repeated || p.standIns[place]
}

func (p *pass) origin(place int) data.Origin {
	return data.Origin{File: p.name, Line: p.messages[place].line}
}

// rejects returns those of the file, of its interchanges, and of the messages that have been refused.
func (p *pass) rejects() (rejects []data.Reject) {
	if p.tray.refused() {
		f := p.Faults[0]
		f.Detail = strings.TrimPrefix(f.Detail+"; nothing of it was loaded: have it sent again, or set lenient to load what it holds", "; ")
		return []data.Reject{reject(data.Origin{File: p.name, Line: int64(f.Line)}, []interchange.Fault{f})}
	}
	for _, f := range p.Faults {
		p.warn("%v", p.problem(f, true))
	}
	for _, a := range p.arrivals {
		v := p.cases[a]
		concerns := slices.ContainsFunc(p.messages[a.first:][:len(a.messages)], func(m sighting) bool { return takes(p.transfer.From.Type, m.kind) })
		switch {
		case !concerns:
		case v.barred != nil:
			rejects = append(rejects, data.Reject{Origin: p.origin(a.first), Key: a.Reference(), Cause: v.barred.Cause, Detail: v.barred.Detail})
		case v.Status == ledger.Reused:
			rejects = append(rejects, data.Reject{
				Origin: p.origin(a.first), Key: a.Reference(), Cause: "the interchange reuses a control reference that was accepted for other messages",
				Detail: fmt.Sprintf("%s sent %s in %s too; if this one is new, release it with sluice run --resume", v.entry.Who(), a.Reference(), v.Because.File),
			})
		}
	}
	for place, r := range p.refused {
		if p.wants(place) {
			rejects = append(rejects, p.rejectsFor(place, r)...)
		}
	}
	slices.SortStableFunc(rejects, func(a, b data.Reject) int { return int(a.Origin.Line - b.Origin.Line) })
	return rejects
}

// rejectsFor returns the transfer's own rejects of a message, or else one that says who refused it.
func (p *pass) rejectsFor(place int, r *refusal) []data.Reject {
	own := r.rejects[p.transfer.Name]
	switch m := p.message(place); {
	case r.faults != nil:
		return []data.Reject{reject(p.origin(place), r.faults)}
	case own == nil || r.by == "":
		return []data.Reject{{Origin: p.origin(place), Key: strings.TrimSpace(m.Type + " " + m.Number), Cause: "its message is rejected whole", Detail: r.reason()}}
	}
	return own
}

// each makes the rows of the messages that pick wants, and visits them in order.
func (p *pass) each(ctx context.Context, columns []int, withHead bool, pick func(place int) bool, visit func(place int, x *result[rows]) error) error {
	skip := func(number int) bool {
		place := number - 1
		return place >= len(p.messages) || !p.wants(place) || p.refused[place] != nil || !pick(place)
	}
	wanted := false
	for place := 0; place < len(p.messages) && !wanted; place++ {
		wanted = !skip(place + 1)
	}
	if !wanted {
		return nil
	}
	reader := *p.Reader
	reader.read.Skip = skip
	_, err := each(ctx, &reader, p.file, p.rowMaker(ctx, columns, withHead), func(x *result[rows]) error { return visit(x.made.place, x) })
	return err
}

// Read implements [endpoint.Source].
func (s *Source) Read(ctx context.Context, scan endpoint.Scan) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		out := &batcher{batch: data.NewBatch(len(scan.Columns)), yield: yield}
		passes, err := s.passes(ctx)
		var replaced *replacements
		if err == nil && s.inOrder {
			replaced, err = s.findReplacements(ctx, passes)
		}
		for i := 0; i < len(passes) && err == nil; i++ {
			err = passes[i].scan(ctx, scan.Columns, replaced, out)
		}
		out.finish(err)
	}
}

func (p *pass) scan(ctx context.Context, columns []int, replaced *replacements, out *batcher) error {
	waiting := p.rejects()
	rejectUpTo := func(line int64) (err error) {
		for ; err == nil && len(waiting) > 0 && (line < 0 || waiting[0].Origin.Line <= line); waiting = waiting[1:] {
			err = out.reject(waiting[0])
		}
		return err
	}
	width, read := len(columns), columns
	if replaced != nil {
		read = slices.Concat(columns, p.key)
	}
	err := p.each(ctx, read, false, func(int) bool { return true }, func(place int, x *result[rows]) error {
		from := p.origin(place)
		err := rejectUpTo(from.Line)
		if x.rejected && err == nil {
			p.inbox.refuse(p.tray, place, x.faults, p.transfer.Name, data.Reject{})
			return out.reject(reject(from, x.faults))
		}
		for _, tolerated := range x.faults {
			p.warn("%v", p.problem(tolerated, true))
		}
		p.given[place].Store(true)
		for i := 0; i < x.made.count && err == nil; i++ {
			row := x.made.values[i*len(read):][:len(read)]
			if replaced == nil || replaced.latest(row[width:]) <= p.offset+place {
				err = out.row(from, row[:width])
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return rejectUpTo(-1)
}

// A batcher hands on rows and rejects, a batch at a time.
type batcher struct {
	batch *data.Batch
	yield func(*data.Batch, error) bool
}

func (b *batcher) row(from data.Origin, row []data.Value) error {
	b.batch.Append(from, row)
	return b.handOn()
}

func (b *batcher) reject(r data.Reject) error {
	b.batch.Rejects = append(b.batch.Rejects, r)
	return b.handOn()
}

func (b *batcher) handOn() error {
	full := b.batch
	if !full.Full() {
		return nil
	}
	b.batch = full.Next()
	if !b.yield(full, nil) {
		return errStopped
	}
	return nil
}

func (b *batcher) finish(err error) {
	switch {
	case err == errStopped:
	case err != nil:
		b.yield(nil, err)
	case b.batch.Len()+len(b.batch.Rejects) > 0:
		b.yield(b.batch, nil)
	}
}

// reject describes a message by its first fault.
func reject(from data.Origin, faults []interchange.Fault) data.Reject {
	f := faults[0]
	detail := f.Place()
	if f.Detail != "" {
		detail = f.Detail + " (" + detail + ")"
	}
	if len(faults) > 1 {
		detail += fmt.Sprintf(", and %d more that sluice edi check lists", len(faults)-1)
	}
	return data.Reject{Origin: from, Key: f.Message, Column: f.Tag, Cause: f.Cause, Detail: detail}
}
