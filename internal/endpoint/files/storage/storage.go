// Package storage keeps files: on a disk, or in a store that a [Driver] opens, such as Azure Blob Storage.
//
// A file is written as a draft that no reader can see. Publishing a draft is
// one atomic step, which another process can take after a crash.
package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Store holds files under paths that are separated by slashes.
type Store interface {
	// Address names the path in a way that holds no secret.
	Address(path string) string
	// Glob returns the file with that path or, if there is none, those that
	// match it as a pattern. Their order is not defined.
	Glob(ctx context.Context, pattern string) ([]Entry, error)
	// Busy reports whether something is known to have the file open for writing.
	Busy(e Entry) bool
	// Open returns the entry's content, or fails if that is no longer the version listed.
	Open(e Entry) (Object, error)
	// Create starts a draft. Writers that may overlap must have different tags.
	Create(ctx context.Context, path, tag string) (Draft, error)
	// Publish gives a finished draft its path. Unless replace is set, it
	// returns [ErrPublished] and does nothing if it has been called before.
	Publish(ctx context.Context, path, receipt string, replace bool) error
	// Remove removes a file, unless it is gone already.
	Remove(ctx context.Context, path string) error
	// Sweep removes the drafts with that tag from a folder.
	Sweep(folder, tag string) error
	// Close ends its sessions.
	Close() error
}

var (
	// ErrPublished means that the draft is no longer one.
	ErrPublished = errors.New("the draft has been published already")
	// ErrChanged is in the error for a file that is no longer the version that was listed.
	ErrChanged = errors.New("changed while it was being read; run again once it is complete")
	// ErrExpired means that the draft is gone, and is so old that the store may have dropped it.
	ErrExpired = errors.New("the draft has expired")
)

// An Entry is one version of a file.
type Entry struct {
	Path, Version string
	Size          int64
	// Modified is zero for a file that can only have appeared whole.
	Modified time.Time
	// Uploaded is set for a file that somebody may be sending over a network, where nothing shows whether they have finished.
	Uploaded bool
}

// An Object is the content of an entry. It is safe for concurrent use.
type Object interface {
	ReadAt(ctx context.Context, p []byte, offset int64) (int, error)
	Size() int64
	// Check fails if the content has changed since it was opened.
	Check() error
	Close() error
}

// A Draft is a file in the making.
type Draft interface {
	io.Writer
	// Finish makes the draft durable, and returns the receipt that publishes it.
	Finish() (receipt string, err error)
	// Discard drops the draft, unless it has been published.
	Discard()
}

// IsPattern reports whether the path has wildcards.
func IsPattern(path string) bool { return strings.ContainsAny(path, "*?[") }

// Matches reports whether a pattern would take a file at that path.
func Matches(pattern, path string) bool {
	return slices.EqualFunc(strings.Split(pattern, "/"), strings.Split(path, "/"), matches)
}

// sparkMarker matches what Spark, Hadoop and Databricks keep beside the files that they write.
var sparkMarker = regexp.MustCompile(`^_(SUCCESS|temporary|(common_|spark_)?metadata|(committed|started)_(vacuum)?\d+)$|_\$folder\$$`)

// Takes reports whether one step of a pattern takes that name.
func Takes(step, name string) bool { return matches(step, name) }

// matches reports whether one step of a pattern takes that name. No wildcard
// takes a hidden file, or what programs call a file until it is complete.
func matches(pattern, name string) bool {
	if pattern == name {
		return true
	}
	switch strings.ToLower(path.Ext(name)) {
	case ".part", ".partial", ".filepart", ".crdownload", ".tmp":
		return false
	}
	if name == "" || strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || sparkMarker.MatchString(name) {
		return false
	}
	ok, _ := path.Match(pattern, name) // what is no pattern matches only itself
	return ok
}

// Changed is the error for a file that is no longer the version that was listed.
func Changed(path string) error {
	return fmt.Errorf("%s %w", path, ErrChanged)
}
