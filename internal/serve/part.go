package serve

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/state"
)

// work is what a part is to do.
type work struct {
	runner.Step
	// Plans marks the first part of a run with shards, which adds the others.
	Plans    bool      `json:",omitempty"`
	Decision *decision `json:",omitempty"`
}

// An account is what a worker tells of its part.
type account struct {
	Worker string
	Record runner.Record
}

// A part is one of a run's, decoded.
type part struct {
	state.Part
	work
	account
	// ready is set if it needs a worker, and waits for nothing else.
	ready bool
}

func (p part) status() runner.Status { return p.Record.Summary.Status }

// over reports whether the part has ended, or never will start.
func (p part) over() bool { return p.status() != runner.Waiting && p.status() != runner.Running }

// succeeded reports whether the part has loaded the transfer, whatever became of its others.
func (p part) succeeded(transfer string) bool {
	return slices.ContainsFunc(p.Record.Summary.Transfers, func(t runner.TransferSummary) bool {
		return t.Name == transfer && (t.Status == runner.OK || t.DeletesHeld > 0 && t.Pending == 0)
	})
}

// parts returns the parts of a run, each with a status. A run that has ended has none.
func (j *served) parts(ctx context.Context, run string) ([]part, error) {
	stored, err := j.shared.Parts(ctx, run)
	parts := make([]part, len(stored))
	for i := 0; i < len(parts) && err == nil; i++ {
		p := &parts[i]
		p.Part = stored[i]
		err = json.Unmarshal(p.Work, &p.work)
		if err == nil && p.Report != nil && (p.Held || p.Ended) {
			err = json.Unmarshal(p.Report, &p.account)
		}
		p.place(parts[:i])
	}
	return parts, err
}

// place gives a part that has not ended its status, from those before it.
func (p *part) place(earlier []part) {
	status := &p.Record.Summary.Status
	if p.Ended {
		return
	} else if p.Held {
		*status = runner.Running
		return
	}
	*status, p.ready = runner.Waiting, true
	for _, e := range earlier {
		for _, transfer := range e.Transfers {
			switch {
			case !slices.Contains(p.After, transfer):
			case !e.over():
				p.ready = false
			case !e.succeeded(transfer):
				*status, p.ready = runner.Skipped, false
				return
			}
		}
	}
}

// record returns a run as far as its parts have got.
func (j *served) record(s standing, parts []part) runner.Record {
	outcomes := make([]runner.Outcome, len(parts))
	for i, p := range parts {
		outcomes[i] = runner.Outcome{Step: p.Step, Record: p.Record}
		if p.Plans && p.status() == runner.OK {
			outcomes[i].Transfers = nil // the parts that it added speak for them
		}
	}
	record := runner.Merge(j.job(), s.Started, outcomes)
	record.Summary.Run = s.Run
	return record
}

// encode is for this package's own types, which always can be.
func encode(v any) []byte {
	b, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return b
}

func (w work) describe() string {
	transfers := strings.Join(w.Transfers, ", ")
	switch {
	case w.Plans:
		return "planning"
	case w.Views:
		return "the views"
	case w.Transfers == nil:
		return "the whole job"
	case w.Deleting:
		return "deletes of " + transfers
	case !w.Shard.Whole():
		return "shard " + w.Shard.String() + " of " + transfers
	}
	return transfers
}
