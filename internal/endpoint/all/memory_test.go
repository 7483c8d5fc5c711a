package all_test

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/endpoint/jobfiles"
	"github.com/sluice/sluice/internal/fault"
)

// This file is a whole file store. Its locations are mem://BUCKET/PATH?password=WORD.

func init() { jobfiles.RegisterStore(storage.Driver{Scheme: "mem", Open: openBucket}) }

// buckets has each *bucket by its name.
var buckets sync.Map

type bucket struct {
	name     string
	mu       sync.Mutex
	files    map[string]memoryFile
	drafts   map[string][]byte
	serial   int
	sessions int
}

type memoryFile struct {
	*bytes.Reader
	version string
}

func newBucket(t *testing.T) *bucket {
	b := &bucket{name: uuid.NewString(), files: map[string]memoryFile{}, drafts: map[string][]byte{}}
	buckets.Store(b.name, b)
	t.Cleanup(func() { buckets.Delete(b.name) })
	return b
}

func (b *bucket) location(path string) string { return b.Address(path) + "?password=sesame" }

func openBucket(location string) (storage.Store, string, error) {
	location, settings := storage.CutSettings(location)
	name, path, _ := strings.Cut(strings.TrimPrefix(location, "mem://"), "/")
	found, ok := buckets.Load(name)
	if !ok || settings != "password=sesame" {
		return nil, "", fault.Invalidf(fault.Pos{}, "cannot sign in to the bucket")
	}
	b := found.(*bucket)
	defer b.lock()()
	b.sessions++
	return b, path, nil
}

func (b *bucket) lock() (unlock func()) {
	b.mu.Lock()
	return b.mu.Unlock
}

func (b *bucket) Address(path string) string { return "mem://" + b.name + "/" + path }
func (*bucket) Busy(storage.Entry) bool      { return false }
func (*bucket) Sweep(_, _ string) error      { return nil }

func (b *bucket) Close() error {
	defer b.lock()()
	b.sessions--
	return nil
}

func (b *bucket) Glob(_ context.Context, pattern string) (found []storage.Entry, err error) {
	defer b.lock()()
	for path, f := range b.files {
		if storage.Matches(pattern, path) {
			found = append(found, storage.Entry{Path: path, Version: f.version, Size: f.Size()})
		}
	}
	return found, nil
}

func (b *bucket) Open(e storage.Entry) (storage.Object, error) {
	defer b.lock()()
	f := b.files[e.Path]
	if f.version != e.Version {
		return nil, fmt.Errorf("%s has changed", e.Path)
	}
	return f, nil
}

func (f memoryFile) ReadAt(_ context.Context, p []byte, offset int64) (int, error) {
	return f.Reader.ReadAt(p, offset)
}

func (memoryFile) Check() error { return nil }
func (memoryFile) Close() error { return nil }

func (b *bucket) Create(context.Context, string, string) (storage.Draft, error) {
	defer b.lock()()
	b.serial++
	return &memoryDraft{bucket: b, receipt: strconv.Itoa(b.serial)}, nil
}

func (b *bucket) Publish(_ context.Context, path, receipt string, _ bool) error {
	defer b.lock()()
	content, ok := b.drafts[receipt]
	if !ok {
		return storage.ErrPublished
	}
	delete(b.drafts, receipt)
	b.files[path] = memoryFile{bytes.NewReader(content), receipt}
	return nil
}

func (b *bucket) Remove(_ context.Context, path string) error {
	defer b.lock()()
	delete(b.files, path)
	return nil
}

type memoryDraft struct {
	bytes.Buffer
	bucket  *bucket
	receipt string
}

func (d *memoryDraft) Finish() (string, error) {
	defer d.bucket.lock()()
	d.bucket.drafts[d.receipt] = d.Bytes()
	return d.receipt, nil
}

func (d *memoryDraft) Discard() {
	defer d.bucket.lock()()
	delete(d.bucket.drafts, d.receipt)
}
