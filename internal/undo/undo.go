// Package undo takes back what a run did to Dataverse.
//
// It goes by the run's journal and by what the destination holds now, and keeps
// no place of its own, so an undo that was stopped is resumed by starting it again.
// A row is left alone if somebody has edited it since, or if a row that stays refers to it.
package undo

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/journal"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/progress"
	"github.com/sluice/sluice/internal/state"
)

// A Transfer is one of a job's transfers into Dataverse, claimed for the undo.
type Transfer struct {
	Name        string
	Store       endpoint.Store
	Destination endpoint.Destination
	Stream      *state.Stream
	Keep        time.Duration
	Progress    progress.Tracker
}

// An Account is what an undo does, or would do, to one transfer's rows.
type Account struct {
	Name string `json:"name"`
	// Deleted rows were created by the run, and Restored ones overwritten.
	Deleted  int64 `json:"deleted"`
	Restored int64 `json:"restored"`
	// Already counts the rows that are as they were before the run.
	Already int64 `json:"already"`
	// Left rows stay as they are. Lost ones were deleted by the run, and cannot be brought back.
	Left int64     `json:"left"`
	Lost int64     `json:"lost"`
	Rows []Remnant `json:"rows,omitempty"`
	// created has the ids of the rows that the run created, and that are gone already.
	created map[string]bool
}

// forgiving returns the account without the remnants that an earlier run had created. Taking that back would have deleted them.
func (a Account) forgiving(created map[string]bool) Account {
	a.Rows = slices.DeleteFunc(a.Rows, func(r Remnant) bool {
		switch {
		case !created[r.identity()]:
			return false
		case r.Reason == whyLost:
			a.Lost--
		default:
			a.Left--
		}
		return true
	})
	return a
}

const whyLost = "the run deleted it, which cannot be taken back"

// Add returns the accounts of several runs, with one more run's added by transfer.
func Add(sums, more []Account) []Account {
	for _, a := range more {
		i := slices.IndexFunc(sums, func(sum Account) bool { return sum.Name == a.Name })
		if i < 0 {
			i, sums = len(sums), append(sums, Account{Name: a.Name})
		}
		s := sums[i].forgiving(a.created)
		sums[i] = Account{a.Name, s.Deleted + a.Deleted, s.Restored + a.Restored, s.Already + a.Already, s.Left + a.Left, s.Lost + a.Lost, append(s.Rows, a.Rows...), nil}
	}
	return sums
}

// A Remnant is a row that was left or lost.
type Remnant struct {
	Key    string `json:"key"`
	ID     string `json:"id,omitempty"`
	Reason string `json:"reason"`
}

// identity is the row's id or, for a link between two rows, its key.
func (r Remnant) identity() string { return cmp.Or(r.ID, r.Key) }

// An Undo is the taking back of one run.
type Undo struct {
	run       string
	transfers []*transfer
	// force takes back rows that were edited too.
	force bool
	rows  map[rowID]*row
	mu    sync.Mutex // guards what is decided of the rows, while they are inspected side by side
	// until is when the run's last write can no longer land.
	until time.Time
}

type transfer struct {
	*Transfer
	table endpoint.Description
	// rows are those that it was the first to write.
	rows []*row
	key  []string
	// written are the columns that any transfer wrote to those rows.
	written    []string
	lastHeader *journal.Header
	// doomed are the rows that it tried to delete.
	doomed  []*row
	touched bool
}

// New reads a run's journals. transfers are in the order in which they run.
func New(ctx context.Context, run string, transfers []*Transfer, force bool) (*Undo, error) {
	u := &Undo{run: run, force: force, rows: map[rowID]*row{}}
	for _, t := range transfers {
		u.transfers = append(u.transfers, &transfer{Transfer: t, table: t.Destination.Describe()})
	}
	return u, u.load(ctx)
}

// Until returns when the last of the run's requests can no longer land, if one went unanswered.
func (u *Undo) Until(ctx context.Context) (until time.Time, err error) {
	for _, t := range u.transfers {
		err = cmp.Or(err, mirror.Open(t.Stream).Unsettled(ctx, func(_ mirror.PendingPage, entries []mirror.Entry) error {
			for _, e := range entries {
				if at := time.UnixMilli(e.Until); at.After(until) {
					until = at
				}
			}
			return nil
		}))
	}
	if until.After(u.until) { // a later doubt is that of an undo, which only repeats itself
		until = u.until
	}
	return until, err
}

// Accounts returns what has been decided or done, for each transfer that the run wrote with.
func (u *Undo) Accounts() (accounts []Account) {
	for _, t := range u.transfers {
		a := Account{Name: t.Name, created: map[string]bool{}}
		for _, r := range t.rows {
			if r.already && r.created() {
				a.created[remnant(r.first().Entry, "").identity()] = true
			}
			switch {
			case r.left != "":
				a.Left++
				a.Rows = append(a.Rows, remnant(r.first().Entry, r.left))
			case r.already:
				a.Already++
			case r.created():
				a.Deleted++
			default:
				a.Restored++
			}
		}
		for _, r := range t.doomed {
			if r.gone {
				a.Lost++
				a.Rows = append(a.Rows, remnant(r.first().Entry, whyLost))
			}
		}
		if t.touched {
			accounts = append(accounts, a)
		}
	}
	return accounts
}

func remnant(e journal.Entry, reason string) Remnant {
	key := keyOf(e)
	r := Remnant{Key: data.KeyText(key, data.Span(0, len(key))), Reason: reason}
	if e.ID != uuid.Nil {
		r.ID = e.ID.String()
	}
	return r
}
