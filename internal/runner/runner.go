// Package runner opens a job's endpoints, plans it and runs it. It is the one
// way into the engine, and the one place that knows every endpoint.
package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/connector"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/endpoint/pretend"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/journal"
	"github.com/sluice/sluice/internal/lookup"
	"github.com/sluice/sluice/internal/machine"
	"github.com/sluice/sluice/internal/memo"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/state"
)

// Options say how to run a job.
type Options struct {
	engine.Options
	// Transfers are the names of those to run. With none, all run.
	Transfers []string
	Shard     data.Shard
	// State is a folder, or the URL of a PostgreSQL database.
	State string
	// Machine, if set, is the folder that all the runs on this machine share.
	Machine string
	// Within, if set, is the run that this one is a step of.
	Within *Within
	// ReadOnly promises that the job will be prepared but not run.
	ReadOnly bool
	// DryRun writes neither to the destinations nor to the state.
	DryRun    bool
	verifying bool

	// Hubs, if set, are where the job's connectors dial in. Otherwise the run has its own.
	Hubs *connector.Hubs
	// AcceptDatabase lets a connector lead to another database than the state remembers.
	AcceptDatabase bool

	Stdin  io.Reader
	Stdout io.Writer
	// Prompt shows a message that a person must act on.
	Prompt func(string)
	// Transport, if set, carries Dataverse's requests in place of the network.
	Transport http.RoundTripper
}

// A Run is a job that has been opened and planned.
type Run struct {
	job      *job.Job
	opts     Options
	now      time.Time
	stores   memo.Map[endpoint.Store]
	listings memo.Map[[]files.Part]
	hubs     *connector.Hubs
	state    *state.Store
	// others are the streams of the state's other jobs.
	others []state.Name
	// machine is nil if the run shares nothing with others on its machine.
	machine *machine.Folder
	// begun is set once a run that writes has claimed its transfers.
	begun bool
	// world stands in for the destinations of a dry run, and is otherwise nil.
	world    *pretend.World
	id       string
	timeline timeline
	// earlier is how far other attempts at the run have got, or nil if this is the first.
	earlier   *Record
	views     []view
	Transfers []*Transfer
}

// A Transfer is one of a Run's transfers.
type Transfer struct {
	Job *job.Transfer
	// From and To name its ends, without secrets.
	From, To string
	// Plan is nil while there is nothing to plan against: the source is yet to
	// be made by an earlier transfer, or has no file.
	Plan *plan.Transfer
	// Deferred are the references that may have to wait for its second pass.
	Deferred []string
	Progress engine.Progress

	// destination is as the run found it, and target as the transfer does when it starts.
	destination, target endpoint.Destination
	stdin               endpoint.Source
	inputs              inputs
	untaken             untaken
	// impliedKey is set if its key is not the job's, but the source's own.
	impliedKey bool
	children   []child
	lookups    *lookup.Fetcher
	stream     *state.Stream
	journal    *journal.Journal
	operations pretend.Operations
	causes     []Cause
	keyLabels  map[string]string

	// widened is set once it has added columns to its table.
	widened bool

	// waits has what its first and its second pass wait for.
	waits [2][]wait
	// loaded is closed when its first pass has ended, and done when both have.
	loaded, done chan struct{}
	loadErr      error
	err          error
	seconds      float64
}

// Done is closed when the transfer has ended, or will not start.
func (t *Transfer) Done() <-chan struct{} { return t.done }

// opensAtOnce is how many tables are described at the same time.
const opensAtOnce = 8

// Prepare opens and plans the job, and writes nothing. Its error joins every
// problem that it found.
func Prepare(ctx context.Context, j *job.Job, opts Options) (*Run, error) {
	r := newRun(j, opts)
	if err := r.prepare(ctx); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func newRun(j *job.Job, opts Options) *Run {
	r := &Run{job: j, opts: opts, now: time.Now(), hubs: cmp.Or(opts.Hubs, connector.NewHubs())}
	if opts.Within != nil {
		r.earlier = opts.Within.Earlier
	}
	if opts.DryRun {
		r.world = new(pretend.World)
	}
	return r
}

func (r *Run) prepare(ctx context.Context) error {
	selected, err := Select(r.job, r.opts.Transfers)
	if err != nil {
		return err
	}
	// The list must be whole before a connection opens, since that takes settings from every transfer.
	for _, j := range selected {
		r.Transfers = append(r.Transfers, &Transfer{
			Job: j, From: r.job.Describe(j.From.End), To: r.job.Describe(j.Destination()), loaded: make(chan struct{}), done: make(chan struct{}),
		})
	}
	var g errgroup.Group
	g.SetLimit(opensAtOnce)
	problems := make([]error, len(selected))
	for i, t := range r.Transfers {
		g.Go(func() error {
			if t.target, problems[i] = r.openDestination(ctx, t.Job); problems[i] == nil {
				t.destination = t.target
			}
			return nil
		})
	}
	_ = g.Wait() // each problem is kept

	for i, t := range r.Transfers {
		if problems[i] == nil {
			problems[i] = r.implyKey(ctx, t)
		}
		if problems[i] == nil {
			problems[i] = r.plan(ctx, t, true)
		}
	}
	// A connection that cannot be opened fails every transfer with the same error.
	var distinct []error
	for _, err := range problems {
		if err != nil && !slices.ContainsFunc(distinct, func(seen error) bool { return seen.Error() == err.Error() }) {
			distinct = append(distinct, err)
		}
	}
	if distinct != nil {
		return errors.Join(distinct...)
	}
	if err := r.checkOutputs(ctx); err != nil {
		return err
	}
	if err := r.order(); err != nil {
		return err
	}
	return r.prepareViews(ctx)
}

// Select returns the named transfers in file order, or all if none is named.
func Select(j *job.Job, names []string) (selected []*job.Transfer, err error) {
	for _, name := range names {
		if j.Transfer(name) == nil {
			return nil, fault.NoSuch(fault.Pos{File: j.Pos.File}, "the job", "transfer", name, j.TransferNames())
		}
	}
	for i := range j.Transfers {
		if t := &j.Transfers[i]; len(names) == 0 || slices.Contains(names, t.Name) {
			selected = append(selected, t)
		}
	}
	return selected, nil
}

// Close closes every source and connection, and the state.
func (r *Run) Close() {
	if r.state != nil && r.opts.Within == nil {
		defer r.state.Close()
	}
	for _, t := range r.Transfers {
		if t.inputs.close(); t.stdin != nil {
			t.stdin.Close()
		}
	}
	for _, store := range r.stores.Values() {
		store.Close()
	}
	if r.opts.Hubs == nil {
		r.hubs.Close()
	}
}
