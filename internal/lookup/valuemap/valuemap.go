// Package valuemap holds a job's value maps, each of which gives one value for another.
//
// Values match by their exact spelling, apart from spaces at either end, so 7
// and '7' are one value and Web and WEB are two. Null and blank text are no
// value: they give null, unless the map has an entry for them.
package valuemap

import (
	"cmp"
	"errors"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

// Missing is what becomes of a value that a map lacks.
type Missing string

// The answers, as a job file names them.
const (
	Reject Missing = "reject"
	Null   Missing = "null"
	Keep   Missing = "keep"
)

// Unfilled stands in a drafted map for a value that nobody has chosen yet. Its entry counts as absent.
const Unfilled = "TODO"

// A Pair is one entry of a map. An empty To is null.
type Pair struct {
	From, To string
	Pos      fault.Pos
}

// A Map does not change once made, and is safe for concurrent use.
type Map struct {
	name    string
	missing Missing
	pairs   []Pair
	index   map[string]int // into pairs, by From
}

// New returns a map of the pairs. It fails if one value is given two others.
func New(name string, missing Missing, pairs []Pair) (*Map, error) {
	m := &Map{name: name, missing: cmp.Or(missing, Reject), index: make(map[string]int, len(pairs))}
	var problems []error
	for _, p := range pairs {
		p.From, p.To = strings.TrimSpace(p.From), strings.TrimSpace(p.To)
		first, seen := m.index[p.From]
		switch {
		case p.To == Unfilled:
		case !seen:
			m.index[p.From] = len(m.pairs)
			m.pairs = append(m.pairs, p)
		case m.pairs[first].To != p.To:
			problems = append(problems, fault.Invalidf(p.Pos, "map %s gives %q both %q and, on line %d, %q", name, p.From, p.To, m.pairs[first].Pos.Line, m.pairs[first].To).
				WithFix("keep one of them"))
		}
	}
	return m, errors.Join(problems...)
}

// Name returns what the job calls the map.
func (m *Map) Name() string { return m.name }

// Pairs returns its entries in their order. The caller must not change them.
func (m *Map) Pairs() []Pair { return m.pairs }

// Apply returns what a value becomes: text or null. If the map lacks the value it
// reports a miss, and returns null, the value as text, or a bad value, as its Missing says.
func (m *Map) Apply(v data.Value) (_ data.Value, missed bool) {
	if v.Kind() == data.Bad || v.Kind() == data.Unset {
		return v, false
	}
	from := Spell(v)
	i, found := m.index[from]
	switch {
	case found && m.pairs[i].To != "":
		return data.TextValue(m.pairs[i].To), false
	case found || from == "":
		return data.Value{}, false
	case m.missing == Null:
		return data.Value{}, true
	case m.missing == Keep:
		return data.TextValue(v.String()), true
	}
	return data.BadValue("map "+m.name+" has no entry for this value", from), true
}

// Spell returns a value as a map knows it.
func Spell(v data.Value) string {
	switch {
	case v.Absent():
		return ""
	case v.Kind() == data.Decimal:
		return data.TrimZeros(v.Raw())
	}
	return strings.TrimSpace(v.String())
}

// Inverse returns the map read from right to left. It fails if two values give the same one, or if a value gives null.
func (m *Map) Inverse() (*Map, error) {
	inverse := &Map{name: m.name, missing: m.missing, index: make(map[string]int, len(m.pairs))}
	for _, p := range m.pairs {
		first, seen := inverse.index[p.To]
		_, blankIsMapped := m.index[""]
		switch {
		case seen:
			return nil, fault.Invalidf(p.Pos, "map %s cannot be read backwards: both %q and %q give %q", m.name, inverse.pairs[first].To, p.From, p.To).
				WithFix("give each value one of its own")
		case p.To == "" && !blankIsMapped:
			return nil, fault.Invalidf(p.Pos, "map %s cannot be read backwards: both %q and null give null", m.name, p.From).WithFix("give it a value")
		}
		inverse.index[p.To] = len(inverse.pairs)
		inverse.pairs = append(inverse.pairs, Pair{From: p.To, To: p.From, Pos: p.Pos})
	}
	return inverse, nil
}

// Digest changes whenever one of the map's answers does.
func (m *Map) Digest() uint64 {
	sum := xxh3.HashString(string(m.missing))
	for _, p := range m.pairs {
		sum += xxh3.HashStringSeed(p.To, xxh3.HashString(p.From))
	}
	return sum
}
