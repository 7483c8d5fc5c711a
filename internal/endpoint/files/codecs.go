package files

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/csv"
	"github.com/sluice/sluice/internal/format/jsonl"
	"github.com/sluice/sluice/internal/format/parquet"
	"github.com/sluice/sluice/internal/format/xlsx"
	"github.com/sluice/sluice/internal/format/xml"
)

// A codec is what can be done with one format.
type codec struct {
	// settings are the options that it reads.
	settings string
	open     func(format.File) (*format.Table, error)
	// seeks is set if it cannot be read from start to end.
	seeks bool
	// write is nil if the format is only read.
	write writeFunc
	// check refuses a value that the format cannot hold.
	check func(data.Value) (data.Value, error)
}

func (c codec) takes(key string) bool { return slices.Contains(strings.Fields(c.settings), key) }

const (
	tableSettings     = "nulls header_row names footer_rows"
	delimitedSettings = "delimiter escape quote encoding " + tableSettings
	nestedSettings    = "encoding nulls rows columns"
)

var codecs = map[string]codec{
	"csv":     {settings: delimitedSettings, open: csv.Open, write: writeDelimited(",")},
	"tsv":     {settings: delimitedSettings, open: csv.OpenTabbed, write: writeDelimited("\t")},
	"jsonl":   {settings: nestedSettings, open: jsonl.Open, write: writeLines},
	"json":    {settings: nestedSettings, open: jsonl.OpenDocument, write: writeArray},
	"xml":     {settings: nestedSettings, open: xml.Open},
	"xlsx":    {settings: "sheet " + tableSettings, open: xlsx.Open, seeks: true, write: writeWorkbook, check: xlsx.Check},
	"parquet": {open: parquet.Open, seeks: true, write: writeParquet},
}

type writeFunc func(w io.Writer, columns data.Schema, o format.Options) (format.Writer, error)

func writeDelimited(usual string) writeFunc {
	return func(w io.Writer, columns data.Schema, o format.Options) (format.Writer, error) {
		return format.NewTextWriter(w, csv.NewEncoder(columns.Names(), cmp.Or(o.Delimiter, usual))), nil
	}
}

func writeLines(w io.Writer, columns data.Schema, _ format.Options) (format.Writer, error) {
	return format.NewTextWriter(w, jsonl.NewEncoder(columns.Names())), nil
}

func writeArray(w io.Writer, columns data.Schema, _ format.Options) (format.Writer, error) {
	return format.NewTextWriter(w, jsonl.NewArrayEncoder(columns.Names())), nil
}

func writeWorkbook(w io.Writer, columns data.Schema, o format.Options) (format.Writer, error) {
	return xlsx.NewWriter(w, columns.Names(), o.Sheet)
}

func writeParquet(w io.Writer, columns data.Schema, _ format.Options) (format.Writer, error) {
	return parquet.NewWriter(w, columns), nil
}

// unknownFormat reports that the named file cannot be read or written.
func unknownFormat(verb, file, name string) error {
	known := slices.DeleteFunc(slices.Sorted(maps.Keys(codecs)), func(k string) bool { return verb == "write" && codecs[k].write == nil })
	e := fault.Invalidf(fault.Pos{}, "cannot %s %s as %q", verb, file, name)
	if name == "xls" {
		return e.WithFix("save it as .xlsx")
	}
	return e.WithFix("the formats are %s; name one with format (--format or --to-format for copy)", strings.Join(known, ", "))
}
