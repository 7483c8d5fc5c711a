package interchange

import (
	"context"
	"io"
)

// A Sighting is what the first segments of a message say of it.
type Sighting struct {
	Interchange, Group *Envelope
	Kind               *Kind
	Line               int
	// Reference is the message's own, and Document the number of the order or invoice that it is.
	Reference, Document string
	// Replaces is set if it takes the place of an earlier document with that number.
	Replaces bool
	// Text is the message as it was sent, without line breaks. It is valid only during the visit.
	Text []byte
}

// Survey reads a file's envelopes and finds its messages' definitions, without
// validating the messages. If visit is not nil it is told of each, and the
// summary lists the envelopes, with the answers that they hold.
func Survey(ctx context.Context, r io.Reader, o Options, visit func(*Sighting) error) (Summary, error) {
	s := newSplitter(r, o)
	s.skimming, s.listing = visit == nil, visit != nil
	var seen Sighting
	for {
		text, f, err := s.next(seen.Text[:0])
		if err == io.EOF {
			return s.Summary, nil
		}
		seen.Text = text
		if err == nil {
			err = ctx.Err()
		}
		if err == nil && visit != nil {
			s.sight(&seen, f)
			err = visit(&seen)
		}
		if err != nil {
			return s.Summary, err
		}
	}
}

func (s *splitter) sight(seen *Sighting, f frame) {
	*seen = Sighting{Interchange: f.Interchange, Group: f.Group, Kind: f.Kind, Line: f.Line, Text: seen.Text}
	start := seen.Text[:min(f.opening, len(seen.Text))]
	if f.Kind.IsAcknowledgement() {
		start = seen.Text
	}
	t := &s.tokens
	t.split(start, f.syntax)
	seen.Reference = t.reference(f.Kind.Standard)
	if f.Kind.IsAcknowledgement() {
		f.Interchange.Answers = append(f.Interchange.Answers, t.answers(f.Kind.Standard)...)
		return
	}
	number, replaces := t.document(f.Kind)
	seen.Document, seen.Replaces = string(number), replaces
}

// reference returns the one in a message's header.
func (t *tokens) reference(standard Standard) string {
	switch {
	case len(t.segments) == 0:
		return ""
	case standard == X12:
		return string(t.find(t.segments[0], 2, 1))
	}
	return string(t.find(t.segments[0], 1, 1))
}

const bgm tag = 'B'<<16 | 'G'<<8 | 'M'

// document returns the number of the document that a message is, and whether it replaces an earlier one.
func (t *tokens) document(k *Kind) (number []byte, replaces bool) {
	if len(t.segments) < 2 {
		return nil, false
	}
	s := t.segments[1]
	if s.tag == bgm {
		return t.find(s, 2, 1), string(t.find(s, 3, 1)) == "5" && !k.isChange()
	}
	at := numberPlaces[s.tag.String()]
	return t.find(s, at.number, 1), string(t.find(s, at.purpose, 1)) == "05" && !k.isChange()
}

// Document returns the number of the order or invoice that the message is, or "".
func (m *Message) Document() string {
	number, _ := m.document(m.Kind)
	return string(number)
}
