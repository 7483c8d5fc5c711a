package odata

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/odata/csdl"
	"github.com/sluice/sluice/internal/fault"
)

// A column is a property, with how its values are spelled.
type column struct {
	data.Field
	edm     string
	dialect *dialect
	enum    *enum
	// structured marks a complex value or a collection, whose cell is its JSON.
	structured bool
	// blank is what the service stores in place of null, or null. readsAsNull is set if it can be no real value.
	blank       data.Value
	readsAsNull bool
}

// primitives are the types of Edm that are not text.
var primitives = map[string]data.Type{
	"Edm.Boolean": {Kind: data.Bool},
	"Edm.Byte":    {Kind: data.Int, Min: data.IntValue(0), Max: data.IntValue(255)},
	"Edm.SByte":   data.IntType(8), "Edm.Int16": data.IntType(16), "Edm.Int32": data.IntType(32), "Edm.Int64": {Kind: data.Int},
	"Edm.Decimal": {Kind: data.Decimal}, "Edm.Double": {Kind: data.Float}, "Edm.Single": {Kind: data.Float, Single: true},
	"Edm.Date": {Kind: data.Date}, "Edm.DateTimeOffset": {Kind: data.Instant},
	"Edm.Guid": {Kind: data.UUID}, "Edm.Binary": {Kind: data.Bytes},
}

// widestDecimal stands for the precision of a decimal that has only a scale.
const widestDecimal = 38

func newColumn(p *csdl.Property, d *dialect) *column {
	c := &column{Field: data.Field{Name: p.Name, Type: primitives[p.Type]}, edm: p.Type, dialect: d}
	switch {
	case c.Kind == data.Bytes:
		c.Length = max(p.MaxLength, 0)
	// By the standard a decimal with no scale is whole, but no service means that.
	case c.Kind == data.Decimal && p.Scale != csdl.Unstated:
		c.Precision, c.Scale = cmp.Or(max(p.Precision, 0), widestDecimal), p.Scale
	case c.Kind == data.Instant:
		c.describeTime(p)
	case c.Kind == data.Null:
		c.describeText(p)
	}
	if d.blankTime != nil && !c.structured {
		c.describeBlank()
	} else {
		c.NotNull = p.NotNull
	}
	return c
}

func (c *column) describeTime(p *csdl.Property) {
	const nanoDigits = 9
	d := c.dialect
	if d.noonDates && p.DateOnly {
		c.Kind, c.NoonDates = data.Date, true
		return
	}
	c.NoonDates = d.noonDates && strings.Contains(p.Name, "Date") && !strings.Contains(p.Name, "Time")
	c.DropsFraction = d.dropsFraction
	if p.Precision != csdl.Unstated && p.Precision < nanoDigits {
		c.Tick = time.Second
		for range p.Precision {
			c.Tick /= 10
		}
	}
}

func (c *column) describeText(p *csdl.Property) {
	c.Kind = data.Text
	switch {
	case p.Enum != nil:
		c.enum = newEnum(p.Enum, c.dialect.plainEnums)
		c.Check, c.EmptyIsNull = c.enum.check, true
	case p.Type == "Edm.TimeOfDay":
		c.Check, c.EmptyIsNull = checkTimeOfDay, true
	case p.Type == "Edm.Duration":
		c.Check, c.EmptyIsNull = checkDuration, true
	case p.Type == "Edm.String":
		d := c.dialect
		c.Length, c.FoldsCase, c.PadsSpace, c.UTF16 = max(p.MaxLength, 0), d.foldsCase, d.foldsCase, d.foldsCase
		c.describeRewriting(p)
	default:
		c.structured, c.Check, c.EmptyIsNull = true, checkJSON, true
	}
}

// describeRewriting goes by a text's name and length, since the metadata does not say that it is stored in another form.
func (c *column) describeRewriting(p *csdl.Property) {
	switch d := c.dialect; {
	case d.codeNames != nil && d.codeNames.MatchString(p.Name):
		c.Check, c.Stores = trimCode, capitals
	case slices.Contains(d.codeLengths, p.MaxLength):
		c.Stores, c.StoresIsGuess = capitals, true
	case d.languageNames != nil && d.languageNames.MatchString(p.Name):
		c.Stores = languageTag
	}
}

// describeBlank says what stands for null in a product that has none.
func (c *column) describeBlank() {
	switch {
	case c.enum != nil:
		c.blank, c.readsAsNull = c.enum.blank()
	case c.edm == "Edm.String":
		c.blank, c.readsAsNull, c.EmptyIsNull = data.TextValue(""), true, true
	case c.Kind.IsTime():
		c.blank, c.readsAsNull = data.TimeValue(c.Kind, *c.dialect.blankTime), true
		c.Check = c.checkBlank
	case c.Kind == data.UUID:
		c.blank, c.readsAsNull = data.UUIDValue(uuid.Nil), true
		c.Check = c.checkBlank
	case c.edm == "Edm.TimeOfDay":
		c.blank = data.TextValue("00:00:00")
	case c.edm == "Edm.Duration":
		c.blank = data.TextValue("PT0S")
	case c.Kind == data.Bytes:
		c.blank = data.BytesValue(nil)
	case c.Kind == data.Bool:
		c.blank = data.BoolValue(false)
	case c.Kind == data.Int:
		c.blank = data.IntValue(0)
	case c.Kind == data.Decimal:
		c.blank = data.DecimalValue("0")
	case c.Kind == data.Float:
		c.blank = data.FloatValue(0)
	}
	if !c.readsAsNull && !c.blank.Absent() {
		c.Stores = c.orBlank
	}
}

func (c *column) orBlank(v data.Value) data.Value {
	if v.Kind() == data.Null {
		return c.blank
	}
	return v
}

func (c *column) checkBlank(v data.Value) (data.Value, error) { return c.orNull(v), nil }

// orNull returns null for a blank, and any other value as it is.
func (c *column) orNull(v data.Value) data.Value {
	switch {
	case !c.readsAsNull:
	case v.Equal(c.blank):
		return data.Value{}
	case c.dialect.noonDates && v.Kind() == data.Instant && v.Time().Equal(c.dialect.blankTime.Add(noon)):
		return data.Value{}
	}
	return v
}

// capitals returns text as Business Central stores it in a field of type Code.
func capitals(v data.Value) data.Value {
	if v.Kind() != data.Text {
		return v
	}
	return orEmpty(strings.ToUpper(strings.Trim(v.Raw(), " ")))
}

func languageTag(v data.Value) data.Value {
	language, region, hasRegion := strings.Cut(v.Raw(), "-")
	if !hasRegion {
		return orEmpty(strings.ToLower(language))
	}
	return data.TextValue(strings.ToLower(language) + "-" + strings.ToUpper(region))
}

// trimCode drops the spaces that the service would, so that two keys which it cannot tell apart are one.
func trimCode(v data.Value) (data.Value, error) { return orEmpty(strings.Trim(v.Raw(), " ")), nil }

func orEmpty(text string) data.Value {
	if text == "" {
		return data.Value{}
	}
	return data.TextValue(text)
}

func checkTimeOfDay(v data.Value) (data.Value, error) {
	for _, layout := range []string{time.TimeOnly, "15:04"} {
		t, err := time.Parse(layout, strings.TrimSpace(v.Raw()))
		if err == nil {
			return data.TextValue(t.Format(time.TimeOnly + ".999999999")), nil
		}
	}
	return v, fault.Rowf("not a time of day, such as 14:30:00")
}

var duration = regexp.MustCompile(`^-?P(\d+D)?(T(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?$`)

func checkDuration(v data.Value) (data.Value, error) {
	if !duration.MatchString(v.Raw()) {
		return v, fault.Rowf("not a duration, such as P1DT2H30M")
	}
	return v, nil
}

// checkJSON gives a structured value one spelling, in which its numbers keep their digits.
func checkJSON(v data.Value) (data.Value, error) {
	text := jsontext.Value(v.Raw())
	err := text.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false))
	if err != nil {
		return v, fault.Rowf("not JSON, which the property takes")
	}
	return data.TextValue(string(text)), nil
}
