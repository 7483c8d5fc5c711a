package engine

import (
	"context"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/mirror"
)

// A comparer sets source rows beside the rows that the destination holds for them.
type comparer struct {
	found
	w *writer
	hasher
	merger
	row, old, changes []data.Value

	// kept are the rows that need no write, and page is what the mirror learns of them.
	kept []int
	page mirror.Page
}

func (w *writer) newComparer(f found) *comparer {
	return &comparer{found: f, w: w, hasher: newHasher(w.Plan), merger: newMerger(w.Plan)}
}

// move turns to row i.
func (c *comparer) move(i int) {
	c.row = c.rows.Row(i, c.row)
	if c.at[i] >= 0 {
		c.old = c.held.Row(c.at[i], c.old)[:len(c.row)]
	}
}

// id returns the id that the destination holds row i under, if its rows have ids.
func (c *comparer) id(i int) uuid.UUID {
	if c.w.Plan.ID == "" {
		return uuid.Nil
	}
	return c.held.Cols[len(c.row)].At(c.at[i]).UUID()
}

// compare returns the cells of row i to send in this pass, with the others
// unset, or nil if there are none. held is why the row's differences must stay.
func (c *comparer) compare(i int) (changes []data.Value, held error) {
	t := &c.states[i]
	t.id = c.id(i)
	if c.w.Journal != nil && c.w.Plan.ID != "" {
		c.w.witnesses.see(witness{ID: t.id, Key: t.key}, c.held.Cols[len(c.old)+1].At(c.at[i]))
	}
	withheld := c.w.withheld(c.row, t)
	if !c.findDifferences(c.row, c.old) {
		return nil, nil
	}
	switch c.basis(i) {
	case byFields:
		t.overwrites = c.keepChanged(t.base.Fields, c.row, c.old, withheld)
	case finishingOnly:
		c.keepFinishing()
	case noneOfThem:
		return nil, nil
	case unknown:
		if !c.w.Resume {
			return nil, c.errHeld()
		}
		t.owed = false
		return nil, nil
	case allOfThem:
		t.base = nil
	}
	c.changes = c.cells(c.changes[:0], c.row, c.old, withheld)
	if len(c.changes) == 0 {
		return nil, nil
	}
	if !t.created && !t.updated {
		t.was = c.sum(c.old, nil)
	}
	if c.w.Journal != nil && c.w.Plan.ID != "" {
		c.remember(i)
	}
	return c.changes, nil
}

// keep notes that row i needs no write in this pass. It settles with record.
func (c *comparer) keep(i int) {
	t := &c.states[i]
	c.kept = append(c.kept, i)
	if t.owed || c.w.log == nil {
		return
	}
	if !t.created && !t.updated {
		t.was = t.hash
	}
	c.page.AddRow(&mirror.Entry{Key: t.key, Hash: t.hash, Was: t.was, ID: t.id, Fields: c.allFields(c.row)}, c.rows, i, c.w.load.Key)
}

// hold notes that row i stays as it is until the user decides.
func (c *comparer) hold(i int) {
	if t := &c.states[i]; t.base == nil || t.base.Standing != mirror.Unsure {
		c.page.AddRow(&mirror.Entry{Key: t.key, Standing: mirror.Unsure, Hash: t.hash, ID: t.id}, c.rows, i, c.w.load.Key)
	}
}

func (c *comparer) record(ctx context.Context) error {
	if _, err := c.w.log.Record(ctx, c.page); err != nil {
		return err
	}
	for _, i := range c.kept {
		c.w.settled(&c.states[i])
	}
	return nil
}
