package formula

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/data"
)

var (
	trimParams   = []param{pText, optional(pText.named("characters"))}
	searchParams = []param{pText, pText.named("part")}
	padParams    = []param{pText, pWhole.named("width"), optional(pText.named("character"))}
)

var textFunctions = []function{
	{
		name: "ToText", params: []param{pText.named("value")},
		build: func(c *checker, at int, args []term) term {
			same := func(_ *frame, args []data.Value) data.Value { return args[0] }
			return c.apply(at, "ToText", &node{kind: data.Text, literally: true, fn: same}, args...)
		},
		doc:      "The value in its standard spelling. The result is compared with other text as text, whatever it spells.",
		examples: []example{{`ToText(12.50)`, `'12.50'`}, {`ToText('10') < '9'`, `true`}},
	},
	{
		name: "Concat", params: []param{pText}, cycle: 1, result: data.Text, takesNull: true, eval: concat,
		doc:      "Joins texts, as `&` does. Null counts as empty text.",
		examples: []example{{`Concat('C-', 17, null)`, `'C-17'`}},
	},
	{
		name: "Join", params: []param{pText.named("separator"), pText}, cycle: 1, result: data.Text, takesNull: true, eval: join,
		doc:      "Joins the texts that are not null or blank, with the separator between them.",
		examples: []example{{`Join(', ', 'Main St 1', null, '', 'Oslo')`, `'Main St 1, Oslo'`}},
	},
	{
		name: "Trim", params: trimParams, result: data.Text, eval: trimmer(strings.TrimSpace, strings.Trim),
		doc:      "Removes white space, or any of the characters, from both ends.",
		examples: []example{{`Trim('  Ada ')`, `'Ada'`}, {`Trim('[x]', '[]')`, `'x'`}},
	},
	{
		name: "TrimLeft", params: trimParams, result: data.Text,
		eval:     trimmer(func(s string) string { return strings.TrimLeftFunc(s, unicode.IsSpace) }, strings.TrimLeft),
		doc:      "Like `Trim`, at the start only.",
		examples: []example{{`TrimLeft('00420', '0')`, `'420'`}},
	},
	{
		name: "TrimRight", params: trimParams, result: data.Text,
		eval:     trimmer(func(s string) string { return strings.TrimRightFunc(s, unicode.IsSpace) }, strings.TrimRight),
		doc:      "Like `Trim`, at the end only.",
		examples: []example{{`TrimRight(' a ')`, `' a'`}},
	},
	{
		name: "Upper", params: []param{pText}, result: data.Text, eval: mapper(unicode.ToUpper),
		doc:      "The text in capital letters.",
		examples: []example{{`Upper('Århus')`, `'ÅRHUS'`}},
	},
	{
		name: "Lower", params: []param{pText}, result: data.Text, eval: mapper(unicode.ToLower),
		doc:      "The text in small letters.",
		examples: []example{{`Lower('ADA@Example.com')`, `'ada@example.com'`}},
	},
	{
		name: "Proper", params: []param{pText}, result: data.Text, eval: proper,
		doc:      "The text with a capital at the start of each word, and small letters elsewhere.",
		examples: []example{{`Proper('ANNE-MARIE berg')`, `'Anne-Marie Berg'`}},
	},
	{
		name: "Digits", params: []param{pText}, result: data.Text, eval: mapper(onlyDigit),
		doc:      "The digits 0 to 9 of the text, and nothing else.",
		examples: []example{{`Digits('+45 (12) 34-56')`, `'45123456'`}},
	},
	{
		name: "Len", params: []param{pText}, result: data.Int,
		eval:     func(_ *frame, args []data.Value) data.Value { return data.IntValue(length(args[0].Raw())) },
		doc:      "The number of characters.",
		examples: []example{{`Len('Köln')`, `4`}},
	},
	{
		name: "Left", params: []param{pText, pWhole}, result: data.Text,
		eval:     func(_ *frame, args []data.Value) data.Value { return substring(args[0].Raw(), 0, args[1].Int()) },
		doc:      "The first characters, or all if there are fewer.",
		examples: []example{{`Left('Köln', 2)`, `'Kö'`}},
	},
	{
		name: "Right", params: []param{pText, pWhole}, result: data.Text,
		eval: func(_ *frame, args []data.Value) data.Value {
			s, count := args[0].Raw(), args[1].Int()
			return substring(s, max(length(s)-count, 0), count)
		},
		doc:      "The last characters, or all if there are fewer.",
		examples: []example{{`Right('INV20417', 3)`, `'417'`}},
	},
	{
		name: "Copy", params: []param{pText, pWhole.named("from"), optional(pWhole)}, result: data.Text,
		eval: func(_ *frame, args []data.Value) data.Value {
			count := int64(len(args[0].Raw()))
			if len(args) > 2 {
				count = args[2].Int()
			}
			return substring(args[0].Raw(), args[1].Int(), count)
		},
		doc:      "That many characters, or all the rest, from a position. The first character is at 0.",
		examples: []example{{`Copy('INV20417', 3, 5)`, `'20417'`}, {`Copy('INV20417', 6, 99)`, `'17'`}},
	},
	{
		name: "Before", params: searchParams, result: data.Text, eval: before(strings.Index),
		doc:      "The text ahead of the first occurrence of the part, or all of it if there is none.",
		examples: []example{{`Before('a-b-c', '-')`, `'a'`}, {`Before('abc', '-')`, `'abc'`}},
	},
	{
		name: "BeforeLast", params: searchParams, result: data.Text, eval: before(strings.LastIndex),
		doc:      "Like `Before`, for the last occurrence.",
		examples: []example{{`BeforeLast('a-b-c', '-')`, `'a-b'`}},
	},
	{
		name: "After", params: searchParams, result: data.Text, eval: after(strings.Index),
		doc:      "The text that follows the first occurrence of the part, or empty text if there is none.",
		examples: []example{{`After('a-b-c', '-')`, `'b-c'`}, {`After('abc', '-')`, `''`}},
	},
	{
		name: "AfterLast", params: searchParams, result: data.Text, eval: after(strings.LastIndex),
		doc:      "Like `After`, for the last occurrence.",
		examples: []example{{`AfterLast('a-b-c', '-')`, `'c'`}},
	},
	{
		name: "SplitPart", params: []param{pText, pText.named("separator"), pWhole.named("number")}, result: data.Text, eval: splitPart,
		doc:      "One of the parts between separators, or null if there is no such part. The first is number 1.",
		examples: []example{{`SplitPart('a;b;c', ';', 2)`, `'b'`}, {`SplitPart('a;b;c', ';', 4)`, `null`}},
	},
	{
		name: "IndexOf", params: searchParams, result: data.Int, eval: indexOf,
		doc:      "The position of the part's first occurrence, counted from 0 as in `Copy`, or -1.",
		examples: []example{{`IndexOf('Köln-Süd', '-')`, `4`}, {`IndexOf('abc', 'x')`, `-1`}},
	},
	{
		name: "Replace", params: []param{pText, pText.named("part"), pText.named("replacement")}, result: data.Text, takesNull: true, eval: replace,
		doc:      "Replaces every occurrence of the part. A null replacement counts as empty text.",
		examples: []example{{`Replace('12 34 56', ' ', '')`, `'123456'`}},
	},
	{
		name: "PadLeft", params: padParams, result: data.Text, eval: padder(true),
		doc:      "Puts spaces, or the character, in front of the text until it is that wide.",
		examples: []example{{`PadLeft(42, 6, '0')`, `'000042'`}},
	},
	{
		name: "PadRight", params: padParams, result: data.Text, eval: padder(false),
		doc:      "Like `PadLeft`, at the end.",
		examples: []example{{`PadRight('ab', 4)`, `'ab  '`}},
	},
	{
		name: "Char", params: []param{pWhole.named("code")}, result: data.Text, eval: char,
		doc:      "The character with that Unicode number. A tab is 9 and a line break is 10.",
		examples: []example{{`Char(8364)`, `'€'`}},
	},
}

func concat(f *frame, args []data.Value) data.Value {
	b := f.scratch
	for i := range args {
		b = append(b, args[i].Raw()...)
		if len(b) > maxText {
			return tooLong
		}
	}
	return f.text(b)
}

func join(f *frame, args []data.Value) data.Value {
	b := f.scratch
	for _, v := range args[1:] {
		if isBlank(v) {
			continue
		}
		if len(b) > 0 {
			b = append(b, args[0].Raw()...)
		}
		b = append(b, v.Raw()...)
		if len(b) > maxText {
			return tooLong
		}
	}
	return f.text(b)
}

func trimmer(spaces func(string) string, characters func(s, set string) string) scalar {
	return func(_ *frame, args []data.Value) data.Value {
		if len(args) == 1 {
			return data.TextValue(spaces(args[0].Raw()))
		}
		return data.TextValue(characters(args[0].Raw(), args[1].Raw()))
	}
}

// mapper changes each character, and drops those that become negative.
func mapper(change func(rune) rune) scalar {
	var ascii [256]byte // 0 where a byte needs more than to be replaced
	for r := range rune(utf8.RuneSelf) {
		ascii[r] = byte(max(change(r), 0))
	}
	return func(f *frame, args []data.Value) data.Value {
		s := args[0].Raw()
		b, i := append(f.scratch, s...), 0
		for ; i < len(b) && ascii[b[i]] != 0; i++ {
			b[i] = ascii[b[i]]
		}
		b = b[:i]
		for _, r := range s[i:] {
			r = change(r)
			if r >= 0 {
				b = utf8.AppendRune(b, r)
			}
		}
		return f.text(b)
	}
}

func onlyDigit(r rune) rune {
	if isDigit(r) {
		return r
	}
	return -1
}

func proper(f *frame, args []data.Value) data.Value {
	b, inWord := f.scratch, false
	for _, r := range args[0].Raw() {
		if inWord {
			b = utf8.AppendRune(b, unicode.ToLower(r))
		} else {
			b = utf8.AppendRune(b, unicode.ToTitle(r))
		}
		inWord = isNamePart(r)
	}
	return f.text(b)
}

func length(s string) int64 { return int64(utf8.RuneCountInString(s)) }

// offset returns where character n starts, or the end of s.
func offset(s string, n int64) int {
	for i := range s {
		n--
		if n < 0 {
			return i
		}
	}
	return len(s)
}

func substring(s string, from, count int64) data.Value {
	if from < 0 || count < 0 {
		return data.BadValue("a position or a count of characters is negative", s)
	}
	s = s[offset(s, from):]
	return data.TextValue(s[:offset(s, count)])
}

func before(index func(s, part string) int) scalar {
	return func(_ *frame, args []data.Value) data.Value {
		s := args[0].Raw()
		if i := index(s, args[1].Raw()); i >= 0 {
			s = s[:i]
		}
		return data.TextValue(s)
	}
}

func after(index func(s, part string) int) scalar {
	return func(_ *frame, args []data.Value) data.Value {
		s, part := args[0].Raw(), args[1].Raw()
		if i := index(s, part); i >= 0 {
			return data.TextValue(s[i+len(part):])
		}
		return data.TextValue("")
	}
}

func splitPart(_ *frame, args []data.Value) data.Value {
	var n int64
	for part := range strings.SplitSeq(args[0].Raw(), args[1].Raw()) {
		n++
		if n == args[2].Int() {
			return data.TextValue(part)
		}
	}
	return data.Value{}
}

func indexOf(_ *frame, args []data.Value) data.Value {
	if head, _, ok := strings.Cut(args[0].Raw(), args[1].Raw()); ok {
		return data.IntValue(length(head))
	}
	return data.IntValue(-1)
}

func replace(f *frame, args []data.Value) data.Value {
	s, part := args[0].Raw(), args[1].Raw()
	if part == "" || !strings.Contains(s, part) {
		return args[0]
	}
	b := f.scratch
	for len(b) <= maxText {
		head, tail, found := strings.Cut(s, part)
		b = append(b, head...)
		if !found {
			break
		}
		b, s = append(b, args[2].Raw()...), tail
	}
	return f.text(b)
}

func padder(inFront bool) scalar {
	return func(f *frame, args []data.Value) data.Value {
		s, width, filler := args[0].Raw(), args[1].Int(), " "
		if len(args) > 2 {
			filler = args[2].Raw()
		}
		switch {
		case length(filler) != 1:
			return data.BadValue("the padding is not one character", filler)
		case width > maxText:
			return tooLong
		}
		b := f.scratch
		if !inFront {
			b = append(b, s...)
		}
		for n := length(s); n < width; n++ {
			b = append(b, filler...)
		}
		if inFront {
			b = append(b, s...)
		}
		return f.text(b)
	}
}

func char(f *frame, args []data.Value) data.Value {
	code := args[0].Int()
	if code < 1 || code > unicode.MaxRune || !utf8.ValidRune(rune(code)) {
		return data.BadValue("no character has this number", args[0].String())
	}
	return f.text(utf8.AppendRune(f.scratch, rune(code)))
}
