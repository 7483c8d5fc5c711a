package twoway

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/twoway/record"
)

// The causes of the rejects that are conflicts.
const (
	conflictPrefix        = "conflict: "
	CauseBothEdited       = conflictPrefix + "both sides have edited the field"
	CauseNoBase           = conflictPrefix + "the sides differ, and it is not known which is newer"
	CauseDeletedAndEdited = conflictPrefix + "one side has deleted the row, and the other may have edited it"

	fixConflict = "make the sides agree, or pick one in the console or with sluice resolve"
)

// IsConflict reports whether a reject can be settled by picking a side.
func IsConflict(r data.Reject) bool { return strings.HasPrefix(r.Cause, conflictPrefix) }

// quote spells a value in a conflict. Different values are never spelled alike.
func quote(v data.Value) string {
	const shown = 200
	text := []rune(v.String())
	switch {
	case v.Absent():
		return "no value"
	case len(text) > shown:
		return fmt.Sprintf("%q… (%x)", string(text[:shown]), record.HashOf(v))
	}
	return strconv.Quote(string(text))
}

// picks has, for each conflict as it was listed, the name of the side that somebody has picked.
// One whose values have changed since is listed differently, and so stays open.
type picks map[string]string

const picksFact = "picks"

// Fingerprint returns what tells a conflict from any other, and from itself with other values.
func Fingerprint(r data.Reject) string {
	return uuid.NewSHA1(syncSpace, fmt.Appendf(nil, "%q %q %q", r.Key, r.Column, r.Detail)).String()
}

// Pick has the next run settle conflicts in favour of a side. stream is the one that lists them, and need not be owned.
func Pick(ctx context.Context, stream *state.Stream, conflicts []data.Reject, side string) error {
	var all picks
	return stream.Change(ctx, picksFact, &all, func() (state.Forget, error) {
		if all == nil {
			all = picks{}
		}
		for _, r := range conflicts {
			all[Fingerprint(r)] = side
		}
		return state.Nothing, nil
	})
}

func (t *tally) readPicks(ctx context.Context) error {
	return t.sides[t.plan.first].State.Fact(ctx, picksFact, &t.picks)
}

// picked returns the side that somebody has picked in a conflict, or Neither.
func (t *tally) picked(it *item, p problem) record.Side {
	if len(t.picks) == 0 {
		return record.Neither
	}
	return t.plan.sideNamed(t.picks[Fingerprint(t.rejectOf(it, p))])
}

// dropPicks forgets those that the run has been given, and leaves any that were made since.
func (t *tally) dropPicks(ctx context.Context) error {
	if len(t.picks) == 0 {
		return nil
	}
	var all picks
	return t.sides[t.plan.first].State.Change(ctx, picksFact, &all, func() (state.Forget, error) {
		maps.DeleteFunc(all, func(conflict, side string) bool { return t.picks[conflict] == side })
		return state.Nothing, nil
	})
}
