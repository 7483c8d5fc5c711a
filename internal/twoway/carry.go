package twoway

import (
	"errors"
	"math/big"
	"strings"
	"time"
	"unicode"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/lookup/valuemap"
	"github.com/sluice/sluice/internal/twoway/record"
)

// A carrier turns a value of one side's column into one of the other's.
type carrier struct {
	from, to  *data.Field
	values    *valuemap.Map // may be nil
	converter *convert.Converter
	// rounds lets it drop the decimal places that the column lacks.
	rounds bool
}

// check fails if no value could be carried, or if it is not clear what one should become.
func (c *carrier) check(at fault.Pos, zoned bool) error {
	isClock := func(k data.Kind) bool { return k == data.DateTime || k == data.Date }
	switch {
	case c.values != nil:
	case c.from.Choices != nil && c.from.Kind != data.Bool && c.to.Kind == data.Text && c.to.Choices == nil:
		return fault.Invalidf(at, "%s is a choice, and %s could hold its numbers or its labels", c.from.Name, c.to.Name).
			WithFix("give the field a map, with the value for each choice")
	case !convert.Possible(c.from.Kind, c.to.Type):
		return fault.Invalidf(at, "%s is %s, which %s cannot take as %s", c.from.Name, c.from.Type, c.to.Name, c.to.Type)
	case isClock(c.from.Kind) && c.to.Kind == data.Instant && !zoned:
		return fault.Invalidf(at, "%s has no zone, and %s holds instants", c.from.Name, c.to.Name).WithFix("set timezone on the sync, such as UTC or Europe/Berlin")
	}
	return nil
}

// carry returns a value as the other side would hold it. The error is a BadRow.
func (c *carrier) carry(v data.Value) (data.Value, error) {
	if c.values != nil && v.Kind() != data.Bad {
		v = c.translate(v)
	}
	switch {
	case v.Kind() == data.Bad:
		return v, fault.Rowf("%s", v.Reason())
	case isBlank(v) && c.to.NotNull && c.to.Kind == data.Text && !c.to.EmptyIsNull:
		return data.TextValue(""), nil // which is how such a column is blank
	}
	converted, err := c.converter.Convert(v)
	if excess, ok := errors.AsType[convert.TooPrecise](err); ok && c.rounds {
		return c.converter.Convert(c.converter.Round(v, excess.Places))
	}
	if err == convert.ErrUndecided {
		return v, fault.Rowf("%v", err)
	}
	return converted, err
}

// translate looks a value up in the map, which may know a choice by its label.
func (c *carrier) translate(v data.Value) data.Value {
	mapped, missed := c.values.Apply(v)
	for _, choice := range c.from.Choices {
		if !missed || v.Kind() != data.Int && v.Kind() != data.Bool || choice.Number != v.Int() {
			continue
		}
		for _, label := range choice.Labels {
			if byLabel, missed := c.values.Apply(data.TextValue(label)); !missed {
				return byLabel
			}
		}
	}
	return mapped
}

// same reports whether a column that holds one value needs no write of the other.
func same(carried, held data.Value) bool {
	return convert.Same(record.Canonical(carried), record.Canonical(held))
}

// isRounded reports whether held is a number or a time that was sent, with less precision.
func isRounded(sent, held data.Value) bool {
	switch {
	case isBlank(sent) || isBlank(held):
		return isBlank(sent) && isBlank(held)
	case sent.Kind().IsTime() && held.Kind().IsTime():
		whole := held.Time().Equal(held.Time().Truncate(time.Minute))
		apart := sent.Time().Sub(held.Time()).Abs()
		return apart < time.Second || whole && apart < time.Minute
	case !sent.Kind().IsNumber() || !held.Kind().IsNumber():
		return false
	}
	x, okX := new(big.Rat).SetString(sent.String())
	y, okY := new(big.Rat).SetString(held.String())
	if !okX || !okY {
		return false
	}
	places, _ := y.FloatPrec()
	step := new(big.Rat).SetFrac(big.NewInt(1), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(places)), nil))
	return x.Abs(x.Sub(x, y)).Cmp(step) < 0
}

// isRespelled reports whether held is text that was sent, in other letter case or with other spaces and punctuation.
func isRespelled(sent, held data.Value) bool {
	letters := func(v data.Value) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				return r
			}
			return -1
		}, v.Raw())
	}
	return sent.Kind() == data.Text && held.Kind() == data.Text && strings.EqualFold(letters(sent), letters(held))
}
