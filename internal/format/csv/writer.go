package csv

import (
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
	// harmless marks the columns of the batch whose text has no risky byte.
	harmless []bool
	layout   *format.Layout
	rows     int
}

// NewEncoder returns an Encoder for rows with those column names.
func NewEncoder(names []string, delimiter string) *Encoder {
	e := &Encoder{delimiter: delimiter, names: names, layout: format.LayoutOf(names), harmless: make([]bool, len(names))}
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
	for c := range rows.Cols {
		e.harmless[c] = !rows.Cols[c].MayContain(e.risky)
	}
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
	line, spansLines := len(b), false
	for c := range rows.Cols {
		if c > 0 {
			b = e.appendDelimiter(b)
		}
		switch v := rows.Cols[c].At(i); {
		case v.Kind() == data.Text && e.harmless[c] && !isBlank(v.Raw()):
			b = append(b, v.Raw()...)
		case v.Absent():
		case v.Kind() != data.Text && v.Kind() < data.Bytes && !e.inValues:
			b = v.AppendText(b)
		case v.Kind() != data.Text:
			start := len(b)
			b = v.AppendText(b)
			if e.needsQuotes(data.Borrow(data.Text, b[start:]).Raw()) {
				b = appendQuoted(b[:start], v.String())
			}
		case e.needsQuotes(v.Raw()):
			b = appendQuoted(b, v.Raw())
			spansLines = spansLines || (strings.Contains(v.Raw(), "\n") || strings.Contains(v.Raw(), "\r"))
		default:
			b = append(b, v.Raw()...)
		}
	}
	e.rows++
	if e.looksLikeNoRecord(rows, i) || spansLines && joinsRows(b[line:], e.delimiter, len(rows.Cols)) {
		return e.appendMarked(b[:line], rows.Row(i, nil))
	}
	return append(b, '\n')
}

func (e *Encoder) appendDelimiter(b []byte) []byte {
	if len(e.delimiter) == 1 {
		return append(b, e.delimiter[0]) // which needs no call
	}
	return append(b, e.delimiter...)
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
func isBlank(s string) bool { return s == "" || s[0]-'!' > '~'-'!' && strings.TrimSpace(s) == "" }

func appendQuoted(b []byte, s string) []byte {
	b = append(b, '"')
	for i := strings.IndexByte(s, '"'); i >= 0; i = strings.IndexByte(s, '"') {
		b, s = append(append(b, s[:i]...), `""`...), s[i+1:]
	}
	return append(append(b, s...), '"')
}
