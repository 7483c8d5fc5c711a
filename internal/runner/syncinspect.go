package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/explain"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/twoway"
	"github.com/sluice/sluice/internal/verify"
)

// rehearseSyncs compares every record of a run that is not to be executed, on a copy of the state.
func (in *inspector) rehearseSyncs(ctx context.Context, only []data.Value, watch func(*job.Sync, twoway.Report) error) error {
	if len(in.syncs.plans) == 0 {
		return nil
	}
	scratch, err := in.session.scratch(ctx)
	if err != nil {
		return err
	}
	defer scratch.Close()
	for _, t := range in.selection.transfers {
		if t.sync == nil {
			continue
		}
		t.stream, err = scratch.Claim(ctx, in.session.claim(t))
		if err != nil {
			return err
		}
	}
	errs := in.syncs.run(ctx, scratch, nil, func(s *job.Sync) twoway.Options {
		return twoway.Options{Full: true, Rehearse: true, Only: only, Watch: func(report twoway.Report) error { return watch(s, report) }}
	})
	for i := range in.job.Syncs {
		if s := &in.job.Syncs[i]; stops(errs[s]) {
			return fmt.Errorf("%s: %w", s.Name, errs[s])
		}
	}
	return nil
}

// verifySyncs returns the verdict on each side of each sync, by the name of its transfer.
func (in *inspector) verifySyncs(ctx context.Context, found Found) (map[string]*TransferVerdict, error) {
	verdicts := map[string]*TransferVerdict{}
	for _, t := range in.selection.transfers {
		if t.sync != nil {
			verdicts[t.Job.Name] = &TransferVerdict{Name: t.Job.Name, Time: time.Now().UTC(), Mapping: t.mapping(), Verdict: verify.Verdict{Columns: map[string]int64{}}}
		}
	}
	return verdicts, in.rehearseSyncs(ctx, nil, func(s *job.Sync, report twoway.Report) error {
		for _, side := range s.Between {
			v := verdicts[s.TransferInto(side.Connection)]
			for _, d := range report.Verify(side.Connection, &v.Verdict) {
				if len(v.Samples) < sampledDifferences {
					v.Samples = append(v.Samples, d)
				}
				if found == nil {
					continue
				}
				if err := found(v.Name, d); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// explainSync explains a record of the run's one sync. name is the sync's, or that of one of its transfers.
func (in *inspector) explainSync(ctx context.Context, name string, q explain.Question) (explain.Explanation, error) {
	t, side := in.selection.transfers[0], ""
	if named := in.job.Transfer(name); named != nil {
		side = named.To.Connection
	}
	if len(q.Key) != len(t.Job.Key) {
		return explain.Explanation{}, fault.Invalidf(fault.Pos{}, "a record of %s is named by --key, once for each of %s", name, strings.Join(t.Job.Key, ", "))
	}
	var pair []data.Value
	for _, text := range q.Key {
		pair = append(pair, data.TextValue(text))
	}
	e := explain.Explanation{Outcome: "absent", Reason: "neither side has a row with this pair", Fields: []explain.Field{}}
	err := in.rehearseSyncs(ctx, pair, func(_ *job.Sync, report twoway.Report) error {
		e = report.Explain(side)
		return nil
	})
	e.Transfer, e.Key = name, strings.Join(q.Key, ", ")
	if last, findErr := (History{in.session.state, in.job}).Find(ctx, ""); findErr == nil && e.Outcome != "absent" {
		e.Run, e.Time = last.Summary.Run, last.Ended
	}
	return e, err
}

// Resolve has the next run settle those of a sync's open conflicts that choose accepts, in favour of a side. It returns them.
func Resolve(ctx context.Context, store *state.Store, j *job.Job, s *job.Sync, side string, choose func(data.Reject) bool) ([]data.Reject, error) {
	if j.Transfer(s.TransferInto(side)) == nil {
		return nil, fault.NoSuch(fault.Pos{}, "sync "+s.Name, "side", side, []string{s.Between[0].Connection, s.Between[1].Connection})
	}
	name := stateNameOf(j, j.Transfer(s.TransferInto(s.Between[0].Connection))) // the first side lists them
	rejects, err := store.Rejects(ctx, name, false)
	conflicts := slices.DeleteFunc(rejects, func(r data.Reject) bool { return !twoway.IsConflict(r) || !choose(r) })
	if err != nil || len(conflicts) == 0 {
		return nil, err
	}
	streams, err := store.Streams(ctx)
	for _, st := range streams {
		if n := st.Name(); err == nil && n.Job == name.Job && n.Transfer == name.Transfer && n.Address == name.Address {
			err = twoway.Pick(ctx, st, conflicts, side)
		}
	}
	return conflicts, err
}
