package odata

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/words"
)

// A claim is something that a success is taken to mean. It is read back until it has been seen to hold.
type claim struct {
	op endpoint.Op
	// column, in an update, is set or, with clears, emptied.
	column string
	clears bool
	// link, in a create, holds the rows that were sent inside it.
	link string
	// besideFailure is that it stands although another part of its $batch failed.
	besideFailure bool
}

// evidence is what a load has seen of the service.
type evidence struct {
	// turn is held by the write that tries a first create.
	turn chan struct{}

	mu     sync.Mutex
	proven map[claim]bool
	// altered counts, by column, the values that the service stored differently.
	altered map[string]int
	// blind is set if the service would not show a row that it had written.
	blind bool
}

func newEvidence() *evidence {
	return &evidence{turn: make(chan struct{}, 1), proven: map[claim]bool{}, altered: map[string]int{}}
}

// awaitTurn returns nil if the turn is taken until the deadline.
func (e *evidence) awaitTurn(ctx context.Context, deadline time.Time) (release func()) {
	release = func() { <-e.turn }
	select {
	case e.turn <- struct{}{}:
		return release
	default:
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	select {
	case e.turn <- struct{}{}:
		return release
	case <-ctx.Done():
		return nil
	}
}

func (e *evidence) has(c claim) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.proven[c] || e.blind
}

func (e *evidence) prove(claims []claim) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, c := range claims {
		e.proven[c] = true
	}
}

func (e *evidence) goBlind() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.blind = true
}

func (e *evidence) noteAltered(column string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.altered[column]++
}

// notes returns what the user should know. They quote no value, since they are kept with the run.
func (e *evidence) notes(set string) (notes []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, column := range slices.Sorted(maps.Keys(e.altered)) {
		notes = append(notes, fmt.Sprintf("the service stored another value than it was sent in %s of %s; verify lists them", column, words.Plural(e.altered[column], "row")))
	}
	if e.blind {
		notes = append(notes, "the service would not show the rows written to "+set+", so they were not read back")
	}
	return notes
}
