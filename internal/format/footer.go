package format

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// EndRows is how many of the last rows are looked at to find a footer.
const EndRows = 10

// A Pass calls visit with each row below the header that is not blank.
type Pass func(visit func(Sampled)) error

// CutFooter leaves out as many of the last rows as f.FooterRows says.
func (f File) CutFooter(l *Layout, pass Pass) error {
	if f.FooterRows == nil || *f.FooterRows == 0 {
		return nil
	}
	var lines []int
	last := 0
	err := pass(func(r Sampled) {
		if len(lines) == *f.FooterRows {
			lines = lines[1:]
		}
		lines, last = append(lines, r.Line), r.LastLine
	})
	if err != nil {
		return err
	}
	if len(lines) < *f.FooterRows {
		return f.Errorf(0, "footer_rows is %d, and only %d rows follow the header", *f.FooterRows, len(lines)).WithFix("check that the export is complete")
	}
	l.Bottom = lines[0]
	l.Notes = append(l.Notes, linesLeftOut(l.Bottom, last, "in the footer"))
	return nil
}

// CheckFooter refuses a file that seems to close with a total or with notes,
// unless f.FooterRows says what they are. end has its last rows, whose lines
// need be right only among themselves. The whole file is read only if they give cause.
func (f File) CheckFooter(l *Layout, end []Sampled, pass Pass) error {
	if f.FooterRows != nil || !l.mayClose(end) {
		return nil
	}
	t := tally{columns: make([]sums, len(l.Names))}
	end = nil
	err := pass(func(r Sampled) {
		if len(end) == EndRows {
			t.add(end[0])
			end = end[1:]
		}
		end = append(end, r)
	})
	if err != nil {
		return err
	}
	for i, r := range end {
		what := ""
		switch {
		case len(r.Cells) != len(l.Names), f.passesOver(l, r):
			continue // it is rejected or left out as it is
		case t.rows == 0, slices.ContainsFunc(end[i+1:], func(after Sampled) bool { return !l.isNote(after) && !hasLabel(after) && !f.passesOver(l, after) }):
		case t.isTotal(r, l):
			what = "a total of the rows above it"
		case l.parts(t.last, r) && l.isNote(r) && t.lacks(r) && (l.Edge > 0 || strings.ContainsAny(r.Cells[r.firstFilled()], " :")):
			what = "a note under the table"
		}
		if what != "" {
			return f.Errorf(r.Line, "this row could be %s, or a record", what).
				WithFix("set footer_rows: %d to leave out the rows from here on, or footer_rows: 0 to load them (--footer-rows for copy)", len(end)-i)
		}
		t.add(r)
	}
	return nil
}

func (f File) passesOver(l *Layout, r Sampled) bool {
	first := r.cell(r.firstFilled())
	if first == "" || !l.Suspects(first) {
		return false
	}
	what, _ := f.NoRecord(l, r) // the reading meets any error again
	return what != ""
}

// mayClose reports whether any of the last rows differs from the first records as a footer would.
func (l *Layout) mayClose(end []Sampled) bool {
	for i, r := range end {
		if hasLabel(r) || i > 0 && l.parts(end[i-1], r) && (l.isNote(r) || isAmounts(r)) {
			return true
		}
	}
	if len(end) == 0 || !isAmounts(end[len(end)-1]) {
		return false
	}
	last := end[len(end)-1]
	return leavesEmpty(last, slices.DeleteFunc(slices.Clone(l.records), func(r Sampled) bool { return slices.Equal(r.Cells, last.Cells) }))
}

// isAmounts reports whether a row holds numbers, and at most a label beside them.
func isAmounts(r Sampled) bool {
	numbers := 0
	for _, cell := range r.Cells {
		if isNumber(cell) {
			numbers++
		}
	}
	return numbers > 0 && r.Filled()-numbers <= 1
}

// parts reports whether an empty row, or the edge of the table, lies between two rows.
func (l *Layout) parts(above, below Sampled) bool {
	return below.apartFrom(above) || above.Line <= l.Edge && l.Edge < below.Line
}

// isNote reports whether a row fills too little of the table to be an ordinary record.
func (l *Layout) isNote(r Sampled) bool {
	columns := Sampled{Cells: l.Names}.Filled()
	return r.Filled() <= 3 && 2*r.Filled() <= columns
}

var totalWords = strings.Fields(`total totals subtotal sum summe gesamt gesamtsumme gesamtergebnis insgesamt totalt totaal eindtotaal
	totale totales totaux somme soma suma summa yhteensä razem celkem összesen toplam итого всего 合計 総計 合计 总计 합계
	subtotals subtotaal subtotale zwischensumme delsum delsumma välisumma mezisoučet 小計 小计 소계`)

// labelWords returns the words of a row's first cell, if one of them means a total.
func labelWords(r Sampled) []string { return totalLabel(r.cell(r.firstFilled())) }

func totalLabel(cell string) []string {
	const mostWords = 5
	words := strings.FieldsFunc(strings.ToLower(cell), func(c rune) bool { return !unicode.IsLetter(c) })
	if len(words) > mostWords || !slices.ContainsFunc(words, func(w string) bool { return slices.Contains(totalWords, w) }) {
		return nil
	}
	return words
}

func hasLabel(r Sampled) bool { return labelWords(r) != nil }

// A tally is what the records so far add up to.
type tally struct {
	rows    int
	last    Sampled
	columns []sums
}

// sums are those of one column.
type sums struct {
	filled, addends int
	// Each sum is kept for both decimalMarks. Those with a label may be subtotals.
	all, labelled [2]float64
}

const decimalMarks = ".,"

func (t *tally) add(r Sampled) {
	t.last = r
	labelled := hasLabel(r)
	if len(r.Cells) != len(t.columns) || t.rows > 0 && labelled && t.lacks(r) {
		return // a reject, or a subtotal
	}
	t.rows++
	for c, cell := range r.Cells {
		t.columns[c].add(cell, labelled)
	}
}

func isAddend(cell string) bool { return isNumber(cell) && strings.ContainsAny(cell, "123456789") }

func (s *sums) add(cell string, labelled bool) {
	if cell != "" {
		s.filled++
	}
	if !isAddend(cell) {
		return
	}
	s.addends++
	for m := range s.all {
		n, _ := amount(cell, decimalMarks[m])
		s.all[m] += n
		if labelled {
			s.labelled[m] += n
		}
	}
}

func (s *sums) join(other sums) {
	s.addends += other.addends
	for m := range s.all {
		s.all[m] += other.all[m]
	}
}

// lacking counts the columns that every record fills, and the row does not.
func (t *tally) lacking(r Sampled) (n int) {
	for c, s := range t.columns {
		if s.filled == t.rows && r.Cells[c] == "" {
			n++
		}
	}
	return n
}

func (t *tally) lacks(r Sampled) bool { return t.lacking(r) > 0 }

// isTotal asks for more than a label, since Total is also a firm, and for more
// than a sum, since 3 follows 1 and 2.
func (t *tally) isTotal(r Sampled, l *Layout) bool {
	var numbers, matches, words, addends int
	for c, cell := range r.Cells {
		s := t.columns[c]
		switch shapeOf(cell) {
		case noShape:
		case number:
			numbers++
			if s.matches(figureOf(cell)) {
				matches++
				addends = max(addends, s.addends)
			}
		default:
			words++
		}
	}
	apart := l.parts(t.last, r)
	label := labelWords(r)
	if label == nil {
		hasID := isNumber(r.cell(t.last.firstFilled()))
		// The fewer the addends, the more else must speak for it.
		return matches > 0 && matches == numbers && isAmounts(r) && (apart && addends > 1 || !hasID && t.lacks(r) && addends > 1 && addends+t.lacking(r) > 3)
	}
	if first := r.Cells[r.firstFilled()]; r.Filled() == 1 && t.lacks(r) && strings.ContainsAny(first, ":0123456789") {
		return true // as in Total: 3 rows
	}
	hasAmounts := numbers > 0 || slices.ContainsFunc(t.columns, func(s sums) bool { return s.addends > 0 })
	outOfPlace := t.lacks(r) || columnShape(l.records[:min(len(l.records), t.rows)], r.firstFilled()) != word
	onlyLabel := len(label) == 1 || label[0] == "grand"
	return addends > 1 || matches > 0 && onlyLabel || hasAmounts && words == 1 && (apart || onlyLabel && outOfPlace)
}

// A figure is a cell that may be a sum, as it reads with each of the decimalMarks.
type figure [2]struct {
	n float64
	// slack is how far the rounding of its addends may have moved it.
	slack float64
}

func figureOf(cell string) (f figure) {
	for m := range f {
		n, places := amount(cell, decimalMarks[m])
		f[m].n = n
		if places > 1 {
			f[m].slack = 2 * math.Pow10(-places)
		}
	}
	return f
}

// matches reports whether a figure is the column's sum.
func (s sums) matches(f figure) bool {
	for m, sum := range s.all {
		n, slack := f[m].n, f[m].slack+math.Abs(sum)*1e-12
		if n != 0 && s.addends > 0 && min(math.Abs(n-sum), math.Abs(n-sum+s.labelled[m])) <= slack {
			return true
		}
	}
	return false
}

// amount reads a cell that has the shape of a number, roughly.
func amount(cell string, mark byte) (n float64, places int) {
	digits := strings.Map(func(c rune) rune {
		switch {
		case c == rune(mark):
			return '.'
		case c >= '0' && c <= '9':
			return c
		}
		return -1
	}, cell)
	n, _ = strconv.ParseFloat(digits, 64) // what is no number adds nothing
	if strings.ContainsAny(cell, "-(") {
		n = -n
	}
	_, fraction, _ := strings.Cut(digits, ".")
	return n, len(fraction)
}
