package runner

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/misses"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/state"
)

// A recorder makes the record of a run, while it goes on and when it has ended.
type recorder struct {
	job       *job.Job
	opts      Options
	transfers []*Transfer
	began     time.Time
	timeline  timeline
	// earlier is how far other attempts at the run have got, or nil if this is the first.
	earlier *Record
	// work is the same for a run and the one that resumes it.
	work string

	// cycle is set for a run that enters the history only if it changes anything, and listed once it has.
	cycle, listed bool
	// outcome is its own, and previous that of the cycle before.
	outcome, previous outcome
}

// Record returns the record of a run whose last attempt ended with that summary.
func (r *Run) Record(s Summary) Record { return r.recorder.final(s) }

// Glance returns the record of a run that is being executed, as far as it has got.
func (r *Run) Glance() Record { return r.recorder.soFar() }

func (rc *recorder) newRecord(s Summary) Record {
	return Record{Summary: s, Timeline: rc.timeline.until(s.Seconds), Ended: time.Now().UTC(), Limit: rc.opts.Limit, Shard: rc.opts.Shard}
}

func (rc *recorder) final(s Summary) Record {
	record := rc.newRecord(s)
	for _, t := range rc.transfers {
		record.Transfers = append(record.Transfers, TransferRecord{
			From: t.From, To: t.To, Address: rc.job.Address(t.Job.Destination()), Mapping: t.mapping(), Causes: commonest(t.causes), KeyLabels: t.keyLabels,
		})
	}
	// Summaries go to logs and to the API, so the values stay beside them.
	record.Summary.Transfers = slices.Clone(s.Transfers)
	for i := range min(len(s.Transfers), len(record.Transfers)) {
		record.Transfers[i].Missed = s.Transfers[i].Missed
		record.Summary.Transfers[i].Missed = misses.Commonest(s.Transfers[i].Missed, 0)
	}
	return rc.withEarlier(record)
}

func (rc *recorder) soFar() Record {
	record := rc.newRecord(Summary{Started: rc.began.UTC(), Status: Running, Seconds: rounded(time.Since(rc.began).Seconds())})
	for _, t := range rc.transfers {
		now := t.Progress.Status()
		s := TransferSummary{Name: t.Job.Name, Status: Running, Counts: now.Counts}
		select {
		case <-t.done:
			s.Status = statusOf(context.Background(), t.err)
		default:
			if now.Phase == progress.Waiting {
				s.Status = Waiting
			} else if now.Waiting > 0 && now.InFlight == 0 {
				s.Notes = []string{now.Next.Reason}
			}
		}
		record.Summary.Transfers = append(record.Summary.Transfers, s)
		record.Transfers = append(record.Transfers, TransferRecord{From: t.From, To: t.To, Address: rc.job.Address(t.Job.Destination())})
	}
	return rc.withEarlier(record)
}

// record stores how a run by itself has ended.
func (rc *recorder) record(ctx context.Context, store *state.Store, id string, s Summary, failure error) error {
	if rc.opts.Within != nil {
		return nil
	}
	record := rc.final(s)
	if failure != nil {
		record.Problem = fault.Brief(failure)
	}
	rc.outcome = outcomeOf(s)
	if rc.cycle {
		return rc.recordCycle(ctx, store, id, record)
	}
	return store.RecordRun(ctx, id, record.encode(), s.Status == OK)
}
