package xmltree

import (
	"bytes"
	"encoding/xml"
	"io"
	"unicode/utf8"
)

// Most of a business document is tags with no attributes, and text with no
// references. encoding/xml takes ten times as long over those as is needed, so
// they are read here, and it is left everything else.

// The classes of byte.
const (
	inName = 1 << iota
	inPlainText
	inASCIIText
)

var classes = func() (all [256]uint8) {
	for c := range all {
		if c >= ' ' && c != '<' && c != '&' && c != ']' && c != 0xEF || c == '\n' || c == '\t' { // 0xEF starts U+FFFE and U+FFFF
			all[c] |= inPlainText
		}
		if all[c] != 0 && c < utf8.RuneSelf {
			all[c] |= inASCIIText
		}
	}
	for _, c := range "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:.-" {
		all[c] |= inName
	}
	return all
}()

// span returns how many bytes at the start of src are of a class.
func span(src []byte, class uint8) int {
	for i, c := range src {
		if classes[c]&class == 0 {
			return i
		}
	}
	return len(src)
}

// takePlain takes the plain tags and text that src starts with, inside the root element, and returns the rest.
func (p *Parser) takePlain(src []byte) []byte {
	for p.depth > 0 && len(src) > 1 {
		var n int
		switch {
		case src[0] != '<':
			n = p.plainText(src)
		case src[1] == '/':
			n = p.plainEnd(src)
		default:
			n = p.plainStart(src)
		}
		if n == 0 {
			break
		}
		src = src[n:]
	}
	return src
}

func (p *Parser) plainText(src []byte) int {
	n := span(src, inPlainText)
	if hasPrefix(src[n:], "&amp;") && utf8.Valid(src[:n]) { // by far the commonest reference
		p.doc.Text(borrow(src[:n+len("&")]))
		return n + len("&amp;")
	}
	if n == len(src) || src[n] != '<' || !utf8.Valid(src[:n]) {
		return 0
	}
	p.doc.Text(borrow(src[:n]))
	return n
}

func (p *Parser) plainEnd(src []byte) int {
	tag := p.doc.name(p.doc.open).end
	if !hasPrefix(src, tag) {
		return 0
	}
	p.doc.End()
	p.depth--
	return len(tag)
}

// plainStart takes a tag with no attributes, whose name has been met before with the meaning that it has here.
func (p *Parser) plainStart(src []byte) int {
	name, n, empty := p.startTag(src)
	if name == nil || p.depth == MaxDepth {
		return 0
	}
	d := p.doc
	if space, _ := d.bound(name.Prefix); space != name.Space {
		return 0
	}
	p.follows[p.last], p.last = name, name.slot
	if text := src[n : n+span(src[n:], inASCIIText)]; !empty && len(text) > 0 && hasPrefix(src[n+len(text):], name.end) {
		d.Leaf(name, text)
		return n + len(text) + len(name.end)
	}
	d.push(Element, d.number(name)).from = int32(len(d.text))
	d.open = int32(len(d.records) - 1)
	if empty {
		d.End()
	} else {
		p.depth++
	}
	return n
}

// startTag returns the name and the length of such a tag, or nil. Documents repeat themselves, so it first tries what came here before.
func (p *Parser) startTag(src []byte) (name *Name, length int, empty bool) {
	if name := p.follows[p.last]; name != nil && hasPrefix(src, name.start) {
		return name, len(name.start), false
	}
	n := 1 + span(src[1:], inName)
	switch name = p.met[string(src[1:n])]; {
	case hasPrefix(src[n:], ">"):
		return name, n + len(">"), false
	case hasPrefix(src[n:], "/>"):
		return name, n + len("/>"), true
	}
	return nil, 0, false
}

func hasPrefix(src []byte, prefix string) bool {
	return len(src) >= len(prefix) && string(src[:len(prefix)]) == prefix
}

// A tokenReader gives encoding/xml one token at a time, from any place in a text.
type tokenReader struct {
	rest    bytes.Reader
	decoder *xml.Decoder
}

// next returns the token that src starts with, and its length. For an empty element it also returns the end.
func (r *tokenReader) next(src []byte) (token, end xml.Token, length int, err error) {
	if r.decoder == nil {
		r.decoder = xml.NewDecoder(&r.rest)
		r.decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	}
	r.rest.Reset(src)
	from := r.decoder.InputOffset()
	token, err = r.decoder.RawToken()
	length = int(r.decoder.InputOffset() - from)
	_, isStart := token.(xml.StartElement)
	switch {
	case isStart && bytes.HasSuffix(src[:length], []byte("/>")):
		end, err = r.decoder.RawToken()
	case err != nil || len(src)-r.rest.Len() != length:
		r.decoder = nil // it has failed for good, or has looked ahead
	}
	return token, end, length, err
}
