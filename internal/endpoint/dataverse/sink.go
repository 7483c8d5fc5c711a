package dataverse

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
)

const (
	// maxRows is what Microsoft advises for a bulk message, and allows in a $batch.
	maxRows = 1000
	// maxParts is the largest $batch that has been seen to work everywhere.
	maxParts       = 250
	maxElasticRows = 100
	maxBytes       = 4 << 20
	// eachBelow: a failed message of this size is cheaper to send as a $batch than to halve.
	eachBelow = 8
)

// An operation is the ways in which one kind of write can be sent.
type operation struct {
	message    string // the bulk message, if there is one
	inBulk     atomic.Bool
	bulk, each *pace.Lane
}

type sink struct {
	*table
	plain
	loaded     []*column      // the columns of a batch
	index      map[string]int // into loaded, by name
	key        []string
	operations map[endpoint.Op]*operation
	// What the load's rows may bring: other rows inside them, a state, and files.
	nests, loadsState, loadsFiles bool
	// startsElsewhere is set once a new row is known not to start in state 0.
	startsElsewhere atomic.Bool
	// keepsParties is set once an update is known not to empty a list.
	keepsParties atomic.Bool
	screen       func(endpoint.Write) error
	evidence     *evidence
}

func (t *table) Open(ctx context.Context, l endpoint.Load) (endpoint.Sink, error) {
	s := &sink{table: t, index: map[string]int{}, key: l.Schema.Project(l.Key).Names(), evidence: newEvidence()}
	hasParties := false
	for i, f := range l.Schema {
		c := t.column(f.Name)
		s.loaded, s.index[f.Name] = append(s.loaded, c), i
		hasParties, s.loadsFiles = hasParties || c.isParties(), s.loadsFiles || c.isFile()
		s.loadsState = s.loadsState || c.isState() && t.hasStates()
	}
	s.nests = l.Nests || hasParties
	s.startsElsewhere.Store(t.startsAsDraft())

	// That a bulk message takes nested rows is not documented.
	create, update, remove := &operation{}, &operation{}, &operation{}
	if !s.nests {
		create.message = "CreateMultiple"
	}
	// That a bulk message takes conditions is not documented either.
	if !hasParties && !s.loadsFiles && !l.Conditional {
		update.message = "UpdateMultiple"
	}
	most := maxRows
	if t.elastic() {
		most = maxElasticRows
	}
	if t.elastic() && !l.Conditional {
		remove.message = "DeleteMultiple"
	}
	s.operations = map[endpoint.Op]*operation{endpoint.Create: create, endpoint.Update: update, endpoint.Delete: remove}

	g, ctx := errgroup.WithContext(ctx)
	for _, op := range s.operations {
		op.bulk, op.each = t.api.Lane(100, most, l.BatchSize), t.batchLane(l)
		op.inBulk.Store(op.message != "")
		if op.message != "" && !t.elastic() {
			g.Go(func() error {
				supported, err := t.supports(ctx, t.LogicalName, op.message)
				op.inBulk.Store(supported)
				return err
			})
		}
	}
	if s.loadsFiles { // each file is a request of its own
		update.each = t.api.Pacer.Lane(pace.Sizes{Pinned: 1})
	}
	g.Go(func() (err error) {
		s.screen, err = t.Screen(ctx, l.Schema)
		return err
	})
	return s, g.Wait()
}

func (c *Client) batchLane(l endpoint.Load) *pace.Lane {
	return c.api.Lane(50, maxParts, min(l.BatchSize, maxRows))
}

func (s *sink) Route(op endpoint.Op) endpoint.Route {
	o := s.operations[op]
	r := endpoint.Route{Each: o.each, EachBelow: eachBelow, MaxBytes: maxBytes, Linger: s.api.Timeout}
	if o.inBulk.Load() {
		r.Bulk = o.bulk
		if s.elastic() {
			r.Each = nil // in bulk, each row already fails by itself
		}
	}
	return r
}

func (s *sink) Write(ctx context.Context, w endpoint.Write) (endpoint.Result, error) {
	if err := s.screen(w); err != nil {
		return failAll(w, err), nil
	}
	if s.loadsFiles && w.Op == endpoint.Update && w.Rows.Len() > 1 {
		return endpoint.Result{}, &fault.Error{Class: fault.TooLarge, Msg: "rows with files are updated one at a time"}
	}
	ctx = pace.InSlot(ctx, w.User)
	a := &attempt{sink: s, w: w, setsState: s.startsElsewhere.Load()}
	if err := a.prepare(ctx); err != nil {
		return endpoint.Result{}, err
	}
	if err := a.refuseEmptying(); err != nil {
		return endpoint.Result{}, err
	}
	witnesses := a.witnesses()
	if err := a.readBefore(ctx, witnesses); err != nil {
		return endpoint.Result{}, err
	}
	result, err := a.send(ctx)
	switch {
	case isAboutUser(err) && fault.As(err).Column == authorColumn:
		return failAll(w, err), nil
	case err != nil:
		return result, err
	}
	if err := a.checkEmptied(ctx, result); err != nil {
		return result, err
	}
	return result, a.readBack(ctx, witnesses, result)
}

func (s *sink) Commit(ctx context.Context) ([]string, error) {
	return s.evidence.conclude(ctx, s.table)
}

// blame names the column in a row's error, if the service's words mention one.
func (s *sink) blame(err error) error {
	if !fault.Is(err, fault.BadRow) {
		return err
	}
	e := fault.As(err)
	words := strings.FieldsFunc(strings.ToLower(e.Detail), func(r rune) bool {
		return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	for _, f := range s.loaded {
		if len(f.Name) > len(e.Column) && slices.Contains(words, f.Name) {
			e.Column = f.Name
		}
	}
	return err
}

// plain is the part of a sink whose every write is final.
type plain struct{}

func (plain) Deferred() bool { return false }

func (plain) Deduper() endpoint.Deduper { return nil }
func (plain) Close() error              { return nil }
