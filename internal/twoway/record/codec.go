package record

import (
	"encoding/binary"

	"github.com/google/uuid"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
)

// A Codec turns records into bytes and back. A field is stored under a tag of
// its name, so fields can be added to a sync, taken out and reordered.
type Codec struct {
	tags   []uint32
	fields map[uint32]int
}

// NewCodec returns the Codec for fields with those names.
func NewCodec(names []string) *Codec {
	c := &Codec{fields: map[uint32]int{}}
	for f, name := range names {
		tag := uint32(xxh3.HashString(name)) & (1<<(8*tagSize) - 1)
		for _, taken := c.fields[tag]; taken; _, taken = c.fields[tag] {
			tag = (tag + 1) & (1<<(8*tagSize) - 1)
		}
		c.tags, c.fields[tag] = append(c.tags, tag), f
	}
	return c
}

// The sizes and flags are part of the stored state.
const (
	tagSize  = 3
	hashSize = 6
	// differs flags two hashes that are not the same.
	differs = 0x80
)

func appendUint(b []byte, n uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(b, n)[:len(b)+size]
}

func appendText(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

// appendHashes appends a byte of flags, then two hashes or, if they are the same, one.
func appendHashes(b []byte, flags byte, hashes [2]Hash) []byte {
	if hashes[0] == hashes[1] {
		return appendUint(append(b, flags), uint64(hashes[0]), hashSize)
	}
	return appendUint(appendUint(append(b, flags|differs), uint64(hashes[0]), hashSize), uint64(hashes[1]), hashSize)
}

// Append appends a record.
func (c *Codec) Append(b []byte, r *Record) []byte {
	b = appendText(appendText(append(b, byte(r.Flags)), r.IDs[Left]), r.IDs[Right])
	pairing := r.Pairing[:]
	if r.Pairing == uuid.Nil {
		pairing = nil
	}
	b = binary.AppendUvarint(appendText(b, string(pairing)), uint64(len(r.Bases)))
	for f, base := range r.Bases {
		b = appendUint(b, uint64(c.tags[f]), tagSize)
		if base.Standing == Agreed {
			b = appendHashes(b, byte(Agreed), base.Held)
		} else {
			b = append(b, byte(base.Standing))
		}
	}
	for _, w := range r.Doubts {
		if w.Landed != No {
			b = c.appendWrite(b, &w)
		}
	}
	return b
}

func (c *Codec) appendWrite(b []byte, w *Write) []byte {
	b = append(b, byte(w.To), 0)
	if w.Creates {
		b[len(b)-1] = 1
	}
	for _, n := range []uint64{uint64(w.Version), uint64(w.Sum), w.Receipt.Hi, w.Receipt.Lo, uint64(w.Until)} {
		b = appendUint(b, n, 8)
	}
	b = binary.AppendUvarint(appendText(appendText(b, w.ID), w.Pair), uint64(len(w.Cells)))
	for _, cell := range w.Cells {
		b = appendUint(b, uint64(c.tags[cell.Field]), tagSize)
		b = appendHashes(b, 0, [2]Hash{cell.From, cell.Sent})
		if !w.Creates {
			b = appendUint(b, uint64(cell.Was), hashSize)
		}
	}
	return b
}

// Decode reads what Append wrote. A field that it lacks is Fresh.
func (c *Codec) Decode(b []byte) (Record, error) {
	in := reader{rest: b}
	r := Record{Flags: Flags(in.uint(1)), Bases: make([]Base, len(c.tags))}
	r.IDs[Left], r.IDs[Right] = in.text(), in.text()
	copy(r.Pairing[:], in.text())
	for range in.count() {
		f, known := c.fields[uint32(in.uint(tagSize))]
		base := in.base()
		if known {
			r.Bases[f] = base
		}
	}
	for len(in.rest) > 0 {
		r.Doubts = append(r.Doubts, c.decodeWrite(&in))
	}
	if in.corrupt {
		return Record{}, data.ErrCorrupt
	}
	return r, nil
}

func (c *Codec) decodeWrite(in *reader) Write {
	w := Write{To: Side(in.uint(1) & 1), Creates: in.uint(1) == 1, Version: Hash(in.uint(8)), Sum: Hash(in.uint(8))}
	w.Receipt, w.Until = data.Key{Hi: in.uint(8), Lo: in.uint(8)}, int64(in.uint(8))
	w.ID, w.Pair = in.text(), in.text()
	for range in.count() {
		f, known := c.fields[uint32(in.uint(tagSize))]
		hashes := in.hashes(in.uint(1))
		cell := Cell{Field: f, From: hashes[0], Sent: hashes[1]}
		if !w.Creates {
			cell.Was = Hash(in.uint(hashSize))
		}
		if known {
			w.Cells = append(w.Cells, cell)
		}
	}
	return w
}

// A reader gives zeros once its bytes have run out.
type reader struct {
	rest    []byte
	corrupt bool
}

func (in *reader) take(n int) []byte {
	if n > len(in.rest) {
		in.rest, in.corrupt = nil, true
		return nil
	}
	taken := in.rest[:n]
	in.rest = in.rest[n:]
	return taken
}

func (in *reader) uint(size int) uint64 {
	var b [8]byte
	copy(b[:], in.take(size))
	return binary.LittleEndian.Uint64(b[:])
}

// count reads how many of something follow, of which each takes at least a byte.
func (in *reader) count() int {
	n, size := binary.Uvarint(in.rest)
	if size <= 0 || n > uint64(len(in.rest)-size) {
		in.rest, in.corrupt = nil, true
		return 0
	}
	in.rest = in.rest[size:]
	return int(n)
}

func (in *reader) text() string { return string(in.take(in.count())) }

func (in *reader) base() Base {
	flags := in.uint(1)
	b := Base{Standing: Standing(flags & 3)}
	if b.Standing == Agreed {
		b.Held = in.hashes(flags)
	}
	return b
}

func (in *reader) hashes(flags uint64) [2]Hash {
	first := Hash(in.uint(hashSize))
	if flags&differs == 0 {
		return [2]Hash{first, first}
	}
	return [2]Hash{first, Hash(in.uint(hashSize))}
}
