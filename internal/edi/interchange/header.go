package interchange

import "golang.org/x/text/encoding"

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

// An Envelope is an interchange or a group.
type Envelope struct {
	Standard Standard
	// Header is UNB, UNG, ISA or GS. It is nil for messages that came with no interchange.
	Header Header
	Line   int
	// Answers are what its acknowledgements say. Only [Survey] reads them all.
	Answers []Answer

	isGroup    bool
	version    int // of EDIFACT's syntax
	separators separators
	charset    encoding.Encoding // nil for UTF-8
	groups     []*Envelope
	// messages counts those directly in it, and claimed is the count in its trailer.
	messages, claimed int
	fault             *Fault // its first
}

// Reference returns the envelope's control reference.
func (e *Envelope) Reference() string {
	switch {
	case e.Standard == EDIFACT:
		return e.Header.Value(5, 1)
	case e.isGroup:
		return e.Header.Value(6, 1)
	}
	return e.Header.Value(13, 1)
}

// Sender returns who sent an interchange.
func (e *Envelope) Sender() Party { return e.party(2, 6) }

// Recipient returns whom an interchange is for.
func (e *Envelope) Recipient() Party { return e.party(3, 8) }

func (e *Envelope) party(inUNB, inISA int) Party {
	if e.Standard == X12 {
		return Party{e.Header.Value(inISA, 1), e.Header.Value(inISA-1, 1)}
	}
	return Party{e.Header.Value(inUNB, 1), e.Header.Value(inUNB, 2)}
}

// Test reports whether an interchange is marked as a test.
func (e *Envelope) Test() bool {
	if e.Standard == X12 {
		return e.Header.Value(15, 1) == "T"
	}
	indicator := e.Header.Value(11, 1)
	return indicator != "" && indicator != "0"
}
