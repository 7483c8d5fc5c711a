package formula

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/sluice/sluice/internal/data"
)

var patternFunctions = []function{
	{
		name: "Contains", params: searchParams, result: data.Bool, takesNull: true, eval: searcher(strings.Contains),
		doc:      "Whether the part occurs in the text. Letter case matters, and null counts as empty text.",
		examples: []example{{`Contains('Acme Ltd', 'Ltd')`, `true`}, {`Contains(null, 'Ltd')`, `false`}},
	},
	{
		name: "StartsWith", params: searchParams, result: data.Bool, takesNull: true, eval: searcher(strings.HasPrefix),
		doc:      "Like `Contains`, at the start only.",
		examples: []example{{`StartsWith('INV20417', 'INV')`, `true`}},
	},
	{
		name: "EndsWith", params: searchParams, result: data.Bool, takesNull: true, eval: searcher(strings.HasSuffix),
		doc:      "Like `Contains`, at the end only.",
		examples: []example{{`EndsWith('a.csv', '.xml')`, `false`}},
	},
	{
		name: "RegexMatch", params: []param{pText, fixed("pattern")}, build: regexMatch,
		doc: "Whether the pattern, in [RE2 syntax](https://github.com/google/re2/wiki/Syntax), matches anywhere in the text. " +
			"Start it with `(?i)` to ignore letter case. Null counts as empty text.",
		examples: []example{{`RegexMatch('DK-8000', '^[A-Z]{2}-\d+$')`, `true`}},
	},
	{
		name: "RegexExtract", params: []param{pText, fixed("pattern")}, build: regexExtract,
		doc:      "The pattern's first match or, if it has a group in brackets, the first group of that match. Null if there is none.",
		examples: []example{{`RegexExtract('Order 4711 of 2026', '(\d+) of')`, `'4711'`}, {`RegexExtract('none', '\d+')`, `null`}},
	},
	{
		name: "RegexReplace", params: []param{pText, fixed("pattern"), pText.named("replacement")}, build: regexReplace,
		doc:      "Replaces every match. In the replacement, `${1}` is the first group and `$$` is a dollar sign.",
		examples: []example{{`RegexReplace('Berg, Anna', '(.+), (.+)', '${2} ${1}')`, `'Anna Berg'`}},
	},
	{
		name: "IsEmail", params: []param{pText}, result: data.Bool, takesNull: true, eval: validator(isEmail),
		doc:      "Whether the text has the form name@domain.tld, with no spaces. False for null.",
		examples: []example{{`IsEmail('ada+crm@example.com')`, `true`}, {`IsEmail('ada@example')`, `false`}},
	},
	{
		name: "IsPhone", params: []param{pText}, result: data.Bool, takesNull: true, eval: validator(isPhone),
		doc:      "Whether the text is 5 to 15 digits, after an optional +, with nothing else but spaces and `( ) - . /`. False for null.",
		examples: []example{{`IsPhone('+45 (0) 12-34-56-78')`, `true`}, {`IsPhone('ask Bob')`, `false`}},
	},
	{
		name: "IsNumber", params: []param{pValue}, build: readsAs(data.Decimal),
		doc:      "Whether the value can be read as a number. False for null.",
		examples: []example{{`IsNumber('12,5')`, `true`}, {`IsNumber('n/a')`, `false`}},
	},
	{
		name: "IsDate", params: []param{pValue}, build: readsAs(anyTime),
		doc:      "Whether the value can be read as a date or a time. False for null.",
		examples: []example{{`IsDate('2026-02-30')`, `false`}},
	},
}

func searcher(has func(s, part string) bool) scalar {
	return func(_ *frame, args []data.Value) data.Value { return data.BoolValue(has(args[0].Raw(), args[1].Raw())) }
}

func validator(valid func(string) bool) scalar {
	return func(_ *frame, args []data.Value) data.Value { return data.BoolValue(valid(args[0].Raw())) }
}

func readsAs(kind data.Kind) builder {
	return func(c *checker, at int, args []term) term {
		return c.test(at, "present", c.attempt(args[0], kind), func(v data.Value) bool { return !v.Absent() })
	}
}

// withPattern builds a function whose second argument is a pattern.
func (c *checker) withPattern(at int, name string, n *node, args []term, fn func(*frame, *regexp.Regexp, []data.Value) data.Value) term {
	re, err := regexp.Compile(args[1].value.Raw())
	if err != nil {
		return c.report(c.invalid(args[1].at, "the pattern is not valid: %s", strings.TrimPrefix(err.Error(), "error parsing regexp: ")))
	}
	n.fn = func(f *frame, args []data.Value) data.Value { return fn(f, re, args) }
	return c.apply(at, name, n, args...)
}

func regexMatch(c *checker, at int, args []term) term {
	return c.withPattern(at, "RegexMatch", &node{kind: data.Bool, takesNull: true}, args,
		func(_ *frame, re *regexp.Regexp, args []data.Value) data.Value {
			return data.BoolValue(re.MatchString(args[0].Raw()))
		})
}

func regexExtract(c *checker, at int, args []term) term {
	return c.withPattern(at, "RegexExtract", &node{kind: data.Text}, args,
		func(_ *frame, re *regexp.Regexp, args []data.Value) data.Value {
			s, group := args[0].Raw(), 2*min(re.NumSubexp(), 1)
			if m := re.FindStringSubmatchIndex(s); m != nil && m[group] >= 0 {
				return data.TextValue(s[m[group]:m[group+1]])
			}
			return data.Value{}
		})
}

func regexReplace(c *checker, at int, args []term) term {
	return c.withPattern(at, "RegexReplace", &node{kind: data.Text}, args,
		func(f *frame, re *regexp.Regexp, args []data.Value) data.Value {
			s, b, end := args[0].Raw(), f.scratch, 0
			for _, m := range re.FindAllStringSubmatchIndex(s, -1) {
				b = re.ExpandString(append(b, s[end:m[0]]...), args[2].Raw(), s, m)
				if len(b) > maxText {
					return tooLong
				}
				end = m[1]
			}
			return f.text(append(b, s[end:]...))
		})
}

func isEmail(s string) bool {
	name, domain, _ := strings.Cut(s, "@")
	return strings.Contains(domain, ".") && dotted(name, "!#$%&'*+-/=?^_`{|}~") && dotted(domain, "-")
}

// dotted reports whether s is words with single dots between them. A word is
// letters, digits and the other characters.
func dotted(s, others string) bool {
	previous := '.'
	for _, r := range s {
		if r == '.' && previous == '.' || r != '.' && !unicode.IsLetter(r) && !isDigit(r) && !strings.ContainsRune(others, r) {
			return false
		}
		previous = r
	}
	return previous != '.'
}

func isPhone(s string) bool {
	const fewest, most = 5, 15
	digits := 0
	for _, r := range strings.TrimPrefix(strings.TrimLeft(s, " ("), "+") {
		if isDigit(r) {
			digits++
		} else if !strings.ContainsRune(" ()-./", r) {
			return false
		}
	}
	return digits >= fewest && digits <= most
}
