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
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/machine"
	"github.com/sluice/sluice/internal/pace"
)

// defaultTurn is how long a run waits for another to finish with a table, unless the connection has a timeout.
const defaultTurn = 2 * time.Minute

// turns keeps a run apart from those with another state that do the same work on
// this machine. Neither would see the other's new rows, so both would add them.
type turns struct {
	job       *job.Job
	selection *selection
	stateName string
	// machine is nil if the run shares nothing with others on its machine.
	machine *machine.Folder
	held    []func()
}

// take waits until the run has all its work to itself. folder is the machine's, or "" if there is none.
func (tu *turns) take(ctx context.Context, folder string) error {
	work := map[string]*Transfer{}
	for _, t := range tu.selection.transfers {
		name := tu.selection.exclusiveWork(t)
		if name != "" {
			work[name] = t
		}
	}
	if len(work) == 0 || folder == "" {
		return nil
	}
	opened, err := machine.Open(folder)
	if err != nil {
		tu.selection.transfers[0].Progress.Warn("other runs on this machine cannot be seen: " + err.Error())
		return nil
	}
	tu.machine = opened
	// One order for all keeps two runs from waiting for each other.
	for _, name := range slices.Sorted(maps.Keys(work)) {
		release, err := tu.awaitTurn(ctx, name, work[name])
		if err != nil {
			return err
		}
		tu.held = append(tu.held, release)
	}
	return nil
}

func (tu *turns) release() {
	for _, release := range tu.held {
		release()
	}
}

// exclusiveWork names what a transfer does that no other state may do at the same time, if anything.
func (s *selection) exclusiveWork(t *Transfer) string {
	table := t.destination.Describe()
	switch appends := len(t.Job.Key) == 0 && t.Job.Mode != endpoint.Replace; {
	case t.Job.To.Table == "":
		return ""
	case t.Job.Sync != nil:
		return table.Place.String()
	case appends && table.ID == "":
		return table.Place.String() + " from " + stateNameOf(s.job, t.Job).Source
	case !appends && (table.ID != "" || table.Assigns):
		return table.Place.String()
	}
	return ""
}

func (tu *turns) awaitTurn(ctx context.Context, work string, t *Transfer) (release func(), err error) {
	const poll = 100 * time.Millisecond
	holder := fmt.Sprintf("%q %q", tu.stateName, tu.job.Name)
	limit := cmp.Or(tu.job.Connection(t.Job.To.Connection).Timeout, defaultTurn)
	busy := "another job or state on this machine is loading " + t.To
	for began, told := time.Now(), false; time.Since(began) < limit; told = true {
		release, held, err := tu.machine.TryHold(ctx, work, holder)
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
