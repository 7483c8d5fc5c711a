package edifact

import (
	"context"
	"io"
	"strconv"
	"time"

	"golang.org/x/text/encoding"
)

// A Receipt is what a file's CONTRL messages will say.
type Receipt struct {
	Summary
	// Rejected counts the messages that were rejected for faults of their own.
	Rejected int

	interchanges []*Envelope
	groups       map[*Envelope][]*Envelope // by interchange
	rejections   map[*Envelope][]rejection // by the envelope that holds them
}

type rejection struct {
	in     *Envelope
	header Header
	faults []Fault
}

// The actions of data element 0083.
const (
	rejected     = "4"
	acknowledged = "7"
)

// Acknowledge validates a file, and returns the answer to it.
func Acknowledge(ctx context.Context, r io.Reader, o Options) (*Receipt, error) {
	receipt := &Receipt{groups: map[*Envelope][]*Envelope{}, rejections: map[*Envelope][]rejection{}}
	s := newSplitter(r, o)
	s.opened = func(e, in *Envelope) {
		if in == nil {
			receipt.interchanges = append(receipt.interchanges, e)
		} else {
			receipt.groups[in] = append(receipt.groups[in], e)
		}
	}
	judge := func(m *Message, out *rejection) {
		*out = rejection{}
		if m.Rejected() {
			*out = rejection{in: m.Interchange, header: m.header(m.segments[0]), faults: m.Faults}
			if m.Group != nil {
				out.in = m.Group
			}
		}
	}
	var err error
	receipt.Summary, err = each(ctx, s, func() func(*Message, *rejection) { return judge }, func(r *rejection) error {
		if r.in != nil {
			receipt.Rejected++
			receipt.rejections[r.in] = append(receipt.rejections[r.in], *r)
		}
		return nil
	})
	return receipt, err
}

// Append appends a CONTRL interchange, on a line of its own, for each
// interchange whose UNB says whom to answer. reference numbers them.
func (r *Receipt) Append(b []byte, now time.Time, reference func() string) []byte {
	for _, e := range r.interchanges {
		h := e.Header
		if h.Value(2, 1) == "" || h.Value(3, 1) == "" || e.Reference() == "" {
			continue
		}
		w := contrl{version: e.version}
		if w.version < 1 || w.version > 4 {
			w.version = 3
		}
		advice, date, identifier := "UNA:+.? '", "060102", []string{"CONTRL", "D", "3", "UN"}
		if w.version == 4 {
			advice, date, identifier = "UNA:+.?*'", "20060102", []string{"CONTRL", "4", "1", "UN"}
		}
		own := one(reference())
		syntax := []string{h.Value(1, 1), strconv.Itoa(w.version), h.Value(1, 3), h.Value(1, 4)}
		w.text = append(w.text, advice...)
		w.add("UNB", syntax, h.element(3), h.element(2), []string{now.Format(date), now.Format("1504")}, own,
			nil, nil, nil, nil, nil, h.element(11))
		w.segments = 0
		w.add("UNH", one("1"), identifier)
		r.answer(&w, e)
		w.add("UNT", number(w.segments+1), one("1"))
		w.add("UNZ", one("1"), own)
		if charset := declaredCharset(h); charset != nil {
			w.text, _ = encoding.ReplaceUnsupported(charset.NewEncoder()).Bytes(w.text) // so it cannot fail
		}
		b = append(append(b, w.text...), '\n')
	}
	return b
}

// answer writes what became of an interchange.
func (r *Receipt) answer(w *contrl, e *Envelope) {
	if r.Refused {
		cause := e.fault
		for _, g := range r.groups[e] {
			if cause == nil {
				cause = g.fault
			}
		}
		if cause == nil {
			cause = &Fault{Code: Unspecified} // the fault is elsewhere in the file
		}
		w.add("UCI", append(identify(e), verdict(cause)...)...)
		return
	}
	w.add("UCI", append(identify(e), one(acknowledged))...)
	w.reject(r.rejections[e])
	for _, g := range r.groups[e] {
		w.add("UCF", append(identify(g), one(acknowledged))...)
		w.reject(r.rejections[g])
	}
}

// identify returns the reference, sender and recipient of an envelope.
func identify(e *Envelope) Header {
	return Header{one(e.Reference()), e.Header.element(2), e.Header.element(3)}
}

// verdict returns the elements that reject something for a fault in a service segment.
func verdict(f *Fault) Header {
	return Header{one(rejected), number(int(f.Code)), one(f.Tag), position(f)}
}

// position returns where in its segment a fault is. CONTRL counts the tag as element 1.
func position(f *Fault) []string {
	switch {
	case f.Element == 0:
		return nil
	case f.Component == 0:
		return number(f.Element + 1)
	}
	return append(number(f.Element+1), strconv.Itoa(f.Component))
}

func one(s string) []string { return []string{s} }

func number(n int) []string { return one(strconv.Itoa(n)) }

// A contrl is a CONTRL interchange that is being written.
type contrl struct {
	text              []byte
	version, segments int
}

func (w *contrl) add(tag string, elements ...[]string) {
	w.text = appendSegment(w.text, tag, elements, w.version)
	w.segments++
}

// reject writes UCM for each message, with UCS and UCD for the faults in its body.
func (w *contrl) reject(messages []rejection) {
	for _, m := range messages {
		outcome := Header{one(rejected)}
		var body []*Fault
		for i := range m.faults {
			switch f := &m.faults[i]; {
			case f.Tag != "UNH" && f.Tag != "UNT":
				body = append(body, f)
			case len(outcome) == 1:
				outcome = verdict(f)
			}
		}
		w.add("UCM", append(Header{m.header.element(1), m.header.element(2)}, outcome...)...)
		open := 0 // the segment that a UCD may follow
		for _, f := range body {
			if f.Element == 0 {
				w.add("UCS", number(f.Segment), number(int(f.Code)))
				open = 0
				continue
			}
			if open != f.Segment {
				w.add("UCS", number(f.Segment))
				open = f.Segment
			}
			w.add("UCD", number(int(f.Code)), position(f))
		}
	}
}
