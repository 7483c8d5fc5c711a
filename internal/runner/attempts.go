package runner

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/state"
)

const (
	// checkpointEvery is how often the counts are stored while they change, and so how much of them a kill can lose.
	checkpointEvery = 100 * time.Millisecond
	// heartbeat is how often they are stored while they do not.
	heartbeat = 2 * time.Second
)

// KeepTelling passes a changing record to tell, whenever it has news, until it is stopped.
func KeepTelling(ctx context.Context, snapshot func() Record, tell func(Record)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var telling sync.WaitGroup
	telling.Go(func() {
		var told Record
		for pace.Sleep(ctx, checkpointEvery) == nil {
			now := snapshot()
			if now.Summary.Total() != told.Summary.Total() || now.Stall != told.Stall || now.Ended.Sub(told.Ended) >= heartbeat {
				tell(now)
				told = now
			}
		}
	})
	return func() {
		cancel()
		telling.Wait()
	}
}

// keepRecorded takes up the record of earlier attempts, and stores this one's
// as it goes, for the console and in case the process is killed. The run is to go on under the context that it returns.
func (rc *recorder) keepRecorded(ctx context.Context, store *state.Store, id string) (_ context.Context, stop func(), err error) {
	if rc.opts.Within != nil || rc.opts.DryRun {
		return ctx, func() {}, nil
	}
	if rc.cycle {
		ctx, stop = rc.keepCycleRecorded(ctx, store, id)
		return ctx, stop, nil
	}
	for run, err := range store.Runs(ctx, rc.job.Name, state.RunFilter{ID: id}) {
		if err == nil && run.Attempts > 1 {
			rc.earlier = new(Record)
			*rc.earlier, err = decodeRecord(run)
		}
		if err != nil {
			return ctx, nil, err
		}
	}
	stalls := new(pace.Stalls)
	snapshot := func() Record {
		record := rc.soFar()
		record.Stall = stalls.Reason()
		return record
	}
	if err := store.RecordRun(ctx, id, snapshot().encode(), false); err != nil {
		return ctx, nil, err
	}
	return pace.WithStalls(ctx, stalls), KeepTelling(ctx, snapshot, func(record Record) {
		_ = store.RecordProgress(ctx, id, record.encode()) // the run itself meets any failure
	}), nil
}

// withEarlier returns the record of this attempt together with those before it.
func (rc *recorder) withEarlier(record Record) Record {
	if rc.earlier == nil {
		return record
	}
	before := rc.earlier.Summary
	record.Summary.Transfers = slices.Clone(record.Summary.Transfers)
	for i, t := range rc.transfers {
		k := slices.IndexFunc(before.Transfers, func(was TransferSummary) bool { return was.Name == t.Job.Name })
		if k >= 0 {
			record.Summary.Transfers[i].carry(before.Transfers[k], t.Job)
		}
		record.Summary.Transfers[i].countAsCreated(t.Progress.Landed.Load())
	}
	record.Timeline = joinTimelines(rc.earlier.Timeline, before.Seconds, record.Timeline)
	// The attempts are laid end to end, with no time between them.
	record.Summary.Started = record.Summary.Started.Add(-duration(before.Seconds))
	record.Summary.Seconds = rounded(record.Summary.Seconds + before.Seconds)
	return record
}

// carry adds what earlier attempts wrote. This one has met those rows again, as unchanged, or is yet to.
func (s *TransferSummary) carry(before TransferSummary, t *job.Transfer) {
	created, updated := before.Created, before.Updated
	readsOnlyNews := (t.From.Once || t.From.Watermark != "") && before.Status == OK
	switch {
	case isWrittenAnew(t):
		created, updated = 0, 0
	case s.Status == OK && !readsOnlyNews: // any that it has not met were never published, or have changed again
		created = min(created, s.Unchanged)
		updated = min(updated, s.Unchanged-created)
	}
	met := min(created+updated, s.Unchanged)
	unmet := created + updated - met
	s.Counts.Add(progress.Counts{
		Read: unmet, Created: created, Updated: updated, Unchanged: -met, Pending: -min(unmet, s.Pending),
		Deleted: before.Deleted, Overwritten: before.Overwritten, Requests: before.Requests, Throttled: before.Throttled,
	})
	s.Seconds = rounded(s.Seconds + before.Seconds)
}

// countAsCreated moves rows that this attempt found there, as it left them or had to finish them.
func (s *TransferSummary) countAsCreated(rows int64) {
	unchanged := min(rows, s.Unchanged)
	updated := min(rows-unchanged, s.Updated)
	s.Counts.Add(progress.Counts{Created: unchanged + updated, Unchanged: -unchanged, Updated: -updated})
}

// isWrittenAnew reports whether each attempt replaces the whole destination, as it ends.
func isWrittenAnew(t *job.Transfer) bool {
	return t.Mode == endpoint.Replace || t.To.File != "" && !strings.HasSuffix(job.WithoutQuery(t.To.File), "/")
}

// cutOff makes a record of progress that of a run which was killed.
func (r *Record) cutOff(j *job.Job) {
	r.Summary.Status, r.Stall = Interrupted, ""
	for i := range r.Summary.Transfers {
		s := &r.Summary.Transfers[i]
		if s.Status != Running && s.Status != Waiting {
			continue
		}
		s.Status, s.Notes = Interrupted, nil
		if t := j.Transfer(s.Name); t != nil && isWrittenAnew(t) {
			s.Counts.Add(progress.Counts{Read: -s.Created, Created: -s.Created, Pending: s.Created})
		}
	}
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
