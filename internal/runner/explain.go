package runner

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/explain"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/state"
)

// An inspector maps rows and compares records for a run that is not to be executed.
type inspector struct {
	job       *job.Job
	selection *selection
	session   *session
	planner   *planner
	syncs     *syncSet
}

// inspect opens the state, and plans the transfers of the options against all of their sources' files. The run is not to be executed.
func inspect(ctx context.Context, j *job.Job, opts Options) (*Run, error) {
	opts.Shard, opts.Options, opts.verifying = data.Shard{}, engine.Options{}, true
	r, err := Prepare(ctx, withAllFiles(j), opts)
	if err != nil {
		return nil, err
	}
	r.session.state, err = ReadState(ctx, j, opts.State)
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// withAllFiles returns the job reading also the files that it has taken once.
func withAllFiles(j *job.Job) *job.Job {
	whole := *j
	whole.Transfers = slices.Clone(j.Transfers)
	for i := range whole.Transfers {
		whole.Transfers[i].From.Once = false
	}
	return &whole
}

// mapperOf plans a transfer afresh, and returns what maps its rows. Its inputs stay open until done is called.
func (in *inspector) mapperOf(ctx context.Context, name string) (c mapper.Config, done func(), err error) {
	planned := in.selection.transfers[slices.IndexFunc(in.selection.transfers, func(t *Transfer) bool { return t.Job.Name == name })]
	whole := *planned.Job
	whole.From.Once = false
	t := &Transfer{Job: &whole, From: planned.From, destination: planned.destination, target: planned.target, stdin: planned.stdin}
	err = in.planner.plan(ctx, t, false)
	if err == nil && t.Plan == nil {
		err = fault.Invalidf(whole.At("from"), "%s has no rows", t.From)
	}
	if err != nil {
		t.inputs.close()
		return c, nil, err
	}
	reading := forReading(in.job, in.session.state, t)
	return mapper.Config{Plan: reading.Plan, Fetcher: reading.Fetcher, Rejects: reading.Rejects, Settled: true}, t.inputs.close, nil
}

// SourceLines returns the source row of each of a transfer's rejects, or nil for one that the source no longer shows.
func (r *Run) SourceLines(ctx context.Context, transfer string, rejects []data.Reject) ([][]explain.Cell, error) {
	if r.job.Transfer(transfer).Sync != nil { // its rows are mended where they are
		return make([][]explain.Cell, len(rejects)), nil
	}
	c, done, err := r.inspector().mapperOf(ctx, transfer)
	if err != nil {
		return nil, err
	}
	defer done()
	return explain.Lines(ctx, c, rejects)
}

// SourceLines is [Run.SourceLines] for a job that is not open.
func SourceLines(ctx context.Context, j *job.Job, opts Options, transfer string, rejects []data.Reject) ([][]explain.Cell, error) {
	opts.Transfers = []string{transfer}
	if t := j.Transfer(transfer); t.From.File == job.Stdio {
		return nil, fault.Invalidf(t.At("from"), "standard input cannot be read again")
	}
	r, err := inspect(ctx, j, opts)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return r.SourceLines(ctx, transfer, rejects)
}

// Explain says why one row of a transfer is as it is, or is missing.
func Explain(ctx context.Context, j *job.Job, opts Options, transfer string, q explain.Question) (e explain.Explanation, err error) {
	opts.Transfers = []string{transfer}
	r, err := inspect(ctx, j, opts)
	if err != nil {
		return e, err
	}
	defer r.Close()
	t := r.Transfers[0]
	if t.sync != nil {
		return r.inspector().explainSync(ctx, transfer, q)
	}
	var subject explain.Subject
	var done func()
	subject.Mapper, done, err = r.inspector().mapperOf(ctx, transfer)
	if err != nil {
		return e, err
	}
	defer done()
	subject.Stream, err = r.session.state.Peek(ctx, r.selection.stateName(t))
	if err != nil {
		return e, err
	}
	subject.Rejects, err = Rejects(ctx, r.session.state, j, t.Job, false)
	if err != nil {
		return e, err
	}
	subject.Runs, err = History{r.session.state, j}.runsOf(ctx, t.Job, subject.Stream)
	if err != nil {
		return e, err
	}
	return explain.Row(ctx, subject, q)
}

// runsOf returns a transfer's latest runs, and all that have a journal, latest first.
func (h History) runsOf(ctx context.Context, t *job.Transfer, stream *state.Stream) (runs []explain.Run, err error) {
	const latest = 100
	journalled, err := h.Store.JournalledRuns(ctx, []*state.Stream{stream})
	if err != nil {
		return nil, err
	}
	unmet := map[string]bool{}
	for _, id := range journalled {
		unmet[id] = true
	}
	for record, err := range h.Records(ctx, state.RunFilter{}) {
		if err != nil || len(runs) >= latest && len(unmet) == 0 {
			return runs, err
		}
		id := record.Summary.Run
		if s, _, found := h.partIn(record, t); found && s.Read > 0 || unmet[id] {
			runs = append(runs, explain.Run{ID: id, Ended: record.Ended, Counts: s.Counts, Undone: record.Undone, Journalled: unmet[id]})
		}
		delete(unmet, id)
	}
	return runs, nil
}
