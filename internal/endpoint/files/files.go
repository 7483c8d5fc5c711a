// Package files reads and writes files, blobs, and standard input and output.
//
// A file that is written appears whole or not at all. A folder of chunks is a
// spool: see [NewDestination].
package files

import (
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/job"
)

// Stdio is the path of standard input and output.
const Stdio = job.Stdio

// A File is a path, and how to read or write what is there.
type File struct {
	// Path is Stdio, an absolute path or azblob://container/path. A source's may
	// have wildcards. Name is what the user calls it. If either ends in a slash,
	// it is a folder.
	Path, Name string
	// Stores, unless nil, closes the stores that are opened for it.
	Stores *storage.Group

	job.FileOptions

	// Transform, unless nil, is applied to each file before it is read.
	Transform Transform

	// Note, unless nil, is told of what a source holds and does not give.
	Note func(string)

	// ChunkRows is the most rows in each file of a folder that is written.
	ChunkRows int
	// Full publishes chunks even if they are the same as those of the last load.
	Full bool
}

// A Column gives a name to what lies at a path within a row of XML or JSON.
type Column = job.Column

// bare returns a location without a blob's settings, and with slashes.
func bare(location string) string {
	location, _ = storage.CutSettings(location)
	return filepath.ToSlash(location)
}

// IsFolder reports whether the path names a folder by ending in a slash.
func (f File) IsFolder() bool {
	return strings.HasSuffix(bare(f.Path), "/") || strings.HasSuffix(bare(f.Name), "/")
}

// FormatOf returns the format that the settings or else the path name, such as csv or edi.
func FormatOf(f File) string {
	name, _ := f.formatAt(bare(f.Path))
	return name
}

// Takes reports whether the file's format has the setting of that key.
func (f File) Takes(key string) bool { return codecs[FormatOf(f)].takes(key) }

var aliases = map[string]string{"ndjson": "jsonl", "txt": "csv", "psv": "csv", "tab": "tsv", "xlsm": "xlsx", "excel": "xlsx", "x12": "edi"}

// formatAt returns the format of one of the files, and whether that is compressed.
func (f File) formatAt(location string) (name string, gzip bool) {
	location, zippedPath := strings.CutSuffix(strings.ToLower(location), ".gz")
	name, zippedFormat := strings.CutSuffix(strings.ToLower(f.Format), ".gz")
	if name == "" && location == Stdio {
		name = "csv"
	}
	name = cmp.Or(name, strings.TrimPrefix(path.Ext(location), "."))
	return cmp.Or(aliases[name], name), zippedPath || zippedFormat
}

// options checks the settings against a format, so that none is ignored.
func (f File) options(name string) (format.Options, error) {
	o := format.Options{
		Delimiter: f.Delimiter, Encoding: f.Encoding, Nulls: f.Nulls, Quote: f.Quote, Names: f.Names, FooterRows: f.FooterRows,
		Sheet: f.Sheet, Rows: f.Rows,
	}
	for _, c := range f.Columns {
		o.Columns = append(o.Columns, format.Column{Name: c.Name, Path: strings.TrimSuffix(c.Path, optionalMark)})
	}
	set := map[string]bool{}
	for _, s := range f.Settings() {
		set[s.Key] = !s.Empty
	}
	// Every format takes these.
	delete(set, "format")
	if f.HeaderRow == "0" {
		delete(set, "header_row")
	}
	for _, key := range slices.Sorted(maps.Keys(set)) {
		if set[key] && !codecs[name].takes(key) {
			return o, fault.Invalidf(fault.Pos{}, "%s does not apply to the format %s", key, name)
		}
	}
	switch {
	case f.Delimiter == `\t`, f.Delimiter == "tab":
		o.Delimiter = "\t"
	case strings.ContainsAny(f.Delimiter, "\"\r\n"):
		return o, fault.Invalidf(fault.Pos{}, "a delimiter cannot hold a quote or a line break")
	}
	if f.Quote != format.NoQuote && f.Quote != "" && (f.Quote != `"` && f.Quote != "'" || strings.Contains(f.Delimiter, f.Quote)) {
		return o, fault.Invalidf(fault.Pos{}, `quote cannot be %q`, f.Quote).WithFix(`use none, or one of " and ' that is not in the delimiter`)
	}
	if len(f.Escape) > 1 {
		return o, fault.Invalidf(fault.Pos{}, `escape takes one character, such as \`)
	} else if f.Escape != "" && f.Escape != cmp.Or(f.Quote, `"`) {
		o.Escape = f.Escape[0]
	}
	return o, f.readHeader(&o)
}

var headerLines = regexp.MustCompile(`^(\d{1,9})(?: ?- ?(\d{1,9}))?$`)

// readHeader sets the options that say where the header is.
func (f File) readHeader(o *format.Options) error {
	if slices.ContainsFunc(f.Names, func(name string) bool { return strings.TrimSpace(name) == "" }) {
		return fault.Invalidf(fault.Pos{}, "one of the names is empty").WithFix("give each column a name, and leave out with fields those that you do not want")
	}
	o.Headless = strings.EqualFold(f.HeaderRow, "none")
	if o.Headless || f.HeaderRow == "" {
		return nil
	}
	m := headerLines.FindStringSubmatch(f.HeaderRow)
	if m != nil {
		o.HeaderRow, _ = strconv.Atoi(m[1])
		o.HeaderEnd, _ = strconv.Atoi(m[2]) // 0 if it is left out
	}
	if m == nil || m[2] != "" && (o.HeaderRow < 1 || o.HeaderEnd < o.HeaderRow || o.HeaderEnd > o.HeaderRow+format.MaxTitles) {
		return fault.Invalidf(fault.Pos{}, "header_row cannot be %q", f.HeaderRow).WithFix("give a line such as 3, a few such as 3-4, or none")
	}
	return nil
}
