package jobfiles

import (
	"context"
	"strings"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/edi"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

func (op *opener) Destination(to job.To) (endpoint.Destination, error) {
	if writesDocuments(to) {
		folder, err := edi.OpenFolder(op.stores, op.job.Path(to.File))
		return &edi.Destination{Folder: folder}, err
	}
	return files.NewDestination(op.destinationFile(to), op.stdout)
}

func (op *opener) destinationFile(to job.To) files.File {
	f := op.file(to.File, to.FileOptions())
	f.ChunkRows, f.Full = to.ChunkRows, op.full
	return f
}

func (op *opener) CheckOutput(ctx context.Context, t *job.Transfer) error {
	f := op.destinationFile(t.To)
	if f.Path == files.Stdio {
		return nil
	}
	if err := op.checkLoop(t); err != nil {
		return err
	}
	if writesDocuments(t.To) || f.IsFolder() || isDevice(f.Path) {
		return nil
	}
	use := useByJob(op.job, f.Path)
	if use != "" {
		return fault.Invalidf(fault.Pos{}, "transfer %s would overwrite %s, which is %s", t.Name, f.Name, use).WithFix("name another file")
	}
	// Transfers that are not part of this run count too: their file is at stake.
	for i := range op.job.Transfers {
		other := &op.job.Transfers[i]
		if other == t || other.To.File == "" || !samePath(op.job.Address(other.To.End), op.job.Address(t.To.End)) {
			continue
		}
		if !job.OtherSheets(t.To.Sheet, other.To.Sheet) || !f.KeepsSheets() || op.job.Address(other.To.End) != op.job.Address(t.To.End) {
			return fault.Invalidf(fault.Pos{}, "transfers %s and %s both write %s anew, so one would destroy the other's rows", t.Name, other.Name, f.Name).
				WithFix("give each a file of its own or, under one path, a sheet of its own")
		}
	}
	return files.CheckOverwrite(ctx, f)
}

func (op *opener) ReadBack(to job.To) endpoint.Reader {
	// Chunks are there to be taken away, and documents are no rows.
	if to.File == files.Stdio || strings.HasSuffix(job.WithoutQuery(to.File), "/") || writesDocuments(to) {
		return nil
	}
	return files.ReadBack(op.file(to.File, to.FileOptions()))
}

// writesDocuments reports whether each message becomes an XML file of its own.
func writesDocuments(to job.To) bool { return strings.EqualFold(to.Format, "xml") }
