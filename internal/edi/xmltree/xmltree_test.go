package xmltree

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/internal/fault"
)

func TestWhatIsParsedIsWrittenBack(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?><a>ö</a>`)
	const mixed = `<!--c--><?go now?><p:a xmlns:p="urn:p" xmlns="urn:d" p:k="&quot;1&quot;">x &amp; <b xmlns=""/>&lt;</p:a>`
	for _, tc := range []struct {
		name, src string
		format    Format
		want      string
	}{
		{"every kind of node", mixed, Format{}, mixed},
		{"UTF-16", utf16, Format{}, "<a>ö</a>"},
		{"UTF-8 that still claims to be UTF-16", `<?xml version="1.0" encoding="utf-16"?><a>ö</a>`, Format{}, "<a>ö</a>"},
		{"Latin-1", "<?xml version='1.0' encoding='ISO-8859-1'?><a>\xf6</a>", Format{}, "<a>ö</a>"},
		{"a typed break in an attribute is a space", "<a k='1\r\n2&#10;3'>\r\n</a>", Format{}, "<a k=\"1 2&#10;3\">\n</a>"},
		{"one line", "<a>1\n<!--2\n3--><b>\n</b></a>", Format{OneLine: true, Indent: true}, "<a>1&#10;<!--2 3--><b>&#10;</b></a>"},
		{"indenting leaves text alone", "<a><b>x<c/></b></a>", Format{Indent: true}, "<a>\n  <b>x<c/></b>\n</a>"},
		{"CDATA", "<a>]]&gt;</a>", Format{CDATA: map[ID]bool{NewID("", "a"): true}}, "<a><![CDATA[]]]]><![CDATA[>]]></a>"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			root, err := Parse("a.xml", []byte(tc.src))
			if err != nil {
				t.Fatal(err)
			}
			doc := New()
			doc.Copy(root)
			if got := string(tc.format.Append(nil, doc)); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestBadXMLIsRefusedWithItsLine(t *testing.T) {
	for src, want := range map[string]string{
		"":                                   "a.xml:1: not well-formed XML: it holds no element",
		"<a>\n<b>\n":                         "a.xml:2: not well-formed XML: <b> is never closed",
		"<a>\n</b>":                          "a.xml:2: not well-formed XML: </b> does not close",
		"<a/>\n<a/>":                         "a.xml:2: not well-formed XML: a second root",
		"<p:a/>":                             "prefix p is not declared",
		"<a k='1' k='2'/>":                   "given twice",
		"<a>&nbsp;</a>":                      "&nbsp;",
		"<!DOCTYPE a [<!ENTITY e 'x'>]><a/>": "entity declarations are not supported",
		"<?xml version='1.0' encoding='x'?>": `unknown encoding "x"`,
		strings.Repeat("<a>", MaxDepth+1):    "nest more than",
	} {
		if _, err := Parse("a.xml", []byte(src)); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %q", src, err, want)
		}
	}
}

func TestAnAttributeNeverRebindsAPrefix(t *testing.T) {
	doc := New()
	doc.Start(NewName("urn:a", "p", "e"))
	doc.SetAttribute(NewName("urn:b", "p", "k"), "1")
	doc.End()
	const want = `<p:e xmlns:p="urn:a" xmlns:ns_1="urn:b" ns_1:k="1"/>`
	if got := string(Format{}.Append(nil, doc)); got != want {
		t.Errorf("got %s", got)
	}
}
