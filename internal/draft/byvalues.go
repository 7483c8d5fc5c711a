package draft

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// hashesAs returns the hashes of a column's values, made as those of a parent's key are.
func (t *transfer) hashesAs(ctx context.Context, c *column, parent *transfer) ([]uint64, error) {
	return (&transfer{source: t.source, to: parent.to, linked: parent.linked}).hashes(ctx, []*column{{index: c.index, to: parent.key[0].to}})
}

// count returns how many of the hashes are those of its keys.
func (t *transfer) count(hashes []uint64) (found int) {
	for _, h := range hashes {
		if _, isKey := slices.BinarySearch(t.keys, h); isKey {
			found++
		}
	}
	return found
}

// referByValues finds the columns that hold the keys of other files, whatever they are called, and of one file or of several.
func (d *drafter) referByValues(ctx context.Context, t *transfer) error {
	for _, c := range t.columns {
		// Small numbers are in every key that counts from 1, and a column with a place of its own is no lookup.
		taken := c.to != nil && c.to.Targets == nil || len(t.key) == 1 && t.key[0] == c
		if taken || !c.distinctive || c.parent != nil && c.refusals[orphansOf(c.parent.to)] == 0 {
			continue
		}
		parents, found, err := d.parentsOf(ctx, t, c)
		if err != nil {
			return err
		}
		values := int(c.filled - c.blank)
		switch {
		case parents == nil, found > values, t.to.ID == "" && found < values, found <= values/2:
		case t.to.ID != "":
			t.referToAny(c, parents, values-found)
		case len(parents) == 1 && c.parent == nil:
			t.refer(c, endpoint.ForeignKey{Columns: []string{c.Name}, Parent: parents[0].title(), ParentColumns: []string{parents[0].key[0].Name}}, parents[0])
		case len(parents) > 1:
			t.note(c.Name + " refers to " + namesOf(parents) + ", and is copied as it is.")
		}
	}
	return nil
}

func orphansOf(parent *transfer) string { return "no row of " + parent.name + " has this key" }

func namesOf(transfers []*transfer) string {
	var names []string
	for _, t := range transfers {
		names = append(names, t.name)
	}
	return strings.Join(names, " or ")
}

// parentsOf returns the transfers that have some of a column's values as their keys, and how many values they have in all.
func (d *drafter) parentsOf(ctx context.Context, t *transfer, c *column) (parents []*transfer, found int, _ error) {
	hashed := map[bool][]uint64{} // by whether letter case is ignored
	for _, parent := range d.transfers {
		if parent.keys == nil {
			continue
		}
		folds := parent.folds(parent.key)
		if hashed[folds] == nil {
			hashes, err := t.hashesAs(ctx, c, parent)
			if err != nil {
				return nil, 0, err
			}
			hashed[folds] = hashes
		}
		if n := parent.count(hashed[folds]); n > 0 {
			parents, found = append(parents, parent), found+n
		}
	}
	return parents, found, nil
}

// referToAny puts a column into the lookup that can point to all of its parents.
func (t *transfer) referToAny(c *column, parents []*transfer, orphans int) {
	if c.parent != nil {
		delete(c.refusals, orphansOf(c.parent.to))
		c.parent = nil
	}
	if c.to != nil && !canPointTo(*c.to, parents) {
		c.to = nil
	}
	t.referByLookup(c, &reference{to: parents[0], key: []string{sourceValue(c.Name)}, also: parents[1:]}, c.Name+" refers to "+namesOf(parents))
	if c.parent != nil && orphans > 0 {
		c.refusals["no row of "+namesOf(parents)+" has this key"] = int64(orphans)
	}
}

func canPointTo(f data.Field, parents []*transfer) bool {
	return !slices.ContainsFunc(parents, func(p *transfer) bool { return !slices.Contains(f.Targets, p.to.Place.Table) })
}
