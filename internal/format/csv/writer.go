package csv

import (
	"bytes"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
)

// An Encoder spells rows so that [Open] gives them back unchanged.
//
// Lines end in LF. A row that the reader would not take for a record, as one
// of nulls is an empty row, is marked as one: its values are quoted and it ends in CRLF.
type Encoder struct {
	delimiter string
	names     []string
	// risky has the bytes that call for quotes, and special marks them.
	risky   string
	special [256]bool
	// inValues is set if the delimiter could stand in a number, a time or the like.
	inValues bool
	// line has the cells of the batch, and spansLines is set if any has a line end.
	line       data.Joiner
	spansLines bool
	layout     *format.Layout
	rows       int
}

// NewEncoder returns an Encoder for rows with those column names.
func NewEncoder(names []string, delimiter string) *Encoder {
	e := &Encoder{delimiter: delimiter, names: names, layout: format.LayoutOf(names)}
	e.risky, e.inValues = "\"\r\n"+delimiter, strings.Trim(delimiter, ",;|\t") != ""
	if len(names) == 1 {
		e.risky += strings.Join(delimiters, "") // no header shows which is meant
	}
	for i := range len(e.risky) {
		e.special[e.risky[i]] = true
	}
	return e
}

// Preview implements [format.Previewer].
func (e *Encoder) Preview(rows *data.Batch) {
	e.line.Reset()
	e.spansLines = false
	for c := range rows.Cols {
		if c > 0 {
			e.line.Fixed(e.delimiter)
		}
		cells := &rows.Cols[c]
		e.spansLines = e.spansLines || hasAny(cells.Bytes(), "\r\n")
		if e.isBare(cells) {
			e.line.Raw(cells)
		} else {
			e.line.Spelled(cells, e.appendCell)
		}
	}
}

// isBare reports whether every cell is written as its own text.
func (e *Encoder) isBare(cells *data.Column) bool {
	for i := range cells.Len() {
		v := cells.At(i)
		if !v.Absent() && (v.Kind() != data.Text && v.Kind() != data.Decimal || isBlank(v.Raw())) {
			return false
		}
	}
	return !hasAny(cells.Bytes(), e.risky)
}

// hasAny is much quicker than [bytes.ContainsAny], for a few bytes in a long text.
func hasAny(text []byte, set string) bool {
	for i := range len(set) {
		if bytes.IndexByte(text, set[i]) >= 0 {
			return true
		}
	}
	return false
}

func (e *Encoder) appendCell(b []byte, v data.Value) []byte {
	switch kind := v.Kind(); {
	case v.Absent():
		return b
	case kind == data.Text && e.needsQuotes(v.Raw()):
		return appendQuoted(b, v.Raw())
	case kind < data.Bytes && !e.inValues, kind == data.Text:
		return v.AppendText(b)
	}
	start := len(b)
	b = v.AppendText(b)
	if e.needsQuotes(data.Borrow(data.Text, b[start:]).Raw()) {
		return appendQuoted(b[:start], v.String())
	}
	return b
}

// AppendStart appends the header.
func (e *Encoder) AppendStart(b []byte) []byte {
	// With every name in quotes, no other delimiter can split the header.
	quoted := slices.ContainsFunc(e.names, func(name string) bool {
		return e.needsQuotes(name) || name[0] == ' ' || strings.ContainsAny(name, strings.Join(delimiters, ""))
	})
	for i, name := range e.names {
		if i > 0 {
			b = append(b, e.delimiter...)
		}
		if quoted {
			b = appendQuoted(b, name)
		} else {
			b = append(b, name...)
		}
	}
	return append(b, '\n')
}

// AppendRow appends row i of the batch.
func (e *Encoder) AppendRow(b []byte, rows *data.Batch, i int) []byte {
	start := len(b)
	b = e.line.AppendRow(b, i)
	e.rows++
	line := b[start:]
	if e.looksLikeNoRecord(rows, i) || e.spansLines && hasAny(line, "\r\n") && joinsRows(line, e.delimiter, len(rows.Cols)) {
		return e.appendMarked(b[:start], rows.Row(i, nil))
	}
	return append(b, '\n')
}

func (e *Encoder) appendMarked(b []byte, row []data.Value) []byte {
	for c, v := range row {
		if c > 0 {
			b = append(b, e.delimiter...)
		}
		if !v.Absent() {
			b = appendQuoted(b, v.String())
		}
	}
	return append(b, "\r\n"...)
}

// looksLikeNoRecord reports whether the reader would pass over or question row i.
func (e *Encoder) looksLikeNoRecord(rows *data.Batch, i int) bool {
	allNull := true
	for c := range rows.Cols {
		switch v := rows.Cols[c].At(i); {
		case v.Absent():
		case v.Kind() != data.Text:
			return false
		case v.Raw() != "":
			return e.layout.Suspects(v.Raw()) && e.isNoRecord(rows, i)
		default:
			allNull = false
		}
	}
	return allNull
}

func (e *Encoder) isNoRecord(rows *data.Batch, i int) bool {
	r := format.Sampled{Line: e.rows + 1}
	for _, v := range rows.Row(i, nil) {
		r.Cells = append(r.Cells, strings.TrimSpace(v.String()))
	}
	what, err := format.File{}.NoRecord(e.layout, r)
	return what != "" || err != nil
}

// AppendEnd appends nothing.
func (e *Encoder) AppendEnd(b []byte) []byte { return b }

func (e *Encoder) needsQuotes(s string) bool {
	for i := range len(s) {
		if e.special[s[i]] {
			return true
		}
	}
	return isBlank(s)
}

// isBlank reports whether text, unquoted, could read back as null or as an empty row.
func isBlank(s string) bool { return s == "" || !isVisible(s[0]) && strings.TrimSpace(s) == "" }

func appendQuoted(b []byte, s string) []byte {
	b = append(b, '"')
	for i := strings.IndexByte(s, '"'); i >= 0; i = strings.IndexByte(s, '"') {
		b, s = append(append(b, s[:i]...), `""`...), s[i+1:]
	}
	return append(append(b, s...), '"')
}
