package webapi

import (
	"iter"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
)

// Escape percent-encodes a query's value, or a key in a path.
func Escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

// Literal returns text as an OData string.
func Literal(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

// WithOption adds an escaped option, such as $top=1, to a path's query.
func WithOption(path, option string) string {
	if strings.Contains(path, "?") {
		return path + "&" + option
	}
	return path + "?" + option
}

// A Search divides keys among queries.
type Search struct {
	By data.Schema
	// Terms appends what a filter must list, escaped, to find a value in one of the columns.
	Terms func(terms []string, column int, v data.Value) []string
	// A query is full once one column has MaxTerms, or all of them take MaxBytes with a separator of that size after each.
	MaxTerms, MaxBytes, Separator int
}

// A KeySet is the keys of one query, which asks for the rows that match one of each
// column's terms. That also lets through other combinations of a composite key's parts.
type KeySet struct {
	// Terms has those of each column.
	Terms [][]string
	// From and To say which of the keys it has.
	From, To int

	keyer *data.Keyer
	asked map[data.Key][]int
}

// Sets yields the keys, as many at a time as one query can ask for.
func (s Search) Sets(keys *data.Batch) iter.Seq[*KeySet] {
	return func(yield func(*KeySet) bool) {
		for from := 0; from < keys.Len(); {
			set := s.Next(keys, from)
			if !yield(set) {
				return
			}
			from = set.To
		}
	}
}

// Next returns the set that starts with one of the keys.
func (s Search) Next(keys *data.Batch, from int) *KeySet {
	most := min(keys.Len()-from, s.MaxTerms)
	columns, listed := make([]int, len(s.By)), make([]map[string]bool, len(s.By))
	for c := range columns {
		columns[c], listed[c] = c, make(map[string]bool, most)
	}
	set := &KeySet{Terms: make([][]string, len(s.By)), From: from, To: from, keyer: data.NewKeyer(s.By, columns), asked: make(map[data.Key][]int, most)}
	var row []data.Value
	var terms []string
	bytes, full := 0, false
	for ; set.To < keys.Len() && !full; set.To++ {
		row = keys.Row(set.To, row)
		for c, v := range row {
			terms = s.Terms(terms[:0], c, v)
			for _, term := range terms {
				if !listed[c][term] {
					listed[c][term], set.Terms[c] = true, append(set.Terms[c], term)
					bytes += len(term) + s.Separator
				}
			}
		}
		key := set.keyer.Key(row)
		set.asked[key] = append(set.asked[key], set.To)
		full = bytes >= s.MaxBytes || slices.ContainsFunc(set.Terms, func(t []string) bool { return len(t) >= s.MaxTerms })
	}
	return set
}

// Match returns the keys that a row of the answer has. The row starts with the columns By.
func (k *KeySet) Match(row []data.Value) []int { return k.asked[k.keyer.Key(row)] }
