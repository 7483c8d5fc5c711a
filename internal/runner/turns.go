package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/machine"
	"github.com/sluice/sluice/internal/pace"
)

// defaultTurn is how long a run waits for another to finish with a table, unless the connection has a timeout.
const defaultTurn = 2 * time.Minute

// takeTurns waits until no run with another state is doing the same work on
// this machine. Neither would see the other's new rows, so both would add them.
func (r *Run) takeTurns(ctx context.Context) (release func(), err error) {
	var held []func()
	release = func() {
		for _, letGo := range held {
			letGo()
		}
	}
	work := map[string]*Transfer{}
	for _, t := range r.Transfers {
		if name := r.exclusiveWork(t); name != "" {
			work[name] = t
		}
	}
	if len(work) == 0 || r.opts.Machine == "" || r.opts.DryRun {
		return release, nil
	}
	if r.machine, err = machine.Open(r.opts.Machine); err != nil {
		r.machine = nil
		r.Transfers[0].Progress.Warn("other runs on this machine cannot be seen: " + err.Error())
		return release, nil
	}
	// One order for all keeps two runs from waiting for each other.
	for _, name := range slices.Sorted(maps.Keys(work)) {
		letGo, err := r.awaitTurn(ctx, name, work[name])
		if err != nil {
			return release, err
		}
		held = append(held, letGo)
	}
	return release, nil
}

// exclusiveWork names what a transfer does that no other state may do at the same time, if anything.
func (r *Run) exclusiveWork(t *Transfer) string {
	table := t.destination.Describe()
	switch appends := len(t.Job.Key) == 0 && t.Job.Mode != endpoint.Replace; {
	case t.Job.To.Table == "":
		return ""
	case appends && table.ID == "":
		return table.Place.String() + " from " + stateNameOf(r.job, t.Job).Source
	case !appends && table.ID != "":
		return table.Place.String()
	}
	return ""
}

func (r *Run) awaitTurn(ctx context.Context, work string, t *Transfer) (release func(), err error) {
	const poll = 100 * time.Millisecond
	holder := fmt.Sprintf("%q %q", r.state.Name(), r.job.Name)
	limit := cmp.Or(r.job.Connection(t.Job.To.Connection).Timeout, defaultTurn)
	busy := "another job or state on this machine is loading " + t.To
	for began, told := time.Now(), false; time.Since(began) < limit; told = true {
		release, held, err := r.machine.TryHold(ctx, work, holder)
		if held {
			return release, nil
		}
		if err != nil && ctx.Err() == nil {
			t.Progress.Warn("other runs on this machine cannot be seen: " + err.Error())
			return func() {}, nil
		}
		if !told {
			pace.Notice(ctx, "waiting, as "+busy)
		}
		if err := pace.Sleep(ctx, poll); err != nil {
			return nil, err
		}
	}
	return nil, &fault.Error{Class: fault.Busy, Msg: busy, Fix: "wait for it to end"}
}
