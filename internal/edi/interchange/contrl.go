package interchange

import (
	"slices"
	"strconv"

	"golang.org/x/text/encoding"
)

// The actions of data element 0083.
const (
	rejected     = "4"
	acknowledged = "7"
	received     = "8"
)

// contrl answers in the interchange's own syntax version and character set.
func (r *Reply) contrl(s Stamp) []byte {
	h, version := r.To.Header, r.To.version
	if version < 1 || version > 4 {
		version = 3
	}
	identifier := []string{"CONTRL", "D", "3", "UN"}
	if version == 4 {
		identifier = []string{"CONTRL", "4", "1", "UN"}
	}
	own, w := one(strconv.FormatUint(s.Next(), 10)), newEDIFACTWriter(version)
	syntax := []string{h.Value(1, 1), strconv.Itoa(version), h.Value(1, 3), h.Value(1, 4)}
	w.add("UNB", syntax, h.element(3), h.element(2), edifactTime(s.Now, version), own, nil, nil, nil, nil, nil, h.element(11))
	w.segments = 0
	w.add("UNH", one("1"), identifier)
	r.answer(w)
	w.add("UNT", number(w.segments+1), one("1"))
	w.add("UNZ", one("1"), own)
	if charset := declaredCharset(h); charset != nil {
		w.text, _ = encoding.ReplaceUnsupported(charset.NewEncoder()).Bytes(w.text) // so it cannot fail
	}
	return append(w.text, '\n')
}

// answer writes what became of the interchange.
func (r *Reply) answer(w *segmentWriter) {
	e, refusal := r.To, r.Refusal
	supported := func(m Outcome) bool { return m.Faults == nil || m.Faults[0].Code != Unsupported }
	if refusal == nil && len(r.Messages) > 0 && !slices.ContainsFunc(r.Messages, supported) {
		refusal = &Fault{Code: Unsupported}
	}
	if refusal != nil {
		w.add("UCI", append(identify(e), verdict(refusal)...)...)
		return
	}
	action, faulty := acknowledged, map[*Envelope][]Outcome{}
	for _, m := range r.Messages {
		if m.Unchecked {
			action = received
		}
		if m.Faults != nil {
			faulty[m.Group] = append(faulty[m.Group], m)
		}
	}
	w.add("UCI", append(identify(e), one(action))...)
	rejectMessages(w, faulty[nil])
	for _, g := range e.groups {
		w.add("UCF", append(identify(g), one(action))...)
		rejectMessages(w, faulty[g])
	}
}

// identify returns the reference, sender and recipient of an envelope.
func identify(e *Envelope) Header {
	return Header{one(e.Reference()), e.Header.element(2), e.Header.element(3)}
}

// verdict returns the elements that reject something for a fault in a service segment.
func verdict(f *Fault) Header {
	return Header{one(rejected), number(f.Number()), one(f.Tag), position(f)}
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

// rejectMessages writes UCM for each message, with UCS and UCD for the faults in its body.
func rejectMessages(w *segmentWriter, messages []Outcome) {
	for _, m := range messages {
		outcome := Header{one(rejected)}
		var body []*Fault
		for i := range m.Faults {
			switch f := &m.Faults[i]; {
			case f.Tag != "UNH" && f.Tag != "UNT" && f.Segment > 0:
				body = append(body, f)
			case len(outcome) == 1:
				outcome = verdict(f)
			}
		}
		w.add("UCM", append(Header{one(m.Reference), m.Kind.identifier()}, outcome...)...)
		open := 0 // the segment that a UCD may follow
		for _, f := range body {
			if f.Element == 0 {
				w.add("UCS", number(f.Segment), number(f.Number()))
				open = 0
				continue
			}
			if open != f.Segment {
				w.add("UCS", number(f.Segment))
				open = f.Segment
			}
			w.add("UCD", number(f.Number()), position(f))
		}
	}
}
