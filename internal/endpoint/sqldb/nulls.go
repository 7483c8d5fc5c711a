package sqldb

import (
	"slices"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
)

// WithNulls implements [endpoint.NullReader].
func (s *source) WithNulls(words []string) endpoint.Source {
	with := *s
	with.nulls = newNulls(words)
	return &with
}

// nulls are the values that stand for null, by their kind.
type nulls map[data.Kind][]data.Value

// newNulls reads each word as text and, where it can, as a number or a time.
// So 1753-01-01 is that midnight too, but "no" is never a column's false.
func newNulls(words []string) nulls {
	n := nulls{}
	for _, word := range words {
		text := data.TextValue(word)
		n[data.Text] = append(n[data.Text], text)
		for _, kind := range []data.Kind{data.Int, data.Decimal, data.Float, data.Date, data.DateTime, data.Instant, data.UUID} {
			if v, err := convert.Plain(kind).Convert(text); err == nil && !v.Absent() {
				n[kind] = append(n[kind], v)
			}
		}
	}
	return n
}

func (n nulls) has(v data.Value) bool {
	if v.Kind() == data.Bad { // such as PostgreSQL's infinity
		v = data.TextValue(v.String())
	}
	return slices.ContainsFunc(n[v.Kind()], v.Equal)
}
