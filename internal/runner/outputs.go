package runner

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// checkOutputs refuses a file destination whose writing would destroy something else.
func (r *Run) checkOutputs(ctx context.Context) error {
	var problems []error
	for _, t := range r.Transfers {
		if t.Job.To.File != "" && !strings.EqualFold(t.Job.To.Format, "xml") {
			problems = append(problems, fault.At(t.Job.To.At("file"), r.checkOutput(ctx, t.Job)))
		}
	}
	return errors.Join(problems...)
}

func (r *Run) checkOutput(ctx context.Context, t *job.Transfer) error {
	f := r.destinationFile(t.To)
	if f.Path == files.Stdio || f.IsFolder() || isDevice(f.Path) {
		return nil
	}
	if use := useByJob(r.job, f.Path); use != "" {
		return fault.Invalidf(fault.Pos{}, "transfer %s would overwrite %s, which is %s", t.Name, f.Name, use).WithFix("name another file")
	}
	// Transfers that are not part of this run count too: their file is at stake.
	for i := range r.job.Transfers {
		other := &r.job.Transfers[i]
		if other == t || other.To.File == "" || !samePath(r.job.Address(other.To.End), r.job.Address(t.To.End)) {
			continue
		}
		if !otherSheets(t.To.Sheet, other.To.Sheet) || !f.KeepsSheets() || r.job.Address(other.To.End) != r.job.Address(t.To.End) {
			return fault.Invalidf(fault.Pos{}, "transfers %s and %s both write %s anew, so one would destroy the other's rows", t.Name, other.Name, f.Name).
				WithFix("give each a file of its own or, under one path, a sheet of its own")
		}
	}
	return files.CheckOverwrite(ctx, f)
}

// otherSheets reports whether both name a sheet, and not the same.
func otherSheets(a, b string) bool {
	return a != "" && b != "" && !strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b))
}

// hasOtherSheets reports whether a workbook that a transfer writes is more than that one sheet, to its reader or to the job.
func (r *Run) hasOtherSheets(reader job.From, writer *job.Transfer) bool {
	return otherSheets(reader.Sheet, writer.To.Sheet) || slices.ContainsFunc(r.job.Transfers, func(t job.Transfer) bool {
		return otherSheets(t.To.Sheet, writer.To.Sheet) && r.job.Address(t.To.End) == r.job.Address(writer.To.End)
	})
}

// UseOf says what a file is to the job, such as "the source of transfer a".
// It is "" if writing the file destroys nothing that the job knows of.
func UseOf(j *job.Job, path string) string {
	path, err := filepath.Abs(path)
	if err != nil || isDevice(path) {
		return ""
	}
	if use := useByJob(j, path); use != "" {
		return use
	}
	for i := range j.Transfers {
		t := &j.Transfers[i]
		switch {
		case takes(j, t.From.File, path):
			return "among the sources of transfer " + t.Name
		case takes(j, t.To.File, path):
			return "the destination of transfer " + t.Name
		case takes(j, t.From.Map, path), takes(j, t.From.Schema, path), looksUpBeside(j, t, path):
			return "read by transfer " + t.Name
		}
	}
	for i := range j.Connections {
		if c := &j.Connections[i]; c.Kind() == job.File && takes(j, string(c.URL), path) && (!isFolder(j.Path(string(c.URL))) || isMentioned(j, path)) {
			return "looked up through connection " + c.Name
		}
	}
	if f := (files.File{Path: path}); f.KeepsSheets() && files.CheckOverwrite(context.Background(), f) != nil {
		return "a workbook whose sheets would be lost"
	}
	return ""
}

// useByJob is UseOf for what not even a transfer may write.
func useByJob(j *job.Job, path string) string {
	if j.File != "" && samePath(j.File, path) {
		return "the job"
	}
	for i := range j.Connections {
		c := &j.Connections[i]
		location, _, _ := strings.Cut(j.Location(c), "?")
		database, isSQLite := strings.CutPrefix(location, "sqlite:")
		if isSQLite && slices.ContainsFunc([]string{"", "-wal", "-shm", "-journal"}, func(suffix string) bool { return samePath(database+suffix, path) }) {
			return "a SQLite database"
		}
		if slices.ContainsFunc(c.Users, func(u job.User) bool { return takes(j, u.Certificate, path) }) {
			return "a certificate of connection " + c.Name
		}
	}
	if isSQLite(path) {
		return "a SQLite database"
	}
	return ""
}

func isSQLite(path string) bool {
	const magic = "SQLite format 3\x00"
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, int64(len(magic)))) // what cannot be read is not one
	return string(start) == magic
}

// takes reports whether a location of the job, which may be a folder or a pattern, takes in the file.
func takes(j *job.Job, location, path string) bool {
	if location == "" || location == files.Stdio || job.Scheme(location) != "" {
		return false
	}
	pattern := j.Path(location)
	if isFolder(pattern) || strings.HasSuffix(location, "/") {
		pattern = filepath.Join(pattern, "*")
	}
	if samePath(pattern, path) || storage.Matches(filepath.ToSlash(resolved(pattern)), filepath.ToSlash(resolved(path))) {
		return true
	}
	matches, _ := filepath.Glob(pattern) // a match may be a link to the file
	return slices.ContainsFunc(matches, func(match string) bool { return resolved(match) != match && samePath(match, path) })
}

// looksUpBeside reports whether the file may be a table that a formula looks up in the folder of a transfer's source.
func looksUpBeside(j *job.Job, t *job.Transfer, path string) bool {
	return t.From.File != "" && samePath(filepath.Dir(j.Path(t.From.File)), filepath.Dir(path)) && isMentioned(j, path)
}

// isMentioned reports whether a formula has the file's name in quotes, as it names a table.
func isMentioned(j *job.Job, path string) bool {
	name := filepath.Base(path)
	mentions := func(e job.Expression) bool {
		return e.Formula && (strings.Contains(e.Text, "'"+name+"'") || strings.Contains(e.Text, "'"+strings.TrimSuffix(name, ".csv")+"'"))
	}
	return slices.ContainsFunc(j.Transfers, func(t job.Transfer) bool {
		return mentions(t.Where) || slices.ContainsFunc(t.Fields, func(f job.Field) bool {
			return mentions(f.Value) || slices.ContainsFunc(f.Options, func(r job.Reference) bool {
				return mentions(r.When) || slices.ContainsFunc(r.Key, mentions)
			})
		})
	})
}

// samePath reports whether two absolute paths lead to one file, which need not exist.
func samePath(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	switch {
	case errA == nil && errB == nil:
		return os.SameFile(infoA, infoB)
	case runtime.GOOS == "windows" || runtime.GOOS == "darwin":
		return strings.EqualFold(resolved(a), resolved(b))
	}
	return resolved(a) == resolved(b)
}

// resolved follows the links in as much of a path as exists.
func resolved(path string) string {
	real, err := filepath.EvalSymlinks(path)
	if err == nil {
		return real
	}
	if folder := filepath.Dir(path); folder != path {
		return filepath.Join(resolved(folder), filepath.Base(path))
	}
	return path
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// isDevice reports whether the path is such as /dev/null or a pipe, which writing does not destroy.
func isDevice(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}
