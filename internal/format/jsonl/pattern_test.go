package jsonl

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/formattest"
)

// checkPatterns compares a reading that learns a pattern from every line with one that learns none.
func checkPatterns(t rapid.TB, content string, o format.Options) {
	defer func(usual int) { learnEvery = usual }(learnEvery)
	read := func(every int) string {
		learnEvery = every
		r, err := formattest.Read(Open, content+strings.Repeat("\n", slack), o)
		if err != nil {
			return err.Error()
		}
		all := r.String()
		for i := range r.Len() {
			for _, v := range r.Row(i, nil) {
				all += fmt.Sprint(" ", int(v.Kind()))
			}
		}
		return all
	}
	if got, want := read(1), read(0); got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}

func TestLinesThatMatchAPatternReadAsAnyOthers(t *testing.T) {
	shapes := rapid.SampledFrom([]string{
		`{"a":%s,"b":%s}`, `{"a": %s, "b": %s}`, ` {"b":%s,"a":%s} `, `{"a":%s,"c":{"d":%s}}`, `{"a":%s,"a":%s}`, `{"a":%s,"c":[%s]}`, `[%s,%s]`, "\ufeff" + `{"a":%s,"b":%s}`,
		`{"a":%s,"a key that is longer than three words, 1":%s}`, `{"a":%s,"a key that is longer than three words, 2":%s}`, `{"a":%s,"b":%s}}`, `{"a":%s,"b":%s`,
	})
	kinds := [][]string{
		{`"x"`, `""`, `"é"`, `"NULL"`, `"longer than a word, or two"`, "null"},
		{"0", "-7", "999999999999999999", "null"},
		{"0", "12", "-0.50", "3.25", "null"},
		{"true", "false", "null"},
	}
	odd := rapid.SampledFrom([]string{
		`"a\"b"`, `"\u00e9"`, `"\x"`, "\"\t\"", "\"\xff\"", `"open`, "-0", "01", "1.", ".5", "-", "1e2", "1.5E-1", "9223372036854775808", "9223372036854775807",
		"NaN", "nulls", "truefalse", "tru", "{}", "[1]", "", "1 ", `"x"`, "2.5", "true",
	})
	rapid.Check(t, func(t *rapid.T) {
		var content strings.Builder
		columns := rapid.SliceOfN(rapid.SampledFrom(kinds), 2, 2).Draw(t, "kinds")
		for range rapid.IntRange(1, 4).Draw(t, "shapes") {
			shape := shapes.Draw(t, "shape") + rapid.SampledFrom([]string{"\n", "\n", "\r\n", "\r", "\n\n"}).Draw(t, "end")
			for range rapid.IntRange(1, 8).Draw(t, "lines") {
				values := []any{rapid.SampledFrom(columns[0]).Draw(t, "a"), rapid.SampledFrom(columns[1]).Draw(t, "b")}
				if i := rapid.IntRange(0, 7).Draw(t, "oddity"); i >= 6 {
					values[i-6] = odd.Draw(t, "odd")
				}
				fmt.Fprintf(&content, shape, values...)
			}
		}
		named := []format.Column{{Name: "a", Path: "a"}, {Name: "again", Path: "a"}, {Name: "first", Path: "c[0]"}}
		whole := []format.Column{{Name: "c", Path: "c"}, {Name: "b", Path: "b"}}
		checkPatterns(t, content.String(), rapid.SampledFrom([]format.Options{{}, {Nulls: []string{"NULL", "0"}}, {Columns: named}, {Columns: whole}}).Draw(t, "options"))
	})
}

func FuzzPatterns(f *testing.F) {
	f.Add("{\"a\":1,\"b\":{\"c\":\"x\"}}\n{\"a\":-2.50,\"b\":{\"c\":null}}\n{\"a\":true,\"b\":{\"c\":\"é\"}}\n")
	f.Fuzz(func(t *testing.T, content string) { checkPatterns(t, content, format.Options{}) })
}
