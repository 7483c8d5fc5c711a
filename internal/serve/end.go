package serve

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/state"
)

// end records a run whose parts are all over.
func (j *served) end(ctx context.Context, s standing, parts []part) error {
	record := j.record(s, parts)
	before, err := j.shared.Rejects(ctx)
	if err != nil {
		return err
	}
	var open digest
	err = j.eachRejects(ctx, func(transfer string, rejects []data.Reject) {
		open = open.add(transfer, rejects)
		if i := slices.IndexFunc(record.Summary.Transfers, func(t runner.TransferSummary) bool { return t.Name == transfer }); i >= 0 {
			record.SetCauses(i, runner.Causes(rejects))
		}
	})
	if err != nil {
		return err
	}

	var mine bool
	err = j.shared.Change(ctx, &s, func(e state.JobEditor) error {
		mine = s.Run == record.Summary.Run
		if !mine {
			return nil
		}
		s.Run = ""
		return e.EndRun(record.Summary.Run, encode(record))
	})
	if err == nil && mine {
		j.server.metrics.countRun(record.Summary)
		j.logRun(record, open, before)
	}
	j.changed.send()
	return err
}

func (j *served) logRun(record runner.Record, open, before digest) {
	s := record.Summary
	log := j.log.With("run", s.Run, "status", s.Status, "seconds", s.Seconds, "rows", s.Total(), "open_rejects", open.count(), "new_rejects", open.countNew(before))
	if s.Status == runner.OK {
		log.Info("run ended")
	} else {
		log.Error("run failed", "error", record.Problem)
	}
}
