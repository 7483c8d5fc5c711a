package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint"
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

	stream *state.Stream
	// stored is the subscription that the state knows of, and derived the one that it would have after a loss. Either may be zero.
	stored, derived subscription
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
	selected, former, err := selectForgotten(j, streams, names)
	if err != nil {
		return f, err
	}
	for _, st := range streams {
		name := st.Name()
		current := j.Transfer(name.Transfer)
		here := current == nil || name.Address == j.Address(current.Destination())
		ours := name.Job == j.Name || name.Job == "" && current != nil && here
		if !ours || !slices.Contains(selected, current) && !slices.Contains(former, name.Transfer) {
			continue
		}
		t := Forgotten{Name: name.Transfer, To: name.Address, State: true, stream: st}
		if err := st.Fact(ctx, subscriptionFact, &t.stored); err != nil {
			return f, err
		}
		if here || everywhere {
			f.Transfers = append(f.Transfers, t)
		} else {
			f.Elsewhere = append(f.Elsewhere, t)
		}
	}
	for _, t := range selected {
		f.addDerived(j, t)
	}
	return f, nil
}

// selectForgotten is [Select] for names that may be those of transfers which only the state still has.
func selectForgotten(j *job.Job, streams []*state.Stream, names []string) (selected []*job.Transfer, former []string, err error) {
	for _, st := range streams {
		name := st.Name()
		if name.Job == j.Name && j.Transfer(name.Transfer) == nil && (len(names) == 0 || slices.Contains(names, name.Transfer)) {
			former = append(former, name.Transfer)
		}
	}
	current := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(former, name) })
	if len(names) == 0 || len(current) > 0 {
		selected, err = Select(j, current)
	}
	return selected, former, err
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
	f.Transfers[i].derived = derivedSubscription(j, t)
}

func (t *Forgotten) unsubscribe(ctx context.Context, sources *connections, apply bool) error {
	for _, s := range slices.Compact([]subscription{t.stored, t.derived}) {
		if s.Reader == "" {
			continue
		}
		log, err := sources.changeLog(ctx, s.Source)
		if err != nil {
			return err
		}
		if log == nil && s == t.stored {
			t.Left = append(t.Left, fmt.Sprintf("any replication slot %s in %s, which the job no longer connects to", s.Reader, s.Source))
		}
		if log == nil {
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
