package driver

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/edi/xslt"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/job"
)

// Files are a job's files, in any format and any file store.
type Files interface {
	// List returns the files of a source, in order. With finished, it ends before the first that is still being written.
	List(ctx context.Context, from job.From, finished bool) ([]File, error)
	// Await waits until none of a source's files is being written.
	Await(ctx context.Context, from job.From) error
	// HasLines reports whether each row of a file ends a line.
	HasLines(from job.From, f File) bool
	// Source reads the listed files as one table. maps serves the database lookups of an XSLT map.
	Source(ctx context.Context, from job.From, listed []File, maps xslt.Database, warn func(string)) (endpoint.Source, error)
	// LeaveMissingUnset has a source leave unset, and not null, a column that one of its files lacks.
	// where is the transfer's filter.
	LeaveMissingUnset(source endpoint.Source, where string)
	// Tables returns each file and sheet at a location, and a sentence about each that it leaves out.
	Tables(ctx context.Context, location string, o job.FileOptions) (tables []FileTable, leftOut []string, err error)

	Destination(to job.To) (endpoint.Destination, error)
	// Outbox is the destination of a transfer that sends a partner messages.
	Outbox(ctx context.Context, t *job.Transfer, maps xslt.Database) (endpoint.Destination, error)
	// Desk returns the one that the sources of messages share.
	Desk() Desk
	// CheckOutput refuses a destination whose writing would destroy something else.
	CheckOutput(ctx context.Context, t *job.Transfer) error
	// ReadBack returns the reader of what was written, or nil if it cannot be read as rows.
	ReadBack(to job.To) endpoint.Reader

	// Close closes the file stores that were opened.
	Close() error
}

// A File is one version of a file that was listed.
type File struct {
	// Name is what its rows give as their origin. Short is the end of that, which stays when its folder moves.
	Name, Short string
	// Version is its size and time, or its ETag.
	Version string
	Content
}

// Content is the bytes of a file.
type Content interface {
	Size() int64
	// Stamp changes whenever the bytes may have.
	Stamp() string
	// IsChunk reports whether it is a numbered file that Sluice wrote, which never changes.
	IsChunk() bool
	// Digest identifies the first size bytes.
	Digest(ctx context.Context, size int64) (string, error)
	// Breaks reports whether a line ends just before or at that offset.
	Breaks(ctx context.Context, at int64) (bool, error)
	Remove(ctx context.Context) error
}

// A FileTable is a file or a sheet, as a job would name it.
type FileTable struct {
	Path string
	job.FileOptions
	// OneOfSeveral is set for a sheet of a workbook that has more, which is known by the sheet's name.
	OneOfSeveral bool
}

// ErrAllRejected lies under the error of a source whose transform has left no file to name the columns.
var ErrAllRejected = errors.New("no file is left to name the columns")
