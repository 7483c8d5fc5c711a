package simulator

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

const (
	earliestDate = "1753-01-01"
	maxSelected  = 150
)

// accept checks a canonical value against its column, and returns it as stored.
func (c *column) accept(text string) (cell, error) {
	v := cell{column: c, text: text}
	switch c.Type {
	case File, Image:
		return c.acceptFile(text)
	case Text, Memo, EntityName:
		v.null = text == "" && !c.quirks.KeepEmptyText
		// No character has more UTF-16 units than UTF-8 bytes.
		if len(text) > c.MaxLength && len(utf16.Encode([]rune(text))) > c.MaxLength {
			return v, textTooLong.errorf("A validation error occurred. The length of the '%s' attribute exceeded the maximum allowed length of '%d'.", c.Name, c.MaxLength)
		}
	case Integer, BigInt:
		return v, c.checkRange(text, integerRange)
	case Decimal, Money, Float:
		if !c.ByCurrency { // else its places are not known until the row is
			return c.acceptDecimal(text, c.Precision)
		}
	case Picklist, State, Status:
		return v, c.checkChoices(text)
	case MultiSelect:
		v.null = text == ""
		if !v.null {
			return v, c.checkChoices(strings.Split(text, ",")...)
		}
	case DateTime:
		if text < earliestDate {
			return v, badDate.errorf("The value %s of '%s' is earlier than the minimum, %s.", text, c.Name, earliestDate)
		}
		if whole, _, found := strings.Cut(text, "."); found && !c.quirks.KeepFractions {
			v.text = whole + "Z"
		}
	}
	return v, nil
}

func (c *column) acceptDecimal(text string, places int) (cell, error) {
	v := cell{column: c, text: text}
	if _, fraction, _ := strings.Cut(text, "."); len(fraction) > places {
		if c.quirks.RefuseSurplus && c.Type != Float {
			return v, decimalRange.errorf("A validation error occurred. The value %s of '%s' has more than %d decimal places.", text, c.Name, places)
		}
		v.text = round(text, places)
	}
	return v, c.checkRange(v.text, decimalRange)
}

// round takes halves away from zero.
func round(text string, places int) string {
	exact, _ := new(big.Rat).SetString(text[:strings.IndexByte(text, '.')+places+2])
	text, _ = parseDecimal(exact.FloatString(places))
	return text
}

func (c *column) checkRange(text string, p problem) error {
	if compareNumbers(text, c.Min) < 0 || compareNumbers(text, c.Max) > 0 {
		return p.errorf("A validation error occurred. The value %s of '%s' is outside the valid range (%s to %s).", text, c.Name, c.Min, c.Max)
	}
	return nil
}

func (c *column) checkChoices(values ...string) error {
	if len(values) > maxSelected {
		return badChoice.errorf("A validation error occurred. '%s' holds at most %d values.", c.Name, maxSelected)
	}
	for _, value := range values {
		if _, ok := c.choice(value); !ok {
			return badChoice.errorf("A validation error occurred. The value %s of '%s' is not one of its options.", value, c.Name)
		}
	}
	return nil
}

func (c *column) choice(text string) (Choice, bool) {
	value, err := strconv.Atoi(text)
	i := slices.IndexFunc(c.Choices, func(o Choice) bool { return o.Value == value })
	if err != nil || i < 0 {
		return Choice{}, false
	}
	return c.Choices[i], true
}

// defaultStatus is the first status of a state, or -1 if it has none.
func (sc *schema) defaultStatus(state int) int {
	for _, status := range sc.status.Choices {
		if status.State == state {
			return status.Value
		}
	}
	return -1
}
