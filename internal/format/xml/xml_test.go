package xml

import (
	standard "encoding/xml"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/formattest"
)

type options = format.Options

func paths(rows string, paths ...string) options {
	o := options{Rows: rows}
	for i, p := range paths {
		o.Columns = append(o.Columns, format.Column{Name: string(rune('p' + i)), Path: p})
	}
	return o
}

const orders = `<orders>
<order no="1"><to>Mira</to><line><sku>a</sku></line><line><sku>b</sku></line><total>5</total></order>
<order no="2"><line><sku>c</sku></line></order>
</orders>`

const inlineSchema = `<xs:schema xmlns:xs="x"><xs:element name="c"><xs:element name="No"/><xs:element name="Name"/></xs:element></xs:schema>`

var cases = []formattest.Case{
	{Name: "the outermost repeat", In: orders, Want: "no|to|line.sku|line[2].sku|total / 2: 1|Mira|a|b|5 / 3: 2|∅|c|∅|∅"},
	{Name: "an inner one, with its parent's values", In: orders, Options: paths("line", "sku", "../@no", "../to"), Want: "p|q|r / 2: a|1|Mira / 2: b|1|Mira / 3: c|2|∅"},
	{Name: "a parent's value that comes too late", In: orders, Options: paths("line", "../total"), Err: "in:2: the value for column p comes after"},
	{Name: "a path that matches twice", In: orders, Options: paths("/orders/order", "line/sku", "line[2]/sku", "none"), Want: "p|q / 2: !b|b / 3: c|∅"},
	{Name: "a path that is none", In: orders, Options: paths("order", "//sku"), Err: "is not a path"},
	{Name: "rows mistyped", In: orders, Options: options{Rows: "ordr"}, Err: `did you mean "order"`},
	{Name: "no rows", In: "<orders/>", Options: options{Rows: "order"}, Want: ""},
	{Name: "no rows in their wrapper", In: "<export><orders/></export>", Want: ""},
	{Name: "one row", In: "<all><r><a>1</a><b>x</b><b>y</b></r></all>", Want: "a|b|b[2] / 1: 1|x|y"},
	{Name: "one row with repeats of its own, or several", In: "<all><r><a>1</a><l><s>x</s></l><l><s>y</s></l></r></all>", Err: "could be /all/r or /all/r/l"},
	{Name: "one row of attributes", In: `<all><r a="1"/></all>`, Want: "a / 1: 1"},
	{Name: "rows beside a heading", In: "<e><head><at>x</at></head><all><r><a>1</a></r><r><a>2</a></r></all></e>", Want: "a / 1: 1 / 1: 2"},
	{Name: "others beside them", In: "<e><r><a>1</a></r><r><a>2</a></r><firm><a>3</a></firm><end/></e>", Want: "a / 1: 1 / 1: 2", Note: "left out: /e/firm; only /e/r"},
	{Name: "a parent's values", In: orders, Options: options{Rows: "line"}, Want: "sku / 2: a / 2: b / 3: c", Note: "/orders/order/@no, /orders/order/to, /orders/order/total"},
	{Name: "one row under its schema", In: "<set>" + inlineSchema + "<c><No>1</No></c></set>", Want: "No / 1: 1"},
	{Name: "a schema and no rows", In: "<set>" + inlineSchema + "</set>", Want: ""},
	{Name: "rows of plain text", In: "<all><r>1</r><r>2</r></all>", Want: "r / 1: 1 / 1: 2"},
	{Name: "two things repeat", In: `<e><a x=""/><a/><b x=""/><b/></e>`, Err: "could be /e/a or /e/b"},
	{
		Name: "null, empty and missing", Want: "a|b|c / 1: ∅||∅ / 1: ∅|∅|x",
		In: `<all xmlns:xsi="i"><r><a xsi:nil="true"/><b/></r><r><c>x</c></r></all>`,
	},
	{Name: "prefixes are dropped", In: `<n:all xmlns:n="n"><n:r><n:a>1</n:a></n:r><n:r/></n:all>`, Options: options{Rows: "r"}, Want: "a / 1: 1 / 1: ∅"},
	{Name: "unless they tell names apart", In: `<all><r a="1"><a>2</a><n:a>3</n:a></r></all>`, Want: "@a|a|n:a / 1: 1|2|3"},
	{Name: "flattening must not merge", In: "<all><r><a.b>1</a.b><a><b>2</b></a></r><r/></all>", Err: `both be the column "a.b"`},
	{Name: "references, CDATA and comments", In: "<all><r><a>&lt;&#233;&#x20AC;<!-- <b> --><![CDATA[&<]]>\r\n</a></r></all>", Want: "a / 1: <é€&<\n"},
	{Name: "the declared encoding", In: "<?xml version='1.0' encoding='ISO-8859-1'?><all><r a='\xe9'/></all>", Want: "a / 1: é"},
	{Name: "UTF-16 declared in error", In: `<?xml version="1.0" encoding="utf-16"?><all><r a="é"/></all>`, Want: "a / 1: é"},
	{Name: "bytes that are not UTF-8", In: "<all>\n<r>\xe9</r></all>", Err: "in:2: the text is not valid UTF-8"},
	{Name: "a doctype", In: `<!DOCTYPE all SYSTEM "all.dtd" [<!-- it's --><!ELEMENT r (a)>]><all><r a="1"/></all>`, Want: "a / 1: 1"},
	{Name: "an external entity", In: "<!DOCTYPE a [<!ENTITY x SYSTEM \"secret.txt\">]>\n<a><r>&x;</r></a>", Err: "in:2: this is not well-formed XML: \"&x;\""},
	{Name: "an entity that grows", In: `<!DOCTYPE a [<!ENTITY x "ha"><!ENTITY y "&x;&x;">]><a>&y;</a>`, Err: "no entity that XML predefines"},
	{Name: "cut short", In: "<all><r><a>1</a></r>\n", Err: "ends too soon"},
	{Name: "tags that cross", In: "<all>\n<r><a></r></a></all>", Err: "in:2: this is not well-formed XML: <a> is closed by </r>"},
	{Name: "not XML", In: "a,b\n1,2\n", Err: "text outside the root"},
	{Name: "an empty file", In: "", Err: "one root element"},
	{Name: "too deep", In: strings.Repeat("<a>", 1000), Err: "deeper than the limit"},
	{Name: "too wide", In: "<all><r>" + strings.Repeat("<a>1</a>", 5000) + "</r><r/></all>", Err: "more columns than the limit"},
}

func TestRead(t *testing.T) { formattest.Run(t, Open, cases) }

func TestRowsSurviveEveryBufferBoundary(t *testing.T) {
	const row = "<r a='é' ><!--c--><b>&amp;é<![CDATA[x]]></b ><c/></r>\r\n"
	for shift := range len(row) {
		got, err := formattest.Read(Open, "<all>"+strings.Repeat(" ", shift)+strings.Repeat(row, 1300)+"</all>", options{})
		if err != nil || strings.Count(got.String(), ": é|&éx|") != 1300 || got.Origins[1299].Line != 1300 {
			t.Fatalf("shifted by %d: %v", shift, err)
		}
	}
}

func TestEscapedTextReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Map(func(r rune) rune {
			if r < ' ' && !strings.ContainsRune("\t\r\n", r) || r == 0xfffe || r == 0xffff {
				return -1
			}
			return r
		}, formattest.AwkwardText.Draw(t, "text"))
		var escaped strings.Builder
		standard.EscapeText(&escaped, []byte(text))
		got, err := formattest.Read(Open, `<all><r a="`+escaped.String()+`"><b>`+escaped.String()+"</b></r></all>", options{Rows: "r"})
		if want := "a|b / 1: " + text + "|" + text; err != nil || got.String() != want {
			t.Fatalf("got %+v, %v, want %q", got.Batch, err, want)
		}
	})
}

// A document that both this scanner and encoding/xml take has the same text in both.
func FuzzRead(f *testing.F) {
	formattest.Seed(f, cases)
	f.Fuzz(func(t *testing.T, content string) {
		formattest.Survive(t, Open, content)
		var got, want strings.Builder
		for s := NewScanner(format.File{}, strings.NewReader(content)); ; {
			token, err := s.Next()
			if err == io.EOF {
				break
			} else if err != nil {
				return
			}
			if token == Text {
				got.Write(s.Text)
			}
			for i := 0; token == Start && i < len(s.Attrs); i++ {
				got.Write(s.Attrs[i].Value)
			}
		}
		for d, depth := standard.NewDecoder(strings.NewReader(content)), 0; ; {
			token, err := d.Token()
			if err == io.EOF {
				break
			} else if err != nil {
				return
			}
			switch token := token.(type) {
			case standard.StartElement:
				depth++
				for _, a := range token.Attr {
					want.WriteString(a.Value)
				}
			case standard.EndElement:
				depth--
			case standard.CharData:
				if depth > 0 {
					want.Write(token)
				}
			case standard.Directive:
				return // the two differ in where a malformed one ends
			}
		}
		if got.String() != want.String() {
			t.Fatalf("got %q, want %q", &got, &want)
		}
	})
}
