package interchange

import (
	"slices"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// A Message is one UNH to UNT, split into values and checked against its definition.
type Message struct {
	frame
	// Reference is the one in UNH.
	Reference string
	// Faults are in the order of their segments.
	Faults []Fault

	lenient bool
	source  []byte
	tokens
	open  []level
	names map[spot]*xmltree.Name
}

// Rejected reports whether the message must not be delivered.
func (m *Message) Rejected() bool { return m.limit != nil || len(m.Faults) > 0 && !m.lenient }

// Mislabelled reports whether the message's text looks like UTF-8, although it
// was read in the character set that UNB declares.
func (m *Message) Mislabelled() bool { return m.mislabelled }

// Source returns the message as it was sent, without line breaks.
func (m *Message) Source() []byte { return m.source }

func (m *Message) load(f frame, source []byte) {
	m.frame, m.source, m.Faults = f, source, nil
	m.split(source, f.syntax)
	if len(m.segments) == 0 {
		m.segments = append(m.segments, segment{})
	}
	m.Reference = m.reference(f.Kind.Standard)
	if f.limit != nil {
		m.fail(*f.limit)
		return
	}
	m.open = append(m.open[:0], level{group: &f.Definition.root})
	for i := range m.segments {
		m.place(i)
		m.checkValues(i)
	}
	m.checkTrailer()
	slices.SortStableFunc(m.Faults, func(a, b Fault) int { return a.Segment - b.Segment })
}

func (m *Message) fail(f Fault) {
	if len(m.Faults) < maxMessageFaults {
		f.Standard, f.Line, f.Message = m.Kind.Standard, m.Line, clip(m.Reference)
		m.Faults = append(m.Faults, f)
	}
}

func (m *Message) checkTrailer() {
	count := len(m.segments)
	last, trailer := m.segments[count-1], m.Kind.Standard.own(unt)
	if last.tag != trailer {
		m.fail(Fault{Code: Missing, Segment: count, Tag: trailer.String(), Cause: trailer.String() + " is missing"})
		return
	}
	for _, f := range trailerFaults(trailer, string(m.find(last, 1, 1)), count, "segments", string(m.find(last, 2, 1)), m.Reference) {
		f.Segment = count
		m.fail(f)
	}
}
