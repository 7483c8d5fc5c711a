package format

import (
	"slices"
	"strings"
)

const (
	// SampleRows is how many rows are looked at to find the header.
	SampleRows = 60
	// MaxTitles is the most rows that are taken for titles above the header.
	MaxTitles = 10
)

// A Sampled row is a row of a sheet or text file that is not blank, as text.
type Sampled struct {
	Line, LastLine int
	// Cells have no outer spaces. They are nil if the row is damaged.
	Cells []string
}

// Filled counts the cells that are not empty.
func (r Sampled) Filled() (n int) {
	for _, c := range r.Cells {
		if c != "" {
			n++
		}
	}
	return n
}

// Widened returns the row with at least that many cells.
func (r Sampled) Widened(width int) Sampled {
	r.Cells = append(r.Cells, make([]string, max(width-len(r.Cells), 0))...)
	return r
}

func (r Sampled) cell(column int) string {
	if column >= len(r.Cells) {
		return ""
	}
	return r.Cells[column]
}

// firstFilled returns the column of the first cell that is not empty, or 0.
func (r Sampled) firstFilled() int {
	return max(slices.IndexFunc(r.Cells, func(c string) bool { return c != "" }), 0)
}

// apartFrom reports whether there is an empty row between r and the one above it.
func (r Sampled) apartFrom(above Sampled) bool { return r.Line > above.LastLine+1 }

// isTitle reports whether the row could hardly be a header: it has one cell, or starts as a label or a comment does.
func (r Sampled) isTitle() bool {
	return r.Filled() <= 1 || r.isLabel() || strings.HasPrefix(r.cell(0), "# ")
}

// isLabel reports whether the row is such as Period: May. A form may end every name with a colon.
func (r Sampled) isLabel() bool {
	first := r.firstFilled()
	return strings.HasSuffix(r.cell(first), ":") && slices.ContainsFunc(r.Cells[first:], func(c string) bool { return c != "" && !strings.HasSuffix(c, ":") })
}

// FindHeader returns the index of the header: the first row, unless titles or
// labels stand above it. Rows are passed over only if the records below show
// that they are no part of the table. doubtful means that they do not settle it.
func FindHeader(rows []Sampled) (header int, doubtful bool) {
	header, doubtful = belowTitles(rows)
	for i := header + 1; i < min(len(rows), MaxTitles+1); i++ {
		c := candidate{rows[:i], rows[i], rows[i+1:]}
		if !c.apart() && !c.widens() || looksLikeRecord(c.row, c.below) || slices.Equal(c.row.Cells, rows[header].Cells) {
			continue
		}
		isNames := looksLikeNames(c.row, c.below)
		switch {
		case c.apart() && (c.widens() && c.outgrows() || c.endsLabels()):
			header, doubtful = i, false
		case c.underTitles() && isNames:
			header, doubtful = i, c.row.Filled() == 1
		case c.underTitles() && c.widens():
			// A header with no name for its first column is what pandas and R write.
			doubtful = doubtful || c.apart() || rows[header].firstFilled() <= c.row.firstFilled()
		case isNames && (c.widens() && (c.outgrows() || c.apart()) || c.apart() && c.startsAnew(rows[header+1:i])):
			doubtful = true
		}
	}
	return header, doubtful
}

// belowTitles is FindHeader for titles that fill at most half of the columns.
func belowTitles(rows []Sampled) (header int, doubtful bool) {
	h, fields := firstWide(rows)
	if h == 0 {
		return 0, false
	}
	c := candidate{rows[:h], rows[h], rows[h+1:]}
	isRecord := looksLikeRecord(c.row, c.below) || !c.apart() && holdsNumber(c.row)
	isNames := !isRecord && looksLikeNames(c.row, c.below)
	switch {
	case isRecord && !c.apart() && len(rows[h-1].Cells) != fields:
		return 0, false // records with too many fields, which are rejected
	case !c.outgrows() && !c.underTitles() && (isRecord || !isNames && !c.apart() && len(c.below) > 0):
		// One record has remarks beside it. The table is what is left without it.
		header, doubtful = belowTitles(slices.Concat(c.above, c.below))
		return header, doubtful || header >= h
	case isRecord:
		return 0, true
	case !c.outgrows():
		return h, len(c.below) > 0 || !c.underTitles() || !c.apart() && (h > 1 || rows[0].isBareWords())
	case c.apart(), isNames:
		return h, false
	}
	// Words directly above rows of words may be a header that lacks names.
	return h, !c.underTitles() || h == 1 && rows[0].isBareWords()
}

// firstWide returns the first row that fills more than half of the columns in
// use, or 0 if titles cannot be what is above it. It also returns how many fields most rows have.
func firstWide(rows []Sampled) (index, fields int) {
	fields = usualFields(rows)
	// A spreadsheet pads every row to the width of the sheet, and may leave columns empty.
	margin, used := fields, 0
	for c := range fields {
		if slices.ContainsFunc(rows, func(r Sampled) bool { return len(r.Cells) == fields && r.Cells[c] != "" }) {
			margin, used = min(margin, c), used+1
		}
	}
	index = slices.IndexFunc(rows, func(r Sampled) bool {
		// A header with no name for its first column is what pandas and R write.
		unnamedFirst := margin < len(r.Cells) && r.Cells[margin] == "" && r.Filled() == used-1
		return unnamedFirst || 2*r.Filled() > used && (len(r.Cells) >= fields || r.Filled() > 2)
	})
	if used < 2 || index < 1 || index > MaxTitles || len(rows[index].Cells) != fields {
		return 0, fields
	}
	return index, fields
}

// usualFields returns how many cells most rows have.
func usualFields(rows []Sampled) (fields int) {
	counts := map[int]int{}
	for _, r := range rows {
		counts[len(r.Cells)]++
		if counts[len(r.Cells)] >= counts[fields] {
			fields = len(r.Cells)
		}
	}
	return fields
}

// A candidate is a row that may be the header, although there are rows above it.
type candidate struct {
	above []Sampled
	row   Sampled
	below []Sampled
}

func (c candidate) apart() bool { return c.row.apartFrom(c.above[len(c.above)-1]) }

func (c candidate) underTitles() bool {
	return !slices.ContainsFunc(c.above, func(r Sampled) bool { return !r.isTitle() })
}

// endsLabels reports whether the row is the first of several cells that is no label, under some that are.
func (c candidate) endsLabels() bool {
	return c.underTitles() && !c.row.isTitle() && slices.ContainsFunc(c.above, Sampled.isLabel)
}

func (c candidate) widestAbove() (filled int) {
	for _, r := range c.above {
		filled = max(filled, r.Filled())
	}
	return filled
}

// widens reports whether the row fills more cells than any above it.
func (c candidate) widens() bool { return c.row.Filled() > c.widestAbove() }

// outgrows reports whether at least half of the records would not fit under a header above the row.
func (c candidate) outgrows() bool {
	widest, misfits := c.widestAbove(), 0
	for _, r := range c.below {
		fits := r.Filled() <= widest
		for column, cell := range r.Cells {
			fits = fits && (cell == "" || slices.ContainsFunc(c.above, func(a Sampled) bool { return a.cell(column) != "" }))
		}
		if !fits {
			misfits++
		}
	}
	return misfits > 0 && 2*misfits >= len(c.below)
}

// startsAnew reports whether the row heads a column of values such as none of the earlier records has.
func (c candidate) startsAnew(earlier []Sampled) bool {
	_, unlike := contrast(c.row, c.below)
	return c.row.Filled() > 1 && slices.ContainsFunc(unlike, func(column int) bool {
		usual := columnShape(c.below, column)
		return !slices.ContainsFunc(earlier, func(r Sampled) bool {
			return shapeOf(r.cell(column)) == usual && !yearPattern.MatchString(r.cell(column))
		})
	})
}

// isBareWords reports whether the row has nothing that marks it as a sentence or a label.
func (r Sampled) isBareWords() bool {
	text := strings.Join(r.Cells, "")
	return r.Cells != nil && !strings.ContainsAny(text, ":#") && (r.Filled() > 1 || !strings.Contains(text, " "))
}

func holdsNumber(r Sampled) bool {
	return slices.ContainsFunc(r.Cells, func(s string) bool { return s != "" && s[0] >= '0' && s[0] <= '9' })
}

// Doubtful reports a first row that [FindHeader] cannot judge.
func (f File) Doubtful(first Sampled) error {
	return f.Errorf(first.Line, "this row could be a title, or the header").
		WithFix("set header_row to the header's line, or to none (--header-row for copy)")
}

// NoHeader reports a file with nothing in it.
func (f File) NoHeader() error {
	return f.Errorf(0, "the file has no header row").WithFix("check that the export is complete")
}
