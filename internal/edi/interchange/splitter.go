package interchange

import (
	"bytes"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A frame is a message as the splitter found it.
type frame struct {
	// Number counts the file's messages from 1, and Line is where UNH stands.
	Number, Line int
	// Group is nil for a message that is in none.
	Interchange, Group *Envelope
	Kind               *Kind
	Definition         *Definition

	syntax *syntax
	// opening is the length of its first two segments.
	opening int
	limit   *Fault // the limit that it broke, if any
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
	// listing keeps the envelopes in the summary.
	listing bool
	skip    func(number int) bool

	interchange, group *Envelope
	advice             *separators // from a UNA that awaits its UNB
	line               int         // of the segment at hand
	astray             bool        // the segment before had no place either

	scratch []byte
	tokens  tokens
	known   map[string]known // by the identifier in UNH
}

func newSplitter(r io.Reader, o Options) *splitter {
	s := &splitter{catalog: o.Catalog, lenient: o.Lenient, skip: o.Skip, known: map[string]known{}, in: newScanner(r)}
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
		if t == 0 || t == unt || s.interchange == nil && (t == une || t == unz || t == ta1) {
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
		case isa:
			s.abandon()
			s.openX12()
		case ta1:
			s.readTA1()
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
		s.fail(nil, Fault{Code: Missing, Tag: "UNB", Cause: "UNB is missing", Detail: "this is not an EDIFACT interchange, nor one of X12"})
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
	f.Standard, f.Line = s.in.syntax.standard, s.line
	if e != nil {
		f.Standard = e.Standard
	}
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
