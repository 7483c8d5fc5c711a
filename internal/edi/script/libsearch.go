package script

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
)

// These are values of StringComparison. Each becomes its twin that ignores case by adding ignoringCase.
const (
	byCulture    = 0
	byOrdinal    = 4
	ignoringCase = 1
)

// addSearches defines the members that compare, search and split strings.
func (l library) addSearches() {
	l.add("static int string.Compare(string, string, StringComparison?)", func(c invocation) Value {
		return intValue(c.compareText(c.args[0], c.args[1], c.int(2)))
	})
	l.add("static int string.Compare(string, string, bool, CultureInfo?)", func(c invocation) Value {
		return intValue(c.compareText(c.args[0], c.args[1], byCulture+ignoringCase*c.int(2)))
	})
	l.add("static int string.CompareOrdinal(string, string)", func(c invocation) Value {
		return intValue(c.compareText(c.args[0], c.args[1], byOrdinal))
	})
	l.add("int string.CompareTo(string)", func(c invocation) Value { return intValue(c.compareText(c.args[0], c.args[1], byCulture)) })
	equals := func(c invocation) Value {
		return BoolValue(c.compareText(c.args[0], c.args[1], c.or(2, byOrdinal)) == 0)
	}
	l.add("bool string.Equals(string, StringComparison?)", equals)
	l.add("static bool string.Equals(string, string, StringComparison?)", equals)
	l.add("bool string.Equals(object)", equalArguments)

	l.add("bool string.Contains(string)", func(c invocation) Value { return BoolValue(strings.Contains(c.text(0), c.text(1))) })
	for name, has := range map[string]func(s, part string) bool{"StartsWith": strings.HasPrefix, "EndsWith": strings.HasSuffix} {
		l.add("bool string."+name+"(string, StringComparison?)", func(c invocation) Value {
			return BoolValue(has(folded(c.text(0), c.int(2)), folded(c.text(1), c.int(2))))
		})
	}
	for _, sought := range []string{"string", "char"} {
		indexOf := func(c invocation) Value {
			s, part := folded(c.text(0), c.int(4)), folded(c.args[1].required().format(""), c.int(4))
			before, within, _ := cut(s, c.int(2), c.args[3])
			return position(s, len(before), strings.Index(within, part))
		}
		l.add("int string.IndexOf("+sought+", int?, int?, StringComparison?)", indexOf)
		l.add("int string.LastIndexOf("+sought+", StringComparison?)", func(c invocation) Value {
			s, part := folded(c.text(0), c.int(2)), folded(c.args[1].required().format(""), c.int(2))
			if part == "" {
				return intValue(max(length(s)-1, 0))
			}
			return position(s, 0, strings.LastIndex(s, part))
		})
	}
	l.add("int string.IndexOfAny(char[], int?)", func(c invocation) Value {
		s := c.text(0)
		start := offset(s, c.int(2))
		return position(s, start, strings.IndexAny(s[start:], charsText(c.args[1].required())))
	})

	l.add("string[] string.Split(params char[])", func(c invocation) Value { return c.split(Value{}, Value{}) })
	l.add("string[] string.Split(char[], int, StringSplitOptions?)", func(c invocation) Value { return c.split(c.args[2], c.args[3]) })
	l.add("string[] string.Split(char[], StringSplitOptions)", func(c invocation) Value { return c.split(Value{}, c.args[2]) })
	l.add("string[] string.Split(string[], int?, StringSplitOptions)", func(c invocation) Value { return c.split(c.args[2], c.args[3]) })
}

func folded(s string, comparison int) string {
	if comparison&ignoringCase != 0 {
		return strings.Map(toUpper, s)
	}
	return s
}

// position returns the index of what a search found so many bytes after its start, or -1.
func position(s string, start, found int) Value {
	if found < 0 {
		return intValue(-1)
	}
	return intValue(length(s[:start+found]))
}

func (m *Machine) compareText(x, y Value, comparison int) int {
	if x.isNull() || y.isNull() {
		return BoolValue(y.isNull()).int() - BoolValue(x.isNull()).int()
	}
	a, b := x.Text(), y.Text()
	m.spend(len(a) + len(b))
	switch {
	case a == b:
		return 0
	case comparison < byOrdinal:
		m.step(len(a) + len(b))
		ignoreCase := comparison&ignoringCase != 0
		return strings.Compare(dotnet.SortKey(a, ignoreCase), dotnet.SortKey(b, ignoreCase))
	}
	for a != "" && b != "" {
		c, cSize := utf8.DecodeRuneInString(a)
		d, dSize := utf8.DecodeRuneInString(b)
		if comparison&ignoringCase != 0 {
			c, d = toUpper(c), toUpper(d)
		}
		if c != d && max(c, d) > 0xFFFF {
			return slices.Compare(toUnits(string(c)), toUnits(string(d)))
		}
		if c != d {
			return int(c - d)
		}
		a, b = a[cSize:], b[dSize:]
	}
	return length(a) - length(b)
}

// separatorAt returns a function that gives the length of the separator that a text starts with, or 0.
func (m *Machine) separatorAt(separators Value) func(string) int {
	if !separators.isNull() && separators.typ.args[0] == stringType {
		all := separators.collection().items
		if len(all) > 0 {
			return func(s string) int {
				m.spend(len(all))
				for _, separator := range all {
					if separator.Text() != "" && strings.HasPrefix(s, separator.Text()) {
						return len(separator.Text())
					}
				}
				return 0
			}
		}
	}
	separates := among(separators)
	return func(s string) int {
		c, size := utf8.DecodeRuneInString(s)
		if !separates(c) || !utf8.RuneStart(s[0]) {
			return 0
		}
		return size
	}
}

// split is Split, into at most so many parts unless that is null.
func (c invocation) split(most, options Value) Value {
	s, separatorAt, dropsEmpty := c.text(0), c.separatorAt(c.args[1]), options.Bool()
	checkRange(most.n >= 0)
	if !most.isNull() && most.n == 0 {
		return listValue(c.typ, nil)
	}
	var parts []Value
	keep := func(part string) {
		if part != "" || !dropsEmpty {
			c.spend(valueBytes)
			parts = append(parts, c.part(part, s))
		}
	}
	start := 0
	for i := 0; i < len(s); {
		size := separatorAt(s[i:])
		if len(parts) == most.int()-1 && (size == 0 || !dropsEmpty || parts == nil) {
			break
		}
		if size > 0 {
			keep(s[start:i])
			start = i + size
		}
		i += cmp.Or(size, 1)
	}
	keep(s[start:])
	return listValue(c.typ, parts)
}
