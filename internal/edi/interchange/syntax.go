package interchange

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
)

// The service characters, in the order of UNA. A space stands for none.
type separators struct {
	component, element, decimal, release, repeat, terminator byte
}

// Without UNA either decimal mark is legal.
var (
	printable = separators{':', '+', ' ', '?', '*', '\''}
	levelB    = separators{0x1F, 0x1D, ' ', ' ', ' ', 0x1C}
)

// usable reports whether each separator has one job, and cannot be part of a tag.
func (s separators) usable() bool {
	set := []byte{s.component, s.element, s.terminator}
	if bytes.IndexByte(set, ' ') >= 0 {
		return false
	}
	set = append(set, s.decimal, s.release, s.repeat)
	for _, c := range set {
		if c != ' ' && (bytes.Count(set, []byte{c}) > 1 || isTagByte(c)) {
			return false
		}
	}
	return true
}

// A role is what a byte means to the scanner and the tokeniser.
type role uint8

const (
	plain   role = iota
	unusual      // data, but not printable ASCII
	endsComponent
	endsRepeat
	endsElement
	// The scanner looks only at the roles from here on.
	endsSegment
	releases
	breaksLine
)

// A syntax is how one interchange is spelt. It never changes.
type syntax struct {
	separators
	standard Standard
	roles    [256]role
	// charset decodes values that are not ASCII. It is nil for UTF-8.
	charset encoding.Encoding
	// shifts is set where ISO 2022 escapes can hide separators in other characters.
	shifts bool
}

func newSyntax(s separators, charset encoding.Encoding) *syntax {
	x := &syntax{separators: s, charset: charset}
	if charset == japanese.ISO2022JP {
		x.charset, x.shifts = nil, true // the scanner decodes it
	}
	for c := range x.roles {
		if c < ' ' || c >= utf8.RuneSelf {
			x.roles[c] = unusual
		}
	}
	x.roles['\r'], x.roles['\n'] = breaksLine, breaksLine
	x.roles[s.repeat], x.roles[s.release] = endsRepeat, releases
	x.roles[s.component], x.roles[s.element], x.roles[s.terminator] = endsComponent, endsElement, endsSegment
	x.roles[' '] = plain
	return x
}

// declaredCharset returns the character set that UNB names, or nil for ASCII and UTF-8.
func declaredCharset(unb Header) encoding.Encoding {
	switch unb.Value(1, 4) {
	case "4":
		return charmap.CodePage850
	case "7":
		return nil
	}
	switch unb.Value(1, 1) {
	case "UNOC":
		// Windows-1252 is ISO 8859-1 with letters in place of control codes,
		// and is what senders of those bytes mean.
		return charmap.Windows1252
	case "UNOD":
		return charmap.ISO8859_2
	case "UNOE":
		return charmap.ISO8859_5
	case "UNOF":
		return charmap.ISO8859_7
	case "UNOG":
		return charmap.ISO8859_3
	case "UNOH":
		return charmap.ISO8859_4
	case "UNOI":
		return charmap.ISO8859_6
	case "UNOJ":
		return charmap.ISO8859_8
	case "UNOK":
		return charmap.ISO8859_9
	case "UNOL", "UNOQ":
		return charmap.ISO8859_15
	case "UNOX":
		return japanese.ISO2022JP
	case "KECA":
		return korean.EUCKR
	}
	return nil
}

// A tag is the three characters, or in X12 two, that name a segment, or 0 for anything else.
type tag uint32

const (
	una tag = 'U'<<16 | 'N'<<8 | 'A'
	unb tag = 'U'<<16 | 'N'<<8 | 'B'
	ung tag = 'U'<<16 | 'N'<<8 | 'G'
	unh tag = 'U'<<16 | 'N'<<8 | 'H'
	unt tag = 'U'<<16 | 'N'<<8 | 'T'
	une tag = 'U'<<16 | 'N'<<8 | 'E'
	unz tag = 'U'<<16 | 'N'<<8 | 'Z'
)

func tagOf[T string | []byte](s T) tag {
	if len(s) != 3 || s[0] < 'A' || !isTagByte(s[0]) || !isTagByte(s[1]) || !isTagByte(s[2]) {
		return 0
	}
	return tag(s[0])<<16 | tag(s[1])<<8 | tag(s[2])
}

func isTagByte(c byte) bool { return 'A' <= c && c <= 'Z' || isDigit(c) }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (t tag) String() string {
	switch {
	case t == 0:
		return ""
	case t>>16 == 0:
		return string([]byte{byte(t >> 8), byte(t)})
	}
	return string([]byte{byte(t >> 16), byte(t >> 8), byte(t)})
}

func (x *syntax) tagOf(b []byte) tag {
	if x.standard == X12 {
		return x12TagOf(b)
	}
	return tagOf(b)
}
