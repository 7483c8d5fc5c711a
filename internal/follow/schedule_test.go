package follow

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/runner"
)

// day plays a schedule for a day with no change, and returns how often it ran the member and asked its source.
func day(t *testing.T, m *member, requestsOfARun int64) (runs, asks int64) {
	start := time.Now()
	s := &schedule{members: []*member{m}, allowance: new(allowance), thorough: start}
	m.name, m.ran, m.asked, m.active = "t", start, start, start
	if !m.polls {
		m.more = func(context.Context) (bool, error) {
			asks++
			return false, nil
		}
	}
	for now := start; now.Sub(start) < 24*time.Hour; now = now.Add(quietPoll) {
		cycle, err := s.due(t.Context(), now)
		if err != nil {
			t.Fatal(err)
		}
		if cycle.Due["t"] {
			runs++
			s.noteRun(m, runner.TransferSummary{Counts: progress.Counts{Requests: requestsOfARun}}, false, false, now)
		}
	}
	return runs, asks
}

func TestAMeteredServiceIsPolledWithinItsShare(t *testing.T) {
	for name, m := range map[string]*member{
		"its changes":                   {metered: true, meteredSource: true},
		"a file that is loaded into it": {metered: true, polls: true},
		"a log that is loaded into it":  {metered: true},
	} {
		const requestsOfARun = 5
		runs, asks := day(t, m, requestsOfARun)
		if !m.meteredSource {
			asks = 0
		}
		if spent := runs*requestsOfARun + asks; spent > DailyPolls+savedPolls+requestsOfARun || runs < 48 {
			t.Errorf("%s: %d requests in a day, for %d runs", name, spent, runs)
		}
	}
}

func TestAQuietLogIsAskedOftenAndRunSeldom(t *testing.T) {
	runs, asks := day(t, &member{}, 5)
	if runs > int64(24*time.Hour/checkEvery) || asks < 300_000 {
		t.Errorf("%d runs and %d questions in a day", runs, asks)
	}
}

func TestRejectsAreRetriedSoonAndThenLessOften(t *testing.T) {
	s, m, now := &schedule{allowance: new(allowance)}, new(member), time.Now()
	rejected := runner.TransferSummary{Counts: progress.Counts{Rejected: 1}}
	var waits []time.Duration
	for _, retried := range []bool{false, true, true, true, true, true, true, false} {
		s.noteRun(m, rejected, true, retried, now)
		waits = append(waits, m.retry.Sub(now))
	}
	if got := fmt.Sprint(waits); got != "[1s 2s 4s 8s 16s 30s 30s 1s]" {
		t.Errorf("the waits are %s", got)
	}
}
