package jobfiles

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/job"
)

// UseOf says what a file is to the job, such as "the source of transfer a".
// It is "" if writing the file destroys nothing that the job knows of.
func UseOf(j *job.Job, path string) string {
	path, err := filepath.Abs(path)
	if err != nil || isDevice(path) {
		return ""
	}
	use := useByJob(j, path)
	if use != "" {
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
		c := &j.Connections[i]
		if c.Syntax().Files && takes(j, string(c.URL), path) && (!isFolder(j.Path(string(c.URL))) || isMentioned(j, path)) {
			return "looked up through connection " + c.Name
		}
	}
	f := files.File{Path: path}
	if f.KeepsSheets() && files.CheckOverwrite(context.Background(), f) != nil {
		return "a workbook whose sheets would be lost"
	}
	return ""
}

// useByJob is UseOf for what not even a transfer may write.
func useByJob(j *job.Job, path string) string {
	if j.File != "" && samePath(j.File, path) {
		return "the job"
	}
	if slices.ContainsFunc(j.Included, func(file string) bool { return samePath(file, path) }) {
		return "included in the job"
	}
	for _, m := range j.Maps {
		if takes(j, m.File, path) {
			return "the file of map " + m.Name
		}
	}
	for i := range j.Connections {
		c := &j.Connections[i]
		localFiles := c.Syntax().LocalFiles
		if localFiles == nil {
			continue
		}
		needed, use := localFiles(j, c)
		if slices.ContainsFunc(needed, func(file string) bool { return samePath(file, path) }) {
			return use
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
	folder := filepath.Dir(path)
	if folder != path {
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
