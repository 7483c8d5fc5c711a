package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/internal/draft"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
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
	case source.IsRemote() || destination.IsRemote():
		return nil, fault.Invalidf(fault.Pos{}, "a connector needs a job's hub to dial in to").
			WithFix("draft the job beside the database, then change its connection to connector://")
	case source.Kind() == job.Unknown || from == files.Stdio:
		return nil, fault.Invalidf(fault.Pos{}, "the source must be a file, a folder, a database or an environment")
	case destination.Kind() != job.Database && destination.Kind() != job.Dataverse:
		return nil, fault.Invalidf(fault.Pos{}, "the destination must be a database or an environment").WithFix("sluice copy writes files")
	}
	opts.ReadOnly = true
	r := newRun(j, opts)
	defer r.Close()

	ends := draft.Ends{From: draft.End{Location: from, Dir: dir, Kind: source.Kind()}, To: draft.End{Location: to, Dir: dir, Kind: destination.Kind()}}
	if ends.To.Store, err = r.store(ctx, draft.To); err != nil {
		return nil, err
	}
	switch {
	case source.Kind() == job.File:
		err = r.listFiles(ctx, string(source.URL), o.FileOptions, &ends)
	case o.Any():
		err = fault.Invalidf(fault.Pos{}, "the flags that say how to read a file do not apply to a database or an environment")
	default:
		ends.From.Store, err = r.store(ctx, draft.From)
	}
	if err != nil {
		return nil, err
	}
	ends.OpenFile = func(f draft.File, note func(string)) (endpoint.Source, error) {
		return r.openSource(ctx, job.From{End: job.End{File: f.Path}, FileOptions: f.FileOptions}, note)
	}
	return draft.Write(ctx, ends, o)
}

// listFiles gives the draft a source for each file at the location, and for each sheet of a workbook.
func (r *Run) listFiles(ctx context.Context, location string, o job.FileOptions, ends *draft.Ends) error {
	paths, err := r.filesAt(ctx, location)
	for _, path := range paths {
		f := draft.File{Path: path, FileOptions: o}
		if len(paths) > 1 {
			f.FileOptions = r.applicable(path, o)
		}
		shown, hidden := r.sheetsOf(ctx, f)
		for _, sheet := range hidden {
			ends.LeftOut = append(ends.LeftOut, fmt.Sprintf("sheet %q of %s is hidden; --sheet drafts it", sheet, job.WithoutQuery(path)))
		}
		if len(shown) == 0 || len(shown) == 1 && hidden == nil {
			ends.Files = append(ends.Files, f)
			continue
		}
		for _, sheet := range shown {
			f.Sheet, f.OneOfSeveral = sheet, len(shown) > 1
			ends.Files = append(ends.Files, f)
		}
	}
	return err
}

// applicable returns the settings that a file's format takes, so that one set of flags serves a folder of several formats.
func (r *Run) applicable(path string, o job.FileOptions) job.FileOptions {
	f := r.file(path, o)
	return o.Only(func(key string) bool { return key == "format" || f.Takes(key) })
}

// sheetsOf returns nothing unless the file is a workbook whose sheet is still to be chosen.
// Any fault in it shows when it is opened.
func (r *Run) sheetsOf(ctx context.Context, source draft.File) (shown, hidden []string) {
	f := r.file(source.Path, source.FileOptions)
	if f.Sheet != "" || !f.Takes("sheet") {
		return nil, nil
	}
	parts, err := files.List(ctx, f, false)
	if err == nil && len(parts) > 0 {
		shown, hidden, _ = files.Sheets(ctx, parts[0])
	}
	return shown, hidden
}

// filesAt returns each file of a folder, or else the location itself.
func (r *Run) filesAt(ctx context.Context, location string) (paths []string, err error) {
	f := r.file(location, job.FileOptions{})
	if info, err := os.Stat(f.Path); !f.IsFolder() && (err != nil || !info.IsDir()) {
		return []string{location}, nil
	}
	parts, err := files.List(ctx, f, false)
	if len(parts) > 0 && strings.Count(parts[0].Name, "/") > strings.Count(strings.TrimSuffix(filepath.ToSlash(f.Name), "/"), "/")+1 {
		return []string{location}, err // its partitions are one table
	}
	for _, part := range parts {
		paths = append(paths, part.Name+location[len(f.Name):])
	}
	if err == nil && paths == nil {
		err = f.NotFound()
	}
	return paths, err
}
