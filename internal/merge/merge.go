// Package merge decides whether a source row differs from the destination's,
// and which of the two wins. Writing, dry runs and verifying all go by it, so they agree.
package merge

import (
	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
)

// A Rule compares the rows of one load.
type Rule struct {
	// Columns are those that count.
	Columns []int
	// Newest is the column whose greater value wins, or -1.
	Newest int
	// Typed is set if the destination gives each value back in the kind that it was sent in.
	Typed bool
	// Schema, if set, says in which forms the destination stores values.
	Schema data.Schema
}

// Updatable returns the columns that a destination takes after a row was created.
func Updatable(s data.Schema) (columns []int) {
	for c, f := range s {
		if !f.CreateOnly {
			columns = append(columns, c)
		}
	}
	return columns
}

// An Outcome is what becomes of a source row whose key the destination has.
type Outcome int

const (
	// Same means that the rows do not differ.
	Same Outcome = iota
	// SourceWins means that the differences are to be written.
	SourceWins
	// HeldWins means that the destination's row is newer.
	HeldWins
	// Unranked means that the destination's Newest is neither a number nor a time.
	Unranked
)

// Decide compares two rows. It marks in differs, which is as long as row, the columns in which they differ.
func (r Rule) Decide(row, held []data.Value, differs []bool) Outcome {
	if !r.Differ(row, held, differs) {
		return Same
	}
	return r.Winner(row, held)
}

// Differ is the first half of Decide. An unset cell differs from nothing.
func (r Rule) Differ(row, held []data.Value, differs []bool) (differ bool) {
	clear(differs)
	for _, c := range r.Columns {
		v := row[c]
		same := v.Kind() == data.Unset || v.Equal(held[c]) || !r.Typed && convert.Same(v, held[c]) ||
			r.Schema != nil && r.Schema[c].Holds(v, held[c])
		differs[c] = !same
		differ = differ || !same
	}
	return differ
}

// Winner is the second half of Decide. A tie goes to the source.
func (r Rule) Winner(row, held []data.Value) Outcome {
	if r.Newest < 0 {
		return SourceWins
	}
	switch newer, ranked := convert.Outranks(held[r.Newest], row[r.Newest]); {
	case !ranked:
		return Unranked
	case newer:
		return HeldWins
	}
	return SourceWins
}
