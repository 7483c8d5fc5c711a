package interchange

import (
	"fmt"
	"strconv"
	"strings"
)

// readHeader reads a service segment of e.
func (s *splitter) readHeader(e *Envelope, t tag) Header {
	switch s.read() {
	case cutShort:
		s.fail(e, Fault{Code: Missing, Tag: t.String(), Cause: t.String() + " has no terminator", Detail: "the file may be cut short"})
	case oversized:
		s.fail(e, segmentTooLong(t))
	}
	return s.header(t)
}

// header returns the segment in scratch, masked as t whatever its tag turns out to be.
func (s *splitter) header(t tag) Header {
	segment := s.tokenise(s.scratch)
	segment.tag = t
	return s.tokens.header(segment)
}

func segmentTooLong(t tag) Fault {
	return Fault{Code: TooLong, Tag: t.String(), Cause: fmt.Sprintf("a segment is over the limit of %d KiB", MaxSegment>>10)}
}

// require reports the first of the elements that e's header lacks.
func (s *splitter) require(e *Envelope, t tag, elements ...int) {
	for _, n := range elements {
		if e.Header.Value(n, 1) == "" {
			s.fail(e, Fault{Code: Missing, Tag: t.String(), Element: n, Cause: e.Standard.elementName(t, n) + " is missing"})
			return
		}
	}
}

// checkStamp checks the date and time of an envelope. In EDIFACT they are the components of one element.
func (s *splitter) checkStamp(e *Envelope, t tag, dateAt, timeAt int) {
	day, hour := e.Header.Value(dateAt, 1), e.Header.Value(timeAt, 1)
	if dateAt == timeAt {
		hour = e.Header.Value(timeAt, 2)
	}
	switch {
	case day != "" && !isDate(day):
		s.fail(e, Fault{Code: BadDate, Tag: t.String(), Element: dateAt, Cause: "the date in " + t.String() + " is not a real one"})
	case hour != "" && !isTime(hour):
		s.fail(e, Fault{Code: BadTime, Tag: t.String(), Element: timeAt, Cause: "the time in " + t.String() + " is not a real one"})
	}
}

func (s *splitter) open(interchange *Envelope) {
	s.interchange = interchange
	if s.listing {
		s.Envelopes = append(s.Envelopes, interchange)
	}
}

// begin starts an interchange in the separators of its UNA, or else in the given
// ones. It returns them, but applies no repetition separator yet.
func (s *splitter) begin(defaults separators) separators {
	s.open(&Envelope{Line: s.line})
	declared := defaults
	if s.advice != nil {
		declared, s.advice = *s.advice, nil
	}
	early := declared
	early.repeat = ' '
	if !early.usable() {
		s.badAdvice()
		declared, early = defaults, defaults
		early.repeat = ' '
	}
	s.in.syntax = newSyntax(early, nil)
	return declared
}

func (s *splitter) badAdvice() {
	s.fail(s.interchange, Fault{Code: BadSeparator, Tag: "UNA", Cause: "UNA must give six characters, each with one job, and no letter or digit"})
}

func (s *splitter) openInterchange(after byte) {
	defaults := printable
	if after == levelB.element {
		defaults = levelB
	}
	declared := s.begin(defaults)
	s.Interchanges++
	e := s.interchange
	e.Header = s.readHeader(e, unb)

	e.version, _ = strconv.Atoi(e.Header.Value(1, 2))
	if e.version < 1 || e.version > 4 {
		s.fail(e, Fault{Code: BadVersion, Tag: "UNB", Element: 1, Component: 2, Cause: "the syntax version is not 1, 2, 3 or 4"})
	}
	if e.version == 4 {
		declared.decimal = ' '
	}
	if e.version == 4 && !declared.usable() {
		s.badAdvice()
	}
	if e.version != 4 || !declared.usable() {
		declared.repeat = ' '
	}
	charset := declaredCharset(e.Header)
	if s.utf8 {
		charset = nil
	}
	s.in.syntax = newSyntax(declared, charset)
	e.Header = s.header(unb) // again, now that its own text can be decoded
	e.separators, e.charset = declared, s.in.syntax.charset
	s.require(e, unb, 1, 2, 3, 4, 5)
	s.checkStamp(e, unb, 4, 4)
}

// needInterchange starts an interchange for a group or message that has none.
func (s *splitter) needInterchange() {
	switch {
	case s.interchange != nil:
		return
	case s.in.syntax.standard == X12:
		s.open(&Envelope{Standard: X12, Line: s.line})
	default:
		s.begin(printable)
	}
	s.fail(s.interchange, s.missing(unb, ""))
}

// missing returns the fault of a service segment that is not there.
func (s *splitter) missing(part tag, detail string) Fault {
	name := s.interchange.Standard.own(part).String()
	return Fault{Code: Missing, Tag: name, Cause: name + " is missing", Detail: detail}
}

func (s *splitter) openGroup() {
	s.needInterchange()
	s.abandonGroup()
	in := s.interchange
	g := &Envelope{Standard: in.Standard, Line: s.line, version: in.version, separators: in.separators, isGroup: true}
	s.group, in.groups = g, append(in.groups, g)
	g.Header = s.readHeader(g, in.Standard.own(ung))
	if in.Standard == X12 {
		s.require(g, gs, 1, 2, 3, 4, 5, 6, 8)
		s.checkStamp(g, gs, 4, 5)
		return
	}
	s.require(g, ung, 5)
	s.checkStamp(g, ung, 4, 4)
}

func (s *splitter) closeGroup() {
	if s.group == nil {
		s.passOver()
		return
	}
	s.checkTrailer(s.group, une, s.group.messages, "messages")
	s.group = nil
}

func (s *splitter) closeInterchange() {
	s.abandonGroup()
	e := s.interchange
	if len(e.groups) == 0 && e.Standard == EDIFACT {
		s.checkTrailer(e, unz, e.messages, "messages")
	} else {
		if e.messages > 0 && e.Standard == X12 {
			s.fail(e, Fault{Code: OutsideMessage, Cause: "a transaction set stands outside any group"})
		} else if e.messages > 0 {
			s.fail(e, Fault{Code: GroupsMixed, Cause: "the interchange has messages both inside and outside groups"})
		}
		s.checkTrailer(e, unz, len(e.groups), "groups")
	}
	s.interchange = nil
}

func (s *splitter) checkTrailer(e *Envelope, t tag, count int, of string) {
	t = e.Standard.own(t)
	trailer := s.readHeader(e, t)
	e.claimed, _ = strconv.Atoi(trailer.Value(1, 1)) // what is no number is a fault below
	reference := trailer.Value(2, 1)
	if e.Standard == X12 && strings.TrimLeft(reference, "0") == strings.TrimLeft(e.Reference(), "0") {
		reference = e.Reference() // these are numbers, which only ISA must pad
	}
	for _, f := range trailerFaults(t, trailer.Value(1, 1), count, of, reference, e.Reference()) {
		s.fail(e, f)
	}
	if count == 0 && t != iea {
		s.fail(e, Fault{Code: Empty, Tag: t.String(), Cause: "there is no message before " + t.String()})
	}
}

// trailerFaults compares what UNT, UNE or UNZ claims with what came before it.
func trailerFaults(t tag, claimed string, count int, of, reference, want string) (faults []Fault) {
	if n, err := strconv.Atoi(claimed); err != nil || n != count {
		faults = append(faults, Fault{
			Code: WrongCount, Tag: t.String(), Element: 1, Cause: t.String() + " has the wrong count of " + of,
			Detail: fmt.Sprintf("it says %q, and there are %d", clip(claimed), count),
		})
	}
	if reference != want {
		faults = append(faults, Fault{
			Code: WrongReference, Tag: t.String(), Element: 2, Cause: t.String() + " does not repeat its header's reference",
			Detail: fmt.Sprintf("it says %q, and the header %q", clip(reference), clip(want)),
		})
	}
	return faults
}

func (s *splitter) abandonGroup() {
	if s.group != nil {
		s.fail(s.group, s.missing(une, ""))
		s.group = nil
	}
}

// abandon ends an interchange that has had no trailer.
func (s *splitter) abandon() {
	s.abandonGroup()
	if s.interchange != nil {
		s.fail(s.interchange, s.missing(unz, "the file may be cut short"))
		s.interchange = nil
	}
}
