package convert

import (
	"errors"
	"math/big"
	"unicode/utf16"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

// These lie under a conversion's error, for those who can mend the value. They add no words to it.

// A TooPrecise is a number with more decimal places than are allowed.
type TooPrecise struct{ Places int }

func (TooPrecise) Error() string { return "" }

// ErrTooLong is text that is longer than its column.
var ErrTooLong = errors.New("")

// A NoChoice has the parts of a value that are none of its column's choices.
type NoChoice struct{ Values []string }

func (NoChoice) Error() string { return "" }

// Cut returns as much of a text as the column holds. It never splits a character.
func (c *Converter) Cut(v data.Value) data.Value {
	s, room := v.String(), c.to.Length
	for i, r := range s {
		room--
		if c.to.UTF16 {
			room -= utf16.RuneLen(r) - 1
		}
		if room < 0 {
			return data.TextValue(s[:i])
		}
	}
	return data.TextValue(s)
}

// Round returns a number with at most that many decimal places. Halves go away from zero.
// Anything that the column does not read as a number comes back as it is.
func (c *Converter) Round(v data.Value, places int) data.Value {
	digits, err := c.digits(v)
	exact, ok := new(big.Rat).SetString(digits)
	if err != nil || !ok {
		return v
	}
	rounded := data.TrimZeros(exact.FloatString(places))
	if rounded == "-0" {
		rounded = "0"
	}
	return data.DecimalValue(rounded)
}

func because(e *fault.Error, cause error) *fault.Error {
	e.Err = cause
	return e
}
