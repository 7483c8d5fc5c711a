package xlsx

import (
	"errors"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/format"
)

// chooseSheet returns the sheet that is named or else the first that shows,
// unless that is a cover in front of a table. It also returns its first rows.
func (b *book) chooseSheet() (first sheet, firstRows []format.Sampled, err error) {
	var names []string
	for _, s := range b.sheets {
		if !s.noCells {
			names = append(names, s.name)
		}
	}
	if b.Sheet != "" && !slices.ContainsFunc(b.sheets, func(s sheet) bool { return s.is(b.Sheet) && !s.noCells }) {
		return first, nil, fault.NoSuch(fault.Pos{File: b.Name}, "the workbook", "sheet", b.Sheet, names)
	}
	for _, s := range b.sheets {
		if s.noCells || b.Sheet == "" && s.hidden || b.Sheet != "" && !s.is(b.Sheet) {
			continue
		}
		rows, err := b.sample(s, b.HeaderRow, format.SampleRows)
		wide := slices.ContainsFunc(rows, func(r format.Sampled) bool { return r.Filled() > 1 })
		switch {
		case err != nil, wide && len(firstRows) < 2:
			return s, rows, err
		case wide:
			return s, nil, b.Errorf(0, "sheet %q could be a table of one column, or notes in front of sheet %q", first.name, s.name).
				WithFix("set sheet (--sheet for copy)")
		case firstRows == nil:
			first, firstRows = s, rows
		}
	}
	if firstRows == nil {
		err = b.NoHeader()
	}
	return first, firstRows, err
}

// sample returns up to that many rows from a line on, as text and all of one width.
func (b *book) sample(in sheet, from, most int) (rows []format.Sampled, err error) {
	width := len(b.Names)
	w := &walk{book: b}
	err = w.each(in, func(r *row) error {
		if r.blank || r.number < from {
			return nil
		}
		rows = append(rows, r.sampled())
		width = max(width, len(rows[len(rows)-1].Cells))
		if len(rows) == most {
			return format.ErrStopped
		}
		return nil
	})
	if err != nil && !errors.Is(err, format.ErrStopped) {
		return nil, err
	}
	for i := range rows {
		rows[i] = rows[i].Widened(width)
	}
	return rows, nil
}

// holdsCells reports whether a sheet has any value. One that cannot be read may well have.
func (b *book) holdsCells(s sheet) bool {
	if s.noCells {
		return false
	}
	rows, err := b.sample(s, 0, 1)
	return err != nil || rows != nil
}

// unread returns the note on the sheets that a job which names none does not get.
func (b *book) unread(chosen sheet) []string {
	if b.Sheet != "" {
		return nil
	}
	var others []string
	for _, s := range b.sheets {
		if s != chosen && b.holdsCells(s) {
			others = append(others, "sheet "+strconv.Quote(s.name))
		}
	}
	return format.Unread(others, "only "+strconv.Quote(chosen.name)+" is read, unless sheet names another (--sheet for copy)")
}

// Sheets returns the names of the sheets that have values: those that show, and those that are hidden.
func Sheets(f format.File) (shown, hidden []string, err error) {
	b, err := openBook(f)
	if err != nil {
		return nil, nil, err
	}
	for _, s := range b.sheets {
		switch {
		case !b.holdsCells(s):
		case s.hidden:
			hidden = append(hidden, s.name)
		default:
			shown = append(shown, s.name)
		}
	}
	return shown, hidden, nil
}
