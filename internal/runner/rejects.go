package runner

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/state"
)

// Rejects returns the open rejects of a transfer of the run that has been executed.
func (r *Run) Rejects(ctx context.Context, t *Transfer) ([]data.Reject, error) {
	return r.session.rejects(ctx, t)
}

func (ss *session) rejects(ctx context.Context, t *Transfer) ([]data.Reject, error) {
	return ss.state.Rejects(ctx, ss.selection.stateName(t), false)
}

// Rejects returns a transfer's open rejects or, with superseded, the rows that
// lost to a row with other values.
func Rejects(ctx context.Context, store *state.Store, j *job.Job, t *job.Transfer, superseded bool) ([]data.Reject, error) {
	return store.Rejects(ctx, stateNameOf(j, t), superseded)
}

// A Cause is the rejects that have one column and cause.
type Cause struct {
	Column string `json:"column,omitempty"`
	Cause  string `json:"cause"`
	Rows   int64  `json:"rows"`
	// Samples are the first of them. They hold values, and so are no part of a summary.
	Samples []data.Reject `json:"samples,omitempty"`
}

func (c Cause) String() string { return strings.TrimPrefix(c.Column+": "+c.Cause, ": ") }

// samples is how many rows are kept for each cause.
const samples = 5

// Causes groups rejects, the commonest cause first.
func Causes(rejects []data.Reject) (causes []Cause) {
	index := map[[2]string]int{}
	for _, r := range rejects {
		i, ok := index[[2]string{r.Column, r.Cause}]
		if !ok {
			i, index[[2]string{r.Column, r.Cause}] = len(causes), len(causes)
			causes = append(causes, Cause{Column: r.Column, Cause: r.Cause})
		}
		causes[i].Rows++
		if causes[i].Rows <= samples {
			causes[i].Samples = append(causes[i].Samples, r)
		}
	}
	slices.SortStableFunc(causes, func(a, b Cause) int { return cmp.Compare(b.Rows, a.Rows) })
	return causes
}
