package runner

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/misses"
	"github.com/sluice/sluice/internal/progress"
)

// A Status is how a run or a transfer ended. One with rejects is still OK.
type Status string

// The statuses.
const (
	OK          Status = "ok"
	Failed      Status = "failed"
	Interrupted Status = "interrupted"
	Skipped     Status = "skipped"
	Running     Status = "running"
	Waiting     Status = "waiting"
)

// A Summary is the account of a run.
type Summary struct {
	Run         string    `json:"run"`
	Job         string    `json:"job,omitempty"`
	Environment string    `json:"environment,omitempty"`
	Started     time.Time `json:"started,omitzero"`
	DryRun      bool      `json:"dry_run,omitempty"`
	Status      Status    `json:"status"`
	Error       string    `json:"error,omitempty"`
	Seconds     float64   `json:"seconds"`
	// RealSeconds is how long a run into a simulator that runs fast would have taken at the service's own speed.
	RealSeconds float64           `json:"real_seconds,omitempty"`
	Transfers   []TransferSummary `json:"transfers"`
	Views       []ViewSummary     `json:"views,omitempty"`
	// Wrote reports whether any destination may have changed.
	Wrote bool `json:"-"`
}

// A TransferSummary is the account of one transfer.
type TransferSummary struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	progress.Counts
	LookupQueries int64 `json:"lookup_queries"`
	// Adjusted counts, by column, the values that the destination could not hold whole.
	Adjusted map[string]int64 `json:"adjusted,omitempty"`
	// Adjustments says what was done to each of those columns.
	Adjustments map[string]string `json:"adjustments,omitempty"`
	// Missed are the values that were looked for and not found. A stored summary has only their counts.
	Missed []misses.List `json:"missed,omitempty"`
	// Operations is what a dry run into Dataverse would be charged against the daily entitlement.
	Operations *int64          `json:"operations,omitempty"`
	Causes     []Cause         `json:"causes,omitempty"`
	Seconds    float64         `json:"seconds"`
	Lookups    []LookupSummary `json:"lookups,omitempty"`
	Notes      []string        `json:"notes,omitempty"`
}

// A LookupSummary is what the lookups of one table by one key cost.
type LookupSummary struct {
	Connection string   `json:"connection"`
	Table      string   `json:"table"`
	Keys       []string `json:"keys"`
	Fields     []string `json:"fields"`
	Calls      int64    `json:"calls"`
	CacheHits  int64    `json:"cache_hits"`
	NoMatch    int64    `json:"no_match"`
	Queries    int64    `json:"queries"`
}

// A ViewSummary is the state of a view after the run.
type ViewSummary struct {
	Name string `json:"name"`
	// Exists is false while one of its tables is missing.
	Exists bool `json:"exists"`
	// Waiting counts the children that have no parent yet.
	Waiting int64 `json:"waiting"`
}

// Rejected reports whether any row was rejected.
func (s Summary) Rejected() bool {
	return slices.ContainsFunc(s.Transfers, func(t TransferSummary) bool { return t.Rejected+t.DeletesRejected+t.Doubled > 0 })
}

// Total adds up the counts of the transfers.
func (s Summary) Total() (total progress.Counts) {
	for _, t := range s.Transfers {
		total.Add(t.Counts)
	}
	return total
}

// FailedSummary is the account of a run that could not be prepared.
func FailedSummary(ctx context.Context, err error) Summary {
	return Summary{Status: statusOf(ctx, err), Error: fault.Redact(err.Error()), Transfers: []TransferSummary{}}
}

func statusOf(ctx context.Context, err error) Status {
	switch {
	case err == nil:
		return OK
	case err == errSkipped:
		return Skipped
	case ctx.Err() != nil:
		return Interrupted
	}
	return Failed
}

func (r *Run) summarise(ctx context.Context, views []ViewSummary, err error) Summary {
	s := Summary{
		Run: r.session.id, Job: r.job.Name, Started: r.now.UTC().Truncate(time.Millisecond), DryRun: r.opts.DryRun,
		Status: statusOf(ctx, err), Seconds: rounded(time.Since(r.now).Seconds()), Views: views, Environment: r.job.Environment.Name,
	}
	if !r.opts.DryRun {
		s.RealSeconds = r.rates().realSeconds(ctx, s.Seconds)
	}
	if err != nil {
		s.Error = err.Error()
	}
	for _, t := range r.Transfers {
		select {
		case <-t.done:
		default:
			t.err = cmp.Or(t.err, errSkipped)
			close(t.done)
		}
		s.Transfers = append(s.Transfers, t.summary(ctx))
		if r.opts.DryRun {
			t.charge(r.job, &s.Transfers[len(s.Transfers)-1])
		}
		s.Wrote = s.Wrote || t.Progress.Wrote.Load()
	}
	return s
}

func (t *Transfer) summary(ctx context.Context) TransferSummary {
	s := TransferSummary{Name: t.Job.Name, Status: statusOf(ctx, t.err), Counts: t.Progress.Counts(), Seconds: rounded(t.seconds), Notes: t.Progress.Notes()}
	s.Adjusted, s.Missed = t.Progress.Adjusted(), misses.Commonest(t.Progress.Misses.Lists(), listedMisses)
	for column := range s.Adjusted {
		if s.Adjustments == nil {
			s.Adjustments = map[string]string{}
		}
		s.Adjustments[column] = t.Plan.Adjustment(column)
	}
	if t.impliedKey {
		s.Notes = append([]string{"the key is the source's primary key, " + strings.Join(t.Job.Key, ", ")}, s.Notes...)
	}
	if t.Plan != nil {
		s.Notes = slices.Concat(t.Plan.Notes, s.Notes)
	}
	s.Causes = withoutSamples(t.causes)
	if t.lookups == nil {
		return s
	}
	for _, stats := range t.lookups.Stats() {
		g := stats.Group
		s.LookupQueries += stats.Queries
		s.Lookups = append(s.Lookups, LookupSummary{
			Connection: g.Table.Connection, Table: g.Table.Name, Keys: g.Keys.Names(), Fields: g.Fields,
			Calls: stats.Calls, CacheHits: stats.Hits, NoMatch: stats.Misses, Queries: stats.Queries,
		})
	}
	return s
}

// listedMisses is how many values a summary lists of each place.
const listedMisses = 50

// Adjustment says what was done to the adjusted values of a column.
func (t TransferSummary) Adjustment(column string) string {
	return cmp.Or(t.Adjustments[column], "adjusted to fit")
}

func rounded(seconds float64) float64 { return math.Round(seconds*1000) / 1000 }
