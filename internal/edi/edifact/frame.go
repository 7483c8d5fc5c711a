package edifact

import (
	"fmt"
	"slices"
)

// message appends the message that starts at the scanner: up to UNT or, if it
// has none, up to the next service segment.
func (s *splitter) message(dst []byte) ([]byte, frame, error) {
	s.needInterchange()
	s.Messages++
	if s.group != nil {
		s.group.messages++
	} else {
		s.interchange.messages++
	}
	f := frame{Number: s.Messages, Line: s.line, Interchange: s.interchange, Group: s.group, syntax: s.in.syntax}

	start, headed := len(dst), 0
	for count, t := 1, unh; ; count++ {
		before := len(dst)
		if before > batchBytes && cap(dst)-before < 1<<10 {
			dst = slices.Grow(dst, before) // append would grow by quarters
		}
		var end ending
		dst, end = s.in.segment(dst)
		s.Segments++
		if f.limit == nil && (end == oversized || len(dst)-start > MaxMessage) {
			limit := Fault{Code: TooLong, Cause: fmt.Sprintf("the message is over the limit of %d MiB", MaxMessage>>20)}
			if end == oversized {
				limit = segmentTooLong(tagOf(dst[before : len(dst)-1]))
			}
			limit.Segment = count
			f.limit = &limit
		}
		switch {
		case count == 1:
			headed = len(dst)
		case f.limit != nil || s.skimming:
			dst = dst[:headed]
		case end == cutShort:
			dst = dst[:before] // its last value may be only part of a number
		}
		if t == unt || !s.in.more() {
			break
		}
		t, _ = s.in.service()
		if t != 0 && t != unt {
			break
		}
	}
	s.line = s.in.line
	var err error
	f.Definition, err = s.definition(s.tokenise(dst[start:headed]))
	return dst, f, err
}

// definition returns the definition that a UNH calls for.
func (s *splitter) definition(header segment) (*Definition, error) {
	part := func(n int) []byte { return s.tokens.find(header, 2, n) }
	key := s.scratch[:0]
	for n := 1; n <= 5; n++ {
		key = append(append(key, part(n)...), 0)
	}
	s.scratch = key
	if d := s.known[string(key)]; d != nil {
		return d, nil
	}
	d, err := s.catalog.Find(string(part(1)), string(part(2))+string(part(3)), string(part(5)))
	// Real files have a handful of message types.
	const mostKnown = 256
	if err == nil && len(s.known) < mostKnown {
		s.known[string(key)] = d
		if !slices.ContainsFunc(s.Definitions, func(e *Definition) bool { return e.Name() == d.Name() }) {
			s.Definitions = append(s.Definitions, d)
		}
	}
	return d, err
}
