package jobfiles

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/job"
)

func (op *opener) Tables(ctx context.Context, location string, o job.FileOptions) (tables []driver.FileTable, leftOut []string, err error) {
	paths, err := op.filesAt(ctx, location)
	for _, path := range paths {
		table := driver.FileTable{Path: path, FileOptions: o}
		if len(paths) > 1 {
			table.FileOptions = op.applicable(path, o)
		}
		shown, hidden := op.sheetsOf(ctx, table)
		for _, sheet := range hidden {
			leftOut = append(leftOut, fmt.Sprintf("sheet %q of %s is hidden; --sheet drafts it", sheet, job.WithoutQuery(path)))
		}
		if len(shown) == 0 || len(shown) == 1 && hidden == nil {
			tables = append(tables, table)
			continue
		}
		for _, sheet := range shown {
			table.Sheet, table.OneOfSeveral = sheet, len(shown) > 1
			tables = append(tables, table)
		}
	}
	return tables, leftOut, err
}

// applicable returns the settings that a file's format takes, so that one set of flags serves a folder of several formats.
func (op *opener) applicable(path string, o job.FileOptions) job.FileOptions {
	f := op.file(path, o)
	return o.Only(func(key string) bool { return key == "format" || f.Takes(key) })
}

// sheetsOf returns nothing unless the file is a workbook whose sheet is still to be chosen.
// Any fault in it shows when it is opened.
func (op *opener) sheetsOf(ctx context.Context, source driver.FileTable) (shown, hidden []string) {
	f := op.file(source.Path, source.FileOptions)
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
func (op *opener) filesAt(ctx context.Context, location string) (paths []string, err error) {
	f := op.file(location, job.FileOptions{})
	if !f.IsFolder() && !isFolder(f.Path) {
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
