package engine

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/spill"
)

// A run is one attempt at a transfer. It takes the steps in order, and hands each part what it needs.
type run struct {
	*task
	memory  *memory
	scanner *scanner
	output  *output
	nests   []*write.Nest
	written write.Written
	// sending outlives the run's context by the grace period.
	sending context.Context
}

func newRun(t *task) *run {
	r := &run{task: t, output: &output{task: t}}
	r.written.IDs = write.NewIDs(t.Plan)
	r.memory = newMemory(t, r.output)
	r.scanner = &scanner{task: t, watermark: r.memory.watermark}
	return r
}

func (r *run) run(ctx context.Context) (err error) {
	defer r.memory.close()
	if err := r.checkOptions(); err != nil {
		return err
	}
	defer func() {
		err = cmp.Or(err, r.rejects.Flush(ctx))
		err = cmp.Or(err, r.output.close())
		for _, n := range r.nests {
			err = cmp.Or(err, n.Close())
		}
	}()

	var s *scanned
	if len(r.load.Key) == 0 && !r.appending() {
		s, err = r.stream(ctx)
	} else {
		s, err = r.scanAndDeliver(ctx)
	}
	if err != nil {
		if r.output.sink != nil && r.output.sink.Deferred() && !r.output.committed {
			r.Progress.Unwrite()
		}
		return err
	}
	return r.finish(ctx, s)
}

// scanAndDeliver reads the whole source before it writes, so that each key's winner is known.
func (r *run) scanAndDeliver(ctx context.Context) (*scanned, error) {
	file := spill.New(r.State.Dir())
	defer file.Close()
	s, rows, planner, err := r.scanAll(ctx, file)
	if err != nil {
		return nil, err
	}
	result, err := r.choose(ctx, s, rows, planner)
	if err != nil {
		return nil, err
	}
	if result == nil { // the whole source has been appended before
		r.Progress.Unchanged.Add(int64(rows.count))
		return s, nil
	}
	planned := &plannedRows{task: r.task, rows: rows, decided: result, intake: r.memory.intake}
	if err := r.deliver(ctx, s, planned); err != nil {
		return nil, err
	}
	if err := r.output.commit(ctx); err != nil {
		return nil, err
	}
	if err := r.secondPass(ctx, planned); err != nil {
		return nil, err
	}
	if err := planned.findDoubles(ctx, &r.written, r.memory.watermark); err != nil {
		return nil, err
	}
	if err := r.memory.witnesses.remember(ctx); err != nil {
		return nil, err
	}
	return s, r.memory.rememberLastRows(ctx, rows, result)
}

// newWriter returns a writer to an open output, for that many rows, or -1 if that is not known.
func (r *run) newWriter(ctx context.Context, out *output, rows int) *write.Writer {
	m, parts := r.memory, out.writerParts(r.sending)
	parts.Retry, parts.Written = m.watermark.retry, &r.written
	parts.Full, parts.Resume, parts.Empty, parts.Rewound = r.Full, r.Resume, m.empty, m.rewound
	parts.Witnesses, parts.Nests, parts.SharedRows = m.witnesses, r.nests, r.neighboursRows
	if r.appending() {
		parts.Appender = appendIntake{m.intake}
	}
	return write.New(ctx, rows, parts)
}

// scanAll audits the state, and reads the source into a row file and a change planner.
func (r *run) scanAll(ctx context.Context, file *spill.File) (s *scanned, rows *rowFile, planner *mirror.ChangePlanner, err error) {
	planner = mirror.NewChangePlanner(file, mirror.Rules{Ranked: r.load.Newest >= 0, Repeats: r.appending(), Spelled: mapper.SpelledKey(r.load)})
	rows = r.newRowFile(file)

	g, scanning := errgroup.WithContext(ctx)
	if r.Plan.Watermark < 0 { // only a watermark makes the scan depend on what the audit finds
		g.Go(func() error { return r.memory.audit(scanning) })
	} else if err := r.memory.audit(ctx); err != nil {
		return nil, nil, nil, err
	}
	table := r.newReadout(rows)
	g.Go(func() (err error) {
		s, err = r.scanner.scan(scanning, func(c *chunk) error {
			if err := rows.add(c, planner); err != nil {
				return err
			}
			return table.follow(scanning, g)
		})
		return err
	})
	err = g.Wait()
	if table.stored != nil {
		r.memory.adoptReadout(table.stored)
	}
	return s, rows, planner, err
}

// choose decides which rows to send. It returns nil if the source has been appended before.
func (r *run) choose(ctx context.Context, s *scanned, rows *rowFile, planner *mirror.ChangePlanner) (*mirror.Result, error) {
	if r.appending() {
		r.memory.closeSnapshot()
		return appendIntake{r.memory.intake}.beginAppend(ctx, s, rows, planner)
	}
	if r.Once != nil {
		if err := r.memory.intake.beginFiles(ctx); err != nil {
			return nil, err
		}
	}
	if err := r.memory.adoptFileMark(ctx, rows); err != nil {
		return nil, err
	}
	if err := r.memory.narrowKnown(ctx, s); err != nil {
		return nil, err
	}
	return planner.Resolve(ctx, r.memory.known, r.Plan.Mirror || r.memory.readOut, rows.waiting)
}

// finish moves the marks, now that every row has settled.
func (r *run) finish(ctx context.Context, s *scanned) error {
	r.Progress.ClaimNested()
	if c := r.Progress.Counts(); c.Pending != 0 {
		return fmt.Errorf("%d of the rows read are unaccounted for, which is a fault in Sluice; running again is safe", c.Pending)
	}
	if err := r.rejects.Flush(ctx); err != nil {
		return err
	}
	err := r.memory.endWriting(ctx)
	if err == nil && r.memory.intake != nil {
		err = r.memory.intake.finish(ctx, s)
	}
	if err == nil && r.Plan.Watermark >= 0 && !s.limited {
		err = r.memory.watermark.advance(ctx, s)
	}
	if err != nil {
		return err
	}
	read := map[string]bool{}
	for _, f := range r.Once {
		read[f.Origin] = true
	}
	r.Progress.NoteOverwritten()
	retried := !s.limited && r.memory.watermark.retried()
	err = r.State.Finish(ctx, func(old data.Reject) bool { return retried && (r.Once == nil || read[old.Origin.File]) })
	return cmp.Or(err, s.heldDeletes)
}

// stream writes rows as they are read. That needs no key and no log, as
// the destination shows nothing until it is complete.
func (r *run) stream(ctx context.Context) (*scanned, error) {
	err := r.memory.audit(ctx)
	if err == nil && r.Once != nil {
		err = r.memory.intake.beginFiles(ctx)
	}
	if err == nil {
		err = r.output.open(ctx)
	}
	if err != nil {
		return nil, err
	}
	w := r.newWriter(ctx, r.output, -1)
	s, err := r.scanner.scan(w.Context(), func(c *chunk) error { return w.MergeBatch(c.rows) })
	if err := w.Finish(err); err != nil {
		return nil, err
	}
	return s, r.output.commit(ctx)
}
