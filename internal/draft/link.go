package draft

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// A reference is a column's link to the row of another transfer.
type reference struct {
	to *transfer
	// key gives the values of that transfer's key: source columns or formulas.
	key []string
	// also are the further transfers whose keys the column holds.
	also []*transfer
}

// link turns foreign keys into references.
func (d *drafter) link(ctx context.Context) error {
	for _, t := range d.transfers {
		if t.isFile() {
			if err := d.inferForeignKeys(ctx, t); err != nil {
				return err
			}
		}
		for _, fk := range t.outline.ForeignKeys {
			i := slices.IndexFunc(d.transfers, func(p *transfer) bool { return p.title() == fk.Parent })
			if c := t.column(fk.Columns[0]); i >= 0 && c != nil {
				t.refer(c, fk, d.transfers[i])
			}
		}
		if t.isFile() {
			if err := d.referByValues(ctx, t); err != nil {
				return err
			}
		}
		// Anything else that is bound for a lookup would have to be an id.
		for _, c := range t.columns {
			if c.to != nil && c.to.Targets != nil && c.parent == nil && c.Kind != data.UUID && !slices.Contains(t.key, c) {
				c.why = fmt.Sprintf("%s is a lookup, so it needs a reference such as {table: %s, match: COLUMN, key: %s}", c.to.Name, c.to.Targets[0], c.Name)
				c.to = nil
			}
		}
	}
	return nil
}

func (t *transfer) column(name string) *column {
	if i := slices.IndexFunc(t.columns, func(c *column) bool { return c.Name == name }); i >= 0 {
		return t.columns[i]
	}
	return nil
}

// inferForeignKeys takes a file's column for one if it is named as another file's key, and most of its values are such keys.
func (d *drafter) inferForeignKeys(ctx context.Context, t *transfer) error {
	for _, c := range t.columns {
		for _, parent := range d.transfers {
			if parent.keys == nil || parent.key[0] == c || len(t.key) == 1 && t.key[0] == c {
				continue
			}
			key := parent.key[0]
			pointsThere := c.to != nil && slices.Contains(c.to.Targets, parent.to.Place.Table)
			if name := fold(c.Name); !pointsThere && (name != fold(key.Name) || name == "id") && name != singular(fold(parent.title()))+fold(key.Name) {
				continue
			}
			hashes, err := t.hashesAs(ctx, c, parent)
			if err != nil {
				return err
			}
			orphans := len(hashes) - parent.count(hashes)
			// In a database the column can stay as it is, so a guess must cost no row.
			if len(hashes) > 0 && (orphans == 0 || t.to.ID != "" && orphans < len(hashes)/2) {
				t.outline.ForeignKeys = append(t.outline.ForeignKeys, endpoint.ForeignKey{Columns: []string{c.Name}, Parent: parent.title(), ParentColumns: []string{key.Name}})
				if orphans > 0 {
					c.refusals[orphansOf(parent)] = int64(orphans)
				}
				break
			}
		}
	}
	return nil
}

// refer makes a foreign key a reference, or says why it stays as it is.
func (t *transfer) refer(c *column, fk endpoint.ForeignKey, parent *transfer) {
	about := fmt.Sprintf("%s refers to %s", strings.Join(fk.Columns, ", "), parent.name)
	if fk.ParentColumns == nil { // a lookup holds the id of its row
		fk.ParentColumns = parent.outline.Keys[0]
	}
	key := t.keyFor(fk, parent)
	switch {
	case key == nil:
		t.notes = append(t.notes, about+", which has no key to find its rows by.")
	case t.to.ID != "":
		t.referByLookup(c, &reference{to: parent, key: key}, about)
	case c.name(t) == "":
	case len(fk.Columns) > 1 || len(parent.key) > 1 || parent.key[0].Name != fk.ParentColumns[0] || !parent.identifiedByKey():
		t.notes = append(t.notes, about+" by more than the id of its row, and is copied as it is.")
	case parent == t || parent.reaches(t):
		t.notes = append(t.notes, about+", which closes a cycle, and is copied as it is.")
	default:
		c.parent = &reference{to: parent, key: key}
	}
}

// identifiedByKey reports whether a reference to one of its rows gives the key back.
func (t *transfer) identifiedByKey() bool {
	return t.to.Schema == nil || t.to.Identity == t.key[0].name(t)
}

func (t *transfer) reaches(other *transfer) bool {
	return slices.ContainsFunc(t.columns, func(c *column) bool { return c.parent != nil && (c.parent.to == other || c.parent.to.reaches(other)) })
}

// keyFor returns how a row gives its parent's key, or nil.
func (t *transfer) keyFor(fk endpoint.ForeignKey, parent *transfer) (key []string) {
	for _, k := range parent.key {
		if i := slices.Index(fk.ParentColumns, k.Name); i >= 0 {
			key = append(key, sourceValue(fk.Columns[i]))
			continue
		}
		arguments := []string{quote("SOURCEDS", "'"), quote(parent.table, "'")}
		for i, name := range fk.ParentColumns {
			arguments = append(arguments, quote(name, "'"), quote(fk.Columns[i], `"`))
		}
		key = append(key, "=DBLookup("+strings.Join(append(arguments, quote(k.Name, "'")), ", ")+")")
	}
	return key
}

// referByLookup finds the lookup that a reference goes into: the one of the same name, or the only one that can take it.
func (t *transfer) referByLookup(c *column, ref *reference, about string) {
	takes := func(f data.Field) bool {
		return canPointTo(f, append([]*transfer{ref.to}, ref.also...)) && f.ReadOnly == "" && t.to.Rules[f.Name].List == nil
	}
	if c.to != nil {
		if takes(*c.to) && c.parent == nil {
			c.parent = ref
		}
		return
	}
	i, tied := best(len(t.to.Schema), func(i int) int {
		f := &t.to.Schema[i]
		if !takes(*f) || f.Name == "masterid" || slices.ContainsFunc(t.columns, func(other *column) bool { return other.to == f }) {
			return 0
		}
		return 1
	})
	switch {
	case i >= 0:
		c.to, c.parent = &t.to.Schema[i], ref
	case tied != nil:
		c.why = about + ", and could be " + strings.Join(t.to.Schema.Project(tied).Names(), " or ")
	default:
		c.why = about + ", but no lookup leads there"
	}
}
