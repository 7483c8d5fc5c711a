package simulator

import (
	"iter"
	"regexp"
	"slices"
	"strings"
)

const cappedIn = 500

// A matcher finds the rows of a table that pass a $filter.
type matcher struct {
	table  *table
	filter *expr
	test   func(row) bool
	sought map[*expr][]cell // the values of each condition that an index can serve
}

func newMatcher(t *table, o options) (m *matcher, err error) {
	m = &matcher{table: t, sought: map[*expr][]cell{}}
	if m.filter, err = parseFilter(o); err != nil {
		return nil, err
	}
	m.test, err = compileFilter(m.filter, m.condition)
	return m, err
}

// isQuoted reports whether a URL has the column's values in quotes.
func (c *column) isQuoted() bool { return c.form == textForm || c.form == listForm }

// literal reads a value from a URL.
func (c *column) literal(l literal) (cell, error) {
	if l.null() {
		return cell{column: c, null: true}, nil
	}
	text, ok := c.parse(l.text)
	if !ok || l.quoted != c.isQuoted() {
		return cell{}, badURL.errorf("The value '%s' is not compatible with '%s', which is of type %s.", l.text, c.Name, c.Type)
	}
	return cell{column: c, text: text}, nil
}

func (m *matcher) condition(e *expr) (func(row) bool, error) {
	if e.op == "in" {
		return m.in(e)
	}
	c, err := m.table.property(e.property)
	if err != nil {
		return nil, err
	}
	want, err := c.literal(e.values[0])
	if err != nil {
		return nil, err
	}
	switch e.op {
	case "eq", "ne":
		equal := e.op == "eq"
		if equal && !want.null {
			m.sought[e] = []cell{want}
		}
		return func(r row) bool { return (r.visible(c).compare(want) == 0) == equal }, nil
	case "contains", "startswith", "endswith", "like":
		return like(e.op, want)
	}
	above, orEqual := e.op[0] == 'g', e.op[1] == 'e'
	return func(r row) bool {
		got := r.get(c)
		order := got.compare(want)
		return !got.null && !want.null && (order == 0 && orEqual || order != 0 && order > 0 == above)
	}, nil
}

// in takes a logical name, where other conditions take a property's.
func (m *matcher) in(e *expr) (func(row) bool, error) {
	c := m.table.byName[e.property]
	if c == nil {
		return nil, noProperty(m.table.Name, e.property)
	}
	if c.quirks.CapIn && len(e.values) > cappedIn {
		return nil, tooManyTerms.errorf("In takes at most %d values.", cappedIn)
	}
	keys := make(map[string]bool, len(e.values))
	for _, l := range e.values {
		text, ok := c.parse(l.text)
		if !ok {
			return nil, badArgument.errorf("Condition for attribute '%s': '%s' is not of type %s.", c.Name, l.text, c.Type)
		}
		v := cell{column: c, text: text}
		keys[v.key()] = true
		m.sought[e] = append(m.sought[e], v)
	}
	return func(r row) bool {
		v := r.get(c)
		return !v.null && keys[v.key()]
	}, nil
}

// likeToken matches one unit of a SQL pattern: a set in brackets, or a character.
var likeToken = regexp.MustCompile(`(?s)\[\^?[^\]]+\]|.`)

// like matches as SQL does, with % _ and [ ] as wildcards.
func like(op string, want cell) (func(row) bool, error) {
	c := want.column
	pattern := likeToken.ReplaceAllStringFunc(c.quirks.fold(want.text), func(token string) string {
		switch {
		case token == "%":
			return ".*"
		case token == "_":
			return "."
		case len(token) > 1 && token[0] == '[':
			return "[" + strings.NewReplacer(`\`, `\\`, `[`, `\[`).Replace(token[1:])
		}
		return regexp.QuoteMeta(token)
	})
	switch op {
	case "startswith":
		pattern = "^" + pattern
	case "like":
		pattern = "^" + pattern + "$"
	case "endswith":
		pattern += "$"
	}
	re, err := regexp.Compile("(?s)" + pattern)
	if err != nil || want.null || c.form != textForm {
		return nil, badURL.errorf("%s cannot match '%s' against '%s'.", op, want.text, c.Name)
	}
	return func(r row) bool {
		v := r.get(c)
		return !v.null && re.MatchString(c.quirks.fold(v.text))
	}, nil
}

// candidates yields the rows that may pass the filter, in no particular order.
func (m *matcher) candidates() iter.Seq[row] {
	return func(yield func(row) bool) {
		t := m.table
		values, _ := m.seek(m.filter)
		if values == nil {
			t.all()(yield)
			return
		}
		var slots []int32
		for _, v := range values {
			slots = slices.AppendSeq(slots, t.slotsFor(v))
		}
		slices.Sort(slots)
		for _, slot := range slices.Compact(slots) {
			if !yield(t.slots[slot]) {
				return
			}
		}
	}
}

// seek returns values such that every row passing e has one of them, and about
// how many rows have. It returns nil if only a scan will do.
func (m *matcher) seek(e *expr) (values []cell, rows int) {
	if e == nil || e.op == "not" {
		return nil, 0
	}
	for _, operand := range e.operands {
		switch v, n := m.seek(operand); {
		case e.op == "or" && v == nil:
			return nil, 0
		case e.op == "or":
			values, rows = append(values, v...), rows+n
		case v != nil && (values == nil || n < rows):
			values, rows = v, n
		}
	}
	for _, v := range m.sought[e] {
		values, rows = append(values, v), rows+1
		if v.column.place != inID {
			rows += len(m.table.indexOn(v.column).others[hashCells([]cell{v})])
		}
	}
	return values, rows
}
