package format

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A shape is what a cell looks like: one of those below or, for a date or a
// code, its text with a 9 for each run of digits.
type shape string

const (
	noShape shape = "" // an empty cell, or a word for one
	word    shape = "word"
	number  shape = "number"
	address shape = "e-mail address"
	truth   shape = "true or false"
	longID  shape = "long id"
)

var (
	numberPattern = regexp.MustCompile(`^[-+(]?\p{Sc}? ?\d[\d.,' \x{a0}\x{202f}]*([eE][-+]?\d+)?\p{Sc}?[-)]?$`)
	longIDPattern = regexp.MustCompile(`^\{?[[:xdigit:]]{8}-[[:xdigit:]-]{27}\}?$|^\d[[:alnum:]]{14,}$`)
	yearPattern   = regexp.MustCompile(`^(19|20)\d\d(\.?[01]\d)?$`)
	digitRun      = regexp.MustCompile(`\d+`)

	nullWords = []string{"", "-", "null", "n/a", "#n/a", "na", "nan", "none", `\n`}
)

func shapeOf(cell string) shape {
	digits := 0
	for _, c := range []byte(cell) {
		if c >= '0' && c <= '9' {
			digits++
		}
	}
	at := strings.IndexByte(cell, '@')
	switch {
	case isNumber(cell):
		return number
	case slices.ContainsFunc(nullWords, func(w string) bool { return strings.EqualFold(w, cell) }):
		return noShape
	case strings.EqualFold(cell, "true"), strings.EqualFold(cell, "false"):
		return truth
	case at > 0 && strings.Contains(cell[at:], ".") && !strings.Contains(cell, " "):
		return address
	case 4*digits < len(cell):
		return word
	case longIDPattern.MatchString(cell):
		return longID
	}
	return shape(digitRun.ReplaceAllString(cell, "9"))
}

func isNumber(cell string) bool {
	// The first two tests settle nearly every cell, and are far quicker than the pattern.
	switch {
	case cell == "", (cell[0]|0x20)-'a' < 26:
		return false
	case strings.Trim(cell, "0123456789") == "":
		return true
	}
	return numberPattern.MatchString(cell) && !isDottedDate(cell)
}

// isDottedDate tells 31.01.2026 from 1.234.567.
func isDottedDate(cell string) bool {
	parts := strings.Split(cell, ".")
	return len(parts) == 3 && len(parts[1]) < 3
}

// columnShape returns the shape of most of a column's values. It is word if they have none in common.
func columnShape(rows []Sampled, column int) shape {
	counts, filled := map[shape]int{}, 0
	for _, r := range rows {
		if s := shapeOf(r.cell(column)); s != noShape {
			counts[s]++
			filled++
		}
	}
	for s, n := range counts {
		if 2*n > filled {
			return s
		}
	}
	return word
}

// contrast returns the columns in which a row is like the numbers, dates or
// codes below it, and those in which it is not. Columns of words tell nothing.
func contrast(row Sampled, below []Sampled) (like, unlike []int) {
	series := isSeries(row)
	for c, cell := range row.Cells {
		own := shapeOf(cell)
		if own == noShape {
			continue
		}
		switch usual := columnShape(below, c); {
		case usual == word:
		case own != usual:
			unlike = append(unlike, c)
		case series, yearPattern.MatchString(cell) && !allNear(cell, below, c):
			// Amounts are often headed by sizes, weeks or years.
		default:
			like = append(like, c)
		}
	}
	return like, unlike
}

// isSeries reports whether a row is a word and then numbers in even steps, as in size,36,38,40.
func isSeries(row Sampled) bool {
	if len(row.Cells) < 4 || isNumber(row.Cells[0]) {
		return false
	}
	var numbers []int
	for _, cell := range row.Cells[1:] {
		if n, err := strconv.Atoi(cell); err == nil {
			numbers = append(numbers, n)
		}
	}
	for i := 2; i < len(numbers); i++ {
		if step := numbers[i] - numbers[i-1]; step <= 0 || step != numbers[1]-numbers[0] {
			return false
		}
	}
	return len(numbers) >= 3
}

// allNear reports whether a column holds only numbers that could be years beside the one given.
func allNear(year string, rows []Sampled, column int) bool {
	const century = 100
	own, _ := strconv.Atoi(year) // 2026.01 is near nothing
	return !slices.ContainsFunc(rows, func(r Sampled) bool {
		n, err := strconv.Atoi(r.cell(column))
		return r.cell(column) != "" && (err != nil || max(n-own, own-n) > century)
	})
}

// looksLikeRecord reports whether a row holds values like those below it.
func looksLikeRecord(row Sampled, below []Sampled) bool {
	if !slices.ContainsFunc(row.Cells, isValue) {
		return false
	}
	if len(below) == 0 {
		first := row.Cells[row.firstFilled()]
		return isNumber(first) && !yearPattern.MatchString(first) ||
			slices.ContainsFunc(row.Cells, func(cell string) bool { return shapeOf(cell) == address })
	}
	like, unlike := contrast(row, below)
	return like != nil && (unlike == nil || like[0] == row.firstFilled())
}

// nameWords are common in the names of columns, and rare in their values.
var nameWords = strings.Fields(`id nr key code name names navn namn nom nombre nome naam type kind category group status state title label
	text word value description field column city country first last email phone`)

// recursBelow reports whether a row of words has a value that comes again in
// its own column, as Oslo does, and nothing that marks it as a header.
func recursBelow(row Sampled, below []Sampled) bool {
	words := strings.FieldsFunc(strings.ToLower(strings.Join(row.Cells, " ")), func(c rune) bool { return !unicode.IsLetter(c) })
	if row.Filled() < 2 || looksLikeNames(row, below) || slices.ContainsFunc(words, func(w string) bool { return slices.Contains(nameWords, w) }) {
		return false
	}
	for c, cell := range row.Cells {
		if len(cell) > 1 && slices.ContainsFunc(below, func(r Sampled) bool { return r.cell(c) == cell }) {
			return true
		}
	}
	return false
}

// looksLikeNames reports whether a row stands out from the values below it.
func looksLikeNames(row Sampled, below []Sampled) bool {
	like, unlike := contrast(row, below)
	return like == nil && unlike != nil
}

func isValue(cell string) bool {
	s := shapeOf(cell)
	return s != noShape && s != word
}
