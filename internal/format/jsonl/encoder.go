// Package jsonl reads and writes JSON Lines, and JSON documents that hold rows.
//
// A row is an object. A number keeps its digits, a missing key is null, and an
// object within a row gives columns such as address.city.
package jsonl

import (
	"math"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/internal/data"
)

// An Encoder spells rows as JSON objects.
type Encoder struct {
	// keys has each column's name as it starts a member that follows another.
	keys    []string
	members data.Joiner
}

// NewEncoder returns an Encoder for rows with those column names.
func NewEncoder(names []string) *Encoder {
	e := &Encoder{}
	for _, name := range names {
		e.keys = append(e.keys, ","+string(AppendValue(nil, data.TextValue(name)))+":")
	}
	return e
}

// Preview implements [format.Previewer].
func (e *Encoder) Preview(rows *data.Batch) {
	e.members.Reset()
	for c, key := range e.keys {
		switch cells := &rows.Cols[c]; {
		case cells.All(data.Text) && plainUntil(cells.Bytes(), 0) == len(cells.Bytes()):
			e.members.Fixed(key + `"`)
			e.members.Raw(cells)
			e.members.Fixed(`"`)
		case cells.All(data.Decimal):
			e.members.Fixed(key)
			e.members.Raw(cells)
		case !cells.Has(data.Unset):
			e.members.Fixed(key)
			e.members.Spelled(cells, AppendValue)
		default:
			e.members.Spelled(cells, func(b []byte, v data.Value) []byte {
				if v.Kind() == data.Unset {
					return b
				}
				return AppendValue(append(b, key...), v)
			})
		}
	}
}

// AppendStart appends nothing: JSON Lines has no header.
func (e *Encoder) AppendStart(b []byte) []byte { return b }

// AppendEnd appends nothing.
func (e *Encoder) AppendEnd(b []byte) []byte { return b }

// AppendRow appends row i of the batch, without its unset cells.
func (e *Encoder) AppendRow(b []byte, _ *data.Batch, i int) []byte {
	return append(e.appendObject(b, i), '\n')
}

func (e *Encoder) appendObject(b []byte, i int) []byte {
	start := len(b)
	b = e.members.AppendRow(b, i)
	if len(b) == start {
		return append(b, "{}"...)
	}
	b[start] = '{' // in place of the first comma
	return append(b, '}')
}

// An ArrayEncoder spells rows as one JSON array, with an object on each line.
type ArrayEncoder struct {
	objects *Encoder
	begun   bool
}

// NewArrayEncoder returns an ArrayEncoder for rows with those column names.
func NewArrayEncoder(names []string) *ArrayEncoder { return &ArrayEncoder{objects: NewEncoder(names)} }

// Preview implements [format.Previewer].
func (e *ArrayEncoder) Preview(rows *data.Batch) { e.objects.Preview(rows) }

// AppendStart opens the array.
func (e *ArrayEncoder) AppendStart(b []byte) []byte { return append(b, '[') }

// AppendRow appends row i of the batch, without its unset cells.
func (e *ArrayEncoder) AppendRow(b []byte, _ *data.Batch, i int) []byte {
	if e.begun {
		b = append(b, ',')
	}
	e.begun = true
	return e.objects.appendObject(append(b, '\n'), i)
}

// AppendEnd closes the array.
func (e *ArrayEncoder) AppendEnd(b []byte) []byte { return append(b, "\n]\n"...) }

// AppendValue appends v as JSON. A number keeps its digits. Whatever JSON has
// no type for, NaN too, is a string in the standard spelling.
func AppendValue(b []byte, v data.Value) []byte {
	switch k := v.Kind(); {
	case v.Absent():
		return append(b, "null"...)
	case k == data.Text:
		b, _ = jsontext.AppendQuote(b, v.Raw()) // fails only for invalid UTF-8, which no Text is
		return b
	case k == data.Float && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
	case k.IsNumber(), k == data.Bool:
		return v.AppendText(b)
	}
	return append(v.AppendText(append(b, '"')), '"')
}
