package xmltree

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// What HTML 4 says of its elements and attributes, each list with spaces around its names.
const (
	voidElements  = " area base basefont br col frame hr img input isindex link meta param "
	rawElements   = " script style "
	flagNames     = " checked compact declare defer disabled ismap multiple nohref noresize noshade nowrap readonly selected "
	locationNames = " action archive background cite classid codebase data href longdesc profile src usemap "

	contentType = `<META http-equiv="Content-Type" content="text/html; charset=utf-8">`
)

func among(list string, name *Name) bool {
	return name.Space == "" && strings.Contains(list, " "+strings.ToLower(name.Local)+" ")
}

// htmlElement appends an element that is in no namespace, as HTML.
func (f *Format) htmlElement(b []byte, e Node) []byte {
	name := e.Name()
	b = appendDeclarations(append(b, name.start[:len(name.start)-1]...), e)
	for a := range e.Attributes() {
		b = append(append(b, ' '), a.Name().Qualified...)
		if !among(flagNames, a.Name()) || !strings.EqualFold(a.Value(), a.Name().Local) {
			b = append(appendHTMLValue(append(b, '=', '"'), a), '"')
		}
	}
	b = append(b, '>')
	if among(" head ", name) {
		b = append(b, contentType...)
	}
	for c := range e.Children() {
		if c.Kind() == Text && among(rawElements, name) {
			b = append(b, c.Value()...) // a line break may end a comment in a script, so it stays
		} else {
			b = f.node(b, e.doc, c.at, -1)
		}
	}
	if among(voidElements, name) {
		return b
	}
	return append(b, name.end...)
}

func appendHTMLValue(b []byte, attribute Node) []byte {
	const escaped = inAttribute &^ (1<<'<' | 1<<'>' | 1<<'\t')
	value, isLocation := attribute.Value(), among(locationNames, attribute.Name())
	for i := range len(value) {
		switch c := value[i]; {
		case c >= utf8.RuneSelf && isLocation:
			b = fmt.Appendf(b, "%%%02X", c)
		case strings.HasPrefix(value[i:], "&{"):
			b = append(b, c)
		default:
			b = escape(b, value[i:i+1], escaped)
		}
	}
	return b
}
