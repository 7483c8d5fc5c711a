package xslt

import (
	"cmp"
	"strings"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// An output is what xsl:output asks for.
type output struct {
	xmltree.Format
	method                     string // or empty, if the result decides
	bare                       bool   // it omits the XML declaration
	standalone, public, system string
}

// IsText reports whether the map writes plain text, and not markup.
func (m *Map) IsText() bool { return m.output.method == "text" }

// Method returns how a result is written: as xml, html or text. Unless the map
// says, a result that starts with an html element is HTML. result may be nil.
func (m *Map) Method(result *xmltree.Document) string {
	if m.output.method != "" || result == nil {
		return cmp.Or(m.output.method, "xml")
	}
	for n := range result.Root().Children() {
		if n.Kind() == xmltree.Element && n.Name().Space == "" && strings.EqualFold(n.Name().Local, "html") {
			return "html"
		}
		if n.Kind() == xmltree.Element || n.Kind() == xmltree.Text && !isBlank(n.Value()) {
			break
		}
	}
	return "xml"
}

// AppendLine appends a result with no XML declaration, and ends the line. XML
// takes exactly one line; text keeps the line breaks that the map gave it.
func (m *Map) AppendLine(b []byte, result *xmltree.Document) []byte {
	if !m.IsText() {
		return append(xmltree.Format{OneLine: true, HTML: m.Method(result) == "html"}.Append(b, result), '\n')
	}
	text := result.Root().Value()
	b = append(b, text...)
	if text != "" && !strings.HasSuffix(text, "\n") {
		b = append(b, '\n')
	}
	return b
}

// AppendFile appends a result as xsl:output asks, but always in UTF-8.
func (m *Map) AppendFile(b []byte, result *xmltree.Document) []byte {
	if m.IsText() {
		return append(b, result.Root().Value()...)
	}
	o := m.output
	o.HTML = m.Method(result) == "html"
	if !o.bare && !o.HTML {
		declaration := xmltree.Declaration
		if o.standalone != "" {
			declaration = strings.Replace(declaration, "?>", ` standalone="`+o.standalone+`"?>`, 1)
		}
		b = append(b, declaration...)
	}
	b = append(b, o.doctype(firstElement(result.Root()))...)
	return append(o.Append(b, result), '\n')
}

func (o *output) doctype(top node) string {
	if !top.Exists() || o.system == "" && (o.public == "" || !o.HTML) {
		return ""
	}
	name, id := top.Name().Qualified, "SYSTEM"
	if o.HTML {
		name = "html"
	}
	if o.public != "" {
		id = `PUBLIC "` + o.public + `"`
	}
	if o.system != "" {
		id += ` "` + o.system + `"`
	}
	return "<!DOCTYPE " + name + " " + id + ">\n"
}
