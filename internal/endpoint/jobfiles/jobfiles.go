// Package jobfiles is the driver for files. It turns a job's settings into the
// sources and destinations of packages files and edi.
package jobfiles

import (
	"io"

	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/job"
)

// Driver takes the locations that are plain paths, and opens the files of every file store.
var Driver = driver.Driver{
	Syntax:    job.Syntax{Name: "files", Schemes: []string{""}, Files: true, TakesSetting: takesSetting},
	OpenFiles: open,
}

func takesSetting(location string, o job.FileOptions, key string) bool {
	return files.File{Path: location, Name: job.WithoutQuery(location), FileOptions: o}.Takes(key)
}

// RegisterStore lets jobs name the files of a file store.
func RegisterStore(d storage.Driver) {
	storage.Register(d)
	job.Register(&job.Syntax{Name: "files", Schemes: []string{d.Scheme}, Files: true})
}

// An opener implements [driver.Files] for one run.
type opener struct {
	job    *job.Job
	stdin  io.Reader
	stdout io.Writer
	full   bool
	stores storage.Group
}

func open(env driver.Env) driver.Files {
	return &opener{job: env.Job, stdin: env.Stdin, stdout: env.Stdout, full: env.Full}
}

func (op *opener) Close() error { return op.stores.Close() }

func (op *opener) file(path string, o job.FileOptions) files.File {
	f := files.File{Path: op.job.Path(path), Name: job.WithoutQuery(path), Stores: &op.stores, FileOptions: o}
	if path == files.Stdio {
		f.Name = "stdio"
	}
	return f
}
