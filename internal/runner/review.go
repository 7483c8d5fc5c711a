package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/misses"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/words"
)

// A Review is how a job stands, by all its runs and verifications. The report and the console both show one.
type Review struct {
	// Transfers has one entry for each of the job's.
	Transfers []TransferReview
	// UnderWay are the runs that have not ended, and so have no part in the rest.
	UnderWay []Record
	// Views has each view as it was last counted.
	Views []ViewSummary
}

// A TransferReview is how one transfer stands.
type TransferReview struct {
	Name string
	// Refers are the transfers that load the rows which it refers to.
	Refers []string

	// Run is its latest, or nil. Summary and Record are its part in that, with all its shards.
	Run     *Record
	Summary TransferSummary
	Record  TransferRecord
	// Partial says how that run left some of the source out, if it did.
	Partial string
	// Success is the latest run that loaded its whole source, or nil.
	Success *Record
	// Undone is a run whose writes have been taken back and not made again, or nil.
	Undone *Record

	// Rejects are the open ones, and Causes their causes. A review of the past has only the causes.
	Rejects []data.Reject
	Causes  []Cause

	// Verdict is its latest verification, or nil. It no longer holds if there is a run that Supersedes it.
	Verdict    *TransferVerdict
	Supersedes *Record
}

// Review returns how the job stands now.
func (h History) Review(ctx context.Context) (Review, error) { return h.review(ctx, nil, false) }

// ReviewAt returns how the job stood after a run, and before the next. That run counts even if it is under way.
func (h History) ReviewAt(ctx context.Context, run Record) (review Review, isPast bool, err error) {
	last, err := h.Find(ctx, "")
	if err != nil && !fault.Is(err, fault.Invalid) {
		return review, false, err
	}
	isPast = last.Summary.Run != run.Summary.Run
	review, err = h.review(ctx, &run, isPast)
	return review, isPast, err
}

func (h History) review(ctx context.Context, at *Record, isPast bool) (review Review, err error) {
	var filter state.RunFilter
	if at != nil {
		filter.UpTo = at.Summary.Run
	}
	searches := make([]*search, len(h.Job.Transfers))
	for i := range searches {
		t := &h.Job.Transfers[i]
		searches[i] = &search{History: h, transfer: t, TransferReview: TransferReview{Name: t.Name, Refers: referredBy(h.Job, t)}}
	}

	// Knowing what has been verified or undone tells how far back the other runs matter.
	for record, err := range h.Records(ctx, state.RunFilter{UpTo: filter.UpTo, Marked: true}) {
		if err != nil {
			return review, err
		}
		for _, s := range searches {
			s.seeMarked(&record)
		}
	}
	for record, err := range h.Records(ctx, filter) {
		if err != nil {
			return review, err
		}
		if record.Summary.Run == filter.UpTo {
			record = *at
		} else if record.Summary.Status == Running {
			review.UnderWay = append(review.UnderWay, record)
			continue
		}
		review.addViews(h.Job, record.Summary.Views)
		done := true
		for _, s := range searches {
			s.see(&record)
			done = done && s.isDone(&record)
		}
		if done {
			break
		}
	}

	for _, s := range searches {
		s.Causes = s.Record.Causes
		if !isPast {
			s.Rejects, err = Rejects(ctx, h.Store, h.Job, s.transfer, false)
			s.Causes = Causes(s.Rejects)
		}
		if err != nil {
			return review, err
		}
		review.Transfers = append(review.Transfers, s.result())
	}
	return review, nil
}

func (r *Review) addViews(j *job.Job, views []ViewSummary) {
	for _, v := range views {
		known := slices.ContainsFunc(r.Views, func(later ViewSummary) bool { return later.Name == v.Name })
		if !known && slices.ContainsFunc(j.Views, func(own job.View) bool { return own.Name == v.Name }) {
			r.Views = append(r.Views, v)
		}
	}
}

// referredBy returns the other transfers that a transfer's references name, or whose tables they search.
func referredBy(j *job.Job, t *job.Transfer) (names []string) {
	for _, f := range t.Fields {
		for _, option := range f.Options {
			for _, other := range j.Transfers {
				searched := option.Table != "" && other.To.Connection == t.To.Connection && strings.EqualFold(other.To.Table, option.Table)
				if other.Name != t.Name && (option.Ref == other.Name || searched) {
					names = appendNew(names, other.Name)
				}
			}
		}
	}
	return names
}

// A search goes back through the runs until it knows how one transfer stands.
type search struct {
	History
	TransferReview
	transfer *job.Transfer
	// shards has those of the latest run's count that have been met, and loaded those that have succeeded, by count.
	shards map[int]bool
	loaded map[int]map[int]bool
}

func (s *search) seeMarked(record *Record) {
	if s.Verdict != nil || !s.isOurs(*record) {
		return
	}
	// An undo voids the verifications that it outdates, so one that is left came after it.
	if v := record.Verification; v != nil {
		if i := slices.IndexFunc(v.Transfers, func(t TransferVerdict) bool { return t.Name == s.Name }); i >= 0 {
			s.Verdict = &v.Transfers[i]
			s.Verdict.Time = cmp.Or(s.Verdict.Time, v.Started.Add(duration(v.Seconds)))
			return
		}
	}
	if s.Undone == nil && record.Undone && s.mayHaveChanged(*record, s.transfer) {
		s.Undone = record
	}
}

func (s *search) see(record *Record) {
	summary, was, found := s.partIn(*record, s.transfer)
	if s.Verdict != nil && s.Supersedes == nil && record.Ended.After(s.Verdict.Time) {
		remapped := found && was.Mapping != "" && s.Verdict.Mapping != "" && was.Mapping != s.Verdict.Mapping
		if remapped || s.mayHaveChanged(*record, s.transfer) {
			s.Supersedes = record
		}
	}
	if !found {
		return
	}
	if s.Undone != nil && !record.Undone && record.Ended.After(s.Undone.Ended) && summary.Created+summary.Updated > 0 {
		s.Undone = nil
	}
	limited := record.Limit > 0 && summary.Read >= record.Limit
	s.addLatest(record, summary, was, limited)
	if s.Success == nil && summary.Status == OK && !limited && !record.Undone {
		s.addSuccess(record)
	}
}

// addLatest takes the first run that it is given and, if that was one shard, the latest of each other.
func (s *search) addLatest(record *Record, summary TransferSummary, was TransferRecord, limited bool) {
	switch {
	case s.Run == nil:
		s.Run, s.Summary, s.Record, s.shards = record, summary, was, map[int]bool{}
	case record.Shard.Of() == s.Run.Shard.Of() && !s.shards[record.Shard.Index]:
		if s.Summary.Status == OK && summary.Status != OK {
			s.Run = record
		}
		s.Summary.add(summary)
		s.Record.Missed = misses.Merge(slices.Concat(s.Record.Missed, was.Missed)...)
	default:
		return
	}
	s.shards[record.Shard.Index] = true
	if limited {
		s.Partial = "only the first " + words.Plural(record.Limit, "row") + ", because of --limit"
	}
}

func (s *search) addSuccess(record *Record) {
	count := record.Shard.Of()
	if s.loaded == nil {
		s.loaded = map[int]map[int]bool{}
	}
	if s.loaded[count] == nil {
		s.loaded[count] = map[int]bool{}
	}
	s.loaded[count][record.Shard.Index] = true
	if len(s.loaded[count]) == count {
		s.Success = record
	}
}

// isDone reports whether no run before that one can change the result.
func (s *search) isDone(oldest *Record) bool {
	verdictKnown := s.Verdict == nil || s.Supersedes != nil || !oldest.Ended.After(s.Verdict.Time)
	undoKnown := s.Undone == nil || !oldest.Ended.After(s.Undone.Ended)
	return s.Success != nil && verdictKnown && undoKnown
}

func (s *search) result() TransferReview {
	if s.Run != nil && len(s.shards) < s.Run.Shard.Of() {
		s.Partial = fmt.Sprintf("only %d of its %d shards", len(s.shards), s.Run.Shard.Of())
	}
	return s.TransferReview
}
