package write

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/mirror"
)

// A comparer sets source rows beside the rows that the destination holds for them.
type comparer struct {
	Found
	w *Writer
	Hasher
	Merger
	row, old, changes []data.Value

	// kept are the rows that need no write, and page is what the mirror learns of them.
	kept []int
	page mirror.Page
}

func (w *Writer) newComparer(f Found) *comparer {
	return &comparer{Found: f, w: w, Hasher: NewHasher(w.Plan), Merger: NewMerger(w.Plan)}
}

// move turns to row i.
func (c *comparer) move(i int) {
	c.row = c.Rows.Row(i, c.row)
	if c.At[i] >= 0 {
		c.old = c.Held.Row(c.At[i], c.old)[:len(c.row)]
	}
}

// id returns the id that the destination holds row i under, if its rows have ids.
func (c *comparer) id(i int) uuid.UUID {
	if c.w.Plan.ID == "" {
		return uuid.Nil
	}
	return c.Held.Cols[len(c.row)].At(c.At[i]).UUID()
}

// compare returns the cells of row i to send in this pass, with the others
// unset, or nil if there are none. held is why the row's differences must stay.
func (c *comparer) compare(i int) (changes []data.Value, held error) {
	t := &c.States[i]
	t.id = c.id(i)
	if c.w.Journal != nil && c.w.Plan.ID != "" {
		c.w.Witnesses.Saw(t.id, t.Key, c.Held.Cols[len(c.old)+1].At(c.At[i]))
	}
	withheld := c.w.withheld(c.row, t)
	differ := c.findDifferences(c.row, c.old)
	respelled := t.Base != nil && c.addRespelled(t.Base.Fields, c.row, c.old)
	if !differ && !respelled {
		return nil, nil
	}
	switch c.basis(i) {
	case byFields:
		t.overwrites = c.keepChanged(t.Base.Fields, c.row, c.old, withheld)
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
		t.Base = nil
	}
	c.changes = c.cells(c.changes[:0], c.row, c.old, withheld)
	if len(c.changes) == 0 {
		return nil, nil
	}
	if !t.created && !t.updated {
		t.was = c.Sum(c.old)
	}
	if c.w.Journal != nil && c.w.Plan.ID != "" {
		c.remember(i)
	}
	return c.changes, nil
}

// keep notes that row i needs no write in this pass. It settles with record.
func (c *comparer) keep(i int) {
	t := &c.States[i]
	c.kept = append(c.kept, i)
	if t.owed || c.w.Log == nil {
		return
	}
	if !t.created && !t.updated {
		t.was = t.Hash
	}
	c.page.AddRow(&mirror.Entry{Key: t.Key, Hash: t.Hash, Was: t.was, ID: t.id, Fields: c.AllFields(c.row)}, c.Rows, i, c.w.Load.Key)
}

// hold notes that row i stays as it is until the user decides.
func (c *comparer) hold(i int) {
	if t := &c.States[i]; t.Base == nil || t.Base.Standing != mirror.Unsure {
		c.page.AddRow(&mirror.Entry{Key: t.Key, Standing: mirror.Unsure, Hash: t.Hash, ID: t.id}, c.Rows, i, c.w.Load.Key)
	}
}

func (c *comparer) record(ctx context.Context) error {
	if _, err := c.w.Log.Record(ctx, c.page); err != nil {
		return err
	}
	for _, i := range c.kept {
		c.w.settled(&c.States[i])
	}
	return nil
}

// misspelledKey refuses a row that the destination has matched with one whose key is spelled differently.
func (c *comparer) misspelledKey(t *RowState) error {
	key := c.w.Load.Key
	same := !slices.ContainsFunc(key, func(k int) bool {
		return !data.SameSpelling(c.row[k], c.old[k]) && !c.w.Load.Schema[k].Holds(c.row[k], c.old[k])
	})
	// A person may have respelled the key of a row that was loaded with this one.
	loadedSo := t.Base != nil && t.Base.ID != uuid.Nil && string(t.Base.Values) == data.EncodeKey(c.row, key)
	if same || loadedSo || !c.w.Load.ExactKey {
		return nil
	}
	return endpoint.ErrKeyTaken(fmt.Sprintf("%q in the destination", data.KeyText(c.old, key)))
}
