package runner

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// A selection is the transfers of a job that take part in a run. It answers how they bear on each other.
type selection struct {
	job       *job.Job
	transfers []*Transfer
}

func newSelection(j *job.Job, selected []*job.Transfer) *selection {
	s := &selection{job: j}
	for _, t := range selected {
		s.transfers = append(s.transfers, &Transfer{
			Job: t, From: j.Describe(t.From.End), To: j.Describe(t.Destination()), loaded: make(chan struct{}), done: make(chan struct{}),
		})
	}
	return s
}

// Select returns the named transfers in file order, or all if none is named.
func Select(j *job.Job, names []string) (selected []*job.Transfer, err error) {
	for _, name := range names {
		if j.Transfer(name) == nil && j.Sync(name) == nil {
			return nil, fault.NoSuch(fault.Pos{File: j.Pos.File}, "the job", "transfer", name, j.TransferNames())
		}
	}
	for i := range j.Transfers {
		t := &j.Transfers[i]
		// Either side of a sync brings the other.
		isNamed := func(name string) bool {
			return name == t.Name || t.Sync != nil && (name == t.Sync.Name || j.Transfer(name) != nil && j.Transfer(name).Sync == t.Sync)
		}
		if len(names) == 0 || slices.ContainsFunc(names, isNamed) {
			selected = append(selected, t)
		}
	}
	return selected, nil
}

// writer returns the first of the run's transfers that writes what a source reads, or nil.
func (s *selection) writer(from job.From) *Transfer {
	i := slices.IndexFunc(s.transfers, func(t *Transfer) bool { return s.feeds(t.Job, from) })
	if i < 0 {
		return nil
	}
	return s.transfers[i]
}

// feeds reports whether a transfer may write what a source reads.
func (s *selection) feeds(writer *job.Transfer, from job.From) bool {
	return from.Query != "" && from.Connection == writer.To.Connection ||
		from.File != job.Stdio && covers(s.job.Address(from.End), s.job.Address(writer.Destination()))
}

// covers reports whether reading one address, which may have wildcards, meets
// what is written to another, which may be a folder.
func covers(read, written string) bool {
	matched, _ := filepath.Match(read, written)
	folder := strings.TrimSuffix(filepath.ToSlash(written), "/") + "/"
	return matched || strings.EqualFold(read, written) || strings.HasPrefix(filepath.ToSlash(read), folder)
}

// awaits reports whether a pending transfer creates the table or file, and notes that.
func (s *selection) awaits(in *inputs, e job.End, pending []*Transfer) bool {
	for _, t := range pending {
		if t.destination != nil && t.destination.Describe().Schema == nil && e.File != "-" && covers(s.job.Address(e), s.job.Address(t.Job.Destination())) {
			in.awaited = true
			return true
		}
	}
	return false
}

// writes reports whether a transfer of the run writes a table, in which a key that is missing now may be found later.
func (s *selection) writes(place endpoint.Place) bool {
	return slices.ContainsFunc(s.transfers, func(t *Transfer) bool { return t.destination != nil && t.destination.Describe().Place == place })
}

// readsWhole reports whether a source is just what a transfer writes, which a dry run can supply from memory.
func (s *selection) readsWhole(from job.From, writer *job.Transfer) bool {
	c := s.job.Connection(from.Connection)
	return strings.EqualFold(s.job.Address(from.End), s.job.Address(writer.Destination())) && from.Query == "" && !from.Once &&
		from.File != job.Stdio && !strings.HasSuffix(writer.To.File, "/") && !s.hasOtherSheets(from, writer) && (c == nil || c.Syntax().SQL)
}

// hasOtherSheets reports whether a workbook that a transfer writes is more than that one sheet, to its reader or to the job.
func (s *selection) hasOtherSheets(reader job.From, writer *job.Transfer) bool {
	return job.OtherSheets(reader.Sheet, writer.To.Sheet) || slices.ContainsFunc(s.job.Transfers, func(t job.Transfer) bool {
		return job.OtherSheets(t.To.Sheet, writer.To.Sheet) && s.job.Address(t.To.End) == s.job.Address(writer.To.End)
	})
}

func (s *selection) loadersOf(connection string, tables ...string) (loaders []*Transfer) {
	for _, t := range s.transfers {
		if t.Job.To.Connection == connection && slices.Contains(tables, t.Job.To.Table) {
			loaders = append(loaders, t)
		}
	}
	return loaders
}
