package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/engine/mapper"
)

// An unreadKey is a source row whose key cannot be read, and which may therefore be any loaded row.
type unreadKey struct {
	origin data.Origin
	// id stands for the key as the source spells it.
	id shortKey
	// cells has the key's columns that can be read. The others are unset, and it is nil if all are.
	cells []data.Value
	// orphan is set if a reference in it finds no row.
	orphan bool
}

// unreadKeyOf describes a mapping's current row.
func unreadKeyOf(origin data.Origin, m *mapper.Mapping) unreadKey {
	text, cells, orphan := m.PartialKey()
	return unreadKey{origin: origin, id: shortHash(text), cells: cells, orphan: orphan}
}

// known returns which of the key's columns can be read.
func (u *unreadKey) known() (columns []int) {
	for i, v := range u.cells {
		if !v.Absent() {
			columns = append(columns, i)
		}
	}
	return columns
}

// suspectUnread doubts the candidates that a row with an unreadable key may be.
//
// Such a row can only be one that went missing when it turned up, and that
// agrees with what can be read of it. An orphan that agrees with a row which
// the destination has lost, along with its parent, is that row.
func (s *suspicion) suspectUnread() {
	old, key := s.last.Unread.counts(), s.keyColumns()
	groups := map[string][]unreadKey{} // by the columns that can be read
	for _, u := range s.scan.unread {
		old[u.id]--
		if old[u.id] < 0 {
			known := fmt.Sprint(u.known())
			groups[known] = append(groups[known], u)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		rows := groups[name]
		partOf := partialKeyer(key, rows[0].known())
		lost := map[data.Key]int{}
		for _, c := range s.absent {
			lost[partOf(c.row(len(key)))]++
		}
		var d doubt
		parts := map[data.Key]bool{}
		for _, u := range rows {
			part := partOf(u.cells)
			if u.orphan && lost[part] > 0 {
				lost[part]--
				continue
			}
			d.Reason = cmp.Or(d.Reason, fmt.Sprintf("the key at %s cannot be read, and may be one of them", u.origin))
			parts[part], d.Unread = true, append(d.Unread, u.id)
		}
		s.raise(d, func(c *candidate) bool { return parts[partOf(c.row(len(key)))] })
	}
}

// partialKeyer returns what makes a key of some of the key's columns.
func partialKeyer(key data.Schema, columns []int) func([]data.Value) data.Key {
	if columns == nil {
		return func([]data.Value) data.Key { return data.Key{} }
	}
	return data.NewKeyer(key, columns).Key
}
