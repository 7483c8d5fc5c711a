package edi

import (
	"context"
	"io"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/edi/edifact"
)

// Acknowledge writes a CONTRL interchange for each interchange of the files,
// with control references that count up from first. It reports the faults in
// envelopes; those in messages are in the CONTRL.
func (r *Reader) Acknowledge(ctx context.Context, w io.Writer, now time.Time, first uint64, report func(Problem)) (t Tally, err error) {
	reference := func() string {
		first++
		return strconv.FormatUint(first-1, 10)
	}
	var (
		answers   []byte
		summaries []edifact.Summary
	)
	for _, f := range r.files {
		err := f.read(func(in io.Reader) error {
			receipt, err := edifact.Acknowledge(ctx, in, r.read)
			if err == nil {
				t.add(f, receipt.Summary, report)
				t.Rejected += receipt.Rejected
				answers, summaries = receipt.Append(answers, now, reference), append(summaries, receipt.Summary)
			}
			return err
		})
		if err != nil {
			return t, err
		}
	}
	r.warnOfDefinitions(definitionsOf(summaries))
	_, err = w.Write(answers)
	return t, err
}
