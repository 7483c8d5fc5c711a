package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/state"
)

// ForgetOptions say what to forget, beside the [Options.Transfers].
type ForgetOptions struct {
	// Apply does it. Without it, nothing is changed.
	Apply bool
	// Everywhere takes in the state of other destinations than the job now names.
	Everywhere bool
}

// A Forgetting is what was forgotten, or would be.
type Forgetting struct {
	Applied   bool        `json:"applied"`
	Transfers []Forgotten `json:"transfers"`
	// Elsewhere are the transfers into other destinations, which are left.
	Elsewhere []Forgotten `json:"elsewhere,omitempty"`
}

// Forgotten is the part of one transfer into one destination.
type Forgotten struct {
	Name string `json:"name"`
	To   string `json:"to"`
	// State is set if the state has anything of it.
	State bool `json:"state"`
	// Dropped is what its source keeps for it, and Left what of that only an administrator can drop.
	Dropped []string `json:"dropped,omitempty"`
	Left    []string `json:"left,omitempty"`

	stream        *state.Stream
	subscriptions []subscription
}

// Forget drops what the state holds of a job's transfers, and what their sources keep for them.
// It leaves the destinations as they are, and the records that nothing could rebuild.
func Forget(ctx context.Context, j *job.Job, opts Options, o ForgetOptions) (f Forgetting, err error) {
	store, err := ReadState(ctx, j, opts.State)
	if err != nil {
		return f, err
	}
	defer store.Close()
	f, err = findForgotten(ctx, j, store, opts.Transfers, o.Everywhere)
	if err != nil {
		return f, err
	}
	// Nothing is dropped unless all of it is idle.
	for i := 0; o.Apply && i < len(f.Transfers); i++ {
		if t := &f.Transfers[i]; t.State {
			t.stream, err = store.Claim(ctx, state.Claim{Name: t.stream.Name(), Visit: true})
			if err != nil {
				return f, err
			}
			defer t.stream.Release()
		}
	}
	opts.ReadOnly = true
	sources := newOpener(newSelection(j, nil), opts, func() *state.Store { return store })
	defer sources.close()
	for i := range f.Transfers {
		t := &f.Transfers[i]
		if err := t.unsubscribe(ctx, sources.connections, o.Apply); err != nil {
			return f, fmt.Errorf("%s: %w", t.Name, err)
		}
		if o.Apply && t.State {
			if err := t.stream.Forget(ctx); err != nil {
				return f, err
			}
		}
		f.Applied = o.Apply
	}
	if o.Apply && len(opts.Transfers) == 0 && f.Elsewhere == nil {
		err = store.ForgetRuns(ctx, j.Name)
	}
	return f, err
}

// findForgotten lists the named transfers, or all that the job has or had.
func findForgotten(ctx context.Context, j *job.Job, store *state.Store, names []string, everywhere bool) (f Forgetting, err error) {
	streams, err := store.Streams(ctx)
	if err != nil {
		return f, err
	}
	wanted, known := func(name string) bool { return len(names) == 0 || slices.Contains(names, name) }, j.TransferNames()
	for _, st := range streams {
		name := st.Name()
		current := j.Transfer(name.Transfer)
		here := current == nil || name.Address == j.Address(current.Destination())
		if name.Job != j.Name && (name.Job != "" || current == nil || !here) || !wanted(name.Transfer) {
			continue
		}
		known = append(known, name.Transfer)
		t := Forgotten{Name: name.Transfer, To: name.Address, State: true, stream: st}
		var s subscription
		if err := st.Fact(ctx, subscriptionFact, &s); err != nil {
			return f, err
		}
		if s.Reader != "" {
			t.subscriptions = []subscription{s}
		}
		if here || everywhere {
			f.Transfers = append(f.Transfers, t)
		} else {
			f.Elsewhere = append(f.Elsewhere, t)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return f, fault.NoSuch(fault.Pos{File: j.Pos.File}, "the job", "transfer", name, j.TransferNames())
		}
	}
	for i := range j.Transfers {
		if t := &j.Transfers[i]; wanted(t.Name) {
			f.addDerived(j, t)
		}
	}
	return f, nil
}

// addDerived adds the subscription that a transfer has if its state was lost.
func (f *Forgetting) addDerived(j *job.Job, t *job.Transfer) {
	to := j.Address(t.Destination())
	i := slices.IndexFunc(f.Transfers, func(other Forgotten) bool { return other.Name == t.Name && other.To == to })
	if i < 0 {
		i, f.Transfers = len(f.Transfers), append(f.Transfers, Forgotten{Name: t.Name, To: to})
	}
	if !strings.EqualFold(t.From.Watermark, endpoint.LogWatermark) || !j.Connection(t.From.Connection).Syntax().SQL {
		return
	}
	if s := derivedSubscription(j, t); !slices.Contains(f.Transfers[i].subscriptions, s) {
		f.Transfers[i].subscriptions = append(f.Transfers[i].subscriptions, s)
	}
}

func (t *Forgotten) unsubscribe(ctx context.Context, sources *connections, apply bool) error {
	for _, s := range t.subscriptions {
		log, err := sources.changeLog(ctx, s.Source)
		if err != nil {
			return err
		}
		if log == nil {
			t.Left = append(t.Left, fmt.Sprintf("any replication slot %s in %s, which the job no longer connects to", s.Reader, s.Source))
			continue
		}
		before, err := log.Backlog(ctx, s.Reader)
		var after endpoint.Backlog
		if err == nil && apply && before.Objects != nil {
			err = log.Unsubscribe(ctx, s.Reader)
			if err == nil {
				after, err = log.Backlog(ctx, s.Reader)
			}
		}
		if err != nil {
			return err
		}
		t.Dropped = append(t.Dropped, slices.DeleteFunc(before.Objects, func(object string) bool { return slices.Contains(after.Objects, object) })...)
		t.Left = append(t.Left, after.Objects...)
	}
	return nil
}
