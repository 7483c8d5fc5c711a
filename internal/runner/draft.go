package runner

import (
	"context"
	"os"

	"github.com/sluice/sluice/internal/draft"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/state"
)

// Draft proposes a job that loads one location into another.
func Draft(ctx context.Context, from, to string, o draft.Options, opts Options) ([]byte, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	j := &job.Job{Dir: dir}
	for name, location := range map[string]string{draft.From: from, draft.To: to} {
		expanded, err := job.Expand(location)
		if err != nil {
			return nil, err
		}
		j.Connections = append(j.Connections, job.Connection{Name: name, URL: job.Secret(expanded)})
	}
	source, destination := j.Connection(draft.From), j.Connection(draft.To)
	switch {
	case source.Syntax().Remote || destination.Syntax().Remote:
		return nil, fault.Invalidf(fault.Pos{}, "a connector needs a job's hub to dial in to").
			WithFix("draft the job beside the database, then change its connection to connector://")
	case !source.Syntax().Known() || from == job.Stdio:
		return nil, fault.Invalidf(fault.Pos{}, "the source must be a file, a folder, a database or an environment")
	case !destination.Syntax().HasTables():
		return nil, fault.Invalidf(fault.Pos{}, "the destination must be a database or an environment").WithFix("sluice copy writes files")
	}
	opts.ReadOnly = true
	open := newOpener(newSelection(j, nil), opts, func() *state.Store { return nil })
	defer open.close()

	ends := draft.Ends{From: draft.End{Location: from, Dir: dir, Syntax: source.Syntax()}, To: draft.End{Location: to, Dir: dir, Syntax: destination.Syntax()}}
	ends.To.Store, err = open.connections.store(ctx, draft.To)
	if err != nil {
		return nil, err
	}
	switch {
	case source.Syntax().Files:
		ends.Files, ends.LeftOut, err = open.files.Tables(ctx, string(source.URL), o.FileOptions)
	case o.Any():
		err = fault.Invalidf(fault.Pos{}, "the flags that say how to read a file do not apply to a database or an environment")
	default:
		ends.From.Store, err = open.connections.store(ctx, draft.From)
	}
	if err != nil {
		return nil, err
	}
	ends.OpenFile = func(f draft.File, note func(string)) (endpoint.Source, error) {
		return open.openSource(ctx, job.From{End: job.End{File: f.Path}, FileOptions: f.FileOptions}, note)
	}
	return draft.Write(ctx, ends, o)
}
