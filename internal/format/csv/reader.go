// Package csv reads and writes delimited text.
//
// Every value is text. An empty field is null, and a quoted empty one is empty
// text. The reader finds the delimiter and the header by itself, or says which
// setting must decide. It never pads, shifts or merges a row.
package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
)

const (
	causeDamaged = "text follows a closing quote"
	fixDamaged   = `double each quote inside a field; if the file writes \" for a quote, set escape: \; if its quotes are text, set quote: none`
)

// A table is how the rows of one file are laid out.
type table struct {
	dialect
	*format.Layout
	// endChecked is set if Open could look at the last rows. Otherwise each reading does.
	endChecked bool
	fields     []int // the field of each column
	unnamed    []int // fields that must stay empty
}

// Open finds the delimiter and the header.
func Open(f format.File) (*format.Table, error) { return open(f, delimiters) }

// OpenTabbed is [Open] for a file that is said to be separated by tabs. It
// tries other delimiters only if the header is one field that holds one.
func OpenTabbed(f format.File) (*format.Table, error) {
	t, err := open(f, []string{"\t"})
	if err == nil && len(t.Schema) == 1 && strings.ContainsAny(t.Schema[0].Name, strings.Join(delimiters, "")) {
		return Open(f)
	}
	return t, err
}

func open(f format.File, candidates []string) (*format.Table, error) {
	text, err := f.Text()
	if err != nil {
		return nil, err
	}
	start, err := io.ReadAll(io.LimitReader(text, sampleBytes))
	if err != nil {
		return nil, err
	}
	g, err := detect(f, start, candidates)
	if err != nil {
		return nil, err
	}
	if len(g.rows) == 0 && f.Headless && f.Names != nil && len(bytes.TrimSpace(start)) == 0 {
		g.rows = []format.Sampled{{Cells: f.Names}} // with no header, no records leave nothing at all
	}
	if g.width() <= 1 {
		// The right delimiter may have lost only because it ran into a fault.
		if err := explain(f, start, g, candidates); err != nil {
			return nil, err
		}
	}
	layout, doubt := g.lay(f)
	if layout == nil {
		return nil, doubt
	}
	layout.Top = max(layout.Top, g.skipped)
	t := &table{dialect: g.dialect, Layout: layout}
	var end []format.Sampled
	if text, ok := endOf(f, start); ok {
		end, t.endChecked = t.lastRows(f, text), true
		doubt = errors.Join(doubt, f.CheckFooter(layout, end, t.pass(f)))
	}
	if doubt != nil {
		return nil, doubt
	}
	if err := f.CutFooter(layout, t.pass(f)); err != nil {
		return nil, err
	}
	if err := t.findSubtotals(f, start, end); err != nil {
		return nil, err
	}
	var schema data.Schema
	for i, name := range layout.Names {
		if name == "" {
			t.unnamed = append(t.unnamed, i)
			continue
		}
		t.fields = append(t.fields, i)
		// Spreadsheets separate by semicolons where the comma is the decimal mark.
		schema = append(schema, data.Field{Name: name, Type: data.Type{Kind: data.Text}, CommaLikely: g.delimiter == ";"})
	}
	return &format.Table{Schema: schema, Notes: layout.Notes, Read: t.read}, nil
}

// explain returns what keeps the first row from being a header, when it seems to have one column or none.
func explain(f format.File, start []byte, g guess, candidates []string) error {
	if f.Delimiter != "" {
		candidates = []string{f.Delimiter}
	}
	for _, d := range candidates {
		if _, err := newScanner(f, bytes.NewReader(start), dialect{delimiter: d}).next(); err != nil && err != io.EOF {
			return err
		}
	}
	if len(g.rows) == 0 && len(start) == sampleBytes {
		return f.Errorf(0, "no header ends within the limit of %d MB", sampleBytes>>20)
	}
	if len(g.rows) == 0 || g.width() == 1 && g.rows[g.header].Cells[0] == "" {
		return f.NoHeader()
	}
	return nil
}

func (t *table) read(f format.File, columns []int, out *format.Output) error {
	text, err := f.Text()
	if err != nil {
		return err
	}
	fields := make([]int, len(columns))
	for i, c := range columns {
		fields[i] = t.fields[c]
	}
	end := &tail{in: text}
	s := newScanner(f, end, t.dialect)
	r := &reading{table: t, file: f, out: out}
	for {
		if err := r.takePlain(s, fields); err != nil {
			return err
		}
		rec, err := s.next()
		if err == io.EOF {
			break
		} else if err != nil {
			return err
		}
		if f.Nulls != nil && !t.Holds(rec.line) && len(rec.fields) == len(t.Names) {
			r.bareHeader = !rec.allQuoted()
		}
		if !r.isPlain(rec) {
			isRow, err := r.sort(rec)
			if err != nil {
				return err
			} else if !isRow {
				continue
			}
		}
		quotesAll := f.Nulls != nil && r.quotesAll(rec)
		for i, at := range fields {
			field := &rec.fields[at]
			if !field.quoted && len(field.text) == 0 || (!field.quoted || quotesAll) && slices.Contains(f.Nulls, data.Borrow(data.Text, field.text).Raw()) {
				out.Cols[i].Append(data.Value{})
			} else {
				out.Cols[i].AppendText(field.text)
			}
		}
		if err := out.EndRow(rec.line, len(rec.raw)); err != nil {
			return err
		}
	}
	if t.endChecked {
		return nil
	}
	return f.CheckFooter(t.Layout, t.lastRows(f, end.bytes), t.pass(f))
}

// A reading is one pass over the records.
type reading struct {
	*table
	file format.File
	out  *format.Output
	// sawLF and sawCRLF say how lines have ended, apart from the rows that an [Encoder] marked.
	sawLF, sawCRLF bool
	// quotes is set once a field has been quoted in the ordinary way.
	quotes bool
	// bareHeader is set if the header leaves a name unquoted.
	bareHeader bool
	// cuts has the fields of some plain lines.
	cuts []data.Cut
}

// quotesAll reports whether a record comes from a program that quotes every cell, so that quotes do not mark text.
func (r *reading) quotesAll(rec *record) bool { return !r.bareHeader && rec.allQuoted() }

func (rec *record) allQuoted() bool {
	for i := range rec.fields {
		if !rec.fields[i].quoted && len(rec.fields[i].text) > 0 {
			return false
		}
	}
	return true
}

// isPlain is a quick test that nearly every row passes, and after which sort would have nothing to do.
func (r *reading) isPlain(rec *record) bool {
	first := data.Borrow(data.Text, rec.fields[0].text).Raw()
	return len(rec.fields) == len(r.Names) && r.mayBePlain() && !rec.damaged && rec.line == rec.lastLine && r.Holds(rec.line) &&
		(r.quotes || !rec.quoted) && (r.sawCRLF || !rec.endsInCRLF()) && r.startsRow(first)
}

// mayBePlain reports whether the layout lets any row pass without a closer look.
func (t *table) mayBePlain() bool { return t.unnamed == nil && !t.HasSubtotals() }

// startsRow reports whether a record with that first field is sure to be a row, if it has the right number.
func (r *reading) startsRow(first string) bool {
	return first != "" && isVisible(first[0]) && !r.Suspects(first)
}

// isVisible reports whether a byte is ASCII that is neither a space nor a control.
func isVisible(c byte) bool { return c-'!' <= '~'-'!' }

// sort reports whether a record is a row. If not, it rejects it or leaves it out.
func (r *reading) sort(rec *record) (isRow bool, err error) {
	what, err := r.judge(rec)
	switch {
	case !rec.endsInCRLF():
		r.sawLF = true
	case (what != "" || err != nil || rec.lastLine > rec.line) && r.isMarked(rec):
		what, err = "", nil
	default:
		r.sawCRLF = true
	}
	switch {
	case err != nil, what == nothing:
		return false, err
	case what != "":
		r.out.LeaveOut(rec.line, what)
		return false, nil
	}
	if cause, detail := r.check(rec); cause != "" {
		return false, r.out.Reject(rec.line, string(bytes.TrimRight(rec.raw, "\r\n")), cause, detail)
	}
	return true, nil
}

// isMarked reports whether a line that ends in CRLF is a row that an [Encoder] marked.
func (r *reading) isMarked(rec *record) bool {
	return r.sawLF && !r.sawCRLF && r.Holds(rec.line) && len(rec.fields) == len(r.Names) && (rec.quoted || rec.first() == nil)
}

// nothing is a line that needs no mention: it is blank, or outside the records.
const nothing = "nothing"

// doubtsQuotes reports whether the file may be one that never quotes a field.
func (r *reading) doubtsQuotes() bool {
	return r.file.Quote == "" && (!r.quotes || r.delimiter == "\t")
}

// judge returns what a line is, or "" if it is a record.
func (r *reading) judge(rec *record) (what string, err error) {
	if rec.lastLine > rec.line && r.doubtsQuotes() && r.Holds(rec.line) && joinsRows(rec.raw, r.delimiter, len(r.Names)) {
		return "", r.file.Errorf(rec.line, "a quote here runs on to line %d, though each of these lines could be a record", rec.lastLine).
			WithFix(`set quote: none if the file's quotes are text, or quote: '"' if they enclose one value (--quote for copy)`)
	}
	r.quotes = r.quotes || rec.quoted && rec.lastLine == rec.line
	if !r.Holds(rec.line) || rec.blank() {
		return nothing, nil
	}
	if r.IsSubtotal(rec.line) {
		return format.Subtotal, nil
	}
	first := rec.first()
	if first == nil || !r.Suspects(data.Borrow(data.Text, first).Raw()) {
		return "", nil
	}
	return r.file.NoRecord(r.Layout, rec.sampled())
}

// check returns why a record cannot be a row, if it cannot.
func (t *table) check(rec *record) (cause, detail string) {
	if rec.damaged {
		return causeDamaged, fixDamaged
	}
	if len(rec.fields) != len(t.Names) {
		detail = fmt.Sprintf("it has %d and the header has %d", len(rec.fields), len(t.Names))
		if rec.lastLine > rec.line {
			detail += fmt.Sprintf("; a quote in it runs on to line %d", rec.lastLine)
		}
		return "the row has the wrong number of fields", detail
	}
	for _, i := range t.unnamed {
		if len(bytes.TrimSpace(rec.fields[i].text)) > 0 {
			return format.CauseUnnamed, fmt.Sprintf("it is field %d", i+1)
		}
	}
	return "", ""
}
