package edifact

import (
	"strconv"
	"strings"
)

// A Header is the elements of a service segment, each a list of components.
type Header [][]string

// unbElements is how many UNB has. Any more come from a UNG that has run into it.
const unbElements = 11

// mask stands for a password. It is the same whatever the password's length.
const mask = "####"

// header returns a segment's elements, with its password masked.
func (t *tokens) header(s segment) Header {
	var h Header
	for _, v := range t.valuesOf(s) {
		for len(h) < int(v.element) {
			h = append(h, nil)
		}
		e := &h[v.element-1]
		for len(*e) <= int(v.component) {
			*e = append(*e, "")
		}
		switch {
		case s.tag == unb && (v.element == 6 || v.element > unbElements), s.tag == ung && v.element >= 8:
			(*e)[v.component] = mask
		case v.repeat == 0:
			(*e)[v.component] = string(t.bytes(&v))
		}
	}
	return h
}

func (h Header) element(n int) []string {
	if n < 1 || n > len(h) {
		return nil
	}
	return h[n-1]
}

// Value returns a component of an element, or "". Both count from 1.
func (h Header) Value(element, component int) string {
	if e := h.element(element); component >= 1 && component <= len(e) {
		return e[component-1]
	}
	return ""
}

// appendSegment appends a segment in the usual separators. Before syntax
// version 4 an asterisk is ordinary text.
func appendSegment(b []byte, tag string, h Header, version int) []byte {
	b = append(b, tag...)
	owed := 0 // separators, which are left off at the end
	for _, element := range h {
		owed++
		for len(element) > 0 && element[len(element)-1] == "" {
			element = element[:len(element)-1]
		}
		for i, component := range element {
			if i == 0 {
				b, owed = append(b, strings.Repeat("+", owed)...), 0
			} else {
				b = append(b, ':')
			}
			for _, c := range []byte(component) {
				if strings.IndexByte(":+?'", c) >= 0 || c == '*' && version >= 4 {
					b = append(b, '?')
				}
				b = append(b, c)
			}
		}
	}
	return append(b, '\'')
}

// An Envelope is an interchange or a group.
type Envelope struct {
	// Header is UNB or UNG. It is nil for messages that came with no interchange.
	Header Header

	version          int // of the syntax
	messages, groups int
	fault            *Fault // its first
}

// Reference returns the envelope's control reference.
func (e *Envelope) Reference() string { return e.Header.Value(5, 1) }

// A Property names part of a message's envelopes, as BizTalk's context
// properties do: UNB5, UNB2_1, UNG7_2, or UNB_Segment for a whole header.
type Property struct {
	tag                string
	element, component int // 0 for the whole segment
}

// ParseProperty returns the property of that name, if there is one.
func ParseProperty(name string) (p Property, ok bool) {
	if !strings.HasPrefix(name, "UNB") && !strings.HasPrefix(name, "UNG") {
		return p, false
	}
	p.tag, name = name[:3], name[3:]
	if name == "_Segment" {
		return p, true
	}
	element, component, found := strings.Cut(name, "_")
	if !found {
		component = "1"
	}
	p.element, _ = strconv.Atoi(element)
	p.component, _ = strconv.Atoi(component)
	const mostComponents = 5
	return p, p.element >= 1 && p.element <= unbElements && p.component >= 1 && p.component <= mostComponents
}

// Property returns the value of a property, or "".
func (m *Message) Property(p Property) string {
	e := m.Interchange
	if p.tag == "UNG" {
		e = m.Group
	}
	switch {
	case e == nil || e.Header == nil:
		return ""
	case p.element == 0:
		return string(appendSegment(nil, p.tag, e.Header, e.version))
	}
	return e.Header.Value(p.element, p.component)
}
