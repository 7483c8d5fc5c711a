package parquet

import (
	"io"
	"runtime"
	"slices"

	"github.com/parquet-go/parquet-go"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/spill"
)

const (
	// groupBytes is about how much of the rows goes into a row group, which is built in memory.
	groupBytes = 64 << 20
	// stride is how many rows are handled at a time.
	stride = 512
)

// A writer sets rows aside until it is sure of every column's type, which may
// take until the last row: a Parquet column has one type, fixed before its
// first value, and that must hold every value exactly.
type writer struct {
	out    io.Writer
	names  []string
	shapes []shape

	spill *spill.File
	aside []spill.Block
	buf   []byte

	file     *parquet.GenericWriter[any] // nil until the types are chosen
	encoders []encoder
	grouped  int // bytes in the open row group
}

// NewWriter returns a Writer of those columns. One of kind Any takes its type from its values.
func NewWriter(w io.Writer, columns data.Schema) format.Writer {
	shapes := make([]shape, len(columns))
	for i, c := range columns {
		shapes[i] = declared(c.Type)
	}
	return &writer{out: w, names: columns.Names(), shapes: shapes, spill: spill.New("")}
}

func (w *writer) Close() error { return w.spill.Close() }

func (w *writer) Write(rows *data.Batch) error {
	if w.file == nil {
		for c := range rows.Cols {
			for i := 0; i < rows.Len() && !w.shapes[c].settled(); i++ {
				w.shapes[c].include(rows.Cols[c].At(i))
			}
		}
		if slices.ContainsFunc(w.shapes, func(s shape) bool { return !s.settled() }) {
			return w.setAside(rows)
		}
		if err := w.begin(); err != nil {
			return err
		}
	}
	return w.encode(rows)
}

func (w *writer) Finish() error {
	if w.file == nil {
		if err := w.begin(); err != nil {
			return err
		}
	}
	return w.file.Close()
}

func (w *writer) setAside(rows *data.Batch) error {
	w.buf = w.buf[:0]
	for i := range rows.Len() {
		for c := range rows.Cols {
			w.buf = data.AppendValue(w.buf, rows.Cols[c].At(i))
		}
	}
	block, err := w.spill.Put(w.buf)
	w.aside = append(w.aside, block)
	return err
}

// inOrder is a group whose fields keep their order, where the library's would be sorted.
type inOrder struct {
	parquet.Group
	names []string
}

func (g inOrder) Fields() []parquet.Field {
	fields := make([]parquet.Field, len(g.names))
	for _, f := range g.Group.Fields() {
		fields[slices.Index(g.names, f.Name())] = f
	}
	return fields
}

// begin chooses the types, and writes the rows that were set aside.
func (w *writer) begin() error {
	group := parquet.Group{}
	for c, name := range w.names {
		node, encode := w.shapes[c].column()
		group[name], w.encoders = parquet.Optional(node), append(w.encoders, encode)
	}
	// Plain pages in Snappy are what every reader takes.
	w.file = parquet.NewGenericWriter[any](w.out, parquet.NewSchema("rows", inOrder{group, w.names}),
		parquet.Compression(&parquet.Snappy), parquet.DefaultEncoding(&parquet.Plain), parquet.DataPageVersion(1))

	row, rows := make([]data.Value, len(w.names)), data.NewBatch(len(w.names))
	for _, block := range w.aside {
		rest, err := w.spill.Get(block, &w.buf)
		for rows = rows.Next(); len(rest) > 0 && err == nil; rows.Append(data.Origin{}, row) {
			rest, err = data.DecodeRow(row, rest)
		}
		if err == nil {
			err = w.encode(rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// encode adds rows to the file, its columns side by side.
func (w *writer) encode(rows *data.Batch) error {
	var g errgroup.Group
	workers := runtime.GOMAXPROCS(0)
	for first := range min(workers, len(w.names)) {
		g.Go(func() (err error) {
			values := make([]parquet.Value, stride)
			for c := first; c < len(w.names) && err == nil; c += workers {
				err = w.encodeColumn(c, &rows.Cols[c], values)
			}
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return err
	}
	w.grouped += rows.Size()
	if w.grouped < groupBytes {
		return nil
	}
	w.grouped = 0
	return w.file.Flush()
}

func (w *writer) encodeColumn(c int, cells *data.Column, values []parquet.Value) error {
	to, encode := w.file.ColumnWriters()[c], w.encoders[c]
	for from := 0; from < cells.Len(); from += stride {
		values := values[:min(stride, cells.Len()-from)]
		for i := range values {
			switch v := cells.At(from + i); {
			case v.Absent():
				values[i] = parquet.NullValue().Level(0, 0, c)
			case encode == nil:
				values[i] = byteArray(v.String()).Level(0, 1, c)
			default:
				values[i] = encode(v).Level(0, 1, c)
			}
		}
		if _, err := to.WriteRowValues(values); err != nil {
			return err
		}
	}
	return nil
}
