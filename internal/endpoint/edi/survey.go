package edi

import (
	"context"
	"io"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/edi/ledger"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/spill"
)

// A survey is what one file holds, as far as shows without validating its messages. It never changes.
type survey struct {
	*file
	// Summary is as a strict reader finds it.
	interchange.Summary
	arrivals []*arrival
	messages []sighting
	// kinds are those of its messages, each once.
	kinds []*interchange.Kind
}

// An arrival is one interchange of a file.
type arrival struct {
	*interchange.Envelope
	// first is the place in the file of its first message.
	first    int
	messages []ledger.Message
	digest   uint64
	pages    []keptPage
}

type keptPage struct {
	first      int
	list, text spill.Block
}

// A sighting is one message of a file.
type sighting struct {
	in    *arrival
	group *interchange.Envelope
	kind  *interchange.Kind
	// line is its rows' origin. Messages that share a line count as if each began a new one, so it tells them apart.
	line     int64
	replaces bool
}

func (d *Desk) survey(ctx context.Context, part files.Part, encodingName string) (*survey, error) {
	return d.surveys.Get(part.Name+"\x00"+part.Version+"\x00"+encodingName, func() (*survey, error) {
		encoding, err := findEncoding(encodingName)
		if err != nil {
			return nil, err
		}
		f, err := d.input(ctx, part)
		if err != nil {
			return nil, err
		}
		s := &surveyor{survey: &survey{file: f}, desk: d, arrivals: map[*interchange.Envelope]*arrival{}}
		s.pages.Emit = s.keepPage
		err = f.read(func(in io.Reader) (err error) {
			s.Summary, err = interchange.Survey(ctx, in, interchange.Options{Encoding: encoding}, s.see)
			return err
		})
		if err != nil {
			return nil, err
		}
		return s.survey, s.finish()
	})
}

// A surveyor makes a survey, and packs the messages for the record on the way.
type surveyor struct {
	*survey
	desk     *Desk
	arrivals map[*interchange.Envelope]*arrival
	current  *arrival
	pages    ledger.PageWriter
}

func (s *surveyor) see(m *interchange.Sighting) error {
	if s.current == nil || s.current.Envelope != m.Interchange {
		if err := s.pages.End(); err != nil {
			return err
		}
		s.current = &arrival{Envelope: m.Interchange, first: len(s.messages)}
		s.arrivals[m.Interchange] = s.current
	}
	a, line := s.current, int64(m.Line)
	if last := len(s.messages) - 1; last >= 0 {
		line = max(line, s.messages[last].line+1)
	}
	const mostKinds = 256
	if len(s.kinds) < mostKinds && !slices.Contains(s.kinds, m.Kind) {
		s.kinds = append(s.kinds, m.Kind)
	}
	s.messages = append(s.messages, sighting{in: a, group: m.Group, kind: m.Kind, line: line, replaces: m.Replaces})
	message := ledger.Message{Type: m.Kind.Type, Reference: m.Reference, Number: m.Document, Digest: xxh3.Hash(m.Text)}
	a.messages, a.digest = append(a.messages, message), interchange.Chain(a.digest, message.Digest)
	if s.desk.Ledger == nil || s.desk.Rehearsing {
		return nil
	}
	return s.pages.Add(message, m.Text)
}

func (s *surveyor) keepPage(p ledger.Page) (err error) {
	kept := keptPage{first: p.First}
	kept.list, err = s.desk.keep(p.List)
	if err == nil {
		kept.text, err = s.desk.keep(p.Text)
	}
	s.current.pages = append(s.current.pages, kept)
	return err
}

// finish lists the interchanges, with those that have no message. A file with none has one that is blank, so that it too goes on record.
func (s *surveyor) finish() error {
	envelopes := s.Envelopes
	if envelopes == nil {
		envelopes = []*interchange.Envelope{{}}
	}
	for _, e := range envelopes {
		if s.arrivals[e] == nil {
			s.arrivals[e] = &arrival{Envelope: e}
		}
		s.survey.arrivals = append(s.survey.arrivals, s.arrivals[e])
	}
	return s.pages.End()
}

// placeOf returns the place of the message that has an origin's line, or -1.
func (s *survey) placeOf(line int64) int {
	place := sort.Search(len(s.messages), func(i int) bool { return s.messages[i].line >= line })
	if place == len(s.messages) || s.messages[place].line != line {
		return -1
	}
	return place
}

// message returns what the record keeps of the message at a place.
func (s *survey) message(place int) ledger.Message {
	a := s.messages[place].in
	return a.messages[place-a.first]
}
