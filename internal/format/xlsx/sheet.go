package xlsx

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/format"
	"github.com/sluice/sluice/internal/format/xml"
)

// A row is one of a sheet.
type row struct {
	number int
	// columns and values are those of the cells that are not null, from left to right.
	columns []int
	values  []data.Value
	blank   bool
	// size counts the bytes of its text, and own holds those that are not shared.
	size int
	own  []byte
}

// A cell is one that is being read.
type cell struct {
	column  int
	sort    string
	style   *style
	formula bool
	text    richText
}

// A walk is one pass over a sheet.
type walk struct {
	*book
	// recent has the row that is being read, and before it the last few that were not blank.
	recent [format.EndRows + 1]row
	rows   int // that were not blank
	blanks int
	row    *row
	none   row // stands in outside the rows
	cell   cell
	inCell bool
	// size counts the text of all the cells, which shared text can make far more than the file holds.
	size   uint64
	merges []area
}

// each calls visit with each row, which lasts until it returns.
func (w *walk) each(in sheet, visit func(*row) error) error {
	w.row = &w.none
	return w.scan(in.part, func(s *xml.Scanner, token xml.Token, name []byte) error {
		switch element := token != xml.Text; {
		case element && string(name) == "c" && token == xml.Start:
			w.inCell = true
			w.startCell(&w.cell, s)
		case element && string(name) == "c":
			w.inCell = false
			return w.endCell()
		case w.inCell:
			w.cell.formula = w.cell.formula || element && string(name) == "f"
			if !w.cell.text.take(s, token, name) {
				return w.cellTooLong(w.row.number)
			}
		case token == xml.Start && string(name) == "row":
			return w.startRow(s, visit)
		case token == xml.End && string(name) == "sheetData":
			return w.endRow(visit)
		case token == xml.Start && string(name) == "mergeCell":
			return w.addMerge(s.Attr("ref"))
		}
		return nil
	})
}

// startRow ends the row before it, unless this is more of the same: some writers give each cell a row element.
func (w *walk) startRow(s *xml.Scanner, visit func(*row) error) error {
	number, err := strconv.Atoi(string(s.Attr("r")))
	if err != nil || number < 1 {
		number = w.row.number + 1
	}
	if number == w.row.number {
		return nil
	}
	if err := w.endRow(visit); err != nil {
		return err
	}
	r := &w.recent[w.rows%len(w.recent)]
	*r = row{number: number, columns: r.columns[:0], values: r.values[:0], own: r.own[:0], blank: true}
	w.row, w.cell.column = r, -1
	return nil
}

func (w *walk) endCell() error {
	r, column, v := w.row, w.cell.column, w.value(&w.cell)
	switch {
	case v.Absent():
		return nil
	case column >= format.MaxColumns:
		return w.TooWide(r.number)
	}
	r.blank = r.blank && v.Kind() == data.Text && isBlank(v.Raw())
	r.size += len(v.Raw())
	if r.size > maxRowBytes {
		return w.rowTooLong(r.number)
	}
	if k := v.Kind(); w.cell.sort != "s" && (k == data.Text || k == data.Decimal) {
		start := len(r.own)
		r.own = append(r.own, v.Raw()...)
		v = data.Borrow(k, r.own[start:])
	}
	if n := len(r.columns); n == 0 || r.columns[n-1] < column {
		r.columns, r.values = append(r.columns, column), append(r.values, v)
	} else if !r.insert(column, v) && v.String() != "" {
		return w.Errorf(r.number, "two cells have the reference %s%d", columnName(column), r.number).WithFix("open the workbook in Excel and save it")
	}
	return nil
}

func (w *walk) endRow(visit func(*row) error) error {
	r := w.row
	if r.number == 0 {
		return nil
	}
	w.row = &w.none
	if r.blank {
		w.blanks++
	} else {
		w.rows++
	}
	if w.blanks > 2*maxRows {
		return w.tooMany("empty rows", 2*maxRows)
	}
	if err := visit(r); err != nil {
		return err
	}
	w.size += uint64(r.size)
	return w.CheckUnzipped(w.size)
}

// end returns the last rows that were not blank.
func (w *walk) end() (rows []format.Sampled) {
	for i := max(w.rows-format.EndRows, 0); i < w.rows; i++ {
		rows = append(rows, w.recent[i%len(w.recent)].sampled())
	}
	return rows
}

// insert gives a column its value, unless it has one other than empty text.
func (r *row) insert(column int, v data.Value) bool {
	i, found := slices.BinarySearch(r.columns, column)
	switch {
	case !found:
		r.columns, r.values = slices.Insert(r.columns, i, column), slices.Insert(r.values, i, v)
	case r.values[i] == data.TextValue(""):
		r.values[i] = v
	default:
		return false
	}
	return true
}

// sampled returns the row as text of its own.
func (r *row) sampled() format.Sampled {
	cells := make([]string, r.columns[len(r.columns)-1]+1)
	for i, c := range r.columns {
		cells[c] = strings.TrimSpace(r.values[i].Clone().String())
	}
	return format.Sampled{Line: r.number, LastLine: r.number, Cells: cells}
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }

var sorts = []string{"s", "str", "inlineStr", "b", "e", "d"}

func (b *book) startCell(c *cell, s *xml.Scanner) {
	c.column, c.sort, c.style, c.formula = c.column+1, "", &general, false
	c.text.reset()
	for _, a := range s.Attrs {
		switch string(a.Name) {
		case "r":
			// Some writers number their cells, which then stand in their order.
			if column := columnOf(a.Value); column >= 0 {
				c.column = column
			}
		case "t":
			if i := slices.Index(sorts, string(a.Value)); i >= 0 {
				c.sort = sorts[i]
			}
		case "s":
			if i, err := strconv.Atoi(string(a.Value)); err == nil && i >= 0 && i < len(b.styles) {
				c.style = &b.styles[i]
			}
		}
	}
}

// columnOf returns the column of a reference such as AB12, from 0. It is -1 if there are no letters.
func columnOf(reference []byte) (column int) {
	for _, c := range reference[:min(len(reference), 4)] {
		if letter := int(c|0x20) - 'a'; letter >= 0 && letter < 26 {
			column = column*26 + letter + 1
		}
	}
	return column - 1
}

func columnName(column int) string {
	if column < 26 {
		return string(rune('A' + column))
	}
	return columnName(column/26-1) + columnName(column%26)
}

// value returns what a cell holds, which may share the cell's memory.
func (b *book) value(c *cell) (v data.Value) {
	switch text := c.text.bytes; {
	case len(text) == 0 && (!c.text.present || c.sort != "str" && c.sort != "inlineStr"):
		if c.formula {
			return data.BadValue("the cell has a formula that was never calculated; open the workbook in Excel and save it", "")
		}
	case c.sort == "":
		return b.number(text, c.style)
	case c.sort == "b":
		return data.BoolValue(string(text) == "1" || string(text) == "true")
	case c.sort == "d":
		return b.isoTime(string(text), c.style)
	case c.sort == "e":
		v = data.BadValue("the cell holds an error", string(text))
	case c.sort == "s":
		i, err := strconv.Atoi(string(text))
		if err != nil || i < 0 || i >= b.shared.len() {
			return data.BadValue("the cell refers to text that the workbook lacks", string(text))
		}
		v = b.shared.at(i)
	default:
		v = c.text.value()
	}
	if len(b.Nulls) > 0 && slices.Contains(b.Nulls, v.String()) {
		return data.Value{}
	}
	return v
}
