package script

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
)

type regex = regexp2.Regexp

type regexKey struct {
	pattern string
	options int
}

const (
	// maxMatchTime bounds one search, whose steps cannot be counted.
	maxMatchTime = 2 * time.Second
	// maxPattern is in bytes.
	maxPattern = 16 << 10
)

func regexBytes(pattern string) int { return 1024 + 256*len(pattern) }

func compileRegex(key regexKey) (*regex, error) {
	const meaningful = regexp2.IgnoreCase | regexp2.Multiline | regexp2.ExplicitCapture | regexp2.Singleline | regexp2.IgnorePatternWhitespace
	if len(key.pattern) > maxPattern {
		return nil, fmt.Errorf("it is over the limit of %d KiB", maxPattern>>10)
	}
	re, err := regexp2.Compile(key.pattern, regexp2.RegexOptions(key.options)&meaningful)
	if err == nil {
		re.MatchTimeout = maxMatchTime
	}
	return re, err
}

// regex returns a compiled pattern. A machine keeps some from call to call.
func (m *Machine) regex(pattern Value, options int) *regex {
	const mostKept = 64
	key := regexKey{pattern.required().Text(), options}
	re := m.regexes[key]
	if re != nil {
		return re
	}
	m.spend(regexBytes(key.pattern))
	key.pattern = strings.Clone(key.pattern)
	re, err := compileRegex(key)
	if err != nil {
		stop("a regular expression is not valid, or not supported: " + err.Error())
	}
	if len(m.regexes) == mostKept {
		clear(m.regexes)
	}
	m.regexes[key] = re
	return re
}

// checkPattern reports at once a pattern that a call gives Regex in vain.
func (c *compiler) checkPattern(n *node, m member, args []expr) {
	i := slices.IndexFunc(m.params, func(p parameter) bool { return p.typ.name == "RegexOptions" })
	takesOptions := i >= 0 || m.width > len(m.params)
	pattern := min(1, len(args)-1)
	if m.result == regexType {
		pattern = 0
	}
	if !takesOptions || args[pattern].literal == nil || i >= 0 && args[i].literal == nil {
		return
	}
	key := regexKey{pattern: args[pattern].literal.Text()}
	if i >= 0 {
		key.options = args[i].literal.int()
	}
	_, err := compileRegex(key)
	if err != nil {
		refuse(n.at, "the regular expression is not valid, or not supported: %v", err)
	}
}

// A group is a Group, a Match or its Groups.
type group struct {
	text    string
	index   int
	success bool
	match   *regexp2.Match // nil unless it is a match that succeeded
	input   []rune
	bytes   int // about how many it keeps
}

// A search is a pattern at work on one text.
type search struct {
	invocation
	re    *regex
	input []rune
}

// timed ends the call if a search has taken too long, and otherwise counts its time as steps.
func timed[T any](m *Machine, find func() (T, error)) T {
	const stepTime = maxMatchTime / MaxSteps
	began := time.Now()
	found, err := find()
	if err != nil {
		stop(fmt.Sprintf("a regular expression takes more than %v, or its replacement is not valid", maxMatchTime))
	}
	m.step(int(time.Since(began) / stepTime))
	return found
}

// next returns the match after another, or else the first. It returns nil if there is none.
func (s search) next(last *regexp2.Match) *regexp2.Match {
	return timed(s.Machine, func() (*regexp2.Match, error) {
		if last == nil {
			return s.re.FindRunesMatch(s.input)
		}
		return s.re.FindNextMatch(last)
	})
}

func (m *Machine) groupValue(t *class, g *regexp2.Group, match *regexp2.Match, input []rune) Value {
	made := &group{match: match, input: input, bytes: collectionBytes}
	if g != nil && len(g.Captures) > 0 {
		made.text, made.index, made.success = g.String(), g.Index, true
	}
	made.bytes += len(made.text) + 4*len(input)
	m.spend(4*collectionBytes + len(made.text))
	return objectValue(t, made)
}

func (s search) matchValue(match *regexp2.Match) Value {
	if match == nil {
		return s.groupValue(matchType, nil, nil, nil)
	}
	return s.groupValue(matchType, &match.Group, match, s.input)
}

func (s search) matches() Value {
	var all []Value
	for match := s.next(nil); match != nil; match = s.next(match) {
		all = append(all, s.matchValue(match))
	}
	return listValue(s.typ, all)
}

func (s search) split() Value {
	var parts []Value
	keep := func(part string) {
		s.spend(valueBytes)
		parts = append(parts, s.made(part))
	}
	start := 0
	for match := s.next(nil); match != nil; match = s.next(match) {
		keep(string(s.input[start:match.Index]))
		start = match.Index + match.Length
		for _, g := range match.Groups()[1:] {
			if len(g.Captures) > 0 {
				keep(g.String())
			}
		}
	}
	keep(string(s.input[start:]))
	return listValue(s.typ, parts)
}

func (s search) replace() Value {
	replacement := s.text(2)
	// The result is made in one go, so first see that it cannot be too long. Each $ gives at most the whole input.
	size, references := len(s.input), strings.Count(replacement, "$")
	farReaching := strings.Contains(replacement, "$`") || strings.Contains(replacement, "$'") || strings.Contains(replacement, "$_")
	for match := s.next(nil); match != nil; match = s.next(match) {
		longest := 0
		for _, g := range match.Groups() {
			longest = max(longest, g.Length)
		}
		if farReaching {
			longest = len(s.input)
		}
		size += len(replacement) + references*longest
	}
	s.reserve(size)
	return s.made(timed(s.Machine, func() (string, error) { return s.re.Replace(string(s.input), replacement, -1, -1) }))
}

// addRegexes defines Regex and its results.
func (l library) addRegexes() {
	l.add("static Regex Regex.new(string, RegexOptions?)", func(c invocation) Value { return objectValue(regexType, c.regex(c.args[0], c.int(1))) })
	searching := func(result, name, more string, run func(search) Value) {
		start := func(c invocation, re *regex, input int) Value {
			c.spend(4 * len(c.text(input)))
			return run(search{c, re, []rune(c.text(input))})
		}
		l.add(result+" Regex."+name+"(string"+more+")", func(c invocation) Value { return start(c, object[regex](c.args[0]), 1) })
		l.add("static "+result+" Regex."+name+"(string, string"+more+", RegexOptions?)", func(c invocation) Value {
			return start(c, c.regex(c.args[1], c.int(len(c.args)-1)), 0)
		})
	}
	searching("bool", "IsMatch", "", func(s search) Value { return BoolValue(s.next(nil) != nil) })
	searching("Match", "Match", "", func(s search) Value { return s.matchValue(s.next(nil)) })
	searching("MatchCollection", "Matches", "", search.matches)
	searching("string[]", "Split", "", search.split)
	searching("string", "Replace", ", string", search.replace)
	l.add("static string Regex.Escape(string)", func(c invocation) Value { return c.made(patternEscapes.Replace(c.text(0))) })

	of := func(c invocation) *group { return object[group](c.args[0]) }
	l.add("bool Group.Success", func(c invocation) Value { return BoolValue(of(c).success) })
	l.add("string Group.Value", func(c invocation) Value { return TextValue(of(c).text) })
	l.add("int Group.Length", func(c invocation) Value { return intValue(length(of(c).text)) })
	l.add("int Group.Index", func(c invocation) Value {
		c.spend(of(c).index)
		return intValue(length(string(of(c).input[:of(c).index])))
	})
	l.add("GroupCollection Match.Groups", func(c invocation) Value { return objectValue(groupsType, of(c)) })
	l.add("int GroupCollection.Count", func(c invocation) Value {
		if of(c).match == nil {
			return intValue(1)
		}
		return intValue(of(c).match.GroupCount())
	})
	pick := func(c invocation) Value {
		var g *regexp2.Group
		switch match := of(c).match; {
		case match == nil:
		case c.args[1].required().typ == stringType:
			g = match.GroupByName(c.text(1))
		default:
			g = match.GroupByNumber(c.int(1))
		}
		return c.groupValue(groupType, g, nil, of(c).input)
	}
	l.add("Group GroupCollection.get[](int)", pick)
	l.add("Group GroupCollection.get[](string)", pick)
}

var patternEscapes = func() *strings.Replacer {
	pairs := []string{"\n", `\n`, "\r", `\r`, "\t", `\t`, "\f", `\f`}
	for _, c := range `\*+?|{[()^$.# ` {
		pairs = append(pairs, string(c), `\`+string(c))
	}
	return strings.NewReplacer(pairs...)
}()
