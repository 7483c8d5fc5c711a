// Package engine runs one transfer:
//
//	check what the state says    audit.go, generation.go
//	read, evaluate, convert      scan.go, mapper.go
//	pick winners, skip           mirror.Census; for an append or once, intake.go
//	delete                       deletes.go, on the evidence of suspects.go and neighbours.go
//	match, write, settle         deliver.go, match.go, merge.go, write.go
//	link, set states             second.go
//
// When a run ends without error, every source row is in the destination or in
// the rejects. A run may be killed at any moment: the next reads the source
// again and skips what has settled. docs/guarantees.md lists the rules that
// this rests on.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/fence"
	"github.com/sluice/sluice/internal/formula"
	"github.com/sluice/sluice/internal/journal"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/spill"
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
	Surroundings
	Options
	Progress *Progress

	// Deferred are the fields whose references may have to wait for the second pass.
	Deferred []string
	// AwaitOthers is called between the passes, if there is a second. It returns
	// once the transfers that this one waits for have loaded their rows.
	AwaitOthers func(context.Context) error
	// Rejects returns the open rejects of a transfer that a reference names.
	Rejects  func(ctx context.Context, transfer string) ([]data.Reject, error)
	Children []Child

	// settled is set if no other transfer is running, so that the rejects are final.
	settled bool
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

// A run is one attempt at a transfer.
type run struct {
	Transfer
	load    endpoint.Load
	looker  endpoint.Looker // nil for a file
	log     *mirror.Log     // nil unless writes are logged
	sink    endpoint.Sink   // nil until it is needed
	rejects *rejects
	// sending outlives the run's context by the grace period.
	sending context.Context

	// ledger is the destination's own, or nil.
	ledger endpoint.Ledger
	// known is the log as the audit left it.
	known       *mirror.Snapshot
	generations generations
	intake      *intake // nil unless it appends, or takes files once
	created     createdRows
	witnesses   witnesses

	// empty is set if the destination held no row as the run began, and emptied if it should have.
	empty, emptied bool
	// rewound is set if the machine has seen a later state.
	rewound        bool
	watermark      watermark
	secondPassRows secondPassRows
	nests          []*nest
	// writing is set once the generations have been told that the run writes.
	writing bool
	// committed is set once the first pass has been published.
	committed bool
	// verifying is set if nothing is to be written, and the scan must say all that it saw.
	verifying bool
	// probing is set if nothing is to be written or stored. See [Preflight].
	probing bool
}

func newRun(t Transfer) *run {
	r := &run{Transfer: t, load: t.Plan.Load}
	r.load.Shard, r.load.Owner, r.load.Nests = t.State.Shard(), t.State.Owner(), t.Children != nil
	r.looker = t.Plan.Destination.Features().Looker
	r.ledger = t.Plan.Destination.Features().Ledger
	r.rejects = newRejects(t.State.AddRejects, t.Progress)
	logged := t.Plan.Mirror || t.Plan.Matches || t.Watched && r.keyed()
	if r.appending() {
		logged = r.ledger == nil
	}
	if logged {
		r.log = mirror.Open(t.State)
	}
	return r
}

func (r *run) appending() bool { return r.load.Mode == endpoint.Append }

// keyed reports whether the rows are added to others by their keys.
func (r *run) keyed() bool { return len(r.load.Key) > 0 && r.load.Mode != endpoint.Replace }

func (r *run) place() endpoint.Place { return r.Plan.Destination.Describe().Place }

func (r *run) closeSnapshot() {
	if r.known != nil {
		r.known.Close()
	}
}

// Run runs the transfer to its end, or until ctx ends.
func Run(ctx context.Context, t Transfer) error {
	if t.State.Contested() {
		ctx = fence.With(ctx, t.State)
	}
	sending, abandon := withGrace(ctx)
	defer abandon()

	// A source has no cursor to pick up, so after a passing fault it is read again.
	attempts := 0
	return pace.New(pace.Config{}).Lane(pace.Sizes{}).Do(ctx, 0, func(int) error {
		if attempts++; attempts > 1 {
			t.Progress.reset()
			if err := t.State.Restart(ctx); err != nil {
				return err
			}
		}
		r := newRun(t)
		r.sending = sending
		err := r.run(pace.WithMeter(ctx, &t.Progress.meter))
		if e := fault.As(err); t.Progress.sent.Load() && (e.Class == fault.Transient || e.Class == fault.Unknown) {
			return &fault.Error{Err: err, Fix: "run again to resume"}
		}
		return err
	})
}

func (r *run) run(ctx context.Context) (err error) {
	defer r.closeSnapshot()
	if err := r.checkOptions(); err != nil {
		return err
	}
	defer func() {
		err = cmp.Or(err, r.rejects.flush(ctx))
		if r.sink != nil {
			err = cmp.Or(err, r.sink.Close())
		}
		for _, n := range r.nests {
			err = cmp.Or(err, n.sink.Close())
		}
	}()

	var s *scanned
	if len(r.load.Key) == 0 && !r.appending() {
		s, err = r.stream(ctx)
	} else {
		s, err = r.scanAndDeliver(ctx)
	}
	if err != nil {
		if r.sink != nil && r.sink.Deferred() && !r.committed {
			r.Progress.unwrite()
		}
		return err
	}
	return r.finish(ctx, s)
}

func (r *run) checkOptions() error {
	switch replacing := r.load.Mode == endpoint.Replace; {
	case replacing && !r.load.Shard.Whole():
		return fault.Invalidf(fault.Pos{}, "--shard cannot go with a destination that is written anew: each shard would replace the others' rows")
	case replacing && r.Limit > 0 && r.looker != nil:
		return fault.Invalidf(fault.Pos{}, "--limit cannot go with mode replace: the table would lose its other rows")
	}
	return nil
}

// scanAndDeliver reads the whole source before it writes, so that each key's winner is known.
func (r *run) scanAndDeliver(ctx context.Context) (*scanned, error) {
	file := spill.New(r.State.Dir())
	defer file.Close()
	s, rows, census, err := r.scanAll(ctx, file)
	if err != nil {
		return nil, err
	}
	result, err := r.choose(ctx, s, rows, census)
	if err != nil {
		return nil, err
	}
	if result == nil { // the whole source has been appended before
		r.Progress.unchanged.Add(int64(rows.count))
		return s, nil
	}
	if err := r.deliver(ctx, s, rows, result); err != nil {
		return nil, err
	}
	if err := r.commit(ctx); err != nil {
		return nil, err
	}
	if err := r.secondPass(ctx, rows, result); err != nil {
		return nil, err
	}
	if err := r.findDoubles(ctx, rows); err != nil {
		return nil, err
	}
	if err := r.rememberWitnesses(ctx); err != nil {
		return nil, err
	}
	return s, r.rememberLastRows(ctx, rows, result)
}

// scanAll audits the state, and reads the source into a row file and a census.
func (r *run) scanAll(ctx context.Context, file *spill.File) (s *scanned, rows *rowFile, census *mirror.Census, err error) {
	census = mirror.NewCensus(file, mirror.Rules{Ranked: r.load.Newest >= 0, Repeats: r.appending(), Spelled: spelledKey(r.load)})
	rows = r.newRowFile(file)

	// Only a watermark makes the scan depend on what the audit finds.
	g, scanning := errgroup.WithContext(ctx)
	if r.Plan.Watermark >= 0 {
		g.SetLimit(1)
	}
	g.Go(func() error { return r.audit(scanning) })
	g.Go(func() (err error) {
		s, err = r.scan(scanning, func(c *chunk) error { return rows.add(c, census) })
		return err
	})
	err = g.Wait()
	return s, rows, census, err
}

// choose decides which rows to send. It returns nil if the source has been appended before.
func (r *run) choose(ctx context.Context, s *scanned, rows *rowFile, census *mirror.Census) (*mirror.Result, error) {
	if r.appending() {
		return r.intake.beginAppend(ctx, s, rows, census)
	}
	if r.Once != nil {
		if err := r.intake.beginFiles(ctx); err != nil {
			return nil, err
		}
	}
	if err := r.adoptFileMark(ctx, rows); err != nil {
		return nil, err
	}
	return census.Resolve(ctx, r.known, r.Plan.Mirror, rows.waiting)
}

// open returns the sink, which may create the destination.
func (r *run) open(ctx context.Context) (err error) {
	if r.sink != nil {
		return nil
	}
	sink, err := r.Plan.Destination.Open(ctx, r.load)
	if err != nil {
		return err
	}
	r.sink = sink
	if r.log != nil && sink.Deferred() {
		return r.changeHistory(ctx, func(h *history) { h.Unpublished = true })
	}
	return nil
}

func (r *run) commit(ctx context.Context) error {
	if c := r.Progress.Counts(); r.load.Mode == endpoint.Replace && r.looker != nil && c.Created+c.Updated+c.Unchanged == 0 {
		if empty, err := r.looker.Empty(ctx); err != nil || !empty {
			return cmp.Or(err, error(&fault.Error{
				Msg: fmt.Sprintf("no row came through, so %s was left as it is", r.Plan.Destination.Describe().Place),
				Fix: "check that the source is complete",
			}))
		}
	}
	r.Progress.setPhase(Finishing)
	if err := fence.Confirm(ctx); err != nil {
		return err
	}
	notes, err := r.sink.Commit(ctx)
	r.Progress.note(notes...)
	r.committed = r.committed || err == nil
	if err == nil && r.log != nil && r.sink.Deferred() {
		err = r.changeHistory(ctx, func(h *history) { h.Unpublished = false })
	}
	return err
}

// finish moves the marks, now that every row has settled.
func (r *run) finish(ctx context.Context, s *scanned) error {
	r.Progress.claimNested()
	if c := r.Progress.Counts(); c.Pending != 0 {
		return fmt.Errorf("%d of the rows read are unaccounted for, which is a fault in Sluice; running again is safe", c.Pending)
	}
	if err := r.rejects.flush(ctx); err != nil {
		return err
	}
	err := r.endWriting(ctx)
	if err == nil && r.intake != nil {
		err = r.intake.finish(ctx, s)
	}
	if err == nil && r.Plan.Watermark >= 0 && !s.limited {
		err = r.moveWatermark(ctx, s)
	}
	if err != nil {
		return err
	}
	read := map[string]bool{}
	for _, f := range r.Once {
		read[f.Origin] = true
	}
	r.Progress.noteOverwritten()
	err = r.State.Finish(ctx, func(old data.Reject) bool { return !s.limited && (r.Once == nil || read[old.Origin.File]) })
	return cmp.Or(err, s.heldDeletes)
}
