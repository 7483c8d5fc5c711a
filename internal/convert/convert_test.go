package convert

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

func typed(name string) data.Type {
	t, _ := data.ParseType(name)
	return t
}

// outcome is the converted value, or "!" and the error.
func outcome(to data.Type, o Options, v data.Value) string {
	got, err := New(data.Field{Type: to}, o).Convert(v)
	switch {
	case err != nil:
		return "!" + err.Error()
	case got.Absent():
		return "null"
	}
	return got.String()
}

func matches(got, want string) bool {
	phrase, fails := strings.CutPrefix(want, "!")
	return got == want || fails && strings.HasPrefix(got, "!") && strings.Contains(got, phrase)
}

func TestTextInTheUsualSpellings(t *testing.T) {
	for name, cases := range map[string]map[string]string{
		"int": {
			"00417": "417", " +12 ": "12", "12.0": "12", "1 234": "1234", "1,234,567": "1234567", "1.234.567": "1234567", "12,34,567": "1234567",
			"1'234": "1234", "(5)": "-5", "5-": "-5", "−5": "-5", "1e3": "1000", "": "null", "  ": "null", "1,234": "!two ways", "1.000": "!two ways",
			"12.5": "!whole", "2147483648": "!out of range", "12,34": "!whole", "1,23,4": "!not a number", "$5": "!not a number", "-": "!not a number", "0x10": "!not a number",
		},
		"bigint": {"9223372036854775807": "9223372036854775807", "9223372036854775808": "!out of range", "1e400": "!out of range", "1e401": "!not a number"},
		"decimal(6,2)": {
			"1234.50": "1234.5", "1.234,5": "1234.5", "1,234.5": "1234.5", "0,5": "0.5", ".5": "0.5", "-0.00": "0", "1.5E-1": "0.15", "0.120": "0.12",
			"0.125": "!decimal places", "12345": "!4 digits before", "NaN": "!not a number", "5%": "!not a number",
		},
		"float": {"0.1": "0.1", "0.10000000000000001": "0.1", "1e21": "1e+21", "9007199254740993": "!more digits", "1e309": "!more digits", "1e-400": "!more digits"},
		"bool":  {"YES": "true", " n ": "false", "1": "true", "0.0": "false", "True": "true", "2": "!yes/no", "maybe": "!yes/no"},
		"date": {
			"2026-04-03": "2026-04-03", "2026/4/3": "2026-04-03", "20260403": "2026-04-03", "25/04/2026": "2026-04-25", "4/25/2026": "2026-04-25",
			"03.04.2026": "2026-04-03", "3 April 2026": "2026-04-03", "03-apr-2026": "2026-04-03", "Apr 3, 2026": "2026-04-03", "04/04/2026": "2026-04-04",
			"2026-04-03 00:00:00": "2026-04-03", "2026-04-03T00:00:00+02:00": "2026-04-03", "03/04/2026": "!two ways", "03/04/26": "!two digits",
			"2026-02-30": "!not a date", "0000-00-00": "!not a date", "2026-04-03 10:00": "!time of day", "46115": "!not a date", "April": "!not a date",
		},
		"timestamp": {
			"2026-04-03T02:30:00.123456789": "2026-04-03T02:30:00.123456789", "2026-04-03 2:30 PM": "2026-04-03T14:30:00", "4/25/2026 12:05:01 am": "2026-04-25T00:05:01",
			"2026-04-03": "2026-04-03T00:00:00", "2026-04-03T02:30:00Z": "2026-04-03T02:30:00", "2026-04-03T02:30:00+02:00": "!has an offset",
			"Jan  2 2026  9:00AM": "2026-01-02T09:00:00", "Dec 12 2026 12:30:05:123PM": "2026-12-12T12:30:05.123", "Jan  2 2026  9:00:00:5AM": "!not a date",
			"2026-04-03 24:00": "!not a date", "2026-04-03 02:30:00.1234567891": "!not a date", "2026-04-03 13:00 PM": "!not a date",
		},
		"timestamptz": {
			"2026-04-03 02:30:00+02": "2026-04-03T00:30:00Z", "2026-04-03T02:30:00-0530": "2026-04-03T08:00:00Z", "2026-04-03 02:30 UTC": "2026-04-03T02:30:00Z",
			"2026-04-03 02:30": "!set timezone", "2026-04-03 02:30 CET": "!not a date",
		},
		"uuid":  {"{00112233-4455-6677-8899-AABBCCDDEEFF}": "00112233-4455-6677-8899-aabbccddeeff", "0011": "!UUID"},
		"bytes": {"AAH/": "AAH/", `\x0001ff`: "AAH/", "": "", "not base64": "!binary"},
		"text":  {"": "", " 007 ": " 007 "},
	} {
		for text, want := range cases {
			if got := outcome(typed(name), Options{}, data.TextValue(text)); !matches(got, want) {
				t.Errorf("%q as %s = %s, want %s", text, name, got, want)
			}
		}
	}
}

func TestLimitsZonesAndChoices(t *testing.T) {
	oslo, err := time.LoadLocation("Europe/Oslo")
	if err != nil {
		t.Skip(err)
	}
	text := data.TextValue
	choices := []data.Choice{{Number: 1, Labels: []string{"Design, Direction"}}, {Number: 2, Labels: []string{"1", "Two"}}, {Number: 3, Labels: []string{"Design"}}}
	for _, tc := range []struct {
		to   data.Type
		v    data.Value
		want string
	}{
		{typed("timestamptz"), text("2026-07-01 12:00"), "2026-07-01T10:00:00Z"},
		{typed("timestamptz"), text("2026-03-29 02:30"), "!skipped"},
		{typed("timestamptz"), text("2026-10-25 02:30"), "!twice"},
		{typed("timestamptz"), text("2026-10-25 03:00"), "2026-10-25T02:00:00Z"},
		{typed("timestamp"), text("2026-07-01T10:00:00Z"), "2026-07-01T12:00:00"},
		{typed("date"), text("2026-06-30T22:00:00Z"), "2026-07-01"},
		{data.Type{Kind: data.DateTime, Tick: time.Microsecond}, text("2026-01-01 00:00:00.0000001"), "!finer"},
		{data.Type{Kind: data.DateTime, DropsFraction: true}, text("1969-12-31 23:59:59.9"), "1969-12-31T23:59:59"},
		{data.Type{Kind: data.Text, Length: 2}, text("🚢é"), "🚢é"},
		{data.Type{Kind: data.Text, Length: 2, UTF16: true}, text("🚢é"), "!it has 3"},
		{data.Type{Kind: data.Text, EmptyIsNull: true}, text(""), "null"},
		{data.Type{Kind: data.Float, Single: true}, text("16777217"), "!more digits"},
		{data.Type{Kind: data.Decimal, Max: data.IntValue(10)}, text("10.0000000000000000000001"), "!above 10"},
		{typed("decimal(9,2)"), data.FloatValue(32.38), "32.38"},
		{typed("decimal(9,2)"), data.FloatValue(0.1 + 0.7000000000000001 - 1e-9), "!decimal places"},
		{typed("float"), data.IntValue(1<<53 + 1), "!more digits"},
		{typed("text"), data.BytesValue([]byte{1}), "!cannot become"},
		{typed("int"), data.BadValue("division by zero", ""), "!division by zero"},
		{data.Type{Kind: data.Int, Choices: choices}, text(" two"), "2"},
		{data.Type{Kind: data.Int, Choices: choices}, data.FloatValue(3), "3"},
		{data.Type{Kind: data.Int, Choices: choices}, text("1"), "!several choices"},
		{data.Type{Kind: data.Int, Choices: choices}, text("Desing"), `!did you mean "Design"`},
		{data.Type{Kind: data.Text, Choices: choices}, text("3, Design, Direction,two,2"), "1,2,3"},
		{data.Type{Kind: data.Text, Choices: choices}, text("Two; Design, Direction"), "1,2"},
		{data.Type{Kind: data.Text, Choices: choices}, text("Two;;Design"), "!not a choice"},
	} {
		if got := outcome(tc.to, Options{Zone: oslo}, tc.v); !matches(got, tc.want) {
			t.Errorf("%q as %s = %s, want %s", tc.v, tc.to, got, tc.want)
		}
	}
}

func TestTheColumnDecidesASpelling(t *testing.T) {
	for _, tc := range []struct {
		typ         string
		column      []string // the first has two readings
		commaLikely bool
		want        string
	}{
		{"date", []string{"03/04/2026", "2026-01-13", "13/04/2026"}, false, "2026-04-03"},
		{"date", []string{"03/04/2026", "04/13/2026"}, false, "2026-03-04"},
		{"date", []string{"03/04/2026", "05/05/2026"}, false, "!date_order"},
		{"date", []string{"03/04/2026", "13/04/2026", "04/13/2026"}, false, "!holds both"},
		{"decimal(9,3)", []string{"1,234", "0.5"}, false, "1234"},
		{"decimal(9,3)", []string{"1,234", "0,5"}, false, "1.234"},
		{"decimal(9,3)", []string{"1.234", "1.000,5"}, false, "1234"},
		{"decimal(9,3)", []string{"1,234", "7"}, false, "!set decimal"},
		{"decimal(9,3)", []string{"1.234", "7"}, false, "1.234"},
		{"decimal(9,3)", []string{"1.234", "7"}, true, "!set decimal"},
	} {
		c := New(data.Field{Type: typed(tc.typ)}, Options{})
		var column data.Column
		for _, s := range tc.column {
			column.Append(data.TextValue(s))
		}
		got := ""
		if err := c.Decide(tc.column[0], tc.commaLikely, func(yield func(*data.Column, error) bool) { yield(&column, nil) }); fault.Is(err, fault.Invalid) {
			got = "!" + err.Error()
		} else if v, err := c.Convert(column.At(0)); err == nil {
			got = v.String()
		}
		if !matches(got, tc.want) {
			t.Errorf("%q = %s, want %s", tc.column, got, tc.want)
		}
	}
}

func TestNewestNeverComparesAsText(t *testing.T) {
	for _, pair := range [][2]string{{"9", "10"}, {"-1.5", "-1.25"}, {"2026-01-01T12:00:00+05:00", "2026-01-01 08:00:00Z"}, {"2026-01-01 9:00", "2026-01-01 10:00"}} {
		a, aOK := Rank(data.TextValue(pair[0]))
		b, bOK := Rank(data.TextValue(pair[1]))
		if !aOK || !bOK || a.Compare(b) >= 0 {
			t.Errorf("%q does not rank below %q", pair[0], pair[1])
		}
	}
	if _, ok := Rank(data.TextValue("03/04/2026")); ok {
		t.Error("a date with two readings has a rank")
	}
}

func TestTheStandardSpellingReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seconds := rapid.Int64Range(-62135596800, 253402300799)
		v := rapid.OneOf(
			rapid.Map(rapid.Int64(), data.IntValue),
			rapid.Map(rapid.Float64Range(-1e300, 1e300), data.FloatValue),
			rapid.Map(rapid.StringMatching(`-?[1-9][0-9]{0,40}(\.[0-9]{1,40})?`), data.DecimalValue),
			rapid.Map(seconds, func(s int64) data.Value { return data.TimeValue(data.Date, time.Unix(s, 0).UTC()) }),
			rapid.Map(seconds, func(s int64) data.Value { return data.UnixValue(data.Instant, s, int(s&0xfffffff)) }),
		).Draw(t, "value")
		got, err := New(data.Field{Type: data.Type{Kind: v.Kind()}}, Options{DecimalMark: '.'}).Convert(data.TextValue(v.String()))
		if err != nil || !got.Equal(v) {
			t.Fatalf("%s read back as %s, %v", v, got, err)
		}
	})
}

// Whatever text is taken, its standard spelling is taken as the same value.
func FuzzText(f *testing.F) {
	for _, s := range []string{"(1.234,5e-2)", "Apr 3, 2026 2:30:01.5 PM +02:00", "20260403T10:00Z", "1 234"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for _, kind := range []data.Kind{data.Int, data.Decimal, data.Float, data.Bool, data.Date, data.DateTime} {
			v, err := New(data.Field{Type: data.Type{Kind: kind}}, Options{}).Convert(data.TextValue(s))
			if err != nil || len(v.String()) > 300 {
				continue
			}
			if again, err := New(data.Field{Type: data.Type{Kind: kind}}, Options{DecimalMark: '.'}).Convert(data.TextValue(v.String())); err != nil || !again.Equal(v) {
				t.Errorf("%q is the %s %q, which reads as %q, %v", s, kind, v, again, err)
			}
		}
	})
}
