package files

import (
	"context"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/pace"
)

// A target is where rows are written, and in what format.
type target struct {
	store   storage.Store
	path    string
	codec   codec
	options format.Options
	gzip    bool
}

// NewDestination checks the settings, and writes nothing. stdout serves the path [Stdio].
//
// A file is written anew by each load. A folder gains chunks, in the mode
// Append or Upsert. It is an [endpoint.Finder] whose Find fails with
// [errors.ErrUnsupported], since chunks are there to be taken away.
func NewDestination(f File, stdout io.Writer) (endpoint.Destination, error) {
	name, gzip := f.formatAt(bare(f.Path))
	if f.IsFolder() && f.Format == "" {
		name, gzip = "csv", false
	}
	t := target{codec: codecs[name], gzip: gzip}
	if t.codec.write == nil {
		return nil, unknownFormat("write", bare(f.Name), name)
	}
	var err error
	if t.options, err = f.options(name); err != nil {
		return nil, err
	}
	if t.store, t.path, err = f.Stores.For(f.Path); err != nil {
		return nil, err
	}
	info, err := os.Stat(f.Path)
	switch exists := err == nil && f.Path != Stdio; {
	case f.ChunkRows < 0, f.ChunkRows > 0 && !f.IsFolder():
		return nil, fault.Invalidf(fault.Pos{}, "chunk_rows takes a number above 0, and applies only to a folder").WithFix("end the path with /")
	case exists && f.IsFolder() && !info.IsDir():
		return nil, fault.Invalidf(fault.Pos{}, "%s is a file, not a folder", f.Name)
	case f.IsFolder():
		return newSpool(t, name, f), nil
	case exists && info.IsDir():
		return nil, fault.Invalidf(fault.Pos{}, "%s is a folder", f.Name).WithFix("name a file, or end the path with / to write chunks")
	}
	return &single{target: t, name: bare(f.Name), isWorkbook: f.KeepsSheets(), stdout: stdout}, nil
}

// Propose implements [endpoint.Destination]. A file holds a value as it is, if it can hold it at all.
func (t *target) Propose(wanted data.Schema, _ []int) (data.Schema, error) {
	columns := make(data.Schema, len(wanted))
	for i, f := range wanted {
		columns[i] = f
		columns[i].KeepsZeros, columns[i].Check = true, t.codec.check
	}
	return columns, nil
}

func (t *target) newWriter(w io.Writer, columns data.Schema) (format.Writer, error) {
	if !t.gzip {
		return t.codec.write(w, columns, t.options)
	}
	zipped := gzip.NewWriter(w)
	inner, err := t.codec.write(zipped, columns, t.options)
	return zippedWriter{Writer: inner, gzip: zipped}, err
}

// create starts a draft, and a writer into it.
func (t *target) create(ctx context.Context, path string, l endpoint.Load) (storage.Draft, format.Writer, error) {
	draft, err := t.store.Create(ctx, path, tagOf(l))
	if err != nil {
		return nil, nil, err
	}
	w, err := t.newWriter(draft, l.Schema)
	if err != nil {
		draft.Discard()
	}
	return draft, w, err
}

type zippedWriter struct {
	format.Writer
	gzip *gzip.Writer
}

func (z zippedWriter) Finish() error {
	if err := z.Writer.Finish(); err != nil {
		return err
	}
	return z.gzip.Close()
}

// inOrder returns a route whose writes have that many rows, and arrive one by one.
func inOrder(rows, bytes int) endpoint.Route {
	return endpoint.Route{Bulk: pace.New(pace.Config{Parallel: 1}).Lane(pace.Sizes{Pinned: rows}), MaxBytes: bytes}
}

// tagOf tells one transfer's drafts and chunks from another's.
func tagOf(l endpoint.Load) string { return l.Owner.String()[:8] }

// A single is a file that each load writes anew.
type single struct {
	target
	name string
	// isWorkbook is set if the file may have other sheets, which stay.
	isWorkbook bool
	stdout     io.Writer
}

func (d *single) Describe() endpoint.Description {
	return endpoint.Description{Place: endpoint.Place{Store: d.store.Address(d.path)}, Modes: []endpoint.Mode{endpoint.Replace}}
}

func (d *single) Features() endpoint.Features {
	return endpoint.Features{}
}

func (d *single) Open(ctx context.Context, l endpoint.Load) (endpoint.Sink, error) {
	s := &singleSink{target: &d.target, route: inOrder(2048, 2<<20)}
	var err error
	switch {
	case d.path == Stdio:
		s.writer, err = d.newWriter(d.stdout, l.Schema)
	case d.isWorkbook:
		err = d.openSheet(ctx, s, l)
	default:
		s.draft, s.writer, err = d.create(ctx, d.path, l)
	}
	return s, err
}

type singleSink struct {
	*target
	route  endpoint.Route
	draft  storage.Draft // nil for standard output
	writer format.Writer
	// unchanged, unless nil, fails if the file is no longer the one whose other sheets were kept.
	unchanged func(context.Context) error
}

func (s *singleSink) Route(endpoint.Op) endpoint.Route { return s.route }
func (s *singleSink) Deferred() bool                   { return true }

func (s *singleSink) Deduper() endpoint.Deduper { return nil }

func (s *singleSink) Write(_ context.Context, w endpoint.Write) (endpoint.Result, error) {
	return endpoint.Result{Created: w.Rows.Len()}, s.writer.Write(w.Rows)
}

func (s *singleSink) Commit(ctx context.Context) ([]string, error) {
	if err := s.writer.Finish(); err != nil || s.draft == nil {
		return nil, err
	}
	receipt, err := s.draft.Finish()
	if err == nil && s.unchanged != nil {
		err = s.unchanged(ctx)
	}
	if err != nil {
		return nil, err
	}
	return nil, s.store.Publish(ctx, s.path, receipt, true)
}

func (s *singleSink) Close() error {
	if s.draft != nil {
		s.draft.Discard()
	}
	return s.writer.Close()
}
