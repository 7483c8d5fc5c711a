package simulator

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Every value is held as canonical text: one spelling for each value, so that
// only a float ever passes through float64.

// parse returns the canonical text of a value, without judging its size.
func (c *column) parse(text string) (canonical string, ok bool) {
	switch c.form {
	case wholeForm:
		n, err := strconv.ParseInt(text, 10, 64)
		return strconv.FormatInt(n, 10), err == nil
	case decimalForm:
		if c.Type == Float {
			f, err := strconv.ParseFloat(text, 64)
			if err != nil || math.IsInf(f, 0) || math.IsNaN(f) {
				return "", false
			}
			text = strconv.FormatFloat(f, 'f', -1, 64)
		}
		return parseDecimal(text)
	case boolForm:
		return text, text == "true" || text == "false"
	case guidForm:
		_, ok := parseGUID(text)
		return strings.ToLower(text), ok
	case timeForm:
		return c.parseTime(text)
	case listForm:
		return parseList(text)
	}
	return text, true
}

// parseDecimal takes plain digits only: the service has no use for exponents.
func parseDecimal(text string) (canonical string, ok bool) {
	digits, negative := strings.CutPrefix(text, "-")
	whole, fraction, _ := strings.Cut(digits, ".")
	if whole == "" || strings.Trim(whole, "0123456789") != "" || strings.Trim(fraction, "0123456789") != "" {
		return "", false
	}
	canonical = cmp.Or(strings.TrimLeft(whole, "0"), "0")
	fraction = strings.TrimRight(fraction, "0")
	if fraction != "" {
		canonical += "." + fraction
	}
	if negative && canonical != "0" {
		canonical = "-" + canonical
	}
	return canonical, true
}

func (c *column) parseTime(text string) (canonical string, ok bool) {
	layout := time.RFC3339
	switch {
	case len(text) == len(time.DateOnly):
		layout = time.DateOnly
	case c.Behavior == DateOnly && !c.quirks.TimeInDates:
		return "", false
	}
	t, err := time.Parse(layout, text)
	if err != nil && c.Behavior != UserLocal {
		t, err = time.Parse("2006-01-02T15:04:05", text)
	}
	switch {
	case err != nil || t.UTC().Year() > 9999:
		return "", false
	case c.Behavior == DateOnly:
		return t.Format(time.DateOnly), true
	case c.Behavior == TimeZoneIndependent && !c.quirks.ShiftOffsets:
		_, offset := t.Zone()
		t = t.Add(time.Duration(offset) * time.Second)
	}
	return timeText(t), true
}

func timeText(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func parseList(text string) (canonical string, ok bool) {
	if text == "" {
		return "", true
	}
	items := strings.Split(text, ",")
	for i, item := range items {
		n, err := strconv.Atoi(strings.TrimSpace(item))
		if err != nil {
			return "", false
		}
		items[i] = strconv.Itoa(n)
	}
	slices.SortFunc(items, compareNumbers)
	return strings.Join(slices.Compact(items), ","), true
}

// fold removes the differences of case, and perhaps accent, that comparisons ignore.
func (q *Quirks) fold(text string) string {
	if q.IgnoreAccents {
		text = strings.Map(func(r rune) rune {
			if unicode.Is(unicode.Mn, r) {
				return -1
			}
			return r
		}, norm.NFD.String(text))
	}
	return strings.ToLower(text)
}

// key is the same for two values exactly when the service holds them equal.
func (c cell) key() string {
	if c.column.form != textForm {
		return c.text
	}
	q := c.column.quirks
	if q.TrailingSpacesCount {
		return q.fold(c.text)
	}
	return q.fold(strings.TrimRight(c.text, " "))
}

// compare orders two values of one column, nulls first.
func (c cell) compare(o cell) int {
	switch {
	case c.null && o.null:
		return 0
	case c.null:
		return -1
	case o.null:
		return 1
	}
	switch c.column.form {
	case wholeForm, decimalForm:
		return compareNumbers(c.text, o.text)
	case timeForm:
		return strings.Compare(strings.TrimSuffix(c.text, "Z"), strings.TrimSuffix(o.text, "Z"))
	case guidForm:
		a, _ := parseGUID(c.text)
		b, _ := parseGUID(o.text)
		return a.compare(b)
	}
	return strings.Compare(c.key(), o.key())
}

func compareNumbers(a, b string) int {
	switch {
	case a[0] == '-' && b[0] == '-':
		return compareNumbers(b[1:], a[1:])
	case a[0] == '-':
		return -1
	case b[0] == '-':
		return 1
	}
	wholeA, _, _ := strings.Cut(a, ".")
	wholeB, _, _ := strings.Cut(b, ".")
	return cmp.Or(cmp.Compare(len(wholeA), len(wholeB)), strings.Compare(a, b))
}

// goValue is the value as plug-ins and tests see it.
func (c cell) goValue() any {
	switch form := c.column.form; {
	case c.null:
		return nil
	case form == wholeForm || form == decimalForm:
		return json.Number(c.text)
	case form == boolForm:
		return c.text == "true"
	}
	return c.text
}
