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
	special   [256]bool
	layout    *format.Layout
	rows      int
}

// NewEncoder returns an Encoder for rows with those column names.
func NewEncoder(names []string, delimiter string) *Encoder {
	e := &Encoder{delimiter: delimiter, names: names, layout: format.LayoutOf(names)}
	risky := "\"\r\n" + delimiter
	if len(names) == 1 {
		risky += strings.Join(delimiters, "") // no header shows which is meant
	}
	for i := range len(risky) {
		e.special[risky[i]] = true
	}
	return e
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
			b = append(b, e.delimiter...)
		}
		switch v := rows.Cols[c].At(i); {
		case v.Absent():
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
	// Unquoted, blank text could read back as null or as an empty row.
	return s == "" || s[0]-'!' > '~'-'!' && strings.TrimSpace(s) == ""
}

func appendQuoted(b []byte, s string) []byte {
	b = append(b, '"')
	for i := strings.IndexByte(s, '"'); i >= 0; i = strings.IndexByte(s, '"') {
		b, s = append(append(b, s[:i]...), `""`...), s[i+1:]
	}
	return append(append(b, s...), '"')
}
