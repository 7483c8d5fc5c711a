package interchange

import (
	"bytes"
	"fmt"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// Tree replaces doc with the message, as [Message.Build] gives it.
func (m *Message) Tree(doc *xmltree.Document, point bool) {
	doc.Reset()
	doc.Grow(2*len(m.values) + 3*len(m.segments))
	m.Build(doc, point)
}

// Build gives the message as a document, in BizTalk's names. Values stay as they
// were sent, except that point turns the decimal comma of a number into a point.
//
// What the definition has no place for is named by position: the second
// component of the third element of XYZ is XYZ/XYZ03/XYZ03.2.
func (m *Message) Build(doc xmltree.Builder, point bool) {
	doc.Start(m.Definition.root.name)
	if m.Definition.Flat {
		doc.SetAttribute(xmltree.NewName("", "", "definition"), "none")
	}
	depth := uint32(0)
	for _, s := range m.segments {
		for ; depth > s.depth; depth-- {
			doc.End()
		}
		if s.item != nil && s.item.group {
			doc.Start(s.item.name)
			depth++
		}
		if s.tag != 0 {
			m.buildSegment(doc, s, point)
		}
	}
	for range depth + 1 {
		doc.End()
	}
}

func (m *Message) buildSegment(doc xmltree.Builder, s segment, point bool) {
	def, values := s.item.segment(), m.valuesOf(s)
	doc.Start(m.name(def, spot{tag: s.tag}))
	for n := range values {
		v := &values[n]
		element := def.element(v)
		composite := element == nil || element.parts != nil
		// Most elements of X12 are simple, so one that is not defined is, unless it has components.
		if element == nil && m.Kind.Standard == X12 && v.component == 0 && (n+1 == len(values) || !values[n+1].beside(v)) {
			doc.Leaf(m.positionalName(spot{s.tag, v.element, 0}), m.bytes(v))
			continue
		}
		if composite && (n == 0 || !values[n-1].beside(v)) {
			doc.Start(m.name(element, spot{s.tag, v.element, 0}))
		}
		leaf, text := element.component(v), m.bytes(v)
		if point && leaf != nil && leaf.class == numeric && bytes.IndexByte(text, ',') >= 0 && countDigits(text, m.syntax.decimal) > 0 {
			text = bytes.Replace(text, []byte(","), []byte("."), 1)
		}
		doc.Leaf(m.name(leaf, spot{s.tag, v.element, v.component + 1}), text)
		if composite && (n+1 == len(values) || !values[n+1].beside(v)) {
			doc.End()
		}
	}
	doc.End()
}

// A spot is a segment, or one of its elements or components, counted from 1.
type spot struct {
	tag                tag
	element, component uint16
}

// name returns an item's name or, with no item, that of its spot.
func (m *Message) name(it *item, at spot) *xmltree.Name {
	if it != nil {
		return it.name
	}
	return m.positionalName(at)
}

func (m *Message) positionalName(at spot) *xmltree.Name {
	root, name := m.Definition.root.name, m.names[at]
	if name != nil && (at.element > 0 || name.Space == root.Space) {
		return name
	}
	switch {
	case at.element == 0:
		name = xmltree.NewName(root.Space, root.Prefix, at.tag.String())
	case at.component == 0:
		name = xmltree.NewName("", "", fmt.Sprintf("%v%02d", at.tag, at.element))
	default:
		name = xmltree.NewName("", "", fmt.Sprintf("%v%02d.%d", at.tag, at.element, at.component))
	}
	const mostNames = 10_000
	if m.names == nil || len(m.names) == mostNames {
		m.names = map[spot]*xmltree.Name{}
	}
	m.names[at] = name
	return name
}
