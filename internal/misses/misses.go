// Package misses counts the values that a run looked for and did not find.
package misses

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/words"
)

// A Kind is what lacked the values.
type Kind string

// The kinds.
const (
	Map       Kind = "map"
	Choice    Kind = "choice"
	Lookup    Kind = "lookup"
	Reference Kind = "reference"
	// Ambiguous is a reference whose keys had several matches.
	Ambiguous Kind = "ambiguous"
)

// A Place is where values were looked for. Name is a map's, a looked-up table's or a destination column's.
type Place struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
}

// A Miss is one value that one row did not find.
type Miss struct {
	Place
	Value string
}

// A List is the misses of one place.
type List struct {
	Place
	// Count is of all the misses. Values may leave out the rarest.
	Count  int64   `json:"count"`
	Values []Value `json:"values,omitempty"`
}

// A Value is one that missed, and how often.
type Value struct {
	Value string `json:"value"`
	Count int64  `json:"count"`
}

const (
	// maxValues bounds the different values that are kept of one place. All are counted.
	maxValues = 10_000
	// maxLength is more than any code has.
	maxLength = 400
)

// A Tally gathers misses. The zero Tally is ready, and is safe for concurrent use.
type Tally struct {
	mu     sync.Mutex
	places map[Place]*counts
}

type counts struct {
	all    int64
	values map[string]int64
}

// Add counts some misses.
func (t *Tally) Add(misses ...Miss) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range misses {
		c := t.at(m.Place)
		c.all++
		c.add(m.Value, 1)
	}
}

func (t *Tally) at(p Place) *counts {
	if t.places == nil {
		t.places = map[Place]*counts{}
	}
	if t.places[p] == nil {
		t.places[p] = &counts{values: map[string]int64{}}
	}
	return t.places[p]
}

func (c *counts) add(value string, n int64) {
	if len(value) > maxLength {
		value = strings.ToValidUTF8(value[:maxLength], "") + "…"
	}
	if len(c.values) < maxValues || c.values[value] > 0 {
		c.values[value] += n
	}
}

// Reset forgets all that was counted.
func (t *Tally) Reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.places = nil
}

// Lists returns the misses by place. Places and values come most frequent first.
func (t *Tally) Lists() (lists []List) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for place, c := range t.places {
		l := List{Place: place, Count: c.all}
		for value, n := range c.values {
			l.Values = append(l.Values, Value{value, n})
		}
		slices.SortFunc(l.Values, func(a, b Value) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Value, b.Value)) })
		lists = append(lists, l)
	}
	slices.SortFunc(lists, func(a, b List) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return lists
}

// Merge adds up the lists of several transfers or shards.
func Merge(lists ...List) []List {
	var t Tally
	for _, l := range lists {
		c := t.at(l.Place)
		c.all += l.Count
		for _, v := range l.Values {
			c.add(v.Value, v.Count)
		}
	}
	return t.Lists()
}

// Commonest returns the lists with at most n values each.
func Commonest(lists []List, n int) (cut []List) {
	for _, l := range lists {
		l.Values = slices.Clip(l.Values[:min(len(l.Values), n)])
		cut = append(cut, l)
	}
	return cut
}

// What says what the values are, as in "not in map industry".
func (p Place) What() string {
	switch p.Kind {
	case Map:
		return "not in map " + p.Name
	case Choice:
		return "not a choice of " + p.Name
	case Lookup:
		return "not found by DBLookup in " + p.Name
	case Ambiguous:
		return "with several matches for " + p.Name + ", which was left empty"
	}
	return "with no match for " + p.Name + ", which took its default or was left empty"
}

// Spell lists the n commonest values with their counts, as in "Technology" (71), "Retail" (4) and 2 more.
func (l List) Spell(n int) string {
	var parts []string
	rest := l.Count
	for _, v := range l.Values[:min(len(l.Values), n)] {
		parts = append(parts, fmt.Sprintf("%.60q (%s)", v.Value, words.Grouped(v.Count)))
		rest -= v.Count
	}
	text := strings.Join(parts, ", ")
	if rest > 0 {
		text += " and " + words.Grouped(rest) + " more"
	}
	return text
}
