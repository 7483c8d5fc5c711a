package runner

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/state"
)

// findOtherJobs notes the streams of the other jobs that still use the state.
func (r *Run) findOtherJobs(ctx context.Context, store *state.Store) error {
	jobFiles, err := store.JobFiles(ctx)
	if err != nil {
		return err
	}
	streams, err := store.Streams(ctx)
	for _, st := range streams {
		n := st.Name()
		file := jobFiles[n.Job]
		live := n.Job != r.job.Name && n.Job != copies && (file == "" || !wasRemoved(file))
		if n.Job == "" && err == nil {
			live, err = st.Awaited(ctx, r.job.Name)
		}
		if live {
			r.others = append(r.others, n)
		}
	}
	return err
}

// wasRemoved reports whether a file is gone from its folder. One whose whole folder is missing may be on another machine.
func wasRemoved(file string) bool { return !exists(file) && exists(filepath.Dir(file)) }

func (r *Run) surroundings(t *Transfer) engine.Surroundings {
	own, table := stateNameOf(r.job, t.Job), t.destination.Describe()
	s := engine.Surroundings{Neighbours: func(ctx context.Context) ([]engine.Neighbour, error) { return r.neighbours(ctx, t) }}
	if r.machine != nil {
		s.Machine = r.machine
	}
	s.Watched = slices.ContainsFunc(r.others, func(n state.Name) bool { return n.Place == table.Place.String() })
	for i := range r.job.Transfers {
		other := &r.job.Transfers[i]
		if other.Name == t.Job.Name {
			continue
		}
		n := stateNameOf(r.job, other)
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
func (r *Run) neighbours(ctx context.Context, t *Transfer) (all []engine.Neighbour, err error) {
	if t.Job.To.Connection == "" {
		return nil, nil
	}
	inStore := func(j *job.Transfer) string { return r.job.Address(job.End{Connection: j.To.Connection}) }
	for i := range r.job.Transfers {
		j := &r.job.Transfers[i]
		if j.Name == t.Job.Name || j.To.Connection == "" || inStore(j) != inStore(t.Job) {
			continue
		}
		n, err := r.sibling(ctx, j)
		if err != nil {
			return nil, err
		}
		n.SameSource = stateNameOf(r.job, j).Source == stateNameOf(r.job, t.Job).Source
		all = append(all, n)
	}
	for _, name := range r.others {
		table, sameStore := strings.CutSuffix(name.Place, " in "+t.destination.Describe().Place.Store)
		if !sameStore {
			continue
		}
		n := engine.Neighbour{Name: strings.TrimSuffix("transfer "+name.Transfer+" of job "+name.Job, " of job "), Table: table}
		if n.State, err = r.state.Peek(ctx, name); err != nil {
			return nil, err
		}
		all = append(all, n)
	}
	return all, nil
}

// sibling describes another of the job's transfers, whether or not it is part of the run.
func (r *Run) sibling(ctx context.Context, j *job.Transfer) (n engine.Neighbour, err error) {
	t := &Transfer{Job: j, From: r.job.Describe(j.From.End)}
	if t.target, err = r.openDestination(ctx, j); err != nil {
		return n, err
	}
	t.destination = t.target
	n = engine.Neighbour{Name: "transfer " + j.Name, Table: t.target.Describe().Place.Table}
	if n.State, err = r.state.Peek(ctx, r.stateName(t)); err != nil || !showsAllRows(j) {
		return n, err
	}
	n.Open = func(ctx context.Context) (run engine.Transfer, done func(), err error) {
		if err = r.implyKey(ctx, t); err == nil {
			err = r.plan(ctx, t, false)
		}
		if err != nil {
			t.inputs.close()
		} else if t.Plan != nil {
			run = r.forReading(t)
		}
		return run, t.inputs.close, err
	}
	return n, nil
}
