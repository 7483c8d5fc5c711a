// Package twoway keeps two tables alike, field by field, although people edit both.
//
//	scan.go        find the rows that are not as the book has them
//	reconcile.go   read those records afresh, decide with package record, write, and read back
//	pair.go        give a partner to each row that has none, or have one created
//	lookalike.go   tell a new row from one that was renamed, or created with no reply
//	deletes.go     pass on, hold back or remember what is gone
//
// cycle.go has the sequence.
//
// Every write is conditional on the row that was read, and is in the book before
// it is sent. So an edit is never overwritten unseen, and a run may be killed at any moment.
package twoway

import (
	"context"
	"math/rand/v2"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/twoway/record"
)

// A Config is what one run of a sync is given.
type Config struct {
	Plan *Plan
	// Sides has what is kept of the writes to each, by the name of its connection.
	Sides map[string]Side
	// Machine, unless it is nil, is a ledger that outlasts the state.
	Machine endpoint.Ledger
	Options
}

// A Side is the state and the counts of what a sync writes to one of its tables.
type Side struct {
	// State is owned, unless the sync is only referred to.
	State    *state.Stream
	Progress *progress.Tracker
	// Reader names the reader of the other side's log. See [endpoint.Cursor].
	Reader string
}

// Options are what a user can change for one run.
type Options struct {
	// Full compares every record's values, whether or not they have changed.
	Full bool
	// AllowDeletes carries out the deletes that were held back.
	AllowDeletes bool
	// KeepRows deletes nothing, and so leaves that to a later run.
	KeepRows bool
	InDoubt  endpoint.InDoubt
	// Rehearse counts what would be written, and writes to neither side. The state must be a copy.
	Rehearse bool
	// Watch, if set, is told of each record that is looked at.
	Watch func(Report) error
	// Only, if set, has the values of the one pair to look at.
	Only []data.Value
}

// A Sync is one run of a plan.
type Sync struct {
	Plan *Plan
	Options
	sides [2]Side

	header  header
	book    *book
	ledgers *ledgers
	tally   *tally
	senders [2]*sender
	// parents are the syncs that its fields refer to.
	parents map[*Plan]*Sync
	// feeds has what each side's log has said in the last scan, or nil.
	feeds [2]*endpoint.Changes
	// count is the header's, as the run began.
	count int
	// begun is set once the ledgers know that the book is changing.
	begun bool
	mu    sync.Mutex
}

// A header is what the state holds of a sync beside its book.
type header struct {
	// Tokens are those that the ledgers are known to hold, and Promised the one that they may. Count is the highest so far.
	Tokens   [3]token
	Promised token
	Count    int
	// Lost is set from when the bases are found lost until every row has been looked at.
	Lost bool
	// Salt is that of the book. It was made of the plan's Fingerprint.
	Salt, Fingerprint record.Hash
	// Feeds has the tokens of the sides' logs.
	Feeds [2][]byte
	// Open has the ids of all the open records, if Listed is set.
	Open      [2][][]byte
	Listed    bool
	Rows      [2]int
	Witnesses [2]witnesses
	// Vanished is set for a side whose newest rows are all gone, until a run has dealt with them.
	Vanished [2]bool `json:",omitzero"`
}

const headerFact = "sync"

// New returns a Sync that has done nothing yet.
func New(c Config) *Sync {
	s := &Sync{Plan: c.Plan, Options: c.Options, parents: map[*Plan]*Sync{}}
	destinations := [2]endpoint.Destination{}
	for side, t := range c.Plan.tables {
		s.sides[side], destinations[side] = c.Sides[t.name], t.destination
		if fenced := t.destination.Features().Fenced; fenced != nil && s.sides[side].State.Contested() {
			destinations[side] = fenced(s.sides[side].State)
		}
	}
	s.book = &book{log: mirror.Open(s.stream()), owner: s.stream(), codec: c.Plan.codec, fields: len(c.Plan.fields), beforeChange: s.beginChange}
	s.ledgers = newLedgers(destinations, c.Machine)
	s.tally = newTally(s.Plan, s.sides, s.Options)
	for _, side := range record.Sides {
		s.senders[side] = &sender{
			side: side, table: c.Plan.tables[side], destination: destinations[side], book: s.book, ledgers: s.ledgers, progress: s.sides[side].Progress,
		}
	}
	return s
}

// stream returns the state that holds the book.
func (s *Sync) stream() *state.Stream { return s.sides[record.Left].State }

func (s *Sync) save(ctx context.Context) error { return s.stream().SetFact(ctx, headerFact, s.header) }

// open reads the header, and gives up whatever the state can no longer vouch for.
func (s *Sync) open(ctx context.Context) error {
	h := &s.header
	if err := s.stream().Fact(ctx, headerFact, h); err != nil {
		return err
	}
	agree, err := s.isAsLeft(ctx)
	if err != nil {
		return err
	}
	if !agree {
		if err := s.book.distrust(ctx); err != nil {
			return err
		}
		h.Lost, h.Witnesses = true, [2]witnesses{}
		s.sides[s.Plan.first].Progress.Warn("the state was lost, or it or a table was restored, so a field that differs is a conflict unless it has an owner")
	}
	fingerprint := s.Plan.fingerprint()
	if !agree || s.Full || h.Fingerprint != fingerprint {
		h.Salt, h.Fingerprint, h.Feeds = record.Hash(rand.Uint64()), fingerprint, [2][]byte{}
	}
	s.count, s.book.salt, s.book.rows = h.Count, h.Salt, h.Rows
	return s.tally.readPicks(ctx)
}

// isAsLeft reports whether the state and both sides carry on from the last cycle, and from no earlier copy.
func (s *Sync) isAsLeft(ctx context.Context) (bool, error) {
	agree, err := s.ledgers.agree(ctx, &s.header)
	for side := 0; agree && err == nil && side < len(s.sides); side++ {
		var restored, vanished bool
		restored, vanished, err = s.header.Witnesses[side].ask(s.sides[side].Progress.Metered(ctx), s.Plan.tables[side])
		agree = !restored
		if vanished && s.ledgers.places[side] == nil {
			s.header.Vanished[side] = true
		}
	}
	return agree, err
}

// beginChange moves the ledgers' token before a cycle's first change, so that an earlier copy of the state or of a side shows.
func (s *Sync) beginChange(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.begun || s.Rehearse {
		return nil
	}
	s.begun, s.header.Listed = true, false
	return s.ledgers.advance(ctx, &s.header, s.save, false)
}

// finish lists the rejects, and moves the marks.
func (s *Sync) finish(ctx context.Context) error {
	if err := s.tally.publish(ctx); err != nil || s.Rehearse {
		return err
	}
	h := &s.header
	h.Lost, h.Vanished, h.Rows = false, [2]bool{}, s.book.rows
	h.Open, h.Listed = s.tally.openIDs()
	for side, changes := range s.feeds {
		if changes != nil {
			h.Feeds[side] = changes.Next
		}
	}
	err := s.saveAtEnd(ctx)
	for _, changes := range s.feeds {
		if err == nil && changes != nil && changes.Confirm != nil {
			err = changes.Confirm(ctx)
		}
	}
	return err
}

func (s *Sync) saveAtEnd(ctx context.Context) error {
	if !s.begun {
		return s.save(ctx)
	}
	if err := s.book.log.Sort(ctx); err != nil {
		return err
	}
	return s.ledgers.advance(ctx, &s.header, s.save, true)
}

// More returns, for each side, what says whether it has changed since the run. It is nil for a side that must be read to know.
func (s *Sync) More(side string) func(context.Context) (bool, error) {
	if changes := s.feeds[s.Plan.sideNamed(side)]; changes != nil {
		return changes.More
	}
	return nil
}
