// Package loads remembers which sources a table has been given, so that an
// append adds a source once and a file is taken once.
//
// The record is kept in the destination's ledger where it has one. It then holds
// whatever becomes of the state, and is restored together with the rows.
package loads

import (
	"encoding/binary"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
)

// A Load is one source, or one file that is taken once, on its way into a table.
// A source that is corrected or grows stays the same load.
type Load struct {
	ID uuid.UUID
	// Number orders the loads of a table, and Revision the versions of one.
	Number, Revision int
	By               Author
	// Run began it, at that time.
	Run   string
	Began time.Time

	File File `json:",omitzero"`
	// Append is set unless the rows have a key.
	Append bool `json:",omitempty"`
	// Source is the content of an append, and Earlier what it was before each correction.
	Source  Content   `json:",omitzero"`
	Earlier []Content `json:",omitempty"`
	// Again marks rows that the user asked to have added whatever came before.
	Again bool `json:",omitempty"`
	// Seed is what the ids of its rows are derived from, where rows have ids.
	Seed uuid.UUID `json:",omitzero"`
	// Found means that the destination may hold rows of it that the state does not know.
	Found bool `json:",omitempty"`
	// Forgotten means that its rows are no longer listed.
	Forgotten bool `json:",omitempty"`

	// Covers means that it stands for the earlier chunks of its producer too, whose records have been removed.
	Covers bool `json:",omitempty"`

	// The rest is one shard's part in it.
	Shard data.Shard
	Stage Stage
	// Added is set once a row has landed.
	Added bool `json:",omitempty"`

	// Joined reports whether this shard's keys have been part of it, and Clean whether every shard is Done.
	Joined, Clean bool `json:"-"`
	// records are the names that it is stored under.
	records []uuid.UUID
}

// Tag marks the load's rows in the mirror's log.
func (l *Load) Tag() uint64 { return TagOf(l.ID) }

// TagOf returns the tag of the load with that id. It is never 0.
func TagOf(id uuid.UUID) uint64 { return binary.LittleEndian.Uint64(id[:]) | 1 }

// A Stage is how far a load has got.
type Stage int

// The numbers are stored.
const (
	Started Stage = iota
	// HasRejects means that every row has settled, some as rejects.
	HasRejects
	Done
	// Void means that the destination no longer holds its rows.
	Void
)

// An Author is the transfer that makes a load, described in every way that may outlast another.
type Author struct {
	// Stream is the id of its state.
	Stream                uuid.UUID
	Job, Transfer, Source string
	// Rules is a hash of what decides which rows are written, and as what.
	Rules uint64
}

// A File is one version of a source file.
type File struct {
	// Name is its path from the first wildcard on.
	Name string
	// Label is set for a file that version 2 of the state began, and is hashed with each of its rows.
	Label  string `json:",omitempty"`
	Digest string `json:",omitempty"`
	Size   int64
	// Longest is the greatest size that an earlier version had.
	Longest int64 `json:",omitempty"`
	// Stamp changes when the content may have. While it does not, the digest need not be made again.
	Stamp string `json:",omitempty"`
	// Rows counts its rows, of which the first Skip came with a shorter version.
	Rows, Skip int64 `json:",omitempty"`
}

// Content identifies a source by its rows, in whatever order they come.
type Content struct {
	Rows   int64
	Hi, Lo uint64
}

// Add counts a row.
func (c *Content) Add(row data.Key) { *c = c.Plus(Content{1, row.Hi, row.Lo}) }

// Plus returns the content of both.
func (c Content) Plus(more Content) Content {
	return Content{c.Rows + more.Rows, c.Hi + more.Hi, c.Lo + more.Lo}
}
