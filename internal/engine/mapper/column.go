package mapper

import (
	"errors"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/plan"
)

// A column converts one field's values.
type column struct {
	*plan.Field
	declared *convert.Converter // nil unless the value passes through a declared type
	stored   *convert.Converter
	// asIs marks a column that takes any value unchanged.
	asIs          bool
	dropsFraction bool
	// special marks one that may do more to a value than convert it.
	special bool
}

func newColumn(f *plan.Field, to data.Field, o convert.Options) column {
	c := column{Field: f, stored: convert.New(to, o), dropsFraction: to.DropsFraction, special: f.Mask != nil || f.Link != nil}
	c.asIs = to.Kind == data.Any && to.Check == nil && !to.NotNull && f.Declared == nil && !c.special
	if f.Declared != nil {
		c.declared = convert.New(data.Field{Type: *f.Declared}, o)
	}
	return c
}

// given returns a source's value as the destination is to know it: masked, or as its link.
func (c *column) given(v data.Value) data.Value {
	switch {
	case c.Mask != nil:
		return c.Mask.Apply(v)
	case c.Link != nil:
		return c.Link(v)
	}
	return v
}

// convert returns a value as it will be stored, and whether it lost anything on the way.
func (c *column) convert(v data.Value) (_ data.Value, adjusted bool, err error) {
	if c.special {
		given := c.given(v)
		v, adjusted = given, c.Mask != nil && !given.Equal(v)
	}
	if c.declared != nil {
		v, err = c.fit(c.declared, v, &adjusted)
		if err != nil {
			return v, false, err
		}
	}
	adjusted = adjusted || c.dropsFraction && fractionOf(v) != ""
	converted, err := c.stored.Convert(v)
	if err != nil {
		converted, err = c.fit(c.stored, v, &adjusted)
	}
	return converted, adjusted, err
}

// keeps reports whether all the cells are sure to be stored as they are.
func (c *column) keeps(cells *data.Column) bool {
	if c.asIs {
		return !cells.Has(data.Bad)
	}
	return !c.special && c.declared == nil && c.stored.Keeps(cells)
}

var errAdjusted = errors.New("a value lost something")

// convertAll converts a column of cells. It returns nil if any fails or loses something.
func (c *column) convertAll(cells *data.Column) *data.Column {
	if c.keeps(cells) {
		return cells
	}
	each := c.stored.Convert
	if c.special || c.declared != nil || c.dropsFraction {
		each = c.convertExactly
	}
	converted, err := cells.Map(each)
	if err != nil {
		return nil
	}
	return &converted
}

func (c *column) convertExactly(v data.Value) (data.Value, error) {
	v, adjusted, err := c.convert(v)
	if adjusted {
		return v, errAdjusted
	}
	return v, err
}

// fit converts a value, which it cuts or rounds if it must and the job allows.
func (c *column) fit(to *convert.Converter, v data.Value, adjusted *bool) (data.Value, error) {
	converted, err := to.Convert(v)
	if err == nil || !c.Cuts && !c.Rounds {
		return converted, err
	}
	excess, tooPrecise := errors.AsType[convert.TooPrecise](err)
	switch {
	case c.Rounds && tooPrecise:
		v = to.Round(v, excess.Places)
	case c.Cuts && errors.Is(err, convert.ErrTooLong):
		v = to.Cut(v)
	default:
		return converted, err
	}
	*adjusted = true
	return to.Convert(v)
}
