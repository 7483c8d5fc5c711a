package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/fault"
)

// A jointLoad is the readers of messages that write in one transaction for each of their databases.
// They run one after another, each up to its commit, and then all commit or none does.
type jointLoad struct {
	loader *loader
	desk   driver.Desk
	// members are in an order that they can run in, and errs has how each has ended.
	members []*Transfer
	errs    []error
	stores  map[string]endpoint.Transactor
}

// errAgain ends a member whose writes are taken back, to be made again without some messages.
var errAgain = &fault.Error{Msg: "the load begins again, without the messages that were rejected"}

func (m *messageLoad) chooseJoint(ctx context.Context) *jointLoad {
	j := &jointLoad{loader: m.loader, desk: m.desk, stores: map[string]endpoint.Transactor{}}
	inOrder := slices.Clone(m.readers)
	slices.SortStableFunc(inOrder, func(a, b *Transfer) int { return cmp.Compare(len(m.needs[a]), len(m.needs[b])) })
	for _, t := range inOrder {
		connection := t.Job.To.Connection
		waits := slices.ContainsFunc(m.needs[t], func(other *Transfer) bool { return !m.started[other] && !slices.Contains(j.members, other) })
		if m.loader.opts.DryRun || connection == "" || waits || t.Deferred != nil || t.Job.Mode == endpoint.Replace || t.Job.Link != nil {
			continue
		}
		store, err := m.loader.opener.connections.store(ctx, connection)
		if err != nil || store.Features().Transactor == nil || j.hasByAnotherName(t) {
			continue // it says what is wrong when it runs
		}
		j.members, j.stores[connection] = append(j.members, t), store.Features().Transactor
	}
	return j
}

// hasByAnotherName reports whether a member reaches the same database through another connection. Two transactions there might wait for each other.
func (j *jointLoad) hasByAnotherName(t *Transfer) bool {
	return slices.ContainsFunc(j.members, func(member *Transfer) bool {
		return member.Job.To.Connection != t.Job.To.Connection && member.destination.Describe().Place.Store == t.destination.Describe().Place.Store
	})
}

// A verdict is what the members that wait at their commits are told.
type verdict struct {
	arrived chan struct{}
	given   chan struct{}
	err     error
}

func (v *verdict) hold(context.Context) error {
	v.arrived <- struct{}{}
	<-v.given
	return v.err
}

// attempt runs the members. It reports false if their writes were taken back, and they must run again.
func (j *jointLoad) attempt(ctx context.Context) (ended bool) {
	j.errs = slices.Repeat([]error{errSkipped}, len(j.members))
	if len(j.members) == 0 {
		return true
	}
	v := &verdict{arrived: make(chan struct{}), given: make(chan struct{})}
	transactions, failure := j.begin(ctx, v)
	var running []chan struct{}
	for i := 0; i < len(j.members) && failure == nil; i++ {
		done := make(chan struct{})
		running = append(running, done)
		go func() {
			defer close(done)
			j.errs[i] = j.loader.load(ctx, j.members[i], func(context.Context) error { return nil })
		}()
		select {
		case <-v.arrived:
		case <-done:
			if stops(j.errs[i]) {
				failure = errSkipped
			}
		}
	}
	if failure == nil && j.desk.Review() {
		failure = errAgain
	}
	for _, tx := range transactions {
		if failure == nil {
			failure = tx.Commit(ctx)
		}
		tx.Rollback()
	}
	v.err = failure
	close(v.given)
	for _, done := range running {
		<-done
	}
	if failure == errAgain {
		failure = j.reset(ctx)
		if failure == nil {
			return false
		}
	}
	j.blame(failure)
	return true
}

// begin returns the transactions that it has begun even if it fails.
func (j *jointLoad) begin(ctx context.Context, v *verdict) (begun []endpoint.Transaction, err error) {
	for _, store := range j.stores {
		tx, err := store.Begin(ctx, v.hold)
		if err != nil {
			return begun, err
		}
		begun = append(begun, tx)
	}
	return begun, nil
}

// blame leaves a failure with one member, and has those that it took with it count as skipped.
func (j *jointLoad) blame(failure error) {
	if failure == nil {
		return
	}
	for i, err := range j.errs {
		if err == nil || errors.Is(err, failure) || errors.Is(err, errAgain) {
			j.errs[i] = errSkipped
		}
		j.members[i].Progress.Deleted.Store(0)
	}
	if failure != errSkipped {
		j.errs[0] = failure
	}
}

// reset has the members start from where they were, since the tables that they made are gone too.
func (j *jointLoad) reset(ctx context.Context) (err error) {
	for _, t := range j.members {
		t.Progress.Reset()
		t.Progress.Unwrite()
		t.Progress.Deleted.Store(0)
		t.Progress.DeletesRejected.Store(0)
		t.Plan, t.untaken = nil, untaken{}
		t.target, err = j.loader.opener.openDestination(ctx, t.Job)
		if err == nil {
			err = t.stream.Restart(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
