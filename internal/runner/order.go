package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/plan"
)

// A wait is one pass of another transfer.
type wait struct {
	*Transfer
	second bool
}

// A child is a transfer whose rows are created together with their parent's, by one of its fields.
type child struct {
	*Transfer
	field string
}

var errSkipped = errors.New("a transfer that it waits for has failed")

// stops reports whether a transfer's error means that its rows may not all be there.
func stops(err error) bool {
	_, held := errors.AsType[engine.HeldError](err)
	return err != nil && !held
}

// await returns once the passes have ended. It fails if one of them did.
func await(ctx context.Context, waits []wait) error {
	for _, w := range waits {
		ended, err := w.loaded, &w.loadErr
		if w.second {
			ended, err = w.done, &w.err
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if stops(*err) {
			return errSkipped
		}
	}
	return nil
}

// order works out what each transfer waits for.
func (s *selection) order(dry *dryRun) error {
	footprints := make([]plan.Footprint, len(s.transfers))
	for i, t := range s.transfers {
		var err error
		footprints[i], err = s.footprint(t)
		if err != nil {
			return err
		}
	}
	schedule, err := plan.Order(footprints)
	for i, t := range s.transfers {
		t.Deferred = schedule.Deferred[i]
		dry.rememberIfRevisited(t, footprints)
		for pass, second := range []bool{false, true} {
			for _, p := range schedule.After[plan.Pass{Transfer: i, Second: second}] {
				t.waits[pass] = append(t.waits[pass], wait{s.transfers[p.Transfer], p.Second})
			}
		}
	}
	return err
}

func (s *selection) footprint(t *Transfer) (plan.Footprint, error) {
	table := t.destination.Describe()
	f := plan.Footprint{Reads: t.inputs.places, Writes: table.Place}
	if t.Job.Sync != nil { // see syncSet.order
		return f, nil
	}
	for _, parent := range table.Parents {
		f.Parents = append(f.Parents, endpoint.Place{Store: table.Place.Store, Table: parent})
	}
	var source data.Schema
	if len(t.inputs.sources) > 0 {
		source = t.inputs.sources[0].Schema()
	}
	referrals := plan.Referrals(t.Job, table, source)
	for i, other := range s.transfers {
		referred := false
		for _, referral := range referrals {
			target, _ := s.job.Target(t.Job, referral.Reference)
			// Any transfer into that table may load the row, not only the one that is named.
			if referral.Ref != other.Job.Name {
				if other == t && referral.Ref != "" || !strings.EqualFold(s.job.Address(target), s.job.Address(other.Job.Destination())) {
					continue
				}
				referral.Ref, referral.Together = "", false
			}
			f.Needs, referred = append(f.Needs, plan.Need{Referral: referral, Transfer: i}), true
		}
		// Until its source is there, there is no telling what it looks up.
		if source == nil && !referred && t.inputs.awaited {
			f.Reads = append(f.Reads, other.destination.Describe().Place)
		}
	}
	if i := slices.IndexFunc(referrals, func(r plan.Referral) bool { return r.Together }); i >= 0 {
		if table.ID == "" && !table.Assigns {
			return f, fault.Invalidf(referrals[i].At("together"), "together applies only to Dataverse and OData")
		}
		for _, parent := range s.transfers {
			if parent.Job.Name == referrals[i].Ref {
				parent.children = append(parent.children, child{t, referrals[i].Field})
			}
		}
	}
	return f, nil
}
