package convert

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/data"
)

func TestAShortCutGivesWhatTheLongWayDoes(t *testing.T) {
	day := func(k data.Kind, nanos int) data.Value {
		return data.TimeValue(k, time.Date(2024, 2, 29, 0, 0, 0, nanos, time.UTC))
	}
	types := []data.Type{
		{Kind: data.Bool},
		{Kind: data.Int},
		{Kind: data.Int, Precision: 2},
		{Kind: data.Int, Min: data.IntValue(-9), Max: data.IntValue(10)},
		{Kind: data.Int, Max: data.DecimalValue("9.5")},
		{Kind: data.Decimal},
		{Kind: data.Decimal, Max: data.IntValue(10)},
		{Kind: data.Decimal, Precision: 5, Scale: 3},
		{Kind: data.Decimal, Precision: 3, Scale: 3},
		{Kind: data.Decimal, Precision: 4, Scale: 1, KeepsZeros: true},
	}
	for _, k := range []data.Kind{data.Date, data.DateTime, data.Instant} {
		types = append(types, data.Type{Kind: k}, data.Type{Kind: k, NoonDates: true}, data.Type{Kind: k, Tick: time.Minute},
			data.Type{Kind: k, Tick: time.Microsecond, Min: day(k, 1)}, data.Type{Kind: k, Max: day(k, 0)})
	}
	var converters []*Converter
	for _, to := range types {
		for _, o := range []Options{{}, {DecimalMark: '.', Zone: time.UTC}, {DecimalMark: ',', Zone: time.FixedZone("east", 3600)}} {
			converters = append(converters, New(data.Field{Type: to}, o))
		}
	}
	values := rapid.OneOf(
		rapid.Map(rapid.OneOf(
			rapid.StringMatching(`-?[019]{0,4}([.,][019]{0,4})?`),
			rapid.StringMatching(`-?9{17,20}|true|false|TRUE|t| 1|1e2|1\.2\.3`),
			rapid.StringMatching(`(000[01]|1969|202[34]|9999)-(0[0-3]|12|13)-(0[01]|2[89]|3[01])([T ](00|23|24):(00|59|60):(00|59|60)(Z|z|\.5|\+01)?)?`),
		), data.TextValue),
		rapid.Map(rapid.StringMatching(`-?(0|[19][09]{0,3})(\.[019]{1,4})?`), data.DecimalValue),
		rapid.Map(rapid.Int64Range(-12, 12), data.IntValue),
		rapid.SampledFrom([]data.Value{{}, data.UnsetValue(), data.BoolValue(true), data.BytesValue([]byte("true")), data.FloatValue(1), day(data.Instant, 5)}),
	)
	taken := 0
	rapid.Check(t, func(t *rapid.T) {
		for _, v := range rapid.SliceOfN(values, 50, 50).Draw(t, "values") {
			for _, c := range converters {
				long := *c
				long.usual = nil
				got, err := c.Convert(v)
				want, wantErr := long.Convert(v)
				if fmt.Sprint(err) != fmt.Sprint(wantErr) || err == nil && got != want {
					t.Fatalf("%q as %+v with %+v is %q, %v; want %q, %v", v, c.to.Type, c.opts, got, err, want, wantErr)
				}
				if c.usual != nil && err == nil {
					taken++
				}
			}
		}
	})
	if taken == 0 {
		t.Error("no short cut was tried")
	}
}

func FuzzUsualISO(f *testing.F) {
	for _, s := range []string{
		"2024-02-29", "2023-02-29", "1900-02-29", "2000-02-29 23:59:59", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59", "20x6-01-01", "x026-01-01",
		"2026-04-31", "2026-01-01T24:00:00", "2026-01-01T00:x0:00", "2026-01-01T00:00:60", "0000-01-01", "2026-01-01T00:00:00z",
	} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		seconds, zoned, ok := usualISO(s)
		for _, layout := range []string{time.DateOnly, time.DateTime, time.DateTime + "Z", "2006-01-02T15:04:05", "2006-01-02T15:04:05Z"} {
			want, err := time.Parse(layout, s)
			if err != nil || want.Format(layout) != s || want.Year() == 0 {
				continue
			}
			if !ok || seconds != want.Unix() || zoned != (s[len(s)-1] == 'Z') {
				t.Fatalf("%q is %d, zoned %t, ok %t; want %d", s, seconds, zoned, ok, want.Unix())
			}
			return
		}
		if ok {
			t.Fatalf("%q was taken", s)
		}
	})
}

func TestEveryDayStartsWhenTheLibrarySays(t *testing.T) {
	for day := time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() < 10000; day = day.Add(24 * time.Hour) {
		year, month, n := day.Date()
		if got, ok := civil(year, int(month), n); !ok || got != day.Unix() {
			t.Fatalf("%v starts at %d, %t", day, got, ok)
		}
	}
}
