package draft

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/words"
)

// keyish matches the folded names that suggest an identifier.
var keyish = regexp.MustCompile(`(id|key|code|no|nr|num|number|sku|mail|mailaddress\d?|ref|reference|hull)$`)

// maxCandidates bounds the sets of columns that are tried, since each takes a pass over the source.
const maxCandidates = 12

// candidates returns the sets of columns that might be the key, the likeliest first.
func (t *transfer) candidates() (all [][]*column) {
	usable := func(c *column) bool { return c.name(t) != "" && c.filled-c.blank+c.unreadable == t.rows }
	add := func(names []string, nameOf func(*column) string) {
		var key []*column
		for _, name := range names {
			i := slices.IndexFunc(t.columns, func(c *column) bool { return nameOf(c) == name })
			if i < 0 || !usable(t.columns[i]) {
				return
			}
			key = append(key, t.columns[i])
		}
		all = append(all, key)
	}
	if id := t.exportedID(); id != nil && id.name(t) != "" {
		all = append(all, []*column{id}) // even if some rows have none, since any other key could merge two records
	}
	for _, key := range t.toOutline.Keys {
		add(key, func(c *column) string { return c.name(t) })
	}
	for _, key := range t.outline.Keys {
		add(key, func(c *column) string { return c.Name })
	}
	if t.rows == 0 {
		return all // no row bears a guess out
	}

	// A column of amounts or of times may be unique by chance.
	var named, rest []*column
	for i, c := range t.columns {
		switch {
		case !usable(c), c.Kind == data.Float, c.Kind == data.Bool, c.Kind == data.Bytes, c.to != nil && c.to.Choices != nil:
		case keyish.MatchString(fold(c.Name)) || keyish.MatchString(fold(c.name(t))):
			named = append(named, c)
		case i == 0 && !c.Kind.IsTime() && !slices.ContainsFunc(c.fits, func(r *reading) bool { return r.kind.IsTime() }):
			rest = append(rest, c)
		}
	}
	for _, c := range slices.Concat(named, rest) {
		all = append(all, []*column{c})
	}
	for i, first := range named {
		for _, second := range named[i+1:] {
			all = append(all, []*column{first, second})
		}
	}
	return all[:min(len(all), maxCandidates)]
}

func (t *transfer) chooseKey(ctx context.Context) error {
	if linked, err := t.chooseLink(ctx); linked || err != nil {
		return err
	}
	var nearest []*column
	fewest := int(t.rows / 10) // repeats, beyond which a column is no key at all
	for _, key := range t.candidates() {
		hashes, err := t.hashes(ctx, key)
		if err != nil {
			return err
		}
		slices.Sort(hashes)
		repeats := len(hashes) - len(slices.Compact(hashes))
		if repeats == 0 {
			t.key = key
			if t.isFile() && len(key) == 1 {
				t.keys = hashes
			}
			if lacking := t.rows - int64(len(hashes)); lacking > 0 && key[0] == t.exportedID() {
				t.note(fmt.Sprintf("TODO: %s with no id will be rejected; load new rows by another key.", words.Plural(lacking, "row")))
			}
			return nil
		}
		if err := t.noteLookAlikes(ctx, key); err != nil {
			return err
		}
		if repeats <= fewest {
			nearest, fewest = key, repeats-1
		}
	}
	t.notes = append(t.notes, "TODO: no column that is loaded is filled and unique, so there is no key, and the rows are appended.")
	// Those who complete the draft will reach for the source's own id.
	for _, c := range t.columns {
		if c.name(t) == "" && fold(c.Name) == "id" {
			if err := t.noteLookAlikes(ctx, []*column{c}); err != nil {
				return err
			}
		}
	}
	if nearest != nil {
		t.notes = append(t.notes, fmt.Sprintf("%s comes nearest: as the key, it would supersede %s.", nearest[0].name(t), words.Plural(int64(fewest+1), "row")))
	}
	return nil
}

// chooseLink has the rows known by the source's own id, where no column takes that and the table declares no key that the source fills.
func (t *transfer) chooseLink(ctx context.Context) (linked bool, err error) {
	isDeclared := func(key []string) bool {
		return !slices.ContainsFunc(key, func(name string) bool {
			return !slices.ContainsFunc(t.columns, func(c *column) bool { return c.name(t) == name })
		})
	}
	if t.to.ID == "" || t.exportedID() != nil || t.rows == 0 || slices.ContainsFunc(t.toOutline.Keys, isDeclared) {
		return false, nil
	}
	for _, c := range t.columns {
		isID := fold(c.Name) == "id" || fold(c.Name) == singular(fold(t.title()))+"id" || len(t.outline.Keys) > 0 && slices.Equal(t.outline.Keys[0], []string{c.Name})
		if !isID || c.name(t) != "" || c.filled-c.blank != t.rows {
			continue
		}
		t.linked = true // so that its values are compared exactly
		hashes, err := t.hashes(ctx, []*column{c})
		if err != nil {
			return false, err
		}
		slices.Sort(hashes)
		t.linked = len(slices.Compact(slices.Clone(hashes))) == len(hashes)
		if t.linked {
			t.key, t.keys = []*column{c}, hashes
			return true, nil
		}
	}
	return false, nil
}

// noteLookAlikes says so if two values of a would-be key are different, and yet one to the destination.
func (t *transfer) noteLookAlikes(ctx context.Context, key []*column) error {
	if !t.folds(key) {
		return nil
	}
	first := map[uint64]string{}
	return t.eachKey(ctx, key, func(hash uint64, row []data.Value) bool {
		var values []string
		for _, v := range row {
			values = append(values, v.Clone().String())
		}
		own := strings.Join(values, ", ")
		other, seen := first[hash]
		if seen && other != own {
			t.note(fmt.Sprintf("%s cannot be the key: %q and %q differ only in letter case or in spaces at the end, which the destination ignores.", key[0].Name, other, own))
			return false
		}
		first[hash] = own
		return true
	})
}

// folds reports whether the destination ignores letter case in any of the columns.
func (t *transfer) folds(columns []*column) bool {
	if t.linked {
		return false
	}
	if t.to.Schema == nil {
		return strings.HasPrefix(t.to.Place.Store, "sqlserver:")
	}
	return slices.ContainsFunc(columns, func(c *column) bool { return c.to != nil && c.to.FoldsCase || c.to == nil && t.to.ID != "" })
}

// hashes returns a hash of those columns for each row that fills them. Values
// that a destination may hold equal have the same.
func (t *transfer) hashes(ctx context.Context, columns []*column) (hashes []uint64, err error) {
	err = t.eachKey(ctx, columns, func(hash uint64, _ []data.Value) bool {
		hashes = append(hashes, hash)
		return true
	})
	return hashes, err
}

// eachKey calls visit with those columns of each row that fills them, and their hash, until it returns false.
func (t *transfer) eachKey(ctx context.Context, columns []*column, visit func(hash uint64, row []data.Value) bool) error {
	folds := t.folds(columns)
	var spelled []byte
	var row []data.Value
	for b, err := range t.read(ctx, columns) {
		if err != nil {
			return err
		}
		for i := range b.Len() {
			spelled, row = spelled[:0], b.Row(i, row)
			for _, v := range row {
				if folds {
					spelled = append(spelled, strings.ToLower(strings.TrimRight(v.String(), " "))...)
				} else {
					spelled = v.AppendText(spelled)
				}
				spelled = append(spelled, 0xff) // no UTF-8 holds it
			}
			if len(spelled) > len(columns) && !visit(xxh3.Hash(spelled), row) {
				return nil
			}
		}
	}
	return nil
}
