package script

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
)

// addText defines the members that make strings, and those of char.
func (l library) addText() {
	l.addConstant("string.Empty", TextValue(""))
	l.add("int string.Length", func(c invocation) Value { return intValue(length(c.text(0))) })
	l.add("char string.get[](int)", func(c invocation) Value { return unitAt(c.text(0), c.int(1)) })
	l.add("static bool string.IsNullOrEmpty(string)", func(c invocation) Value { return BoolValue(c.args[0].Text() == "") })
	l.add("static bool string.IsNullOrWhiteSpace(string)", func(c invocation) Value {
		return BoolValue(strings.TrimSpace(c.args[0].Text()) == "")
	})
	l.add("string string.Substring(int, int?)", func(c invocation) Value {
		s := c.text(0)
		_, within, _ := cut(s, c.int(1), c.args[2])
		return c.part(within, s)
	})
	l.add("string string.Remove(int, int?)", func(c invocation) Value {
		before, within, after := cut(c.text(0), c.int(1), c.args[2])
		checkRange(within != "" || !c.args[2].isNull())
		return c.made(before + after)
	})
	l.add("string string.Insert(int, string)", func(c invocation) Value {
		before, rest, _ := cut(c.text(0), c.int(1), Value{})
		return c.made(before + c.text(2) + rest)
	})
	replace := func(c invocation) Value { return TextValue(c.replace(c.text(0), c.args[1], c.args[2])) }
	l.add("string string.Replace(string, string)", replace)
	l.add("string string.Replace(char, char)", replace)
	l.add("string string.Trim(params char[])", trimming(strings.TrimFunc))
	l.add("string string.TrimStart(params char[])", trimming(strings.TrimLeftFunc))
	l.add("string string.TrimEnd(params char[])", trimming(strings.TrimRightFunc))
	l.add("string string.PadLeft(int, char?)", func(c invocation) Value { return c.made(c.padding() + c.text(0)) })
	l.add("string string.PadRight(int, char?)", func(c invocation) Value { return c.made(c.text(0) + c.padding()) })
	l.add("char[] string.ToCharArray()", func(c invocation) Value { return listValue(c.typ, c.chars(c.args[0]).items) })
	l.add("static string string.new(char, int)", func(c invocation) Value { return TextValue(c.repeat(c.args[0], c.int(1))) })
	l.add("static string string.new(char[])", func(c invocation) Value { return c.made(charsText(c.args[0])) })

	for name, change := range map[string]func(rune) rune{"ToUpper": toUpper, "ToLower": toLower} {
		changeText := func(c invocation) Value { return c.made(strings.Map(change, c.text(0))) }
		l.add("string string."+name+"(CultureInfo?)", changeText)
		l.add("string string."+name+"Invariant()", changeText)
		changeChar := func(c invocation) Value { return charValue(change(rune(c.int(0)))) }
		l.add("static char char."+name+"(char, CultureInfo?)", changeChar)
		l.add("static char char."+name+"Invariant(char)", changeChar)
	}
	for name, test := range map[string]func(rune) bool{
		"Digit": unicode.IsDigit, "Letter": unicode.IsLetter, "Number": unicode.IsNumber, "WhiteSpace": unicode.IsSpace, "Upper": unicode.IsUpper,
		"Lower": unicode.IsLower, "Punctuation": unicode.IsPunct, "Control": unicode.IsControl, "Symbol": unicode.IsSymbol,
		"LetterOrDigit": func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) },
	} {
		l.add("static bool char.Is"+name+"(char)", func(c invocation) Value { return BoolValue(test(rune(c.int(0)))) })
		l.add("static bool char.Is"+name+"(string, int)", func(c invocation) Value {
			checkRange(c.int(1) >= 0 && c.int(1) < length(c.text(0)))
			return BoolValue(test(rune(unitAt(c.text(0), c.int(1)).n)))
		})
	}

	for _, items := range []string{"params object[]", "int[]", "List<string>", "List<int>", "HashSet<string>"} {
		l.add("static string string.Join(string, "+items+")", func(c invocation) Value { return c.join(c.args[0].Text(), c.args[1]) })
		l.add("static string string.Concat("+items+")", func(c invocation) Value { return c.join("", c.args[0]) })
	}
	l.add("static string string.Format(IFormatProvider?, string, params object[])", func(c invocation) Value {
		return TextValue(c.compose(c.text(1), c.args[2]))
	})
}

// toUpper leaves the letters that the invariant culture does, such as the Turkish ı.
func toUpper(c rune) rune {
	if c > unicode.MaxASCII && (c == 'ı' || c == 'ſ' || c == 'µ' || c > 0xFFFF) {
		return c
	}
	return unicode.ToUpper(c)
}

func toLower(c rune) rune {
	if c > unicode.MaxASCII && (c == 'İ' || c == 'ẞ' || c >= '\u2126' && c <= '\u212b' || c > 0xFFFF) {
		return c
	}
	return unicode.ToLower(c)
}

// chars returns the characters of a string.
func (m *Machine) chars(s Value) *collection {
	items := m.items(length(s.Text()))
	for i, unit := range toUnits(s.Text()) {
		items[i] = charValue(rune(unit))
	}
	return &collection{items: items}
}

// charsText returns an array of characters as text.
func charsText(array Value) string {
	if array.isNull() {
		return ""
	}
	var units []uint16
	for _, c := range array.collection().items {
		units = append(units, uint16(c.n))
	}
	return fromUnits(units)
}

// among returns a test for the characters of an array or, if it has none, for white space.
func among(array Value) func(rune) bool {
	set := charsText(array)
	if set == "" {
		return unicode.IsSpace
	}
	return func(c rune) bool { return strings.ContainsRune(set, c) }
}

func trimming(trim func(string, func(rune) bool) string) native {
	return func(c invocation) Value {
		s := c.text(0)
		return c.part(trim(s, among(c.args[1])), s)
	}
}

func (m *Machine) repeat(char Value, count int) string {
	checkRange(count >= 0)
	s := char.format("")
	m.reserve(count * len(s))
	return strings.Repeat(s, count)
}

// padding returns what PadLeft or PadRight adds.
func (c invocation) padding() string {
	checkRange(c.int(1) >= 0)
	return c.repeat(charValue(rune(c.or(2, ' '))), max(c.int(1)-length(c.text(0)), 0))
}

func (m *Machine) replace(s string, old, replacement Value) string {
	from, to := old.required().format(""), replacement.format("")
	if from == "" {
		throw("ArgumentException", "String cannot be of zero length.")
	}
	m.reserve(len(s) + strings.Count(s, from)*(len(to)-len(from)))
	return strings.ReplaceAll(s, from, to)
}

// write adds to a string that is being built.
func (m *Machine) write(b *strings.Builder, s string) {
	if b.Len()+len(s) > MaxString {
		m.reserve(b.Len() + len(s))
	}
	m.spend(len(s) + bytesPerStep)
	b.WriteString(s)
}

func (m *Machine) join(separator string, items Value) Value {
	var b strings.Builder
	for i, item := range items.required().collection().items {
		if i > 0 {
			m.write(&b, separator)
		}
		m.write(&b, item.format(""))
	}
	return TextValue(b.String())
}

var placeholder = regexp.MustCompile(`^\{(\d{1,6}) *(?:, *(-?\d{1,6}) *)?(?::([^{}]*))?\}`)

// compose is String.Format.
func (m *Machine) compose(format string, array Value) string {
	var b strings.Builder
	args := array.required().collection().items
	for {
		brace := strings.IndexAny(format, "{}")
		if brace < 0 {
			m.write(&b, format)
			return b.String()
		}
		m.write(&b, format[:brace])
		format = format[brace:]
		if strings.HasPrefix(format[1:], format[:1]) {
			m.write(&b, format[:1])
			format = format[2:]
			continue
		}
		found := placeholder.FindStringSubmatch(format)
		if found == nil {
			panic(failure{dotnet.ErrFormat})
		}
		m.step(slowSteps + len(found[0]))
		index, _ := strconv.Atoi(found[1])
		width, _ := strconv.Atoi(found[2])
		if index >= len(args) {
			throw("FormatException", "Index (zero based) must be greater than or equal to zero and less than the size of the argument list.")
		}
		text := args[index].format(found[3])
		spaces := func(width int) string { return strings.Repeat(" ", max(width-length(text), 0)) }
		m.write(&b, spaces(width)+text+spaces(-width))
		format = format[len(found[0]):]
	}
}

// addBuilders defines StringBuilder.
func (l library) addBuilders() {
	appending := func(declaration string, text func(invocation) string) {
		l.add("This StringBuilder."+declaration, func(c invocation) Value {
			c.write(object[strings.Builder](c.args[0]), text(c))
			return c.args[0]
		})
	}
	appending("Append(object)", func(c invocation) string { return c.args[1].format("") })
	appending("Append(char[])", func(c invocation) string { return charsText(c.args[1]) })
	appending("Append(char, int)", func(c invocation) string { return c.repeat(c.args[1], c.int(2)) })
	appending("AppendLine(string?)", func(c invocation) string { return c.args[1].Text() + newLine })
	appending("AppendFormat(IFormatProvider?, string, params object[])", func(c invocation) string { return c.compose(c.text(2), c.args[3]) })

	editing := func(declaration string, edit func(c invocation, old string) string) {
		l.add("This StringBuilder."+declaration, func(c invocation) Value {
			b := object[strings.Builder](c.args[0])
			text := edit(c, b.String())
			b.Reset()
			c.write(b, text)
			return c.args[0]
		})
	}
	replace := func(c invocation, old string) string { return c.replace(old, c.args[1], c.args[2]) }
	editing("Replace(string, string)", replace)
	editing("Replace(char, char)", replace)
	editing("Clear()", func(invocation, string) string { return "" })
	editing("Remove(int, int)", func(c invocation, old string) string {
		before, _, after := cut(old, c.int(1), c.args[2])
		return before + after
	})
	editing("Insert(int, object)", func(c invocation, old string) string {
		before, rest, _ := cut(old, c.int(1), Value{})
		return before + c.args[2].format("") + rest
	})

	l.add("static This StringBuilder.new(string?, int?)", func(c invocation) Value {
		b := new(strings.Builder)
		c.write(b, c.args[0].Text())
		return objectValue(builderType, b)
	})
	content := func(c invocation) string {
		s := c.args[0].format("")
		c.spend(len(s))
		return s
	}
	l.add("int StringBuilder.Length", func(c invocation) Value { return intValue(length(content(c))) })
	l.add("int StringBuilder.Length=(int)", func(c invocation) Value {
		s, b := content(c), object[strings.Builder](c.args[0])
		s += c.repeat(charValue(0), max(c.int(1)-length(s), 0))
		b.Reset()
		c.write(b, s[:offset(s, c.int(1))])
		return c.args[1]
	})
	l.add("string StringBuilder.ToString()", func(c invocation) Value { return TextValue(content(c)) })
	l.add("string StringBuilder.ToString(int, int)", func(c invocation) Value {
		_, within, _ := cut(content(c), c.int(1), c.args[2])
		return c.made(strings.Clone(within))
	})
	l.add("char StringBuilder.get[](int)", func(c invocation) Value { return unitAt(content(c), c.int(1)) })
}
