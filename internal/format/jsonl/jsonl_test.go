package jsonl

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/formattest"
)

type options = format.Options

func paths(paths ...string) (o options) {
	for i, p := range paths {
		o.Columns = append(o.Columns, format.Column{Name: string(rune('p' + i)), Path: p})
	}
	return o
}

func wide() string {
	var b strings.Builder
	for i := range format.MaxColumns {
		fmt.Fprintf(&b, `"k%d":1,`, i)
	}
	return "{" + b.String() + `"last":1}`
}

var lineCases = []formattest.Case{
	{Name: "a column on the last row", In: "{\"a\":\"x\"}\n\n{\"b\":true,\"a\":\"\"}", Want: "a|b:bool / 1: x|∅ / 3: |true"},
	{
		Name: "numbers keep their digits", In: `{"a":9007199254740993,"b":1.50,"c":12345678901234567890123,"d":-1.5e-3}` + "\n" + `{"b":2}`,
		Want: "a:integer|b:decimal|c:decimal|d:decimal / 1: 9007199254740993|1.50|12345678901234567890123|-0.0015 / 2: ∅|2|∅|∅",
	},
	{Name: "kinds that differ", In: "{\"a\":1,\"b\":null}\n{\"a\":\"x\"}", Want: "a:any|b:null / 1: 1|∅ / 2: x|∅"},
	{Name: "keys that differ in case", In: `{"a":"1","A":"2"}`, Want: "a|A / 1: 1|2"},
	{Name: "objects are flattened", In: "{\"a\":null}\n{\"a\":{\"b\":\"x\",\"c\":[1, {\"d\": 2.0}]}}", Want: `a.b|a.c / 1: ∅|∅ / 2: x|[1,{"d":2.0}]`},
	{Name: "an object in one row and text in the next", In: "{\"a\":{\"b\":\"x\"}}\n{\"a\":\"y\"}", Want: "a|a.b / 1: ∅|x / 2: y|∅"},
	{Name: "flattening must not merge", In: `{"a.b":1,"a":{"b":2}}`, Err: `both be the column "a.b"`},
	{
		Name: "columns by path", In: `{"a.b":"x","a":{"b":[{"c":"y"},{"c":"z"}]},"n":1}`, Options: paths(`["a.b"]`, "$.a.b[1].c", "a", "none"),
		Want: `p|q|r / 1: x|z|{"b":[{"c":"y"},{"c":"z"}]}`,
	},
	{Name: "rows that are arrays", In: "[\"x\",\"y\"]\n", Options: paths("[1]"), Want: "p / 1: y"},
	{Name: "a path that is none", In: "{}", Options: paths("a[x]"), Err: "is not a path"},
	{Name: "escapes", In: `{"\u00e9":"\ud83d\udea2\n","b":"C:\dir"}`, Want: "é|b:null / 1: 🚢\n|!\"C:\\dir\""},
	{Name: "Python's NaN", In: `{"a":NaN,"b":Infinity}`, Options: options{Nulls: []string{"NaN"}}, Want: "a:null|b:null / 1: ∅|!Infinity"},
	{Name: "an exponent out of range", In: `{"a":1e999999}`, Want: "a:null / 1: !1e999999"},
	{Name: "every line ending", In: "\ufeff{\"a\":\"1\"}\r\n{\"a\":\"2\"}\r{\"a\":\"3\"}\r", Want: "a / 1: 1 / 2: 2 / 3: 3"},
	{
		Name: "bad lines are rejected alone", In: "{\"z\":1,\n{\"a\":\"x\"}\n[1]\n{\"a\":\"x\",\"a\":\"y\"}\n{\"a\":01}\n{} {}",
		Want: "a / 2: x / 1 rejected: this is not valid JSON: it ends too soon / 3 rejected: the row is not a JSON object" +
			" / 4 rejected: the row has a key twice: a / 5 rejected: this is not valid JSON: '0' stands where a value should" +
			" / 6 rejected: this is not valid JSON: '{' stands where the end of the line should",
	},
	{Name: "no line is JSON", In: "a,b\n1,2\n", Err: "in:1: no row can be read"},
	{Name: "indented by jq", In: "{\n \"a\": \"1\"\n}\n{\n \"a\": \"2\"\n}\n", Want: "a / 1: 1 / 4: 2"},
	{Name: "an array under the wrong name", In: `[{"a":"1"}]`, Want: "a / 1: 1"},
	{Name: "no rows", In: "\n", Want: ""},
	{Name: "bytes that are not UTF-8", In: "{}\n{\"a\":\"\xe9\"}", Err: "in:2: the text is not valid UTF-8"},
	{Name: "too deep", In: `{"a":` + strings.Repeat("[", 1000), Err: "deeper than the limit"},
	{Name: "too wide", In: wide(), Err: "more columns than the limit"},
}

var documentCases = []formattest.Case{
	{Name: "an array", In: "[\n {\"a\":\"1\"},\n {\n\"a\":\"2\"}\n]\n", Want: "a / 2: 1 / 3: 2"},
	{Name: "the one array of objects", In: `{"n":1,"tags":["x"],"errors":[],"d":{"value":[{"a":"1"}]}}`, Want: "a / 1: 1"},
	{Name: "two such arrays", In: `{"a":[{}],"b":{"c":[{}]}}`, Err: "those of a or of b.c"},
	{Name: "rows decides", In: "{\"a\":[{\"x\":1}],\n\"b\":[{\"c\":[{\"y\":\"2\"}]}]}", Options: options{Rows: "b[0].c"}, Want: "y / 2: 2"},
	{Name: "rows names no array", In: `{"a":[{}]}`, Options: options{Rows: "b"}, Err: "no array at b"},
	{Name: "the document as the row", In: `{"id":"1","l":[{}]}`, Options: options{Rows: "$"}, Want: "id|l / 1: 1|[{}]"},
	{Name: "one object", In: `{"a":"1"}`, Want: "a / 1: 1"},
	{Name: "an OData page with no rows", In: `{"@odata.context":"x","value":[]}`, Want: ""},
	{Name: "one row, or none", In: `{"id":1,"tags":[]}`, Err: "could be one row"},
	{Name: "JSON Lines under the wrong name", In: "{\"a\":\"1\"}\n{\"a\":\"2\"}\n", Want: "a / 1: 1 / 2: 2"},
	{Name: "an item that is no object", In: `[{"a":"1"},7]`, Want: "a / 1: 1 / 1 rejected: the row is not a JSON object"},
	{Name: "cut short between rows", In: "[{\"a\":1},\n", Err: "in:2: this is not valid JSON: the array is not closed"},
	{Name: "cut short within a row", In: "[{\"a\":1},\n{\"a\":", Err: "in:2: this is not valid JSON"},
	{Name: "cut short round the array", In: "{\"v\":[{\"a\":1}],\n\"n\":", Err: "in:2: this is not valid JSON"},
	{Name: "a missing comma", In: "[{}\n{}]", Err: "in:2: this is not valid JSON"},
	{Name: "two arrays end to end", In: "[{}]\n[{}]", Err: "more follows the array"},
	{Name: "bytes that are not UTF-8", In: "[{\n\"a\":\"\xe9\"}]", Err: "in:2: the text is not valid UTF-8"},
	{Name: "an empty file", In: "", Err: "the file is empty"},
	{Name: "too deep round the rows", In: strings.Repeat(`{"a":`, 1000), Err: "deeper than the limit"},
}

func TestReadLines(t *testing.T)    { formattest.Run(t, Open, lineCases) }
func TestReadDocument(t *testing.T) { formattest.Run(t, OpenDocument, documentCases) }

func TestRowsSurviveEveryBufferBoundary(t *testing.T) {
	const row = `{"a":"é\"","b":125.5,"c":true}`
	for shift := range len(row) + 3 {
		pad := strings.Repeat(" ", shift)
		for _, content := range []string{pad + strings.Repeat(row+"\r\n", 2500), `{"v":[` + pad + strings.Repeat(row+",\r\n", 2499) + row + "]}"} {
			open := Open
			if strings.HasPrefix(content, `{"v"`) {
				open = OpenDocument
			}
			got, err := formattest.Read(open, content, options{})
			if err != nil || strings.Count(got.String(), `: é"|125.5|true`) != 2500 || got.Origins[2499].Line != 2500 {
				t.Fatalf("shifted by %d: %v", shift, err)
			}
		}
	}
}

func TestOwnOutputReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"text", "a\"\n", "decimal", "bool"}
		rows := formattest.DrawRows(t, rapid.Map(formattest.AwkwardText, data.TextValue), rapid.Map(rapid.Int64(), data.IntValue),
			rapid.Map(rapid.StringMatching(`-?[1-9]\d{0,30}\.\d{1,9}`), data.DecimalValue), rapid.Map(rapid.Bool(), data.BoolValue))
		formattest.RoundTrip(t, rows, func(out *bytes.Buffer) format.Writer { return format.NewTextWriter(out, NewEncoder(names)) }, Open)
		formattest.RoundTrip(t, rows, func(out *bytes.Buffer) format.Writer { return format.NewTextWriter(out, NewArrayEncoder(names)) }, OpenDocument)
	})
}

// The parser takes the rows that jsontext does, and any other only with a bad value in it.
func FuzzRead(f *testing.F) {
	formattest.Seed(f, lineCases)
	formattest.Seed(f, documentCases)
	f.Fuzz(func(t *testing.T, content string) {
		formattest.Survive(t, Open, content)
		formattest.Survive(t, OpenDocument, content)
		if !strings.HasPrefix(content, "{") || strings.ToValidUTF8(content, "") != content {
			return
		}
		p := parser{tree: &tree{&node{}}, learning: true}
		err := p.parse([]byte(content))
		if err == errDeep || err == errWide {
			return
		}
		took := err == nil && p.peek() == 0 && p.i == len(content)
		valid := jsontext.Value(content).IsValid(jsontext.AllowDuplicateNames(true))
		for _, h := range p.hits {
			valid = valid || took && h.value.Kind() == data.Bad
		}
		if took != valid {
			t.Fatalf("the parser says %v and jsontext says %t", err, valid)
		}
	})
}

func TestWhatLiesBesideTheRowsIsNamed(t *testing.T) {
	formattest.Run(t, OpenDocument, []formattest.Case{
		{In: `{"@odata.context":"x","firm":{"name":"Alder"},"people":[{"a":"1"}]}`, Want: "a / 1: 1", Note: "left out: firm.name; only people is read"},
	})
}
