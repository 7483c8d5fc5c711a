package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine/changes"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/state"
)

// A subscription is the name under which a source keeps its log for a transfer.
// It is stored so that it outlasts a rename, and derived so that it outlasts the state.
type subscription struct {
	Reader string
	// Source is the address of the connection.
	Source string
}

const subscriptionFact = "subscription"

func sourceAddress(j *job.Job, connection string) string {
	return j.Address(job.End{Connection: connection})
}

// derivedSubscription returns that of a transfer whose state has none.
func derivedSubscription(j *job.Job, t *job.Transfer) subscription {
	source := sourceAddress(j, t.From.Connection)
	return subscription{Reader: endpoint.ReaderName(t.Name, j.Name, t.Name, source, j.Address(t.Destination())), Source: source}
}

// follow says how a transfer is to follow its source's log. With peek, it changes neither that nor the state.
func (ld *loader) follow(ctx context.Context, t *Transfer, peek bool) error {
	t.following = changes.Following{Peek: peek, Tables: t.inputs.tables, Reused: t.reused, SkipRetries: ld.session.cycle != nil && !ld.session.cycle.Retry[t.Job.Name]}
	for table := range t.inputs.tables {
		from, err := lookupEnd(ld.job, t.Job, table)
		searched := t.Plan.Formulas != nil && t.Plan.Formulas.Tables()[table] != nil
		if err == nil && searched && from.File == "" && sourceAddress(ld.job, from.Connection) == sourceAddress(ld.job, t.Job.From.Connection) {
			t.following.Related = append(t.following.Related, table)
		}
	}
	subscribes := t.Plan.Log != nil && t.Plan.Log.Subscribes
	if !ld.opts.Shard.Whole() {
		if subscribes {
			t.Progress.Warn("a shard reads the whole source, since the log of changes has one reader")
		}
		return nil
	}
	var err error
	t.following.Reader, err = ld.subscribe(ctx, t, subscribes, peek)
	return err
}

// subscribe returns the transfer's reader, if it is to have one, and drops one that it had for another source.
func (ld *loader) subscribe(ctx context.Context, t *Transfer, wanted, peek bool) (reader string, err error) {
	var stored, next subscription
	if err := t.stream.Fact(ctx, subscriptionFact, &stored); err != nil {
		return "", err
	}
	if wanted {
		next = derivedSubscription(ld.job, t.Job)
	}
	if stored.Source == next.Source {
		return stored.Reader, nil
	}
	if peek {
		return next.Reader, nil
	}
	if stored.Reader != "" {
		log, err := ld.opener.connections.changeLog(ctx, stored.Source)
		if log != nil {
			err = log.Unsubscribe(ctx, stored.Reader)
		}
		if log == nil || err != nil {
			t.Progress.Warn(fmt.Sprintf("%s may still keep its log for the replication slot %s, which this transfer no longer reads; drop it there", stored.Source, stored.Reader))
		}
	}
	return next.Reader, t.stream.SetFact(ctx, subscriptionFact, next)
}

// changeLog opens the log of the job's connection to an address. It is nil if the job has none.
func (cs *connections) changeLog(ctx context.Context, address string) (endpoint.ChangeLog, error) {
	for _, c := range cs.env.Job.Connections {
		if c.Syntax().SQL && sourceAddress(cs.env.Job, c.Name) == address {
			opened, err := cs.open(ctx, c.Name)
			if err != nil {
				return nil, err
			}
			return opened.ChangeLog, nil
		}
	}
	return nil, nil
}

// warnOfStrays tells of the slots of transfers that the job no longer has.
func (ss *session) warnOfStrays(ctx context.Context) error {
	streams, err := ss.state.Streams(ctx)
	for _, st := range streams {
		name := st.Name()
		if err != nil || name.Job != ss.job.Name || ss.job.Transfer(name.Transfer) != nil {
			continue
		}
		var s subscription
		err = st.Fact(ctx, subscriptionFact, &s)
		if s.Reader != "" && len(ss.selection.transfers) > 0 {
			ss.selection.transfers[0].Progress.Warn(fmt.Sprintf("%s keeps its log for transfer %s, which the job no longer has; sluice forget JOB %[2]s --yes ends that", s.Source, name.Transfer))
		}
	}
	return err
}

// A Backlog is the log that a source holds back for one transfer.
type Backlog struct {
	Transfer string `json:"transfer"`
	Slot     string `json:"slot"`
	Bytes    int64  `json:"held_bytes"`
	// Lost is set if the source has given up on the slot, so that the next run compares every row.
	Lost bool `json:"lost,omitempty"`
}

// Backlogs asks a job's sources what they hold back for it. It opens none that has never been asked to.
func Backlogs(ctx context.Context, j *job.Job, opts Options, store *state.Store) (all []Backlog, err error) {
	streams, err := store.Streams(ctx)
	if err != nil {
		return nil, err
	}
	opts.ReadOnly = true
	o := newOpener(newSelection(j, nil), opts, func() *state.Store { return store })
	defer o.close()
	for _, st := range streams {
		var s subscription
		if st.Name().Job == j.Name {
			err = st.Fact(ctx, subscriptionFact, &s)
		}
		var b endpoint.Backlog
		if err == nil && s.Reader != "" {
			b, err = o.connections.backlog(ctx, s)
		}
		if err != nil {
			return nil, err
		}
		if b.Objects != nil && !slices.ContainsFunc(all, func(other Backlog) bool { return other.Slot == s.Reader }) {
			all = append(all, Backlog{Transfer: st.Name().Transfer, Slot: s.Reader, Bytes: b.Bytes, Lost: b.Lost})
		}
	}
	return all, nil
}

func (cs *connections) backlog(ctx context.Context, s subscription) (endpoint.Backlog, error) {
	log, err := cs.changeLog(ctx, s.Source)
	if log == nil {
		return endpoint.Backlog{}, err
	}
	return log.Backlog(ctx, s.Reader)
}
