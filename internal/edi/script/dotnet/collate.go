package dotnet

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	// punctuation is in the order in which it sorts, before digits and letters.
	punctuation = " \u00a0\t\n\v\f\r!\"#$%&()*,./:;?@[\\]^_`{|}~¡¦¨¯´¸¿‘’‚“”„‹›+<=>±«»×÷¢£¤¥§©¬®°µ¶·†‡•…‰€"
	// accents are the combining marks in their order: acute, grave, dot, circumflex, diaeresis, caron and so on.
	accents = "\u0301\u0300\u0307\u0302\u0308\u030c\u0306\u0304\u0303\u030a\u0328\u0327\u030b\u0338"
	// joiners count only between texts that are otherwise equal, so that coop and co-op stay together.
	joiners = "'-\u00ad‐–—"
)

// ligatures spells out the letters that sort as others, and that Unicode does not take apart.
var ligatures = strings.NewReplacer(
	"ß", "ss", "æ", "ae", "Æ", "AE", "œ", "oe", "Œ", "OE", "þ", "th", "Þ", "TH",
	"ø", "o\u0338", "Ø", "O\u0338", "ł", "l\u0338", "Ł", "L\u0338", "đ", "d\u0338", "Đ", "D\u0338", "ð", "d\u0338", "Ð", "D\u0338",
)

// SortKey returns bytes that sort as the text does: by its letters, then their
// accents, and then with small letters before capitals.
func SortKey(s string, ignoreCase bool) string {
	var letters, marks, cases, joins []byte
	for _, c := range norm.NFD.String(ligatures.Replace(s)) {
		switch {
		case unicode.Is(unicode.Mn, c) && len(marks) > 0:
			marks[len(marks)-1] += byte(3 + strings.IndexRune(accents, c))
		case strings.ContainsRune(joiners, c):
			joins = utf8.AppendRune(joins, rune(len(marks)+1))
			joins = utf8.AppendRune(joins, c)
		default:
			letters, marks, cases = utf8.AppendRune(letters, weight(c)), append(marks, 1), append(cases, 1)
			if !ignoreCase && unicode.IsUpper(c) {
				cases[len(cases)-1]++
			}
		}
	}
	return string(letters) + "\x00" + string(marks) + string(cases) + string(joins)
}

func weight(c rune) rune {
	i := strings.IndexRune(punctuation, c)
	if i >= 0 {
		return rune(1 + i)
	}
	return unicode.ToLower(c) + rune(len(punctuation))
}
