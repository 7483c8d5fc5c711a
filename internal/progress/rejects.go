package progress

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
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

// These causes may hold for any number of rows in a row, although the job is right.
const (
	// CauseWaiting starts the cause of a row that is rejected only because its parent was.
	CauseWaiting = "waiting for its row in "
	// CauseHeld is that of a row which is held back, as it may have been edited.
	CauseHeld = "the destination's row differs, and the state no longer shows whether the source or a person changed it"
)

// Rejects gathers the rows that a run sets aside. It is safe for concurrent use.
type Rejects struct {
	Store    Store
	progress *Tracker
	// Lenient lets a streak go on.
	Lenient bool

	mu                   sync.Mutex
	rejected, superseded []data.Reject
	listed               int // superseded rows so far
	streak               streak
	InFile               map[string]bool // the files that have a rejected row
}

// A Store makes rejects durable or, with superseded, the rows that lost to another.
type Store func(ctx context.Context, rejects []data.Reject, superseded bool) error

// NewRejects returns an empty list, which counts its rows in p.
func NewRejects(store Store, p *Tracker) *Rejects {
	return &Rejects{Store: store, progress: p, InFile: map[string]bool{}}
}

// A streak is rejects with one cause and no good row between them.
type streak struct {
	first       data.Reject
	count       int
	least, most int64 // lines
}

// NewReject describes a row that err keeps from being written.
func NewReject(origin data.Origin, key, column string, value data.Value, err error) data.Reject {
	e := fault.As(err)
	detail := e.Detail
	if e.Fix != "" {
		detail = strings.TrimPrefix(detail+"; "+e.Fix, "; ")
	}
	return data.Reject{Origin: origin, Key: key, Column: column, Value: value.String(), Cause: e.Msg, Detail: detail}
}

// Add records a rejected source row. It fails if the row ends a long streak.
func (r *Rejects) Add(ctx context.Context, reject data.Reject) error {
	r.progress.Rejected.Add(1)
	if err := r.List(ctx, reject); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.InFile[reject.Origin.File] = true
	if strings.HasPrefix(reject.Cause, CauseWaiting) || reject.Cause == CauseHeld || reject.Cause == endpoint.ErrMayExist.Msg || r.Lenient {
		return nil // one parent may have any number of children, and one lost state or reply any number of rows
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

// Passed notes that a row came through, which ends any streak.
func (r *Rejects) Passed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.streak.count = 0
}

// List stores a reject without counting it as a source row.
func (r *Rejects) List(ctx context.Context, reject data.Reject) error {
	reject.Value = Excerpt(reject.Value)
	return r.push(ctx, &r.rejected, reject)
}

// Excerpt returns the start of a value, in memory of its own.
func Excerpt(value string) string {
	if len(value) > maxValue {
		value = value[:maxValue] + "…"
	}
	return strings.Clone(strings.ToValidUTF8(value, "\uFFFD"))
}

// Lost lists a row that was superseded by one with other values.
func (r *Rejects) Lost(ctx context.Context, origin data.Origin, key, cause string) error {
	r.mu.Lock()
	r.listed++
	listed := r.listed
	r.mu.Unlock()
	if listed == maxSuperseded+1 {
		r.progress.Note(fmt.Sprintf("only the first %d superseded rows are listed", maxSuperseded))
	}
	if listed > maxSuperseded {
		return nil
	}
	return r.push(ctx, &r.superseded, data.Reject{Origin: origin, Key: key, Cause: cause})
}

func (r *Rejects) push(ctx context.Context, to *[]data.Reject, reject data.Reject) error {
	r.mu.Lock()
	*to = append(*to, reject)
	full := len(*to) >= flushAfter
	r.mu.Unlock()
	if full {
		return r.Flush(ctx)
	}
	return nil
}

// Flush makes the rejects so far durable.
func (r *Rejects) Flush(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, list := range []*[]data.Reject{&r.rejected, &r.superseded} {
		if len(*list) > 0 {
			if err := r.Store(ctx, *list, list == &r.superseded); err != nil {
				return err
			}
			*list = (*list)[:0]
		}
	}
	return nil
}
