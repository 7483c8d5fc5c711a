// Package rowxml spells rows as the XML that an outbound map reads, and gives
// each row of a source the rows of other tables that belong to it.
package rowxml

import (
	"slices"
	"strings"
	"unicode"

	"github.com/sluice/sluice/internal/data"
)

// A Layout spells the rows of one table.
type Layout struct {
	names []string
	// nested marks the columns that hold XML already.
	nested []bool
}

// NewLayout returns the layout of those columns. The named ones are from [Nest].
func NewLayout(columns data.Schema, nested []string) Layout {
	var l Layout
	for _, c := range columns {
		l.names, l.nested = append(l.names, ElementName(c.Name)), append(l.nested, slices.Contains(nested, c.Name))
	}
	return l
}

// ElementName returns a column's name with an underscore for each character that XML does not allow there.
func ElementName(column string) string {
	name := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, column)
	if name == "" || strings.ContainsRune("0123456789.-", rune(name[0])) {
		return "_" + name
	}
	return name
}

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#13;")

// Append appends a row as an element of that name. A null has no element.
func (l Layout) Append(b []byte, name string, row []data.Value) []byte {
	b = append(append(append(b, '<'), name...), '>')
	for i, v := range row {
		switch {
		case v.Absent():
		case l.nested[i]:
			b = append(b, v.Raw()...)
		default:
			b = append(append(append(b, '<'), l.names[i]...), '>')
			b = append(b, escaper.Replace(v.String())...)
			b = append(append(append(b, "</"...), l.names[i]...), '>')
		}
	}
	return append(append(append(b, "</"...), name...), '>')
}
