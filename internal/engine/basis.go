package engine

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
	t, finishing := &c.states[i], c.w.load.Finishing
	base := t.base
	switch {
	case c.w.appending() && finishing:
		return finishingOnly
	case c.w.appending() && !(t.created && t.uncertain):
		return noneOfThem // a row that has landed is never sent again
	case t.created:
		return allOfThem
	case base == nil && c.authors[i].lostToUs:
		return unknown
	// Somebody else made the row, unless it was a later state than this.
	case base == nil, base.ID != t.id && base.ID != uuid.Nil && base.Standing != mirror.Unsure:
		return allOfThem
	case len(base.Fields) > 0:
		return byFields
	case finishing:
		return finishingOnly
	case t.updated:
		return allOfThem
	}

	switch held := c.sum(c.old, nil); {
	case held == base.Hash, base.Standing == mirror.Restored && (held == base.Was || c.authors[i].changedByUs):
		return allOfThem
	case base.Standing != mirror.Known:
		return unknown
	}
	// Version 2 of the state has only the hash of the whole row.
	base.Fields = c.guessBase(&c.hasher, base.Hash, c.row, c.old)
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
			names = append(names, c.w.load.Schema[column].Name)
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
func (w *writer) findAuthors(ctx context.Context, f found) (map[int]author, error) {
	if w.Plan.ID == "" || !w.Plan.ByField || w.Full || w.load.Finishing {
		return nil, nil
	}
	c := w.newComparer(f)
	var rows []int
	var ids []uuid.UUID
	for i, t := range f.states {
		if f.at[i] < 0 || t.loaded && (t.base == nil || t.base.Standing != mirror.Restored) {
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
	matches, err := w.finder.Find(ctx, []string{w.Plan.ID}, idBatch(ids), []string{endpoint.CreatedByUs, endpoint.ChangedByUs})
	if err != nil {
		return nil, err
	}
	shared, err := w.sharedRows()
	if err != nil {
		return nil, err
	}
	authors := map[int]author{}
	for row, k := range matches.Keys {
		i := rows[k]
		c.move(i)
		known := shared[c.id(i)]
		if w.rewound {
			known = sharedRow{} // the neighbours are as far behind
		}
		// A row that is created together with its parent is in the parent's log alone.
		known.written = known.written || slices.ContainsFunc(w.together, func(field int) bool { return shared[c.row[field].UUID()].written })
		lost := matches.Rows.Cols[0].At(row).Bool() && !known.written
		// A row that has come over from another transfer goes on from that one's base.
		if t := &f.states[i]; t.base == nil && known.fields != nil && (!lost || c.covers(known.fields)) {
			t.base = &mirror.Entry{Standing: mirror.Unfinished, Fields: known.fields}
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
