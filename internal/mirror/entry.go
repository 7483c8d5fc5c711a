package mirror

import (
	"encoding/binary"
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
)

// A Standing is what is known about a key.
type Standing uint8

// The numbers are part of the stored state.
const (
	// Known means that the destination confirmed the content with this hash.
	Known Standing = iota
	// Stale means that the transfer loaded the row, and must write whatever now differs.
	Stale
	// Gone means that the transfer deleted the row, or gave it up: see [GivenUp].
	Gone
	// Creating is in doubt: the row may be created under the entry's ID.
	Creating
	// Changing is in doubt: the row may be overwritten or deleted.
	Changing
	// Unfinished means that the row has been written but for some fields.
	Unfinished
	// Restored means that the destination has lost writes, and may have lost this row's.
	Restored
	// Unsure means that the state has lost writes, so a difference may be a person's edit.
	Unsure
)

// InDoubt reports whether a write was sent and its outcome is not known.
func (s Standing) InDoubt() bool { return s == Creating || s == Changing }

// An Entry is one statement about a key. The latest one holds.
type Entry struct {
	Key      data.Key
	Standing Standing
	Hash     uint64
	// Was is the hash of what the row held before, or 0. A row that is back at
	// it gives away a restore.
	Was uint64
	// ID is the row's id, or the token of an append that has no ids.
	ID uuid.UUID
	// Until is when a write in doubt can no longer land, in milliseconds since 1970.
	Until int64
	// Values are the key columns, encoded by [data.AppendValue].
	Values []byte
	// Fields are those of the source row that the destination is known to have been given.
	Fields Fields
}

// GivenUp is the Hash of a row that is Gone although the transfer has not deleted it.
const GivenUp = 1

// Deleted reports whether the transfer deleted the row.
func (e *Entry) Deleted() bool { return e.Standing == Gone && e.Hash != GivenUp && len(e.Values) > 0 }

// Written reports whether the transfer wrote the row, and did not just find it.
func (e *Entry) Written() bool {
	return e.Standing != Unsure && (e.Was != e.Hash || e.Standing == Gone)
}

// An entry starts with its standing and these flags, for the parts that it has.
const (
	standingMask = 0x0f
	hasWas       = 0x10
	hasID        = 0x20
	hasUntil     = 0x40
	hasFields    = 0x80
)

var le = binary.LittleEndian

func (e *Entry) append(b []byte) []byte {
	flags := len(b)
	b = append(b, byte(e.Standing))
	b = le.AppendUint64(le.AppendUint64(le.AppendUint64(b, e.Key.Hi), e.Key.Lo), e.Hash)
	if e.Was != 0 {
		b = le.AppendUint64(b, e.Was)
		b[flags] |= hasWas
	}
	if e.ID != uuid.Nil {
		b = append(b, e.ID[:]...)
		b[flags] |= hasID
	}
	if e.Until != 0 {
		b = le.AppendUint64(b, uint64(e.Until))
		b[flags] |= hasUntil
	}
	b = appendSized(b, e.Values)
	if len(e.Fields) > 0 {
		b = appendSized(b, e.Fields)
		b[flags] |= hasFields
	}
	return b
}

func appendSized(b, part []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(part))), part...)
}

func cutSized(b []byte) (part, rest []byte, err error) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return nil, nil, data.ErrCorrupt
	}
	return b[n : n+int(size)], b[n+int(size):], nil
}

// decode fills e from the start of b, and returns the rest. Values and Fields share b's memory.
func (e *Entry) decode(b []byte) (_ []byte, err error) {
	flags := b[0]
	if len(b) < 1+3*8+int(flags&hasWas/hasWas*8+flags&hasID/hasID*16+flags&hasUntil/hasUntil*8) {
		return nil, data.ErrCorrupt
	}
	*e = Entry{
		Standing: Standing(flags & standingMask),
		Key:      data.Key{Hi: le.Uint64(b[1:]), Lo: le.Uint64(b[9:])},
		Hash:     le.Uint64(b[17:]),
	}
	b = b[25:]
	if flags&hasWas != 0 {
		e.Was, b = le.Uint64(b), b[8:]
	}
	if flags&hasID != 0 {
		e.ID, b = uuid.UUID(b), b[16:]
	}
	if flags&hasUntil != 0 {
		e.Until, b = int64(le.Uint64(b)), b[8:]
	}
	e.Values, b, err = cutSized(b)
	if err == nil && flags&hasFields != 0 {
		e.Fields, b, err = cutSized(b)
	}
	return b, err
}

// Clone returns a copy of e that outlasts a visit.
func (e *Entry) Clone() Entry {
	c := *e
	c.Values, c.Fields = slices.Clone(e.Values), slices.Clone(e.Fields)
	return c
}

// A Page gathers entries to be written together. The zero Page is empty.
type Page struct {
	body    []byte
	inDoubt bool
	values  []byte
}

// NewPage returns an empty Page with room for about that many entries, each with that many fields.
func NewPage(entries, fields int) Page {
	return Page{body: make([]byte, 0, (48+fields*fieldSize)*entries)}
}

// Full reports whether the page is large enough to be recorded.
func (p *Page) Full() bool { return len(p.body) >= pageBytes }

// Add appends a copy of e.
func (p *Page) Add(e *Entry) {
	p.body = e.append(p.body)
	p.inDoubt = p.inDoubt || e.Standing.InDoubt()
}

// AddRow is Add, with the entry's Values taken from those columns of row i.
func (p *Page) AddRow(e *Entry, rows *data.Batch, i int, key []int) {
	p.values = p.values[:0]
	for _, c := range key {
		p.values = data.AppendValue(p.values, rows.Cols[c].At(i))
	}
	e.Values = p.values
	p.Add(e)
}
