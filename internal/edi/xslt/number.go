package xslt

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// A numbering is how an xsl:number counts.
type numbering struct {
	level       string
	count, from pattern
	pure        bool // the patterns use no variable
}

// counted is the last count that a numbering made. The next one stops when it
// gets there, so that numbering a long list takes linear time.
type counted struct {
	node  xmltree.Key
	name  *xmltree.Name
	count int
}

func (c *compiler) number(e node) action {
	n := &numbering{level: c.choice(e, "level", "single", "multiple", "any")}
	pureCount, pureFrom := true, true
	if has(e, "count") {
		n.count, pureCount = c.pattern(e, "count")
	}
	if has(e, "from") {
		n.from, pureFrom = c.pattern(e, "from")
	}
	n.pure = pureCount && pureFrom
	var given expr
	if has(e, "value") {
		given = c.expr(e, "value")
	}
	format, separator, size := c.setting(e, "format", "1"), c.setting(e, "grouping-separator", ""), c.setting(e, "grouping-size", "")
	return func(r *Runner, f focus) {
		var numbers []int
		if given.eval == nil {
			numbers = n.place(r, f.node)
		} else if v := round(given.eval(r, f).number()); v >= 1 && v < 1e15 {
			numbers = []int{int(v)}
		} else {
			r.out.Text(formatNumber(v))
			return
		}
		grouping := grouping{separator: separator(r, f)}
		if grouping.separator != "" {
			grouping.size, _ = strconv.Atoi(size(r, f))
		}
		r.out.Text(formatList(numbers, format(r, f), grouping))
	}
}

// place returns the numbers of a node, outermost first. As in .NET, only what
// follows a node that from matches is counted, and nothing is if there is none.
func (n *numbering) place(r *Runner, target node) (numbers []int) {
	counts := func(candidate node) bool {
		if n.count == nil {
			return candidate.Kind() == target.Kind() && candidate.Name().ID == target.Name().ID
		}
		return n.count.matches(r, candidate)
	}
	// tally counts from a node backwards, as far as previous leads or up to a
	// node that until matches. If it has an until and meets none, it returns -1.
	tally := func(start node, previous func(node) node, until pattern) (count int) {
		last, remembers := r.counted[n], n.pure && len(numbers) == 0
		bounded := until == nil
		for at := start; at.Exists(); at = previous(at) {
			if remembers && at.Key() == last.node && target.Name() == last.name {
				count, bounded = count+last.count, last.count >= 0
				break
			}
			if until.matches(r, at) {
				bounded = true
				break
			}
			if counts(at) {
				count++
			}
		}
		if !bounded {
			count = -1
		}
		if remembers && target.Kind() == xmltree.Element {
			r.counted[n] = counted{start.Key(), target.Name(), count}
		}
		return count
	}
	if n.level == "any" {
		count := tally(target, node.Previous, n.from)
		if count <= 0 {
			return nil
		}
		return []int{count}
	}
	at := target
	for ; at.Exists() && !n.from.matches(r, at); at = at.Parent() {
		if (n.level == "multiple" || numbers == nil) && counts(at) {
			numbers = append(numbers, tally(at, node.PreviousSibling, nil))
		}
	}
	if n.from != nil && !at.Exists() {
		return nil
	}
	slices.Reverse(numbers)
	return numbers
}

func isAlphanumeric(c rune) bool { return unicode.IsLetter(c) || unicode.IsNumber(c) }

// formatList writes numbers by a format such as "1.a) ", whose last token
// serves for all the numbers that are left.
func formatList(numbers []int, format string, g grouping) string {
	cut := func(alphanumeric bool) string {
		rest := strings.TrimLeftFunc(format, func(c rune) bool { return isAlphanumeric(c) == alphanumeric })
		run := format[:len(format)-len(rest)]
		format = rest
		return run
	}
	b := []byte(cut(false))
	suffix := format[len(strings.TrimRightFunc(format, func(c rune) bool { return !isAlphanumeric(c) })):]
	format = strings.TrimSuffix(format, suffix)
	token, separator := cut(true), "."
	for i, n := range numbers {
		if i > 0 && format != "" {
			separator, token = cut(false), cut(true)
		}
		if i > 0 {
			b = append(b, separator...)
		}
		b = append(b, formatToken(n, token, g)...)
	}
	return string(b) + suffix
}

func formatToken(n int, token string, g grouping) string {
	const greatestRoman = 5000
	switch {
	case n > 0 && (token == "a" || token == "A"):
		var letters []byte
		for ; n > 0; n = (n - 1) / 26 {
			letters = append(letters, token[0]+byte((n-1)%26))
		}
		slices.Reverse(letters)
		return string(letters)
	case n > 0 && n <= greatestRoman && token == "I":
		return roman(n)
	case n > 0 && n <= greatestRoman && token == "i":
		return strings.ToLower(roman(n))
	}
	zero, width := '0', 1
	if one, size := utf8.DecodeLastRuneInString(token); unicode.IsDigit(one) && unicode.IsDigit(one-1) &&
		strings.Trim(token[:len(token)-size], string(one-1)) == "" && (one == '1' || one >= utf8.RuneSelf) {
		zero, width = one-1, utf8.RuneCountInString(token)
	}
	return string(g.appendDigits(nil, []byte(strconv.Itoa(n)), width, zero))
}

func roman(n int) string {
	var b strings.Builder
	numerals := strings.Fields("M CM D CD C XC L XL X IX V IV I")
	for i, worth := range []int{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1} {
		b.WriteString(strings.Repeat(numerals[i], n/worth))
		n %= worth
	}
	return b.String()
}
