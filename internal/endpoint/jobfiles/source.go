package jobfiles

import (
	"context"
	"io"

	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/edi/xslt"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/endpoint/edi"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

func (op *opener) List(ctx context.Context, from job.From, finished bool) (listed []driver.File, err error) {
	parts, err := files.List(ctx, op.file(from.File, from.FileOptions), finished)
	if err == nil && op.formatOf(from) == "edi" {
		parts, err = edi.WithoutHalfUploaded(ctx, parts)
	}
	for _, p := range parts {
		listed = append(listed, driver.File{Name: p.Name, Short: p.Short, Version: p.Version, Content: p})
	}
	return listed, err
}

// partOf undoes List.
func partOf(f driver.File) files.Part { return f.Content.(files.Part) }

func partsOf(listed []driver.File) (parts []files.Part) {
	for _, f := range listed {
		parts = append(parts, partOf(f))
	}
	return parts
}

func (op *opener) Await(ctx context.Context, from job.From) error {
	return files.Await(ctx, op.file(from.File, from.FileOptions))
}

func (op *opener) HasLines(from job.From, f driver.File) bool {
	return partOf(f).HasLines(op.file(from.File, from.FileOptions))
}

func (op *opener) LeaveMissingUnset(source endpoint.Source, where string) {
	files.LeaveMissingUnset(source, where)
}

func (op *opener) Source(ctx context.Context, from job.From, listed []driver.File, maps xslt.Database, warn func(string)) (endpoint.Source, error) {
	parts := partsOf(listed)
	f := op.file(from.File, from.FileOptions)
	f.Note = warn
	isEDI := files.FormatOf(f) == "edi"
	switch {
	case len(parts) > 0 && (isEDI || op.readsDocuments(op.transferOf(from))):
		return op.openEDI(ctx, from, parts, maps, warn)
	case !isEDI && (from.Schema != "" || from.Lenient || from.DecimalPoint || from.Type != nil || from.Test):
		return nil, fault.Invalidf(from.Pos, "schema, lenient, decimal_point, type and test apply only to EDIFACT and X12").WithFix("set format: edi if that is what the source is")
	case !isEDI && from.Map != "":
		return op.openMapped(ctx, from, f, parts, maps)
	}
	return files.Open(ctx, f, parts, op.stdin)
}

// openMapped opens XML files, whose rows are those of what the map makes of each.
func (op *opener) openMapped(ctx context.Context, from job.From, f files.File, parts []files.Part, maps xslt.Database) (endpoint.Source, error) {
	if files.FormatOf(f) != "xml" {
		return nil, fault.Invalidf(from.At("map"), "map applies only to XML and EDIFACT").WithFix("set format: xml or edi if that is what the source is")
	}
	if f.Encoding != "" {
		return nil, fault.Invalidf(from.At("encoding"), "a map reads each file in the encoding that it declares").WithFix("remove encoding")
	}
	m, err := xslt.Compile(op.job.Path(from.Map))
	if err != nil {
		return nil, err
	}
	if m.IsText() {
		return nil, fault.Invalidf(from.At("map"), "the map writes text, and rows are read only from XML").WithFix("use sluice map to write the text to a file")
	}
	err = m.Connect(ctx, maps)
	if err != nil {
		return nil, err
	}
	f.Transform = func(ctx context.Context, content io.Reader) ([]byte, []string, error) {
		return m.Apply(ctx, content, xmltree.Format{}.Append)
	}
	return files.Open(ctx, f, parts, op.stdin)
}
