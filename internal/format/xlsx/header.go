package xlsx

import (
	"slices"

	"github.com/sluice/sluice/internal/format"
)

// lay finds the header among the first rows, as [format.File.Lay] does. What
// the workbook declares, as tables and merged cells, counts before what it looks like.
func (t *table) lay(b *book, rows []format.Sampled) (err error) {
	t.Layout = nil
	f := b.File
	if t.own && !f.Headless {
		f.HeaderRow = max(f.HeaderRow, 1)
	}
	first, last := 0, 0
	if f.HeaderRow == 0 && !f.Headless {
		if first, last, err = t.findHeader(&f, rows); err != nil {
			return err
		}
	}
	last = f.LastHeaderRow(rows, last)
	if last > first {
		rows = t.spreadHeadings(rows, first, last)
	}
	t.Layout, err = f.Lay(rows, first, last)
	return err
}

// findHeader returns the first and the last row of the header. If the workbook
// declares it, that is as good as the job saying so, and is noted in f.
func (t *table) findHeader(f *format.File, rows []format.Sampled) (first, last int, err error) {
	if n := len(t.declared); n > 1 && t.declared[0].top != t.declared[n-1].top {
		a, b := t.declared[0], t.declared[n-1]
		return 0, 0, f.Errorf(b.top, "sheet %q holds several tables: %s from line %d, and %s from here", t.sheet.name, a.name, a.top, b.name).
			WithFix("set header_row and footer_rows to take one of them (--header-row and --footer-rows for copy)")
	}
	if i := t.declaredHeader(rows); i >= 0 && t.declared[0].hasHeader {
		f.HeaderRow = rows[i].Line
		return i, i, nil
	} else if i >= 0 && f.Names == nil {
		return 0, 0, f.Errorf(rows[i].Line, "table %s has no header row", t.declared[0].name).
			WithFix("set header_row: none, and list the columns under names (--header-row and --names for copy)")
	}
	found, doubtful := format.FindHeader(rows)
	first, last = t.joinedWith(rows, found)
	if doubtful && first == last && !t.underBanner(rows, found) {
		return 0, 0, f.Doubtful(rows[0])
	}
	return first, last, nil
}

// declaredHeader returns the row at which the sheet's table starts, or -1 if it has none or that is only part of the sheet's records.
func (t *table) declaredHeader(rows []format.Sampled) int {
	if len(t.declared) == 0 {
		return -1
	}
	d := t.declared[0]
	i := slices.IndexFunc(rows, func(r format.Sampled) bool { return r.Line == d.top })
	if i < 0 || i > format.MaxTitles || rows[i].Filled() != d.right-d.left+1 {
		return -1
	}
	return i
}

// joinedWith returns the rows that merged cells join to a row of the header, if
// they also have a heading over several columns, as Address is over City and Zip.
func (t *table) joinedWith(rows []format.Sampled, header int) (first, last int) {
	top, bottom := rows[header].Line, rows[header].Line
	for _, m := range t.merges {
		if m.top <= bottom && top <= m.bottom && slices.ContainsFunc(rows, func(r format.Sampled) bool { return startsIn(r, m) }) {
			top, bottom = min(top, m.top), max(bottom, m.bottom)
		}
	}
	first = slices.IndexFunc(rows, func(r format.Sampled) bool { return r.Line >= top })
	last = header
	for last+1 < len(rows) && rows[last+1].Line <= bottom {
		last++
	}
	if !slices.ContainsFunc(t.merges, func(m area) bool { return m.top >= top && m.bottom < bottom && m.left < m.right }) {
		return header, header
	}
	return first, last
}

// startsIn reports whether a merged cell has its value in that row.
func startsIn(r format.Sampled, m area) bool {
	return r.Line == m.top && m.left < len(r.Cells) && r.Cells[m.left] != ""
}

// underBanner reports whether all that is above the header is one cell, merged across it.
func (t *table) underBanner(rows []format.Sampled, header int) bool {
	return header == 1 && rows[0].Filled() == 1 && slices.ContainsFunc(t.merges, func(m area) bool {
		return startsIn(rows[0], m) && m.right-m.left+1 >= rows[header].Filled()
	})
}

// spreadHeadings returns the rows with each heading repeated above all the names that it spans.
func (t *table) spreadHeadings(rows []format.Sampled, first, last int) []format.Sampled {
	rows = slices.Clone(rows)
	for i := first; i < last; i++ {
		cells := slices.Clone(rows[i].Cells)
		for _, m := range t.merges {
			for c := m.left + 1; startsIn(rows[i], m) && m.bottom < rows[last].Line && c <= min(m.right, len(cells)-1); c++ {
				if rows[last].Cells[c] != "" {
					cells[c] = cells[m.left]
				}
			}
		}
		rows[i].Cells = cells
	}
	return rows
}
