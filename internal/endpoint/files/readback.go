package files

import (
	"context"
	"iter"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
)

// ReadBack returns the reader of a file that has been written. One that is missing has no rows.
func ReadBack(f File) endpoint.Reader {
	// Nothing about it is in doubt, whatever its rows look like.
	if f.Takes("header_row") {
		f.HeaderRow, f.FooterRows = "1", new(0)
	}
	return written{f}
}

type written struct{ file File }

func (w written) Rows(ctx context.Context, columns []string) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		parts, err := List(ctx, w.file, false)
		if err == nil && len(parts) == 0 {
			return
		}
		var source endpoint.Source
		if err == nil {
			source, err = Open(ctx, w.file, parts, nil)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		defer source.Close()
		schema := source.Schema()
		if len(schema) == 0 {
			return // JSON with no rows names no columns
		}
		var scan endpoint.Scan
		for _, name := range columns {
			scan.Columns = append(scan.Columns, schema.Index(name))
			if schema.Index(name) < 0 {
				yield(nil, fault.NoSuch(fault.Pos{}, w.file.Name, "column", name, schema.Names()))
				return
			}
		}
		source.Read(ctx, scan)(yield)
	}
}
