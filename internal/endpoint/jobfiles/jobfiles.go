// Package jobfiles is the driver for files. It turns a job's settings into the
// sources and destinations of packages files and edi.
package jobfiles

import (
	"errors"
	"io"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/endpoint/edi"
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
func RegisterStore(d storage.Driver) { RegisterStoreWith(d, job.Syntax{Name: "files"}) }

// RegisterStoreWith is RegisterStore for one whose connections have settings of their own.
func RegisterStoreWith(d storage.Driver, syntax job.Syntax) {
	storage.Register(d)
	syntax.Schemes, syntax.Files, syntax.TakesSetting = []string{d.Scheme}, true, takesSetting
	job.Register(&syntax)
}

// Stores returns a group for a job's file stores, which signs in as its connections say.
func Stores(j *job.Job) *storage.Group {
	return &storage.Group{Settings: func(location string) any { return settingsFor(j, location) }}
}

// settingsFor returns the connection that a location lies within, as a [job.Within]. Of several, the deepest counts.
func settingsFor(j *job.Job, location string) any {
	var deepest *job.Connection
	for i := range j.Connections {
		c := &j.Connections[i]
		folder := strings.TrimSuffix(job.WithoutQuery(string(c.URL)), "/") + "/"
		if strings.HasPrefix(job.WithoutQuery(location)+"/", folder) && (deepest == nil || len(c.URL) > len(deepest.URL)) {
			deepest = c
		}
	}
	return job.Within{Job: j, Connection: deepest}
}

// An opener implements [driver.Files] for one run.
type opener struct {
	job    *job.Job
	stdin  io.Reader
	stdout io.Writer
	full   bool
	stores *storage.Group
	desk   *edi.Desk
}

func open(env driver.Env) driver.Files {
	op := &opener{job: env.Job, stdin: env.Stdin, stdout: env.Stdout, full: env.Full, stores: Stores(env.Job)}
	op.desk = &edi.Desk{
		Job: env.Job, Stores: op.stores, Stdin: env.Stdin, Ledger: env.Interchanges,
		Rehearsing: env.Rehearsing || env.Inspecting, Release: env.Resume, Adopting: env.Adopting,
	}
	return op
}

func (op *opener) Close() error { return errors.Join(op.desk.Close(), op.stores.Close()) }

func (op *opener) file(path string, o job.FileOptions) files.File {
	f := files.File{Path: op.job.Path(path), Name: job.WithoutQuery(path), Stores: op.stores, FileOptions: o}
	if path == files.Stdio {
		f.Name = "stdio"
	}
	return f
}
