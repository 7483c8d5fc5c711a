package dataverse

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// An assumption is something that every write relies on, and that a success alone does not prove.
type assumption string

const (
	keepsIDs      assumption = "a new row keeps the id that Sluice gave it"
	keepsAuthors  assumption = "a row is created on behalf of its author"
	keepsNested   assumption = "the rows nested in a new one are created with it, under their ids"
	takesUpdates  assumption = "an update changes its row"
	setsLookups   assumption = "a reference that is sent is stored"
	clearsLookups assumption = "a null clears a lookup"
	setsStates    assumption = "a row takes the state that it is given"
	setsLinks     assumption = "a link is made, or removed, as it is sent"
)

// A claim is an assumption about one kind of write.
type claim struct {
	assumption
	op     endpoint.Op
	each   bool
	column string
	state  int64
}

// A breach is an assumption that the rows which were read back belie.
type breach struct {
	assumption
	table, found string
}

func (b *breach) Error() string { return b.found }

// stop returns the error that ends the run.
func (b *breach) stop() *fault.Error {
	return &fault.Error{
		Msg:    "Dataverse reported a write to " + b.table + " as done, but broke the assumption that " + string(b.assumption),
		Detail: b.found,
		Fix:    "look for a plug-in or rule that does this, and bypass it or leave the column out; then run again",
	}
}

// A test reads a write's rows back from a table. Its error is a *breach, or that of the read.
type test func(context.Context, *table) error

// evidence is what the writes of one load have shown. It is safe for concurrent use.
type evidence struct {
	mu     sync.Mutex
	proven map[claim]bool
	// owed has the tests whose reads failed, by a claim that they were to prove.
	owed map[claim]test
	// altered has the columns in which another value was stored than was sent.
	altered map[string]bool
}

func newEvidence() *evidence {
	return &evidence{proven: map[claim]bool{}, owed: map[claim]test{}, altered: map[string]bool{}}
}

func (e *evidence) provenSoFar() map[claim]bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return maps.Clone(e.proven)
}

func (e *evidence) noteAltered(column string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.altered[column] = true
}

// weigh runs a test of some claims, and returns the breach that it finds, if any.
// The write has succeeded, so a read that fails is put off until the load ends.
func (e *evidence) weigh(ctx context.Context, reader *table, claims []claim, check test) *breach {
	err := check(ctx, reader)
	if b, ok := errors.AsType[*breach](err); ok {
		return b
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, c := range claims {
		switch {
		case err == nil, declined(err): // asking again would not help
			e.proven[c] = true
		case e.owed[c] == nil:
			e.owed[c] = check
			return nil
		}
	}
	return nil
}

// conclude runs the tests that are owed, and returns notes on what was altered.
func (e *evidence) conclude(ctx context.Context, t *table) (notes []string, err error) {
	for _, check := range e.owed {
		err := check(ctx, t)
		if b, ok := errors.AsType[*breach](err); ok {
			return nil, b.stop().WithFix("some rows are recorded as loaded although they differ, so run again with --full")
		}
		if err != nil && !declined(err) {
			return nil, err
		}
	}
	clear(e.owed)
	for _, column := range slices.Sorted(maps.Keys(e.altered)) {
		notes = append(notes, "Dataverse stored another value in column "+column+" than was sent, as a plug-in or rule may; verify lists the rows")
	}
	return notes, nil
}
