// Package undo takes back what a run did to Dataverse.
//
// It goes by the run's journal and by what the destination holds now, and keeps
// no place of its own, so an undo that was stopped is resumed by starting it again.
// A row is left alone if somebody has edited it since, or if a row that stays refers to it.
//
// What it knows of the rows is kept on disk, so its memory grows only with those that are left or lost.
package undo

import (
	"cmp"
	"context"
	"iter"
	"sync"
	"time"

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

// An Undo is the taking back of one run.
type Undo struct {
	run       string
	transfers []*transfer
	// force takes back rows that were edited too.
	force bool
	store *rowStore
	mu    sync.Mutex // guards the store, while rows are inspected side by side
	// sent has each row that a write has been asked for.
	sent rowList
	// until is when the run's last write can no longer land.
	until time.Time
}

type transfer struct {
	*Transfer
	table endpoint.Description
	// tableName is that of its table or relationship.
	tableName name
	// The rows that it was the first to write or delete have the numbers from firstRow to lastRow.
	firstRow, lastRow int
	// firstWrites counts those rows, by the kind of their first write.
	firstWrites [journal.Delete + 1]int
	key         []string
	// written are the columns that any transfer wrote to those rows.
	written    []string
	lastHeader *journal.Header
	touched    bool
	due        *deleteQueue
}

// New reads a run's journals. transfers are in the order in which they run, and there is at least one.
func New(ctx context.Context, run string, transfers []*Transfer, force bool) (*Undo, error) {
	u := &Undo{run: run, force: force, store: newRowStore(transfers[0].Stream.Dir())}
	u.sent = u.store.newList()
	for _, t := range transfers {
		table := t.Destination.Describe()
		u.transfers = append(u.transfers, &transfer{Transfer: t, table: table, tableName: u.store.names.number(table.Place.Table)})
	}
	if err := u.load(ctx); err != nil {
		u.Close()
		return nil, err
	}
	return u, nil
}

// Close frees the disk space.
func (u *Undo) Close() error { return u.store.space.Close() }

// locked calls f, which may use the store, and returns the store's error.
func (u *Undo) locked(f func()) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	f()
	return u.store.err()
}

// rowsOf yields the numbers of the rows that a transfer was the first to write, and that pass a test.
func (u *Undo) rowsOf(t *transfer, pass func(row) bool) iter.Seq[int] {
	return u.passing(func(yield func(int) bool) {
		for n := t.firstRow; n <= t.lastRow; n++ {
			if !yield(n) {
				return
			}
		}
	}, pass)
}

// doomed yields the numbers of the rows that a transfer only tried to delete.
func (u *Undo) doomed(t *transfer) iter.Seq[int] {
	if t.firstWrites[journal.Delete] == 0 {
		return func(func(int) bool) {}
	}
	return u.rowsOf(t, row.doomed)
}

// passing yields the numbers whose rows pass a test. It ends early if the store fails.
func (u *Undo) passing(numbers iter.Seq[int], pass func(row) bool) iter.Seq[int] {
	return func(yield func(int) bool) {
		for n := range numbers {
			var r row
			err := u.locked(func() { r = u.store.get(n) })
			if err != nil || pass(r) && !yield(n) {
				return
			}
		}
	}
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
