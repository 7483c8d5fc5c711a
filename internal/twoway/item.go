package twoway

import (
	"errors"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/twoway/record"
)

// An item is a record while a cycle works on it.
type item struct {
	record.Record
	stored storedForm
	// rows has each side's as it was last read, or nil. stale marks those that must be read again.
	rows  [2]*row
	stale [2]bool
	// create and remove ask for the missing row to be created, or the remaining one to be deleted.
	create, remove bool

	// problems are what the last decision has left undone. waits is set if one may pass within the run.
	problems []problem
	waits    bool
	// postponed is set if a later run is to delete it.
	postponed bool
	// unsure is set if a create may have landed, and nothing could find its row.
	unsure bool
	// done is what the run has done to each side.
	done [2]deed
	// trouble is nil until a write has gone wrong.
	trouble *trouble
	// answered marks the sides whose last write has just been confirmed.
	answered [2]bool
	// unanswered has the last write to each side that got no reply.
	unanswered [2]*outgoing
	// idTaken is set if another record's row has the id that would be derived for a new one.
	idTaken bool
	// changes are the cells that a rehearsal would write.
	changes []Change
}

// A deed is what became of a record on one side.
type deed uint8

const (
	untouched deed = iota
	created
	updated
	deleted
	// left is not created there, as the job says.
	left
)

// A place is one field on one side.
type place struct {
	side  record.Side
	field int
}

// wholeRow stands for a field in a place that is about none in particular.
const wholeRow = -1

// A problem is a reject in the making.
type problem struct {
	place
	value data.Value
	err   error
}

// trouble is what a cycle has learned from a record's writes.
type trouble struct {
	// refused has the values that are not to be sent again.
	refused map[place]error
	// singly marks a side that has refused several fields, which then go one at a time.
	singly [2]bool
	// altered has what a side made of a value that it was sent.
	altered map[place]record.Hash
}

func (it *item) troubled() *trouble {
	if it.trouble == nil {
		it.trouble = &trouble{refused: map[place]error{}, altered: map[place]record.Hash{}}
	}
	return it.trouble
}

func (it *item) refusal(p place) error {
	if it.trouble == nil {
		return nil
	}
	return it.trouble.refused[p]
}

func (it *item) reject(p place, value data.Value, err error) {
	it.problems = append(it.problems, problem{p, value, err})
	it.waits = it.waits || errors.Is(err, errWaiting)
}

// lone reports whether it has one row, and never had another.
func (it *item) lone() bool {
	return !it.Paired() && it.First() != record.Neither && !it.Is(record.Deleted)
}

// attach gives the record a row.
func (it *item) attach(s record.Side, r *row) { it.IDs[s], it.rows[s], it.stale[s] = r.id, r, false }

// hashes returns those of a field in both rows.
func (it *item) hashes(f int) [2]record.Hash {
	return [2]record.Hash{it.rows[record.Left].Fields[f], it.rows[record.Right].Fields[f]}
}

// pick returns the items that pass.
func pick(items []*item, pass func(*item) bool) (picked []*item) {
	for _, it := range items {
		if pass(it) {
			picked = append(picked, it)
		}
	}
	return picked
}

// each returns one text for each item.
func each(items []*item, text func(*item) string) []string {
	texts := make([]string, len(items))
	for i, it := range items {
		texts[i] = text(it)
	}
	return texts
}
