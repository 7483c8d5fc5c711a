package files

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/endpointtest"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format/formattest"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testserver"
)

func TestMain(m *testing.M) {
	defer testserver.Stop()
	m.Run()
}

// A folder is an empty place for files. As a store, its tables are those files.
type folder struct {
	*testing.T
	location string
}

func onDisk(t *testing.T) folder { return folder{t, t.TempDir()} }

func inAzurite(t *testing.T) folder {
	c := testserver.Blobs(t)
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", c.ConnectionString)
	return folder{t, c.Location + "/year=2027"}
}

// everywhere runs a test on disk and in blob storage.
func everywhere(t *testing.T, test func(f folder)) {
	t.Run("disk", func(t *testing.T) { test(onDisk(t)) })
	t.Run("blobs", func(t *testing.T) { test(inAzurite(t)) })
}

func (f folder) file(name string) File { return File{Path: f.location + "/" + name, Name: name} }

func (f folder) Source(ctx context.Context, name, _ string) (endpoint.Source, error) {
	return openAll(ctx, f.file(name))
}

func (f folder) Destination(_ context.Context, name string) (endpoint.Destination, error) {
	return NewDestination(f.file(name), nil)
}

func (f folder) Features() endpoint.StoreFeatures {
	return endpoint.StoreFeatures{}
}

func (folder) Close() error { return nil }

func (f folder) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// put writes a file, and compresses it if its name says so.
func (f folder) put(name, content string) {
	f.Helper()
	if strings.HasSuffix(name, ".gz") {
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		w.Write([]byte(content))
		w.Close()
		content = zipped.String()
	}
	store, path, err := storage.For(f.file(name).Path)
	f.must(err)
	draft, err := store.Create(f.Context(), path, "test")
	f.must(err)
	_, err = draft.Write([]byte(content))
	f.must(err)
	receipt, err := draft.Finish()
	f.must(err)
	f.must(store.Publish(f.Context(), path, receipt, true))
}

func (f folder) list(pattern string, settled bool) (names []string) {
	f.Helper()
	parts, err := List(f.Context(), f.file(pattern), settled)
	f.must(err)
	for _, p := range parts {
		names = append(names, p.Name)
	}
	return names
}

func openAll(ctx context.Context, f File) (endpoint.Source, error) {
	parts, err := List(ctx, f, false)
	if err != nil {
		return nil, err
	}
	return Open(ctx, f, parts, nil)
}

// scan reads the named columns, or all of them.
func scan(ctx context.Context, s endpoint.Source, names ...string) (formattest.Result, error) {
	if names == nil {
		names = s.Schema().Names()
	}
	var columns []int
	for _, name := range names {
		columns = append(columns, s.Schema().Index(name))
	}
	all := formattest.Result{Schema: s.Schema().Project(columns), Batch: data.NewBatch(len(columns))}
	for b, err := range s.Read(ctx, endpoint.Scan{Columns: columns}) {
		if err != nil {
			return all, err
		}
		all.Add(b)
	}
	return all, nil
}

func read(ctx context.Context, f File, names ...string) (formattest.Result, error) {
	s, err := openAll(ctx, f)
	if err != nil {
		return formattest.Result{}, err
	}
	defer s.Close()
	return scan(ctx, s, names...)
}

func (f folder) expect(file File, want string, names ...string) {
	f.Helper()
	got, err := read(f.Context(), file, names...)
	f.must(err)
	if got.String() != want {
		f.Errorf("\n got %s\nwant %s", got, want)
	}
}

func (f folder) refuses(err error, want string) {
	f.Helper()
	if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) {
		f.Errorf("got %v, want an Invalid error with %q", err, want)
	}
}

func TestConformance(t *testing.T) {
	for _, extension := range strings.Fields("csv tsv json jsonl xlsx parquet csv.gz parquet.gz") {
		t.Run(extension, func(t *testing.T) {
			everywhere(t, func(f folder) {
				endpointtest.Run(f.T, func(t *testing.T) (endpoint.Store, string) { return f, filepath.Base(t.Name()) + "." + extension })
			})
		})
	}
}

func TestFormatOf(t *testing.T) {
	for want, f := range map[string]File{
		"csv":     {Path: Stdio},
		"edi":     {Path: "/in/*.EDI.gz"},
		"jsonl":   {Path: "/a.ndjson"},
		"parquet": {Path: "azblob://c/a?.parquet?protocol=https"},
		"tsv":     {Path: "/a.csv", FileOptions: job.FileOptions{Format: "TSV.gz"}},
	} {
		if got := FormatOf(f); got != want {
			t.Errorf("FormatOf(%+v) = %q, want %q", f, got, want)
		}
	}
}

func TestAFileAppearsWholeOrNotAtAll(t *testing.T) {
	everywhere(t, func(f folder) {
		f.put("a.csv", "id\nold\n")
		for _, commit := range []bool{false, true} {
			sink := f.openSink(f.file("a.csv"), endpoint.Load{Mode: endpoint.Replace})
			_, err := sink.Write(f.Context(), write("new"))
			f.must(err)
			f.expect(f.file("a.csv"), "id / 2: old")
			if commit {
				_, err = sink.Commit(f.Context())
				f.must(err)
			}
			f.must(sink.Close())
		}
		f.expect(f.file("a.csv"), "id / 2: new")
		if left, _ := os.ReadDir(f.location); len(left) > 1 {
			f.Errorf("a draft was left behind: %v", left)
		}
	})
}

func TestAFileOfManyBlocksReadsBack(t *testing.T) {
	everywhere(t, func(f folder) {
		sink := f.openSink(f.file("big.csv"), endpoint.Load{Mode: endpoint.Replace})
		defer sink.Close()
		values := []string{strings.Repeat("a", 5<<20), strings.Repeat("b", 5<<20), "c"}
		_, err := sink.Write(f.Context(), write(values...))
		f.must(err)
		_, err = sink.Commit(f.Context())
		f.must(err)
		if got := f.values("big.csv"); got != strings.Join(values, " ") {
			f.Errorf("read back %d bytes that differ", len(got))
		}
	})
}

func TestSettingsThatCannotBeMet(t *testing.T) {
	f := onDisk(t)
	f.put("file", "")
	f.put("folder.csv/a.csv", "")
	for want, file := range map[string]File{
		`cannot write a.xml as "xml"`:              f.file("a.xml"),
		"save it as .xlsx":                         f.file("a.xls"),
		"is a folder":                              f.file("folder.csv"),
		"not a folder":                             {Path: f.location + "/file", Name: "file/"},
		"applies only to a folder":                 {Path: f.location + "/a.csv", ChunkRows: 5},
		"delimiter does not apply to the format j": {Path: f.location + "/a.json", FileOptions: job.FileOptions{Delimiter: ";"}},
		"cannot hold a quote":                      {Path: f.location + "/a.csv", FileOptions: job.FileOptions{Delimiter: `"`}},
	} {
		_, err := NewDestination(file, nil)
		f.refuses(err, want)
	}
}
