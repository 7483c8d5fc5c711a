package format

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/currency"
)

// CauseUnnamed rejects a row rather than drop one of its values.
const CauseUnnamed = "the row has a value in a column with no name"

// A Layout tells the records of a sheet or a delimited file from the rest of
// it. Both formats keep to the same rules.
type Layout struct {
	// Names has the name of each cell of a row. It is empty for a column that has
	// neither name nor values, as a spreadsheet leaves them round a table.
	Names []string
	// The records lie below the line Top and, unless Bottom is 0, above that one.
	Top, Bottom int
	// Edge, unless 0, is the line at which the file itself says that the table ends.
	Edge  int
	Notes []string

	header  Sampled
	records []Sampled // the first few
	// subtotals are the lines of those, in order.
	subtotals []int
	// lengths has, for each first byte, a bit for each length that the first cell can have if its row is no record.
	lengths [256]uint64
	named   map[string]bool
}

// Lay returns the layout of a file from its first rows, of which header takes
// those from first to last. With f.HeaderRow, the rows start at that line.
//
// If the layout is in doubt, there is both a layout and an error.
func (f File) Lay(rows []Sampled, first, last int) (*Layout, error) {
	l := &Layout{header: joined(rows[first : last+1]), records: rows[last+1:]}
	l.Top = max(l.header.LastLine, f.HeaderEnd)
	l.index()
	l.records = slices.DeleteFunc(slices.Clone(l.records), func(r Sampled) bool { return r.Cells == nil || f.passesOver(l, r) })

	told := f.HeaderRow > 0 || f.Headless
	isRecord := !told && looksLikeRecord(l.header, l.records)
	switch {
	case f.Headless, isRecord && f.Names != nil && first == 0:
		l = &Layout{header: Sampled{Cells: make([]string, usualFields(rows))}, records: rows}
		l.index()
	case isRecord, !told && f.Names != nil && !l.provesItself(f.Names), !told && f.Names == nil && recursBelow(l.header, l.records):
		return nil, f.Errorf(l.header.Line, "this row could be the header, or the first record of a file that has none").
			WithFix("set header_row: none and list the columns under names, or header_row: %d if it is the header (--header-row and --names for copy)", l.header.Line)
	case first > 0:
		l.Notes = append(l.Notes, linesLeftOut(rows[0].Line, rows[first-1].LastLine, "above the header"))
	}
	if err := f.name(l); err != nil {
		return nil, err
	}
	if !told && l.Top > 0 && l.continues() {
		line := l.records[0].Line
		return l, f.Errorf(line, "this row could hold units or the rest of the header, or be a record").
			WithFix("set header_row: %d-%d to join it to the header, or header_row: %d if it is a record (--header-row for copy)", l.header.Line, line, l.header.Line)
	}
	return l, nil
}

// LastHeaderRow returns the last of the rows that f.HeaderEnd puts in the header, and at least the one given.
func (f File) LastHeaderRow(rows []Sampled, least int) int {
	for least+1 < len(rows) && rows[least+1].Line <= f.HeaderEnd {
		least++
	}
	return least
}

// joined returns the rows of a header as one, with Address above City as "Address City".
func joined(rows []Sampled) Sampled {
	header := Sampled{Line: rows[0].Line, LastLine: rows[len(rows)-1].LastLine}
	for i, r := range rows {
		for c, cell := range r.Cells {
			if c == len(header.Cells) {
				header.Cells = append(header.Cells, cell)
			} else if cell != rows[i-1].cell(c) {
				header.Cells[c] = strings.TrimSpace(header.Cells[c] + " " + cell)
			}
		}
	}
	return header
}

func linesLeftOut(first, last int, where string) string {
	if first == last {
		return fmt.Sprintf("line %d, %s, is left out", first, where)
	}
	return fmt.Sprintf("lines %d to %d, %s, are left out", first, last, where)
}

// provesItself reports whether the header is surely one, although the job gives names of its own.
func (l *Layout) provesItself(names []string) bool {
	return looksLikeNames(l.header, l.records) || slices.ContainsFunc(l.header.Cells, func(cell string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, cell) })
	})
}

// name gives each column in use its name.
func (f File) name(l *Layout) error {
	l.Names = slices.Clone(l.header.Cells)
	var used []int
	for c, name := range l.Names {
		if name == "" && slices.ContainsFunc(l.records, func(r Sampled) bool { return len(r.Cells) == len(l.Names) && r.Cells[c] != "" }) {
			l.Names[c] = fmt.Sprintf("column%d", c+1)
		}
		if l.Names[c] != "" {
			used = append(used, c)
		}
	}
	switch {
	case f.Names == nil:
	case len(f.Names) == len(used):
		for i, c := range used {
			l.Names[c] = f.Names[i]
		}
	case len(f.Names) <= len(l.Names) && len(used) > 0 && len(f.Names) > used[len(used)-1]:
		copy(l.Names, f.Names)
	default:
		return f.Errorf(l.header.Line, "names lists %d columns, and the file has %d", len(f.Names), len(used)).WithFix("give each column a name, in order")
	}
	seen := map[string]int{}
	for i, name := range l.Names {
		if first, twice := seen[name]; twice && name != "" {
			return f.Errorf(l.header.Line, "columns %d and %d are both named %q", first+1, i+1, name).
				WithFix("rename one, or list the columns under names (--names for copy)")
		}
		seen[name] = i
	}
	return nil
}

// continues reports whether the first record seems to be more of the header:
// units above numbers, or names under a heading that spans several columns.
func (l *Layout) continues() bool {
	if len(l.records) < 2 {
		return false
	}
	row, below := l.records[0], l.records[1:]
	var units, others, unnamed, texts int
	for c, cell := range row.Cells {
		switch {
		case isUnit(cell) && columnShape(below, c) == number:
			units++
		case isValue(cell):
			return false
		case shapeOf(cell) == noShape:
		case l.header.cell(c) == "":
			unnamed++
		case allFill(below, c) && columnShape(below, c) != word:
			others++
		default:
			texts++
		}
	}
	// A record would have what identifies it, as all the others do.
	first := below[0].firstFilled()
	if row.cell(first) == "" && allFill(below, first) {
		return units+unnamed > 0 || others > 0 && texts == 0 && len(below) > 1
	}
	return units > 1 || units == 1 && len(below) > 1
}

func allFill(rows []Sampled, column int) bool {
	return len(rows) > 0 && !slices.ContainsFunc(rows, func(r Sampled) bool { return r.cell(column) == "" })
}

// leavesEmpty reports whether a row lacks a value in a column that all the others fill.
func leavesEmpty(row Sampled, others []Sampled) bool {
	for c, cell := range row.Cells {
		if cell == "" && allFill(others, c) {
			return true
		}
	}
	return false
}

var unitPattern = regexp.MustCompile(`^(\[.+\]|\(\pL.{0,7}\)|[%‰]|[kM]?\p{Sc}|°[CF]?|[kcm]?m[23²³]?|[glsth]|(?i:[km]g|[mh]l|ms|kwh?|min|hours|days|lbs?|oz|ft|pcs|pieces|units|stk))(/\pL+\d?)?$`)

func isUnit(cell string) bool {
	_, err := currency.ParseISO(cell)
	return err == nil && cell == strings.ToUpper(cell) || unitPattern.MatchString(cell)
}

// ruleMarks are what lines are drawn with.
const ruleMarks = "-=_+|: "

func (l *Layout) index() {
	l.named = map[string]bool{}
	for _, name := range l.header.Cells {
		if name != "" {
			l.named[strings.ToLower(name)] = true
			for _, spelled := range []string{name, strings.ToLower(name), strings.ToUpper(name)} {
				l.lengths[spelled[0]] |= 1 << (len(spelled) % 64)
			}
		}
	}
	for _, c := range []byte(ruleMarks + "(\ufeff") {
		l.lengths[c] = math.MaxUint64
	}
}

// HeaderLine returns the first line of the header, or 0 if there is none.
func (l *Layout) HeaderLine() int { return l.header.Line }

// Holds reports whether the line lies between the header and the footer.
func (l *Layout) Holds(line int) bool { return line > l.Top && (l.Bottom == 0 || line < l.Bottom) }

// Suspects is a quick test of the first cell of a row that is not empty. Unless it passes, [File.NoRecord] has nothing to say.
func (l *Layout) Suspects(first string) bool {
	return (l.lengths[first[0]]>>(len(first)%64)&1 != 0 || first[len(first)-1] == ' ') && l.suspects(first)
}

func (l *Layout) suspects(first string) bool {
	first = unmarked(strings.TrimSpace(first))
	return l.named[strings.ToLower(first)] || strings.Trim(first, ruleMarks) == "" || first[0] == '('
}

// unmarked returns a name without the byte order mark that joining two files leaves in front of it.
func unmarked(cell string) string {
	if rest, marked := strings.CutPrefix(cell, "\ufeff"); marked {
		return strings.Trim(rest, `"`)
	}
	return cell
}

var rowCount = regexp.MustCompile(`^\(\d+ rows?(\(s\))?( affected)?\)$`)

// NoRecord returns what a row below the header is, or "" if it is a record.
func (f File) NoRecord(l *Layout, r Sampled) (what string, err error) {
	var cells []string
	inPlace, exact := true, true
	for c, cell := range r.Cells {
		if cell != "" {
			cells = append(cells, strings.ToLower(unmarked(cell)))
			inPlace = inPlace && strings.EqualFold(unmarked(cell), l.header.cell(c))
			exact = exact && unmarked(cell) == l.header.cell(c)
		}
	}
	allNames := len(cells) == l.header.Filled() && !slices.ContainsFunc(cells, func(cell string) bool { return !l.named[cell] })
	// Under the names a and b, the values A and B or b and a are no surprise.
	telling := len(strings.Join(cells, "")) > 2*len(cells)
	switch {
	case cells == nil:
	case len(cells) == 1 && r.Cells[0] != "" && rowCount.MatchString(cells[0]):
		return "a count of the rows", nil
	case l.isRule(r, cells):
		return "a line of dashes", nil
	case allNames && inPlace && len(cells) > 1 && (exact || telling):
		return "a repeat of the header", nil
	case allNames && telling && len(cells) > 2 && len(slices.Compact(slices.Sorted(slices.Values(cells)))) == len(cells):
		return "", f.Errorf(r.Line, "the header comes again here, with its columns in other places").WithFix("split the file at this line")
	}
	return "", nil
}

// isRule reports whether the filled cells of a row draw a line. A dash or two
// may be a value, unless they underline the header.
func (l *Layout) isRule(r Sampled, cells []string) bool {
	longest := 0
	for _, cell := range cells {
		if strings.Trim(cell, ruleMarks) != "" || !strings.ContainsAny(cell, "-=_") {
			return false
		}
		longest = max(longest, len(cell))
	}
	underlines := l.Top > 0 && r.Line == l.Top+1
	if underlines && slices.EqualFunc(r.Cells, l.header.Cells, func(a, b string) bool { return len(a) == len(b) }) {
		return true
	}
	return longest > 2 && (underlines || len(l.header.Cells) > 1)
}

// LayoutOf returns what a reader will know of a file with that header, so that a writer can ask [File.NoRecord].
func LayoutOf(names []string) *Layout {
	l := &Layout{Top: 1, header: Sampled{Line: 1, LastLine: 1}}
	for _, name := range names {
		l.header.Cells = append(l.header.Cells, strings.TrimSpace(name))
	}
	l.index()
	return l
}
