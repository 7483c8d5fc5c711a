package runner

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/loads"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/words"
)

// openOwnSource opens a transfer's source. Of files that are taken once it opens
// those that are chosen or, until they are, the last. It returns nil if there are none.
func (p *planner) openOwnSource(ctx context.Context, t *Transfer) (endpoint.Source, error) {
	from := t.Job.From
	from.Transfer = t.Job.Name
	if from.File == job.Stdio {
		return p.opener.openStdin(ctx, t)
	}
	if !from.Once {
		if err := p.awaitWriters(ctx, from); err != nil {
			return nil, err
		}
		if from.File != "" && t.Job.Deletes {
			listed, _ := p.opener.files.List(ctx, from, false) // opening it says what is wrong
			t.inputs.files = p.describeFiles(from, listed)
		}
		// Transfers that read the same messages must read the same files.
		if p.opener.files.Desk().Reads(from) && p.selection.writer(from) == nil {
			listed, err := p.listAll(ctx, t)
			if err != nil {
				return nil, err
			}
			return p.opener.openFiles(ctx, from, listed, t.Progress.Warn)
		}
		return p.opener.openSource(ctx, from, t.Progress.Warn)
	}
	if t.untaken.parts != nil {
		return p.opener.openFiles(ctx, from, t.untaken.parts, t.Progress.Warn)
	}
	// The latest file shows the columns, unless the source's map rejects it.
	listed, err := p.listOnce(ctx, t)
	if err != nil {
		return nil, err
	}
	var source endpoint.Source
	for i := range slices.Backward(listed) {
		source, err = p.opener.openFiles(ctx, from, listed[i:i+1], t.Progress.Warn)
		if !errors.Is(err, driver.ErrAllRejected) {
			break
		}
	}
	return source, err
}

// awaitWriters waits until a source's files are complete. Those that the run writes appear whole.
func (p *planner) awaitWriters(ctx context.Context, from job.From) error {
	if from.File == "" || p.selection.writer(from) != nil {
		return nil
	}
	return fault.At(from.At("file"), p.opener.files.Await(ctx, from))
}

func (p *planner) listOnce(ctx context.Context, t *Transfer) ([]driver.File, error) {
	from := t.Job.From
	list := func() ([]driver.File, error) { return p.opener.files.List(ctx, from, true) }
	if t.stream == nil && p.selection.writer(from) != nil {
		listed, err := list() // there may be more by the time that it runs
		return listed, fault.At(from.At("file"), err)
	}
	// Transfers that read one folder, such as orders and their lines, take the same files.
	listed, err := p.listings.Get(p.job.Path(from.File), list)
	return listed, fault.At(from.At("file"), err)
}

// listAll returns the files of a source of messages that reads them all.
func (p *planner) listAll(ctx context.Context, t *Transfer) ([]driver.File, error) {
	from := t.Job.From
	listed, err := p.messageListings.Get(p.job.Path(from.File), func() ([]driver.File, error) { return p.opener.files.List(ctx, from, false) })
	return listed, fault.At(from.At("file"), err)
}

func (p *planner) describeFiles(from job.From, listed []driver.File) (described []engine.File) {
	for _, f := range listed {
		described = append(described, engine.File{
			File:   loads.File{Name: f.Short, Size: f.Size(), Stamp: f.Stamp()},
			Origin: f.Name, Version: f.Version, Lines: p.opener.files.HasLines(from, f), Chunk: f.IsChunk(), Content: f,
			Messages: p.opener.files.Desk().Reads(from),
		})
	}
	return described
}

// untaken are the files that a transfer is to take, if it takes each once.
type untaken struct {
	parts []driver.File
	files []engine.File
}

// chooseFiles plans a transfer against the files that it has not taken. With none, it has no plan.
func (ld *loader) chooseFiles(ctx context.Context, t *Transfer, probing bool) error {
	listed, err := ld.planner.listOnce(ctx, t)
	if err != nil {
		return err
	}
	// Choosing needs a plan, and JSON with no rows gives none.
	for i := len(listed) - 1; i >= 0 && t.Plan == nil; i-- {
		t.untaken = untaken{parts: listed[i : i+1]}
		if err := ld.planner.plan(ctx, t, false); err != nil {
			return err
		}
	}
	if t.Plan == nil || len(listed) == 0 {
		t.Plan = nil
		return nil
	}
	run := ld.forEngine(t)
	run.Once = ld.planner.describeFiles(t.Job.From, listed)
	if probing {
		run.Progress = new(progress.Tracker)
	}
	chosen, spent, err := engine.Untaken(ctx, run, probing)
	if err == nil && !ld.opts.DryRun {
		err = t.removeChunks(ctx, spent)
	}
	if err != nil || chosen == nil {
		t.inputs.close()
		t.Plan, t.untaken = nil, untaken{}
		return err
	}
	origins := map[string]bool{}
	for _, f := range chosen {
		origins[f.Origin] = true
	}
	t.untaken = untaken{slices.DeleteFunc(slices.Clone(listed), func(p driver.File) bool { return !origins[p.Name] }), chosen}
	return ld.planner.plan(ctx, t, false)
}

// removeChunks removes those that are past their retention. One that cannot be removed does not stop the load.
func (t *Transfer) removeChunks(ctx context.Context, spent []engine.File) error {
	if len(spent) == 0 {
		return nil
	}
	g, removing := errgroup.WithContext(ctx)
	g.SetLimit(opensAtOnce)
	for _, f := range spent {
		g.Go(func() error { return f.Content.(driver.File).Remove(removing) })
	}
	if err := g.Wait(); err != nil {
		t.Progress.Warn("chunks past their retention could not be removed: " + err.Error())
		return context.Cause(ctx)
	}
	t.Progress.Warn("removed " + words.Plural(len(spent), "chunk") + " after the retention")
	return nil
}
