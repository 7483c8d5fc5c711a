package interchange

import (
	"fmt"
	"strings"
)

// The service segments of X12.
const (
	isa tag = 'I'<<16 | 'S'<<8 | 'A'
	iea tag = 'I'<<16 | 'E'<<8 | 'A'
	ta1 tag = 'T'<<16 | 'A'<<8 | '1'
	gs  tag = 'G'<<8 | 'S'
	ge  tag = 'G'<<8 | 'E'
	st  tag = 'S'<<8 | 'T'
	se  tag = 'S'<<8 | 'E'
)

// isaWidths are those of ISA's elements, which are padded.
var isaWidths = [...]int{2, 10, 2, 10, 2, 15, 2, 15, 6, 4, 1, 5, 9, 1, 1, 1}

// x12TagOf is tagOf for X12, whose tags may have two characters.
func x12TagOf[T string | []byte](s T) tag {
	if len(s) != 2 {
		return tagOf(s)
	}
	if s[0] < 'A' || !isTagByte(s[0]) || !isTagByte(s[1]) {
		return 0
	}
	return tag(s[0])<<8 | tag(s[1])
}

// x12Service is [scanner.service] within X12. It returns EDIFACT's tag for the part that the segment plays.
func (s *scanner) x12Service() tag {
	if c := s.unread[0]; c != 'S' && c != 'G' && c != 'I' && c != 'T' {
		return 0
	}
	var b [4]byte
	s.peek(b[:], 0)
	t := x12TagOf(b[:2])
	if b[2] != s.syntax.element {
		t = tagOf(b[:3])
	}
	for _, part := range [...]tag{unh, unt, ung, une, unz, ta1} {
		if t == X12.own(part) && (b[2] == s.syntax.element || b[3] == s.syntax.element) {
			return part
		}
	}
	return 0
}

// isa reads ISA by counting its separators, since they are not yet known. It reports whether the segment was whole.
func (s *scanner) isa() (h Header, found separators, whole bool) {
	var b [maxPeek / 2]byte
	s.peek(b[:], 0)
	element := b[len("ISA")]
	parts := strings.SplitN(string(b[len("ISA")+1:]), string([]byte{element}), len(isaWidths))
	last := parts[len(parts)-1]
	if len(parts) < len(isaWidths) || len(last) < 2 || last[0] == 0 {
		s.skip(len("I"))
		return nil, found, false
	}
	end := s.peek(b[:len(b)-len(last)+1], 0)
	if !s.need(end + 1) {
		s.skip(end)
		return nil, found, false
	}
	// A line break here is the terminator if a tag comes next, and otherwise only where the line was wrapped.
	terminator := s.unread[end]
	if (terminator == '\r' || terminator == '\n') && last[1] != 0 && !isTagByte(last[1]) && last[1] != ' ' {
		terminator, end = last[1], s.peek(b[:1], end)-1
	}
	s.skip(end + 1)
	parts[len(parts)-1] = last[:1]
	for _, part := range parts {
		h = append(h, one(strings.ToValidUTF8(strings.TrimSpace(part), "?")))
	}
	for _, secret := range []int{2, 4} {
		if h.Value(secret, 1) != "" {
			h[secret-1] = one(mask)
		}
	}
	found = separators{component: last[0], element: element, decimal: '.', release: ' ', repeat: ' ', terminator: terminator}
	if repeat := parts[10]; len(repeat) == 1 && !isTagByte(repeat[0]) && h.Value(12, 1) >= "00402" {
		found.repeat = repeat[0]
	}
	return h, found, true
}

// usualX12 are the separators that are written, and those that stand in for an ISA's that are unusable.
var usualX12 = separators{component: '>', element: '*', decimal: '.', release: ' ', repeat: ' ', terminator: '~'}

func (s *splitter) openX12() {
	s.Segments++
	s.Interchanges++
	header, found, whole := s.in.isa()
	e := &Envelope{Standard: X12, Header: header, Line: s.line, separators: found}
	s.open(e)
	switch {
	case !whole:
		s.fail(e, Fault{Code: Missing, Tag: "ISA", Cause: "ISA does not have its 16 elements", Detail: "the file may be cut short"})
		e.separators = usualX12
	case !found.usable():
		s.fail(e, Fault{Code: BadSeparator, Tag: "ISA", Cause: "the separators of ISA must each have one job, and be no letter or digit"})
		e.separators = usualX12
	default:
		s.require(e, isa, 6, 8, 9, 10, 12, 13)
		s.checkStamp(e, isa, 9, 10)
		s.checkWidths(e)
	}
	s.in.syntax = newSyntax(e.separators, nil)
	s.in.syntax.standard = X12
}

// checkWidths lets an element of ISA be short, as many senders leave out its padding.
func (s *splitter) checkWidths(e *Envelope) {
	for i, width := range isaWidths {
		if value := e.Header.Value(i+1, 1); len(value) > width && value != mask {
			s.fail(e, Fault{Code: TooLong, Tag: "ISA", Element: i + 1, Cause: fmt.Sprintf("ISA%02d is longer than %d characters", i+1, width)})
			return
		}
	}
}

// readTA1 takes the acknowledgement of an interchange, which stands outside any group.
func (s *splitter) readTA1() {
	e := s.interchange
	h := s.readHeader(e, ta1)
	e.Answers = append(e.Answers, Answer{Reference: h.Value(1, 1), Partial: true, Refused: h.Value(4, 1) == "R", Reason: explainX12("TA1", h.Value(5, 1))})
}

// numberPlaces says which element of a set's first segment is the document's number, and which its purpose.
var numberPlaces = map[string]struct{ number, purpose int }{
	"BEG": {3, 1}, "BAK": {3, 1}, "BCH": {3, 1}, "BCA": {3, 1}, "BSN": {2, 1}, "BIG": {2, 8}, "BIA": {3, 1}, "BCT": {2, 10},
	"BGN": {2, 1}, "BFR": {2, 1}, "BSS": {2, 1}, "B3": {2, 0}, "B10": {2, 0}, "B2": {4, 0}, "W05": {2, 0}, "W06": {2, 0}, "G50": {3, 0},
}

// groupOfSet gives GS01 for the usual transaction sets.
var groupOfSet = map[string]string{
	"204": "SM", "210": "IM", "214": "QM", "270": "HS", "271": "HB", "276": "HR", "277": "HN", "278": "HI", "753": "RF", "754": "RG",
	"810": "IN", "812": "CD", "816": "OR", "820": "RA", "824": "AG", "830": "PS", "832": "SC", "834": "BE", "835": "HP", "837": "HC",
	"840": "RQ", "843": "RR", "846": "IB", "850": "PO", "852": "PD", "855": "PR", "856": "SH", "860": "PC", "861": "RC", "862": "SS",
	"864": "TX", "865": "CA", "867": "PT", "869": "RS", "870": "RS", "875": "OG", "880": "GP", "940": "OW", "943": "AR", "944": "RE",
	"945": "SW", "947": "AW", "990": "GF", "997": "FA", "999": "FA",
}
