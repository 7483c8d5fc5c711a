package interchange

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/japanese"
)

// A scanner cuts bytes into segments, and drops the line breaks among them.
type scanner struct {
	r      io.Reader
	memory []byte
	unread []byte // the part of memory that is yet to be scanned
	err    error  // why r has no more
	line   int
	syntax *syntax
}

func newScanner(r io.Reader) *scanner {
	return &scanner{r: r, memory: make([]byte, 64<<10), line: 1, syntax: newSyntax(printable, nil)}
}

// need reports whether n bytes are unread, after reading more if need be.
func (s *scanner) need(n int) bool { return len(s.unread) >= n || s.fill(n) }

func (s *scanner) fill(n int) bool {
	have := copy(s.memory, s.unread)
	for have < n && s.err == nil {
		var got int
		got, s.err = s.r.Read(s.memory[have:])
		have += got
	}
	s.unread = s.memory[:have]
	return have >= n
}

func (s *scanner) skip(n int) {
	s.line += bytes.Count(s.unread[:n], []byte{'\n'})
	s.unread = s.unread[n:]
}

const byteOrderMark = "\xEF\xBB\xBF"

// more passes over padding, and reports whether anything follows it.
func (s *scanner) more() bool {
	for s.need(1) {
		switch c := s.unread[0]; c {
		case '\n':
			s.line++
			fallthrough
		case '\r', ' ', '\t', 0, 0x1A:
			s.unread = s.unread[1:]
		default:
			// Files that were joined end to end keep their marks.
			if c != byteOrderMark[0] || !s.need(len(byteOrderMark)) || !bytes.HasPrefix(s.unread, []byte(byteOrderMark)) {
				return true
			}
			s.skip(len(byteOrderMark))
		}
	}
	return false
}

// maxPeek is how far ahead peek looks, which is past an ISA however it is wrapped.
const maxPeek = 512

// peek fills dst with the bytes from offset on that are not line breaks, and
// returns the offset after them. What the input lacks stays zero.
func (s *scanner) peek(dst []byte, offset int) int {
	for n := 0; n < len(dst) && offset < maxPeek && s.need(offset+1); offset++ {
		if c := s.unread[offset]; c != '\r' && c != '\n' {
			dst[n] = c
			n++
		}
	}
	return offset
}

// service returns the tag of the next segment if it opens or closes a message
// or an envelope, and the byte after that tag. It needs no separators to be known.
func (s *scanner) service() (t tag, after byte) {
	if s.syntax.standard == X12 {
		t = s.x12Service()
	}
	if c := s.unread[0]; t != 0 || c != 'U' && (c != 'I' || !s.need(2) || s.unread[1] != 'S' && s.unread[1] >= ' ') {
		return t, 0
	}
	var b [4]byte
	end := s.peek(b[:3], 0)
	s.peek(b[3:], end)
	if s.need(end+1) && s.unread[end] == s.syntax.terminator {
		b[3] = s.unread[end]
	}
	switch t := tagOf(b[:3]); t {
	case ung, unh, unt, une, unz:
		if s.syntax.standard == X12 {
			return 0, 0
		}
		fallthrough
	case una, unb, isa:
		if !isTagByte(b[3]) && b[3] != ' ' {
			return t, b[3]
		}
	}
	return 0, 0
}

// advice reads UNA by position.
func (s *scanner) advice() separators {
	var b [9]byte
	end := s.peek(b[:8], 0)
	// A line break in the last place is the terminator if UNB comes next, and
	// otherwise only where the line was wrapped.
	var next [3]byte
	s.peek(next[:], end)
	if tagOf(next[:]) == unb {
		b[8] = s.unread[end]
	} else {
		end = s.peek(b[8:], end)
	}
	s.skip(end)
	return separators{b[3], b[4], b[5], b[6], b[7], b[8]}
}

// An ending is how a segment ended.
type ending uint8

const (
	terminated ending = iota
	cutShort
	oversized
)

// segment appends the next segment to dst. It adds a terminator whatever the
// ending, and keeps only the start of an oversized segment.
func (s *scanner) segment(dst []byte) ([]byte, ending) {
	// Nearly every segment is at hand, and can be taken as it is.
	if n := bytes.IndexByte(s.unread, s.syntax.terminator); n > 0 && n < MaxSegment && !s.syntax.shifts {
		whole := s.unread[:n+1]
		if whole[n-1] != s.syntax.release && bytes.IndexByte(whole, '\n') < 0 && bytes.IndexByte(whole, '\r') < 0 {
			s.unread = s.unread[n+1:]
			return append(dst, whole...), terminated
		}
	}
	return s.unwrap(dst)
}

// unwrap is segment for all cases.
func (s *scanner) unwrap(dst []byte) ([]byte, ending) {
	start, roles := len(dst), &s.syntax.roles
	end, released, dropped := cutShort, false, false
	for end == cutShort && s.need(1) {
		n := 0
		for n < len(s.unread) && roles[s.unread[n]] < endsSegment {
			n++
		}
		dst, s.unread = append(dst, s.unread[:n]...), s.unread[n:]
		released = released && n == 0
		if len(dst)-start >= MaxSegment {
			dst, dropped = dst[:start+len("TAG")], true
		}
		if len(s.unread) == 0 {
			continue
		}
		c := s.unread[0]
		s.unread = s.unread[1:]
		if c == '\n' {
			s.line++
		}
		switch {
		case roles[c] == breaksLine:
		case released || s.syntax.shifts && shifted(dst[start:]):
			dst, released = append(dst, c), false
		case roles[c] == releases:
			dst, released = append(dst, c), true
		default:
			end = terminated
		}
	}
	switch {
	case dropped:
		dst, end = dst[:start+len("TAG")], oversized
	case released:
		dst = dst[:len(dst)-1]
	case s.syntax.shifts:
		// What cannot be decoded becomes U+FFFD, which the tokeniser reports.
		text, _ := japanese.ISO2022JP.NewDecoder().Bytes(dst[start:])
		dst = append(dst[:start], text...)
	}
	return append(dst, s.syntax.terminator), end
}

// shifted reports whether ISO 2022 text ends among characters that are not ASCII.
func shifted(text []byte) bool {
	i := bytes.LastIndexByte(text, 0x1B)
	return i >= 0 && !bytes.HasPrefix(text[i+1:], []byte("(B")) && !bytes.HasPrefix(text[i+1:], []byte("(J"))
}
