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
	"github.com/sluice/sluice/internal/endpoint/dryrun"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/engine/changes"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/journal"
	"github.com/sluice/sluice/internal/lookup"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/twoway"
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
	// Follow keeps the transfers claimed until Close, for [Run.Again].
	Follow bool
	// DryRun writes neither to the destinations nor to the state.
	DryRun               bool
	verifying, importing bool

	// Resources are lent to the drivers, such as the hubs that a server's connectors dial in to. The run makes any others.
	Resources []driver.Resource
	// Adopt counts the rows for partners as sent, and sends none.
	Adopt bool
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
	Transfers []*Transfer

	job  *job.Job
	opts Options
	now  time.Time

	selection     *selection
	opener        *opener
	session       *session
	planner       *planner
	syncs         *syncSet
	views         *viewSet
	neighbourhood *neighbourhood
	loader        *loader
	recorder      *recorder

	// held is set if it failed only by holding deletes back.
	held bool
}

// A Transfer is one of a Run's transfers.
type Transfer struct {
	Job *job.Transfer
	// From and To name its ends, without secrets.
	From, To string
	// Plan is nil while there is nothing to plan against: the source is yet to
	// be made by an earlier transfer, or has no file.
	Plan *plan.Transfer
	// sync is set in its place if it stands for one side of a sync.
	sync *twoway.Plan
	// Deferred are the references that may have to wait for its second pass.
	Deferred []string
	Progress progress.Tracker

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
	operations dryrun.Operations
	causes     []Cause
	keyLabels  map[string]string

	following changes.Following
	cycling

	// widened is set once it has added columns to its table.
	widened bool

	// waits has what its first and its second pass wait for.
	waits [2][]wait
	// loaded is closed when its first pass has ended, and done when both have.
	loaded, done chan struct{}
	loadErr      error
	err          error
	began        time.Time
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
	s := newSelection(j, withCompanions(j, selected, opts.Shard))
	r := &Run{Transfers: s.transfers, job: j, opts: opts, now: time.Now(), selection: s}
	r.session = &session{job: j, opts: opts, selection: s}
	r.opener = newOpener(s, opts, r.session.current)
	r.opener.links.withState, r.opener.later.with = r.session.withReal, r.session.withReal
	r.planner = &planner{job: j, selection: s, opener: r.opener, dry: r.opener.dry, now: r.now, readState: r.session.read}
	r.syncs = &syncSet{job: j, selection: s, opener: r.opener}
	r.views = &viewSet{job: j, selection: s, connections: r.opener.connections}
	r.neighbourhood = &neighbourhood{job: j, selection: s, opener: r.opener, planner: r.planner}
	r.session.opener, r.session.neighbourhood = r.opener, r.neighbourhood
	r.loader = &loader{job: j, opts: opts, selection: s, session: r.session, opener: r.opener, planner: r.planner, neighbourhood: r.neighbourhood}
	r.recorder = &recorder{job: j, opts: opts, transfers: s.transfers, began: r.now}
	if opts.Within != nil {
		r.recorder.earlier = opts.Within.Earlier
	}
	return r
}

func (r *Run) rates() *rates {
	return &rates{job: r.job, opts: r.opts, selection: r.selection, session: r.session, connections: r.opener.connections, recorder: r.recorder}
}

func (r *Run) inspector() *inspector {
	return &inspector{job: r.job, selection: r.selection, session: r.session, planner: r.planner, syncs: r.syncs}
}

func (r *Run) prepare(ctx context.Context) error {
	var g errgroup.Group
	g.SetLimit(opensAtOnce)
	problems := make([]error, len(r.Transfers))
	for i, t := range r.Transfers {
		g.Go(func() error {
			t.target, problems[i] = r.opener.openDestination(ctx, t.Job)
			if problems[i] == nil {
				t.destination = t.target
			}
			return nil
		})
	}
	_ = g.Wait() // each problem is kept

	for i, t := range r.Transfers {
		if t.Job.Sync != nil {
			continue
		}
		if problems[i] == nil {
			problems[i] = r.planner.implyKey(ctx, t)
		}
		if problems[i] == nil {
			problems[i] = r.planner.plan(ctx, t, true)
		}
	}
	if err := joinDistinct(problems); err != nil {
		return err
	}
	if err := r.syncs.prepare(ctx, r.opts, !r.opts.verifying); err != nil {
		return err
	}
	if err := r.opener.checkOutputs(ctx); err != nil {
		return err
	}
	if err := r.selection.order(r.opener.dry); err != nil {
		return err
	}
	r.syncs.order()
	return r.views.prepare(ctx)
}

// joinDistinct joins problems, each once. A connection that cannot be opened fails every transfer with the same error.
func joinDistinct(problems []error) error {
	var distinct []error
	for _, err := range problems {
		if err != nil && !slices.ContainsFunc(distinct, func(seen error) bool { return seen.Error() == err.Error() }) {
			distinct = append(distinct, err)
		}
	}
	return errors.Join(distinct...)
}

// Close closes every source and connection, and the state.
func (r *Run) Close() {
	if r.session.state != nil && r.opts.Within == nil {
		defer r.session.state.Close()
	}
	if r.opts.Follow {
		defer r.session.release()
	}
	for _, t := range r.Transfers {
		t.inputs.close()
		if t.stdin != nil {
			t.stdin.Close()
		}
	}
	r.syncs.close()
	r.opener.close()
}
