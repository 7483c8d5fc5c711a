package runner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/estimate"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/state"
)

// rates work out how fast a run's destinations have taken their rows.
type rates struct {
	job         *job.Job
	opts        Options
	selection   *selection
	session     *session
	connections *connections
	recorder    *recorder
}

// A workload is what a run did to one connection.
type workload struct {
	connection *job.Connection
	users      int
	speed      float64
	// began and ended span its transfers.
	began, ended time.Time
	rows         int64
	throttled    bool
}

// workloads returns one for each connection that the run's transfers have started to write to.
func (rs *rates) workloads(ctx context.Context) (all []*workload) {
	for _, t := range rs.selection.transfers {
		c := rs.job.Connection(t.Job.To.Connection)
		if c == nil || t.Job.To.File != "" || t.began.IsZero() {
			continue
		}
		i := slices.IndexFunc(all, func(w *workload) bool { return w.connection == c })
		if i < 0 {
			opened, _ := rs.connections.open(ctx, c.Name) // the transfer has opened it
			i, all = len(all), append(all, &workload{connection: c, users: max(opened.Users, 1), speed: cmp.Or(opened.Speed, 1), began: t.began})
		}
		w := all[i]
		w.rows, w.throttled = w.rows+t.Progress.RowsWritten(), w.throttled || t.Progress.Counts().Throttled > 0
		if t.began.Before(w.began) {
			w.began = t.began
		}
		if ended := t.began.Add(duration(t.seconds)); ended.After(w.ended) {
			w.ended = ended
		}
	}
	return all
}

func (rs *rates) setting(w *workload) string {
	return "rate" + rs.job.Address(job.End{Connection: w.connection.Name})
}

// record keeps how fast each destination took its rows, for the next estimate. A shard has only a part of that.
func (rs *rates) record(ctx context.Context) error {
	for _, w := range rs.workloads(ctx) {
		rate := estimate.Rate{
			Run: rs.session.id, Time: w.ended.UTC(), Rows: w.rows, Seconds: rounded(time.Since(w.began).Seconds()), Users: w.users, Speed: w.speed, Throttled: w.throttled,
		}
		if rs.opts.DryRun || !rs.opts.Shard.Whole() || !rate.Replaces(estimate.Rate{}) {
			continue
		}
		rate.FindBurst(rs.samplesSince(w.began))
		var old estimate.Rate
		err := rs.session.state.Setting(ctx, rs.setting(w), &old)
		if err == nil && rate.Replaces(old) {
			err = rs.session.state.SetSetting(ctx, rs.setting(w), rate)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// samplesSince returns the run's timeline, with its seconds counted from a time.
func (rs *rates) samplesSince(began time.Time) (samples []estimate.Sample) {
	offset := began.Sub(rs.recorder.began).Seconds()
	for _, p := range rs.recorder.timeline.until(0) {
		samples = append(samples, estimate.Sample{Seconds: p.Seconds - offset, Rows: p.Rows, Throttled: p.Throttled > 0})
	}
	return samples
}

// realSeconds returns how long a run of that length would have taken had no simulator run fast, or 0 if none did.
// Only the time in which its transfers had requests to wait for is stretched.
func (rs *rates) realSeconds(ctx context.Context, seconds float64) (real float64) {
	for _, w := range rs.workloads(ctx) {
		if w.speed > 1 && w.rows > 0 {
			waiting := min(rs.recorder.timeline.waiting(), w.ended.Sub(w.began).Seconds())
			real = max(real, rounded(seconds+waiting*(w.speed-1)))
		}
	}
	return real
}

// Estimate makes a dry run, and says how long the real one would take. entitlement is the tenant's for one day.
func Estimate(ctx context.Context, j *job.Job, opts Options, entitlement int64) (e estimate.Estimate, err error) {
	opts.DryRun = true
	r, err := Prepare(ctx, j, opts)
	if err != nil {
		return e, err
	}
	defer r.Close()
	opening := time.Since(r.now).Seconds()
	s, err := r.Execute(ctx)
	if stops(err) {
		return e, err
	}
	var loads []estimate.Load
	err = r.session.read(ctx, func(store *state.Store) error {
		for _, w := range r.rates().workloads(ctx) {
			l := estimate.Load{Connection: w.connection.Name, Kind: kindOf(w.connection.Syntax()), Rows: w.rows, Users: w.users, Speed: w.speed}
			for i, t := range r.Transfers {
				if operations := s.Transfers[i].Operations; operations != nil && t.Job.To.Connection == l.Connection {
					l.Operations += *operations
				}
			}
			if err := store.Setting(ctx, r.rates().setting(w), &l.Last); err != nil {
				return err
			}
			loads = append(loads, l)
		}
		return nil
	})
	e = estimate.New(loads, estimate.Times{Opening: opening, Reading: rounded(max(s.Seconds-opening, 0))}, entitlement)
	e.Read, e.Rejected = s.Total().Read, s.Total().Rejected
	return e, err
}

func kindOf(s *job.Syntax) estimate.Kind {
	switch {
	case s.Metered:
		return estimate.Metered
	case s.SQL:
		return estimate.Database
	}
	return estimate.Service
}
