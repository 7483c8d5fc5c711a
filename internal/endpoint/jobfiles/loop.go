package jobfiles

import (
	"cmp"
	"os"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// checkLoop refuses a transfer whose output comes back to it as its source, at once or through
// other transfers' files. It would destroy the rows that it leaves out, or repeat the others with each run.
func (op *opener) checkLoop(t *job.Transfer) error {
	reached, seen := []*job.Transfer{t}, map[*job.Transfer]bool{t: true}
	for i := 0; i < len(reached); i++ {
		if op.feeds(reached[i].To, t.From) {
			return errLoop(op.job, t, reached[i])
		}
		for k := range op.job.Transfers {
			if next := &op.job.Transfers[k]; !seen[next] && op.feeds(reached[i].To, next.From) {
				reached, seen[next] = append(reached, next), true
			}
		}
	}
	return nil
}

func errLoop(j *job.Job, t, writer *job.Transfer) error {
	what := "which is among its own sources"
	if writer != t {
		what = "from which transfer " + writer.Name + " would replace its source"
	}
	return fault.Invalidf(fault.Pos{}, "transfer %s would write %s, %s", t.Name, j.Describe(t.To.End), what).
		WithFix("write to another file or folder, which the source's path does not take in")
}

// feeds reports whether a source takes in what is written to a destination.
func (op *opener) feeds(to job.To, from job.From) bool {
	if to.File == "" || to.File == files.Stdio || from.File == "" || to.Partner != "" || writesDocuments(to) {
		return false
	}
	f := op.destinationFile(to)
	if f.KeepsSheets() && job.OtherSheets(to.Sheet, from.Sheet) {
		return false
	}
	written := job.WithoutQuery(f.Path)
	if f.IsFolder() {
		written = strings.TrimSuffix(written, "/") + "/chunk-1." + cmp.Or(to.Format, "csv")
	}
	if job.Scheme(written) == "" {
		return !isDevice(written) && (takes(op.job, from.File, written) || from.File == files.Stdio && isStdin(written))
	}
	read := job.WithoutQuery(from.File)
	if strings.HasSuffix(read, "/") {
		read += "*"
	}
	return storage.Matches(read, written)
}

// isStdin reports whether standard input has been redirected from the file.
func isStdin(path string) bool {
	in, errIn := os.Stdin.Stat()
	file, errFile := os.Stat(path)
	return errIn == nil && errFile == nil && os.SameFile(in, file)
}
