package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// checkOutputs refuses a file destination whose writing would destroy something else.
func (r *Run) checkOutputs(ctx context.Context) error {
	var problems []error
	for _, t := range r.Transfers {
		if t.Job.To.File != "" {
			problems = append(problems, fault.At(t.Job.To.At("file"), r.files.CheckOutput(ctx, t.Job)))
		}
	}
	return errors.Join(problems...)
}

// hasOtherSheets reports whether a workbook that a transfer writes is more than that one sheet, to its reader or to the job.
func (r *Run) hasOtherSheets(reader job.From, writer *job.Transfer) bool {
	return job.OtherSheets(reader.Sheet, writer.To.Sheet) || slices.ContainsFunc(r.job.Transfers, func(t job.Transfer) bool {
		return job.OtherSheets(t.To.Sheet, writer.To.Sheet) && r.job.Address(t.To.End) == r.job.Address(writer.To.End)
	})
}
