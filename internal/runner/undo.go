package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/undo"
)

// UndoOptions say which run to take back, and how.
type UndoOptions struct {
	// Run is by default the last that wrote.
	Run string
	// Apply does it. Without it, nothing is written.
	Apply bool
	// Force takes back rows that were edited since, too.
	Force bool
	// All takes back every run that is on record, latest first.
	All bool
}

// An Undoing is what an undo did, or would do.
type Undoing struct {
	Run       string         `json:"run"`
	Status    Status         `json:"status"`
	Error     string         `json:"error,omitempty"`
	Applied   bool           `json:"applied"`
	Transfers []undo.Account `json:"transfers"`
	// Elsewhere are the transfers whose destinations keep nothing to be undone by.
	Elsewhere []string `json:"not_undone,omitempty"`
	// Synced are the sides of syncs, which are not taken back.
	Synced []string `json:"synced,omitempty"`
	// Earlier is the run that wrote before this one, if it can still be undone.
	Earlier string `json:"earlier_run,omitempty"`
	// Runs has each run of an undo of all. Transfers then adds them up, and Run is the latest.
	Runs []UndoneRun `json:"runs,omitempty"`
}

// An UndoneRun is one of several.
type UndoneRun struct {
	Run       string         `json:"run"`
	Transfers []undo.Account `json:"transfers"`
}

// An undoer finds a run in the state, and opens the destinations that it wrote.
type undoer struct {
	job       *job.Job
	opts      Options
	selection *selection
	opener    *opener
	state     *state.Store
}

func (ud *undoer) close() {
	ud.opener.close()
	if ud.state != nil {
		ud.state.Close()
	}
}

// Undo takes back what a run did to Dataverse. It reads no source.
func Undo(ctx context.Context, j *job.Job, opts Options, o UndoOptions) (Undoing, error) {
	ud := &undoer{job: j, opts: opts, selection: newSelection(j, nil)}
	ud.opener = newOpener(ud.selection, opts, func() *state.Store { return ud.state })
	defer ud.close()
	u := Undoing{Run: o.Run, Transfers: []undo.Account{}}
	err := ud.undo(ctx, &u, o)
	u.Status = statusOf(ctx, err)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		u.Error = err.Error()
	}
	return u, err
}

func (ud *undoer) undo(ctx context.Context, u *Undoing, o UndoOptions) (err error) {
	ud.state, err = ReadState(ctx, ud.job, ud.opts.State)
	if err != nil {
		return err
	}
	transfers, err := ud.claimForUndo(ctx, u)
	var streams []*state.Stream
	for _, t := range transfers {
		defer t.Stream.Release()
		streams = append(streams, t.Stream)
	}
	var runs []string
	if err == nil {
		runs, err = ud.chooseRuns(ctx, u, streams, o)
	}
	for i := 0; i < len(runs) && err == nil; i++ {
		// Until the later runs have been taken back, their writes would pass for edits.
		foreseeable := i == 0 || o.Apply
		err = ud.undoRun(ctx, u, runs[i], transfers, o, foreseeable)
	}
	return err
}

// undoRun takes back one run, or says what that would do. Unless it is to look, it only counts what the run wrote.
func (ud *undoer) undoRun(ctx context.Context, u *Undoing, run string, transfers []*undo.Transfer, o UndoOptions, look bool) error {
	undoing, err := undo.New(ctx, run, transfers, o.Force)
	if err != nil {
		return err
	}
	defer undoing.Close()
	if o.Apply {
		err = ud.outwait(ctx, undoing)
	}
	if err == nil && look {
		err = undoing.Decide(ctx)
	}
	if err == nil && o.Apply {
		u.Applied, err = true, ud.state.RecordUndo(ctx, ud.job.Name, run)
		if err == nil {
			err = undoing.Apply(ctx)
		}
	}
	if err != nil {
		return err
	}
	accounts, err := undoing.Accounts()
	if err != nil {
		return err
	}
	if o.All {
		u.Runs = append(u.Runs, UndoneRun{run, accounts})
	}
	u.Transfers, err = undoing.Add(u.Transfers, accounts)
	return err
}

func (ud *undoer) claimForUndo(ctx context.Context, u *Undoing) (transfers []*undo.Transfer, err error) {
	for i := range ud.job.Transfers {
		j := &ud.job.Transfers[i]
		c := ud.job.Connection(j.To.Connection)
		if j.Sync != nil {
			u.Synced = append(u.Synced, j.Name)
			continue
		}
		if c.Syntax().UndoFor == nil {
			u.Elsewhere = append(u.Elsewhere, j.Name)
			continue
		}
		t := &undo.Transfer{Name: j.Name, Keep: c.UndoFor()}
		t.Destination, err = ud.opener.openDestination(ctx, j)
		if err != nil {
			return transfers, err
		}
		t.Store, _ = ud.opener.connections.store(ctx, c.Name) // it has just been opened
		name := ud.selection.stateName(&Transfer{Job: j, destination: t.Destination})
		claim := state.Claim{Name: name, Shard: ud.opts.Shard, Reshard: ud.opts.Full, Visit: true}
		t.Stream, err = ud.state.Claim(ctx, claim)
		if err != nil {
			return transfers, err
		}
		transfers = append(transfers, t)
	}
	if transfers == nil && u.Synced != nil {
		return nil, fault.Invalidf(ud.job.Pos, "undo does not take back a sync, whose writes are people's edits").WithFix("edit the rows on either side")
	}
	if transfers == nil {
		return nil, fault.Invalidf(ud.job.Pos, "undo takes back writes to Dataverse, and the job has none").WithFix("restore a database from its own backup")
	}
	return transfers, nil
}

// chooseRuns returns those to take back, latest first.
func (ud *undoer) chooseRuns(ctx context.Context, u *Undoing, streams []*state.Stream, o UndoOptions) ([]string, error) {
	if err := ud.state.Prune(ctx); err != nil {
		return nil, err
	}
	runs, err := ud.state.JournalledRuns(ctx, streams)
	if err != nil {
		return nil, err
	}
	const why = "a run is kept for undo_days, and only if it wrote"
	if len(runs) == 0 {
		return nil, fault.Invalidf(fault.Pos{}, "there is no run to undo").WithFix(why)
	}
	if o.All {
		runs, err = ud.withoutFinished(ctx, runs, o.Force)
		u.Run = runs[0]
		return runs, err
	}
	u.Run = cmp.Or(u.Run, runs[0])
	i := slices.Index(runs, u.Run)
	if i < 0 {
		return nil, fault.Invalidf(fault.Pos{}, "run %s cannot be undone: %s", u.Run, why).WithFix("the last that can are %s", strings.Join(runs[:min(len(runs), 5)], ", "))
	}
	if i+1 < len(runs) {
		u.Earlier = runs[i+1]
	}
	return runs[i : i+1], nil
}

// withoutFinished leaves out each run that was undone before the one ahead of it was. Its rows have gone
// further back since, which would pass for edits. With force, those that were left get another try.
func (ud *undoer) withoutFinished(ctx context.Context, runs []string, force bool) (open []string, _ error) {
	undone := map[string]bool{}
	for run, err := range ud.state.Runs(ctx, ud.job.Name, state.RunFilter{Marked: true}) {
		if err != nil {
			return runs, err
		}
		undone[run.ID] = run.Undone
	}
	for i, run := range runs {
		if force || i == len(runs)-1 || !undone[run] || !undone[runs[i+1]] {
			open = append(open, run)
		}
	}
	return open, nil
}

// outwait waits for the requests of a run that was killed, which could land after their rows were taken back.
func (ud *undoer) outwait(ctx context.Context, u *undo.Undo) error {
	until, err := u.Until(ctx)
	if wait := time.Until(until); err == nil && wait > 0 {
		ud.opts.Prompt(fmt.Sprintf("Waiting %v, since a request of the run went unanswered and may still land.", wait.Round(time.Second)))
		return pace.Sleep(ctx, wait)
	}
	return err
}
