// Package words spells counts and foreign text for people.
package words

import (
	"strconv"
	"strings"
	"unicode"
)

// Grouped spells a count with commas between its thousands.
func Grouped(n int64) string { return grouped(strconv.FormatInt(n, 10)) }

func grouped(s string) string {
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Amount spells a decimal number with commas between its thousands. Money has at least two decimal places.
func Amount(number string, money bool) string {
	whole, fraction, _ := strings.Cut(number, ".")
	if whole == "" || strings.Trim(whole+fraction, "-0123456789") != "" {
		return number
	}
	if money && len(fraction) < 2 {
		fraction = (fraction + "00")[:2]
	}
	return strings.TrimSuffix(grouped(whole)+"."+fraction, ".")
}

// Plural spells a count of things.
func Plural[N int | int64](n N, noun string) string {
	if stem, ok := strings.CutSuffix(noun, "ry"); ok && n != 1 {
		noun = stem + "ries"
	} else if n != 1 {
		noun += "s"
	}
	return Grouped(int64(n)) + " " + noun
}

// Printable keeps text from a file or a server on one line, and from steering a terminal.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == '\u2028' || r == '\u2029' {
			return ' '
		}
		return r
	}, s)
}
