package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/state"
)

// A Step is what one process does in a run that several may share. The zero Step is the whole job.
type Step struct {
	Transfers []string   `json:",omitempty"`
	Shard     data.Shard `json:",omitzero"`
	// Deleting marks the step that follows a transfer's shards, and reads its whole source to infer deletes.
	Deleting bool `json:",omitempty"`
	// Views marks the last step, which makes the views and loads nothing. LeavesViews marks those before it.
	Views, LeavesViews bool `json:",omitempty"`
	// After are the transfers whose earlier steps must have succeeded.
	After []string `json:",omitempty"`
	// Unsplit are those of its transfers that ask for shards and cannot have them.
	Unsplit []string `json:",omitempty"`
}

// Within makes a run one step of another, which its caller has begun and will record.
type Within struct {
	Run string
	// Store is the open state, which stays the caller's.
	Store *state.Store
	// Peers returns how many of the run's steps are writing to a connection now.
	Peers func(connection string) int
	Step  Step
	// Earlier is how far other attempts at the step have got, or nil if this is the first.
	Earlier *Record
}

// Narrow returns the options that run the step.
func (s Step) Narrow(opts Options) Options {
	opts.Transfers, opts.Shard, opts.KeepRows = s.Transfers, s.Shard, !s.Shard.Whole()
	return opts
}

// Steps divides the run by its transfers' shards. A step waits only for earlier ones.
//
// Transfers with no shards stay together as far as the order allows, since in
// one process they share a pacer and can fill in each other's references.
func (r *Run) Steps() (steps []Step) {
	needs := r.selection.needs()
	split := func(t *Transfer) bool {
		inRing := slices.ContainsFunc(needs[t], func(other *Transfer) bool { return slices.Contains(needs[other], t) })
		alone := t.Plan != nil && (t.Plan.Load.Mode == endpoint.Replace || t.Plan.Log != nil && t.Plan.Log.Subscribes)
		return t.Job.Shards > 1 && !r.opener.readsMessages(t) && !inRing && t.Deferred == nil && !alone
	}
	for left := slices.Clone(r.Transfers); len(left) > 0; {
		// A round is the transfers that wait for no shards of this round or a later one.
		round := slices.DeleteFunc(slices.Clone(left), func(t *Transfer) bool {
			return slices.ContainsFunc(needs[t], func(other *Transfer) bool { return split(other) && slices.Contains(left, other) })
		})
		left = slices.DeleteFunc(left, func(t *Transfer) bool { return slices.Contains(round, t) })

		var whole Step
		var shards []Step
		for _, t := range round {
			if split(t) {
				shards = append(shards, shardsOf(t, namesOf(needs[t]))...)
				continue
			}
			whole.Transfers, whole.After = append(whole.Transfers, t.Job.Name), append(whole.After, namesOf(needs[t])...)
			if t.Job.Shards > 1 {
				whole.Unsplit = append(whole.Unsplit, t.Job.Name)
			}
		}
		if whole.Transfers != nil {
			whole.After = slices.Compact(slices.Sorted(slices.Values(whole.After)))
			steps = append(steps, whole)
		}
		steps = append(steps, shards...)
	}
	if len(steps) < 2 || r.ViewNames() == nil {
		return steps
	}
	for i := range steps {
		steps[i].LeavesViews = true
	}
	return append(steps, Step{Views: true, After: namesOf(r.Transfers)})
}

// CheckShards fails if a transfer's count of shards could not run, because those of another count are unfinished.
func CheckShards(ctx context.Context, store *state.Store, j *job.Job) error {
	for _, t := range j.Transfers {
		count, err := store.UnfinishedShards(ctx, stateNameOf(j, &t))
		if err != nil {
			return err
		}
		if count > 0 && count != max(t.Shards, 1) {
			return &fault.Error{
				Class: fault.Busy, Pos: t.At("shards"), Msg: fmt.Sprintf("transfer %s was started in %d shards, and they have not all finished", t.Name, count),
				Fix: fmt.Sprintf("keep shards: %d until a run has succeeded", count),
			}
		}
	}
	return nil
}

func shardsOf(t *Transfer, after []string) (steps []Step) {
	name := []string{t.Job.Name}
	for i := range t.Job.Shards {
		steps = append(steps, Step{Transfers: name, Shard: data.Shard{Index: i, Count: t.Job.Shards}, After: after})
	}
	if t.Job.Deletes {
		steps = append(steps, Step{Transfers: name, Deleting: true, After: name})
	}
	return steps
}

// needs returns, for each transfer, the others that it waits for, however indirectly.
func (s *selection) needs() map[*Transfer][]*Transfer {
	needs := map[*Transfer][]*Transfer{}
	for _, t := range s.transfers {
		for next := t.awaited(); len(next) > 0; next = next[1:] {
			if other := next[0]; other != t && !slices.Contains(needs[t], other) {
				needs[t], next = append(needs[t], other), append(next, other.awaited()...)
			}
		}
	}
	return needs
}

// awaited returns the transfers that must run before this one, or beside it.
func (t *Transfer) awaited() (others []*Transfer) {
	waits, columns := t.waits[0], t.destination.Describe().Schema
	if t.Plan != nil {
		columns = t.Plan.Load.Schema
	}
	if t.Deferred != nil || t.destination.Describe().Rules.AnyWaits(columns) {
		waits = slices.Concat(waits, t.waits[1]) // it may have a second pass
	}
	for _, w := range waits {
		others = append(others, w.Transfer)
	}
	for _, c := range t.children {
		others = append(others, c.Transfer)
	}
	return others
}

func namesOf(transfers []*Transfer) (names []string) {
	for _, t := range transfers {
		names = append(names, t.Job.Name)
	}
	return names
}
