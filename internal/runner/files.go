package runner

import (
	"context"
	"io"
	"strings"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/edi"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/xmltree"
	"github.com/sluice/sluice/internal/xslt"
)

func (r *Run) file(path string, o job.FileOptions) files.File {
	f := files.File{
		Path: r.job.Path(path), Name: job.WithoutQuery(path),
		Format: o.Format, Delimiter: o.Delimiter, Escape: o.Escape, Encoding: o.Encoding, Nulls: o.Nulls, HeaderRow: o.HeaderRow,
		Quote: o.Quote, Names: o.Names, FooterRows: o.FooterRows, Sheet: o.Sheet, Rows: o.Rows,
	}
	if path == files.Stdio {
		f.Name = "stdio"
	}
	for _, c := range o.Columns {
		f.Columns = append(f.Columns, files.Column{Name: c.Name, Path: c.Path})
	}
	return f
}

// kept is a source that stays open when its transfer is planned again.
type kept struct{ endpoint.Source }

func (kept) Close() error { return nil }

// openStdin opens standard input, which can be done only once.
func (r *Run) openStdin(ctx context.Context, t *Transfer) (_ endpoint.Source, err error) {
	if t.stdin == nil {
		if t.stdin, err = r.openSource(ctx, t.Job.From, t.Progress.Warn); err != nil {
			t.stdin = nil
			return nil, err
		}
	}
	return kept{t.stdin}, nil
}

func (r *Run) openFiles(ctx context.Context, from job.From, parts []files.Part, warn func(string)) (source endpoint.Source, err error) {
	f := r.file(from.File, from.FileOptions)
	f.Note = warn
	switch isEDI := files.FormatOf(f) == "edi"; {
	case isEDI && len(parts) > 0:
		source, err = r.openEDI(ctx, from, parts, warn)
	case !isEDI && (from.Schema != "" || from.Lenient || from.DecimalPoint):
		err = fault.Invalidf(from.Pos, "schema, lenient and decimal_point apply only to EDIFACT").WithFix("set format: edi if that is what the source is")
	case !isEDI && from.Map != "":
		source, err = r.openMapped(ctx, from, f, parts)
	default:
		source, err = files.Open(ctx, f, parts, r.opts.Stdin)
	}
	return source, fault.At(from.At("file"), err)
}

// openMapped opens XML files, whose rows are those of what the map makes of each.
func (r *Run) openMapped(ctx context.Context, from job.From, f files.File, parts []files.Part) (endpoint.Source, error) {
	if files.FormatOf(f) != "xml" {
		return nil, fault.Invalidf(from.At("map"), "map applies only to XML and EDIFACT").WithFix("set format: xml or edi if that is what the source is")
	}
	if f.Encoding != "" {
		return nil, fault.Invalidf(from.At("encoding"), "a map reads each file in the encoding that it declares").WithFix("remove encoding")
	}
	m, err := xslt.Compile(r.job.Path(from.Map))
	if err != nil {
		return nil, err
	}
	if m.IsText() {
		return nil, fault.Invalidf(from.At("map"), "the map writes text, and rows are read only from XML").WithFix("use sluice map to write the text to a file")
	}
	err = m.Connect(ctx, &mapLookups{run: r})
	if err != nil {
		return nil, err
	}
	f.Transform = func(ctx context.Context, name string, content io.Reader) ([]byte, error) {
		result, messages, err := m.Apply(ctx, content, xmltree.Format{}.Append)
		for _, said := range messages {
			if f.Note != nil {
				f.Note(name + ": the map says: " + said)
			}
		}
		return result, err
	}
	return files.Open(ctx, f, parts, r.opts.Stdin)
}

func (r *Run) openEDI(ctx context.Context, from job.From, parts []files.Part, warn func(string)) (_ endpoint.Source, err error) {
	o := edi.SourceOptions{Rows: from.Rows, RowsPos: from.At("rows"), Options: edi.Options{
		Parts: parts, Stdin: r.opts.Stdin, Encoding: from.Encoding, Lenient: from.Lenient, DecimalPoint: from.DecimalPoint, Warn: warn,
		Database: &mapLookups{run: r},
	}}
	if from.Schema != "" {
		o.Schema = r.job.Path(from.Schema)
	}
	if from.Map != "" {
		o.Map = r.job.Path(from.Map)
	}
	for _, c := range from.Columns {
		o.Columns = append(o.Columns, edi.Column{Name: c.Name, Path: c.Path, Pos: c.Pos})
	}
	if o.Place, err = files.PlaceOf(r.file(from.File, from.FileOptions)); err != nil {
		return nil, err
	}
	return edi.OpenSource(ctx, o)
}

func (r *Run) openFileDestination(to job.To) (endpoint.Destination, error) {
	if strings.EqualFold(to.Format, "xml") {
		if job.Scheme(to.File) != "" || to.File == files.Stdio {
			return nil, fault.Invalidf(to.At("file"), "XML documents can be written only to a folder on disk")
		}
		return edi.NewDestination(edi.DestinationOptions{Dir: r.job.Path(to.File)})
	}
	return files.NewDestination(r.destinationFile(to), r.opts.Stdout)
}

func (r *Run) destinationFile(to job.To) files.File {
	f := r.file(to.File, job.FileOptions{Format: to.Format, Delimiter: to.Delimiter, Sheet: to.Sheet})
	f.ChunkRows, f.Full = to.ChunkRows, r.opts.Full
	return f
}
