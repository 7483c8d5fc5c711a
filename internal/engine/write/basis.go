package write

import (
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/mirror"
	"github.com/sluice/sluice/internal/progress"
)

// A basis says which of a row's differences from the destination come from its source.
type basis int

const (
	allOfThem basis = iota
	noneOfThem
	// byFields leaves it to the fields of the row's base.
	byFields
	// finishingOnly takes only the states and references.
	finishingOnly
	// unknown means that any of them may be a person's edit.
	unknown
)

// basis goes by what is known of row i, which differs from the destination's.
func (c *comparer) basis(i int) basis {
	t, finishing := &c.States[i], c.w.Load.Finishing
	base := t.Base
	switch {
	case c.w.appending() && finishing:
		return finishingOnly
	case c.w.appending() && !(t.created && t.uncertain):
		return noneOfThem // a row that has landed is never sent again
	case t.created:
		return allOfThem
	// A service that assigns ids does not say who made a row. Only the machine can tell a lost state from a first load.
	case base == nil && (c.authors[i].lostToUs || c.w.assigns && c.w.Rewound && !c.w.Full):
		return unknown
	// Somebody else made the row, unless it was a later state than this.
	case base == nil, !c.w.assigns && base.ID != t.id && base.ID != uuid.Nil && base.Standing != mirror.Unsure:
		return allOfThem
	case len(base.Fields) > 0:
		return byFields
	case finishing:
		return finishingOnly
	case t.updated:
		return allOfThem
	}

	switch held := c.Sum(c.old); {
	case held == base.Hash, base.Standing == mirror.Restored && (held == base.Was || c.authors[i].changedByUs):
		return allOfThem
	case base.Standing != mirror.Known:
		return unknown
	}
	// Version 2 of the state has only the hash of the whole row.
	base.Fields = c.guessBase(&c.Hasher, base.Hash, c.row, c.old)
	if base.Fields != nil {
		return byFields
	}
	for column, differs := range c.differs {
		if differs && !c.old[column].Absent() {
			return unknown
		}
	}
	return allOfThem
}

func (c *comparer) errHeld() error {
	var names []string
	for column, differs := range c.differs {
		if differs {
			names = append(names, c.w.Load.Schema[column].Name)
		}
	}
	return &fault.Error{
		Class: fault.BadRow, Msg: progress.CauseHeld, Column: names[0], Detail: "held back: " + strings.Join(names, ", "),
		Fix: "run with --full to write the source's values, or with --resume to keep the destination's",
	}
}

// An author is what the destination says of who wrote a row.
type author struct {
	// lostToUs means that the connection's user created it, and that no transfer in this state did.
	lostToUs    bool
	changedByUs bool
}

// findAuthors asks who wrote the rows that differ and have no base to go by.
// That tells a lost state from a first load into rows that others made.
func (w *Writer) findAuthors(ctx context.Context, f Found) (map[int]author, error) {
	if w.Plan.ID == "" || !w.Plan.ByField || w.Full || w.Load.Finishing {
		return nil, nil
	}
	c := w.newComparer(f)
	var rows []int
	var ids []uuid.UUID
	for i, t := range f.States {
		if f.At[i] < 0 || t.Loaded && (t.Base == nil || t.Base.Standing != mirror.Restored) {
			continue
		}
		c.move(i)
		if c.findDifferences(c.row, c.old) {
			rows, ids = append(rows, i), append(ids, c.id(i))
		}
	}
	if rows == nil {
		return nil, nil
	}
	matches, err := w.Destination.Find(ctx, []string{w.Plan.ID}, IDBatch(ids), []string{endpoint.CreatedByUs, endpoint.ChangedByUs})
	if err != nil {
		return nil, err
	}
	shared, err := w.shared()
	if err != nil {
		return nil, err
	}
	authors := map[int]author{}
	for row, k := range matches.Keys {
		i := rows[k]
		c.move(i)
		known := shared[c.id(i)]
		if w.Rewound {
			known = SharedRow{} // the neighbours are as far behind
		}
		// A row that is created together with its parent is in the parent's log alone.
		known.Written = known.Written || slices.ContainsFunc(w.together, func(field int) bool { return shared[c.row[field].UUID()].Written })
		lost := matches.Rows.Cols[0].At(row).Bool() && !known.Written
		// A row that has come over from another transfer goes on from that one's base.
		if t := &f.States[i]; t.Base == nil && known.Fields != nil && (!lost || c.covers(known.Fields)) {
			t.Base = &mirror.Entry{Standing: mirror.Unfinished, Fields: known.Fields}
		}
		authors[i] = author{lostToUs: lost, changedByUs: matches.Rows.Cols[1].At(row).Bool()}
	}
	return authors, nil
}

// covers reports whether a base speaks of every column in which the current rows differ, but for those that the destination has empty.
func (c *comparer) covers(base mirror.Fields) bool {
	c.findDifferences(c.row, c.old)
	for column, differs := range c.differs {
		if differs && !c.old[column].Absent() && !c.fields.Covers(base, column) {
			return false
		}
	}
	return true
}

// A SharedRow is what the other transfers know of a row.
type SharedRow struct {
	// Written is set if one of them has written it, and not just found it.
	Written bool
	// Fields are those that one has given it, if that maps some of the same.
	Fields mirror.Fields
}
