package interchange

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
)

// A Reply is what the acknowledgement of one interchange is to say.
type Reply struct {
	To *Envelope
	// Refusal, unless it is nil, rejects the interchange whole.
	Refusal  *Fault
	Messages []Outcome
}

// An Outcome is what became of one message.
type Outcome struct {
	Group     *Envelope
	Kind      *Kind
	Reference string
	// Faults are those that it was rejected for. With none it was accepted.
	Faults []Fault
	// Unchecked is set if it was taken with no definition to validate it.
	Unchecked bool
}

// A Stamp gives an acknowledgement its time, and each of its interchanges a control number.
type Stamp struct {
	Now  time.Time
	Next func() uint64
	// Set is 997 or 999 for X12. By default it is 999 for a health-care guide, and otherwise 997.
	Set string
}

// Interchanges returns the acknowledgements, each of which ends a line. There are
// none for an interchange of acknowledgements, or one that does not say whom to answer.
func (r *Reply) Interchanges(s Stamp) [][]byte {
	e := r.To
	onlyAnswers := (len(r.Messages) > 0 || len(e.Answers) > 0) && !slices.ContainsFunc(r.Messages, func(m Outcome) bool { return !m.Kind.IsAcknowledgement() })
	switch {
	case onlyAnswers || e.Sender().ID == "" || e.Recipient().ID == "" || e.Reference() == "":
		return nil
	case e.Standard == X12:
		return r.x12(s)
	}
	return [][]byte{r.contrl(s)}
}

// Cause returns why an interchange of a refused file is refused.
func (e *Envelope) Cause() *Fault {
	cause := e.fault
	for _, g := range e.groups {
		cause = cmp.Or(cause, g.fault)
	}
	return cmp.Or(cause, &Fault{Standard: e.Standard, Code: Unspecified, Line: e.Line, Cause: "another interchange of the file has a faulty envelope"})
}

// NoDefinition is the fault of an EDIFACT message that must be validated and cannot be.
func NoDefinition(d *Definition) Fault {
	return Fault{
		Code: Unsupported, Segment: 1, Tag: "UNH", Element: 2, Cause: "there is no definition of " + d.Name() + " to validate the message by",
		Detail: "give its BizTalk XSD as the schema",
	}
}

// A Receipt is the replies to a file.
type Receipt struct {
	Summary
	Replies []*Reply
	// Digests identify the messages of each.
	Digests []uint64
	// Rejected counts the messages that were rejected for faults of their own.
	Rejected int
}

// Acknowledge validates a file, and returns the answer to it.
func Acknowledge(ctx context.Context, r io.Reader, o Options) (*Receipt, error) {
	type judged struct {
		Outcome
		in     *Envelope
		digest uint64
	}
	judge := func(m *Message, out *judged) {
		*out = judged{Outcome{Group: m.Group, Kind: m.Kind, Reference: m.Reference}, m.Interchange, xxh3.Hash(m.source)}
		switch unchecked := m.Definition.Flat && m.Kind.Standard == EDIFACT; {
		case m.Rejected():
			out.Faults = m.Faults
		case unchecked && !o.Lenient:
			out.Faults = []Fault{NoDefinition(m.Definition)}
		default:
			out.Unchecked = unchecked
		}
	}
	s := newSplitter(r, o)
	s.listing = true
	receipt, outcomes, digests := &Receipt{}, map[*Envelope][]Outcome{}, map[*Envelope]uint64{}
	var err error
	receipt.Summary, err = each(ctx, s, func() func(*Message, *judged) { return judge }, func(j *judged) error {
		outcomes[j.in], digests[j.in] = append(outcomes[j.in], j.Outcome), Chain(digests[j.in], j.digest)
		if j.Faults != nil {
			receipt.Rejected++
		}
		return nil
	})
	for _, e := range receipt.Envelopes {
		reply := &Reply{To: e, Messages: outcomes[e]}
		if receipt.Refused {
			reply.Refusal = e.Cause()
		}
		receipt.Replies, receipt.Digests = append(receipt.Replies, reply), append(receipt.Digests, digests[e])
	}
	return receipt, err
}

// Chain returns the digest of a sequence, given that of its start and that of one more message.
func Chain(start, message uint64) uint64 {
	const prime = 0x9E3779B185EBCA87
	return (start<<7|start>>57)*prime + message
}
