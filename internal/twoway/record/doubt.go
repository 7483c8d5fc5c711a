package record

import (
	"slices"

	"github.com/sluice/sluice/internal/data"
)

// A Write is a create or an update that has been sent, or is about to be.
type Write struct {
	To      Side
	Creates bool
	Cells   []Cell
	// Version and Sum are those of the row that an update is conditional on.
	Version, Sum Hash
	// ID is the id that the row has once the write has landed, if that is new and known.
	// Otherwise Pair may have the values by which a created row is found. Both are encoded.
	ID, Pair string
	// Receipt, unless it is zero, is recorded by the side together with the write.
	Receipt data.Key
	// Until is when it can no longer land, in milliseconds since 1970.
	Until int64
	// Landed is what is known of it. It is not stored.
	Landed Evidence
}

// A Cell is one field of a write.
type Cell struct {
	Field int
	// From is what the other side held. Was is what this side held, and Sent what it is to hold.
	From, Was, Sent Hash
}

// Evidence says whether a write has landed.
type Evidence uint8

// The answers.
const (
	Unknown Evidence = iota
	Yes
	No
)

// Creating returns the creates that may have landed, or may yet.
func (r *Record) Creating() (writes []*Write) {
	for i := range r.Doubts {
		if w := &r.Doubts[i]; w.Creates && w.Landed != No {
			writes = append(writes, w)
		}
	}
	return writes
}

// Settle moves the bases by the writes to a side, whose row has just been read. It keeps
// in doubt those that may yet land. ownForm reports whether the row holds a cell's value as
// the side would store it, such as rounded. now is in milliseconds since 1970.
func (r *Record) Settle(s Side, row *View, ownForm func(*Write, Cell) bool, now int64) {
	agreed := make([]bool, len(r.Bases))
	// Of several writes on one version, only one can land.
	oneShows := slices.ContainsFunc(r.Doubts, func(w Write) bool { return w.To == s && w.Landed != No && w.ShowsIn(row) })
	var open []Write
	for _, w := range r.Doubts {
		unmoved := !w.Creates && w.Version == row.Version && (w.Version != Any || w.Sum == row.Sum())
		switch {
		case w.Landed == No:
			continue
		case w.To != s, w.Landed == Unknown && unmoved && now < w.Until:
			open = append(open, w)
			continue
		case w.Landed == Unknown && unmoved:
			continue
		}
		for _, c := range w.Cells {
			held, base := row.Fields[c.Field], &r.Bases[c.Field]
			switch {
			case held == c.Sent, c.Sent == Any, ownForm(&w, c):
				*base, agreed[c.Field] = w.base(c, held), true
			case held != c.Was && (w.Landed == Yes || w.Creates && c.Sent.Blank()):
				*base, agreed[c.Field] = w.base(c, c.Sent), true // what differs from it is an edit
			case w.Landed == Unknown && (agreed[c.Field] || held == c.Was && (oneShows || w.editedSince(row))):
				// Another write or somebody's edit explains why this one has not landed.
			case base.Standing != Lost:
				base.Standing = Contested
			}
		}
	}
	r.Doubts = open
}

func (w *Write) base(c Cell, held Hash) Base {
	b := Base{Standing: Agreed}
	b.Held[w.To], b.Held[w.To.Other()] = held, c.From
	return b
}

// ShowsIn reports whether a row holds all that was sent.
func (w *Write) ShowsIn(row *View) bool {
	return !slices.ContainsFunc(w.Cells, func(c Cell) bool { return row.Fields[c.Field] != c.Sent })
}

// editedSince reports whether a row has changed in a way that is not the write's.
func (w *Write) editedSince(row *View) bool {
	asRead := View{Fields: slices.Clone(row.Fields)}
	for _, c := range w.Cells {
		if row.Fields[c.Field] == c.Sent {
			asRead.Fields[c.Field] = c.Was
		}
	}
	return asRead.Sum() != w.Sum
}
