package csv

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
)

// transcript is all that a reading gives: each batch's rows, lines and rejects, the notes and the error.
func transcript(content string, o options, columns []int) string {
	var out strings.Builder
	f := format.File{Name: "in", Content: strings.NewReader(content), Size: int64(len(content)), Options: o}
	f.Note = func(note string) { fmt.Fprintln(&out, note) }
	table, err := Open(f)
	if err == nil && len(table.Schema) == 3 {
		err = table.Each(f, columns, func(b *data.Batch) error {
			for i, origin := range b.Origins {
				fmt.Fprint(&out, origin.Line)
				for _, v := range b.Row(i, nil) {
					fmt.Fprintf(&out, " %d%q", v.Kind(), v.Raw())
				}
				out.WriteByte('\n')
			}
			fmt.Fprintln(&out, "batch", b.Rejects)
			return nil
		})
	}
	return fmt.Sprint(out.String(), err)
}

// checkPlainLines compares the reading of some rows under a header with one that parses every record.
func checkPlainLines(t rapid.TB, rows string, o options, columns []int) {
	o.Delimiter, o.HeaderRow = ",", 1
	content := "a,b,c\n" + rows + strings.Repeat("last,of,all\n", 6)
	got := transcript(content, o, columns)
	splitsPlain = false
	want := transcript(content, o, columns)
	splitsPlain = true
	if got != want {
		t.Fatalf("got\n%.2000s\nwant\n%.2000s", got, want)
	}
}

func TestPlainLinesReadAsAnyOthers(t *testing.T) {
	usual := rapid.SampledFrom([]string{"x", "12", "", "NULL", "é", `"q"`, `""`, `"NULL"`, `"1,2"`, strings.Repeat("w", 61), `"` + strings.Repeat("v,", 70) + `"`})
	odd := rapid.SampledFrom([]string{"a", "b", "c", " ", "-", `"`, `x"y`, `"x""y"`, `"x"y`, `"x"y"`, `"x\"`, "'s,t'", "\"x\ny\"", "x\ry", ",", "\xff", "(2 rows)"})
	rapid.Check(t, func(t *rapid.T) {
		var rows strings.Builder
		end := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end")
		for range rapid.IntRange(1, 30).Draw(t, "rows") {
			cells := rapid.SliceOfN(usual, 3, 3).Draw(t, "cells")
			lineEnd := end
			switch rapid.IntRange(0, 12).Draw(t, "oddity") {
			case 10:
				cells[rapid.IntRange(0, 2).Draw(t, "where")] = odd.Draw(t, "cell")
			case 11:
				cells = rapid.SliceOfN(odd, 0, 4).Draw(t, "cells")
			case 12:
				lineEnd = rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "end")
			}
			rows.WriteString(strings.Join(cells, ",") + lineEnd)
		}
		o := rapid.SampledFrom([]options{{}, {Quote: `"`}, {Quote: "'"}, {Quote: format.NoQuote}, {Escape: '\\'}, {Nulls: []string{"NULL"}}, {FooterRows: new(7)}}).Draw(t, "options")
		columns := rapid.SampledFrom([][]int{{0, 1, 2}, {2, 0}, {}}).Draw(t, "columns")
		checkPlainLines(t, strings.Repeat(rows.String(), rapid.SampledFrom([]int{1, 2, 2, 2, 2, 200}).Draw(t, "times")), o, columns)
	})
}

func FuzzPlainLines(f *testing.F) {
	f.Add("1,\"2\",3\r\n4,\"5,\",\r\n\"\",\"7\"\"\",8\n")
	f.Fuzz(func(t *testing.T, rows string) { checkPlainLines(t, rows, options{}, []int{0, 1, 2}) })
}
