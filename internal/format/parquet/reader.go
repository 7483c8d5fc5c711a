// Package parquet reads and writes Apache Parquet.
//
// Each leaf of a file's schema is a column, such as address.city. One that
// repeats is read as the text of a JSON array.
package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	spec "github.com/parquet-go/parquet-go/format"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
)

const what = "Parquet file"

// runBytes is about the most text in the rows that are read together, a column at a time.
const runBytes = 512 << 10

// A leaf is a column of the file.
type leaf struct {
	name   string
	decode decoder
	// lists has a definition level for each list that it lies in, from the outside
	// in. A value under that level stands for no list at all, and one at it for an empty list.
	lists []int
	// present is the definition level of a value that is not null.
	present byte
	// variant is set within a column of the type VARIANT.
	variant bool
	// isText and isBool are set if it is plainly one of those, whose pages can be read whole.
	isText, isBool bool
}

type table []leaf

// guard turns the library's panic at a damaged file into an error.
func guard(f format.File, err *error) {
	if r := recover(); r != nil {
		*err = f.Damaged(what, fmt.Errorf("%v", r))
	}
}

func openFile(f format.File) (file *parquet.File, err error) {
	defer guard(f, &err)
	file, err = parquet.OpenFile(f.Content, f.Size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(32<<10))
	if err != nil {
		start, _ := io.ReadAll(io.LimitReader(f.Bytes(), 4)) // for the advice alone
		if string(start) == "PARE" || strings.Contains(err.Error(), "DecryptionConfig") {
			return nil, f.Errorf(0, "the Parquet file is encrypted").WithFix("export it without encryption")
		}
		return nil, f.Damaged(what, err)
	}
	for _, column := range file.Metadata().Schema {
		if kind := column.Type; kind.Valid && (kind.V < spec.Boolean || kind.V > spec.FixedLenByteArray) {
			return nil, damaged(f, column.Name, errors.New("its type is none that Parquet has"))
		}
	}
	for _, group := range file.Metadata().RowGroups {
		for _, chunk := range group.Columns {
			if err := f.CheckUnzipped(uint64(chunk.MetaData.TotalUncompressedSize)); err != nil {
				return nil, err
			}
		}
	}
	return file, nil
}

// Open reads the file's schema.
func Open(f format.File) (_ *format.Table, err error) {
	file, err := openFile(f)
	if err != nil {
		return nil, err
	}
	defer guard(f, &err)
	var t table
	var schema data.Schema
	for _, c := range file.Root().Columns() {
		t, schema = t.add(schema, c, leaf{name: c.Name()})
	}
	if len(t) > format.MaxColumns {
		return nil, f.TooWide(0)
	}
	// A writer that saw only nulls had to call them something, which must not decide a column of several files.
	for c := range schema {
		if schema[c].Kind == data.Text && t[c].lists == nil && file.NumRows() > 0 && allNull(file, c) {
			schema[c].Type = data.Type{}
		}
	}
	return &format.Table{Schema: schema, Read: t.read}, f.CheckDistinct(schema.Names())
}

func allNull(file *parquet.File, column int) bool {
	return !slices.ContainsFunc(file.RowGroups(), func(g parquet.RowGroup) bool {
		return g.ColumnChunks()[column].(*parquet.FileColumnChunk).NullCount() != g.NumRows()
	})
}

// add appends the leaves of c, which l describes so far.
func (t table) add(schema data.Schema, c *parquet.Column, l leaf) (table, data.Schema) {
	if c.Repeated() {
		l.lists = append(slices.Clip(l.lists), c.MaxDefinitionLevel()-1)
	}
	if logical := c.Type().LogicalType(); logical != nil && !l.variant {
		_, l.variant = logical.Value.(*spec.VariantType)
	}
	if c.Leaf() {
		var kind data.Type
		l.present = byte(c.MaxDefinitionLevel())
		kind, l.decode = decoderOf(c.Type())
		l.isText, l.isBool = isText(c.Type()) && !l.variant, kind.Kind == data.Bool && !l.variant
		if l.variant {
			kind, l.decode = unreadable("VARIANT")
		}
		if l.lists != nil {
			kind = data.Type{Kind: data.Text}
		}
		return append(t, l), append(schema, data.Field{Name: l.name, Type: kind})
	}
	for _, child := range c.Columns() {
		// The levels that the format puts round the items of a list are no part of a name.
		next := l
		if wrapper := len(c.Columns()) == 1 && (child.Repeated() && isWrapper(child) || c.Repeated() && isWrapper(c)); !wrapper {
			next.name += "." + child.Name()
		}
		t, schema = t.add(schema, child, next)
	}
	return t, schema
}

func isWrapper(c *parquet.Column) bool {
	return strings.Contains(" list key_value array bag map ", " "+c.Name()+" ")
}

func (t table) read(f format.File, columns []int, out *format.Output) error {
	file, err := openFile(f)
	if err != nil {
		return err
	}
	number := 0
	for i := range file.RowGroups() {
		if err := t.readGroup(f, file, i, columns, out, &number); err != nil {
			return err
		}
	}
	return nil
}

func (t table) readGroup(f format.File, file *parquet.File, index int, columns []int, out *format.Output, number *int) error {
	group := file.RowGroups()[index]
	cursors := make([]cursor, len(columns))
	for i, c := range columns {
		if c >= len(group.ColumnChunks()) {
			return f.Damaged(what, errors.New("a row group lacks a column"))
		}
		chunk := group.ColumnChunks()[c].(*parquet.FileColumnChunk)
		cursors[i] = cursor{leaf: t[c], share: max(runBytes/len(columns), 1), pages: pages{Pages: chunk.Pages(), file: f, chunk: chunk, meta: &file.Metadata().RowGroups[index].Columns[c].MetaData}}
		defer cursors[i].close()
	}
	if err := readFirstPages(f, cursors, group.NumRows()); err != nil {
		return err
	}
	for left := group.NumRows(); left > 0; {
		rows := int(min(left, int64(out.Room())))
		for i := range cursors {
			ready, err := cursors[i].ready()
			if err != nil {
				return damaged(f, cursors[i].name, err)
			}
			rows = min(rows, ready)
		}
		size := 0
		for i := range cursors {
			cells := &out.Cols[i]
			before := len(cells.Bytes())
			if err := cursors[i].appendTo(cells, rows); err != nil {
				return damaged(f, cursors[i].name, err)
			}
			size += len(cells.Bytes()) - before
		}
		for range rows {
			*number++
			out.CountRow(*number, size/rows)
		}
		if err := out.EmitIfFull(); err != nil {
			return err
		}
		left -= int64(rows)
	}
	return nil
}

// readFirstPages uncompresses a page of each column, side by side. Many writers put a whole chunk in one.
func readFirstPages(f format.File, cursors []cursor, rows int64) error {
	const worthwhile = 4096
	if rows < worthwhile {
		return nil
	}
	failures := make([]error, len(cursors))
	_ = sideBySide(len(cursors), func(i int) error {
		if _, err := cursors[i].ready(); err != nil {
			failures[i] = damaged(f, cursors[i].name, err)
		}
		return nil // so that the first column's failure is the one reported
	})
	return cmp.Or(failures...)
}

// damaged reports a column that cannot be decoded. The file has its footer, so all of it has arrived.
func damaged(f format.File, column string, err error) error {
	if e, ok := errors.AsType[*fault.Error](err); ok {
		return e
	}
	return f.Errorf(0, "the Parquet file is damaged in column %s: %v", column, err).WithFix("export it again")
}
