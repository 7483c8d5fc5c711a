// Package record is what a two-way sync remembers of one record, and what it decides from that. It does no I/O.
//
// For each field, the base is what each side held when they last agreed. A side
// that differs from its base has been edited. Sluice's own write moves the base,
// so its echo is no edit. A write is recorded before it is sent, and stays in
// doubt until its row has been read again.
package record

import (
	"math/bits"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
)

// A Side is one of a sync's two tables.
type Side uint8

// Neither stands for no side, where one could be named.
const (
	Left Side = iota
	Right
	Neither
)

// Sides are both.
var Sides = [2]Side{Left, Right}

// Other returns the opposite side.
func (s Side) Other() Side { return 1 - s }

// A Hash stands for a value, in the form that its own side holds it.
type Hash uint64

// The hashes below firstHash have meanings of their own.
const (
	// Any is no value. In a write, it says that whatever the row holds will do.
	Any Hash = iota
	Null
	Empty
	firstHash
)

// HashOf returns the hash of a value. Hashes are stored, so it must never change.
func HashOf(v data.Value) Hash {
	switch v.Kind() {
	case data.Null:
		return Null
	case data.Text:
		if v.Raw() == "" {
			return Empty
		}
	case data.Decimal, data.UUID:
		v = Canonical(v)
	}
	return max(Hash(v.Hash(0)>>(64-8*hashSize)), firstHash)
}

// Canonical returns the one spelling of a value that has several.
func Canonical(v data.Value) data.Value {
	switch {
	case v.Kind() == data.Decimal:
		return data.DecimalValue(data.TrimZeros(v.Raw()))
	case v.Kind() == data.UUID && len(v.Raw()) > len(uuid.Nil):
		return data.UUIDValue(v.UUID())
	}
	return v
}

// Blank reports whether the value is null or empty text.
func (h Hash) Blank() bool { return h == Null || h == Empty }

// A Standing is what is known of a field's past.
type Standing uint8

// The numbers are part of the stored state.
const (
	// Fresh has never been synced.
	Fresh Standing = iota
	// Agreed has a base.
	Agreed
	// Contested may have been edited on both sides.
	Contested
	// Lost had a base, which is gone or cannot be trusted.
	Lost
)

// A Base is what each side held of a field when they last agreed.
type Base struct {
	Standing Standing
	Held     [2]Hash
}

// Edited reports whether a side may have been edited since.
func (b Base) Edited(s Side, now Hash) bool { return b.Standing != Agreed || b.Held[s] != now }

// A Record is two rows that are kept alike, or one that has no partner.
type Record struct {
	// IDs has each row's id, encoded, or "" for a side that has no row.
	IDs   [2]string
	Bases []Base // by field
	// Doubts are the writes whose outcomes have not been seen, oldest first.
	Doubts []Write
	// Pairing names the record in a side's ledger that says which row was created for it, if there is one.
	Pairing uuid.UUID
	Flags
}

// Flags say how a record stands. The numbers are part of the stored state.
type Flags uint8

const (
	// Open has work left, and is looked at again whether or not it changes.
	Open Flags = 1 << iota
	// Deleted had a row on the side that now has none. It is not made again.
	Deleted
	// Buried is a Deleted record that the ledger knows of.
	Buried
	// Held has a delete that is held back.
	Held
	// Suspect has no partner, but may have had one when the state was lost.
	Suspect
)

// Is reports whether any of the flags is set.
func (f Flags) Is(flags Flags) bool { return f&flags != 0 }

// Set sets or clears some flags.
func (f *Flags) Set(flags Flags, on bool) {
	*f &^= flags
	if on {
		*f |= flags
	}
}

// Paired reports whether both sides have a row.
func (r *Record) Paired() bool { return r.IDs[Left] != "" && r.IDs[Right] != "" }

// First returns the first side that has a row, or Neither.
func (r *Record) First() Side {
	for _, s := range Sides {
		if r.IDs[s] != "" {
			return s
		}
	}
	return Neither
}

// Forget gives up the bases, and with them the writes in doubt.
func (r *Record) Forget() {
	for f := range r.Bases {
		r.Bases[f] = Base{Standing: Lost}
	}
	r.Doubts = nil
}

// A View is a row as it was read.
type View struct {
	Fields []Hash
	// Version changes whenever the row does. It is Any where rows have none.
	Version Hash
}

// Sum returns a hash of all the fields.
func (v *View) Sum() (sum Hash) {
	for _, h := range v.Fields {
		sum = Mix(sum, h)
	}
	return sum
}

// Mix adds the next hash to a sum, whose order counts.
func Mix(sum, next Hash) Hash {
	hi, lo := bits.Mul64(uint64(sum^next)+0x9e3779b97f4a7c15, 0xd6e8feb86659fd93)
	return Hash(hi ^ lo)
}
