package serve

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

// checkBacklogs looks at the job's replication slots. One that nobody reads fills its server's disk.
func (j *served) checkBacklogs(ctx context.Context) error {
	backlogs, err := runner.Backlogs(ctx, j.job(), j.options(), j.store)
	if err != nil {
		return err
	}
	j.backlogs.Store(&backlogs)
	return j.noteBacklogs(ctx, backlogs)
}

// noteBacklogs alerts once on a slot that is lost or over the limit, and again only after it has come down to half of that.
func (j *served) noteBacklogs(ctx context.Context, backlogs []runner.Backlog) error {
	limit := j.job().BacklogLimit()
	troubled := func(s *standing) (all []string, fresh []runner.Backlog) {
		for _, b := range backlogs {
			known := slices.Contains(s.Backlogged, b.Slot)
			if b.Lost || b.Bytes > limit || known && b.Bytes > limit/2 {
				all = append(all, b.Slot)
				if !known {
					fresh = append(fresh, b)
				}
			}
		}
		return all, fresh
	}
	seen, err := j.standing(ctx)
	if all, _ := troubled(&seen); err != nil || slices.Equal(all, seen.Backlogged) {
		return err
	}
	defer j.changed.send()
	return j.change(ctx, func(s *standing) {
		var fresh []runner.Backlog
		s.Backlogged, fresh = troubled(s)
		for _, b := range fresh {
			j.log.Warn("replication slot is behind", "transfer", b.Transfer, "slot", b.Slot, "held_bytes", b.Bytes, "lost", b.Lost)
			j.raise(s, alert{Event: "backlog", Time: time.Now().UTC(), Slot: b.Slot, HeldBytes: b.Bytes, Text: describeBacklog(b)})
		}
	})
}

// describeBacklog goes on from the job's name.
func describeBacklog(b runner.Backlog) string {
	if b.Lost {
		return fmt.Sprintf("has lost its place in the log of the source of %s; its next run compares every row", b.Transfer)
	}
	return fmt.Sprintf("holds back %s of log in the source of %s, through the replication slot %s; run the job, or drop the slot with sluice forget",
		megabytes(b.Bytes), b.Transfer, b.Slot)
}

func megabytes(bytes int64) string {
	if bytes < 1<<20 {
		return "under 1 MB"
	}
	return words.Grouped(bytes>>20) + " MB"
}
