package serve

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/words"
)

// noteNews alerts on what has happened since the history was last looked at, unless another worker has.
func (j *served) noteNews(ctx context.Context, seen standing, f findings) error {
	before, err := j.shared.Rejects(ctx)
	if err != nil {
		return err
	}
	fresh := f.rejects.countNew(before)
	var s standing
	var byHand []runner.Record
	err = j.shared.Change(ctx, &s, func(e state.JobEditor) error {
		byHand = nil
		if s.Noted != seen.Noted {
			return nil
		}
		for _, a := range s.alertsOn(f, fresh) {
			j.raise(&s, a)
		}
		since := later(s.Counted, j.server.started)
		for _, r := range f.recent {
			if !r.Served && r.Ended.After(since) {
				byHand, s.Counted = append(byHand, r), later(s.Counted, r.Ended)
			}
		}
		s = s.with(f)
		s.Noted = f.version
		return e.SetRejects(f.rejects)
	})
	if err != nil {
		return err
	}
	for _, r := range byHand {
		j.server.metrics.countRun(r.Summary)
		if r.Summary.Status == runner.OK { // until then it will be resumed, and its counts carried on
			j.server.metrics.countRows(r.Summary)
		}
	}
	return nil
}

// alertsOn returns what is news in the findings. A job that fails in the same way every five minutes is news once.
func (s standing) alertsOn(f findings, freshRejects int64) (alerts []alert) {
	now, wasFailing := f.last, s.Last.failed()
	switch stalled := s.Stalled == now.Run && s.Last.Run != now.Run; {
	case now.failed() && (!wasFailing || now.Error != s.Last.Error):
		alerts = append(alerts, alert{Event: "failed", Run: now.Run, Time: now.Ended, Text: "failed: " + now.Error, Error: now.Error})
	case now.Status == runner.OK && (wasFailing || stalled):
		alerts = append(alerts, alert{Event: "recovered", Run: now.Run, Time: now.Ended, Text: "has succeeded again"})
	}
	if freshRejects > 0 {
		alerts = append(alerts, alert{
			Event: "rejects", Run: now.Run, Time: now.Ended, NewRejects: freshRejects, OpenRejects: f.rejects.count(),
			Text: fmt.Sprintf("has %s, of %s open", words.Plural(freshRejects, "new reject"), words.Grouped(f.rejects.count())),
		})
	}
	if v := f.verification; v.Wrong > 0 && v.Wrong != s.Wrong {
		alerts = append(alerts, alert{Event: "differs", Time: v.Time, WrongRows: v.Wrong, Text: "differs from its source in " + words.Plural(v.Wrong, "row")})
	}
	return alerts
}

func (j *served) noteOverdue(ctx context.Context, deadline time.Time) error {
	j.log.Warn("job overdue", "deadline", deadline.UTC())
	return j.change(ctx, func(s *standing) {
		if !deadline.After(s.Alerted) {
			return
		}
		a := alert{Event: "overdue", Time: deadline.UTC(), LastSuccess: s.Success.Ended, Text: "is overdue: it has never succeeded"}
		if s.Success.Run != "" {
			a.Text = "is overdue: it last succeeded at " + s.Success.Ended.Format(time.RFC3339)
		}
		s.Alerted = deadline
		j.raise(s, a)
	})
}

// noteStall alerts once on a run that has stalled. Runs that stall and fail in turn are one piece of news.
func (j *served) noteStall(ctx context.Context, seen standing, run runner.Record) error {
	id := run.Summary.Run
	if run.Stall == "" || seen.Stalled == id {
		return nil
	}
	j.log.Warn("run stalled", "run", id, "reason", run.Stall)
	return j.change(ctx, func(s *standing) {
		if known := s.Stalled == id || s.Last.failed() && s.Stalled == s.Last.Run; !known {
			j.raise(s, alert{Event: "stalled", Run: id, Time: time.Now().UTC(), Reason: run.Stall, Text: "has stalled: " + run.Stall})
		}
		s.Stalled = id
	})
}
