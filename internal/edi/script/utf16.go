package script

import (
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
)

// Strings are kept in UTF-8, as maps have them. C# counts in the units of
// UTF-16, and these functions stand between the two.

const halfCharacter = "the script cuts a character such as an emoji in half"

func toUnits(s string) []uint16 { return utf16.Encode([]rune(s)) }

func fromUnits(units []uint16) string {
	s, whole := decode(units)
	if !whole {
		stop(halfCharacter)
	}
	return s
}

// length returns the Length of a string.
func length(s string) (units int) {
	for _, c := range s {
		units += utf16.RuneLen(c)
	}
	return units
}

// offset returns the byte at which an index lies. It throws for one outside the string.
func offset(s string, index int) int {
	at := 0
	for at < len(s) && index > 0 {
		c, size := utf8.DecodeRuneInString(s[at:])
		at, index = at+size, index-utf16.RuneLen(c)
	}
	if index < 0 && at > 0 {
		stop(halfCharacter)
	}
	checkRange(index == 0)
	return at
}

// cut returns the parts of a string before, within and after a range. A count that is null means the rest.
func cut(s string, start int, count Value) (before, within, after string) {
	from, to := offset(s, start), len(s)
	if !count.isNull() {
		to = from + offset(s[from:], count.int())
	}
	return s[:from], s[from:to], s[to:]
}

func unitAt(s string, index int) Value {
	for _, c := range s {
		units := utf16.AppendRune(make([]uint16, 0, 2), c)
		if index >= 0 && index < len(units) {
			return charValue(rune(units[index]))
		}
		index -= len(units)
	}
	throwIndex()
	return Value{}
}

func throwIndex() { throw("IndexOutOfRangeException", "Index was outside the bounds of the array.") }

func checkRange(ok bool) {
	if !ok {
		panic(failure{dotnet.ErrRange})
	}
}
