package interchange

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
		if count <= 2 {
			f.opening = len(dst) - start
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
	found, err := s.identify(s.tokenise(dst[start:headed]))
	f.Kind, f.Definition = found.kind, found.definition
	return dst, f, err
}

// known is a kind of message that the file has had.
type known struct {
	kind       *Kind
	definition *Definition
}

// identify returns the kind and the definition that a message's header calls for.
func (s *splitter) identify(header segment) (known, error) {
	part := func(n int) []byte { return s.tokens.find(header, 2, n) }
	if s.interchange.Standard == X12 {
		part = func(n int) []byte {
			switch {
			case n == 1:
				return s.tokens.find(header, 1, 1)
			case n == 2 && s.group != nil:
				return []byte(s.group.Header.Value(8, 1))
			}
			return nil
		}
	}
	key := append(s.scratch[:0], byte(s.interchange.Standard))
	for n := 1; n <= 5; n++ {
		key = append(append(key, part(n)...), 0)
	}
	s.scratch = key
	if found, ok := s.known[string(key)]; ok {
		return found, nil
	}
	k := &Kind{s.interchange.Standard, string(part(1)), string(part(2)), string(part(3)), string(part(4)), string(part(5))}
	if s.catalog == nil {
		if len(s.known) < mostKinds {
			s.known[string(key)] = known{kind: k}
		}
		return known{kind: k}, nil
	}
	d, err := s.catalog.Define(k)
	if err == nil && len(s.known) < mostKinds {
		s.known[string(key)] = known{k, d}
		if !slices.ContainsFunc(s.Definitions, func(e *Definition) bool { return e.Name() == d.Name() }) {
			s.Definitions = append(s.Definitions, d)
		}
	}
	return known{k, d}, err
}
