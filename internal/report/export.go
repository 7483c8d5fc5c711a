package report

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/csv"
	"github.com/sluice/sluice/internal/format/jsonl"
	"github.com/sluice/sluice/internal/format/xlsx"
)

// An Export is a file of rows for the people who own the data. Every cell is
// text, and stays text in a spreadsheet.
type Export struct {
	// closeFile closes what it writes to, if that is its own.
	closeFile func() error
	writer    format.Writer
	rows      *data.Batch
	// guard changes a cell so that it cannot run as a formula.
	guard func(string) string
}

// NewExport creates a file that only its owner can read, in the format that its name ends in.
func NewExport(path string, columns ...string) (*Export, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, &fault.Error{Class: fault.Invalid, Err: err}
	}
	e, err := ExportTo(file, filepath.Ext(path), columns...)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	e.closeFile = file.Close
	return e, nil
}

// ExportTo writes CSV or Excel if the extension says so, and otherwise JSON Lines.
func ExportTo(w io.Writer, extension string, columns ...string) (_ *Export, err error) {
	e := &Export{rows: data.NewBatch(len(columns)), guard: func(s string) string { return s }, closeFile: func() error { return nil }}
	switch strings.ToLower(extension) {
	case ".csv":
		_, err = io.WriteString(w, "\ufeff")   // or Excel would not read it as UTF-8
		header := make([]string, len(columns)) // a source may have named them
		for i, name := range columns {
			header[i] = asText(name)
		}
		e.writer, e.guard = format.NewTextWriter(w, csv.NewEncoder(header, ",")), asText
	case ".xlsx":
		e.writer, err = xlsx.NewWriter(w, columns, "")
	default:
		e.writer = format.NewTextWriter(w, jsonl.NewEncoder(columns))
	}
	return e, err
}

// RejectColumns are the columns of an export of rejects.
var RejectColumns = []string{"transfer", "key", "position", "column", "value", "reason"}

// RejectCells returns a reject's row in such an export.
func RejectCells(transfer string, r data.Reject) []string {
	return []string{transfer, r.Key, r.Origin.String(), r.Column, r.Value, r.Reason()}
}

// formulaStart matches where a spreadsheet could see a formula begin: at the start
// of a cell, or after what it takes for a separator where lists are not parted by commas.
var formulaStart = regexp.MustCompile(`(^|[;\t\r\n])([\s"]*[=+\-@＝＋－＠])`)

// asText puts an apostrophe before what could run as a formula.
func asText(cell string) string {
	if _, err := strconv.ParseFloat(cell, 64); err == nil && !strings.ContainsAny(cell, "+iInNxX_") {
		return cell
	}
	return formulaStart.ReplaceAllString(cell, "$1'$2")
}

// Add adds a row.
func (e *Export) Add(cells ...string) error {
	e.rows.Origins = append(e.rows.Origins, data.Origin{})
	for i, cell := range cells {
		e.rows.Cols[i].Append(data.TextValue(e.guard(cell)))
	}
	if !e.rows.Full() {
		return nil
	}
	full := e.rows
	e.rows = full.Next()
	return e.writer.Write(full)
}

// Close completes the file.
func (e *Export) Close() error {
	return cmp.Or(e.writer.Write(e.rows), e.writer.Finish(), e.writer.Close(), e.closeFile())
}
