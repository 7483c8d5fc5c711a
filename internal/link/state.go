package link

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// A StateLedger keeps the pairs of one table in the state, for a destination that has no ledger.
//
// It counts its changes, and keeps that count on the machine too. A state whose count is behind has lost pairs.
type StateLedger struct {
	Table endpoint.Destination
	// WithState calls f with the state's ledger.
	WithState func(ctx context.Context, f func(endpoint.Ledger) error) error
	// Machine is nil if the run shares nothing with its machine.
	Machine endpoint.Ledger
	// Trusting takes the state as it is, since the user is bringing it up to date.
	Trusting bool

	mu sync.Mutex
	// changed is set from the first change until it is sealed.
	changed bool
}

func (l *StateLedger) own(book uuid.UUID) uuid.UUID {
	return uuid.NewSHA1(book, []byte(l.Table.Describe().Place.String()))
}

// counts returns how many changes the state and the machine know of.
func (l *StateLedger) counts(ctx context.Context) (inState, onMachine int, err error) {
	read := func(ledger endpoint.Ledger, n *int) error {
		return ledger.Records(ctx, l.own(space), func(r endpoint.Record) error {
			*n, _ = strconv.Atoi(r.Value) // a damaged count is none
			return nil
		})
	}
	err = l.WithState(ctx, func(state endpoint.Ledger) error { return read(state, &inState) })
	if err == nil && l.Machine != nil {
		err = read(l.Machine, &onMachine)
	}
	return inState, onMachine, err
}

// Records implements [endpoint.Ledger]. It fails if the state is behind, unless the table has been emptied.
func (l *StateLedger) Records(ctx context.Context, book uuid.UUID, visit func(endpoint.Record) error) error {
	inState, onMachine, err := l.counts(ctx)
	if err == nil && inState < onMachine && !l.Trusting {
		err = l.refuseUnlessEmpty(ctx)
	}
	if err != nil {
		return err
	}
	return l.WithState(ctx, func(state endpoint.Ledger) error { return state.Records(ctx, l.own(book), visit) })
}

func (l *StateLedger) refuseUnlessEmpty(ctx context.Context) error {
	empty, err := l.Table.Features().Finder.Empty(ctx)
	if empty || err != nil {
		return err
	}
	return fault.Invalidf(fault.Pos{}, "the state lacks pairs of ids that an earlier run made in %s, so linked rows would be added again", l.Table.Describe().Place).
		WithFix("use the state of the last run, or bring the pairs back with sluice links --import")
}

// Amend implements [endpoint.Ledger].
func (l *StateLedger) Amend(ctx context.Context, a endpoint.Amendment) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.changed {
		if err := l.count(ctx); err != nil {
			return err
		}
		l.changed = true
	}
	a.Put = slices.Clone(a.Put)
	for i := range a.Put {
		a.Put[i].Book = l.own(a.Put[i].Book)
	}
	return l.WithState(ctx, func(state endpoint.Ledger) error { return state.Amend(ctx, a) })
}

// seal counts the end of a load's changes, so that a backup from the middle of it does not pass for its end.
func (l *StateLedger) seal(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.changed {
		return nil
	}
	l.changed = false
	return l.count(ctx)
}

// count moves the state on, and then the machine, so that a kill never leaves the state behind.
func (l *StateLedger) count(ctx context.Context) error {
	inState, onMachine, err := l.counts(ctx)
	if err != nil {
		return err
	}
	name := l.own(space)
	next := endpoint.Amendment{Put: []endpoint.Record{{Book: name, Name: name, Value: strconv.Itoa(max(inState, onMachine) + 1)}}}
	err = l.WithState(ctx, func(state endpoint.Ledger) error { return state.Amend(ctx, next) })
	if err != nil || l.Machine == nil {
		return err
	}
	if err := l.Machine.Amend(ctx, next); !fault.Is(err, fault.Invalid) { // a folder that cannot be written keeps no count
		return err
	}
	return nil
}
