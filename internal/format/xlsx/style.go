package xlsx

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A style is what a cell's number format says that its number is.
type style struct {
	date, clock bool
	// elapsed is set for a duration, as in [h]:mm.
	elapsed bool
	// either is set if the format shows a date in some countries, and a time in others.
	either bool
	// padded, unless nil, says that the number is a code with zeros in front, as a postcode is.
	padded []padding
}

// general is the style of a cell that has none.
var general style

// A padding is the least number of digits that a format shows, for the numbers from one to another.
type padding struct {
	from, to float64
	width    int
}

func (s *style) width(n float64) int {
	for _, p := range s.padded {
		if p.from <= n && n <= p.to {
			return p.width
		}
	}
	return 0
}

// isClock reports whether a serial is a time of day or a duration, and so has no date.
func (s *style) isClock(serial float64) bool {
	// A sum of hours may pass a day under h:mm. Beyond a year, it is a moment whose date is hidden.
	const year = 366
	switch {
	case s.either:
		return serial >= 0 && serial < 1
	case s.date:
		return false
	case s.elapsed:
		return math.Abs(serial) < endSerial
	}
	return s.clock && serial >= 0 && serial <= year
}

// builtinStyle knows the formats that have no code in the file. Those from 27 up are East Asian and Thai.
func builtinStyle(id string) style {
	switch n, _ := strconv.Atoi(id); { // a missing id is 0, which is General
	case n == 22, n == 77:
		return style{date: true, clock: true}
	case n == 46, n == 79:
		return style{clock: true, elapsed: true}
	case n >= 18 && n <= 21, n == 32, n == 33, n == 45, n == 47, n == 75, n == 76, n == 78, n == 80:
		return style{clock: true}
	case n == 34, n == 35, n == 52, n == 53, n == 55, n == 56:
		return style{date: true, either: true}
	case n >= 14 && n <= 17, n >= 27 && n <= 36, n >= 50 && n <= 58, n >= 71 && n <= 74, n == 81:
		return style{date: true}
	}
	return style{}
}

var (
	elapsed = regexp.MustCompile(`\[(h+|m+|s+|ช+)\]`)
	// decoration is what a format shows as it stands, and its colours and locales. It keeps a condition.
	decoration = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]<>=][^\]]*\]|general|standard|g/\pL+|am/pm|a/p`)
	condition  = regexp.MustCompile(`\[([<>]=?|=)(-?[\d.]+)\]`)
	// localDate has the letters for an era, its year, a Buddhist year and a weekday, and the Thai and Russian ones for a day and a year.
	localDate = regexp.MustCompile(`^[^0#?@]*(gg|e|bb|aaa|ว|ป|дд|гг)[^0#?@]*(;|$)`)
)

func styleOf(code string) style {
	code = strings.ToLower(code)
	s := style{elapsed: elapsed.MatchString(code)}
	code = decoration.ReplaceAllString(elapsed.ReplaceAllString(code, "h"), "")
	s.clock = strings.ContainsAny(code, "hs") || strings.Contains(code, "ช:") || strings.Contains(code, "ч:")
	s.date = strings.ContainsAny(code, "dy") || !s.clock && strings.Contains(code, "m") || localDate.MatchString(code)
	if !s.date && !s.clock {
		s.padded = paddings(code)
	}
	return s
}

// paddings returns what each section of a format such as [<=99999]00000;00000-0000
// pads to, or nil unless the format is that of a code.
func paddings(code string) (list []padding) {
	pads := false
	for section := range strings.SplitSeq(code, ";") {
		p := padding{to: math.Inf(1)}
		m := condition.FindStringSubmatch(section)
		if m != nil {
			p.from, p.to = bounds(m[1], m[2])
			section = strings.Replace(section, m[0], "", 1)
		}
		// One point parts decimals. Several, as in 000.000.000-00, are punctuation.
		if strings.ContainsAny(section, ",%?e") || strings.Count(section, ".") == 1 {
			return nil
		}
		if first := strings.IndexByte(section, '0'); first >= 0 {
			p.width = strings.Count(section, "0") + strings.Count(section[first:], "#")
		}
		list, pads = append(list, p), pads || p.width > 1
		if m == nil {
			break // the rest are for negative numbers, zero and text
		}
	}
	if !pads {
		return nil
	}
	return list
}

// bounds returns the least and the greatest whole number that meets a condition.
func bounds(operator, operand string) (from, to float64) {
	n, _ := strconv.ParseFloat(operand, 64) // what is no number counts as 0
	switch operator {
	case "<":
		return 0, math.Ceil(n) - 1
	case "<=":
		return 0, n
	case ">":
		return math.Floor(n) + 1, math.Inf(1)
	case ">=":
		return n, math.Inf(1)
	}
	return n, n
}
