// Package journal records what a run's writes replace, so that it can be undone.
//
// An entry is durable before its write is sent, so it says what may have
// happened. Only the destination can tell what did.
package journal

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/state"
)

// A Kind is what an entry says of its row.
type Kind uint8

// The numbers are part of the stored state.
const (
	Create Kind = iota
	Update
	Delete
	// Stamp gives the Version that the row had once the run had ended.
	Stamp
	// Disturb says that an undo may change the row, by deleting one that is related to it.
	Disturb
	// Restore says that an undo is about to give the row back what it held at
	// the version Before or, with a Version, that it has.
	Restore
)

// foreignBit is stored above an entry's Kind.
const foreignBit = 1 << 8

// An Entry is one statement about a row. Its values share the memory of its page.
type Entry struct {
	Kind Kind
	ID   uuid.UUID
	Key  data.Key
	// KeyValues are the key's columns, encoded by [data.AppendValue].
	KeyValues string
	// Before is the row's version ahead of an Update.
	Before, Version string
	// Foreign is set if somebody else was the last to change the row, as it was at that version.
	Foreign bool
	// cells holds a column's index, its old value and the digest of its new one, for each that is written.
	cells []byte
}

// A Header is what the entries of a page have in common.
type Header struct {
	Columns []string
	Key     []int
	// Until is when the writes that the page announces can no longer land.
	Until time.Time
}

// A Page gathers entries to be written together.
type Page struct {
	Header
	body, scratch []byte
}

// Add appends an entry. For a write, sent has the row's cells, of which the
// unset ones are not written, and old has those that they replace, or is nil.
func (p *Page) Add(e Entry, sent, old []data.Value) {
	cells := p.scratch[:0]
	for column, v := range sent {
		if was := data.UnsetValue(); v.Kind() != data.Unset {
			if old != nil {
				was = old[column]
			}
			cells = data.AppendValue(data.AppendValue(data.AppendValue(cells, data.IntValue(int64(column))), was), Digest(v))
		}
	}
	p.scratch = cells
	e.cells = cells
	p.body = e.Append(p.body)
}

// Append appends the entry as a page has it.
func (e *Entry) Append(b []byte) []byte {
	kind := int64(e.Kind)
	if e.Foreign {
		kind |= foreignBit
	}
	for _, v := range [...]data.Value{
		data.IntValue(kind), data.Borrow(data.UUID, e.ID[:]), data.IntValue(int64(e.Key.Hi)), data.IntValue(int64(e.Key.Lo)),
		data.TextValue(e.KeyValues), data.TextValue(e.Before), data.TextValue(e.Version), data.Borrow(data.Bytes, e.cells),
	} {
		b = data.AppendValue(b, v)
	}
	return b
}

// Decode fills e from the start of b, whose memory it then shares, and returns the rest.
func (e *Entry) Decode(b []byte) (rest []byte, err error) {
	var v [8]data.Value
	rest, err = data.DecodeRow(v[:], b)
	if err != nil {
		return nil, err
	}
	end := len(b) - len(rest)
	*e = Entry{
		Kind: Kind(v[0].Int()), ID: v[1].UUID(), Key: data.Key{Hi: uint64(v[2].Int()), Lo: uint64(v[3].Int())},
		KeyValues: v[4].Raw(), Before: v[5].Raw(), Version: v[6].Raw(), cells: b[end-len(v[7].Raw()) : end],
		Foreign: v[0].Int()&foreignBit != 0,
	}
	return rest, nil
}

// Digest returns what is kept of a value that was written: enough to know it again.
func Digest(v data.Value) data.Value {
	const short = 16
	if (v.Kind() == data.Text || v.Kind() == data.Bytes) && len(v.Raw()) > short {
		sum := xxh3.HashString128(v.Raw()).Bytes()
		return data.BytesValue(sum[:])
	}
	return v
}

// A Cell is one column of a write. Old is unset in a create.
type Cell struct {
	Column      string
	Old, Digest data.Value
}

// AppendCells appends what the entry's write sends. h is the header of its page.
func (e Entry) AppendCells(cells []Cell, h *Header) (_ []Cell, err error) {
	var v [3]data.Value
	for b := e.cells; len(b) > 0; {
		if b, err = data.DecodeRow(v[:], b); err != nil {
			return nil, err
		}
		cells = append(cells, Cell{h.Columns[v[0].Int()], v[1], v[2]})
	}
	return cells, nil
}

// A Journal is that of one run of one transfer.
type Journal struct {
	Stream *state.Stream
	// Run is empty for the journal that holds the Restore entries of all runs.
	Run  string
	Keep time.Duration
}

// Record durably adds a page, and returns its id. A nil Journal records nothing.
func (j *Journal) Record(ctx context.Context, p *Page) (id int64, err error) {
	if j == nil || len(p.body) == 0 {
		return 0, nil
	}
	header, err := json.Marshal(p.Header)
	if err != nil {
		return 0, err
	}
	body := append(data.AppendValue(nil, data.Borrow(data.Bytes, header)), p.body...)
	err = j.Stream.Rewrite(ctx, func(r state.Rewriter) (err error) {
		id, err = r.AddToJournal(j.Run, j.Keep, body)
		return err
	})
	return id, err
}

// Withdraw removes a page whose write was certainly not applied.
func (j *Journal) Withdraw(ctx context.Context, id int64) error {
	if id == 0 {
		return nil
	}
	return j.Stream.Rewrite(ctx, func(r state.Rewriter) error { return r.DropFromJournal(id) })
}

// Replay calls visit with every entry, oldest first. visit may keep what it is given.
func (j *Journal) Replay(ctx context.Context, visit func(*Header, Entry)) error {
	return j.Stream.Journal(ctx, j.Run, func(block state.Block) error {
		var v [1]data.Value
		h := new(Header)
		b, err := data.DecodeRow(v[:], slices.Clone(block.Body))
		if err == nil {
			err = json.Unmarshal([]byte(v[0].Raw()), h)
		}
		var e Entry
		for err == nil && len(b) > 0 {
			b, err = e.Decode(b)
			if err == nil {
				visit(h, e)
			}
		}
		return err
	})
}
