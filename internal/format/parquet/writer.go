package parquet

import (
	"cmp"
	"io"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	spec "github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/spill"
)

const (
	// groupBytes is about how much of the rows goes into a row group, which is built in memory.
	groupBytes = 64 << 20
	// magic starts and ends a file.
	magic = "PAR1"
)

// A writer writes each row group once every column is sure of its type.
type writer struct {
	out     io.Writer
	written int64
	names   []string
	columns []column
	store   *store

	groupBytes int
	grouped    int // bytes in the open row group
	waiting    int // full row groups that are not yet written
	groups     []spec.RowGroup
}

// NewWriter returns a Writer of those columns. One of kind Any takes its type from its values.
func NewWriter(out io.Writer, columns data.Schema) format.Writer {
	w := &writer{out: out, names: columns.Names(), store: &store{File: spill.New("")}, groupBytes: groupBytes}
	for _, c := range columns {
		w.columns = append(w.columns, newColumn(c.Type, w.store))
	}
	return w
}

func (w *writer) Close() error { return w.store.Close() }

func (w *writer) Write(rows *data.Batch) error {
	if rows.Len() == 0 || len(w.columns) == 0 {
		return nil
	}
	err := w.eachColumn(func(i int, c *column) error { return c.add(&rows.Cols[i]) })
	w.grouped += rows.Size()
	switch {
	case err != nil || w.grouped < w.groupBytes:
		return err
	case slices.ContainsFunc(w.columns, func(c column) bool { return !c.shape.settled() }):
		return w.wait()
	}
	return w.flush()
}

// eachColumn works on the columns side by side.
func (w *writer) eachColumn(work func(int, *column) error) error {
	return sideBySide(len(w.columns), func(i int) error { return work(i, &w.columns[i]) })
}

// sideBySide does work for each number under count, on as many processors as there are.
func sideBySide(count int, work func(int) error) error {
	var taken atomic.Int64
	worker := func() error {
		for {
			i := int(taken.Add(1)) - 1
			if i >= count {
				return nil
			}
			if err := work(i); err != nil {
				return err
			}
		}
	}
	var others errgroup.Group
	for range min(runtime.GOMAXPROCS(0), count) - 1 {
		others.Go(worker)
	}
	err := worker()
	return cmp.Or(err, others.Wait())
}

// wait ends the open row group, and keeps it for later.
func (w *writer) wait() error {
	w.grouped, w.waiting = 0, w.waiting+1
	return w.eachColumn(func(_ int, c *column) error { return c.wait() })
}

// flush writes all the rows so far.
func (w *writer) flush() (err error) {
	switch {
	case w.grouped > 0 && w.waiting == 0:
		w.grouped = 0
		return w.writeGroup()
	case w.grouped > 0:
		err = w.wait()
	}
	for ; w.waiting > 0 && err == nil; w.waiting-- {
		err = w.writeGroup()
	}
	return err
}

func (w *writer) writeGroup() error {
	pages := make([][]byte, len(w.columns))
	group := spec.RowGroup{Columns: make([]spec.ColumnChunk, len(w.columns)), Ordinal: int16(len(w.groups))}
	err := w.eachColumn(func(i int, c *column) (err error) {
		pages[i], group.Columns[i].MetaData, err = c.next()
		return err
	})
	if err != nil {
		return err
	}
	group.FileOffset, group.NumRows = w.offset(), group.Columns[0].MetaData.NumValues
	for i := range group.Columns {
		meta := &group.Columns[i].MetaData
		if meta.DataPageOffset > 0 {
			meta.DictionaryPageOffset = w.offset()
		}
		meta.PathInSchema, meta.DataPageOffset = w.names[i:i+1], meta.DataPageOffset+w.offset()
		group.TotalByteSize += meta.TotalUncompressedSize
		group.TotalCompressedSize += meta.TotalCompressedSize
		if err := w.put(pages[i]); err != nil {
			return err
		}
	}
	w.groups = append(w.groups, group)
	return nil
}

// offset returns where the next bytes will stand.
func (w *writer) offset() int64 { return int64(len(magic)) + w.written }

func (w *writer) put(b []byte) error {
	if w.written == 0 {
		if _, err := io.WriteString(w.out, magic); err != nil {
			return err
		}
	}
	w.written += int64(len(b))
	_, err := w.out.Write(b)
	return err
}

func (w *writer) Finish() error {
	if err := w.flush(); err != nil {
		return err
	}
	footer, err := w.emptyFooter()
	if err != nil {
		return err
	}
	footer.RowGroups = w.groups
	for _, g := range w.groups {
		footer.NumRows += g.NumRows
	}
	spelled, err := thrift.Marshal(new(thrift.CompactProtocol), footer)
	if err != nil {
		return err
	}
	return w.put(append(le.AppendUint32(spelled, uint32(len(spelled))), magic...))
}

// emptyFooter has the library describe the columns, by writing a file of them with no rows.
func (w *writer) emptyFooter() (*spec.FileMetaData, error) {
	group := parquet.Group{}
	for i, name := range w.names {
		group[name] = parquet.Optional(w.columns[i].shape.form().node)
	}
	file := parquet.NewGenericWriter[any](io.Discard, parquet.NewSchema("rows", inOrder{group, w.names}))
	if err := file.Close(); err != nil {
		return nil, err
	}
	return file.File().Metadata(), nil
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
