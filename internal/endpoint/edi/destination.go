package edi

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
)

// A Folder is where documents or interchanges are put, in any file store.
type Folder struct {
	store storage.Store
	path  string
}

// OpenFolder checks a folder, which is made if it is missing. It writes nothing.
func OpenFolder(stores *storage.Group, location string) (Folder, error) {
	if info, err := os.Stat(location); err == nil && !info.IsDir() || location == files.Stdio {
		return Folder{}, fault.Invalidf(fault.Pos{}, "%s is a file", location).WithFix("name a folder, which ends in /")
	}
	store, within, err := stores.For(location)
	if storage.IsLocal(location) {
		within = path.Clean(within)
	}
	return Folder{store, within}, err
}

func (f Folder) String() string { return f.store.Address(f.path) }

func (f Folder) newBatch() *storage.Batch { return storage.NewBatch(f.store, f.path) }

// A Destination writes each row's document column to the file that its
// file_name column names. It leaves the folder's other files alone.
type Destination struct{ Folder }

// Describe implements [endpoint.Destination].
func (d *Destination) Describe() endpoint.Description {
	return endpoint.Description{Place: endpoint.Place{Store: d.String()}, Modes: []endpoint.Mode{endpoint.Replace}}
}

func (d *Destination) Features() endpoint.Features {
	return endpoint.Features{}
}

// Propose implements [endpoint.Destination].
func (d *Destination) Propose(wanted data.Schema, _ []int) (data.Schema, error) {
	if wanted.Index(nameColumn) < 0 || wanted.Index(documentColumn) < 0 {
		return nil, fault.Invalidf(fault.Pos{}, "a folder of XML files needs the columns %s and %s", nameColumn, documentColumn).
			WithFix("an EDI source has both if it gives a row for each message, and its columns are left out")
	}
	return wanted, nil
}

// Open implements [endpoint.Destination].
func (d *Destination) Open(_ context.Context, l endpoint.Load) (endpoint.Sink, error) {
	const rows = 2048
	return &sink{
		batch: d.newBatch(), name: l.Schema.Index(nameColumn), content: l.Schema.Index(documentColumn), taken: map[string]bool{},
		lane: pace.New(pace.Config{Parallel: 1}).Lane(pace.Sizes{Pinned: rows}),
	}, nil
}

type sink struct {
	batch         *storage.Batch
	name, content int // columns
	taken         map[string]bool
	lane          *pace.Lane
}

func (s *sink) Route(endpoint.Op) endpoint.Route {
	return endpoint.Route{Bulk: s.lane, MaxBytes: 8 << 20}
}

func (s *sink) Write(ctx context.Context, w endpoint.Write) (res endpoint.Result, err error) {
	for i := 0; i < w.Rows.Len() && err == nil; i++ {
		name := w.Rows.Cols[s.name].At(i).String()
		if bad := s.claim(name); bad != nil {
			bad.Column = nameColumn
			res.Failed = append(res.Failed, endpoint.Failure{Row: i, Err: bad})
			continue
		}
		err = s.batch.Add(ctx, name, w.Rows.Cols[s.content].At(i).AppendText(nil))
		res.Created++
	}
	return res, cmp.Or(err, s.batch.Flush(ctx))
}

// claim takes a name, which a job may have computed from a message's content.
func (s *sink) claim(name string) *fault.Error {
	const longest = 255 - len(".") - len(".01234567.part") // room for the name of its draft
	folded := strings.ToLower(name)                        // as some file systems compare
	switch {
	case !filepath.IsLocal(name) || name[0] == '.' || len(name) > longest ||
		strings.ContainsFunc(name, func(c rune) bool { return c < ' ' || c == '/' || c == '\\' }):
		return fault.Rowf("this is not a plain file name")
	case s.taken[folded]:
		return fault.Rowf("an earlier row has this file name")
	}
	s.taken[strings.Clone(folded)] = true
	return nil
}

func (s *sink) Deferred() bool { return false }

func (s *sink) Deduper() endpoint.Deduper { return nil }

func (s *sink) Commit(context.Context) ([]string, error) { return nil, nil }

func (s *sink) Close() error {
	s.batch.Discard()
	return nil
}
