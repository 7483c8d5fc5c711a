package runner

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/misses"
	"github.com/sluice/sluice/internal/progress"
)

// An Outcome is a step and its record. One that did not get as far as its transfers has only a status.
type Outcome struct {
	Step
	Record Record
}

// Merge makes one record of the steps of a run that began at that time. It has no causes: see [Record.SetCauses].
func Merge(j *job.Job, started time.Time, outcomes []Outcome) Record {
	m := merger{Record: Record{Summary: Summary{Job: j.Name, Environment: j.Environment.Name, Started: started, Status: OK, Transfers: []TransferSummary{}}}, began: map[string]time.Time{}}
	for _, name := range j.TransferNames() { // so that they stand in file order
		if slices.ContainsFunc(outcomes, func(o Outcome) bool { return slices.Contains(o.Transfers, name) }) {
			m.index(name)
		}
	}
	for _, o := range outcomes {
		m.add(o)
	}
	m.Summary.Error, m.Timeline = strings.Join(m.problems, "\n"), mergeTimelines(started, m.Summary.Seconds, outcomes)
	m.Problem, m.Ended = strings.Join(m.briefs, "\n"), cmp.Or(m.Ended, started)
	return m.Record
}

type merger struct {
	Record
	problems, briefs []string             // with and without their details
	began            map[string]time.Time // each transfer's first step
}

func (m *merger) index(transfer string) int {
	i := slices.IndexFunc(m.Summary.Transfers, func(t TransferSummary) bool { return t.Name == transfer })
	if i < 0 {
		i, m.Transfers = len(m.Transfers), append(m.Transfers, TransferRecord{})
		m.Summary.Transfers = append(m.Summary.Transfers, TransferSummary{Name: transfer})
	}
	return i
}

func (m *merger) add(o Outcome) {
	all, s := &m.Summary, o.Record.Summary
	all.Status, m.problems = combined(all.Status, s.Status), appendNew(m.problems, s.Error)
	m.briefs, m.Stall = appendNew(m.briefs, o.Record.Problem), cmp.Or(m.Stall, o.Record.Stall)
	if o.Record.Ended.After(m.Ended) {
		m.Ended = o.Record.Ended
	}
	if !s.Started.IsZero() {
		all.Seconds = max(all.Seconds, rounded(s.Started.Sub(all.Started).Seconds()+s.Seconds))
	}
	for _, v := range s.Views { // a later step saw more of the rows
		all.Views = append(slices.DeleteFunc(all.Views, func(old ViewSummary) bool { return old.Name == v.Name }), v)
	}
	if o.Views {
		return
	}
	if len(s.Transfers) == 0 {
		for _, name := range o.Transfers {
			t := &all.Transfers[m.index(name)]
			t.Status = combined(t.Status, s.Status)
		}
	}
	for k, part := range s.Transfers {
		i := m.index(part.Name)
		missed := m.Transfers[i].Missed
		if !o.Deleting {
			missed = misses.Commonest(misses.Merge(slices.Concat(missed, o.Record.Transfers[k].Missed)...), listedMisses)
		}
		m.Transfers[i] = o.Record.Transfers[k]
		m.Transfers[i].Causes, m.Transfers[i].Missed = nil, missed
		if c := part.Counts; o.Deleting { // the shards have counted the rows, unless the source has changed since
			part.Counts = progress.Counts{
				Read: c.Created + c.Updated, Created: c.Created, Updated: c.Updated,
				Deleted: c.Deleted, DeletesRejected: c.DeletesRejected, DeletesHeld: c.DeletesHeld, Requests: c.Requests, Throttled: c.Throttled,
			}
			part.Adjusted, part.Missed = nil, nil
		}
		if slices.Contains(o.Unsplit, part.Name) {
			part.Notes = append(slices.Clip(part.Notes), "it ran in one piece: shards cannot replace a destination, share a replication slot, or wait for references and states that are set afterwards")
		}
		m.began[part.Name] = cmp.Or(m.began[part.Name], s.Started)
		part.Seconds = rounded(part.Seconds + s.Started.Sub(m.began[part.Name]).Seconds())
		all.Transfers[i].add(part)
	}
}

func (t *TransferSummary) add(part TransferSummary) {
	t.Counts.Add(part.Counts)
	t.Status, t.Seconds, t.Notes = combined(t.Status, part.Status), max(t.Seconds, part.Seconds), appendNew(t.Notes, part.Notes...)
	t.Adjusted, t.Lookups = maps.Clone(t.Adjusted), slices.Clone(t.Lookups) // they may be a record's too
	for column, n := range part.Adjusted {
		if t.Adjusted == nil {
			t.Adjusted = map[string]int64{}
		}
		t.Adjusted[column] += n
	}
	if part.Adjustments != nil {
		adjustments := maps.Clone(part.Adjustments)
		maps.Copy(adjustments, t.Adjustments)
		t.Adjustments = adjustments
	}
	t.Missed = misses.Merge(slices.Concat(t.Missed, part.Missed)...)
	t.LookupQueries += part.LookupQueries
	for i, l := range part.Lookups {
		if i == len(t.Lookups) {
			t.Lookups = append(t.Lookups, l)
			continue
		}
		sum := &t.Lookups[i]
		sum.Calls, sum.CacheHits, sum.NoMatch, sum.Queries = sum.Calls+l.Calls, sum.CacheHits+l.CacheHits, sum.NoMatch+l.NoMatch, sum.Queries+l.Queries
	}
}

// combined returns the status of two pieces of work taken together. The first may be empty.
func combined(a, b Status) Status {
	if a != "" && a != b && (a == Waiting || b == Waiting) {
		return Running
	}
	order := []Status{OK, Skipped, Interrupted, Failed, Waiting, Running}
	return order[max(slices.Index(order, a), slices.Index(order, b), 0)]
}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if item != "" && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
