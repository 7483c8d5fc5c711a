package edi

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/edi/interchange"
)

// Acknowledge answers each interchange of the files, with control numbers that count up from
// the first of their standard. It reports the faults in envelopes; those in messages are in the answers.
// An interchange that comes a second time is answered as a duplicate.
func (r *Reader) Acknowledge(ctx context.Context, w io.Writer, first func(interchange.Standard) uint64, set string, report func(Problem)) (t Tally, err error) {
	type identity struct {
		sender, recipient interchange.Party
		reference         string
		digest            uint64
	}
	var (
		answers   []byte
		summaries []interchange.Summary
		used      uint64
		accepted  = map[identity]bool{}
	)
	for _, f := range r.files {
		var receipt *interchange.Receipt
		err := f.read(func(in io.Reader) (err error) {
			receipt, err = interchange.Acknowledge(ctx, in, r.read)
			return err
		})
		if err != nil {
			return t, err
		}
		t.add(f, receipt.Summary, report)
		t.Rejected, summaries = t.Rejected+receipt.Rejected, append(summaries, receipt.Summary)
		for i, reply := range receipt.Replies {
			e := reply.To
			id := identity{e.Sender(), e.Recipient(), e.Reference(), receipt.Digests[i]}
			if accepted[id] && reply.Refusal == nil {
				reply.Refusal = &interchange.Fault{Standard: e.Standard, Code: interchange.Duplicate}
				r.warn("%s:%d: interchange %s has come before", f.name, e.Line, e.Reference())
			}
			faulty := slices.ContainsFunc(reply.Messages, func(m interchange.Outcome) bool { return m.Faults != nil })
			accepted[id] = accepted[id] || reply.Refusal == nil && !faulty
			next := func() uint64 {
				used++
				return (first(e.Standard)+used-2)%e.Standard.Greatest() + 1
			}
			answers = append(answers, slices.Concat(reply.Interchanges(interchange.Stamp{Now: time.Now(), Next: next, Set: set})...)...)
		}
	}
	r.warnOfDefinitions(definitionsOf(summaries))
	_, err = w.Write(answers)
	return t, err
}
