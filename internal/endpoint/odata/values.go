package odata

import (
	"encoding/base64"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/webapi"
	"github.com/sluice/sluice/internal/format/jsonl"
)

const noon = 12 * time.Hour

// parse returns the cell for a property of an answer. A blank is null.
func (c *column) parse(raw jsontext.Value) data.Value { return c.orNull(c.parseStored(raw)) }

// parseStored leaves a blank as it is. It takes a number with or without quotes.
func (c *column) parseStored(raw jsontext.Value) data.Value {
	if len(raw) == 0 || raw.Kind() == 'n' {
		return data.Value{}
	}
	text := []byte(raw)
	if raw.Kind() == '"' && !c.structured {
		var err error
		text, err = jsontext.AppendUnquote(make([]byte, 0, len(raw)), raw)
		if err != nil {
			return data.BadValue("the text holds half of a character", strings.ToValidUTF8(string(text), "\ufffd"))
		}
	}
	v, err := c.fromText(data.Borrow(data.Text, text))
	if err != nil {
		return data.BadValue("the service gave a value that is not of type "+c.edm, string(text))
	}
	return v
}

// notFinite has the standard's words for the floats that JSON lacks.
var notFinite = map[string]float64{"INF": math.Inf(1), "-INF": math.Inf(-1), "NaN": math.NaN()}

func (c *column) fromText(v data.Value) (data.Value, error) {
	switch special, isSpecial := notFinite[v.Raw()]; {
	case c.enum != nil:
		return c.enum.read(v), nil
	case c.edm == "Edm.String", c.edm == "Edm.Duration":
		return v, nil
	case c.Kind == data.Text:
		return c.Check(v)
	case c.Kind == data.Float && isSpecial:
		return data.FloatValue(special), nil
	case c.Single:
		f, err := strconv.ParseFloat(v.Raw(), 32)
		if err != nil {
			return v, err
		}
		return convert.New(data.Field{Type: c.Type}, convert.Options{}).Convert(data.FloatValue(f))
	case c.Kind == data.Bytes:
		content, err := base64.RawURLEncoding.DecodeString(toURLAlphabet.Replace(v.Raw()))
		return data.BytesValue(content), err
	case c.Kind == data.Date && c.NoonDates:
		instant, err := convert.Plain(data.Instant).Convert(v)
		return data.TimeValue(data.Date, instant.Time()), err
	}
	return convert.Plain(c.Kind).Convert(v)
}

var toURLAlphabet = strings.NewReplacer("+", "-", "/", "_", "=", "")

// spell returns a value that is not null as the service writes it, without quotes.
func (c *column) spell(v data.Value) string {
	switch {
	case c.enum != nil:
		return c.enum.members(v.Raw())
	case c.Kind == data.Date && c.NoonDates:
		return v.Time().Add(noon).Format(time.RFC3339)
	case c.Kind == data.Bytes && !c.dialect.plainBase64:
		return base64.URLEncoding.EncodeToString([]byte(v.Raw()))
	case v.Kind() == data.Float && math.IsInf(v.Float(), 0):
		return strings.TrimPrefix(strings.ToUpper(v.String()), "+")
	case v.Kind() == data.Float && c.Single:
		return strconv.FormatFloat(v.Float(), 'f', -1, 32)
	}
	return v.String()
}

// appendValue appends a cell as JSON.
func (c *column) appendValue(b []byte, v data.Value) []byte {
	v = c.orBlank(v)
	switch isFinite := v.Kind() != data.Float || !math.IsInf(v.Float(), 0) && !math.IsNaN(v.Float()); {
	case v.Absent():
		return append(b, "null"...)
	case v.Kind() == data.Bool, v.Kind().IsNumber() && isFinite:
		return append(b, c.spell(v)...)
	case c.structured:
		return append(b, v.Raw()...)
	}
	return jsonl.AppendValue(b, data.TextValue(c.spell(v)))
}

// literal returns a value as a filter or a key takes it, not yet escaped.
func (c *column) literal(v data.Value) string {
	switch text := c.spell(v); {
	case v.Absent():
		return "null"
	case c.enum != nil && !c.dialect.plainEnums:
		return c.enum.Name + webapi.Literal(text)
	case c.edm == "Edm.Duration":
		return "duration" + webapi.Literal(text)
	case c.Kind == data.Bytes:
		return "binary" + webapi.Literal(text)
	case c.edm == "Edm.TimeOfDay" && timeOfDay.MatchString(text), v.Kind() != data.Text && v.Kind() != data.Bad:
		return text
	default:
		return webapi.Literal(text)
	}
}

var timeOfDay = regexp.MustCompile(`^[0-9:.]+$`)
