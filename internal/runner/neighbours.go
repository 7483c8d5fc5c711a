package runner

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/machine"
	"github.com/sluice/sluice/internal/state"
)

// A neighbourhood knows what else writes where a transfer does: the job's other transfers, and other jobs.
type neighbourhood struct {
	job       *job.Job
	selection *selection
	opener    *opener
	planner   *planner
	// others are the streams of the state's other jobs.
	others []state.Name
	// machine is nil if the run shares nothing with others on its machine.
	machine *machine.Folder
}

// findOtherJobs notes the streams of the other jobs that still use the state.
func (nb *neighbourhood) findOtherJobs(ctx context.Context, store *state.Store) error {
	jobFiles, err := store.JobFiles(ctx)
	if err != nil {
		return err
	}
	streams, err := store.Streams(ctx)
	for _, st := range streams {
		n := st.Name()
		file := jobFiles[n.Job]
		live := n.Job != nb.job.Name && n.Job != copies && (file == "" || !wasRemoved(file))
		if n.Job == "" && err == nil {
			live, err = st.Awaited(ctx, nb.job.Name)
		}
		if live {
			nb.others = append(nb.others, n)
		}
	}
	return err
}

// wasRemoved reports whether a file is gone from its folder. One whose whole folder is missing may be on another machine.
func wasRemoved(file string) bool { return !exists(file) && exists(filepath.Dir(file)) }

// machineLedger returns nil if the run shares nothing with others on its machine.
func (nb *neighbourhood) machineLedger() engine.MachineLedger {
	if nb.machine == nil {
		return nil
	}
	return nb.machine
}

func (nb *neighbourhood) surroundings(t *Transfer, store *state.Store) engine.Surroundings {
	own, table := stateNameOf(nb.job, t.Job), t.destination.Describe()
	s := engine.Surroundings{Neighbours: func(ctx context.Context) ([]engine.Neighbour, error) { return nb.neighbours(ctx, store, t) }}
	s.Machine = nb.machineLedger()
	s.Watched = slices.ContainsFunc(nb.others, func(n state.Name) bool { return n.Place == table.Place.String() })
	for i := range nb.job.Transfers {
		other := &nb.job.Transfers[i]
		if other.Name == t.Job.Name || other.Sync != nil {
			continue
		}
		n := stateNameOf(nb.job, other)
		sameTable := strings.EqualFold(n.Address, own.Address)
		s.Siblings = append(s.Siblings, other.Name)
		s.SharesSource = s.SharesSource || sameTable && n.Source == own.Source
		// Its deletes cannot ask this one's source, or may cascade into this one's table.
		s.Watched = s.Watched || other.Deletes && (sameTable && !showsAllRows(t.Job) || other.To.Connection == t.Job.To.Connection && len(table.Parents) > 0)
	}
	return s
}

// showsAllRows reports whether a transfer's source can be read for all the rows that it holds.
func showsAllRows(t *job.Transfer) bool { return !t.From.Once && t.From.File != job.Stdio }

// neighbours returns the other transfers into a transfer's database or environment.
func (nb *neighbourhood) neighbours(ctx context.Context, store *state.Store, t *Transfer) (all []engine.Neighbour, err error) {
	if t.Job.To.Connection == "" {
		return nil, nil
	}
	inStore := func(j *job.Transfer) string { return nb.job.Address(job.End{Connection: j.To.Connection}) }
	for i := range nb.job.Transfers {
		j := &nb.job.Transfers[i]
		if j.Name == t.Job.Name || j.Sync != nil || j.To.Connection == "" || inStore(j) != inStore(t.Job) {
			continue
		}
		n, err := nb.sibling(ctx, store, j)
		if err != nil {
			return nil, err
		}
		n.SameSource = stateNameOf(nb.job, j).Source == stateNameOf(nb.job, t.Job).Source
		all = append(all, n)
	}
	for _, name := range nb.others {
		table, sameStore := strings.CutSuffix(name.Place, " in "+t.destination.Describe().Place.Store)
		if !sameStore {
			continue
		}
		n := engine.Neighbour{Name: strings.TrimSuffix("transfer "+name.Transfer+" of job "+name.Job, " of job "), Table: table}
		n.State, err = store.Peek(ctx, name)
		if err != nil {
			return nil, err
		}
		all = append(all, n)
	}
	return all, nil
}

// sibling describes another of the job's transfers, whether or not it is part of the run.
func (nb *neighbourhood) sibling(ctx context.Context, store *state.Store, j *job.Transfer) (n engine.Neighbour, err error) {
	t := &Transfer{Job: j, From: nb.job.Describe(j.From.End)}
	t.target, err = nb.opener.openDestination(ctx, j)
	if err != nil {
		return n, err
	}
	t.destination = t.target
	n = engine.Neighbour{Name: "transfer " + j.Name, Table: t.target.Describe().Place.Table}
	n.State, err = store.Peek(ctx, nb.selection.stateName(t))
	if err != nil || !showsAllRows(j) {
		return n, err
	}
	n.Open = func(ctx context.Context) (run engine.Transfer, done func(), err error) {
		err = nb.planner.implyKey(ctx, t)
		if err == nil {
			err = nb.planner.plan(ctx, t, false)
		}
		if err != nil {
			t.inputs.close()
		} else if t.Plan != nil {
			run = forReading(nb.job, store, t)
		}
		return run, t.inputs.close, err
	}
	return n, nil
}
