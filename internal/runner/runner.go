// Package runner opens a job's endpoints, plans it and runs it. It is the one
// way into the engine, and knows endpoints only through their drivers.
package runner

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/driver"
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

	// Resources are lent to the drivers, such as the hubs that a server's connectors dial in to. The run makes any others.
	Resources []driver.Resource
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
	job         *job.Job
	opts        Options
	now         time.Time
	connections *connections
	files       driver.Files
	listings    memo.Map[[]driver.File]
	state       *state.Store
	// others are the streams of the state's other jobs.
	others []state.Name
	// machine is nil if the run shares nothing with others on its machine.
	machine *machine.Folder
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
	selected, err := Select(j, opts.Transfers)
	if err != nil {
		return nil, err
	}
	r := newRun(j, selected, opts)
	err = r.prepare(ctx)
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func newRun(j *job.Job, selected []*job.Transfer, opts Options) *Run {
	r := &Run{job: j, opts: opts, now: time.Now()}
	for _, t := range selected {
		r.Transfers = append(r.Transfers, &Transfer{
			Job: t, From: j.Describe(t.From.End), To: j.Describe(t.Destination()), loaded: make(chan struct{}), done: make(chan struct{}),
		})
	}
	env := driverEnv(j, selected, opts)
	known := &knownDatabases{job: j.Name, accept: opts.AcceptDatabase, location: opts.State}
	known.state = func() *state.Store {
		if r.state == nil && opts.Within != nil {
			return opts.Within.Store
		}
		return r.state
	}
	r.connections = &connections{env: env, known: known}
	r.files = driver.OpenFiles(env)
	if opts.Within != nil {
		r.earlier = opts.Within.Earlier
	}
	if opts.DryRun {
		r.world = new(pretend.World)
	}
	return r
}

func (r *Run) prepare(ctx context.Context) error {
	var g errgroup.Group
	g.SetLimit(opensAtOnce)
	problems := make([]error, len(r.Transfers))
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
	r.connections.close()
	r.files.Close()
}
