package runner

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/state"
)

// A History is the runs of a job, whether they were scheduled or run by hand.
type History struct {
	Store *state.Store
	Job   *job.Job
}

// Records yields the runs that pass the filter, newest first. A run that serve has under way has only a status.
func (h History) Records(ctx context.Context, filter state.RunFilter) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for run, err := range h.Store.Runs(ctx, h.Job.Name, filter) {
			var record Record
			if err == nil {
				record, err = h.read(ctx, run)
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
	}
}

// read decodes a run, and tells one that is under way from one that was killed.
func (h History) read(ctx context.Context, run state.Run) (Record, error) {
	record, err := decodeRecord(run)
	if err != nil || record.Summary.Status != Running || run.Served {
		return record, err
	}
	alive, err := h.isAlive(ctx, record)
	if err != nil || alive {
		return record, err
	}
	// It may have ended well since it was read.
	for run, err := range h.Store.Runs(ctx, h.Job.Name, state.RunFilter{ID: run.ID}) {
		if err == nil {
			record, err = decodeRecord(run)
		}
		if err != nil {
			return record, err
		}
	}
	if record.Summary.Status == Running {
		record.cutOff(h.Job)
	}
	return record, nil
}

// isAlive reports whether the process of a run still has its transfers.
func (h History) isAlive(ctx context.Context, record Record) (bool, error) {
	silence := time.Since(record.Ended)
	if len(record.Transfers) == 0 { // it is about to store its first record
		return silence < heartbeat, nil
	}
	if silence > 2*time.Minute { // whoever has them now is another run
		return false, nil
	}
	name := state.Name{Job: h.Job.Name, Transfer: record.Summary.Transfers[0].Name, Address: record.Transfers[0].Address}
	return h.Store.IsOwned(ctx, name, record.Shard)
}

// Find returns the run with that id or, if it is empty, the job's last into its present destinations.
func (h History) Find(ctx context.Context, id string) (Record, error) {
	for record, err := range h.Records(ctx, state.RunFilter{ID: id}) {
		if err != nil || id != "" || h.isOurs(record) {
			return record, err
		}
	}
	if id != "" {
		return Record{}, fault.Invalidf(fault.Pos{}, "the state has no run %s of job %s", id, h.Job.Name)
	}
	return Record{}, fault.Invalidf(fault.Pos{}, "job %s has not run into these destinations", h.Job.Name).WithFix("run it first, or name its state with --state")
}

// Latest returns that many runs, or all if it is 0, latest first. Of a job with environments, it returns those of the one in use.
func (h History) Latest(ctx context.Context, n int) (records []Record, err error) {
	for record, err := range h.Records(ctx, state.RunFilter{}) {
		if err != nil || n > 0 && len(records) == n {
			return records, err
		}
		elsewhere := h.Job.Environments != nil && (!h.isOurs(record) || record.Summary.Environment != "" && h.Job.Environment.Name != "" && record.Summary.Environment != h.Job.Environment.Name)
		if !elsewhere {
			records = append(records, record)
		}
	}
	return records, nil
}

// isOurs reports whether a run was into the job's present destinations, as far as it says.
func (h History) isOurs(record Record) bool {
	return len(record.Transfers) == 0 || slices.ContainsFunc(h.Job.Transfers, func(t job.Transfer) bool {
		address := h.Job.Address(t.Destination())
		return slices.ContainsFunc(record.Transfers, func(was TransferRecord) bool { return was.Address == address || was.Address == "" })
	})
}

// partIn returns what a transfer did in a run. A run that never got as far as its transfers speaks for all of them.
func (h History) partIn(record Record, t *job.Transfer) (s TransferSummary, was TransferRecord, found bool) {
	if len(record.Transfers) == 0 {
		return TransferSummary{Name: t.Name, Status: record.Summary.Status}, TransferRecord{}, true
	}
	address := h.Job.Address(t.Destination())
	for i, s := range record.Summary.Transfers {
		was := record.Transfers[i]
		renamed := h.Job.Transfer(s.Name) == nil && was.From == h.Job.Describe(t.From.End)
		if (s.Name == t.Name || renamed) && (was.Address == address || was.Address == "") {
			return s, was, true
		}
	}
	return s, was, false
}

// mayHaveChanged reports whether a run may have written to a transfer's destination.
func (h History) mayHaveChanged(record Record, t *job.Transfer) bool {
	for i, s := range record.Summary.Transfers {
		wrote := s.Created+s.Updated+s.Deleted > 0 || s.Status == Interrupted || s.Status == Running
		if wrote && record.Transfers[i].Address == h.Job.Address(t.Destination()) {
			return true
		}
	}
	return false
}
