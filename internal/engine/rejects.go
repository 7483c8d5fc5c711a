package engine

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

const (
	// maxStreak rejects in a row for one cause are a mistake in the job, not in the data.
	maxStreak = 1000
	// maxValue bounds the copy of a value that a reject keeps.
	maxValue = 4096
	// maxSuperseded bounds the list of superseded rows. All are counted.
	maxSuperseded = 1_000_000
	// flushAfter is how many rejects gather before they are stored.
	flushAfter = 16384
)

// rejects gathers the rows that a run sets aside. It is safe for concurrent use.
type rejects struct {
	store    rejectStore
	progress *Progress
	// lenient lets a streak go on.
	lenient bool

	mu                   sync.Mutex
	rejected, superseded []data.Reject
	listed               int // superseded rows so far
	streak               streak
	inFile               map[string]bool // the files that have a rejected row
}

// A rejectStore makes rejects durable or, with superseded, the rows that lost to another.
type rejectStore func(ctx context.Context, rejects []data.Reject, superseded bool) error

func newRejects(store rejectStore, p *Progress) *rejects {
	return &rejects{store: store, progress: p, inFile: map[string]bool{}}
}

// A streak is rejects with one cause and no good row between them.
type streak struct {
	first       data.Reject
	count       int
	least, most int64 // lines
}

func newReject(origin data.Origin, key, column string, value data.Value, err error) data.Reject {
	e := fault.As(err)
	detail := e.Detail
	if e.Fix != "" {
		detail = strings.TrimPrefix(detail+"; "+e.Fix, "; ")
	}
	return data.Reject{Origin: origin, Key: key, Column: column, Value: value.String(), Cause: e.Msg, Detail: detail}
}

// keyText spells a row's key for people.
func keyText(row []data.Value, key []int) string {
	var b []byte
	for i, c := range key {
		if i > 0 {
			b = append(b, ", "...)
		}
		b = row[c].AppendText(b)
	}
	return string(b)
}

// add records a rejected source row. It fails if the row ends a long streak.
func (r *rejects) add(ctx context.Context, reject data.Reject) error {
	r.progress.rejected.Add(1)
	if err := r.list(ctx, reject); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inFile[reject.Origin.File] = true
	if strings.HasPrefix(reject.Cause, causeWaiting) || reject.Cause == causeHeld || r.lenient {
		return nil // one parent may have any number of children, and one lost state any number of rows
	}
	s, line := &r.streak, reject.Origin.Line
	if s.count == 0 || s.first.Cause != reject.Cause || s.first.Column != reject.Column {
		*s = streak{first: reject, least: line, most: line}
	}
	s.count, s.least, s.most = s.count+1, min(s.least, line), max(s.most, line)
	// A large write reports its refusals together, and a rerun sends nothing but
	// the earlier rejects. Those are in a row although they lie far apart.
	if s.count < maxStreak || s.most-s.least > int64(s.count)*3/2 && r.progress.anyPassed() {
		return nil
	}
	what := s.first.Reason()
	if s.first.Column != "" {
		what = s.first.Column + ": " + what
	}
	return &fault.Error{
		Class: fault.Invalid, Msg: fmt.Sprintf("%d rows in a row were rejected for one cause, from %s on", s.count, s.first.Origin), Detail: what,
		Fix: "that looks like a mistake in the job; mend it, or leave these rows out with where",
	}
}

// passed notes that a row came through, which ends any streak.
func (r *rejects) passed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.streak.count = 0
}

// list stores a reject without counting it as a source row.
func (r *rejects) list(ctx context.Context, reject data.Reject) error {
	reject.Value = excerpt(reject.Value)
	return r.push(ctx, &r.rejected, reject)
}

// excerpt returns the start of a value, in memory of its own.
func excerpt(value string) string {
	if len(value) > maxValue {
		value = value[:maxValue] + "…"
	}
	return strings.Clone(strings.ToValidUTF8(value, "\uFFFD"))
}

// lost lists a row that was superseded by one with other values.
func (r *rejects) lost(ctx context.Context, origin data.Origin, key, cause string) error {
	r.mu.Lock()
	r.listed++
	listed := r.listed
	r.mu.Unlock()
	if listed == maxSuperseded+1 {
		r.progress.note(fmt.Sprintf("only the first %d superseded rows are listed", maxSuperseded))
	}
	if listed > maxSuperseded {
		return nil
	}
	return r.push(ctx, &r.superseded, data.Reject{Origin: origin, Key: key, Cause: cause})
}

func (r *rejects) push(ctx context.Context, to *[]data.Reject, reject data.Reject) error {
	r.mu.Lock()
	*to = append(*to, reject)
	full := len(*to) >= flushAfter
	r.mu.Unlock()
	if full {
		return r.flush(ctx)
	}
	return nil
}

// flush makes the rejects so far durable.
func (r *rejects) flush(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, list := range []*[]data.Reject{&r.rejected, &r.superseded} {
		if len(*list) > 0 {
			if err := r.store(ctx, *list, list == &r.superseded); err != nil {
				return err
			}
			*list = (*list)[:0]
		}
	}
	return nil
}
