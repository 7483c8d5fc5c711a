package edifact

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A frame is a message as the splitter found it.
type frame struct {
	// Number counts the file's messages from 1, and Line is where UNH stands.
	Number, Line int
	// Group is nil for a message that is in none.
	Interchange, Group *Envelope
	Definition         *Definition

	syntax *syntax
	limit  *Fault // the limit that it broke, if any
}

// A splitter cuts a file into messages, and checks the envelopes around them.
type splitter struct {
	Summary
	in      *scanner
	catalog *Catalog
	lenient bool
	utf8    bool // the input has been decoded, whatever UNB says
	// skimming keeps only the UNH of each message.
	skimming bool
	// opened, if set, is told of each interchange and group. in is nil for an interchange.
	opened func(e, in *Envelope)

	interchange, group *Envelope
	advice             *separators // from a UNA that awaits its UNB
	line               int         // of the segment at hand
	astray             bool        // the segment before had no place either

	scratch []byte
	tokens  tokens
	known   map[string]*Definition // by the identifier in UNH
}

func newSplitter(r io.Reader, o Options) *splitter {
	s := &splitter{catalog: o.Catalog, lenient: o.Lenient, known: map[string]*Definition{}, in: newScanner(r)}
	s.in.need(len(byteOrderMark))
	start := s.in.unread
	marked := slices.ContainsFunc([]string{byteOrderMark, "\xFF\xFE", "\xFE\xFF"}, func(mark string) bool {
		return bytes.HasPrefix(start, []byte(mark))
	})
	s.utf8 = marked || o.Encoding != nil
	if s.utf8 && (s.in.err == nil || s.in.err == io.EOF) {
		var decoder transform.Transformer = transform.Nop
		if o.Encoding != nil {
			decoder = o.Encoding.NewDecoder()
		}
		s.in = newScanner(transform.NewReader(io.MultiReader(bytes.NewReader(start), r), unicode.BOMOverride(decoder)))
	}
	return s
}

// next appends the next message to dst. After the last it returns io.EOF.
func (s *splitter) next(dst []byte) ([]byte, frame, error) {
	for s.in.more() {
		s.line = s.in.line
		t, after := s.in.service()
		if t == 0 || t == unt || s.interchange == nil && (t == une || t == unz) {
			s.passOver()
			continue
		}
		s.astray = false
		switch t {
		case una:
			s.abandon()
			advice := s.in.advice()
			s.advice = &advice
		case unb:
			s.abandon()
			s.openInterchange(after)
		case ung:
			s.openGroup()
		case unh:
			return s.message(dst)
		case une:
			s.closeGroup()
		case unz:
			s.closeInterchange()
		}
	}
	if s.in.err != io.EOF {
		return dst, frame{}, s.in.err
	}
	s.abandon()
	if s.advice != nil || s.Interchanges == 0 && s.Messages == 0 {
		s.fail(nil, Fault{Code: Missing, Tag: "UNB", Cause: "UNB is missing", Detail: "this is not an EDIFACT interchange"})
	}
	s.Refused = len(s.Faults) > 0 && (!s.lenient || s.Interchanges+s.Messages == 0)
	return dst, frame{}, io.EOF
}

// passOver skips what has no place. It never quotes it: it may be part of a broken header.
func (s *splitter) passOver() {
	f := Fault{Code: OutsideMessage, Cause: "there is text outside any interchange"}
	if s.interchange == nil {
		s.in.skip(1)
	} else {
		s.read()
		f.Cause = "there is a segment outside any message"
	}
	if !s.astray {
		s.fail(s.interchange, f)
	}
	s.astray = true
}

func (s *splitter) fail(e *Envelope, f Fault) {
	f.Line = s.line
	if e != nil && e.fault == nil {
		e.fault = &f
	}
	if len(s.Faults) < maxEnvelopeFaults {
		s.Faults = append(s.Faults, f)
	}
}

// read takes the next segment into scratch.
func (s *splitter) read() (end ending) {
	s.Segments++
	s.scratch, end = s.in.segment(s.scratch[:0])
	return end
}

// tokenise returns the one segment in src.
func (s *splitter) tokenise(src []byte) segment {
	s.tokens.split(src, s.in.syntax)
	if len(s.tokens.segments) == 0 {
		return segment{}
	}
	return s.tokens.segments[0]
}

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
			s.fail(e, Fault{Code: Missing, Tag: t.String(), Element: n, Cause: fmt.Sprintf("%v%d is missing", t, n)})
			return
		}
	}
}

// begin starts an interchange in the separators of its UNA, or else in the given
// ones. It returns them, but applies no repetition separator yet.
func (s *splitter) begin(defaults separators) separators {
	s.interchange = &Envelope{}
	if s.opened != nil {
		s.opened(s.interchange, nil)
	}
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
	s.require(e, unb, 1, 2, 3, 4, 5)
}

// needInterchange starts an interchange for a group or message that has none.
func (s *splitter) needInterchange() {
	if s.interchange == nil {
		s.begin(printable)
		s.fail(s.interchange, Fault{Code: Missing, Tag: "UNB", Cause: "UNB is missing"})
	}
}

func (s *splitter) openGroup() {
	s.needInterchange()
	s.abandonGroup()
	s.interchange.groups++
	s.group = &Envelope{version: s.interchange.version}
	if s.opened != nil {
		s.opened(s.group, s.interchange)
	}
	s.group.Header = s.readHeader(s.group, ung)
	s.require(s.group, ung, 5)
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
	if e.groups == 0 {
		s.checkTrailer(e, unz, e.messages, "messages")
	} else {
		if e.messages > 0 {
			s.fail(e, Fault{Code: GroupsMixed, Cause: "the interchange has messages both inside and outside groups"})
		}
		s.checkTrailer(e, unz, e.groups, "groups")
	}
	s.interchange = nil
}

func (s *splitter) checkTrailer(e *Envelope, t tag, count int, of string) {
	trailer := s.readHeader(e, t)
	for _, f := range trailerFaults(t, trailer.Value(1, 1), count, of, trailer.Value(2, 1), e.Reference()) {
		s.fail(e, f)
	}
	if count == 0 {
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
		s.fail(s.group, Fault{Code: Missing, Tag: "UNE", Cause: "UNE is missing"})
		s.group = nil
	}
}

// abandon ends an interchange that has had no trailer.
func (s *splitter) abandon() {
	s.abandonGroup()
	if s.interchange != nil {
		s.fail(s.interchange, Fault{Code: Missing, Tag: "UNZ", Cause: "UNZ is missing", Detail: "the file may be cut short"})
		s.interchange = nil
	}
}
