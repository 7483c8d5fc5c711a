package csv

import (
	"bytes"
	standard "encoding/csv"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/formattest"
)

type options = format.Options

var cases = []formattest.Case{
	{Name: "null and empty text differ", In: "a,b\n,\"\"\n", Want: "a|b / 2: ∅|"},
	{Name: "semicolons with decimal commas", In: "a;b\n1,5;2,5\n", Want: "a|b / 2: 1,5|2,5"},
	{Name: "tabs", In: "a\tb\n1,2\t3", Want: "a|b / 2: 1,2|3"},
	{Name: "pipes", In: "a|b\nx|y\n", Want: "a|b / 2: x|y"},
	{Name: "Excel's sep line", In: "sep=^\r\na^b\r\n1^2\r\n", Want: "a|b / 3: 1|2"},
	{Name: "carriage returns alone", In: "a,b\r1,2\r3,4\r", Want: "a|b / 2: 1|2 / 3: 3|4"},
	{Name: "UTF-16 with a mark", In: "\xff\xfea\x00\t\x00b\x00\n\x00\xe9\x00\t\x002\x00", Want: "a|b / 2: é|2"},
	{Name: "UTF-16 without one", In: "a\x00,\x00b\x00", Err: "utf-16le"},
	{Name: "a named encoding", In: "a,b\n\x80,\xe9\n", Options: options{Encoding: "windows-1252"}, Want: "a|b / 2: €|é"},
	{Name: "bytes that are not UTF-8", In: "a,b\n1,2\n\xe9,3\n", Err: "in:3: the text is not valid UTF-8"},
	{Name: "such bytes in the header", In: "\xe9,b\n1,2\n", Err: "in:1: the text is not valid UTF-8"},
	{Name: "such bytes under a title", In: "Customers\n\nn\xe9,b\n1,2\n", Err: "in:3: the text is not valid UTF-8"},
	{Name: "bytes that the named encoding lacks", In: "a,b\n1,\x81\n", Options: options{Encoding: "shift_jis"}, Err: "in:2: the text is not valid shift_jis"},
	{Name: "an unknown encoding", In: "a", Options: options{Encoding: "klingon"}, Err: "unknown encoding"},
	{Name: "empty rows", In: "\na,b\n\n1,2\n,\n  \n3,4\n\n", Want: "a|b / 4: 1|2 / 7: 3|4"},
	{Name: "a title", In: "Sales, March\n\na;b;c\n1;2;3\n4;5;6\n", Want: "a|b|c / 4: 1|2|3 / 5: 4|5|6"},
	{Name: "a title padded by a spreadsheet", In: "Sales,,\nMarch,,\na,b,c\n1,2,3\n", Want: "a|b|c / 4: 1|2|3"},
	{Name: "a title and empty margins", In: ",Sales,,\n,a,b,\n,1,2,\n", Want: "a|b / 3: 1|2"},
	{Name: "empty columns do not make the header a title", In: "a,b,,,\nx,y,,,\nz,w,,,\n", Want: "a|b / 2: x|y / 3: z|w"},
	{Name: "an index column with no name", In: ",a\nx,y\nz,w\n", Want: "column1|a / 2: x|y / 3: z|w"},
	{Name: "a word above rows of words", In: "name\nQuillon,Mira\nHarsvik,Teo\n", Err: "header_row"},
	{Name: "a header above a ragged row of words", In: "name,city\nBrelmoor, Sons,York\n", Err: "in:1: this row could be a title"},
	{Name: "a title directly above years", In: "Sales,,\nregion,2025,2026\nNorth,1,2\n", Err: "header_row"},
	{Name: "header_row decides", In: "x,y\na,b\n1,2\n", Options: options{HeaderRow: 2}, Want: "a|b / 3: 1|2"},
	{Name: "header_row past the end", In: "a,b\n", Options: options{HeaderRow: 5}, Err: "no header row"},
	{Name: "two delimiters fit", In: "a,b;c\n1,2;3\n", Err: "set delimiter"},
	{Name: "spaces round the names", In: " a , b\n 1, 2\n3,4\n", Want: "a|b / 2:  1| 2 / 3: 3|4"},
	{Name: "a space after every delimiter", In: "a, b, c\n1, \"x, y\",  z\n2,, \n", Want: "a|b|c / 2: 1|x, y| z / 3: 2|∅|∅"},
	{Name: "except before quotes", In: "a, b\n1,\"x\"\n2, y\n", Want: "a|b / 2: 1|x / 3: 2|y"},
	{Name: "but not in the header", In: "a,\"b\"\n1, x\n", Want: "a|b / 2: 1| x"},
	{Name: "a name twice", In: "a,b,a\n", Err: "columns 1 and 3"},
	{Name: "a delimiter after each row", In: "a,b\n1,2,\n3,4,\n", Want: "a|b / 2: 1|2 / 3: 3|4"},
	{Name: "null words, where every cell is quoted", In: "\"a\",\"b\"\n\"NULL\",\"x\"\n", Options: options{Nulls: []string{"NULL"}}, Want: "a|b / 2: ∅|x"},
	{Name: "null words, unless quoted", In: "a,b\nNULL,\"NULL\"\n", Options: options{Nulls: []string{"NULL"}}, Want: "a|b / 2: ∅|NULL"},
	{Name: "lines count within quotes", In: "a,b\n\"x\r\ny\",1\n2,3\n", Want: "a|b / 2: x\r\ny|1 / 4: 2|3"},
	{
		Name: "ragged rows", In: "a,b\n1,2\n3\n4,5,6\n7,8\n",
		Want: "a|b / 2: 1|2 / 5: 7|8 / 3 rejected: the row has the wrong number of fields: it has 1 and the header has 2" +
			" / 4 rejected: the row has the wrong number of fields: it has 3 and the header has 2",
	},
	{Name: "text after a closing quote", In: "a,b\n\"x\"y,1\n2,3\n", Want: "a|b / 3: 2|3 / 2 rejected: " + causeDamaged + ": " + fixDamaged},
	{Name: "a quote left open", In: "a,b\n1,2\n3,\"x\n4,5\n", Err: "in:3: a quote opens"},
	{Name: "a quote left open until the next", In: "a,b\n1,\"x\n2,\"y\"\n", Err: "in:2: a quote opens"},
	{Name: "a quote left open after a field of two lines", In: "a,b\n\"x\ny\",\"z\n2,3\n", Err: "in:3: a quote opens"},
	{Name: "a quote left open in the header", In: "a,\"b\n1,2\n", Err: "in:1: a quote opens"},
	{Name: "stray quotes that join rows", In: "sku\tname\tqty\nA1\t\"Deluxe\t5\nA2\t3/4\"\t7\n", Err: "in:2: a quote here runs on to line 3"},
	{Name: "the same between commas", In: "sku,name\nA1,\"Deluxe\nA2,hose\nA3,3/4\"\n", Err: "set quote: none"},
	{Name: "and among words", In: "a|b\nx|\"y\n\nz|w\"\n", Err: "set quote: none"},
	{Name: "quotes as text", In: "a,b\n1,\"x\n2,y\"\n", Options: options{Quote: format.NoQuote}, Want: "a|b / 2: 1|\"x / 3: 2|y\""},
	{Name: "or as quotes", In: "a,b\n1,\"x\n2,y\"\n", Options: options{Quote: `"`}, Want: "a|b / 2: 1|x\n2,y"},
	{Name: "single quotes", In: "a,b\n'x,''y',\"\n", Options: options{Quote: "'"}, Want: "a|b / 2: x,'y|\""},
	{Name: "an address of two lines", In: "id,to,zip\n1,\"Elm St 1, Apt 2\nOslo 3, Norway\",150\n", Want: "id|to|zip / 2: 1|Elm St 1, Apt 2\nOslo 3, Norway|150"},
	{Name: "files joined end to end", In: "\ufeff\"a\",b\n1,2\n\ufeff\"a\",b\r\n3,4\r\na,b\r\n", Want: "a|b / 2: 1|2 / 4: 3|4", Note: "a repeat of the header, and 1 more"},
	{Name: "a header that ends in CRLF after lines that end in LF", In: "a,b\n1,2\na,b\r\n3,4\r\n,\r\n", Want: "a|b / 2: 1|2 / 4: 3|4"},
	{Name: "empty lines in one column", In: "a\r\nx\r\n\r\ny\r\n\r\n", Want: "a / 2: x / 4: y"},
	{Name: "as sqlcmd writes", In: "No,Name\n--,----\nC1,Alder\n\n(1 rows affected)\n", Want: "No|Name / 3: C1|Alder"},
	{Name: "no header, under a sep line", In: "sep=;\n1;2\n", Options: options{Headless: true}, Want: "column1|column2 / 2: 1|2"},
	{Name: "no header and no records", In: "", Options: options{Headless: true, Names: []string{"a", "b"}}, Want: "a|b"},
	{Name: "a footer of another width", In: "a,b\n1,2\nEND\n", Options: options{FooterRows: new(1)}, Want: "a|b / 2: 1|2"},
	{Name: "nothing at all", In: "", Err: "no header row"},
	{Name: "a header with no end", In: strings.Repeat("a", 2*sampleBytes), Err: "no header ends within the limit"},
	{Name: "a header alone", In: "a,b", Want: "a|b"},
	{Name: "too many columns", In: strings.Repeat("a,", format.MaxColumns) + "a\n", Err: "more columns than the limit"},
}

func TestRead(t *testing.T) { formattest.Run(t, Open, cases) }

func TestReadTabbed(t *testing.T) {
	formattest.Run(t, OpenTabbed, []formattest.Case{
		{Name: "tabs come first", In: "a,b\tc\n1,2\t3\n", Want: "a,b|c / 2: 1,2|3"},
		{Name: "one column", In: "name\nQuillon, Mira\n", Want: "name / 2: Quillon, Mira"},
		{Name: "under the wrong name", In: "a;b\n1;2\n", Want: "a|b / 2: 1|2"},
	})
}

func TestRowOverTheLimitIsRefused(t *testing.T) {
	formattest.Run(t, Open, []formattest.Case{
		{In: "a,b\n1,\"" + strings.Repeat("x", format.MaxRowBytes+8192), Err: "in:2: the row is longer than the limit"},
	})
}

func TestRowsSurviveEveryBufferBoundary(t *testing.T) {
	const row = "\"é\"\"\r\n\";;x\r\n"
	for shift := range len(row) {
		got, err := formattest.Read(Open, "a;;b"+strings.Repeat(" ", shift)+"\n"+strings.Repeat(row, 6000), options{Delimiter: ";;"})
		if err != nil || got.Len() != 6000 || got.Origins[5999].Line != 12000 {
			t.Fatalf("shifted by %d: %v", shift, err)
		}
		for i := range got.Len() {
			if got.Cols[0].At(i).Raw() != "é\"\r\n" || got.Cols[1].At(i).Raw() != "x" {
				t.Fatalf("shifted by %d, row %d is %q", shift, i, got.Row(i, nil))
			}
		}
	}
}

func TestOwnOutputReadsBack(t *testing.T) {
	text := rapid.Map(formattest.AwkwardText, data.TextValue)
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.Permutation([]string{"id", "a,b", "c;d", "e|f g", `"h"`, " i", "2026"}).Draw(t, "names")[:rapid.IntRange(1, 4).Draw(t, "width")]
		delimiter := rapid.SampledFrom(delimiters).Draw(t, "delimiter")
		rows := formattest.DrawRows(t, slices.Repeat([]*rapid.Generator[data.Value]{text}, len(names))...)
		formattest.RoundTrip(t, rows, func(out *bytes.Buffer) format.Writer {
			return format.NewTextWriter(out, NewEncoder(names, delimiter))
		}, Open)
	})
}

func TestOwnRowsThatLookLikeNoRecordReadBack(t *testing.T) {
	cell := rapid.Map(rapid.SampledFrom([]string{"", "", "a", "b", "c", "-", "---", "(2 rows)", "7\n7,7,7"}), func(s string) data.Value {
		if s == "" {
			return data.Value{}
		}
		return data.TextValue(s)
	})
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"a", "b", "c"}[:rapid.IntRange(1, 3).Draw(t, "width")]
		rows := formattest.DrawRows(t, slices.Repeat([]*rapid.Generator[data.Value]{cell}, len(names))...)
		formattest.RoundTrip(t, rows, func(out *bytes.Buffer) format.Writer {
			return format.NewTextWriter(out, NewEncoder(names, ","))
		}, func(f format.File) (*format.Table, error) {
			f.HeaderRow, f.FooterRows = 1, new(0) // as verify reads it
			return Open(f)
		})
	})
}

// Whatever encoding/csv takes in its strict mode has the same fields here.
func FuzzRead(f *testing.F) {
	formattest.Seed(f, cases)
	f.Fuzz(func(t *testing.T, content string) {
		formattest.Survive(t, Open, content)
		oracle := standard.NewReader(strings.NewReader(content))
		oracle.FieldsPerRecord = -1
		want, err := oracle.ReadAll()
		if err != nil || strings.Contains(content, "\r") || strings.ToValidUTF8(content, "") != content || len(content) > format.MaxColumns {
			return
		}
		var got [][]string
		for s := newScanner(format.File{}, strings.NewReader(content), dialect{delimiter: ","}); ; {
			r, err := s.next()
			if err == io.EOF {
				break
			} else if err != nil {
				t.Fatal(err)
			}
			var fields []string
			for _, f := range r.fields {
				fields = append(fields, string(f.text))
			}
			if string(r.raw) != "\n" {
				got = append(got, fields)
			}
		}
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
