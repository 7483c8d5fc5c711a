// Package convert is the one table of conversions between kinds of value.
//
// A conversion is exact or it fails: nothing is rounded, cut short or wrapped,
// beyond what the destination does to every value. Text is read in the usual
// spellings, and where a spelling has two readings the column decides, never
// the row.
package convert

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"math"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

// Options are a transfer's settings for reading values.
type Options struct {
	// Zone is where a time with no zone was read off the clock. It may be nil.
	Zone *time.Location
	// DateOrder says how to read 03/04/2026. Left zero, the column decides.
	DateOrder DateOrder
	// DecimalMark is '.' or ','. Left zero, the column decides.
	DecimalMark byte
	// ChoiceSeparator stands between the choices of one cell. Left empty, a comma or a semicolon does.
	ChoiceSeparator string
}

// A Converter turns values into those of one column. Convert may be called
// concurrently, but not together with [Converter.Decide].
type Converter struct {
	to      data.Field
	opts    Options
	choices *choices
	// takes has a bit for each kind that can be converted.
	takes uint16
	// fits is the length in bytes up to which text that is not empty is stored as it is.
	fits    int
	bounded bool
	sure    span
	usual   shortCut // or nil
}

// New returns a Converter for the column.
func New(to data.Field, opts Options) *Converter {
	c := &Converter{to: to, opts: opts, bounded: !to.Min.Absent() || !to.Max.Absent(), sure: spanOf(to.Type), usual: shortCutTo(to.Type)}
	for k := data.Text; k < data.Bad; k++ {
		if Possible(k, to.Type) {
			c.takes |= 1 << k
		}
	}
	if to.Choices != nil {
		c.choices = newChoices(to.Choices)
	} else if to.Kind == data.Text || to.Kind == data.Any {
		c.fits = cmp.Or(to.Length, math.MaxInt)
	}
	return c
}

var errNull = fault.Rowf("the column does not take null")

// Convert returns v as the column will store it. The error is [ErrUndecided],
// or a BadRow fault that the caller must not change.
func (c *Converter) Convert(v data.Value) (data.Value, error) {
	if c.usual != nil {
		if converted, ok := c.usual(c, v); ok {
			return c.check(converted)
		}
	}
	if s := v.Raw(); v.Kind() == data.Text {
		if s != "" && len(s) <= c.fits {
			return c.check(v)
		}
		if c.blank(s) {
			v = data.Value{}
		}
	}
	switch v.Kind() {
	case data.Null:
		if c.to.NotNull {
			return v, errNull
		}
		return v, nil
	case data.Unset:
		return v, nil
	case data.Bad:
		return v, fault.Rowf("%s", v.Reason())
	}
	v, err := c.toKind(v)
	if err == nil && c.bounded {
		err = c.checkRange(v)
	}
	if err != nil {
		return v, err
	}
	return c.check(v)
}

// Keeps reports whether Convert is sure to return each of the cells as it is.
func (c *Converter) Keeps(cells *data.Column) bool {
	to := &c.to
	if to.Check != nil || to.NotNull || c.bounded || c.choices != nil {
		return false
	}
	switch to.Kind {
	case data.Text:
		return to.Length == 0 && !to.EmptyIsNull && cells.Only(to.Kind)
	case data.DateTime:
		return to.Tick == 0 && !to.DropsFraction && cells.Only(to.Kind)
	}
	return (to.Kind == data.Bool || to.Kind == data.Int && to.Precision == 0 && !to.Single) && cells.Only(to.Kind)
}

func (c *Converter) check(v data.Value) (data.Value, error) {
	if c.to.Check == nil {
		return v, nil
	}
	return c.to.Check(v)
}

// Options returns the settings, with whatever [Converter.Decide] has added to them.
func (c *Converter) Options() Options { return c.opts }

// blank reports whether the text stands for null in this column.
func (c *Converter) blank(s string) bool {
	if k := c.to.Kind; (k == data.Text || k == data.Bytes || k == data.Any) && c.choices == nil {
		return s == "" && c.to.EmptyIsNull
	}
	return s == "" || s[0]-'!' > '~'-'!' && strings.TrimSpace(s) == ""
}

func (c *Converter) toKind(v data.Value) (data.Value, error) {
	switch k := c.to.Kind; {
	case k == data.Any:
		return v, nil
	case c.takes&(1<<v.Kind()) == 0:
		return v, fault.Rowf("a value of kind %s cannot become %s", v.Kind(), c.to.Type)
	case k == data.Bool:
		return c.toBool(v)
	case c.choices != nil && k == data.Text:
		return c.choices.several(v.String(), c.opts.ChoiceSeparator)
	case c.choices != nil:
		return c.choices.one(v.String())
	case k == data.Text:
		return c.toText(v)
	case k.IsNumber():
		return c.toNumber(v)
	case k.IsTime():
		return c.toTime(v)
	case k == data.UUID:
		return toUUID(v)
	}
	return c.toBytes(v)
}

// Possible reports whether any value of the kind can become one of the type.
func Possible(from data.Kind, to data.Type) bool {
	switch {
	case from == to.Kind, from == data.Text, from == data.Any, to.Kind == data.Any:
		return true
	case to.Kind == data.Text:
		return from != data.Bytes
	case to.Kind.IsNumber(), to.Kind == data.Bool:
		return from.IsNumber() || from == data.Bool
	case to.Kind.IsTime():
		return from.IsTime()
	}
	return (from == data.Bytes || from == data.UUID) && (to.Kind == data.Bytes || to.Kind == data.UUID)
}

func (c *Converter) toText(v data.Value) (data.Value, error) {
	s := v.String()
	// No text has more characters than bytes, so most need no counting.
	if limit := c.to.Length; limit > 0 && len(s) > limit {
		n := utf8.RuneCountInString(s)
		if c.to.UTF16 {
			n = len(utf16.Encode([]rune(s)))
		}
		if n > limit {
			return v, detailed(because(fault.Rowf("the text is too long for the column, which holds %d characters", limit), ErrTooLong), "it has %d", n)
		}
	}
	return data.TextValue(s), nil
}

var errNotBool = fault.Rowf("not a yes/no value (true, false, yes, no, 1 or 0)")

func (c *Converter) toBool(v data.Value) (data.Value, error) {
	if v.Kind() == data.Bool {
		return v, nil
	}
	word := strings.ToLower(strings.TrimSpace(v.String()))
	// A column's own labels come first: one may well call its false option "On".
	if c.choices != nil {
		if n, err := c.choices.one(word); err == nil {
			return data.BoolValue(n.Int() != 0), nil
		}
	}
	switch data.TrimZeros(word) {
	case "true", "t", "yes", "y", "on", "1":
		return data.BoolValue(true), nil
	case "false", "f", "no", "n", "off", "0":
		return data.BoolValue(false), nil
	}
	return v, errNotBool
}

var errNotUUID = fault.Rowf("not a UUID")

func toUUID(v data.Value) (data.Value, error) {
	var id uuid.UUID
	var err error
	if v.Kind() == data.UUID {
		return v, nil
	}
	if v.Kind() == data.Text {
		id, err = uuid.Parse(strings.Trim(v.Raw(), " {}"))
	} else {
		id, err = uuid.FromBytes([]byte(v.Raw()))
	}
	if err != nil {
		return v, errNotUUID
	}
	return data.UUIDValue(id), nil
}

var errNotBytes = fault.Rowf(`not binary data in base64, or in hexadecimal after \x`)

func (c *Converter) toBytes(v data.Value) (data.Value, error) {
	b := []byte(v.Raw())
	if v.Kind() == data.Text {
		var err error
		if digits, ok := strings.CutPrefix(v.Raw(), `\x`); ok {
			b, err = hex.DecodeString(digits)
		} else {
			b, err = base64.StdEncoding.Strict().DecodeString(v.Raw())
		}
		if err != nil {
			return v, errNotBytes
		}
	}
	if limit := c.to.Length; limit > 0 && len(b) > limit {
		return v, detailed(fault.Rowf("the data is too long for the column, which holds %d bytes", limit), "it has %d", len(b))
	}
	return data.Borrow(data.Bytes, b), nil
}

// Rank orders the values of a newest column. Text counts as the number or the
// ISO 8601 time that it spells, never as text.
func Rank(v data.Value) (data.Rank, bool) {
	if v.Kind() == data.Text {
		s := strings.TrimSpace(v.Raw())
		if t, ok := parseISO(s); ok {
			return data.UnixValue(data.Instant, t.wall-int64(t.offset), t.nanos).Rank()
		}
		digits, ok := plainDigits(s)
		if !ok {
			return data.Rank{}, false
		}
		v = data.DecimalValue(digits)
	}
	return v.Rank()
}

// Behind returns what tells the values that a watermark has passed, and that are
// none of also. One with no rank never is. It returns nil if there is no mark.
func Behind(mark data.Value, also []data.Value) func(data.Value) bool {
	since, ok := Rank(mark)
	if !ok {
		return nil
	}
	wanted := map[data.Rank]bool{}
	for _, v := range also {
		if rank, ok := Rank(v); ok {
			wanted[rank] = true
		}
	}
	return func(v data.Value) bool {
		rank, ok := Rank(v)
		return ok && rank.Compare(since) < 0 && !wanted[rank]
	}
}
