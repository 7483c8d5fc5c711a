package interchange

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
)

// A Spelling is what it takes to show the text of an interchange's messages.
type Spelling struct {
	Charset             string
	Release, Terminator byte
}

// Spelling returns that of an interchange.
func (e *Envelope) Spelling() Spelling { return spellingOf(e.separators, e.charset) }

func spellingOf(s separators, charset encoding.Encoding) Spelling {
	spelling := Spelling{Release: s.release, Terminator: s.terminator}
	if charset != nil {
		spelling.Charset, _ = ianaindex.IANA.Name(charset) // every one that is in use has a name
	}
	return spelling
}

// AppendLines appends the text of one of an interchange's messages in UTF-8, with a segment on each line.
func (s Spelling) AppendLines(b, text []byte) []byte {
	if charset, _ := ianaindex.IANA.Encoding(s.Charset); charset != nil { // no name means UTF-8
		text, _ = charset.NewDecoder().Bytes(text) // what it cannot decode becomes U+FFFD
	}
	released := false
	for _, c := range text {
		b = append(b, c)
		if c == s.Terminator && c != '\n' && !released {
			b = append(b, '\n')
		}
		released = !released && c == s.Release && c != ' '
	}
	return bytes.ToValidUTF8(b, []byte("\uFFFD"))
}
