package xmltree

import (
	"strings"
)

// Declaration is the line that opens an XML file.
const Declaration = `<?xml version="1.0" encoding="UTF-8"?>` + "\n"

// A Format says how a document is written. The zero Format writes every node
// as it is, in UTF-8, with no XML declaration.
type Format struct {
	// Indent puts each element on a line of its own, where that adds no space to any text.
	Indent bool
	// OneLine writes no line break: one in text becomes a character reference.
	// It overrides Indent and CDATA.
	OneLine bool
	// CDATA are the elements whose text is written as CDATA sections.
	CDATA map[ID]bool
	// HTML writes the elements that are in no namespace as HTML. It is never indented.
	HTML bool
}

// Append appends the document as XML.
func (f Format) Append(b []byte, d *Document) []byte {
	if f.OneLine || f.HTML {
		f = Format{OneLine: f.OneLine, HTML: f.HTML}
	}
	const usualMarkup = 14 // bytes for each node
	b = grown(b, usualMarkup*len(d.records)+len(d.text)+len(d.values))
	depth := -1
	if f.Indent {
		depth = 0
	}
	for n := range d.Root().Children() {
		b = f.node(b, d, n.at, depth)
	}
	return b
}

// node appends one node. depth is how far it is indented, or -1 among text.
func (f *Format) node(b []byte, d *Document, at int32, depth int) []byte {
	r := &d.records[at]
	if r.kind == Element && f.HTML && d.name(at).Space == "" {
		return f.htmlElement(b, Node{doc: d, at: at})
	}
	if r.kind == Element {
		return f.element(b, d, at, depth)
	}
	value := Node{doc: d, at: at}.Value()
	switch {
	case r.kind == Comment:
		return append(f.verbatim(append(b, "<!--"...), value), "-->"...)
	case r.kind == Instruction:
		b = append(append(b, "<?"...), d.name(at).Local...)
		if value != "" {
			b = f.verbatim(append(b, ' '), value)
		}
		if f.HTML {
			return append(b, '>')
		}
		return append(b, "?>"...)
	case r.raw:
		return f.verbatim(b, value)
	case f.CDATA != nil && f.CDATA[d.name(r.parent).ID]:
		b = append(append(b, "<![CDATA["...), strings.ReplaceAll(value, "]]>", "]]]]><![CDATA[>")...)
		return append(b, "]]>"...)
	}
	return escape(b, value, f.inText())
}

func (f *Format) inText() uint64 {
	if f.OneLine {
		return inLine
	}
	return inText
}

func (f *Format) element(b []byte, d *Document, at int32, depth int) []byte {
	r, name := &d.records[at], d.name(at)
	b = append(b, name.start...)
	if r.end == at+2 && d.records[at+1].kind == Text && !d.records[at+1].raw && f.CDATA == nil {
		return append(escape(b, Node{doc: d, at: at}.Value(), f.inText()), name.end...) // by far the commonest
	}
	b = b[:len(b)-len(">")]
	first := at + 1
	for first < r.end && d.records[first].kind >= Attribute {
		first++
	}
	if first > at+1 {
		b = appendAttributes(b, Node{doc: d, at: at})
	}
	if first == r.end {
		return append(b, '/', '>')
	}
	b = append(b, '>')
	for c := first; depth >= 0 && c < r.end; c = d.records[c].end {
		if d.records[c].kind == Text {
			depth = -1
		}
	}
	for c := first; c < r.end; c = d.records[c].end {
		if depth < 0 {
			b = f.node(b, d, c, -1)
		} else {
			b = f.node(newLine(b, depth+1), d, c, depth+1)
		}
	}
	if depth >= 0 {
		b = newLine(b, depth)
	}
	return append(b, name.end...)
}

func appendDeclarations(b []byte, e Node) []byte {
	for n := range e.Declarations() {
		b = append(b, " xmlns"...)
		if prefix := n.Name().Local; prefix != "" {
			b = append(append(b, ':'), prefix...)
		}
		b = appendQuoted(b, n.Value())
	}
	return b
}

func appendAttributes(b []byte, e Node) []byte {
	b = appendDeclarations(b, e)
	for n := range e.Attributes() {
		b = appendQuoted(append(append(b, ' '), n.Name().Qualified...), n.Value())
	}
	return b
}

func appendQuoted(b []byte, value string) []byte {
	return append(escape(append(b, '=', '"'), value, inAttribute), '"')
}

func newLine(b []byte, depth int) []byte {
	const deepest = 30
	b = append(b, '\n')
	for range min(depth, deepest) {
		b = append(b, ' ', ' ')
	}
	return b
}

// verbatim appends text in which a character reference would mean nothing.
func (f *Format) verbatim(b []byte, s string) []byte {
	if f.OneLine {
		s = strings.ReplaceAll(strings.ReplaceAll(s, "\n", " "), "\r", " ")
	}
	return append(b, s...)
}

// The characters to escape, as sets of bits.
const (
	inText      uint64 = 1<<'<' | 1<<'>' | 1<<'&' | 1<<'\r'
	inLine             = inText | 1<<'\n'
	inAttribute        = inLine | 1<<'"' | 1<<'\t'
)

var references = [64]string{
	'<': "&lt;", '>': "&gt;", '&': "&amp;", '"': "&quot;", '\r': "&#13;", '\n': "&#10;", '\t': "&#9;",
}

func escape(b []byte, s string, set uint64) []byte {
	done := 0
	for i := range len(s) {
		if c := s[i]; set>>c&1 != 0 {
			b = append(append(b, s[done:i]...), references[c]...)
			done = i + 1
		}
	}
	return append(b, s[done:]...)
}
