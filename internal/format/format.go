// Package format holds what the file formats share: how a file is handed to
// one, how rows come back, and the limits that all of them keep.
//
// A format turns bytes into batches and back. It knows nothing of where the
// bytes are kept.
package format

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

// Limits, set well above real use so that a damaged file is refused quickly.
const (
	MaxRowBytes = 64 << 20
	MaxColumns  = 4096
	MaxDepth    = 100
)

// Options override what a reader would find by itself.
type Options struct {
	Delimiter string
	// Escape, unless 0, comes before a quote or itself inside a quoted field.
	Escape   byte
	Encoding string
	// Nulls are words that mean null.
	Nulls []string
	// Quote, unless empty, is the character round a quoted field, or [NoQuote].
	Quote string
	// HeaderRow is the line of the header, from 1. HeaderEnd is its last, if it takes several.
	HeaderRow, HeaderEnd int
	// Headless means that the first row is a record.
	Headless bool
	// Names take the place of those in the header.
	Names []string
	// FooterRows, unless nil, is how many rows at the end are not records.
	FooterRows *int
	Sheet      string
	// Rows is the path of what repeats in a nested format, and Columns are paths within that.
	Rows    string
	Columns []Column
}

// NoQuote is the Quote of a file in which every quote is text.
const NoQuote = "none"

// A Column gives a name to what lies at a path.
type Column struct{ Name, Path string }

// A File is the content of one file, and how to read it.
type File struct {
	// Name is for errors and origins.
	Name    string
	Content io.ReaderAt
	Size    int64
	// Gzip means that Content is compressed. Only text is read that way.
	Gzip bool
	// Note, unless nil, is told of what is left out.
	Note func(string)
	Options
}

// Errorf reports why the file cannot be read. line is 0 if none is to blame.
func (f File) Errorf(line int, format string, args ...any) *fault.Error {
	return fault.Invalidf(fault.Pos{File: f.Name, Line: line}, format, args...)
}

// TooWide reports more than [MaxColumns] columns.
func (f File) TooWide(line int) *fault.Error {
	return f.Errorf(line, "there are more columns than the limit of %d", MaxColumns)
}

// TooLong reports a row of more than [MaxRowBytes].
func (f File) TooLong(line int) *fault.Error {
	return f.Errorf(line, "the row is longer than the limit of %d MB", MaxRowBytes>>20)
}

// TooDeep reports more than [MaxDepth] levels.
func (f File) TooDeep(line int) *fault.Error {
	return f.Errorf(line, "the nesting is deeper than the limit of %d levels", MaxDepth)
}

// A Table is what a format has learned of a file. It holds nothing open.
type Table struct {
	// Schema gives kind Null to a column that has no values to tell by. It
	// leaves out any of the Columns whose path no row has.
	Schema data.Schema
	// Sparse means that each row names its own columns, so that one the file lacks is null.
	Sparse bool
	// Empty is set if a Sparse table has no rows.
	Empty bool
	// Notes name what the file holds besides its rows.
	Notes []string
	// Read sends those columns of every row to out. Calls may overlap.
	Read func(f File, columns []int, out *Output) error
}

// FixColumns is the advice for a nested file whose own names do not make columns.
const FixColumns = "name the columns that you want under columns"

// CheckDistinct refuses two things in a nested file that would get one column name.
func (f File) CheckDistinct(names []string) error {
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if seen[name] {
			return f.Errorf(0, "two different fields would both be the column %q", name).WithFix(FixColumns)
		}
		seen[name] = true
	}
	return nil
}

// Unread returns the note on those parts of a file, which lie beside its rows.
func Unread(parts []string, fix string) []string {
	const mostNamed = 20
	if len(parts) == 0 {
		return nil
	}
	list := strings.Join(parts[:min(len(parts), mostNamed)], ", ")
	if len(parts) > mostNamed {
		list += fmt.Sprintf(" and %d more", len(parts)-mostNamed)
	}
	return []string{"left out: " + list + "; " + fix}
}

// ErrStopped ends a read whose rows are no longer wanted.
var ErrStopped = errors.New("the rows are no longer wanted")

// An Output gathers rows into batches. A reader appends a cell to each column,
// and then calls EndRow.
type Output struct {
	*data.Batch
	name    string
	bytes   int
	leftOut []leftOut
	emit    func(*data.Batch) error
}

// Each reads those columns of the file, and hands each batch to emit. It tells
// f.Note of all that it leaves out.
func (t *Table) Each(f File, columns []int, emit func(*data.Batch) error) error {
	out := &Output{Batch: data.NewBatch(len(columns)), name: f.Name, emit: emit}
	err := t.Read(f, columns, out)
	if f.Note != nil {
		for _, note := range slices.Concat(t.Notes, out.notes()) {
			f.Note(f.Name + ": " + note)
		}
	}
	if err != nil || out.Len()+len(out.Rejects) == 0 {
		return err
	}
	return emit(out.Batch)
}

// LeaveOut passes over a row that is no record. what says what it is instead.
func (o *Output) LeaveOut(line int, what string) {
	i := slices.IndexFunc(o.leftOut, func(l leftOut) bool { return l.what == what })
	if i < 0 {
		o.leftOut = append(o.leftOut, leftOut{what: what, first: line})
		return
	}
	o.leftOut[i].more++
}

// leftOut counts the rows that were passed over for one reason.
type leftOut struct {
	what        string
	first, more int
}

func (o *Output) notes() (notes []string) {
	for _, l := range o.leftOut {
		note := fmt.Sprintf("line %d is left out, as %s", l.first, l.what)
		if l.more > 0 {
			note += fmt.Sprintf(", and %d more like it", l.more)
		}
		notes = append(notes, note)
	}
	return notes
}

// EndRow completes the row from that line, which took about that many bytes.
func (o *Output) EndRow(line, bytes int) error {
	o.CountRow(line, bytes)
	return o.EmitIfFull()
}

// CountRow is for a reader that appends the cells of several rows together, and then calls EmitIfFull.
// It counts a row as EndRow does, and reports whether that must be the last of them.
func (o *Output) CountRow(line, bytes int) (full bool) {
	o.Origins = append(o.Origins, data.Origin{File: o.name, Line: int64(line)})
	// A null takes memory too, which matters in a file of thousands of columns.
	o.bytes += bytes + 2*len(o.Cols)
	return o.FullAt(o.bytes)
}

// Reject sets aside a row that cannot be split into columns.
func (o *Output) Reject(line int, text, cause, detail string) error {
	origin := data.Origin{File: o.name, Line: int64(line)}
	o.Rejects = append(o.Rejects, data.Reject{Origin: origin, Value: text, Cause: cause, Detail: detail})
	o.bytes += len(text)
	return o.EmitIfFull()
}

// EmitIfFull hands on the batch and starts another, if it is time to.
func (o *Output) EmitIfFull() error {
	if !o.FullAt(o.bytes) {
		return nil
	}
	full := o.Batch
	o.Batch, o.bytes = full.Next(), 0
	return o.emit(full)
}

// A Writer writes the rows of one file.
type Writer interface {
	// Write must not keep the batch.
	Write(*data.Batch) error
	// Finish completes the file.
	Finish() error
	// Close frees what the writer holds, whether or not it has finished.
	Close() error
}

// An Encoder spells rows in a format of plain text.
type Encoder interface {
	AppendStart(b []byte) []byte
	AppendRow(b []byte, rows *data.Batch, i int) []byte
	AppendEnd(b []byte) []byte
}

// A Previewer is an Encoder that must see each batch before it is given that batch's rows.
type Previewer interface{ Preview(rows *data.Batch) }

// NewTextWriter returns a Writer of what e spells.
func NewTextWriter(w io.Writer, e Encoder) Writer {
	return &textWriter{w: w, encoder: e, buf: e.AppendStart(nil)}
}

type textWriter struct {
	w       io.Writer
	encoder Encoder
	buf     []byte
}

func (t *textWriter) Write(rows *data.Batch) error {
	const enough = 256 << 10
	if p, ok := t.encoder.(Previewer); ok {
		p.Preview(rows)
	}
	for i := range rows.Len() {
		t.buf = t.encoder.AppendRow(t.buf, rows, i)
		if len(t.buf) >= enough {
			if err := t.flush(); err != nil {
				return err
			}
		}
	}
	return t.flush()
}

func (t *textWriter) flush() error {
	_, err := t.w.Write(t.buf)
	t.buf = t.buf[:0]
	return err
}

func (t *textWriter) Finish() error {
	t.buf = t.encoder.AppendEnd(t.buf)
	return t.flush()
}

func (t *textWriter) Close() error { return nil }
