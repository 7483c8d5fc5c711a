package interchange

import (
	"regexp"
	"strconv"
	"sync"
)

// A Property names part of a message's envelopes, as BizTalk's context
// properties do: UNB5, UNB2_1, ISA06, GS08, or UNB_Segment for a whole header.
type Property struct {
	tag                string
	element, component int // 0 for the whole segment
}

var propertyName = regexp.MustCompile(`^(?:(UN[BG])(?:_Segment|([1-9]|1[01])(?:_([1-5]))?)|(ISA|GS)(?:_Segment|(0[1-9]|1[0-6])))$`)

// properties has those that have been parsed, since each row asks for its own again.
var properties sync.Map

// ParseProperty returns the property of that name, if there is one.
func ParseProperty(name string) (p Property, ok bool) {
	if known, ok := properties.Load(name); ok {
		return known.(Property), true
	}
	found := propertyName.FindStringSubmatch(name)
	if found == nil {
		return p, false
	}
	p.tag = found[1] + found[4]
	p.element, _ = strconv.Atoi(found[2] + found[5]) // 0 if it is left out
	p.component, _ = strconv.Atoi(found[3])
	p.component = max(p.component, 1)
	properties.Store(name, p)
	return p, true
}

// Property returns the value of a property, or "".
func (m *Message) Property(p Property) string {
	e, part := m.Interchange, unb
	if p.tag == "UNG" || p.tag == "GS" {
		e, part = m.Group, ung
	}
	switch {
	case e == nil || e.Header == nil || e.Standard.own(part) != x12TagOf(p.tag):
		return ""
	case p.element > 0:
		return e.Header.Value(p.element, p.component)
	case e.Standard == X12:
		return string(e.separators.appendSegment(nil, p.tag, e.Header))
	}
	return string(usualEDIFACT(e.version).appendSegment(nil, p.tag, e.Header))
}
