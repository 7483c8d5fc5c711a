package simulator

import (
	"encoding/binary"
	"strconv"
	"time"
)

// A row is packed into one immutable string, so that millions of them cost the
// garbage collector little, and a journal can store them as they are. After the
// id, version, creation time and modification time comes each value that is not
// null: its column's tag, its length and its canonical text. "" means no row.
type row string

const headerSize = 16 + 3*8

// A place says where in a row a column's value is.
type place int

const (
	inCells place = iota
	inID
	inVersion
	inCreated
	inModified
)

// A cell is a column's value as canonical text, or null.
type cell struct {
	column *column
	text   string
	null   bool
}

// A header is what every row has.
type header struct {
	id                guid
	version           uint64
	created, modified int64 // Unix seconds
}

func (h header) pack(buf []byte, cells []cell) []byte {
	buf = append(buf, h.id[:]...)
	for _, n := range [...]uint64{h.version, uint64(h.created), uint64(h.modified)} {
		buf = binary.LittleEndian.AppendUint64(buf, n)
	}
	for _, c := range cells {
		if !c.null {
			buf = appendField(binary.LittleEndian.AppendUint32(buf, c.column.tag), c.text)
		}
	}
	return buf
}

func (r row) id() guid { return guid([]byte(r[:16])) }

func (r row) header() header {
	word := func(at int) uint64 { return binary.LittleEndian.Uint64([]byte(r[at : at+8])) }
	return header{r.id(), word(16), int64(word(24)), int64(word(32))}
}

func (r row) version() uint64 { return binary.LittleEndian.Uint64([]byte(r[16:24])) }

func (r row) etag() string { return `W/"` + strconv.FormatUint(r.version(), 10) + `"` }

// get finds only nulls in "".
func (r row) get(c *column) cell {
	if r == "" {
		return cell{column: c, null: true}
	}
	switch c.place {
	case inID:
		return cell{column: c, text: r.id().String()}
	case inVersion:
		return cell{column: c, text: strconv.FormatUint(r.version(), 10)}
	case inCreated:
		return cell{column: c, text: timeText(time.Unix(r.header().created, 0))}
	case inModified:
		return cell{column: c, text: timeText(time.Unix(r.header().modified, 0))}
	}
	for tag, text := range r.fields {
		if tag == c.tag {
			return cell{column: c, text: text}
		}
	}
	return cell{column: c, null: true}
}

// fields yields the tag and text of each value after the header.
func (r row) fields(yield func(uint32, string) bool) {
	for rest := string(r[headerSize:]); len(rest) > 4; {
		tag := binary.LittleEndian.Uint32([]byte(rest[:4]))
		var text string
		text, rest = cutField(rest[4:])
		if !yield(tag, text) {
			return
		}
	}
}

func (r row) cells(columns []*column) []cell {
	cells := make([]cell, len(columns))
	for i, c := range columns {
		cells[i] = r.get(c)
	}
	return cells
}

// appendField writes text behind its length.
func appendField(buf []byte, text string) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(text))), text...)
}

// cutField undoes appendField. Both results are empty if s is malformed.
func cutField(s string) (text, rest string) {
	length, n := binary.Uvarint([]byte(s[:min(len(s), binary.MaxVarintLen32)]))
	if n <= 0 || length > uint64(len(s)-n) {
		return "", ""
	}
	return s[n:][:length], s[n:][length:]
}
