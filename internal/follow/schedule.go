package follow

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/runner"
)

const (
	// pollEvery is the least time between two looks that cost a run, or a request that is metered.
	pollEvery = time.Second
	// slowestPoll is the most time between two that are not metered, unless a run takes long.
	slowestPoll = 5 * time.Second
	// checkEvery is how long a transfer rests at most. Its run lets a slot move past other tables' changes, and would notice a restore.
	checkEvery, checkMeteredEvery = 30 * time.Second, 15 * time.Minute
)

// DailyPolls is the most requests a day that a follower makes of a metered service and that find nothing to do.
// It is a tenth of what Dataverse entitles one licensed user to.
const DailyPolls = 4000

// An allowance spreads DailyPolls over the day, and lets a few be saved up for the moments after a change.
type allowance struct{ next time.Time }

const (
	pollCosts  = 24 * time.Hour / DailyPolls
	savedPolls = 100
)

func (a *allowance) allows(now time.Time) bool { return !now.Before(a.next) }

func (a *allowance) spend(requests int64, now time.Time) {
	if saved := now.Add(-savedPolls * pollCosts); a.next.Before(saved) {
		a.next = saved
	}
	a.next = a.next.Add(time.Duration(requests) * pollCosts)
}

// A member is what the schedule knows of one transfer.
type member struct {
	name string
	// metered is set if any of its requests may be, and meteredSource if asking its source is.
	metered, meteredSource bool
	// more and polls are as [runner.Transfer.More] returns them.
	more  func(context.Context) (bool, error)
	polls bool

	// ran and asked are when it last did, and was. active is when it last had anything to do.
	ran, asked, active time.Time
	// idleRun is how long its last run took that had nothing to do.
	idleRun time.Duration
	// retry is when to read its rejected rows again, or zero if it has none. retryWait is the wait until then.
	retry     time.Time
	retryWait time.Duration
}

// A schedule decides which transfers are due.
type schedule struct {
	members   []*member
	allowance *allowance
	thorough  time.Time
}

func newSchedule(j *job.Job, transfers []*runner.Transfer, a *allowance) *schedule {
	isMetered := func(connection string) bool { return connection != "" && j.Connection(connection).Syntax().Metered }
	s := &schedule{allowance: a, thorough: time.Now()}
	for _, t := range transfers {
		m := &member{name: t.Job.Name, meteredSource: isMetered(t.Job.From.Connection), active: time.Now()}
		m.metered = m.meteredSource || isMetered(t.Job.To.Connection)
		if t.Plan != nil {
			m.metered = m.metered || slices.ContainsFunc(t.Plan.Lookups, func(g formula.Group) bool {
				return j.Connection(g.Table.Connection) != nil && isMetered(g.Table.Connection)
			})
		}
		s.members = append(s.members, m)
	}
	return s
}

// note takes in a cycle that began at that time.
func (s *schedule) note(transfers []*runner.Transfer, summary runner.Summary, cycle runner.Cycle, began time.Time) {
	for i, m := range s.members {
		if transfers[i].Rested() {
			continue
		}
		m.more, m.polls = transfers[i].More()
		s.noteRun(m, summary.Transfers[i], transfers[i].HasRejects(), cycle.Retry[m.name], began)
	}
}

func (s *schedule) noteRun(m *member, done runner.TransferSummary, hasRejects, retried bool, began time.Time) {
	m.ran, m.asked = began, began
	if done.Created+done.Updated+done.Deleted > 0 {
		m.active = began
	} else {
		m.idleRun = time.Duration(done.Seconds * float64(time.Second))
	}
	if m.metered && m.active != began {
		s.allowance.spend(max(done.Requests+done.Rejected, 1), began)
	}
	// A row is often rejected only because its parent is one cycle behind.
	switch {
	case !hasRejects:
		m.retry, m.retryWait = time.Time{}, 0
	case m.retry.IsZero(), !retried && done.Rejected > 0 && m.retryWait > pollEvery:
		m.retry, m.retryWait = began.Add(pollEvery), pollEvery
	case retried:
		m.retryWait = min(2*m.retryWait, m.restsAtMost())
		m.retry = began.Add(m.retryWait)
	}
}

func (m *member) restsAtMost() time.Duration {
	if m.metered {
		return checkMeteredEvery
	}
	return checkEvery
}

// pollInterval grows with the time since there was anything to do.
func (m *member) pollInterval(now time.Time) time.Duration {
	interval := max(now.Sub(m.active)/5, pollEvery)
	if !m.metered {
		return min(interval, slowestPoll)
	}
	return min(interval, pollCosts)
}

// due asks the sources what they may be asked by now, and returns the cycle that follows.
func (s *schedule) due(ctx context.Context, now time.Time) (runner.Cycle, error) {
	cycle := runner.Cycle{Due: map[string]bool{}, Retry: map[string]bool{}}
	allowed := s.allowance.allows(now)
	for _, m := range s.members {
		mayRun, interval, rested := allowed || !m.metered, m.pollInterval(now), now.Sub(m.ran)
		cycle.Retry[m.name] = mayRun && !m.retry.IsZero() && !now.Before(m.retry)
		// A source that is read whole is left alone for most of the time.
		due := cycle.Retry[m.name] || mayRun && (rested >= max(m.restsAtMost(), 4*m.idleRun) || m.polls && rested >= max(interval, 4*m.idleRun))
		if !due && m.more != nil && (!m.meteredSource || allowed && now.Sub(m.asked) >= interval) {
			var err error
			due, err = m.more(ctx)
			if err != nil {
				return cycle, fmt.Errorf("%s: %w", m.name, err)
			}
			if !due {
				m.asked = now
			}
			if !due && m.meteredSource {
				s.allowance.spend(1, now)
			}
		}
		if due {
			cycle.Due[m.name] = true
		}
	}
	if len(cycle.Due) > 0 && now.Sub(s.thorough) >= checkEvery {
		cycle.Thorough, s.thorough = true, now
	}
	return cycle, nil
}

// caughtUp returns a time before which every transfer has sent its changes.
func (s *schedule) caughtUp() time.Time {
	oldest := time.Now()
	for _, m := range s.members {
		seen := m.asked
		if m.polls {
			seen = m.ran
		}
		if seen.Before(oldest) {
			oldest = seen
		}
	}
	return oldest
}

// active returns when any transfer last had anything to do.
func (s *schedule) active() (latest time.Time) {
	for _, m := range s.members {
		if m.active.After(latest) {
			latest = m.active
		}
	}
	return latest
}
