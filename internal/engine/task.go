package engine

import (
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/write"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/fence"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/progress"
)

// A task is what every part of a run is given: the transfer, and where its writes and rejects are recorded.
type task struct {
	Transfer
	write.Finder
	load endpoint.Load
	// ledger is the destination's own, or nil.
	ledger endpoint.Ledger
	// fence is nil unless another process can take the transfer over.
	fence   fence.Owner
	log     *mirror.Log // nil unless writes are logged
	rejects *progress.Rejects
	// verifying is set if nothing is to be written, and the scan must say all that it saw.
	verifying bool
	// probing is set if nothing is to be written or stored. See [Preflight].
	probing bool
}

func newTask(transfer Transfer) *task {
	t := &task{Transfer: transfer, Finder: write.NewFinder(transfer.Plan, transfer.Journal != nil), load: transfer.Plan.Load}
	t.load.Shard = t.State.Shard()
	t.load.Owner = t.State.Owner()
	t.load.InDoubt = t.InDoubt
	t.load.Nests = t.Children != nil
	t.ledger = t.Plan.Destination.Features().Ledger
	t.rejects = progress.NewRejects(t.tellingRejected(t.State.AddRejects), t.Progress)
	t.rejects.Lenient = t.Rejected != nil
	logged := t.Plan.Mirror || t.Plan.Matches || t.Watched && t.keyed()
	if t.appending() {
		logged = t.ledger == nil
	}
	if logged {
		t.log = mirror.Open(t.State)
	}
	return t
}

// newFencedTask is newTask for one that may write, which it must not once another process has taken over.
func newFencedTask(transfer Transfer) *task {
	if !transfer.State.Contested() {
		return newTask(transfer)
	}
	if fenced := transfer.Plan.Destination.Features().Fenced; fenced != nil {
		transfer.Plan = new(*transfer.Plan)
		transfer.Plan.Destination = fenced(transfer.State)
	}
	t := newTask(transfer)
	t.fence = t.State
	return t
}

// assigned reports whether the destination is a service that chooses the ids of new rows.
func (t *task) assigned() bool { return t.Plan.Destination.Describe().Assigns }

func (t *task) appending() bool { return t.load.Mode == endpoint.Append }

// keyed reports whether the rows are added to others by their keys.
func (t *task) keyed() bool { return len(t.load.Key) > 0 && t.load.Mode != endpoint.Replace }

func (t *task) place() endpoint.Place { return t.Plan.Destination.Describe().Place }

func (t *task) checkOptions() error {
	switch replacing := t.load.Mode == endpoint.Replace; {
	case replacing && !t.load.Shard.Whole():
		return fault.Invalidf(fault.Pos{}, "--shard cannot go with a destination that is written anew: each shard would replace the others' rows")
	case replacing && t.Limit > 0 && t.Destination != nil:
		return fault.Invalidf(fault.Pos{}, "--limit cannot go with mode replace: the table would lose its other rows")
	}
	return nil
}

func (t *task) keyNames() []string { return t.load.Schema.Project(t.load.Key).Names() }

func (t *task) keyColumns() data.Schema { return t.load.Schema.Project(t.load.Key) }

// recordsKeys reports whether the key of each row that is written is recorded, in the log or in a ledger.
func (t *task) recordsKeys() bool { return t.log != nil || t.appending() }
