package data

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestTimesAreSpelledAsTheLibrarySpellsThem(t *testing.T) {
	check := func(t rapid.TB, v Value) {
		if got, want := v.String(), v.Time().Format(layouts[v.kind]); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	// The calendar repeats after 400 years.
	for day := range int64(146_100) {
		check(t, UnixValue(Date, day*secondsPerDay, 0))
	}
	const year1, year10000 = -62135596800, 253402300800
	rapid.Check(t, func(t *rapid.T) {
		seconds := rapid.OneOf(rapid.Int64Range(year1, year10000), rapid.Int64Range(year1-2, year1+2), rapid.Int64Range(year10000-2, year10000+2))
		nanos := rapid.IntRange(0, 999).Draw(t, "fraction") * int(rapid.SampledFrom([]time.Duration{0, 1, 1000, 1_001_001, 1e6}).Draw(t, "unit"))
		check(t, UnixValue(rapid.SampledFrom([]Kind{Date, DateTime, Instant}).Draw(t, "kind"), seconds.Draw(t, "seconds"), nanos))
	})
}

func valuesOf(c *Column) (values []Value) {
	for i := range c.Len() {
		values = append(values, c.At(i))
	}
	return values
}

var textOrNull = rapid.OneOf(rapid.Just(Value{}), rapid.Map(rapid.StringMatching(`[a-z]{0,3}|[a-z]{30,35}`), TextValue))

func TestCutsAreAppendedAsTheirValuesWouldBe(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var got Column
		var want []Value
		got.Grow(0, rapid.IntRange(0, 200).Draw(t, "room"))
		for range 2 {
			var text []byte
			var cuts []Cut
			step := rapid.IntRange(1, 3).Draw(t, "step")
			for i, v := range rapid.SliceOf(textOrNull).Draw(t, "values") {
				cuts = append(cuts, Cut{uint32(len(text)), uint32(len(v.s)), v.kind})
				text = append(text, v.s...)
				if i%step == 0 {
					want = append(want, v)
				}
			}
			got.AppendCuts(text, cuts, step)
		}
		if !slices.Equal(valuesOf(&got), want) {
			t.Fatalf("got %q, want %q", valuesOf(&got), want)
		}
	})
}

func TestMapLeavesItsColumnAlone(t *testing.T) {
	change := func(v Value) Value {
		switch {
		case v.s == "" || v.s[0] < 'f':
			return v
		case v.s[0] < 'k':
			return TextValue(v.s[:len(v.s)/2])
		case v.s[0] < 'p':
			return TextValue(v.s[1:])
		case v.s[0] < 'u':
			return TextValue(strings.ToUpper(v.s))
		}
		return IntValue(int64(len(v.s)))
	}
	rapid.Check(t, func(t *rapid.T) {
		var from Column
		var want []Value
		values := rapid.SliceOfN(textOrNull, 1, 30).Draw(t, "values")
		for _, v := range values {
			from.Append(v)
			want = append(want, change(v))
		}
		got, err := from.Map(func(v Value) (Value, error) { return change(v), nil })
		from.Append(TextValue("later"))
		if err != nil || !slices.Equal(valuesOf(&got), want) || !slices.Equal(valuesOf(&from)[:len(values)], values) {
			t.Fatalf("got %q, %v; want %q", valuesOf(&got), err, want)
		}
		if _, err := from.Map(func(v Value) (Value, error) { return v, ErrCorrupt }); !errors.Is(err, ErrCorrupt) {
			t.Fatalf("a failure gave %v", err)
		}
	})
}

func TestAJoinerServesBatchAfterBatch(t *testing.T) {
	bracket := func(b []byte, v Value) []byte { return append(append(b, '<'), v.s...) }
	rapid.Check(t, func(t *rapid.T) {
		var j Joiner
		for range 3 {
			j.Reset()
			want := make([]string, rapid.IntRange(1, 4).Draw(t, "rows"))
			for _, how := range rapid.SliceOfN(rapid.IntRange(0, 2), 0, 6).Draw(t, "parts") {
				var cells Column
				for range want {
					cells.Append(textOrNull.Draw(t, "cell"))
				}
				for i := range want {
					want[i] += []string{cells.At(0).s, cells.At(i).s, "<" + cells.At(i).s}[how]
				}
				switch how {
				case 0:
					j.Fixed(cells.At(0).s)
				case 1:
					j.Raw(&cells)
				case 2:
					j.Spelled(&cells, bracket)
				}
			}
			got := make([]byte, 0, 100)
			for i := range want {
				got = j.AppendRow(got, i)
			}
			if string(got) != strings.Join(want, "") {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

func TestColumnsInBulkHoldWhatTheirCellsDo(t *testing.T) {
	anyValue := rapid.OneOf(textOrNull, rapid.Map(rapid.Int64(), IntValue), rapid.Map(rapid.Float64(), FloatValue),
		rapid.SampledFrom([]Value{UnsetValue(), BoolValue(true), DecimalValue("1.50"), UnixValue(Instant, 1e9, 999_999_999), BytesValue(make([]byte, 70_000))}))
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.IntRange(1, 20).Draw(t, "rows")
		picks := rapid.SliceOf(rapid.Int32Range(0, int32(rows-1))).Draw(t, "picks")
		columns := make([]Column, 3)
		var packed []byte
		for c := range columns {
			from := rapid.SampledFrom([]*rapid.Generator[Value]{anyValue, textOrNull, rapid.Just(Value{}), rapid.Just(TextValue(""))}).Draw(t, "sort")
			for range rows {
				columns[c].Append(from.Draw(t, "value"))
			}
			if rapid.Bool().Draw(t, "taken") {
				columns[c].Append(BytesValue(make([]byte, 1000)))
				columns[c] = columns[c].Take(Span(0, rows))
			}
			packed = columns[c].AppendPacked(packed)
		}

		var picked, unpacked Column
		var want []Value
		for c := range columns {
			var p Packed
			packed = p.Open(packed)
			for _, pick := range picks {
				v := columns[c].At(int(pick))
				want = append(want, v)
				if p.At(int(pick)) != v || p.Widest() < cellBytes+len(v.s) {
					t.Fatalf("cell %d is packed as %q, at most %d wide; want %q", pick, p.At(int(pick)), p.Widest(), v)
				}
			}
			picked.AppendPicks(&columns[c], picks)
			unpacked.AppendUnpacked(&p, picks)
		}
		if len(packed) > 0 || !slices.Equal(valuesOf(&picked), want) || !slices.Equal(valuesOf(&unpacked), want) {
			t.Fatalf("picked %q and unpacked %q, want %q", valuesOf(&picked), valuesOf(&unpacked), want)
		}

		var encoded []byte
		for c := range columns {
			encoded = AppendValue(encoded, columns[c].At(0))
		}
		if got := AppendRow(make([]byte, 0, rapid.IntRange(0, 120).Draw(t, "room")), columns, 0); !slices.Equal(got, encoded) {
			t.Fatalf("the row is encoded as %q, want %q", got, encoded)
		}
	})
}
