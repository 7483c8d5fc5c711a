package verify

import (
	"encoding/binary"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/spill"
)

// A side is the rows of one end. Each is its length, key, tag, origin and cells.
type side struct {
	file  *spill.File
	parts *spill.Partitioned
	files []string

	schema    data.Schema
	key       []int
	byContent bool // the key is all the columns
	keyer     *data.Keyer
	spelled   []data.Value
	buf       []byte
}

// What a record on a side stands for.
const (
	whole    = iota
	orphaned // a source row that refers to one which is not there
	setAside // the key of a source row that was filtered or rejected
	paired   // a row of the destination that a source row accounts for
)

var littleEndian = binary.LittleEndian

const recordHead = 4 + 16 + 1 + 4 + 8

func newSide(dir string, schema data.Schema, key []int) *side {
	file := spill.New(dir)
	s := &side{file: file, parts: spill.NewPartitioned(file), schema: schema, key: key, spelled: make([]data.Value, len(schema))}
	if len(key) > 0 {
		s.keyer = data.NewKeyer(schema, key)
	}
	return s
}

// keyOf goes by a value's spelling in a column that takes any kind.
func (s *side) keyOf(row []data.Value) data.Key {
	for _, c := range s.key {
		v := row[c]
		if v.Kind() == data.Unset {
			v = data.Value{} // which is what a new row gets
		}
		if stores := s.schema[c].Stores; stores != nil && s.byContent {
			v = stores(v)
		}
		if s.schema[c].Kind == data.Any && !v.Absent() && v.Kind() != data.Text {
			v = data.TextValue(v.String())
		}
		if s.schema[c].Kind == data.Any && v.Kind() == data.Text && s.byContent {
			v = data.TextValue(withoutZeros(v.Raw()))
		}
		s.spelled[c] = v
	}
	if s.keyer == nil {
		return data.Key{}
	}
	return s.keyer.Key(s.spelled)
}

// withoutZeros makes 1.50 and 1.5 one number, since a workbook cannot tell them apart.
func withoutZeros(text string) string {
	if strings.HasSuffix(text, "0") && strings.Count(text, ".") == 1 && strings.Trim(text, "-.0123456789") == "" {
		return data.TrimZeros(text)
	}
	return text
}

func (s *side) add(key data.Key, tag byte, origin data.Origin, row []data.Value) error {
	if n := len(s.files); n == 0 || s.files[n-1] != origin.File {
		s.files = append(s.files, origin.File)
	}
	b := littleEndian.AppendUint64(littleEndian.AppendUint64(littleEndian.AppendUint32(s.buf[:0], 0), key.Hi), key.Lo)
	b = littleEndian.AppendUint64(littleEndian.AppendUint32(append(b, tag), uint32(len(s.files)-1)), uint64(origin.Line))
	for _, v := range row {
		if v.Kind() == data.Decimal { // so that equal rows are equal bytes
			v = data.DecimalValue(data.TrimZeros(v.Raw()))
		}
		b = data.AppendValue(b, v)
	}
	littleEndian.PutUint32(b, uint32(len(b)))
	s.buf = b
	return s.parts.Add(uint8(key.Hi>>56), b)
}

// A record is one row of a side.
type record []byte

func (r record) key() data.Key {
	return data.Key{Hi: littleEndian.Uint64(r[4:]), Lo: littleEndian.Uint64(r[12:])}
}
func (r record) tag() *byte    { return &r[20] }
func (r record) cells() []byte { return r[recordHead:] }

func (s *side) origin(r record) data.Origin {
	return data.Origin{File: s.files[littleEndian.Uint32(r[21:])], Line: int64(littleEndian.Uint64(r[25:]))}
}

// appendRecords appends those of a part.
func appendRecords(records []record, part []byte) []record {
	for len(part) > 0 {
		size := littleEndian.Uint32(part)
		records, part = append(records, part[:size]), part[size:]
	}
	return records
}
