// Package engine runs one transfer:
//
//	check what the state says    memory, in audit.go
//	read, evaluate, convert      scanner and mapper
//	pick winners, skip           mirror.ChangePlanner, and for an append or once the intake
//	delete                       deletion, on the evidence of a suspicion
//	match, write, settle         writer, with a comparer and a delivery for each batch
//	link, set states             second.go
//
// run.go has the sequence.
//
// When a run ends without error, every source row is in the destination or in
// the rejects. A run may be killed at any moment: the next reads the source
// again and skips what has settled. docs/reference/guarantees.md lists the rules that
// this rests on.
package engine

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/changes"
	"github.com/sluice/sluice/internal/engine/mapper"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/journal"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/state"
)

// Options are what a user can change for one run.
type Options struct {
	// Limit is the most source rows to take, unless it is 0.
	Limit int64
	// Full forgets what was sent.
	Full bool
	// Resume takes an append's changed source as a correction of the last one,
	// and takes again the files that were taken once and had rejects. It also
	// takes the rows that were held back as people's edits.
	Resume bool
	// KeepRows deletes nothing, and so leaves that to a later run.
	KeepRows bool
	// AllowDeletes carries out the deletes that were held back.
	AllowDeletes bool
	// InDoubt settles the rows that may have been created.
	InDoubt endpoint.InDoubt
}

// A Transfer is everything that a run needs.
type Transfer struct {
	// Run is the id of the run that it is part of.
	Run   string
	Plan  *plan.Transfer
	State *state.Stream
	// Journal, unless it is nil, records what the writes replace.
	Journal *journal.Journal
	Fetcher Fetcher
	// Once are the files of the plan's source, if each is to be taken once. See [Untaken].
	Once []File
	// Files are those of a source with deletes.
	Files []File
	// Following is for a source whose log is followed.
	Following *changes.Following
	Surroundings
	Options
	Progress *progress.Tracker

	// Deferred are the fields whose references may have to wait for the second pass.
	Deferred []string
	// AwaitOthers is called between the passes, if there is a second. It returns
	// once the transfers that this one waits for have loaded their rows.
	AwaitOthers func(context.Context) error
	// Rejects returns the open rejects of a transfer that a reference names.
	Rejects  func(ctx context.Context, transfer string) ([]data.Reject, error)
	Children []Child
	// Rejected, unless it is nil, is told of the rejects, at the latest before the commit. No number of them then stops the transfer.
	Rejected func([]data.Reject)

	// settled is set if no other transfer is running, so that the rejects are final.
	settled bool
}

// A Child is a transfer whose rows are created together with their parent's.
//
// The parent's run reads the child's source for itself. The child's own run
// comes afterwards as any other would, finds those rows there, and looks after
// the children of parents that were not new.
type Child struct {
	Transfer
	// Field is its reference to the parent.
	Field int
}

func (t *Transfer) mapperConfig() mapper.Config {
	return mapper.Config{Plan: t.Plan, Fetcher: t.Fetcher, Deferred: t.Deferred, Rejects: t.Rejects, Settled: t.settled}
}

// A Fetcher answers a transfer's lookups.
type Fetcher interface {
	formula.Fetcher
	// Fingerprint changes whenever an answer of one of the groups may have.
	Fingerprint(ctx context.Context, groups []int) (uint64, error)
}

// grace is how long a run that must stop waits for the writes that it has sent.
// Leaving one is safe, but costs the next run a wait.
const grace = 10 * time.Second

// withGrace returns a context that outlives ctx by the grace period.
func withGrace(ctx context.Context) (_ context.Context, cancel func()) {
	sending, abandon := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, abandon) })
	return sending, func() {
		stop()
		abandon()
	}
}

// Run runs the transfer to its end, or until ctx ends.
func Run(ctx context.Context, t Transfer) error {
	sending, abandon := withGrace(ctx)
	defer abandon()

	// A source has no cursor to pick up, so after a passing fault it is read again.
	attempts := 0
	attempt := func(int) error {
		attempts++
		if attempts > 1 {
			t.Progress.Reset()
			if err := t.State.Restart(ctx); err != nil {
				return err
			}
		}
		r := newRun(newFencedTask(t))
		r.sending = sending
		err := r.run(t.Progress.Metered(ctx))
		if e := fault.As(err); t.Progress.Sent.Load() && (e.Class == fault.Transient || e.Class == fault.Unknown) {
			return &fault.Error{Err: err, Fix: "run again to resume"}
		}
		return err
	}
	lane := pace.New(pace.Config{}).Lane(pace.Sizes{})
	err := lane.Do(ctx, 0, attempt)
	if errors.Is(err, changes.ErrNeedsWhole) {
		t.Progress.Warn(changes.ErrNeedsWhole.Error() + ", so the whole source was read")
		return lane.Do(ctx, 0, attempt)
	}
	return err
}
